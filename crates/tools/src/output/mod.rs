//! Turning values into text.

pub mod csv;
pub mod json;
pub mod table;

use std::borrow::Cow;
use std::io::Write;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use marquetry::column::Value;

/// Keeps text from a file from moving the cursor, reordering the line or starting an escape code.
pub fn escape(text: &str) -> Cow<'_, str> {
    let acts =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(acts) {
        return text.into();
    }
    text.chars()
        .map(|c| if acts(c) { c.escape_default().to_string() } else { c.to_string() })
        .collect()
}

/// A value for a table's cell or a CSV field. Nested values are JSON.
pub fn text(value: Value<'_>, binary_as_string: bool) -> Cow<'_, str> {
    match value {
        Value::String(text) => text.into(),
        Value::Binary(bytes) if binary_as_string => String::from_utf8_lossy(bytes),
        Value::List(_) | Value::Map(_) | Value::Struct(_) => {
            let mut bytes = Vec::new();
            _ = json::write_value(value, binary_as_string, &mut bytes);
            String::from_utf8_lossy(&bytes).into_owned().into()
        }
        other => other.to_string().into(),
    }
}

pub fn size(bytes: u64) -> String {
    indicatif::HumanBytes(bytes).to_string()
}

pub fn count(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// As in `1 row` and `1,000 rows`.
pub fn counted(number: u64, thing: &str) -> String {
    format!("{} {thing}{}", count(number), if number == 1 { "" } else { "s" })
}

pub fn note(message: &str) {
    _ = writeln!(
        std::io::stderr(),
        "{} {}",
        console::style("note:").for_stderr().cyan().bold(),
        escape(message)
    );
}

/// A bar on standard error, which shows only on a terminal and clears itself.
pub fn progress(rows: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} rows, {eta} left");
    ProgressBar::new(rows)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_finish(ProgressFinish::AndClear)
}

/// As [`progress`], where the number of rows is not known ahead.
pub fn spinner() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {human_pos} rows")
        .unwrap_or_else(|_| ProgressStyle::default_spinner());
    ProgressBar::new_spinner().with_style(style).with_finish(ProgressFinish::AndClear)
}
