//! Data types and fields, which describe decoded values independently of their Parquet storage.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::ops::{Deref, Range};
use std::sync::{Arc, OnceLock};

use super::{LogicalType, TimeUnit};
use crate::base::lexer::Name;
use crate::base::types::PhysicalType;

/// The type of a [`Column`](crate::Column). Each variant's documentation names the Rust type that
/// holds the values.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are those of `LogicalType`")]
pub enum DataType {
    /// Always null.
    Null,
    /// `bool`, as a bit.
    Boolean,
    /// `i8`.
    Int8,
    /// `i16`.
    Int16,
    /// `i32`.
    Int32,
    /// `i64`.
    Int64,
    /// `u8`.
    UInt8,
    /// `u16`.
    UInt16,
    /// `u32`.
    UInt32,
    /// `u64`.
    UInt64,
    /// [`F16`](crate::types::F16).
    Float16,
    /// `f32`.
    Float32,
    /// `f64`.
    Float64,
    /// The unscaled integer: `i128` up to 38 digits, [`I256`](crate::types::I256) up to 76, and
    /// big-endian two's complement bytes beyond.
    Decimal { precision: u32, scale: u32 },
    /// `i32` days since 1970.
    Date,
    /// Time since midnight: `i32` milliseconds, or `i64` for finer units.
    Time { unit: TimeUnit, utc: bool },
    /// `i64` time since 1970, counted in `unit`.
    Timestamp { unit: TimeUnit, utc: bool },
    /// A legacy timestamp, as `i128` nanoseconds since 1970.
    Int96,
    /// [`Interval`](crate::types::Interval).
    Interval,
    /// `[u8; 16]`.
    Uuid,
    /// `str`, always valid UTF-8.
    String,
    /// `[u8]`.
    Binary,
    /// A byte string of the given length.
    FixedBinary(usize),
    /// A list. The field describes the items.
    List(Arc<Field>),
    /// A map, held as a list of entries. The field describes an entry: a struct of a key and a
    /// value.
    Map(Arc<Field>),
    /// A struct with these fields.
    Struct(Fields),
    /// `i128` time since 1970, counted in `unit`. The file stores each value in twelve bytes.
    WideTimestamp { unit: TimeUnit, utc: bool },
}

impl DataType {
    /// Creates a list type whose items have the type `item`.
    pub fn list(item: Self, items_nullable: bool) -> Self {
        Self::List(Arc::new(Field::new("element", item, items_nullable)))
    }

    /// Creates a map type with the given key and value types.
    pub fn map(key: Self, value: Self, values_nullable: bool) -> Self {
        let entry = [Field::new("key", key, false), Field::new("value", value, values_nullable)];
        Self::Map(Arc::new(Field::new(
            "key_value",
            Self::Struct(entry.into_iter().collect()),
            false,
        )))
    }

    /// Returns a struct's fields, a list's item or a map's entry. Other types have no children.
    pub fn children(&self) -> &[Field] {
        match self {
            Self::List(item) | Self::Map(item) => std::slice::from_ref(item),
            Self::Struct(fields) => fields,
            _ => &[],
        }
    }

    /// Returns `true` for a list, a map or a struct.
    pub fn is_nested(&self) -> bool {
        matches!(self, Self::List(_) | Self::Map(_) | Self::Struct(_))
    }

    /// Returns the number of bytes that one value takes in a column, or `None` if that is not a
    /// fixed number.
    pub fn width(&self) -> Option<usize> {
        Some(match self {
            Self::Int8 | Self::UInt8 => 1,
            Self::Int16 | Self::UInt16 | Self::Float16 => 2,
            Self::Int32 | Self::UInt32 | Self::Float32 | Self::Date => 4,
            Self::Time { unit: TimeUnit::Millis, .. } => 4,
            Self::Int64
            | Self::UInt64
            | Self::Float64
            | Self::Time { .. }
            | Self::Timestamp { .. } => 8,
            Self::Interval => 12,
            Self::Decimal { precision: ..=38, .. }
            | Self::Int96
            | Self::Uuid
            | Self::WideTimestamp { .. } => 16,
            Self::Decimal { precision: ..=76, .. } => 32,
            Self::FixedBinary(width) => *width,
            _ => return None,
        })
    }

