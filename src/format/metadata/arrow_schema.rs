//! The footer key `ARROW:schema`: an Arrow IPC message in base 64, which hints at the type of each
//! field. The library reads no value by it, but has to keep it true of the files that it writes.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::flatbuffer::{self, Reader, SlotValue, Table};
use crate::model::schema::{DataType, Field, TimeUnit};

pub(crate) const KEY: &str = "ARROW:schema";

/// The members of Arrow's union of types that are told apart here.
pub(crate) mod kind {
    /// No type yet, which no stored schema may have.
    pub(crate) const NONE: u8 = 0;
    pub(crate) const NULL: u8 = 1;
    pub(crate) const INT: u8 = 2;
    pub(crate) const FLOAT: u8 = 3;
    pub(crate) const BINARY: u8 = 4;
    pub(crate) const UTF8: u8 = 5;
    pub(crate) const BOOL: u8 = 6;
    pub(crate) const DECIMAL: u8 = 7;
    pub(crate) const DATE: u8 = 8;
    pub(crate) const TIME: u8 = 9;
    pub(crate) const TIMESTAMP: u8 = 10;
    pub(crate) const INTERVAL: u8 = 11;
    pub(crate) const LIST: u8 = 12;
    pub(crate) const STRUCT: u8 = 13;
    pub(crate) const FIXED_SIZE_BINARY: u8 = 15;
    pub(crate) const FIXED_SIZE_LIST: u8 = 16;
    pub(crate) const MAP: u8 = 17;
    pub(crate) const DURATION: u8 = 18;
    pub(crate) const LARGE_BINARY: u8 = 19;
    pub(crate) const LARGE_UTF8: u8 = 20;
    pub(crate) const RUN_END_ENCODED: u8 = 22;
    pub(crate) const BINARY_VIEW: u8 = 23;
    pub(crate) const UTF8_VIEW: u8 = 24;
}

/// The width and the default of each number in a type's table.
fn parameters_of(kind: u8) -> &'static [(usize, i64)] {
    match kind {
        kind::INT => &[(4, 0), (1, 0)],
        kind::FLOAT | kind::TIMESTAMP | kind::INTERVAL => &[(2, 0)],
        kind::DECIMAL => &[(4, 0), (4, 0), (4, 128)],
        kind::DATE | kind::DURATION => &[(2, 1)],
        kind::TIME => &[(2, 1), (4, 32)],
        kind::FIXED_SIZE_BINARY | kind::FIXED_SIZE_LIST => &[(4, 0)],
        kind::MAP => &[(1, 0)],
        _ => &[],
    }
}

const CONTINUATION: [u8; 4] = [0xff; 4];
const SCHEMA_MESSAGE: i64 = 1;
const METADATA_VERSION: i64 = 4;
const MOST_DEPTH: usize = 256;

pub(crate) type Entries = Vec<(Vec<u8>, Vec<u8>)>;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct ArrowSchema {
    pub(crate) fields: Vec<Hint>,
    /// Usually a copy of the footer's other keys, which pyarrow prefers to them.
    pub(crate) entries: Entries,
}

/// One field of an [`ArrowSchema`].
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Hint {
    name: Vec<u8>,
    pub(crate) nullable: bool,
    pub(crate) kind: u8,
    /// The numbers of its type, such as a unit, in Arrow's order.
    pub(crate) parameters: Vec<i64>,
    pub(crate) time_zone: Vec<u8>,
    pub(crate) keys: Option<Keys>,
    pub(crate) children: Vec<Hint>,
    pub(crate) entries: Entries,
}

/// The keys of a field that is a dictionary.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Keys {
    id: i64,
    pub(crate) bits: i64,
    pub(crate) signed: bool,
    pub(crate) ordered: bool,
}

impl ArrowSchema {
    pub(crate) fn parse(text: &[u8]) -> Option<Self> {
        let bytes = STANDARD.decode(text).ok()?;
        let with_length = bytes.strip_prefix(&CONTINUATION).unwrap_or(&bytes);
        let reader = Reader::new(with_length.get(4..)?);
        let message = reader.root()?;
        let schema = (message.number(1, 1, 0)? == SCHEMA_MESSAGE).then(|| message.table(2))??;
        Some(Self { fields: read_hints(schema, 1, 0)?, entries: read_entries(schema, 2)? })
    }

    pub(crate) fn to_text(&self) -> Vec<u8> {
        let schema = vec![SlotValue::Absent, hint_slots(&self.fields), entry_slots(&self.entries)];
        let message = flatbuffer::write(&[
            SlotValue::Number(METADATA_VERSION),
            SlotValue::Number(SCHEMA_MESSAGE),
            SlotValue::Table(schema),
        ]);
        let length = (message.len() as u32).to_le_bytes();
        STANDARD.encode([&CONTINUATION, &length, &message[..]].concat()).into()
    }

