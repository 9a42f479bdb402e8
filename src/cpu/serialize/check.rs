//! Validates a leaf's values before any are encoded.

use crate::base::error::Result;
use crate::model::column::{Column, LeafBatch};
use crate::model::schema::{ColumnDescriptor, DataType};

/// Fails if a value does not fit the leaf's physical type or, with `checks_precision`, the leaf's
/// decimal precision.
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
    // If all dictionary entries are valid, so are all values. An invalid entry may be unused, so in
    // that case check the values themselves.
    if let Some(entries) = values.dictionary()
        && entries.len() <= values.len()
        && check(column, &entries, checks_precision).is_ok()
    {
        return Ok(());
    }
    let values = values.clone().without_keys()?;
    let beyond = values.first_beyond_precision();
    // The physical type has room for every decimal within the precision, as `ColumnEncoder::new`
    // checks. So only wide timestamps and decimals beyond the precision can fail to convert.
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
