//! What the SIMD kernels need from an instruction set, beyond `fearless_simd`.

use fearless_simd::prelude::*;

use super::scalar::{Kernels, Lane, Scalar};

/// `pext` and `pdep`. Only x86 has instructions for these, so other targets use the scalar
/// versions.
pub(crate) trait BitOps: Simd {
    #[inline(always)]
    fn pext(self, word: u64, mask: u64) -> u64 {
        Scalar.pext(word, mask)
    }

    #[inline(always)]
    fn pdep(self, word: u64, mask: u64) -> u64 {
        Scalar.pdep(word, mask)
    }
}

#[cfg(target_arch = "aarch64")]
impl BitOps for fearless_simd::Neon {}

#[cfg(target_feature = "simd128")]
impl BitOps for fearless_simd::WasmSimd128 {}

#[cfg(target_arch = "x86_64")]
macro_rules! bmi2 {
    ($($token:ident),*) => {$(
        const _: () = {
            use fearless_simd::{$token, kernel};
            use std::arch::x86_64::{_pdep_u64, _pext_u64};
            kernel!(#[inline(always)] fn pext(simd: $token, word: u64, mask: u64) -> u64 { _pext_u64(word, mask) });
            kernel!(#[inline(always)] fn pdep(simd: $token, word: u64, mask: u64) -> u64 { _pdep_u64(word, mask) });
            impl BitOps for $token {
                #[inline(always)]
                fn pext(self, word: u64, mask: u64) -> u64 {
                    pext(self, word, mask)
                }

                #[inline(always)]
                fn pdep(self, word: u64, mask: u64) -> u64 {
                    pdep(self, word, mask)
                }
            }
        };
    )*};
}
#[cfg(target_arch = "x86_64")]
bmi2!(Avx2, Avx512);

pub(super) const EVERY_BYTE: u64 = 0x0101_0101_0101_0101;

/// A native vector of unsigned lanes.
pub(super) trait Lanes<S: Simd>: SimdInt<S, Element: Lane, ByteVector = S::u8s> {
    const BYTES: usize = <S::u8s as SimdBase<S>>::LEN;

    #[inline(always)]
    fn of(simd: S, value: u64) -> Self {
        Self::splat(simd, <Self::Element as Lane>::truncate(value))
    }

    #[inline(always)]
    fn load(simd: S, bytes: &[u8]) -> Self {
        Self::from_bytes(S::u8s::from_slice(simd, &bytes[..Self::BYTES]))
    }

    #[inline(always)]
    fn store(self, out: &mut [u8]) {
        self.to_bytes().store_slice(&mut out[..Self::BYTES]);
    }
}

impl<S: Simd, V: SimdInt<S, Element: Lane, ByteVector = S::u8s>> Lanes<S> for V {}
