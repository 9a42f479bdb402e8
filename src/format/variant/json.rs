//! Converts between Variant values and JSON text.

use base64::Engine;
use json_event_parser::{JsonEvent, SliceJsonParser, WriterJsonSerializer};

use super::encoder::{Container, Encoder};
use super::value::{Content, Variant, decimal};
use crate::base::error::{Error, Result};
use crate::model::column::{Decimal, Value};

/// Parses `text` and appends the value to `encoder`. Appends nothing on an error.
pub(super) fn read_json(text: &str, encoder: &mut Encoder) -> Result<()> {
    let start = encoder.out.len();
    let mut parser = SliceJsonParser::new(text.as_bytes());
    let outcome = next_event(&mut parser).and_then(|first| read(first, &mut parser, encoder));
    // Asking for one more event makes the parser reject any text after the value.
    let outcome = outcome.and_then(|()| parser.next().transpose().map(drop).map_err(not_json));
    outcome.inspect_err(|_| encoder.out.truncate(start))
}

fn next_event<'a>(parser: &mut SliceJsonParser<'a>) -> Result<JsonEvent<'a>> {
    parser.next().ok_or_else(|| not_json("it ends early"))?.map_err(not_json)
}

fn not_json(cause: impl std::fmt::Display) -> Error {
    error!(Misuse, "it is not JSON: {cause}")
}

/// Reads the value that starts with the event `first`.
fn read(first: JsonEvent<'_>, parser: &mut SliceJsonParser<'_>, out: &mut Encoder) -> Result<()> {
    match first {
        JsonEvent::Null => out.copy_valid(Content::Null),
        JsonEvent::Boolean(value) => out.copy_valid(value.into()),
        JsonEvent::Number(digits) => out.copy_valid(number(&digits)?),
        JsonEvent::String(text) => out.copy_valid(Content::String(&text)),
        JsonEvent::StartObject => out.container(Container::Object, |out| {
            // The parser checks the syntax, so any event but a key is the end of the object.
            while let JsonEvent::ObjectKey(name) = next_event(parser)? {
                out.member(Some(&name), |out| read(next_event(parser)?, parser, out))?;
            }
            Ok(())
        }),
        JsonEvent::StartArray => out.container(Container::Array, |out| {
            loop {
                match next_event(parser)? {
                    JsonEvent::EndArray => return Ok(()),
                    item => out.member(None, |out| read(item, parser, out))?,
                }
            }
        }),
        _ => Err(not_json("a value is missing")),
    }
}

/// Converts a JSON number without losing digits. An integer gets the narrowest integer type, or
/// else a decimal. Any other number becomes a double if that round-trips, or else a decimal.
fn number(digits: &str) -> Result<Content<'static>> {
    if let Ok(whole) = digits.parse::<i128>() {
        let narrowest = (whole.try_into().map(Content::Int8))
            .or_else(|_| whole.try_into().map(Content::Int16))
            .or_else(|_| whole.try_into().map(Content::Int32))
            .or_else(|_| whole.try_into().map(Content::Int64))
            .or_else(|_| decimal(0, whole));
        if narrowest.is_ok() {
            return narrowest;
        }
    }
    let double = digits.parse().ok().filter(|&double| has_digits(double, digits));
    let exact = double.map(Content::Float64).or_else(|| exact_decimal(digits));
    exact.ok_or_else(|| {
        error!(Misuse, "{digits:.60} is beyond a double, and a decimal of 38 digits")
    })
}

/// Returns a number's digits, without the sign, point, exponent, or leading and trailing zeros.
fn significant_digits(number: &str) -> String {
    let mantissa = number.split(['e', 'E']).next().unwrap_or(number);
    mantissa.replace(['-', '.'], "").trim_matches('0').to_owned()
}

