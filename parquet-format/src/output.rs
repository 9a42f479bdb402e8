//! Thrift's compact protocol, appended to a vector.

use crate::error::{Error, Fault, Result};

/// Where Thrift data is written.
#[derive(Debug)]
pub struct Output<'a>(pub(crate) &'a mut Vec<u8>);

impl Output<'_> {
    pub(crate) fn fault(&self, cause: &'static str) -> Error {
        Error::new(Fault::Invalid(cause), self.0.len())
    }

    #[inline]
    pub(crate) fn byte(&mut self, byte: u8) {
        self.0.push(byte);
    }

    #[inline]
    pub(crate) fn bytes(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.byte(value as u8 | 0x80);
            value >>= 7;
        }
        self.byte(value as u8);
    }

    #[inline]
    pub(crate) fn integer(&mut self, value: impl Into<i64>) {
        let value = value.into();
        self.varint((value << 1 ^ value >> 63).cast_unsigned());
    }

    /// A count of bytes or of items.
    fn size(&mut self, size: usize) -> Result<()> {
        if i32::try_from(size).is_err() {
            return Err(self.fault("a length is too large for Thrift's 32 bits"));
        }
        self.varint(size as u64);
        Ok(())
    }

    pub(crate) fn binary(&mut self, bytes: &[u8]) -> Result<()> {
        self.size(bytes.len())?;
        self.bytes(bytes);
        Ok(())
    }

    /// Starts a list of `len` items of type `kind`.
    pub(crate) fn list(&mut self, kind: u8, len: usize) -> Result<()> {
        self.byte((len.min(15) as u8) << 4 | kind);
        if len < 15 { Ok(()) } else { self.size(len) }
    }

    /// Starts the field `id` of type `kind`, and steps `last_id` to it.
    pub(crate) fn field(&mut self, last_id: &mut i16, id: i16, kind: u8) {
        if let Some(step @ 1..=15) = id.checked_sub(*last_id) {
            self.byte((step as u8) << 4 | kind);
        } else {
            self.byte(kind);
            self.integer(id);
        }
        *last_id = id;
    }

    pub(crate) fn end_struct(&mut self) {
        self.byte(0);
    }
}
