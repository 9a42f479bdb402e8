//! Finding the leaf that an expression takes its values from, through fields, elements and casts.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::ScalarValue;
use datafusion::functions::core::get_field;
use datafusion::functions_nested::extract::array_element_udf;
use datafusion::functions_nested::map_keys::map_keys_udf;
use datafusion::functions_nested::map_values::map_values_udf;
use datafusion::logical_expr::ScalarUDF;
use datafusion::physical_expr::ScalarFunctionExpr;
use datafusion::physical_expr::expressions::{CaseExpr, CastExpr, Column, Literal, TryCastExpr};
use marquetry::schema::{self, ColumnPath, DataType as Stored};

use crate::{Expr, schemas};

/// The arguments of `expr`, if it calls `function`.
pub fn arguments_of(expr: &Expr, function: fn() -> Arc<ScalarUDF>) -> Option<&[Expr]> {
    let call = expr.downcast_ref::<ScalarFunctionExpr>()?;
    (*call.fun() == *function()).then(|| call.args())
}

pub fn constant(expr: &Expr) -> Option<&ScalarValue> {
    expr.downcast_ref::<Literal>().map(Literal::value)
}

pub fn constant_text(expr: &Expr) -> Option<&str> {
    constant(expr)?.try_as_str()?
}

/// The expressions that `case` may give the value of.
pub fn results_of(case: &CaseExpr) -> impl Iterator<Item = &Expr> {
    case.when_then_expr().iter().map(|(_, then)| then).chain(case.else_expr())
}

#[derive(Clone, Copy)]
enum Step<'a> {
    Member(&'a str),
    Item,
    /// A map's keys (0) or values (1).
    MapPart(usize),
}

/// The values of one field of the files, perhaps cast.
#[derive(Clone)]
pub struct Operand<'a> {
    steps: Vec<Step<'a>>,
    /// The type that the field is read as, and then the result of each cast.
    pub types: Vec<DataType>,
    /// Whether a cast gives null for a value that does not fit.
    pub has_try_cast: bool,
    /// Whether it is one element that is picked out of a list or a map, as in `tags['k']`.
    pub is_picked: bool,
    /// The keys of each map that an element is picked from, with the key that picks it.
    pub map_keys: Vec<(Self, &'a ScalarValue)>,
}

/// What one file has for an operand.
pub enum Place<'a> {
    Missing,
    Found(ColumnPath, &'a schema::Field),
}

impl<'a> Operand<'a> {
    /// `None` if `expr` computes its values in any other way.
    pub fn of(expr: &'a Expr, table: &Schema) -> Option<Self> {
        if let Some(column) = expr.downcast_ref::<Column>() {
            Some(Self {
                steps: vec![Step::Member(column.name())],
                types: vec![table.fields().get(column.index())?.data_type().clone()],
                has_try_cast: false,
                is_picked: false,
                map_keys: Vec::new(),
            })
        } else if let Some(cast) = expr.downcast_ref::<CastExpr>() {
            Some(Self::of(cast.expr(), table)?.cast(cast.cast_type(), cast.cast_options().safe))
        } else if let Some(cast) = expr.downcast_ref::<TryCastExpr>() {
            Some(Self::of(cast.expr(), table)?.cast(cast.cast_type(), true))
        } else if let Some([parent, names @ ..]) = arguments_of(expr, get_field) {
            names
                .iter()
                .try_fold(Self::of(parent, table)?, |parent, name| parent.get(constant(name)?))
        } else if let Some([list, _]) = arguments_of(expr, array_element_udf) {
            Some(Self { is_picked: true, ..Self::elements_of(list, table)? })
        } else {
            None
        }
    }

    /// All the elements of `list`.
    pub fn elements_of(list: &'a Expr, table: &Schema) -> Option<Self> {
        if let Some([map]) = arguments_of(list, map_keys_udf) {
            Self::of(map, table)?.step(Step::MapPart(0))
        } else if let Some([map]) = arguments_of(list, map_values_udf) {
            Self::of(map, table)?.step(Step::MapPart(1))
        } else if let Some(cast) = list.downcast_ref::<CastExpr>()
            && let DataType::List(item) | DataType::LargeList(item) = cast.cast_type()
        {
            Some(
                Self::elements_of(cast.expr(), table)?
                    .cast(item.data_type(), cast.cast_options().safe),
            )
        } else {
            Self::of(list, table)?.step(Step::Item)
        }
    }

    fn cast(mut self, to: &DataType, is_try_cast: bool) -> Self {
        self.types.push(to.clone());
        self.has_try_cast |= is_try_cast;
        self
    }

    /// `self[name]`
    fn get(mut self, name: &'a ScalarValue) -> Option<Self> {
        if !matches!(self.data_type(), DataType::Map(..)) {
            return self.step(Step::Member(name.try_as_str()??));
        }
        let keys = Self { map_keys: Vec::new(), ..self.clone() }.step(Step::MapPart(0))?;
        self.map_keys.push((keys, name));
        self.is_picked = true;
        self.step(Step::MapPart(1))
    }

    fn step(mut self, step: Step<'a>) -> Option<Self> {
        for data_type in &mut self.types {
            let child = match (step, &*data_type) {
                (Step::Member(name), DataType::Struct(members)) => members.find(name)?.1,
                (Step::MapPart(part), DataType::Map(entry, _)) => {
                    schemas::children(entry.data_type()).get(part)?
                }
                (
                    Step::Item,
                    DataType::List(item)
                    | DataType::LargeList(item)
                    | DataType::FixedSizeList(item, _),
                ) => item,
                _ => return None,
            };
            *data_type = child.data_type().clone();
        }
        self.steps.push(step);
        Some(self)
    }

    /// The type after every cast.
    pub fn data_type(&self) -> &DataType {
        &self.types[self.types.len() - 1]
    }

    /// Whether a row may have many of its values.
    pub fn is_repeated(&self) -> bool {
        self.steps.iter().any(|step| !matches!(step, Step::Member(_)))
    }

    /// `None` if `file` nests the field in another way.
    pub fn place_in<'f>(&self, file: &'f schema::Schema) -> Option<Place<'f>> {
        let mut names = Vec::new();
        let mut field: Option<&schema::Field> = None;
        for &step in &self.steps {
            let member = |members: &'f schema::Fields, name| {
                members.positions(name).first().map(|&position| &members[position])
            };
            let next = match (step, field.map(schema::Field::data_type)) {
                (Step::Member(name), None) => member(file.fields(), name),
                (Step::Member(name), Some(Stored::Struct(members))) => member(members, name),
                (Step::Item, Some(Stored::List(item))) => Some(&**item),
                (Step::MapPart(part), Some(Stored::Map(entry))) => {
                    entry.data_type().children().get(part)
                }
                _ => return None,
            };
            let Some(next) = next else { return Some(Place::Missing) };
            if !matches!(step, Step::Item) {
                names.push(next.name());
            }
            field = Some(next);
        }
        Some(Place::Found(ColumnPath::new(names), field?))
    }
}
