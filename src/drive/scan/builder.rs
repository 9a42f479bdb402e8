//! What to read of a file, and how.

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
use crate::model::schema::{ColumnDescriptor, ColumnPath};
use crate::model::selection::{AccessPlan, RowSelection};
use crate::skip::evolution::Target;
use crate::skip::predicate::Predicate;
use crate::skip::projection::{Projected, Projection};
use crate::skip::prune::{Pruner, default_pruners};

pub(super) type RowFilter = Arc<dyn Fn(&Batch) -> Result<Bitmap> + Send + Sync>;

/// The options of a feature that makes a scan's columns in its own way.
pub(super) trait AssemblerOptions: Any + Send + Sync {
    fn bind(&self, scan: &Scan, projected: &Projected) -> Result<Arc<dyn Assembler>>;
}

/// What to read of a file, and how. Start one with [`ParquetFile::scan`].
#[derive(Clone)]
#[must_use]
pub struct Scan {
    pub(super) file: ParquetFile,
    pub(super) target: Option<Target>,
    pub(super) projection: Option<Projection>,
    /// The order in which fields were asked for. With none, they come in the file's.
    pub(super) column_order: Vec<ColumnPath>,
    pub(super) predicates: Vec<Predicate>,
    pub(super) hints: Vec<Predicate>,
    pub(super) closures: Vec<(Projection, RowFilter)>,
    pub(super) dynamic_filters: DynamicFilters,
    pub(super) selections: Vec<RowSelection>,
    pub(super) taken: Option<Arc<[u64]>>,
    pub(super) skipped: Option<RowSelection>,
    pub(super) access_plans: Vec<AccessPlan>,
    pub(super) pruners: Vec<Arc<dyn Pruner>>,
    pub(super) layout: Arc<dyn Fn(&ColumnDescriptor) -> Layout + Send + Sync>,
    pub(super) row_numbers: Option<Arc<str>>,
    pub(super) assembler: Option<Arc<dyn AssemblerOptions>>,
    pub(super) batch_size: Option<usize>,
    pub(super) batch_bytes: usize,
    pub(super) added_row_bytes: usize,
    pub(super) morsel_rows: Option<u64>,
    pub(super) morsel_bytes: Option<u64>,
    /// Whether one thread runs all its morsels.
    pub(super) runs_alone: bool,
    pub(crate) limit: Option<u64>,
    pub(super) offset: u64,
    pub(super) order: Order,
    pub(crate) threads: Threads,
    pub(crate) fetch_bytes: u64,
}

/// The order in which a scan yields rows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Order {
    /// As they are in the file.
    #[default]
    Forward,
    /// Last row first. Rows are decoded forwards, a batch's budget of bytes at a time.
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
        }
    }
}

impl Scan {
    /// The file that it reads.
    pub fn file(&self) -> &ParquetFile {
        &self.file
    }

    /// Reads the file as if it had the schema of `target`. Every projection, filter and choice of
    /// layouts, given before or after, then goes by the target's names, types and order of fields.
    /// Filters prune as well as they do on the file's own schema.
    ///
    /// A promoted value counts towards [`Self::batch_bytes`] as it is stored. Nulls, defaults and
    /// constants have a budget of that size to themselves.
    pub fn read_as(self, target: Target) -> Self {
        Self { target: Some(target), ..self }
    }

    /// What was given to [`Self::read_as`].
    pub fn target(&self) -> Option<&Target> {
        self.target.as_ref()
    }

    /// Whether it is sure to yield every row of its file once, in the file's order.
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

    /// Reads only the fields at these paths, in place of any earlier choice. They come in the order
    /// given, and so do the members of a struct. A field that is named twice comes once.
    pub fn columns(self, paths: impl IntoIterator<Item: Into<ColumnPath>>) -> Self {
        let column_order = Vec::from_iter(paths.into_iter().map(Into::into));
        Self { projection: Some(column_order.iter().collect()), column_order, ..self }
    }

    /// Reads only what `projection` names, in place of any earlier choice. It is a mask, so fields
    /// come in the file's order.
    pub fn projection(self, projection: Projection) -> Self {
        Self { projection: Some(projection), column_order: Vec::new(), ..self }
    }

    /// Yields only the rows where `predicate` holds, as well as any earlier filter.
    pub fn filter(mut self, predicate: Predicate) -> Self {
        self.predicates.push(predicate);
        self
    }

    /// Skips what the pruners can rule out by `predicate`, but does not test single rows.
    pub fn prune_by(mut self, predicate: Predicate) -> Self {
        self.hints.push(predicate);
        self
    }

    /// Yields only the rows whose bit `keep` sets. It sees `columns` for the rows that earlier
    /// filters passed, before the other columns are decoded. It may be shown a row more than
    /// once: under [`Self::take`], in a reverse scan of very large rows, and after a false page index.
    pub fn filter_with(
        mut self,
        columns: Projection,
        keep: impl Fn(&Batch) -> Result<Bitmap> + Send + Sync + 'static,
    ) -> Self {
        self.closures.push((columns, Arc::new(keep)));
        self
    }

