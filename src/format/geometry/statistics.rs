//! Reads, collects and verifies geospatial statistics: a chunk's bounding box and geometry types.

use std::collections::BTreeSet;

use marquetry_format as format;

use super::value::Extent;
use super::window::{Surface, x_intervals};
use super::{Geometry, GeometryType};
use crate::base::error::Result;
use crate::format::metadata::{BoundingBox, ColumnChunkMetaData, FileMetaData};
use crate::model::column::Column;
use crate::model::schema::ColumnDescriptor;

/// The geospatial statistics of a chunk or a column. Invalid statistics in the footer are treated
/// as unknown.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct GeometryStatistics {
    bounding_box: Option<BoundingBox>,
    types: Vec<GeometryType>,
}

impl GeometryStatistics {
    /// Returns the statistics of one chunk. They are empty unless the leaf is annotated as a
    /// geometry or a geography.
    pub fn of_chunk(chunk: &ColumnChunkMetaData) -> Self {
        if Surface::of(chunk.descriptor()).is_none() {
            return Self::default();
        }
        let known = |&code: &i32| GeometryType::from_code(code.try_into().ok()?);
        let stored = chunk.extras().and_then(|extras| extras.geospatial_statistics.as_ref());
        let codes =
            stored.and_then(|stored| stored.geospatial_types.as_deref()).unwrap_or_default();
        // One unknown code makes the whole list unknown, since a partial list would be false.
        let types: Option<BTreeSet<_>> = codes.iter().map(known).collect();
        Self {
            bounding_box: chunk.bounding_box().and_then(trusted),
            types: types.into_iter().flatten().collect(),
        }
    }

    /// Merges the statistics of all of a leaf's chunks.
    ///
    /// The bounding box or the list of types is unknown if any chunk with non-null values lacks it.
    /// The box is also unknown if there are several boxes and one wraps around the antimeridian.
    ///
    /// # Errors
    ///
    /// The same as [`RowGroupMetaData::column`](crate::metadata::RowGroupMetaData::column).
    pub fn of_column(metadata: &FileMetaData, leaf: &ColumnDescriptor) -> Result<Self> {
        let mut whole: Option<Self> = None;
        for group in metadata.row_groups() {
            let chunk = group.column(leaf.index())?;
            let nulls = chunk.raw_statistics().null_count.unwrap_or(0);
            if nulls != chunk.num_values() as i64 {
                let next = Self::of_chunk(&chunk);
                whole = Some(match whole {
                    Some(whole) => whole.union(next),
                    None => next,
                });
            }
        }
        Ok(whole.unwrap_or_default())
    }

    fn union(self, other: Self) -> Self {
        let has_types = !self.types.is_empty() && !other.types.is_empty();
        let types = self.types.into_iter().chain(other.types).filter(|_| has_types);
        let boxes = self.bounding_box.zip(other.bounding_box);
        Self {
            bounding_box: boxes.and_then(|(one, other)| union_of_boxes(one, other)),
            types: BTreeSet::from_iter(types).into_iter().collect(),
        }
    }

    /// Returns a box that contains every geometry, if one is known.
    pub fn bounding_box(&self) -> Option<BoundingBox> {
        self.bounding_box
    }

    /// Returns the geometry types, sorted by WKB code. The slice is empty if the types are unknown.
    pub fn types(&self) -> &[GeometryType] {
        &self.types
    }
}

/// Drops the invalid ranges of a stored box, or the whole box if X or Y is invalid. A range is
/// invalid if it has a NaN or if min exceeds max, except that X may be inverted to wrap around.
fn trusted(stored: BoundingBox) -> Option<BoundingBox> {
    let optional = |axis| match axis {
        (Some(least), Some(greatest)) if least <= greatest => axis,
        _ => (None, None),
    };
    let is_sound = !stored.x.0.is_nan() && !stored.x.1.is_nan() && stored.y.0 <= stored.y.1;
    is_sound.then(|| BoundingBox { z: optional(stored.z), m: optional(stored.m), ..stored })
}

