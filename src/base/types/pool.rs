//! Recycles buffers, because page faults and zeroing are more expensive than decoding.
//!
//! There is one pool for the process, not one for each thread, because a buffer is often freed on a
//! different thread from the one that allocated it.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::memory::Memory;

const ALIGNMENT: usize = 64;
/// Extra bytes after a class's size, so that a round size plus a kernel's padding does not need the
/// next size class.
const SLACK: usize = 512;
/// The bytes that each allocation has in addition to its class's size.
const EXTRA: usize = SLACK + ALIGNMENT;
const SMALLEST: usize = 256;
const LARGEST: usize = 32 << 20;
const CLASSES: usize = Class::of(LARGEST).index + 1;

static POOL: BufferPool = BufferPool::new();

/// A size class. There are four classes between one power of two and the next.
struct Class {
    index: usize,
    size: usize,
}

impl Class {
    /// Returns the smallest class that holds `bytes`.
    const fn of(bytes: usize) -> Self {
        let last = if bytes > SMALLEST { bytes - 1 } else { SMALLEST - 1 };
        let shift = last.ilog2() as usize - 2;
        let quarters = last >> shift;
        Self { index: shift * 4 + quarters, size: (quarters + 1) << shift }
    }
}

/// The process-wide pool of dropped buffers that are waiting to be reused.
///
/// The pool holds only idle memory, in buffers of up to 32 MiB. The memory that a scan is using is
/// bounded by [`Limits`](crate::Limits) instead.
///
/// ```
/// use marquetry::{ParquetFile, types::BufferPool};
///
/// let pool = BufferPool::global();
/// let scan = ParquetFile::open("testdata/trips.parquet")?.scan().threads(1);
/// scan.clone().batches()?.for_each(drop);
/// assert!(pool.idle_bytes() > 0);
///
/// pool.set_capacity(0);
/// scan.batches()?.for_each(drop);
/// assert_eq!(pool.idle_bytes(), 0);
/// # Ok::<(), marquetry::Error>(())
/// ```
pub struct BufferPool {
    /// The idle buffers of each size class, oldest first.
    idle: [Mutex<Vec<Memory>>; CLASSES],
    /// Increased before a buffer is added to `idle` and decreased after one is removed, so the
    /// count never underflows.
    idle_bytes: AtomicUsize,
    capacity: AtomicUsize,
}

impl BufferPool {
    const fn new() -> Self {
        Self {
            idle: [const { Mutex::new(Vec::new()) }; CLASSES],
            idle_bytes: AtomicUsize::new(0),
            capacity: AtomicUsize::new(64 << 20),
        }
    }

