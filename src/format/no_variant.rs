//! Stands in for the module `variant` when its Cargo feature is off.

use crate::base::error::Result;
use crate::model::column::Column;
use crate::model::schema::Field;

/// No path can be made.
#[derive(Debug, Clone)]
pub(crate) enum VariantPath {}

/// Leaves every column as it is.
pub(crate) fn shred(_: &Field, _: &Column) -> Result<Option<Column>> {
    Ok(None)
}
