//! Matches each field of a target to a field of one file.

use std::collections::HashMap;

use super::target::{Matching, Target};
use crate::base::error::Result;
use crate::model::column::Column;
use crate::model::schema::{ColumnPath, DataType, Field, Fields, Schema};
use crate::skip::predicate::{Binder, Filter, Found, Predicate};

/// The source, in one file, of the values for each field of a target.
#[derive(Debug)]
pub(crate) struct Mapping {
    pub(super) target: Schema,
    stored: Schema,
    pub(super) members: Vec<Mapped>,
}

/// A field of the target, with the source of its values.
#[derive(Debug)]
pub(super) struct Mapped {
    pub(super) field: Field,
    pub(super) supply: Supply,
    /// One for each of the field's children. Empty unless `supply` is `Stored` or `Members`.
    pub(super) children: Vec<Mapped>,
}

/// Where the values of a target's field come from.
#[derive(Debug)]
pub(super) enum Supply {
    /// This field of the file.
    Stored(Field),
    /// This Variant of the file, which is shredded differently from the target's.
    Reshredded(Field),
    Null,
    /// A default or a constant, as a column with one slot.
    Value(Column),
    /// A struct that the file lacks, but that is required or contains a constant. Each member has
    /// its own supply.
    Members,
}

/// Returns the member that is, or contains, the target's `leaf`.
pub(super) fn member_with(members: &[Mapped], leaf: usize) -> &Mapped {
    &members[members.partition_point(|member| member.field.leaves().end <= leaf)]
}

impl Mapping {
    pub(crate) fn new(target: &Target, stored: &Schema) -> Result<Self> {
        let mut matcher = Matcher { target, stored, matching: target.matching, path: Vec::new() };
        let members = matcher.members(target.schema().fields(), stored.fields())?;
        Ok(Self { target: target.schema().clone(), stored: stored.clone(), members })
    }

    /// Returns the index of the file's leaf that the target's `leaf` is read from, if any.
    pub(crate) fn source(&self, leaf: usize) -> Option<usize> {
        let mut members = &self.members[..];
        loop {
            let member = member_with(members, leaf);
            let stored = match &member.supply {
                Supply::Stored(stored) => stored,
                // Of a reshredded Variant's leaves, only `metadata` has a counterpart in the file.
                Supply::Reshredded(stored) if metadata_leaf(&member.field) == Some(leaf) => {
                    return metadata_leaf(stored);
                }
                _ => return None,
            };
            if member.children.is_empty() {
                return Some(stored.leaves().start);
            }
            members = &member.children;
        }
    }

    /// Binds a predicate on the target's fields to the file's leaves.
    pub(crate) fn filter(
        &self,
        predicate: &Predicate,
        needs_key: &dyn Fn(usize) -> bool,
    ) -> Result<Filter> {
        let binder = Binder {
            named: &self.target,
            stored: &self.stored,
            find: Some(&|fields| self.find(fields)),
            allows_unknown: false,
            needs_key,
        };
        Filter::bound(predicate, &binder)
    }

    /// Returns the file's field that the target's field at `path` is read from, if any.
    pub(crate) fn stored_field(&self, path: &ColumnPath) -> Result<Option<&Field>> {
        Ok(match self.find(&self.target.fields_down_to(self.target.field(path)?))? {
            Found::Stored(stored) => Some(stored),
            Found::Filled { .. } => None,
        })
    }

    /// Finds the source of the last of `fields`, which form a path from the target's root.
    fn find(&self, fields: &[&Field]) -> Result<Found<'_>> {
        let wanted = fields[fields.len() - 1];
        let mut members = &self.members[..];
        let mut within = None;
        let mut is_stored = true;
        for field in fields {
            let member = member_with(members, field.leaves().start);
            match &member.supply {
                Supply::Stored(stored) => within = Some(stored),
                Supply::Members => is_stored = false,
                Supply::Reshredded(stored) if std::ptr::eq(*field, wanted) => within = Some(stored),
                Supply::Reshredded(_) => bail!(
                    Unsupported,
                    "the file shreds the Variant {:?} in another way, so a filter can only name a path in it",
                    field.name()
                ),
                Supply::Value(value) => return Ok(Found::Filled { value: value.clone(), within }),
                Supply::Null => {
                    let value = Column::try_nulls(wanted.data_type().clone(), 1)?;
                    return Ok(Found::Filled { value, within });
                }
            }
            members = &member.children;
        }
        Ok(match within {
            Some(stored) if is_stored => Found::Stored(stored),
            // A filter can only test a struct for null, so any non-null value can stand in for one.
            _ => Found::Filled { value: Column::from_values([true])?, within },
        })
    }
}

/// Walks the target's schema and the file's together, to build a [`Mapping`].
struct Matcher<'a> {
    target: &'a Target,
    stored: &'a Schema,
    /// How the members of the current struct are matched.
    matching: Matching,
    /// The path of the current field in the target, for error messages.
    path: Vec<&'a str>,
}

