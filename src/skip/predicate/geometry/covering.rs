//! Filters on a GeoParquet covering: four columns that hold each row's bounding box.

use std::ops::Bound;

use crate::base::error::Result;
use crate::format::geometry::Window;
use crate::model::schema::{ColumnDescriptor, DataType};
use crate::skip::predicate::node::Node;
use crate::skip::predicate::{Condition, Test};

/// Builds a filter that passes the rows whose covering box may intersect `window`.
pub(super) fn covering_meets(
    window: Window,
    [xmin, ymin, xmax, ymax]: &[ColumnDescriptor; 4],
    has_only_points: bool,
) -> Result<Node> {
    let (west, east) = window.x;
    let (south, north) = window.y;
    let sides = vec![at_most(xmin, east)?, at_least(xmax, west)?];
    let mut in_x = if west > east { Node::Any(sides) } else { Node::All(sides) };
    if !has_only_points {
        // Some writers let a covering wrap around the antimeridian, though the planar geometry
        // spans the gap. Keep any row whose box may be of that kind.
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
