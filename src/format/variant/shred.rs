//! Shreds whole Variant values into typed leaves, and builds the schema for a shredded column.

use std::sync::Arc;

use super::column::{for_each_valid, is_variant, whole_type};
use super::encoder::{Container, Member, prepend_header};
use super::group::{METADATA, TYPED_VALUE, VALUE, child};
use super::typed::{TypedBuilder, check_typed, type_of};
use super::value::{Content, Object, Variant};
use crate::base::error::Result;
use crate::base::types::Bitmap;
use crate::model::column::{Column, Data};
use crate::model::schema::{DataType, Field, Fields, LogicalType};

/// Returns a nullable Variant field for a writer's schema.
///
/// The writer accepts whole values for this field, and shreds whatever matches `shape` into typed
/// leaves. In `shape`, a struct stands for an object's fields, and a list for an array. If `shape`
/// is `None`, the field is not shredded.
///
/// # Errors
///
/// `Unsupported` if `shape` has a type that Variant lacks, such as a map or an unsigned integer,
/// and `Misuse` if a struct in `shape` has a duplicate field name.
pub fn field(name: &str, shape: Option<&DataType>) -> Result<Field> {
    let data_type = match shape {
        Some(shape) => {
            let metadata = Field::new(METADATA, DataType::Binary, false);
            DataType::Struct([metadata].into_iter().chain(value_fields(shape)?).collect())
        }
        None => whole_type(),
    };
    let annotation = LogicalType::Variant { version: Some(1) };
    Ok(Field::new(name, data_type, true).with_logical_type(annotation))
}

/// Returns the `value` and `typed_value` fields that store values of `shape`.
fn value_fields(shape: &DataType) -> Result<[Field; 2]> {
    let group = |field: &Field| {
        let fields = value_fields(field.data_type())?.into_iter().collect();
        Ok(Field::new(field.name(), DataType::Struct(fields), false))
    };
    let typed = match shape {
        DataType::Struct(fields)
            if let Some(twice) =
                fields.iter().find(|one| fields.positions(one.name()).len() > 1) =>
        {
            bail!(Misuse, "the shape has the name {:?} twice", twice.name())
        }
        DataType::Struct(fields) => {
            DataType::Struct(fields.iter().map(group).collect::<Result<_>>()?)
        }
        DataType::List(item) => DataType::List(Arc::new(group(item)?)),
        scalar => check_typed(scalar).map(|()| scalar.clone())?,
    };
    Ok([Field::new(VALUE, DataType::Binary, true), Field::new(TYPED_VALUE, typed, true)])
}

/// Shreds the Variants in `column` to match the type of `field`. Returns `None` if `column` already
/// has that type, or if `field` or `column` is not a Variant.
pub(crate) fn shred(field: &Field, column: &Column) -> Result<Option<Column>> {
    let stored = field.data_type();
    let has_variants = is_variant(field) && child(column.data_type(), METADATA).is_some();
    if !has_variants || stored.is_alike(column.data_type()) {
        return Ok(None);
    }
    let mut metadata = TypedBuilder::new(DataType::Binary);
    let mut shredder = Shredder::new(stored)?;
    for_each_valid(column, |value| {
        metadata.try_push(Content::Binary(value.map_or(&[], Variant::metadata)));
        metadata.check_size()?;
        shredder.push(value)
    })?;
    shredder.finish(Some(metadata.finish()?), column.validity().cloned()).map(Some)
}

/// Builds the `value` and `typed_value` columns of one group.
struct Shredder {
    stored: DataType,
    /// Whether the group has a `value` field in the schema.
    has_value: bool,
    value: TypedBuilder,
    typed: Typed,
    /// Which slots have a `typed_value`. Becomes the validity of a shredded object or array.
    validity: Bitmap,
}

enum Typed {
    Absent,
    Scalar(TypedBuilder),
    Object { fields: Fields, groups: Vec<Shredder> },
    Array { item: Arc<Field>, offsets: Vec<i32>, items: Box<Shredder> },
}

impl Shredder {
    fn new(stored: &DataType) -> Result<Self> {
        let typed = match child(stored, TYPED_VALUE).map(Field::data_type) {
            None => Typed::Absent,
            Some(DataType::Struct(fields)) => {
                let groups = fields.iter().map(|field| Self::new(field.data_type()));
                Typed::Object { fields: fields.clone(), groups: groups.collect::<Result<_>>()? }
            }
            Some(DataType::List(item)) => {
                let items = Box::new(Self::new(item.data_type())?);
                Typed::Array { item: item.clone(), offsets: vec![0], items }
            }
            Some(scalar) => {
                check_typed(scalar).map(|()| Typed::Scalar(TypedBuilder::new(scalar.clone())))?
            }
        };
        Ok(Self {
            stored: stored.clone(),
            has_value: child(stored, VALUE).is_some(),
            value: TypedBuilder::new(DataType::Binary),
            typed,
            validity: Bitmap::default(),
        })
    }

