//! One input of `import`, as bytes or as text.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use clap::ValueEnum;
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::arguments::ForeignFormat;
use crate::failure::{Failure, Outcome};
use crate::input::shown;
use crate::output::note;

/// The format and the encoding are judged by this many of the first bytes.
const HEAD_BYTES: u64 = 1 << 20;
/// The most bytes in a row of text. A quote that is never closed would otherwise fill the memory.
pub const LONGEST_ROW: usize = 64 << 20;
pub const ARROW_FILE_MAGIC: &[u8] = b"ARROW1";
pub const NOT_TEXT: &str =
    "the bytes are not text in the file's encoding; --encoding names another, such as windows-1252";

pub struct Source {
    pub name: String,
    pub format: ForeignFormat,
    pub head: Vec<u8>,
    path: Option<PathBuf>,
    rest: Box<dyn Read + Send>,
}

/// A file's text, in UTF-8 unless it is damaged.
pub struct Text {
    pub reader: Box<dyn Read + Send>,
    /// Whether it was decoded from another encoding. What could not be is then U+FFFD.
    pub is_transcoded: bool,
}

impl Source {
    pub fn open(path: &Path, format: Option<ForeignFormat>) -> Outcome<Self> {
        let is_stdin = path == Path::new("-");
        let name = if is_stdin { "standard input".to_owned() } else { shown(path) };
        let failed = |error: &dyn Display| Failure::file(format_args!("{name}: {error}"));
        let mut rest: Box<dyn Read + Send> = match is_stdin {
            true => Box::new(io::stdin()),
            false => Box::new(File::open(path).map_err(|error| failed(&error))?),
        };
        let mut head = Vec::new();
        rest.by_ref().take(HEAD_BYTES).read_to_end(&mut head).map_err(|error| failed(&error))?;
        if head.is_empty() {
            return Err(failed(&"it is empty"));
        }
        if head.starts_with(b"PAR1\x15") {
            return Err(failed(&"it is Parquet already, which rewrite reads"));
        }
        let by_extension = || ForeignFormat::from_str(path.extension()?.to_str()?, true).ok();
        let format = format.or_else(by_extension).unwrap_or_else(|| format_of(&head));
        let path = (!is_stdin && path.is_file()).then(|| path.to_owned());
        Ok(Self { name, format, head, path, rest })
    }

    /// The file again, if it can seek.
    pub fn reopen(&self) -> Option<io::Result<File>> {
        self.path.as_ref().map(File::open)
    }

    pub fn failure(&self, cause: impl Display) -> Failure {
        Failure::file(format_args!("{}: {cause}", self.name))
    }

    pub fn into_bytes(self) -> impl Read + Send {
        Cursor::new(self.head).chain(self.rest)
    }

    /// A byte order mark wins over the `stated` encoding.
    pub fn into_text(self, stated: Option<&'static Encoding>) -> Outcome<Text> {
        let encoding = match Encoding::for_bom(&self.head).map(|found| found.0).or(stated) {
            Some(encoding) => encoding,
            None => self.detect_encoding()?,
        };
        let is_transcoded = encoding != UTF_8;
        let reader = DecodeReaderBytesBuilder::new()
            .encoding(is_transcoded.then_some(encoding))
            .utf8_passthru(true)
            .strip_bom(true)
            .build(self.into_bytes());
        Ok(Text { reader: Box::new(reader), is_transcoded })
    }

    fn detect_encoding(&self) -> Outcome<&'static Encoding> {
        if self.head.contains(&0) {
            return Err(self.failure(
                "it has NUL bytes, as compressed files and workbooks do; if it is text, give its --encoding, such as utf-16le",
            ));
        }
        // UTF-8 with a damaged byte is still UTF-8, and the error will name that byte's line.
        let chunks = self.head.utf8_chunks();
        let sound =
            chunks.clone().flat_map(|chunk| chunk.valid().chars()).filter(|c| !c.is_ascii());
        if sound.count() >= chunks.filter(|chunk| !chunk.invalid().is_empty()).count() {
            return Ok(UTF_8);
        }
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(&self.head, false);
        // A few letters or a pound sign fit several encodings. Then the guess depends on the country.
        let [encoding, western] =
            [None, Some(&b"uk"[..])].map(|country| detector.guess(country, Utf8Detection::Allow));
        if encoding.decode(&self.head).0 != western.decode(&self.head).0 {
            let [one, other] = [western, encoding].map(Encoding::name);
            return Err(self
                .failure(format_args!("its text may be {one} or {other}; --encoding says which")));
        }
        note(&format!("{} is read as {}; --encoding names another", self.name, western.name()));
        Ok(western)
    }
}

fn format_of(head: &[u8]) -> ForeignFormat {
    if head.starts_with(ARROW_FILE_MAGIC) || head.starts_with(&[0xff; 4]) {
        ForeignFormat::Arrow
    } else if UTF_8
        .decode(head)
        .0
        .trim_start_matches(|sign: char| sign == '[' || sign.is_whitespace())
        .starts_with('{')
    {
        ForeignFormat::Jsonl
    } else {
        ForeignFormat::Csv
    }
}

/// `bytes` as a string, unless some of the file's bytes were no text.
pub fn checked(bytes: &[u8], is_transcoded: bool) -> Option<&str> {
    str::from_utf8(bytes)
        .ok()
        .filter(|text| !is_transcoded || !text.contains(char::REPLACEMENT_CHARACTER))
}

/// The names of the inputs, for messages about their lines.
#[derive(Default)]
pub struct Origins(Vec<String>);

/// A line of an input. The input's index is in the high bits, and the line's number in the low.
pub type Line = u64;
const LINE_BITS: u32 = 40;

impl Origins {
    /// Returns what to add to a line's number in that input to get its [`Line`].
    pub fn add(&mut self, name: &str) -> Line {
        self.0.push(name.to_owned());
        (self.0.len() as u64 - 1) << LINE_BITS
    }

    pub fn name_of(&self, line: Line) -> &str {
        &self.0[(line >> LINE_BITS) as usize]
    }

    /// `rest` follows the line's number in the message.
    pub fn error(&self, line: Line, rest: impl Display) -> marquetry::Error {
        let message = format!("{}: line {}{rest}", self.name_of(line), line % (1 << LINE_BITS));
        marquetry::Error::new(marquetry::error::ErrorKind::Corrupt, message)
    }
}
