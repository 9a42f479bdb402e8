//! Between an annotation and the metadata of the Arrow extension type `geoarrow.wkb`.

use std::collections::BTreeMap;

use crate::base::error::Result;
use crate::model::schema::{EdgeAlgorithm, LogicalType};
use marquetry_footer::Json;

/// In the order of the format's numbers for them.
const EDGES: [&str; 5] = ["spherical", "vincenty", "thomas", "andoyer", "karney"];
/// What an annotation means if it names no system.
const DEFAULT_CRS: &str = "OGC:CRS84";
/// What GeoArrow means if it names none.
const UNKNOWN_CRS: &str = "srid:0";

/// The metadata of `geoarrow.wkb` that says what `annotation` does. `None` if that is not one of
/// shapes, or has edges of an unknown kind.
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
        // Even PROJJSON goes as a string, so that it comes back letter for letter.
        crs => set("crs", crs),
    }
    Some(metadata.to_string())
}

/// The annotation that says what this `metadata` of `geoarrow.wkb` does.
///
/// # Errors
///
/// `Unsupported` if it is neither empty nor a JSON object, or names edges of an unknown kind.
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
