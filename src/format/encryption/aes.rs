//! Wraps the cipher and random number crates. No other file uses those crates directly.
//!
//! The ciphers are RustCrypto's, because they cover every mode and key size of the format, wipe
//! their keys, and need no C. `ring` has a faster GCM, but none of these properties.

use aes::{Aes128, Aes192, Aes256};
use aes_gcm::aead::consts::U12;
use aes_gcm::aead::inout::InOutBuf;
use aes_gcm::{AeadInOut, AesGcm, KeyInit};
use ctr::Ctr32BE;
use ctr::cipher::{KeyIvInit, StreamCipher};
use zeroize::Zeroizing;

use crate::base::error::Result;

/// A key and its key schedules, all wiped on drop. Each cipher method returns `None` unless
/// `output` is as long as `input`.
pub(super) struct Aes {
    bytes: Zeroizing<Vec<u8>>,
    gcm: Gcm,
}

enum Gcm {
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

impl Aes {
    /// Creates a key from the `len` bytes that `fill` writes. Filling in place keeps the key out of
    /// memory that is not wiped.
    pub(super) fn new(len: usize, fill: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<Self> {
        let wrong_size = || error!(Misuse, "a key has 16, 24 or 32 bytes, not {len}");
        if ![16, 24, 32].contains(&len) {
            return Err(wrong_size());
        }
        let mut bytes = Zeroizing::new(vec![0; len]);
        fill(&mut bytes)?;
        let gcm = match len {
            16 => AesGcm::new_from_slice(&bytes).map(Gcm::Bits128),
            24 => AesGcm::new_from_slice(&bytes).map(Gcm::Bits192),
            _ => AesGcm::new_from_slice(&bytes).map(Gcm::Bits256),
        };
        Ok(Self { gcm: gcm.map_err(|_| wrong_size())?, bytes })
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Encrypts `input` into `output`, and returns the tag.
    pub(super) fn encrypt_gcm(
        &self,
        nonce: &[u8; 12],
        aad: &[u8],
        input: &[u8],
        output: &mut [u8],
    ) -> Option<[u8; 16]> {
        let buffer = InOutBuf::new(input, output).ok()?;
        let tag =
            with_cipher!(&self.gcm, gcm => gcm.encrypt_inout_detached(nonce.into(), aad, buffer));
        tag.ok().map(Into::into)
    }

    /// Decrypts `input` into `output`. Returns `None` if `tag` is wrong, which is checked in
    /// constant time.
    pub(super) fn decrypt_gcm(
        &self,
        nonce: &[u8; 12],
        aad: &[u8],
        input: &[u8],
        tag: &[u8; 16],
        output: &mut [u8],
    ) -> Option<()> {
        let buffer = InOutBuf::new(input, output).ok()?;
        let nonce = nonce.into();
        with_cipher!(&self.gcm, gcm => gcm.decrypt_inout_detached(nonce, aad, buffer, tag.into()))
            .ok()
    }

    /// Encrypts or decrypts in CTR mode. The counter starts at 1, as the format requires.
    pub(super) fn apply_ctr(
        &self,
        nonce: &[u8; 12],
        input: &[u8],
        output: &mut [u8],
    ) -> Option<()> {
        let mut start = [0; 16];
        start[..12].copy_from_slice(nonce);
        start[15] = 1;
        match self.gcm {
            Gcm::Bits128(_) => apply::<Ctr32BE<Aes128>>(&self.bytes, &start, input, output),
            Gcm::Bits192(_) => apply::<Ctr32BE<Aes192>>(&self.bytes, &start, input, output),
            Gcm::Bits256(_) => apply::<Ctr32BE<Aes256>>(&self.bytes, &start, input, output),
        }
    }
}

fn apply<C: KeyIvInit + StreamCipher>(
    key: &[u8],
    start: &[u8],
    input: &[u8],
    output: &mut [u8],
) -> Option<()> {
    let buffer = InOutBuf::new(input, output).ok()?;
    C::new_from_slices(key, start).ok()?.try_apply_keystream_inout(buffer).ok()
}

/// Fills `bytes` from the operating system's random number generator.
pub(crate) fn fill_random(bytes: &mut [u8]) -> Result<()> {
    getrandom::fill(bytes).map_err(|error| error!(Io, "the system gives no random bytes: {error}"))
}
