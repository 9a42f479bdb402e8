//! Reads one Variant value. Parsing is lazy: each step checks only the bytes that it touches.

use super::bytes::{Table, check_depth, kind, malformed, take, take_number, text};
use super::names::Names;
use super::path::{Step, VariantPath};
use crate::base::error::Result;
use crate::model::schema::TimeUnit;

/// Fields may point at the same bytes, so a small value can expand exponentially when traversed.
/// Validation allows the values visited to total this many times the stored size.
const MAX_REUSE: usize = 16;
/// A field name is stored once but may be used many times. Validation allows the names visited to
/// total this many times the value's stored size, plus the size of the metadata.
const MAX_NAME_BYTES: usize = 1024;

/// The type ids of primitives, which are stored in the upper six bits of a value's first byte.
pub(super) mod id {
    pub const NULL: u8 = 0;
    pub const TRUE: u8 = 1;
    pub const FALSE: u8 = 2;
    pub const INT8: u8 = 3;
    pub const INT16: u8 = 4;
    pub const INT32: u8 = 5;
    pub const INT64: u8 = 6;
    pub const DOUBLE: u8 = 7;
    pub const DECIMAL4: u8 = 8;
    pub const DECIMAL8: u8 = 9;
    pub const DECIMAL16: u8 = 10;
    pub const DATE: u8 = 11;
    pub const UTC_MICROS: u8 = 12;
    pub const LOCAL_MICROS: u8 = 13;
    pub const FLOAT: u8 = 14;
    pub const BINARY: u8 = 15;
    pub const STRING: u8 = 16;
    pub const TIME: u8 = 17;
    pub const UTC_NANOS: u8 = 18;
    pub const LOCAL_NANOS: u8 = 19;
    pub const UUID: u8 = 20;
}

/// A borrowed Variant value.
///
/// # Errors
///
/// The methods of this type, [`Object`] and [`Array`] fail with `Corrupt` on malformed bytes, and
/// with `Unsupported` on a type from a later version of the format.
#[derive(Debug, Clone, Copy)]
pub struct Variant<'a> {
    names: Names<'a>,
    /// Starts with the value, and may have trailing bytes. The value's header gives the length.
    bytes: &'a [u8],
}

