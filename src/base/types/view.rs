//! Byte strings in Arrow's view layout, which lets a decoder refer to strings inside a page without
//! copying.

use std::hint::select_unpredictable;

use bytemuck::{Pod, Zeroable};
use bytes::Bytes;

use super::{Bitmap, Buffer, BufferMut};
use crate::base::error::Result;
use crate::base::kernel::{dispatch, zero_padded};
use crate::base::sizes::{narrow, total};

/// A byte string in Arrow's 16-byte view layout. A string of up to twelve bytes is stored inline. A
/// longer string is stored in a separate buffer.
///
/// ```text
/// bytes   0..4     4..8     8..12          12..16
/// short   length   the string, padded with zeros
/// long    length   prefix   buffer index   offset
/// ```
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct View([u64; 2]);

/// For each length, a mask of the bits of a view that hold the length and the string's bytes. Index
/// 13 stands for all long strings, and covers the length and the prefix.
const OWN_BITS: [[u64; 2]; 14] = {
    let mut masks = [[u64::MAX, 0]; 14];
    let mut len = 0;
    while len <= View::INLINE {
        let mask = u128::MAX >> (8 * (View::INLINE - len));
        masks[len] = [mask as u64, (mask >> 64) as u64];
        len += 1;
    }
    masks
};

impl View {
    /// The length of the longest string that is stored inline.
    pub(crate) const INLINE: usize = 12;

    /// Creates a view of the `len` bytes at `start` in `buffer`. `index` is the buffer's index.
    #[inline(always)]
    pub(crate) fn new(buffer: &[u8], index: u32, start: usize, len: usize) -> Self {
        let build = |&[a, b, c, d, ref rest @ ..]: &[u8; Self::INLINE]| {
            // Use masks and a select instead of a branch, because short and long strings alternate
            // unpredictably.
            let own = OWN_BITS[len.min(Self::INLINE + 1)];
            let head = (u64::from(u32::from_le_bytes([a, b, c, d])) << 32 | len as u64) & own[0];
            let place = (start as u64) << 32 | u64::from(index);
            Self([
                head,
                select_unpredictable(len > Self::INLINE, place, u64::from_le_bytes(*rest) & own[1]),
            ])
        };
        match buffer.get(start..start + Self::INLINE).and_then(<[u8]>::first_chunk) {
            Some(bytes) => build(bytes),
            None => build(&zero_padded(buffer, start)),
        }
    }

    /// Like [`Self::new`], for a string that is known to be too long to store inline.
    #[inline(always)]
    pub(crate) fn of_long(buffer: &[u8], index: u32, start: usize, len: usize) -> Self {
        let head: u32 = bytemuck::pod_read_unaligned(&buffer[start..start + 4]);
        Self([u64::from(head) << 32 | len as u64, (start as u64) << 32 | u64::from(index)])
    }

    #[inline(always)]
    pub(crate) fn len(self) -> usize {
        self.0[0] as u32 as usize
    }

    /// Returns the raw words. The first holds the length and the string's first four bytes.
    #[inline(always)]
    pub(crate) fn words(self) -> [u64; 2] {
        self.0
    }

    /// Returns the first four bytes, zero-padded, as a big-endian number, so that numeric order
    /// matches byte order.
    #[inline(always)]
    pub(crate) fn prefix(self) -> u32 {
        ((self.0[0] >> 32) as u32).swap_bytes()
    }

    #[inline(always)]
    pub(crate) fn buffer(self) -> usize {
        self.0[1] as u32 as usize
    }

    #[inline(always)]
    pub(crate) fn offset(self) -> usize {
        (self.0[1] >> 32) as usize
    }

    /// Adds `buffers` to the buffer index of a long string. An inline view is unchanged.
    #[inline(always)]
    fn shifted(self, buffers: usize) -> Self {
        Self([self.0[0], self.0[1] + if self.len() > Self::INLINE { buffers as u64 } else { 0 }])
    }

    #[inline(always)]
    pub(crate) fn resolve<'a>(&'a self, buffers: &'a [Bytes]) -> &'a [u8] {
        match self.len() {
            len @ ..=Self::INLINE => &bytemuck::bytes_of(self)[4..4 + len],
            len => &buffers[self.buffer()][self.offset()..][..len],
        }
    }
}

/// Byte strings, stored as [`View`]s into shared buffers. The buffers are often the pages from
/// which the strings were decoded.
///
/// ```
/// let names = marquetry::types::Views::copy_of(["Oslo", "Llanfairpwllgwyngyll"])?;
/// assert_eq!(&names[1], b"Llanfairpwllgwyngyll");
/// # Ok::<(), marquetry::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
pub struct Views {
    pub(crate) views: Buffer<View>,
    pub(crate) buffers: Vec<Bytes>,
}

