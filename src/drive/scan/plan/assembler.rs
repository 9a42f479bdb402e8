//! The hook that lets a Cargo feature build a scan's columns itself. The feature `variant` uses the
//! hook to unshred Variants and to extract paths from them.

use std::sync::Arc;

use crate::base::error::Result;
use crate::cpu::deserialize::LeafColumn;
use crate::format::metadata::RowGroupMetaData;
use crate::model::column::Column;
use crate::model::schema::Fields;
use crate::skip::projection::Projected;

/// Builds a scan's columns from decoded leaves, in place of the plain projection.
pub(crate) trait Assembler: Send + Sync {
    /// Returns every leaf that the assembler may need.
    fn reads(&self) -> &Projected;

    /// Returns the fields of the output columns.
    fn fields(&self) -> &Fields;

    /// Returns `true` if the assembler needs the definition levels of the structs above `leaf`, and
    /// not only the leaf's values.
    fn needs_struct_levels(&self, leaf: usize) -> bool;

    /// Returns how to build the columns of `group`. Statistics may show that some leaves are not
    /// needed in this row group.
    fn for_row_group(
        self: Arc<Self>,
        group: RowGroupMetaData<'_>,
        trusts_statistics: bool,
    ) -> Assembly;
}

/// How to build the columns of one row group.
pub(crate) struct Assembly {
    /// The leaves to decode, in order.
    pub(crate) leaves: Vec<usize>,
    /// Whether the output columns may take more bytes than the decoded leaves.
    pub(crate) may_grow: bool,
    pub(crate) build: Box<Build>,
}

/// Builds the columns, given the decoded leaves, the number of rows, and a function that names a
/// row for errors.
type Build =
    dyn Fn(&[LeafColumn], usize, &dyn Fn(usize) -> String) -> Result<Vec<Column>> + Send + Sync;
