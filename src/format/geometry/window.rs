//! Tests a query's bounding box against geometries, and against the bounding boxes of chunks.

use super::Geometry;
use super::sphere::{ELLIPSOID_STRETCH, Region};
use crate::format::metadata::BoundingBox;
use crate::model::schema::{ColumnDescriptor, EdgeAlgorithm, LogicalType};

/// The surface on which a column's edges are drawn.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Surface {
    Plane,
    Sphere,
    Ellipsoid,
}

impl Surface {
    /// Returns `None` unless the leaf is annotated as a geometry or a geography.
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

/// A query's bounding box: the inclusive min and max of X and of Y. If the min of X is greater than
/// the max, the box wraps around the antimeridian.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Window {
    pub(crate) x: (f64, f64),
    pub(crate) y: (f64, f64),
}

impl Window {
    /// Returns `true` if the window intersects `bounds`.
    pub(crate) fn meets(self, bounds: BoundingBox, surface: Surface) -> bool {
        if surface != Surface::Plane {
            return self.region().meets(Region::new(bounds.x, bounds.y));
        }
        let meets_in_x = |own| x_intervals(bounds.x).any(|other| overlap(own, other));
        overlap(self.y, bounds.y) && x_intervals(self.x).any(meets_in_x)
    }

    /// Returns `true` if the geometry's bounding box may intersect the window. The answer is exact
    /// on a plane. On a sphere or an ellipsoid, a near miss may also give `true`.
    pub(crate) fn may_meet(
        self,
        geometry: &Geometry<'_>,
        surface: Surface,
        is_oriented: bool,
    ) -> bool {
        let stretch = match surface {
            Surface::Plane => return self.must_meet(geometry, surface),
            Surface::Sphere => 1.0,
            Surface::Ellipsoid => ELLIPSOID_STRETCH,
        };
        Region::around(geometry, stretch, is_oriented)
            .is_some_and(|region| self.region().meets(region))
    }

    /// Returns `true` if the geometry's bounding box certainly intersects the window. The answer is
    /// exact on a plane. On a sphere or an ellipsoid, a vertex has to lie inside the window.
    pub(crate) fn must_meet(self, geometry: &Geometry<'_>, surface: Surface) -> bool {
        if surface == Surface::Plane {
            return geometry.bounding_box().is_some_and(|bounds| self.meets(bounds, surface));
        }
        let holds = |[x, y, ..]: [f64; 4]| {
            // A wrapped range extends to infinity, so it would wrongly match longitudes past ±180.
            let holds_x = x.abs() <= 180.0 && x_intervals(self.x).any(|own| overlap(own, (x, x)));
            holds_x && overlap(self.y, (y, y))
        };
        let mut has_vertex = false;
        geometry.for_each_path(|path| has_vertex |= path.vertices().any(holds));
        has_vertex
    }

    fn region(self) -> Region {
        Region::new(self.x, self.y)
    }
}

/// Splits a range of X into intervals: one normally, or two unbounded ones if the range wraps.
pub(super) fn x_intervals((west, east): (f64, f64)) -> impl Iterator<Item = (f64, f64)> {
    let wraps = west > east;
    let first = (west, if wraps { f64::INFINITY } else { east });
    [first].into_iter().chain(wraps.then_some((f64::NEG_INFINITY, east)))
}

fn overlap(one: (f64, f64), other: (f64, f64)) -> bool {
    one.0 <= other.1 && other.0 <= one.1
}
