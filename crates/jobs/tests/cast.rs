//! Casts are exact, or refused.

use marquetry::Column;
use marquetry::schema::{DataType, DataType::*, TimeUnit::*};
use marquetry_jobs::cast::cast;

/// Casts `text` to `source` and then to `target`, beside a null.
fn through(text: &str, source: &DataType, target: &DataType) -> Option<std::string::String> {
    let column = cast(&Column::from_options([None, Some(text)]).unwrap(), source).unwrap();
    let result = cast(&column, target).ok()?;
    assert!(result.data_type() == target && !result.is_valid(0));
    Some(result.value(1).to_string())
}

#[test]
fn a_value_stays_the_same_or_is_refused() {
    let cents = Decimal { precision: 5, scale: 2 };
    let local = |unit| Timestamp { unit, utc: false };
    let utc = |unit| Timestamp { unit, utc: true };
    for (text, source, target, expected) in [
        ("-128", Int64, Int8, Some("-128")),
        ("128", Int64, Int8, None),
        ("-1", Int8, UInt64, None),
        ("18446744073709551615", UInt64, Int64, None),
        ("9007199254740992", Int64, Float64, Some("9007199254740992.0")),
        ("9223372036854775807", Int64, Float64, None),
        ("16777217", Int32, Float32, None),
        ("9223372036854775808", Float64, UInt64, Some("9223372036854775808")),
        ("1.5", Float64, Int64, None),
        ("NaN", Float64, Int64, None),
        ("inf", Float64, cents.clone(), None),
        ("NaN", Float64, Float32, Some("NaN")),
        ("0.1", Float64, Float32, None),
        ("1e300", Float64, Float32, None),
        ("-0.1", Float32, cents.clone(), Some("-0.10")),
        ("0.125", Float64, cents.clone(), None),
        ("1000", Int16, cents.clone(), None),
        ("12.00", cents.clone(), Int8, Some("12")),
        ("0.10", cents.clone(), Float64, Some("0.1")),
        ("1.25", cents.clone(), Decimal { precision: 9, scale: 1 }, None),
        ("1", Int8, Boolean, Some("true")),
        ("2", Int8, Boolean, None),
        ("-1.5e1", String, cents, Some("-15.00")),
        ("1e3", String, Int16, Some("1000")),
        ("", String, Int16, None),
        ("0.1", String, Float32, Some("0.1")),
        ("0.123456789", String, Float32, None),
        ("1e-400", String, Float64, None),
        ("5.684341886080802e-14", String, Float64, Some("5.684341886080802e-14")),
        (
            "1969-12-31 23:59:59.999999",
            local(Nanos),
            local(Micros),
            Some("1969-12-31T23:59:59.999999"),
        ),
        ("1969-12-31 23:59:59.999999", local(Nanos), local(Millis), None),
        ("9999-12-31", local(Micros), local(Nanos), None),
        ("1969-12-31", local(Micros), Date, Some("1969-12-31")),
        ("1969-12-31 01:00", local(Micros), Date, None),
        ("2024-01-02 03:00+01:00", utc(Nanos), utc(Millis), Some("2024-01-02T02:00:00Z")),
        ("2024-01-02 03:00Z", utc(Nanos), local(Nanos), None),
        ("2024-01-02 03:00+01:00", String, local(Micros), None),
        ("+12024-01-02", String, Date, Some("+12024-01-02")),
        (
            "01:02:03.004",
            Time { unit: Nanos, utc: false },
            Time { unit: Millis, utc: false },
            Some("01:02:03.004"),
        ),
        ("1", Int64, local(Micros), None),
        (
            "00112233-4455-6677-8899-AABBCCDDEEFF",
            Uuid,
            String,
            Some("00112233-4455-6677-8899-aabbccddeeff"),
        ),
    ] {
        assert_eq!(
            through(text, &source, &target).as_deref(),
            expected,
            "{text} from {source} to {target}"
        );
    }
}