    pub(crate) fn is_float(&self) -> bool {
        matches!(self, Self::Float16 | Self::Float32 | Self::Float64)
    }

    pub(crate) fn is_unsigned(&self) -> bool {
        matches!(self, Self::UInt8 | Self::UInt16 | Self::UInt32 | Self::UInt64)
    }

    /// Returns `true` if values are variable-length byte strings.
    pub(crate) fn is_variable(&self) -> bool {
        matches!(self, Self::String | Self::Binary | Self::Decimal { precision: 77.., .. })
    }

    /// Formats `self` and `other` for an error message, in enough detail to show the difference.
    pub(crate) fn contrast(&self, other: &Self) -> (String, String) {
        if self.to_string() == other.to_string() {
            (format!("{self:#}"), format!("{other:#}"))
        } else {
            (self.to_string(), other.to_string())
        }
    }

    /// Returns `true` if two types differ at most in nullability and in the names of list items.
    /// Maps must be exactly equal.
    pub(crate) fn is_alike(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::List(one), Self::List(other)) => one.data_type.is_alike(&other.data_type),
            (Self::Struct(one), Self::Struct(other)) => {
                let matches = |(a, b): (&Field, &Field)| {
                    a.name == b.name && a.data_type.is_alike(&b.data_type)
                };
                one.len() == other.len() && one.iter().zip(other.iter()).all(matches)
            }
            _ => self == other,
        }
    }

    /// Returns the same kind of nested type (list, map or struct) with different children.
    pub(crate) fn with_children(&self, mut children: Vec<Field>) -> Self {
        match self {
            Self::List(_) => Self::List(Arc::new(children.swap_remove(0))),
            Self::Map(_) => Self::Map(Arc::new(children.swap_remove(0))),
            _ => Self::Struct(children.into_iter().collect()),
        }
    }
}

/// `{:#}` also shows the names of the children of lists and maps, and which children cannot be
/// null.
impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if f.alternate() && self.is_nested() {
            let kind = match self {
                Self::List(_) => "list",
                Self::Map(_) => "map",
                _ => "struct",
            };
            let parts = self.children().iter().map(|part| {
                let nulls = if part.nullable { "" } else { " not null" };
                format!("{}: {:#}{nulls}", Name(&part.name), part.data_type)
            });
            return write!(f, "{kind}<{}>", parts.collect::<Vec<_>>().join(", "));
        }
        let mut time = |kind, unit: &TimeUnit, utc: bool| {
            let unit = format!("{unit:?}").to_lowercase();
            write!(f, "{kind}({unit}{})", if utc { ", utc" } else { "" })
        };
        match self {
            Self::Time { unit, utc } => time("time", unit, *utc),
            Self::Timestamp { unit, utc } => time("timestamp", unit, *utc),
            Self::WideTimestamp { unit, utc } => time("wide_timestamp", unit, *utc),
            Self::Decimal { precision, scale } => write!(f, "decimal({precision}, {scale})"),
            Self::FixedBinary(width) => write!(f, "binary({width})"),
            Self::List(item) => write!(f, "list<{}>", item.data_type),
            Self::Map(entry) => {
                let parts =
                    entry.data_type.children().iter().map(|part| part.data_type.to_string());
                write!(f, "map<{}>", parts.collect::<Vec<_>>().join(", "))
            }
            Self::Struct(fields) => {
                let parts = fields
                    .iter()
                    .map(|field| format!("{}: {}", Name(&field.name), field.data_type));
                write!(f, "struct<{}>", parts.collect::<Vec<_>>().join(", "))
            }
            plain => f.write_str(&format!("{plain:?}").to_lowercase()),
        }
    }
}

