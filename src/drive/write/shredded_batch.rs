//! Validates a batch and shreds it into leaves, ready for the column encoders.

use std::sync::Arc;

use crate::base::error::Result;
use crate::base::sizes::{narrow, total};
use crate::cpu::serialize::{Cursor, check_values, shred};
use crate::drive::workers::Workers;
use crate::format::variant;
use crate::model::column::{Batch, Column, LeafBatch, slot_bytes};
use crate::model::schema::{Field, Schema};

/// One leaf of the batch that is being written, with a cursor at the next row to encode.
pub(super) struct ShreddedLeaf {
    pub(super) batch: LeafBatch,
    pub(super) cursor: Cursor,
    /// The leaf's approximate size before encoding. The size is the same in every layout, so that
    /// row groups end at the same rows whatever the layout.
    pub(super) size: usize,
}

impl ShreddedLeaf {
    fn new(batch: LeafBatch) -> Self {
        let values = &batch.values;
        let size = total([
            batch.entries.saturating_mul(slot_bytes(values.data_type())),
            narrow(values.string_bytes()),
        ]);
        Self { batch, cursor: Cursor::default(), size }
    }
}

/// Shreds `batch` into leaves and validates the values, without changing the writer's state.
pub(super) fn prepare(
    batch: &Batch,
    schema: &Schema,
    checks_precision: &Arc<[bool]>,
    workers: &Arc<Workers>,
) -> Result<Vec<ShreddedLeaf>> {
    let fields = schema.fields();
    if !fields.iter().map(Field::name).eq(batch.fields().iter().map(Field::name)) {
        let names =
            |fields: &[Field]| fields.iter().map(Field::name).collect::<Vec<_>>().join(", ");
        bail!(
            Misuse,
            "the batch has the columns [{}], but the schema has [{}]",
            names(batch.fields()),
            names(fields)
        );
    }
    let schema = schema.clone();
    let checks_precision = checks_precision.clone();
    let prepare = move |(index, column): (usize, Column)| {
        let field = &schema.fields()[index];
        let column = column
            .replace_within(field, variant::shred, |row| format!("row {row} of the batch"))?
            .unwrap_or(column);
        let leaves = shred(field, &column).map_err(|error| error.in_column(field.name()))?;
        for (leaf, batch) in field.leaves().zip(&leaves) {
            check_values(&schema.columns()[leaf], batch, checks_precision[leaf])?;
        }
        Ok(Vec::from_iter(leaves.into_iter().map(ShreddedLeaf::new)))
    };
    let columns = batch.columns().iter().cloned().enumerate().collect();
    let leaves: Vec<_> = workers
        .map_if(is_worth_threads(batch.len()), columns, prepare)
        .into_iter()
        .collect::<Result<_>>()?;
    Ok(leaves.into_iter().flatten().collect())
}

/// Returns `true` if there are enough rows to use other threads. Waking a thread costs about as
/// much as encoding 1,024 rows of a few columns.
pub(super) fn is_worth_threads(rows: usize) -> bool {
    rows >= 1024
}
