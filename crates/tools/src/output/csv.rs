//! RFC 4180, with a null as an empty field and an empty string as `""`.

use std::io::{Result, Write};

use marquetry::column::Value;

pub struct Csv {
    pub binary_as_string: bool,
    pub raw: bool,
    pub has_neutralised: bool,
    /// Whether control characters are escaped, as they have to be for a terminal.
    pub escapes: bool,
}

impl Csv {
    pub fn write_row<'a>(
        &mut self,
        values: impl Iterator<Item = Value<'a>>,
        out: &mut impl Write,
    ) -> Result<()> {
        for (index, value) in values.enumerate() {
            out.write_all(if index == 0 { b"" } else { b"," })?;
            if matches!(value, Value::Null) {
                continue;
            }
            let is_text = matches!(value, Value::String(_) | Value::Binary(_));
            let mut text = super::text(value, self.binary_as_string);
            if is_text && !self.raw && is_formula(&text) {
                text = format!("'{text}").into();
                if !std::mem::replace(&mut self.has_neutralised, true) {
                    super::note(
                        "text that a spreadsheet would run as a formula now starts with '; --raw turns this off",
                    );
                }
            }
            let text = if self.escapes { super::escape(&text) } else { (&*text).into() };
            if text.is_empty() || text.contains(['"', ',', ';', '\t', '\n', '\r']) {
                write!(out, "\"{}\"", text.replace('"', "\"\""))?;
            } else {
                out.write_all(text.as_bytes())?;
            }
        }
        out.write_all(b"\n")
    }
}

fn is_formula(text: &str) -> bool {
    let is_number = || text.parse::<f64>().is_ok_and(f64::is_finite);
    text.starts_with(['\t', '\r'])
        || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
            && !is_number()
}
