//! Everything that a scan is asked for holds, or the scan fails.

use marquetry::error::ErrorKind;
use marquetry::projection::Projection;
use marquetry::prune::{Context, Pruner, Step};
use marquetry::scan::{DynamicFilter, Scan};
use marquetry::selection::{AccessPlan, RowSelection};
use marquetry::write::WriteOptions;
use marquetry::{Batch, Column, ParquetFile, Result, col};

use crate::support::*;

/// Three row groups of ten.
fn numbered() -> ParquetFile {
    open(&write(&batch([("id", integers(0..30))]), WriteOptions::default().row_group_rows(10)))
}

#[test]
fn columns_come_in_the_order_asked_for_and_a_mask_keeps_the_files() {
    let members = Column::from_structs([("x", integers([2])), ("y", integers([3]))], None).unwrap();
    let table = batch([("a", integers([1])), ("s", members), ("z", integers([4]))]);
    let file = open(&write(&table, WriteOptions::default()));
    let row = |scan: Scan| {
        scan.batches().unwrap().next().unwrap().unwrap().rows().next().unwrap().to_string()
    };
    let paths = ["z", "s.y", "a", "s.x", "z"];
    assert_eq!(
        row(file.scan().columns(paths).filter(col("a").eq(1))),
        "{z: 4, s: {y: 3, x: 2}, a: 1}"
    );
    assert_eq!(
        row(file.scan().projection(Projection::from_iter(paths))),
        "{a: 1, s: {x: 2, y: 3}, z: 4}"
    );
}

#[test]
fn a_second_restriction_keeps_the_first() {
    let file = numbered();
    let middle = Vec::from_iter(10..20);
    let selection = |rows| RowSelection::from_ranges([rows]);
    assert_eq!(ids(file.scan().selection(selection(0..20)).selection(selection(10..30))), middle);

    let without = |group| {
        let mut plan = file.scan().reader().unwrap().plan().unwrap().access_plan().clone();
        plan.skip(group);
        plan
    };
    assert_eq!(ids(file.scan().access_plan(without(0)).access_plan(without(2))), middle);

    let dynamic = |predicate| {
        let filter = DynamicFilter::default();
        filter.set(predicate);
        filter
    };
    let scan = file.scan().dynamic_filter(dynamic(col("id").ge(12)));
    assert_eq!(ids(scan.dynamic_filter(dynamic(col("id").lt(14)))), [12, 13]);
}

#[test]
fn one_morsel_applies_the_limit_or_fails() {
    let count = |scan: Scan| {
        let reader = scan.reader()?;
        let morsels = reader.plan()?.into_morsels().into_iter();
        morsels
            .flat_map(|morsel| reader.read(morsel))
            .map(|batch| batch.as_ref().map(Batch::len).map_err(Clone::clone))
            .sum::<Result<usize>>()
    };
    assert_eq!(count(numbered().scan().limit(13)).unwrap(), 13);
    let filtered = numbered().scan().filter(col("id").ne(4));
    assert_eq!(count(filtered.clone()).unwrap(), 29);
    assert_fails(count(filtered.clone().limit(13)), ErrorKind::Misuse, "MorselQueue");
    assert_fails(count(filtered.offset(13)), ErrorKind::Misuse, "MorselQueue");
}

#[test]
fn a_pruner_is_not_known_by_its_name() {
    struct Idle;
    impl Pruner for Idle {
        fn name(&self) -> &str {
            "statistics"
        }

        fn prune(&self, _: &Context<'_>, plan: &AccessPlan) -> Result<Step> {
            Ok(Step::Done(plan.clone()))
        }
    }
    let bytes = write(&batch([("id", integers(0..4))]), WriteOptions::default());
    let false_bounds = tamper(&bytes, |footer, _| {
        first_chunk(footer).statistics.as_mut().unwrap().max_value =
            Some(1i64.to_le_bytes().into());
    });
    let scan = open(&false_bounds).scan().pruners([]).add_pruner(Idle);
    assert_eq!(ids(scan.filter(col("id").le(1))), [0, 1]);
}

#[test]
fn a_file_that_is_overwritten_under_a_read_is_an_error() {
    let path = tempfile::NamedTempFile::new().unwrap();
    let of = |value| write(&batch([("id", integers([value; 4]))]), WriteOptions::default());
    std::fs::write(&path, of(1)).unwrap();
    path.as_file().set_modified(std::time::UNIX_EPOCH).unwrap();
    let file = ParquetFile::open(path.path()).unwrap();
    std::fs::write(&path, of(2)).unwrap();
    assert_fails(try_rows(file.scan()), ErrorKind::Io, "changed while it was being read");
}
