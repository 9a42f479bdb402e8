//! The cases that take a path of their own for speed.

use marquetry::column::Data;
use marquetry::compression::Compression;
use marquetry::encoding::Encoding;
use marquetry::error::ErrorKind;
use marquetry::schema::DataType;
use marquetry::types::{Bytes, View, Views};
use marquetry::write::WriteOptions;
use marquetry::{Column, ParquetFile};

use crate::support::*;

fn only_column(file: &ParquetFile) -> Column {
    let batches = file.scan().batches().unwrap().map(|batch| batch.unwrap().columns()[0].clone());
    Column::concat(&Vec::from_iter(batches)).unwrap()
}

#[test]
fn dictionaries_of_every_size_and_width_read_back() {
    let mut rng = fastrand::Rng::with_seed(1);
    for entries in [3, 20, 60, 100, 250, 300, 5000, 20_000] {
        let null_share = [0.0, 0.02, 0.7][rng.usize(..3)];
        let runs = std::iter::repeat_with(|| {
            let key = (rng.f32() >= null_share).then(|| rng.i32(0..entries));
            vec![key; [1, 1, 1, 1, 1, 1, 1, 12][rng.usize(..8)]]
        });
        let keys = Vec::from_iter(runs.flatten().take(50_000));
        let texts =
            Vec::from_iter(keys.iter().map(|key| key.map(|key| format!("{key}é").repeat(3))));
        let columns = [
            Column::from_options(keys.iter().map(|key| key.map(|key| key as i16))),
            Column::from_options(keys.iter().map(|key| key.map(|key| key * 65_537))),
            Column::from_options(keys.iter().map(|key| key.map(|key| f64::from(key) / 7.0))),
            Column::from_options(texts.iter().map(Option::as_deref)),
        ];
        for column in columns.map(Result::unwrap) {
            let is_smallest = rng.bool();
            let options =
                WriteOptions::default().all_columns(|all| all.smallest_encoding(is_smallest));
            let file = open(&write(&batch([("x", column.clone())]), options));
            assert!(only_column(&file) == column, "{entries} of {}", column.data_type());
        }
    }
}

#[test]
fn a_key_beyond_a_large_dictionary_is_an_error() {
    let values = integers((0..2000).map(|row| row % 300));
    let options = WriteOptions::default().compression(Compression::Uncompressed);
    let bytes = write(&batch([("x", values)]), options.all_columns(|all| all.checksums(false)));
    let end = open(&bytes).metadata().row_group(0).unwrap().column(0).unwrap().byte_range().end;
    // In the loop for whole groups, and in its tail.
    for back in [1000, 4] {
        let mut damaged = bytes.to_vec();
        damaged[end as usize - back..][..3].fill(0xff);
        assert_fails(try_rows(open(&damaged.into()).scan()), ErrorKind::Corrupt, "(300 entries)");
    }
}

#[test]
fn text_is_checked_whatever_its_length() {
    for len in [3, 20, 127, 128, 200, 600, 40_000] {
        let mut values = vec!["é".repeat(len).into_bytes(); 9];
        values[2] = b"short".to_vec();
        let is_text = |values: &[Vec<u8>]| {
            let views = Data::Views(Views::copy_of(values).unwrap());
            let body = values
                .iter()
                .map(|value| [&(value.len() as u32).to_le_bytes(), &value[..]].concat());
            let body = Vec::from_iter(body.flatten());
            let file = one_page("required binary x (STRING);", 9, 9, Encoding::Plain, &body);
            [
                Column::new(DataType::String, 9, None, views).is_ok(),
                try_rows(open(&file).scan()).is_ok(),
            ]
        };
        assert_eq!(is_text(&values), [true; 2]);
        // Side by side, the two would be valid.
        let last = values[5].pop().unwrap();
        values[6].insert(0, last);
        assert_eq!(is_text(&values), [false; 2], "{len}");
    }
}

