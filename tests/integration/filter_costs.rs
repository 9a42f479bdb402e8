//! What a filter leaves unread: by dictionaries, by the order of its parts, and by proof.

use std::sync::Arc;

use marquetry::compression::Compression;
use marquetry::predicate::Predicate;
use marquetry::prune::{DictionaryPruner, Pruner};
use marquetry::read::Source;
use marquetry::types::Bytes;
use marquetry::write::WriteOptions;
use marquetry::{Column, col};

use crate::support::*;

fn uncompressed() -> WriteOptions {
    WriteOptions::default().compression(Compression::Uncompressed)
}

/// Three row groups, whose `x` runs from 0 to 90 in tens. Only the second also has 55, and only the
/// third a null.
fn tens(options: WriteOptions) -> Bytes {
    let x = (0..3000).map(|id| match id {
        1500 => Some(55),
        2500 => None,
        _ => Some(id % 10 * 10i64),
    });
    let table = batch([("id", integers(0..3000)), ("x", Column::from_options(x).unwrap())]);
    write(&table, options.row_group_rows(1000))
}

fn pruned_by_dictionary(bytes: &Bytes, filter: &str) -> (Vec<i64>, u64) {
    let scan = open(bytes).scan().filter(filter.parse().unwrap());
    let pruned = scan.clone().batches().unwrap().metrics().rows_pruned_by("dictionary");
    (ids(scan), pruned)
}

#[test]
fn a_dictionary_rules_out_what_lies_between_its_bounds() {
    let bytes = tens(uncompressed());
    assert_eq!(pruned_by_dictionary(&bytes, "x = 55"), (vec![1500], 2000));
    assert_eq!(pruned_by_dictionary(&bytes, "x between 41 and 49"), (vec![], 3000));
    assert_eq!(pruned_by_dictionary(&bytes, "x = 55 or x is null"), (vec![1500, 2500], 0));
    assert_eq!(pruned_by_dictionary(&bytes, "x = 55 and id > 7"), (vec![1500], 2000));
}

#[test]
fn a_remote_dictionary_prunes_only_if_it_is_told_to() {
    struct Remote(Bytes);
    impl Source for Remote {
        fn size(&self) -> std::io::Result<u64> {
            self.0.size()
        }

        fn read_at(&self, offset: u64, buffer: &mut [u8]) -> std::io::Result<()> {
            self.0.read_at(offset, buffer)
        }

        fn is_remote(&self) -> bool {
            true
        }

        fn merge_gap(&self) -> u64 {
            64 << 10
        }
    }
    let file = marquetry::ParquetFile::new(Remote(tens(uncompressed()))).unwrap();
    for (is_told, pruned) in [(false, 0), (true, 2000)] {
        let pruner = DictionaryPruner::default().on_remote_sources(is_told);
        let scan = file.scan().filter("x = 55".parse().unwrap()).pruners([]).add_pruner(pruner);
        assert_eq!(scan.clone().batches().unwrap().metrics().rows_pruned_by("dictionary"), pruned);
        assert_eq!(ids(scan), [1500]);
    }
}

#[test]
fn a_dictionary_that_was_given_up_rules_out_nothing() {
    // It fills up with the tens, so 55 is stored outside it.
    let options = uncompressed().column("x", |x| x.page_rows(100).dictionary_bytes(80));
    let bytes = tens(options);
    assert_eq!(pruned_by_dictionary(&bytes, "x = 55"), (vec![1500], 2000));

    // Without counts of pages, PLAIN in the list of encodings may stand for such values.
    let uncounted = tamper(&bytes, |footer, _| {
        for chunk in footer.row_groups.iter_mut().flat_map(|group| &mut group.columns) {
            chunk.meta_data.as_mut().unwrap().encoding_stats = None;
        }
    });
    assert_eq!(pruned_by_dictionary(&uncounted, "x = 55"), (vec![1500], 0));
}

#[test]
fn verify_finds_values_outside_a_dictionary_that_is_said_to_hold_all() {
    let bytes = tens(uncompressed().column("x", |x| x.page_rows(100).dictionary_bytes(80)));
    assert_verifies(&open(&bytes));
    let lying = tamper(&bytes, |footer, _| {
        let chunk = footer.row_groups[1].columns[1].meta_data.as_mut().unwrap();
        let counts = chunk.encoding_stats.as_mut().unwrap();
        counts.retain(|pages| pages.encoding == marquetry_format::Encoding::RLE_DICTIONARY);
    });
    let faults = marquetry_jobs::inspect::verify(&open(&lying), |_| {});
    assert_eq!(faults.len(), 1);
    assert!(faults[0].to_string().contains("every value is in the dictionary"), "{faults:?}");
}

