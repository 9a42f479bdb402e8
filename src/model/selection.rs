//! Describes which rows to read.
//!
//! A [`RowSelection`] is a set of row numbers. An [`AccessPlan`] says, for each row group of a
//! file, whether to read all rows, no rows or a selection.

use std::ops::Range;
use std::sync::Arc;

use crate::base::error::Result;
use crate::base::ranges::merge_ranges;
use crate::base::sizes::narrow;
use crate::base::types::Bitmap;

/// A set of row numbers, held as ranges or as a bitmap. Cheap to clone.
///
/// ```
/// use marquetry::selection::RowSelection;
///
/// let rows = RowSelection::from_ranges([0..10, 90..100]).intersection(&RowSelection::from_ranges([5..95]));
/// assert_eq!(rows.ranges().collect::<Vec<_>>(), [5..10, 90..95]);
/// ```
#[derive(Debug, Clone)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(from = "Vec<Range<u64>>", into = "Vec<Range<u64>>"))]
pub struct RowSelection(Form);

#[derive(Debug, Clone)]
enum Form {
    /// Sorted, non-empty ranges that neither overlap nor touch.
    Ranges(Arc<[Range<u64>]>),
    /// Bit `i` stands for row `first + i`.
    Bits { first: u64, bits: Arc<Bitmap> },
}

impl RowSelection {
    /// Selects the rows in any of `ranges`, which may overlap and come in any order.
    pub fn from_ranges(ranges: impl IntoIterator<Item = Range<u64>>) -> Self {
        Self(Form::Ranges(merge_ranges(ranges, 0, u64::MAX).into()))
    }

    /// Selects the rows whose bits are set.
    pub fn from_bitmap(bits: Bitmap) -> Self {
        Self::from_bitmap_at(0, bits)
    }

    /// Selects the rows whose bits are set, where bit 0 stands for row `first`.
    pub(crate) fn from_bitmap_at(first: u64, bits: Bitmap) -> Self {
        Self(Form::Bits { first, bits: Arc::new(bits) })
    }

    pub(crate) fn contains(&self, row: u64) -> bool {
        self.next_from(row) == Some(row)
    }

    pub(crate) fn from_range(range: Range<u64>) -> Self {
        Self::from_ranges(std::iter::once(range))
    }

    /// Returns the number of selected rows.
    pub fn count(&self) -> u64 {
        self.count_in(0..u64::MAX)
    }

    /// Returns `true` if no row is selected.
    pub fn is_empty(&self) -> bool {
        self.next_from(0).is_none()
    }

