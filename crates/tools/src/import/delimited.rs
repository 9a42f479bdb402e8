//! One CSV file, as columns of text.

use std::fmt::Display;

use marquetry::Column;
use marquetry::column::Data;
use marquetry::schema::{ColumnPath, DataType};
use marquetry::types::Bitmap;

use super::dialect::find_dialect;
use super::fields::FieldReader;
use super::source::{LONGEST_ROW, Line, NOT_TEXT, Source, checked};
use crate::arguments::{Foreign, ForeignFormat};
use crate::failure::{Failure, Outcome};
use crate::output::{counted, note};

/// A batch ends after this many bytes of the file, or this many rows.
const BATCH_BYTES: u64 = 4 << 20;
const BATCH_ROWS: usize = 64 << 10;
const MOST_COLUMNS: usize = 50_000;

pub struct Delimited<'a> {
    name: String,
    reader: FieldReader,
    is_transcoded: bool,
    nulls: &'a [String],
    pub delimiter: u8,
    /// The fields of the first line, without spaces around them.
    pub names: Vec<String>,
    pub first_line: u64,
    /// The line on which the last row ended.
    last_line: u64,
    empty_rows: u64,
    columns: Vec<Texts>,
    lines: Vec<Line>,
}

/// A column that is being built.
#[derive(Clone)]
struct Texts {
    offsets: Vec<i32>,
    bytes: Vec<u8>,
    validity: Bitmap,
}

impl Texts {
    fn new() -> Self {
        Self { offsets: vec![0], bytes: Vec::new(), validity: Bitmap::default() }
    }

    fn push(&mut self, text: Option<&[u8]>) {
        self.bytes.extend_from_slice(text.unwrap_or_default());
        self.offsets.push(self.bytes.len() as i32);
        self.validity.push(text.is_some());
    }

    fn ends_in_null(&self) -> bool {
        !self.validity.get(self.validity.len() - 1)
    }

    /// Empties it. The error is the first row that is not text.
    fn take(&mut self, is_transcoded: bool) -> Result<Column, usize> {
        let Self { offsets, bytes, validity } = self;
        let data = Data::Offsets { offsets: offsets.clone().into(), bytes: bytes.clone().into() };
        let len = validity.len();
        let column = Column::new(DataType::String, len, Some(std::mem::take(validity)), data).ok();
        let Some(column) = column.filter(|_| !is_transcoded || checked(bytes, true).is_some())
        else {
            let mut rows =
                offsets.windows(2).map(|ends| &bytes[ends[0] as usize..ends[1] as usize]);
            return Err(rows.position(|row| checked(row, is_transcoded).is_none()).unwrap_or(0));
        };
        offsets.truncate(1);
        bytes.clear();
        Ok(column)
    }
}

impl<'a> Delimited<'a> {
    /// Finds the file's dialect, and reads its first line.
    pub fn open(source: Source, foreign: &'a Foreign) -> Outcome<Self> {
        let name = source.name.clone();
        let stated = foreign.delimiter.or((source.format == ForeignFormat::Tsv).then_some(b'\t'));
        let text = source.into_text(foreign.encoding)?;
        let mut reader = FieldReader::new(text.reader);
        let (delimiter, is_spaced) =
            find_dialect(&mut reader, stated, foreign.skip).map_err(|cause| {
                Failure::file(format_args!("{name}: line {}: {cause}", reader.line))
            })?;
        reader.set_dialect(delimiter, !foreign.no_quotes, is_spaced);
        let mut file = Self {
            name,
            first_line: reader.line,
            last_line: reader.line,
            reader,
            is_transcoded: text.is_transcoded,
            nulls: if foreign.no_header { &foreign.null } else { &[] },
            empty_rows: 0,
            delimiter,
            names: Vec::new(),
            columns: Vec::new(),
            lines: Vec::new(),
        };
        file.read_row(true)?;
        if foreign.no_header {
            file.names =
                (1..=file.columns.len()).map(|number| format!("column_{number}")).collect();
        } else if let Some((_, header)) = file.take_batch()? {
            let name_in = |column: &Column| {
                Ok(column.iter::<&str>()?.flatten().collect::<String>().trim().to_owned())
            };
            file.names = header.iter().map(name_in).collect::<Outcome<_>>()?;
        }
        file.nulls = &foreign.null;
        Ok(file)
    }

