//! Gives a chunk of the caller's own pages its statistics and its page index.

use super::bounds::Bounds;
use super::summary::Summary;
use super::{ColumnOptions, EncodedChunk, Sizes};
use crate::base::error::Result;
use crate::cpu::deserialize::whole_rows_in;
use crate::model::column::Column;

impl EncodedChunk {
    /// Adds chunk statistics, a column index and an offset index. `pages` has two things for each
    /// data page: a column that holds a lower and an upper bound of the page's values, and the
    /// page's number of nulls and empty lists. The values themselves serve as bounds too. If a page
    /// has a NaN, include one.
    ///
    /// The figures are not checked against the pages, and wrong ones make readers skip rows.
    ///
    /// # Errors
    ///
    /// `Misuse` if the number of pages, a type or a count does not fit the chunk. `Unsupported` if a
    /// page starts inside a row.
    pub fn with_page_statistics(
        mut self,
        pages: impl IntoIterator<Item = (Column, usize)>,
    ) -> Result<Self> {
        let column = &self.column;
        let given = Vec::from_iter(pages);
        let count = self.data_pages().count();
        ensure!(
            given.len() == count,
            Misuse,
            "{} statistics cannot fit {count} pages",
            given.len()
        );
        let mut summary = Summary::new(column, &ColumnOptions::default());
        let mut first_rows = Vec::new();
        let mut row = 0;
        for (page, (ends, nulls)) in self.data_pages().zip(given) {
            let (wanted, found) = (column.data_type(), ends.data_type());
            ensure!(wanted == found, Misuse, "the bounds of {wanted} values cannot be {found}");
            let entries = page.header().num_values();
            ensure!(nulls <= entries, Misuse, "a page of {entries} values has no {nulls} nulls");
            let mut bounds = Bounds::default();
            if nulls < entries {
                let ends = ends.validity().map_or(Ok(ends.clone()), |valid| ends.filter(valid))?;
                ensure!(!ends.is_empty(), Misuse, "a page that has values needs bounds");
                bounds.add(&ends.without_keys()?, column)?;
            }
            summary.add_page(bounds, nulls, entries - nulls, &Sizes::default());
            first_rows.push(row);
            row += match column.max_repetition_level() {
                0 => entries as u64,
                _ => whole_rows_in(&page.decompress()?)?,
            };
        }
        summary.finish(None, &mut self);
        self.first_rows = Some(first_rows);
        self.total_order = false;
        // Bounds tell neither how many NaNs there are, nor whether a value equals a bound.
        if let Some(statistics) = &mut self.statistics {
            statistics.nan_count = None;
            statistics.is_min_value_exact = Some(false);
            statistics.is_max_value_exact = Some(false);
        }
        if let Some(index) = &mut self.column_index {
            index.nan_counts = None;
        }
        Ok(self)
    }
}
