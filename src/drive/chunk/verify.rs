//! Verifies one chunk's statistics, page index and bloom filter against the decoded pages.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

use super::sizes;
use crate::base::error::{Error, Result};
use crate::base::types::PhysicalType;
use crate::cpu::deserialize::{LeafReader, Sequential};
use crate::cpu::serialize::{Bounds, Sizes, stored_length};
use crate::drive::scan::ParquetFile;
#[cfg(feature = "bloom_filter")]
use crate::format::bloom_filter::BloomFilter;
use crate::format::geometry;
use crate::format::indexes::{BoundaryOrder, ColumnIndex, PageLocation};
use crate::format::metadata::{ColumnChunkMetaData, RawStatistics};
use crate::format::page::{CompressedPage, PageKind};
use crate::format::statistics::Statistics;
use crate::io::read::get_page_iterator;
use crate::model::column::{Column, LeafBatch, Value};
use crate::model::ordering::Key;
use crate::model::schema::ColumnDescriptor;

/// The actual counts, min/max and sizes of a page or a chunk, computed from the decoded values.
#[derive(Default)]
struct Tally {
    entries: usize,
    nulls: usize,
    bounds: Bounds,
    sizes: Sizes,
}

impl Tally {
    fn add(&mut self, other: Self) {
        self.entries += other.entries;
        self.nulls += other.nulls;
        self.bounds.merge(other.bounds);
        self.sizes.add(&other.sizes);
    }

    /// Tallies `batch`. `distinct` must hold each of the batch's values at least once.
    fn of(batch: &LeafBatch, distinct: &Column, chunk: &ColumnChunkMetaData) -> Result<Self> {
        let column = chunk.descriptor();
        let mut bounds = Bounds::default();
        bounds.add(distinct, column)?;
        let mut sizes = Sizes::of_levels(&batch.repetition, &batch.definition, batch.entries);
        // Decimals are not counted: one may be stored in more bytes than needed, and decoding loses
        // the stored length.
        if column.physical_type() == PhysicalType::ByteArray
            && column.data_type().is_variable()
            && !chunk.miscounts_value_bytes()
        {
            sizes.value_bytes = Some(stored_length(&batch.values)? as i64);
        }
        let nulls = batch.entries - batch.values_in(0..batch.entries);
        Ok(Self { entries: batch.entries, nulls, bounds, sizes })
    }

    /// Verifies the null count, the NaN count and the min/max that `what` (the footer or the column
    /// index) claims. `raw` holds the counts, and position `entry` of `trusted` holds the min/max.
    fn check(
        &self,
        what: &str,
        raw: RawStatistics<'_>,
        trusted: &Statistics,
        entry: usize,
        column: &ColumnDescriptor,
    ) -> Result<()> {
        for (name, claimed, found) in
            [("nulls", raw.null_count, self.nulls), ("NaNs", raw.nan_count, self.bounds.nan_count)]
        {
            // Some writers say -1 for "unknown".
            let claimed = claimed.filter(|&count| count >= 0).unwrap_or(found as i64);
            ensure!(
                claimed == found as i64,
                Corrupt,
                "{what} counts {claimed} {name}, but there are {found}"
            );
        }
        ensure!(!trusted.inverted().get(entry), Corrupt, "{what} has a minimum above its maximum");
        ensure!(
            !trusted.beyond_precision().get(entry),
            Corrupt,
            "{what} has a bound that does not fit {}",
            column.data_type()
        );
        let Some(found) = self.bounds.to_column(column)? else { return Ok(()) };
        let sides = [
            ("minimum", trusted.min_value(), trusted.is_min_exact()),
            ("maximum", trusted.max_value(), trusted.is_max_exact()),
        ];
        for (side, (name, bound, is_exact)) in sides.into_iter().enumerate() {
            let Some((claimed, actual)) = bound.key(entry).zip(found.key(side)) else { continue };
            // A min may be too low and a max too high, as after truncation, unless marked as exact.
            let is_loose = (claimed < actual) == (side == 0)
                && !matches!(is_exact.value(entry), Value::Boolean(true));
            ensure!(
                claimed == actual || is_loose,
                Corrupt,
                "{what} gives the {name} as {}, but it is {}",
                bound.value(entry),
                found.value(side)
            );
        }
        Ok(())
    }
}

