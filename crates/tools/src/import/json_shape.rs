//! The type that holds all the JSON values at one path, and the columns of that type. Both are made
//! a level at a time, from each value's text, so that no number is ever rounded.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;

use marquetry::column::Data;
use marquetry::schema::{ColumnPath, DataType, Field, LogicalType};
use marquetry::types::Bitmap;
use marquetry::{Column, Error, Result};
use marquetry_jobs::cast::cast;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::guess::{Guess, Notation};
use super::rows::convert_lines;
use super::source::{Line, Origins};

/// An object with more leaves than this is taken for a map, whose keys are data and have no end.
const MOST_LEAVES: usize = 1000;
/// The same for a whole line, where it is an error.
const MOST_COLUMNS: usize = 10_000;
/// What lies deeper stays JSON text.
const DEEPEST: usize = 16;

/// A value that is not null.
#[derive(Clone, Copy)]
pub struct Item<'a> {
    /// Its place in its column.
    pub slot: usize,
    pub line: Line,
    pub text: &'a str,
}

#[derive(Default)]
pub enum Shape {
    /// Only nulls so far.
    #[default]
    Unknown,
    Booleans,
    Numbers(Guess),
    Strings(Guess),
    List(Box<Shape>),
    Object(Members),
    /// Values of several kinds, which stay JSON text.
    Mixed,
    Stated(DataType),
}

/// An object's members, in the order in which they first appear.
#[derive(Default)]
pub struct Members {
    shapes: Vec<(String, Shape)>,
    positions: HashMap<String, usize>,
}

/// The way to a shape, for messages.
#[derive(Clone)]
pub struct Walk<'a> {
    origins: &'a Origins,
    names: Vec<&'a str>,
    depth: usize,
}

impl<'a> Walk<'a> {
    pub fn new(origins: &'a Origins) -> Self {
        Self { origins, names: Vec::new(), depth: 0 }
    }

    /// To a member, or with no `name` to a list's items.
    fn down(&self, name: Option<&'a str>) -> Self {
        Self { names: [&self.names, name.as_slice()].concat(), depth: self.depth + 1, ..*self }
    }

    fn path(&self) -> ColumnPath {
        ColumnPath::new(self.names.iter().copied())
    }

    fn error(&self, item: &Item<'_>, cause: impl fmt::Display) -> Error {
        let column =
            if self.names.is_empty() { String::new() } else { format!(", column {}", self.path()) };
        self.origins.error(item.line, format_args!("{column}: {cause}"))
    }

    fn syntax_error(&self, item: &Item<'_>, error: &serde_json::Error) -> Error {
        // The parser sees one line at a time, so its own count of lines means nothing.
        self.error(item, error.to_string().replace(" at line 1 column ", " at byte "))
    }
}

/// The first byte of a value, with one byte for all numbers and one for both booleans.
fn kind_of(item: &Item<'_>) -> u8 {
    match item.text.trim_ascii_start().as_bytes().first() {
        Some(&byte @ (b'{' | b'[' | b'"')) => byte,
        Some(b't' | b'f') => b't',
        _ => b'0',
    }
}

