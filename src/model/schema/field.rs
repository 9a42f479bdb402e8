//! What values mean, apart from how they are stored.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::ops::{Deref, Range};
use std::sync::{Arc, OnceLock};

use super::{LogicalType, TimeUnit};
use crate::base::lexer::Name;
use crate::base::types::PhysicalType;

/// The type of a [`Column`](crate::Column). Each variant names the Rust type that holds it.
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
    /// `i64` steps since 1970.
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
    /// This many bytes.
    FixedBinary(usize),
    /// A list of this item.
    List(Arc<Field>),
    /// A list of this entry, which is a struct of a key and a value.
    Map(Arc<Field>),
    /// One value for each of these fields.
    Struct(Fields),
    /// `i128` steps since 1970, stored in twelve bytes.
    WideTimestamp { unit: TimeUnit, utc: bool },
}

impl DataType {
    /// A list whose items have this type.
    pub fn list(item: Self, items_nullable: bool) -> Self {
        Self::List(Arc::new(Field::new("element", item, items_nullable)))
    }

    /// A map whose keys and values have these types.
    pub fn map(key: Self, value: Self, values_nullable: bool) -> Self {
        let entry = [Field::new("key", key, false), Field::new("value", value, values_nullable)];
        Self::Map(Arc::new(Field::new(
            "key_value",
            Self::Struct(entry.into_iter().collect()),
            false,
        )))
    }

    /// A struct's fields, a list's item or a map's entry.
    pub fn children(&self) -> &[Field] {
        match self {
            Self::List(item) | Self::Map(item) => std::slice::from_ref(item),
            Self::Struct(fields) => fields,
            _ => &[],
        }
    }

    /// Whether it is a list, a map or a struct.
    pub fn is_nested(&self) -> bool {
        matches!(self, Self::List(_) | Self::Map(_) | Self::Struct(_))
    }

    /// The bytes that one value takes in a column, if that is a fixed number.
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

    /// Whether values are byte strings of any length.
    pub(crate) fn is_variable(&self) -> bool {
        matches!(self, Self::String | Self::Binary | Self::Decimal { precision: 77.., .. })
    }

    /// It and `other` as text, in enough detail to show how they differ.
    pub(crate) fn contrast(&self, other: &Self) -> (String, String) {
        if self.to_string() == other.to_string() {
            (format!("{self:#}"), format!("{other:#}"))
        } else {
            (self.to_string(), other.to_string())
        }
    }

    /// Whether two types differ at most in what is nullable, and in what a list calls its items.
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

    /// The same kind of nesting around other children.
    pub(crate) fn with_children(&self, mut children: Vec<Field>) -> Self {
        match self {
            Self::List(_) => Self::List(Arc::new(children.swap_remove(0))),
            Self::Map(_) => Self::Map(Arc::new(children.swap_remove(0))),
            _ => Self::Struct(children.into_iter().collect()),
        }
    }
}

/// `{:#}` also shows what lists and maps call their parts, and which parts cannot be null.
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

/// A named, typed column or part of one. Equality compares the name, type and nullability.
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
    /// A field that is stored in the usual way for its type.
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

    /// Gives it a field id.
    #[must_use]
    pub fn with_id(self, id: i32) -> Self {
        Self { id: Some(id), ..self }
    }

    /// Annotates it, where the type leaves a choice: JSON for a string, say.
    #[must_use]
    pub fn with_logical_type(self, logical_type: LogicalType) -> Self {
        Self { logical_type: Some(logical_type), unknown_annotation: None, ..self }
    }

    /// Chooses its storage, where the type leaves a choice, as a decimal does. One that is too small
    /// for the precision is passed over.
    #[must_use]
    pub fn with_physical_type(self, physical_type: PhysicalType) -> Self {
        Self { physical_type: Some(physical_type), ..self }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its type.
    pub fn data_type(&self) -> &DataType {
        &self.data_type
    }

    /// Whether it can be null where its parent is not.
    pub fn is_nullable(&self) -> bool {
        self.nullable
    }

    /// Its field id.
    pub fn id(&self) -> Option<i32> {
        self.id
    }

    /// Its annotation, for a field of a [`Schema`](super::Schema).
    pub fn logical_type(&self) -> Option<&LogicalType> {
        self.logical_type.as_ref()
    }

    /// The Thrift of an annotation from a later version of the format. It is written back as it is.
    pub fn unknown_annotation(&self) -> Option<&[u8]> {
        self.unknown_annotation.as_deref()
    }

    /// Whether it is a group that is annotated as a Variant.
    pub(crate) fn is_variant(&self) -> bool {
        matches!(self.logical_type, Some(LogicalType::Variant { .. }))
            && matches!(self.data_type, DataType::Struct(_))
    }

    /// The indexes of the leaves beneath it in its [`Schema`](super::Schema).
    pub fn leaves(&self) -> Range<usize> {
        self.leaves.clone()
    }

    /// The same name, id and annotations, with another type and nullability.
    #[must_use]
    pub fn retyped(&self, data_type: DataType, nullable: bool) -> Self {
        // Other types have only one storage, which the old one need not be.
        let has_choice = matches!(data_type, DataType::Decimal { .. } | DataType::Null);
        let physical_type =
            self.physical_type.filter(|_| has_choice || data_type == self.data_type);
        // An unknown annotation may be defined for one storage alone.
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
    /// The positions of the fields called `name`: usually one, but names may repeat.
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

    /// The position of the only field whose name is `name` in some letter case.
    pub(super) fn position_in_any_case(&self, name: &str) -> Option<usize> {
        let name = name.to_lowercase();
        let mut found =
            (0..self.len()).filter(|&position| self[position].name.to_lowercase() == name);
        found.next().filter(|_| found.next().is_none())
    }

    /// As [`Self::matching`]. A target and a field that are both left over then match if their names
    /// differ only in letter case, and no other that is left over has that name.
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

    /// For each of `targets`, the position of the field of its name. Where a name repeats, the
    /// nth target of that name gets the nth field.
    pub(crate) fn matching<'a>(
        &'a self,
        targets: &'a [Field],
    ) -> impl Iterator<Item = Option<usize>> + 'a {
        let mut seen = HashMap::<&str, usize>::new();
        // The usual case needs no index of names.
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
