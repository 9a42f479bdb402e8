//! Estimates the final size of a file that is being written.
//!
//! The writer measures the size by finishing a copy of the encoders. A compression ratio from
//! earlier pages would not do: a wide file may have no finished page yet, and a ratio says nothing
//! about dictionaries and bloom filters.

/// The size that the file would have had if finished at the time of the measurement.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Measurement {
    pub(super) size: u64,
    /// The size of the file's rows before encoding.
    pub(super) raw_size: u64,
}

impl Measurement {
    /// Returns the ratio of the file's size to the size before encoding.
    pub(super) fn growth(self) -> f64 {
        self.size as f64 / self.raw_size.max(1) as f64
    }

    /// Estimates the file's size once the rows take `raw_size` before encoding. Returns `None` if
    /// so many rows have been added that the estimate could be far off, should those rows not
    /// compress at all.
    pub(super) fn extrapolate(self, raw_size: u64) -> Option<u64> {
        let added = raw_size - self.raw_size;
        (added < self.size / 4).then(|| self.size + (added as f64 * self.growth()) as u64)
    }
}

/// The leaves whose chunks are finished to measure a file. Finishing even a small chunk has a fixed
/// cost, so in a wide file a few of the small leaves represent the rest.
pub(super) struct Sample {
    pub(super) leaves: Vec<usize>,
    /// For each leaf of the file, the position in `leaves` of the leaf that represents it.
    sampled_as: Vec<usize>,
}

impl Sample {
    /// Samples leaves with these encoded `sizes`. Leaves of similar size are grouped into strata,
    /// and one leaf of each stratum is sampled. A stratum of several leaves holds at most 1/128 of
    /// the leaves, and about 1/128 of the bytes.
    pub(super) fn of_leaves(sizes: &[usize]) -> Self {
        const STRATA: usize = 128;
        let most_bytes = sizes.iter().sum::<usize>() / STRATA;
        let most_leaves = sizes.len() / STRATA;
        let mut by_size = Vec::from_iter(0..sizes.len());
        by_size.sort_by_key(|&leaf| sizes[leaf]);

        let mut sample = Self { leaves: Vec::new(), sampled_as: vec![0; sizes.len()] };
        let mut rest = &by_size[..];
        while let Some(&first) = rest.first() {
            let is_alike = |&&leaf: &&usize| sizes[leaf] - sizes[first] <= sizes[first] / 8;
            let most = most_leaves.min(most_bytes / sizes[first].max(1));
            let (stratum, after) =
                rest.split_at(rest.iter().take(most).take_while(is_alike).count().max(1));
            stratum.iter().for_each(|&leaf| sample.sampled_as[leaf] = sample.leaves.len());
            // Vary the position in the stratum, to avoid bias from a repeating pattern in the
            // schema.
            sample.leaves.push(stratum[sample.leaves.len() % stratum.len()]);
            rest = after;
        }
        sample
    }

    /// Expands one value for each sampled leaf to one value for each leaf of the file.
    pub(super) fn for_all_leaves<T: Clone>(&self, sampled: Vec<T>) -> Vec<T> {
        self.sampled_as.iter().map(|&position| sampled[position].clone()).collect()
    }
}
