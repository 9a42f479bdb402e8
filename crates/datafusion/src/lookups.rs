//! Quick ways to test keys against the filter of a hash join.
//!
//! Such a filter is `key >= min AND key <= max AND lookup(key)`. A partitioned join has one for each
//! partition, under a `CASE` on the hash of the key.

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use datafusion::arrow::array::{AsArray, BooleanBufferBuilder, RecordBatch, UInt32Array};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::compute::take_record_batch;
use datafusion::arrow::datatypes::UInt64Type;
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{self, BinaryExpr, CaseExpr, lit};
use datafusion::physical_expr::split_conjunction;
use marquetry::column::Native;
use marquetry::types::Bitmap;
use marquetry::{Batch, Column};

use crate::operands::{constant, results_of};
use crate::{Expr, row_filter};

/// Which rows may pass `filter`. The engine's `CASE` takes several times as long as the lookups.
pub fn evaluate(filter: &Expr, batch: &RecordBatch) -> Result<BooleanBuffer> {
    let Some((route, lookups)) = filter.downcast_ref().and_then(partitions_of) else {
        return row_filter::evaluate(filter, batch);
    };
    let partitions = route.evaluate(batch)?.into_array(batch.num_rows())?;
    let Some(partitions) = partitions.as_primitive_opt::<UInt64Type>() else {
        return row_filter::evaluate(filter, batch);
    };
    let mut rows_of = vec![Vec::new(); lookups.len()];
    for (row, &partition) in (0..).zip(partitions.values()) {
        if let Some(rows) = rows_of.get_mut(partition as usize) {
            rows.push(row);
        }
    }
    let mut passed = BooleanBufferBuilder::new(batch.num_rows());
    passed.append_n(batch.num_rows(), false);
    for (rows, lookup) in rows_of.into_iter().zip(lookups) {
        let Some(lookup) = lookup else { continue };
        let rows = UInt32Array::from(rows);
        for found in row_filter::evaluate(lookup, &take_record_batch(batch, &rows)?)?.set_indices()
        {
            passed.set_bit(rows.value(found) as usize, true);
        }
    }
    Ok(passed.finish())
}

/// The expression that gives a row's partition, and the lookup of each partition that has keys.
fn partitions_of(case: &CaseExpr) -> Option<(&Expr, Vec<Option<&Expr>>)> {
    if *case.else_expr()? != lit(false) {
        return None;
    }
    let mut lookups = Vec::new();
    for (partition, filter) in case.when_then_expr() {
        let &ScalarValue::UInt64(Some(partition @ ..0x1_0000)) = constant(partition)? else {
            return None;
        };
        lookups.resize(lookups.len().max(partition as usize + 1), None);
        lookups[partition as usize] = split_conjunction(filter).pop();
    }
    Some((case.expr()?, lookups))
}

/// The integers of one column that `filter` may pass, going by its bounds on that column.
pub fn range_of(filter: &Expr) -> Option<RangeInclusive<i64>> {
    if let Some(case) = filter.downcast_ref::<CaseExpr>() {
        let results = results_of(case);
        let ranges: Vec<_> =
            results.filter(|result| **result != lit(false)).map(range_of).collect::<Option<_>>()?;
        return ranges.into_iter().reduce(|a, b| *a.start().min(b.start())..=*a.end().max(b.end()));
    }
    let bound = |operator| {
        let bounds = split_conjunction(filter)
            .into_iter()
            .filter_map(|part| part.downcast_ref::<BinaryExpr>());
        let mut bounds = bounds
            .filter(|bound| *bound.op() == operator && bound.left().is::<expressions::Column>());
        match constant(bounds.next()?.right())? {
            ScalarValue::Int32(value) => value.map(i64::from),
            ScalarValue::Int64(value) => *value,
            _ => None,
        }
    };
    Some(bound(Operator::GtEq)?..=bound(Operator::LtEq)?)
}

/// The result for each integer key that has been looked up, which is far quicker to find again here
/// than in the engine's hash table.
pub struct KnownKeys {
    first: i64,
    /// One for each key, and a last one for all the keys that are out of range.
    states: Vec<AtomicU8>,
}

const UNKNOWN: u8 = 0;
const PASSES: u8 = 1;
const FAILS: u8 = 2;

impl KnownKeys {
    /// Only these `keys` may pass.
    pub fn new(keys: RangeInclusive<i64>) -> Self {
        let len = keys.end().abs_diff(*keys.start()) as usize + 1;
        let states = Vec::from_iter((0..=len).map(|_| AtomicU8::new(UNKNOWN)));
        states[len].store(FAILS, Relaxed);
        Self { first: *keys.start(), states }
    }

    /// `None` if the keys are not of type `T`, or one is null. `look_up` gets the new keys.
    pub fn test<T>(
        &self,
        batch: &Batch,
        look_up: impl Fn(&Batch) -> Option<Bitmap>,
    ) -> Option<Bitmap>
    where
        T: Native + Into<i64>,
        Column: From<Vec<T>>,
    {
        let keys = batch.columns().first()?.values::<T>().ok()?;
        let states = &self.states[..];
        let last = states.len().checked_sub(1)?;
        let state_of = |key: T| &states[(key.into().wrapping_sub(self.first) as usize).min(last)];
        let load = || Vec::from_iter(keys.iter().map(|&key| state_of(key).load(Relaxed)));
        let mut found = load();
        if found.contains(&UNKNOWN) {
            // No branch: in sorted keys, whether the next is new cannot be predicted.
            let mut new_keys = keys.to_vec();
            let mut count = 0;
            for (row, &key) in keys.iter().enumerate() {
                let is_repeat = key.into() == keys[row.saturating_sub(1)].into() && row > 0;
                new_keys[count] = key;
                count += usize::from((found[row] == UNKNOWN) & !is_repeat);
            }
            new_keys.truncate(count);
            let passed =
                look_up(&Batch::new(batch.fields().clone(), vec![new_keys.clone().into()]).ok()?)?;
            for (&key, passes) in new_keys.iter().zip(passed.iter()) {
                state_of(key).store(if passes { PASSES } else { FAILS }, Relaxed);
            }
            found = load();
        }
        let passed = BooleanBuffer::collect_bool(found.len(), |row| found[row] != FAILS);
        Some(Bitmap::from_bytes(passed.values(), 0..passed.len()))
    }
}
