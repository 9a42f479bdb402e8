//! The heights beneath the scan.

use marquetry::column::{Data, Layout};
use marquetry::compression::Compression;
use marquetry::deserialize::{ColumnDecoder, Decoded, Decompressor, Run};
use marquetry::encoding::Encoding;
use marquetry::error::ErrorKind;
use marquetry::page::PageKind;
use marquetry::read::{self, ColumnIterator, MutStreamingIterator, SeekSource, State};
use marquetry::write::WriteOptions;
use marquetry::{Column, ParquetFile, StreamingIterator};

use crate::support::*;

fn decoder<T: marquetry::deserialize::Physical + ?Sized>(
    file: &ParquetFile,
    path: &str,
) -> ColumnDecoder<'static, T> {
    ColumnDecoder::new(file.schema().column(path).unwrap(), file.pages(0, path).unwrap()).unwrap()
}

#[test]
fn runs_skips_and_reads_give_every_value() {
    let mut kinds_seen = [0; 4];
    for seed in 0..60 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let values: Vec<Option<i64>> = (0..200)
            .flat_map(|_| {
                vec![
                    rng.bool().then(|| rng.i64(..50).max(0) + rng.i64(0..9));
                    [1, 1, 1, 90][rng.usize(..4)]
                ]
            })
            .collect();
        let options = WriteOptions::default()
            .all_columns(|column| column.dictionary(seed % 2 == 0).page_rows(rng.usize(100..900)));
        let file =
            open(&write(&batch([("x", Column::from_options(values.clone()).unwrap())]), options));
        let (mut decoder, mut row) = (decoder::<i64>(&file, "x"), 0);
        while row < values.len() {
            let spread = |dense: Vec<i64>, validity: Option<&marquetry::types::Bitmap>| match (
                validity,
                dense.into_iter(),
            ) {
                (Some(validity), mut dense) => {
                    validity.iter().map(|valid| valid.then(|| dense.next().unwrap())).collect()
                }
                (None, dense) => dense.map(Some).collect(),
            };
            let (count, mut decoded) = (rng.usize(1..300), Decoded::default());
            let (kind, found): (usize, Vec<_>) = match rng.u8(..6) {
                0 => {
                    decoder.skip(count as u64);
                    row += count;
                    continue;
                }
                1 => (
                    1,
                    decoder
                        .read_into(count, &mut decoded)
                        .map(|_| decoded.iter().map(|value| value.copied()).collect())
                        .unwrap(),
                ),
                _ => match decoder.next_run().unwrap().unwrap() {
                    Run::Repeat { value, len } => (0, vec![Some(value); len]),
                    Run::Values { values, validity, .. } => (1, spread(values.to_vec(), validity)),
                    Run::Keys { keys, dictionary, validity, .. } => (
                        2,
                        spread(
                            keys.iter().map(|&key| dictionary[key as usize]).collect(),
                            validity,
                        ),
                    ),
                    Run::Nulls(len) => (3, vec![None; len]),
                },
            };
            assert_eq!(found, values[row..row + found.len()], "seed {seed}, row {row}");
            kinds_seen[kind] += 1;
            row += found.len();
        }
        assert!(decoder.next_run().unwrap().is_none());
    }
    assert!(kinds_seen.iter().all(|&count| count > 0), "{kinds_seen:?}");
}

#[test]
fn nested_runs_carry_their_levels() {
    let file = ParquetFile::open("testdata/trips.parquet").unwrap();
    let mut decoder = decoder::<[u8]>(&file, "stops.city");
    let Some(Run::Keys { keys, dictionary, definition_levels, repetition_levels, .. }) =
        decoder.next_run().unwrap()
    else {
        panic!()
    };
    assert_eq!(definition_levels, [4, 4, 4, 1, 4, 4, 4, 4, 0, 4, 4]);
    assert_eq!(repetition_levels, [0, 0, 1, 0, 0, 0, 1, 1, 0, 0, 0]);
    assert_eq!(&dictionary[keys[2] as usize], b"Bergen");
    assert_fails(
        ColumnDecoder::<i32>::new(file.schema().column("id").unwrap(), []),
        ErrorKind::Misuse,
        "stored as int64",
    );
}

#[test]
fn pages_come_from_any_source_a_window_at_a_time() {
    let options = WriteOptions::default()
        .compression(Compression::Uncompressed)
        .all_columns(|column| column.dictionary(false).page_rows(5000));
    let bytes = write(&batch([("id", integers(0..100_000))]), options);
    let (file, recorder) = Recorder::open(&bytes);
    let (mut pages, mut next) = (Decompressor::new(file.pages(0, "id").unwrap()), 0i64);
    while let Some(page) = pages.next() {
        assert_eq!(page.as_ref().unwrap().values()[..8], next.to_le_bytes());
        next += 5000;
    }
    assert_eq!(next, 100_000);
    assert!(recorder.reads().iter().all(|read| read.end - read.start < 41_000));

    let metadata =
        read::read_metadata(&SeekSource::new(std::io::Cursor::new(bytes.clone()))).unwrap();
    let chunk = metadata.row_group(0).unwrap().column(0).unwrap();
    let held = bytes.slice(chunk.byte_range().start as usize..chunk.byte_range().end as usize);
    let ordinals =
        read::pages_from_bytes(&chunk, held).unwrap().map(|page| page.unwrap().header().ordinal());
    assert!(ordinals.eq(0..20));
}

