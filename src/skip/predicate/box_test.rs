//! A query's box, held against shapes and against the boxes of chunks.

use crate::base::error::Result;
use crate::base::types::Bitmap;
use crate::format::geometry::{Geometry, GeometryStatistics, Surface, Window};
use crate::format::metadata::ColumnChunkMetaData;
use crate::model::column::Column;
use crate::model::schema::{ColumnDescriptor, DataType};

#[derive(Debug, Clone, Copy)]
pub(super) struct BoxTest {
    pub(super) window: Window,
    pub(super) surface: Surface,
    pub(super) is_oriented: bool,
    pub(super) negated: bool,
}

impl BoxTest {
    pub(super) fn new(leaf: &ColumnDescriptor, window: Window, negated: bool) -> Result<Self> {
        let Window { x, y } = window;
        let is_box = !x.0.is_nan() && !x.1.is_nan() && y.0 <= y.1;
        ensure!(is_box, Misuse, "{}, {}, {}, {} is not xmin, ymin, xmax, ymax", x.0, y.0, x.1, y.1);
        let found = leaf.data_type();
        let path = leaf.path();
        ensure!(*found == DataType::Binary, Misuse, "column {path} holds {found}, and not shapes");
        let surface = Surface::of(leaf).unwrap_or(Surface::Plane);
        Ok(Self { window, surface, is_oriented: false, negated })
    }

    /// Which slots pass. A null does not, whatever its slot holds.
    pub(super) fn evaluate(&self, column: &Column) -> Result<Bitmap> {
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

    /// Under `NOT` any chunk may, since an empty shape passes and no box tells of those.
    pub(super) fn may_match(&self, chunk: &ColumnChunkMetaData) -> bool {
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
}
