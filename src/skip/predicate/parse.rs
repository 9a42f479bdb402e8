//! Parses the text form of a predicate, which is a small subset of SQL's `WHERE`.

use std::str::FromStr;
use std::sync::Arc;

use super::bind::MOST_DEPTH;
use super::literal::{Constant, TextKind, parse_hex};
use super::origin::TextOrigin;
use super::pattern::Case;
use super::{ColumnRef, Literal, Predicate, variant};
use crate::base::error::{Error, Result};
use crate::base::lexer::Lexer;
use crate::model::schema::ColumnPath;

/// Parses a filter written like SQL's `WHERE`. Keywords may be in any letter case.
///
/// - Conditions are `= != < <= > >=`, `IN`, `BETWEEN`, [`LIKE`](ColumnRef::like),
///   [`ILIKE`](ColumnRef::ilike) and `IS [NOT] NULL|TRUE|FALSE`. Combine them with `AND`, `OR`,
///   `NOT` and brackets.
/// - `s.v` is a struct's field, and `"a.b"` is a single name. Names
///   [ignore case](ColumnPath::ignoring_case) if there is no exact match.
/// - `tags['k']` is the value under [a key](ColumnRef::key) of a map, and `ANY(codes)` stands for
///   [any element](ColumnRef::any) of a list, under every operator.
/// - A quoted literal is parsed as its column's type, and `X'9c00'` is binary.
/// - The Cargo feature `geometry` adds `BOX_INTERSECTS(column, xmin, ymin, xmax, ymax)`, and
///   `variant` adds paths such as `v:user.tags[0]`.
///
/// # Errors
///
/// `Misuse`, with the position of the mistake, if the text is not a valid filter. `Limit` if
/// brackets nest more than 200 deep.
impl FromStr for Predicate {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut parser = Parser { lexer: Lexer::new(text), text: text.into() };
        let predicate = parser.any(0)?;
        parser.lexer.expect_end("AND, OR or the end of the filter")?;
        Ok(predicate)
    }
}

type Comparison = fn(ColumnRef, Literal) -> Predicate;

#[derive(Clone, Copy)]
struct Operator {
    symbol: &'static str,
    /// The comparison for `column OP value`.
    compare: Comparison,
    /// The comparison for `value OP column`.
    swapped: Comparison,
}

/// Longest first, so that `<=` is not read as `<`.
const OPERATORS: [Operator; 8] = [
    Operator { symbol: "<=", compare: ColumnRef::le, swapped: ColumnRef::ge },
    Operator { symbol: ">=", compare: ColumnRef::ge, swapped: ColumnRef::le },
    Operator { symbol: "<>", compare: ColumnRef::ne, swapped: ColumnRef::ne },
    Operator { symbol: "!=", compare: ColumnRef::ne, swapped: ColumnRef::ne },
    Operator { symbol: "==", compare: ColumnRef::eq, swapped: ColumnRef::eq },
    Operator { symbol: "=", compare: ColumnRef::eq, swapped: ColumnRef::eq },
    Operator { symbol: "<", compare: ColumnRef::lt, swapped: ColumnRef::gt },
    Operator { symbol: ">", compare: ColumnRef::gt, swapped: ColumnRef::lt },
];

struct Parser<'a> {
    lexer: Lexer<'a>,
    text: Arc<str>,
}

