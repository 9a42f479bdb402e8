//! One Arrow schema that is true of the rows of several files.

use super::input::Input;
use crate::format::metadata::arrow_schema::{ArrowSchema, Hint, kind};
use crate::schema::{DataType, Field};

/// The first input's, loosened until it fits them all. They already agree on what values mean.
/// `None` if one has none, which says that its types are the plain ones.
pub(super) fn join(inputs: &[Input<'_>], notes: &mut Vec<String>) -> Option<ArrowSchema> {
    let mut joined = inputs[0].hints.clone()?;
    for input in &inputs[1..] {
        let other = input.hints.as_ref()?;
        if joined.fields.len() != other.fields.len() {
            return None;
        }
        for (position, (held, new)) in joined.fields.iter_mut().zip(&other.fields).enumerate() {
            if !held.has_name_of(new) {
                return None;
            }
            let mut lost = Vec::new();
            loosen(held, new, &mut lost)?;
            let name = input.fields.get(position)?.name();
            for what in lost {
                notes.push(format!(
                    "column {name} loses its {what}, since the inputs differ in that"
                ));
            }
        }
    }
    Some(joined)
}

fn loosen(held: &mut Hint, new: &Hint, lost: &mut Vec<&'static str>) -> Option<()> {
    let nullable = held.nullable || new.nullable;
    if held.kind == kind::NONE {
        *held = new.clone();
    }
    held.nullable = nullable;
    if new.kind == kind::NONE {
        return Some(());
    }
    if (held.kind, &held.parameters) != (new.kind, &new.parameters) {
        loosen_type(held, new, lost);
    }
    if held.time_zone != new.time_zone {
        // Only INT96 can have a zone in one file and none in another.
        held.time_zone = if held.time_zone.is_empty() { Vec::new() } else { b"UTC".to_vec() };
        lost.push("time zone");
    }
    match (&mut held.keys, new.keys) {
        (Some(held), Some(new)) => {
            held.bits = held.bits.max(new.bits);
            held.ordered &= new.ordered;
        }
        (None, None) => {}
        _ => {
            held.keys = None;
            lost.push("dictionary type");
        }
    }
    let is_shared = |entry: &_| new.entries.contains(entry);
    if !held.entries.iter().all(is_shared) || held.entries.len() != new.entries.len() {
        // Extension types have been compared already, however they are spelled.
        held.entries.retain(|entry| is_shared(entry) || entry.0.starts_with(b"ARROW:extension:"));
        lost.push("Arrow metadata");
    }
    let mut children = held.children.iter_mut().zip(&new.children);
    children.try_for_each(|(held, new)| loosen(held, new, lost))?;
    (held.children.len() == new.children.len()).then_some(())
}

fn loosen_type(held: &mut Hint, new: &Hint, lost: &mut Vec<&'static str>) {
    match (held.kind, new.kind) {
        (kind::FIXED_SIZE_LIST, _) => {
            held.kind = kind::LIST;
            held.parameters.clear();
            lost.push("fixed size");
        }
        // Its keys are sorted only if they are in both.
        (kind::MAP, kind::MAP) => held.parameters = vec![0],
        // The finer unit, or the wider number, holds the values of both.
        _ if held.kind == new.kind => {
            held.parameters = held.parameters.clone().max(new.parameters.clone())
        }
        // Strings and lists fit any of their layouts.
        _ => {}
    }
}

/// Makes `hint` fit a field of the output that is not quite what its inputs stored.
pub(super) fn fit(field: &Field, hint: &mut Hint) {
    if hint.kind == kind::NONE {
        *hint = Hint::plain(field.name(), field.data_type());
        hint.nullable = field.is_nullable();
    }
    if *field.data_type() == DataType::Binary {
        let as_binary = match hint.kind {
            kind::UTF8 => kind::BINARY,
            kind::LARGE_UTF8 => kind::LARGE_BINARY,
            kind::UTF8_VIEW => kind::BINARY_VIEW,
            _ => return,
        };
        // It was text that has been read as bytes, and what else was said of it was said of text.
        hint.kind = as_binary;
        hint.entries.retain(|entry| entry.0 == b"PARQUET:field_id");
    }
}