#[test]
fn column_iterators_visit_each_leaf_and_return_the_scratch() {
    fn drain<I: MutStreamingIterator<Error = marquetry::Error>>(
        mut iterator: I,
        mut visit: impl FnMut(&mut I::Item),
    ) -> Vec<u8> {
        loop {
            match iterator.advance().unwrap() {
                State::Some(next) => iterator = next,
                State::Finished(scratch) => return scratch,
            }
            visit(iterator.get().unwrap());
        }
    }
    let file = ParquetFile::open("testdata/trips.parquet").unwrap();
    let (group, field) =
        (file.metadata().row_group(0).unwrap(), file.schema().field("stops").unwrap());
    let columns =
        || ColumnIterator::new(file.source(), group, field, Vec::with_capacity(999)).unwrap();
    let mut seen = Vec::new();
    let scratch = drain(columns(), |(pages, chunk)| {
        seen.push((chunk.descriptor().path().to_string(), pages.count()))
    });
    drain(columns().read_all().unwrap(), |(pages, _)| {
        assert_eq!(pages[0].header().kind(), PageKind::Dictionary)
    });
    assert_eq!(
        (seen, scratch.capacity()),
        (vec![("stops.city".to_owned(), 2), ("stops.minutes".to_owned(), 2)], 999)
    );
}

#[test]
fn strings_of_every_length_and_run_arrive_as_offsets() {
    let text = |row: usize| {
        let value = if row % 1400 < 700 { row / 700 } else { row };
        let len = value * 7 % [13, 17, 33, 65, 200][row / 1400];
        (row % 1000 < 900 || !row.is_multiple_of(3))
            .then(|| "é".repeat(len / 2) + &value.to_string()[..len % 2])
    };
    let expected = Vec::from_iter((0..7000).map(text));
    let column = Column::from_options(expected.iter().map(Option::as_deref)).unwrap();
    let table = batch([("text", column)]);
    for encoding in [Encoding::Plain, Encoding::DeltaLengthByteArray, Encoding::DeltaByteArray] {
        for dictionary_bytes in [0, 2000, 1 << 20] {
            let options = WriteOptions::default().all_columns(move |column| {
                column
                    .dictionary(dictionary_bytes > 0)
                    .dictionary_bytes(dictionary_bytes.max(1))
                    .encoding(encoding)
                    .page_rows(1500)
            });
            let scan =
                open(&write(&table, options)).scan().layout(Layout::Offsets).batch_size(1100);
            let mut found = Vec::new();
            for batch in scan.batches().unwrap() {
                let column = batch.unwrap().into_columns().remove(0);
                assert!(matches!(column.data(), Data::Offsets { .. }));
                found.extend(column.iter::<&str>().unwrap().map(|text| text.map(str::to_owned)));
            }
            assert!(found == expected, "{encoding}, {dictionary_bytes}");
        }
    }
}

#[test]
fn long_plain_strings_arrive_as_offsets_across_pages_and_selections() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut text = |row: usize| {
        let len =
            rng.usize(..[4, 70, 600, 20_000][if row.is_multiple_of(97) { 3 } else { row / 400 }]);
        (!row.is_multiple_of(11)).then(|| "ж".repeat(len) + &row.to_string())
    };
    let expected = Vec::from_iter((0..1200).map(&mut text));
    let column = Column::from_options(expected.iter().map(Option::as_deref)).unwrap();
    let options =
        WriteOptions::default().all_columns(|column| column.dictionary(false).page_rows(70));
    let file = open(&write(&batch([("text", column)]), options));
    // The gaps make some pages of a batch partly selected, and leave others whole.
    for gap in [usize::MAX, 150, 2] {
        let rows = Vec::from_iter((0..1200).filter(|row| (row + 1) % gap != 0));
        let scan = file.scan().layout(Layout::Offsets).take(rows.iter().map(|&row| row as u64));
        let mut found = Vec::new();
        for batch in scan.batch_size(500).batches().unwrap() {
            let column = batch.unwrap().into_columns().remove(0);
            found.extend(column.iter::<&str>().unwrap().map(|text| text.map(str::to_owned)));
        }
        assert!(found.iter().eq(rows.iter().map(|&row| &expected[row])), "{gap}");
    }
}

#[test]
fn a_character_cut_between_two_plain_strings_is_an_error_in_every_layout() {
    let body = b"\x02\0\0\0a\xd0\x02\0\0\0\xb6b";
    let file = open(&one_page("required binary text (STRING);", 2, 2, Encoding::Plain, body));
    for layout in LAYOUTS {
        assert_fails(try_rows(file.scan().layout(layout)), ErrorKind::Corrupt, "not valid UTF-8");
    }
}
