//! A scan's metrics, as `EXPLAIN ANALYZE` shows them.

use datafusion::physical_plan::metrics::{
    Count, ExecutionPlanMetricsSet, MetricBuilder, MetricType,
};
use marquetry::scan::Metrics;

type Measure = fn(&Metrics) -> u64;

/// Planning is repeated wherever a file is opened again, so its part of these is counted once.
const OF_PLANNING: [(&str, Measure); 3] = [
    ("morsels", |metrics| metrics.morsels),
    ("row_groups_pruned", Metrics::row_groups_pruned),
    ("page_index_rows_pruned", Metrics::page_index_rows_pruned),
];

const OF_READING: [(&str, Measure); 4] = [
    ("bytes_read", |metrics| metrics.bytes_read),
    ("reads", |metrics| metrics.reads),
    ("rows_filtered", |metrics| metrics.rows_filtered),
    ("dynamic_filter_rows_pruned", |metrics| metrics.rows_pruned_by("dynamic_filter")),
];

/// One partition's counters.
pub struct Counters {
    planning: [Count; 3],
    reading: [Count; 4],
}

impl Counters {
    pub fn new(set: &ExecutionPlanMetricsSet, partition: usize) -> Self {
        let counter = |(name, _): (&'static str, Measure)| {
            MetricBuilder::new(set).with_type(MetricType::Summary).counter(name, partition)
        };
        Self { planning: OF_PLANNING.map(counter), reading: OF_READING.map(counter) }
    }

    pub fn add_plan(&self, metrics: &Metrics) {
        for (count, (_, measure)) in self.planning.iter().zip(OF_PLANNING) {
            count.add(measure(metrics) as usize);
        }
    }

    pub fn add_reading(&self, before: &Metrics, now: &Metrics) {
        for (count, (_, measure)) in self.reading.iter().zip(OF_READING) {
            count.add((measure(now) - measure(before)) as usize);
        }
    }
}
