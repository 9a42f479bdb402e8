//! Tests all the values of a column against a set of accepted values.

use std::ops::Range;

use super::accepted::{Accepted, Lookup};
use super::value_set::Cut;
use crate::base::types::{Bitmap, View, Views};
use crate::model::column::{Column, Data};
use crate::model::ordering::{Key, float_key};
use crate::model::schema::DataType;

/// For up to this many ranges or strings, one vectorized pass for each is faster than a lookup for
/// each value.
const FEW: usize = 8;

/// Returns a bit for each slot of a flat column, set if the value is accepted. The bits of null
/// slots are unspecified.
pub(super) fn accepted_in(column: &Column, accepted: &Accepted) -> Bitmap {
    let data_type = column.data_type();
    let set = accepted.set();
    macro_rules! integers {
        ($key:ty) => {
            integers!($key, |value: $key| value)
        };
        ($key:ty, $to_key:expr) => {
            if set.ranges().len() > FEW {
                look_up(column.fixed(), $to_key, accepted.lookup(data_type))
            } else {
                let ranges = set.integer_ranges(<$key>::MIN.into(), <$key>::MAX.into());
                let ranges = ranges.map(|(low, high)| (low as $key, high as $key));
                within(column.fixed(), $to_key, ranges)
            }
        };
    }
    match (data_type, set.ranges()) {
        (_, []) => Bitmap::filled(false, column.len()),
        (_, [Range { start: Cut::Start, end: Cut::End }]) => Bitmap::filled(true, column.len()),
        _ if data_type.is_ordered_as_bytes() => strings_in(column, accepted),
        _ if let Data::Boolean(bits) = column.data() => match set.integer_ranges(0, 1).next() {
            Some((low, high)) if low == high => negate_if(low == 0, bits.clone()),
            both => Bitmap::filled(both.is_some(), column.len()),
        },
        (DataType::Float16, _) => integers!(i64, |bits: i16| float_key::<16>(bits.into())),
        (DataType::Float32, _) => integers!(i32, |bits: i32| float_key::<32>(bits.into()) as i32),
        (DataType::Float64, _) => integers!(i64, float_key::<64>),
        _ => match (data_type.width(), data_type.is_unsigned()) {
            (Some(1), false) => integers!(i8),
            (Some(2), false) => integers!(i16),
            (Some(4), false) => integers!(i32),
            (Some(8), false) => integers!(i64),
            (Some(16), _) => integers!(i128),
            (Some(1), true) => integers!(u8),
            (Some(2), true) => integers!(u16),
            (Some(4), true) => integers!(u32),
            (Some(8), true) => integers!(u64),
            _ => each(column, |slot| set.overlaps(column.key(slot), column.key(slot))),
        },
    }
}

fn each(column: &Column, passes: impl FnMut(usize) -> bool) -> Bitmap {
    Bitmap::filled(true, column.len()).retain(passes)
}

fn any_of(len: usize, parts: impl Iterator<Item = Bitmap>) -> Bitmap {
    let either = |mut passed: Bitmap, more: Bitmap| {
        passed |= &more;
        passed
    };
    parts.reduce(either).unwrap_or_else(|| Bitmap::filled(false, len))
}

fn negate_if(negated: bool, passed: Bitmap) -> Bitmap {
    if negated { !passed } else { passed }
}

/// Marks the `values` whose sort key is in one of a few inclusive `ranges`.
fn within<T: Copy, K: Copy + Ord>(
    values: &[T],
    key: impl Fn(T) -> K,
    ranges: impl Iterator<Item = (K, K)>,
) -> Bitmap {
    // Unlike `&&`, `&` does not branch, so the loop can be vectorized.
    let in_range =
        |(low, high)| Bitmap::testing(values, |value| (low <= key(value)) & (key(value) <= high));
    any_of(values.len(), ranges.map(in_range))
}

fn look_up<T: Copy, K: Into<i128>>(values: &[T], key: impl Fn(T) -> K, lookup: &Lookup) -> Bitmap {
    let key = |value| key(value).into();
    match lookup {
        Lookup::Integers { keys, negated } => {
            let candidates = Bitmap::testing(values, |value| keys.may_contain(key(value)));
            negate_if(*negated, candidates.retain(|slot| keys.contains(key(values[slot]))))
        }
        Lookup::Ranges(ranges) => {
            let holds = |key: i128| {
                let first_to_reach = ranges.partition_point(|&(_, high)| high < key);
                ranges.get(first_to_reach).is_some_and(|&(low, _)| low <= key)
            };
            values.iter().map(|&value| holds(key(value))).collect()
        }
        Lookup::Bytes { negated, .. } => Bitmap::filled(*negated, values.len()),
    }
}

fn strings_in(column: &Column, accepted: &Accepted) -> Bitmap {
    let set = accepted.set();
    // A view has the first bytes in a fixed place, whatever the width.
    let views;
    let data = match (column.data(), column.data_type().width()) {
        (Data::Fixed(bytes), Some(width)) if bytes.len() <= i32::MAX as usize => {
            views = Data::Views(Views::of_fixed(bytes.clone(), width, column.len()));
            &views
        }
        (data, _) => data,
    };
    match (data, accepted.lookup(column.data_type())) {
        (Data::Views(strings), Lookup::Bytes { keys, negated }) if keys.len() <= FEW => {
            let equal = keys.iter().map(|key| equal_to(strings, key));
            negate_if(*negated, any_of(strings.len(), equal))
        }
        (_, Lookup::Bytes { keys, negated }) => {
            each(column, |slot| keys.contains(column.bytes_at(slot)) != *negated)
        }
        (Data::Views(strings), _) if set.ranges().len() <= FEW => {
            let in_range = |range: &Range<Cut>| {
                let mut passed = after_cut(strings, &range.start);
                passed &= &!after_cut(strings, &range.end);
                passed
            };
            any_of(strings.len(), set.ranges().iter().map(in_range))
        }
        _ => each(column, |slot| set.contains_bytes(column.bytes_at(slot))),
    }
}

/// Marks the `strings` that equal `key`. A view holds all of a short string, and the length and
/// first four bytes of a long one. That decides nearly every comparison without reading the page.
fn equal_to(strings: &Views, key: &[u8]) -> Bitmap {
    let [head, tail] = View::new(key, 0, 0, key.len()).words();
    if key.len() <= View::INLINE {
        let is_equal = |view: View| (view.words()[0] == head) & (view.words()[1] == tail);
        return Bitmap::testing(&strings.views, is_equal);
    }
    let alike = Bitmap::testing(&strings.views, |view| view.words()[0] == head);
    alike.retain(|slot| strings[slot] == *key)
}

/// Marks the `strings` that sort after `cut`.
fn after_cut(strings: &Views, cut: &Cut) -> Bitmap {
    let Cut::Before(Key::Bytes(key)) = cut else {
        return Bitmap::filled(*cut == Cut::Start, strings.len());
    };
    // The first four bytes and the length, capped at five, decide the order. The only ties between
    // unequal strings are those that share the four bytes and are both longer.
    let rank = |view: View| u64::from(view.prefix()) << 32 | view.len().min(5) as u64;
    let wanted = rank(View::new(key, 0, 0, key.len()));
    let mut passed = Bitmap::testing(&strings.views, |view| rank(view) >= wanted);
    if key.len() > 4 {
        let ties = Bitmap::testing(&strings.views, |view| rank(view) == wanted);
        passed &= &!ties.retain(|slot| strings[slot] < **key);
    }
    passed
}
