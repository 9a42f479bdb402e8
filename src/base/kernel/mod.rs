//! The hot loops of decoding, encoding and filtering, and the only code that uses SIMD directly.
//!
//! Decoders compose small kernels (unpack, look up, expand, compress) instead of having one loop
//! for each combination. Each kernel can then be tested alone, and works on a batch that is still
//! in the CPU cache.
//!
//! The kernels are the methods of the trait [`Kernels`], which has two implementations:
//!
//! - [`Scalar`] uses the trait's plain default methods, in `scalar.rs`. These are the test oracle,
//!   and the fallback for processors without AVX2, NEON or WebAssembly's SIMD128.
//! - [`Vector`] overrides the methods with SIMD code that is generic over the instruction set, in
//!   `vector.rs`, `lookup.rs`, `prefixes.rs`, `streams.rs`, `strings.rs` and `unpack.rs`.
//!
//! `snappy.rs` has the Snappy decoder's kernels, in a trait of the same form.
//!
//! `dispatch!` picks the implementation at run time, once for each page or batch, so users need no
//! compiler flag. Setting `MARQUETRY_SIMD` to `avx2` or `scalar` selects a lower instruction set.
#![cfg_attr(
    not(any(target_arch = "x86_64", target_arch = "aarch64", target_feature = "simd128")),
    allow(unused, reason = "this target has only the scalar path")
)]

mod lanes;
mod lookup;
mod prefixes;
mod scalar;
#[cfg(feature = "snappy")]
pub(crate) mod snappy;
mod streams;
mod strings;
#[cfg(test)]
mod tests;
mod unpack;
mod vector;

pub(crate) use scalar::{
    Kernels, Lane, Prefixed, Probe, Scalar, copy_exactly, low_bits, ones, read_bits, zero_padded,
};

pub(crate) use scalar::Vector;

use std::sync::LazyLock;

/// An instruction set that this processor has.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Isa {
    #[cfg(target_arch = "x86_64")]
    Avx512(Vector<fearless_simd::Avx512>),
    #[cfg(target_arch = "x86_64")]
    Avx2(Vector<fearless_simd::Avx2>),
    #[cfg(target_arch = "aarch64")]
    Neon(Vector<fearless_simd::Neon>),
    #[cfg(target_feature = "simd128")]
    Simd128(Vector<fearless_simd::WasmSimd128>),
    Scalar,
}

impl Isa {
    /// Returns the available instruction sets, best first, each with its name for `MARQUETRY_SIMD`.
    pub(crate) fn available() -> impl Iterator<Item = (&'static str, Self)> {
        let level = fearless_simd::Level::new();
        let all = [
            #[cfg(target_arch = "x86_64")]
            level.as_avx512().map(|simd| ("avx512", Self::Avx512(Vector(simd)))),
            #[cfg(target_arch = "x86_64")]
            level.as_avx2().map(|simd| ("avx2", Self::Avx2(Vector(simd)))),
            #[cfg(target_arch = "aarch64")]
            level.as_neon().map(|simd| ("neon", Self::Neon(Vector(simd)))),
            #[cfg(target_feature = "simd128")]
            level.as_wasm_simd128().map(|simd| ("simd128", Self::Simd128(Vector(simd)))),
            Some(("scalar", Self::Scalar)),
        ];
        all.into_iter().flatten()
    }

    /// Returns the instruction set that `MARQUETRY_SIMD` names if that one is available, and
    /// otherwise the best available.
    #[inline]
    pub(crate) fn chosen() -> Self {
        static CHOSEN: LazyLock<Isa> = LazyLock::new(|| {
            let wanted = std::env::var("MARQUETRY_SIMD").unwrap_or_default();
            let named = Isa::available().find(|(name, _)| wanted.eq_ignore_ascii_case(name));
            named.or_else(|| Isa::available().next()).map_or(Isa::Scalar, |(_, isa)| isa)
        });
        *CHOSEN
    }
}

