//! From the engine's expressions to predicates. Where the two differ the engine is right, so a
//! predicate either keeps the same rows as its expression, or says that it keeps more.

use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::Schema;
use datafusion::common::ScalarValue;
use datafusion::functions::string::{contains, ends_with, starts_with};
use datafusion::functions_nested::array_has::{
    array_has_all_udf, array_has_any_udf, array_has_udf,
};
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{
    BinaryExpr, CaseExpr, InListExpr, IsNotNullExpr, IsNullExpr, LikeExpr, NotExpr,
};
use marquetry::predicate::{ColumnRef, Filter, Predicate, col};
use marquetry::schema::DataType as Stored;

use crate::Expr;
use crate::literals::{Conversion, Preimage};
use crate::operands::{Operand, Place, arguments_of, constant, constant_text, results_of};
use crate::schemas::plain;

pub struct Translation {
    pub predicate: Predicate,
    pub is_exact: bool,
}

impl Translation {
    fn exact(predicate: Predicate) -> Self {
        Self { predicate, is_exact: true }
    }

    fn always(holds: bool) -> Self {
        Self::exact(if holds { Predicate::all([]) } else { Predicate::any([]) })
    }

    fn inexact(self) -> Self {
        Self { is_exact: false, ..self }
    }

    /// A part that has no translation is left out.
    fn all(parts: impl IntoIterator<Item = Option<Self>>) -> Option<Self> {
        let parts = Vec::from_iter(parts);
        let is_exact = parts.iter().all(|part| part.as_ref().is_some_and(|part| part.is_exact));
        let predicate =
            parts.into_iter().flatten().map(|part| part.predicate).reduce(Predicate::and)?;
        Some(Self { predicate, is_exact })
    }

    fn any(parts: impl IntoIterator<Item = Option<Self>>) -> Option<Self> {
        let parts: Vec<Self> = parts.into_iter().collect::<Option<_>>()?;
        let is_exact = parts.iter().all(|part| part.is_exact);
        Some(Self {
            predicate: Predicate::any(parts.into_iter().map(|part| part.predicate)),
            is_exact,
        })
    }

    /// For the rows where the expression is false, if `negated`. The opposite of more rows would be
    /// fewer, so only an exact translation can be negated.
    fn negate_if(self, negated: bool) -> Option<Self> {
        if negated { self.is_exact.then(|| Self::exact(!self.predicate)) } else { Some(self) }
    }
}

/// Translates expressions on the table's columns, for one file.
#[derive(Clone, Copy)]
pub struct Translator<'a> {
    pub table: &'a Schema,
    pub file: &'a marquetry::schema::Schema,
    /// The engine puts a NaN with a sign below all else. Without those, a translation of `<` on
    /// floats is good only for pruning.
    pub keeps_signed_nans: bool,
}

