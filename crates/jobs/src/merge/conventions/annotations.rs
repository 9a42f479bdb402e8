//! Annotations on groups, whose members mean something only together, and those that this version
//! does not know.

use super::{Convention, Output, Report, Statement};
use crate::merge::input::{Input, InputField};
use marquetry::column::{Column, Value};
use marquetry::error::Result;
use marquetry::projection::Projection;
use marquetry::schema::{Field, LogicalType};

pub(super) struct Annotations;

impl Convention for Annotations {
    fn describe(&self, _: &Input<'_>, fields: &[InputField<'_>]) -> Vec<Statement> {
        let describe = |(position, field): (usize, &InputField<'_>)| {
            let words = match field.stored.unknown_annotation() {
                Some(thrift) => format!("has the unknown logical type {}", Value::Binary(thrift)),
                None => "has no unknown logical type".to_owned(),
            };
            Statement { field: position, aspect: "unknown type", words }
        };
        fields.iter().enumerate().map(describe).collect()
    }

    fn join(&self, inputs: &[Input<'_>], _: &mut Output, _: &mut Report) -> Result<()> {
        inputs.iter().try_for_each(check_meaning)
    }
}

/// Fails if the input's fields cannot mean in another file what they do in their own.
pub(crate) fn check_meaning(input: &Input<'_>) -> Result<()> {
    for InputField { path, field, stored, .. } in input.stored_fields() {
        let refuse = |cause: &str| input.locate(Err(error!(Misuse, "column {path} {cause}")));
        let is_whole = count_leaves(field) == field.leaves().len();
        match field.logical_type() {
            Some(LogicalType::Variant { .. }) if !is_whole => {
                return refuse("is a Variant, whose leaves mean nothing apart: choose all of it");
            }
            _ if field.unknown_annotation().is_some() && !input.is_unchanged(field, stored) => {
                return refuse(
                    "has a logical type that is not known, so it can only be carried whole",
                );
            }
            _ => {}
        }
        if stored.logical_type() != Some(&LogicalType::File) || member(field, "offset").is_none() {
            continue;
        }
        if member(field, "uri").is_none() && member(stored, "uri").is_some() {
            return refuse("is a FILE, whose offset needs its uri");
        }
        if refers_to_own_file(input, stored)? {
            return refuse("points to bytes within its own file, which the output would not have");
        }
    }
    Ok(())
}

fn count_leaves(field: &Field) -> usize {
    field.data_type().children().iter().map(count_leaves).sum::<usize>().max(1)
}

fn member<'a>(group: &'a Field, name: &str) -> Option<&'a Field> {
    group.data_type().children().iter().find(|member| member.name() == name)
}

/// Whether a value of the FILE `group` has an offset, and neither a URI nor its bytes inline.
fn refers_to_own_file(input: &Input<'_>, group: &Field) -> Result<bool> {
    let members = ["offset", "uri", "inline"].into_iter().filter_map(|name| member(group, name));
    let projection = members.flat_map(Field::leaves).fold(Projection::new(), Projection::leaf);
    let is_found = std::cell::Cell::new(false);
    let look = |field: &Field, values: &Column| {
        if field.logical_type() == Some(&LogicalType::File) {
            let is_set = |name, slot| {
                values.field(name).is_ok_and(|member| {
                    !matches!(member.value(slot), Value::Null | Value::String(""))
                })
            };
            let is_own =
                |slot| is_set("offset", slot) && !is_set("uri", slot) && !is_set("inline", slot);
            is_found.set(is_found.get() || (0..values.len()).any(is_own));
        }
        Ok(None)
    };
    for batch in input.file.scan().projection(projection).threads(1).batches()? {
        let batch = batch?;
        batch.columns()[0].replace_within(&batch.fields()[0], look, |row| format!("row {row}"))?;
        if is_found.get() {
            break;
        }
    }
    Ok(is_found.get())
}
