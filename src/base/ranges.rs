//! Merges ranges of rows or bytes, and lets a parser ask for a range of bytes.

use std::ops::Range;

/// The result of a parser that does no IO.
#[derive(Debug)]
pub(crate) enum Loading<T> {
    Ready(T),
    /// Fetch these bytes, and then call the parser again.
    Needs(Range<u64>),
}

/// Sorts `ranges`, and merges neighbours that are at most `gap` apart, unless the merged range
/// would be longer than `longest`. Empty ranges, and ranges that lie inside another, are dropped.
pub(crate) fn merge_ranges(
    ranges: impl IntoIterator<Item = Range<u64>>,
    gap: u64,
    longest: u64,
) -> Vec<Range<u64>> {
    let mut ranges: Vec<_> = ranges.into_iter().filter(|range| !range.is_empty()).collect();
    ranges.sort_unstable_by_key(|range| (range.start, std::cmp::Reverse(range.end)));
    ranges.dedup_by(|next, last| {
        let joins = next.end <= last.end
            || next.start.saturating_sub(last.end) <= gap && next.end - last.start <= longest;
        if joins {
            last.end = last.end.max(next.end);
        }
        joins
    });
    ranges
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_join_within_the_gap_and_the_length() {
        let joined = merge_ranges([107..110, 100..102, 104..106, 110..112, 115..116], 2, 10);
        assert_eq!(joined, [100..110, 110..112, 115..116]);
    }
}
