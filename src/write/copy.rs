use marquetry_format as format;

use crate::error::Result;
use crate::metadata::{ColumnChunkMetaData, ColumnOrder};
use crate::read::get_page_iterator;
use crate::scan::ParquetFile;
use crate::serialize::EncodedChunk;
use crate::statistics::usable_bounds;

/// Reads a chunk of `file` for another file to take, without decoding it. Its indexes, bloom filter
/// and statistics come along, as far as they are sound.
pub fn copy_chunk(file: &ParquetFile, chunk: &ColumnChunkMetaData) -> Result<EncodedChunk> {
    copy(file, chunk).map_err(|error| file.locate(chunk.locate(error)))
}

fn copy(file: &ParquetFile, chunk: &ColumnChunkMetaData) -> Result<EncodedChunk> {
    let column = chunk.descriptor();
    let pages: Vec<_> =
        get_page_iterator(chunk, file.source(), Vec::new())?.into_iter().collect::<Result<_>>()?;
    let mut copy = EncodedChunk::from_pages(column, chunk.row_group().num_rows(), pages)?;
    let details = chunk.to_thrift().meta_data.unwrap_or_default();
    (copy.statistics, copy.geospatial_statistics, copy.key_values) =
        (details.statistics, details.geospatial_statistics, details.key_value_metadata);

    let starts: Vec<u64> = copy.data_pages().map(|page| page.header().offset()).collect();
    let offsets = sound(file.offset_index(chunk))?.filter(|index| {
        index.pages().iter().map(|page| page.bytes.start).eq(starts.iter().copied())
    });
    copy.first_rows =
        offsets.map(|index| index.pages().iter().map(|page| page.rows.start).collect());
    copy.column_index = sound(file.column_index(chunk))?
        .map(|index| index.stored)
        .filter(|index: &format::ColumnIndex| index.null_pages.len() == starts.len());
    #[cfg(feature = "bloom_filter")]
    if let Some(filter) = sound(file.bloom_filter(chunk))? {
        copy.bloom_filter = Some(filter.to_bytes()?.into());
    }

    // The new file's name and orders would vouch for bounds that the old one's did not.
    let order = chunk.file().column_order(column);
    copy.total_order = order == ColumnOrder::Ieee754Total;
    if !usable_bounds(chunk.file(), column).0 || order == ColumnOrder::Int96Timestamp {
        copy.drop_bounds();
    }
    Ok(copy)
}

/// Leaves out a damaged index or filter, but not one that merely could not be read.
fn sound<T>(loaded: Result<Option<T>>) -> Result<Option<T>> {
    loaded.or_else(
        |error| if error.kind() == crate::error::ErrorKind::Io { Err(error) } else { Ok(None) },
    )
}
