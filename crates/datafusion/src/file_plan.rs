//! What a query reads of one file. A plan depends only on the file and the query, and each morsel
//! belongs to one slice of the file, so any process finds the same morsels for a slice.

use std::sync::{Arc, Mutex};

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::{DataFusionError, Result};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::physical_expr::conjunction;
use datafusion::physical_expr_adapter::rewrite::{
    rewrite_file_row_index_expr, rewrite_input_file_name_in_projection,
};
use marquetry::ParquetFile;
use marquetry::scan::{Morsel, Order, Reader};
use marquetry_arrow::v59::Converter;

use crate::binder::Binder;
use crate::dynamic::DynamicFilters;
use crate::dynamic_filter::FileDynamicFilter;
use crate::query::Query;
use crate::row_filter::RowFilter;
use crate::top_k::{self, Ranking};
use crate::{Expr, leaves, lock, schemas};

/// The library's own aims for a morsel.
pub const MORSEL_ROWS: u64 = 100_000;
pub const MORSEL_BYTES: u64 = 64 << 20;
/// A reverse scan decodes this much before a top-k sees a row of it.
const REVERSED_BYTES: usize = 1 << 20;

const ROW_NUMBER: &str = "file_row_index()";

pub struct FilePlan {
    binder: Binder,
    pub reader: Reader,
    pub converter: Converter,
    /// The morsels in the order to read them, each with its place among the bytes of the file.
    morsels: Vec<(u64, Morsel)>,
    /// Whether the first morsels are likely to be enough for a limit, a top-k, a `MIN` or a `MAX`.
    pub may_end_early: bool,
    columns: Vec<Expr>,
    row_filters: Vec<Arc<RowFilter>>,
    /// One for each of the engine's dynamic filters.
    dynamic_filters: Vec<Arc<FileDynamicFilter>>,
    /// The state of the engine's filters that the plan was last updated from.
    generation: Mutex<Option<u64>>,
}

impl FilePlan {
    pub async fn new(
        query: &Query,
        slice: &PartitionedFile,
        file: ParquetFile,
        may_wait: bool,
    ) -> Result<Self> {
        let failed = |error| schemas::in_file(error, &file);
        let (binder, unfiltered) = Binder::new(query, slice, &file).map_err(failed)?;
        let table = binder.schema();

        let projection =
            rewrite_input_file_name_in_projection(query.projection.clone(), slice.path().as_ref())?;
        let column = |expr| {
            rewrite_file_row_index_expr(
                binder.bind_column(&expr)?,
                ROW_NUMBER,
                table.fields().len(),
            )
        };
        let columns: Vec<_> = projection.expr_iter().map(column).collect::<Result<_>>()?;
        let row_number = Field::new(ROW_NUMBER, DataType::UInt64, false).into();
        let numbered =
            Schema::new(Vec::from_iter(table.fields().iter().cloned().chain([row_number])));
        let needed = Arc::new(leaves::needed(&columns, &numbered)?);
        let mut scan = unfiltered.clone().batch_size(query.batch_size);
        if needed.column_with_name(ROW_NUMBER).is_some() {
            scan = scan.row_numbers(ROW_NUMBER);
        }
        let (mut scan, converter) = schemas::reading(&needed).prepare(scan).map_err(failed)?;

        let mut row_filters = Vec::new();
        for filter in &query.filters {
            let filter = binder.bind(filter)?;
            let is_exact;
            (scan, is_exact) = binder.add_predicate(scan, &filter);
            if !is_exact {
                scan =
                    row_filters.push_mut(RowFilter::new(&filter, table, &unfiltered)?).add_to(scan);
            }
        }
        for hint in &query.hints {
            (scan, _) = binder.add_predicate(scan, &binder.bind(hint)?);
        }
        let mut dynamic_filters = Vec::new();
        for filter in query.dynamic.exprs() {
            let keys = conjunction(
                filter
                    .children()
                    .into_iter()
                    .map(|key| binder.bind(key))
                    .collect::<Result<Vec<_>>>()?,
            );
            scan = dynamic_filters
                .push_mut(FileDynamicFilter::new(&keys, table, &unfiltered, &needed)?)
                .add_to(scan);
        }
        let keys = query.read_first.iter().filter(|_| !query.dynamic.is_empty());
        let rankings = Vec::from_iter(keys.filter_map(|key| {
            Ranking::new(file.metadata(), binder.leaf_of(&key.expr)?, key.options)
        }));
        if matches!(&rankings[..], [only] if only.is_reversed) {
            scan = scan.order(Order::Reverse).batch_bytes(REVERSED_BYTES);
        }
        if let Some(limit) = query.limit.filter(|_| query.filters.is_empty()) {
            scan = scan.limit(limit as u64);
        }
        let may_end_early = !rankings.is_empty() || query.limit.is_some();
        if may_end_early {
            // Small row groups are not joined, since each may be the last that is needed.
            let largest = file.metadata().row_groups().map(|group| group.num_rows()).max();
            let largest = largest.filter(|&rows| rows <= MORSEL_ROWS * 4 / 3);
            scan = scan.morsel_rows(largest.unwrap_or(MORSEL_ROWS).max(1));
        }

        let reader = scan.reader().map_err(failed)?;
        let plan = if may_wait { reader.plan_async().await } else { reader.plan() };
        Ok(Self {
            morsels: place(plan.map_err(failed)?.into_morsels(), &file, &rankings),
            may_end_early,
            columns: columns
                .iter()
                .map(|column| leaves::rebind(column, &needed))
                .collect::<Result<_>>()?,
            binder,
            reader,
            converter,
            row_filters,
            dynamic_filters,
            generation: Mutex::default(),
        })
    }

