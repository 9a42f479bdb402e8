//! Decompression that stops after a page's last wanted row.

use marquetry::compression::Compression;
use marquetry::encoding::Encoding;
use marquetry::error::ErrorKind;

use marquetry::scan::Order;
use marquetry::selection::RowSelection;
use marquetry::types::Bytes;
use marquetry::write::{PageVersion, WriteOptions};
use marquetry::{Batch, Column, OpenOptions, col};

use crate::model::Datum;
use crate::support::*;

const ROWS: usize = 40_000;
const CODECS: [Compression; 2] = [Compression::Snappy, Compression::Zstd];

/// With `skewed`, the first strings are the longest and the last rows are null, so that an estimate
/// from the page's average falls short.
fn table(skewed: bool) -> Batch {
    let note = |id: usize| {
        let repeats = if skewed && id < 500 { 40 } else { 1 + id % 3 };
        let is_null = if skewed { id % (ROWS / 2) > ROWS / 3 } else { id % 7 == 3 };
        (!is_null).then(|| format!("note {} ", id * 31 % 5000).repeat(repeats))
    };
    let notes = Vec::from_iter((0..ROWS).map(note));
    let notes = Column::from_options(notes.iter().map(Option::as_deref)).unwrap();
    batch([("id", integers(0..ROWS as i64)), ("note", notes)])
}

fn in_two_pages(codec: Compression) -> WriteOptions {
    let options = WriteOptions::default().compression(codec);
    options.all_columns(|column| column.dictionary(false).page_rows(ROWS / 2).page_bytes(8 << 20))
}

#[test]
fn rows_are_the_same_wherever_decompression_stops() {
    let mut rng = fastrand::Rng::with_seed(1);
    for (case, codec) in (0..6).flat_map(|case| CODECS.map(|codec| (case, codec))) {
        let table = table(case % 2 == 1);
        let all = Datum::rows(&table);
        let options = in_two_pages(codec).all_columns(|column| match case / 2 {
            0 => column.page_version(PageVersion::V1),
            1 => column.page_version(PageVersion::V2).dictionary(true),
            _ => column,
        });
        let options = match case / 2 {
            2 => options
                .column("id", |id| id.encoding(Encoding::DeltaBinaryPacked))
                .column("note", |note| note.encoding(Encoding::DeltaLengthByteArray)),
            _ => options,
        };
        let bytes = write(&table, options);
        for round in 0..8 {
            let opening = OpenOptions::default().use_page_index(round % 2 == 0);
            let scan =
                opening.open_source(bytes.clone()).unwrap().scan().layout(LAYOUTS[round % 3]);
            let mut picks = [rng.usize(..3000), rng.usize(..ROWS), rng.usize(..ROWS)];
            let expected =
                |picks: &[usize]| Vec::from_iter(picks.iter().map(|&row| all[row].clone()));
            assert!(rows(scan.clone().take(picks.map(|row| row as u64))) == expected(&picks));
            assert!(rows(scan.clone().limit(picks[0] as u64)) == all[..picks[0]]);
            // After the first match the reader guesses that no more will come, and is often wrong.
            picks.sort_unstable();
            let matching = scan.filter(col("id").is_in(picks.map(|row| row as i64)));
            assert!(rows(matching.clone()) == expected(&picks));
            picks.reverse();
            assert!(rows(matching.order(Order::Reverse)) == expected(&picks));
        }
    }
}

/// Overwrites the end of the first page of `note`.
fn damaged_near_the_end(options: WriteOptions) -> Bytes {
    let bytes = write(&table(false), options);
    let file = open(&bytes);
    let chunk = file.metadata().row_group(0).unwrap().column(1).unwrap();
    let end = file.offset_index(&chunk).unwrap().unwrap().pages()[0].byte_range().end as usize;
    let mut damaged = bytes.to_vec();
    damaged[end - 100..end].fill(0xff);
    damaged.into()
}

#[test]
fn the_end_of_a_page_is_not_decompressed_but_is_checksummed() {
    for codec in CODECS {
        let with_checksums = |on| in_two_pages(codec).all_columns(|column| column.checksums(on));
        let scan = open(&damaged_near_the_end(with_checksums(false))).scan();
        assert_eq!(ids(scan.clone().take([900])), [900]);
        assert_eq!(ids(scan.clone().limit(2)), [0, 1]);
        assert_eq!(ids(scan.clone().filter(col("id").eq(900))), [900]);
        let first_rows = RowSelection::from_ranges([5..6, 6..7]);
        assert_eq!(ids(scan.clone().selection(first_rows)), [5, 6]);
        assert_fails(try_rows(scan.take([ROWS as u64 / 2 - 1])), ErrorKind::Corrupt, "note");

        let scan = open(&damaged_near_the_end(with_checksums(true))).scan();
        assert_fails(try_rows(scan.take([900])), ErrorKind::Corrupt, "checksum");
    }
}