impl Views {
    /// Creates strings from existing views and buffers. Checks that every view is well formed and
    /// within its buffer, but copies no string.
    ///
    /// # Errors
    ///
    /// `Misuse` if a view is malformed or out of bounds.
    pub fn new(views: Buffer<View>, buffers: Vec<Bytes>) -> Result<Self> {
        let strings = Self { views, buffers };
        strings.check().map(|()| strings)
    }

    /// Makes views of the `len` strings of `width` bytes that fill `bytes`.
    pub(crate) fn of_fixed(bytes: Bytes, width: usize, len: usize) -> Self {
        let mut views = BufferMut::with_len(len);
        let buffer = &bytes[..];
        for (index, view) in views.iter_mut().enumerate() {
            *view = View::new(buffer, 0, index * width, width);
        }
        Self { views: views.freeze(), buffers: vec![bytes] }
    }

    /// Returns the length of the longest string, and the bitwise OR of all inline views.
    pub(crate) fn survey(&self) -> (usize, [u64; 2]) {
        let views = &self.views[..];
        dispatch!(_k => {
            let mut longest = 0;
            let mut bits = [0; 2];
            for view in views {
                let len = view.len() as u64;
                let if_inline = u64::from(len <= View::INLINE as u64).wrapping_neg();
                longest = longest.max(len);
                bits = [bits[0] | view.0[0] & if_inline, bits[1] | view.0[1] & if_inline];
            }
            (narrow(longest), bits)
        })
    }

    /// Returns `true` if `view` is inline, and not padded with zeros. Uses shifts instead of
    /// [`OWN_BITS`], because shifts vectorise and table lookups do not.
    #[inline(always)]
    fn is_badly_padded(view: View) -> bool {
        let len = view.len() as u64;
        let [head, tail] = view.0;
        // Shift twice, since a single shift by 64 would overflow.
        let half_of_tail = 4 * (len.clamp(4, 12) - 4);
        head >> 32 >> (8 * len.min(4)) | tail >> half_of_tail >> half_of_tail != 0
    }

    pub(crate) fn check(&self) -> Result<()> {
        let slices: Vec<&[u8]> = self.buffers.iter().map(|buffer| &buffer[..]).collect();
        let is_in_buffer = |view: &View| {
            (slices.get(view.buffer()))
                .and_then(|buffer| buffer.get(view.offset()..)?.get(..view.len()))
                .is_some_and(|bytes| bytes[..4] == bytemuck::bytes_of(view)[4..8])
        };
        // Short and long strings alternate unpredictably, so the long ones are listed first.
        let is_suspect = |view: View| (view.len() > View::INLINE) | Self::is_badly_padded(view);
        let is_valid = |view: &View| view.len() > View::INLINE && is_in_buffer(view);
        let views = &self.views[..];
        let faults = Bitmap::testing(views, is_suspect).retain(|index| !is_valid(&views[index]));
        match faults.find(true, 0, 0) {
            Some(index) => bail!(Misuse, "view {index} does not match its buffer"),
            None => Ok(()),
        }
    }

    /// Returns how many times over the long strings would fill the buffers. That exceeds 1 if strings
    /// share their bytes, as after a dictionary lookup or a join.
    pub(crate) fn sharing(&self) -> usize {
        let if_long = |view: &View| if view.len() > View::INLINE { view.len() } else { 0 };
        let stored = total(self.buffers.iter().map(|buffer| buffer.len()));
        dispatch!(_k => total(self.views.iter().map(if_long))) / stored.max(1)
    }

