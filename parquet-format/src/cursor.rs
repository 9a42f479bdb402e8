//! Thrift's compact protocol, read from a slice.

use crate::error::{Error, Fault, Result};

/// The protocol's type codes.
pub(crate) mod code {
    pub const TRUE: u8 = 1;
    pub const FALSE: u8 = 2;
    pub const I8: u8 = 3;
    pub const I16: u8 = 4;
    pub const I32: u8 = 5;
    pub const I64: u8 = 6;
    pub const DOUBLE: u8 = 7;
    pub const BINARY: u8 = 8;
    pub const LIST: u8 = 9;
    pub const SET: u8 = 10;
    pub const MAP: u8 = 11;
    pub const STRUCT: u8 = 12;
    pub const UUID: u8 = 13;
}

/// Known structures do not recurse, so only skipping needs a bound on its depth.
const MAX_DEPTH: u8 = 64;

/// A position in Thrift data. No read passes the end, and no claimed size exceeds what is left.
#[derive(Debug)]
pub struct Cursor<'a> {
    bytes: &'a [u8],
    position: usize,
    /// The memory that further lists may take.
    pub(crate) room: usize,
    pub(crate) most_schema_elements: usize,
}

impl<'a> Cursor<'a> {
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0, room: usize::MAX, most_schema_elements: usize::MAX }
    }

    pub(crate) fn position(&self) -> usize {
        self.position
    }

    #[inline(always)]
    pub(crate) fn fault(&self, fault: Fault) -> Error {
        Error::new(fault, self.position)
    }

    #[inline(always)]
    pub(crate) fn byte(&mut self) -> Result<u8> {
        let byte = *self.bytes.get(self.position).ok_or_else(|| self.fault(Fault::Truncated))?;
        self.position += 1;
        Ok(byte)
    }

    #[inline(always)]
    pub(crate) fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        let rest = &self.bytes[self.position..];
        let taken = rest.get(..len).ok_or_else(|| self.fault(Fault::Truncated))?;
        self.position += len;
        Ok(taken)
    }

    #[inline(always)]
    fn varint(&mut self) -> Result<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(self.fault(Fault::Invalid("a Thrift integer is longer than ten bytes")))
    }

    #[inline(always)]
    pub(crate) fn integer<T: TryFrom<i64>>(&mut self) -> Result<T> {
        let zigzag = self.varint()?;
        T::try_from((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
            .map_err(|_| self.fault(Fault::Invalid("a Thrift integer does not fit its field")))
    }

    /// A count of bytes or of items. Every item takes a byte at least.
    #[inline(always)]
    fn size(&mut self) -> Result<usize> {
        let size = usize::try_from(self.varint()?).unwrap_or(usize::MAX);
        if size > self.bytes.len() - self.position {
            return Err(self.fault(Fault::Truncated));
        }
        Ok(size)
    }

    #[inline(always)]
    pub(crate) fn binary(&mut self) -> Result<&'a [u8]> {
        let len = self.size()?;
        self.take(len)
    }

    /// The item type and length of a list.
    #[inline(always)]
    pub(crate) fn list(&mut self) -> Result<(u8, usize)> {
        let header = self.byte()?;
        let len = if header >> 4 == 15 { self.size()? } else { usize::from(header >> 4) };
        Ok((header & 15, len))
    }

    /// Steps `id` to the next field and returns its type, or `None` at the structure's end.
    #[inline(always)]
    pub(crate) fn field(&mut self, id: &mut i16) -> Result<Option<u8>> {
        let header = self.byte()?;
        if header == 0 {
            return Ok(None);
        }
        *id = match header >> 4 {
            0 => self.integer()?,
            step => id.wrapping_add(step.into()),
        };
        Ok(Some(header & 15))
    }

    /// Passes over the value of a field. If it is a structure, this returns the bytes of its fields.
    pub(crate) fn skip_and_keep(&mut self, kind: u8) -> Result<Box<[u8]>> {
        let start = self.position;
        self.skip(kind)?;
        let end = if kind == code::STRUCT { self.position - 1 } else { start };
        Ok(self.bytes[start..end].into())
    }

    /// Passes over the value of a field of type `kind`.
    #[inline]
    pub(crate) fn skip(&mut self, kind: u8) -> Result<()> {
        self.skip_value(kind, MAX_DEPTH)
    }

    // Opening a wide file is mostly this function. Scalars are inlined into the loops of the
    // containers, so that only nesting costs a call.
    #[inline(always)]
    fn skip_value(&mut self, kind: u8, depth: u8) -> Result<()> {
        match kind {
            code::I16 | code::I32 | code::I64 => self.varint().map(drop),
            code::BINARY => self.binary().map(drop),
            code::TRUE | code::FALSE => Ok(()),
            _ if depth == 0 => Err(self.fault(Fault::Invalid("Thrift data is nested too deeply"))),
            _ => {
                let end = match kind {
                    code::STRUCT => end_of_struct(self.bytes, self.position, depth - 1),
                    code::LIST | code::SET => end_of_list(self.bytes, self.position, depth - 1),
                    _ => end_of_rare(self.bytes, self.position, kind, depth - 1),
                };
                end.map(|end| self.position = end)
            }
        }
    }

    #[inline(always)]
    fn skip_rare(&mut self, kind: u8, depth: u8) -> Result<()> {
        match kind {
            code::I8 => self.take(1).map(drop),
            code::DOUBLE => self.take(8).map(drop),
            code::UUID => self.take(16).map(drop),
            code::MAP => {
                let len = self.size()?;
                let kinds = if len == 0 { 0 } else { self.byte()? };
                (0..len).try_for_each(|_| {
                    self.skip_value(item_kind(kinds >> 4), depth)?;
                    self.skip_value(item_kind(kinds & 15), depth)
                })
            }
            _ => Err(self.fault(Fault::Invalid("a Thrift field has an unknown type"))),
        }
    }
}

// These make a cursor of their own, which stays in registers. One behind a reference would be
// stored after every byte.

fn end_of_struct(bytes: &[u8], position: usize, depth: u8) -> Result<usize> {
    let mut cursor = Cursor { position, ..Cursor::new(bytes) };
    while let Some(kind) = cursor.field(&mut 0)? {
        cursor.skip_value(kind, depth)?;
    }
    Ok(cursor.position)
}

fn end_of_list(bytes: &[u8], position: usize, depth: u8) -> Result<usize> {
    let mut cursor = Cursor { position, ..Cursor::new(bytes) };
    let (kind, len) = cursor.list()?;
    for _ in 0..len {
        cursor.skip_value(item_kind(kind), depth)?;
    }
    Ok(cursor.position)
}

#[cold]
fn end_of_rare(bytes: &[u8], position: usize, kind: u8, depth: u8) -> Result<usize> {
    let mut cursor = Cursor { position, ..Cursor::new(bytes) };
    cursor.skip_rare(kind, depth)?;
    Ok(cursor.position)
}

/// A boolean takes a byte inside a container, and none as a field.
fn item_kind(kind: u8) -> u8 {
    if matches!(kind, code::TRUE | code::FALSE) { code::I8 } else { kind }
}
