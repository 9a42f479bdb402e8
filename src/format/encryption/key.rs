//! An AES key, and the encryption, signing and key wrapping that are done with one.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::aes::{Aes, fill_random};
use crate::base::error::Result;

pub(super) const NONCE_BYTES: usize = 12;
const TAG_BYTES: usize = 16;
/// The overhead of GCM: a nonce before the ciphertext, and a tag after it.
pub(super) const GCM_BYTES: usize = NONCE_BYTES + TAG_BYTES;
/// The limit that NIST SP 800-38D sets on random nonces under one key, to keep a repeat unlikely.
const MAX_NONCES: u64 = 1 << 32;

/// An AES key of 128, 192 or 256 bits. Clones share the key's bytes, which are wiped when the last
/// clone is dropped. The bytes never appear in `Debug` output or in an error.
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
    /// Creates a key from a copy of `bytes`. The caller is responsible for wiping the original.
    ///
    /// # Errors
    ///
    /// `Misuse` unless `bytes` has a length of 16, 24 or 32.
    pub fn new(bytes: &[u8]) -> Result<Self> {
        Self::filled(bytes.len(), |key| {
            key.copy_from_slice(bytes);
            Ok(())
        })
    }

    /// Generates a key with the operating system's random number generator.
    ///
    /// # Errors
    ///
    /// `Misuse` unless `bits` is 128, 192 or 256, and `Io` if the system gives no random bytes.
    pub fn random(bits: usize) -> Result<Self> {
        let is_possible = [128, 192, 256].contains(&bits);
        ensure!(is_possible, Misuse, "a key has 128, 192 or 256 bits, not {bits}");
        Self::filled(bits / 8, fill_random)
    }

    fn filled(len: usize, fill: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<Self> {
        let secret = Secret { aes: Aes::new(len, fill)?, nonces_drawn: AtomicU64::new(0) };
        Ok(Self { secret: Arc::new(secret), metadata: None })
    }

    /// Attaches key metadata, such as an id. A writer stores the metadata in the file, and a
    /// reader's [`KeySource`](super::KeySource) uses it to find the key. The metadata is not kept
    /// secret.
    #[must_use]
    pub fn with_metadata(self, metadata: impl AsRef<[u8]>) -> Self {
        Self { metadata: Some(metadata.as_ref().into()), ..self }
    }

    /// Returns the raw key, for a key service to wrap.
    pub fn secret_bytes(&self) -> &[u8] {
        self.secret.aes.bytes()
    }

    pub(super) fn metadata(&self) -> Option<Vec<u8>> {
        self.metadata.as_deref().map(<[u8]>::to_vec)
    }

    fn draw_nonce(&self) -> Result<[u8; NONCE_BYTES]> {
        let drawn = self.secret.nonces_drawn.fetch_add(1, Relaxed);
        ensure!(drawn < MAX_NONCES, Limit, "the key has encrypted 2³² times, and needs replacing");
        let mut nonce = [0; NONCE_BYTES];
        fill_random(&mut nonce)?;
        Ok(nonce)
    }

    /// Encrypts with GCM. Writes a fresh nonce, the ciphertext and the tag to `encrypted`, which
    /// must be [`GCM_BYTES`] longer than `plaintext`.
    pub(super) fn encrypt_gcm(
        &self,
        aad: &[u8],
        plaintext: &[u8],
        encrypted: &mut [u8],
    ) -> Result<()> {
        let nonce = self.draw_nonce()?;
        let (front, rest) = encrypted.split_at_mut(NONCE_BYTES);
        let (ciphertext, back) = rest.split_at_mut(plaintext.len());
        let tag = self.secret.aes.gcm.encrypt(&nonce, aad, plaintext, ciphertext);
        back.copy_from_slice(&tag.ok_or_else(|| error!(Limit, "it is too long to encrypt"))?);
        front.copy_from_slice(&nonce);
        Ok(())
    }

    /// Decrypts the output of [`Self::encrypt_gcm`]. Returns `None` if the key or `aad` is wrong,
    /// or if `encrypted` was modified.
    pub(super) fn decrypt_gcm(
        &self,
        aad: &[u8],
        encrypted: &[u8],
        plaintext: &mut [u8],
    ) -> Option<()> {
        let (nonce, rest) = encrypted.split_first_chunk()?;
        let (ciphertext, tag) = rest.split_last_chunk()?;
        self.secret.aes.gcm.decrypt(nonce, aad, ciphertext, tag, plaintext)
    }

    /// Like [`Self::encrypt_gcm`], but in CTR mode, which has no tag.
    pub(super) fn encrypt_ctr(&self, plaintext: &[u8], encrypted: &mut [u8]) -> Result<()> {
        let nonce = self.draw_nonce()?;
        let (front, ciphertext) = encrypted.split_at_mut(NONCE_BYTES);
        front.copy_from_slice(&nonce);
        let done = self.secret.aes.apply_ctr(&nonce, plaintext, ciphertext);
        done.ok_or_else(|| error!(Limit, "it is too long to encrypt"))
    }

    pub(super) fn decrypt_ctr(&self, encrypted: &[u8], plaintext: &mut [u8]) -> Option<()> {
        let (nonce, ciphertext) = encrypted.split_first_chunk()?;
        self.secret.aes.apply_ctr(nonce, ciphertext, plaintext)
    }

    /// Returns a signature: the nonce and the tag from encrypting `plaintext`, without the
    /// ciphertext.
    pub(super) fn sign(&self, aad: &[u8], plaintext: &[u8]) -> Result<Vec<u8>> {
        let mut encrypted = vec![0; plaintext.len() + GCM_BYTES];
        self.encrypt_gcm(aad, plaintext, &mut encrypted)?;
        encrypted.drain(NONCE_BYTES..NONCE_BYTES + plaintext.len());
        Ok(encrypted)
    }

    /// Verifies a `signature` made by [`Self::sign`]. Returns `None` if the signature does not
    /// match.
    pub(super) fn verify(&self, aad: &[u8], plaintext: &[u8], signature: &[u8]) -> Option<()> {
        let (nonce, tag) = signature.split_first_chunk()?;
        let mut ciphertext = vec![0; plaintext.len()];
        let aes = &self.secret.aes;
        aes.gcm.encrypt(nonce, aad, plaintext, &mut ciphertext)?;
        // Decrypting again makes the cipher compare the tags, which it does in constant time.
        aes.gcm.decrypt(
            nonce,
            aad,
            &ciphertext,
            tag.try_into().ok()?,
            &mut vec![0; plaintext.len()],
        )
    }

    /// Encrypts `key` with `self` using AES-GCM, and returns the nonce, the ciphertext and the tag.
    /// This is how Spark and pyarrow wrap a key.
    ///
    /// # Errors
    ///
    /// `Io` if the system gives no random nonce, and `Limit` if `self` has been used too often.
    pub fn wrap(&self, aad: &[u8], key: &Self) -> Result<Vec<u8>> {
        let mut encrypted = vec![0; key.secret_bytes().len() + GCM_BYTES];
        self.encrypt_gcm(aad, key.secret_bytes(), &mut encrypted)?;
        Ok(encrypted)
    }

    /// Decrypts a key that was encrypted by [`Self::wrap`].
    ///
    /// # Errors
    ///
    /// `Authentication` if this key or `aad` is wrong, or `sealed` was modified.
    pub fn unwrap(&self, aad: &[u8], sealed: &[u8]) -> Result<Self> {
        let refusal = || {
            error!(
                Authentication,
                "its key does not unwrap: the master key is wrong, or the key material was changed"
            )
        };
        let fill = |key: &mut [u8]| self.decrypt_gcm(aad, sealed, key).ok_or_else(refusal);
        Self::filled(sealed.len().saturating_sub(GCM_BYTES), fill).map_err(|_| refusal())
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
    use super::{AesKey, MAX_NONCES, Relaxed};
    use crate::base::error::ErrorKind;

    #[test]
    fn a_key_and_its_clones_stop_at_the_limit_of_nonces() {
        let key = AesKey::random(128).unwrap();
        key.secret.nonces_drawn.store(MAX_NONCES - 1, Relaxed);
        key.sign(b"", b"text").unwrap();
        let error = key.clone().with_metadata("id").sign(b"", b"text").unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Limit);
    }
}
