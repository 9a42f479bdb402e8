//! How each Thrift type is read and written.

use std::ops::Range;

use thrift::protocol::{
    TCompactOutputProtocol, TFieldIdentifier, TListIdentifier, TOutputProtocol, TStructIdentifier,
    TType,
};

use crate::cursor::{Cursor, code};
use crate::error::{Error, Fault, Result};

pub(crate) type Output<'a> = TCompactOutputProtocol<&'a mut Vec<u8>>;

/// A type with a Thrift form. Only this crate can implement it.
pub trait Wire: Codec {}
impl<T: Codec> Wire for T {}

/// The methods behind [`Wire`]; unnameable outside the crate.
pub trait Codec: Sized {
    const TYPE: TType;
    /// A structure's name.
    const NAME: &str = "";

    fn read(cursor: &mut Cursor<'_>) -> Result<Self>;

    fn write(&self, out: &mut Output<'_>) -> thrift::Result<()>;

    /// Reads a field whose header gave the type `kind`. A field of another type is skipped: some
    /// writers used ids for their own ends before the format assigned them.
    #[inline]
    fn read_field(cursor: &mut Cursor<'_>, kind: u8) -> Result<Option<Self>> {
        if matches(Self::TYPE, kind) {
            Self::read(cursor).map(Some)
        } else {
            cursor.skip(kind).map(|()| None)
        }
    }
}

/// Reads a structure from the start of `bytes`, and returns it with the number of bytes it took. No
/// claimed size is allocated before it is held against the bytes left.
///
/// # Errors
///
/// If the bytes end early, are not Thrift, nest too deeply or lack a required field.
pub fn decode<T: Wire>(bytes: &[u8]) -> Result<(T, usize)> {
    let mut cursor = Cursor::new(bytes);
    Ok((T::read(&mut cursor)?, cursor.position()))
}

/// Bounds on the memory of lists, whose items can be forty times as large as they are on the wire.
#[derive(Debug, Clone, Copy)]
pub struct ListLimits {
    /// What all lists but the schema may take together, beyond four times the input's length.
    pub spare_bytes: usize,
    /// The most elements in the schema.
    pub schema_elements: usize,
}

/// As [`decode`], and checks each list against `limits` before it reads an item of it.
///
/// # Errors
///
/// As [`decode`], and if a list exceeds `limits`.
pub fn decode_within<T: Wire>(bytes: &[u8], limits: ListLimits) -> Result<(T, usize)> {
    let mut cursor = Cursor::new(bytes);
    cursor.room = bytes.len().saturating_mul(4).saturating_add(limits.spare_bytes);
    cursor.most_schema_elements = limits.schema_elements;
    Ok((T::read(&mut cursor)?, cursor.position()))
}

/// Appends a structure to `out`.
///
/// # Errors
///
/// If a value has no Thrift form. Part of the structure may then be in `out`.
pub fn encode<T: Wire>(value: &T, out: &mut Vec<u8>) -> Result<()> {
    let written = value.write(&mut TCompactOutputProtocol::new(out));
    written.map_err(|_| Error::new(Fault::Invalid("a value has no Thrift form"), out.len()))
}

#[inline]
fn matches(expected: TType, kind: u8) -> bool {
    match expected {
        TType::Bool => matches!(kind, code::TRUE | code::FALSE),
        TType::I08 => kind == code::I8,
        TType::I16 | TType::I32 | TType::I64 => matches!(kind, code::I16..=code::I64),
        TType::Double => kind == code::DOUBLE,
        TType::String => kind == code::BINARY,
        TType::List => matches!(kind, code::LIST | code::SET),
        _ => kind == code::STRUCT,
    }
}

pub(crate) fn write_struct(
    out: &mut Output<'_>,
    fields: impl FnOnce(&mut Output<'_>) -> thrift::Result<()>,
) -> thrift::Result<()> {
    out.write_struct_begin(&TStructIdentifier { name: String::new() })?;
    fields(out)?;
    out.write_field_stop()?;
    out.write_struct_end()
}

pub(crate) fn write_field<T: Codec>(
    out: &mut Output<'_>,
    id: i16,
    value: Option<&T>,
) -> thrift::Result<()> {
    let Some(value) = value else { return Ok(()) };
    out.write_field_begin(&TFieldIdentifier { name: None, field_type: T::TYPE, id: Some(id) })?;
    value.write(out)?;
    out.write_field_end()
}

/// Writes a union's member that was kept as the Thrift of its `fields`.
pub(crate) fn write_unrecognized(
    out: &mut Output<'_>,
    id: i16,
    fields: &[u8],
) -> thrift::Result<()> {
    out.write_field_begin(&TFieldIdentifier {
        name: None,
        field_type: TType::Struct,
        id: Some(id),
    })?;
    write_struct(out, |out| fields.iter().try_for_each(|&byte| out.write_byte(byte)))?;
    out.write_field_end()
}

fn thrift_len(len: usize) -> thrift::Result<i32> {
    i32::try_from(len).map_err(|_| "a length exceeds 32 bits".into())
}

macro_rules! scalars {
    ($($type:ty: $wire:ident, $write:ident, |$cursor:ident| $read:expr;)*) => {$(
        impl Codec for $type {
            const TYPE: TType = TType::$wire;

            #[inline]
            fn read($cursor: &mut Cursor<'_>) -> Result<Self> {
                $read
            }

            fn write(&self, out: &mut Output<'_>) -> thrift::Result<()> {
                out.$write(*self)
            }
        }
    )*};
}

scalars! {
    i8: I08, write_i8, |cursor| cursor.byte().map(u8::cast_signed);
    i16: I16, write_i16, |cursor| cursor.integer();
    i32: I32, write_i32, |cursor| cursor.integer();
    i64: I64, write_i64, |cursor| cursor.integer();
    f64: Double, write_double, |cursor| {
        cursor.take(8).map(|bytes| f64::from_le_bytes(std::array::from_fn(|i| bytes[i])))
    };
}

impl Codec for bool {
    const TYPE: TType = TType::Bool;

    // In a list, writers spell false as 0 or as 2.
    fn read(cursor: &mut Cursor<'_>) -> Result<Self> {
        match cursor.byte()? {
            code::TRUE => Ok(true),
            0 | code::FALSE => Ok(false),
            _ => Err(cursor.fault(Fault::Invalid("a Thrift boolean is neither true nor false"))),
        }
    }

    fn read_field(cursor: &mut Cursor<'_>, kind: u8) -> Result<Option<Self>> {
        cursor.skip(kind)?;
        Ok(matches(Self::TYPE, kind).then_some(kind == code::TRUE))
    }

    fn write(&self, out: &mut Output<'_>) -> thrift::Result<()> {
        out.write_bool(*self)
    }
}

impl Codec for Vec<u8> {
    const TYPE: TType = TType::String;

    fn read(cursor: &mut Cursor<'_>) -> Result<Self> {
        cursor.binary().map(<[u8]>::to_vec)
    }

    fn write(&self, out: &mut Output<'_>) -> thrift::Result<()> {
        thrift_len(self.len())?;
        out.write_bytes(self)
    }
}

impl Codec for String {
    const TYPE: TType = TType::String;

    fn read(cursor: &mut Cursor<'_>) -> Result<Self> {
        String::from_utf8(cursor.binary()?.to_vec())
            .map_err(|_| cursor.fault(Fault::Invalid("a name is not valid UTF-8")))
    }

    fn write(&self, out: &mut Output<'_>) -> thrift::Result<()> {
        thrift_len(self.len())?;
        out.write_string(self)
    }
}

/// A large structure that is seldom present is boxed, so that its parent is cheap to move.
impl<T: Codec> Codec for Box<T> {
    const TYPE: TType = T::TYPE;

    fn read(cursor: &mut Cursor<'_>) -> Result<Self> {
        T::read(cursor).map(Self::new)
    }

    fn write(&self, out: &mut Output<'_>) -> thrift::Result<()> {
        T::write(self, out)
    }
}

impl<T: Codec> Codec for Vec<T> {
    const TYPE: TType = TType::List;

    fn read(cursor: &mut Cursor<'_>) -> Result<Self> {
        let (kind, len) = cursor.list()?;
        // An empty list may name any item type, even none.
        if len > 0 && !matches(T::TYPE, kind) {
            return Err(cursor.fault(Fault::Invalid("a Thrift list holds the wrong type")));
        }
        if T::NAME != "SchemaElement" {
            let left = cursor.room.checked_sub(len.saturating_mul(size_of::<T>()));
            cursor.room = left.ok_or_else(|| cursor.fault(Fault::LongList(len)))?;
        } else if len > cursor.most_schema_elements {
            return Err(cursor.fault(Fault::LongSchema(len)));
        }
        // Items are larger in memory than on the wire, so the length alone earns little room.
        let mut items = Vec::with_capacity(len.min(2048));
        for _ in 0..len {
            items.push(T::read(cursor)?);
        }
        Ok(items)
    }

    fn write(&self, out: &mut Output<'_>) -> thrift::Result<()> {
        out.write_list_begin(&TListIdentifier::new(T::TYPE, thrift_len(self.len())?))?;
        self.iter().try_for_each(|item| item.write(out))?;
        out.write_list_end()
    }
}

/// Where a structure lies in the input. Reading one only skips it, so that it can be decoded when
/// it is needed. It cannot be written.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Span {
    start: u32,
    end: u32,
}

impl Span {
    /// The structure's bytes within the input of [`decode`].
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

impl Codec for Span {
    const TYPE: TType = TType::Struct;

    fn read(cursor: &mut Cursor<'_>) -> Result<Self> {
        let start = cursor.position() as u32;
        cursor.skip(code::STRUCT)?;
        let end = u32::try_from(cursor.position())
            .map_err(|_| cursor.fault(Fault::Invalid("Thrift data is larger than 4 GiB")))?;
        Ok(Self { start, end })
    }

    fn write(&self, _: &mut Output<'_>) -> thrift::Result<()> {
        Err("a span holds no data".into())
    }
}
