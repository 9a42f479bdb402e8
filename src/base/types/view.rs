use bytemuck::{Pod, Zeroable};
use bytes::Bytes;

use super::{Buffer, BufferMut};
use crate::base::error::Result;
use crate::base::kernel::{dispatch, zero_padded};
use crate::base::sizes::narrow;

/// A byte string in Arrow's 16-byte form: its length, then either its bytes (up to twelve) or its
/// first four, a buffer's index and an offset.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct View([u64; 2]);

/// For each length up to 13, the bits of a view that hold the length and the string's own bytes.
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
    pub(crate) const INLINE: usize = 12;

    /// Views the `len` bytes at `start` in `buffer`, whose index is `index`.
    #[inline(always)]
    pub(crate) fn new(buffer: &[u8], index: u32, start: usize, len: usize) -> Self {
        let build = |&[a, b, c, d, ref rest @ ..]: &[u8; Self::INLINE]| {
            // Masks and a select, because short and long strings alternate unpredictably.
            let own = OWN_BITS[len.min(Self::INLINE + 1)];
            let head = (u64::from(u32::from_le_bytes([a, b, c, d])) << 32 | len as u64) & own[0];
            let place = (start as u64) << 32 | u64::from(index);
            Self([
                head,
                std::hint::select_unpredictable(
                    len > Self::INLINE,
                    place,
                    u64::from_le_bytes(*rest) & own[1],
                ),
            ])
        };
        match buffer.get(start..start + Self::INLINE).and_then(<[u8]>::first_chunk) {
            Some(bytes) => build(bytes),
            None => build(&zero_padded(buffer, start)),
        }
    }

    /// As [`Self::new`], for a string that is known not to fit inline.
    #[inline(always)]
    pub(crate) fn of_long(buffer: &[u8], index: u32, start: usize, len: usize) -> Self {
        let head: u32 = bytemuck::pod_read_unaligned(&buffer[start..start + 4]);
        Self([u64::from(head) << 32 | len as u64, (start as u64) << 32 | u64::from(index)])
    }

    #[inline(always)]
    pub(crate) fn len(self) -> usize {
        self.0[0] as u32 as usize
    }

    /// The length and the first four bytes, then the rest.
    #[inline(always)]
    pub(crate) fn words(self) -> [u64; 2] {
        self.0
    }

    /// The first four bytes, padded with zeros, as a number that is ordered as they are.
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

    /// The same string once `buffers` others come before its own.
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

/// Byte strings as [`View`]s into shared buffers, such as the pages that they came from.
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
    /// Takes views made elsewhere, and checks that each is well formed and within its buffer. It
    /// looks at each view, and copies no string.
    ///
    /// # Errors
    ///
    /// `Misuse` if one is not.
    pub fn new(views: Buffer<View>, buffers: Vec<Bytes>) -> Result<Self> {
        let strings = Self { views, buffers };
        strings.check().map(|()| strings)
    }

    /// The length of the longest string, and the bits that are set in any view of a short one.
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

    /// Whether all strings are short, with zeros after them. Shifts stand in for [`OWN_BITS`],
    /// since they run on vectors.
    fn are_inline_and_sound(views: &[View]) -> bool {
        dispatch!(_k => {
            let mut faults = 0;
            for view in views {
                let len = view.len() as u64;
                let [head, tail] = view.0;
                faults |= u64::from(len > View::INLINE as u64);
                faults |= head >> 32 >> (8 * len.min(4));
                let half_of_tail = 4 * (len.clamp(4, 12) - 4);
                faults |= tail >> half_of_tail >> half_of_tail;
            }
            faults == 0
        })
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.views.chunks(512).all(Self::are_inline_and_sound) {
            return Ok(());
        }
        let slices: Vec<&[u8]> = self.buffers.iter().map(|buffer| &buffer[..]).collect();
        let is_sound = |view: &View| match view.len() {
            len @ ..=View::INLINE => {
                view.0[0] & !OWN_BITS[len][0] | view.0[1] & !OWN_BITS[len][1] == 0
            }
            len => (slices.get(view.buffer()))
                .and_then(|buffer| buffer.get(view.offset()..)?.get(..len))
                .is_some_and(|bytes| bytes[..4] == bytemuck::bytes_of(view)[4..8]),
        };
        match self.views.iter().position(|view| !is_sound(view)) {
            Some(index) => bail!(Misuse, "view {index} does not match its buffer"),
            None => Ok(()),
        }
    }

    /// Copies `strings`, each of which must be under 2 GiB.
    ///
    /// # Errors
    ///
    /// `Misuse` if one is not.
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

    /// How many strings there are.
    pub fn len(&self) -> usize {
        self.views.len()
    }

    /// Whether there are no strings.
    pub fn is_empty(&self) -> bool {
        self.views.is_empty()
    }

    /// Every string in turn.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> + Clone {
        self.views.iter().map(|view| view.resolve(&self.buffers))
    }

    /// One view for each string.
    pub fn views(&self) -> &Buffer<View> {
        &self.views
    }

    /// The buffers that the views point into.
    pub fn buffers(&self) -> &[Bytes] {
        &self.buffers
    }

    /// Other views into the same buffers. If those outnumber the views, it keeps only the ones in use,
    /// or cutting a join of many batches into short slices would take quadratic time.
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
    /// The index by which views can refer to `buffer`.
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
