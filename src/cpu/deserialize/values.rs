//! Decodes a page's values, in any encoding.

use std::ops::Range;

use super::allowance::BATCH_BYTES;
use super::dictionary::Dictionary;
use super::gathered::Values;
use crate::base::error::Result;
use crate::base::kernel::{Kernels, dispatch};
use crate::base::limits::Budget;
use crate::base::types::{Bitmap, BufferMut, Bytes, PhysicalType};
use crate::format::encoding::{
    Encoding, alp, byte_stream_split, count_fitting, delta_binary_packed, delta_byte_array,
    delta_length_byte_array, hybrid_rle, plain,
};
use crate::format::page::{Page, split_prefixed};
use crate::model::column::{Column, Data};

pub(super) enum ValueDecoder {
    Keys(hybrid_rle::Decoder, Dictionary),
    PlainBits { data: Bytes, at: usize },
    RleBits(hybrid_rle::Decoder),
    PlainFixed { data: Bytes, at: usize, width: usize },
    PlainStrings(plain::Decoder),
    Delta(delta_binary_packed::Decoder),
    DeltaLengths(delta_length_byte_array::Decoder),
    DeltaStrings(Box<delta_byte_array::Decoder>),
    Streams(byte_stream_split::Decoder),
    AlpFloats(alp::Decoder<f32>),
    AlpDoubles(alp::Decoder<f64>),
}

/// Advances `at` past the next `size` bytes of `data`, and returns the range of those bytes.
fn advance_plain(data: &[u8], at: &mut usize, size: usize) -> Result<Range<usize>> {
    ensure!(size <= data.len() - *at, Corrupt, "the page ends before its last value");
    *at += size;
    Ok(*at - size..*at)
}

impl ValueDecoder {
    pub(super) fn plain(data: Bytes, physical_type: PhysicalType) -> Self {
        match physical_type.width() {
            Some(width) => Self::PlainFixed { data, at: 0, width },
            None if physical_type == PhysicalType::Boolean => Self::PlainBits { data, at: 0 },
            None => Self::PlainStrings(plain::Decoder::new(data)),
        }
    }

    pub(super) fn new(
        page: &Page,
        dictionary: impl FnOnce() -> Result<Dictionary>,
    ) -> Result<Self> {
        use {Encoding as E, PhysicalType as P};
        let mut data = page.values().clone();
        let encoding = page.header().encoding();
        let storage = page.header().column().physical_type();
        Ok(match (encoding, storage) {
            _ if page.header().column().lacks_length() => {
                bail!(Corrupt, "the column holds values, but the schema does not give their length")
            }
            (_, P::Unknown(id)) => bail!(Unsupported, "physical type {id} is unknown"),
            (E::Unknown(_), _) => bail!(Unsupported, "{encoding} is unknown"),
            // An all-null page may omit even the encoding's header.
            _ if data.is_empty() => Self::plain(data, storage),
            (E::Plain, _) => Self::plain(data, storage),
            // The first byte is the bit width of the keys.
            (E::PlainDictionary | E::RleDictionary, _) => Self::Keys(
                hybrid_rle::Decoder::new(data.slice(1..), data[0].into())?,
                dictionary()?,
            ),
            (E::Rle, P::Boolean) => {
                Self::RleBits(hybrid_rle::Decoder::new(split_prefixed(&mut data)?, 1)?)
            }
            (E::DeltaBinaryPacked, P::Int32 | P::Int64) => {
                Self::Delta(delta_binary_packed::Decoder::new(data)?)
            }
            (E::DeltaLengthByteArray, P::ByteArray) => {
                Self::DeltaLengths(delta_length_byte_array::Decoder::new(data)?)
            }
            (E::DeltaByteArray, P::ByteArray | P::FixedLenByteArray(_)) => {
                Self::DeltaStrings(Box::new(delta_byte_array::Decoder::new(data)?))
            }
            (E::ByteStreamSplit, _) if let Some(width) = storage.width() => {
                Self::Streams(byte_stream_split::Decoder::new(data, width)?)
            }
            (E::Alp, P::Float) => Self::AlpFloats(alp::Decoder::new(data)?),
            (E::Alp, P::Double) => Self::AlpDoubles(alp::Decoder::new(data)?),
            _ => bail!(Corrupt, "{encoding} cannot hold values of type {storage}"),
        })
    }

