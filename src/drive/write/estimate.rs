//! How large a file that is being written will be.

/// What a file would have taken, had it ended at some point.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Measurement {
    pub(super) size: u64,
    /// What its rows took before they were encoded.
    pub(super) raw_size: u64,
}

impl Measurement {
    /// The bytes of file for each byte of rows.
    pub(super) fn growth(self) -> f64 {
        self.size as f64 / self.raw_size.max(1) as f64
    }

    /// The size once the rows take `raw_size`. `None` if that could be far off, were the added rows
    /// not to compress at all.
    pub(super) fn extrapolate(self, raw_size: u64) -> Option<u64> {
        let added = raw_size - self.raw_size;
        (added < self.size / 4).then(|| self.size + (added as f64 * self.growth()) as u64)
    }
}