fn union_of_boxes(one: BoundingBox, other: BoundingBox) -> Option<BoundingBox> {
    type Optional = (Option<f64>, Option<f64>);
    let required = |a: (f64, f64), b: (f64, f64)| (a.0.min(b.0), a.1.max(b.1));
    let optional = |a: Optional, b: Optional| {
        let both = a.0.zip(a.1).zip(b.0.zip(b.1));
        both.map(|(a, b)| required(a, b)).unzip()
    };
    let wraps = one.x.0 > one.x.1 || other.x.0 > other.x.1;
    (!wraps).then(|| BoundingBox {
        x: required(one.x, other.x),
        y: required(one.y, other.y),
        z: optional(one.z, other.z),
        m: optional(one.m, other.m),
    })
}

/// Collects the geospatial statistics of a chunk that is being written.
#[derive(Debug, Clone)]
pub(crate) struct GeometryCollector {
    /// `None` if the leaf is not a geometry or a geography, or once a value is not valid WKB. No
    /// statistics are written in either case.
    surface: Option<Surface>,
    extent: Extent,
    types: BTreeSet<GeometryType>,
}

impl GeometryCollector {
    pub(crate) fn new(column: &ColumnDescriptor) -> Self {
        Self { surface: Surface::of(column), extent: Extent::EMPTY, types: BTreeSet::new() }
    }

    /// Adds `values`, which must have no nulls.
    pub(crate) fn add(&mut self, values: &Column) {
        if self.surface.is_none() {
            return;
        }
        for index in 0..values.len() {
            let Ok(geometry) = Geometry::parse(values.bytes_at(index)) else {
                self.surface = None;
                return;
            };
            self.extent.merge(geometry.extent());
            self.types.insert(geometry.geometry_type());
        }
    }

    pub(crate) fn finish(self) -> Option<format::GeospatialStatistics> {
        // A geography's edges can curve outside the box of its vertices, so a geography gets a box
        // only if all its values are points.
        let holds_all =
            self.surface? == Surface::Plane || self.types.iter().all(|kind| kind.is_points());
        let stored = |BoundingBox { x, y, z, m }| format::BoundingBox {
            xmin: x.0,
            xmax: x.1,
            ymin: y.0,
            ymax: y.1,
            zmin: z.0,
            zmax: z.1,
            mmin: m.0,
            mmax: m.1,
        };
        Some(format::GeospatialStatistics {
            bbox: self.extent.to_box().filter(|_| holds_all).map(stored),
            geospatial_types: Some(self.types.iter().map(|kind| kind.code() as i32).collect()),
        })
    }
}

/// Checks that the chunk's statistics cover the type and every vertex of each of `values`, which
/// must have no nulls.
pub(crate) fn verify_statistics(chunk: &ColumnChunkMetaData, values: &Column) -> Result<()> {
    let claims = GeometryStatistics::of_chunk(chunk);
    if claims == GeometryStatistics::default() {
        return Ok(());
    }
    for index in 0..values.len() {
        let geometry = Geometry::parse(values.bytes_at(index))?;
        let found = geometry.geometry_type();
        let is_listed = claims.types.is_empty() || claims.types.contains(&found);
        ensure!(is_listed, Corrupt, "the footer's list of types lacks {found}");
        let Some(bounds) = claims.bounding_box else { continue };
        let mut outside = None;
        geometry.for_each_path(|path| {
            outside = outside.or_else(|| path.vertices().find(|&vertex| !contains(bounds, vertex)));
        });
        if let Some([x, y, ..]) = outside {
            bail!(Corrupt, "the footer's bounding box leaves out the vertex at {x} {y}");
        }
    }
    Ok(())
}

fn contains(bounds: BoundingBox, [x, y, z, m]: [f64; 4]) -> bool {
    // Writers that compute on the sphere convert to radians and back, which adds rounding error.
    const ROUNDING: f64 = 1e-9;
    let within = |(least, greatest): (f64, f64), coordinate: f64| {
        coordinate.is_nan() || (least - ROUNDING..=greatest + ROUNDING).contains(&coordinate)
    };
    let within_optional = |(least, greatest): (Option<f64>, Option<f64>), coordinate| {
        least.zip(greatest).is_none_or(|axis| within(axis, coordinate))
    };
    // On the antimeridian and at a pole, different longitudes refer to the same point.
    let has_other_names = x.abs() == 180.0 || y.abs() == 90.0;
    (has_other_names || x_intervals(bounds.x).any(|interval| within(interval, x)))
        && within(bounds.y, y)
        && within_optional(bounds.z, z)
        && within_optional(bounds.m, m)
}
