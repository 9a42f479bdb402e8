//! An AES key, with its ciphers and the source of random numbers.
//!
//! The ciphers are RustCrypto's, because they cover every mode and key size of the format, wipe
//! their keys, and need no C. The Cargo feature `aws_lc` swaps in a faster GCM.

use aes::{Aes128, Aes192, Aes256};
use ctr::Ctr32BE;
use ctr::cipher::inout::InOutBuf;
use ctr::cipher::{KeyIvInit, StreamCipher};
use zeroize::Zeroizing;

use super::gcm::Gcm;
use crate::base::error::Result;

/// A key and its key schedules, all wiped on drop. Each cipher method returns `None` unless
/// `output` is as long as `input`.
pub(super) struct Aes {
    bytes: Zeroizing<Vec<u8>>,
    pub(super) gcm: Gcm,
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
        Ok(Self { gcm: Gcm::new(&bytes).ok_or_else(wrong_size)?, bytes })
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.bytes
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
        match self.bytes.len() {
            16 => apply::<Ctr32BE<Aes128>>(&self.bytes, &start, input, output),
            24 => apply::<Ctr32BE<Aes192>>(&self.bytes, &start, input, output),
            _ => apply::<Ctr32BE<Aes256>>(&self.bytes, &start, input, output),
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