/// The type and contents of a [`Variant`].
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each holds a value of the `DataType` of that name")]
pub enum Content<'a> {
    Null,
    Boolean(bool),
    Int8(i8),
    Int16(i16),
    Int32(i32),
    Int64(i64),
    Float32(f32),
    Float64(f64),
    /// A decimal of up to 38 digits, the last `scale` of which are after the point.
    Decimal {
        unscaled: i128,
        scale: u8,
    },
    /// Days since 1970.
    Date(i32),
    /// Microseconds since midnight.
    Time(i64),
    /// Microseconds or nanoseconds since 1970.
    Timestamp {
        steps: i64,
        unit: TimeUnit,
        utc: bool,
    },
    Uuid([u8; 16]),
    String(&'a str),
    Binary(&'a [u8]),
    Object(Object<'a>),
    Array(Array<'a>),
}

/// A Variant object: a collection of named fields.
#[derive(Debug, Clone, Copy)]
pub struct Object<'a> {
    /// For each field, the id of its name in the metadata.
    ids: Table<'a>,
    values: Array<'a>,
}

/// A Variant array: a sequence of items.
#[derive(Debug, Clone, Copy)]
pub struct Array<'a> {
    names: Names<'a>,
    len: usize,
    /// Where each item starts in `data`, followed by the length of `data`.
    offsets: Table<'a>,
    data: &'a [u8],
}

impl<'a> Variant<'a> {
    /// Wraps the two binaries of a value. Only the header of `metadata` is checked.
    pub fn new(metadata: &'a [u8], value: &'a [u8]) -> Result<Self> {
        Ok(Self::with_names(Names::new(metadata)?, value))
    }

    pub(super) fn with_names(names: Names<'a>, value: &'a [u8]) -> Self {
        Self { names, bytes: value }
    }

    /// Returns the metadata, which is shared by a top-level value and everything nested in it.
    pub fn metadata(self) -> &'a [u8] {
        self.names.metadata
    }

    /// Returns the encoded bytes of this value alone.
    pub fn value(self) -> Result<&'a [u8]> {
        self.parse().map(|(_, len)| &self.bytes[..len])
    }

    /// Decodes the value's type and contents. The members of an object or array are not parsed.
    pub fn content(self) -> Result<Content<'a>> {
        self.parse().map(|(content, _)| content)
    }

    /// Returns the value at `path`, or `None` if the path does not exist in this value.
    pub fn get(self, path: &VariantPath) -> Result<Option<Self>> {
        self.follow(&path.0)
    }

    pub(super) fn follow(mut self, steps: &[Step]) -> Result<Option<Self>> {
        for step in steps {
            let next = match (step, self.content()?) {
                (Step::Field(name), Content::Object(object)) => object.get(name)?,
                (&Step::Index(index), Content::Array(array)) => array.get(index)?,
                _ => None,
            };
            let Some(next) = next else { return Ok(None) };
            self = next;
        }
        Ok(Some(self))
    }

    /// Checks the whole value recursively, including that no object has a duplicate field name.
    ///
    /// Fails with `Limit` if the value nests more than 128 deep, or if fields share so many bytes
    /// that the value expands to over 16 times its size, or to over 1,024 times counting field
    /// names.
    pub fn validate(self) -> Result<()> {
        let size = self.value()?.len();
        let names = size.saturating_mul(MAX_NAME_BYTES).saturating_add(self.metadata().len());
        let values = size.saturating_mul(MAX_REUSE);
        self.check(0, &mut Budget { values, names: names.min(i32::MAX as usize) })
    }

    fn check(self, depth: usize, budget: &mut Budget) -> Result<()> {
        check_depth(depth)?;
        let (content, len) = self.parse()?;
        match content {
            Content::Object(object) => {
                let mut names = Vec::new();
                for field in object.iter() {
                    let (name, value) = field?;
                    spend(&mut budget.names, name.len())?;
                    value.check(depth + 1, budget)?;
                    names.push(name);
                }
                names.sort_unstable();
                if let Some([name, _]) = names.array_windows().find(|[one, next]| one == next) {
                    return Err(malformed(format_args!("an object has the name {name:?} twice")));
                }
                spend(&mut budget.values, 1)
            }
            Content::Array(array) => {
                array.iter().try_for_each(|item| item?.check(depth + 1, budget))?;
                spend(&mut budget.values, 1)
            }
            _ => spend(&mut budget.values, len),
        }
    }

    /// Returns the value's content and encoded length in bytes.
    #[inline]
    fn parse(self) -> Result<(Content<'a>, usize)> {
        let rest = &mut { self.bytes };
        let first = take(rest, 1)?[0];
        // The six header bits, from high to low, with each width stored minus one:
        // - object: unused (1), is_large (1), id width (2), offset width (2)
        // - array: unused (3), is_large (1), offset width (2)
        let header = first >> 2;
        let width_at = |bit: u8| usize::from(header >> bit & 3) + 1;
        let count_width = |large_bit: u8| if header >> large_bit & 1 == 1 { 4 } else { 1 };
        let content = match first & 3 {
            kind::PRIMITIVE => primitive(header, rest)?,
            kind::SHORT_STRING => Content::String(text(take(rest, header.into())?)?),
            kind::OBJECT => {
                let len = take_number(rest, count_width(4))?;
                let ids = Table::take(rest, len, width_at(2))?;
                Content::Object(Object { ids, values: self.take_array(rest, len, width_at(0))? })
            }
            _ => {
                let len = take_number(rest, count_width(2))?;
                Content::Array(self.take_array(rest, len, width_at(0))?)
            }
        };
        Ok((content, self.bytes.len() - rest.len()))
    }

    fn take_array(self, rest: &mut &'a [u8], len: usize, width: usize) -> Result<Array<'a>> {
        let offsets = Table::take(rest, len.saturating_add(1), width)?;
        Ok(Array { names: self.names, len, offsets, data: take(rest, offsets.get(len))? })
    }
}

/// How many more bytes of values and of field names a validation may visit.
struct Budget {
    values: usize,
    names: usize,
}

fn spend(budget: &mut usize, bytes: usize) -> Result<()> {
    ensure!(bytes <= *budget, Limit, "a Variant unfolds to too many times its size");
    *budget -= bytes;
    Ok(())
}

