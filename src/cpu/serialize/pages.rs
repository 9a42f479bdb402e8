//! Laying out one page, before compression.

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

/// What a data page holds besides its values.
#[derive(Debug, Clone)]
pub(super) struct PageLevels {
    pub(super) repetition: Levels,
    pub(super) definition: Levels,
    pub(super) rows: usize,
    pub(super) entries: usize,
    pub(super) values: usize,
    /// What the values take as PLAIN.
    pub(super) plain_size: usize,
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
}

/// A page that is laid out, but not yet sealed.
pub(super) struct Draft<'a> {
    /// It lacks the sizes and the checksum.
    pub(super) header: marquetry_format::PageHeader,
    pub(super) body: &'a [u8],
    /// How many of the body's first bytes stay uncompressed.
    pub(super) raw_len: usize,
}

fn with_length_prefix(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    out.extend([0; 4]);
    write(out);
    let len = (out.len() - start - 4) as u32;
    out[start..start + 4].copy_from_slice(&len.to_le_bytes());
}

fn encode_levels(levels: &Levels, out: &mut Vec<u8>) {
    match &levels.0[..] {
        [] => {}
        [bits] => hybrid_rle::encode_bits(bits, out),
        [.., top] if top.all() => hybrid_rle::write_repeat(
            levels.0.len() as u64,
            top.len(),
            bit_width(levels.0.len() as u64),
            out,
        ),
        planes => {
            let mut numbers = Vec::new();
            levels.append_to(&mut numbers);
            hybrid_rle::encode_fitting(&numbers, bit_width(planes.len() as u64), out);
        }
    }
}

/// How dictionary keys are laid out.
#[derive(Debug, Clone, Copy)]
pub(super) enum KeyStyle {
    /// In the fewest bytes before compression.
    Tight,
    /// No key straddles two bytes that it need not, and short runs get no header. Codecs see bytes,
    /// so they then find the keys that are common and the sequences that recur.
    ForCodec,
}

fn encode_keys(keys: &[u32], entries: usize, style: KeyStyle, out: &mut Vec<u8>) {
    let least = bit_width(entries.saturating_sub(1) as u64);
    match style {
        KeyStyle::ForCodec if least > 0 => {
            let width =
                if least <= 8 { least.next_power_of_two() } else { least.next_multiple_of(8) };
            out.push(width as u8);
            hybrid_rle::encode_with_repeats(keys, width, 256, out);
        }
        _ => {
            out.push(least as u8);
            hybrid_rle::encode_fitting(keys, least, out);
        }
    }
}

/// Appends the values of `parts`, which are not null.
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

/// Lays out the pages of one chunk, in a buffer that it reuses.
#[derive(Clone)]
pub(super) struct Drafter {
    column: ColumnDescriptor,
    version: PageVersion,
    is_compressed: bool,
    body: Vec<u8>,
}

impl Drafter {
    pub(super) fn new(column: &ColumnDescriptor, options: &ColumnOptions) -> Self {
        Self {
            column: column.clone(),
            version: options.page_version,
            is_compressed: options.compression != Compression::Uncompressed,
            body: Vec::new(),
        }
    }

    pub(super) fn memory_size(&self) -> usize {
        self.body.capacity()
    }

    pub(super) fn dictionary_page(&mut self, entries: &Column) -> Result<Draft<'_>> {
        let header = draft_header(PageKind::Dictionary, Encoding::Plain, entries.len())?;
        let parts = std::slice::from_ref(entries);
        self.body.clear();
        encode_values(Encoding::Plain, parts, &self.column, &mut self.body)?;
        Ok(Draft { header, body: &self.body, raw_len: 0 })
    }

    /// A data page of `keys` into a dictionary of this many `entries`.
    pub(super) fn keys_page(
        &mut self,
        levels: &PageLevels,
        keys: &[u32],
        entries: usize,
        style: KeyStyle,
    ) -> Result<Draft<'_>> {
        self.data_page(levels, Encoding::RleDictionary, |_, out| {
            encode_keys(keys, entries, style, out);
            Ok(())
        })
    }

    pub(super) fn values_page(
        &mut self,
        levels: &PageLevels,
        encoding: Encoding,
        parts: &[Column],
    ) -> Result<Draft<'_>> {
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
            // Even no values become a real stream, since some readers ignore a false flag.
            v2.is_compressed = Some(self.is_compressed);
            raw_len = repetition_len + definition_len;
        }
        Ok(Draft { header, body: &self.body, raw_len })
    }

    /// Returns how many bytes they took.
    fn append_levels(&mut self, levels: &Levels) -> usize {
        let start = self.body.len();
        if self.version == PageVersion::V1 && !levels.0.is_empty() {
            with_length_prefix(&mut self.body, |out| encode_levels(levels, out));
        } else {
            encode_levels(levels, &mut self.body);
        }
        self.body.len() - start
    }
}