    /// Calls `visit` for each of `fields`, at any depth, that has a hint. Parents come first.
    pub(crate) fn visit(&mut self, fields: &[Field], visit: &mut impl FnMut(&Field, &mut Hint)) {
        visit_members(fields, &mut self.fields, visit);
    }
}

/// The position among `hints` of each of a struct's `fields`: for the nth of a name, the nth.
pub(crate) fn positions(fields: &[Field], hints: &[Hint]) -> Vec<Option<usize>> {
    let names = fields.iter().map(|field| field.name().as_bytes());
    if names.eq(hints.iter().map(|hint| &hint.name[..])) {
        return (0..fields.len()).map(Some).collect();
    }
    let mut by_name = std::collections::HashMap::<&[u8], Vec<usize>>::new();
    for (position, hint) in hints.iter().enumerate().rev() {
        by_name.entry(&hint.name).or_default().push(position);
    }
    fields.iter().map(|field| by_name.get_mut(field.name().as_bytes())?.pop()).collect()
}

fn visit_members(fields: &[Field], hints: &mut [Hint], visit: &mut impl FnMut(&Field, &mut Hint)) {
    for (field, position) in fields.iter().zip(positions(fields, hints)) {
        if let Some(position) = position {
            visit_field(field, &mut hints[position], visit);
        }
    }
}

fn visit_field(field: &Field, hint: &mut Hint, visit: &mut impl FnMut(&Field, &mut Hint)) {
    if let (kind::RUN_END_ENCODED, [_, values]) = (hint.kind, &mut hint.children[..]) {
        return visit_field(field, values, visit);
    }
    visit(field, hint);
    match (field.data_type(), &mut hint.children[..]) {
        (DataType::Struct(members), hints) => visit_members(members, hints, visit),
        (DataType::List(item), [hint]) => visit_field(item, hint, visit),
        // Keys and values go by position, whatever they are called.
        (DataType::Map(entry), [hint]) => {
            for (part, hint) in entry.data_type().children().iter().zip(&mut hint.children) {
                visit_field(part, hint, visit);
            }
        }
        _ => {}
    }
}

/// The Arrow type that readers give `data_type` when they have no hint, and its parameters.
fn plain_type(data_type: &DataType) -> (u8, Vec<i64>) {
    use DataType::*;
    let bits = 8 * data_type.width().unwrap_or(0) as i64;
    let unit_of = |unit: &TimeUnit| match unit {
        TimeUnit::Millis => 1,
        TimeUnit::Micros => 2,
        _ => 3,
    };
    match data_type {
        Null => (kind::NULL, vec![]),
        Boolean => (kind::BOOL, vec![]),
        Int8 | Int16 | Int32 | Int64 => (kind::INT, vec![bits, 1]),
        UInt8 | UInt16 | UInt32 | UInt64 => (kind::INT, vec![bits, 0]),
        Float16 | Float32 | Float64 => (kind::FLOAT, vec![bits / 32]),
        &Decimal { precision: precision @ ..=76, scale } => {
            (kind::DECIMAL, vec![precision.into(), scale.into(), bits])
        }
        Date => (kind::DATE, vec![0]),
        Time { unit, .. } => (kind::TIME, vec![unit_of(unit), bits]),
        Timestamp { unit, .. } | WideTimestamp { unit, .. } => {
            (kind::TIMESTAMP, vec![unit_of(unit)])
        }
        Int96 => (kind::TIMESTAMP, vec![unit_of(&TimeUnit::Nanos)]),
        Interval | Uuid | FixedBinary(_) => (kind::FIXED_SIZE_BINARY, vec![bits / 8]),
        String => (kind::UTF8, vec![]),
        List(_) => (kind::LIST, vec![]),
        Map(_) => (kind::MAP, vec![0]),
        Struct(_) => (kind::STRUCT, vec![]),
        _ => (kind::BINARY, vec![]),
    }
}

impl Hint {
    /// A nullable field that says nothing yet.
    pub(crate) fn untyped(name: &str) -> Self {
        Self {
            name: name.into(),
            nullable: true,
            kind: kind::NONE,
            parameters: Vec::new(),
            time_zone: Vec::new(),
            keys: None,
            children: Vec::new(),
            entries: Vec::new(),
        }
    }

