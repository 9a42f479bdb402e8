//! Sorting, and jobs that take scans.

use std::cmp::Ordering;

use marquetry::error::ErrorKind;
use marquetry::evolution::Target;
use marquetry::metadata::{KeyValue, SortingColumn};
use marquetry::schema::Schema;
use marquetry::selection::RowSelection;
use marquetry::write::{SortKey, WriteOptions};
use marquetry::{Column, ParquetFile, col};
use marquetry_jobs::merge::{Merge, Rewrite, Sort};

use crate::filters::{compare, fields_outside_lists};
use crate::model::{Datum, pick, tables};
use crate::support::*;

#[test]
fn a_sort_equals_a_stable_sort_of_the_model() {
    for mut table in tables(120) {
        let mut leaves = fields_outside_lists(table.schema.fields());
        leaves.retain(|(.., data_type)| !data_type.is_nested());
        table.rng.shuffle(&mut leaves);
        leaves.truncate(table.rng.usize(1..4));
        if leaves.is_empty() {
            continue;
        }
        let directions =
            Vec::from_iter(leaves.iter().map(|_| (table.rng.bool(), table.rng.bool())));
        let keys =
            leaves.iter().zip(&directions).map(|((path, ..), &(descending, nulls_first))| {
                SortKey::new(path).descending(descending).nulls_first(nulls_first)
            });
        // Small batches make many runs of few rows.
        let scan = open(&table.bytes).scan().batch_size(pick(&mut table.rng, &[5, 1000]));
        let job = Sort::new(vec![scan.clone(), scan], keys).unwrap();
        let job = job.memory(pick(&mut table.rng, &[0, 1 << 30]));
        let output = output_of!(job, WriteOptions::default()).unwrap();

        let mut expected = [&table.rows[..], &table.rows].concat();
        for ((_, positions, data_type), (descending, nulls_first)) in
            leaves.iter().zip(directions).rev()
        {
            let key = |row: &Datum| positions.iter().fold(row, |datum, &at| datum.part(at)).clone();
            expected.sort_by(|a, b| match (key(a).bytes(), key(b).bytes()) {
                (Some(a), Some(b)) if descending => compare(data_type, b, a),
                (Some(a), Some(b)) => compare(data_type, a, b),
                (None, None) => Ordering::Equal,
                (a, _) if a.is_none() == nulls_first => Ordering::Less,
                _ => Ordering::Greater,
            });
        }
        assert!(rows(output.scan()) == expected, "{leaves:?}");
        assert!(
            output
                .metadata()
                .row_groups()
                .all(|group| group.sorting_columns().len() == leaves.len())
        );
    }
}

/// Ids in order, and a key with many ties.
fn scattered(rows: i64) -> ParquetFile {
    let keys = integers((0..rows).map(|id| id * 7919 % 101));
    open(&write(&batch([("id", integers(0..rows)), ("key", keys)]), WriteOptions::default()))
}

#[test]
fn runs_are_merged_in_stages_and_leave_no_file() {
    let folder = tempfile::tempdir().unwrap();
    // That makes over forty runs, which are merged four at a time.
    let job = Sort::new(vec![scattered(90_000).scan()], ["key"])
        .unwrap()
        .memory(0)
        .spill_to(folder.path());
    let batches = job.batches().unwrap();
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 0);
    let sorted = batches
        .flat_map(|batch| batch.unwrap().column("id").unwrap().values::<i64>().unwrap().to_vec());
    let mut expected = Vec::from_iter(0..90_000);
    expected.sort_by_key(|id| id * 7919 % 101);
    assert!(Vec::from_iter(sorted) == expected);
}

#[test]
fn a_sort_says_what_is_wrong() {
    let scans = || vec![scattered(5000).scan()];
    let job = || Sort::new(scans(), ["key"]).unwrap().spill_to("no such folder");
    assert_fails(job().memory(0).batches(), ErrorKind::Io, "a temporary file in no such folder");
    assert!(job().batches().is_ok());
    assert_fails(
        job().options(WriteOptions::default().sorted_by(["id"])),
        ErrorKind::Misuse,
        "its own order",
    );
    assert_fails(Sort::new(scans(), ["kye"]), ErrorKind::Misuse, "the nearest is key");
    assert_fails(Sort::new(scans(), [""; 0]), ErrorKind::Misuse, "needs a key");
}

