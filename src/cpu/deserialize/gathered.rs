//! The buffers that collect one batch's values while pages are decoded.

use std::ops::Range;
use std::sync::Arc;

use super::dictionary::Dictionary;
use crate::base::error::Result;
use crate::base::kernel::{dispatch, gather, is_shuffled};
use crate::base::limits::{Budget, Limit};
use crate::base::sizes::total;
use crate::base::types::{Bitmap, Buffer, BufferMut, Bytes, PhysicalType, View, ViewsBuilder};
use crate::format::encoding::hybrid_rle::{Decoder, FUSED_WIDTH, unknown_key};
use crate::format::encoding::plain::{self, OffsetsBuilder};
use crate::model::column::{Column, Data, slot_bytes};
use crate::model::schema::DataType;

/// Collects one batch's non-null values, which may come from pages with different encodings.
pub(super) struct Values {
    pub(super) data_type: DataType,
    pub(super) physical_type: PhysicalType,
    /// Limits the strings that must be built, rather than borrowed from a page.
    pub(super) budget: Budget,
    /// Whether strings will end up in the offsets layout.
    pub(super) as_offsets: bool,
    /// Finished pieces of the batch. Most batches have none, and use only the buffers below.
    parts: Vec<Column>,
    /// The number of values in the open piece.
    pub(super) len: usize,
    /// How many values to allocate for at first, so that a second page causes no reallocation.
    pub(super) expected: usize,
    /// The most bytes to allocate for strings that are only expected.
    pub(super) most_preallocated: usize,
    dictionary: Option<Arc<Column>>,
    /// Whether keys are looked up while decoding, into `looked_up`. Turned off if the dictionary
    /// turns out not to have [small slots](has_small_slots).
    pub(super) looks_up: bool,
    looked_up: BufferMut<u8>,
    pub(super) keys: BufferMut<u32>,
    pub(super) bits: Bitmap,
    /// PLAIN values borrowed from a page. Copied into `fixed` only if non-adjacent values follow.
    borrowed: Bytes,
    fixed: BufferMut<u8>,
    pub(super) views: ViewsBuilder,
    /// PLAIN strings that are copied straight into the offsets layout.
    joined: Option<Box<OffsetsBuilder>>,
}

/// Returns a dictionary's fixed-width values or views as bytes. Empty for any other layout.
fn entry_slots(entries: &Column) -> &[u8] {
    match entries.data() {
        Data::Fixed(bytes) => bytes,
        Data::Views(strings) => strings.views.bytes(),
        _ => &[],
    }
}

/// Returns `true` if a dictionary holds views, or values that are no larger. Room for a whole window
/// of wider values might be far beyond the batch's budget.
fn has_small_slots(entries: &Column) -> bool {
    slot_bytes(entries.data_type()) <= size_of::<View>() && !entry_slots(entries).is_empty()
}

/// Returns `true` if looking each key up as it is unpacked is faster than looking many up at once.
///
/// That holds for mid-sized dictionaries, where the load and store for each value hide the cost of
/// unpacking. Small dictionaries are shuffled in registers instead, and large ones miss the cache.
fn suits_fusing(entries: &Column, width: usize) -> bool {
    !is_shuffled(entries.len(), width) && entries.len() <= 1 << FUSED_WIDTH
}

fn check_keys(keys: &[u32], entries: &Column) -> Result<()> {
    let largest = dispatch!(_k => keys.iter().fold(0, |largest, &key| key.max(largest))) as usize;
    if largest >= entries.len() { Err(unknown_key(largest, entries.len())) } else { Ok(()) }
}

/// Unpacks, checks and looks up as many keys at a time as stay in the L1 cache.
fn look_up_in_pieces(
    keys: &mut Decoder,
    entries: &Column,
    width: usize,
    out: &mut [u8],
) -> Result<()> {
    const PIECE: usize = 4096;
    let mut piece = BufferMut::<u32>::default();
    for out in out.chunks_mut(PIECE * width) {
        let count = out.len() / width;
        piece.truncate(0);
        keys.read_padded(count, piece.grow_padded(count))?;
        check_keys(&piece, entries)?;
        gather(entry_slots(entries), width, &piece, out);
    }
    Ok(())
}

