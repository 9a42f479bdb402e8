//! Unshreds: reassembles a Variant from the `value` and `typed_value` columns that store it.

use std::collections::BTreeMap;

use super::bytes::malformed;
use super::encoder::{Container, Encoder};
use super::names::Names;
use super::typed::{check_typed, content_at};
use super::value::{Content, Variant};
use crate::base::error::Result;
use crate::model::column::{Column, Data};
use crate::model::schema::{DataType, Field};

pub(super) const METADATA: &str = "metadata";
pub(super) const VALUE: &str = "value";
pub(super) const TYPED_VALUE: &str = "typed_value";

/// Returns the struct field called `name`. The format identifies a Variant's fields by name, not by
/// position.
pub(super) fn child<'a>(group: &'a DataType, name: &str) -> Option<&'a Field> {
    let DataType::Struct(fields) = group else { return None };
    fields.positions(name).first().map(|&position| &fields[position])
}

/// Like [`child`], for a struct column.
pub(super) fn member<'a>(group: &'a Column, name: &str) -> Option<&'a Column> {
    let (DataType::Struct(fields), Data::Struct(members)) = (group.data_type(), group.data())
    else {
        return None;
    };
    fields.positions(name).first().map(|&position| &members[position])
}

/// Returns the member called `name`, if there is one. Fails if the member is not binary.
pub(super) fn binary<'a>(group: &'a Column, name: &str) -> Result<Option<&'a Column>> {
    match member(group, name) {
        Some(other) if *other.data_type() != DataType::Binary => {
            Err(malformed(format_args!("its {name} is {}, and not bytes", other.data_type())))
        }
        found => Ok(found),
    }
}

/// The `value` and `typed_value` columns for one path in a Variant: the top level, a shredded
/// field, or the items of a shredded array.
pub(super) struct Group<'a> {
    /// The struct column that contains the other two.
    whole: &'a Column,
    value: Option<&'a Column>,
    typed: Option<(&'a Column, Typed<'a>)>,
}

enum Typed<'a> {
    Scalar,
    Object(BTreeMap<&'a str, Group<'a>>),
    Array { offsets: &'a [i32], items: Box<Group<'a>> },
}

impl<'a> Group<'a> {
    pub(super) fn new(whole: &'a Column) -> Result<Self> {
        let value = binary(whole, VALUE)?;
        let typed = member(whole, TYPED_VALUE);
        if value.is_none() && typed.is_none() {
            return Err(malformed("a group has neither a value nor a typed_value"));
        }
        let typed = typed.map(|column| Typed::new(column).map(|typed| (column, typed)));
        Ok(Self { whole, value, typed: typed.transpose()? })
    }

    /// Returns `true` if `slot` has no value at all, which is how an absent object field is stored.
    /// A Variant null is a value.
    fn is_missing(&self, slot: usize) -> bool {
        let has_value = self.value.is_some_and(|value| value.is_valid(slot));
        let is_typed = self.typed.as_ref().is_some_and(|(column, _)| column.is_valid(slot));
        !self.whole.is_valid(slot) || !has_value && !is_typed
    }

    /// Fails if the remainder of an object at or beneath `slot` contains a shredded field.
    pub(super) fn check_remainders(&self, slot: usize, names: Names<'_>) -> Result<()> {
        match self.typed.as_ref().filter(|(column, _)| column.is_valid(slot)) {
            Some((_, Typed::Object(fields))) => {
                if let Some(rest) = self.value.filter(|value| value.is_valid(slot))
                    && let Content::Object(rest) =
                        Variant::with_names(names, rest.bytes_at(slot)).content()?
                {
                    for field in rest.iter() {
                        let (name, _) = field?;
                        if fields.contains_key(name) {
                            return Err(malformed(format_args!(
                                "its remainder holds the shredded field {name:?}"
                            )));
                        }
                    }
                }
                fields.values().try_for_each(|field| field.check_remainders(slot, names))
            }
            Some((_, Typed::Array { offsets, items })) => {
                let mut slots = offsets[slot] as usize..offsets[slot + 1] as usize;
                slots.try_for_each(|item| items.check_remainders(item, names))
            }
            _ => Ok(()),
        }
    }

    /// Appends the value at `slot` to `out`, or a Variant null if the value is missing.
    pub(super) fn write(&self, slot: usize, names: Names<'_>, out: &mut Encoder) -> Result<()> {
        let value = self.value.filter(|value| value.is_valid(slot));
        let value = value.map(|value| Variant::with_names(names, value.bytes_at(slot)));
        match (self.typed.as_ref().filter(|(column, _)| column.is_valid(slot)), value) {
            (None, None) => out.copy_valid(Content::Null),
            (None, Some(value)) => out.copy(value),
            (Some((_, Typed::Object(fields))), rest) => {
                out.container(Container::Object, |out| write_fields(fields, rest, slot, names, out))
            }
            (Some(_), Some(_)) => Err(malformed("it has both a value and a typed_value")),
            (Some((leaf, Typed::Scalar)), None) => out.copy_valid(content_at(leaf, slot)?),
            (Some((_, Typed::Array { offsets, items })), None) => {
                let mut slots = offsets[slot] as usize..offsets[slot + 1] as usize;
                out.container(Container::Array, |out| {
                    slots.try_for_each(|item| out.member(None, |out| items.write(item, names, out)))
                })
            }
        }
    }
}

/// Writes the fields of a shredded object: first the `shredded` ones, then those of the remainder
/// `rest`.
fn write_fields(
    shredded: &BTreeMap<&str, Group<'_>>,
    rest: Option<Variant<'_>>,
    slot: usize,
    names: Names<'_>,
    out: &mut Encoder,
) -> Result<()> {
    for (name, field) in shredded.iter().filter(|(_, field)| !field.is_missing(slot)) {
        out.member(Some(name), |out| field.write(slot, names, out))?;
    }
    let Some(rest) = rest else { return Ok(()) };
    rest.validate()?;
    let Content::Object(rest) = rest.content()? else {
        return Err(malformed("it has shredded fields, but its value is not an object"));
    };
    for field in rest.iter() {
        let (name, value) = field?;
        if shredded.get(name).is_some_and(|field| !field.is_missing(slot)) {
            return Err(malformed(format_args!(
                "the shredded field {name:?} is also in the value"
            )));
        }
        out.member(Some(name), |out| out.copy_valid(value.content()?))?;
    }
    Ok(())
}

impl<'a> Typed<'a> {
    fn new(column: &'a Column) -> Result<Self> {
        Ok(match (column.data_type(), column.data()) {
            (DataType::Struct(fields), Data::Struct(members)) => {
                let mut groups = BTreeMap::new();
                for (field, member) in fields.iter().zip(members) {
                    if groups.insert(field.name(), Group::new(member)?).is_some() {
                        return Err(malformed(format_args!(
                            "{:?} is shredded twice",
                            field.name()
                        )));
                    }
                }
                Self::Object(groups)
            }
            (DataType::List(_), Data::List { offsets, items }) => {
                Self::Array { offsets, items: Box::new(Group::new(items)?) }
            }
            (scalar, _) => check_typed(scalar).map(|()| Self::Scalar)?,
        })
    }
}
