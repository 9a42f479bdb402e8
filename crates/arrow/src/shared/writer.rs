use std::fmt;
use std::io::Write;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use marquetry::error::ErrorKind;
use marquetry::metadata::{FileMetaData, KeyValue, PARTITION_PREFIX_KEY};
use marquetry::write::{AtomicFile, FileWriter, WriteOptions};
use marquetry::{Batch, Error, Result, schema};

use super::arrow_array::RecordBatch;
use super::arrow_schema::{DataType, Fields, Schema};
use super::from_arrays::{self, Dictionaries};
use super::stored_schema::map_dictionaries;
use super::units::{Units, units_of};
use super::{from_types, stored_schema};

/// Turns record batches of one schema into batches for a writer. Use it with an async writer or
/// column encoders; otherwise [`ArrowWriter`] does it all.
#[derive(Debug, Clone)]
pub struct WriteConverter {
    schema: schema::Schema,
    fields: Fields,
    units: Units,
    key_values: Vec<KeyValue>,
    /// The Arrow schema as it is stored in the footer.
    stored_schema: Arc<Schema>,
    dictionaries: LastDictionaries,
}

/// Those of the last batch. A clone starts with none, since it is likely to serve other batches.
#[derive(Default)]
struct LastDictionaries(Mutex<Dictionaries>);

impl Clone for LastDictionaries {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl fmt::Debug for LastDictionaries {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LastDictionaries").finish_non_exhaustive()
    }
}

impl WriteConverter {
    /// Works out how `schema` is stored. Seconds become milliseconds, which is the format's
    /// coarsest unit, and unions are refused.
    ///
    /// # Errors
    ///
    /// `Unsupported` if Parquet cannot hold a type of `schema`, and otherwise as
    /// [`schema::Schema::new`].
    pub fn new(schema: &Schema) -> Result<Self> {
        Self::with_leaves(schema, from_types::stored_leaf)
    }

    /// As [`Self::new`], but stores seconds and `Date64` as bare integers, as arrow-rs does. They
    /// then come back in their own types, but only Arrow's readers know them as times.
    ///
    /// # Errors
    ///
    /// As [`Self::new`].
    pub fn like_arrow_rs(schema: &Schema) -> Result<Self> {
        Self::with_leaves(schema, from_types::stored_leaf_like_arrow_rs)
    }

    fn with_leaves(
        schema: &Schema,
        leaf: fn(&DataType) -> Result<schema::DataType>,
    ) -> Result<Self> {
        let fields = schema.fields().iter().map(|field| from_types::field(field, leaf));
        // The prefix was a claim about the row groups of the file that the schema came from.
        let mut entries: Vec<_> = schema
            .metadata()
            .iter()
            .filter(|entry| ![stored_schema::KEY, PARTITION_PREFIX_KEY].contains(&&**entry.0))
            .collect();
        entries.sort();
        let mut key_values: Vec<_> = entries
            .iter()
            .map(|(key, value)| KeyValue::new(key.as_bytes(), Some(value.as_bytes().into())))
            .collect();
        let metadata: std::collections::HashMap<_, _> =
            entries.into_iter().map(|(key, value)| (key.clone(), value.clone())).collect();
        let stored_schema = Arc::new(schema.clone().with_metadata(metadata));
        key_values.push(stored_schema::write(&stored_schema)?);
        let stored = schema::Schema::new(fields.collect::<Result<Vec<_>>>()?)?;
        let units = units_of(&stored, schema.fields());
        Ok(Self {
            schema: stored,
            fields: schema.fields().clone(),
            units,
            key_values,
            stored_schema,
            dictionaries: LastDictionaries::default(),
        })
    }

    /// The schema to write.
    pub fn schema(&self) -> &schema::Schema {
        &self.schema
    }

    /// Adds the Arrow schema and its metadata to `options`, and marks the leaves that are dictionaries.
    /// The stored schema's dictionary keys are widened if the file has too many distinct values for them.
    pub fn options(&self, mut options: WriteOptions) -> WriteOptions {
        map_dictionaries(&self.fields, &mut 0, &mut |leaf, keys, is_ordered| {
            let bits = 8 * keys.primitive_width().unwrap_or(4) as u32
                - u32::from(keys.is_signed_integer());
            let path = self.schema.columns()[leaf].path();
            options = std::mem::take(&mut options).column(path, move |column| {
                let column = column.read_as_dictionary(bits);
                if is_ordered { column.ordered_dictionary(true) } else { column }
            });
            keys.clone()
        });
        let arrow_schema = self.stored_schema.clone();
        let schema = self.schema.clone();
        let options = self.key_values.iter().cloned().fold(options, WriteOptions::key_value);
        options.edit_footer(stored_schema::KEY, move |footer| {
            stored_schema::updated(&arrow_schema, &schema, footer)
        })
    }

