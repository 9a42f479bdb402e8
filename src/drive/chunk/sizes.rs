//! Verifies a chunk's value count, byte size and size statistics against the pages.

use crate::base::error::Result;
use crate::cpu::serialize::Sizes;
use crate::format::indexes::{ColumnIndex, OffsetIndex};
use crate::format::metadata::ColumnChunkMetaData;

/// Verifies the footer's counts and sizes for a chunk. The pages held `values` values, ended at the
/// file offset `end`, and had the sizes `found`.
pub(super) fn check_chunk(
    chunk: &ColumnChunkMetaData,
    values: u64,
    end: u64,
    found: &Sizes,
) -> Result<()> {
    let claimed = chunk.claimed_values();
    ensure!(
        claimed == values,
        Corrupt,
        "the footer counts {claimed} values, but there are {values}"
    );
    let range = chunk.byte_range();
    ensure!(
        values == 0 || end == range.end,
        Corrupt,
        "the footer gives the chunk {} bytes, but its pages take {}",
        chunk.compressed_size(),
        end - range.start
    );
    let Some(stored) = chunk.size_statistics().filter(|_| values > 0) else { return Ok(()) };
    let claimed = Sizes {
        value_bytes: stored.unencoded_byte_array_data_bytes,
        repetition: stored.repetition_level_histogram.clone().unwrap_or_default(),
        definition: stored.definition_level_histogram.clone().unwrap_or_default(),
    };
    compare("the footer", &claimed, found)
}

/// Verifies the page index's size statistics for one page against the sizes `found`.
pub(super) fn check_page(
    offsets: &OffsetIndex,
    bounds: Option<&ColumnIndex>,
    page: usize,
    found: &Sizes,
) -> Result<()> {
    // The column index stores the histograms of all pages in one flat list.
    let part = |histograms: Option<&Vec<i64>>, len: usize| {
        let part = histograms.and_then(|all| all.get(page * len..(page + 1) * len));
        part.unwrap_or_default().to_vec()
    };
    let stored = bounds.map(|index| &index.stored);
    let claimed = Sizes {
        value_bytes: offsets.value_bytes.as_ref().and_then(|lengths| lengths.get(page).copied()),
        repetition: part(
            stored.and_then(|index| index.repetition_level_histograms.as_ref()),
            found.repetition.len(),
        ),
        definition: part(
            stored.and_then(|index| index.definition_level_histograms.as_ref()),
            found.definition.len(),
        ),
    };
    compare("the page index", &claimed, found)
}

fn compare(what: &str, claimed: &Sizes, found: &Sizes) -> Result<()> {
    if let Some((claimed, found)) = claimed.value_bytes.zip(found.value_bytes) {
        ensure!(
            claimed == found,
            Corrupt,
            "{what} counts {claimed} bytes of values, but there are {found}"
        );
    }
    let histograms = [
        ("repetition", &claimed.repetition, &found.repetition),
        ("definition", &claimed.definition, &found.definition),
    ];
    for (kind, claimed, found) in histograms {
        ensure!(
            claimed.is_empty() || found.is_empty() || claimed == found,
            Corrupt,
            "{what} counts the {kind} levels as {claimed:?}, but they are {found:?}"
        );
    }
    Ok(())
}
