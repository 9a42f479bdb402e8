//! Which parts of a table's columns some expressions look at.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema};
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::functions::core::getfield::GetFieldFunc;
use datafusion::physical_expr::ScalarFunctionExpr;
use datafusion::physical_expr::expressions::{CastExpr, Column};

use crate::Expr;
use crate::operands::constant_text;

/// What is needed of a value. A list needs of each item what is needed of the list.
enum Need {
    Whole,
    Fields(BTreeMap<String, Need>),
}

impl Need {
    fn field(name: &str, need: Self) -> Self {
        Self::Fields([(name.to_owned(), need)].into())
    }

    /// What a cast keeps. Only these kinds are cast by field name.
    fn of_cast(from: &DataType, to: &DataType) -> Self {
        use DataType::*;
        match (from, to) {
            (List(from), List(to)) | (LargeList(from), LargeList(to)) => {
                Self::of_cast(from.data_type(), to.data_type())
            }
            (Struct(from), Struct(to)) => {
                let kept = |to: &FieldRef| {
                    Some((
                        to.name().clone(),
                        Self::of_cast(from.find(to.name())?.1.data_type(), to.data_type()),
                    ))
                };
                let kept = BTreeMap::from_iter(to.iter().filter_map(kept));
                if kept.is_empty() { Self::Whole } else { Self::Fields(kept) }
            }
            _ => Self::Whole,
        }
    }

    fn add(&mut self, other: Self) {
        let (Self::Fields(fields), Self::Fields(others)) = (&mut *self, other) else {
            return *self = Self::Whole;
        };
        for (name, need) in others {
            fields.entry(name).or_insert(Self::Fields(BTreeMap::new())).add(need);
        }
    }

    /// Adds what `expr` looks at to give `wanted` of its value.
    fn add_expr(&mut self, expr: &Expr, wanted: Self, schema: &Schema) -> Result<()> {
        if let Some(column) = expr.downcast_ref::<Column>() {
            self.add(Self::field(column.name(), wanted));
        } else if let Some((parent, names)) = field_access(expr, schema) {
            let wanted = names.iter().rfold(wanted, |need, name| Self::field(name, need));
            self.add_expr(parent, wanted, schema)?;
        } else if let Some(cast) = expr.downcast_ref::<CastExpr>() {
            let wanted = Self::of_cast(&cast.expr().data_type(schema)?, cast.cast_type());
            self.add_expr(cast.expr(), wanted, schema)?;
        } else {
            expr.children()
                .iter()
                .try_for_each(|child| self.add_expr(child, Self::Whole, schema))?;
        }
        Ok(())
    }

    fn clip_fields(&self, fields: &Fields) -> Fields {
        let Self::Fields(needs) = self else { return fields.clone() };
        fields.iter().filter_map(|field| Some(needs.get(field.name())?.clip(field))).collect()
    }

    fn clip(&self, field: &Field) -> FieldRef {
        Arc::new(field.clone().with_data_type(match field.data_type() {
            DataType::Struct(fields) => DataType::Struct(self.clip_fields(fields)),
            DataType::List(item) => DataType::List(self.clip(item)),
            DataType::LargeList(item) => DataType::LargeList(self.clip(item)),
            other => other.clone(),
        }))
    }
}

/// For `parent.a.b` through structs alone: the parent, and the names.
fn field_access<'a>(expr: &'a Expr, schema: &Schema) -> Option<(&'a Expr, Vec<&'a str>)> {
    let (parent, names) =
        ScalarFunctionExpr::try_downcast_func::<GetFieldFunc>(&**expr)?.args().split_first()?;
    let mut data_type = parent.data_type(schema).ok()?;
    let name = |name: &'a Expr| {
        let name = constant_text(name)?;
        let DataType::Struct(fields) = &data_type else { return None };
        data_type = fields.find(name)?.1.data_type().clone();
        Some(name)
    };
    Some((parent, names.iter().map(name).collect::<Option<_>>()?))
}

/// `schema` without the leaves that none of `exprs` looks at.
pub fn needed<'a>(exprs: impl IntoIterator<Item = &'a Expr>, schema: &Schema) -> Result<Schema> {
    let mut row = Need::Fields(BTreeMap::new());
    exprs.into_iter().try_for_each(|expr| row.add_expr(expr, Need::Whole, schema))?;
    Ok(Schema::new(row.clip_fields(schema.fields())))
}

/// `expr`, for batches of the schema that [`needed`] gave.
pub fn rebind(expr: &Expr, schema: &Schema) -> Result<Expr> {
    let rebind = |expr: Expr| {
        Ok(if let Some(column) = expr.downcast_ref::<Column>() {
            Transformed::yes(Arc::new(Column::new_with_schema(column.name(), schema)?) as Expr)
        } else if let Some(call) = ScalarFunctionExpr::try_downcast_func::<GetFieldFunc>(&*expr) {
            // It remembers its type, which may now have fewer fields.
            let function = call.fun().clone().into();
            let settings = call.config_options().clone().into();
            let call =
                ScalarFunctionExpr::try_new(function, call.args().to_vec(), schema, settings)?;
            Transformed::yes(Arc::new(call) as Expr)
        } else {
            Transformed::no(expr)
        })
    };
    expr.clone().transform_up(rebind).data()
}
