//! From expressions on a table to expressions and predicates on one of its files.

use std::collections::HashMap;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::Schema;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Result, ScalarValue};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::physical_expr::expressions::{Literal, lit};
use datafusion::physical_expr::scalar_subquery::ScalarSubqueryExpr;
use datafusion::physical_expr_adapter::replace_columns_with_literals;
use marquetry::ParquetFile;
use marquetry::metadata::FileMetaData;
use marquetry::scan::Scan;
use marquetry::schema::Field;
use marquetry_arrow::v59::WriteConverter;

use crate::casts::Casts;
use crate::filters::{Translation, Translator};
use crate::operands::{Operand, Place};
use crate::query::Query;
use crate::{Expr, schemas};

pub struct Binder {
    pub file: ParquetFile,

    partition_values: HashMap<String, ScalarValue>,
    casts: Casts,
    /// The leaves of a Variant that is shredded anew are not the file's, so nothing is translated.
    is_as_stored: bool,
}

impl Binder {
    /// Also returns a scan of all of `file`, which shreds its Variants as the table does.
    pub fn new(
        query: &Query,
        slice: &PartitionedFile,
        file: &ParquetFile,
    ) -> marquetry::Result<(Self, Scan)> {
        let casts = query.coercion.casts_for(file, query.schema.file_schema())?;
        let mut scan = file.scan();
        let variants = casts.read_as.fields().iter().filter(|field| schemas::has_variant(field));
        let variants = Schema::new(Vec::from_iter(variants.cloned()));
        if !variants.fields().is_empty() {
            scan = scan.shred_variants_as(WriteConverter::new(&variants)?.schema().fields())?;
        }
        let keys = query.schema.table_partition_cols().iter().map(|key| key.name().clone());
        let binder = Self {
            file: file.clone(),
            partition_values: keys.zip(slice.partition_values.iter().cloned()).collect(),
            casts,
            is_as_stored: scan.target().is_none(),
        };
        Ok((binder, scan))
    }

    /// The columns that bound expressions refer to.
    pub fn schema(&self) -> &Schema {
        &self.casts.read_as
    }

    /// Fills in the values of the file's folders, and casts its columns to the table's types.
    pub fn bind_column(&self, expr: &Expr) -> Result<Expr> {
        self.casts.apply(&replace_columns_with_literals(expr.clone(), &self.partition_values)?)
    }

    /// As [`Self::bind_column`], and works out what is then constant.
    pub fn bind(&self, filter: &Expr) -> Result<Expr> {
        self.bind_column(filter)?.transform_up(|part| Ok(fold(part))).data()
    }

    pub fn translate(&self, expr: &Expr) -> Option<Translation> {
        self.translator()?.translate(expr)
    }

    fn translator(&self) -> Option<Translator<'_>> {
        let file = self.file.schema();
        self.is_as_stored.then_some(Translator {
            table: &self.casts.read_as,
            file,
            keeps_signed_nans: true,
        })
    }

    /// Adds the predicate for `filter`, if there is one. Returns whether that is exact.
    pub fn add_predicate(&self, scan: Scan, filter: &Expr) -> (Scan, bool) {
        let Some(Translation { predicate, is_exact }) = self.translate(filter) else {
            return (scan, false);
        };
        let scan = scan.filter(predicate);
        // Where NaNs are not counted, any row group may have one with a sign. DataFusion's reader
        // prunes by the min all the same.
        let by_min = self.translator().filter(|_| !is_exact && !counts_nans(self.file.metadata()));
        match by_min.and_then(|translator| {
            Translator { keeps_signed_nans: false, ..translator }.translate(filter)
        }) {
            Some(by_min) => (scan.prune_by(by_min.predicate), false),
            None => (scan, is_exact),
        }
    }

    /// The leaf that `expr` takes one value of for each row.
    pub fn leaf_of(&self, expr: &Expr) -> Option<&Field> {
        let expr = self.bind(expr).ok()?;
        let operand = Operand::of(&expr, self.schema()).filter(|operand| !operand.is_repeated())?;
        let Place::Found(_, leaf) = operand.place_in(self.file.schema())? else { return None };
        Some(leaf)
    }
}

/// Goes by the first chunk of floats, since it is a writer that counts them or not.
fn counts_nans(metadata: &FileMetaData) -> bool {
    use marquetry::schema::DataType::{Float16, Float32, Float64};
    let mut leaves = metadata.schema().columns().iter();
    let Some(floats) = leaves.find(|leaf| matches!(leaf.data_type(), Float16 | Float32 | Float64))
    else {
        return true;
    };
    // An encrypted chunk's key may have to be awaited.
    let chunk =
        metadata.row_groups().next().filter(|_| !metadata.is_leaf_encrypted(floats.index()));
    chunk
        .and_then(|group| group.column(floats.index()).ok())
        .is_none_or(|chunk| chunk.raw_statistics().nan_count.is_some())
}

/// Replaces `expr` by its value, if it is an operation on constants or a subquery, which the engine
/// runs before the scan. The engine's simplifier would also drop a cast to a time zone, and so shift the instant.
fn fold(expr: Expr) -> Transformed<Expr> {
    let children = expr.children();
    let is_constant = match &children[..] {
        [] => expr.is::<ScalarSubqueryExpr>(),
        _ => children.iter().all(|child| child.is::<Literal>()) && !expr.is_volatile_node(),
    };
    let value = || {
        let options = RecordBatchOptions::new().with_row_count(Some(1));
        let row = RecordBatch::try_new_with_options(Schema::empty().into(), Vec::new(), &options)?;
        ScalarValue::try_from_array(&expr.evaluate(&row)?.into_array(1)?, 0)
    };
    match is_constant.then(value) {
        Some(Ok(value)) => Transformed::yes(lit(value)),
        _ => Transformed::no(expr),
    }
}
