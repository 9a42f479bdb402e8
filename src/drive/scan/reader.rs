//! A scan bound to its file's schema, and what all its morsels share.

use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, Mutex};

use super::builder::RowFilter;
use super::feed::SharedChunk;
use super::morsel::Part;
use super::{DynamicFilter, Metrics, Order, Scan};
use crate::base::error::Result;
use crate::base::locks::lock;
use crate::model::schema::{DataType, Field, Fields};
use crate::model::selection::{AccessPlan, RowSelection};
use crate::skip::predicate::{Filter, Predicate};
use crate::skip::projection::Projected;

/// A scan that has been checked against its file. It plans morsels and runs them, on whichever
/// thread calls it. Clones share metrics and decoded dictionaries.
///
/// ```
/// let reader = marquetry::ParquetFile::open("testdata/trips.parquet")?.scan().reader()?;
/// for morsel in reader.plan()?.into_morsels() {
///     let batches = reader.read(morsel);
///     let rows = std::thread::spawn(|| batches.map(|batch| Ok(batch?.len())).sum::<marquetry::Result<usize>>());
///     assert_eq!(rows.join().unwrap()?, 8);
/// }
/// # Ok::<(), marquetry::Error>(())
/// ```
#[derive(Clone)]
pub struct Reader(Arc<Shared>);

struct Shared {
    scan: Scan,
    projected: Projected,
    fields: Fields,
    row_filter: Option<Filter>,
    pruning_filter: Option<Filter>,
    closures: Vec<Closure>,
    /// Every leaf that is read, for the output or for a filter.
    leaves: Vec<usize>,
    /// The rows to take in the order in which they are yielded, unless that is the file's.
    picks: Option<Vec<u64>>,
    metrics: Arc<Mutex<Metrics>>,
    /// The split row groups that were last started.
    split_groups: Mutex<VecDeque<(usize, SharedChunks)>>,
}

/// A caller's filter, and the columns that it sees.
pub(super) struct Closure {
    pub(super) columns: Projected,
    pub(super) keep: RowFilter,
}

pub(super) type SharedChunks = Arc<[Arc<SharedChunk>]>;

impl Scan {
    /// Checks it against the file's schema. This does no IO.
    ///
    /// # Errors
    ///
    /// `Misuse` if it names a column that the file lacks, compares one with a value of another type,
    /// or has a batch size of zero.
    pub fn reader(self) -> Result<Reader> {
        let file = self.file.clone();
        Reader::bind(self).map_err(|error| file.locate(error))
    }
}

impl Reader {
    fn bind(scan: Scan) -> Result<Self> {
        if let Some(rows) = scan.batch_size {
            let is_possible = (1..=i32::MAX as usize).contains(&rows);
            ensure!(is_possible, Misuse, "a batch cannot have {rows} rows");
        }
        let metadata = scan.file.metadata();
        let projected = match &scan.projection {
            Some(projection) => projection.resolve(metadata)?,
            None => Projected::all(metadata),
        };
        let fields = match &scan.row_numbers {
            Some(name) => {
                let numbers = Field::new(name.clone(), DataType::UInt64, false);
                projected.fields().iter().cloned().chain([numbers]).collect()
            }
            None => projected.fields().clone(),
        };
        let bind = |predicates: Vec<Predicate>| {
            (!predicates.is_empty())
                .then(|| Filter::new(&Predicate::all(predicates), metadata.schema()))
                .transpose()
        };
        let row_filter = bind(scan.predicates.clone())?;
        let pruning_filter = match scan.hints.is_empty() {
            true => row_filter.clone(),
            false => bind([&scan.predicates[..], &scan.hints].concat())?,
        };
        let mut closures = Vec::new();
        for (columns, keep) in &scan.closures {
            closures.push(Closure { columns: columns.resolve(metadata)?, keep: keep.clone() });
        }

        let mut leaves = projected.leaves().to_vec();
        leaves.extend(row_filter.iter().flat_map(Filter::tests).map(|test| test.column().index()));
        leaves.extend(closures.iter().flat_map(|closure| closure.columns.leaves()));
        leaves.sort_unstable();
        leaves.dedup();

        let is_shuffled = |rows: &&[u64]| !rows.is_sorted_by(|row, next| row < next);
        let mut picks = scan.taken.as_deref().filter(is_shuffled).map(<[u64]>::to_vec);
        if let Some(picks) = picks.as_mut().filter(|_| scan.order == Order::Reverse) {
            picks.reverse();
        }
        Ok(Self(Arc::new(Shared {
            scan,
            projected,
            fields,
            row_filter,
            pruning_filter,
            closures,
            leaves,
            picks,
            metrics: Arc::default(),
            split_groups: Mutex::default(),
        })))
    }

