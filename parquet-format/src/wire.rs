//! How each Thrift type is read and written.

use std::ops::Range;

use crate::cursor::{Cursor, code};
use crate::error::{Fault, Result};
use crate::output::Output;

/// A type with a Thrift form. Only this crate can implement it.
pub trait Wire: Codec {}
impl<T: Codec> Wire for T {}

/// The methods behind [`Wire`]; unnameable outside the crate.
pub trait Codec: Sized {
    /// Its type code in a list, and as a field unless it is a boolean.
    const TYPE: u8;
    /// A structure's name.
    const NAME: &str = "";

    fn read(cursor: &mut Cursor<'_>) -> Result<Self>;

    fn write(&self, out: &mut Output<'_>) -> Result<()>;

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

    /// Writes it as the field `id`, after the field `last_id`.
    #[inline]
    fn write_field(&self, out: &mut Output<'_>, last_id: &mut i16, id: i16) -> Result<()> {
        out.field(last_id, id, Self::TYPE);
        self.write(out)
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
    value.write(&mut Output(out))
}

#[inline]
fn matches(expected: u8, kind: u8) -> bool {
    match expected {
        code::TRUE => matches!(kind, code::TRUE | code::FALSE),
        code::I16..=code::I64 => matches!(kind, code::I16..=code::I64),
        code::LIST => matches!(kind, code::LIST | code::SET),
        _ => kind == expected,
    }
}

macro_rules! scalars {
    ($($type:ty: $code:ident, |$cursor:ident| $read:expr, |$out:ident, $value:ident| $write:expr;)*) => {$(
        impl Codec for $type {
            const TYPE: u8 = code::$code;

            #[inline]
            fn read($cursor: &mut Cursor<'_>) -> Result<Self> {
                $read
            }

            #[inline]
            fn write(&self, $out: &mut Output<'_>) -> Result<()> {
                let $value = *self;
                $write;
                Ok(())
            }
        }
    )*};
}

scalars! {
    i8: I8, |cursor| cursor.byte().map(u8::cast_signed), |out, value| out.byte(value.cast_unsigned());
    i16: I16, |cursor| cursor.integer(), |out, value| out.integer(value);
    i32: I32, |cursor| cursor.integer(), |out, value| out.integer(value);
    i64: I64, |cursor| cursor.integer(), |out, value| out.integer(value);
    f64: DOUBLE,
        |cursor| cursor.take(8).map(|bytes| f64::from_le_bytes(std::array::from_fn(|i| bytes[i]))),
        |out, value| out.bytes(&value.to_le_bytes());
}

fn code_of(value: bool) -> u8 {
    if value { code::TRUE } else { code::FALSE }
}

impl Codec for bool {
    const TYPE: u8 = code::TRUE;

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

    fn write(&self, out: &mut Output<'_>) -> Result<()> {
        out.byte(code_of(*self));
        Ok(())
    }

    fn write_field(&self, out: &mut Output<'_>, last_id: &mut i16, id: i16) -> Result<()> {
        out.field(last_id, id, code_of(*self));
        Ok(())
    }
}

impl Codec for Vec<u8> {
    const TYPE: u8 = code::BINARY;

    fn read(cursor: &mut Cursor<'_>) -> Result<Self> {
        cursor.binary().map(<[u8]>::to_vec)
    }

    fn write(&self, out: &mut Output<'_>) -> Result<()> {
        out.binary(self)
    }
}

impl Codec for String {
    const TYPE: u8 = code::BINARY;

    fn read(cursor: &mut Cursor<'_>) -> Result<Self> {
        String::from_utf8(cursor.binary()?.to_vec())
            .map_err(|_| cursor.fault(Fault::Invalid("a name is not valid UTF-8")))
    }

    fn write(&self, out: &mut Output<'_>) -> Result<()> {
        out.binary(self.as_bytes())
    }
}

impl<T: Codec> Codec for Vec<T> {
    const TYPE: u8 = code::LIST;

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

    fn write(&self, out: &mut Output<'_>) -> Result<()> {
        out.list(T::TYPE, self.len())?;
        self.iter().try_for_each(|item| item.write(out))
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
    const TYPE: u8 = code::STRUCT;

    fn read(cursor: &mut Cursor<'_>) -> Result<Self> {
        let start = cursor.position() as u32;
        cursor.skip(code::STRUCT)?;
        let end = u32::try_from(cursor.position())
            .map_err(|_| cursor.fault(Fault::Invalid("Thrift data is larger than 4 GiB")))?;
        Ok(Self { start, end })
    }

    fn write(&self, out: &mut Output<'_>) -> Result<()> {
        Err(out.fault("a span holds no data to write"))
    }
}
