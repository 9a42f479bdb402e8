//! pandas keeps an index that is a range as three numbers in the footer. Where those would no longer
//! be true of the output, a job writes each row's label as a column, as pandas does for other indexes.

use marquetry::column::{Batch, Column};
use marquetry::error::Result;
use marquetry::schema::{DataType, Field, Fields};
use marquetry_footer::Json;

/// What pandas calls the column of an index that has no name.
pub(super) const UNNAMED: &str = "__index_level_0__";

/// The labels of one file's rows.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct RangeIndex {
    pub(super) name: Json,
    pub(super) start: i64,
    pub(super) step: i64,
}

impl RangeIndex {
    /// What pandas gives a file that has no index.
    pub(super) const DEFAULT: Self = Self { name: Json::Null, start: 0, step: 1 };

    /// The index in a `pandas` key, if it is a range of as many labels as there are `rows`.
    pub(super) fn of(key: &Json, rows: u64) -> Option<Self> {
        let [range] = key["index_columns"].items() else { return None };
        let index = Self {
            name: range["name"].clone(),
            start: range["start"].number()?,
            step: range["step"].number()?,
        };
        let span = i128::from(range["stop"].number::<i64>()?) - i128::from(index.start);
        let step = i128::from(index.step);
        let labels = (span + step - step.signum()).checked_div(step)?.max(0);
        (labels == i128::from(rows)).then_some(index)
    }

    /// The label of the row with this number, which may be one past the last.
    pub(super) fn label(&self, row: u64) -> i128 {
        i128::from(self.start) + i128::from(self.step) * i128::from(row)
    }
}

/// A range index that becomes a column.
#[derive(Debug, Clone)]
pub(crate) struct IndexColumn {
    pub(super) index: RangeIndex,
    pub(crate) name: String,
}

impl IndexColumn {
    /// The fields of a scan whose last column is the row numbers, with the labels in their place.
    /// Under a union with files that store the index, the labels fill that column instead.
    pub(crate) fn fields(&self, scanned: &[Field]) -> Fields {
        let mut fields = scanned[..scanned.len() - 1].to_vec();
        if !fields.iter().any(|field| field.name() == self.name) {
            fields.push(Field::new(&*self.name, DataType::Int64, false));
        }
        fields.into_iter().collect()
    }

    /// A batch of that scan, with [`Self::fields`].
    pub(crate) fn apply(&self, batch: Batch) -> Result<Batch> {
        let fields = self.fields(batch.fields());
        let mut columns = batch.into_columns();
        let numbers = columns.split_off(columns.len() - 1);
        // Each label lies between the range's start and its stop.
        let labels = numbers[0].values::<u64>()?.iter().map(|&row| self.index.label(row) as i64);
        let labels = Column::from(Vec::from_iter(labels));
        match columns.get_mut(fields.positions(&self.name)[0]) {
            Some(filled) => *filled = labels,
            None => columns.push(labels),
        }
        Batch::new(fields, columns)
    }
}
