//! [`Scan`], the builder that says what to read from a file, and how.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use super::file::ParquetFile;
use super::plan::{Assembler, DynamicFilter, DynamicFilters};
use crate::base::error::Result;
use crate::base::types::Bitmap;
use crate::cpu::deserialize::BATCH_BYTES;
use crate::drive::workers::Threads;
use crate::model::column::{Batch, Layout};
use crate::model::schema::{ColumnDescriptor, ColumnPath, DataType, Field};
use crate::model::selection::{AccessPlan, RowSelection};
use crate::skip::evolution::Target;
use crate::skip::predicate::Predicate;
use crate::skip::projection::{Projected, Projection};
use crate::skip::prune::{Pruner, default_pruners};

pub(super) type RowFilter = Arc<dyn Fn(&Batch) -> Result<Bitmap> + Send + Sync>;

/// The options of a Cargo feature that builds a scan's columns itself, through an [`Assembler`].
pub(super) trait AssemblerOptions: Any + Send + Sync {
    /// Leaves to the scan's target whatever a target can do.
    fn adjust_target(&self, scan: Scan) -> Result<Scan>;

    /// `stored_field` finds the file's field for a path in the scan's schema.
    fn bind(
        &self,
        scan: &Scan,
        projected: &Projected,
        stored_field: &dyn Fn(&ColumnPath) -> Result<Option<Field>>,
    ) -> Result<Arc<dyn Assembler>>;
}

/// Describes what to read from a file, and how. Start one with [`ParquetFile::scan`].
#[derive(Clone)]
#[must_use]
pub struct Scan {
    pub(super) file: ParquetFile,
    pub(super) target: Option<Target>,
    pub(super) projection: Option<Projection>,
    /// The order in which the caller named the fields. If empty, fields come in the file's order.
    pub(super) column_order: Vec<ColumnPath>,
    pub(super) predicates: Vec<Predicate>,
    /// The predicates given to `prune_by`, which prune but do not test single rows.
    pub(super) hints: Vec<Predicate>,
    pub(super) closures: Vec<(Projection, RowFilter)>,
    pub(super) dynamic_filters: DynamicFilters,
    pub(super) selections: Vec<RowSelection>,
    pub(super) taken: Option<Arc<[u64]>>,
    pub(super) skipped: Option<RowSelection>,
    pub(super) access_plans: Vec<AccessPlan>,
    pub(super) pruners: Vec<Arc<dyn Pruner>>,
    pub(super) layout: Arc<dyn Fn(&ColumnDescriptor) -> Layout + Send + Sync>,
    pub(super) row_numbers: Option<Field>,
    pub(super) assembler: Option<Arc<dyn AssemblerOptions>>,
    pub(super) batch_size: Option<usize>,
    pub(super) batch_bytes: usize,
    pub(super) added_row_bytes: usize,
    pub(super) morsel_rows: Option<u64>,
    pub(super) morsel_bytes: Option<u64>,
    /// Whether a single thread runs all the morsels.
    pub(super) runs_alone: bool,
    pub(crate) limit: Option<u64>,
    pub(super) offset: u64,
    pub(super) order: Order,
    pub(crate) threads: Threads,
    pub(crate) fetch_bytes: u64,
    #[cfg(feature = "async")]
    pub(crate) requests_in_flight: usize,
}

/// The order in which a scan yields rows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Order {
    /// In the file's order.
    #[default]
    Forward,
    /// Last row first. Pages can only be decoded forwards, so about [`Scan::batch_bytes`] of rows
    /// are decoded at a time, and then reversed.
    Reverse,
    /// Each batch as soon as it is ready.
    Unordered,
}

