//! The values of options.

use marquetry::schema::{ColumnPath, DataType, TimeUnit};

use crate::failure::{Failure, Outcome};

pub(super) fn parse_row(text: &str) -> Result<u64, &'static str> {
    text.trim().parse().map_err(|_| "a row's number is a whole number from 0")
}

pub(super) fn parse_size(text: &str) -> Result<u64, &'static str> {
    match text.trim().parse::<bytesize::ByteSize>() {
        Ok(size) if size.0 > 0 => Ok(size.0),
        _ => Err("a size is a number above 0, perhaps with KiB, MiB or GiB"),
    }
}

pub(super) fn parse_entry<'a>(text: &'a str) -> Result<(String, String), &'static str> {
    // Spaces on both sides of the sign are those of `key = value`.
    let spaced = |(key, value): (&'a str, &'a str)| {
        (key.trim(), if key.ends_with(' ') { value.trim_start() } else { value })
    };
    match text.split_once('=').map(spaced) {
        Some(("ARROW:schema", _)) => Err("readers decode that key, so it can only be removed"),
        Some((key, value)) if !key.is_empty() => Ok((key.to_owned(), value.to_owned())),
        _ => Err("it takes a key, then =, then a value"),
    }
}

/// Splits a list at the commas that are outside double quotes and the brackets of a type.
pub fn split_list(list: &str) -> impl Iterator<Item = &str> {
    let mut quoted = false;
    let mut is_in_brackets = false;
    let is_separator = move |c| {
        quoted ^= c == '"';
        is_in_brackets = !quoted && (c == '(' || is_in_brackets && c != ')');
        c == ',' && !quoted && !is_in_brackets
    };
    // A list that comes from a file may start with a byte order mark.
    list.trim_start_matches('\u{feff}').split(is_separator).map(str::trim)
}

/// A column as a person types it.
pub fn typed_path(text: &str) -> ColumnPath {
    ColumnPath::from(text).ignoring_case()
}

pub fn split_paths(list: &str) -> Outcome<Vec<ColumnPath>> {
    if split_list(list).any(str::is_empty) {
        return Err(Failure::usage(format_args!(
            "{list:?} has an empty name, or a comma too many"
        )));
    }
    Ok(split_list(list).map(typed_path).collect())
}

pub(super) fn parse_delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"\\t" => Ok(b'\t'),
        _ if text.eq_ignore_ascii_case("tab") => Ok(b'\t'),
        &[byte] if !b"\"\r\n".contains(&byte) => Ok(byte),
        _ => Err("it takes one ASCII character, or \"tab\""),
    }
}

pub(super) fn parse_decimal_mark(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        &[mark @ (b'.' | b',')] => Ok(mark),
        _ => Err("it takes . or ,"),
    }
}

pub(super) fn parse_encoding(name: &str) -> Result<&'static encoding_rs::Encoding, &'static str> {
    encoding_rs::Encoding::for_label_no_replacement(name.as_bytes())
        .ok_or("it takes a name such as utf-8, utf-16le, windows-1252 or shift_jis")
}

/// Splits at the first `=` outside double quotes.
fn split_assignment(text: &str) -> Option<(ColumnPath, &str)> {
    let mut quoted = false;
    let (path, value) = text.split_once(|c| {
        quoted ^= c == '"';
        c == '=' && !quoted
    })?;
    let value = value.trim();
    (!path.trim().is_empty() && !value.is_empty()).then(|| (typed_path(path.trim()), value))
}

pub(super) fn parse_rename(text: &str) -> Result<(ColumnPath, String), &'static str> {
    let (path, name) =
        split_assignment(text).ok_or("it takes a column, then =, then its new name")?;
    match name.strip_prefix('"').and_then(|name| name.strip_suffix('"')) {
        Some(quoted) => Ok((path, quoted.replace("\"\"", "\""))),
        None if name.contains('=') => Err("it takes one column; repeat --rename for others"),
        None => Ok((path, name.to_owned())),
    }
}

pub fn parse_cast(text: &str) -> Result<(ColumnPath, DataType), &'static str> {
    let (path, name) = split_assignment(text).ok_or("it takes a column, then =, then a type")?;
    if name.contains('=') {
        return Err("it takes one column; repeat the option for others");
    }
    let known = "the types are boolean, int8 to int64, uint8 to uint64, float16 to float64, \
        decimal(9,2) of up to 38 digits, string, binary, uuid, date, time(UNIT), timestamp(UNIT) and \
        timestamp(UNIT,utc), where UNIT is ms, us or ns";
    Ok((path, parse_type(&name.to_lowercase()).ok_or(known)?))
}

/// Takes the names that `summary` prints, and the short ones of Arrow.
fn parse_type(text: &str) -> Option<DataType> {
    use DataType::*;
    let words =
        text.split(['(', ')', '[', ']', ',']).map(str::trim).filter(|word| !word.is_empty());
    let unit = |word| match word {
        "ms" | "millis" => Some(TimeUnit::Millis),
        "us" | "µs" | "micros" => Some(TimeUnit::Micros),
        "ns" | "nanos" => Some(TimeUnit::Nanos),
        _ => None,
    };
    Some(match Vec::from_iter(words)[..] {
        ["bool"] => Boolean,
        ["double"] => Float64,
        ["text" | "utf8"] => String,
        [name] => {
            let integers = [Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64];
            let others = [Boolean, Float16, Float32, Float64, String, Binary, Uuid, Date];
            integers.into_iter().chain(others).find(|known| known.to_string() == name)?
        }
        ["decimal", precision, scale] => {
            let precision = precision.parse().ok().filter(|digits| (1..=38).contains(digits))?;
            Decimal { precision, scale: scale.parse().ok().filter(|&scale| scale <= precision)? }
        }
        ["time", word] => Time { unit: unit(word)?, utc: false },
        ["timestamp", word] => Timestamp { unit: unit(word)?, utc: false },
        ["timestamp", word, "utc"] => Timestamp { unit: unit(word)?, utc: true },
        _ => return None,
    })
}
