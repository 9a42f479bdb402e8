//! What a file's footer says, made true of a scan that leaves out, renames or changes its columns
//! or its rows.

use std::collections::{BTreeMap, HashMap};

use super::input::{Input, KeptColumn, Place, hints_by_place, place_of};
use super::{geo, pandas};
use crate::error::Result;
use crate::format::metadata::arrow_schema::{self, ArrowSchema, Hint};
use crate::scan::Scan;
use crate::schema::{DataType, Field};

/// Footer keys that describe every column in a form of their own, and that readers hold to.
const SCHEMA_KEYS: [&str; 9] = [
    "org.apache.spark.sql.parquet.row.metadata",
    "parquet.avro.schema",
    "avro.schema",
    "iceberg.schema",
    "parquet.proto.descriptor",
    "thrift.descriptor",
    "pig.schema",
    "huggingface",
    "r",
];

/// Whether a footer key would be untrue of a column that became a Variant.
#[cfg(feature = "variant")]
pub(super) fn describes_columns(key: &[u8]) -> bool {
    SCHEMA_KEYS.iter().chain(&["pandas"]).any(|known| known.as_bytes() == key)
}

/// The input that `scan` makes of its file. Without `keeps_row_order`, no row keeps its number.
pub(super) fn input_of<'a>(
    scan: &'a Scan,
    index: usize,
    keeps_row_order: bool,
    notes: &mut Vec<String>,
) -> Result<Input<'a>> {
    let reader = scan.clone().reader()?;
    let source = |leaf: &Field| reader.source(leaf).cloned();
    let mut input = Input::with_sources(scan.file(), reader.fields(), index, source);
    let is_whole = scan.yields_every_row();
    let stored = scan.file().schema().fields();
    let has_own_columns = stored.len() == input.fields.len()
        && stored.iter().zip(input.fields.iter()).all(|(stored, field)| {
            stored.name() == field.name()
                && is_unchanged(&input, field, stored)
                && has_ids_of(field, stored)
        });
    if has_own_columns && is_whole && keeps_row_order {
        return Ok(input);
    }
    let kept = kept_columns(&input);
    if let Some(mut key) = input.json(pandas::KEY) {
        pandas::reshape(&mut key, &kept, is_whole && keeps_row_order, notes);
        input.set(pandas::KEY, Some(key.to_string().into()));
    }
    if let Some(key) = input.json(geo::KEY).filter(|_| !has_own_columns || !is_whole) {
        let key = geo::reshape(key, &kept, is_whole, notes);
        input.set(geo::KEY, key.map(|key| key.to_string().into()));
    }
    if !has_own_columns {
        SCHEMA_KEYS.iter().for_each(|key| input.set(key, None));
        let by_place = hints_by_place(&input, stored);
        let fields =
            Vec::from_iter(input.fields.iter().map(|field| {
                hint_for(&input, field, stored, &by_place, notes).named(field.name())
            }));
        input.hints = input.hints.take().map(|hints| ArrowSchema { fields, ..hints });
    }
    if let Some(text) = input.hints.as_ref().map(ArrowSchema::to_text) {
        input.entries.insert(arrow_schema::KEY.into(), Some(text));
    }
    Ok(input)
}

/// The one of the file's `siblings` that `field` is read from.
fn source_among<'a>(input: &Input<'_>, field: &Field, siblings: &'a [Field]) -> Option<&'a Field> {
    let leaf = input.first_source(field)?.index();
    siblings.get(siblings.partition_point(|sibling| sibling.leaves().end <= leaf))
}

/// Whether `field` is all of `stored` as it is, but for its own name and any ids.
fn is_unchanged(input: &Input<'_>, field: &Field, stored: &Field) -> bool {
    let children = field.data_type().children();
    let stored_children = stored.data_type().children();
    let has_names = matches!(field.data_type(), DataType::Struct(_));
    let is_same_child = |(child, stored): (&Field, &Field)| {
        (!has_names || child.name() == stored.name()) && is_unchanged(input, child, stored)
    };
    if children.is_empty() {
        let source = input.first_source(field).map(|leaf| leaf.index());
        field.data_type() == stored.data_type() && source == Some(stored.leaves().start)
    } else {
        children.len() == stored_children.len()
            && children.iter().zip(stored_children).all(is_same_child)
    }
}

fn has_ids_of(field: &Field, stored: &Field) -> bool {
    let mut children = field.data_type().children().iter().zip(stored.data_type().children());
    field.id() == stored.id() && children.all(|(child, stored)| has_ids_of(child, stored))
}

/// The file's top-level columns that the scan yields, by their names in the file.
fn kept_columns(input: &Input<'_>) -> BTreeMap<String, KeptColumn> {
    let mut kept = BTreeMap::new();
    for field in input.fields.iter() {
        if let Some(stored) = source_among(input, field, input.file.schema().fields()) {
            let changed_to =
                (!is_unchanged(input, field, stored)).then(|| field.data_type().clone());
            kept.insert(
                stored.name().to_owned(),
                KeptColumn { name: field.name().to_owned(), changed_to },
            );
        }
    }
    kept
}

fn hint_for(
    input: &Input<'_>,
    field: &Field,
    siblings: &[Field],
    by_place: &HashMap<Place, Hint>,
    notes: &mut Vec<String>,
) -> Hint {
    let stored = source_among(input, field, siblings);
    let said =
        stored.and_then(|stored| Some((stored.data_type(), by_place.get(&place_of(stored))?)));
    let mut hint = match (field.data_type(), said) {
        (DataType::Struct(_), Some((DataType::Struct(_), hint)))
        | (DataType::List(_), Some((DataType::List(_), hint)))
        | (DataType::Map(_), Some((DataType::Map(_), hint))) => hint.clone(),
        (wanted, Some((found, hint))) if wanted == found => hint.clone(),
        (wanted @ DataType::Timestamp { utc: true, .. }, Some((_, hint)))
            if !hint.time_zone.is_empty() =>
        {
            Hint::plain(field.name(), wanted).in_zone_of(hint)
        }
        (wanted, _) if wanted.is_nested() => Hint::plain(field.name(), wanted),
        // Another input may know more of it.
        _ => Hint::untyped(field.name()),
    };
    hint.nullable = field.is_nullable();
    // Readers take the id from the file's own schema.
    hint.entries.retain(|entry| entry.0 != b"PARQUET:field_id");
    let is_extension = |entry: &(Vec<u8>, Vec<u8>)| entry.0.starts_with(b"ARROW:extension:");
    // Readers refuse an extension type on any other storage than its own.
    if hint.entries.iter().any(is_extension)
        && !stored.is_some_and(|stored| is_unchanged(input, field, stored))
    {
        hint.entries.retain(|entry| !is_extension(entry));
        notes.push(format!(
            "field {:?} loses its Arrow extension type with its shape",
            field.name()
        ));
    }
    let stored_children = stored.map_or(&[][..], |stored| stored.data_type().children());
    for child in field.data_type().children() {
        let child_hint = hint_for(input, child, stored_children, by_place, notes);
        hint.children.push(child_hint.named(child.name()));
    }
    hint
}
