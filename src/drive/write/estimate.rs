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

/// The leaves whose chunks are finished to measure a file. Finishing a chunk has a cost however
/// small it is, so in a wide file some of the small leaves stand for the others.
pub(super) struct Sample {
    pub(super) leaves: Vec<usize>,
    /// For each leaf of the file, the position in `leaves` of the one that stands for it.
    stand_ins: Vec<usize>,
}

impl Sample {
    /// For leaves of these encoded `sizes`. Neighbours in size form strata of at most this share of
    /// the leaves and of the bytes, and one of each stratum is finished.
    pub(super) fn of_leaves(sizes: &[usize]) -> Self {
        const STRATA: usize = 128;
        let most_bytes = sizes.iter().sum::<usize>() / STRATA;
        let most_leaves = sizes.len() / STRATA;
        let mut by_size = Vec::from_iter(0..sizes.len());
        by_size.sort_by_key(|&leaf| sizes[leaf]);

        let mut sample = Self { leaves: Vec::new(), stand_ins: vec![0; sizes.len()] };
        let mut rest = &by_size[..];
        while let Some(&first) = rest.first() {
            let is_alike = |&&leaf: &&usize| sizes[leaf] - sizes[first] <= sizes[first] / 8;
            let most = most_leaves.min(most_bytes / sizes[first].max(1));
            let (stratum, after) =
                rest.split_at(rest.iter().take(most).take_while(is_alike).count().max(1));
            stratum.iter().for_each(|&leaf| sample.stand_ins[leaf] = sample.leaves.len());
            // The place varies, so as not to fall in step with a pattern in the schema.
            sample.leaves.push(stratum[sample.leaves.len() % stratum.len()]);
            rest = after;
        }
        sample
    }

    /// From something for each sampled leaf, the same for each leaf of the file.
    pub(super) fn for_all_leaves<T: Clone>(&self, sampled: Vec<T>) -> Vec<T> {
        self.stand_ins.iter().map(|&position| sampled[position].clone()).collect()
    }
}
