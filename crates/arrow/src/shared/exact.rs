//! Casts that change no value.

use marquetry::Result;

use super::arrow_array::{Array, ArrayRef};
use super::arrow_cast::display::array_value_to_string;
use super::arrow_schema::{DataType, TimeUnit};
use super::{cast, unfit};

/// Casts a leaf's values, or fails at the first that `target` would round, cut or overflow.
pub fn cast_exactly(array: &dyn Array, target: &DataType) -> Result<ArrayRef> {
    let source = array.data_type();
    let is_bytes =
        |data_type: &DataType| !data_type.is_primitive() && *data_type != DataType::Boolean;
    if is_bytes(target) {
        return cast(array, target);
    }
    if is_bytes(source) {
        // Parsing rounds, so text goes by way of the finest type of the target's kind.
        return match finest(target).and_then(|finest| cast(array, &finest).ok()) {
            Some(parsed) => cast_exactly(&parsed, target),
            None => cast(array, target),
        };
    }
    let converted = cast(array, target)?;
    let restored = cast(&converted, source)?;
    if restored.to_data() != array.to_data() {
        for slot in 0..array.len() {
            // As text, the NaNs are all one.
            let before = array_value_to_string(array, slot).map_err(unfit)?;
            let after = array_value_to_string(&restored, slot).map_err(unfit)?;
            if before != after && before != "-0.0" {
                return Err(unfit(format_args!("{before} does not fit {target} exactly")));
            }
        }
    }
    Ok(converted)
}

fn finest(data_type: &DataType) -> Option<DataType> {
    use DataType::*;
    Some(match data_type {
        Decimal32(..) | Decimal64(..) | Decimal128(..) | Decimal256(..) => Decimal256(76, 38),
        Timestamp(_, zone) => Timestamp(TimeUnit::Nanosecond, zone.clone()),
        Date32 | Date64 => Timestamp(TimeUnit::Microsecond, None),
        Time32(_) | Time64(_) => Time64(TimeUnit::Nanosecond),
        _ => return None,
    })
}