    /// Appends the next `count` values to `out`.
    pub(super) fn read(&mut self, count: usize, out: &mut Values) -> Result<()> {
        let joined = match self {
            _ if !out.as_offsets || out.width() > 0 => None,
            Self::PlainStrings(decoder) => return out.add_joined(decoder, count),
            Self::DeltaLengths(decoder) => Some(decoder.read_offsets(count, out.is_text())?),
            Self::DeltaStrings(decoder) => match decoder.mostly_repeats(count)? {
                true => None,
                false => Some(decoder.read_offsets(count, out.is_text(), &mut out.budget)?),
            },
            _ => None,
        };
        if let Some((offsets, bytes)) = joined {
            return out.push(Column::from_parts(
                out.data_type.clone(),
                count,
                None,
                Data::Offsets { offsets, bytes },
            ));
        }
        let entries = match self {
            Self::Keys(_, dictionary) => Some(&dictionary.entries),
            _ => None,
        };
        out.begin(count, entries)?;
        match self {
            Self::Keys(decoder, dictionary) => out.add_keys(decoder, count, &dictionary.entries),
            Self::PlainBits { data, at } => {
                ensure!(
                    *at + count <= data.len().saturating_mul(8),
                    Corrupt,
                    "the page ends before its last value"
                );
                out.bits.extend_from_bytes(data, *at..*at + count);
                *at += count;
                Ok(())
            }
            Self::RleBits(decoder) => decoder.read_bits(count, &mut out.bits),
            Self::PlainFixed { data, at, width } => {
                out.add_plain(data, advance_plain(data, at, count.saturating_mul(*width))?, count)
            }
            Self::PlainStrings(decoder) => decoder.append(count, out.is_text(), &mut out.views),
            Self::Delta(decoder) if out.width() == 4 => {
                decoder.read::<u32>(out.exact_slots(count)?)
            }
            Self::Delta(decoder) => decoder.read::<u64>(out.exact_slots(count)?),
            Self::DeltaLengths(decoder) => decoder.append(count, out.is_text(), &mut out.views),
            Self::DeltaStrings(decoder) if out.width() == 0 => {
                decoder.append(count, out.is_text(), &mut out.budget, &mut out.views)
            }
            Self::DeltaStrings(decoder) => {
                let width = out.width();
                let budget = &mut Budget::new(out.budget.limit);
                let (offsets, bytes) = decoder.read_offsets(count, false, budget)?;
                let fits =
                    offsets.array_windows().all(|[start, end]| (end - start) as usize == width);
                ensure!(fits, Corrupt, "a value is not {width} bytes long");
                out.exact_slots(count)?.copy_from_slice(&bytes);
                Ok(())
            }
            Self::Streams(decoder) => decoder.read(out.exact_slots(count)?),
            Self::AlpFloats(decoder) => decoder.read(out.exact_slots(count)?),
            Self::AlpDoubles(decoder) => decoder.read(out.exact_slots(count)?),
        }
    }

    /// Consumes `mask.len()` values, and appends the selected values to `out`.
    fn pick(&mut self, mask: &Bitmap, out: &mut Values) -> Result<()> {
        let len = mask.len();
        let count = mask.count_ones();
        let compress = |values: &[u8], width, out: &mut [u8]| dispatch!(k => k.compress(values, width, mask.words(), out));
        match self {
            _ if count == len => self.read(len, out),
            Self::Keys(decoder, dictionary) => {
                out.begin(count, Some(&dictionary.entries))?;
                let keys = out.keys.grow_padded(count);
                // Picking out one key costs about as much as unpacking 30 in bulk.
                if count < len / 32 {
                    return decoder.pick(mask, keys);
                }
                let mut all = BufferMut::<u32>::default();
                decoder.read_padded(len, all.grow_padded(len))?;
                compress(all.as_ref(), 4, bytemuck::cast_slice_mut(keys));
                Ok(())
            }
            Self::PlainFixed { data, at, width } => {
                out.begin(count, None)?;
                compress(
                    &data[advance_plain(data, at, len.saturating_mul(*width))?],
                    *width,
                    out.slots(count)?,
                );
                Ok(())
            }
            Self::PlainStrings(decoder) if count < len / 4 => {
                out.begin(count, None)?;
                decoder.pick(mask, out.is_text(), &mut out.views)
            }
            _ => {
                let mut all =
                    Values::new(out.data_type.clone(), out.physical_type, out.budget.limit);
                all.budget = out.budget;
                all.check_room(len)?;
                self.read(len, &mut all)?;
                out.budget = all.budget;
                out.push(all.finish()?.filter(mask)?)
            }
        }
    }

