//! The box of a query, held against values and against the boxes of chunks.

use super::Geometry;
use super::sphere::{ELLIPSOID_STRETCH, Region};
use crate::format::metadata::BoundingBox;
use crate::model::schema::{ColumnDescriptor, EdgeAlgorithm, LogicalType};

/// What a column's edges run on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Surface {
    Plane,
    Sphere,
    Ellipsoid,
}

impl Surface {
    /// `None` unless the leaf is annotated as shapes.
    pub(crate) fn of(column: &ColumnDescriptor) -> Option<Self> {
        match column.field().logical_type().filter(|_| !column.has_ignored_annotation())? {
            LogicalType::Geometry { .. } => Some(Self::Plane),
            LogicalType::Geography { algorithm: None | Some(EdgeAlgorithm(0)), .. } => {
                Some(Self::Sphere)
            }
            LogicalType::Geography { .. } => Some(Self::Ellipsoid),
            _ => None,
        }
    }
}

/// The least and greatest X and Y, edges included. A least X above the greatest wraps.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Window {
    pub(crate) x: (f64, f64),
    pub(crate) y: (f64, f64),
}

impl Window {
    pub(crate) fn meets(self, bounds: BoundingBox, surface: Surface) -> bool {
        if surface != Surface::Plane {
            return self.region().meets(Region::new(bounds.x, bounds.y));
        }
        let meets_in_x = |own| stretches(bounds.x).any(|other| overlap(own, other));
        overlap(self.y, bounds.y) && stretches(self.x).any(meets_in_x)
    }

    /// Whether the shape's own box meets it. Off the plane, it may also say so of a near miss.
    pub(crate) fn may_meet(
        self,
        shape: &Geometry<'_>,
        surface: Surface,
        is_oriented: bool,
    ) -> bool {
        let stretch = match surface {
            Surface::Plane => return self.must_meet(shape, surface),
            Surface::Sphere => 1.0,
            Surface::Ellipsoid => ELLIPSOID_STRETCH,
        };
        Region::around(shape, stretch, is_oriented)
            .is_some_and(|region| self.region().meets(region))
    }

    /// Whether the shape's own box meets it. Off the plane, only a vertex inside it makes that sure.
    pub(crate) fn must_meet(self, shape: &Geometry<'_>, surface: Surface) -> bool {
        if surface == Surface::Plane {
            return shape.bounding_box().is_some_and(|bounds| self.meets(bounds, surface));
        }
        let holds = |[x, y, ..]: [f64; 4]| {
            // A longitude past the antimeridian is not where a wrapped range would take it to be.
            let holds_x = x.abs() <= 180.0 && stretches(self.x).any(|own| overlap(own, (x, x)));
            holds_x && overlap(self.y, (y, y))
        };
        let mut has_vertex = false;
        shape.for_each_path(|path| has_vertex |= path.vertices().any(holds));
        has_vertex
    }

    fn region(self) -> Region {
        Region::new(self.x, self.y)
    }
}

/// A range of X as one stretch, or as two if it wraps.
pub(super) fn stretches((west, east): (f64, f64)) -> impl Iterator<Item = (f64, f64)> {
    let wraps = west > east;
    let first = (west, if wraps { f64::INFINITY } else { east });
    [first].into_iter().chain(wraps.then_some((f64::NEG_INFINITY, east)))
}

fn overlap(one: (f64, f64), other: (f64, f64)) -> bool {
    one.0 <= other.1 && other.0 <= one.1
}