/// A named, typed column, or a child of a nested column. Equality compares only the name, type and
/// nullability.
#[derive(Debug, Clone)]
pub struct Field {
    pub(super) name: Arc<str>,
    pub(super) data_type: DataType,
    pub(super) nullable: bool,
    pub(super) id: Option<i32>,
    pub(super) logical_type: Option<LogicalType>,
    pub(super) unknown_annotation: Option<Arc<[u8]>>,
    pub(super) physical_type: Option<PhysicalType>,
    pub(super) leaves: Range<usize>,
}

impl Field {
    /// Creates a field that is written with the default physical and logical type for `data_type`.
    pub fn new(name: impl Into<Arc<str>>, data_type: DataType, nullable: bool) -> Self {
        Self {
            name: name.into(),
            data_type,
            nullable,
            id: None,
            logical_type: None,
            unknown_annotation: None,
            physical_type: None,
            leaves: 0..0,
        }
    }

    /// Sets the field id.
    #[must_use]
    pub fn with_id(self, id: i32) -> Self {
        Self { id: Some(id), ..self }
    }

    /// Sets the logical type annotation, where the data type allows a choice. For example, a string
    /// can be annotated as JSON.
    #[must_use]
    pub fn with_logical_type(self, logical_type: LogicalType) -> Self {
        Self { logical_type: Some(logical_type), unknown_annotation: None, ..self }
    }

    /// Sets the physical type, where the data type allows a choice, as a decimal does. A physical
    /// type that is too small for the decimal's precision is ignored.
    #[must_use]
    pub fn with_physical_type(self, physical_type: PhysicalType) -> Self {
        Self { physical_type: Some(physical_type), ..self }
    }

    /// Returns the field's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns the field's data type.
    pub fn data_type(&self) -> &DataType {
        &self.data_type
    }

    /// Returns `true` if the field can be null even where its parent is not null.
    pub fn is_nullable(&self) -> bool {
        self.nullable
    }

    /// Returns the field id, if there is one.
    pub fn id(&self) -> Option<i32> {
        self.id
    }

    /// Returns the logical type annotation. A field has one only if it comes from a
    /// [`Schema`](super::Schema), or from [`Self::with_logical_type`].
    pub fn logical_type(&self) -> Option<&LogicalType> {
        self.logical_type.as_ref()
    }

    /// Returns the Thrift bytes of an annotation from a later version of the format. A writer
    /// writes such an annotation back unchanged.
    pub fn unknown_annotation(&self) -> Option<&[u8]> {
        self.unknown_annotation.as_deref()
    }

    /// Returns `true` if the field is a group that is annotated as a Variant.
    pub(crate) fn is_variant(&self) -> bool {
        matches!(self.logical_type, Some(LogicalType::Variant { .. }))
            && matches!(self.data_type, DataType::Struct(_))
    }

    /// Returns the number of fields from this one down to its first leaf. That tells a field from
    /// its only child, which has the same leaves.
    pub(crate) fn height(&self) -> usize {
        std::iter::successors(Some(self), |above| above.data_type().children().first()).count()
    }

    /// Returns the indexes of the field's leaves in its [`Schema`](super::Schema).
    pub fn leaves(&self) -> Range<usize> {
        self.leaves.clone()
    }

    /// Returns a field with the same name, id and annotations, but another type and nullability.
    #[must_use]
    pub fn retyped(&self, data_type: DataType, nullable: bool) -> Self {
        // Only decimals and nulls have a choice of physical type. For any other new data type, the
        // old physical type may be wrong.
        let has_choice = matches!(data_type, DataType::Decimal { .. } | DataType::Null);
        let physical_type =
            self.physical_type.filter(|_| has_choice || data_type == self.data_type);
        // An unknown annotation may be valid for only one physical type.
        let keeps_storage = data_type.is_nested() || data_type == self.data_type;
        let unknown_annotation = self.unknown_annotation.clone().filter(|_| keeps_storage);
        Self { data_type, nullable, physical_type, unknown_annotation, ..self.clone() }
    }
}

