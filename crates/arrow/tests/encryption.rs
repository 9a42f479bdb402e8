//! Encrypted files, to and from arrow-rs, which knows GCM with keys of 128 and 256 bits.

use std::sync::Arc;

use arrow_array_60::types::Int32Type;
use arrow_array_60::{ArrayRef, Int64Array, ListArray, RecordBatch, StringArray};
use arrow_schema_60::{DataType, Field};
use marquetry::OpenOptions;
use marquetry::encryption::{AesKey, Decryption, Encryption};
use marquetry::types::Bytes;
use marquetry::write::{PageVersion, WriteOptions};
use marquetry_arrow::v60::{ArrowReader, ArrowWriter, ReadOptions};
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::arrow::arrow_reader::{RowSelection, RowSelector};
use parquet::encryption::decrypt::FileDecryptionProperties;
use parquet::encryption::encrypt::FileEncryptionProperties;
use parquet::file::metadata::PageIndexPolicy;
use parquet::file::properties::{WriterProperties, WriterVersion};

const ROWS: usize = 2000;
const PREFIX: &[u8] = b"part-1";

#[derive(Debug)]
struct Case {
    footer_key: Vec<u8>,
    secret_key: Option<Vec<u8>>,
    is_plaintext: bool,
    stores_prefix: bool,
    is_v2: bool,
}

fn cases() -> impl Iterator<Item = Case> {
    (0..32).map(|bits| {
        let key_len = if bits & 1 == 0 { 16 } else { 32 };
        Case {
            footer_key: vec![1; key_len],
            secret_key: (bits & 2 != 0).then(|| vec![2; key_len]),
            is_plaintext: bits & 4 != 0,
            stores_prefix: bits & 8 != 0,
            is_v2: bits & 16 != 0,
        }
    })
}

fn table() -> RecordBatch {
    let ids = Int64Array::from_iter_values(0..ROWS as i64);
    let secrets = (0..ROWS).map(|row| (row % 7 != 0).then(|| format!("secret {}", row / 3)));
    let lists = (0..ROWS as i32).map(|row| (row % 5 != 0).then_some([Some(row), None]));
    let (_, offsets, items, nulls) =
        ListArray::from_iter_primitive::<Int32Type, _, _>(lists).into_parts();
    let item = Arc::new(Field::new("element", DataType::Int32, true));
    let columns: [(&str, ArrayRef); 3] = [
        ("id", Arc::new(ids)),
        ("secret", Arc::new(StringArray::from_iter(secrets))),
        ("items", Arc::new(ListArray::new(item, offsets, items, nulls))),
    ];
    RecordBatch::try_from_iter(columns).unwrap()
}

fn key(bytes: &[u8]) -> AesKey {
    AesKey::new(bytes).unwrap()
}

#[test]
fn arrow_rs_reads_ours() {
    let table = table();
    for case in cases() {
        let mut ours = Encryption::new(key(&case.footer_key))
            .plaintext_footer(case.is_plaintext)
            .aad_prefix(PREFIX)
            .store_aad_prefix(case.stores_prefix);
        let mut theirs = FileDecryptionProperties::builder(case.footer_key.clone())
            .with_aad_prefix(PREFIX.into());
        if let Some(bytes) = &case.secret_key {
            ours = ours.column_key("secret", key(bytes));
            theirs = theirs.with_column_key("secret", bytes.clone());
        }
        let version = if case.is_v2 { PageVersion::V2 } else { PageVersion::V1 };
        let options = WriteOptions::default()
            .row_group_rows(1000)
            .all_columns(|column| column.page_rows(200).page_version(version))
            .encryption(ours);
        let mut bytes = Vec::new();
        let mut writer = ArrowWriter::new(&mut bytes, table.schema_ref(), options).unwrap();
        writer.write(&table).unwrap();
        writer.finish().unwrap();

        // Skipping makes it use our offset indexes, and count the pages that it passes.
        let options = ArrowReaderOptions::new()
            .with_file_decryption_properties(theirs.build().unwrap())
            .with_page_index_policy(PageIndexPolicy::Required);
        let selection = RowSelection::from(vec![RowSelector::skip(500), RowSelector::select(1500)]);
        let builder =
            ParquetRecordBatchReaderBuilder::try_new_with_options(Bytes::from(bytes), options);
        let builder = builder.unwrap().with_row_selection(selection).with_batch_size(ROWS);
        let found = builder.build().unwrap().next().unwrap().unwrap();
        assert_eq!(found.columns(), table.slice(500, 1500).columns(), "{case:?}");
    }
}

#[test]
fn we_read_those_of_arrow_rs() {
    let table = table();
    for case in cases() {
        let mut theirs = FileEncryptionProperties::builder(case.footer_key.clone())
            .with_plaintext_footer(case.is_plaintext)
            .with_aad_prefix(PREFIX.into())
            .with_aad_prefix_storage(case.stores_prefix);
        let mut ours = Decryption::default().footer_key(key(&case.footer_key)).aad_prefix(PREFIX);
        if let Some(bytes) = &case.secret_key {
            theirs = theirs.with_column_key("secret", bytes.clone());
            ours = ours.column_key("secret", key(bytes));
        }
        let version =
            if case.is_v2 { WriterVersion::PARQUET_2_0 } else { WriterVersion::PARQUET_1_0 };
        let properties = WriterProperties::builder()
            .set_writer_version(version)
            .set_write_batch_size(200)
            .set_data_page_row_count_limit(200)
            .with_file_encryption_properties(theirs.build().unwrap());
        let writer = parquet::arrow::ArrowWriter::try_new(
            Vec::new(),
            table.schema(),
            Some(properties.build()),
        );
        let mut writer = writer.unwrap();
        writer.write(&table).unwrap();
        let bytes = Bytes::from(writer.into_inner().unwrap());

        let file = OpenOptions::default().decryption(ours).open_source(bytes).unwrap();
        let read = |scan| {
            let options = ReadOptions::default().schema(table.schema());
            ArrowReader::new(scan, &options).unwrap().next().unwrap().unwrap()
        };
        assert_eq!(read(file.scan()), table, "{case:?}");
        let filtered = file.scan().filter(marquetry::col("secret").eq("secret 500"));
        assert_eq!(read(filtered), table.slice(1500, 3), "{case:?}");
    }
}
