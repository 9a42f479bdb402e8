//! Finds the type that holds every value of a column of text, and loses nothing of any.

use std::borrow::Cow;

use marquetry::error::ErrorKind;
use marquetry::schema::{DataType, TimeUnit};
use marquetry::{Column, Error, Result};
use marquetry_jobs::cast::cast;

const MOST_DECIMAL_DIGITS: usize = 38;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    Boolean,
    Number,
    Date,
    Time,
    Timestamp { has_zone: bool },
    Text,
}

/// What a file's text may stand for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Notation {
    /// The fields of a file with this delimiter, and the decimal mark if the user has stated it.
    Fields { delimiter: u8, mark: Option<u8> },
    /// The numbers of JSON.
    JsonNumbers,
    /// The strings of JSON, which are at most dates and times.
    JsonStrings,
}

impl Notation {
    /// The decimal mark that all numbers have, if that is known.
    fn mark(self) -> Option<u8> {
        match self {
            Self::Fields { delimiter, mark } if delimiter != b',' || mark.is_some() => mark,
            _ => Some(b'.'),
        }
    }

    /// Where fields end at semicolons, a point may separate thousands.
    fn doubts_points(self) -> bool {
        matches!(self, Self::Fields { delimiter: b';', mark: None })
    }
}

/// What is known of a column's values so far.
#[derive(Debug, Clone)]
pub struct Guess {
    notation: Notation,
    /// `None` until there is a value.
    kind: Option<Kind>,
    has_blank: bool,
    numbers: Numbers,
    needs_nanos: bool,
    is_beyond_nanos: bool,
}

#[derive(Debug, Clone, Default)]
struct Numbers {
    whole_digits: usize,
    fraction_digits: usize,
    is_beyond_int64: bool,
    /// Whether one has an exponent, or is NaN, an infinity or a negative zero.
    needs_float: bool,
    is_beyond_float: bool,
    /// Whether one since the last check may have more digits than a float keeps.
    needs_float_check: bool,
    has_point: bool,
    has_comma: bool,
    /// Whether one shows that its mark does not separate thousands, as that of `1,234` may.
    has_sure_mark: bool,
}

