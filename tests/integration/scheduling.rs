//! Threads: bounds, dropping, nesting and panics.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use marquetry::projection::Projection;
use marquetry::types::{Bitmap, Bytes};
use marquetry::write::{StatisticsLevel, WriteOptions};
use rayon::prelude::*;

use crate::support::*;

fn many_morsels(level: StatisticsLevel) -> Bytes {
    let table =
        batch([("id", integers(0..40_000)), ("twice", integers((0..40_000).map(|id| id * 2)))]);
    write(
        &table,
        WriteOptions::default().all_columns(|column| column.page_rows(500).statistics(level)),
    )
}

fn pool(threads: usize) -> Arc<rayon::ThreadPool> {
    Arc::new(rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap())
}

#[test]
fn scans_inside_rayon_tasks_do_not_deadlock() {
    for (threads, level) in [
        (1, StatisticsLevel::Page),
        (2, StatisticsLevel::Page),
        (4, StatisticsLevel::Page),
        (4, StatisticsLevel::Chunk),
    ] {
        let (pool, file) = (pool(threads), open(&many_morsels(level)));
        let scan = || ids(file.scan().morsel_rows(500).batch_size(300).thread_pool(pool.clone()));
        assert!(scan().into_iter().eq(0..40_000));
        pool.install(|| {
            (0..8).into_par_iter().for_each(|_| assert!(scan().into_iter().eq(0..40_000)))
        });
    }
}

#[test]
fn one_thread_means_the_callers() {
    let seen = Arc::new(Mutex::new(HashSet::new()));
    let record = seen.clone();
    let scan = open(&many_morsels(StatisticsLevel::Page))
        .scan()
        .morsel_rows(500)
        .threads(1)
        .filter_with(Projection::new(), move |batch| {
            record.lock().unwrap().insert(std::thread::current().id());
            Ok(Bitmap::filled(true, batch.len()))
        });
    assert_eq!(ids(scan).len(), 40_000);
    assert_eq!(*seen.lock().unwrap(), [std::thread::current().id()].into());
}

#[test]
fn read_ahead_is_bounded_and_dropping_stops_it() {
    let (pool, (file, recorder)) = (pool(3), Recorder::open(&many_morsels(StatisticsLevel::Page)));
    let mut batches = file.scan().morsel_rows(500).thread_pool(pool.clone()).batches().unwrap();
    batches.next().unwrap().unwrap();
    // A broadcast returns only once every worker has run out of work.
    pool.broadcast(|_| ());
    assert!(recorder.reads().len() < 20, "{} reads for 80 morsels", recorder.reads().len());
    batches.nth(3).unwrap().unwrap();
    drop(batches);
    let reads = recorder.reads().len();
    pool.broadcast(|_| ());
    assert_eq!(recorder.reads().len(), reads);
}

#[test]
fn a_panic_in_a_filter_reaches_the_caller() {
    let scan =
        open(&many_morsels(StatisticsLevel::Page)).scan().morsel_rows(500).thread_pool(pool(3));
    let scan = scan.filter_with(Projection::new().path("id"), |batch| {
        assert!(batch.columns()[0].values::<i64>()?[0] < 20_000, "the caller's own");
        Ok(Bitmap::filled(true, batch.len()))
    });
    let panic = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| ids(scan))).unwrap_err();
    assert_eq!(panic.downcast_ref::<&str>(), Some(&"the caller's own"));
}