#[test]
fn views_that_share_text_must_each_be_whole_characters() {
    let text = Bytes::from("é".repeat(50));
    let is_text = |start: u32, len: u32| {
        let prefix = u32::from_le_bytes(*text[start as usize..].first_chunk().unwrap());
        let view: View = bytemuck::cast([len, prefix, 0, start]);
        let views = Views::new(vec![view; 100].into(), vec![text.clone()]).unwrap();
        Column::new(DataType::String, 100, None, Data::Views(views)).is_ok()
    };
    assert_eq!([is_text(2, 98), is_text(1, 99), is_text(2, 97)], [true, false, false]);
}

#[test]
fn uncompressed_strings_stay_in_the_callers_bytes() {
    let texts = Vec::from_iter((0..30_000).map(|row| format!("the text of row {row}")));
    let table = batch([("x", strings(texts.iter().map(String::as_str)))]);
    let bytes = write(&table, WriteOptions::default().compression(Compression::Uncompressed));
    for batch in open(&bytes).scan().batches().unwrap() {
        let batch = batch.unwrap();
        let Data::Views(strings) = batch.columns()[0].data() else { panic!("{batch:?}") };
        assert!(strings.iter().all(|string| bytes.as_ptr_range().contains(&string.as_ptr())));
    }
}

#[test]
fn the_smallest_encoding_keeps_a_dictionary_only_while_it_pays() {
    let last_encoding = |column: Column| {
        let options = WriteOptions::default().all_columns(|all| all.smallest_encoding(true));
        let file = open(&write(&batch([("x", column.clone())]), options));
        assert!(only_column(&file) == column);
        let pages = Vec::from_iter(file.pages(0, "x").unwrap().map(Result::unwrap));
        [&pages[1], &pages[pages.len() - 1]].map(|page| page.header().encoding().is_dictionary())
    };
    // Over 1 MiB of entries that keep coming back.
    let mut rng = fastrand::Rng::with_seed(1);
    let word = |_| String::from_iter((0..100).map(|_| rng.alphanumeric()));
    let words = Vec::from_iter((0..14_000).map(word));
    let recurring = strings((0..100_000).map(|_| &*words[rng.usize(..words.len())]));
    assert_eq!(last_encoding(recurring), [true, true]);

    // Entries that each come in one burst, which the codec finds by itself.
    let bursts = (0..60_000).map(|_| [rng.i64(..); 3]).collect::<Vec<_>>().concat();
    assert!(!last_encoding(integers(bursts))[1]);

    // A first page of one value says nothing of those to come.
    let late = std::iter::repeat_n(0, 20_000).chain(0..60_000);
    assert_eq!(last_encoding(integers(late)), [true, false]);
}

#[test]
fn the_smallest_encoding_suits_levels_and_byte_streams_to_the_codec() {
    const ROWS: usize = 40_000;
    let bits_per_row = |column: &Column, is_smallest| {
        let options = WriteOptions::default().compression(Compression::Zstd);
        let options = options.all_columns(|all| all.smallest_encoding(is_smallest));
        let file = open(&write(&batch([("x", column.clone())]), options));
        assert!(only_column(&file) == *column);
        let chunk = file.metadata().row_group(0).unwrap().column(0).unwrap();
        chunk.compressed_size() as f64 * 8.0 / ROWS as f64
    };
    let mut rng = fastrand::Rng::with_seed(1);

    // The one key takes no room, so only the levels can differ.
    let sparse = (0..ROWS).map(|_| (rng.u8(..16) == 0).then_some(7i64));
    let sparse = Column::from_options(sparse).unwrap();
    let share = bits_per_row(&sparse, true) / bits_per_row(&sparse, false);
    assert!(share < 0.95, "{share}");

    // Each of a value's four bytes is one of its own 16, which makes 16 bits. With one table for
    // all of them it would be 24.
    let mut value = || [0, 16, 32, 48].map(|least| least + rng.u8(..16));
    let floats = Vec::from_iter((0..ROWS).map(|_| f32::from_le_bytes(value())));
    let bits = bits_per_row(&Column::from(floats), true);
    assert!(bits < 16.0 * 1.15, "{bits}");
}
