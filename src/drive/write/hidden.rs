//! Keeping what a footer's keys say about the values of encrypted columns out of a plaintext footer.

use crate::base::json::Json;
use crate::format::metadata::KeyValue;
use crate::format::metadata::arrow_schema::{self, ArrowSchema};

const GEO_KEY: &[u8] = b"geo";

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