#[test]
fn planning_stops_decoding_dictionaries_that_turn_out_large() {
    for (length, pruned) in [(10, 100), (9 << 20, 0)] {
        let entries = ["a".repeat(length), "b".repeat(length), "c".into()];
        let column = || strings((0..100).map(|row| entries[row.min(2)].as_str()));
        let table = batch([("id", integers(0..100)), ("x", column()), ("y", column())]);
        let options = WriteOptions::default()
            .compression(Compression::Zstd)
            .all_columns(|column| column.dictionary_bytes(32 << 20));
        let bytes = write(&table, options);
        assert_eq!(pruned_by_dictionary(&bytes, "x like '%z%'"), (vec![], 100));
        assert_eq!(pruned_by_dictionary(&bytes, "x like '%z%' or y like '%z%'"), (vec![], pruned));
    }
}

#[test]
fn a_damaged_dictionary_stays_in_the_plan() {
    let bytes = tens(uncompressed());
    let start = open(&bytes).metadata().row_group(0).unwrap().column(1).unwrap().byte_range().start;
    let mut damaged = bytes.to_vec();
    damaged[start as usize + 40] ^= 1;
    let pruners: [Arc<dyn Pruner>; 1] = [Arc::new(DictionaryPruner::default())];
    let scan = open(&damaged.into()).scan().pruners(pruners).filter(col("x").eq(55));
    let plan = scan.clone().reader().unwrap().plan().unwrap();
    assert_eq!(Vec::from_iter(plan.access_plan().row_groups()), [0, 1]);
    assert_fails(try_rows(scan), marquetry::error::ErrorKind::Corrupt, "checksum");
}

#[test]
fn the_dear_column_is_not_read_where_the_cheap_one_leaves_nothing() {
    let texts = Vec::from_iter((0..20_000).map(|id| format!("{id:0200}")));
    let table = batch([
        ("id", integers(0..20_000)),
        ("text", strings(texts.iter().map(String::as_str))),
        ("flag", integers((0..20_000).map(|id| i64::from(id == 12_345)))),
    ]);
    let bytes = write(&table, uncompressed().all_columns(|column| column.page_rows(1000)));
    let parts = [col("text").contains("234"), col("flag").eq(1)];
    for order in [[0, 1], [1, 0]] {
        let (file, recorder) = Recorder::open(&bytes);
        let filter = Predicate::all(order.map(|index| parts[index].clone()));
        assert_eq!(ids(file.scan().columns(["id"]).pruners([]).filter(filter)), [12_345]);
        assert!(recorder.total() < bytes.len() as u64 / 10, "{}", recorder.total());
    }
}

#[test]
fn a_part_that_removes_nothing_moves_to_the_back() {
    // `id` is the cheaper to read, but only `rare` removes rows.
    let rare = Vec::from_iter((0..400_000).map(|id| format!("{:09}", id % 200_000)));
    let table =
        batch([("id", integers(0..400_000)), ("rare", strings(rare.iter().map(String::as_str)))]);
    let bytes = write(&table, uncompressed().all_columns(|column| column.dictionary(false)));
    let (file, recorder) = Recorder::open(&bytes);
    let filter = col("id").ge(0).and(col("rare").eq("000000007"));
    let scan = file.scan().columns(["id"]).pruners([]).filter(filter).threads(1);
    assert_eq!(ids(scan), [7, 200_007]);
    let chunk = file.metadata().row_group(0).unwrap().column(0).unwrap();
    let pages = file.offset_index(&chunk).unwrap().unwrap();
    assert!(!recorder.touched(pages.pages()[5].byte_range()));
}

#[test]
fn a_test_that_statistics_prove_reads_nothing() {
    let halves = (0..60_000).map(|id| if id == 50_000 { f64::NAN } else { f64::from(id) / 2.0 });
    let table = batch([
        ("id", integers(0..60_000)),
        ("x", Column::from_options((0..60_000i64).map(|id| (id != 30_000).then_some(id))).unwrap()),
        ("half", Vec::from_iter(halves).into()),
    ]);
    let options = uncompressed().all_columns(|column| column.dictionary(false));
    let bytes = write(&table, options.row_group_rows(20_000));
    for (filter, leaf, failing) in [("x >= 0", 1, 30_000), ("half < 1e9", 2, 50_000)] {
        let (file, recorder) = Recorder::open(&bytes);
        let scan = file.scan().columns(["id"]).filter(filter.parse().unwrap());
        assert!(ids(scan.clone()).into_iter().eq((0..60_000).filter(|&id| id != failing)));
        let was_read = |group: usize| {
            let chunk = file.metadata().row_group(group).unwrap().column(leaf).unwrap();
            recorder.touched(chunk.byte_range())
        };
        assert_eq!([0, 1, 2].map(was_read), [false, leaf == 1, leaf == 2], "{filter}");

        // A scan that does not prune by statistics does not rely on them here either.
        ids(scan.pruners([]));
        assert!(was_read(0));
    }
}
