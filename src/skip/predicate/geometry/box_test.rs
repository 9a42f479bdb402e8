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
        ensure!(*found == DataType::Binary, Misuse, "column {path} holds {found}, and not shapes");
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
            let shape = Geometry::parse(column.bytes_at(slot))?;
            Ok(match self.negated {
                false => self.window.may_meet(&shape, self.surface, self.is_oriented),
                true => !self.window.must_meet(&shape, self.surface),
            })
        };
        (0..column.len()).map(passes).collect()
    }

    /// Under `NOT` any chunk may match, since an empty geometry passes and no bounding box shows those.
    fn may_match(&self, chunk: &ColumnChunkMetaData) -> bool {
        let statistics = GeometryStatistics::of_chunk(chunk);
        let Some(mut bounds) = statistics.bounding_box().filter(|_| !self.negated) else {
            return true;
        };
        // A planar shape with vertices on both sides of a wrapped box's gap spans that gap.
        let types = statistics.types();
        let all_are_single_points =
            !types.is_empty() && types.iter().all(|kind| kind.is_single_point());
        if self.surface == Surface::Plane && bounds.x.0 > bounds.x.1 && !all_are_single_points {
            bounds.x = (f64::NEG_INFINITY, f64::INFINITY);
        }
        self.window.meets(bounds, self.surface)
    }

    /// GeoParquet's key says which way rings run, and what the edges are unless an annotation does.
    fn for_file(&self, leaf: &ColumnDescriptor, file: &FileMetaData) -> Option<Arc<dyn Check>> {
        let declared = GeoColumn::of(file, leaf)?;
        let surface = Surface::of(leaf).unwrap_or(declared.surface);
        Some(Arc::new(Self { surface, is_oriented: declared.is_oriented, ..*self }))
    }

    /// A GeoParquet covering has bounds for each page, so it can prune where the geometries cannot. It
    /// is only used to prune: its pages are never read, and a coarse one lets no extra row through.
    fn implied(&self, leaf: &ColumnDescriptor, file: &FileMetaData) -> Result<Option<Node>> {
        match GeoColumn::of(file, leaf) {
            // A geography's covering cannot hold a box that wraps, and may only bound its vertices.
            Some(GeoColumn { covering: Some(covering), has_only_points, .. })
                if self.surface == Surface::Plane && !self.negated =>
            {
                covering_meets(self.window, &covering, has_only_points).map(Some)
            }
            _ => Ok(None),
        }
    }
}
