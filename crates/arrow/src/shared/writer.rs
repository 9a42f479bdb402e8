use std::io::Write;
use std::path::Path;

use marquetry::error::ErrorKind;
use marquetry::metadata::{FileMetaData, KeyValue, PARTITION_PREFIX_KEY};
use marquetry::write::{AtomicFile, FileWriter, WriteOptions};
use marquetry::{Batch, Error, Result, schema};

use super::arrow_array::RecordBatch;
use super::arrow_schema::Schema;
use super::{from_arrow, from_types, stored_schema};

/// Turns record batches of one schema into batches for a writer. Use it with an async writer or
/// column encoders; otherwise [`ArrowWriter`] does it all.
#[derive(Debug, Clone)]
pub struct WriteConverter {
    schema: schema::Schema,
    key_values: Vec<KeyValue>,
}

impl WriteConverter {
    /// Works out how `schema` is stored. Seconds become milliseconds, which is the format's
    /// coarsest unit, and unions are refused.
    pub fn new(schema: &Schema) -> Result<Self> {
        let fields =
            schema.fields().iter().map(|field| from_types::field(field, from_types::stored_leaf));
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
        key_values.push(stored_schema::write(&schema.clone().with_metadata(metadata))?);
        Ok(Self { schema: schema::Schema::new(fields.collect::<Result<Vec<_>>>()?)?, key_values })
    }

    /// The schema to write.
    pub fn schema(&self) -> &schema::Schema {
        &self.schema
    }

    /// Adds the Arrow schema and its metadata to `options`.
    pub fn options(&self, options: WriteOptions) -> WriteOptions {
        self.key_values.iter().cloned().fold(options, WriteOptions::key_value)
    }

    /// Converts one record batch.
    pub fn convert(&self, batch: &RecordBatch) -> Result<Batch> {
        let (fields, given) = (self.schema.fields(), batch.schema_ref().fields());
        if !fields.iter().map(schema::Field::name).eq(given.iter().map(|field| field.name())) {
            return Err(Error::new(
                ErrorKind::Misuse,
                "the batch's columns are not those of the writer's schema",
            ));
        }
        let convert = |(field, array): (&schema::Field, _)| {
            from_arrow(array, field.data_type()).map_err(|error| {
                Error::new(error.kind(), format_args!("column {}: {error}", field.name()))
            })
        };
        Batch::new(
            fields.clone(),
            fields
                .iter()
                .zip(batch.columns().iter().map(|array| &**array))
                .map(convert)
                .collect::<Result<_>>()?,
        )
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
    pub fn new(sink: W, schema: &Schema, options: WriteOptions) -> Result<Self> {
        let converter = WriteConverter::new(schema)?;
        Ok(Self {
            writer: FileWriter::new(sink, converter.schema(), converter.options(options))?,
            converter,
        })
    }

    /// As [`FileWriter::write`].
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.writer.write(&self.converter.convert(batch)?)
    }

    /// The writer inside, to end a row group or to ask how much it holds.
    pub fn file_writer(&mut self) -> &mut FileWriter<W> {
        &mut self.writer
    }

    /// As [`FileWriter::finish`].
    pub fn finish(self) -> Result<FileMetaData> {
        self.writer.finish()
    }
}
