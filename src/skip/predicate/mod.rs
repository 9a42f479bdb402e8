//! Conditions on rows, built in code or parsed from text.
//!
//! Nulls follow SQL's three-valued logic. Strings compare as unsigned bytes. Among floats -0.0
//! equals 0.0, and NaN equals itself and exceeds every number. A literal takes its column's type
//! exactly, so `x > 1.5` on integers and `x < 1000` on 8-bit ones mean what they say.
//!
//! ```
//! use marquetry::predicate::{Predicate, col};
//!
//! let built = col("fare").gt(100.0).and(!col("driver.name").is_null());
//! let parsed: Predicate = "fare > 100 and driver.name is not null".parse()?;
//! # Ok::<(), marquetry::Error>(())
//! ```

mod accepted;
mod bind;
mod binder;
mod check;
mod filter;
#[cfg(feature = "geometry")]
mod geometry;
mod in_list;
mod literal;
mod node;
mod origin;
mod parse;
mod pattern;
mod promoted;
mod slots;
mod test;
mod value_set;
#[cfg_attr(not(feature = "variant"), path = "no_variant.rs")]
pub(crate) mod variant;

pub(crate) use binder::{Binder, Found};
pub use filter::Filter;
pub use literal::Literal;
pub(crate) use node::Node;
pub use test::Test;

use std::ops::Bound;
use std::sync::Arc;

use self::check::CustomCondition;
use self::in_list::InList;
use self::origin::TextOrigin;
use self::pattern::{Token, tokens_of};
use crate::format::variant::VariantPath;
use crate::model::schema::ColumnPath;

/// A condition on fields outside lists. It is checked against a schema when a scan starts.
#[derive(Debug, Clone)]
#[must_use]
pub struct Predicate {
    expression: Expression,
    negated: bool,
}

#[derive(Debug, Clone)]
enum Expression {
    All(Vec<Predicate>),
    Any(Vec<Predicate>),
    Leaf(ColumnRef, Box<Condition>),
}

#[derive(Debug, Clone)]
enum Condition {
    IsNull,
    Range(Bound<Literal>, Bound<Literal>),
    In(Arc<InList>),
    StartsWith(Literal),
    Matches(Vec<Token<Literal>>),
    #[cfg_attr(not(feature = "geometry"), expect(dead_code))]
    Custom(Arc<dyn CustomCondition>),
}

/// A column to put a condition on. See [`col`].
#[derive(Debug, Clone)]
#[must_use]
pub struct ColumnRef {
    path: ColumnPath,
    /// The path inside the column's Variants that the condition is about.
    within: Option<VariantPath>,
    origin: TextOrigin,
}

/// Starts a [`Predicate`] on the field at `path`.
pub fn col(path: impl Into<ColumnPath>) -> ColumnRef {
    ColumnRef { path: path.into(), within: None, origin: TextOrigin::default() }
}

impl ColumnRef {
    fn meets(self, condition: Condition) -> Predicate {
        Predicate { expression: Expression::Leaf(self, condition.into()), negated: false }
    }

    /// `column = value`
    pub fn eq(self, value: impl Into<Literal>) -> Predicate {
        self.is_in([value])
    }

    /// `column != value`
    pub fn ne(self, value: impl Into<Literal>) -> Predicate {
        !self.eq(value)
    }

    /// `column < value`
    pub fn lt(self, value: impl Into<Literal>) -> Predicate {
        self.meets(Condition::Range(Bound::Unbounded, Bound::Excluded(value.into())))
    }

    /// `column <= value`
    pub fn le(self, value: impl Into<Literal>) -> Predicate {
        self.meets(Condition::Range(Bound::Unbounded, Bound::Included(value.into())))
    }

    /// `column > value`
    pub fn gt(self, value: impl Into<Literal>) -> Predicate {
        self.meets(Condition::Range(Bound::Excluded(value.into()), Bound::Unbounded))
    }

    /// `column >= value`
    pub fn ge(self, value: impl Into<Literal>) -> Predicate {
        self.meets(Condition::Range(Bound::Included(value.into()), Bound::Unbounded))
    }

    /// `column BETWEEN low AND high`, both included.
    pub fn between(self, low: impl Into<Literal>, high: impl Into<Literal>) -> Predicate {
        self.clone().ge(low).and(self.le(high))
    }

