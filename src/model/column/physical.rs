//! Converts values between Parquet's physical types and a column's logical type.

use bytemuck::Pod;

use super::build::aligned;
use super::{Column, Data};
use crate::base::error::Result;
use crate::base::kernel::{dispatch, zero_padded};
use crate::base::types::{BufferMut, Bytes, Int96, PhysicalType, Views};
use crate::model::schema::DataType;

/// The type of a column that holds stored values unchanged.
pub(crate) fn storage_type(physical_type: PhysicalType) -> DataType {
    match physical_type {
        PhysicalType::Boolean => DataType::Boolean,
        PhysicalType::Int32 => DataType::Int32,
        PhysicalType::Int64 => DataType::Int64,
        PhysicalType::Float => DataType::Float32,
        PhysicalType::Double => DataType::Float64,
        _ => physical_type.width().map_or(DataType::Binary, DataType::FixedBinary),
    }
}

#[inline(always)]
fn convert<const N: usize, T: Pod + Send>(
    stored: &[u8],
    mut change: impl FnMut([u8; N]) -> T,
) -> Bytes {
    let stored = stored.as_chunks().0;
    let mut out = BufferMut::with_len(stored.len());
    dispatch!(_k => out.iter_mut().zip(stored).for_each(|(slot, &value)| *slot = change(value)));
    out.into_bytes()
}

/// Like [`convert`], but `change` also says whether the value fits. Returns `None` if any value
/// does not.
#[inline(always)]
fn narrow<const N: usize, T: Pod + Send>(
    stored: &[u8],
    change: impl Fn([u8; N]) -> (T, bool),
) -> Option<Bytes> {
    let stored = stored.as_chunks().0;
    let mut out = BufferMut::with_len(stored.len());
    let slots = &mut out[..];
    // With no early exit, the loop vectorises.
    let misfits = dispatch!(_k => {
        let mut misfits = 0;
        for (slot, &value) in slots.iter_mut().zip(stored) {
            let fits;
            (*slot, fits) = change(value);
            misfits |= u32::from(!fits);
        }
        misfits
    });
    (misfits == 0).then(|| out.into_bytes())
}

/// Sign-extends or truncates the little-endian two's complement `digits` into `out`. Returns `true`
/// if the value fits.
fn resize_signed<'a>(
    mut digits: impl DoubleEndedIterator<Item = u8> + Clone,
    out: impl Iterator<Item = &'a mut u8>,
) -> bool {
    // An empty byte string means zero.
    let top = digits.clone().next_back().unwrap_or(0);
    let sign = (top as i8 >> 7) as u8;
    let mut last = 0;
    for byte in out {
        *byte = digits.next().unwrap_or(sign);
        last = *byte;
    }
    (last ^ sign) < 0x80 && digits.all(|digit| digit == sign)
}

/// Converts big-endian decimals of any length to little-endian integers of `width` bytes. Returns
/// `None` if a value does not fit.
fn widen_decimals<'a>(
    values: impl ExactSizeIterator<Item = &'a [u8]>,
    width: usize,
) -> Option<Bytes> {
    let mut out = BufferMut::<u8>::with_len(values.len() * width);
    let mut pairs = values.zip(out.chunks_exact_mut(width));
    pairs
        .all(|(value, slot)| resize_signed(value.iter().rev().copied(), slot.iter_mut()))
        .then(|| out.into_bytes())
}

/// Converts big-endian decimals of up to 16 bytes to `i128`. Each half takes one load, a byte swap,
/// and a shift that drops the following bytes and extends the sign.
fn widen_short_decimals(stored: &[u8], width: usize) -> Bytes {
    let mut out = BufferMut::<i128>::with_len(stored.len() / width);
    let word = |bytes: Option<&[u8; 8]>| bytes.map_or(0, |&word| i64::from_be_bytes(word));
    let slots = out.iter_mut();
    dispatch!(_k => if width > 8 {
        for (slot, value) in slots.zip(stored.chunks_exact(width)) {
            let high = word(value.first_chunk()) >> (128 - 8 * width);
            *slot = i128::from(high) << 64 | i128::from(word(value.last_chunk()) as u64);
        }
    } else {
        let mut rest = stored;
        for slot in slots {
            let bytes = rest.first_chunk().copied().unwrap_or_else(|| zero_padded(rest, 0));
            *slot = (i64::from_be_bytes(bytes) >> (64 - 8 * width)).into();
            rest = &rest[width..];
        }
    });
    out.into_bytes()
}

