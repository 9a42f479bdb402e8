//! Hides the differences of WebAssembly, which has one thread, and where `std::process::id` panics.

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

/// A browser's objects and futures are not `Send`. With only one thread, they can safely be wrapped
/// to pass for `Send`, and the scan then needs only one set of trait bounds for all targets.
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
