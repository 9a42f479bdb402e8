//! Conditions on rows, built in code or parsed from text.
//!
//! Nulls follow SQL's three-valued logic. Strings compare as unsigned bytes. Among floats, -0.0
//! equals 0.0, and NaN equals itself and is greater than every number. A literal is compared
//! exactly, and is rounded only for a float column. So `x > 1.5` on integers and `x < 1000` on
//! 8-bit integers mean what they say.
//!
//! A [`Predicate`] is independent of any file. A scan *binds* it to the file's schema, which gives
//! a [`Filter`]: a tree of `AND` and `OR` over [`Test`]s, each on one leaf. Pruners work with the
//! filter.
//!
//! ```
//! use marquetry::predicate::{Predicate, col};
//!
//! let built = col("fare").gt(100.0).and(!col("driver.name").is_null());
//! let parsed: Predicate = "fare > 100 and driver.name is not null".parse()?;
//! # Ok::<(), marquetry::Error>(())
//! ```

// ```text
// text --parse--> Predicate --bind--> Filter (a tree of Nodes)
//                                       +-- Test         one leaf: a ValueSet, and maybe a Check
//                                       +-- NullTest     a struct, list or map IS NULL
//                                       +-- ElementTest  the elements of lists and maps
//                                       +-- NestedTest   the unshredded values of a Variant
// ```
//
// Binding turns each comparison into a set of value ranges (`ValueSet`). Rows, dictionaries,
// min/max statistics and bloom filters are all tested against that one set, so they cannot
// disagree. A condition that ranges cannot express, such as a `LIKE` pattern, adds a `Check`. The
// set is then a superset that is used only to prune, such as the range of the pattern's prefix.
//
// | Files                                            | Job                                   |
// |--------------------------------------------------|---------------------------------------|
// | `parse`, `origin`                                | Parse text, and locate errors in it   |
// | `binder`, `bind`, `in_list`                      | Find the leaves, and build the tree   |
// | `elements`                                       | The same inside lists and maps        |
// | `literal`, `promoted`, `value_set`               | Turn literals into ranges of values   |
// | `filter`, `node`, `test`                         | The bound tree, and its use to prune  |
// | `accepted`, `slots`                              | Test a column against a set of ranges |
// | `check`, `pattern`, `geometry`, `variant`        | Conditions that are not only ranges   |

mod accepted;
mod bind;
mod binder;
mod check;
mod elements;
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
pub(crate) use node::{Element, ElementTest, Fold, Node};
pub use test::Test;

use std::ops::Bound;
use std::sync::Arc;

use self::check::CustomCondition;
use self::in_list::InList;
use self::origin::TextOrigin;
use self::pattern::{Case, Token, tokens_of};
use crate::format::variant::VariantPath;
use crate::model::schema::ColumnPath;

/// A condition on a row's fields. Names and types are checked against the schema when a scan
/// starts.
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
    /// `ANY(column)`, and the condition that one element has to pass.
    AnyElement(ColumnRef, Box<Predicate>),
}

#[derive(Debug, Clone)]
enum Condition {
    IsNull,
    Range(Bound<Literal>, Bound<Literal>),
    In(Arc<InList>),
    StartsWith(Literal),
    Matches(Vec<Token<Literal>>, Case),
    #[cfg_attr(not(feature = "geometry"), expect(dead_code))]
    Custom(Arc<dyn CustomCondition>),
}

/// A column to put a condition on. See [`col`].
#[derive(Debug, Clone)]
#[must_use]
pub struct ColumnRef {
    path: ColumnPath,
    /// For a Variant column, the path inside each Variant that the condition applies to.
    within: Option<VariantPath>,
    /// The keys of maps, and members of their values, that lead on from `path`.
    subscripts: Vec<Subscript>,
    is_any: bool,
    origin: TextOrigin,
}

/// One step from a column into its values.
#[derive(Debug, Clone)]
enum Subscript {
    Key(Literal),
    Member(ColumnPath),
}

/// Starts a [`Predicate`] on the field at `path`.
pub fn col(path: impl Into<ColumnPath>) -> ColumnRef {
    let origin = TextOrigin::default();
    ColumnRef { path: path.into(), within: None, subscripts: Vec::new(), is_any: false, origin }
}

impl ColumnRef {
    /// `ANY(column)`: the condition that follows holds if any element passes. The result is null for
    /// a null list, and otherwise true or false. Nested lists count as one.
    ///
    /// The elements may be members of structs, as in `stops.city`, or a map's keys or values, as in
    /// `tags.key`. `any().ne(5)` asks for an element other than 5, and `!any().eq(5)` for a list
    /// without a 5.
    ///
    /// ```
    /// use marquetry::{ParquetFile, col};
    ///
    /// let scan = ParquetFile::open("testdata/trips.parquet")?.scan();
    /// let batches = scan.filter(col("stops.city").any().eq("Atlantis")).batches()?;
    /// assert_eq!(batches.count(), 0);
    /// # Ok::<(), marquetry::Error>(())
    /// ```
    pub fn any(self) -> Self {
        Self { is_any: true, ..self }
    }

    /// `column[key]`: the value under `key` in a map, or null if there is none. If a map repeats a
    /// key, its last value counts.
    pub fn key(mut self, key: impl Into<Literal>) -> Self {
        self.subscripts.push(Subscript::Key(key.into()));
        self
    }

    /// `column[key].path`: a member of the struct that [`Self::key`] found.
    pub fn member(mut self, path: impl Into<ColumnPath>) -> Self {
        self.subscripts.push(Subscript::Member(path.into()));
        self
    }