    /// Iterates over the selected rows as sorted ranges. Adjacent rows are always in one range.
    pub fn ranges(&self) -> impl Iterator<Item = Range<u64>> + '_ {
        let ranges: Box<dyn Iterator<Item = Range<u64>>> = match &self.0 {
            Form::Ranges(ranges) => Box::new(ranges.iter().cloned()),
            Form::Bits { first, bits } => Box::new(
                bits.runs().map(move |run| first + run.start as u64..first + run.end as u64),
            ),
        };
        ranges
    }

    /// Returns the rows that are in both `self` and `other`.
    #[must_use]
    pub fn intersection(&self, other: &Self) -> Self {
        match (&self.0, &other.0) {
            (Form::Bits { first, bits }, _) => {
                let mut both = other.mask(*first..first + bits.len() as u64);
                both &= bits;
                Self(Form::Bits { first: *first, bits: Arc::new(both) })
            }
            (_, Form::Bits { .. }) => other.intersection(self),
            (Form::Ranges(ours), Form::Ranges(theirs)) => {
                Self::from_ranges(ours.iter().flat_map(|range| clipped(theirs, range.clone())))
            }
        }
    }

    /// Returns the rows that are in `self` or `other`.
    #[must_use]
    pub fn union(&self, other: &Self) -> Self {
        Self::from_ranges(self.ranges().chain(other.ranges()))
    }

    /// Returns the rows that are in `self` but not in `other`.
    #[must_use]
    pub fn difference(&self, other: &Self) -> Self {
        let mut start = 0;
        let mut gaps = Vec::new();
        for range in other.ranges() {
            gaps.push(start..range.start);
            start = range.end;
        }
        gaps.push(start..u64::MAX);
        self.intersection(&Self::from_ranges(gaps))
    }

    /// Selects `rows`, which may repeat and come in any order.
    pub(crate) fn from_rows(rows: &[u64]) -> Self {
        Self::from_ranges(rows.iter().map(|&row| row..row.saturating_add(1)))
    }

    /// Returns the selected rows within `rows`, renumbered so that row `origin` becomes row 0.
    pub(crate) fn slice(&self, rows: Range<u64>, origin: u64) -> Self {
        match &self.0 {
            Form::Ranges(ranges) => Self::from_ranges(
                clipped(ranges, rows).map(|range| range.start - origin..range.end - origin),
            ),
            Form::Bits { first, bits } => {
                let part = bit_range(*first, bits, &rows);
                let first = (first + part.start as u64).saturating_sub(origin);
                Self(Form::Bits { first, bits: Arc::new(bits.slice(part)) })
            }
        }
    }

    pub(crate) fn count_in(&self, rows: Range<u64>) -> u64 {
        match &self.0 {
            Form::Ranges(ranges) => {
                clipped(ranges, rows).map(|range| range.end - range.start).sum()
            }
            Form::Bits { first, bits } => bits.count_ones_in(bit_range(*first, bits, &rows)) as u64,
        }
    }

    /// Returns the first selected row at or after `row`.
    pub(crate) fn next_from(&self, row: u64) -> Option<u64> {
        self.nth_from(row, 0)
    }

    /// Returns the `nth` selected row (counting from zero) at or after `row`.
    pub(crate) fn nth_from(&self, row: u64, mut nth: u64) -> Option<u64> {
        match &self.0 {
            Form::Ranges(ranges) => clipped(ranges, row..u64::MAX).find_map(|range| {
                let found = (nth < range.end - range.start).then(|| range.start + nth);
                nth = nth.saturating_sub(range.end - range.start);
                found
            }),
            Form::Bits { first, bits } => {
                let from = bit_range(*first, bits, &(row..u64::MAX)).start;
                bits.find(true, from, nth.try_into().ok()?).map(|bit| first + bit as u64)
            }
        }
    }

    /// Returns the first unselected row after `row`, which must be selected.
    pub(crate) fn run_end(&self, row: u64) -> u64 {
        match &self.0 {
            Form::Ranges(ranges) => {
                clipped(ranges, row..u64::MAX).next().map_or(row, |range| range.end)
            }
            Form::Bits { first, bits } => {
                let from = bit_range(*first, bits, &(row..u64::MAX)).start;
                first + bits.find(false, from, 0).unwrap_or(bits.len()) as u64
            }
        }
    }

    /// Returns one bit for each of `rows`, set if the row is selected.
    pub(crate) fn mask(&self, rows: Range<u64>) -> Bitmap {
        let mut mask = Bitmap::filled(false, narrow(rows.end - rows.start));
        let place = |row: u64| narrow(row.saturating_sub(rows.start));
        match &self.0 {
            Form::Ranges(ranges) => {
                clipped(ranges, rows.clone())
                    .for_each(|range| mask.set_range(place(range.start)..place(range.end)));
            }
            Form::Bits { first, bits } => {
                mask.write_bytes(place(*first), bits.as_bytes(), bit_range(*first, bits, &rows))
            }
        }
        mask
    }
}

/// Returns the pieces of the sorted `ranges` that lie within `rows`.
fn clipped(ranges: &[Range<u64>], rows: Range<u64>) -> impl Iterator<Item = Range<u64>> + '_ {
    let overlapping = ranges[ranges.partition_point(|range| range.end <= rows.start)..].iter();
    overlapping
        .map(move |range| range.start.max(rows.start)..range.end.min(rows.end))
        .take_while(|range| !range.is_empty())
}

/// Converts `rows` to positions in `bits`, whose bit 0 is row `first`. Clamps to the bitmap.
fn bit_range(first: u64, bits: &Bitmap, rows: &Range<u64>) -> Range<usize> {
    let place = |row: u64| narrow(row.saturating_sub(first)).min(bits.len());
    place(rows.start)..place(rows.end)
}

impl PartialEq for RowSelection {
    fn eq(&self, other: &Self) -> bool {
        self.ranges().eq(other.ranges())
    }
}

impl Eq for RowSelection {}

impl From<Vec<Range<u64>>> for RowSelection {
    fn from(ranges: Vec<Range<u64>>) -> Self {
        Self::from_ranges(ranges)
    }
}