/// Compiles `body` once for each instruction set, and runs the chosen version with `k` bound to its
/// [`Kernels`]. A body that ignores `k` still gets auto-vectorised for that instruction set.
///
/// - Functions that `body` calls must be `#[inline(always)]`, or they miss the instruction set.
/// - Dispatch once for each page or batch, not for each value.
/// - Declare a loop's mutable variables inside `body`. Captured variables stay in memory instead of
///   in registers.
macro_rules! dispatch {
    ($k:ident => $body:expr) => {
        $crate::base::kernel::dispatch!($crate::base::kernel::Isa::chosen(), $k => $body)
    };
    ($isa:expr, $k:ident => $body:expr) => {
        match $isa {
            #[cfg(target_arch = "x86_64")]
            $crate::base::kernel::Isa::Avx512($k) => $crate::base::kernel::enter!(avx512, Avx512, $k, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::base::kernel::Isa::Avx2($k) => $crate::base::kernel::enter!(avx2, Avx2, $k, $body),
            #[cfg(target_arch = "aarch64")]
            $crate::base::kernel::Isa::Neon($k) => $crate::base::kernel::enter!(neon, Neon, $k, $body),
            #[cfg(target_feature = "simd128")]
            $crate::base::kernel::Isa::Simd128($k) => $crate::base::kernel::enter!(simd128, WasmSimd128, $k, $body),
            $crate::base::kernel::Isa::Scalar => {
                #[inline(never)]
                fn scalar<R>(body: impl FnOnce() -> R) -> R {
                    body()
                }
                let $k = $crate::base::kernel::Scalar;
                scalar(#[inline(always)] || $body)
            }
        }
    };
}
pub(crate) use dispatch;

/// Runs `body` in a function that has the target features of `level`. The function is declared at
/// the call site, so a profiler names it after the caller, as in `Decoder::read::avx2`.
macro_rules! enter {
    ($name:ident, $level:ident, $k:ident, $body:expr) => {{
        fearless_simd::kernel!(
            fn $name(simd: $level, body: impl FnOnce()) {
                body()
            }
        );
        // A `kernel!` function cannot have a type parameter for the result, so the result comes
        // back through a captured slot.
        let mut result = None;
        let slot = &mut result;
        let body = $crate::base::kernel::once(
            #[inline(always)]
            || $body,
        );
        $name(
            $k.0,
            #[inline(always)]
            move || *slot = Some(body()),
        );
        result.expect("the body has run")
    }};
}
pub(crate) use enter;

/// Makes the compiler infer `FnOnce` for a closure, so that the closure may consume and mutate its
/// captures.
#[inline(always)]
pub(crate) fn once<R, F: FnOnce() -> R>(body: F) -> F {
    body
}

/// Returns `true` if a dictionary with this many `entries` of `width` bytes is small enough for
/// [`Kernels::gather`] to use register shuffles.
pub(crate) fn is_shuffled(entries: usize, width: usize) -> bool {
    match Isa::chosen() {
        Isa::Scalar => false,
        #[cfg(target_arch = "x86_64")]
        Isa::Avx512(_) => entries <= lookup::max_shuffled(64, width),
        #[cfg(target_arch = "x86_64")]
        Isa::Avx2(_) => entries <= lookup::max_shuffled(32, width),
        #[cfg(target_arch = "aarch64")]
        Isa::Neon(_) => entries <= lookup::max_shuffled(16, width),
        #[cfg(target_feature = "simd128")]
        Isa::Simd128(_) => entries <= lookup::max_shuffled(16, width),
    }
}

/// Dispatches [`Kernels::gather`] from one place, so that the kernel is not inlined into every
/// caller.
pub(crate) fn gather(values: &[u8], width: usize, keys: &[u32], out: &mut [u8]) {
    dispatch!(k => k.gather(values, width, keys, out));
}