/// Returns `true` if `written` has the digits of `double`, either in the shortest form or correctly
/// rounded to at most 17 digits.
fn has_digits(double: f64, written: &str) -> bool {
    // Any number of up to 15 digits round-trips through a normal double.
    if double.is_normal() && written.len() <= 15 {
        return true;
    }
    let digits = significant_digits(written);
    let places = digits.len().clamp(1, 17) - 1;
    [format!("{double:e}"), format!("{double:.places$e}")]
        .iter()
        .any(|printed| significant_digits(printed) == digits)
}

fn exact_decimal(written: &str) -> Option<Content<'static>> {
    let (mantissa, exponent) = written.split_once(['e', 'E']).unwrap_or((written, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let unscaled: i128 = format!("{whole}{fraction}").parse().ok()?;
    let scale = (fraction.len() as i64).checked_sub(exponent.parse().ok()?)?;
    let factor = 10i128.checked_pow(scale.min(0).unsigned_abs().try_into().ok()?)?;
    decimal(scale.max(0).try_into().ok()?, unscaled.checked_mul(factor)?).ok()
}

impl Variant<'_> {
    /// Formats the value as JSON. Dates, times, UUIDs and non-finite floats become strings, and
    /// binaries become base64 strings. Fails if [`Self::validate`] would.
    pub fn to_json(self) -> Result<String> {
        self.validate()?;
        self.json_of_valid()
    }

    /// Like [`Self::to_json`], for a value that has already been validated.
    pub(super) fn json_of_valid(self) -> Result<String> {
        let mut out = WriterJsonSerializer::new(Vec::new());
        write(self, &mut out)?;
        Ok(String::from_utf8_lossy(&out.finish()?).into_owned())
    }
}

fn write(value: Variant<'_>, out: &mut WriterJsonSerializer<Vec<u8>>) -> Result<()> {
    let number = |value: Value<'_>| JsonEvent::Number(value.to_string().into());
    let text = |value: Value<'_>| JsonEvent::String(value.to_string().into());
    let last = match value.content()? {
        Content::Object(object) => {
            out.serialize_event(JsonEvent::StartObject)?;
            // Not all writers sort the fields as the format requires.
            let mut fields = object.iter().collect::<Result<Vec<_>>>()?;
            fields.sort_unstable_by_key(|&(name, _)| name);
            for (name, value) in fields {
                out.serialize_event(JsonEvent::ObjectKey(name.into()))?;
                write(value, out)?;
            }
            JsonEvent::EndObject
        }
        Content::Array(array) => {
            out.serialize_event(JsonEvent::StartArray)?;
            array.iter().try_for_each(|item| write(item?, out))?;
            JsonEvent::EndArray
        }
        Content::Null => JsonEvent::Null,
        Content::Boolean(value) => JsonEvent::Boolean(value),
        Content::Int8(value) => number(Value::Int(value.into())),
        Content::Int16(value) => number(Value::Int(value.into())),
        Content::Int32(value) => number(Value::Int(value.into())),
        Content::Int64(value) => number(Value::Int(value)),
        Content::Float32(value) if value.is_finite() => number(Value::Float32(value)),
        Content::Float32(value) => text(Value::Float32(value)),
        Content::Float64(value) if value.is_finite() => number(Value::Float64(value)),
        Content::Float64(value) => text(Value::Float64(value)),
        Content::Decimal { unscaled, scale } => {
            number(Value::Decimal(Decimal::new(&unscaled.to_le_bytes(), scale.into())))
        }
        Content::Date(days) => text(Value::Date(days)),
        Content::Time(micros) => text(Value::Time { nanos: i128::from(micros) * 1000, utc: false }),
        Content::Timestamp { steps, unit, utc } => {
            text(Value::Timestamp { nanos: i128::from(steps) * i128::from(unit.nanos()), utc })
        }
        Content::Uuid(bytes) => text(Value::Uuid(bytes)),
        Content::String(string) => JsonEvent::String(string.into()),
        Content::Binary(bytes) => {
            JsonEvent::String(base64::engine::general_purpose::STANDARD.encode(bytes).into())
        }
    };
    Ok(out.serialize_event(last)?)
}
