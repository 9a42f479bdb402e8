//! One schema for files whose columns differ.

use std::collections::HashSet;

use super::{ColumnPath, DataType, Field, Fields, LogicalType, Schema};
use crate::base::error::Result;

impl Schema {
    /// A schema that files of both can be [read as](crate::evolution::Target::by_name). It has
    /// this one's fields and then the further ones of `other`, at any depth. What either lacks is
    /// nullable, and two types become the narrowest that holds the values of both. Field ids are
    /// kept unless the two contradict each other in any.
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
        if union.ids_differ || has_repeated_id(&fields, &mut HashSet::new()) {
            return Self::new(fields.iter().map(without_ids));
        }
        Self::new(fields)
    }
}

#[derive(Default)]
struct Union<'a> {
    path: Vec<&'a str>,
    ids_differ: bool,
}

impl<'a> Union<'a> {
    fn members(&mut self, held: &'a Fields, new: &'a Fields) -> Result<Vec<Field>> {
        let nullable = |field: &Field| Field { nullable: true, ..field.clone() };
        let mut fields = Vec::new();
        for (field, position) in held.iter().zip(new.matching(held)) {
            self.path.push(field.name());
            fields.push(match position {
                Some(position) => self.field(field, &new[position])?,
                None => nullable(field),
            });
            self.path.pop();
        }
        for (field, position) in new.iter().zip(held.matching(new)) {
            if position.is_none() {
                fields.push(nullable(field));
            }
        }
        Ok(fields)
    }

    fn field(&mut self, held: &'a Field, new: &'a Field) -> Result<Field> {
        let data_type = match (held.data_type(), new.data_type()) {
            (DataType::Null, _) => return Ok(Field { nullable: true, ..new.clone() }),
            (_, DataType::Null) => return Ok(Field { nullable: true, ..held.clone() }),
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
        self.ids_differ |= held.id.zip(new.id).is_some_and(|(held, new)| held != new);
        let says_the_same = |annotation: &LogicalType| new.logical_type() == Some(annotation);
        Ok(Field {
            id: held.id.or(new.id),
            logical_type: held.logical_type.clone().filter(says_the_same),
            physical_type: held.physical_type.filter(|_| data_type == held.data_type),
            ..held.retyped(data_type, held.nullable || new.nullable)
        })
    }
}

fn has_repeated_id(fields: &[Field], seen: &mut HashSet<i32>) -> bool {
    fields.iter().any(|field| {
        field.id.is_some_and(|id| !seen.insert(id))
            || has_repeated_id(field.data_type.children(), seen)
    })
}

fn without_ids(field: &Field) -> Field {
    let data_type = match field.data_type.children() {
        [] => field.data_type.clone(),
        children => field.data_type.with_children(children.iter().map(without_ids).collect()),
    };
    Field { id: None, data_type, ..field.clone() }
}