    /// Exactly the fields of its batches.
    pub fn fields(&self) -> &Fields {
        &self.0.fields
    }

    /// The leaves that it yields, and what the projection asked for in vain.
    pub fn projected(&self) -> &Projected {
        &self.0.projected
    }

    /// What it and its clones have done so far.
    pub fn metrics(&self) -> Metrics {
        lock(&self.0.metrics).clone()
    }

    /// The rows that the caller chose, before any pruning.
    pub(super) fn wanted_rows(&self) -> Result<AccessPlan> {
        let scan = self.scan();
        let file_rows = scan.file.metadata().num_rows();
        let mut plan = scan.file.metadata().access_plan();
        if let Some(given) = &scan.access_plan {
            plan.intersect(given)?;
        }
        if let Some(rows) = &scan.selection {
            plan.select_file_rows(rows)?;
        }
        if let Some(rows) = &scan.taken {
            if let Some(row) = rows.iter().find(|&&row| row >= file_rows) {
                bail!(Misuse, "row {row} is to be taken, but the file has only {file_rows} rows");
            }
            plan.select_file_rows(&RowSelection::from_rows(rows))?;
        }
        if let Some(rows) = &scan.skipped {
            if let Some(row) = rows.next_from(file_rows) {
                bail!(Misuse, "row {row} is to be skipped, but the file has only {file_rows} rows");
            }
            plan.select_file_rows(&RowSelection::from_range(0..file_rows).difference(rows))?;
        }
        Ok(plan)
    }

    pub(super) fn pruning_filter(&self) -> Option<&Filter> {
        self.0.pruning_filter.as_ref()
    }

    /// The paths of the leaves whose indexes may have removed rows.
    pub(super) fn pruning_columns(&self) -> Vec<String> {
        let scan = self.scan();
        let predicate = scan.dynamic_filter.as_ref().and_then(DynamicFilter::get);
        let dynamic = predicate.and_then(|latest| Filter::new(&latest, scan.file.schema()).ok());
        let tests = self.pruning_filter().into_iter().chain(&dynamic).flat_map(Filter::tests);
        tests.map(|test| test.column().path().to_string()).collect()
    }

    /// Whether a morsel or anything else still holds a clone of it.
    pub(super) fn is_shared(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    pub(crate) fn scan(&self) -> &Scan {
        &self.0.scan
    }

    pub(crate) fn counters(&self) -> &Arc<Mutex<Metrics>> {
        &self.0.metrics
    }

    pub(super) fn leaves(&self) -> impl Iterator<Item = usize> + '_ {
        self.0.leaves.iter().copied()
    }

    pub(super) fn row_filter(&self) -> Option<&Filter> {
        self.0.row_filter.as_ref()
    }

    pub(super) fn closures(&self) -> &[Closure] {
        &self.0.closures
    }

    pub(super) fn picks(&self) -> Option<&[u64]> {
        self.0.picks.as_deref()
    }

    pub(super) fn drops_rows(&self) -> bool {
        self.0.row_filter.is_some()
            || !self.0.closures.is_empty()
            || self.scan().dynamic_filter.is_some()
    }

    pub(super) fn shared_chunks(&self, part: &Part, group_rows: u64) -> SharedChunks {
        let fresh = || part.chunks.iter().map(|_| Arc::default()).collect();
        if part.span == (0..group_rows) {
            return fresh();
        }
        let mut shared = lock(&self.0.split_groups);
        if let Some((_, chunks)) = shared.iter().find(|entry| entry.0 == part.row_group) {
            return chunks.clone();
        }
        // Morsels start roughly in order, so only the last row group can still have some to come.
        if shared.len() == 2 {
            shared.pop_front();
        }
        shared.push_back_mut((part.row_group, fresh())).1.clone()
    }
}

impl fmt::Debug for Reader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Reader").field(self.scan()).finish()
    }
}