    /// Returns the condition that `build` makes. Under [`Self::any`], one element has to pass that
    /// whole condition.
    fn each(self, build: impl FnOnce(Self) -> Predicate) -> Predicate {
        if !self.is_any {
            return build(self);
        }
        let each = build(Self { is_any: false, ..self.clone() });
        Predicate { expression: Expression::AnyElement(self, each.into()), negated: false }
    }

    fn meets(self, condition: Condition) -> Predicate {
        self.each(|column| Predicate {
            expression: Expression::Leaf(column, condition.into()),
            negated: false,
        })
    }

    /// `column = value`
    pub fn eq(self, value: impl Into<Literal>) -> Predicate {
        self.is_in([value])
    }

    /// `column != value`
    pub fn ne(self, value: impl Into<Literal>) -> Predicate {
        self.each(|column| !column.eq(value))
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
        self.each(|column| column.clone().ge(low).and(column.le(high)))
    }

    /// `column IN (values)`
    ///
    /// The list is converted, sorted and hashed once for each column type that it is used with.
    /// Clones of a predicate share that work, so for a long list, build one predicate and clone it
    /// for each file.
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
        self.meets(Condition::Matches(vec![Token::Any, Token::Literal(suffix.into())], Case::Exact))
    }

    /// `column LIKE '%part%'`, for strings and bytes.
    pub fn contains(self, part: impl Into<Literal>) -> Predicate {
        let tokens = vec![Token::Any, Token::Literal(part.into()), Token::Any];
        self.meets(Condition::Matches(tokens, Case::Exact))
    }

    /// `column LIKE pattern`, for strings and bytes. `%` matches any text, and `_` matches one
    /// character, or one byte in a binary column. `\%`, `\_` and `\\` match those characters
    /// literally. Statistics can prune only by the text before the first wildcard.
    pub fn like(self, pattern: &str) -> Predicate {
        self.like_at(pattern, Case::Exact, &TextOrigin::default())
    }

    /// `column ILIKE pattern`: as [`Self::like`], in any letter case. Each character is compared
    /// by its lower case, so `ß` does not match `SS`. In a binary column, only ASCII letters have a
    /// case. Statistics cannot prune by it.
    pub fn ilike(self, pattern: &str) -> Predicate {
        self.like_at(pattern, Case::Any, &TextOrigin::default())
    }

    fn like_at(self, pattern: &str, case: Case, origin: &TextOrigin) -> Predicate {
        let literal = |text: String| Literal { origin: origin.clone(), ..text.into() };
        let tokens = Vec::from_iter(tokens_of(pattern).into_iter().map(|token| token.map(literal)));
        match (&tokens[..], case) {
            ([Token::Literal(whole)], Case::Exact) => self.eq(whole.clone()),
            ([Token::Literal(prefix), Token::Any], Case::Exact) => self.starts_with(prefix.clone()),
            _ => self.meets(Condition::Matches(tokens, case)),
        }
    }

    /// `column IS NULL`, which is also true where an enclosing struct is null. This is the only
    /// condition allowed on a struct, a list or a map. An empty list is not null.
    pub fn is_null(self) -> Predicate {
        self.meets(Condition::IsNull)
    }

    /// `column IS NOT NULL`. Under [`Self::any`], some element has to be non-null.
    pub fn is_not_null(self) -> Predicate {
        self.each(|column| !column.is_null())
    }
}

impl Predicate {
    /// The `AND` of `predicates`. Always true if there are none.
    pub fn all(predicates: impl IntoIterator<Item = Self>) -> Self {
        Self { expression: Expression::All(predicates.into_iter().collect()), negated: false }
    }

    /// The `OR` of `predicates`. Always false if there are none.
    pub fn any(predicates: impl IntoIterator<Item = Self>) -> Self {
        Self { expression: Expression::Any(predicates.into_iter().collect()), negated: false }
    }

    /// Replaces each condition by the result of `replace`, keeping the tree of `AND`, `OR` and
    /// `NOT`. `replace` gets the path of the condition's column, and the condition.
    pub fn map_conditions(self, replace: &mut impl FnMut(&ColumnPath, Self) -> Self) -> Self {
        let mut map =
            |parts: Vec<Self>| parts.into_iter().map(|part| part.map_conditions(replace)).collect();
        let expression = match self.expression {
            Expression::All(parts) => Expression::All(map(parts)),
            Expression::Any(parts) => Expression::Any(map(parts)),
            Expression::Leaf(ref column, _) | Expression::AnyElement(ref column, _) => {
                let path = column.path.clone();
                let replaced = replace(&path, Self { expression: self.expression, negated: false });
                return if self.negated { !replaced } else { replaced };
            }
        };
        Self { expression, negated: self.negated }
    }

    /// `self AND other`
    pub fn and(mut self, other: Self) -> Self {
        match &mut self {
            Self { expression: Expression::All(parts), negated: false } => parts.push(other),
            _ => return Self::all([self, other]),
        }
        self
    }

    /// `self OR other`
    pub fn or(mut self, other: Self) -> Self {
        match &mut self {
            Self { expression: Expression::Any(parts), negated: false } => parts.push(other),
            _ => return Self::any([self, other]),
        }
        self
    }
}

/// SQL's `NOT`. A comparison with null is unknown, and so is its negation: the row passes neither.
impl std::ops::Not for Predicate {
    type Output = Self;

    fn not(self) -> Self {
        Self { negated: !self.negated, ..self }
    }
}
