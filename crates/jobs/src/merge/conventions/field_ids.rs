//! Field ids, by which a table format knows a column under any name.

use std::collections::HashMap;

use super::{Convention, Output, Report};
use crate::merge::input::{Input, InputField};
use marquetry::error::Result;

pub(super) struct FieldIds;

impl Convention for FieldIds {
    /// Files that are matched by name must agree in their ids. If not, a renamed column would be
    /// split in two, or two columns taken for one.
    fn join(&self, inputs: &[Input<'_>], _: &mut Output, _: &mut Report) -> Result<()> {
        let mut by_id = HashMap::new();
        let mut by_path = HashMap::new();
        for input in inputs.iter().filter(|input| !input.is_matched_by_id) {
            for InputField { path, field, stored, .. } in input.stored_fields() {
                // A target may give a column an id of its own.
                let Some(id) = stored.id().filter(|&id| field.id().is_none_or(|own| own == id))
                else {
                    continue;
                };
                let (other_path, file) = by_id.entry(id).or_insert((path.clone(), &input.name));
                if *other_path != path && **file != input.name {
                    let refusal = error!(
                        Misuse,
                        "column {path} has the field id {id}, which in {file} is column {other_path}"
                    );
                    return input.locate(Err(refusal));
                }
                let (other_id, file) = by_path.entry(path.clone()).or_insert((id, &input.name));
                if *other_id != id && **file != input.name {
                    let refusal = error!(
                        Misuse,
                        "column {path} has the field id {id}, but in {file} it has {other_id}"
                    );
                    return input.locate(Err(refusal));
                }
            }
        }
        Ok(())
    }
}