impl Guess {
    pub fn new(notation: Notation) -> Self {
        Self {
            notation,
            kind: None,
            has_blank: false,
            numbers: Numbers::default(),
            needs_nanos: false,
            is_beyond_nanos: false,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.kind.is_none()
    }

    pub fn add(&mut self, texts: &Column) -> Result<()> {
        for text in texts.iter::<&str>()?.flatten() {
            if self.kind == Some(Kind::Text) {
                return Ok(());
            }
            let trimmed =
                if self.notation == Notation::JsonStrings { text } else { text.trim_ascii() };
            if trimmed.is_empty() && self.notation != Notation::JsonStrings {
                self.has_blank = true;
                continue;
            }
            let local = Kind::Timestamp { has_zone: false };
            self.kind = Some(match (self.kind_of(trimmed), self.kind) {
                (new, None) => new,
                (new, Some(old)) if new == old => new,
                (Kind::Date, Some(other)) | (other, Some(Kind::Date)) if other == local => local,
                _ => Kind::Text,
            });
        }
        // So far only the spelling has been looked at. A cast tells whether the values exist.
        match self.kind {
            Some(Kind::Number) if std::mem::take(&mut self.numbers.needs_float_check) => {
                let is_exact =
                    || cast(&self.tidied(texts, self.numbers.has_comma)?, &DataType::Float64);
                self.numbers.is_beyond_float = self.numbers.is_beyond_float || is_exact().is_err();
            }
            Some(Kind::Date | Kind::Time | Kind::Timestamp { .. })
                if self.convert(texts, &self.data_type()).is_err() =>
            {
                self.kind = Some(Kind::Text);
            }
            _ => {}
        }
        Ok(())
    }

    fn kind_of(&mut self, text: &str) -> Kind {
        let is_boolean = || ["true", "false"].iter().any(|word| text.eq_ignore_ascii_case(word));
        match self.notation {
            Notation::JsonStrings => self.temporal_kind(text),
            notation if self.numbers.add(text, notation).is_some() => Kind::Number,
            _ if is_boolean() => Kind::Boolean,
            _ => self.temporal_kind(text),
        }
    }

    /// Only ISO 8601 counts, since other forms do not tell the day from the month.
    fn temporal_kind(&mut self, text: &str) -> Kind {
        let (kind, clock) = match text.as_bytes() {
            [_, _, b':', _, _, b':', _, _, rest @ ..] => (Kind::Time, rest),
            [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _, rest @ ..] => {
                self.is_beyond_nanos |= !("1678".."2262").contains(&text);
                match rest {
                    [] => return Kind::Date,
                    [b'T' | b' ', _, _, b':', clock @ ..] => {
                        let has_zone = clock.iter().any(|byte| b"Z+-U".contains(byte));
                        (Kind::Timestamp { has_zone }, clock)
                    }
                    _ => return Kind::Text,
                }
            }
            _ => return Kind::Text,
        };
        let fraction = clock.iter().skip_while(|&&byte| byte != b'.').skip(1);
        let mut finer = fraction.take_while(|byte| byte.is_ascii_digit()).skip(6);
        self.needs_nanos |= finer.any(|&digit| digit != b'0');
        kind
    }

    pub fn data_type(&self) -> DataType {
        let unit = if self.needs_nanos { TimeUnit::Nanos } else { TimeUnit::Micros };
        match self.kind {
            Some(Kind::Boolean) => DataType::Boolean,
            Some(Kind::Number) => self.numbers.data_type(self.notation),
            Some(Kind::Date) => DataType::Date,
            Some(Kind::Time) => DataType::Time { unit, utc: false },
            Some(Kind::Timestamp { has_zone }) if !(self.needs_nanos && self.is_beyond_nanos) => {
                DataType::Timestamp { unit, utc: has_zone }
            }
            _ => DataType::String,
        }
    }

    /// Casts some of the column's values to [`Self::data_type`], or to a type that the user states.
    pub fn convert(&self, texts: &Column, target: &DataType) -> Result<Column> {
        if matches!(target, DataType::String | DataType::Binary) {
            return cast(texts, target);
        }
        let Numbers { has_point, has_comma, has_sure_mark, .. } = self.numbers;
        let has_decimal_comma = self
            .notation
            .mark()
            .map_or(has_comma && has_sure_mark && !has_point, |mark| mark == b',');
        let is_number = target.width().is_some()
            && !matches!(target, DataType::Time { .. } | DataType::Timestamp { .. });
        let has_decimal_comma = is_number && has_decimal_comma;
        if has_decimal_comma
            || is_number && self.notation.doubts_points() && (has_comma || !has_sure_mark)
        {
            let is_doubtful = |text: &&str| {
                text.split_once('.').is_some_and(|(_, fraction)| {
                    has_decimal_comma || fraction.trim_ascii().len() == 3
                })
            };
            if let Some(text) = texts.iter::<&str>()?.flatten().find(is_doubtful) {
                let cause = format!(
                    "the point in {text:?} may separate thousands; --decimal-mark . says that it does not"
                );
                return Err(Error::new(ErrorKind::Unsupported, cause));
            }
        }
        cast(&self.tidied(texts, has_decimal_comma)?, target)
    }

    /// Makes blanks null, and perhaps commas points.
    fn tidied(&self, texts: &Column, has_decimal_comma: bool) -> Result<Column> {
        // Nothing is known of the values after the first that could only be text.
        if !self.has_blank && !has_decimal_comma && self.kind != Some(Kind::Text) {
            return Ok(texts.clone());
        }
        let present =
            texts.iter::<&str>()?.map(|text| text.filter(|text| !text.trim_ascii().is_empty()));
        let tidy = Vec::from_iter(present.map(|text| match has_decimal_comma {
            true => text.map(|text| Cow::from(text.replace(',', "."))),
            false => text.map(Cow::from),
        }));
        Column::from_options(tidy.iter().map(Option::as_deref))
    }
}

fn split_digits(bytes: &[u8]) -> (&[u8], &[u8]) {
    bytes.split_at(bytes.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

impl Numbers {
    /// `None` if `text` is no number, or is more than one: `007` and `+4712345678` are codes.
    fn add(&mut self, text: &str, notation: Notation) -> Option<()> {
        let unsigned = text.strip_prefix('-').unwrap_or(text);
        let (whole, rest) = split_digits(unsigned.as_bytes());
        let (mark, (fraction, rest)) = match rest {
            [mark @ (b'.' | b','), rest @ ..] if rest.first()?.is_ascii_digit() => {
                (Some(*mark), split_digits(rest))
            }
            _ => (None, (&[][..], rest)),
        };
        if whole.is_empty() && mark.is_none() {
            self.needs_float = true;
            return ["NaN", "nan", "inf", "Inf", "Infinity"].contains(&unsigned).then_some(());
        }
        let exponent = match rest {
            [] => None,
            [b'e' | b'E', b'+' | b'-', digits @ ..] => Some(digits),
            // With no sign and no mark, the `e` is more likely a hex digit.
            [b'e' | b'E', digits @ ..] if mark.is_some() || notation == Notation::JsonNumbers => {
                Some(digits)
            }
            _ => return None,
        };
        let is_malformed =
            exponent.is_some_and(|digits| digits.is_empty() || !split_digits(digits).1.is_empty());
        if is_malformed
            || matches!(whole, [b'0', _, ..])
            || mark.zip(notation.mark()).is_some_and(|(found, known)| found != known)
        {
            return None;
        }
        self.whole_digits = self.whole_digits.max(whole.len()).max(1);
        self.fraction_digits = self.fraction_digits.max(fraction.len());
        self.is_beyond_int64 |= whole.len() > 18 && text.parse::<i64>().is_err();
        let is_whole = mark.is_none() && exponent.is_none();
        self.is_beyond_float |= is_whole
            && whole.len() > 15
            && !unsigned.parse().is_ok_and(|number: u64| number <= 1 << 53);
        self.needs_float |= exponent.is_some() || text == "-0";
        self.needs_float_check |=
            exponent.is_some() || whole.len() + fraction.len() > f64::DIGITS as usize;
        self.has_point |= mark == Some(b'.');
        self.has_comma |= mark == Some(b',');
        let may_be_thousands =
            fraction.len() == 3 && matches!(whole, [b'1'..=b'9', ..] if whole.len() <= 3);
        self.has_sure_mark |= mark.is_some()
            && (!may_be_thousands || exponent.is_some() || notation.mark().is_some());
        Some(())
    }

    fn data_type(&self, notation: Notation) -> DataType {
        let needs_sure_mark = self.has_comma || self.has_point && notation.doubts_points();
        let is_ambiguous =
            self.has_point && self.has_comma || needs_sure_mark && !self.has_sure_mark;
        let is_integer = self.fraction_digits == 0 && !self.needs_float;
        if is_ambiguous || self.whole_digits == 0 {
            DataType::String
        } else if is_integer && !self.is_beyond_int64 {
            DataType::Int64
        } else if !is_integer && !self.is_beyond_float {
            DataType::Float64
        } else if !self.needs_float
            && self.whole_digits + self.fraction_digits <= MOST_DECIMAL_DIGITS
        {
            DataType::Decimal {
                precision: MOST_DECIMAL_DIGITS as u32,
                scale: self.fraction_digits as u32,
            }
        } else {
            DataType::String
        }
    }
}