impl PartialEq for Field {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, self.nullable, &self.data_type)
            == (&other.name, other.nullable, &other.data_type)
    }
}

impl Eq for Field {}

/// A shared list of fields that can be searched by name.
#[derive(Clone, Default)]
pub struct Fields(Arc<(Vec<Field>, OnceLock<NameIndex>)>);

type NameIndex = HashMap<Arc<str>, Vec<usize>>;

impl Fields {
    /// Returns the positions of the fields called `name`. There is usually one, but Parquet allows
    /// duplicate names.
    pub fn positions(&self, name: &str) -> &[usize] {
        let index = self.0.1.get_or_init(|| {
            let mut index = NameIndex::with_capacity(self.len());
            for (position, field) in self.iter().enumerate() {
                index.entry(field.name.clone()).or_default().push(position);
            }
            index
        });
        index.get(name).map_or(&[], Vec::as_slice)
    }

    /// Returns the position of the field called `name`, ignoring letter case. Returns `None` unless
    /// exactly one field matches.
    pub(super) fn position_in_any_case(&self, name: &str) -> Option<usize> {
        let name = name.to_lowercase();
        let mut found =
            (0..self.len()).filter(|&position| self[position].name.to_lowercase() == name);
        found.next().filter(|_| found.next().is_none())
    }

    /// Like [`Self::matching`], but then pairs the unmatched targets and fields while ignoring
    /// letter case. A pair is made only if exactly one unmatched target and one unmatched field
    /// have the name.
    pub(crate) fn matching_in_any_case(&self, targets: &[Field]) -> Vec<Option<usize>> {
        let mut matches = Vec::from_iter(self.matching(targets));
        let taken = HashSet::<usize>::from_iter(matches.iter().flatten().copied());
        if taken.len() == self.len() || taken.len() == targets.len() {
            return matches;
        }
        let mut left_over = HashMap::<String, (Vec<usize>, Vec<usize>)>::new();
        for position in (0..self.len()).filter(|position| !taken.contains(position)) {
            left_over.entry(self[position].name.to_lowercase()).or_default().0.push(position);
        }
        for target in (0..targets.len()).filter(|&target| matches[target].is_none()) {
            left_over.entry(targets[target].name.to_lowercase()).or_default().1.push(target);
        }
        for (positions, wanting) in left_over.values() {
            if let (&[position], &[target]) = (&positions[..], &wanting[..]) {
                matches[target] = Some(position);
            }
        }
        matches
    }

    /// For each of `targets`, yields the position of the field with the same name. Where a name
    /// repeats, the nth target of that name gets the nth field of that name.
    pub(crate) fn matching<'a>(
        &'a self,
        targets: &'a [Field],
    ) -> impl Iterator<Item = Option<usize>> + 'a {
        let mut seen = HashMap::<&str, usize>::new();
        // Usually the names are the same and in the same order, which saves building the name
        // index.
        let is_in_order = self.iter().map(Field::name).eq(targets.iter().map(Field::name));
        targets.iter().enumerate().map(move |(position, target)| {
            if is_in_order {
                return Some(position);
            }
            let nth = seen.entry(target.name()).and_modify(|nth| *nth += 1).or_default();
            self.positions(target.name()).get(*nth).copied()
        })
    }
}

impl Deref for Fields {
    type Target = [Field];

    fn deref(&self) -> &[Field] {
        &self.0.0
    }
}

impl FromIterator<Field> for Fields {
    fn from_iter<I: IntoIterator<Item = Field>>(fields: I) -> Self {
        Self(Arc::new((fields.into_iter().collect(), OnceLock::new())))
    }
}

impl PartialEq for Fields {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || **self == **other
    }
}

impl Eq for Fields {}

impl fmt::Debug for Fields {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.deref().fmt(f)
    }
}
