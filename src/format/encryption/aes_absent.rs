//! Stands in for `aes.rs` without the Cargo feature. No key can be made, so the paths that need one
//! are never taken, and need no `cfg` of their own.

use crate::base::error::Result;

pub(super) enum Aes {}

impl Aes {
    pub(super) fn new(_: usize, fill: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<Self> {
        drop(fill);
        bail!(Unsupported, "keys need the Cargo feature encryption")
    }

    pub(super) fn bytes(&self) -> &[u8] {
        match *self {}
    }

    pub(super) fn encrypt_gcm(
        &self,
        _: &[u8; 12],
        _: &[u8],
        _: &[u8],
        _: &mut [u8],
    ) -> Option<[u8; 16]> {
        match *self {}
    }

    pub(super) fn decrypt_gcm(
        &self,
        _: &[u8; 12],
        _: &[u8],
        _: &[u8],
        _: &[u8; 16],
        _: &mut [u8],
    ) -> Option<()> {
        match *self {}
    }

    pub(super) fn apply_ctr(&self, _: &[u8; 12], _: &[u8], _: &mut [u8]) -> Option<()> {
        match *self {}
    }
}

pub(crate) fn fill_random(_: &mut [u8]) -> Result<()> {
    bail!(Unsupported, "nonces need the Cargo feature encryption")
}
