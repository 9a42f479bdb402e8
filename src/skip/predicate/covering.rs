//! What a GeoParquet file's footer key adds to the box tests of a filter.

use std::ops::Bound;

use super::box_test::BoxTest;
use super::node::Node;
use super::{Condition, Filter, Test};
use crate::base::error::Result;
use crate::format::geometry::{GeoColumn, Surface, Window};
use crate::format::metadata::FileMetaData;
use crate::model::schema::{ColumnDescriptor, DataType};

impl Filter {
    /// Tells each box test how its leaf's rings run, and its edges unless an annotation does.
    pub(crate) fn with_declared_edges(self, metadata: &FileMetaData) -> Result<Self> {
        self.map_tests(&|test| {
            let Some((old, declared)) = described(&test, metadata) else {
                return Ok(Node::Test(test));
            };
            let surface = Surface::of(test.column()).unwrap_or(declared.surface);
            let new = BoxTest { surface, is_oriented: declared.is_oriented, ..old };
            Ok(Node::Test(test.with_box(new)))
        })
    }

    /// Adds what each box test implies for its column's covering, whose pages have bounds. The
    /// result is for pruning alone.
    pub(crate) fn with_coverings(self, metadata: &FileMetaData) -> Result<Self> {
        self.map_tests(&|test| match described(&test, metadata) {
            // A geography's covering cannot hold a box that wraps, and may be that of its vertices.
            Some((
                BoxTest { window, surface: Surface::Plane, negated: false, .. },
                GeoColumn { covering: Some(covering), has_only_points, .. },
            )) => {
                Ok(Node::All(vec![Node::Test(test), meeting(window, &covering, has_only_points)?]))
            }
            _ => Ok(Node::Test(test)),
        })
    }
}

fn described(test: &Test, metadata: &FileMetaData) -> Option<(BoxTest, GeoColumn)> {
    Some((test.as_box()?, GeoColumn::of(metadata, test.column())?))
}

/// That a row's covering meets `window`.
fn meeting(
    window: Window,
    [xmin, ymin, xmax, ymax]: &[ColumnDescriptor; 4],
    has_only_points: bool,
) -> Result<Node> {
    let (west, east) = window.x;
    let (south, north) = window.y;
    let sides = vec![at_most(xmin, east)?, at_least(xmax, west)?];
    let mut in_x = if west > east { Node::Any(sides) } else { Node::All(sides) };
    if !has_only_points {
        // Some writers let a covering wrap the antimeridian, though the planar shape spans the gap.
        let wraps = Node::All(vec![at_least(xmin, 0.0)?, at_most(xmax, 0.0)?]);
        in_x = Node::Any(vec![in_x, wraps]);
    }
    Ok(Node::All(vec![in_x, at_most(ymin, north)?, at_least(ymax, south)?]))
}

// A writer may have rounded a FLOAT covering either way, so the limits are moved outwards.

fn at_most(leaf: &ColumnDescriptor, mut limit: f64) -> Result<Node> {
    if *leaf.data_type() == DataType::Float32 {
        limit = (limit as f32).next_up().into();
    }
    let condition = Condition::Range(Bound::Unbounded, Bound::Included(limit.into()));
    Test::new(leaf, leaf, &condition, false).map(Node::Test)
}

fn at_least(leaf: &ColumnDescriptor, mut limit: f64) -> Result<Node> {
    if *leaf.data_type() == DataType::Float32 {
        limit = (limit as f32).next_down().into();
    }
    let condition = Condition::Range(Bound::Included(limit.into()), Bound::Unbounded);
    Test::new(leaf, leaf, &condition, false).map(Node::Test)
}
