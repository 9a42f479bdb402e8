//! Converts a leaf's values to a wider type.

use super::{Column, Data};
use crate::base::error::Result;
use crate::base::types::{Buffer, BufferMut, Bytes, F16, PhysicalType};
use crate::model::schema::{DataType, Promotion};

impl Column {
    /// Converts a leaf's values to `target`, as a scan with a [`Target`](crate::evolution::Target)
    /// would.
    ///
    /// Every promotion preserves order, so a promoted min or max is still a valid bound. But a
    /// bound can fail to convert even though every value would, such as bytes that were truncated
    /// in the middle of a UTF-8 character.
    ///
    /// # Errors
    ///
    /// `Misuse` unless the column's type [promotes to](DataType::promotes_to) `target`.
    /// `Unsupported` if the type does, but a value does not fit.
    pub fn promote(&self, target: &DataType) -> Result<Self> {
        let found = &self.data_type;
        ensure!(found.promotes_to(target), Misuse, "{found} cannot be read as {target}");
        self.convert_to(target)
    }

    /// As [`Self::promote`], for any of the conversions of [`DataType::conversion_to`].
    pub(crate) fn convert_to(&self, target: &DataType) -> Result<Self> {
        if self.data_type == DataType::Null {
            return Self::try_nulls(target.clone(), self.len);
        }
        let Some(promotion) = self.data_type.conversion_to(target) else {
            bail!(Misuse, "{} cannot be read as {target}", self.data_type);
        };
        let flat = self.clone().without_keys()?;
        let data = match promotion {
            Promotion::Relabel if *target == DataType::String => {
                let not_text = |_| error!(Unsupported, "bytes that are not UTF-8 cannot be text");
                return flat.with_type(DataType::String).map_err(not_text);
            }
            Promotion::Relabel => flat.data,
            Promotion::Rescale { factor, divisor } => {
                Data::Fixed(flat.rescaled(factor, divisor, target)?)
            }
            Promotion::ToBigDecimal => {
                let digits = flat.to_stored(PhysicalType::ByteArray)?.data;
                Self::from_stored(target, PhysicalType::ByteArray, self.len, digits)?.data
            }
            Promotion::ToFloat if *target == DataType::Float64 => {
                Data::Fixed(flat.floats().into_bytes())
            }
            Promotion::ToFloat => {
                Data::Fixed(each(&flat.floats(), |value| value as f32).into_bytes())
            }
        };
        Ok(Self::from_parts(target.clone(), self.len, self.validity.clone(), data))
    }

    /// Multiplies each value by `factor` and divides by `divisor`. Fails if a non-null result is
    /// inexact or overflows.
    fn rescaled(&self, factor: i128, divisor: i128, target: &DataType) -> Result<Bytes> {
        // A fast path for the most common promotion, which cannot fail.
        if self.data_type == DataType::Int32 && *target == DataType::Int64 {
            return Ok(each(self.fixed::<i32>(), i64::from).into_bytes());
        }
        let width = target.width().unwrap_or(16);
        let fits = |&scaled: &i128| match target {
            DataType::Time { .. } | DataType::Date if width == 4 => i32::try_from(scaled).is_ok(),
            DataType::Time { .. } | DataType::Timestamp { .. } => i64::try_from(scaled).is_ok(),
            _ => true,
        };
        let mut out = BufferMut::<u8>::with_len(self.len * width);
        let slots = out.chunks_exact_mut(width);
        for (index, (&count, slot)) in self.integers().iter().zip(slots).enumerate() {
            let scaled = count.checked_mul(factor).filter(|scaled| scaled % divisor == 0);
            let scaled = scaled.map(|scaled| scaled / divisor).filter(fits);
            if scaled.is_none() && self.is_valid(index) {
                bail!(Unsupported, "{} does not fit {target}", self.value(index));
            }
            slot.copy_from_slice(&scaled.unwrap_or(0).to_le_bytes()[..width]);
        }
        Ok(out.into_bytes())
    }

    /// Widens the slots of a flat leaf to `i128`. The slots must be integers of up to 16 bytes.
    pub(crate) fn integers(&self) -> Buffer<i128> {
        match (self.data_type.width(), self.data_type.is_unsigned()) {
            (Some(1), false) => each(self.fixed::<i8>(), i128::from),
            (Some(2), false) => each(self.fixed::<i16>(), i128::from),
            (Some(4), false) => each(self.fixed::<i32>(), i128::from),
            (Some(8), false) => each(self.fixed::<i64>(), i128::from),
            (Some(1), true) => each(self.fixed::<u8>(), i128::from),
            (Some(2), true) => each(self.fixed::<u16>(), i128::from),
            (Some(4), true) => each(self.fixed::<u32>(), i128::from),
            (Some(8), true) => each(self.fixed::<u64>(), i128::from),
            _ => each(self.fixed::<i128>(), |value| value),
        }
    }

    /// Converts each slot of a flat leaf of floats or integers to the nearest `f64`.
    pub(crate) fn floats(&self) -> Buffer<f64> {
        match self.data_type {
            DataType::Float16 => each(self.fixed::<F16>(), |value| value.to_f32().into()),
            DataType::Float32 => each(self.fixed::<f32>(), f64::from),
            DataType::Float64 => each(self.fixed::<f64>(), |value| value),
            _ => each(&self.integers(), |value| value as f64),
        }
    }
}

fn each<S: Copy, T: bytemuck::Pod + Send>(values: &[S], change: impl Fn(S) -> T) -> Buffer<T> {
    let mut out = BufferMut::with_len(values.len());
    for (slot, &value) in out.iter_mut().zip(values) {
        *slot = change(value);
    }
    out.freeze()
}
