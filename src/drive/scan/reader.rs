//! [`Reader`]: a scan bound to the file's schema, with the state that all morsels share.

use std::fmt;
use std::sync::{Arc, Mutex};

use super::builder::{Order, RowFilter, Scan};
use super::fetch::{Admission, SplitRowGroups};
use super::metrics::{Counted, Metrics};
use super::plan::{Assembler, SchemaView, Selected};
use crate::base::error::Result;
use crate::base::locks::lock;
use crate::base::types::Bytes;
use crate::cpu::deserialize::BATCH_ROWS;
use crate::io::read::Request;
use crate::model::column::{Batch, Layout};
use crate::model::schema::{ColumnDescriptor, Field, Fields};
use crate::model::selection::{AccessPlan, RowSelection};
use crate::skip::evolution::{Conversion, Target};
use crate::skip::predicate::{Filter, Predicate};
use crate::skip::projection::{Projected, in_order_of};

/// A scan that has been checked against the file's schema. A reader plans morsels and runs them on
/// the calling thread. Clones share metrics and decoded dictionaries.
///
/// ```
/// let reader = marquetry::ParquetFile::open("testdata/trips.parquet")?.scan().reader()?;
/// for morsel in reader.plan()?.into_morsels() {
///     let batches = reader.read(morsel);
///     let rows = std::thread::spawn(|| {
///         batches.map(|batch| Ok(batch?.len())).sum::<marquetry::Result<usize>>()
///     });
///     assert_eq!(rows.join().unwrap()?, 8);
/// }
/// # Ok::<(), marquetry::Error>(())
/// ```
#[derive(Clone)]
pub struct Reader(Arc<Shared>);

struct Shared {
    scan: Scan,
    view: SchemaView,
    projected: Projected,
    /// The fields of a batch as first assembled, before any `conversion`.
    stored_fields: Fields,
    /// Converts batches to the target's schema, if the scan has a target.
    conversion: Option<Conversion>,
    assembler: Option<Arc<dyn Assembler>>,
    /// The fields of a batch after any `conversion`, in the order of the file or the target.
    converted_fields: Fields,
    /// `converted_fields` in the order that the caller asked for. Batches are yielded with these
    /// fields.
    fields: Fields,
    /// The predicates that each row is tested against.
    row_filter: Option<Filter>,
    /// The predicates that pruners use: the row filter, any `prune_by`, and the tests that these
    /// imply.
    pruning_filter: Option<Filter>,
    closures: Vec<Closure>,
    /// Every leaf that is read, for the output or for a filter.
    leaves: Vec<usize>,
    /// The leaves that the filters and closures read.
    filter_leaves: Vec<usize>,
    /// The row numbers given to `take`, in output order. `None` if the numbers are strictly
    /// ascending, since a plain row selection then does the job.
    picks: Option<Vec<u64>>,
    metrics: Arc<Mutex<Metrics>>,
    split_row_groups: SplitRowGroups,
    admission: Arc<Admission>,
}

/// A closure given to `filter_with`, and the columns that the closure receives.
pub(super) struct Closure {
    pub(super) columns: Projected,
    pub(super) keep: RowFilter,
}

impl Closure {
    fn new(Selected { stored, conversion }: Selected, keep: RowFilter) -> Self {
        let Some(conversion) = conversion else { return Self { columns: stored, keep } };
        let keep = move |batch: &Batch| {
            let columns = conversion.apply(batch)?;
            keep(&Batch::from_parts(conversion.wanted().clone(), columns, batch.len()))
        };
        Self { columns: stored, keep: Arc::new(keep) }
    }
}

impl Scan {
    /// Checks the scan against the file's schema, and returns a [`Reader`]. This does no IO.
    ///
    /// # Errors
    ///
    /// `Misuse` if the scan names a column that the file lacks, compares a column with a value of
    /// another type, has a batch size of zero, or has a [target](Self::read_as) that the file does
    /// not fit.
    pub fn reader(self) -> Result<Reader> {
        let file = self.file.clone();
        Reader::bind(self).map_err(|error| file.locate(error))
    }
}

