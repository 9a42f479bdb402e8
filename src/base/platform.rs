//! What differs in WebAssembly, which has one thread, and where the standard library panics if it is
//! asked about the process.

pub(crate) const IS_WASM: bool = cfg!(target_family = "wasm");

pub(crate) fn process_id() -> u32 {
    if IS_WASM { 0 } else { std::process::id() }
}

#[cfg(feature = "async")]
pub(crate) use sending::{MaybeSend, MaybeSync, sendable};

#[cfg(all(feature = "async", not(target_family = "wasm")))]
mod sending {
    pub(crate) use std::convert::identity as sendable;
    pub(crate) use std::marker::{Send as MaybeSend, Sync as MaybeSync};
}

/// A browser's objects and futures are not `Send`, and here nothing is ever sent.
#[cfg(all(feature = "async", target_family = "wasm"))]
mod sending {
    /// `Send`, except in WebAssembly.
    pub trait MaybeSend {}
    impl<T: ?Sized> MaybeSend for T {}

    /// `Sync`, except in WebAssembly.
    pub trait MaybeSync {}
    impl<T: ?Sized> MaybeSync for T {}

    pub(crate) fn sendable<T>(value: T) -> send_wrapper::SendWrapper<T> {
        send_wrapper::SendWrapper::new(value)
    }
}
