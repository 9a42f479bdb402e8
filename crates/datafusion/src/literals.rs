//! From a constant that a leaf's cast values are compared with, to literals for the stored values.

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::ScalarValue;
use datafusion::physical_expr::expressions::CastExpr;
use marquetry::predicate::Literal;
use marquetry::schema::{self, DataType as Stored};
use marquetry_arrow::v59::from_arrow;

use crate::casts::is_wide_timestamp;
use crate::schemas::plain;

const DAY_MILLIS: f64 = 86_400_000.0;

/// The stored values that the casts may turn into a given constant.
pub enum Preimage {
    /// The casts change no value, so it is this one.
    Exact(Literal),
    /// The casts round, so they lie between these two.
    Between(Literal, Literal),
}

/// How far casts may move a value: by `absolute`, plus `relative` times its size. Times count in
/// milliseconds.
#[derive(Clone, Copy, Default, PartialEq)]
struct Margin {
    absolute: f64,
    relative: f64,
}

/// The casts from a leaf's stored type to the type that the engine compares.
pub struct Conversion<'a> {
    stored: &'a Stored,
    types: &'a [DataType],
    margin: Margin,
}

impl<'a> Conversion<'a> {
    /// `types` are the one that the leaf is read as, and the result of each cast. `None` if a cast
    /// does not keep the order of values.
    pub fn new(stored: &'a Stored, types: &'a [DataType]) -> Option<Self> {
        let mut margin = match types.first()? {
            DataType::Timestamp(unit, _) if is_wide_timestamp(stored) => {
                Margin::of_rounding(TimeUnit::Nanosecond, *unit)
            }
            _ => Margin::default(),
        };
        for cast in types.windows(2) {
            let Margin { absolute, relative } = Margin::of_cast(plain(&cast[0]), plain(&cast[1]))?;
            margin.absolute += absolute;
            margin.relative += relative;
        }
        Some(Self { stored, types, margin })
    }

    /// Whether a value is the same after the casts, unless one fails.
    pub fn keeps_values(&self) -> bool {
        self.margin == Margin::default()
    }

    /// Whether a comparison of the stored values keeps just the rows that the engine's would. Bytes
    /// that are declared as text are compared without a check of their UTF-8.
    /// The engine may tell the zeros apart, and puts a NaN with a sign below all else.
    pub fn is_exact(&self) -> bool {
        let cannot_fail = |cast: &[DataType]| {
            let [from, to] = [&cast[0], &cast[1]].map(plain);
            is_bytes(from) || CastExpr::check_bigger_cast(to, from)
        };
        self.keeps_values() && !self.has_floats() && self.types.windows(2).all(cannot_fail)
    }

    pub fn has_floats(&self) -> bool {
        self.types.iter().any(|data_type| plain(data_type).is_floating())
    }

    pub fn preimage(&self, value: &ScalarValue) -> Option<Preimage> {
        let is_nan = self.has_floats() && value.to_string() == "NaN";
        if is_nan || matches!(plain(&self.types[0]), DataType::Interval(_)) {
            return None;
        }
        if self.keeps_values() {
            return self.as_stored(value).or_else(|| by_value(value)).map(Preimage::Exact);
        }
        let is_time = value.data_type().is_temporal();
        let number = if is_time { millis_of(value)? } else { number_of(value)? };
        // The last term covers the rounding of this very sum.
        let margin =
            self.margin.absolute + number.abs() * (self.margin.relative + 8.0 * f64::EPSILON);
        let [least, greatest] = [number - margin, number + margin];
        let instant = |millis: f64| Literal::timestamp(millis as i64, schema::TimeUnit::Millis);
        (number.abs() < 1e300 && (!is_time || number.abs() < 1e18)).then(|| match is_time {
            true => Preimage::Between(instant(least.floor()), instant(greatest.ceil())),
            false => Preimage::Between(least.into(), greatest.into()),
        })
    }

    /// `None` if the leaf's type cannot hold `value`.
    fn as_stored(&self, value: &ScalarValue) -> Option<Literal> {
        let mut value = value.clone();
        for cast in self.types.windows(2).rev() {
            let before = value.cast_to(&cast[0]).ok()?;
            if before.cast_to(&value.data_type()).ok()? != value {
                return None;
            }
            value = before;
        }
        Some(from_arrow(&value.to_array().ok()?, self.stored).ok()?.value(0).into())
    }
}

