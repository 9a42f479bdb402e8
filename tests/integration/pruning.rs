//! The bytes that pruning saves, on a source that records its reads.

use std::sync::Arc;

use marquetry::bloom_filter::BloomFilter;
use marquetry::compression::Compression;
use marquetry::error::ErrorKind;
use marquetry::prune::{BloomFilterPruner, Context, Pruner, StatisticsPruner, Step};
use marquetry::scan::{DynamicFilter, Metrics, Scan};
use marquetry::schema::Schema;
use marquetry::selection::AccessPlan;
use marquetry::types::Bytes;
use marquetry::write::WriteOptions;
use marquetry::{Result, col};

use crate::support::*;

fn metrics_of(scan: Scan) -> (usize, Metrics) {
    let mut batches = scan.batches().unwrap();
    (batches.by_ref().map(|batch| batch.unwrap().len()).sum(), batches.metrics())
}

/// Ten row groups of ten pages, with ascending ids and scattered codes.
fn numbered() -> Bytes {
    let table = batch([
        ("id", integers(0..10_000)),
        ("code", integers((0..10_000).map(|id| id * 7919 % 10_007))),
    ]);
    let options =
        WriteOptions::default().compression(Compression::Uncompressed).row_group_rows(1000);
    write(
        &table,
        options
            .all_columns(|column| column.page_rows(100).dictionary(false))
            .column("code", |code| code.bloom_filter(1e-6)),
    )
}

#[test]
fn the_page_index_prunes_the_other_metric() {
    let names = strings(["cpu.usage", "mem.usage"].into_iter().flat_map(|name| [name; 4096]));
    let (file, recorder) = Recorder::open(&write(
        &batch([("metric", names), ("id", integers(0..8192))]),
        WriteOptions::default().all_columns(|column| column.page_rows(512)),
    ));
    let scan = file.scan().filter(col("metric").eq("mem.usage"));
    let (_, metrics) = metrics_of(scan.clone());
    assert_eq!((metrics.page_index_rows_pruned(), metrics.rows_filtered), (4096, 0));
    assert_eq!(
        (metrics.bytes_read, metrics.reads),
        (recorder.total(), recorder.reads().len() as u64)
    );
    assert!(ids(scan).into_iter().eq(4096..8192));

    let unrecorded = open(&recorder.bytes);
    for chunk in unrecorded.metadata().row_group(0).unwrap().columns() {
        let index = unrecorded.offset_index(&chunk.unwrap()).unwrap().unwrap();
        assert_eq!(
            Vec::from_iter(index.pages().iter().map(|page| recorder.touched(page.byte_range()))),
            [[false; 8], [true; 8]].concat()
        );
    }
}

#[test]
fn each_pruner_reports_and_can_be_switched_off() {
    let (file, recorder) = Recorder::open(&numbered());
    let (found, metrics) = metrics_of(file.scan().filter(col("id").eq(4321)));
    assert_eq!(
        Vec::from_iter(metrics.row_groups_pruned_by()),
        [("statistics", 9), ("bloom_filter", 0), ("page_index", 0), ("dictionary", 0)]
    );
    assert_eq!(
        (found, metrics.page_index_rows_pruned(), metrics.rows_filtered, metrics.morsels),
        (1, 900, 99, 1)
    );
    assert!(recorder.total() < 2500, "two pages and their indexes are {} bytes", recorder.total());
    let other = file.metadata().row_group(5).unwrap().column(0).unwrap();
    assert!(
        !recorder.touched(other.column_index_range().unwrap())
            && !recorder.touched(other.offset_index_range().unwrap())
    );

    let by_code = file.scan().filter(col("code").eq(4321 * 7919 % 10_007));
    let only = |pruner: Arc<dyn Pruner>| {
        metrics_of(by_code.clone().pruners([pruner])).1.row_groups_pruned()
    };
    assert_eq!((only(Arc::new(BloomFilterPruner)), only(Arc::new(StatisticsPruner))), (9, 0));
    assert_eq!(metrics_of(by_code.pruners([])).1.rows_filtered, 9999);
    assert_eq!(metrics_of(file.scan().prune_by(col("id").eq(4321))).0, 100);
    assert_eq!(metrics_of(file.scan().filter(col("id").lt(0))).1.morsels, 0);
}

#[test]
fn limits_and_dynamic_filters_stop_io() {
    let (file, recorder) = Recorder::open(&numbered());
    assert!(ids(file.scan().limit(150)).into_iter().eq(0..150));
    assert!(recorder.total() < 4000, "{}", recorder.total());

    let threshold = DynamicFilter::default();
    let mut batches = file
        .scan()
        .dynamic_filter(threshold.clone())
        .morsel_rows(200)
        .threads(1)
        .batches()
        .unwrap();
    assert_eq!(batches.next().unwrap().unwrap().len(), 200);
    threshold.set(col("id").ge(9950));
    assert_eq!(batches.by_ref().map(|batch| batch.unwrap().len()).sum::<usize>(), 50);
    assert_eq!(batches.metrics().rows_pruned_by("dynamic_filter"), 9700);
    assert_eq!(batches.metrics().rows_filtered, 50);
}

#[test]
fn a_pruner_gets_the_bytes_that_it_asks_for() {
    struct Magic(bool);
    impl Pruner for Magic {
        fn name(&self) -> &str {
            "magic"
        }
        fn prune(&self, context: &Context<'_>, plan: &AccessPlan) -> Result<Step> {
            let Some(magic) = context.bytes(0..4).filter(|_| self.0) else {
                return Ok(Step::Need(vec![0..2, 2..4]));
            };
            assert_eq!(magic, "PAR1");
            let mut plan = plan.clone();
            plan.skip(0);
            Ok(Step::Done(plan))
        }
    }
    let scan = open(&numbered()).scan().filter(col("id").lt(1002));
    assert_eq!(ids(scan.clone().add_pruner(Magic(true))), [1000, 1001]);
    assert_fails(scan.add_pruner(Magic(false)).batches(), ErrorKind::Misuse, "keeps asking");
}

#[test]
fn damaged_indexes_and_filters_prune_nothing() {
    let bytes = tamper(&numbered(), |footer, _| {
        for chunk in footer.row_groups.iter_mut().flat_map(|group| &mut group.columns) {
            (chunk.column_index_offset, chunk.offset_index_offset) = (Some(9), Some(i64::MAX));
            chunk.meta_data.as_mut().unwrap().bloom_filter_offset = Some(5);
        }
    });
    assert_eq!(ids(open(&bytes).scan().filter(col("code").eq(7919))), [1]);
}

#[test]
fn a_bloom_filter_keeps_its_rate() {
    let schema: Schema = "message m { required int64 id; }".parse().unwrap();
    let mut filter = BloomFilter::new(&schema.columns()[0], 24_000, 0.01).unwrap();
    filter.insert(&integers(0..24_000)).unwrap();
    let stored = filter.to_bytes().unwrap();
    let filter = BloomFilter::parse(&schema.columns()[0], &stored).unwrap();
    assert!((0..24_000i32).step_by(7).all(|id| filter.may_contain(id).unwrap()));
    let false_positives = (1..=5000).filter(|id| filter.may_contain(-id).unwrap()).count();
    assert!(
        false_positives < 70 && stored.len() < 33_000,
        "{false_positives} in {} bytes",
        stored.len()
    );
    assert!(!filter.may_contain(1.5).unwrap());
    assert_fails(filter.may_contain("text"), ErrorKind::Misuse, "does not fit");
}
