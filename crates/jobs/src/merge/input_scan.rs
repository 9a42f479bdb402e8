//! From the batches of an input's scan to those of a job's output.

use super::conventions::range_index::IndexColumn;
use super::edits;
use super::input::name_of;
use marquetry::column::Batch;
use marquetry::error::Result;
use marquetry::scan::Scan;
use marquetry::schema::Fields;

/// A scan, and what a job does to its batches.
#[derive(Debug, Clone)]
pub(super) struct InputScan {
    pub(super) scan: Scan,
    /// If there is one, the scan ends with its rows' numbers.
    pub(super) index_column: Option<IndexColumn>,
    /// Its fields after the job's edits, if there are any.
    pub(super) edited: Option<Fields>,
}

impl InputScan {
    pub(super) fn new(scan: Scan) -> Self {
        Self { scan, index_column: None, edited: None }
    }

    /// Returns what gives each of its batches in turn the output's `fields`. It is the job's input
    /// at `index`.
    pub(super) fn conformer(
        &self,
        index: usize,
        fields: Fields,
    ) -> impl FnMut(Batch) -> Result<Batch> + Send + use<> {
        let Self { scan, index_column, edited } = self.clone();
        let among = if scan.yields_every_row() { "" } else { " of those that are read" };
        let mut first_row = 0;
        move |mut batch| {
            let Some(edited) = &edited else {
                return conform(batch, index_column.as_ref(), &fields);
            };
            if let Some(column) = &index_column {
                batch = column.apply(batch)?;
            }
            let name_row = |row| format!("row {}{among}", first_row + row as u64);
            let converted = edits::convert(&batch, edited, name_row);
            first_row += batch.len() as u64;
            converted.map_err(|error| error.in_file(name_of(scan.file(), index)))?.clip(&fields)
        }
    }
}

/// Gives a batch of an input the output's `fields`. Inputs may name the parts of lists differently,
/// and differ in what is required.
pub(super) fn conform(
    batch: Batch,
    index_column: Option<&IndexColumn>,
    fields: &Fields,
) -> Result<Batch> {
    match index_column {
        Some(column) => column.apply(batch)?.clip(fields),
        None => batch.clip(fields),
    }
}

/// `scan` with its rows' numbers as a further column, unless it has them already.
pub(super) fn numbered(scan: &Scan) -> Result<Option<Scan>> {
    let numbered = scan.clone().row_numbers("");
    let count = |scan: &Scan| scan.clone().reader().map(|reader| reader.fields().len());
    Ok((count(&numbered)? > count(scan)?).then_some(numbered))
}
