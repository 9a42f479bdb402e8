//! Locates the remainder of a Variant path: the values that are not in the path's typed leaf.

use crate::base::error::Result;
use crate::format::metadata::RowGroupMetaData;
use crate::format::statistics::Statistics;
use crate::format::variant::Route;
use crate::model::column::Column;
use crate::model::schema::{Field, Schema};
use crate::skip::projection::{Projected, Projection};

/// The leaves to read for the remainder of one path, and the route to its values.
#[derive(Debug)]
pub(crate) struct Remainder {
    pub(crate) route: Route,
    /// The top-level field that contains the Variant, with only the leaves that are needed. Empty
    /// if the file has no leaf that could hold a remainder.
    pub(crate) columns: Projected,
    /// The names that lead from that field to the Variant.
    inside: Vec<String>,
}

impl Remainder {
    /// Locates the remainder for a `variant` field of `schema` that is outside lists.
    pub(crate) fn new(schema: &Schema, variant: &Field, route: Route) -> Result<Self> {
        let leaves = route.untyped_leaves.iter().copied();
        let inside = schema.fields_down_to(variant).into_iter().skip(1);
        Ok(Self {
            columns: leaves.fold(Projection::new(), Projection::leaf).resolve_in(schema, None)?,
            inside: inside.map(|field| field.name().to_owned()).collect(),
            route,
        })
    }

    /// Returns `true` if the statistics of `group` show that no row has a remainder.
    pub(crate) fn is_absent_from(&self, group: RowGroupMetaData<'_>) -> bool {
        let is_all_null = |value: &Field| {
            let chunk = group.column(value.leaves().start);
            let statistics = chunk.and_then(|chunk| Statistics::of_chunk(&chunk));
            statistics.is_ok_and(|statistics| statistics.all_null().get(0))
        };
        !self.route.enters_array && self.route.value.as_ref().is_none_or(is_all_null)
    }

    /// Returns the Variant inside `top`, the column that was read for [`Self::columns`].
    pub(crate) fn variant_in<'a>(&self, top: &'a Column) -> Result<&'a Column> {
        self.inside.iter().try_fold(top, |above, name| above.field(name))
    }
}
