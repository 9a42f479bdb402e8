//! Casts that change no value.

use marquetry::Result;

use super::arrow_array::{Array, ArrayRef};
use super::arrow_cast::display::array_value_to_string;
use super::arrow_schema::{DataType, TimeUnit};
use super::{cast, unfit};

/// Casts a leaf's values, or fails at the first that `target` would round, cut or overflow.
pub fn cast_exactly(array: &dyn Array, target: &DataType) -> Result<ArrayRef> {
    use DataType::*;
    let source = array.data_type();
    match target {
        Dictionary(_, values) => return cast(&cast_exactly(array, values)?, target),
        RunEndEncoded(_, item)
        | List(item)
        | LargeList(item)
        | ListView(item)
        | LargeListView(item)
        | FixedSizeList(item, _) => {
            return cast(&cast_exactly(array, item.data_type())?, target);
        }
        _ if is_bytes(target) => return cast(array, target),
        _ if is_bytes(source) => return parse_exactly(array, target),
        _ => {}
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

fn is_bytes(data_type: &DataType) -> bool {
    !data_type.is_primitive() && *data_type != DataType::Boolean
}

/// Parsing rounds, so text is also parsed as the finer types of the target's kind, where it fits them.
fn parse_exactly(text: &dyn Array, target: &DataType) -> Result<ArrayRef> {
    use DataType::*;
    let parsed = cast(text, target)?;
    let instants = |zone: &Option<_>| {
        [TimeUnit::Nanosecond, TimeUnit::Microsecond]
            .map(|unit| Timestamp(unit, zone.clone()))
            .into()
    };
    let finer = match target {
        Decimal32(..) | Decimal64(..) | Decimal128(..) | Decimal256(..) => vec![Decimal256(76, 38)],
        Timestamp(_, zone) => instants(zone),
        Date32 | Date64 => instants(&None),
        Time32(_) | Time64(_) => vec![Time64(TimeUnit::Nanosecond)],
        // No float is exactly 0.1, so it is enough that it prints as the same number.
        Float16 | Float32
            if cast(&cast(&parsed, &Utf8)?, &Float64)?.to_data()
                != cast(text, &Float64)?.to_data() =>
        {
            return Err(unfit(format_args!("a number in the text does not fit {target} exactly")));
        }
        _ => Vec::new(),
    };
    for finer in finer {
        cast_exactly(&super::arrow_cast::cast(text, &finer).map_err(unfit)?, target)?;
    }
    Ok(parsed)
}
