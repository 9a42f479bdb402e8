//! Paths into a Variant value, and their text syntax.

use std::fmt;
use std::str::FromStr;

use crate::base::error::{Error, Result};
use crate::base::lexer::{Lexer, Name};

/// A path to a value nested inside a Variant.
///
/// In text, `user.tags[0]` is the first item of the field `tags` of the field `user`, and `"a.b"`
/// is a single field name. The default path is empty, and refers to the whole value.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
#[must_use]
pub struct VariantPath(pub(super) Vec<Step>);

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Step {
    Field(String),
    Index(usize),
}

impl VariantPath {
    /// Appends a step into the object field called `name`.
    pub fn field(mut self, name: impl Into<String>) -> Self {
        self.0.push(Step::Field(name.into()));
        self
    }

    /// Appends a step into the array item at `index`, counted from 0.
    pub fn index(mut self, index: usize) -> Self {
        self.0.push(Step::Index(index));
        self
    }

    /// Parses a path of at least one step from `lexer`, leaving any text that follows.
    pub(crate) fn take(lexer: &mut Lexer<'_>) -> Result<Self> {
        let mut path = Self::default();
        loop {
            if lexer.eat("[") {
                let start = lexer.clone();
                let index = lexer.word().parse().map_err(|_| start.expected("an item's number"))?;
                lexer.expect("]")?;
                path = path.index(index);
            } else if path.0.is_empty() || lexer.eat(".") {
                path = path.field(lexer.name()?);
            } else {
                return Ok(path);
            }
        }
    }
}

/// # Errors
///
/// `Misuse`, with the position of the mistake, if the text is not a path.
impl FromStr for VariantPath {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut lexer = Lexer::new(text);
        if lexer.rest().is_empty() {
            return Ok(Self::default());
        }
        let path = Self::take(&mut lexer)?;
        lexer.expect_end("`.`, `[` or the end of the path")?;
        Ok(path)
    }
}

impl fmt::Display for VariantPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(position, step)| match step {
            Step::Field(name) if position == 0 => write!(f, "{}", Name(name)),
            Step::Field(name) => write!(f, ".{}", Name(name)),
            Step::Index(index) => write!(f, "[{index}]"),
        })
    }
}
