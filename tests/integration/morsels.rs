use std::sync::Arc;

use marquetry::Column;
use marquetry::column::{Data, Layout};
use marquetry::error::ErrorKind;
use marquetry::scan::{Batches, Order, Scan};
use marquetry::selection::RowSelection;
use marquetry::write::{StatisticsLevel, WriteOptions};

use crate::model::{Datum, tables};
use crate::support::*;

#[test]
fn any_split_and_order_equals_the_unsplit_scan() {
    for mut table in tables(100) {
        let (rng, file) = (&mut table.rng, open(&table.bytes));
        let scan = file
            .scan()
            .morsel_rows(rng.u64(1..300))
            .morsel_bytes(rng.u64(1..20_000))
            .batch_size(rng.usize(1..200))
            .threads(rng.usize(1..4));
        assert!(rows(scan.clone()) == table.rows);

        let limit = rng.usize(..=table.rows.len() + 1);
        assert!(
            rows(scan.clone().order(Order::Reverse).limit(limit as u64)).iter().eq(table
                .rows
                .iter()
                .rev()
                .take(limit))
        );
        let (mut unordered, mut sorted) =
            (rows(scan.clone().order(Order::Unordered)), table.rows.clone());
        unordered.sort();
        sorted.sort();
        assert!(unordered == sorted);

        // Each morsel runs alone, on a reader of its own, as it would in another process.
        let mut alone = Vec::new();
        for morsel in scan.clone().reader().unwrap().plan().unwrap().into_morsels() {
            #[cfg(feature = "serde")]
            let morsel: marquetry::scan::Morsel =
                serde_json::from_str(&serde_json::to_string(&morsel).unwrap()).unwrap();
            assert_eq!(morsel.first_row(), alone.len() as u64);
            alone.extend(
                scan.clone()
                    .reader()
                    .unwrap()
                    .read(morsel)
                    .flat_map(|batch| Datum::rows(&batch.unwrap())),
            );
        }
        assert!(alone == table.rows);
    }
}

fn shapes(scan: Scan) -> Vec<(Vec<usize>, u64)> {
    let plan = scan.reader().unwrap().plan().unwrap();
    plan.morsels()
        .iter()
        .map(|morsel| (morsel.row_groups().map(|part| part.0).collect(), morsel.num_rows()))
        .collect()
}

#[test]
fn row_groups_are_packed_under_both_budgets() {
    let file = open(&write(
        &batch([("id", integers(0..600))]),
        WriteOptions::default().row_group_rows(100),
    ));
    let mut plan = file.metadata().access_plan();
    plan.skip(1);
    plan.select(3, &RowSelection::from_ranges([0..10, 50..60]));
    let scan = file.scan().access_plan(plan);
    assert_eq!(shapes(scan.clone().morsel_rows(220)), [(vec![0, 2, 3], 220), (vec![4, 5], 200)]);
    assert_eq!(
        shapes(scan.clone().morsel_rows(219)),
        [(vec![0, 2], 200), (vec![3, 4], 120), (vec![5], 100)]
    );
    assert_eq!(shapes(scan.clone().morsel_bytes(1)).len(), 5);
    assert!(ids(scan).into_iter().eq((0..100).chain(200..310).chain(350..360).chain(400..600)));
}

#[test]
fn a_row_group_that_is_barely_too_large_stays_whole_by_default() {
    let table = batch([("zero", Column::from(vec![0i32; 270_000]))]);
    let options = WriteOptions::default().row_group_rows(140_000);
    let scan = open(&write(&table, options.all_columns(|column| column.page_rows(20_000)))).scan();
    let sizes = |scan| Vec::from_iter(shapes(scan).into_iter().map(|shape| shape.1));
    assert_eq!(sizes(scan.clone()), [100_000, 40_000, 130_000]);
    assert_eq!(sizes(scan.morsel_rows(100_000)), [100_000, 40_000, 100_000, 30_000]);
}

#[test]
fn a_large_row_group_splits_at_pages_and_shares_its_dictionary() {
    let table = batch([("id", integers((0..1000).map(|id| id % 7)))]);
    let paged = WriteOptions::default().all_columns(|column| column.page_rows(100));
    let (file, recorder) = Recorder::open(&write(&table, paged.clone()));
    let scan = file.scan().morsel_rows(350).layout(Layout::Dictionary);
    assert_eq!(
        Vec::from_iter(shapes(scan.clone()).into_iter().map(|shape| shape.1)),
        [300, 300, 300, 100]
    );
    let dictionary =
        |batch: marquetry::Result<marquetry::Batch>| match batch.unwrap().columns()[0].data() {
            Data::Dictionary { values, .. } => values.clone(),
            other => panic!("{other:?}"),
        };
    let dictionaries = Vec::from_iter(scan.batches().unwrap().map(dictionary));
    assert!(
        dictionaries.len() == 4
            && dictionaries.iter().all(|other| Arc::ptr_eq(other, &dictionaries[0]))
    );
    assert_eq!(recorder.reads().iter().filter(|read| read.start == 4).count(), 1);

    let unindexed =
        open(&write(&table, paged.all_columns(|column| column.statistics(StatisticsLevel::Chunk))));
    assert_eq!(shapes(unindexed.scan().morsel_rows(350)), [(vec![0], 1000)]);
}