impl Shape {
    pub fn add(&mut self, items: &[Item<'_>], walk: Walk<'_>) -> Result<()> {
        let Some(kind) = items.first().map(kind_of) else { return Ok(()) };
        if let Self::Unknown = self {
            *self = match kind {
                b'{' => Self::Object(Members::default()),
                b'[' => Self::List(Box::default()),
                b'"' => Self::Strings(Guess::new(Notation::JsonStrings)),
                b't' => Self::Booleans,
                _ => Self::Numbers(Guess::new(Notation::JsonNumbers)),
            };
        }
        let is_uniform = walk.depth <= DEEPEST && items.iter().all(|item| kind_of(item) == kind);
        match (&mut *self, kind) {
            _ if !is_uniform => *self = Self::Mixed,
            (Self::Booleans, b't') => {}
            (Self::Numbers(guess), b'0') | (Self::Strings(guess), b'"') => {
                let texts: Vec<_> =
                    items.iter().map(|item| unquoted(item, &walk)).collect::<Result<_>>()?;
                guess.add(&Column::from_values(texts.iter().map(|text| &**text))?)?;
            }
            (Self::List(shape), b'[') => {
                shape.add(&elements(items, 0, &walk)?.1, walk.down(None))?
            }
            (Self::Object(members), b'{') => {
                let most = if walk.depth == 0 { MOST_COLUMNS } else { MOST_LEAVES };
                let values = split_members(items, &walk, |name, likely| {
                    members.find(name, likely).unwrap_or_else(|| members.push(name))
                })?;
                for ((name, shape), items) in members.shapes.iter_mut().zip(&values) {
                    shape.add(items, walk.down(Some(name)))?;
                }
                match self.leaves() > most {
                    true if walk.depth == 0 => {
                        let cause =
                            format_args!("by here the lines have over {most} different keys");
                        return Err(walk.error(&items[items.len() - 1], cause));
                    }
                    true => *self = Self::Mixed,
                    false => {}
                }
            }
            _ => *self = Self::Mixed,
        }
        Ok(())
    }

    fn leaves(&self) -> usize {
        match self {
            Self::List(items) => items.leaves(),
            Self::Object(members) => {
                members.shapes.iter().map(|(_, shape)| shape.leaves()).sum::<usize>().max(1)
            }
            _ => 1,
        }
    }

    pub fn field(&self, name: &str) -> Field {
        let data_type = match self {
            Self::Unknown => DataType::String,
            Self::Booleans => DataType::Boolean,
            Self::Numbers(guess) | Self::Strings(guess) => guess.data_type(),
            Self::Stated(data_type) => data_type.clone(),
            Self::List(items) => DataType::List(items.field("element").into()),
            // Parquet has no struct without fields.
            Self::Object(members) if !members.shapes.is_empty() => DataType::Struct(
                members.shapes.iter().map(|(name, shape)| shape.field(name)).collect(),
            ),
            _ => {
                return Field::new(name, DataType::String, true)
                    .with_logical_type(LogicalType::Json);
            }
        };
        Field::new(name, data_type, true)
    }

    pub fn is_json(field: &Field) -> bool {
        field.logical_type() == Some(&LogicalType::Json)
    }

    /// Gives `data_type` to the field `wanted`, or to its items if it is a list. It lies among or
    /// beneath `children`, which are this shape's as they were inferred.
    pub fn state(&mut self, children: &[Field], wanted: &Field, data_type: &DataType) {
        let position =
            children.partition_point(|child| child.leaves().end <= wanted.leaves().start);
        let mut shape = match self {
            Self::Object(members) => &mut members.shapes[position].1,
            Self::List(items) => &mut **items,
            _ => return,
        };
        if !std::ptr::eq(&children[position], wanted) {
            return shape.state(children[position].data_type().children(), wanted, data_type);
        }
        while let Self::List(items) = shape {
            shape = items;
        }
        *shape = Self::Stated(data_type.clone());
    }

    /// Makes a column of `len` slots, which are null but for `items`. `data_type` is that of
    /// [`Self::field`].
    pub fn build(
        &self,
        items: &[Item<'_>],
        len: usize,
        data_type: &DataType,
        walk: Walk<'_>,
    ) -> Result<Column> {
        let children = data_type.children();
        let data = match self {
            Self::List(shape) => {
                let (offsets, elements) = elements(items, len, &walk)?;
                let count = offsets[len] as usize;
                let items =
                    shape.build(&elements, count, children[0].data_type(), walk.down(None))?;
                Data::List { offsets: offsets.into(), items: Box::new(items) }
            }
            Self::Object(members) if !children.is_empty() => {
                let mut values = split_members(items, &walk, |name, likely| {
                    members.find(name, likely).unwrap_or(0)
                })?;
                values.resize(children.len(), Vec::new());
                let mut columns = Vec::new();
                for (((name, shape), items), field) in
                    members.shapes.iter().zip(&values).zip(children)
                {
                    columns.push(shape.build(
                        items,
                        len,
                        field.data_type(),
                        walk.down(Some(name)),
                    )?);
                }
                Data::Struct(columns)
            }
            _ => return self.build_leaf(items, len, data_type, &walk),
        };
        let mut is_valid = vec![false; len];
        items.iter().for_each(|item| is_valid[item.slot] = true);
        Column::new(data_type.clone(), len, Some(Bitmap::from_iter(is_valid)), data)
    }

    fn build_leaf(
        &self,
        items: &[Item<'_>],
        len: usize,
        data_type: &DataType,
        walk: &Walk<'_>,
    ) -> Result<Column> {
        let stays_json = matches!(self, Self::Mixed | Self::Object(_));
        let mut texts = vec![None; len];
        for item in items {
            texts[item.slot] =
                Some(if stays_json { item.text.into() } else { unquoted(item, walk)? });
        }
        let texts = Column::from_options(texts.iter().map(Option::as_deref))?;
        let line_of = |slot| items[items.partition_point(|item| item.slot < slot)].line;
        convert_lines(&texts, &walk.path(), walk.origins, line_of, |texts| cast(texts, data_type))
    }
}

impl Members {
    /// Most objects have the same keys in the same order, so the `likely` position saves hashing.
    fn find(&self, name: &str, likely: usize) -> Option<usize> {
        let is_there = self.shapes.get(likely).is_some_and(|(known, _)| known == name);
        if is_there { Some(likely) } else { self.positions.get(name).copied() }
    }

    fn push(&mut self, name: &str) -> usize {
        self.positions.insert(name.to_owned(), self.shapes.len());
        self.shapes.push((name.to_owned(), Shape::Unknown));
        self.shapes.len() - 1
    }
}

/// A string's contents, or any other value's text.
fn unquoted<'a>(item: &Item<'a>, walk: &Walk<'_>) -> Result<Cow<'a, str>> {
    match item.text.strip_prefix('"').and_then(|text| text.strip_suffix('"')) {
        Some(escaped) if escaped.bytes().any(|byte| byte == b'\\') => {
            serde_json::from_str::<String>(item.text)
                .map(Cow::from)
                .map_err(|error| walk.syntax_error(item, &error))
        }
        contents => Ok(contents.unwrap_or(item.text).into()),
    }
}

/// The offsets of a column of at least `len` lists, and the lists' elements.
fn elements<'a>(
    lists: &[Item<'a>],
    len: usize,
    walk: &Walk<'_>,
) -> Result<(Vec<i32>, Vec<Item<'a>>)> {
    let mut offsets = Vec::new();
    let mut elements = Vec::new();
    let mut count = 0;
    for list in lists {
        offsets.resize(list.slot + 1, count as i32);
        let values: Vec<&RawValue> =
            serde_json::from_str(list.text).map_err(|error| walk.syntax_error(list, &error))?;
        let items = values.iter().zip(count..).map(|(value, slot)| Item {
            slot,
            text: value.get(),
            ..*list
        });
        elements.extend(items.filter(|item| item.text != "null"));
        count += values.len();
    }
    offsets.resize(offsets.len().max(len + 1), count as i32);
    Ok((offsets, elements))
}

/// The values of each member of `objects`, at the `position` for its name and its place in its object.
fn split_members<'a>(
    objects: &[Item<'a>],
    walk: &Walk<'_>,
    mut position: impl FnMut(&str, usize) -> usize,
) -> Result<Vec<Vec<Item<'a>>>> {
    let mut members: Vec<Vec<Item<'a>>> = Vec::new();
    let mut entries = Vec::new();
    for object in objects {
        let mut parser = serde_json::Deserializer::from_str(object.text);
        let parsed = parser.deserialize_map(Entries(&mut entries)).and_then(|()| parser.end());
        parsed.map_err(|error| walk.syntax_error(object, &error))?;
        for (place, (key, value)) in entries.drain(..).enumerate() {
            let name = unquoted(&Item { text: key.get(), ..*object }, walk)?;
            let position = position(&name, place);
            if position >= members.len() {
                members.resize(position + 1, Vec::new());
            }
            if members[position].last().is_some_and(|last| last.slot == object.slot) {
                return Err(walk.error(object, format_args!("the key {name:?} stands twice")));
            }
            members[position].push(Item { text: value.get(), ..*object });
        }
    }
    members.iter_mut().for_each(|items| items.retain(|item| item.text != "null"));
    Ok(members)
}

/// Collects an object's keys and values in their order, repeated keys too.
struct Entries<'a, 'b>(&'b mut Vec<(&'a RawValue, &'a RawValue)>);

impl<'a> Visitor<'a> for Entries<'a, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(())
    }
}
