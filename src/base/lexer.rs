//! The tokenizer shared by the parsers of schemas, column paths and filters.

use std::fmt;

use crate::base::error::{Error, Result};

/// A cursor over text that a user typed. Whitespace after each token is skipped.
#[derive(Debug, Clone)]
pub(crate) struct Lexer<'a> {
    text: &'a str,
    rest: &'a str,
}

/// Returns `true` if `c` can be part of an unquoted name: a letter, a digit, `_`, or any non-ASCII
/// character other than whitespace and control characters.
fn is_word(c: char) -> bool {
    let is_ascii_or_blank = c.is_ascii() || c.is_whitespace() || c.is_control();
    c.is_alphanumeric() || c == '_' || !is_ascii_or_blank
}

/// The quotes that word processors substitute for `'` and `"`.
const CURLY_QUOTES: [char; 5] = ['‘', '’', '“', '”', '„'];

impl<'a> Lexer<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        Self { text, rest: text.trim_start_matches('\u{feff}').trim_start() }
    }

    /// Returns the byte offset of the next token.
    pub(crate) fn position(&self) -> usize {
        self.text.len() - self.rest.len()
    }

    pub(crate) fn rest(&self) -> &'a str {
        self.rest
    }

    pub(crate) fn take(&mut self, len: usize) -> &'a str {
        let (token, rest) = self.rest.split_at(len);
        self.rest = rest.trim_start();
        token
    }

    pub(crate) fn take_while(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        self.take(self.rest.find(|c| !belongs(c)).unwrap_or(self.rest.len()))
    }

    /// Consumes the characters that could belong to a number. The caller parses and validates the
    /// result.
    pub(crate) fn number(&mut self) -> &'a str {
        self.take_while(|c| c.is_alphanumeric() || "+-._".contains(c))
    }

    pub(crate) fn word(&mut self) -> &'a str {
        self.take_while(is_word)
    }

    /// Consumes `token` and returns `true` if it comes next. A keyword matches in any letter case,
    /// but only as a whole word.
    pub(crate) fn eat(&mut self, token: &str) -> bool {
        let found = self.rest.split_at_checked(token.len()).is_some_and(|(head, tail)| {
            head.eq_ignore_ascii_case(token)
                && !(token.ends_with(is_word) && tail.starts_with(is_word))
        });
        if found {
            self.take(token.len());
        }
        found
    }

    pub(crate) fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(format_args!("`{token}`"))) }
    }

    pub(crate) fn expect_end(&self, otherwise: &str) -> Result<()> {
        if self.rest.is_empty() { Ok(()) } else { Err(self.expected(otherwise)) }
    }

    /// Consumes the text between two `quote`s, where a doubled quote is an escaped quote. Returns
    /// `None` if the next character is not `quote`.
    pub(crate) fn quoted(&mut self, quote: char) -> Result<Option<String>> {
        let Some(mut rest) = self.rest.strip_prefix(quote) else { return Ok(None) };
        let mut content = String::new();
        while let Some((part, after)) = rest.split_once(quote) {
            content.push_str(part);
            let Some(more) = after.strip_prefix(quote) else {
                self.rest = after.trim_start();
                return Ok(Some(content));
            };
            content.push(quote);
            rest = more;
        }
        Err(self.point(self.position(), error!(Misuse, "this quote is never closed")))
    }

    /// Consumes a name: either a word, or any text in double quotes.
    pub(crate) fn name(&mut self) -> Result<String> {
        match self.quoted('"')? {
            Some(name) => Ok(name),
            None if self.rest.starts_with(|c| is_word(c) && !CURLY_QUOTES.contains(&c)) => {
                Ok(self.word().to_owned())
            }
            None => Err(self.expected("a name")),
        }
    }

    /// Creates an "expected `what`" error that points at the next token, with a hint for common
    /// quoting mistakes.
    pub(crate) fn expected(&self, what: impl fmt::Display) -> Error {
        let cause = match self.rest.chars().next() {
            Some('`' | '[') if what.to_string() == "a name" => {
                "; a name is quoted with double quotes"
            }
            Some(c) if CURLY_QUOTES.contains(&c) => "; this quote is curly, and has to be straight",
            _ => "",
        };
        self.point(self.position(), error!(Misuse, "expected {what}{cause}"))
    }

    pub(crate) fn point(&self, position: usize, error: Error) -> Error {
        point_at(self.text, position, error)
    }
}

/// Appends to the error's message the line of `text` that contains `position`, with a caret under
/// that position.
pub(crate) fn point_at(text: &str, position: usize, error: Error) -> Error {
    const CONTEXT: usize = 60;
    let (before, after) = text.split_at(position);
    let visible = |c: char| if c.is_control() { ' ' } else { c };
    let before: Vec<char> = before.chars().rev().take_while(|&c| c != '\n').take(CONTEXT).collect();
    let after = after.chars().take_while(|&c| c != '\n').take(CONTEXT);
    let line: String = before.iter().rev().copied().chain(after).map(visible).collect();
    Error::new(error.kind(), format_args!("{error}\n  {line}\n  {}^", " ".repeat(before.len())))
}

/// Displays a name, in double quotes if [`Lexer::name`] could not otherwise parse it.
pub(crate) struct Name<'a>(pub(crate) &'a str);

impl fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.0.is_empty() && self.0.chars().all(is_word) && !self.0.starts_with(CURLY_QUOTES) {
            f.write_str(self.0)
        } else {
            write!(f, "\"{}\"", self.0.replace('"', "\"\""))
        }
    }
}