impl<'a> Matcher<'a> {
    fn members(&mut self, wanted: &'a [Field], stored: &Fields) -> Result<Vec<Mapped>> {
        // Without this check, every member would look newly added and be read as null.
        if self.matching == Matching::Id
            && self.target.name_mapping.is_none()
            && !stored.is_empty()
            && stored.iter().all(|field| field.id().is_none())
        {
            let place = if self.path.is_empty() {
                "the file".to_owned()
            } else {
                format!("the file's column {}", self.path())
            };
            bail!(Misuse, "{place} has no field ids within it, so it can only be matched by name");
        }
        let mut by_id = HashMap::<_, Vec<_>>::new();
        for field in stored.iter().filter(|_| self.matching != Matching::Name) {
            by_id.entry(field.id()).or_default().push(field);
        }
        let mut members = Vec::new();
        for (field, position) in wanted.iter().zip(stored.matching_in_any_case(wanted)) {
            self.path.push(field.name());
            let namesake = position.map(|position| &stored[position]);
            let found = match (self.target.fill_of(field), self.matching) {
                (Some(fill), _) if fill.is_constant => None,
                (_, Matching::Name) => namesake,
                (_, Matching::IdThenName) if field.id().is_none() => namesake,
                (_, Matching::IdThenName) => self
                    .with_id_of(field, &by_id)?
                    .or(namesake.filter(|namesake| namesake.id().is_none())),
                (_, Matching::Id) => self.with_id_of(field, &by_id)?,
            };
            members.push(match found {
                Some(found) => self.stored_field(field, found)?,
                None => self.missing_field(field)?,
            });
            self.path.pop();
        }
        Ok(members)
    }

    fn with_id_of<'b>(
        &self,
        field: &Field,
        siblings: &HashMap<Option<i32>, Vec<&'b Field>>,
    ) -> Result<Option<&'b Field>> {
        let Some(id) = field.id() else {
            bail!(Misuse, "column {} of the target has no field id to match by", self.path());
        };
        match siblings.get(&Some(id)).map(Vec::as_slice) {
            Some([only]) => Ok(Some(only)),
            Some(_) => bail!(Misuse, "several of the file's columns have the field id {id}"),
            // The field has moved to another struct. Treating it as new would hide its values.
            None if let Some(moved) = self.stored.field_by_id(id) => bail!(
                Misuse,
                "column {} has the field id {id}, which the file has for {:?} in another struct",
                self.path(),
                moved.name()
            ),
            None => self.with_mapped_name(id, siblings.get(&None).map_or(&[], Vec::as_slice)),
        }
    }

    /// Finds the field that the name mapping gives `id`, among `siblings` that have no id.
    fn with_mapped_name<'b>(&self, id: i32, siblings: &[&'b Field]) -> Result<Option<&'b Field>> {
        let names = self.target.name_mapping.as_ref().and_then(|mapping| mapping.get(&id));
        let is_named = |field: &&&Field| names.into_iter().flatten().any(|one| one == field.name());
        let mut found = siblings.iter().filter(is_named);
        let first = found.next().copied();
        ensure!(found.next().is_none(), Misuse, "several columns map to the field id {id}");
        Ok(first)
    }

    fn stored_field(&mut self, field: &'a Field, stored: &Field) -> Result<Mapped> {
        let children = match (field.data_type(), stored.data_type()) {
            (_, DataType::Null) => return Ok(unstored(field, Supply::Null)),
            (wanted, found)
                if field.is_variant() && stored.is_variant() && !wanted.is_alike(found) =>
            {
                ensure!(
                    cfg!(feature = "variant"),
                    Unsupported,
                    "the file shreds the Variant {} in another way, which needs the Cargo feature `variant`",
                    self.path()
                );
                return Ok(unstored(field, Supply::Reshredded(stored.clone())));
            }
            // Iceberg gives the parts of a Variant no ids.
            (DataType::Struct(wanted), DataType::Struct(stored)) if field.is_variant() => {
                let outside = std::mem::replace(&mut self.matching, Matching::Name);
                let parts = self.members(wanted, stored)?;
                self.matching = outside;
                parts
            }
            (DataType::Struct(wanted), DataType::Struct(stored)) => self.members(wanted, stored)?,
            (DataType::List(item), DataType::List(stored)) => {
                vec![self.stored_field(item, stored)?]
            }
            (DataType::Map(entry), DataType::Map(stored)) => {
                let pairs = entry.data_type().children().iter().zip(stored.data_type().children());
                let parts = pairs.map(|(part, stored)| self.stored_field(part, stored));
                vec![Mapped {
                    field: Field::clone(entry),
                    supply: Supply::Stored(Field::clone(stored)),
                    children: parts.collect::<Result<_>>()?,
                }]
            }
            (wanted, _) if self.target.can_read(stored, wanted) => Vec::new(),
            (wanted, found) => bail!(
                Misuse,
                "column {} is {found} in the file, which cannot be read as {wanted} without loss",
                self.path()
            ),
        };
        Ok(Mapped { field: field.clone(), supply: Supply::Stored(stored.clone()), children })
    }

    fn missing_field(&mut self, field: &'a Field) -> Result<Mapped> {
        if let Some(fill) = self.target.fill_of(field) {
            let is_null = !fill.value.is_valid(0);
            let supply = if is_null { Supply::Null } else { Supply::Value(fill.value.clone()) };
            return Ok(unstored(field, supply));
        }
        match field.data_type() {
            DataType::Struct(members)
                if !field.is_nullable() || self.target.holds_constant(field) =>
            {
                let children = self.members(members, &Fields::default())?;
                Ok(Mapped { field: field.clone(), supply: Supply::Members, children })
            }
            _ if field.is_nullable() => Ok(unstored(field, Supply::Null)),
            _ => bail!(
                Misuse,
                "the file lacks column {}, which is required and has no default",
                self.path()
            ),
        }
    }

    fn path(&self) -> ColumnPath {
        ColumnPath::new(self.path.iter().copied())
    }
}

fn metadata_leaf(variant: &Field) -> Option<usize> {
    let parts = variant.data_type().children();
    parts.iter().find(|part| part.name() == "metadata").map(|part| part.leaves().start)
}

fn unstored(field: &Field, supply: Supply) -> Mapped {
    Mapped { field: field.clone(), supply, children: Vec::new() }
}
