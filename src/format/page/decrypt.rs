//! Decrypts the body of a page.

use super::header::{PageHeader, PageKind};
use crate::base::error::Result;
use crate::base::types::Bytes;
use crate::format::encryption::{ChunkCipher, module_len};
use crate::format::modules::Module;

/// Returns the encryption module for a page's body. `ordinal` is the number of data pages before
/// the page.
pub(super) fn module_of(header: &PageHeader, ordinal: usize) -> Module {
    match header.kind() {
        PageKind::Dictionary => Module::DictionaryPage,
        _ => Module::DataPage { ordinal },
    }
}

/// Decrypts `body`. Returns the compressed bytes, and whether all of them were authenticated.
pub(super) fn decrypt_body(
    header: &PageHeader,
    body: &[u8],
    cipher: &ChunkCipher,
) -> Result<(Bytes, bool)> {
    let module = module_of(header, header.ordinal());
    let (levels, encrypted) = body.split_at(plaintext_levels_len(header, body));
    if !is_one_module(encrypted) {
        return Err(module.refusal());
    }
    let data = cipher.open_after(levels, module, encrypted)?;
    Ok((data, cipher.authenticates(module) && levels.is_empty()))
}

fn is_one_module(bytes: &[u8]) -> bool {
    module_len(bytes) == Some(bytes.len())
}

/// Returns how many bytes of plaintext levels come before the encrypted module in `body`.
///
/// parquet-java leaves the levels of a V2 page in plaintext, before the module. Other writers
/// encrypt the levels inside the module. The only way to tell the two layouts apart is by where the
/// module's length prefix is.
fn plaintext_levels_len(header: &PageHeader, body: &[u8]) -> usize {
    let Some(v2) = header.v2() else { return 0 };
    let lengths = [v2.repetition_levels_byte_length, v2.definition_levels_byte_length];
    let len = lengths.iter().map(|&len| len.max(0) as usize).sum();
    let follows_levels = body.get(len..).is_some_and(is_one_module);
    // If both layouts fit, prefer parquet-java's: levels look like a valid length prefix by chance
    // far more often than a random nonce does.
    let is_past_length = len >= size_of::<u32>();
    if follows_levels && (is_past_length || !is_one_module(body)) { len } else { 0 }
}
