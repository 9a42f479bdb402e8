//! A JSON document that can be edited. `serde_json` has one, but its comparisons with numbers would
//! make `assert_eq!(numbers, [])` ambiguous in every program that depends on this crate.

use std::collections::BTreeMap;
use std::ops::Index;
use std::{fmt, io};

use json_event_parser::{JsonEvent, SliceJsonParser, WriterJsonSerializer};

/// Reading recurses, so a footer must not choose how deep the stack grows.
const MOST_DEPTH: usize = 128;

/// A JSON value.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Json {
    /// `null`
    #[default]
    Null,
    /// `true` or `false`
    Boolean(bool),
    /// A number as it was written, so that no digit is lost.
    Number(String),
    /// A string.
    Text(String),
    /// An array.
    Array(Vec<Json>),
    /// An object, with its members sorted by name.
    Object(BTreeMap<String, Json>),
}

impl Json {
    /// `None` if the bytes are not JSON, or nest more than 128 deep. Python's `NaN` and
    /// `Infinity` read as null.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        Self::parse_strictly(bytes).or_else(|| Self::parse_strictly(&nulls_for_non_finite(bytes)))
    }

    fn parse_strictly(bytes: &[u8]) -> Option<Self> {
        let events: Vec<_> = SliceJsonParser::new(bytes).collect::<Result<_, _>>().ok()?;
        let mut events = events.into_iter();
        let first = events.next()?;
        Self::read(first, &mut events, 0)
    }

    /// The value that starts with the event `first`.
    fn read<'a>(
        first: JsonEvent<'a>,
        rest: &mut impl Iterator<Item = JsonEvent<'a>>,
        depth: usize,
    ) -> Option<Self> {
        Some(match first {
            JsonEvent::Null => Self::Null,
            JsonEvent::Boolean(value) => Self::Boolean(value),
            JsonEvent::Number(digits) => Self::Number(digits.into()),
            JsonEvent::String(text) => Self::Text(text.into()),
            JsonEvent::StartArray if depth < MOST_DEPTH => {
                let mut items = Vec::new();
                while let Some(event) = rest.next()
                    && event != JsonEvent::EndArray
                {
                    items.push(Self::read(event, rest, depth + 1)?);
                }
                Self::Array(items)
            }
            JsonEvent::StartObject if depth < MOST_DEPTH => {
                let mut members = BTreeMap::new();
                // The parser has checked the syntax, so what is not a key is the object's end.
                while let Some(JsonEvent::ObjectKey(name)) = rest.next() {
                    let event = rest.next()?;
                    let value = Self::read(event, rest, depth + 1)?;
                    members.insert(name.into(), value);
                }
                Self::Object(members)
            }
            _ => return None,
        })
    }

    fn write(&self, out: &mut WriterJsonSerializer<Vec<u8>>) -> io::Result<()> {
        match self {
            Self::Null => out.serialize_event(JsonEvent::Null),
            Self::Boolean(value) => out.serialize_event(JsonEvent::Boolean(*value)),
            Self::Number(digits) => out.serialize_event(JsonEvent::Number(digits.into())),
            Self::Text(text) => out.serialize_event(JsonEvent::String(text.into())),
            Self::Array(items) => {
                out.serialize_event(JsonEvent::StartArray)?;
                for item in items {
                    item.write(out)?;
                }
                out.serialize_event(JsonEvent::EndArray)
            }
            Self::Object(members) => {
                out.serialize_event(JsonEvent::StartObject)?;
                for (name, value) in members {
                    out.serialize_event(JsonEvent::ObjectKey(name.into()))?;
                    value.write(out)?;
                }
                out.serialize_event(JsonEvent::EndObject)
            }
        }
    }

    /// An object with these members.
    pub fn object<const N: usize>(members: [(&str, Self); N]) -> Self {
        Self::Object(members.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
    }

    /// The string, if this is one.
    pub fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// The number, if this is one that `T` can hold.
    pub fn number<T: std::str::FromStr>(&self) -> Option<T> {
        if let Self::Number(digits) = self { digits.parse().ok() } else { None }
    }

    /// An array's items. Anything else has none.
    pub fn items(&self) -> &[Self] {
        if let Self::Array(items) = self { items } else { &[] }
    }

    /// As [`Self::items`].
    pub fn items_mut(&mut self) -> &mut [Self] {
        if let Self::Array(items) = self { items } else { &mut [] }
    }

    /// An object's members. Anything else has none.
    pub fn members(&self) -> impl Iterator<Item = (&String, &Self)> {
        (if let Self::Object(members) = self { Some(members) } else { None }).into_iter().flatten()
    }

    /// The members, if this is an object.
    pub fn members_mut(&mut self) -> Option<&mut BTreeMap<String, Self>> {
        if let Self::Object(members) = self { Some(members) } else { None }
    }

    /// The member called `name`, if this is an object that has one.
    pub fn get(&self, name: &str) -> Option<&Self> {
        if let Self::Object(members) = self { members.get(name) } else { None }
    }

    /// As [`Self::get`].
    pub fn get_mut(&mut self, name: &str) -> Option<&mut Self> {
        self.members_mut()?.get_mut(name)
    }

    /// Sets a member, if this is an object.
    pub fn set(&mut self, name: &str, value: Self) {
        if let Some(members) = self.members_mut() {
            members.insert(name.to_owned(), value);
        }
    }
}

fn nulls_for_non_finite(mut rest: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(rest.len());
    let mut is_in_string = false;
    while let [byte, ..] = rest {
        let words: [&[u8]; 3] = [b"NaN", b"Infinity", b"-Infinity"];
        if let Some(after) =
            words.iter().find_map(|word| rest.strip_prefix(*word)).filter(|_| !is_in_string)
        {
            out.extend(b"null");
            rest = after;
            continue;
        }
        is_in_string ^= *byte == b'"';
        let (token, after) = rest.split_at(if *byte == b'\\' { rest.len().min(2) } else { 1 });
        out.extend(token);
        rest = after;
    }
    out
}

/// A member that is absent is null.
impl Index<&str> for Json {
    type Output = Self;

    fn index(&self, name: &str) -> &Self {
        self.get(name).unwrap_or(&Self::Null)
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = WriterJsonSerializer::new(Vec::new());
        self.write(&mut out).map_err(|_| fmt::Error)?;
        let bytes = out.finish().map_err(|_| fmt::Error)?;
        f.write_str(&String::from_utf8_lossy(&bytes))
    }
}