impl Margin {
    fn absolute(absolute: f64) -> Self {
        Self { absolute, relative: 0.0 }
    }

    fn of_rounding(from: TimeUnit, to: TimeUnit) -> Self {
        Self::absolute(if millis_in(to) > millis_in(from) { millis_in(to) } else { 0.0 })
    }

    fn of_cast(from: &DataType, to: &DataType) -> Option<Self> {
        use DataType::*;
        let shift = |zone: &Option<_>| match zone.as_deref() {
            None | Some("UTC" | "+00:00") => 0.0,
            Some(_) => DAY_MILLIS,
        };
        let of_floats =
            |epsilon: f64| Self { absolute: f32::MIN_POSITIVE.into(), relative: 4.0 * epsilon };
        Some(match (from, to) {
            _ if from == to || is_bytes(from) && is_bytes(to) => Self::default(),
            (Int32, Date32) | (Int64, Timestamp(_, None)) | (Date32, Date64) => Self::default(),
            (Timestamp(from, from_zone), Timestamp(to, to_zone)) => {
                // A local time is moved into the zone. One that has a zone is only labelled anew.
                let shift = if from_zone.is_none() { shift(to_zone) } else { 0.0 };
                Self::absolute(Self::of_rounding(*from, *to).absolute + shift)
            }
            (Date32, Timestamp(_, zone)) => Self::absolute(shift(zone)),
            (Timestamp(_, zone), Date32) => Self::absolute(DAY_MILLIS + shift(zone)),
            (Date64, Date32) => Self::absolute(DAY_MILLIS),
            (Float16 | Float32, Float64) => of_floats(f64::EPSILON),
            (Float32 | Float64, _) => {
                Self { absolute: 10f64.powi(-scale_of(to)?), ..of_floats(f32::EPSILON.into()) }
            }
            (_, Float32) => scale_of(from).and(Some(of_floats(f32::EPSILON.into())))?,
            (_, Float64) => scale_of(from).and(Some(of_floats(f64::EPSILON)))?,
            _ if scale_of(to)? < scale_of(from)? => Self::absolute(10f64.powi(-scale_of(to)?)),
            _ => Self::default(),
        })
    }
}

fn is_bytes(data_type: &DataType) -> bool {
    use DataType::*;
    data_type.is_string() || matches!(data_type, Binary | LargeBinary | BinaryView)
}

/// The digits after the point, for an integer or a decimal.
fn scale_of(data_type: &DataType) -> Option<i32> {
    use DataType::*;
    match data_type {
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale) => {
            Some((*scale).into())
        }
        other => other.is_integer().then_some(0),
    }
}

fn millis_in(unit: TimeUnit) -> f64 {
    match unit {
        TimeUnit::Second => 1e3,
        TimeUnit::Millisecond => 1.0,
        TimeUnit::Microsecond => 1e-3,
        TimeUnit::Nanosecond => 1e-6,
    }
}

fn number_of(value: &ScalarValue) -> Option<f64> {
    value.cast_to(&DataType::Float64).ok()?.try_into().ok()
}

fn millis_of(value: &ScalarValue) -> Option<f64> {
    let step = match value.data_type() {
        DataType::Timestamp(unit, _) => millis_in(unit),
        DataType::Date32 => DAY_MILLIS,
        DataType::Date64 => 1.0,
        _ => return None,
    };
    Some(number_of(&value.cast_to(&DataType::Int64).ok()?)? * step)
}

/// For a value that the leaf's type cannot hold, such as 2.5 for integers. A filter compares it exactly.
fn by_value(value: &ScalarValue) -> Option<Literal> {
    use schema::TimeUnit::*;
    match *value {
        ScalarValue::TimestampSecond(steps, _) => {
            Some(Literal::timestamp(steps?.checked_mul(1000)?, Millis))
        }
        ScalarValue::TimestampMillisecond(steps, _) => Some(Literal::timestamp(steps?, Millis)),
        ScalarValue::TimestampMicrosecond(steps, _) => Some(Literal::timestamp(steps?, Micros)),
        ScalarValue::TimestampNanosecond(steps, _) => Some(Literal::timestamp(steps?, Nanos)),
        ScalarValue::Decimal128(digits, _, scale) => {
            Some(Literal::decimal(digits?, scale.try_into().ok()?))
        }
        _ if value.data_type().is_integer() => {
            by_value(&value.cast_to(&DataType::Decimal128(20, 0)).ok()?)
        }
        _ => None,
    }
}
