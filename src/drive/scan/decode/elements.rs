//! Evaluates a test of the elements of lists and maps, on the bitmaps of the leaves' levels.

use crate::base::error::{Error, Result};
use crate::base::types::Bitmap;
use crate::cpu::deserialize::{List, Shape, shapes_of};
use crate::model::column::{Column, LeafBatch};
use crate::model::schema::ColumnDescriptor;
use crate::skip::predicate::{Element, ElementTest, Fold, Test};

/// Returns a bit for each row, set if the row passes `test`. `batch_of` returns a decoded leaf by
/// its index, and `evaluate` tests a leaf's non-null values.
pub(super) fn rows_passing<'a>(
    test: &ElementTest,
    batch_of: impl Fn(usize) -> &'a LeafBatch,
    mut evaluate: impl FnMut(&Test, &Column) -> Result<Bitmap>,
) -> Result<Bitmap> {
    let shapes_in = |leaf: &ColumnDescriptor| {
        let batch = batch_of(leaf.index());
        shapes_of(leaf, batch.entries, &batch.repetition, &batch.definition)
            .map_err(|error| error.in_column(leaf.path()))
    };
    let mut slots_passing = |test: &Test, shapes: &[Shape]| {
        let passed = evaluate(test, &batch_of(test.column().index()).values)
            .map_err(|error| error.in_column(test.column().path()))?;
        Ok::<_, Error>(with_nulls(passed, &shapes[shapes.len() - 1], test.accepts_null()))
    };
    let shapes = shapes_in(&test.leaf)?;
    let mut passed = match &test.element {
        Element::Value(value) => slots_passing(value, &shapes)?,
        &Element::Presence { layer, if_present, if_null } => {
            let shape = &shapes[layer];
            let present = shape.validity.as_ref().map_or(shape.len, Bitmap::count_ones);
            with_nulls(Bitmap::filled(if_present, present), shape, if_null)
        }
    };
    let lists =
        shapes.iter().enumerate().filter_map(|(at, shape)| Some((at, shape.list.as_ref()?)));
    for (fold, (layer, list)) in test.folds.iter().zip(Vec::from_iter(lists)).rev() {
        passed = match fold {
            Fold::Any { negated: false } => any_item(&passed, list),
            Fold::Any { negated: true } => {
                let mut none = !any_item(&passed, list);
                shapes[layer].validity.iter().for_each(|valid| none &= valid);
                none
            }
            Fold::Key { key, if_missing } => {
                let key_shapes = shapes_in(key.column())?;
                if key_shapes[..=layer] != shapes[..=layer] {
                    let error = error!(Corrupt, "the levels of the map's keys and values disagree");
                    return Err(error.in_column(key.column().path()));
                }
                under_key(passed, slots_passing(key, &key_shapes)?, list, *if_missing)
            }
        };
    }
    Ok(passed)
}

/// Spreads the results for the non-null slots of `shape` over all its slots.
fn with_nulls(passed: Bitmap, shape: &Shape, if_null: bool) -> Bitmap {
    let Some(valid) = &shape.validity else { return passed };
    let mut passed = passed.spread(valid);
    if if_null {
        passed |= &!valid.clone();
    }
    passed
}

/// Returns a bit for each list, set if the bit of any of the list's `items` is set.
fn any_item(items: &Bitmap, list: &List) -> Bitmap {
    items.spread(&list.items).any_in_runs(&list.starts)
}

/// Returns, for each map, the bit of `passed` at the last entry that `is_key` marks.
fn under_key(mut passed: Bitmap, mut is_key: Bitmap, map: &List, if_missing: bool) -> Bitmap {
    let has_key = any_item(&is_key, map);
    if has_key.count_ones() < is_key.count_ones() {
        let found = is_key.spread(&map.items);
        let is_last = |at: usize| {
            let next = found.find(true, at + 1, 0);
            next.is_none_or(|next| map.starts.count_ones_in(at + 1..next + 1) > 0)
        };
        is_key = found.clone().retain(is_last).filter(&map.items);
    }
    passed &= &is_key;
    let mut passed = any_item(&passed, map);
    if if_missing {
        passed |= &!has_key;
    }
    passed
}
