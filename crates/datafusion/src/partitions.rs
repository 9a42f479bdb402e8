//! Sharing rows out among folders named `key=value`.

use std::collections::HashMap;

use datafusion::arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use datafusion::arrow::compute::take_record_batch;
use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::arrow::row::{RowConverter, SortField};
use datafusion::common::{Result, ScalarValue, exec_err, plan_err};
use datafusion::object_store::path::{Path, PathPart};

/// Hive's name for null.
const NULL: &str = "__HIVE_DEFAULT_PARTITION__";

#[derive(Debug)]
pub struct Partitions {
    /// The columns that name the folders, from the top down.
    keys: Vec<usize>,
    /// The columns that the files hold.
    pub stored: Vec<usize>,
}

impl Partitions {
    pub fn new(schema: &Schema, names: &[&str], stores_keys: bool) -> Result<Self> {
        let mut keys = Vec::new();
        for name in names {
            let index = schema.index_of(name)?;
            let data_type = schema.field(index).data_type();
            if !can_name_a_folder(data_type) {
                return plan_err!("column {name} is {data_type}, which cannot name a folder");
            }
            // The engine undoes the escapes in a folder's value, but not in its key.
            if PathPart::from(*name).as_ref() != *name || name.contains('=') {
                return plan_err!("the name of column {name:?} cannot stand in that of a folder");
            }
            keys.push(index);
        }
        let is_stored = |index: &usize| stores_keys || !keys.contains(index);
        let stored = Vec::from_iter((0..schema.fields().len()).filter(is_stored));
        if stored.is_empty() {
            return plan_err!("no column is left for the files to hold");
        }
        Ok(Self { keys, stored })
    }

    pub fn has_keys(&self) -> bool {
        !self.keys.is_empty()
    }

    pub fn is_key(&self, column: usize) -> bool {
        self.keys.contains(&column)
    }

    /// For each folder beneath `top`, what its files hold of `batch`, in the same order.
    pub fn split(&self, batch: &RecordBatch, top: &Path) -> Result<HashMap<Path, RecordBatch>> {
        let stored = batch.project(&self.stored)?;
        if !self.has_keys() {
            return Ok([(top.clone(), stored)].into());
        }
        let keys = batch.project(&self.keys)?;
        // Keys that differ can share a name, as NaNs do.
        let mut rows_of_folder = HashMap::<_, Vec<u32>>::new();
        for rows in rows_of_each_key(keys.columns())? {
            let folder = folder_of(&keys, rows[0] as usize, top)?;
            rows_of_folder.entry(folder).or_default().extend(rows);
        }
        let take = |(folder, rows): (Path, Vec<u32>)| {
            Ok((folder, take_record_batch(&stored, &UInt32Array::from(rows))?))
        };
        rows_of_folder.into_iter().map(take).collect()
    }
}

/// The engine looks a key's folder up by how it prints the value, and parses that back.
fn can_name_a_folder(data_type: &DataType) -> bool {
    match data_type {
        DataType::Boolean | DataType::Date32 | DataType::Date64 => true,
        DataType::Dictionary(_, values) => values.is_string(),
        other => other.is_string() || other.is_integer() || other.is_floating(),
    }
}

fn rows_of_each_key(keys: &[ArrayRef]) -> Result<Vec<Vec<u32>>> {
    let fields = keys.iter().map(|key| SortField::new(key.data_type().clone()));
    let keys = RowConverter::new(fields.collect())?.convert_columns(keys)?;
    let mut rows_of_key = HashMap::<_, Vec<u32>>::new();
    for (row, key) in keys.iter().enumerate() {
        rows_of_key.entry(key).or_default().push(row as u32);
    }
    Ok(rows_of_key.into_values().collect())
}

fn folder_of(keys: &RecordBatch, row: usize, top: &Path) -> Result<Path> {
    let mut folder = top.clone();
    for (field, key) in keys.schema_ref().fields().iter().zip(keys.columns()) {
        let name = field.name();
        let value = ScalarValue::try_from_array(key, row)?;
        let text = if value.is_null() { NULL.to_owned() } else { value.to_string() };
        if text == NULL && !value.is_null() {
            return exec_err!(
                "column {name} has the text {NULL}, whose folder would be read as null"
            );
        }
        // This escapes whatever cannot stand in a folder's name.
        folder = folder.join(format!("{name}={text}"));
    }
    Ok(folder)
}
