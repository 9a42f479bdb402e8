//! Builds a chunk's statistics and column index, page by page.

use marquetry_format::{self as format, BoundaryOrder};

use super::bounds::Bounds;
use super::{ColumnOptions, EncodedChunk, Sizes, StatisticsLevel};
use crate::model::ordering::{Key, is_ordered};
use crate::model::schema::{ColumnDescriptor, DataType};

#[derive(Clone)]
pub(super) struct Summary {
    column: ColumnDescriptor,
    total_order: bool,
    bound_bytes: Option<usize>,
    bounds: Bounds,
    nulls: usize,
    sizes: Sizes,
    page_value_bytes: Vec<i64>,
    /// The column index. `None` if not wanted, or once a page has values but no min/max.
    index: Option<format::ColumnIndex>,
    /// The previous page's min and max, for working out the boundary order.
    last_keys: Option<[Key; 2]>,
    ascends: bool,
    descends: bool,
}

impl Summary {
    pub(super) fn new(column: &ColumnDescriptor, options: &ColumnOptions) -> Self {
        let nan_counts = column.data_type().is_float().then(Vec::new);
        let index =
            format::ColumnIndex { null_counts: Some(Vec::new()), nan_counts, ..Default::default() };
        Self {
            column: column.clone(),
            total_order: options.total_order,
            bound_bytes: options.bound_bytes,
            bounds: Bounds::default(),
            nulls: 0,
            sizes: Sizes::default(),
            page_value_bytes: Vec::new(),
            index: (options.statistics == StatisticsLevel::Page
                && options.has_offset_index()
                && is_ordered(column)
                && *column.data_type() != DataType::Int96)
                .then_some(index),
            last_keys: None,
            ascends: true,
            descends: true,
        }
    }

    pub(super) fn add_page(&mut self, bounds: Bounds, nulls: usize, values: usize, sizes: &Sizes) {
        let stored = bounds.to_stored(&self.column, self.total_order, self.bound_bytes);
        if stored.is_none() && values > 0 {
            // A column index may omit min/max only for an all-null page.
            self.index = None;
        }
        let mut bytes = [Vec::new(), Vec::new()];
        if let Some([min, max]) = stored {
            let keys = [min.key, max.key];
            for (last, key) in self.last_keys.iter().flatten().zip(&keys) {
                self.ascends &= last <= key;
                self.descends &= last >= key;
            }
            self.last_keys = Some(keys);
            bytes = [min.bytes, max.bytes];
        }
        if let Some(index) = &mut self.index {
            index.null_pages.push(values == 0);
            if let Some(counts) = &mut index.null_counts {
                counts.push(nulls as i64);
            }
            if let Some(counts) = &mut index.nan_counts {
                counts.push(bounds.nan_count as i64);
            }
            let [min, max] = bytes;
            index.min_values.push(min);
            index.max_values.push(max);
            if !sizes.repetition.is_empty() {
                index.repetition_level_histograms.get_or_insert_default().extend(&sizes.repetition);
            }
            if !sizes.definition.is_empty() {
                index.definition_level_histograms.get_or_insert_default().extend(&sizes.definition);
            }
        }
        self.bounds.merge(bounds);
        self.nulls += nulls;
        self.sizes.add(sizes);
        self.page_value_bytes.extend(sizes.value_bytes);
    }

    /// Stores the statistics, the column index and the size statistics in `chunk`.
    pub(super) fn finish(mut self, distinct_count: Option<usize>, chunk: &mut EncodedChunk) {
        let is_float = self.column.data_type().is_float();
        let mut statistics = format::Statistics {
            null_count: Some(self.nulls as i64),
            nan_count: is_float.then_some(self.bounds.nan_count as i64),
            distinct_count: distinct_count.filter(|_| !is_float).map(|count| count as i64),
            ..Default::default()
        };
        if let Some([min, max]) =
            self.bounds.to_stored(&self.column, self.total_order, self.bound_bytes)
        {
            statistics.is_min_value_exact = Some(min.is_exact);
            statistics.is_max_value_exact = Some(max.is_exact);
            statistics.min_value = Some(min.bytes);
            statistics.max_value = Some(max.bytes);
        }
        if let Some(index) = &mut self.index {
            index.boundary_order = match (self.ascends, self.descends) {
                (true, _) => BoundaryOrder::ASCENDING,
                (_, true) => BoundaryOrder::DESCENDING,
                _ => BoundaryOrder::UNORDERED,
            };
        }
        chunk.statistics = Some(statistics);
        chunk.column_index = self.index;
        chunk.page_value_bytes = self.sizes.value_bytes.map(|_| self.page_value_bytes);
        chunk.size_statistics = self.sizes.into_thrift();
    }
}
