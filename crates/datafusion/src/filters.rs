//! From the engine's expressions to predicates. Where the two differ the engine is right, so a
//! predicate either keeps the same rows as its expression, or says that it keeps more.

use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::ScalarValue;
use datafusion::functions::string::contains::ContainsFunc;
use datafusion::functions::string::ends_with::EndsWithFunc;
use datafusion::logical_expr::{Operator, ScalarUDFImpl};
use datafusion::physical_expr::ScalarFunctionExpr;
use datafusion::physical_expr::expressions::{
    BinaryExpr, Column, InListExpr, IsNotNullExpr, IsNullExpr, LikeExpr, Literal, NotExpr,
};
use marquetry::predicate::{self, ColumnRef, Filter, Predicate, col};
use marquetry::schema::ColumnPath;
use marquetry_arrow::v59::from_arrow;

use crate::Expr;
use crate::leaves::field_access;

pub struct Translation {
    pub predicate: Predicate,
    pub is_exact: bool,
}

/// Translates expressions on the table's columns, for one file or, to plan, for any.
#[derive(Clone, Copy)]
pub struct Translator<'a> {
    pub table: &'a Schema,
    pub file: Option<&'a marquetry::schema::Schema>,
}

fn exact(predicate: Predicate) -> Translation {
    Translation { predicate, is_exact: true }
}

fn always(holds: bool) -> Translation {
    exact(if holds { Predicate::all([]) } else { Predicate::any([]) })
}

fn negate_if(negated: bool, predicate: Predicate) -> Predicate {
    if negated { !predicate } else { predicate }
}

fn constant(expr: &Expr) -> Option<&ScalarValue> {
    expr.downcast_ref::<Literal>().map(Literal::value)
}

/// The two arguments of a call to `F`, if the second is constant text.
fn text_arguments<F: ScalarUDFImpl + 'static>(expr: &Expr) -> Option<(&Expr, &str)> {
    let [leaf, text] = ScalarFunctionExpr::try_downcast_func::<F>(&**expr)?.args() else {
        return None;
    };
    Some((leaf, constant(text)?.try_as_str()??))
}

/// The engine drops a backslash before any other character, where we keep it.
fn has_only_plain_escapes(pattern: &str) -> bool {
    let mut characters = pattern.chars();
    while characters.any(|character| character == '\\') {
        if !matches!(characters.next(), Some('%' | '_' | '\\')) {
            return false;
        }
    }
    true
}

