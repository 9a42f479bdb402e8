//! Sizes and values that would overflow a `usize` of 32 bits.

use std::io;

use marquetry::column::Data;
use marquetry::compression::{Compression, decompress};
use marquetry::encoding::{delta_binary_packed, delta_length_byte_array, hybrid_rle, plain};
use marquetry::error::ErrorKind;
use marquetry::read::Source;
use marquetry::schema::{DataType, Schema};
use marquetry::types::Bytes;
use marquetry::write::{FileWriter, WriteOptions};
use marquetry::{Batch, Column, ParquetFile, Result};
use wasm_bindgen_test::wasm_bindgen_test;

use crate::host::batches;
use crate::model::tables;

fn kind<T>(outcome: Result<T>) -> Option<ErrorKind> {
    outcome.err().map(|error| error.kind())
}

#[wasm_bindgen_test]
fn lengths_that_add_up_to_4_gib_are_not_taken_for_none() {
    let longest = Bytes::from_static(&[0xff, 0xff, 0xff, 0xff, b'a']);
    assert_eq!(kind(plain::Decoder::new(longest).read(1)), Some(ErrorKind::Corrupt));

    let mut lengths = Vec::new();
    delta_binary_packed::encode(&[1u32 << 30; 4], &mut lengths);
    let mut decoder = delta_length_byte_array::Decoder::new(lengths.into()).unwrap();
    assert_eq!(kind(decoder.read(4)), Some(ErrorKind::Corrupt));
}

#[wasm_bindgen_test]
fn a_run_of_2_to_the_32_bits_ends_with_its_bytes() {
    // 2^29 groups of eight values, of which one group is there.
    let run = Bytes::from_static(&[0x81, 0x80, 0x80, 0x80, 0x04, 1, 2, 3, 4, 5, 6, 7, 8]);
    let mut decoder = hybrid_rle::Decoder::new(run, 8).unwrap();
    let mut values = [0u8; 8];
    decoder.read(&mut values).unwrap();
    assert_eq!(values, [1, 2, 3, 4, 5, 6, 7, 8]);
    assert_eq!(kind(decoder.read(&mut values)), Some(ErrorKind::Corrupt));
}

#[wasm_bindgen_test]
fn an_lz4_page_of_17_mib_decompresses() {
    // One run of literals, whose length is 15, and 255 for each further byte but the last.
    let further = (17 << 20) / 255;
    let len = 15 + 255 * further;
    let block = [&[0xf0][..], &vec![0xff; further], &[0], &vec![7; len]].concat();
    assert!(decompress(Compression::Lz4Raw, &block, len).unwrap() == vec![7; len]);
}

#[wasm_bindgen_test]
fn integers_that_differ_only_in_their_high_bits_stay_apart() {
    let values =
        Vec::from_iter((0..20_000).map(|row| row % 10 + if row < 15_000 { 0 } else { 1i64 << 32 }));
    let batch = Batch::from_columns([("n", Column::from(values.clone()))]).unwrap();
    let schema = Schema::new(batch.fields().to_vec()).unwrap();
    let mut writer = FileWriter::new(Vec::new(), &schema, Default::default()).unwrap();
    for start in (0..values.len()).step_by(5000) {
        writer.write(&batch.slice(start..start + 5000).unwrap()).unwrap();
    }
    let file = ParquetFile::new(Bytes::from(writer.finish_into_sink().unwrap().1)).unwrap();
    let found = batches(file.scan()).unwrap();
    assert!(found.iter().flat_map(|batch| batch.columns()[0].values::<i64>().unwrap()).eq(&values));
}

#[wasm_bindgen_test]
fn what_does_not_fit_is_over_a_limit() {
    /// It ends as a file with a footer of 64 MiB would.
    struct Endless;
    impl Source for Endless {
        fn size(&self) -> io::Result<u64> {
            Ok(1 << 40)
        }

        fn read_at(&self, _: u64, buffer: &mut [u8]) -> io::Result<()> {
            *buffer.last_chunk_mut().unwrap() = *b"\0\0\0\x04PAR1";
            Ok(())
        }
    }
    assert_eq!(kind(ParquetFile::new(Endless)), Some(ErrorKind::Limit));
    let refusal = Endless.read_range(0..(1 << 32) + 8).unwrap_err();
    assert_eq!(marquetry::Error::from(refusal).kind(), ErrorKind::Limit);
    assert_eq!(
        kind(hybrid_rle::Decoder::new(vec![0; 512 << 20].into(), 1)),
        Some(ErrorKind::Limit)
    );
}

#[wasm_bindgen_test]
fn a_row_that_stands_for_4_gib_is_over_a_limit() {
    let schema: Schema = "message m { repeated binary text; }".parse().unwrap();
    let entry = Column::from_values([&vec![7u8; 256 << 10][..]]).unwrap();
    let keys = Data::Dictionary { keys: vec![0; 1 << 14].into(), values: entry.into() };
    let items = Box::new(Column::new(DataType::Binary, 1 << 14, None, keys).unwrap());
    let list = Data::List { offsets: vec![0, 1 << 14].into(), items };
    let row = Column::new(schema.fields()[0].data_type().clone(), 1, None, list).unwrap();
    let batch = Batch::from_columns([("text", row)]).unwrap();
    let write = |has_dictionary| {
        let options =
            WriteOptions::default().all_columns(|column| column.dictionary(has_dictionary));
        let mut writer = FileWriter::new(Vec::new(), &schema, options)?;
        writer.write(&batch)?;
        ParquetFile::new(Bytes::from(writer.finish_into_sink()?.1))
    };
    assert_eq!(kind(write(false)), Some(ErrorKind::Limit));
    assert_eq!(kind(batches(write(true).unwrap().scan())), Some(ErrorKind::Limit));
}

#[wasm_bindgen_test]
fn large_numbers_anywhere_in_a_file_overflow_nothing() {
    let large: [&[u8]; 4] = [
        &[0xff; 4],
        &[0xff, 0xff, 0xff, 0x7f],
        &[0xfe, 0xff, 0xff, 0xff, 0x0f],
        &[0x81, 0x80, 0x80, 0x80, 0x10],
    ];
    let mut refused = 0;
    for mut table in tables(40) {
        for number in large.into_iter().cycle().take(16) {
            let mut bytes = table.bytes.to_vec();
            let at = table.rng.usize(..bytes.len() - number.len());
            bytes[at..at + number.len()].copy_from_slice(number);
            let file = marquetry::OpenOptions::default()
                .verify_checksums(false)
                .open_source(Bytes::from(bytes));
            match file.and_then(|file| batches(file.scan())) {
                Ok(found) => {
                    assert_eq!(found.iter().map(Batch::len).sum::<usize>(), table.rows.len())
                }
                Err(_) => refused += 1,
            }
        }
    }
    assert!(refused > 100, "{refused}");
}