impl Reader {
    fn bind(mut scan: Scan) -> Result<Self> {
        if let Some(rows) = scan.batch_size {
            let is_possible = (1..=i32::MAX as usize).contains(&rows);
            ensure!(is_possible, Misuse, "a batch cannot have {rows} rows");
        }
        if let Some(options) = scan.assembler.clone() {
            scan = options.adjust_target(scan)?;
        }
        let view = SchemaView::new(&scan)?;
        let Selected { stored: projected, conversion } =
            view.select(&scan, scan.projection.as_ref())?;
        let stored_field = |path: &_| view.stored_field(&scan, path);
        let assembler = scan.assembler.as_ref();
        let assembler =
            assembler.map(|options| options.bind(&scan, &projected, &stored_field)).transpose()?;
        let projected = assembler.as_ref().map_or(projected, |custom| custom.reads().clone());
        let assembled = assembler.as_ref().map_or(projected.fields(), |custom| custom.fields());
        let stored_fields = match &scan.row_numbers {
            Some(numbers) => assembled.iter().chain([numbers]).cloned().collect(),
            None => assembled.clone(),
        };
        let converted_fields = match &conversion {
            Some(conversion) => {
                let added = &stored_fields[conversion.stored().fields().len()..];
                conversion.wanted().iter().chain(added).cloned().collect()
            }
            None => stored_fields.clone(),
        };
        // Bytes that are added to each row after decoding have to fit `batch_bytes` too.
        let added = conversion
            .as_ref()
            .map_or(0, Conversion::added_bytes)
            .saturating_add(scan.added_row_bytes);
        if let Some(most_rows) = scan.batch_bytes.checked_div(added)
            && most_rows < scan.batch_size.unwrap_or(BATCH_ROWS)
        {
            scan.batch_size = Some(most_rows.max(1));
        }
        let schema = scan.target().map_or(scan.file.schema(), Target::schema);
        let fields = in_order_of(&scan.column_order, &converted_fields, schema)?;
        let bind = |predicates: Vec<Predicate>| {
            (!predicates.is_empty())
                .then(|| view.filter(&scan, &Predicate::all(predicates)))
                .transpose()
        };
        let row_filter = bind(scan.predicates.clone())?;
        let pruning_filter = match scan.hints.is_empty() {
            true => row_filter.clone(),
            false => bind([&scan.predicates[..], &scan.hints].concat())?,
        };
        let pruning_filter = pruning_filter
            .map(|filter| filter.with_implied_tests(scan.file.metadata()))
            .transpose()?;
        let mut closures = Vec::new();
        for (columns, keep) in &scan.closures {
            closures.push(Closure::new(view.select(&scan, Some(columns))?, keep.clone()));
        }
        let mut filter_leaves = Vec::from_iter(row_filter.iter().flat_map(Filter::leaves));
        filter_leaves.extend(closures.iter().flat_map(|closure| closure.columns.leaves()));
        let leaves = sorted_set([projected.leaves(), &filter_leaves].concat());

        let is_shuffled = |rows: &&[u64]| !rows.is_sorted_by(|row, next| row < next);
        let mut picks = scan.taken.as_deref().filter(is_shuffled).map(<[u64]>::to_vec);
        if let Some(picks) = picks.as_mut().filter(|_| scan.order == Order::Reverse) {
            picks.reverse();
        }
        Ok(Self(Arc::new(Shared {
            admission: Arc::new(Admission::new(scan.file.cache.capacity())),
            scan,
            view,
            projected,
            stored_fields,
            conversion,
            assembler,
            converted_fields,
            fields,
            row_filter,
            pruning_filter,
            closures,
            leaves,
            filter_leaves: sorted_set(filter_leaves),
            picks,
            metrics: Arc::default(),
            split_row_groups: SplitRowGroups::default(),
        })))
    }

    /// Returns the fields that every batch of this scan has.
    pub fn fields(&self) -> &Fields {
        &self.0.fields
    }

    /// Returns the leaves that the scan yields, and any projected fields that the file lacks. Under
    /// a [target](Scan::read_as), these are the file's leaves from which the target's fields are
    /// built. If the scan extracts a path from a Variant, the leaves that the path is read from are
    /// included.
    pub fn projected(&self) -> &Projected {
        &self.0.projected
    }

    /// Returns the file's leaf from which a `leaf` of [`Self::fields`] is read. Returns `None` for
    /// row numbers, and for fields that a [target](Scan::read_as) fills in.
    pub fn source(&self, leaf: &Field) -> Option<&ColumnDescriptor> {
        let Shared { scan, view, .. } = &*self.0;
        let schema = scan.target().map_or(scan.file.schema(), Target::schema);
        let index = leaf.leaves().next().filter(|&index| index < schema.columns().len())?;
        Some(&scan.file.schema().columns()[view.source(index)?])
    }

    /// Returns the scan's target, whose leaves [`Self::fields`] refer to. Under `whole_variants`,
    /// its Variants are unshredded.
    pub fn target(&self) -> Option<&Target> {
        self.scan().target()
    }

    /// Returns the indexes of the file's leaves that the predicates test, whether to filter rows or
    /// only to prune.
    pub fn tested_leaves(&self) -> Vec<usize> {
        self.pruning_filter().into_iter().flat_map(Filter::leaves).collect()
    }

    pub(super) fn stored_fields(&self) -> &Fields {
        &self.0.stored_fields
    }

    /// Converts a batch of the stored fields to the fields that the scan yields. This runs after
    /// filtering, so only the rows that pass are promoted to a target's types.
    pub(super) fn convert(&self, batch: Batch) -> Result<Batch> {
        let Shared { conversion, converted_fields, fields, .. } = &*self.0;
        let batch = match conversion {
            Some(conversion) => {
                let mut columns = conversion.apply(&batch)?;
                // The paths of Variants and the row numbers follow the stored fields.
                columns.extend_from_slice(&batch.columns()[conversion.stored().fields().len()..]);
                Batch::from_parts(converted_fields.clone(), columns, batch.len())
            }
            None => batch,
        };
        if fields == converted_fields { Ok(batch) } else { batch.clip(fields) }
    }