    /// Returns the pool that all files and threads share.
    pub fn global() -> &'static Self {
        &POOL
    }

    /// Returns the maximum number of idle bytes that the pool keeps. Default: 64 MiB.
    pub fn capacity(&self) -> usize {
        self.capacity.load(Relaxed)
    }

    /// Sets the maximum number of idle bytes, and frees any excess. Zero disables the pool, so that
    /// memory is allocated and zeroed for every page and batch.
    pub fn set_capacity(&self, bytes: usize) {
        self.capacity.store(bytes, Relaxed);
        while self.idle_bytes() > bytes && self.free_oldest(|count| count.div_ceil(2)) > 0 {}
    }

    /// Returns the number of idle bytes in the pool, not counting about 600 bytes of padding for
    /// each buffer.
    pub fn idle_bytes(&self) -> usize {
        self.idle_bytes.load(Relaxed)
    }

    /// Frees every idle buffer. The pool fills again as buffers are dropped.
    pub fn trim(&self) {
        self.free_oldest(|count| count);
    }

    /// Returns about how much memory a pooled buffer of `bytes` takes.
    pub(crate) fn footprint(bytes: usize) -> usize {
        if bytes > LARGEST { bytes } else { Class::of(bytes).size + EXTRA }
    }

    /// Returns memory that has at least `bytes` after alignment, reusing an idle buffer if
    /// possible. Returns `None` if the allocation fails.
    fn take(&self, bytes: usize) -> Option<Memory> {
        if bytes > LARGEST {
            return Memory::try_new(bytes.checked_add(EXTRA)?);
        }
        let class = Class::of(bytes.saturating_sub(SLACK));
        let Some(storage) = self.lock(class.index).pop() else {
            return Memory::try_new(class.size + EXTRA);
        };
        self.idle_bytes.fetch_sub(class.size, Relaxed);
        Some(storage)
    }

    fn give_back(&self, storage: Memory) {
        let Some(size) = storage.len().checked_sub(EXTRA) else { return };
        let capacity = self.capacity();
        if size > LARGEST.min(capacity) {
            return;
        }
        if self.idle_bytes.fetch_add(size, Relaxed) + size > capacity {
            // Free half of every class, so that sizes that are out of use make room for sizes in
            // use.
            self.free_oldest(|count| count.div_ceil(2));
            if self.idle_bytes() > capacity {
                self.idle_bytes.fetch_sub(size, Relaxed);
                return;
            }
        }
        self.lock(Class::of(size).index).push(storage);
    }

    /// Frees the oldest `share(count)` buffers of each class, where `count` is the number of
    /// buffers in the class. Returns the number of bytes freed.
    #[cold]
    fn free_oldest(&self, share: fn(usize) -> usize) -> usize {
        let mut total = 0;
        for class in 0..CLASSES {
            let mut idle = self.lock(class);
            let count = share(idle.len());
            let freed: usize = idle.drain(..count).map(|storage| storage.len() - EXTRA).sum();
            self.idle_bytes.fetch_sub(freed, Relaxed);
            total += freed;
        }
        total
    }

    fn lock(&self, class: usize) -> MutexGuard<'_, Vec<Memory>> {
        self.idle[class].lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for BufferPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BufferPool")
            .field("capacity", &self.capacity())
            .field("idle_bytes", &self.idle_bytes())
            .finish()
    }
}

/// Aligned bytes with arbitrary contents. A dropped block returns to the pool, unless the block is
/// too large or the pool is full.
#[derive(Debug, Default)]
pub(super) struct Block {
    storage: Memory,
    start: usize,
}

impl Block {
    /// Returns a block of at least `bytes`, or `None` if the allocation fails.
    pub(super) fn try_new(bytes: usize) -> Option<Self> {
        let storage = POOL.take(bytes)?;
        let start = storage.as_ptr().addr().wrapping_neg() % ALIGNMENT;
        Some(Self { storage, start })
    }

    #[inline]
    pub(super) fn bytes(&self) -> &[u8] {
        &self.storage[self.start..]
    }

    #[inline]
    pub(super) fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.storage[self.start..]
    }
}

impl Drop for Block {
    #[inline]
    fn drop(&mut self) {
        if !self.storage.is_empty() {
            POOL.give_back(std::mem::take(&mut self.storage));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{BufferPool, CLASSES, EXTRA};

    const SIZE: usize = 1 << 16;

    fn fill(pool: &BufferPool, count: usize) {
        let buffers = Vec::from_iter((0..count).map(|_| pool.take(SIZE).unwrap()));
        buffers.into_iter().for_each(|buffer| pool.give_back(buffer));
    }

    fn held(pool: &BufferPool) -> usize {
        let held_in = |class| pool.lock(class).iter().map(|idle| idle.len() - EXTRA).sum::<usize>();
        (0..CLASSES).map(held_in).sum()
    }

    #[test]
    fn it_can_be_capped_trimmed_and_switched_off() {
        let pool = BufferPool::new();
        fill(&pool, 16);
        assert_eq!(pool.idle_bytes(), 16 * SIZE);
        pool.set_capacity(4 * SIZE);
        assert_eq!(held(&pool), 4 * SIZE);
        pool.trim();
        assert_eq!([pool.idle_bytes(), held(&pool)], [0, 0]);
        fill(&pool, 1);
        assert_eq!(held(&pool), SIZE);
        pool.set_capacity(0);
        fill(&pool, 3);
        assert_eq!([pool.idle_bytes(), held(&pool)], [0, 0]);
    }

    #[test]
    fn it_never_holds_more_than_its_capacity() {
        let pool = BufferPool::new();
        pool.set_capacity(4 * SIZE);
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            pool.give_back(pool.take(random.usize(..6 * SIZE)).unwrap());
            assert_eq!(pool.idle_bytes(), held(&pool));
            assert!(held(&pool) <= 4 * SIZE);
        }
    }
}
