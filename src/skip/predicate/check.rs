//! The hook for tests that no set of ranges can express.

use std::fmt;
use std::panic::RefUnwindSafe;
use std::sync::Arc;

use super::node::Node;
use crate::base::error::Result;
use crate::base::types::Bitmap;
use crate::format::metadata::{ColumnChunkMetaData, FileMetaData};
use crate::model::column::Column;
use crate::model::schema::ColumnDescriptor;

/// A test of values that no set of ranges can express, such as a `LIKE` pattern. This is also where
/// the features `geometry` and `variant` plug their tests in.
pub(super) trait Check: fmt::Debug + Send + Sync + RefUnwindSafe {
    /// Returns a bit for each slot of a flat column, set if the slot passes. The bits of null slots
    /// are ignored.
    fn evaluate(&self, column: &Column) -> Result<Bitmap>;

    /// Returns `true` if a value of `chunk` may pass, judging by statistics other than min/max.
    fn may_match(&self, _chunk: &ColumnChunkMetaData) -> bool {
        true
    }

    /// Returns `true` if every pruner should first try to rule this check out by the footer's
    /// statistics. See `Test::is_ruled_out_in`.
    fn always_uses_statistics(&self) -> bool {
        false
    }

    /// Returns a replacement for this check, if the footer's key-value metadata says more about
    /// `leaf`.
    fn for_file(&self, _leaf: &ColumnDescriptor, _file: &FileMetaData) -> Option<Arc<dyn Check>> {
        None
    }

    /// Returns a filter on other columns that this check implies: any row that passes the check on
    /// `leaf` also passes the filter.
    fn implied(&self, _leaf: &ColumnDescriptor, _file: &FileMetaData) -> Result<Option<Node>> {
        Ok(None)
    }
}

/// A condition that becomes a [`Check`] once its leaf is known.
pub(super) trait CustomCondition: fmt::Debug + Send + Sync + RefUnwindSafe {
    fn bind(&self, leaf: &ColumnDescriptor, negated: bool) -> Result<Arc<dyn Check>>;
}
