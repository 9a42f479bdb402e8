//! Keeping GeoParquet's boxes, in the footer and in covering columns, from giving away encrypted geometries.

use crate::base::json::Json;
use crate::format::encryption::Encryption;
use crate::format::metadata::KeyValue;
use crate::format::metadata::arrow_schema::{self, ArrowSchema};
use crate::model::schema::ColumnPath;

const GEO_KEY: &[u8] = b"geo";

/// Has each covering column that `key_values` name be as well protected as its geometry.
pub(super) fn protect_coverings(mut encryption: Encryption, key_values: &[KeyValue]) -> Encryption {
    for entry in key_values.iter().filter(|entry| entry.key() == GEO_KEY) {
        let geo = entry.value().and_then(Json::parse).unwrap_or_default();
        for (name, column) in geo["columns"].members() {
            for (_, path) in column["covering"]["bbox"].members() {
                let covering = ColumnPath::new(path.items().iter().filter_map(Json::text));
                encryption = encryption.deriving(ColumnPath::new([name.as_str()]), covering);
            }
        }
    }
    encryption
}

/// Drops GeoParquet's box and list of types for each of the `columns`, which are at the top level.
pub(super) fn hide_shapes(key_values: &mut [KeyValue], columns: &[&str]) {
    for entry in key_values {
        let Some(value) = entry.value() else { continue };
        let hidden = match entry.key() {
            GEO_KEY => hidden_in_geo(value, columns),
            key if key == arrow_schema::KEY.as_bytes() => hidden_in_arrow(value, columns),
            _ => None,
        };
        if hidden.is_some() {
            *entry = KeyValue::new(entry.key(), hidden);
        }
    }
}

fn hidden_in_geo(value: &[u8], columns: &[&str]) -> Option<Vec<u8>> {
    let mut geo = Json::parse(value)?;
    let described = geo.get_mut("columns")?.members_mut()?;
    for (_, column) in described.iter_mut().filter(|(name, _)| columns.contains(&name.as_str())) {
        let Some(members) = column.members_mut() else { continue };
        members.remove("bbox");
        // An empty list stands for any type.
        members.insert("geometry_types".to_owned(), Json::Array(Vec::new()));
    }
    Some(geo.to_string().into())
}

/// Arrow's schema has a copy of the footer's keys.
fn hidden_in_arrow(value: &[u8], columns: &[&str]) -> Option<Vec<u8>> {
    let mut schema = ArrowSchema::parse(value)?;
    let (_, geo) = schema.entries.iter_mut().find(|entry| entry.0 == GEO_KEY)?;
    *geo = hidden_in_geo(geo, columns)?;
    Some(schema.to_text())
}
