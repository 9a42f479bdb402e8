//! Values whose stored form is no use to a reader, as text.

use std::collections::BTreeSet;

use marquetry::geometry::geoparquet_columns;
use marquetry::scan::Scan;
use marquetry::schema::{DataType, Field};
use marquetry::{Batch, Column, Result, variant};

use super::shapes;
use crate::arguments::{Format, Printing};

/// Converts one batch after another. Each field keeps its annotation.
pub struct Texts {
    shows_json: bool,
    /// Whether the scans give each Variant whole, whichever of its leaves were asked for.
    are_whole: bool,
    shows_wkt: bool,
    insists_on_wkt: bool,
    /// The columns that hold shapes by GeoParquet's word, whatever their annotation.
    declared_shapes: BTreeSet<String>,
    rows: u64,
}

impl Texts {
    pub fn new(printing: &Printing) -> Self {
        let is_table = printing.format == Format::Table;
        Self {
            shows_json: shows_json(printing),
            are_whole: true,
            shows_wkt: printing.geometry_as_wkt || is_table,
            insists_on_wkt: printing.geometry_as_wkt,
            declared_shapes: BTreeSet::new(),
            rows: 0,
        }
    }

    /// Converts Variants alone.
    pub fn of_variants() -> Self {
        let printing =
            Printing { format: Format::Jsonl, variant_as_json: true, ..Printing::default() };
        Self { are_whole: false, ..Self::new(&printing) }
    }

    pub fn take_note_of(&mut self, scan: &Scan) {
        self.are_whole &= scan.target().is_none();
        self.declared_shapes.extend(geoparquet_columns(scan.file().metadata()));
    }

    pub fn convert(&mut self, batch: Batch) -> Result<Batch> {
        let mut fields = Vec::new();
        let mut columns = Vec::new();
        for (field, column) in batch.fields().iter().zip(batch.columns()) {
            let is_declared = *field.data_type() == DataType::Binary
                && self.declared_shapes.contains(field.name());
            let replace = |inner: &Field, column: &Column| self.text_of(inner, column, is_declared);
            let name_row = |row| format!("row {} of the output", self.rows + row as u64);
            let text = column.replace_within(field, replace, name_row)?;
            let column = text.unwrap_or_else(|| column.clone());
            fields.push(field.retyped(column.data_type().clone(), field.is_nullable()));
            columns.push(column);
        }
        self.rows += batch.len() as u64;
        Batch::new(fields.into_iter().collect(), columns)
    }

    fn text_of(&self, field: &Field, column: &Column, is_declared: bool) -> Result<Option<Column>> {
        let has_all = || {
            column.field("metadata").is_ok()
                && (self.are_whole || count_leaves(field) == field.leaves().len())
        };
        if self.shows_json && variant::is_variant(field) && has_all() {
            return variant::to_json(column).map(Some);
        }
        let is_shape = self.shows_wkt && (is_declared || shapes::is_annotated(field));
        is_shape.then(|| shapes::to_wkt(column, self.insists_on_wkt)).transpose()
    }
}

fn shows_json(printing: &Printing) -> bool {
    printing.format == Format::Table || printing.variant_as_json && printing.format != Format::Arrow
}

/// Files may shred a Variant differently. This has each scan in turn give it whole, or else shredded
/// as the first does, if the format has one header for them all.
pub fn with_one_shredding(printing: &Printing) -> impl FnMut(Scan) -> Result<Scan> + Send + use<> {
    let shows_json = shows_json(printing);
    let has_header = printing.format != Format::Jsonl;
    let mut first = None;
    move |scan| {
        let schema = scan.target().map_or(scan.file().schema(), |target| target.schema()).clone();
        if !schema.fields().iter().any(has_variant) {
            Ok(scan)
        } else if shows_json && scan.target().is_none() {
            Ok(scan.whole_variants(true))
        } else if has_header {
            scan.shred_variants_as(first.get_or_insert(schema).fields())
        } else {
            Ok(scan)
        }
    }
}

fn has_variant(field: &Field) -> bool {
    variant::is_variant(field) || field.data_type().children().iter().any(has_variant)
}

fn count_leaves(field: &Field) -> usize {
    field.data_type().children().iter().map(count_leaves).sum::<usize>().max(1)
}
