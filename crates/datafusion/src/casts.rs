//! Reading a file as the types that its table was declared with.

use std::sync::Arc;

use datafusion::arrow::datatypes::{FieldRef, Fields, Schema};
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::physical_expr::expressions::{CastExpr, Column};

use crate::{Expr, schemas};

/// The columns of one file that have to be read as they are, and then cast.
pub struct Casts {
    /// The table's schema, with the file's types for those columns.
    pub read_as: Schema,
    /// Those columns, as the table has them.
    wanted: Fields,
}

impl Casts {
    pub fn none(table: &Schema) -> Self {
        Self { read_as: table.clone(), wanted: Fields::empty() }
    }

    pub fn new(table: &Schema, file: &Fields) -> Self {
        let mut read_as = Vec::new();
        let mut wanted = Vec::new();
        for field in table.fields() {
            match differing(field, file) {
                Some(own) => {
                    read_as.push(own.clone());
                    wanted.push(field.clone());
                }
                None => read_as.push(field.clone()),
            }
        }
        Self { read_as: Schema::new(read_as), wanted: wanted.into() }
    }

    /// `expr`, for columns of [`Self::read_as`]. No filter on a cast is pushed into the scan.
    pub fn apply(&self, expr: &Expr) -> Result<Expr> {
        let cast = |expr: Expr| {
            let column = expr.downcast_ref::<Column>();
            Ok(match column.and_then(|column| self.wanted.find(column.name())) {
                Some((_, field)) => {
                    let cast = CastExpr::new(expr, field.data_type().clone(), None);
                    Transformed::yes(Arc::new(cast) as Expr)
                }
                None => Transformed::no(expr),
            })
        };
        expr.clone().transform_up(cast).data()
    }
}

/// The file's field for one of the table's, if it cannot be read as that.
pub fn differing<'a>(field: &FieldRef, file: &'a Fields) -> Option<&'a FieldRef> {
    let (_, own) = file.find(field.name())?;
    schemas::merge_field(field, own).is_err().then_some(own)
}