impl Values {
    pub(super) fn new(data_type: DataType, physical_type: PhysicalType, limit: Limit) -> Self {
        Self {
            data_type,
            physical_type,
            budget: Budget::new(limit),
            as_offsets: false,
            parts: Vec::new(),
            len: 0,
            expected: 0,
            most_preallocated: 0,
            dictionary: None,
            looks_up: false,
            looked_up: BufferMut::default(),
            keys: BufferMut::default(),
            bits: Bitmap::default(),
            borrowed: Bytes::new(),
            fixed: BufferMut::default(),
            views: ViewsBuilder::default(),
            joined: None,
        }
    }

    pub(super) fn width(&self) -> usize {
        self.physical_type.width().unwrap_or(0)
    }

    /// Returns the bytes per value or null, excluding string data: the larger of the physical width
    /// and the converted width.
    pub(super) fn slot(&self) -> usize {
        slot_bytes(&self.data_type).max(self.width())
    }

    /// Fails if `count` slots would exceed the limit.
    pub(super) fn check_room(&self, count: usize) -> Result<()> {
        self.budget.limit.check(count.saturating_mul(self.slot()))
    }

    pub(super) fn is_text(&self) -> bool {
        self.data_type == DataType::String
    }

    /// Prepares for `count` more values, which are keys if there is a `dictionary`.
    pub(super) fn begin(&mut self, count: usize, dictionary: Option<&Arc<Column>>) -> Result<()> {
        if self.dictionary.is_some() != dictionary.is_some() || self.joined.is_some() {
            self.flush_part()?;
            self.dictionary = dictionary.cloned();
            self.looks_up &= dictionary.is_none_or(|entries| has_small_slots(entries));
        }
        let room = if self.len == 0 { self.expected.max(count) } else { count };
        match (dictionary, self.physical_type) {
            (Some(_), _) if self.looks_up => {
                self.looked_up.try_reserve(room.saturating_mul(slot_bytes(&self.data_type)))?
            }
            (Some(_), _) => self.keys.try_reserve(room)?,
            (None, PhysicalType::ByteArray) => self.views.views.try_reserve(room)?,
            _ => {}
        }
        self.len += count;
        Ok(())
    }

    /// Decodes `count` PLAIN strings into the offsets layout, after any from earlier pages.
    pub(super) fn add_joined(&mut self, strings: &mut plain::Decoder, count: usize) -> Result<()> {
        let mut joined = match self.joined.take() {
            Some(joined) => joined,
            None => {
                self.flush_part()?;
                let length = strings.likely_length(count);
                let expected = self.expected.saturating_mul(length + length / 8);
                let size = expected.max(count.saturating_mul(length)).min(self.most_preallocated);
                Box::new(OffsetsBuilder::try_with_capacity(self.expected, size)?)
            }
        };
        strings.append_offsets(count, self.is_text(), &mut self.budget, &mut joined)?;
        self.joined = Some(joined);
        self.len += count;
        Ok(())
    }

    /// Decodes the `count` keys into `entries` that [`Self::begin`] prepared for.
    pub(super) fn add_keys(
        &mut self,
        keys: &mut Decoder,
        count: usize,
        entries: &Column,
    ) -> Result<()> {
        fn look_up<const N: usize>(
            keys: &mut Decoder,
            count: usize,
            entries: &Column,
            out: &mut [u8],
        ) -> Result<()> {
            keys.look_up::<N>(entry_slots(entries).as_chunks().0, count, out.as_chunks_mut().0)
        }
        if !self.looks_up {
            return keys.read_padded(count, self.keys.grow_padded(count));
        }
        let width = slot_bytes(&self.data_type);
        let out = self.looked_up.grow_padded(count * width);
        // The fused loop fills a run of one key directly.
        let is_one_run = count > 0 && keys.peek_repeat()?.is_some_and(|(_, len)| len >= count);
        let is_fused = is_one_run || suits_fusing(entries, width);
        match width {
            2 if is_fused => look_up::<2>(keys, count, entries, out),
            4 if is_fused => look_up::<4>(keys, count, entries, out),
            8 if is_fused => look_up::<8>(keys, count, entries, out),
            16 if is_fused => look_up::<16>(keys, count, entries, out),
            _ => look_up_in_pieces(keys, entries, width, &mut out[..count * width]),
        }
    }

    /// Returns the total length of the last `count` values, which are strings from `dictionary`.
    pub(super) fn length_of_last(&self, count: usize, dictionary: &Dictionary) -> usize {
        if !self.looks_up {
            return total(dictionary.lengths(&self.keys[self.keys.len() - count..]));
        }
        let views: &[View] = bytemuck::cast_slice(&self.looked_up);
        total(views[views.len() - count..].iter().map(|view| view.len()))
    }

