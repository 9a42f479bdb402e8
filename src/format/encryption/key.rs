//! A key, and sealing bytes with it.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::aes::{Aes, fill_random};
use crate::base::error::Result;

pub(super) const NONCE_BYTES: usize = 12;
const TAG_BYTES: usize = 16;
/// What GCM adds: a nonce before the ciphertext, and a tag after it.
pub(super) const GCM_BYTES: usize = NONCE_BYTES + TAG_BYTES;
/// Beyond this many random nonces, NIST SP 800-38D no longer trusts them all to differ.
const MOST_NONCES: u64 = 1 << 32;

/// An AES key of 128, 192 or 256 bits. Clones share it, and the last one wipes it. It is in no
/// `Debug` output and no error.
///
/// A key and its clones encrypt at most 2³² times, which is about 2³¹ pages. After that a write
/// fails with `Limit`.
#[derive(Clone)]
pub struct AesKey {
    secret: Arc<Secret>,
    metadata: Option<Arc<[u8]>>,
}

struct Secret {
    aes: Aes,
    nonces_drawn: AtomicU64,
}

impl AesKey {
    /// Copies `bytes`. Wiping those is left to the caller.
    ///
    /// # Errors
    ///
    /// `Misuse` unless there are 16, 24 or 32 of them.
    pub fn new(bytes: &[u8]) -> Result<Self> {
        Self::filled(bytes.len(), |key| {
            key.copy_from_slice(bytes);
            Ok(())
        })
    }

    /// A new key from the operating system's randomness.
    ///
    /// # Errors
    ///
    /// `Misuse` unless `bits` is 128, 192 or 256, and `Io` if the system has no randomness.
    pub fn random(bits: usize) -> Result<Self> {
        let is_possible = [128, 192, 256].contains(&bits);
        ensure!(is_possible, Misuse, "a key has 128, 192 or 256 bits, not {bits}");
        Self::filled(bits / 8, fill_random)
    }

