//! A stub that replaces the `variant` module when its Cargo feature is off.

use crate::base::error::Result;
use crate::model::column::Column;
use crate::model::schema::Field;

/// An empty enum, since a Variant path cannot be built without the feature.
#[derive(Debug, Clone)]
pub(crate) enum VariantPath {}

/// Always returns `None`, which means that the column is written unchanged.
pub(crate) fn shred(_: &Field, _: &Column) -> Result<Option<Column>> {
    Ok(None)
}
