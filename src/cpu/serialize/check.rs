//! What is wrong with a leaf's values, found before any of them is encoded.

use crate::base::error::Result;
use crate::model::column::{Column, LeafBatch};
use crate::model::schema::{ColumnDescriptor, DataType};

/// Fails if a value does not fit the leaf's storage or, if it `checks_precision`, its precision.
pub(crate) fn check_values(
    column: &ColumnDescriptor,
    batch: &LeafBatch,
    checks_precision: bool,
) -> Result<()> {
    check(column, &batch.values, checks_precision).map_err(|error| error.in_column(column.path()))
}

fn check(column: &ColumnDescriptor, values: &Column, checks_precision: bool) -> Result<()> {
    let is_wide = matches!(values.data_type(), DataType::Int96 | DataType::WideTimestamp { .. });
    if !is_wide && !matches!(values.data_type(), DataType::Decimal { .. }) {
        return Ok(());
    }
    // Sound entries make sound values. One that is not may be unused, and is no fault then.
    if let Some(entries) = values.dictionary()
        && entries.len() <= values.len()
        && check(column, &entries, checks_precision).is_ok()
    {
        return Ok(());
    }
    let values = values.clone().without_keys()?;
    let beyond = values.first_beyond_precision();
    // An encoder's storage has room for every decimal within the precision.
    if is_wide || beyond.is_some() {
        values.to_stored(column.physical_type())?;
    }
    if let Some(index) = beyond.filter(|_| checks_precision) {
        bail!(
            Misuse,
            "{} does not fit {}; ColumnOptions::check_precision(false) writes it anyway",
            values.value(index),
            values.data_type()
        );
    }
    Ok(())
}
