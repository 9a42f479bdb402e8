//! Converts between Variant scalars and the values of typed leaves.

use bytemuck::pod_read_unaligned as read;

use super::bytes::text;
use super::value::{Content, MAX_DIGITS, decimal};
use crate::base::error::Result;
use crate::base::types::Bitmap;
use crate::model::column::{Column, Data};
use crate::model::schema::{DataType, TimeUnit};

/// Fails with `Unsupported` unless Variant has a scalar of type `data_type`.
pub(crate) fn check_typed(data_type: &DataType) -> Result<()> {
    use DataType::*;
    let is_typed = match *data_type {
        Boolean | Int8 | Int16 | Int32 | Int64 | Float32 | Float64 | Date | Uuid => true,
        String | Binary => true,
        Decimal { precision, scale } => precision.max(scale) <= MAX_DIGITS.into(),
        Time { unit, utc } => unit == TimeUnit::Micros && !utc,
        Timestamp { unit, .. } => unit != TimeUnit::Millis,
        _ => false,
    };
    ensure!(is_typed, Unsupported, "Variant has no values of type {data_type}");
    Ok(())
}

/// Returns a leaf type wide enough for `content` and for similar values: `Int64` for any integer,
/// and 38 digits for any decimal. Returns `None` for a null, an object or an array.
pub(crate) fn type_of(content: Content<'_>) -> Option<DataType> {
    Some(match content {
        Content::Null | Content::Object(_) | Content::Array(_) => return None,
        Content::Boolean(_) => DataType::Boolean,
        Content::Int8(_) | Content::Int16(_) | Content::Int32(_) | Content::Int64(_) => {
            DataType::Int64
        }
        Content::Float32(_) => DataType::Float32,
        Content::Float64(_) => DataType::Float64,
        Content::Decimal { scale, .. } => {
            DataType::Decimal { precision: MAX_DIGITS.into(), scale: scale.into() }
        }
        Content::Date(_) => DataType::Date,
        Content::Time(_) => DataType::Time { unit: TimeUnit::Micros, utc: false },
        Content::Timestamp { unit, utc, .. } => DataType::Timestamp { unit, utc },
        Content::Uuid(_) => DataType::Uuid,
        Content::String(_) => DataType::String,
        Content::Binary(_) => DataType::Binary,
    })
}

/// Returns the value at `index` of a leaf whose type has passed [`check_typed`].
pub(super) fn content_at(leaf: &Column, index: usize) -> Result<Content<'_>> {
    let bytes = leaf.bytes_at(index);
    Ok(match *leaf.data_type() {
        DataType::Boolean => Content::Boolean(bytes == [1]),
        DataType::Int8 => Content::Int8(read(bytes)),
        DataType::Int16 => Content::Int16(read(bytes)),
        DataType::Int32 => Content::Int32(read(bytes)),
        DataType::Int64 => Content::Int64(read(bytes)),
        DataType::Float32 => Content::Float32(read(bytes)),
        DataType::Float64 => Content::Float64(read(bytes)),
        DataType::Decimal { scale, .. } => decimal(scale as u8, read(bytes))?,
        DataType::Date => Content::Date(read(bytes)),
        DataType::Time { .. } => Content::Time(read(bytes)),
        DataType::Timestamp { unit, utc } => Content::Timestamp { steps: read(bytes), unit, utc },
        DataType::Uuid => Content::Uuid(read(bytes)),
        DataType::String => Content::String(text(bytes)?),
        _ => Content::Binary(bytes),
    })
}

/// Returns an integer or a decimal as an unscaled value at the scale `wanted`. Returns `None` if
/// that would lose digits or overflow, or if `content` has another type.
fn exact_at_scale(content: Content<'_>, wanted: u32) -> Option<i128> {
    let (unscaled, scale) = match content {
        Content::Int8(value) => (value.into(), 0),
        Content::Int16(value) => (value.into(), 0),
        Content::Int32(value) => (value.into(), 0),
        Content::Int64(value) => (value.into(), 0),
        Content::Decimal { unscaled, scale } => (unscaled, scale.into()),
        _ => return None,
    };
    if scale == wanted {
        return Some(unscaled);
    }
    rescaled(unscaled, 10i128.checked_pow(wanted)?, 10i128.checked_pow(scale)?)
}

/// Returns `number * times / over` if the result is an integer and does not overflow. One of
/// `times` and `over` must be a multiple of the other.
fn rescaled(number: i128, times: i128, over: i128) -> Option<i128> {
    if times >= over {
        return number.checked_mul(times / over);
    }
    let divisor = over / times;
    (number % divisor == 0).then_some(number / divisor)
}