impl ParquetFile {
    /// Starts a scan of every row and column.
    pub fn scan(&self) -> Scan {
        Scan {
            file: self.clone(),
            target: None,
            projection: None,
            column_order: Vec::new(),
            predicates: Vec::new(),
            hints: Vec::new(),
            closures: Vec::new(),
            dynamic_filters: DynamicFilters::default(),
            selections: Vec::new(),
            taken: None,
            skipped: None,
            access_plans: Vec::new(),
            pruners: default_pruners(),
            layout: Arc::new(|_| Layout::default()),
            row_numbers: None,
            assembler: None,
            batch_size: None,
            batch_bytes: BATCH_BYTES,
            added_row_bytes: 0,
            morsel_rows: None,
            morsel_bytes: None,
            runs_alone: false,
            limit: None,
            offset: 0,
            order: Order::default(),
            threads: Threads::default(),
            fetch_bytes: 64 << 20,
            #[cfg(feature = "async")]
            requests_in_flight: 128,
        }
    }
}

impl Scan {
    /// Returns the file that the scan reads.
    pub fn file(&self) -> &ParquetFile {
        &self.file
    }

    /// Reads the file as if it had the schema of `target`. Every projection, filter and choice of
    /// layouts, whether given before or after this call, then uses the target's names, types and
    /// field order. Filters prune just as well as on the file's own schema.
    ///
    /// A promoted value counts towards [`Self::batch_bytes`] with its stored size. The nulls,
    /// defaults and constants that the target fills in have a separate budget of the same size.
    pub fn read_as(self, target: Target) -> Self {
        Self { target: Some(target), ..self }
    }

    /// Returns the target given to [`Self::read_as`].
    pub fn target(&self) -> Option<&Target> {
        self.target.as_ref()
    }

    /// Returns `true` if the scan is certain to yield every row of the file once, in the file's
    /// order.
    pub fn yields_every_row(&self) -> bool {
        let has_filter = !self.predicates.is_empty()
            || !self.hints.is_empty()
            || !self.closures.is_empty()
            || !self.dynamic_filters.is_empty();
        let has_choice = !self.selections.is_empty()
            || self.taken.is_some()
            || self.skipped.is_some()
            || !self.access_plans.is_empty();
        let has_own_pruner = self.pruners.iter().any(|pruner| !pruner.needs_filter());
        let is_cut = self.limit.is_some() || self.offset > 0;
        !has_filter && !has_choice && !has_own_pruner && !is_cut && self.order == Order::Forward
    }

    /// Reads only the fields at these paths, replacing any earlier projection. Fields and struct
    /// members come in the order given. A field that is named twice comes once.
    pub fn columns(self, paths: impl IntoIterator<Item: Into<ColumnPath>>) -> Self {
        let column_order = Vec::from_iter(paths.into_iter().map(Into::into));
        Self { projection: Some(column_order.iter().collect()), column_order, ..self }
    }

    /// Reads only the fields in `projection`, replacing any earlier projection. A [`Projection`] is
    /// a mask, so fields come in the file's order.
    pub fn projection(self, projection: Projection) -> Self {
        Self { projection: Some(projection), column_order: Vec::new(), ..self }
    }

    /// Yields only the rows where `predicate` is true. After several calls, a row has to pass every
    /// filter.
    pub fn filter(mut self, predicate: Predicate) -> Self {
        self.predicates.push(predicate);
        self
    }

    /// Skips the row groups and pages that the pruners can rule out by `predicate`, but does not
    /// test single rows.
    pub fn prune_by(mut self, predicate: Predicate) -> Self {
        self.hints.push(predicate);
        self
    }

    /// Yields only the rows whose bit is set in the bitmap that `keep` returns. `keep` receives
    /// `columns` for the rows that passed earlier filters, before the other columns are decoded.
    ///
    /// `keep` may see a row more than once: under [`Self::take`], in a reverse scan of very large
    /// rows, and when rows are read again because the page index was wrong.
    pub fn filter_with(
        mut self,
        columns: Projection,
        keep: impl Fn(&Batch) -> Result<Bitmap> + Send + Sync + 'static,
    ) -> Self {
        self.closures.push((columns, Arc::new(keep)));
        self
    }

