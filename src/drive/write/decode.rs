//! Decodes an encoded chunk that is about to be written, for checks that need the values.

use crate::base::error::Result;
use crate::base::sizes::{narrow, total};
use crate::cpu::deserialize::{BATCH_BYTES, BATCH_ROWS};
use crate::cpu::serialize::EncodedChunk;
use crate::model::column::LeafBatch;

/// Returns how many of the chunk's rows fit a batch's byte budget, judging by the mean row size.
pub(super) fn batch_rows(chunk: &EncodedChunk) -> u64 {
    let sizes = chunk.size_statistics.as_ref();
    let claimed = sizes.and_then(|sizes| sizes.unencoded_byte_array_data_bytes).unwrap_or(0);
    let pages = total(chunk.pages.iter().map(|page| page.header().uncompressed_size()));
    let row_bytes = claimed.max(pages as i64) as u64 / chunk.rows.max(1);
    let row_bytes = row_bytes.max(chunk.column.data_type().width().unwrap_or(0) as u64);
    (BATCH_BYTES as u64 / row_bytes.max(1)).clamp(1, BATCH_ROWS as u64)
}

/// Decodes the chunk's rows, `step` at a time.
pub(super) fn decode(chunk: &EncodedChunk, step: u64) -> impl Iterator<Item = Result<LeafBatch>> {
    let rows = &chunk.rows;
    let mut reader = chunk.reader();
    (0..*rows).step_by(narrow(step)).map(move |start| {
        let end = (start + step).min(*rows);
        let batch = reader.read(start..end, None)?;
        ensure!(
            batch.rows as u64 == end - start,
            Misuse,
            "a chunk's pages hold fewer rows than it claims"
        );
        Ok(batch)
    })
}