    /// A nullable field that says only what `data_type` does. It has no children yet.
    pub(crate) fn plain(name: &str, data_type: &DataType) -> Self {
        let (kind, parameters) = plain_type(data_type);
        let is_utc = matches!(
            data_type,
            DataType::Timestamp { utc: true, .. } | DataType::WideTimestamp { utc: true, .. }
        );
        let time_zone = if is_utc { b"UTC".to_vec() } else { Vec::new() };
        Self { kind, parameters, time_zone, ..Self::untyped(name) }
    }

    pub(crate) fn named(self, name: &str) -> Self {
        Self { name: name.into(), ..self }
    }

    pub(crate) fn in_zone_of(self, other: &Self) -> Self {
        Self { time_zone: other.time_zone.clone(), ..self }
    }

    pub(crate) fn entry(&self, key: &str) -> Option<&[u8]> {
        self.entries.iter().find(|entry| entry.0 == key.as_bytes()).map(|entry| &entry.1[..])
    }

    pub(crate) fn without_children(&mut self) -> Self {
        let children = std::mem::take(&mut self.children);
        let alone = self.clone();
        self.children = children;
        alone
    }

    fn read(field: Table<'_>, depth: usize) -> Option<Self> {
        let kind = field.number(2, 1, 0)? as u8;
        let details = field.table(3)?;
        let parameter = |(slot, &(width, default))| details.number(slot, width, default);
        Some(Self {
            name: field.text(0)?,
            nullable: field.number(1, 1, 0)? != 0,
            kind,
            parameters: parameters_of(kind)
                .iter()
                .enumerate()
                .map(parameter)
                .collect::<Option<_>>()?,
            time_zone: if kind == kind::TIMESTAMP { details.text(1)? } else { Vec::new() },
            keys: if field.has(4) { Some(Keys::read(field.table(4)?)?) } else { None },
            children: read_hints(field, 5, depth + 1)?,
            entries: read_entries(field, 6)?,
        })
    }

    fn slots(&self) -> Vec<SlotValue<'_>> {
        let mut details = Vec::from_iter(self.parameters.iter().copied().map(SlotValue::Number));
        if !self.time_zone.is_empty() {
            details.push(SlotValue::Text(&self.time_zone));
        }
        vec![
            SlotValue::Text(&self.name),
            SlotValue::Number(self.nullable.into()),
            SlotValue::Number(self.kind.into()),
            SlotValue::Table(details),
            self.keys.map_or(SlotValue::Absent, Keys::slot),
            hint_slots(&self.children),
            entry_slots(&self.entries),
        ]
    }
}

impl Keys {
    /// How many entries they can tell apart, if that is few. arrow-rs needs the count to fit too.
    pub(crate) fn capacity(self) -> Option<usize> {
        matches!(self.bits, 8 | 16).then(|| (1 << (self.bits - i64::from(self.signed))) - 1)
    }

    fn read(dictionary: Table<'_>) -> Option<Self> {
        let mut keys = Self {
            id: dictionary.number(0, 8, 0)?,
            bits: 32,
            signed: true,
            ordered: dictionary.number(2, 1, 0)? != 0,
        };
        if dictionary.has(1) {
            let integer = dictionary.table(1)?;
            keys.bits = integer.number(0, 4, 0)?;
            keys.signed = integer.number(1, 1, 0)? != 0;
        }
        Some(keys)
    }

    fn slot(self) -> SlotValue<'static> {
        let integer = SlotValue::Table(vec![
            SlotValue::Number(self.bits),
            SlotValue::Number(self.signed.into()),
        ]);
        SlotValue::Table(vec![
            SlotValue::Number(self.id),
            integer,
            SlotValue::Number(self.ordered.into()),
        ])
    }
}

fn read_hints(parent: Table<'_>, slot: usize, depth: usize) -> Option<Vec<Hint>> {
    let fields = parent.tables(slot).filter(|_| depth < MOST_DEPTH)?;
    fields.into_iter().map(|field| Hint::read(field, depth)).collect()
}

fn read_entries(parent: Table<'_>, slot: usize) -> Option<Entries> {
    parent.tables(slot)?.into_iter().map(|entry| entry.text(0).zip(entry.text(1))).collect()
}

fn hint_slots(hints: &[Hint]) -> SlotValue<'_> {
    SlotValue::Tables(hints.iter().map(Hint::slots).collect())
}

fn entry_slots(entries: &Entries) -> SlotValue<'_> {
    if entries.is_empty() {
        return SlotValue::Absent;
    }
    SlotValue::Tables(
        entries
            .iter()
            .map(|(key, value)| vec![SlotValue::Text(key), SlotValue::Text(value)])
            .collect(),
    )
}
