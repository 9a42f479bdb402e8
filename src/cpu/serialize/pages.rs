//! Encodes one page's levels and values, before compression.

use std::ops::Range;

use super::{ColumnOptions, PageVersion};
use crate::base::error::Result;
use crate::base::types::PhysicalType;
use crate::format::compression::Compression;
use crate::format::encoding::{
    Encoding, alp, bit_width, byte_stream_split, delta_binary_packed, delta_byte_array,
    delta_length_byte_array, hybrid_rle, plain,
};
use crate::format::page::{PageKind, draft_header, to_i32};
use crate::model::column::{Column, Data, Levels};
use crate::model::schema::ColumnDescriptor;

/// A section shorter than this is not worth separate entropy tables in the codec.
const SHORTEST_SECTION: usize = 512;

/// A data page's levels and counts, without the values.
#[derive(Debug, Clone)]
pub(super) struct PageLevels {
    pub(super) repetition: Levels,
    pub(super) definition: Levels,
    pub(super) rows: usize,
    pub(super) entries: usize,
    pub(super) values: usize,
    /// The PLAIN-encoded size of the values.
    pub(super) plain_size: u64,
}

impl PageLevels {
    pub(super) fn new(column: &ColumnDescriptor) -> Self {
        Self {
            repetition: Levels::new(column.max_repetition_level()),
            definition: Levels::new(column.max_definition_level()),
            rows: 0,
            entries: 0,
            values: 0,
            plain_size: 0,
        }
    }

    pub(super) fn nulls(&self) -> usize {
        self.entries - self.values
    }

    pub(super) fn has_nulls_or_lists(&self) -> bool {
        self.nulls() > 0 || self.entries > self.rows
    }
}

/// A page that is encoded, but not yet compressed.
pub(super) struct Draft<'a> {
    /// The page header, without the sizes and the checksum.
    pub(super) header: marquetry_format::PageHeader,
    pub(super) body: &'a [u8],
    /// How many leading bytes of `body` stay uncompressed: the levels of a V2 page.
    pub(super) raw_len: usize,
    /// The offsets in `body[raw_len..]` where a different kind of data starts. zstd gives each
    /// section separate entropy tables.
    pub(super) breaks: Vec<usize>,
}

fn with_length_prefix(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    out.extend([0; 4]);
    write(out);
    let len = (out.len() - start - 4) as u32;
    out[start..start + 4].copy_from_slice(&len.to_le_bytes());
}

/// How dictionary keys or levels are packed in the RLE/bit-packed hybrid encoding.
#[derive(Debug, Clone, Copy)]
pub(super) enum Packing {
    /// Uses the fewest bytes before compression.
    Tight,
    /// Rounds the bit width of keys up to align with bytes, and bit-packs short runs. Codecs work
    /// on bytes, so this helps a codec find common values and recurring sequences.
    ForCodec,
}

/// The shortest run that [`Packing::ForCodec`] writes as an RLE run.
const LONG_RUN: usize = 256;

fn encode_levels(levels: &Levels, packing: Packing, out: &mut Vec<u8>) {
    let max = levels.0.len() as u64;
    match (&levels.0[..], packing) {
        ([], _) => {}
        ([bits], Packing::Tight) => hybrid_rle::encode_bits(bits, out),
        ([bits], Packing::ForCodec) => {
            hybrid_rle::encode_bits_with_repeats::<{ LONG_RUN / 8 }>(bits, out)
        }
        ([.., top], _) if top.all() => {
            hybrid_rle::write_repeat(max, top.len(), bit_width(max), out)
        }
        _ => {
            let mut numbers = Vec::new();
            levels.append_to(&mut numbers);
            match packing {
                Packing::Tight => hybrid_rle::encode_fitting(&numbers, bit_width(max), out),
                Packing::ForCodec => {
                    hybrid_rle::encode_with_repeats(&numbers, bit_width(max), LONG_RUN, out)
                }
            }
        }
    }
}

