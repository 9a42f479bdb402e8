//! One schema for files whose columns differ.

use std::collections::{HashMap, HashSet};

use super::{ColumnPath, DataType, Field, Fields, LogicalType, Schema};
use crate::base::error::Result;

impl Schema {
    /// A schema that files of both can be [read as](crate::evolution::Target::by_name). It has
    /// this one's fields and then the further ones of `other`, at any depth. What either lacks is
    /// nullable, and two types become the narrowest that holds the values of both. Names that differ
    /// only in letter case are one column, and a Variant keeps this one's shredding. A field id is
    /// dropped if the two contradict each other in it.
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
    /// `Misuse`, naming the column, if no type holds both of its types. Otherwise as [`Self::new`].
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
    fn members(&mut self, held: &'a Fields, new: &'a Fields) -> Result<Vec<Field>> {
        let nullable = |field: &Field| Field { nullable: true, ..field.clone() };
        let mut fields = Vec::new();
        let matches = new.matching_in_any_case(held);
        let matched = HashSet::<usize>::from_iter(matches.iter().flatten().copied());
        for (field, position) in held.iter().zip(matches) {
            self.path.push(field.name());
            fields.push(match position {
                Some(position) => self.field(field, &new[position])?,
                None => nullable(field),
            });
            self.path.pop();
        }
        let further = (0..new.len()).filter(|position| !matched.contains(position));
        fields.extend(further.map(|position| nullable(&new[position])));
        Ok(fields)
    }

    fn field(&mut self, held: &'a Field, new: &'a Field) -> Result<Field> {
        let data_type = match (held.data_type(), new.data_type()) {
            (DataType::Null, _) => return Ok(Field { nullable: true, ..new.clone() }),
            (_, DataType::Null) => return Ok(Field { nullable: true, ..held.clone() }),
            // A Variant's leaves mean nothing alone, so a target converts it as a whole.
            (shredded, _) if held.is_variant() && new.is_variant() => shredded.clone(),
            _ if held.is_variant() || new.is_variant() => {
                let path = ColumnPath::new(self.path.iter().copied());
                bail!(Misuse, "column {path} is a Variant in only one of the schemas");
            }
            (DataType::Struct(held), DataType::Struct(new)) => {
                DataType::Struct(self.members(held, new)?.into_iter().collect())
            }
            (DataType::List(held), DataType::List(new)) => {
                DataType::List(self.field(held, new)?.into())
            }
            (DataType::Map(entry), DataType::Map(new)) => {
                // Keys and values go by position, whatever they are called.
                let pairs = entry.data_type().children().iter().zip(new.data_type().children());
                let parts = pairs.map(|(held, new)| self.field(held, new));
                let parts = DataType::Struct(parts.collect::<Result<_>>()?);
                DataType::Map(entry.retyped(parts, false).into())
            }
            (held, new) if let Some(common) = held.common_type(new) => common,
            (held, new) => {
                let path = ColumnPath::new(self.path.iter().copied());
                bail!(Misuse, "no type holds column {path} both as {held} and as {new}");
            }
        };
        if let Some((held, new)) = held.id.zip(new.id).filter(|(held, new)| held != new) {
            self.disputed_ids.extend([held, new]);
        }
        let says_the_same =
            |annotation: &LogicalType| held.is_variant() || new.logical_type() == Some(annotation);
        let is_shared = held.unknown_annotation == new.unknown_annotation;
        Ok(Field {
            id: held.id.or(new.id),
            logical_type: held.logical_type.clone().filter(says_the_same),
            unknown_annotation: held.unknown_annotation.clone().filter(|_| is_shared),
            physical_type: held.physical_type.filter(|_| data_type == held.data_type),
            ..held.retyped(data_type, held.nullable || new.nullable)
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
