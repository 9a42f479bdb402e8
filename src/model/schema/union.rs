//! Merges the schemas of files whose columns differ.

use std::collections::{HashMap, HashSet};

use super::{ColumnPath, DataType, Field, Fields, LogicalType, Schema};
use crate::base::error::Result;

impl Schema {
    /// Returns a schema that files of either schema can be [read
    /// as](crate::evolution::Target::by_name). These rules apply at every depth:
    ///
    /// - The fields of `self` come first, followed by the fields that only `other` has.
    /// - A field that is missing from either schema becomes nullable.
    /// - Two different types become the narrowest type that holds the values of both.
    /// - Names that differ only in letter case are one column.
    /// - A Variant keeps the shredding that it has in `self`.
    /// - A field id is dropped if the schemas give one field different ids, or if several fields
    ///   would share the id.
    ///
    /// ```
    /// use marquetry::schema::Schema;
    ///
    /// let old: Schema = "message m { required int32 a; required double b; }".parse()?;
    /// let new: Schema = "message m { required int64 a; }".parse()?;
    /// assert_eq!(old.union_by_name(&new)?, "message m { required int64 a; optional double b; }".parse()?);
    /// # Ok::<(), marquetry::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// `Misuse`, naming the column, if a column's two types have no common type, or if a column is
    /// a Variant in only one schema. Otherwise, the errors of [`Self::new`].
    pub fn union_by_name(&self, other: &Self) -> Result<Self> {
        let mut union = Union::default();
        let fields = union.members(self.fields(), other.fields())?;
        let mut uses = HashMap::new();
        count_ids(&fields, &mut uses);
        union
            .disputed_ids
            .extend(uses.into_iter().filter(|&(_, count)| count > 1).map(|(id, _)| id));
        if union.disputed_ids.is_empty() {
            return Self::new(fields);
        }
        Self::new(fields.iter().map(|field| without_ids(field, &union.disputed_ids)))
    }
}

#[derive(Default)]
struct Union<'a> {
    path: Vec<&'a str>,
    disputed_ids: HashSet<i32>,
}

impl<'a> Union<'a> {
    fn members(&mut self, old: &'a Fields, new: &'a Fields) -> Result<Vec<Field>> {
        let nullable = |field: &Field| Field { nullable: true, ..field.clone() };
        let mut fields = Vec::new();
        let matches = new.matching_in_any_case(old);
        let matched = HashSet::<usize>::from_iter(matches.iter().flatten().copied());
        for (field, position) in old.iter().zip(matches) {
            self.path.push(field.name());
            fields.push(match position {
                Some(position) => self.field(field, &new[position])?,
                None => nullable(field),
            });
            self.path.pop();
        }
        let added = (0..new.len()).filter(|position| !matched.contains(position));
        fields.extend(added.map(|position| nullable(&new[position])));
        Ok(fields)
    }

    fn field(&mut self, old: &'a Field, new: &'a Field) -> Result<Field> {
        let data_type = match (old.data_type(), new.data_type()) {
            (DataType::Null, _) => return Ok(Field { nullable: true, ..new.clone() }),
            (_, DataType::Null) => return Ok(Field { nullable: true, ..old.clone() }),
            // A Variant's leaves are meaningless on their own, so they are not merged. A target
            // converts the Variant as a whole.
            (shredded, _) if old.is_variant() && new.is_variant() => shredded.clone(),
            _ if old.is_variant() || new.is_variant() => {
                let path = ColumnPath::new(self.path.iter().copied());
                bail!(Misuse, "column {path} is a Variant in only one of the schemas");
            }
            (DataType::Struct(old), DataType::Struct(new)) => {
                DataType::Struct(self.members(old, new)?.into_iter().collect())
            }
            (DataType::List(old), DataType::List(new)) => {
                DataType::List(self.field(old, new)?.into())
            }
            (DataType::Map(entry), DataType::Map(new)) => {
                // Keys and values are matched by position, not by name.
                let pairs = entry.data_type().children().iter().zip(new.data_type().children());
                let parts = pairs.map(|(old, new)| self.field(old, new));
                let parts = DataType::Struct(parts.collect::<Result<_>>()?);
                DataType::Map(entry.retyped(parts, false).into())
            }
            (old, new) if let Some(common) = old.common_type(new) => common,
            (old, new) => {
                let path = ColumnPath::new(self.path.iter().copied());
                bail!(Misuse, "no type holds column {path} both as {old} and as {new}");
            }
        };
        if let Some((old, new)) = old.id.zip(new.id).filter(|(old, new)| old != new) {
            self.disputed_ids.extend([old, new]);
        }
        let is_agreed =
            |annotation: &LogicalType| old.is_variant() || new.logical_type() == Some(annotation);
        let is_shared = old.unknown_annotation == new.unknown_annotation;
        Ok(Field {
            id: old.id.or(new.id),
            logical_type: old.logical_type.clone().filter(is_agreed),
            unknown_annotation: old.unknown_annotation.clone().filter(|_| is_shared),
            physical_type: old.physical_type.filter(|_| data_type == old.data_type),
            ..old.retyped(data_type, old.nullable || new.nullable)
        })
    }
}

fn count_ids(fields: &[Field], uses: &mut HashMap<i32, usize>) {
    for field in fields {
        if let Some(id) = field.id {
            *uses.entry(id).or_default() += 1;
        }
        count_ids(field.data_type.children(), uses);
    }
}

fn without_ids(field: &Field, ids: &HashSet<i32>) -> Field {
    let data_type = match field.data_type.children() {
        [] => field.data_type.clone(),
        children => field
            .data_type
            .with_children(children.iter().map(|child| without_ids(child, ids)).collect()),
    };
    Field { id: field.id.filter(|id| !ids.contains(id)), data_type, ..field.clone() }
}
