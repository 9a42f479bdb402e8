//! Estimates the final size of a file that is being written.
//!
//! The writer measures the size by finishing a copy of the encoders. A compression ratio from
//! earlier pages would not do: a wide file may have no finished page yet, and a ratio says nothing
//! about dictionaries and bloom filters.

use std::io::{self, Write};

use super::FileWriter;
use crate::base::error::Result;
use crate::base::locks::lock;
use crate::drive::write::WriteOptions;
use crate::drive::write::layout::FileLayout;

impl<W: Write> FileWriter<W> {
    /// Estimates the file's size if it were finished now: compressed, and including the indexes,
    /// bloom filters and footer.
    ///
    /// The writer measures the size by finishing a copy of the open pages and dictionaries. Later
    /// calls extrapolate, until the rows added since then take a quarter of the measured size in
    /// memory. So calls get cheaper as the file grows, and the estimate is never off by more than
    /// about a fifth.
    ///
    /// # Errors
    ///
    /// As [`Self::finish`], except that no IO is done.
    pub fn estimated_size(&self) -> Result<u64> {
        let estimate = lock(&self.last_measurement).extrapolate(self.raw_size);
        match estimate {
            Some(size) => Ok(size),
            None => Ok(self.measure()?.size),
        }
    }

    /// Measures the file's size if it were finished now. A copy of the open row group and a full
    /// footer are written to a null sink, and the earlier row groups' size is added.
    pub(crate) fn measure(&self) -> Result<Measurement> {
        self.layout.check_intact().map_err(|error| self.locate(error))?;
        let mut rest = FileLayout::new(io::sink(), None);
        let mut added = 0;
        if self.open_rows > 0 {
            let sizes = Vec::from_iter(self.encoders.iter().map(|encoder| encoder.encoded_size()));
            let sample = Sample::of_leaves(&sizes);
            let copies = sample.leaves.iter().map(|&leaf| Box::new(self.encoders[leaf].copy()));
            let chunks = sample.for_all_leaves(self.finish_chunks(copies)?);
            added = self.layout.added_by_encryption(&chunks);
            rest.for_writing().append_row_group(
                &self.schema,
                self.open_rows,
                chunks,
                &self.sort_check.keys,
            )?;
        }
        let WriteOptions { created_by, key_values, .. } = &self.options;
        rest.for_writing().finish(
            &self.schema,
            &self.total_order,
            created_by.as_deref(),
            key_values.clone(),
        )?;
        let size = self.layout.size_of_row_groups()? + rest.offset + added;
        let measurement = Measurement { size, raw_size: self.raw_size };
        *lock(&self.last_measurement) = measurement;
        Ok(measurement)
    }
}

/// The size that the file would have had if finished at the time of the measurement.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Measurement {
    pub(crate) size: u64,
    /// The size of the file's rows before encoding.
    pub(crate) raw_size: u64,
}

impl Measurement {
    /// Returns the ratio of the file's size to the size before encoding.
    pub(crate) fn growth(self) -> f64 {
        self.size as f64 / self.raw_size.max(1) as f64
    }

    /// Estimates the file's size once the rows take `raw_size` before encoding. Returns `None` if
    /// so many rows have been added that the estimate could be far off, should those rows not
    /// compress at all.
    pub(crate) fn extrapolate(self, raw_size: u64) -> Option<u64> {
        let added = raw_size - self.raw_size;
        (added < self.size / 4).then(|| self.size + (added as f64 * self.growth()) as u64)
    }
}

/// The leaves whose chunks are finished to measure a file. Finishing even a small chunk has a fixed
/// cost, so in a wide file a few of the small leaves represent the rest.
struct Sample {
    leaves: Vec<usize>,
    /// For each leaf of the file, the position in `leaves` of the leaf that represents it.
    sampled_as: Vec<usize>,
}

impl Sample {
    /// Samples leaves with these encoded `sizes`. Leaves of similar size are grouped into strata,
    /// and one leaf of each stratum is sampled. A stratum of several leaves holds at most 1/128 of
    /// the leaves, and about 1/128 of the bytes.
    fn of_leaves(sizes: &[usize]) -> Self {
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
    fn for_all_leaves<T: Clone>(&self, sampled: Vec<T>) -> Vec<T> {
        self.sampled_as.iter().map(|&position| sampled[position].clone()).collect()
    }
}