    pub(super) fn assembler(&self) -> Option<&Arc<dyn Assembler>> {
        self.0.assembler.as_ref()
    }

    /// Returns `true` if anything may need the definition levels of the structs above `leaf`, and
    /// not only the leaf's values.
    pub(super) fn needs_struct_levels(&self, leaf: usize) -> bool {
        let has = |columns: &Projected| columns.leaves().binary_search(&leaf).is_ok();
        let is_yielded = match self.assembler() {
            Some(custom) => custom.needs_struct_levels(leaf),
            None => has(self.projected()),
        };
        let mut conjuncts = self.row_filter().into_iter().flat_map(Filter::conjuncts);
        is_yielded
            // A dynamic filter may later be set to test whether any struct is null.
            || !self.scan().dynamic_filters.is_empty()
            || self.closures().iter().any(|closure| has(&closure.columns))
            || conjuncts.any(|node| node.needs_struct_levels(leaf))
    }

    pub(super) fn bind_filter(&self, predicate: &Predicate) -> Result<Filter> {
        self.0.view.filter(self.scan(), predicate)
    }

    pub(super) fn layout_of(&self, stored: &ColumnDescriptor) -> Layout {
        self.0.view.layout(self.scan(), stored)
    }

    /// Returns the metrics so far of this reader and its clones.
    pub fn metrics(&self) -> Metrics {
        lock(&self.0.metrics).clone()
    }

    /// Returns the rows that the caller selected, before any pruning.
    pub(super) fn wanted_rows(&self) -> Result<AccessPlan> {
        let scan = self.scan();
        let file_rows = scan.file.metadata().num_rows();
        let mut plan = scan.file.metadata().access_plan();
        for given in &scan.access_plans {
            plan.intersect(given)?;
        }
        for rows in &scan.selections {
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

    /// Returns the paths of the leaves whose indexes may have pruned rows.
    pub(super) fn pruning_columns(&self) -> Vec<String> {
        let predicate = self.scan().dynamic_filters.all();
        let dynamic = predicate.and_then(|latest| self.bind_filter(&latest).ok());
        let tests = self.pruning_filter().into_iter().chain(&dynamic).flat_map(Filter::tests);
        tests.map(|test| test.column().path().to_string()).collect()
    }

    pub(crate) fn scan(&self) -> &Scan {
        &self.0.scan
    }

    pub(super) fn counters(&self) -> &Arc<Mutex<Metrics>> {
        &self.0.metrics
    }

    /// Returns the file's source, wrapped so that reads are counted in the scan's metrics.
    pub(super) fn counted_source(&self) -> Counted {
        Counted { source: self.scan().file.source.clone(), metrics: self.0.metrics.clone() }
    }

    /// Answers `request` with the bytes that a driver has fetched, and counts the read.
    pub(crate) fn answer(&self, request: &Request, bytes: Bytes) {
        lock(self.counters()).add_read(bytes.len() as u64);
        request.answer(Ok(bytes));
    }

    pub(crate) fn leaves(&self) -> &[usize] {
        &self.0.leaves
    }

    pub(super) fn filter_leaves(&self) -> &[usize] {
        &self.0.filter_leaves
    }

    /// Returns `true` if a pruner allows skipping row tests that the statistics prove true.
    pub(super) fn trusts_statistics(&self) -> bool {
        self.scan().pruners.iter().any(|pruner| pruner.trusts_statistics())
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

    /// Returns `true` if decoding may filter out rows that are in the plan.
    pub(super) fn drops_rows(&self) -> bool {
        self.0.row_filter.is_some()
            || !self.0.closures.is_empty()
            || !self.scan().dynamic_filters.is_empty()
    }

    /// Returns `true` if the planner cannot apply the scan's limit and offset exactly, so that
    /// whoever runs the morsels has to count rows.
    pub(super) fn leaves_rows_to_count(&self) -> bool {
        let scan = self.scan();
        let cannot_cut = self.drops_rows() || self.picks().is_some();
        scan.limit.is_some() && cannot_cut
            || scan.offset > 0 && (cannot_cut || self.pruning_filter().is_some())
    }

    pub(super) fn admission(&self) -> &Arc<Admission> {
        &self.0.admission
    }

    pub(super) fn split_row_groups(&self) -> &SplitRowGroups {
        &self.0.split_row_groups
    }
}

fn sorted_set(mut leaves: Vec<usize>) -> Vec<usize> {
    leaves.sort_unstable();
    leaves.dedup();
    leaves
}

impl fmt::Debug for Reader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Reader").field(self.scan()).finish()
    }
}