/// The items of a constant list, unless it is empty or has a null.
fn constant_items(expr: &Expr) -> Option<Vec<ScalarValue>> {
    let items = constant(expr)?.to_array().ok()?.as_list_opt::<i32>()?.iter().next()??;
    let item =
        |index| ScalarValue::try_from_array(&items, index).ok().filter(|item| !item.is_null());
    (!items.is_empty()).then(|| (0..items.len()).map(item).collect())?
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
        Filter::new(&translation.predicate, self.file).is_ok().then_some(translation)
    }

    fn operand<'e>(self, expr: &'e Expr) -> Option<Operand<'e>> {
        Operand::of(expr, self.table)
    }

    /// The rows where `expr` is true or, if `negated`, false. Those where it is null are neither.
    fn rows_where(self, expr: &Expr, negated: bool) -> Option<Translation> {
        if let Some(not) = expr.downcast_ref::<NotExpr>() {
            self.rows_where(not.arg(), !negated)
        } else if let Some(value) = constant(expr) {
            Some(Translation::always(*value == ScalarValue::Boolean(Some(!negated))))
        } else if let Some(binary) = expr.downcast_ref::<BinaryExpr>() {
            self.binary(binary, negated)
        } else if let Some(test) = expr.downcast_ref::<IsNullExpr>() {
            self.nulls(&self.operand(test.arg())?, negated)
        } else if let Some(test) = expr.downcast_ref::<IsNotNullExpr>() {
            self.nulls(&self.operand(test.arg())?, !negated)
        } else if let Some(test) = expr.downcast_ref::<InListExpr>() {
            let values: Vec<_> = test.list().iter().map(constant).collect::<Option<_>>()?;
            self.is_in(&self.operand(test.expr())?, &values)?.negate_if(negated != test.negated())
        } else if let Some(case) = expr.downcast_ref::<CaseExpr>() {
            Translation::any(results_of(case).map(|result| self.rows_where(result, negated)))
                .map(Translation::inexact)
        } else if let Some(like) = expr.downcast_ref::<LikeExpr>() {
            self.like(like)?.negate_if(negated != like.negated())
        } else if let Some(translation) = self.call(expr) {
            translation.negate_if(negated)
        } else {
            self.compare(&self.operand(expr)?, Operator::Eq, &ScalarValue::Boolean(Some(!negated)))
        }
    }

    fn binary(self, expr: &BinaryExpr, negated: bool) -> Option<Translation> {
        let sides = [expr.left(), expr.right()];
        let operator = *expr.op();
        if matches!(operator, Operator::And | Operator::Or) {
            let sides = sides.map(|side| self.rows_where(side, negated));
            let needs_both = (operator == Operator::And) != negated;
            return if needs_both { Translation::all(sides) } else { Translation::any(sides) };
        }
        let operator = if negated { operator.negate()? } else { operator };
        let (side, operator, value) = match constant(sides[1]) {
            Some(value) => (sides[0], operator, value),
            None => (sides[1], operator.swap()?, constant(sides[0])?),
        };
        if let (Operator::IsNotDistinctFrom, ScalarValue::Boolean(Some(truth))) = (operator, value)
        {
            return self.rows_where(side, !truth);
        }
        let operand = self.operand(side)?;
        match operator {
            Operator::IsNotDistinctFrom | Operator::IsDistinctFrom if value.is_null() => {
                self.nulls(&operand, operator == Operator::IsDistinctFrom)
            }
            Operator::IsNotDistinctFrom => self.compare(&operand, Operator::Eq, value),
            Operator::IsDistinctFrom => Translation::any([
                self.nulls(&operand, false),
                self.compare(&operand, Operator::NotEq, value),
            ]),
            _ => self.compare(&operand, operator, value),
        }
    }

    /// The functions that test text, and those that search lists.
    fn call(self, expr: &Expr) -> Option<Translation> {
        let elements = |list| Operand::elements_of(list, self.table);
        if let Some([text, part]) = arguments_of(expr, contains) {
            self.text(text, |column| Some(column.contains(constant_text(part)?)))
        } else if let Some([text, prefix]) = arguments_of(expr, starts_with) {
            self.text(text, |column| Some(column.starts_with(constant_text(prefix)?)))
        } else if let Some([text, suffix]) = arguments_of(expr, ends_with) {
            self.text(text, |column| Some(column.ends_with(constant_text(suffix)?)))
        } else if let Some([list, value]) = arguments_of(expr, array_has_udf) {
            self.is_in(&elements(list)?, &[constant(value).filter(|value| !value.is_null())?])
        } else if let Some([left, right]) = arguments_of(expr, array_has_any_udf) {
            let (list, values) =
                if constant(left).is_some() { (right, left) } else { (left, right) };
            self.is_in(&elements(list)?, &Vec::from_iter(&constant_items(values)?))
        } else if let Some([list, values]) = arguments_of(expr, array_has_all_udf) {
            let elements = elements(list)?;
            Translation::all(
                constant_items(values)?.iter().map(|value| self.is_in(&elements, &[value])),
            )
        } else {
            None
        }
    }

    fn compare(
        self,
        operand: &Operand,
        operator: Operator,
        value: &ScalarValue,
    ) -> Option<Translation> {
        use Operator::*;
        if !matches!(operator, Eq | NotEq | Lt | LtEq | Gt | GtEq) {
            return None;
        }
        if value.is_null() {
            return Some(Translation::always(false));
        }
        self.test(operand, |column, conversion| {
            let (least, greatest) = match conversion.preimage(value)? {
                Preimage::Exact(value) if !conversion.has_floats() || operator == Eq => {
                    return Some(match operator {
                        Eq => column.eq(value),
                        Lt => column.lt(value),
                        LtEq => column.le(value),
                        Gt => column.gt(value),
                        GtEq => column.ge(value),
                        _ => column.ne(value),
                    });
                }
                Preimage::Exact(value) => (value.clone(), value),
                Preimage::Between(least, greatest) => (least, greatest),
            };
            match operator {
                Eq => Some(column.between(least, greatest)),
                Lt | LtEq if conversion.has_floats() && self.keeps_signed_nans => {
                    Some(column.clone().le(greatest).or(column.eq(f64::NAN)))
                }
                Lt | LtEq => Some(column.le(greatest)),
                Gt | GtEq => Some(column.ge(least)),
                _ => None,
            }
        })
    }

    fn is_in(self, operand: &Operand, values: &[&ScalarValue]) -> Option<Translation> {
        self.test(operand, |column, conversion| {
            let mut exact = Vec::new();
            let mut ranges = Vec::new();
            for value in values {
                match conversion.preimage(value)? {
                    Preimage::Exact(value) => exact.push(value),
                    Preimage::Between(least, greatest) => {
                        ranges.push(column.clone().between(least, greatest))
                    }
                }
            }
            match ranges.is_empty() {
                true => (!exact.is_empty()).then(|| column.is_in(exact)),
                false => Some(Predicate::any(ranges)),
            }
        })
    }

    fn like(self, like: &LikeExpr) -> Option<Translation> {
        let pattern = constant_text(like.pattern())?;
        // In a leaf of bytes, `_` would be a byte and not a character.
        let is_stored_as_bytes = matches!(
            self.operand(like.expr())?.place_in(self.file)?,
            Place::Found(_, field) if *field.data_type() != Stored::String
        );
        let can_run = !like.case_insensitive()
            && has_only_plain_escapes(pattern)
            && !(pattern.contains('_') && is_stored_as_bytes);
        can_run.then(|| self.text(like.expr(), |column| Some(column.like(pattern))))?
    }

    fn text(
        self,
        text: &Expr,
        build: impl FnOnce(ColumnRef) -> Option<Predicate>,
    ) -> Option<Translation> {
        self.test(&self.operand(text)?, |column, _| build(column))
    }

    fn nulls(self, operand: &Operand, negated: bool) -> Option<Translation> {
        if operand.is_picked {
            return negated.then(|| self.test(operand, |column, _| Some(column.is_not_null())))?;
        }
        let Place::Found(path, field) = operand.place_in(self.file)? else {
            return Some(Translation::always(!negated));
        };
        // Other casts make no nulls, but may fail.
        let is_exact = operand.types.len() == 1
            || Conversion::new(field.data_type(), &operand.types)?.is_exact();
        let predicate = if negated { col(path).is_not_null() } else { col(path).is_null() };
        (!operand.has_try_cast).then_some(Translation { predicate, is_exact })
    }

    /// A test that no null passes. In a list or a map, any element may pass it.
    ///
    /// A picked element is thus only looked for among all the others. The library could look a key
    /// up, but where a map repeats a key it takes the last value, and the engine the first.
    fn test(
        self,
        operand: &Operand,
        build: impl FnOnce(ColumnRef, &Conversion) -> Option<Predicate>,
    ) -> Option<Translation> {
        if plain(operand.data_type()).is_nested() {
            return None;
        }
        let Place::Found(path, field) = operand.place_in(self.file)? else {
            // `NOT` would turn this into true, where the engine has null.
            return Some(Translation::always(false).inexact());
        };
        let conversion = Conversion::new(field.data_type(), &operand.types)?;
        let column = if operand.is_repeated() { col(path).any() } else { col(path) };
        let own = Translation {
            predicate: build(column, &conversion)?,
            is_exact: conversion.is_exact() && !operand.is_picked && !operand.has_try_cast,
        };
        let keys = operand.map_keys.iter().map(|(keys, key)| self.is_in(keys, &[key]));
        Translation::all(keys.chain([Some(own)]))
    }
}
