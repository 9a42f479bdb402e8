//! Showing geometry and geography as text.

use marquetry::column::Value;
use marquetry::geometry::{Geometry, GeometryStatistics};
use marquetry::metadata::BoundingBox;
use marquetry::schema::{DataType, Field, LogicalType};
use marquetry::{Column, Result};
use serde_json::{Value as Json, json};

pub fn is_annotated(field: &Field) -> bool {
    let annotation = field.logical_type();
    *field.data_type() == DataType::Binary
        && matches!(annotation, Some(LogicalType::Geometry { .. } | LogicalType::Geography { .. }))
}

pub fn type_names(statistics: &GeometryStatistics) -> Vec<String> {
    statistics.types().iter().map(ToString::to_string).collect()
}

pub fn to_json(statistics: &GeometryStatistics) -> Json {
    let sides = |BoundingBox { x, y, z, m, .. }| {
        json!({
            "xmin": x.0, "xmax": x.1, "ymin": y.0, "ymax": y.1,
            "zmin": z.0, "zmax": z.1, "mmin": m.0, "mmax": m.1,
        })
    };
    json!({"box": statistics.bounding_box().map(sides), "types": type_names(statistics)})
}

/// A column of WKT, from one of WKB. Unless it `is_strict`, any other value is shown as hex.
pub fn to_wkt(column: &Column, is_strict: bool) -> Result<Column> {
    let wkt = |wkb| match Geometry::parse(wkb) {
        Err(_) if !is_strict => Ok(Value::Binary(wkb).to_string()),
        parsed => parsed.map(|shape| shape.to_string()),
    };
    let texts = column.iter::<&[u8]>()?.map(|wkb| wkb.map(wkt).transpose());
    let texts: Vec<_> = texts.collect::<Result<_>>()?;
    Column::from_options(texts.iter().map(Option::as_deref))
}