    fn filled(len: usize, fill: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<Self> {
        let secret = Secret { aes: Aes::new(len, fill)?, nonces_drawn: AtomicU64::new(0) };
        Ok(Self { secret: Arc::new(secret), metadata: None })
    }

    /// What a writer stores for a reader's [`KeySource`](super::KeySource) to find the key by, such
    /// as its id. It is not kept secret.
    #[must_use]
    pub fn with_metadata(self, metadata: impl AsRef<[u8]>) -> Self {
        Self { metadata: Some(metadata.as_ref().into()), ..self }
    }

    /// The key itself, for a key service to wrap.
    pub fn secret_bytes(&self) -> &[u8] {
        self.secret.aes.bytes()
    }

    pub(super) fn metadata(&self) -> Option<Vec<u8>> {
        self.metadata.as_deref().map(<[u8]>::to_vec)
    }

    fn draw_nonce(&self) -> Result<[u8; NONCE_BYTES]> {
        let drawn = self.secret.nonces_drawn.fetch_add(1, Relaxed);
        ensure!(drawn < MOST_NONCES, Limit, "the key has encrypted 2³² times, and needs replacing");
        let mut nonce = [0; NONCE_BYTES];
        fill_random(&mut nonce)?;
        Ok(nonce)
    }

    /// Writes a fresh nonce, the ciphertext and its tag to `sealed`, which has [`GCM_BYTES`] more
    /// than `clear`.
    pub(super) fn seal(&self, aad: &[u8], clear: &[u8], sealed: &mut [u8]) -> Result<()> {
        let nonce = self.draw_nonce()?;
        let (front, rest) = sealed.split_at_mut(NONCE_BYTES);
        let (ciphertext, back) = rest.split_at_mut(clear.len());
        let tag = self.secret.aes.encrypt_gcm(&nonce, aad, clear, ciphertext);
        back.copy_from_slice(&tag.ok_or_else(|| error!(Limit, "it is too long to encrypt"))?);
        front.copy_from_slice(&nonce);
        Ok(())
    }

    /// The reverse of [`Self::seal`]. `None` unless the key, `aad` and `sealed` are all as they were.
    pub(super) fn open(&self, aad: &[u8], sealed: &[u8], clear: &mut [u8]) -> Option<()> {
        let (nonce, rest) = sealed.split_first_chunk()?;
        let (ciphertext, tag) = rest.split_last_chunk()?;
        self.secret.aes.decrypt_gcm(nonce, aad, ciphertext, tag, clear)
    }

    /// As [`Self::seal`] in CTR mode, which has no tag.
    pub(super) fn seal_ctr(&self, clear: &[u8], sealed: &mut [u8]) -> Result<()> {
        let nonce = self.draw_nonce()?;
        let (front, ciphertext) = sealed.split_at_mut(NONCE_BYTES);
        front.copy_from_slice(&nonce);
        let done = self.secret.aes.apply_ctr(&nonce, clear, ciphertext);
        done.ok_or_else(|| error!(Limit, "it is too long to encrypt"))
    }

    pub(super) fn open_ctr(&self, sealed: &[u8], clear: &mut [u8]) -> Option<()> {
        let (nonce, ciphertext) = sealed.split_first_chunk()?;
        self.secret.aes.apply_ctr(nonce, ciphertext, clear)
    }

    /// The nonce and the tag of sealing `clear`.
    pub(super) fn sign(&self, aad: &[u8], clear: &[u8]) -> Result<Vec<u8>> {
        let mut sealed = vec![0; clear.len() + GCM_BYTES];
        self.seal(aad, clear, &mut sealed)?;
        sealed.drain(NONCE_BYTES..NONCE_BYTES + clear.len());
        Ok(sealed)
    }

    /// `None` unless `signature` came from [`Self::sign`].
    pub(super) fn verify(&self, aad: &[u8], clear: &[u8], signature: &[u8]) -> Option<()> {
        let (nonce, tag) = signature.split_first_chunk()?;
        let mut ciphertext = vec![0; clear.len()];
        let aes = &self.secret.aes;
        aes.encrypt_gcm(nonce, aad, clear, &mut ciphertext)?;
        // Decrypting it again leaves comparing the tags to the cipher, which takes constant time.
        aes.decrypt_gcm(nonce, aad, &ciphertext, tag.try_into().ok()?, &mut vec![0; clear.len()])
    }

    /// Encrypts `key` with this one by AES-GCM, and returns the nonce, the ciphertext and the tag.
    /// This is how Spark and pyarrow wrap a key.
    ///
    /// # Errors
    ///
    /// `Io` if the system gives no random nonce, and `Limit` if this key has been used too often.
    pub fn wrap(&self, aad: &[u8], key: &Self) -> Result<Vec<u8>> {
        let mut sealed = vec![0; key.secret_bytes().len() + GCM_BYTES];
        self.seal(aad, key.secret_bytes(), &mut sealed)?;
        Ok(sealed)
    }

    /// The reverse of [`Self::wrap`].
    ///
    /// # Errors
    ///
    /// `Authentication` if this key or `aad` is wrong, or `sealed` was changed.
    pub fn unwrap(&self, aad: &[u8], sealed: &[u8]) -> Result<Self> {
        let refusal = || {
            error!(
                Authentication,
                "its key does not unwrap: the master key is wrong, or the key material was changed"
            )
        };
        let open = |key: &mut [u8]| self.open(aad, sealed, key).ok_or_else(refusal);
        Self::filled(sealed.len().saturating_sub(GCM_BYTES), open).map_err(|_| refusal())
    }
}

impl fmt::Debug for AesKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bits = self.secret_bytes().len() * 8;
        f.debug_struct("AesKey").field("bits", &bits).finish_non_exhaustive()
    }
}

#[cfg(all(test, feature = "encryption"))]
mod tests {
    use super::{AesKey, MOST_NONCES, Relaxed};
    use crate::base::error::ErrorKind;

    #[test]
    fn a_key_and_its_clones_stop_at_the_limit_of_nonces() {
        let key = AesKey::random(128).unwrap();
        key.secret.nonces_drawn.store(MOST_NONCES - 1, Relaxed);
        key.sign(b"", b"text").unwrap();
        let error = key.clone().with_metadata("id").sign(b"", b"text").unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Limit);
    }
}
