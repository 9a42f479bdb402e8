//! Reading and writing whole files.

use std::collections::HashSet;
use std::rc::Rc;

use futures_util::TryStreamExt;
use marquetry::asynchronous::{AsyncFileWriter, AsyncSink};
use marquetry::column::Value;
use marquetry::compression::Compression::*;
use marquetry::encryption::{AesKey, AsyncKeySource, Decryption, Encryption, KeyRequest};
use marquetry::error::ErrorKind;
use marquetry::types::Bytes;
use marquetry::write::{FileWriter, SortKey, WriteOptions};
use marquetry::{Batch, OpenOptions, ParquetFile};
use marquetry_jobs::merge::Sort;
use serde_json::Value as Json;
use wasm_bindgen_test::wasm_bindgen_test;

use crate::host::{self, batches};
use crate::json::to_json;
use crate::model::{Datum, tables};

fn open(path: &str) -> ParquetFile {
    ParquetFile::new(host::read(path)).unwrap()
}

/// The file `NAME.*.parquet` has the rows that pyarrow gave in `NAME.jsonl`.
fn assert_holds(batches: &[Batch], name: &str) {
    let lines = host::read(&format!("pyarrow/{}.jsonl", name.split('.').next().unwrap()));
    let expected =
        str::from_utf8(&lines).unwrap().lines().map(|line| line.parse::<Json>().unwrap());
    let found = batches.iter().flat_map(Batch::rows).map(|row| to_json(Value::Struct(row)));
    assert!(found.eq(expected), "{name}");
}

#[wasm_bindgen_test]
fn files_in_every_codec_hold_their_values() {
    let mut codecs = HashSet::new();
    for folder in ["pyarrow", "released"] {
        for name in host::parquet_files(folder) {
            let file = open(&format!("{folder}/{name}"));
            assert_holds(&batches(file.scan().threads(4)).unwrap(), &name);
            codecs.insert(file.metadata().row_group(0).unwrap().column(0).unwrap().compression());
        }
    }
    assert_eq!(codecs, [Uncompressed, Snappy, Gzip, Brotli, Zstd, Lz4Raw].into());
}

#[wasm_bindgen_test]
fn random_tables_come_back() {
    for table in tables(40) {
        let found = batches(ParquetFile::new(table.bytes).unwrap().scan()).unwrap();
        assert_eq!(Vec::from_iter(found.iter().flat_map(Datum::rows)), table.rows);
    }
}

/// Saves a file for `tests/read_pyarrow.py`. The `Rc` keeps it from being `Send`.
struct Download {
    name: Rc<str>,
    bytes: Vec<u8>,
}

impl AsyncSink for &mut Download {
    async fn write(&mut self, bytes: Bytes) -> std::io::Result<()> {
        host::pause().await;
        self.bytes.extend(bytes);
        Ok(())
    }

    async fn finish(&mut self) -> std::io::Result<()> {
        let folder = host::MARQUETRY_WRITTEN.with(Clone::clone).expect("scripts/wasm.sh sets it");
        host::write_file(&format!("{folder}/{}", self.name), &self.bytes);
        Ok(())
    }
}

#[wasm_bindgen_test]
async fn files_are_written_in_every_codec() {
    for (table, way) in [("flat-sparse", "rle-gzip"), ("nested-sparse", "rle-snappy")] {
        let file = open(&format!("pyarrow/{table}.{way}-v2.parquet"));
        for codec in [Uncompressed, Snappy, Gzip, Brotli, Zstd, Lz4Raw] {
            let mut sink =
                Download { name: format!("{table}.{codec}.parquet").into(), bytes: Vec::new() };
            let options = WriteOptions::default().compression(codec).row_group_rows(100);
            let mut writer = AsyncFileWriter::new(&mut sink, file.schema(), options).unwrap();
            for batch in batches(file.scan()).unwrap() {
                writer.write(batch).await.unwrap();
            }
            writer.finish().await.unwrap();
            let copy = ParquetFile::new(Bytes::from(sink.bytes)).unwrap();
            assert_holds(&batches(copy.scan()).unwrap(), table);
        }
    }
}

struct Vault(Rc<AesKey>);

impl AsyncKeySource for Vault {
    async fn key(&self, _: &KeyRequest) -> marquetry::Result<AesKey> {
        host::pause().await;
        Ok(AesKey::clone(&self.0))
    }
}

#[wasm_bindgen_test]
async fn a_key_may_come_from_a_promise() {
    let key = AesKey::new(&[7; 16]).unwrap();
    let name = "flat-sparse.plain-brotli-v1.parquet";
    let file = open(&format!("pyarrow/{name}"));
    let options = WriteOptions::default().encryption(Encryption::new(key.clone()));
    let mut writer = FileWriter::new(Vec::new(), file.schema(), options).unwrap();
    batches(file.scan()).unwrap().iter().for_each(|batch| writer.write(batch).unwrap());
    let bytes = Bytes::from(writer.finish_into_sink().unwrap().1);

    let decryption = Decryption::default().async_key_source(Vault(key.into()));
    let file = OpenOptions::default().decryption(decryption).open_async(bytes).await.unwrap();
    let found: Vec<_> = file.scan().stream().await.unwrap().try_collect().await.unwrap();
    assert_holds(&found, name);
}

#[wasm_bindgen_test]
fn only_what_needs_a_file_system_fails() {
    let file = open("trips.parquet");
    let sort = Sort::new(vec![file.scan()], [SortKey::new("fare").descending(true)]).unwrap();
    let first = sort.batches().unwrap().next().unwrap().unwrap();
    assert_eq!(first.column("fare").unwrap().value(0).to_string(), "240.0");

    assert_eq!(ParquetFile::open("/a.parquet").unwrap_err().kind(), ErrorKind::Io);
    let created = FileWriter::create("/a.parquet", file.schema(), WriteOptions::default());
    assert_eq!(created.unwrap_err().kind(), ErrorKind::Io);
}

#[cfg(feature = "arrow")]
#[wasm_bindgen_test]
fn a_copy_through_arrow_holds_the_same_values() {
    use marquetry_arrow::v60::{ArrowReader, ArrowWriter, ReadOptions};
    for name in ["flat-sparse.rle-gzip-v2.parquet", "nested-sparse.plain-gzip-v1.parquet"] {
        let scan = open(&format!("pyarrow/{name}")).scan();
        let reader = ArrowReader::new(scan, &ReadOptions::default()).unwrap();
        let all = Vec::from_iter(reader.map(Result::unwrap));
        let mut writer =
            ArrowWriter::new(Vec::new(), all[0].schema_ref(), Default::default()).unwrap();
        all.iter().for_each(|batch| writer.write(batch).unwrap());
        let copy = ParquetFile::new(Bytes::from(writer.finish_into_sink().unwrap().1)).unwrap();
        assert_holds(&batches(copy.scan()).unwrap(), name);
    }
}