#[test]
fn the_byte_budget_is_kept_exactly() {
    let raw =
        WriteOptions::default().compression(marquetry::compression::Compression::Uncompressed);
    let raw = raw.all_columns(|column| column.dictionary(false).checksums(false).page_rows(100));
    let file = open(&write(&batch([("id", integers(0..2000))]), raw.row_group_rows(500)));
    let chunk = file.metadata().row_group(0).unwrap().column(0).unwrap().compressed_size();
    let rows = |scan: Scan, bytes| {
        Vec::from_iter(shapes(scan.morsel_bytes(bytes)).into_iter().map(|shape| shape.1))
    };
    assert_eq!(rows(file.scan(), 2 * chunk), [1000; 2]);
    assert_eq!(rows(file.scan(), 2 * chunk - 1), [500; 4]);
    assert_eq!(rows(file.scan(), chunk / 5 * 3), [300, 200].repeat(4));
    // Pages with no wanted row start no morsel.
    let late = file.scan().selection(RowSelection::from_ranges([300..400, 400..500]));
    assert_eq!(rows(late, 1), [100; 2]);
}

#[test]
fn several_files_run_as_one_scan() {
    let files = Vec::from_iter((0..20).map(|part| {
        open(&write(&batch([("id", integers(part * 50..part * 50 + 50))]), WriteOptions::default()))
    }));
    let scans = Vec::from_iter(files.iter().map(|file| Ok(file.scan())));
    let mut batches = Batches::of_files(scans).unwrap();
    assert!(
        batches
            .by_ref()
            .flat_map(|batch| batch.unwrap().columns()[0].values::<i64>().unwrap().to_vec())
            .eq(0..1000)
    );
    assert_eq!(batches.metrics().morsels, 20);

    let mut batches =
        Batches::of_files([Ok(files[0].scan()), Ok(files[1].scan().columns(["nope"]))]).unwrap();
    assert_eq!(batches.next().unwrap().unwrap().len(), 50);
    assert_fails(batches.next().unwrap(), ErrorKind::Misuse, "nope");
    assert!(batches.next().is_none());
}

fn hundreds(files: i64) -> impl Iterator<Item = marquetry::ParquetFile> {
    let options =
        WriteOptions::default().row_group_rows(50).all_columns(|column| column.page_rows(10));
    (0..files).map(move |file| {
        open(&write(&batch([("id", integers(file * 100..file * 100 + 100))]), options.clone()))
    })
}

fn ids_of_files(scans: Vec<Scan>) -> Vec<i64> {
    let batches = Batches::of_files(scans.into_iter().map(Ok)).unwrap();
    batches.flat_map(|batch| batch.unwrap().columns()[0].values().unwrap().to_vec()).collect()
}

#[test]
fn the_first_scan_sets_the_order_and_the_limit() {
    let mut scans = Vec::from_iter(hundreds(3).map(|file| file.scan().limit(1)));
    scans[0] = scans[0].clone().order(Order::Reverse).limit(130);
    assert!(ids_of_files(scans).into_iter().eq((0..100).rev().chain((170..200).rev())));
}

/// Workers empty the queue between two looks at it only now and then, so this tries many times.
#[cfg(feature = "rayon")]
#[test]
fn files_that_a_filter_empties_do_not_end_the_scan() {
    let pool = Arc::new(rayon::ThreadPoolBuilder::new().num_threads(4).build().unwrap());
    let scan = hundreds(1).next().unwrap().scan().thread_pool(pool);
    let nothing =
        |batch: &marquetry::Batch| Ok(marquetry::types::Bitmap::filled(false, batch.len()));
    let mut scans = vec![scan.clone().filter_with(Default::default(), nothing); 200];
    scans.push(scan);
    for _ in 0..20 {
        assert_eq!(ids_of_files(scans.clone()).len(), 100);
    }
}

#[test]
fn a_pruner_of_the_callers_runs_without_a_filter() {
    use marquetry::prune::{Context, Pruner, Step};
    use marquetry::selection::AccessPlan;

    struct FirstIsDeleted;
    impl Pruner for FirstIsDeleted {
        fn name(&self) -> &str {
            "deleted"
        }

        fn prune(&self, context: &Context<'_>, plan: &AccessPlan) -> marquetry::Result<Step> {
            assert!(context.filter().tests().is_empty());
            let mut plan = plan.clone();
            plan.skip(0);
            Ok(Step::Done(plan))
        }
    }
    let scan = hundreds(1).next().unwrap().scan().add_pruner(FirstIsDeleted).limit(3);
    assert_eq!(ids(scan), [50, 51, 52]);
}
