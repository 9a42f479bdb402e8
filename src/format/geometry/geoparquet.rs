//! Parses GeoParquet's footer key `geo`, which describes geometry columns with or without an
//! annotation.

use super::Surface;
use crate::format::metadata::FileMetaData;
use crate::model::schema::{ColumnDescriptor, ColumnPath, DataType};
use marquetry_footer::Json;

/// Returns the names of the top-level columns that GeoParquet's footer key `geo` declares as WKB.
/// Before GeoParquet 2, the schema shows such columns as plain binary.
pub fn geoparquet_columns(metadata: &FileMetaData) -> Vec<String> {
    GeoColumn::all(metadata).into_iter().map(|column| column.name).collect()
}

/// What the `geo` key says about one WKB column.
pub(crate) struct GeoColumn {
    name: String,
    pub(crate) surface: Surface,
    /// Whether a ring's winding order determines which side is the interior.
    pub(crate) is_oriented: bool,
    pub(crate) has_only_points: bool,
    /// The leaves that store each row's bounding box: `xmin`, `ymin`, `xmax` and `ymax`.
    pub(crate) covering: Option<[ColumnDescriptor; 4]>,
}

impl GeoColumn {
    pub(crate) fn of(metadata: &FileMetaData, leaf: &ColumnDescriptor) -> Option<Self> {
        let is_it = |column: &Self| leaf.is_top_level() && column.name == leaf.field().name();
        Self::all(metadata).into_iter().find(is_it)
    }

    fn all(metadata: &FileMetaData) -> Vec<Self> {
        let key = metadata.key_value("geo").and_then(Json::parse).unwrap_or_default();
        let Json::Object(columns) = &key["columns"] else { return Vec::new() };
        let describe = |(name, entry): (&String, &Json)| Self {
            name: name.clone(),
            surface: match entry["edges"].text() {
                None | Some("planar") => Surface::Plane,
                Some("spherical") => Surface::Sphere,
                Some(_) => Surface::Ellipsoid,
            },
            is_oriented: entry["orientation"].text().is_some(),
            has_only_points: matches!(entry["geometry_types"].items(), [only] if only.text() == Some("Point")),
            covering: covering_of(&entry["covering"]["bbox"], metadata),
        };
        let is_wkb = |(_, entry): &(&String, &Json)| entry["encoding"].text() == Some("WKB");
        columns.iter().filter(is_wkb).map(describe).collect()
    }
}

/// Resolves the paths of a covering. Returns `None` unless all four are float leaves that are not
/// in a list and need no decryption key beyond the one that opened the file.
fn covering_of(paths: &Json, metadata: &FileMetaData) -> Option<[ColumnDescriptor; 4]> {
    let leaf = |side: &str| {
        let names: Vec<_> = paths[side].items().iter().map(Json::text).collect::<Option<_>>()?;
        let names = Some(names).filter(|names| !names.is_empty())?;
        let leaf = metadata.schema().column(ColumnPath::new(names)).ok()?;
        let serves = matches!(leaf.data_type(), DataType::Float32 | DataType::Float64)
            && leaf.max_repetition_level() == 0
            && !metadata.needs_further_key(leaf.index());
        serves.then(|| leaf.clone())
    };
    Some([leaf("xmin")?, leaf("ymin")?, leaf("xmax")?, leaf("ymax")?])
}