    pub fn num_morsels(&self) -> usize {
        self.morsels.len()
    }

    pub fn morsels_of(&self, slice: &PartitionedFile) -> Vec<Morsel> {
        let (start, end) = slice.range();
        let before = |offset| self.morsels.partition_point(|(place, _)| *place < offset);
        self.morsels[before(start)..before(end)].iter().map(|(_, morsel)| morsel.clone()).collect()
    }

    /// The size of the pages that the plan may read, once they are decompressed.
    pub fn decompressed_bytes(&self) -> u64 {
        let metadata = self.binder.file.metadata();
        let leaves = self.reader.projected().leaves();
        let mut bytes = 0.0;
        for (group, rows) in self.morsels.iter().flat_map(|(_, morsel)| morsel.row_groups()) {
            let Ok(group) = metadata.row_group(group) else { continue };
            let chunks = leaves.iter().flat_map(|&leaf| group.column(leaf));
            let whole: f64 = chunks.map(|chunk| chunk.uncompressed_size() as f64).sum();
            bytes += whole * rows.count() as f64 / group.num_rows() as f64;
        }
        bytes as u64
    }

    /// Tells the reader what the engine's `filters` have learnt.
    pub fn update(&self, filters: &DynamicFilters) -> Result<()> {
        if filters.is_empty() {
            return Ok(());
        }
        let mut seen = lock(&self.generation);
        let generation = filters.generation();
        if seen.replace(generation) == Some(generation) {
            return Ok(());
        }
        for (test, filter) in self.dynamic_filters.iter().zip(filters.current()?) {
            test.set(&self.binder.bind(&filter)?, self.binder.schema(), |conjunct| {
                self.binder.translate(conjunct)
            })?;
        }
        Ok(())
    }

    /// Computes the scan's columns, which have `schema`, from a converted batch.
    pub fn project(&self, batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
        let columns =
            self.columns.iter().map(|column| column.evaluate(batch)?.into_array(batch.num_rows()));
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        Ok(RecordBatch::try_new_with_options(
            schema.clone(),
            columns.collect::<Result<_>>()?,
            &options,
        )?)
    }

    /// The engine's own error if one of its expressions has failed, and otherwise `error`.
    pub fn failure(&self, error: marquetry::Error) -> DataFusionError {
        let own = self.row_filters.iter().find_map(|test| test.failure());
        own.unwrap_or_else(|| schemas::in_file(error, &self.binder.file))
    }
}

/// Spreads the morsels over the bytes of the file: by their first rows, or else best first.
fn place(mut morsels: Vec<Morsel>, file: &ParquetFile, rankings: &[Ranking]) -> Vec<(u64, Morsel)> {
    top_k::sort_morsels(&mut morsels, rankings);
    let count = morsels.len() as u64;
    let place = |(morsel, rank): (Morsel, u64)| {
        let (part, whole) = match rankings {
            [] => (morsel.first_row(), file.metadata().num_rows()),
            _ => (rank, count),
        };
        ((u128::from(part) * u128::from(file.size()) / u128::from(whole)) as u64, morsel)
    };
    morsels.into_iter().zip(0..).map(place).collect()
}