    pub(crate) fn tails(&self) -> Tails<'_> {
        let buffers = self.buffers.iter().chain([self.views.bytes()]);
        Tails(buffers.map(|buffer| &buffer[..]).collect())
    }

    /// Copies `strings` into new buffers.
    ///
    /// # Errors
    ///
    /// `Misuse` if a string is 2 GiB or longer.
    pub fn copy_of(strings: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Self> {
        let mut builder = ViewsBuilder::default();
        let mut buffer = Vec::new();
        for string in strings {
            let string = string.as_ref();
            ensure!(string.len() <= i32::MAX as usize, Misuse, "a value is 2 GiB or longer");
            if buffer.len() + string.len() > i32::MAX as usize {
                builder.buffers.push(std::mem::take(&mut buffer).into());
            }
            let start = buffer.len();
            buffer.extend_from_slice(string);
            let index = builder.buffers.len() as u32;
            builder.views.grow(1)[0] = View::new(&buffer, index, start, string.len());
        }
        builder.buffers.push(buffer.into());
        Ok(builder.finish())
    }

    /// Copies the views and the long strings into buffers of exactly their size.
    pub(crate) fn compacted(&self) -> Result<Self> {
        let is_long = |view: &View| view.len() > View::INLINE;
        let size = total(self.views.iter().map(|view| if is_long(view) { view.len() } else { 0 }));
        if size > i32::MAX as usize {
            return Self::copy_of(self.iter());
        }
        let mut views = self.views.to_vec();
        let mut buffer = Vec::with_capacity(size);
        for view in views.iter_mut().filter(|view| is_long(view)) {
            let offset = buffer.len() as u64;
            buffer.extend_from_slice(view.resolve(&self.buffers));
            view.0[1] = offset << 32;
        }
        Ok(Self { views: views.into(), buffers: vec![buffer.into()] })
    }

    /// Returns the number of strings.
    pub fn len(&self) -> usize {
        self.views.len()
    }

    /// Returns `true` if there are no strings.
    pub fn is_empty(&self) -> bool {
        self.views.is_empty()
    }

    /// Iterates over the strings.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> + Clone {
        self.views.iter().map(|view| view.resolve(&self.buffers))
    }

    /// Returns the views, one for each string.
    pub fn views(&self) -> &Buffer<View> {
        &self.views
    }

    /// Returns the buffers that the views point into.
    pub fn buffers(&self) -> &[Bytes] {
        &self.buffers
    }

    /// Pairs `views` with the buffers of `self`.
    ///
    /// If there are more than 16 buffers and more buffers than views, only the buffers in use are
    /// kept. Otherwise, cutting a concatenation of many batches into short slices would take
    /// quadratic time.
    pub(crate) fn with_views(&self, views: Buffer<View>) -> Self {
        if self.buffers.len() <= views.len().max(16) {
            return Self { views, buffers: self.buffers.clone() };
        }
        let mut buffers = Vec::new();
        let mut renumbered = std::collections::BTreeMap::new();
        let renumber = |&view: &View| {
            if view.len() <= View::INLINE {
                return view;
            }
            let index = *renumbered.entry(view.buffer()).or_insert_with(|| {
                buffers.push(self.buffers[view.buffer()].clone());
                buffers.len() - 1
            });
            View([view.0[0], (view.offset() as u64) << 32 | index as u64])
        };
        Self { views: views.iter().map(renumber).collect(), buffers }
    }
}

/// Finds the bytes of some [`Views`] without a branch on the kind of view. The views themselves
/// count as one more buffer, which holds the inline strings.
pub(crate) struct Tails<'a>(Vec<&'a [u8]>);

impl<'a> Tails<'a> {
    /// Returns bytes that start with the string of `view`, which is at `index`, and run on to the end
    /// of the buffer.
    #[inline(always)]
    pub(crate) fn of(&self, index: usize, view: View) -> &'a [u8] {
        let (source, start) = select_unpredictable(
            view.len() > View::INLINE,
            (view.buffer(), view.offset()),
            (self.0.len() - 1, index * size_of::<View>() + 4),
        );
        &self.0[source][start..]
    }
}

impl std::ops::Index<usize> for Views {
    type Output = [u8];

    #[inline]
    fn index(&self, index: usize) -> &[u8] {
        self.views[index].resolve(&self.buffers)
    }
}

#[derive(Debug, Default)]
pub(crate) struct ViewsBuilder {
    pub(crate) views: BufferMut<View>,
    buffers: Vec<Bytes>,
}

impl ViewsBuilder {
    /// Returns the index by which views can refer to `buffer`. Adds the buffer unless it is already
    /// the last one.
    pub(crate) fn share(&mut self, buffer: &Bytes) -> u32 {
        if !self.buffers.last().is_some_and(|last| std::ptr::eq(&**last, &**buffer)) {
            self.buffers.push(buffer.clone());
        }
        self.buffers.len() as u32 - 1
    }

    pub(crate) fn append(&mut self, other: &Views) {
        let shift = match &other.buffers[..] {
            [only] => self.share(only) as usize,
            several => {
                self.buffers.extend_from_slice(several);
                self.buffers.len() - several.len()
            }
        };
        for (slot, view) in self.views.grow(other.len()).iter_mut().zip(other.views.iter()) {
            *slot = view.shifted(shift);
        }
    }

    pub(crate) fn finish(self) -> Views {
        Views { views: self.views.freeze(), buffers: self.buffers }
    }
}