    /// Returns how many of the next `count` strings fit in `room` bytes, if each costs `slot` bytes
    /// plus its length. Lengths are examined only if the strings might not all fit.
    pub(super) fn fitting(&mut self, count: usize, slot: usize, room: usize) -> Result<usize> {
        match self {
            Self::Keys(decoder, dictionary)
                if count.saturating_mul(slot + dictionary.longest) > room =>
            {
                let mut keys = BufferMut::<u32>::default();
                decoder.clone().read_padded(count, keys.grow_padded(count))?;
                Ok(count_fitting(dictionary.lengths(&keys), slot, room))
            }
            Self::PlainStrings(decoder) => Ok(decoder.fitting(count, slot, room)),
            Self::DeltaLengths(decoder) => decoder.fitting(count, slot, room),
            Self::DeltaStrings(decoder) => decoder.fitting(count, slot, room),
            _ => Ok(count),
        }
    }

    /// Consumes `count` values, and appends the values that `mask` selects.
    ///
    /// Returns an upper bound on the string bytes. Skipped strings count too, because views keep
    /// the page's bytes alive. A key counts as its dictionary entry, because whoever gets the batch
    /// may look the key up. To save time, every key counts as the longest entry if that total is at
    /// most `slack`.
    pub(super) fn append(
        &mut self,
        count: usize,
        mask: Option<&Bitmap>,
        slack: usize,
        out: &mut Values,
    ) -> Result<usize> {
        let start = self.position();
        out.most_preallocated = slack.min(BATCH_BYTES);
        match mask {
            Some(mask) => self.pick(mask, out)?,
            None => self.read(count, out)?,
        }
        let Self::Keys(_, dictionary) = self else {
            return Ok(if out.width() == 0 { self.position().wrapping_sub(start) } else { 0 });
        };
        let added = mask.map_or(count, Bitmap::count_ones);
        let at_most = added.saturating_mul(dictionary.longest);
        Ok(if at_most <= slack { at_most } else { out.length_of_last(added, dictionary) })
    }

    /// Returns the number of string bytes consumed so far.
    fn position(&self) -> usize {
        match self {
            Self::PlainStrings(decoder) => decoder.position(),
            Self::DeltaLengths(decoder) => decoder.position(),
            Self::DeltaStrings(decoder) => decoder.position(),
            _ => 0,
        }
    }

    pub(super) fn skip(&mut self, count: usize) -> Result<()> {
        match self {
            Self::Keys(decoder, _) | Self::RleBits(decoder) => decoder.skip(count),
            Self::PlainBits { at, .. } => {
                *at += count;
                Ok(())
            }
            Self::PlainFixed { data, at, width } => {
                advance_plain(data, at, count.saturating_mul(*width)).map(drop)
            }
            Self::PlainStrings(decoder) => decoder.skip(count),
            Self::Delta(decoder) => decoder.skip(count),
            Self::DeltaLengths(decoder) => decoder.skip(count),
            Self::DeltaStrings(decoder) => decoder.skip(count),
            Self::Streams(decoder) => decoder.skip(count),
            Self::AlpFloats(decoder) => decoder.skip(count),
            Self::AlpDoubles(decoder) => decoder.skip(count),
        }
    }

    /// Returns how many values are left, if the encoding can tell. Other encodings may end in
    /// padding.
    pub(super) fn remaining(&self) -> Option<usize> {
        match self {
            Self::Delta(decoder) => Some(decoder.remaining()),
            Self::DeltaLengths(decoder) => Some(decoder.remaining()),
            Self::DeltaStrings(decoder) => Some(decoder.remaining()),
            Self::Streams(decoder) => Some(decoder.remaining()),
            Self::AlpFloats(decoder) => Some(decoder.remaining()),
            Self::AlpDoubles(decoder) => Some(decoder.remaining()),
            _ => None,
        }
    }
}