pub(super) fn verify(file: &ParquetFile, chunk: &ColumnChunkMetaData) -> Result<()> {
    let column = chunk.descriptor();
    let rows = chunk.row_group().num_rows();
    // Parse all the chunk's metadata, to report damaged statistics that a scan would ignore.
    chunk.whole()?;
    let offsets = file.stored_offset_index(chunk)?.filter(|_| rows > 0);
    let bounds = file.column_index(chunk)?.filter(|_| rows > 0);
    let locations = offsets.as_ref().map(|index| index.pages());
    let page_claims = bounds
        .as_ref()
        .map(|index| (Vec::from_iter(index.raw_statistics()), index.claimed_statistics()));
    if let Some((index, (raw, trusted))) = bounds.as_ref().zip(page_claims.as_ref()) {
        ensure!(
            Some(raw.len()) == locations.map(<[_]>::len),
            Corrupt,
            "the column index and the offset index list different pages"
        );
        check_boundary_order(index, trusted)?;
    }
    let mut value_checks = ValueChecks::new(file, chunk)?;

    let claims_only_keys = chunk.complete_dictionary_range().is_some();
    let page_sizes = RefCell::new(Vec::new());
    let pages_end = Cell::new(0);
    let pages = get_page_iterator(chunk, file.source(), Vec::new())?.map(|page| {
        let page = page?;
        check_page(&page, locations, claims_only_keys)
            .map_err(|error| page.header().locate(error))?;
        if page.header().kind() != PageKind::Dictionary {
            page_sizes.borrow_mut().push(page.header().num_values());
        }
        pages_end.set(page.header().byte_range().end);
        Ok(page)
    });
    let mut reader = LeafReader::new(
        column,
        column.data_type().clone(),
        chunk.file().limits(),
        Box::new(Sequential::new(pages)),
    );
    // Without an offset index, the chunk is checked as one page.
    let spans: Vec<_> = match locations {
        Some(pages) => pages.iter().map(PageLocation::rows).collect(),
        None => std::iter::once(0..rows).collect(),
    };
    let mut total = Tally::default();
    for (page, span) in spans.into_iter().enumerate() {
        let mut tally = Tally::default();
        let mut start = span.start;
        while start < span.end {
            let batch = reader.read_one_batch(start..span.end)?;
            start += batch.rows as u64;
            let values = batch.values.clone().without_repeated_keys()?;
            value_checks.add(&values)?;
            geometry::verify_statistics(chunk, &values)?;
            tally.add(Tally::of(&batch, &values, chunk)?);
        }
        let in_page = |error: Error| error.in_page(Some(page), None);
        let is_listed = locations.is_some() && !span.is_empty();
        if is_listed && page_sizes.borrow().get(page) != Some(&tally.entries) {
            return Err(in_page(error!(
                Corrupt,
                "the page does not hold exactly the rows {span:?} that the offset index gives it"
            )));
        }
        if let Some((raw, trusted)) = &page_claims {
            if raw[page].min_value.is_none() && tally.nulls < tally.entries {
                return Err(in_page(error!(
                    Corrupt,
                    "the column index calls the page all null, but it holds values"
                )));
            }
            tally.check("the column index", raw[page], trusted, page, column).map_err(in_page)?;
        }
        if let Some(offsets) = &offsets {
            sizes::check_page(offsets, bounds.as_ref(), page, &tally.sizes).map_err(in_page)?;
        }
        total.add(tally);
    }
    reader.check_end(rows)?;
    value_checks.finish()?;
    total.check("the footer", chunk.raw_statistics(), &Statistics::of_chunk(chunk)?, 0, column)?;
    sizes::check_chunk(chunk, total.entries as u64, pages_end.get(), &total.sizes)
}

