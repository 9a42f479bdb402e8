//! Recycles buffers, because page faults and zeroing cost more than decoding does.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::memory::Memory;

const ALIGNMENT: usize = 64;
/// Room past a round size, so that a kernel's overshoot does not need the next size class.
const SLACK: usize = 512;
/// What each allocation has beyond its round size.
const EXTRA: usize = SLACK + ALIGNMENT;
const SMALLEST: usize = 256;
const LARGEST: usize = 32 << 20;
const CLASSES: usize = Class::of(LARGEST).index + 1;

static POOL: BufferPool = BufferPool::new();

/// One of the round sizes in which buffers are kept. Each doubling has four.
struct Class {
    index: usize,
    size: usize,
}

impl Class {
    /// The smallest that holds `bytes`.
    const fn of(bytes: usize) -> Self {
        let last = if bytes > SMALLEST { bytes - 1 } else { SMALLEST - 1 };
        let shift = last.ilog2() as usize - 2;
        let quarters = last >> shift;
        Self { index: shift * 4 + quarters, size: (quarters + 1) << shift }
    }
}

/// The process's store of buffers that were dropped and wait to be used again. It holds only idle
/// memory, in buffers of up to 32 MiB: what a scan has in use is bounded by
/// [`Limits`](crate::Limits).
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
    /// For each class, the oldest first.
    idle: [Mutex<Vec<Memory>>; CLASSES],
    /// A buffer is counted before it joins its class, and until after it has left.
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

    /// The pool that all files and threads share.
    pub fn global() -> &'static Self {
        &POOL
    }

    /// The most bytes that it keeps idle. Default: 64 MiB.
    pub fn capacity(&self) -> usize {
        self.capacity.load(Relaxed)
    }

    /// Keeps at most `bytes` idle from now on, and frees the excess. Zero switches it off, after
    /// which each page and batch is allocated and zeroed afresh.
    pub fn set_capacity(&self, bytes: usize) {
        self.capacity.store(bytes, Relaxed);
        while self.idle_bytes() > bytes && self.free_oldest(|count| count.div_ceil(2)) > 0 {}
    }

    /// The bytes that it keeps now, leaving out about 600 of padding for each buffer.
    pub fn idle_bytes(&self) -> usize {
        self.idle_bytes.load(Relaxed)
    }

    /// Hands every idle buffer back to the system. The pool fills again as buffers are dropped.
    pub fn trim(&self) {
        self.free_oldest(|count| count);
    }

    /// At least `bytes` after aligning, or `None` if the system refuses them.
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
            // Half of every class, so that sizes no longer in use give way to those that are.
            self.free_oldest(|count| count.div_ceil(2));
            if self.idle_bytes() > capacity {
                self.idle_bytes.fetch_sub(size, Relaxed);
                return;
            }
        }
        self.lock(Class::of(size).index).push(storage);
    }

    /// Frees a share of each class, given how many buffers it has. Returns the bytes freed.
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

/// Aligned bytes with arbitrary contents. It goes back to the pool when dropped, if the pool keeps
/// its size.
#[derive(Debug, Default)]
pub(super) struct Block {
    storage: Memory,
    start: usize,
}

impl Block {
    /// At least `bytes`, or `None` if the system refuses them.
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
