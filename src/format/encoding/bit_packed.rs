//! BIT_PACKED: the deprecated encoding of levels, which fills each byte from the high bit down.
//! This encoding is read but not written.

use super::varint;
use crate::base::error::Result;
use crate::base::sizes::check_bits_of;
use crate::base::types::Bytes;

/// Decodes levels of up to eight bits.
#[derive(Debug, Clone)]
pub struct Decoder {
    data: Bytes,
    width: usize,
    bit: usize,
}

impl Decoder {
    /// Creates a decoder for `data`, whose levels are `width` bits wide.
    ///
    /// # Errors
    ///
    /// `Misuse` unless `width` is 1 to 8.
    pub fn new(data: Bytes, width: usize) -> Result<Self> {
        ensure!((1..=8).contains(&width), Misuse, "levels are 1 to 8 bits wide, not {width}");
        check_bits_of(&data)?;
        Ok(Self { data, width, bit: 0 })
    }

    /// Fills `out` with the next levels.
    ///
    /// # Errors
    ///
    /// `Corrupt` if the data ends first.
    pub fn read(&mut self, out: &mut [u8]) -> Result<()> {
        if out.len().saturating_mul(self.width) > self.data.len() * 8 - self.bit {
            return Err(varint::ended());
        }
        for level in out {
            let byte = |index| self.data.get(index).copied().unwrap_or(0);
            let pair = u16::from_be_bytes([byte(self.bit / 8), byte(self.bit / 8 + 1)]);
            *level = (pair << (self.bit % 8) >> (16 - self.width)) as u8;
            self.bit += self.width;
        }
        Ok(())
    }
}
