//! AES-GCM from RustCrypto.

use aes::{Aes128, Aes192, Aes256};
use aes_gcm::aead::consts::U12;
use aes_gcm::aead::inout::InOutBuf;
use aes_gcm::{AeadInOut, AesGcm, KeyInit};

pub(super) enum Gcm {
    Bits128(AesGcm<Aes128, U12>),
    Bits192(AesGcm<Aes192, U12>),
    Bits256(AesGcm<Aes256, U12>),
}

/// Runs `$call` on whichever size of cipher `$gcm` holds.
macro_rules! with_cipher {
    ($gcm:expr, $cipher:ident => $call:expr) => {
        match $gcm {
            Gcm::Bits128($cipher) => $call,
            Gcm::Bits192($cipher) => $call,
            Gcm::Bits256($cipher) => $call,
        }
    };
}

impl Gcm {
    pub(super) fn new(key: &[u8]) -> Option<Self> {
        match key.len() {
            16 => AesGcm::new_from_slice(key).map(Self::Bits128).ok(),
            24 => AesGcm::new_from_slice(key).map(Self::Bits192).ok(),
            _ => AesGcm::new_from_slice(key).map(Self::Bits256).ok(),
        }
    }

    /// Encrypts `input` into `output`, and returns the tag.
    pub(super) fn encrypt(
        &self,
        nonce: &[u8; 12],
        aad: &[u8],
        input: &[u8],
        output: &mut [u8],
    ) -> Option<[u8; 16]> {
        let buffer = InOutBuf::new(input, output).ok()?;
        let tag = with_cipher!(self, gcm => gcm.encrypt_inout_detached(nonce.into(), aad, buffer));
        tag.ok().map(Into::into)
    }

    /// Decrypts `input` into `output`. Returns `None` if `tag` is wrong, which is checked in
    /// constant time.
    pub(super) fn decrypt(
        &self,
        nonce: &[u8; 12],
        aad: &[u8],
        input: &[u8],
        tag: &[u8; 16],
        output: &mut [u8],
    ) -> Option<()> {
        let buffer = InOutBuf::new(input, output).ok()?;
        let nonce = nonce.into();
        with_cipher!(self, gcm => gcm.decrypt_inout_detached(nonce, aad, buffer, tag.into())).ok()
    }
}
