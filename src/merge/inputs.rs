//! What the inputs of a job agree on.

use crate::error::{Error, Result};
use crate::metadata::{PARTITION_PREFIX_KEY, SortingColumn};
use crate::scan::ParquetFile;
use crate::schema::{Field, LogicalType, Schema};
use crate::write::{SortKey, WriteOptions};

/// Files of one schema.
#[derive(Debug)]
pub(super) struct Inputs {
    pub(super) files: Vec<ParquetFile>,
    pub(super) schema: Schema,
}

/// The order that all of a file's row groups claim, or `None` if it has no rows to say.
pub(super) fn order_of(file: &ParquetFile) -> Option<Vec<SortingColumn>> {
    let orders = file
        .metadata()
        .row_groups()
        .filter(|group| group.num_rows() > 0)
        .map(|group| group.sorting_columns());
    let shared = orders.reduce(|shared, order| {
        shared.into_iter().zip(order).take_while(|(a, b)| a == b).map(|pair| pair.0).collect()
    })?;
    let is_flat =
        |key: &SortingColumn| file.schema().columns()[key.column].max_repetition_level() == 0;
    Some(shared.into_iter().take_while(is_flat).collect())
}

/// A FILE value with an offset and no URI points at bytes of its own file, outside any chunk.
fn check_movable(file: &ParquetFile, fields: &[Field]) -> Result<()> {
    for field in fields {
        let members = field.data_type().children();
        let member = |name| {
            members.iter().find(|member| member.name() == name).map(|member| member.leaves().start)
        };
        if let (Some(LogicalType::File), Some(offset)) = (field.logical_type(), member("offset")) {
            for group in file.metadata().row_groups() {
                let (offsets, uris) = (
                    group.column(offset)?,
                    member("uri").map(|uri| group.column(uri)).transpose()?,
                );
                let is_safe = offsets.raw_statistics().null_count
                    == Some(offsets.num_values() as i64)
                    || uris.is_some_and(|uris| uris.raw_statistics().null_count == Some(0));
                ensure!(
                    is_safe,
                    Unsupported,
                    "{:?} may point at bytes of this file that a copy would lose",
                    field.name()
                );
            }
        }
        check_movable(file, members)?;
    }
    Ok(())
}

impl Inputs {
    pub(super) fn new(
        files: Vec<ParquetFile>,
        schema_of: impl Fn(&Schema) -> Result<Schema>,
    ) -> Result<Self> {
        let Some(first) = files.first() else { bail!(Misuse, "there are no files to read") };
        let inputs =
            Self { schema: schema_of(first.schema()).map_err(|error| first.locate(error))?, files };
        inputs.all_alike("schema", |file| schema_of(file.schema()).map(Some))?;
        for (index, file) in inputs.files.iter().enumerate() {
            check_movable(file, file.schema().fields())
                .map_err(|error| inputs.locate(index, error))?;
        }
        Ok(inputs)
    }

    /// What all files that have a say agree on, or an error that names the first to differ.
    fn all_alike<T: PartialEq>(
        &self,
        what: &str,
        of: impl Fn(&ParquetFile) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let mut first: Option<(usize, T)> = None;
        for (index, file) in self.files.iter().enumerate() {
            match (of(file).map_err(|error| self.locate(index, error))?, &first) {
                (Some(found), None) => first = Some((index, found)),
                (Some(found), Some((other, expected))) if found != *expected => {
                    return Err(self.locate(
                        index,
                        error!(Misuse, "its {what} differs from that of {}", self.name(*other)),
                    ));
                }
                _ => {}
            }
        }
        Ok(first.map(|first| first.1))
    }

    fn name(&self, index: usize) -> String {
        self.files[index].name().map_or_else(|| format!("input {index}"), str::to_owned)
    }

    pub(super) fn locate(&self, index: usize, error: Error) -> Error {
        error.in_file(self.name(index))
    }

    pub(super) fn order(&self) -> Result<Vec<SortingColumn>> {
        Ok(self.all_alike("sort order", |file| Ok(order_of(file)))?.unwrap_or_default())
    }

    pub(super) fn prefix_len(&self) -> Result<usize> {
        Ok(self
            .all_alike(PARTITION_PREFIX_KEY, |file| {
                file.metadata().partition_prefix_len().map(Some)
            })?
            .unwrap_or(0))
    }

    pub(super) fn sort_keys(&self, order: &[SortingColumn]) -> Vec<SortKey> {
        let paths = order.iter().map(|key| (key, self.schema.columns()[key.column].path()));
        let unambiguous = paths.take_while(|(_, path)| self.schema.field(*path).is_ok());
        unambiguous
            .map(|(key, path)| {
                SortKey::new(path).descending(key.descending).nulls_first(key.nulls_first)
            })
            .collect()
    }

    /// Adds the entries that no input contradicts and that `options` do not set.
    pub(super) fn with_key_values(&self, options: WriteOptions) -> WriteOptions {
        let entries = self.files.iter().flat_map(|file| file.metadata().key_values());
        let mut values = std::collections::HashMap::new();
        for entry in entries.clone() {
            values
                .entry(entry.key())
                .and_modify(|agreed| {
                    *agreed = Option::filter(*agreed, |value| *value == entry.value())
                })
                .or_insert(Some(entry.value()));
        }
        let is_single = self.files.len() == 1;
        let kept = entries.filter(|entry| {
            // Without this key a file says that its types are the plain ones.
            let is_shared = || {
                self.files.iter().all(|file| file.metadata().key_value("ARROW:schema").is_some())
            };
            entry.key() != PARTITION_PREFIX_KEY.as_bytes()
                && (entry.key() != b"ARROW:schema" || is_shared())
                && (is_single || values.remove(entry.key()).flatten().is_some())
        });
        options.with_earlier_key_values(kept.cloned())
    }

    /// Keeps the inputs' metadata, and their claims for as long as those stay true.
    pub(super) fn inherit(&self, mut options: WriteOptions) -> WriteOptions {
        let keys = self.sort_keys(&self.order().unwrap_or_default());
        let has_prefix =
            self.files.iter().any(|file| file.metadata().key_value(PARTITION_PREFIX_KEY).is_some());
        if has_prefix && !options.declares_prefix() {
            let len = self.prefix_len().unwrap_or(0);
            let same_keys =
                !options.declares_order() || options.sort_keys().get(..len) == keys.get(..len);
            options = options.maybe_partition_prefix(if same_keys { len } else { 0 });
        }
        self.with_key_values(if options.declares_order() {
            options
        } else {
            options.maybe_sorted_by(keys)
        })
    }
}

pub(super) fn standard(schema: &Schema) -> Result<Schema> {
    Schema::new(schema.fields().iter().cloned())
}
