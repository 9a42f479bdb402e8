//! Filters that have no exact predicate. The engine's own expression tests the rows, inside the
//! scan, so that the other columns are decoded only for the rows that pass.

use std::sync::{Arc, Mutex};

use datafusion::arrow::array::{Array, AsArray, RecordBatch, new_null_array};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::compute::prep_null_mask_filter;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::{DataFusionError, Result, internal_datafusion_err};
use marquetry::column::{Data, Layout};
use marquetry::projection::Projection;
use marquetry::scan::Scan;
use marquetry::schema::DataType as Stored;
use marquetry::types::Bitmap;
use marquetry::{Batch, Column};
use marquetry_arrow::v59::Converter;

use crate::{Expr, external, leaves, lock, schemas};

/// How many dictionaries a test remembers: one for each row group that is being read.
const DICTIONARIES: usize = 8;

/// The columns that one expression reads from one file.
pub struct Inputs {
    pub schema: SchemaRef,
    converter: Converter,
    pub projection: Projection,
}

impl Inputs {
    /// `scan` has no filter yet.
    pub fn new(expr: &Expr, table: &Schema, scan: &Scan) -> Result<Self> {
        let schema = Arc::new(leaves::needed([expr], table)?);
        let (scan, converter) =
            schemas::reading(&schema).prepare(scan.clone()).map_err(external)?;
        let fields = scan.reader().map_err(external)?.fields().clone();
        Ok(Self { schema, converter, projection: Projection::new().clip(fields.iter().cloned()) })
    }

    /// Which rows of `batch` pass `test`, which gets them as record batches.
    pub fn test(
        &self,
        batch: &Batch,
        test: impl Fn(&RecordBatch) -> Result<BooleanBuffer>,
    ) -> Result<Bitmap> {
        let converted = self.converter.clone().convert(batch).map_err(external)?;
        let passed = match &converted[..] {
            [whole] => test(whole)?,
            pieces => {
                let pieces = pieces.iter().map(test).collect::<Result<Vec<_>>>()?;
                pieces.iter().flatten().collect()
            }
        };
        Ok(Bitmap::from_bytes(passed.values(), passed.offset()..passed.offset() + passed.len()))
    }
}

/// Which rows `expr` is true for.
pub fn evaluate(expr: &Expr, batch: &RecordBatch) -> Result<BooleanBuffer> {
    let result = expr.evaluate(batch)?.into_array(batch.num_rows())?;
    if result.logical_null_count() == result.len() {
        return Ok(BooleanBuffer::new_unset(result.len()));
    }
    let result =
        result.as_boolean_opt().ok_or_else(|| internal_datafusion_err!("{expr} is not boolean"))?;
    Ok(if result.null_count() == 0 { result.clone() } else { prep_null_mask_filter(result) }
        .into_parts()
        .0)
}

/// A filter that every row has to pass.
pub struct RowFilter {
    expr: Expr,
    inputs: Inputs,
    /// Which entries pass, for the latest dictionaries of a test that reads one column.
    matches: Mutex<Vec<(Arc<Column>, Arc<Bitmap>)>>,
    /// The engine's error, which cannot travel through the scan as it is.
    failure: Mutex<Option<Arc<DataFusionError>>>,
}

impl RowFilter {
    pub fn new(expr: &Expr, table: &Schema, scan: &Scan) -> Result<Arc<Self>> {
        let inputs = Inputs::new(expr, table, scan)?;
        let expr = leaves::rebind(expr, &inputs.schema)?;
        Ok(Arc::new(Self { expr, inputs, matches: Mutex::default(), failure: Mutex::default() }))
    }

    /// Adds the test to `scan`, whose layouts have been chosen.
    pub fn add_to(self: &Arc<Self>, mut scan: Scan) -> Scan {
        if let [only] = &self.inputs.schema.fields()[..] {
            let name = only.name().clone();
            let chosen = scan.clone();
            scan = scan.layout_by(move |leaf| {
                let is_tested =
                    *leaf.data_type() == Stored::String && leaf.path().names().eq([&*name]);
                match chosen.layout_of(leaf) {
                    Layout::Views | Layout::Offsets if is_tested => Layout::Dictionary,
                    other => other,
                }
            });
        }
        let test = self.clone();
        scan.filter_with(self.inputs.projection.clone(), move |batch| test.run(batch))
    }

    pub fn failure(&self) -> Option<DataFusionError> {
        lock(&self.failure).clone().map(DataFusionError::Shared)
    }

    fn run(&self, batch: &Batch) -> marquetry::Result<Bitmap> {
        if let Some(passed) = self.run_on_dictionary(batch) {
            return Ok(passed);
        }
        self.run_on_values(batch).map_err(|error| {
            let error = Arc::new(error);
            *lock(&self.failure) = Some(error.clone());
            std::io::Error::other(error).into()
        })
    }

    fn run_on_values(&self, batch: &Batch) -> Result<Bitmap> {
        self.inputs.test(batch, |rows| evaluate(&self.expr, rows))
    }

    /// Tests each entry once. `None` if the expression fails, perhaps on an entry that no row uses.
    fn run_on_dictionary(&self, batch: &Batch) -> Option<Bitmap> {
        let ([column], [field]) = (batch.columns(), &self.inputs.schema.fields()[..]) else {
            return None;
        };
        let Data::Dictionary { keys, values } = column.data() else { return None };
        let matches = self.matches_in(values, batch)?;
        if column.null_count() == 0 {
            return Some(keys.iter().map(|&key| matches.get(key as usize)).collect());
        }
        let null = new_null_array(field.data_type(), 1);
        let null = RecordBatch::try_new(self.inputs.schema.clone(), vec![null]).ok()?;
        let null_passes = evaluate(&self.expr, &null).ok()?.value(0);
        let passes = |(slot, &key)| {
            if column.is_valid(slot) { matches.get(key as usize) } else { null_passes }
        };
        Some(keys.iter().enumerate().map(passes).collect())
    }

    fn matches_in(&self, entries: &Arc<Column>, batch: &Batch) -> Option<Arc<Bitmap>> {
        let known =
            lock(&self.matches).iter().find(|known| Arc::ptr_eq(&known.0, entries)).cloned();
        let matches = match known {
            Some((_, matches)) => matches,
            None => {
                let all = Batch::new(batch.fields().clone(), vec![Column::clone(entries)]).ok()?;
                // A failure is remembered as no bits.
                let matches = Arc::new(self.run_on_values(&all).unwrap_or_default());
                let mut latest = lock(&self.matches);
                latest.insert(0, (entries.clone(), matches.clone()));
                latest.truncate(DICTIONARIES);
                matches
            }
        };
        (matches.len() == entries.len()).then_some(matches)
    }
}