fn primitive<'a>(id: u8, rest: &mut &'a [u8]) -> Result<Content<'a>> {
    fn read<T: bytemuck::Pod>(rest: &mut &[u8]) -> Result<T> {
        take(rest, size_of::<T>()).map(bytemuck::pod_read_unaligned)
    }
    let sized = |rest: &mut &'a [u8]| take_number(rest, 4).and_then(|len| take(rest, len));
    let timestamp = |steps, unit, utc| Content::Timestamp { steps, unit, utc };
    Ok(match id {
        id::NULL => Content::Null,
        id::TRUE => Content::Boolean(true),
        id::FALSE => Content::Boolean(false),
        id::INT8 => Content::Int8(read(rest)?),
        id::INT16 => Content::Int16(read(rest)?),
        id::INT32 => Content::Int32(read(rest)?),
        id::INT64 => Content::Int64(read(rest)?),
        id::FLOAT => Content::Float32(read(rest)?),
        id::DOUBLE => Content::Float64(read(rest)?),
        id::DECIMAL4 => decimal(read(rest)?, read::<i32>(rest)?.into())?,
        id::DECIMAL8 => decimal(read(rest)?, read::<i64>(rest)?.into())?,
        id::DECIMAL16 => decimal(read(rest)?, read(rest)?)?,
        id::DATE => Content::Date(read(rest)?),
        id::TIME => Content::Time(read(rest)?),
        id::UTC_MICROS => timestamp(read(rest)?, TimeUnit::Micros, true),
        id::LOCAL_MICROS => timestamp(read(rest)?, TimeUnit::Micros, false),
        id::UTC_NANOS => timestamp(read(rest)?, TimeUnit::Nanos, true),
        id::LOCAL_NANOS => timestamp(read(rest)?, TimeUnit::Nanos, false),
        id::UUID => Content::Uuid(read(rest)?),
        id::BINARY => Content::Binary(sized(rest)?),
        id::STRING => Content::String(text(sized(rest)?)?),
        _ => bail!(Unsupported, "the Variant type {id} is not known"),
    })
}

pub(super) const MAX_DIGITS: u8 = 38;

pub(super) fn decimal(scale: u8, unscaled: i128) -> Result<Content<'static>> {
    if scale > MAX_DIGITS || unscaled.unsigned_abs() >= 10u128.pow(MAX_DIGITS.into()) {
        return Err(malformed(format_args!("a decimal has more than {MAX_DIGITS} digits")));
    }
    Ok(Content::Decimal { unscaled, scale })
}

impl<'a> Object<'a> {
    /// Returns the number of fields.
    pub fn len(self) -> usize {
        self.values.len
    }

    /// Returns `true` if the object has no fields.
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// Returns the field called `name`, if there is one.
    ///
    /// Tries a binary search first. A miss then checks every name, because not all writers sort the
    /// fields as the format requires.
    pub fn get(self, name: &str) -> Result<Option<Variant<'a>>> {
        let name_at = |index| self.values.names.bytes_of(self.ids.get(index));
        let mut candidates = 0..self.len();
        while !candidates.is_empty() {
            let middle = candidates.start.midpoint(candidates.end);
            match name_at(middle)?.cmp(name.as_bytes()) {
                std::cmp::Ordering::Less => candidates.start = middle + 1,
                std::cmp::Ordering::Equal => return self.values.get(middle),
                std::cmp::Ordering::Greater => candidates.end = middle,
            }
        }
        for index in 0..self.len() {
            if name_at(index)? == name.as_bytes() {
                return self.values.get(index);
            }
        }
        Ok(None)
    }

    /// Iterates over the fields' names and values.
    pub fn iter(self) -> impl ExactSizeIterator<Item = Result<(&'a str, Variant<'a>)>> {
        let name_at = move |index| self.values.names.get(self.ids.get(index));
        (0..self.len()).map(move |index| Ok((name_at(index)?, self.values.at(index)?)))
    }

    /// Returns the metadata id of the name of the field at `index`.
    pub(super) fn id_at(self, index: usize) -> usize {
        self.ids.get(index)
    }
}

impl<'a> Array<'a> {
    /// Returns the number of items.
    pub fn len(self) -> usize {
        self.len
    }

    /// Returns `true` if the array has no items.
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// Returns the item at `index`, or `None` if `index` is out of bounds.
    pub fn get(self, index: usize) -> Result<Option<Variant<'a>>> {
        (index < self.len).then(|| self.at(index)).transpose()
    }

    /// Iterates over the items.
    pub fn iter(self) -> impl ExactSizeIterator<Item = Result<Variant<'a>>> {
        (0..self.len).map(move |index| self.at(index))
    }

    fn at(self, index: usize) -> Result<Variant<'a>> {
        match self.data.get(self.offsets.get(index)..) {
            Some(bytes) => Ok(Variant { names: self.names, bytes }),
            None => Err(malformed("a value lies outside its object or array")),
        }
    }
}

macro_rules! contents {
    ($($type:ty => $name:ident,)*) => {$(
        impl<'a> From<$type> for Content<'a> {
            fn from(value: $type) -> Self {
                Self::$name(value)
            }
        }
    )*};
}

contents! {
    bool => Boolean,
    i8 => Int8,
    i16 => Int16,
    i32 => Int32,
    i64 => Int64,
    f32 => Float32,
    f64 => Float64,
    &'a str => String,
    &'a [u8] => Binary,
}
