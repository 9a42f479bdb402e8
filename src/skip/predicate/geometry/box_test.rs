//! Tests a query's box against geometries, and against the bounding boxes of chunks.

use std::sync::Arc;

use super::covering::covering_meets;
use crate::skip::predicate::check::{Check, CustomCondition};
use crate::skip::predicate::node::Node;

use crate::base::error::Result;
use crate::base::types::Bitmap;
use crate::format::geometry::{GeoColumn, Geometry, GeometryStatistics, Surface, Window};
use crate::format::metadata::{ColumnChunkMetaData, FileMetaData};
use crate::model::column::Column;
use crate::model::schema::{ColumnDescriptor, DataType};

#[derive(Debug, Clone, Copy)]
struct BoxTest {
    window: Window,
    surface: Surface,
    /// Whether the direction of a polygon's ring says which side is the interior.
    is_oriented: bool,
    negated: bool,
}

impl CustomCondition for Window {
    fn bind(&self, leaf: &ColumnDescriptor, negated: bool) -> Result<Arc<dyn Check>> {
        let Window { x, y } = *self;
        let is_box = !x.0.is_nan() && !x.1.is_nan() && y.0 <= y.1;
        ensure!(is_box, Misuse, "{}, {}, {}, {} is not xmin, ymin, xmax, ymax", x.0, y.0, x.1, y.1);
        let found = leaf.data_type();
        let path = leaf.path();
        ensure!(
            *found == DataType::Binary,
            Misuse,
            "column {path} holds {found}, and not geometries"
        );
        let surface = Surface::of(leaf).unwrap_or(Surface::Plane);
        Ok(Arc::new(BoxTest { window: *self, surface, is_oriented: false, negated }))
    }
}

impl Check for BoxTest {
    fn evaluate(&self, column: &Column) -> Result<Bitmap> {
        let passes = |slot| {
            if !column.is_valid(slot) {
                return Ok(false);
            }
            let geometry = Geometry::parse(column.bytes_at(slot))?;
            Ok(match self.negated {
                false => self.window.may_meet(&geometry, self.surface, self.is_oriented),
                true => !self.window.must_meet(&geometry, self.surface),
            })
        };
        (0..column.len()).map(passes).collect()
    }

    /// Under `NOT` any chunk may match, since empty geometries pass and a bounding box does not
    /// show whether there are any.
    fn may_match(&self, chunk: &ColumnChunkMetaData) -> bool {
        let statistics = GeometryStatistics::of_chunk(chunk);
        let Some(mut bounds) = statistics.bounding_box().filter(|_| !self.negated) else {
            return true;
        };
        // The chunk's box wraps, and so leaves a gap in X. On a plane, a geometry with vertices on
        // both sides spans that gap, so X cannot prune unless every geometry is a single point.
        let types = statistics.types();
        let all_are_single_points =
            !types.is_empty() && types.iter().all(|kind| kind.is_single_point());
        if self.surface == Surface::Plane && bounds.x.0 > bounds.x.1 && !all_are_single_points {
            bounds.x = (f64::NEG_INFINITY, f64::INFINITY);
        }
        self.window.meets(bounds, self.surface)
    }

    /// Takes the orientation of rings from the GeoParquet metadata. Also takes the kind of edges
    /// (planar or not) from there, unless the leaf's annotation gives one.
    fn for_file(&self, leaf: &ColumnDescriptor, file: &FileMetaData) -> Option<Arc<dyn Check>> {
        let declared = GeoColumn::of(file, leaf)?;
        let surface = Surface::of(leaf).unwrap_or(declared.surface);
        Some(Arc::new(Self { surface, is_oriented: declared.is_oriented, ..*self }))
    }

    /// A GeoParquet covering has min/max for each page, so it can prune where the geometries
    /// cannot. The covering is used only to prune, and rows are still tested by their own bounding
    /// box. So the covering's pages are never read, and a coarse covering lets no extra row
    /// through.
    fn implied(&self, leaf: &ColumnDescriptor, file: &FileMetaData) -> Result<Option<Node>> {
        match GeoColumn::of(file, leaf) {
            // A geography's covering is not used: it cannot represent a box that wraps, and may
            // bound only the vertices and not the curved edges.
            Some(GeoColumn { covering: Some(covering), has_only_points, .. })
                if self.surface == Surface::Plane && !self.negated =>
            {
                covering_meets(self.window, &covering, has_only_points).map(Some)
            }
            _ => Ok(None),
        }
    }
}
