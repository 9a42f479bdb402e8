//! The order of reading that tightens the filter of a top-k, a `MIN` or a `MAX` soonest. No answer
//! depends on it.

use std::cmp::Ordering;

use datafusion::arrow::array::{Array, AsArray, make_comparator};
use datafusion::arrow::compute::SortOptions;
use datafusion::arrow::datatypes::UInt64Type;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::physical_expr::PhysicalSortExpr;
use datafusion::physical_expr::utils::collect_columns;
use marquetry::metadata::FileMetaData;
use marquetry::scan::Morsel;
use marquetry::schema::Field;
use marquetry::statistics::Statistics;
use marquetry_arrow::v59::{ReadOptions, statistics_to_arrow};

/// Sorts `items` by the best place that each has in any of the `orders`, which list their indices.
fn merge<T: Clone>(items: &mut [T], orders: Vec<Vec<usize>>) {
    if orders.is_empty() {
        return;
    }
    let mut placed = Vec::from_iter(items.iter().map(|item| (usize::MAX, item.clone())));
    for (place, index) in orders.into_iter().flat_map(|order| order.into_iter().enumerate()) {
        placed[index].0 = place.min(placed[index].0);
    }
    placed.sort_by_key(|(place, _)| *place);
    items.iter_mut().zip(placed).for_each(|(item, (_, next))| *item = next);
}

/// Puts first the files that are best for one of the `keys`.
pub fn sort_files(files: &mut [PartitionedFile], keys: &[PhysicalSortExpr]) {
    let orders = Vec::from_iter(keys.iter().filter_map(|key| order_of_files(files, key)));
    merge(files, orders);
}

/// Puts first the morsels that are best in one of the `rankings`.
pub fn sort_morsels(morsels: &mut [Morsel], rankings: &[Ranking]) {
    let orders = Vec::from_iter(rankings.iter().map(|ranking| ranking.order_of(morsels)));
    merge(morsels, orders);
}

/// Lists first the files whose values of `key` start earliest, and keeps the slices of each together.
fn order_of_files(files: &[PartitionedFile], key: &PhysicalSortExpr) -> Option<Vec<usize>> {
    let column = collect_columns(&key.expr).into_iter().next()?;
    let best = |file: &PartitionedFile| {
        let known = file.statistics.as_ref()?.column_statistics.get(column.index())?;
        let bound = if key.options.descending { &known.max_value } else { &known.min_value };
        let starts_with_null = key.options.nulls_first && known.null_count.get_value() > Some(&0);
        bound.get_value().filter(|_| !starts_with_null).cloned()
    };
    let mut order = Vec::from_iter(0..files.len());
    order.sort_by(|&a, &b| {
        let a = &files[a];
        let b = &files[b];
        let by_value = match (best(a), best(b)) {
            (Some(a), Some(b)) if key.options.descending => b.partial_cmp(&a),
            (a, b) => a.partial_cmp(&b),
        };
        by_value
            .unwrap_or(Ordering::Equal)
            .then_with(|| (a.path(), a.range()).cmp(&(b.path(), b.range())))
    });
    Some(order)
}

/// The order in which to read one file.
pub struct Ranking {
    /// Each row group's place in that order.
    ranks: Vec<usize>,
    /// Whether the file is known to be sorted the other way, so that its last rows are the best.
    pub is_reversed: bool,
    /// Whether the last morsels of a row group are likely to be its best.
    prefers_last: bool,
}

impl Ranking {
    /// For a sort by `leaf`.
    pub fn new(metadata: &FileMetaData, leaf: &Field, options: SortOptions) -> Option<Self> {
        // Its key may have to be awaited.
        if leaf.data_type().is_nested() || metadata.is_leaf_encrypted(leaf.leaves().start) {
            return None;
        }
        let statistics = Statistics::of_row_groups(metadata, leaf).ok()?;
        let statistics = statistics_to_arrow(&statistics, &ReadOptions::default()).ok()?;
        let ends = if options.descending {
            ["max_value", "min_value"]
        } else {
            ["min_value", "max_value"]
        };
        let best = statistics.column_by_name(ends[0])?;
        let worst = statistics.column_by_name(ends[1])?;
        let nulls = statistics.column_by_name("null_count")?.as_primitive_opt::<UInt64Type>()?;

        let unknown_last = SortOptions { nulls_first: false, ..options };
        let by_best = make_comparator(best, best, unknown_last).ok()?;
        let has_no_first_null = |group: usize| {
            !(options.nulls_first && nulls.is_valid(group) && nulls.value(group) > 0)
        };
        let mut groups = Vec::from_iter(0..best.len());
        groups
            .sort_by(|&a, &b| has_no_first_null(a).cmp(&has_no_first_null(b)).then(by_best(a, b)));
        let mut ranks = vec![0; groups.len()];
        for (rank, group) in groups.into_iter().enumerate() {
            ranks[group] = rank;
        }

        let worst_to_best = make_comparator(worst, best, unknown_last).ok()?;
        let has_seams = best.len() > 1 && best.null_count() == 0;
        let declared = metadata.row_groups().next()?.sorting_columns();
        let declared = declared.first().filter(|sorting| sorting.column == leaf.leaves().start);
        let is_reversed = match declared {
            Some(sorting) => Some(sorting.descending != options.descending),
            None if !has_seams => None,
            None if (1..best.len()).all(|next| worst_to_best(next - 1, next).is_le()) => {
                Some(false)
            }
            None => {
                (1..best.len()).all(|next| worst_to_best(next, next - 1).is_le()).then_some(true)
            }
        };
        // Values more often rise through a file than fall.
        let prefers_last = is_reversed.unwrap_or(options.descending);
        Some(Self { ranks, is_reversed: is_reversed == Some(true), prefers_last })
    }

    fn order_of(&self, morsels: &[Morsel]) -> Vec<usize> {
        let mut order = Vec::from_iter(0..morsels.len());
        order.sort_by_cached_key(|&index| {
            let morsel = &morsels[index];
            let rank = morsel.row_groups().map(|(group, _)| self.ranks[group]).min();
            (
                rank,
                if self.prefers_last { u64::MAX - morsel.first_row() } else { morsel.first_row() },
            )
        });
        order
    }
}