impl From<RowSelection> for Vec<Range<u64>> {
    fn from(selection: RowSelection) -> Self {
        selection.ranges().collect()
    }
}

/// Which rows of one row group to read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Access {
    /// Read no rows.
    Skip,
    /// Read every row.
    Scan,
    /// Read these rows, numbered from the start of the row group.
    Select(RowSelection),
}

/// Which rows of each row group to read. Rows can be removed from a plan, but never added. Get a
/// plan that reads everything from
/// [`FileMetaData::access_plan`](crate::metadata::FileMetaData::access_plan).
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AccessPlan {
    /// Each row group's row count, and which rows to read.
    row_groups: Vec<(u64, Access)>,
}

impl AccessPlan {
    pub(crate) fn new(row_counts: impl Iterator<Item = u64>) -> Self {
        Self {
            row_groups: row_counts
                .map(|rows| (rows, if rows == 0 { Access::Skip } else { Access::Scan }))
                .collect(),
        }
    }

    /// Returns how a row group is read, or [`Access::Skip`] if the file has no such row group.
    pub fn access(&self, row_group: usize) -> &Access {
        self.row_groups.get(row_group).map_or(&Access::Skip, |entry| &entry.1)
    }

    /// Iterates over the indexes of the row groups that are not skipped.
    pub fn row_groups(&self) -> impl DoubleEndedIterator<Item = usize> + '_ {
        (0..self.row_groups.len()).filter(|&index| !matches!(self.access(index), Access::Skip))
    }

    /// Returns the number of rows that the plan reads.
    pub fn count(&self) -> u64 {
        self.row_groups().map(|index| self.rows(index).count()).sum()
    }

    /// Returns the rows that the plan reads from a row group.
    pub fn rows(&self, row_group: usize) -> RowSelection {
        match self.access(row_group) {
            Access::Skip => RowSelection::from_range(0..0),
            Access::Scan => RowSelection::from_range(0..self.row_groups[row_group].0),
            Access::Select(rows) => rows.clone(),
        }
    }

    /// Skips a whole row group.
    pub fn skip(&mut self, row_group: usize) {
        self.select(row_group, &RowSelection::from_range(0..0));
    }

    /// Restricts a row group to the rows that are also in `rows`, numbered from the start of the
    /// row group.
    pub fn select(&mut self, row_group: usize, rows: &RowSelection) {
        let kept = self.rows(row_group).intersection(rows);
        if let Some((total, access)) = self.row_groups.get_mut(row_group) {
            *access = match kept.count() {
                0 => Access::Skip,
                count if count == *total => Access::Scan,
                _ => Access::Select(kept),
            };
        }
    }

    /// Restricts the plan to the rows that are also in `rows`, numbered from the start of the file.
    ///
    /// # Errors
    ///
    /// `Misuse` if `rows` selects a row past the end of the file.
    pub fn select_file_rows(&mut self, rows: &RowSelection) -> Result<()> {
        let total = self.row_groups.iter().map(|entry| entry.0).sum();
        if let Some(row) = rows.next_from(total) {
            bail!(Misuse, "row {row} is selected, but the file has only {total} rows");
        }
        let mut first = 0;
        for index in 0..self.row_groups.len() {
            let end = first + self.row_groups[index].0;
            self.select(index, &rows.slice(first..end, first));
            first = end;
        }
        Ok(())
    }

    /// Restricts the plan to the given rows of the given row groups. A row group may be listed more
    /// than once. Unlisted row groups are skipped.
    pub(crate) fn only<'a>(
        mut self,
        kept: impl Iterator<Item = (usize, &'a RowSelection)>,
    ) -> Self {
        let mut joined = std::collections::HashMap::<usize, RowSelection>::new();
        for (index, rows) in kept {
            let all =
                joined.get(&index).map_or_else(|| rows.clone(), |earlier| earlier.union(rows));
            joined.insert(index, all);
        }
        for index in 0..self.row_groups.len() {
            match joined.get(&index) {
                Some(rows) => self.select(index, rows),
                None => self.row_groups[index].1 = Access::Skip,
            }
        }
        self
    }

    /// Restricts the plan to the rows that `other` also reads.
    pub(crate) fn intersect(&mut self, other: &Self) -> Result<()> {
        let same_file = self
            .row_groups
            .iter()
            .map(|entry| entry.0)
            .eq(other.row_groups.iter().map(|entry| entry.0));
        ensure!(same_file, Misuse, "the access plan was made for another file");
        (0..self.row_groups.len()).for_each(|index| self.select(index, &other.rows(index)));
        Ok(())
    }

    /// Applies an offset and a limit: numbers the plan's rows from zero, backwards if `from_end`,
    /// and keeps the rows whose numbers are in `places`.
    pub(crate) fn keep_places(&mut self, places: Range<u64>, from_end: bool) {
        let total = self.count();
        let Range { mut start, mut end } = match from_end {
            true => total.saturating_sub(places.end)..total.saturating_sub(places.start),
            false => places,
        };
        for index in 0..self.row_groups.len() {
            let rows = self.rows(index);
            let row_at = |place| rows.nth_from(0, place).unwrap_or(u64::MAX);
            self.select(index, &RowSelection::from_range(row_at(start)..row_at(end)));
            start = start.saturating_sub(rows.count());
            end = end.saturating_sub(rows.count());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows_of(selection: &RowSelection) -> Vec<u64> {
        selection.ranges().flatten().collect()
    }

    #[test]
    fn both_forms_behave_as_sets() {
        let mut rng = fastrand::Rng::with_seed(7);
        for _ in 0..1000 {
            let [(a, a_rows), (b, b_rows)] = [(); 2].map(|()| {
                let density = rng.f32();
                let rows: Vec<u64> = (0..rng.u64(..200)).filter(|_| rng.f32() < density).collect();
                let start = rng.u64(..50);
                let selection = match rng.bool() {
                    true => RowSelection::from_ranges(rows.iter().rev().map(|&row| row..row + 1)),
                    false => {
                        RowSelection::from_bitmap((0..200).map(|row| rows.contains(&row)).collect())
                    }
                };
                (
                    selection.slice(start..300, 0),
                    rows.into_iter().filter(|&row| row >= start).collect::<Vec<_>>(),
                )
            });
            let filtered = |keep: &dyn Fn(&u64) -> bool| (0..200).filter(keep).collect::<Vec<_>>();
            assert_eq!(
                rows_of(&a.intersection(&b)),
                filtered(&|row| a_rows.contains(row) && b_rows.contains(row))
            );
            assert_eq!(
                rows_of(&a.union(&b)),
                filtered(&|row| a_rows.contains(row) || b_rows.contains(row))
            );

            let start = rng.u64(..250);
            let window = start..rng.u64(start..=250);
            let inside: Vec<u64> =
                a_rows.iter().filter(|row| window.contains(row)).map(|row| row - start).collect();
            assert_eq!(rows_of(&a.slice(window.clone(), start)), inside);
            assert_eq!(a.count_in(window.clone()), inside.len() as u64);
            assert_eq!((a.is_empty(), a == b), (a_rows.is_empty(), a_rows == b_rows));
            assert_eq!(RowSelection::from(Vec::from(a.clone())), a);
            assert_eq!(a.mask(window.clone()).len(), window.clone().count());
            assert!(a.mask(window).ones().map(|bit| bit as u64).eq(inside));
            let nth = rng.usize(..20);
            assert_eq!(
                a.nth_from(start, nth as u64),
                a_rows.into_iter().filter(|&row| row >= start).nth(nth)
            );
        }
    }

    #[test]
    fn a_plan_narrows() {
        let mut plan = AccessPlan::new([10, 0, 10, 10].into_iter());
        plan.select_file_rows(&RowSelection::from_range(5..20)).unwrap();
        let half = Access::Select(RowSelection::from_range(5..10));
        assert_eq!(
            [0, 1, 2, 3].map(|index| plan.access(index).clone()),
            [half, Access::Skip, Access::Scan, Access::Skip]
        );
        let mut both = AccessPlan::new([10, 0, 10, 10].into_iter());
        both.skip(2);
        both.intersect(&plan).unwrap();
        assert_eq!(both.count(), 5);
        assert!(both.intersect(&AccessPlan::new([10].into_iter())).is_err());
        let mut last = plan.clone();
        last.keep_places(0..12, true);
        assert_eq!((rows_of(&last.rows(0)), last.count()), (vec![8, 9], 12));
        plan.keep_places(0..7, false);
        assert_eq!((rows_of(&plan.rows(2)), plan.count()), (vec![0, 1], 7));
        assert!(plan.select_file_rows(&RowSelection::from_range(29..31)).is_err());
    }
}