impl Translator<'_> {
    /// `None` if nothing can be ruled out.
    pub fn translate(self, expr: &Expr) -> Option<Translation> {
        let translation = self.rows_where(expr, false)?;
        self.file
            .is_none_or(|file| Filter::new(&translation.predicate, file).is_ok())
            .then_some(translation)
    }

    /// The rows where `expr` is true or, if `negated`, false. Those where it is null are neither.
    fn rows_where(self, expr: &Expr, negated: bool) -> Option<Translation> {
        if let Some(not) = expr.downcast_ref::<NotExpr>() {
            self.rows_where(not.arg(), !negated)
        } else if let Some(value) = constant(expr) {
            Some(always(*value == ScalarValue::Boolean(Some(!negated))))
        } else if let Some(test) = expr.downcast_ref::<IsNullExpr>() {
            self.nulls(test.arg(), negated)
        } else if let Some(test) = expr.downcast_ref::<IsNotNullExpr>() {
            self.nulls(test.arg(), !negated)
        } else if let Some(test) = expr.downcast_ref::<InListExpr>() {
            let values: Vec<_> = test.list().iter().map(constant).collect::<Option<_>>()?;
            let negated = negated != test.negated();
            let is_float = test.expr().data_type(self.table).ok()?.is_floating();
            if values.is_empty() || is_float && negated {
                return None;
            }
            self.test(test.expr(), &values, |column, values| {
                Some(negate_if(negated, column.is_in(values)))
            })
        } else if let Some(like) = expr.downcast_ref::<LikeExpr>() {
            let pattern = constant(like.pattern())?.try_as_str()??;
            let can_run = !like.case_insensitive()
                && has_only_plain_escapes(pattern)
                && !(pattern.contains('_') && self.is_stored_as_bytes(like.expr()));
            let negated = negated != like.negated();
            can_run.then(|| self.text(like.expr(), negated, |column| column.like(pattern)))?
        } else if let Some((leaf, part)) = text_arguments::<ContainsFunc>(expr) {
            self.text(leaf, negated, |column| column.contains(part))
        } else if let Some((leaf, suffix)) = text_arguments::<EndsWithFunc>(expr) {
            self.text(leaf, negated, |column| column.ends_with(suffix))
        } else if let Some(binary) = expr.downcast_ref::<BinaryExpr>() {
            self.binary(binary, negated)
        } else {
            self.compare(expr, Operator::Eq, &ScalarValue::Boolean(Some(!negated)))
        }
    }

    fn binary(self, expr: &BinaryExpr, negated: bool) -> Option<Translation> {
        let left = expr.left();
        let operator = *expr.op();
        let right = expr.right();
        if !matches!(operator, Operator::And | Operator::Or) {
            let operator = if negated { operator.negate()? } else { operator };
            return match constant(right) {
                Some(value) => self.compare(left, operator, value),
                None => self.compare(right, operator.swap()?, constant(left)?),
            };
        }
        let needs_both = (operator == Operator::And) != negated;
        match [left, right].map(|side| self.rows_where(side, negated)) {
            [Some(left), Some(right)] => {
                let join = if needs_both { Predicate::and } else { Predicate::or };
                Some(Translation {
                    predicate: join(left.predicate, right.predicate),
                    is_exact: left.is_exact && right.is_exact,
                })
            }
            [left, right] => left
                .or(right)
                .filter(|_| needs_both)
                .map(|one| Translation { is_exact: false, ..one }),
        }
    }

    fn compare(self, leaf: &Expr, operator: Operator, value: &ScalarValue) -> Option<Translation> {
        use Operator::*;
        if !matches!(operator, Eq | NotEq | Lt | LtEq | Gt | GtEq) {
            return None;
        }
        let is_float = leaf.data_type(self.table).ok()?.is_floating();
        self.test(leaf, &[value], |column, mut values| {
            let value = values.pop()?;
            Some(match (operator, is_float) {
                (Eq, _) => column.eq(value),
                // The engine may tell the zeros apart, and puts a NaN with a sign below all else.
                (Lt | LtEq, true) => column.clone().le(value).or(column.eq(f64::NAN)),
                (Gt, true) | (GtEq, _) => column.ge(value),
                (_, true) => return None,
                (Lt, _) => column.lt(value),
                (LtEq, _) => column.le(value),
                (Gt, _) => column.gt(value),
                _ => column.ne(value),
            })
        })
    }

    /// In such a leaf, `_` would be a byte and not a character.
    fn is_stored_as_bytes(self, leaf: &Expr) -> bool {
        let stored = self.file.zip(self.path(leaf));
        let field = stored.and_then(|(file, names)| file.field(ColumnPath::new(names)).ok());
        field.is_some_and(|field| *field.data_type() != marquetry::schema::DataType::String)
    }

    fn text(
        self,
        leaf: &Expr,
        negated: bool,
        build: impl FnOnce(ColumnRef) -> Predicate,
    ) -> Option<Translation> {
        self.test(leaf, &[], |column, _| Some(negate_if(negated, build(column))))
    }

    fn nulls(self, leaf: &Expr, negated: bool) -> Option<Translation> {
        let names = self.path(leaf)?;
        Some(match self.lacks(&names) {
            true => always(!negated),
            false => exact(negate_if(negated, col(ColumnPath::new(names)).is_null())),
        })
    }

    /// A test that no null passes, which `build` makes from `values` in the leaf's stored type.
    fn test(
        self,
        leaf: &Expr,
        values: &[&ScalarValue],
        build: impl FnOnce(ColumnRef, Vec<predicate::Literal>) -> Option<Predicate>,
    ) -> Option<Translation> {
        let names = self.path(leaf)?;
        let data_type = leaf.data_type(self.table).ok()?;
        let is_number =
            |value: &&ScalarValue| !data_type.is_floating() || value.to_string() != "NaN";
        let is_ordered = match &data_type {
            DataType::Dictionary(_, values) => !values.is_floating(),
            other => !matches!(other, DataType::Interval(_)),
        };
        if !is_ordered || !values.iter().all(is_number) {
            return None;
        }
        if self.lacks(&names) {
            return Some(always(false));
        }
        let path = ColumnPath::new(names);
        let literal = |value: &&ScalarValue| {
            // While planning, only the shape of the predicate matters.
            let Some(file) = self.file else { return Some(false.into()) };
            let stored =
                from_arrow(&value.to_array().ok()?, file.field(&path).ok()?.data_type()).ok()?;
            Some(stored.value(0).into())
        };
        let literals = values.iter().map(literal).collect::<Option<_>>()?;
        Some(Translation {
            predicate: build(col(path), literals)?,
            is_exact: !data_type.is_floating(),
        })
    }

    /// The path of a leaf that the files hold, as against the names of their folders.
    fn path(self, leaf: &Expr) -> Option<Vec<&str>> {
        let mut root = leaf;
        let mut names = Vec::new();
        while let Some((parent, inner)) = field_access(root, self.table) {
            root = parent;
            names = [inner, names].concat();
        }
        let column = root
            .downcast_ref::<Column>()
            .filter(|column| column.index() < self.table.fields().len())?;
        names.insert(0, column.name());
        (!leaf.data_type(self.table).ok()?.is_nested()).then_some(names)
    }

    fn lacks(self, names: &[&str]) -> bool {
        let Some(mut fields) = self.file.map(|file| &file.fields()[..]) else { return false };
        names.iter().any(|name| {
            let found = fields.iter().find(|field| field.name() == *name);
            found.map(|field| fields = field.data_type().children()).is_none()
        })
    }
}