    /// Tells, at the file's end, of the lines that may or may not have been meant as rows.
    pub fn note_doubts(&self) {
        let name = &self.name;
        if self.empty_rows > 0 {
            let rows = counted(self.empty_rows, "row");
            note(&format!(
                "{name} has {rows} of only delimiters, kept as nulls; --where can leave them out"
            ));
        }
        if self.columns.len() == 1 && self.last_line + 1 < self.reader.line {
            note(&format!(
                "{name} ends in empty lines, which are left out; --null '' makes them nulls"
            ));
        }
    }

    pub fn failure(&self, line: u64, cause: impl Display) -> Failure {
        Failure::file(format_args!("{}: line {line}: {cause}", self.name))
    }

    fn failure_in(&self, line: u64, column: usize, cause: impl Display) -> Failure {
        let column = match self.names.get(column).filter(|name| !name.is_empty()) {
            Some(name) => ColumnPath::new([&**name]).to_string(),
            None => (column + 1).to_string(),
        };
        Failure::file(format_args!("{}: line {line}, column {column}: {cause}", self.name))
    }

    /// The next rows: the line of each, and their columns.
    pub fn next_batch(&mut self) -> Outcome<Option<(Vec<Line>, Vec<Column>)>> {
        let end = self.reader.offset + BATCH_BYTES;
        while self.reader.offset < end && self.lines.len() < BATCH_ROWS {
            let has_row =
                self.reader.start_row().map_err(|cause| self.failure(self.reader.line, cause))?;
            // With one column, an empty line between rows is how a null is written.
            if let [only] = &mut self.columns[..]
                && self.last_line + 1 < self.reader.line
                && (has_row || self.nulls.contains(&String::new()))
            {
                only.push(None);
                self.last_line += 1;
                self.lines.push(self.last_line);
            } else if has_row {
                self.read_row(false)?;
            } else {
                break;
            }
        }
        self.take_batch()
    }

    /// The first row sets the number of columns.
    fn read_row(&mut self, is_first: bool) -> Outcome {
        let line = self.reader.line;
        let start = self.reader.offset;
        let mut count = 0;
        loop {
            let cell = match self.reader.next() {
                Ok(cell) => cell,
                Err(cause) => return Err(self.failure_in(line, count, cause)),
            };
            if is_first && count < MOST_COLUMNS {
                self.columns.push(Texts::new());
            }
            if count == 0
                && cell.ends_row
                && self.columns.len() > 1
                && cell.bytes.trim_ascii().is_empty()
            {
                return Ok(());
            }
            let is_null = !cell.is_quoted
                && (cell.bytes.is_empty()
                    || self.nulls.iter().any(|null| null.as_bytes() == cell.bytes));
            if let Some(column) = self.columns.get_mut(count) {
                column.push((!is_null).then_some(cell.bytes));
            }
            count += 1;
            let ends_row = cell.ends_row;
            if self.reader.offset - start > LONGEST_ROW as u64 {
                return Err(self.failure(line, "the row has over 64 MiB"));
            }
            if ends_row {
                break;
            }
        }
        if count != self.columns.len() {
            return Err(self.failure(line, self.describe_misfit(count, is_first)));
        }
        self.empty_rows += u64::from(
            count > 1
                && self.reader.offset - start <= count as u64
                && self.columns.iter().all(Texts::ends_in_null),
        );
        self.lines.push(line);
        self.last_line = self.reader.line - 1;
        Ok(())
    }

    fn describe_misfit(&self, count: usize, is_first: bool) -> String {
        let expected = self.columns.len();
        if is_first {
            return format!("it has {count} fields, and the limit is {MOST_COLUMNS}");
        }
        let place = match self.names.get(count) {
            Some(name) => format!("it ends before column {}", ColumnPath::new([&**name])),
            None => format!("it has {count} fields"),
        };
        format!(
            "{place}, but line {} has {expected} between {:?}; --skip leaves out a title, and --delimiter names another character",
            self.first_line, self.delimiter as char
        )
    }

    fn take_batch(&mut self) -> Outcome<Option<(Vec<Line>, Vec<Column>)>> {
        let lines = std::mem::take(&mut self.lines);
        let mut columns = Vec::new();
        for index in 0..self.columns.len() {
            let column = self.columns[index].take(self.is_transcoded);
            columns.push(column.map_err(|row| self.failure_in(lines[row], index, NOT_TEXT))?);
        }
        Ok((!lines.is_empty()).then_some((lines, columns)))
    }
}
