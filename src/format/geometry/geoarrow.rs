//! Converts between Parquet's geospatial annotations and the metadata of the Arrow extension type
//! `geoarrow.wkb`.

use std::collections::BTreeMap;

use crate::base::error::Result;
use crate::model::schema::{EdgeAlgorithm, LogicalType};
use marquetry_footer::Json;

/// GeoArrow's names for the edge algorithms, indexed by Parquet's number for each.
const EDGES: [&str; 5] = ["spherical", "vincenty", "thomas", "andoyer", "karney"];
/// The coordinate reference system (CRS) of a Parquet annotation that names none.
const DEFAULT_CRS: &str = "OGC:CRS84";
/// Parquet's name for an unknown CRS, which is what GeoArrow metadata without a CRS means.
const UNKNOWN_CRS: &str = "srid:0";

/// Returns the `geoarrow.wkb` metadata equivalent to `annotation`. Returns `None` if the annotation
/// is not a geometry or a geography, or has an unknown edge algorithm.
pub fn to_geoarrow(annotation: &LogicalType) -> Option<String> {
    let mut metadata = Json::Object(BTreeMap::new());
    let mut set = |name: &str, text: &str| metadata.set(name, Json::Text(text.to_owned()));
    let crs = match annotation {
        LogicalType::Geometry { crs } => crs,
        LogicalType::Geography { crs, algorithm } => {
            let EdgeAlgorithm(id) = algorithm.unwrap_or(EdgeAlgorithm(0));
            set("edges", EDGES.get(usize::try_from(id).ok()?)?);
            crs
        }
        _ => return None,
    };
    match crs.as_deref().unwrap_or(DEFAULT_CRS) {
        UNKNOWN_CRS => {}
        crs if let Some(id) = crs.strip_prefix("srid:") => {
            set("crs", id);
            set("crs_type", "srid");
        }
        // Even PROJJSON is stored as a string, so that it round-trips exactly.
        crs => set("crs", crs),
    }
    Some(metadata.to_string())
}

/// Returns the annotation equivalent to the `metadata` of a `geoarrow.wkb` field.
///
/// # Errors
///
/// `Unsupported` if `metadata` is neither empty nor a JSON object, or names an unknown edge
/// algorithm.
pub fn from_geoarrow(metadata: &str) -> Result<LogicalType> {
    let text = if metadata.is_empty() { "{}" } else { metadata };
    let Some(metadata @ Json::Object(_)) = Json::parse(text.as_bytes()) else {
        bail!(Unsupported, "the metadata of geoarrow.wkb is not a JSON object")
    };
    let crs = match &metadata["crs"] {
        Json::Null => UNKNOWN_CRS.to_owned(),
        Json::Text(id) if metadata["crs_type"].text() == Some("srid") => format!("srid:{id}"),
        Json::Text(name) => name.clone(),
        definition => definition.to_string(),
    };
    let crs = (crs != DEFAULT_CRS).then_some(crs);
    let Some(edges) = metadata["edges"].text().filter(|&edges| edges != "planar") else {
        return Ok(LogicalType::Geometry { crs });
    };
    let Some(id) = EDGES.iter().position(|&known| known == edges) else {
        bail!(Unsupported, "Parquet has no edges of the kind {edges:?}")
    };
    Ok(LogicalType::Geography { crs, algorithm: (id > 0).then_some(EdgeAlgorithm(id as i32)) })
}
