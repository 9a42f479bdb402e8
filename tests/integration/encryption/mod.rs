//! Encrypted files.

mod keys;
mod other_writers;
mod round_trips;
mod secrets;
mod tampering;

use marquetry::compression::Compression;
use marquetry::encryption::{AesKey, Algorithm, Decryption, Encryption, KeyRequest};
use marquetry::types::Bytes;
use marquetry::write::WriteOptions;
use marquetry::{Batch, Column, OpenOptions, ParquetFile, Result};

use crate::support::*;

const ROWS: i64 = 600;
const SECRET: &str = "confidential";
/// Each algorithm, and whether the footer is plaintext.
const MODES: [(Algorithm, bool); 4] = [
    (Algorithm::AesGcm, false),
    (Algorithm::AesGcm, true),
    (Algorithm::AesGcmCtr, false),
    (Algorithm::AesGcmCtr, true),
];

/// A key that is its id over and over.
fn key(id: &str) -> AesKey {
    let bytes = Vec::from_iter(id.bytes().cycle().take(16));
    AesKey::new(&bytes).unwrap().with_metadata(id)
}

/// What reads with the keys of these ids alone.
fn holding(ids: &'static [&str]) -> Decryption {
    Decryption::default().key_source(move |request: &KeyRequest| {
        let id = ids.iter().find(|id| id.as_bytes() == request.metadata());
        id.map(|id| key(id)).ok_or_else(|| request.missing())
    })
}

fn holding_all() -> Decryption {
    holding(&["footer", "secret", "even"])
}

/// `id` stays plain, and the other two have a key each.
fn by_column() -> Encryption {
    Encryption::new(key("footer"))
        .column_key("secret", key("secret"))
        .column_key("even", key("even"))
        .plain_column("id")
}

/// `tests/encryption.py` and `tests/spark.py` make the same rows.
fn table() -> Batch {
    let secrets = Vec::from_iter((0..ROWS).map(|id| format!("{SECRET} {id:03}")));
    let secrets = secrets.iter().enumerate().map(|(id, text)| (id % 7 != 3).then_some(&**text));
    batch([
        ("id", integers(0..ROWS)),
        ("secret", Column::from_options(secrets).unwrap()),
        ("even", integers((0..ROWS).map(|id| id * 77 % ROWS * 2))),
    ])
}

/// Two row groups of three pages, with nothing hidden by compression.
fn layout() -> WriteOptions {
    WriteOptions::default()
        .compression(Compression::Uncompressed)
        .row_group_rows(300)
        .all_columns(|column| column.page_rows(100).bloom_filter(0.001))
}

fn encrypted(encryption: Encryption) -> Bytes {
    write(&table(), layout().encryption(encryption))
}

fn try_open(bytes: &Bytes, decryption: Decryption) -> Result<ParquetFile> {
    OpenOptions::default().decryption(decryption).open_source(bytes.clone())
}

fn unlock(bytes: &Bytes) -> ParquetFile {
    try_open(bytes, holding_all()).unwrap()
}

fn find(bytes: &[u8], wanted: impl AsRef<[u8]>) -> Option<usize> {
    let wanted = wanted.as_ref();
    bytes.windows(wanted.len()).position(|window| window == wanted)
}
