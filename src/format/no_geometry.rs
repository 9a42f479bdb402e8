//! A stub that replaces the `geometry` module when its Cargo feature is off. Geospatial statistics
//! are then neither written nor verified.

use marquetry_format::GeospatialStatistics;

use crate::base::error::Result;
use crate::format::metadata::ColumnChunkMetaData;
use crate::model::column::Column;
use crate::model::schema::ColumnDescriptor;

#[derive(Clone)]
pub(crate) struct GeometryCollector;

impl GeometryCollector {
    pub(crate) fn new(_: &ColumnDescriptor) -> Self {
        Self
    }

    pub(crate) fn add(&mut self, _: &Column) {}

    pub(crate) fn finish(self) -> Option<GeospatialStatistics> {
        None
    }
}

pub(crate) fn verify_statistics(_: &ColumnChunkMetaData, _: &Column) -> Result<()> {
    Ok(())
}
