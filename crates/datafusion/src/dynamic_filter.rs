//! Applying one of the engine's dynamic filters to one file. A test may keep any rows, since the
//! operator that made the filter looks at them again.

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use datafusion::arrow::datatypes::Schema;
use datafusion::common::Result;
use datafusion::common::tree_node::TreeNode;
use datafusion::physical_expr::expressions::lit;
use datafusion::physical_expr::{conjunction_opt, split_conjunction};
use datafusion::physical_plan::joins::HashTableLookupExpr;
use marquetry::Batch;
use marquetry::predicate::Predicate;
use marquetry::scan::{DynamicFilter, Scan};
use marquetry::types::Bitmap;

use crate::filters::Translation;
use crate::lookups::{self, KnownKeys};
use crate::row_filter::Inputs;
use crate::schemas::plain;
use crate::{Expr, leaves, lock};

/// The engine's expression is not worth its cost if it keeps more than this share of a batch.
const MOST_KEPT: f64 = 0.5;
/// It is then left out for this many batches.
const BATCHES_TO_SKIP: u32 = 15;
/// The most integer keys whose results are remembered, at a byte each.
const MOST_KEYS: u64 = 16 << 20;

pub struct FileDynamicFilter {
    /// The part of the filter that has a predicate.
    translated: DynamicFilter,
    inputs: Inputs,
    file_rows: u64,
    /// Whether the scan gives just the columns that the filter tests. A join's filter then only
    /// prunes, since testing rows spares no decoding, and the join looks them up again.
    gives_only_keys: bool,
    rest: Mutex<Option<Arc<Rest>>>,
    batches_to_skip: AtomicU32,
}

/// The part of a filter that has no exact predicate, such as the lookup in a join's hash table.
struct Rest {
    expr: Expr,
    known_keys: Option<KnownKeys>,
}

impl FileDynamicFilter {
    /// `columns` reads every column that the filter may come to test, and the scan gives `output`.
    pub fn new(columns: &Expr, table: &Schema, scan: &Scan, output: &Schema) -> Result<Arc<Self>> {
        let inputs = Inputs::new(columns, table, scan)?;
        Ok(Arc::new(Self {
            translated: DynamicFilter::default(),
            gives_only_keys: !output.fields().is_empty()
                && output.fields() == inputs.schema.fields(),
            inputs,
            file_rows: scan.file().metadata().num_rows(),
            rest: Mutex::default(),
            batches_to_skip: AtomicU32::new(0),
        }))
    }

    pub fn add_to(self: &Arc<Self>, scan: Scan) -> Scan {
        let test = self.clone();
        let keep = move |batch: &Batch| {
            Ok(test.run(batch).unwrap_or_else(|| Bitmap::filled(true, batch.len())))
        };
        scan.dynamic_filter(self.translated.clone())
            .filter_with(self.inputs.projection.clone(), keep)
    }

    /// Takes the latest state of the filter.
    pub fn set(
        &self,
        filter: &Expr,
        table: &Schema,
        translate: impl Fn(&Expr) -> Option<Translation>,
    ) -> Result<()> {
        // A join matches 0.0 with -0.0, but its own filter does not.
        let fields = self.inputs.schema.flattened_fields();
        let has_floats = fields.iter().any(|field| plain(field.data_type()).is_floating())
            || filter
                .exists(|part| Ok(part.data_type(table).is_ok_and(|found| found.is_floating())))?;
        let mut predicates = Vec::new();
        let mut rest = Vec::new();
        for conjunct in
            split_conjunction(filter).into_iter().filter(|conjunct| **conjunct != lit(true))
        {
            let translation = translate(conjunct);
            if !has_floats && !translation.as_ref().is_some_and(|translation| translation.is_exact)
            {
                rest.push(leaves::rebind(conjunct, &self.inputs.schema)?);
            }
            predicates.extend(translation.map(|translation| translation.predicate));
        }
        let has_lookup = filter.exists(|part| Ok(part.is::<HashTableLookupExpr>()))?;
        match predicates.into_iter().reduce(Predicate::and) {
            // These are the bounds of the join's keys, which rule out far fewer rows than the lookup.
            Some(bounds) if has_lookup => self.translated.prune_by(bounds),
            Some(predicate) => self.translated.set(predicate),
            None => {}
        }
        if has_lookup && self.gives_only_keys {
            return Ok(());
        }
        let keys = if has_lookup { self.keys_to_remember(filter) } else { None };
        *lock(&self.rest) = conjunction_opt(rest)
            .map(|expr| Arc::new(Rest { expr, known_keys: keys.map(KnownKeys::new) }));
        Ok(())
    }

    /// The range outside which no key passes a join's `filter`, if that is narrow and the key is one
    /// column of integers.
    fn keys_to_remember(&self, filter: &Expr) -> Option<RangeInclusive<i64>> {
        let keys = lookups::range_of(filter)?;
        let is_narrow =
            keys.end().abs_diff(*keys.start()) < MOST_KEYS.min(self.file_rows.saturating_mul(2));
        (self.inputs.schema.fields().len() == 1 && is_narrow).then_some(keys)
    }

    /// `None` keeps every row. An error is ignored, since the row may never reach the operator.
    fn run(&self, batch: &Batch) -> Option<Bitmap> {
        if self.batches_to_skip.try_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok() {
            return None;
        }
        let rest = lock(&self.rest).clone()?;
        let test = |batch: &Batch| {
            self.inputs.test(batch, |rows| lookups::evaluate(&rest.expr, rows)).ok()
        };
        let remembered = rest.known_keys.as_ref().and_then(|known| {
            known.test::<i64>(batch, test).or_else(|| known.test::<i32>(batch, test))
        });
        let passed = remembered.or_else(|| test(batch))?;
        if passed.count_ones() as f64 > passed.len() as f64 * MOST_KEPT {
            self.batches_to_skip.store(BATCHES_TO_SKIP, Relaxed);
        }
        Some(passed)
    }
}
