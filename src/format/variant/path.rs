//! Naming a place inside a value.

use std::fmt;
use std::str::FromStr;

use crate::base::error::{Error, Result};
use crate::base::lexer::{Lexer, Name};

/// The steps to a place inside a Variant. In text, `user.tags[0]` is the first item of a field of a
/// field, and `"a.b"` is one name. The default has no steps, and is the whole value.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
#[must_use]
pub struct VariantPath(pub(super) Vec<Step>);

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Step {
    Field(String),
    Index(usize),
}

impl VariantPath {
    /// Goes on to an object's field.
    pub fn field(mut self, name: impl Into<String>) -> Self {
        self.0.push(Step::Field(name.into()));
        self
    }

    /// Goes on to an array's item, counted from 0.
    pub fn index(mut self, index: usize) -> Self {
        self.0.push(Step::Index(index));
        self
    }

    /// Takes one of at least one step.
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
/// `Misuse`, pointing at the place, if the text is not a path.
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