/// The checks that look at each value: decimal precision, the bloom filter and the distinct count.
struct ValueChecks {
    #[cfg(feature = "bloom_filter")]
    bloom_filter: Option<BloomFilter>,
    /// The footer's distinct count. Always `None` for floats, since writers disagree on which
    /// floats are distinct.
    claimed_distinct: Option<i64>,
    seen: BTreeSet<Option<Key>>,
}

impl ValueChecks {
    #[cfg_attr(not(feature = "bloom_filter"), expect(unused_variables))]
    fn new(file: &ParquetFile, chunk: &ColumnChunkMetaData) -> Result<Self> {
        let is_float = chunk.descriptor().data_type().is_float();
        let claimed = chunk.raw_statistics().distinct_count;
        Ok(Self {
            #[cfg(feature = "bloom_filter")]
            bloom_filter: file.bloom_filter(chunk)?,
            claimed_distinct: claimed.filter(|&count| count > 0 && !is_float),
            seen: BTreeSet::new(),
        })
    }

    fn add(&mut self, values: &Column) -> Result<()> {
        if let Some(index) = values.first_beyond_precision() {
            bail!(Corrupt, "{} does not fit {}", values.value(index), values.data_type());
        }
        #[cfg(feature = "bloom_filter")]
        if let Some(filter) = &self.bloom_filter
            && let Some(index) = filter.first_absent(values)?
        {
            bail!(Corrupt, "the bloom filter lacks the value {}", values.value(index));
        }
        if let Some(claimed) = self.claimed_distinct {
            self.seen.extend((0..values.len()).map(|index| values.key(index)));
            // Failing early keeps the set no larger than the claim.
            ensure!(
                self.seen.len() as i64 <= claimed,
                Corrupt,
                "the footer counts {claimed} distinct values, but there are more"
            );
        }
        Ok(())
    }

    fn finish(self) -> Result<()> {
        let found = self.seen.len() as i64;
        let claimed = self.claimed_distinct.unwrap_or(found);
        ensure!(
            claimed == found,
            Corrupt,
            "the footer counts {claimed} distinct values, but there are {found}"
        );
        Ok(())
    }
}

/// Verifies a page's location against the offset index, and the page's encoding against the footer.
fn check_page(
    page: &CompressedPage,
    locations: Option<&[PageLocation]>,
    claims_only_keys: bool,
) -> Result<()> {
    let header = page.header();
    // Some writers store 0 for "no checksum". Reads tolerate that, but verification does not.
    if page.has_blank_checksum() {
        page.check_checksum()?;
    }
    if header.kind() == PageKind::Dictionary || header.num_values() == 0 {
        // Decoding skips these pages if no value needs them, so check here that they decompress.
        return page.decompress().map(drop);
    }
    let encoding = header.encoding();
    ensure!(
        encoding.is_dictionary() || !claims_only_keys,
        Corrupt,
        "the footer says that every value is in the dictionary, but the page is {encoding}"
    );
    let Some(locations) = locations else { return Ok(()) };
    let place = locations.get(header.ordinal()).map(PageLocation::byte_range);
    ensure!(
        place == Some(header.byte_range()),
        Corrupt,
        "the offset index puts the page at {place:?}"
    );
    Ok(())
}

fn check_boundary_order(index: &ColumnIndex, trusted: &Statistics) -> Result<()> {
    let order = index.boundary_order();
    for bounds in [trusted.min_value(), trusted.max_value()] {
        let keys = (0..bounds.len()).filter_map(|page| bounds.key(page));
        let holds = match order {
            BoundaryOrder::Ascending => keys.is_sorted(),
            BoundaryOrder::Descending => keys.rev().is_sorted(),
            BoundaryOrder::Unordered => true,
        };
        ensure!(holds, Corrupt, "the column index's bounds are not in the order that it claims");
    }
    Ok(())
}
