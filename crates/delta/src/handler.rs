//! A `ParquetHandler` for tables on the local file system.

use std::path::PathBuf;
use std::sync::Arc;

use delta_kernel::arrow::datatypes::{Field, Schema};
use delta_kernel::engine::arrow_conversion::{TryIntoArrow, TryIntoKernel};
use delta_kernel::engine::arrow_data::{ArrowEngineData, EngineDataArrowExt};
use delta_kernel::schema::{MetadataColumnSpec, SchemaRef};
use delta_kernel::{
    EngineData, FileDataReadResultIterator, FileMeta, FileSize, KernelError, KernelResult,
    KernelResultIteratorStatic, ParquetFooter, ParquetHandler, PredicateRef,
};
use marquetry::evolution::Target;
use marquetry::{ParquetFile, Result};
use marquetry_arrow::v60::{ArrowReader, ArrowWriter, ReadOptions, WriteConverter};
use url::Url;

pub struct Handler;

fn path_of(location: &Url) -> KernelResult<PathBuf> {
    location.to_file_path().map_err(|()| KernelError::invalid_table_location(location))
}

fn open(file: &FileMeta) -> KernelResult<ParquetFile> {
    ParquetFile::open(path_of(&file.location)?).map_err(KernelError::generic_err)
}

/// Reads `file` as `wanted`, which is `table` in Arrow's terms.
fn read(file: &ParquetFile, url: &Url, table: &SchemaRef, wanted: &Schema) -> Result<ArrowReader> {
    let name_of = |spec| table.metadata_column(&spec).map(|field| field.name());
    let row_index = name_of(MetadataColumnSpec::RowIndex);
    let is_stored = |field: &&Arc<Field>| Some(field.name()) != row_index;
    let stored = Schema::new(Vec::from_iter(wanted.fields().iter().filter(is_stored).cloned()));

    let stored = WriteConverter::new(&stored)?;
    let mut target = Target::by_id_then_name(stored.schema()).local_timestamps_as_utc(true);
    if let Some(name) = name_of(MetadataColumnSpec::FilePath) {
        target = target.constant(marquetry::schema::ColumnPath::new([&**name]), url.as_str())?;
    }
    let mut scan = file.scan().read_as(target);
    if let Some(name) = row_index {
        scan = scan.signed_row_numbers(name);
    }
    ArrowReader::new(scan, &ReadOptions::default().schema(Arc::new(wanted.clone())))
}

impl ParquetHandler for Handler {
    /// The predicate is only a hint, and is not used.
    fn read_parquet_files(
        &self,
        files: &[FileMeta],
        table: SchemaRef,
        _: Option<PredicateRef>,
    ) -> KernelResult<FileDataReadResultIterator> {
        let wanted: Schema = table.as_ref().try_into_arrow()?;
        let start = move |file: FileMeta| {
            read(&open(&file)?, &file.location, &table, &wanted).map_err(KernelError::generic_err)
        };
        let batches = |reader: KernelResult<ArrowReader>| -> FileDataReadResultIterator {
            match reader {
                Ok(reader) => {
                    Box::new(reader.map(|it| Ok(Box::new(ArrowEngineData::new(it?)) as _)))
                }
                Err(error) => Box::new(std::iter::once(Err(error))),
            }
        };
        let files = files.to_vec();
        Ok(Box::new(files.into_iter().map(start).flat_map(batches)))
    }

    fn write_parquet_file(
        &self,
        location: Url,
        data: KernelResultIteratorStatic<Box<dyn EngineData>>,
    ) -> KernelResult<FileSize> {
        let mut batches = data.map(EngineDataArrowExt::try_into_record_batch);
        let first = batches.next().ok_or_else(|| KernelError::generic("no data to write"))??;
        let path = path_of(&location)?;
        path.parent().map(std::fs::create_dir_all).transpose()?;
        let writer = ArrowWriter::create(path, first.schema_ref(), Default::default());
        let mut writer = writer.map_err(KernelError::generic_err)?;
        for batch in std::iter::once(Ok(first)).chain(batches) {
            writer.write(&batch?).map_err(KernelError::generic_err)?;
        }
        Ok(writer.finish().map_err(KernelError::generic_err)?.file_size().unwrap_or(0))
    }

    fn read_parquet_footer(&self, file: &FileMeta) -> KernelResult<ParquetFooter> {
        let options = ReadOptions::default().use_stored_schema(false);
        let schema = options.file_schema(open(file)?.metadata());
        Ok(ParquetFooter { schema: Arc::new((&schema).try_into_kernel()?) })
    }
}