fn encode_keys(keys: &[u32], entries: usize, packing: Packing, out: &mut Vec<u8>) {
    let least = bit_width(entries.saturating_sub(1) as u64);
    match packing {
        Packing::ForCodec if least > 0 => {
            let width =
                if least <= 8 { least.next_power_of_two() } else { least.next_multiple_of(8) };
            out.push(width as u8);
            hybrid_rle::encode_with_repeats(keys, width, LONG_RUN, out);
        }
        _ => {
            out.push(least as u8);
            hybrid_rle::encode_fitting(keys, least, out);
        }
    }
}

/// Appends the encoded values of `parts`, which must have no nulls, to `out`.
fn encode_values(
    encoding: Encoding,
    parts: &[Column],
    column: &ColumnDescriptor,
    out: &mut Vec<u8>,
) -> Result<()> {
    let storage = column.physical_type();
    if encoding == Encoding::Plain && storage != PhysicalType::Boolean {
        for part in parts {
            match part.to_stored_or_offsets(storage)?.data() {
                Data::Views(strings) => plain::encode(strings, out),
                Data::Offsets { offsets, bytes } => plain::encode_offsets(offsets, bytes, out),
                Data::Fixed(bytes) => out.extend_from_slice(bytes),
                _ => {}
            }
        }
        return Ok(());
    }
    let values = if parts.is_empty() {
        Column::nulls(column.data_type().clone(), 0)
    } else {
        Column::concat(parts)?
    };
    let values = values.to_stored(storage)?;
    match (encoding, values.data(), storage.width().unwrap_or(0)) {
        (Encoding::Plain, Data::Boolean(bits), _) => out.extend_from_slice(bits.as_bytes()),
        (Encoding::Rle, Data::Boolean(bits), _) => {
            with_length_prefix(out, |out| hybrid_rle::encode_bits(bits, out))
        }
        (Encoding::DeltaBinaryPacked, _, 4) => {
            delta_binary_packed::encode::<u32>(values.fixed(), out)
        }
        (Encoding::DeltaBinaryPacked, _, 8) => {
            delta_binary_packed::encode::<u64>(values.fixed(), out)
        }
        (Encoding::DeltaLengthByteArray, Data::Views(strings), _) => {
            delta_length_byte_array::encode(strings, out)
        }
        (Encoding::DeltaByteArray, Data::Views(strings), _) => {
            delta_byte_array::encode(strings.iter(), out)
        }
        (Encoding::DeltaByteArray, Data::Fixed(bytes), width) => {
            delta_byte_array::encode(bytes.chunks_exact(width), out)
        }
        (Encoding::ByteStreamSplit, Data::Fixed(bytes), width) => {
            byte_stream_split::encode(bytes, width, out)?
        }
        (Encoding::Alp, _, 4) => alp::encode::<f32>(values.fixed(), out)?,
        (Encoding::Alp, _, 8) => alp::encode::<f64>(values.fixed(), out)?,
        _ => bail!(Misuse, "{encoding} is not an encoding for {storage} values"),
    }
    Ok(())
}

/// Encodes the pages of one chunk as [`Draft`]s, reusing one buffer.
#[derive(Clone)]
pub(super) struct Drafter {
    column: ColumnDescriptor,
    version: PageVersion,
    is_compressed: bool,
    seeks_smallest: bool,
    pub(super) level_packing: Packing,
    body: Vec<u8>,
}

impl Drafter {
    pub(super) fn new(column: &ColumnDescriptor, options: &ColumnOptions) -> Self {
        Self {
            column: column.clone(),
            version: options.page_version,
            is_compressed: options.compression != Compression::Uncompressed,
            seeks_smallest: options.smallest_encoding,
            level_packing: Packing::Tight,
            body: Vec::new(),
        }
    }

    pub(super) fn memory_size(&self) -> usize {
        self.body.capacity()
    }

    pub(super) fn free_body(&mut self) {
        self.body = Vec::new();
    }

    pub(super) fn compresses_levels(&self) -> bool {
        self.is_compressed && self.version == PageVersion::V1
    }

