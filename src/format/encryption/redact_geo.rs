//! Keeps GeoParquet's bounding boxes from leaking encrypted geometries. Boxes appear in the footer
//! key `geo`, in the copy of that key within `ARROW:schema`, and in covering columns.

use marquetry_footer::Json;
use marquetry_footer::arrow::{self, ArrowSchema};

use super::Encryption;
use crate::format::metadata::KeyValue;
use crate::model::schema::ColumnPath;

pub(super) const GEO_KEY: &[u8] = b"geo";

/// Protects each covering column named in `key_values` at least as well as its geometry column.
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

/// Removes GeoParquet's box and list of types for each of the top-level `columns`.
pub(super) fn redact(key_values: &mut Vec<KeyValue>, columns: &[&str]) {
    key_values.retain_mut(|entry| {
        let Some(value) = entry.value().filter(|_| !columns.is_empty()) else { return true };
        let redacted = if entry.key() == GEO_KEY {
            redacted_geo(value, columns)
        } else if entry.key() == arrow::KEY.as_bytes() {
            // An unparsable schema may contain a copy of `geo`, so drop the whole entry.
            let Some(schema) = ArrowSchema::parse(value) else { return false };
            redacted_arrow(schema, columns)
        } else {
            None
        };
        if redacted.is_some() {
            *entry = KeyValue::new(entry.key(), redacted);
        }
        true
    });
}

fn redacted_geo(value: &[u8], columns: &[&str]) -> Option<Vec<u8>> {
    let mut geo = Json::parse(value)?;
    let described = geo.get_mut("columns")?.members_mut()?;
    for (_, column) in described.iter_mut().filter(|(name, _)| columns.contains(&name.as_str())) {
        let Some(members) = column.members_mut() else { continue };
        members.remove("bbox");
        // An empty list means that the types are unknown.
        members.insert("geometry_types".to_owned(), Json::Array(Vec::new()));
    }
    Some(geo.to_string().into())
}

fn redacted_arrow(mut schema: ArrowSchema, columns: &[&str]) -> Option<Vec<u8>> {
    let (_, geo) = schema.entries.iter().find(|entry| entry.0.as_bytes() == GEO_KEY)?;
    schema.set_entry(GEO_KEY, Some(&redacted_geo(geo.as_bytes(), columns)?));
    Some(schema.to_text())
}