/// Builds a leaf column, one slot at a time.
#[derive(Debug)]
pub(crate) struct TypedBuilder {
    data_type: DataType,
    validity: Bitmap,
    /// The values, back to back. A boolean takes one byte.
    pub(super) bytes: Vec<u8>,
    /// For a string or binary column, 0 followed by the end offset of each slot.
    offsets: Vec<i32>,
}

impl TypedBuilder {
    pub(crate) fn new(data_type: DataType) -> Self {
        Self { data_type, validity: Bitmap::default(), bytes: Vec::new(), offsets: vec![0] }
    }

    pub(crate) fn data_type(&self) -> &DataType {
        &self.data_type
    }

    /// Appends `content` if the column's type can represent the value exactly, and returns whether
    /// it was appended. Integers and decimals convert to one another, and so do timestamp units.
    pub(crate) fn try_push(&mut self, content: Content<'_>) -> bool {
        let fits = self.append(content).is_some();
        if fits {
            self.end_slot(true);
        }
        fits
    }

    fn append(&mut self, content: Content<'_>) -> Option<()> {
        let mut put = |bytes: &[u8]| self.bytes.extend_from_slice(bytes);
        let integer = || exact_at_scale(content, 0);
        match (&self.data_type, content) {
            (DataType::Int8, _) => put(&i8::try_from(integer()?).ok()?.to_le_bytes()),
            (DataType::Int16, _) => put(&i16::try_from(integer()?).ok()?.to_le_bytes()),
            (DataType::Int32, _) => put(&i32::try_from(integer()?).ok()?.to_le_bytes()),
            (DataType::Int64, _) => put(&i64::try_from(integer()?).ok()?.to_le_bytes()),
            (&DataType::Decimal { precision, scale }, _) => {
                let fits = |unscaled: &i128| unscaled.unsigned_abs() < 10u128.pow(precision);
                put(&exact_at_scale(content, scale).filter(fits)?.to_le_bytes());
            }
            (
                DataType::Timestamp { unit: wanted, utc: wants_utc },
                Content::Timestamp { steps, unit, utc },
            ) if utc == *wants_utc => {
                let steps = rescaled(steps.into(), unit.nanos().into(), wanted.nanos().into())?;
                put(&i64::try_from(steps).ok()?.to_le_bytes());
            }
            (DataType::Boolean, Content::Boolean(value)) => put(&[value.into()]),
            (DataType::Float32, Content::Float32(value)) => put(&value.to_le_bytes()),
            (DataType::Float64, Content::Float64(value)) => put(&value.to_le_bytes()),
            (DataType::Date, Content::Date(days)) => put(&days.to_le_bytes()),
            (DataType::Time { .. }, Content::Time(micros)) => put(&micros.to_le_bytes()),
            (DataType::Uuid, Content::Uuid(bytes)) => put(&bytes),
            (DataType::String, Content::String(text)) => put(text.as_bytes()),
            (DataType::Binary, Content::Binary(bytes)) => put(bytes),
            _ => return None,
        }
        Some(())
    }

    pub(crate) fn push_null(&mut self) {
        let width = self.data_type.width().unwrap_or((self.data_type == DataType::Boolean).into());
        self.bytes.resize(self.bytes.len() + width, 0);
        self.end_slot(false);
    }

    /// Ends a slot, which consists of the bytes added to `bytes` since the previous slot.
    pub(super) fn end_slot(&mut self, is_valid: bool) {
        self.validity.push(is_valid);
        if self.data_type.is_variable() {
            self.offsets.push(self.bytes.len() as i32);
        }
    }

    /// Fails if the bytes exceed 2 GiB, the limit of a column's 32-bit offsets.
    pub(super) fn check_size(&self) -> Result<()> {
        let size = self.bytes.len();
        ensure!(i32::try_from(size).is_ok(), Limit, "{size} bytes are too many for one batch");
        Ok(())
    }

    pub(crate) fn finish(self) -> Result<Column> {
        self.check_size()?;
        let data = match self.data_type {
            DataType::Boolean => Data::Boolean(Bitmap::testing(&self.bytes, |byte| byte == 1)),
            DataType::String | DataType::Binary => {
                Data::Offsets { offsets: self.offsets.into(), bytes: self.bytes.into() }
            }
            _ => Data::Fixed(self.bytes.into()),
        };
        Column::new(self.data_type, self.validity.len(), Some(self.validity), data)
    }
}