    pub(super) fn dictionary_page(&mut self, entries: &Column) -> Result<Draft<'_>> {
        let header = draft_header(PageKind::Dictionary, Encoding::Plain, entries.len())?;
        let parts = std::slice::from_ref(entries);
        self.body.clear();
        encode_values(Encoding::Plain, parts, &self.column, &mut self.body)?;
        Ok(Draft { header, body: &self.body, raw_len: 0, breaks: Vec::new() })
    }

    /// Encodes a data page of `keys` into a dictionary that has `entries` entries.
    pub(super) fn keys_page(
        &mut self,
        levels: &PageLevels,
        keys: &[u32],
        entries: usize,
        packing: Packing,
    ) -> Result<Draft<'_>> {
        self.data_page(levels, Encoding::RleDictionary, |_, out| {
            encode_keys(keys, entries, packing, out);
            Ok(())
        })
    }

    pub(super) fn values_page(
        &mut self,
        levels: &PageLevels,
        encoding: Encoding,
        parts: &[Column],
    ) -> Result<Draft<'_>> {
        // A single row can repeat a string so often that no `Vec` could hold the page.
        let size = levels.plain_size;
        ensure!(
            size < usize::MAX as u64 / 4,
            Limit,
            "a page of {size} bytes is too large for this target"
        );
        self.data_page(levels, encoding, |column, out| encode_values(encoding, parts, column, out))
    }

    fn data_page(
        &mut self,
        levels: &PageLevels,
        encoding: Encoding,
        append_values: impl FnOnce(&ColumnDescriptor, &mut Vec<u8>) -> Result<()>,
    ) -> Result<Draft<'_>> {
        self.body.clear();
        self.body.reserve(256);
        let repetition_len = self.append_levels(&levels.repetition);
        let definition_len = self.append_levels(&levels.definition);
        append_values(&self.column, &mut self.body)?;

        let kind = match self.version {
            PageVersion::V1 => PageKind::DataV1,
            PageVersion::V2 => PageKind::DataV2,
        };
        let mut header = draft_header(kind, encoding, levels.entries)?;
        let mut raw_len = 0;
        if let Some(v2) = &mut header.data_page_header_v2 {
            v2.num_rows = to_i32(levels.rows)?;
            v2.num_nulls = to_i32(levels.nulls())?;
            v2.repetition_levels_byte_length = to_i32(repetition_len)?;
            v2.definition_levels_byte_length = to_i32(definition_len)?;

            v2.is_compressed = Some(self.is_compressed);
            raw_len = repetition_len + definition_len;
        }
        let breaks = self.breaks(encoding, raw_len..repetition_len + definition_len);
        Ok(Draft { header, body: &self.body, raw_len, breaks })
    }

    /// Returns [`Draft::breaks`]: the start of the values and of each BYTE_STREAM_SPLIT stream.
    /// `levels` is the range of level bytes that will be compressed.
    fn breaks(&self, encoding: Encoding, levels: Range<usize>) -> Vec<usize> {
        let streams = match (encoding, self.column.physical_type().width()) {
            (Encoding::ByteStreamSplit, Some(width)) => width.max(1),
            _ => 1,
        };
        let stream_len = (self.body.len() - levels.end) / streams;
        if !self.seeks_smallest || stream_len < SHORTEST_SECTION {
            return Vec::new();
        }
        let starts = (0..streams).map(|stream| levels.len() + stream * stream_len);
        starts.filter(|&start| start >= SHORTEST_SECTION).collect()
    }

    /// Appends the encoded `levels` to the body, and returns the number of bytes added.
    fn append_levels(&mut self, levels: &Levels) -> usize {
        let start = self.body.len();
        if self.version == PageVersion::V1 && !levels.0.is_empty() {
            with_length_prefix(&mut self.body, |out| {
                encode_levels(levels, self.level_packing, out)
            });
        } else {
            encode_levels(levels, self.level_packing, &mut self.body);
        }
        self.body.len() - start
    }
}