    /// Converts one record batch. Buffers are shared where the layouts agree. It keeps the batch's
    /// dictionaries until the next call, so that one that recurs is checked and hashed only once.
    ///
    /// # Errors
    ///
    /// `Misuse` if its columns are not those of the schema, and `Unsupported` if a value cannot be
    /// stored.
    pub fn convert(&self, batch: &RecordBatch) -> Result<Batch> {
        let fields = self.schema.fields();
        let given = batch.schema_ref().fields();
        if !fields.iter().map(schema::Field::name).eq(given.iter().map(|field| field.name())) {
            let found = Vec::from_iter(given.iter().map(|field| field.name()));
            let wanted = Vec::from_iter(fields.iter().map(schema::Field::name));
            let message =
                format!("the batch has the columns {found:?}, but the schema has {wanted:?}");
            return Err(Error::new(ErrorKind::Misuse, message));
        }
        if *given != self.fields {
            for (leaf, found) in units_of(&self.schema, given) {
                let leaf = &self.schema.columns()[leaf];
                let message = match self.units.get(&leaf.index()) {
                    Some(wanted) if *wanted != found => {
                        format!("the batch has {found}, but the schema has {wanted}")
                    }
                    None if !matches!(found, DataType::Duration(_)) => {
                        format!("{found} is not stored as {}", leaf.data_type())
                    }
                    _ => continue,
                };
                return Err(Error::new(ErrorKind::Misuse, message).in_column(leaf.path()));
            }
        }
        // They are taken out, so that threads which share the converter do not wait for each other.
        let mut dictionaries = std::mem::take(&mut *self.last_dictionaries());
        dictionaries.start_batch();
        let mut columns = Vec::with_capacity(fields.len());
        for (field, array) in fields.iter().zip(batch.columns()) {
            let column = from_arrays::convert(array, field.data_type(), &mut dictionaries);
            columns.push(column.map_err(|error| {
                Error::new(error.kind(), format_args!("column {}: {error}", field.name()))
            })?);
        }
        *self.last_dictionaries() = dictionaries;
        Batch::new(fields.clone(), columns)
    }

    fn last_dictionaries(&self) -> MutexGuard<'_, Dictionaries> {
        self.dictionaries.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A [`FileWriter`] of record batches.
#[derive(Debug)]
pub struct ArrowWriter<W> {
    writer: FileWriter<W>,
    converter: WriteConverter,
}

impl ArrowWriter<AtomicFile> {
    /// As [`FileWriter::create`].
    ///
    /// # Errors
    ///
    /// Its errors, and those of [`WriteConverter::new`].
    pub fn create(path: impl AsRef<Path>, schema: &Schema, options: WriteOptions) -> Result<Self> {
        let converter = WriteConverter::new(schema)?;
        Ok(Self {
            writer: FileWriter::create(path, converter.schema(), converter.options(options))?,
            converter,
        })
    }
}

impl<W: Write> ArrowWriter<W> {
    /// As [`FileWriter::new`].
    ///
    /// # Errors
    ///
    /// Its errors, and those of [`WriteConverter::new`].
    pub fn new(sink: W, schema: &Schema, options: WriteOptions) -> Result<Self> {
        Self::with_converter(sink, WriteConverter::new(schema)?, options)
    }

    /// As [`Self::new`], with a converter such as [`WriteConverter::like_arrow_rs`].
    ///
    /// # Errors
    ///
    /// Those of [`FileWriter::new`].
    pub fn with_converter(
        sink: W,
        converter: WriteConverter,
        options: WriteOptions,
    ) -> Result<Self> {
        Ok(Self {
            writer: FileWriter::new(sink, converter.schema(), converter.options(options))?,
            converter,
        })
    }

    /// As [`FileWriter::write`].
    ///
    /// # Errors
    ///
    /// Its errors, and those of [`WriteConverter::convert`].
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.writer.write(&self.converter.convert(batch)?)
    }

    /// The writer inside, to end a row group or to ask how much it holds.
    pub fn file_writer(&mut self) -> &mut FileWriter<W> {
        &mut self.writer
    }

    /// As [`FileWriter::finish`].
    ///
    /// # Errors
    ///
    /// Those of [`FileWriter::finish`].
    pub fn finish(self) -> Result<FileMetaData> {
        self.writer.finish()
    }

    /// As [`FileWriter::finish_into_sink`].
    ///
    /// # Errors
    ///
    /// Those of [`FileWriter::finish`].
    pub fn finish_into_sink(self) -> Result<(FileMetaData, W)> {
        self.writer.finish_into_sink()
    }
}
