//! Copies a chunk from one file to another without encoding it again.

use super::decode::{batch_rows, decode};
use crate::base::error::Result;
use crate::cpu::serialize::EncodedChunk;
use crate::drive::scan::{ParquetFile, if_sound};
use crate::format::indexes::{OffsetIndex, PageLocation};
use crate::format::metadata::{ColumnChunkMetaData, ColumnOrder};
use crate::format::page::CompressedPage;
use crate::format::statistics::usable_bounds;
use crate::io::read::get_page_iterator;
use crate::model::column::Column;
use crate::model::schema::{ColumnDescriptor, Schema};

/// Reads a chunk of `file` in encoded form, to be appended to another file. The chunk's indexes,
/// bloom filter and statistics are copied too, except for any that are damaged or cannot be
/// trusted. The whole chunk is held in memory.
///
/// The pages are normally not decoded. A float chunk with no NaN count is decoded, since min/max
/// are kept only if the chunk has no NaN.
///
/// # Errors
///
/// `Io` if the source fails, `Corrupt` if a page's header or checksum is damaged, and `Misuse` if
/// the pages do not make up a chunk with the row group's number of rows. `Unsupported` if the chunk
/// is encrypted, and otherwise `Unsupported` and `Limit` as for any read.
pub fn copy_chunk(file: &ParquetFile, chunk: &ColumnChunkMetaData) -> Result<EncodedChunk> {
    copy(file, chunk).map_err(|error| file.locate(chunk.locate(error)))
}

fn copy(file: &ParquetFile, chunk: &ColumnChunkMetaData) -> Result<EncodedChunk> {
    let column = chunk.descriptor();
    ensure!(
        !chunk.is_encrypted(),
        Unsupported,
        "an encrypted chunk is bound to its place in its file, and cannot be copied: rewrite it"
    );
    let mut pages = Vec::new();
    for page in get_page_iterator(chunk, file.source(), Vec::new())? {
        let page = page?;
        pages.push(if page.has_blank_checksum() { page.without_checksum() } else { page });
    }
    let mut copy = EncodedChunk::from_counted_pages(column, chunk.row_group().num_rows(), pages)?;
    if column.lacks_length() {
        // The source's schema gives this fixed-length type no length, so only nulls can be read.
        // The copy does get a length, which would misread any values. Decoding fails if there is a
        // value.
        for batch in decode(&copy, batch_rows(&copy)) {
            batch?;
        }
    }
    let details = chunk.whole()?.meta_data.clone().unwrap_or_default();
    copy.statistics = details.statistics;
    copy.size_statistics = details.size_statistics;
    copy.geospatial_statistics = details.geospatial_statistics;
    copy.key_values = details.key_value_metadata;

    if let Some(offsets) = if_sound(file.offset_index(chunk))?
        && matches_pages(&offsets, &copy)
    {
        copy.column_index = if_sound(file.column_index(chunk))?
            .filter(|index| index.matches(&offsets) && !index.may_cut_maxima())
            .map(|index| index.stored);
        copy.first_rows = Some(offsets.pages().iter().map(|page| page.rows.start).collect());
        let pages = offsets.pages().len();
        copy.page_value_bytes = offsets.value_bytes.filter(|lengths| lengths.len() == pages);
    }
    if chunk.miscounts_value_bytes() {
        copy.page_value_bytes = None;
        if let Some(sizes) = &mut copy.size_statistics {
            sizes.unencoded_byte_array_data_bytes = None;
        }
    }
    #[cfg(feature = "bloom_filter")]
    if let Some(filter) = if_sound(file.bloom_filter(chunk))? {
        copy.bloom_filter = Some(filter.to_bytes()?.into());
    }

    // Readers trust min/max by the file's `created_by` and column orders. Drop any min/max that
    // were not trustworthy in the old file, since the new footer would make them look valid.
    let order = chunk.file().column_order(column);
    copy.total_order = order == ColumnOrder::Ieee754Total;
    if !usable_bounds(chunk.file(), column).0
        || order == ColumnOrder::Int96Timestamp
        || bounds_may_hide_nan(&copy)
    {
        copy.drop_bounds();
    }
    Ok(copy)
}

/// Returns `true` if the chunk has min/max and may hold a NaN. The format leaves NaN out of
/// min/max, and Spark prunes by min/max without checking the NaN count. Most writers store no NaN
/// count, and then the values have to be decoded.
fn bounds_may_hide_nan(chunk: &EncodedChunk) -> bool {
    let statistics = chunk.statistics.as_ref();
    let has_bounds = chunk.column_index.is_some()
        || statistics.is_some_and(|stated| stated.max_value.is_some() || stated.max.is_some());
    if !has_bounds || chunk.total_order || !chunk.column.data_type().is_float() {
        return false;
    }
    if let Some(count) = statistics.and_then(|stated| stated.nan_count) {
        return count > 0;
    }
    let has_nan = |values: Column| match values.data_type().width() {
        // A half float is NaN if, without the sign, its bits exceed those of infinity.
        Some(2) => values.fixed::<u16>().iter().any(|half| half & 0x7fff > 0x7c00),
        Some(4) => values.fixed::<f32>().iter().any(|float| float.is_nan()),
        _ => values.fixed::<f64>().iter().any(|float| float.is_nan()),
    };
    decode(chunk, batch_rows(chunk))
        .any(|batch| batch.and_then(|batch| batch.values.without_keys()).map_or(true, has_nan))
}

/// Returns `true` if `offsets` agrees with the offsets and value counts in the page headers.
fn matches_pages(offsets: &OffsetIndex, chunk: &EncodedChunk) -> bool {
    let is_list = chunk.column.max_repetition_level() > 0;
    let agrees = |(location, page): (&PageLocation, &CompressedPage)| {
        let rows = location.rows.end - location.rows.start;
        let values = page.header().num_values() as u64;
        location.bytes.start == page.header().offset()
            && (values == rows || is_list && values > rows)
    };
    offsets.pages().len() == chunk.data_pages().count()
        && offsets.pages().iter().zip(chunk.data_pages()).all(agrees)
}

/// Checks that `chunks` make a row group of `schema`, and returns the number of rows.
pub(super) fn check_fit(chunks: &[EncodedChunk], schema: &Schema) -> Result<u64> {
    let leaves = schema.columns();
    let rows = chunks.first().map_or(0, EncodedChunk::num_rows);
    ensure!(
        chunks.len() == leaves.len(),
        Misuse,
        "there are {} chunks for {} leaves",
        chunks.len(),
        leaves.len()
    );
    chunks.iter().zip(leaves).try_for_each(|(chunk, leaf)| check_chunk(chunk, leaf, rows))?;
    Ok(rows)
}

/// Checks that `chunk` can be the chunk of `leaf` in a row group of `rows` rows.
pub(super) fn check_chunk(chunk: &EncodedChunk, leaf: &ColumnDescriptor, rows: u64) -> Result<()> {
    let fits = chunk.column.is_stored_like(leaf) && chunk.column.data_type() == leaf.data_type();
    ensure!(
        fits,
        Misuse,
        "a chunk of {}, which is {}, does not fit leaf {}, which is {}",
        chunk.column.path(),
        chunk.column.describe_storage(),
        leaf.path(),
        leaf.describe_storage()
    );
    ensure!(
        chunk.rows == rows,
        Misuse,
        "the chunk of {} has {} rows, but the first has {rows}",
        leaf.path(),
        chunk.rows
    );
    Ok(())
}
