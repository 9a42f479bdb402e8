//! Splits delimited text into fields. `csv_core` does the parsing, and accepts anything. This adds
//! what it leaves out: whether a field was quoted, whether its quotes are sound, and the blank lines.

use std::io::Read;

use csv_core::{ReadFieldResult, ReaderBuilder};

use super::source::LONGEST_ROW;

const READ_BYTES: u64 = 1 << 20;

pub struct FieldReader {
    source: Box<dyn Read + Send>,
    parser: csv_core::Reader,
    has_quotes: bool,
    /// Whether the spaces before a field belong to the delimiter.
    skips_spaces: bool,
    input: Vec<u8>,
    /// Where the next field starts in `input`.
    position: usize,
    output: Vec<u8>,
    /// The line of the next field, from 1.
    pub line: u64,
    /// Whether the last byte was a carriage return, so that a line feed ends no further line.
    is_after_return: bool,
    /// The bytes parsed so far.
    pub offset: u64,
}

pub struct Cell<'a> {
    pub bytes: &'a [u8],
    pub is_quoted: bool,
    pub ends_row: bool,
}

impl FieldReader {
    pub fn new(source: Box<dyn Read + Send>) -> Self {
        Self {
            source,
            parser: csv_core::Reader::new(),
            has_quotes: true,
            skips_spaces: false,
            input: Vec::new(),
            position: 0,
            output: vec![0; 4096],
            line: 1,
            is_after_return: false,
            offset: 0,
        }
    }

    pub fn set_dialect(&mut self, delimiter: u8, has_quotes: bool, skips_spaces: bool) {
        self.skips_spaces = skips_spaces;
        self.parser = ReaderBuilder::new().delimiter(delimiter).quoting(has_quotes).build();
        self.has_quotes = has_quotes;
    }

    /// Some of the bytes ahead. There are none only at the end.
    pub fn peek(&mut self) -> Result<&[u8], String> {
        if self.position == self.input.len() {
            self.read_more()?;
        }
        Ok(&self.input[self.position..])
    }

    /// Keeps the bytes from `position` on.
    fn read_more(&mut self) -> Result<usize, String> {
        self.input.drain(..std::mem::take(&mut self.position));
        let read = self.source.by_ref().take(READ_BYTES).read_to_end(&mut self.input);
        read.map_err(|error| error.to_string())
    }

    fn skip_byte(&mut self, byte: u8) {
        self.position += 1;
        self.offset += 1;
        self.count_line_end(byte);
    }

    fn count_line_end(&mut self, byte: u8) {
        self.line += u64::from(byte == b'\r' || byte == b'\n' && !self.is_after_return);
        self.is_after_return = byte == b'\r';
    }

    /// Skips to the start of `line`, whatever quotes are in the way.
    pub fn skip_to_line(&mut self, line: u64) -> Result<(), String> {
        while self.line < line
            && let Some(&byte) = self.peek()?.first()
        {
            self.skip_byte(byte);
        }
        Ok(())
    }

    /// Skips any empty lines. Returns `false` if no row follows.
    pub fn start_row(&mut self) -> Result<bool, String> {
        loop {
            match self.peek()?.first() {
                Some(&byte @ (b'\r' | b'\n')) => self.skip_byte(byte),
                next => return Ok(next.is_some()),
            }
        }
    }

    /// The next field of a row that has [started](Self::start_row).
    #[inline]
    pub fn next(&mut self) -> Result<Cell<'_>, String> {
        while self.skips_spaces && self.peek()?.starts_with(b" ") {
            self.skip_byte(b' ');
        }
        let mut read = 0;
        let mut written = 0;
        let mut has_terminator = true;
        let ends_row = loop {
            // The parser takes an empty input for the end of the file.
            if self.position + read == self.input.len() {
                if read > LONGEST_ROW {
                    return Err(
                        "the field has over 64 MiB, so a quote may not be closed".to_owned()
                    );
                }
                has_terminator = self.read_more()? > 0;
            }
            let (result, consumed, produced) = self
                .parser
                .read_field(&self.input[self.position + read..], &mut self.output[written..]);
            read += consumed;
            written += produced;
            match result {
                ReadFieldResult::InputEmpty => {}
                ReadFieldResult::OutputFull => self.output.resize(2 * self.output.len(), 0),
                ReadFieldResult::Field { record_end } => break record_end,
                ReadFieldResult::End => break true,
            }
        };
        let start = self.position;
        let end = start + read - usize::from(has_terminator);
        let is_quoted = self.has_quotes && self.input[start..end].starts_with(b"\"");
        self.is_after_return = false;
        if is_quoted {
            // The parser drops the outer quotes, and one of each inner pair.
            let inner = self.output[..written].iter().filter(|&&byte| byte == b'"').count();
            if end - start != written + inner + 2 || self.input[end - 1] != b'"' {
                return Err(match has_terminator {
                    true => "text follows the closing quote; a quote within quotes is doubled, and --no-quotes reads quotes as text",
                    false => "a quote is not closed; --no-quotes reads quotes as text",
                }
                .to_owned());
            }
            (start..end).for_each(|at| self.count_line_end(self.input[at]));
        }
        if ends_row && has_terminator {
            self.count_line_end(self.input[end]);
        }
        self.position += read;
        self.offset += read as u64;
        Ok(Cell { bytes: &self.output[..written], is_quoted, ends_row })
    }
}
