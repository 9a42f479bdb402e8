//! Typed buffers: the shared, immutable `Buffer`, and the growable `BufferMut` that builds one.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Range};
use std::sync::LazyLock;

use bytemuck::Pod;
use bytes::Bytes;

use super::pool::Block;
use crate::base::error::{Error, Result};

/// A shared, immutable slice of plain values. Cloning a buffer does not copy the values.
///
/// ```
/// let buffer = marquetry::types::Buffer::from(vec![1, 2, 3]);
/// assert_eq!(buffer[1..], [2, 3]);
/// ```
#[derive(Clone)]
pub struct Buffer<T> {
    bytes: Bytes,
    element: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    /// Reinterprets `bytes` as little-endian values. Copies only if `bytes` is not aligned for `T`.
    /// Any bytes after the last whole value are dropped.
    pub fn from_bytes(mut bytes: Bytes) -> Self {
        bytes.truncate(bytes.len().checked_div(size_of::<T>()).unwrap_or(0) * size_of::<T>());
        if !bytes.is_empty() && !bytes.as_ptr().cast::<T>().is_aligned() {
            bytes = BufferMut::copy_of(&bytes).into_bytes();
        }
        Self { bytes, element: PhantomData }
    }

    /// Returns the underlying bytes.
    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    pub(crate) fn into_bytes(self) -> Bytes {
        self.bytes
    }

    pub(crate) fn slice(&self, range: Range<usize>) -> Self {
        let bytes = self.bytes.slice(range.start * size_of::<T>()..range.end * size_of::<T>());
        Self { bytes, element: PhantomData }
    }
}

impl<T: Pod + Send> Buffer<T> {
    /// Returns `len` zeros. Small buffers share one static block, so nothing is written. Large
    /// buffers bypass the pool, because fresh zeroed pages use no physical memory until written.
    pub(crate) fn try_zeroed(len: usize) -> Result<Self> {
        static SHARED: LazyLock<Vec<u128>> = LazyLock::new(|| vec![0; 16 << 10]);
        let shared: &[u8] = bytemuck::cast_slice(&SHARED);
        if let Some(zeros) = shared.get(..len.saturating_mul(size_of::<T>())) {
            return Ok(Self { bytes: Bytes::from_static(zeros), element: PhantomData });
        }
        let zeros = bytemuck::allocation::try_zeroed_vec(len);
        zeros.map(Self::from).map_err(|()| out_of_memory(len.saturating_mul(size_of::<T>())))
    }
}

/// Returns `size` zero bytes, aligned for any type.
pub(crate) fn try_zeros(size: usize) -> Result<Bytes> {
    let words = Buffer::<u128>::try_zeroed(size.div_ceil(size_of::<u128>()))?;
    Ok(words.bytes.slice(..size))
}

impl<T: Pod> Deref for Buffer<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // Only an empty buffer can be misaligned.
        bytemuck::try_cast_slice(&self.bytes).unwrap_or_default()
    }
}

impl<T: Pod> std::borrow::Borrow<[T]> for Buffer<T> {
    fn borrow(&self) -> &[T] {
        self
    }
}

impl<T> Default for Buffer<T> {
    fn default() -> Self {
        Self { bytes: Bytes::new(), element: PhantomData }
    }
}

impl<T: Pod + Send> From<Vec<T>> for Buffer<T> {
    fn from(values: Vec<T>) -> Self {
        struct Owner<T>(Vec<T>);
        impl<T: Pod> AsRef<[u8]> for Owner<T> {
            fn as_ref(&self) -> &[u8] {
                bytemuck::cast_slice(&self.0)
            }
        }
        Self { bytes: Bytes::from_owner(Owner(values)), element: PhantomData }
    }
}

impl<T: Pod + Send> FromIterator<T> for Buffer<T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        Vec::from_iter(values).into()
    }
}

impl<T: Pod + fmt::Debug> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.deref().fmt(f)
    }
}

/// A growable slice in pooled memory. New elements are not zeroed: until written, they hold
/// whatever the memory's last user left there.
#[derive(Debug)]
pub(crate) struct BufferMut<T> {
    block: Block,
    len: usize,
    element: PhantomData<T>,
}

impl<T> Default for BufferMut<T> {
    fn default() -> Self {
        Self { block: Block::default(), len: 0, element: PhantomData }
    }
}

impl<T: Pod + Send> BufferMut<T> {
    /// The number of bytes past the end that [`Self::grow_padded`] exposes, for kernels that store
    /// whole vectors.
    const PADDING: usize = 128;

    /// Allocates `len` elements, and panics if the allocation fails. Use this only when `len`
    /// derives from data that is already in memory.
    pub(crate) fn with_len(len: usize) -> Self {
        Self::try_with_len(len).unwrap_or_else(|error| panic_with(&error))
    }