    /// Leaves out what `filter` rules out by the time that it is reached, as well as what any
    /// earlier one does.
    pub fn dynamic_filter(mut self, filter: DynamicFilter) -> Self {
        self.dynamic_filters.0.push(filter);
        self
    }

    /// Reads only these rows, numbered from the file's first. After several calls, a row has to be
    /// in every selection.
    pub fn selection(mut self, rows: RowSelection) -> Self {
        self.selections.push(rows);
        self
    }

    /// Reads the rows with these numbers in the file, in this order and as often as they are given.
    /// Those that a filter, a selection or [`Self::skip_rows`] rules out are left out. A second call
    /// replaces the first.
    ///
    /// Only the pages that hold them are read, if the file has a page index. With a
    /// [`Cache`](crate::Cache), later calls read no index or dictionary again. A number beyond the
    /// file is `Misuse` when the scan is planned.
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

    /// Leaves out these rows, numbered from the file's first, as well as any given earlier. It is
    /// for rows that have been deleted: no filter sees them, and the others keep their numbers. A
    /// number beyond the file is `Misuse` when the scan is planned.
    pub fn skip_rows(mut self, rows: RowSelection) -> Self {
        self.skipped = Some(match self.skipped {
            Some(earlier) => earlier.union(&rows),
            None => rows,
        });
        self
    }

    /// Reads no more than `plan` does, nor than any earlier plan.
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

    /// Lays every leaf out in this way.
    pub fn layout(self, layout: Layout) -> Self {
        self.layout_by(move |_| layout)
    }

    /// Lays each leaf out as `choose` says.
    pub fn layout_by(
        self,
        choose: impl Fn(&ColumnDescriptor) -> Layout + Send + Sync + 'static,
    ) -> Self {
        Self { layout: Arc::new(choose), ..self }
    }

    /// Adds a last column called `name`, with each row's number in the file as a `u64`.
    pub fn row_numbers(self, name: &str) -> Self {
        Self { row_numbers: Some(name.into()), ..self }
    }

    /// The most rows in a batch. Default: 8,192, but a scan of no columns gives each run of rows
    /// whole. A batch spans row groups only under [`Self::take`], and has fewer rows after a filter
    /// or at its budget of bytes.
    pub fn batch_size(self, rows: usize) -> Self {
        Self { batch_size: Some(rows), ..self }
    }

    /// The most bytes in a batch of more than one row. Default: 32 MiB; more than 512 MiB counts as
    /// that. A value or a null counts for its width, and a string for 16 bytes and its length, in
    /// every encoding and layout.
    pub fn batch_bytes(self, bytes: usize) -> Self {
        Self { batch_bytes: bytes, ..self }
    }

    /// Keeps batches small enough that their rows can each grow by this many bytes within
    /// [`Self::batch_bytes`], for a caller that pads them. Default: 0.
    pub fn added_row_bytes(self, bytes: usize) -> Self {
        Self { added_row_bytes: bytes, ..self }
    }

    /// The rows that a morsel aims to stay within. Default: 100,000, or fewer if they would decode
    /// to more than a thread may keep waiting for its turn; a row group with up to a third
    /// more then stays whole. On one thread, [`Self::batches`] cuts the row groups of a local file
    /// only if this or [`Self::morsel_bytes`] is set.
    pub fn morsel_rows(self, rows: u64) -> Self {
        Self { morsel_rows: Some(rows), ..self }
    }

    /// The compressed bytes that a morsel aims to stay within. Default: 64 MiB.
    pub fn morsel_bytes(self, bytes: u64) -> Self {
        Self { morsel_bytes: Some(bytes), ..self }
    }

    /// The compressed bytes that a stream or [`Self::push`] asks for ahead of the decoding, or one
    /// morsel's if that is more. Default: 64 MiB.
    pub fn fetch_bytes(self, bytes: u64) -> Self {
        Self { fetch_bytes: bytes, ..self }
    }

    /// Stops after this many rows.
    pub fn limit(self, rows: u64) -> Self {
        Self { limit: Some(rows), ..self }
    }

    /// Leaves out this many of the rows that it would yield first. The limit counts those after
    /// them. Unless there is a filter, they are not read.
    pub fn offset(self, rows: u64) -> Self {
        Self { offset: rows, ..self }
    }

    /// Yields rows in this order.
    pub fn order(self, order: Order) -> Self {
        Self { order, ..self }
    }

    /// Keeps at most this many threads busy, the caller's included. With 1, everything runs on the
    /// calling thread, which for a stream is the thread that polls it. Default: as many as the pool has.
    pub fn threads(mut self, most: usize) -> Self {
        self.threads.most = Some(most);
        self
    }

    /// Works on `pool` instead of rayon's global one.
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

/// All of the file.
impl From<ParquetFile> for Scan {
    fn from(file: ParquetFile) -> Self {
        file.scan()
    }
}
