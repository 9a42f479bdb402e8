//! Columns of JSON text that a rewrite makes Variants of.

use super::inputs::Inputs;
use crate::column::{Batch, Column};
use crate::error::Result;
use crate::schema::{DataType, Field, Schema};
use crate::variant;

/// The shredding is inferred from this many rows.
const SAMPLE_ROWS: usize = 8192;

#[derive(Debug, Clone)]
pub(super) struct JsonColumns {
    /// Among the top-level fields.
    positions: Vec<usize>,
    pub(super) schema: Schema,
}

impl JsonColumns {
    pub(super) fn new(inputs: &mut Inputs, names: &[&str]) -> Result<Self> {
        let mut sample = Vec::new();
        let mut rows = 0;
        let mut batches = inputs.batches(|scan| scan.batch_size(SAMPLE_ROWS));
        while rows < SAMPLE_ROWS
            && let Some(batch) = batches.next().transpose()?
        {
            let taken = batch.len().min(SAMPLE_ROWS - rows);
            sample.push(batch.slice(0..taken)?);
            rows += taken;
        }
        let mut fields = inputs.schema.fields().to_vec();
        let mut positions = Vec::new();
        for name in names {
            let old = inputs.schema.field(*name)?;
            let position = inputs.schema.fields().iter().position(|top| std::ptr::eq(top, old));
            let Some(position) = position.filter(|_| *old.data_type() == DataType::String) else {
                bail!(Misuse, "{name} is not a top-level column of strings, so it holds no JSON")
            };
            let texts =
                Vec::from_iter(sample.iter().map(|batch| batch.columns()[position].clone()));
            // A shape puts names from the values into the schema, where others can see them.
            let shape = if texts.is_empty() || inputs.secrets.has_leaf(old.leaves().start) {
                None
            } else {
                variant::infer_shape(&parse(old, &Column::concat(&texts)?, 0)?)?
            };
            let new = variant::field(old.name(), shape.as_ref())?;
            let new = new.retyped(new.data_type().clone(), old.is_nullable());
            fields[position] = old.id().into_iter().fold(new, Field::with_id);
            positions.push(position);
        }
        let schema = Schema::new(fields)?;
        inputs.follow_retyping(&positions, &schema);
        Ok(Self { positions, schema })
    }

    /// For a batch that follows this many `rows` of the output.
    pub(super) fn convert(&self, batch: &Batch, rows: u64) -> Result<Batch> {
        let mut fields = batch.fields().to_vec();
        let mut columns = batch.columns().to_vec();
        for &position in &self.positions {
            let field = &batch.fields()[position];
            columns[position] = parse(field, &batch.columns()[position], rows)?;
            fields[position] = self.schema.fields()[position]
                .retyped(columns[position].data_type().clone(), field.is_nullable());
        }
        Batch::new(fields.into_iter().collect(), columns)
    }
}

fn parse(field: &Field, texts: &Column, first_row: u64) -> Result<Column> {
    let name_row = |row| format!("row {} of the output", first_row + row as u64);
    let parsed =
        texts.replace_within(field, |_, texts| variant::from_json(texts).map(Some), name_row);
    Ok(parsed?.unwrap_or_else(|| texts.clone()))
}