    /// Allocates `len` elements, or fails with a `Limit` error. Use this when `len` comes from a
    /// file, and so may be false.
    pub(crate) fn try_with_len(len: usize) -> Result<Self> {
        let bytes = len.saturating_mul(size_of::<T>());
        match Block::try_new(bytes.saturating_add(Self::PADDING)) {
            Some(block) => Ok(Self { block, len, element: PhantomData }),
            None => Err(out_of_memory(bytes)),
        }
    }

    pub(crate) fn copy_of(values: &[T]) -> Self {
        let mut copy = Self::with_len(values.len());
        copy.copy_from_slice(values);
        copy
    }

    #[inline]
    pub(crate) fn reserve(&mut self, more: usize) {
        if (self.len + more) * size_of::<T>() + Self::PADDING > self.block.bytes().len() {
            self.reallocate(more);
        }
    }

    /// Like [`Self::reserve`], but returns an error if the allocation fails. Use this when `more`
    /// comes from a file.
    #[inline]
    pub(crate) fn try_reserve(&mut self, more: usize) -> Result<()> {
        let bytes = self.len.saturating_add(more).saturating_mul(size_of::<T>());
        if bytes.saturating_add(Self::PADDING) > self.block.bytes().len() {
            self.try_reallocate(more)?;
        }
        Ok(())
    }

    #[inline(never)]
    fn reallocate(&mut self, more: usize) {
        self.try_reallocate(more).unwrap_or_else(|error| panic_with(&error));
    }

    #[inline(never)]
    fn try_reallocate(&mut self, more: usize) -> Result<()> {
        let mut larger = Self::try_with_len(self.len.saturating_add(more).max(self.len * 2))?;
        larger[..self.len].copy_from_slice(self);
        self.block = larger.block;
        Ok(())
    }

    /// Appends `more` elements, and returns the new elements for the caller to fill.
    #[inline]
    pub(crate) fn grow(&mut self, more: usize) -> &mut [T] {
        &mut self.grow_padded(more)[..more]
    }

    /// Like [`Self::grow`], but the returned slice continues into padding that the caller may
    /// overwrite.
    #[inline]
    pub(crate) fn grow_padded(&mut self, more: usize) -> &mut [T] {
        self.reserve(more);
        let start = self.len * size_of::<T>();
        self.len += more;
        let bytes = (more + Self::PADDING / size_of::<T>()) * size_of::<T>();
        bytemuck::cast_slice_mut(&mut self.block.bytes_mut()[start..start + bytes])
    }

    #[inline]
    pub(crate) fn extend_from_slice(&mut self, values: &[T]) {
        self.grow(values.len()).copy_from_slice(values);
    }

    pub(crate) fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    pub(crate) fn into_bytes(self) -> Bytes {
        Bytes::from_owner(self)
    }

    pub(crate) fn freeze(self) -> Buffer<T> {
        Buffer { bytes: self.into_bytes(), element: PhantomData }
    }
}

#[cold]
fn out_of_memory(bytes: usize) -> Error {
    error!(Limit, "{bytes} bytes of memory could not be allocated")
}

#[cold]
fn panic_with(error: &Error) -> ! {
    panic!("{error}")
}

impl<T: Pod + Send> Clone for BufferMut<T> {
    fn clone(&self) -> Self {
        Self::copy_of(self)
    }
}

impl<T> AsRef<[u8]> for BufferMut<T> {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        &self.block.bytes()[..self.len * size_of::<T>()]
    }
}

impl<T: Pod> Deref for BufferMut<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        bytemuck::try_cast_slice(self.as_ref()).unwrap_or_default()
    }
}

impl<T: Pod> DerefMut for BufferMut<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        let bytes = &mut self.block.bytes_mut()[..self.len * size_of::<T>()];
        bytemuck::try_cast_slice_mut(bytes).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::BufferMut;
    use crate::base::error::ErrorKind;

    #[test]
    fn a_refused_allocation_is_an_error() {
        let error = BufferMut::<u64>::try_with_len(usize::MAX / 9).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Limit);
        assert!(error.to_string().starts_with(&format!("{} bytes", usize::MAX / 9 * 8)));

        let mut buffer = BufferMut::copy_of(&[1u64, 2]);
        assert!(buffer.try_reserve(usize::MAX).is_err());
        buffer.try_reserve(1000).unwrap();
        assert_eq!(*buffer, [1, 2]);
    }

    #[test]
    fn a_buffer_grows_past_the_sizes_that_are_pooled() {
        let mut buffer = BufferMut::copy_of(&[1u128, 2]);
        let more = (33 << 20) / size_of::<u128>();
        buffer.grow(more)[more - 1] = 3;
        let buffer = buffer.freeze();
        assert_eq!(buffer.len(), more + 2);
        assert_eq!([buffer[0], buffer[1], buffer[more + 1]], [1, 2, 3]);
    }
}