    /// `column IN (values)`
    ///
    /// The list is converted, sorted and hashed once for each type of column that it meets. For a
    /// long one, give each file a clone of one predicate, which shares that work.
    pub fn is_in(self, values: impl IntoIterator<Item: Into<Literal>>) -> Predicate {
        let list = InList::new(values.into_iter().map(Into::into).collect());
        self.meets(Condition::In(Arc::new(list)))
    }

    /// `column LIKE 'prefix%'`, for strings and bytes.
    pub fn starts_with(self, prefix: impl Into<Literal>) -> Predicate {
        self.meets(Condition::StartsWith(prefix.into()))
    }

    /// `column LIKE '%suffix'`, for strings and bytes.
    pub fn ends_with(self, suffix: impl Into<Literal>) -> Predicate {
        self.meets(Condition::Matches(vec![Token::Any, Token::Literal(suffix.into())]))
    }

    /// `column LIKE '%part%'`, for strings and bytes.
    pub fn contains(self, part: impl Into<Literal>) -> Predicate {
        self.meets(Condition::Matches(vec![Token::Any, Token::Literal(part.into()), Token::Any]))
    }

    /// `column LIKE pattern`, for strings and bytes. `%` stands for any text, and `_` for one
    /// character, or one byte in a column of bytes. `\%`, `\_` and `\\` stand for those characters
    /// themselves. Only the text before the first wildcard lets statistics prune.
    pub fn like(self, pattern: &str) -> Predicate {
        self.like_at(pattern, &TextOrigin::default())
    }

    fn like_at(self, pattern: &str, origin: &TextOrigin) -> Predicate {
        let literal = |text: String| Literal { origin: origin.clone(), ..text.into() };
        let tokens = Vec::from_iter(tokens_of(pattern).into_iter().map(|token| token.map(literal)));
        match &tokens[..] {
            [Token::Literal(whole)] => self.eq(whole.clone()),
            [Token::Literal(prefix), Token::Any] => self.starts_with(prefix.clone()),
            _ => self.meets(Condition::Matches(tokens)),
        }
    }

    /// `column IS NULL`, which also holds where a struct above it is null. It is the one condition
    /// that a struct, a list or a map can have. An empty list is not null.
    pub fn is_null(self) -> Predicate {
        self.meets(Condition::IsNull)
    }
}

impl Predicate {
    /// Holds where every one of `predicates` does, and so always if there are none.
    pub fn all(predicates: impl IntoIterator<Item = Self>) -> Self {
        Self { expression: Expression::All(predicates.into_iter().collect()), negated: false }
    }

    /// Holds where one of `predicates` does, and so never if there are none.
    pub fn any(predicates: impl IntoIterator<Item = Self>) -> Self {
        Self { expression: Expression::Any(predicates.into_iter().collect()), negated: false }
    }

    /// The same tree of `AND`, `OR` and `NOT`, with what `replace` makes of each condition. It is
    /// given the condition's column too.
    pub fn map_conditions(self, replace: &mut impl FnMut(&ColumnPath, Self) -> Self) -> Self {
        let mut map =
            |parts: Vec<Self>| parts.into_iter().map(|part| part.map_conditions(replace)).collect();
        let expression = match self.expression {
            Expression::All(parts) => Expression::All(map(parts)),
            Expression::Any(parts) => Expression::Any(map(parts)),
            Expression::Leaf(column, condition) => {
                let path = column.path.clone();
                let replaced = replace(&path, column.meets(*condition));
                return if self.negated { !replaced } else { replaced };
            }
        };
        Self { expression, negated: self.negated }
    }

    /// Holds where both do.
    pub fn and(mut self, other: Self) -> Self {
        match &mut self {
            Self { expression: Expression::All(parts), negated: false } => parts.push(other),
            _ => return Self::all([self, other]),
        }
        self
    }

    /// Holds where either does.
    pub fn or(mut self, other: Self) -> Self {
        match &mut self {
            Self { expression: Expression::Any(parts), negated: false } => parts.push(other),
            _ => return Self::any([self, other]),
        }
        self
    }
}

/// SQL's `NOT`, under which an unknown stays unknown.
impl std::ops::Not for Predicate {
    type Output = Self;

    fn not(self) -> Self {
        Self { negated: !self.negated, ..self }
    }
}