/// Converts INT96 timestamps to nanoseconds. Unlike 128-bit arithmetic, 64-bit arithmetic
/// vectorises, and it covers nearly every real timestamp.
fn widen_int96(stored: &[u8]) -> Bytes {
    let timestamp = bytemuck::cast::<[u8; 12], Int96>;
    let change = |value| {
        let (nanos, fits) = timestamp(value).to_short_nanos();
        ([nanos, nanos >> 63], fits)
    };
    narrow(stored, change).unwrap_or_else(|| convert(stored, |value| timestamp(value).to_nanos()))
}

impl Column {
    /// Converts `len` values of `physical_type`, which may be misaligned, to a column of
    /// `data_type`. Text must already have been validated as UTF-8.
    pub(crate) fn from_stored(
        data_type: &DataType,
        physical_type: PhysicalType,
        len: usize,
        stored: Data,
    ) -> Result<Self> {
        use {DataType as D, PhysicalType as P};
        let int = i32::from_le_bytes;
        let data = match (stored, data_type, physical_type) {
            (_, D::Null, _) => Some(Data::Null),
            (
                Data::Fixed(bytes),
                D::Binary | D::Decimal { precision: 77.., .. },
                P::FixedLenByteArray(width),
            ) => Some(Data::Views(Views::of_fixed(bytes, width, len))),
            (Data::Fixed(bytes), ..) => match (data_type, physical_type) {
                // Accept both the signed and the unsigned range: some writers sign-extend unsigned
                // values, and some do not extend signed ones.
                (D::Int8 | D::UInt8, _) => {
                    narrow(&bytes, |v| (int(v) as u8, (-128..256).contains(&int(v))))
                }
                (D::Int16 | D::UInt16, _) => {
                    narrow(&bytes, |v| (int(v) as u16, (-32768..65536).contains(&int(v))))
                }
                (D::WideTimestamp { .. }, _) => Some(convert(&bytes, |v: [u8; 12]| {
                    let mut wide = [0; 16];
                    wide[4..].copy_from_slice(&v);
                    i128::from_le_bytes(wide) >> 32
                })),
                (D::Int96, _) => Some(widen_int96(&bytes)),
                (D::Decimal { .. }, P::Int32) => Some(convert(&bytes, |v| i128::from(int(v)))),
                (D::Decimal { .. }, P::Int64) => {
                    Some(convert(&bytes, |v| i128::from(i64::from_le_bytes(v))))
                }
                (D::Decimal { precision: ..=38, .. }, P::FixedLenByteArray(width @ ..=16)) => {
                    Some(widen_short_decimals(&bytes, width))
                }
                (D::Decimal { .. }, P::FixedLenByteArray(width)) => data_type
                    .width()
                    .and_then(|wide| widen_decimals(bytes.chunks_exact(width), wide)),
                _ => Some(aligned(bytes, data_type)),
            }
            .map(Data::Fixed),
            (Data::Views(strings), ..) if let Some(width) = data_type.width() => {
                widen_decimals(strings.iter(), width).map(Data::Fixed)
            }
            (stored, ..) => Some(stored),
        };
        let data =
            data.ok_or_else(|| error!(Corrupt, "a stored value does not fit {data_type}"))?;
        Ok(Self::from_parts(data_type.clone(), len, None, data))
    }

    /// As [`Self::to_stored`], but byte arrays in the offsets layout keep that layout.
    pub(crate) fn to_stored_or_offsets(&self, physical_type: PhysicalType) -> Result<Self> {
        match (&self.data, physical_type) {
            (Data::Offsets { .. }, PhysicalType::ByteArray) => {
                Ok(Self { data_type: storage_type(physical_type), ..self.clone() })
            }
            _ => self.to_stored(physical_type),
        }
    }

