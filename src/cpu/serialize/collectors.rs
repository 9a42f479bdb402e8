//! The third stage: collects the statistics and the bloom filter that let readers skip data.

use super::bounds::Bounds;
use super::cutter::PageSlice;
use super::pages::PageLevels;
use super::summary::Summary;
use super::{ColumnOptions, EncodedChunk, Sizes, StatisticsLevel, stored_length};
use crate::base::error::Result;
use crate::base::kernel::dispatch;
use crate::base::types::{Bitmap, PhysicalType};
#[cfg(feature = "bloom_filter")]
use crate::format::bloom_filter::{BloomFilter, hash_stored};
use crate::format::geometry::GeometryCollector;
use crate::model::column::Column;
use crate::model::schema::ColumnDescriptor;

/// Collects min/max, counts and sizes, for each page and for the chunk.
#[derive(Clone)]
pub(super) struct StatisticsCollector {
    column: ColumnDescriptor,
    level: StatisticsLevel,
    has_offset_index: bool,
    total_order: bool,
    /// The open page's min and max.
    bounds: Bounds,
    /// The total length of the open page's values, for a `BYTE_ARRAY` column.
    value_bytes: u64,
    /// For each dictionary entry, the last page that used the entry, counting from one.
    last_use: Vec<u32>,
    /// Each finished page's first row.
    first_rows: Vec<u64>,
    rows: u64,
    summary: Summary,
    geometries: GeometryCollector,
}

impl StatisticsCollector {
    pub(super) fn new(column: &ColumnDescriptor, options: &ColumnOptions) -> Self {
        Self {
            column: column.clone(),
            level: options.statistics,
            has_offset_index: options.has_offset_index(),
            total_order: options.total_order && column.data_type().is_float(),
            bounds: Bounds::default(),
            value_bytes: 0,
            last_use: Vec::new(),
            first_rows: Vec::new(),
            rows: 0,
            summary: Summary::new(column, options),
            geometries: GeometryCollector::new(column),
        }
    }

    /// Returns the number of rows in the finished pages.
    pub(super) fn rows(&self) -> u64 {
        self.rows
    }

    /// Records a piece of the open page. `keys` are the values' keys in the chunk's dictionary, if
    /// the dictionary is in use.
    pub(super) fn add(&mut self, piece: &PageSlice, keys: Option<&[u32]>) -> Result<()> {
        if self.level == StatisticsLevel::None {
            return Ok(());
        }
        let values = &piece.values;
        let data_type = values.data_type();
        // Compare each distinct string only once per page. For numbers, comparing every value is
        // faster than finding the repeats.
        let is_slow_to_compare = data_type.width().is_none_or(|width| width > 16);
        let candidates = match keys {
            Some(keys) if is_slow_to_compare => values.filter(&self.first_uses(keys))?,
            _ => values.clone(),
        };
        self.geometries.add(&candidates);
        self.bounds.add(&candidates.without_keys()?, &self.column)?;
        if self.column.physical_type() == PhysicalType::ByteArray {
            self.value_bytes += if data_type.is_variable() {
                // PLAIN adds a 4-byte length to each value, which size statistics exclude.
                piece.plain_size - 4 * values.len() as u64
            } else {
                stored_length(values)?
            };
        }
        Ok(())
    }

    /// Marks the `keys` that appear for the first time in the open page.
    fn first_uses(&mut self, keys: &[u32]) -> Bitmap {
        let page = self.first_rows.len() as u32 + 1;
        let largest = dispatch!(_k => keys.iter().fold(0, |largest, &key| key.max(largest)));
        self.last_use.resize(self.last_use.len().max(largest as usize + 1), 0);
        let last_use = &mut self.last_use[..];
        let mut is_first = |key: u32| std::mem::replace(&mut last_use[key as usize], page) != page;
        let word_of = |keys: &[u32]| {
            keys.iter().zip(0..).fold(0, |word, (&key, bit)| word | u64::from(is_first(key)) << bit)
        };
        Bitmap::from_words(keys.chunks(64).map(word_of).collect(), keys.len())
    }

    pub(super) fn end_page(&mut self, page: &PageLevels) {
        let bounds = std::mem::take(&mut self.bounds);
        let value_bytes = std::mem::take(&mut self.value_bytes);
        let mut sizes = Sizes::of_levels(&page.repetition, &page.definition, page.entries);
        if self.column.physical_type() == PhysicalType::ByteArray {
            sizes.value_bytes = Some(value_bytes as i64);
        }
        self.summary.add_page(bounds, page.nulls(), page.values, &sizes);
        self.first_rows.push(self.rows);
        self.rows += page.rows as u64;
    }

    /// Stores the statistics and the page index in `chunk`.
    pub(super) fn finish(self, distinct_count: Option<usize>, chunk: &mut EncodedChunk) {
        chunk.total_order = self.total_order;
        if self.has_offset_index {
            chunk.first_rows = Some(self.first_rows);
        }
        if self.level != StatisticsLevel::None {
            self.summary.finish(distinct_count, chunk);
            chunk.geospatial_statistics = self.geometries.finish();
        }
    }
}

/// Collects the hashes of values. A bloom filter can be sized only once the number of distinct
/// values is known.
#[derive(Clone)]
#[cfg_attr(not(feature = "bloom_filter"), expect(dead_code))]
pub(super) struct BloomCollector {
    column: ColumnDescriptor,
    /// `None` if no filter is wanted.
    false_positive_rate: Option<f64>,
    hashes: Vec<u64>,
}

impl BloomCollector {
    pub(super) fn new(column: &ColumnDescriptor, options: &ColumnOptions) -> Self {
        let can_have_filter = column.physical_type() != PhysicalType::Boolean;
        Self {
            column: column.clone(),
            false_positive_rate: options.bloom_filter.filter(|_| can_have_filter),
            hashes: Vec::new(),
        }
    }

    pub(super) fn memory_size(&self) -> usize {
        self.hashes.capacity() * size_of::<u64>()
    }
}

#[cfg(feature = "bloom_filter")]
impl BloomCollector {
    /// Hashes `values`, which must have no nulls.
    pub(super) fn add(&mut self, values: &Column) -> Result<()> {
        if self.false_positive_rate.is_none() {
            return Ok(());
        }
        // Deduplicate before a large vector grows, so that memory is proportional to the number of
        // distinct values.
        if self.hashes.len() + values.len() > self.hashes.capacity().max(1 << 20) {
            self.drop_repeats();
            self.hashes.reserve(self.hashes.len() + values.len());
        }
        let stored = values.to_stored_or_offsets(self.column.physical_type())?;
        hash_stored(&stored, |hash| self.hashes.push(hash));
        Ok(())
    }

    fn drop_repeats(&mut self) {
        self.hashes.sort_unstable();
        self.hashes.dedup();
    }

    /// Builds the bloom filter, and stores it in `chunk`.
    pub(super) fn finish(mut self, chunk: &mut EncodedChunk) -> Result<()> {
        let Some(rate) = self.false_positive_rate else { return Ok(()) };
        self.drop_repeats();
        let mut filter = BloomFilter::new(&self.column, self.hashes.len() as u64, rate)?;
        filter.insert_hashes(&self.hashes);
        chunk.bloom_filter = Some(filter.to_bytes()?.into());
        Ok(())
    }
}

#[cfg(not(feature = "bloom_filter"))]
impl BloomCollector {
    pub(super) fn add(&mut self, _: &Column) -> Result<()> {
        Ok(())
    }

    pub(super) fn finish(self, _: &mut EncodedChunk) -> Result<()> {
        Ok(())
    }
}
