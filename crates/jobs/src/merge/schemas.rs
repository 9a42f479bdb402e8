//! Comparing schemas by what they mean, however they are spelled.

use std::sync::Arc;

use marquetry::schema::{ColumnPath, DataType, Field, LogicalType};

/// How one file's column differs from another's: "{what}, but in the other {expected}".
pub(super) struct Difference {
    pub(super) what: String,
    pub(super) expected: String,
}

/// What has to be the same, besides names and types.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Strictness {
    /// Nothing more, for rows that are only read together.
    Values,
    /// Annotations and field ids too, since a file has room for only one of each.
    Storage,
}

/// The name of `field` as a step of a path: in quotes, unless it is a plain word.
pub(super) fn quoted_name(field: &Field) -> String {
    ColumnPath::new([field.name()]).to_string()
}

/// Fields that hold the rows of both `held` and `new`. What may be null in either is nullable.
pub(super) fn join(
    held: &[Field],
    new: &[Field],
    strictness: Strictness,
) -> Result<Vec<Field>, Difference> {
    join_members(held, new, "", strictness)
}

fn join_members(
    held: &[Field],
    new: &[Field],
    parent: &str,
    strictness: Strictness,
) -> Result<Vec<Field>, Difference> {
    let path = |field: &Field| format!("{parent}{}", quoted_name(field));
    let join_at = |position: usize| match (held.get(position), new.get(position)) {
        (Some(held), Some(new)) if held.name() == new.name() => {
            join_field(held, new, &path(held), strictness)
        }
        (held, new) => {
            let describe = |field: Option<&Field>| {
                field.map_or("no further column".to_owned(), |field| {
                    format!("column {}", path(field))
                })
            };
            Err(Difference {
                what: format!("it has {}", describe(new)),
                expected: format!("there is {} at that place", describe(held)),
            })
        }
    };
    (0..held.len().max(new.len())).map(join_at).collect()
}

fn join_field(
    held: &Field,
    new: &Field,
    path: &str,
    strictness: Strictness,
) -> Result<Field, Difference> {
    let differs = |found: String, expected: String| Difference {
        what: format!("column {path} {found}"),
        expected: format!("it {expected}"),
    };
    let mut children = match (held.data_type(), new.data_type()) {
        (DataType::Struct(held), DataType::Struct(new)) => {
            join_members(held, new, &format!("{path}."), strictness)?
        }
        (DataType::List(held), DataType::List(new)) => {
            vec![join_field(held, new, path, strictness)?]
        }
        // Keys and values go by position, whatever they are called.
        (DataType::Map(entry), DataType::Map(new)) => {
            let pairs = entry.data_type().children().iter().zip(new.data_type().children());
            let parts = pairs.map(|(held, new)| {
                join_field(held, new, &format!("{path}.{}", held.name()), strictness)
            });
            vec![entry.retyped(DataType::Struct(parts.collect::<Result<_, _>>()?), false)]
        }
        (held, new) if held == new => Vec::new(),
        (held, new) => return Err(differs(format!("is {new}"), format!("is {held}"))),
    };
    if strictness == Strictness::Storage {
        if annotation(held) != annotation(new) {
            return Err(differs(annotation(new), annotation(held)));
        }
        if let Some((held, new)) = held.id().zip(new.id()).filter(|(held, new)| held != new) {
            return Err(differs(format!("has the id {new}"), format!("has the id {held}")));
        }
    }
    let data_type = match held.data_type() {
        DataType::Struct(_) => DataType::Struct(children.into_iter().collect()),
        DataType::List(_) => DataType::List(Arc::new(children.remove(0))),
        DataType::Map(_) => DataType::Map(Arc::new(children.remove(0))),
        leaf => leaf.clone(),
    };
    let joined = held.retyped(data_type, held.is_nullable() || new.is_nullable());
    Ok(match new.id() {
        Some(id) => joined.with_id(id),
        None => joined,
    })
}

/// What a field's annotation says beyond its type.
fn annotation(field: &Field) -> String {
    use LogicalType::*;
    match field.logical_type() {
        Some(plain @ (Json | Bson | File)) => format!("is marked {plain}"),
        Some(Variant { .. }) => "is marked VARIANT".to_owned(),
        // Their reference systems are compared with what else the footer says.
        Some(Geometry { .. }) => "is marked GEOMETRY".to_owned(),
        Some(Geography { .. }) => "is marked GEOGRAPHY".to_owned(),
        _ => format!("is a plain {}", if field.data_type().is_nested() { "group" } else { "leaf" }),
    }
}