    /// Appends space for `count` fixed-width values. The returned slice has padding at the end.
    pub(super) fn slots(&mut self, count: usize) -> Result<&mut [u8]> {
        let size = count * self.width();
        let expected = if self.fixed.is_empty() { self.expected * self.width().min(16) } else { 0 };
        self.fixed.try_reserve(expected.max(self.borrowed.len() + size))?;
        self.fixed.extend_from_slice(&std::mem::take(&mut self.borrowed));
        Ok(self.fixed.grow_padded(size))
    }

    pub(super) fn exact_slots<T: bytemuck::Pod>(&mut self, count: usize) -> Result<&mut [T]> {
        let size = count * self.width();
        Ok(bytemuck::cast_slice_mut(&mut self.slots(count)?[..size]))
    }

    /// Appends the `count` PLAIN values in `range` of `page`, without copying if possible.
    pub(super) fn add_plain(
        &mut self,
        page: &Bytes,
        range: Range<usize>,
        count: usize,
    ) -> Result<()> {
        let held = self.borrowed.len();
        let start = range.start.saturating_sub(held);
        let follows = held == 0 || std::ptr::eq(&page[start..range.start], &self.borrowed[..]);
        if self.fixed.is_empty() && follows {
            self.borrowed = page.slice(start..range.end);
        } else {
            self.exact_slots(count)?.copy_from_slice(&page[range]);
        }
        Ok(())
    }

    fn flush_part(&mut self) -> Result<()> {
        let Some(part) = self.close_part()? else { return Ok(()) };
        // A piece keeps its spare room, so only the first two get any: a chunk may fall back from
        // its dictionary once.
        self.expected =
            if self.parts.is_empty() { self.expected.saturating_sub(part.len()) } else { 0 };
        self.parts.push(part);
        Ok(())
    }

    /// Turns the open buffers into a column. Returns `None` if there are no values.
    fn close_part(&mut self) -> Result<Option<Column>> {
        use std::mem::take;
        let len = take(&mut self.len);
        let joined = self.joined.take();
        let stored = match self.physical_type {
            _ if len == 0 => return Ok(None),
            _ if let Some(joined) = joined => {
                let (offsets, bytes) = (joined.offsets.freeze(), joined.bytes.into_bytes());
                let data = Data::Offsets { offsets, bytes };
                return Ok(Some(Column::from_parts(self.data_type.clone(), len, None, data)));
            }
            _ if let Some(entries) = self.dictionary.take_if(|_| self.looks_up) => {
                let slots = take(&mut self.looked_up).into_bytes();
                let data = match entries.data() {
                    Data::Views(strings) => {
                        Data::Views(strings.with_views(Buffer::from_bytes(slots)))
                    }
                    _ => Data::Fixed(slots),
                };
                return Ok(Some(Column::from_parts(self.data_type.clone(), len, None, data)));
            }
            _ if let Some(values) = self.dictionary.take() => {
                let keys = take(&mut self.keys).freeze();
                check_keys(&keys, &values)?;
                let data = if self.data_type == DataType::Null {
                    Data::Null
                } else {
                    Data::Dictionary { keys, values }
                };
                return Ok(Some(Column::from_parts(self.data_type.clone(), len, None, data)));
            }
            PhysicalType::Boolean => Data::Boolean(take(&mut self.bits)),
            PhysicalType::ByteArray => Data::Views(take(&mut self.views).finish()),
            _ if self.fixed.is_empty() => Data::Fixed(take(&mut self.borrowed)),
            _ => Data::Fixed(take(&mut self.fixed).into_bytes()),
        };
        Column::from_stored(&self.data_type, self.physical_type, len, stored).map(Some)
    }

    pub(super) fn push(&mut self, part: Column) -> Result<()> {
        self.flush_part()?;
        self.parts.push(part);
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<Column> {
        match self.close_part()? {
            Some(only) if self.parts.is_empty() => return Ok(only),
            last => self.parts.extend(last),
        }
        match self.parts.len() {
            0 => Ok(Column::nulls(self.data_type, 0)),
            1 => Ok(self.parts.swap_remove(0)),
            _ if self.as_offsets => Column::concat_as_offsets(self.parts, self.budget.limit),
            _ => Column::concat(&self.parts),
        }
    }
}