#[test]
fn a_merge_applies_deletes_filters_and_evolution() {
    let sorted = |fields: &str, name, ids: Column| {
        let schema: Schema = format!("message m {{ {fields} }}").parse().unwrap();
        let options =
            WriteOptions::default().sorted_by([name]).column(name, |id| id.bloom_filter(0.01));
        let mut writer = marquetry::write::FileWriter::new(Vec::new(), &schema, options).unwrap();
        writer.write(&batch([("gone", strings(["x"; 4])), (name, ids)])).unwrap();
        open(&finish(writer))
    };
    let old = sorted(
        "required binary gone (STRING) = 2; required int32 n = 1;",
        "n",
        vec![1, 3, 5, 7].into(),
    );
    let new = sorted(
        "required binary gone (STRING) = 2; required int64 id = 1;",
        "id",
        integers([2, 4, 6, 8]),
    );
    let target = Target::by_id(
        &"message m { required int64 id = 1; optional int32 added = 3; }".parse().unwrap(),
    );
    let scans = vec![
        old.scan().read_as(target.clone()).skip_rows(RowSelection::from_ranges([1..2, 3..4])),
        new.scan().read_as(target.clone()).filter(col("id").gt(2)),
    ];
    let job = Merge::new(scans).unwrap();
    let batches = job.batches().unwrap().map(Result::unwrap);
    let yielded =
        batches.flat_map(|batch| batch.column("id").unwrap().values::<i64>().unwrap().to_vec());
    assert_eq!(Vec::from_iter(yielded), [1, 4, 5, 6, 8]);
    let output = output_of!(job, WriteOptions::default()).unwrap();
    assert_eq!((output.schema(), ids(output.scan())), (target.schema(), vec![1, 4, 5, 6, 8]));
    let group = output.metadata().row_group(0).unwrap();
    assert_eq!(
        group.sorting_columns(),
        [SortingColumn { column: 0, descending: false, nulls_first: false }]
    );
    let has_filter = |leaf| group.column(leaf).unwrap().bloom_filter_range().is_some();
    assert!(has_filter(0) && !has_filter(1));

    let without_key = Merge::new(vec![new.scan().columns(["gone"])]);
    assert_fails(
        without_key,
        ErrorKind::Misuse,
        "no sort order to merge by among the columns that are read",
    );
}

#[test]
fn a_filtered_rewrite_keeps_row_groups_and_drops_only_outdated_keys() {
    let avro = "parquet.avro.schema";
    let entry = |key| KeyValue::new(key, Some(b"{}".to_vec()));
    let options =
        WriteOptions::default().row_group_rows(10).key_value(entry(avro)).key_value(entry("owner"));
    let file = open(&write(&batch([("id", integers(0..40)), ("x", integers(0..40))]), options));
    let rewrite = |scan| {
        let job = Rewrite::new(vec![scan]).unwrap().keep_row_groups(true);
        (job.notes().to_vec(), output_of!(job, WriteOptions::default()).unwrap())
    };
    let keys =
        |file: &ParquetFile| [avro, "owner"].map(|key| file.metadata().key_value(key).is_some());

    let (notes, filtered) = rewrite(file.scan().filter(col("x").is_in([3, 4, 9, 20, 39])));
    assert_eq!(
        Vec::from_iter(filtered.metadata().row_groups().map(|group| group.num_rows())),
        [3, 1, 1]
    );
    assert_eq!((notes.len(), keys(&filtered)), (0, [true, true]));

    let (notes, projected) = rewrite(file.scan().columns(["x"]).row_numbers("id"));
    assert_eq!(
        notes,
        [format!("the footer key {avro} is dropped, since it describes other columns")]
    );
    assert_eq!((keys(&projected), projected.metadata().row_groups().len()), ([false, true], 4));
}
