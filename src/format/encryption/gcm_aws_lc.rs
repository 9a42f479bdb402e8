//! AES-GCM from AWS-LC, which replaces the module `gcm` under the Cargo feature `aws_lc`. It runs
//! the cipher and the hash in one pass, on the widest vectors. It too wipes a key that is dropped.

use aws_lc_rs::aead::{AES_128_GCM, AES_192_GCM, AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};

/// "Less safe" means that the caller supplies each nonce, as the format requires.
pub(super) struct Gcm(LessSafeKey);

impl Gcm {
    pub(super) fn new(key: &[u8]) -> Option<Self> {
        let algorithm = match key.len() {
            16 => &AES_128_GCM,
            24 => &AES_192_GCM,
            _ => &AES_256_GCM,
        };
        UnboundKey::new(algorithm, key).ok().map(LessSafeKey::new).map(Self)
    }

    /// Encrypts `input` into `output`, and returns the tag.
    pub(super) fn encrypt(
        &self,
        nonce: &[u8; 12],
        aad: &[u8],
        input: &[u8],
        output: &mut [u8],
    ) -> Option<[u8; 16]> {
        let nonce = Nonce::assume_unique_for_key(*nonce);
        let mut tag = [0; 16];
        self.0
            .seal_out_of_place_scatter(nonce, Aad::from(aad), input, output, &[], &mut tag)
            .ok()?;
        Some(tag)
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
        let nonce = Nonce::assume_unique_for_key(*nonce);
        self.0.open_separate_gather(nonce, Aad::from(aad), input, tag, output).ok()
    }
}
