//! The hook through which a feature makes a scan's columns in its own way. The feature `variant` uses
//! it to unshred Variants and to extract paths from them.

use std::sync::Arc;

use crate::base::error::Result;
use crate::cpu::deserialize::LeafColumn;
use crate::format::metadata::RowGroupMetaData;
use crate::model::column::Column;
use crate::model::schema::Fields;
use crate::skip::projection::Projected;

/// Makes a scan's columns from decoded leaves, in place of its plain projection.
pub(crate) trait Assembler: Send + Sync {
    /// Every leaf that it may need.
    fn reads(&self) -> &Projected;

    /// The fields of the columns that it makes.
    fn fields(&self) -> &Fields;

    /// Whether it needs the levels of the structs above `leaf`, and not only the leaf's values.
    fn needs_struct_levels(&self, leaf: usize) -> bool;

    /// How to make the columns of `group`. Statistics may show that some leaves are not needed there.
    fn for_row_group(
        self: Arc<Self>,
        group: RowGroupMetaData<'_>,
        trusts_statistics: bool,
    ) -> Assembly;
}

/// How to make the columns of one row group.
pub(crate) struct Assembly {
    /// The leaves to decode, in order.
    pub(crate) leaves: Vec<usize>,
    /// Whether the columns may be larger than those leaves.
    pub(crate) may_grow: bool,
    pub(crate) build: Box<Build>,
}

/// Takes the decoded leaves, their number of rows, and a function that names a row for errors.
type Build =
    dyn Fn(&[LeafColumn], usize, &dyn Fn(usize) -> String) -> Result<Vec<Column>> + Send + Sync;