    /// The reverse of [`Self::from_stored`], for a leaf with no nulls. The result is flat.
    pub(crate) fn to_stored(&self, physical_type: PhysicalType) -> Result<Self> {
        use {DataType as D, PhysicalType as P};
        let stored_type = storage_type(physical_type);
        let fit = |fits: bool, bytes: BufferMut<u8>| fits.then(|| Data::Fixed(bytes.into_bytes()));
        let flat = self.clone().into_flat()?;
        let data = match (&flat.data, &self.data_type, physical_type) {
            (Data::Null, ..) => Some(Self::nulls(stored_type.clone(), 0).data),
            (Data::Fixed(bytes), D::Decimal { .. }, P::ByteArray) => {
                let width = self.data_type.width().unwrap_or(1);
                let shortest =
                    |digits| num_bigint::BigInt::from_signed_bytes_le(digits).to_signed_bytes_be();
                Some(Data::Views(Views::copy_of(bytes.chunks_exact(width).map(shortest))?))
            }
            (
                Data::Fixed(_),
                D::Decimal { precision: ..=38, .. },
                P::FixedLenByteArray(width @ ..=16),
            ) => {
                let mut bytes = BufferMut::default();
                let mut fits = true;
                let shift = 128 - 8 * width;
                let out = bytes.grow_padded(self.len * width);
                for (index, &value) in flat.fixed::<i128>().iter().enumerate() {
                    fits &= value << shift >> shift == value;
                    out[index * width..][..16].copy_from_slice(&(value << shift).to_be_bytes());
                }
                fit(fits, bytes)
            }
            (data, D::Decimal { .. }, P::FixedLenByteArray(width)) => {
                let mut bytes = BufferMut::with_len(self.len * width);
                let fits = bytes.chunks_exact_mut(width).enumerate().all(|(index, slot)| {
                    let digits = flat.bytes_at(index).iter().copied();
                    let slot = slot.iter_mut().rev();
                    if matches!(data, Data::Fixed(_)) {
                        resize_signed(digits, slot)
                    } else {
                        resize_signed(digits.rev(), slot)
                    }
                });
                fit(fits, bytes)
            }
            (Data::Fixed(bytes), ..) => {
                let wide = i128::from_le_bytes;
                match (&self.data_type, physical_type) {
                    (D::Int8, _) => Some(convert(bytes, |v| i32::from(i8::from_le_bytes(v)))),
                    (D::Int16, _) => Some(convert(bytes, |v| i32::from(i16::from_le_bytes(v)))),
                    (D::UInt8, _) => Some(convert(bytes, |v| i32::from(u8::from_le_bytes(v)))),
                    (D::UInt16, _) => Some(convert(bytes, |v| i32::from(u16::from_le_bytes(v)))),
                    (D::Int96, _) => narrow(bytes, |v| {
                        Int96::from_nanos(wide(v))
                            .map_or((Int96::default(), false), |stored| (stored, true))
                    }),
                    (D::WideTimestamp { .. }, _) => narrow(bytes, |v| {
                        let low: [u8; 12] = std::array::from_fn(|byte| v[byte]);
                        (low, wide(v) << 32 >> 32 == wide(v))
                    }),
                    (D::Decimal { .. }, P::Int32) => {
                        narrow(bytes, |v| (wide(v) as i32, i32::try_from(wide(v)).is_ok()))
                    }
                    (D::Decimal { .. }, P::Int64) => {
                        narrow(bytes, |v| (wide(v) as i64, i64::try_from(wide(v)).is_ok()))
                    }
                    _ => Some(bytes.clone()),
                }
                .map(Data::Fixed)
            }
            (data, ..) => Some(data.clone()),
        };
        let data = data.ok_or_else(|| {
            error!(Misuse, "a value of {} does not fit {physical_type}", self.data_type)
        })?;
        Ok(Self::from_parts(stored_type, self.len, None, data))
    }
}
