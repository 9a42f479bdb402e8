//! The Variants of a job's output: one shredding for all inputs, and columns of JSON text that become
//! Variants.

use marquetry::column::{Batch, Column};
use marquetry::error::Result;
use marquetry::scan::Scan;
use marquetry::schema::{ColumnPath, DataType, Field, Fields, Schema};
use marquetry::variant;

/// The shredding of JSON is inferred from this many rows.
pub(super) const SAMPLE_ROWS: usize = 8192;

/// Has each scan shred its Variants as `model` does, or else as the first scan.
pub(super) fn shredded_alike(scans: Vec<Scan>, model: Option<&Fields>) -> Result<Vec<Scan>> {
    let Some(first) = scans.first() else { return Ok(scans) };
    let own =
        first.target().map_or(first.file().schema(), |target| target.schema()).fields().clone();
    let model = model.unwrap_or(&own);
    let shred = |scan: Scan| {
        ensure!(
            !scan.converts_variants(),
            Unsupported,
            "a job takes Variants only as they are stored"
        );
        if model.iter().any(has_variant) { scan.shred_variants_as(model) } else { Ok(scan) }
    };
    scans.into_iter().map(shred).collect()
}

fn has_variant(field: &Field) -> bool {
    variant::is_variant(field) || field.data_type().children().iter().any(has_variant)
}

/// The fields of `schema`, with no shredding for the Variants whose names `encryption` is to hide.
/// `None` if there are no such Variants.
pub(super) fn unshredded_for(
    schema: &Schema,
    encryption: &marquetry::encryption::Encryption,
) -> Result<Option<Fields>> {
    let exposed = super::secrets::exposed_variants(schema, encryption)?;
    let whole = variant::field("", None)?;
    let unshred = |field: &Field| {
        let is_exposed =
            variant::is_variant(field) && exposed.iter().any(|one| one.leaves() == field.leaves());
        is_exposed.then(|| field.retyped(whole.data_type().clone(), field.is_nullable()))
    };
    let fields = super::conventions::replace_fields(schema.fields(), &unshred);
    Ok((!exposed.is_empty()).then(|| fields.into_iter().collect()))
}

/// `schema` with Variants for its columns of JSON called `names`, and their positions. Each is
/// shredded as the first of `batches` suggest, unless it is `kept_whole`, by its position.
pub(super) fn with_json_as_variants(
    schema: &Schema,
    names: &[String],
    mut batches: impl Iterator<Item = Result<Batch>>,
    kept_whole: impl Fn(usize) -> bool,
) -> Result<(Schema, Vec<usize>)> {
    let mut sample = Vec::new();
    let mut rows = 0;
    while rows < SAMPLE_ROWS
        && let Some(batch) = batches.next().transpose()?
    {
        let taken = batch.len().min(SAMPLE_ROWS - rows);
        sample.push(batch.slice(0..taken)?);
        rows += taken;
    }

    let mut fields = schema.fields().to_vec();
    let mut positions = Vec::new();
    for name in names {
        let old = schema.field(ColumnPath::from(name).ignoring_case())?;
        let position = schema.fields().iter().position(|top| std::ptr::eq(top, old));
        let Some(position) = position.filter(|_| *old.data_type() == DataType::String) else {
            bail!(Misuse, "{name} is not a top-level column of strings, so it holds no JSON")
        };
        let texts = Vec::from_iter(sample.iter().map(|batch| batch.columns()[position].clone()));
        let shape = match texts.is_empty() || kept_whole(position) {
            true => None,
            false => variant::infer_shape(&parse(old, &Column::concat(&texts)?, 0)?)?,
        };
        let new = variant::field(old.name(), shape.as_ref())?;
        let new = new.retyped(new.data_type().clone(), old.is_nullable());
        fields[position] = old.id().into_iter().fold(new, Field::with_id);
        positions.push(position);
    }
    Ok((Schema::new(fields)?, positions))
}

/// Parses the columns of `batch` that are Variants among the output's `fields`. The batch follows
/// this many `rows` of the output.
pub(super) fn parse_json(batch: Batch, fields: &Fields, rows: u64) -> Result<Batch> {
    let is_json = |position: &usize| {
        variant::is_variant(&fields[*position])
            && *batch.fields()[*position].data_type() == DataType::String
    };
    let positions = Vec::from_iter((0..fields.len()).filter(is_json));
    if positions.is_empty() {
        return Ok(batch);
    }
    let mut parsed_fields = batch.fields().to_vec();
    let mut columns = batch.columns().to_vec();
    for position in positions {
        let field = &batch.fields()[position];
        columns[position] = parse(field, &batch.columns()[position], rows)?;
        parsed_fields[position] =
            fields[position].retyped(columns[position].data_type().clone(), field.is_nullable());
    }
    Batch::new(parsed_fields.into_iter().collect(), columns)
}

fn parse(field: &Field, texts: &Column, first_row: u64) -> Result<Column> {
    let name_row = |row| format!("row {} of the output", first_row + row as u64);
    let parsed =
        texts.replace_within(field, |_, texts| variant::from_json(texts).map(Some), name_row);
    Ok(parsed?.unwrap_or_else(|| texts.clone()))
}