    /// Skips the rows that `filter` rules out by the time the scan reaches them. After several
    /// calls, all the dynamic filters apply.
    pub fn dynamic_filter(mut self, filter: DynamicFilter) -> Self {
        self.dynamic_filters.0.push(filter);
        self
    }

    /// Reads only these rows, numbered from the start of the file. After several calls, a row has
    /// to be in every selection.
    pub fn selection(mut self, rows: RowSelection) -> Self {
        self.selections.push(rows);
        self
    }

    /// Reads the rows with these row numbers, in the order given and including repeats. Rows that a
    /// filter, a selection or [`Self::skip_rows`] rules out are omitted. A second call replaces the
    /// first.
    ///
    /// If the file has a page index, only the pages that hold these rows are read. With a
    /// [`Cache`](crate::Cache), later scans do not read any index or dictionary again. A row number
    /// past the end of the file is a `Misuse` error when the scan is planned.
    ///
    /// ```
    /// let file = marquetry::ParquetFile::open("testdata/trips.parquet")?;
    /// let batch = file.scan().take([5, 0, 5]).batches()?.next().unwrap()?;
    /// assert_eq!(batch.column("id")?.values::<i64>()?, [6, 1, 6]);
    /// # Ok::<(), marquetry::Error>(())
    /// ```
    pub fn take(self, rows: impl IntoIterator<Item = u64>) -> Self {
        Self { taken: Some(rows.into_iter().collect()), ..self }
    }

    /// Skips these rows, numbered from the start of the file, in addition to any given earlier. Use
    /// this for deleted rows: no filter sees a skipped row, and the other rows keep their numbers.
    /// A row number past the end of the file is a `Misuse` error when the scan is planned.
    pub fn skip_rows(mut self, rows: RowSelection) -> Self {
        self.skipped = Some(match self.skipped {
            Some(earlier) => earlier.union(&rows),
            None => rows,
        });
        self
    }

    /// Reads only the rows in `plan`. After several calls, a row has to be in every plan.
    pub fn access_plan(mut self, plan: AccessPlan) -> Self {
        self.access_plans.push(plan);
        self
    }

    /// Runs these pruners, in this order, instead of the [`default_pruners`].
    pub fn pruners(self, pruners: impl IntoIterator<Item = Arc<dyn Pruner>>) -> Self {
        Self { pruners: pruners.into_iter().collect(), ..self }
    }

    /// Runs `pruner` after the others.
    pub fn add_pruner(mut self, pruner: impl Pruner + 'static) -> Self {
        self.pruners.push(Arc::new(pruner));
        self
    }

    /// Sets the in-memory layout of every leaf.
    pub fn layout(self, layout: Layout) -> Self {
        self.layout_by(move |_| layout)
    }

    /// Sets the in-memory layout of each leaf to what `choose` returns for that leaf.
    pub fn layout_by(
        self,
        choose: impl Fn(&ColumnDescriptor) -> Layout + Send + Sync + 'static,
    ) -> Self {
        Self { layout: Arc::new(choose), ..self }
    }

    /// Returns the layout that has been chosen for `leaf`.
    pub fn layout_of(&self, leaf: &ColumnDescriptor) -> Layout {
        (self.layout)(leaf)
    }

    /// Adds a last column called `name`, with each row's number in the file as a `u64`.
    pub fn row_numbers(self, name: &str) -> Self {
        Self { row_numbers: Some(Field::new(name, DataType::UInt64, false)), ..self }
    }

    /// As [`Self::row_numbers`], but as an `i64`, which Delta Lake and Iceberg use.
    pub fn signed_row_numbers(self, name: &str) -> Self {
        Self { row_numbers: Some(Field::new(name, DataType::Int64, false)), ..self }
    }

