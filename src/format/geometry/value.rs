//! One geometry value: its bounding box and its well-known text (WKT).

use std::fmt;

use super::wkb::{Event, GeometryType, Path, walk};
use crate::base::error::Result;
use crate::format::metadata::BoundingBox;

/// A value of a geometry or geography column. Displayed as WKT.
#[derive(Debug, Clone, Copy)]
pub struct Geometry<'a> {
    wkb: &'a [u8],
    geometry_type: GeometryType,
    extent: Extent,
}

impl<'a> Geometry<'a> {
    /// Parses and validates all of `wkb`, in one pass that allocates nothing.
    ///
    /// # Errors
    ///
    /// `Corrupt` if `wkb` is not exactly one ISO WKB geometry, and `Limit` if collections nest more
    /// than 64 deep.
    pub fn parse(wkb: &'a [u8]) -> Result<Self> {
        let mut extent = Extent::EMPTY;
        let geometry_type = walk(wkb, |event| {
            if let Event::Path(path) = event {
                path.vertices().for_each(|vertex| extent.add(vertex));
            }
        })?;
        Ok(Self { wkb, geometry_type, extent })
    }

    /// Returns the top-level type. For a collection, this says nothing about the members' types.
    pub fn geometry_type(&self) -> GeometryType {
        self.geometry_type
    }

    /// Returns the bounding box of the vertices, ignoring NaN coordinates. Returns `None` if there
    /// is no X or no Y, as in an empty geometry. A geography's edges may curve outside this box.
    pub fn bounding_box(&self) -> Option<BoundingBox> {
        self.extent.to_box()
    }

    pub(super) fn extent(&self) -> Extent {
        self.extent
    }

    pub(super) fn for_each_path(&self, mut visit: impl FnMut(Path<'a>)) {
        self.walk(|event| {
            if let Event::Path(path) = event {
                visit(path);
            }
        });
    }

    fn walk(&self, visit: impl FnMut(Event<'a>)) {
        // This cannot fail: `parse` has validated the bytes.
        _ = walk(self.wkb, visit);
    }
}

impl fmt::Display for Geometry<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut outcome = Ok(());
        let mut has_sibling = false;
        self.walk(|event| {
            outcome = outcome.and_then(|()| write_event(&event, has_sibling, f));
            has_sibling = !matches!(event, Event::Start { is_empty: false, .. });
        });
        outcome
    }
}

fn write_event(event: &Event<'_>, has_sibling: bool, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    match event {
        Event::Start { tag, is_empty } => {
            if has_sibling {
                f.write_str(", ")?;
            }
            if let Some(tag) = tag {
                write!(f, "{} ", tag.to_string().to_uppercase())?;
            }
            f.write_str(if *is_empty { "EMPTY" } else { "(" })
        }
        Event::Path(path) => {
            let mut separator = "";
            for vertex in path.coordinates() {
                for coordinate in vertex {
                    write!(f, "{separator}{coordinate}")?;
                    separator = " ";
                }
                separator = ", ";
            }
            Ok(())
        }
        Event::End => f.write_str(")"),
    }
}

/// The min and max of X, Y, Z and M. Both are NaN for a dimension that has no value.
#[derive(Debug, Clone, Copy)]
pub(super) struct Extent {
    least: [f64; 4],
    greatest: [f64; 4],
}

impl Extent {
    pub(super) const EMPTY: Self = Self { least: [f64::NAN; 4], greatest: [f64::NAN; 4] };

    /// Extends the extent to `vertex`. `f64::min` and `f64::max` ignore NaN, as the format
    /// requires.
    fn add(&mut self, vertex: [f64; 4]) {
        for (axis, coordinate) in vertex.into_iter().enumerate() {
            self.least[axis] = self.least[axis].min(coordinate);
            self.greatest[axis] = self.greatest[axis].max(coordinate);
        }
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.add(other.least);
        self.add(other.greatest);
    }

    pub(super) fn to_box(self) -> Option<BoundingBox> {
        let known = |coordinate: f64| (!coordinate.is_nan()).then_some(coordinate);
        let axis = |axis: usize| (known(self.least[axis]), known(self.greatest[axis]));
        let required = |(least, greatest): (Option<f64>, Option<f64>)| least.zip(greatest);
        Some(BoundingBox { x: required(axis(0))?, y: required(axis(1))?, z: axis(2), m: axis(3) })
    }
}