impl Parser<'_> {
    fn origin(&self) -> TextOrigin {
        TextOrigin(Some((self.text.clone(), self.lexer.position())))
    }

    fn separated<T>(
        &mut self,
        separator: &str,
        mut part: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut parts = vec![part(self)?];
        while self.lexer.eat(separator) {
            parts.push(part(self)?);
        }
        Ok(parts)
    }

    /// Parses an `OR` of `AND`s. `depth` is the number of open brackets.
    fn any(&mut self, depth: usize) -> Result<Predicate> {
        let all = |parser: &mut Self| {
            parser.separated("and", |parser| parser.term(depth)).map(Predicate::all)
        };
        self.separated("or", all).map(Predicate::any)
    }

    fn term(&mut self, depth: usize) -> Result<Predicate> {
        let mut negated = false;
        while self.lexer.eat("not") {
            negated = !negated;
        }
        if depth > MOST_DEPTH {
            let error = error!(Limit, "the filter has more than {MOST_DEPTH} brackets open");
            return Err(self.origin().point(error));
        }
        let term = if self.lexer.eat("(") {
            let inner = self.any(depth + 1)?;
            self.lexer.expect(")")?;
            inner
        } else {
            self.condition()?
        };
        Ok(if negated { !term } else { term })
    }

    fn condition(&mut self) -> Result<Predicate> {
        let start = self.lexer.clone();
        // Try `value OP column` first, and backtrack if the text has another form.
        if let Ok(literal) = self.literal()
            && let Some(Operator { swapped, .. }) = self.operator()
            && !self.at_literal()
        {
            return Ok(swapped(self.column()?, literal));
        }
        self.lexer = start.clone();
        if self.lexer.eat("box_intersects") && self.lexer.eat("(") {
            return self.box_intersects();
        }
        self.lexer = start;
        let column = self.column()?;
        if !column.is_any {
            return self.condition_on(column);
        }
        let each = self.condition_on(ColumnRef { is_any: false, ..column.clone() })?;
        Ok(column.each(|_| each))
    }

    /// Parses what follows a column.
    fn condition_on(&mut self, column: ColumnRef) -> Result<Predicate> {
        if let Some(Operator { compare, .. }) = self.operator() {
            return Ok(compare(column, self.literal()?));
        }
        let is = self.lexer.eat("is");
        let negated = self.lexer.eat("not");
        let condition = if is {
            self.is_what(column)?
        } else if self.lexer.eat("in") {
            self.lexer.expect("(")?;
            let values = self.separated(",", Self::literal)?;
            self.lexer.expect(")")?;
            column.is_in(values)
        } else if self.lexer.eat("between") {
            let low = self.literal()?;
            self.lexer.expect("AND")?;
            column.between(low, self.literal()?)
        } else if self.lexer.eat("like") {
            self.like(column, Case::Exact)?
        } else if self.lexer.eat("ilike") {
            self.like(column, Case::Any)?
        } else if !negated && self.at_end_of_term() {
            // A column alone is short for `column = true`.
            column.clone().eq(Literal { origin: column.origin, ..true.into() })
        } else if !negated && !self.lexer.rest().starts_with(char::is_alphanumeric) {
            return Err(self
                .lexer
                .expected("a comparison; a name with other signs than _ goes in double quotes"));
        } else {
            return Err(self.lexer.expected("a comparison, IN, BETWEEN, LIKE, ILIKE or IS"));
        };
        Ok(if negated { !condition } else { condition })
    }

    /// Parses what follows `IS [NOT]`. These conditions are never unknown, so `IS NOT TRUE` keeps
    /// nulls.
    fn is_what(&mut self, column: ColumnRef) -> Result<Predicate> {
        if self.lexer.eat("null") {
            return Ok(column.is_null());
        }
        let origin = self.origin();
        let Some(value) =
            [true, false].into_iter().find(|value| self.lexer.eat(&value.to_string()))
        else {
            return Err(self.lexer.expected("NULL, TRUE or FALSE"));
        };
        Ok(column.clone().eq(Literal { origin, ..value.into() }).and(!column.is_null()))
    }

    /// Parses what follows `BOX_INTERSECTS(`.
    fn box_intersects(&mut self) -> Result<Predicate> {
        #[cfg(feature = "geometry")]
        return super::geometry::parse_box(self.column()?, &mut self.lexer);
        #[cfg(not(feature = "geometry"))]
        bail!(Unsupported, "BOX_INTERSECTS needs the Cargo feature `geometry`")
    }

    fn at_end_of_term(&self) -> bool {
        self.lexer.rest().is_empty()
            || [")", "and", "or"].iter().any(|token| self.lexer.clone().eat(token))
    }

    fn at_literal(&self) -> bool {
        Self { lexer: self.lexer.clone(), text: self.text.clone() }.literal().is_ok()
    }

    fn operator(&mut self) -> Option<Operator> {
        OPERATORS.into_iter().find(|operator| self.lexer.eat(operator.symbol))
    }

    fn column(&mut self) -> Result<ColumnRef> {
        let mut ahead = self.lexer.clone();
        if !(ahead.eat("any") && ahead.eat("(")) {
            return self.plain_column();
        }
        self.lexer = ahead;
        let column = self.plain_column()?;
        self.lexer.expect(")")?;
        Ok(column.any())
    }

    fn path(&mut self) -> Result<ColumnPath> {
        let names = self.separated(".", |parser| parser.lexer.name())?;
        Ok(ColumnPath::new(names).ignoring_case())
    }

    fn plain_column(&mut self) -> Result<ColumnRef> {
        let origin = self.origin();
        let mut column = ColumnRef { origin, ..super::col(self.path()?) };
        while self.lexer.eat("[") {
            column = column.key(self.literal()?);
            self.lexer.expect("]")?;
            if self.lexer.eat(".") {
                column = column.member(self.path()?);
            }
        }
        if !self.lexer.eat(":") {
            return Ok(column);
        }
        variant::parse_path(column, &mut self.lexer)
    }

    fn like(&mut self, column: ColumnRef, case: Case) -> Result<Predicate> {
        let origin = self.origin();
        let Some(pattern) = self.lexer.quoted('\'')? else {
            return Err(self.lexer.expected("a pattern in single quotes"));
        };
        Ok(column.like_at(&pattern, case, &origin))
    }

    fn literal(&mut self) -> Result<Literal> {
        let origin = self.origin();
        let start = self.lexer.clone();
        let rest = self.lexer.rest();
        // The keyword in SQL's `DATE '…'` only matters for a Variant. Any other column parses the
        // text as its own type.
        let is_typed = ["timestamp", "date", "time"].iter().any(|keyword| self.lexer.eat(keyword));
        let constant = if let Some(text) = self.lexer.quoted('\'')? {
            Constant::Text(text)
        } else if is_typed {
            return Err(start.expected("a value"));
        } else if rest.starts_with("x'") || rest.starts_with("X'") {
            self.lexer.take(1);
            let digits = self.lexer.quoted('\'')?;
            let Some(bytes) = digits.as_deref().and_then(parse_hex) else {
                return Err(start.expected("pairs of hex digits"));
            };
            Constant::Bytes(bytes)
        } else if self.lexer.eat("null") {
            Constant::Null
        } else if self.lexer.eat("true") {
            Constant::Boolean(true)
        } else if self.lexer.eat("false") {
            Constant::Boolean(false)
        } else {
            let number = self.lexer.number();
            if number.parse::<f64>().is_err() || !number.contains(|c: char| c.is_ascii_digit()) {
                return Err(start.expected("a value: a number, or text in single quotes"));
            }
            Constant::Number(number.to_owned())
        };
        let text_kind = if is_typed { TextKind::Temporal } else { TextKind::String };
        Ok(Literal { constant, origin, text_kind })
    }
}