    /// Sets the maximum number of rows in a batch. Default: 8,192, except that a scan of no columns
    /// yields each run of consecutive rows as one batch.
    ///
    /// A batch spans row groups only under [`Self::take`]. A batch has fewer rows if a filter
    /// removes some, or if it reaches [`Self::batch_bytes`].
    pub fn batch_size(self, rows: usize) -> Self {
        Self { batch_size: Some(rows), ..self }
    }

    /// Sets the maximum bytes in a batch of more than one row. Default: 32 MiB. Larger settings are
    /// capped at 512 MiB.
    ///
    /// A fixed-width value or a null counts as its width, and a string as 16 bytes plus its length,
    /// whatever the encoding and the layout.
    pub fn batch_bytes(self, bytes: usize) -> Self {
        Self { batch_bytes: bytes, ..self }
    }

    /// Reserves this many bytes for each row within [`Self::batch_bytes`], for a caller that adds
    /// data to the rows. Default: 0.
    pub fn added_row_bytes(self, bytes: usize) -> Self {
        Self { added_row_bytes: bytes, ..self }
    }

    /// Sets the number of rows that a morsel aims to stay within.
    ///
    /// Default: 100,000, or fewer if that many would decode to over 16 MiB, since decoded batches
    /// wait in memory until earlier morsels have been consumed. Under the default, a row group that
    /// is at most a third too large is not split.
    ///
    /// On one thread, splitting gains little. So unless this option or [`Self::morsel_bytes`] is
    /// set, [`Self::batches`] splits the row groups of a local file only in a reverse scan, under a
    /// dynamic filter, or at 64 MiB of compressed bytes if pages may be skipped.
    pub fn morsel_rows(self, rows: u64) -> Self {
        Self { morsel_rows: Some(rows), ..self }
    }

    /// Sets the compressed size that a morsel aims to stay within. Default: 64 MiB.
    pub fn morsel_bytes(self, bytes: u64) -> Self {
        Self { morsel_bytes: Some(bytes), ..self }
    }

    /// Sets how many compressed bytes a stream or [`Self::push`] requests ahead of the decoding. At
    /// least one morsel is always requested, even if it is larger. Default: 64 MiB.
    pub fn fetch_bytes(self, bytes: u64) -> Self {
        Self { fetch_bytes: bytes, ..self }
    }

    /// Sets how many byte ranges a stream or [`plan_async`](super::Reader::plan_async) may be
    /// waiting for at a time. Zero counts as one. Default: 128.
    #[cfg(feature = "async")]
    pub fn requests_in_flight(self, most: usize) -> Self {
        Self { requests_in_flight: most.max(1), ..self }
    }

    /// Stops after this many rows.
    pub fn limit(self, rows: u64) -> Self {
        Self { limit: Some(rows), ..self }
    }

    /// Skips the first `rows` rows that the scan would yield. The limit counts the rows after the
    /// offset. The skipped rows are not read, unless the scan has a filter or an out-of-order
    /// [`Self::take`].
    pub fn offset(self, rows: u64) -> Self {
        Self { offset: rows, ..self }
    }

    /// Yields rows in this order.
    pub fn order(self, order: Order) -> Self {
        Self { order, ..self }
    }

    /// Keeps at most this many threads busy, including the caller's. With 1, everything runs on the
    /// calling thread, which for a stream is the polling thread. Default: all the threads of the
    /// pool.
    pub fn threads(mut self, most: usize) -> Self {
        self.threads.most = Some(most);
        self
    }

    /// Runs on `pool` instead of rayon's global pool.
    #[cfg(feature = "rayon")]
    pub fn thread_pool(mut self, pool: Arc<rayon::ThreadPool>) -> Self {
        self.threads.pool = Some(pool);
        self
    }
}

impl fmt::Debug for Scan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut f = f.debug_struct("Scan");
        f.field("file", &self.file)
            .field("projection", &self.projection)
            .field("filters", &self.predicates)
            .finish_non_exhaustive()
    }
}

/// Scans every row and column of the file.
impl From<ParquetFile> for Scan {
    fn from(file: ParquetFile) -> Self {
        file.scan()
    }
}
