//! Finds what stands between the fields of a CSV file.

use csv_nose::{Quote, Sniffer};

use super::fields::FieldReader;

/// A sniffer would also try spaces and slashes, which cut up the values of a single column.
const DELIMITERS: [u8; 4] = *b",;\t|";
const SAMPLE_BYTES: usize = 64 << 10;

/// Returns the delimiter, and whether a space follows each one in the first row. Leaves `reader` at
/// that row.
pub fn find_dialect(
    reader: &mut FieldReader,
    mut stated: Option<u8>,
    skip: u64,
) -> Result<(u8, bool), String> {
    // Excel reads such a line, so programs that export for it write one.
    if let &[b's', b'e', b'p', b'=', delimiter, b'\r' | b'\n', ..] = reader.peek()? {
        stated.get_or_insert(delimiter);
        reader.skip_to_line(2)?;
    }
    reader.skip_to_line(reader.line.saturating_add(skip))?;
    if !reader.start_row()? {
        return Err("there is no row".to_owned());
    }
    let is_line_end = |byte: &u8| b"\r\n".contains(byte);
    let mut sample = reader.peek()?;
    if let Some(end) =
        sample.get(..SAMPLE_BYTES).and_then(|start| start.iter().rposition(is_line_end))
    {
        sample = &sample[..end];
    }
    let (header, rows) =
        sample.split_at(sample.iter().position(is_line_end).unwrap_or(sample.len()));
    let delimiter = stated.map_or_else(|| sniff(sample, header, rows.trim_ascii()), Ok)?;
    let mut later_names = header.split(|&byte| byte == delimiter).skip(1).peekable();
    Ok((delimiter, later_names.peek().is_some() && later_names.all(|name| name.starts_with(b" "))))
}

fn sniff(sample: &[u8], header: &[u8], rows: &[u8]) -> Result<u8, String> {
    let makes_table = |text: &[u8], delimiter| {
        let found = Sniffer::new().delimiter(delimiter).quote(Quote::Some(b'"')).sniff_bytes(text);
        found.is_ok_and(|found| found.num_fields > 1 && !found.dialect.flexible)
    };
    let mut candidates =
        Vec::from_iter(DELIMITERS.into_iter().filter(|byte| header.contains(byte)));
    match candidates.len() {
        // The first line is one column's name, or a title. The table's delimiter makes a title an error.
        0 => {
            return Ok(DELIMITERS
                .into_iter()
                .find(|&delimiter| makes_table(rows, delimiter))
                .unwrap_or(b','));
        }
        1 => {}
        _ => candidates.retain(|&delimiter| makes_table(sample, delimiter)),
    }
    match candidates[..] {
        [only] => Ok(only),
        _ => {
            Err("several characters could be between its fields; --delimiter names one".to_owned())
        }
    }
}
