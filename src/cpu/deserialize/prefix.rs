//! Decompresses only as much of a page as its first rows need.
//!
//! Where a value lies in a page is known only once the page is decompressed. So the prefix is first
//! estimated from the page's average, and then checked by skipping over the values.

use super::levels::{BLOCK, LevelDecoder};
use super::values::ValueDecoder;
use crate::base::error::Result;
use crate::base::sizes::narrow;
use crate::base::types::{Bitmap, PhysicalType};
use crate::format::encoding::{Encoding, bit_width, hybrid_rle};
use crate::format::page::{CompressedPage, Page, PageKind};

/// In a smaller page, the check would cost about as much as stopping early saves.
const SMALLEST: usize = 16 << 10;

/// Returns the page with all its levels, and with at least the values of its first `rows` rows.
/// Returns `None` if that would save little, or if the prefix is found to be damaged. Decompressing
/// the whole page then reports the damage.
pub(super) fn decompress_first(page: &CompressedPage, rows: usize) -> Option<Page> {
    let header = page.header();
    let column = header.column();
    let size = header.uncompressed_size();
    let is_sequential = header.encoding().is_dictionary()
        || matches!(
            header.encoding(),
            Encoding::Plain | Encoding::DeltaBinaryPacked | Encoding::DeltaLengthByteArray
        );
    let can_stop = is_sequential
        && column.max_repetition_level() == 0
        && column.physical_type() != PhysicalType::Boolean;
    if !can_stop || size < SMALLEST || rows >= header.num_values() {
        return None;
    }
    let levels = match header.kind() {
        PageKind::DataV1 => {
            header.num_values() / 8 * bit_width(column.max_definition_level().into())
        }
        _ => 0,
    };
    let share = narrow(size as u64 * rows as u64 / header.num_values() as u64);
    let mut wanted = share + size / 64 + levels.min(size / 8);
    while wanted < size - size / 8 {
        let prefix = page.decompress_prefix(wanted)?;
        if check_holds(&prefix, rows).is_ok() {
            return Some(prefix);
        }
        wanted = wanted.saturating_mul(2);
    }
    None
}

/// Fails unless `page` has the values of its first `rows` rows.
fn check_holds(page: &Page, rows: usize) -> Result<()> {
    let max = page.header().column().max_definition_level();
    let [_, encoding] = page.header().level_encodings();
    let mut levels = LevelDecoder::new(page.definition_levels(), encoding, max)?;
    let mut values = 0;
    for start in (0..rows).step_by(BLOCK) {
        let count = BLOCK.min(rows - start);
        values += levels.read_flat(count, max)?.at_max().map_or(count, Bitmap::count_ones);
    }
    match page.values().first() {
        Some(&width) if page.header().encoding().is_dictionary() => {
            hybrid_rle::Decoder::new(page.values().slice(1..), width.into())?.skip(values)
        }
        _ => ValueDecoder::new(page, || bail!(Corrupt, "the page has no keys"))?.skip(values),
    }
}