    /// Appends a slot. `None` is a missing value: both `value` and `typed_value` are null.
    fn push(&mut self, value: Option<Variant<'_>>) -> Result<()> {
        let start = self.value.bytes.len();
        let is_typed = match value {
            Some(value) => self.push_typed(value.content()?)?,
            None => false,
        };
        if !is_typed {
            self.push_untyped()?;
            self.value.bytes.extend_from_slice(value.map_or(Ok(&[][..]), Variant::value)?);
        }
        let has_bytes = self.value.bytes.len() > start;
        ensure!(
            self.has_value || !has_bytes,
            Misuse,
            "a Variant does not fit its typed_value, and the schema has no value beside that"
        );
        self.value.end_slot(has_bytes);
        self.validity.push(is_typed);
        Ok(())
    }

    /// Appends `content` to `typed_value` if the types match, and returns whether they did. The
    /// fields of an object that are not shredded go to `value`.
    fn push_typed(&mut self, content: Content<'_>) -> Result<bool> {
        match (&mut self.typed, content) {
            (Typed::Scalar(leaf), _) => {
                return Ok(reads_back_alike(content, leaf.data_type()) && leaf.try_push(content));
            }
            (Typed::Object { fields, groups }, Content::Object(object)) => {
                let shredded = split_object(object, fields, &mut self.value.bytes)?;
                groups.iter_mut().zip(shredded).try_for_each(|(group, value)| group.push(value))?;
            }
            (Typed::Array { offsets, items, .. }, Content::Array(array)) => {
                array.iter().try_for_each(|item| items.push(Some(item?)))?;
                let end = i32::try_from(items.validity.len());
                offsets.push(end.map_err(|_| error!(Limit, "too many items for one batch"))?);
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Appends a null to `typed_value`.
    fn push_untyped(&mut self) -> Result<()> {
        match &mut self.typed {
            Typed::Absent => {}
            Typed::Scalar(leaf) => leaf.push_null(),
            Typed::Object { groups, .. } => {
                groups.iter_mut().try_for_each(|group| group.push(None))?
            }
            Typed::Array { offsets, .. } => offsets.push(offsets[offsets.len() - 1]),
        }
        Ok(())
    }

    fn finish(self, metadata: Option<Column>, validity: Option<Bitmap>) -> Result<Column> {
        let len = self.validity.len();
        let nested = |data_type, data| Column::new(data_type, len, Some(self.validity), data);
        let typed = match self.typed {
            Typed::Absent => None,
            Typed::Scalar(leaf) => Some(leaf.finish()?),
            Typed::Object { fields, groups } => {
                let members = groups.into_iter().map(|group| group.finish(None, None));
                Some(nested(
                    DataType::Struct(fields),
                    Data::Struct(members.collect::<Result<_>>()?),
                )?)
            }
            Typed::Array { item, offsets, items } => {
                let items = Box::new(items.finish(None, None)?);
                Some(nested(DataType::List(item), Data::List { offsets: offsets.into(), items })?)
            }
        };
        let mut parts =
            [(METADATA, metadata), (VALUE, Some(self.value.finish()?)), (TYPED_VALUE, typed)];
        let members = self.stored.children().iter().map(|field| {
            let part = parts.iter_mut().find(|(name, _)| *name == field.name());
            let refusal = || error!(Misuse, "a Variant has no part called {:?}", field.name());
            part.and_then(|(_, column)| column.take()).ok_or_else(refusal)
        });
        let members = members.collect::<Result<_>>()?;
        Column::new(self.stored, len, validity, Data::Struct(members))
    }
}

/// Returns `true` if `content` and `leaf` have the same decimal scale. Shredding may widen an
/// integer, but must not turn 1 into 1.00, or the reverse.
fn reads_back_alike(content: Content<'_>, leaf: &DataType) -> bool {
    let scale = |data_type: &DataType| match data_type {
        DataType::Decimal { scale, .. } => *scale,
        _ => 0,
    };
    type_of(content).is_some_and(|own| scale(&own) == scale(leaf))
}

/// Returns the object's value for each of the `shredded` fields. Appends the other fields, if there
/// are any, to `rest` as an object that refers to the same metadata.
fn split_object<'a>(
    object: Object<'a>,
    shredded: &Fields,
    rest: &mut Vec<u8>,
) -> Result<Vec<Option<Variant<'a>>>> {
    let mut values = vec![None; shredded.len()];
    let mut others = Vec::new();
    let start = rest.len();
    for (index, field) in object.iter().enumerate() {
        let (name, value) = field?;
        if let Some(&position) = shredded.positions(name).first() {
            values[position] = Some(value);
        } else {
            others.push((name, Member { id: object.id_at(index), start: rest.len() }));
            rest.extend_from_slice(value.value()?);
        }
    }
    if !others.is_empty() {
        others.sort_unstable_by_key(|&(name, _)| name);
        let members = Vec::from_iter(others.into_iter().map(|(_, member)| member));
        prepend_header(Container::Object, &members, start, rest)?;
    }
    Ok(values)
}
