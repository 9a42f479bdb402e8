//! Formats and parses ISO 8601 dates and times in the proleptic Gregorian calendar, for any year.
//! Date crates cover far fewer years than a 64-bit count of milliseconds can reach.

use std::fmt;

/// Nanoseconds in a day.
pub(crate) const DAY: i128 = 86_400 * SECOND;
const SECOND: i128 = 1_000_000_000;

fn is_leap(year: i128) -> bool {
    year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)
}

fn month_lengths(year: i128) -> [i128; 12] {
    [31, 28 + i128::from(is_leap(year)), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]
}

/// Returns the number of days from 1970-01-01 to the start of `year`.
fn new_year(year: i128) -> i128 {
    let leap_days = |year: i128| year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
    (year - 1970) * 365 + leap_days(year - 1) - leap_days(1969)
}

pub(super) fn write_date(days: i128, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    // 400 years have 146,097 days. Start from an estimate that is never too early, and step back.
    let mut year = 1971 + (days * 400).div_euclid(146_097);
    while new_year(year) > days {
        year -= 1;
    }
    let mut month = 0;
    let mut day = days - new_year(year);
    let lengths = month_lengths(year);
    while day >= lengths[month] {
        day -= lengths[month];
        month += 1;
    }
    let month = month + 1;
    let day = day + 1;
    match year {
        0..=9999 => write!(f, "{year:04}-{month:02}-{day:02}"),
        _ => write!(f, "{year:+05}-{month:02}-{day:02}"),
    }
}

pub(super) fn write_time(nanos: i128, utc: bool, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let sign = if nanos < 0 { "-" } else { "" };
    let seconds = nanos.abs() / SECOND;
    let fraction = nanos.abs() % SECOND;
    write!(f, "{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)?;
    match fraction {
        0 => {}
        _ if fraction % 1_000_000 == 0 => write!(f, ".{:03}", fraction / 1_000_000)?,
        _ if fraction % 1_000 == 0 => write!(f, ".{:06}", fraction / 1_000)?,
        _ => write!(f, ".{fraction:09}")?,
    }
    f.write_str(if utc { "Z" } else { "" })
}

/// Parses `text` if it is all ASCII digits and has one of the allowed `lengths`.
fn digits(text: &str, lengths: std::ops::RangeInclusive<usize>) -> Option<i128> {
    (lengths.contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit()))
        .then(|| text.parse().ok())?
}

/// Parses a date with an optional time and UTC offset, as nanoseconds since 1970.
pub(crate) fn parse_timestamp(text: &str) -> Option<i128> {
    let (date, time) = text.split_once(['T', 't', ' ']).unwrap_or((text, "00:00"));
    let mut parts = date.strip_prefix(['+', '-']).unwrap_or(date).splitn(3, '-');
    let year = digits(parts.next()?, 4..=12)? * if date.starts_with('-') { -1 } else { 1 };
    let month = digits(parts.next()?, 1..=2)? as usize;
    let day = digits(parts.next()?, 1..=2)?;
    let lengths = month_lengths(year);
    let (length, before) = lengths.get(..month)?.split_last()?;
    (1..=*length).contains(&day).then_some(
        (new_year(year) + before.iter().sum::<i128>() + day - 1) * DAY + parse_time(time.trim())?,
    )
}

/// Parses `HH:MM[:SS[.fff]]` as nanoseconds since midnight. A trailing UTC offset is subtracted.
pub(crate) fn parse_time(text: &str) -> Option<i128> {
    let is_zone = |c: char| c.is_ascii_alphabetic() || c == '+' || c == '-';
    let (clock, zone) = text.split_at(text.find(is_zone).unwrap_or(text.len()));
    let (clock, fraction) = clock.trim_end().split_once('.').unwrap_or((clock.trim_end(), "0"));
    let mut parts = clock.splitn(3, ':');
    let hour = digits(parts.next()?, 1..=2)?;
    let minute = digits(parts.next()?, 2..=2)?;
    let second = parts.next().map_or(Some(0), |second| digits(second, 2..=2))?;
    let nanos = digits(fraction, 1..=9)? * 10i128.pow(9 - fraction.len() as u32);
    let offset = if zone.is_empty() { 0 } else { parse_offset(zone)? };
    (hour < 24 && minute < 60 && second < 60)
        .then_some(((hour * 60 + minute) * 60 + second) * SECOND + nanos - offset)
}

/// Parses `Z`, `UTC`, `GMT` or `±HH[[:]MM]` as nanoseconds ahead of UTC.
pub(crate) fn parse_offset(zone: &str) -> Option<i128> {
    if ["Z", "UTC", "GMT"].iter().any(|name| zone.eq_ignore_ascii_case(name)) {
        return Some(0);
    }
    let (hours, minutes) = zone.strip_prefix(['+', '-'])?.split_at_checked(2)?;
    let hours = digits(hours, 2..=2)?;
    let minutes = match minutes {
        "" => 0,
        _ => digits(minutes.strip_prefix(':').unwrap_or(minutes), 2..=2)?,
    };
    let sign = if zone.starts_with('-') { -1 } else { 1 };
    (hours < 24 && minutes < 60).then_some(sign * (hours * 60 + minutes) * 60 * SECOND)
}
