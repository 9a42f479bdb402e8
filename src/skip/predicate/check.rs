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
    /// Which slots of a flat column pass. The result for a null is ignored.
    fn evaluate(&self, column: &Column) -> Result<Bitmap>;

    /// Whether a value of `chunk` may pass, by statistics other than the minimum and maximum.
    fn may_match(&self, _chunk: &ColumnChunkMetaData) -> bool {
        true
    }

    /// Whether every pruner should apply the footer's statistics to it. See `Test::is_moot_in`.
    fn always_uses_statistics(&self) -> bool {
        false
    }

    /// A replacement for it, if the footer's keys say more about `leaf`.
    fn for_file(&self, _leaf: &ColumnDescriptor, _file: &FileMetaData) -> Option<Arc<dyn Check>> {
        None
    }

    /// A filter on other columns that every row passes whose value in `leaf` passes.
    fn implied(&self, _leaf: &ColumnDescriptor, _file: &FileMetaData) -> Result<Option<Node>> {
        Ok(None)
    }
}

/// A condition that becomes a [`Check`] once its leaf is known.
pub(super) trait CustomCondition: fmt::Debug + Send + Sync + RefUnwindSafe {
    fn bind(&self, leaf: &ColumnDescriptor, negated: bool) -> Result<Arc<dyn Check>>;
}
