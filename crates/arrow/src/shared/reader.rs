use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;

use marquetry::column::Layout;
use marquetry::error::Remedy;
use marquetry::evolution::Target;
use marquetry::metadata::FileMetaData;
use marquetry::projection::Projection;
use marquetry::scan::{Batches, Metrics, Reader, Scan};
use marquetry::schema::{self, DataType as Stored};
use marquetry::statistics::Statistics;
use marquetry::{Batch, Result};

use super::arrow_array::{RecordBatch, RecordBatchOptions, RecordBatchReader};
use super::arrow_schema::{
    ArrowError, DataType, Field, Fields, IntervalUnit, Schema, SchemaRef, TimeUnit,
};
use super::to_arrays::{Conversion, layout_for, padding_of};
use super::to_types::{Choices, Strings};
use super::units::{Units, leaf_types, units_of};
use super::writer::WriteConverter;
use super::{from_types, stored_schema, to_types, unfit, within};

/// Which Arrow types a scan gives.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct ReadOptions {
    choices: Choices,
    ignores_stored_schema: bool,
    schema: Option<SchemaRef>,
    table: Option<SchemaRef>,
}

impl ReadOptions {
    /// The type of strings and of bytes.
    pub fn strings(self, strings: Strings) -> Self {
        Self { choices: Choices { strings, ..self.choices }, ..self }
    }

    /// The unit of INT96 timestamps, and the finest for others of twelve bytes. Digits finer than
    /// that are cut. Default: nanoseconds, and an error for one that does not fit.
    pub fn int96_unit(self, unit: TimeUnit) -> Self {
        Self { choices: Choices { int96_unit: Some(unit), ..self.choices }, ..self }
    }

    /// Whether the writer's `ARROW:schema` refines the types. Default: it does.
    pub fn use_stored_schema(self, uses: bool) -> Self {
        Self { ignores_stored_schema: !uses, ..self }
    }

    /// Reads exactly `schema`, in place of the scan's projection. Only the leaves that it has are
    /// read, at any depth; fields that the file lacks are null; and other types are cast. A value
    /// that the cast would change is an error. Row numbers and Variant paths go where `schema` names
    /// them, or else at the end.
    pub fn schema(self, schema: SchemaRef) -> Self {
        Self { schema: Some(schema), ..self }
    }

    /// Reads the file [as](Scan::read_as) `table`, whose fields match the file's by their
    /// `PARQUET:field_id`, in place of any target of the scan's. The scan's projection and filters
    /// then go by its names and types, and record batches have its types, but for seconds,
    /// which come as milliseconds.
    ///
    /// To match by name, or for defaults and constants, give the scan a [`Target`] of
    /// [`WriteConverter::schema`] instead.
    pub fn table_by_id(self, table: SchemaRef) -> Self {
        Self { table: Some(table), ..self }
    }

    /// The Arrow schema of a whole file.
    pub fn file_schema(&self, metadata: &FileMetaData) -> Schema {
        self.schema_of(metadata.schema().fields(), metadata)
    }

    fn schema_of(&self, fields: &[schema::Field], metadata: &FileMetaData) -> Schema {
        let stored = (!self.ignores_stored_schema).then(|| stored_schema::read(metadata)).flatten();
        let text = |bytes| Some(str::from_utf8(bytes).ok()?.to_owned());
        let entries = metadata
            .key_values()
            .iter()
            .filter_map(|entry| text(entry.key()).zip(text(entry.value()?)));
        let mut entries: HashMap<_, _> =
            entries.filter(|entry| entry.0 != stored_schema::KEY).collect();
        entries.extend(
            stored
                .iter()
                .flat_map(|stored| stored.metadata().iter())
                .map(|(key, value)| (key.clone(), value.clone())),
        );
        for (key, value) in metadata.rebased_key_values() {
            entries.remove(key);
            entries.extend(value.map(|value| (key.to_owned(), value.to_owned())));
        }
        Schema::new_with_metadata(
            to_types::fields(fields, stored.as_ref().map(|stored| stored.fields()), &self.choices),
            entries,
        )
    }

    /// Sets `scan` up to give columns that pass to Arrow without a copy, and returns what converts
    /// them. Use it with morsels or async streams; otherwise [`ArrowReader`] does it all. It reads
    /// nothing.
    ///
    /// # Errors
    ///
    /// As [`Scan::reader`], and `Unsupported` if the schema to read has a type that Parquet cannot
    /// hold.
    pub fn prepare(&self, mut scan: Scan) -> Result<(Scan, Converter)> {
        if let Some(table) = &self.table {
            scan = scan.read_as(Target::by_id(WriteConverter::new(table)?.schema()));
        }
        scan = self.with_bare_times(scan);
        if let Some(schema) = &self.schema {
            let targets =
                schema.fields().iter().map(|field| from_types::field(field, |_| Ok(Stored::Null)));
            scan = scan.projection(Projection::new().clip(targets.collect::<Result<Vec<_>>>()?));
        }
        let reader = scan.clone().reader()?;
        let fields = reader.fields().clone();
        let mut conversion =
            Conversion::new(self.units(&scan, &reader)?, self.choices.int96_unit.is_some());
        conversion.has_signed_intervals = has_signed_intervals(scan.file().metadata());
        // The file's own Arrow schema goes by names, which ids may have given to other columns.
        let has_own_names = !scan.target().is_some_and(Target::matches_ids);
        let schema = match (&self.schema, &self.table) {
            (Some(schema), _) => self.with_added_columns(schema, &fields),
            (None, Some(table)) => {
                let fields = to_types::fields(&fields, Some(table.fields()), &self.choices);
                Arc::new(Schema::new_with_metadata(fields, table.metadata().clone()))
            }
            _ if has_own_names => Arc::new(self.schema_of(&fields, scan.file().metadata())),
            _ => Arc::new(Schema::new(to_types::fields(&fields, None, &self.choices))),
        };
        let mut layouts = BTreeMap::new();
        choose_layouts(&fields, schema.fields(), &mut layouts);
        let padding = padding_of(&DataType::Struct(schema.fields().clone()));
        let scan = scan
            .added_row_bytes(padding)
            .layout_by(move |leaf| layouts.get(&leaf.index()).copied().unwrap_or_default());
        let is_refined = self.schema.is_none()
            && has_own_names
            && !self.ignores_stored_schema
            && scan.file().metadata().key_value(stored_schema::KEY).is_some();
        Ok((scan, Converter { schema, is_refined, conversion }))
    }

    /// `schema`, and after it the columns that the scan adds and `schema` does not name.
    fn with_added_columns(&self, schema: &SchemaRef, fields: &[schema::Field]) -> SchemaRef {
        let is_left_out = |field: &&schema::Field| {
            field.leaves().is_empty() && schema.column_with_name(field.name()).is_none()
        };
        let added = Vec::from_iter(fields.iter().filter(is_left_out).cloned());
        if added.is_empty() {
            return schema.clone();
        }
        let added = to_types::fields(&added, None, &self.choices);
        let fields = Fields::from_iter(schema.fields().iter().chain(&added).cloned());
        Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()))
    }

    /// Tells the scan's target which of the file's integers are timestamps, times and dates.
    fn with_bare_times(&self, scan: Scan) -> Scan {
        let metadata = scan.file().metadata();
        let Some(mut target) = scan.target().cloned() else { return scan };
        let has_times = target.schema().columns().iter().any(|leaf| is_time(leaf.data_type()));
        if !has_times || metadata.key_value(stored_schema::KEY).is_none() {
            return scan;
        }
        for (leaf, unit) in units_of(metadata.schema(), self.file_schema(metadata).fields()) {
            if from_types::is_bare_in_arrow_rs(&unit)
                && let Ok(meaning) = from_types::stored_leaf(&unit)
            {
                target = target.bare_time(leaf, meaning);
            }
        }
        scan.read_as(target)
    }

    /// The units in which the file counts, for the leaves of `scan` that are asked for in other types.
    fn units(&self, scan: &Scan, reader: &Reader) -> Result<Units> {
        let metadata = scan.file().metadata();
        let Some(asked) = self.schema.as_ref().or(self.table.as_ref()) else {
            return Ok(Units::new());
        };
        // Parsing the stored schema is a large part of reading a small file, so it is left out if no
        // column could have a unit, or each that could is asked for as an integer.
        let is_bare = |data_type: &Stored| matches!(data_type, Stored::Int32 | Stored::Int64);
        let names = reader.fields().iter().map(schema::Field::name);
        let positions =
            to_types::positions(names, asked.fields().iter().map(|field| &**field.name()));
        let leaves = metadata.schema().columns();
        let needs_no_unit = |(field, position): (&schema::Field, Option<usize>)| {
            position.is_some_and(|position| asked.field(position).data_type().is_integer())
                || !leaves[field.leaves()].iter().any(|leaf| is_bare(leaf.data_type()))
        };
        if metadata.key_value(stored_schema::KEY).is_none()
            || scan.target().is_none() && reader.fields().iter().zip(positions).all(needs_no_unit)
        {
            return Ok(Units::new());
        }
        let stored = units_of(metadata.schema(), self.file_schema(metadata).fields());
        let Some(target) = scan.target().map(Target::schema) else { return Ok(stored) };
        let wanted = self
            .table
            .as_ref()
            .or(self.schema.as_ref())
            .map(|table| units_of(target, table.fields()))
            .unwrap_or_default();

        let mut units = Units::new();
        for leaf in reader.target().map_or(target, Target::schema).columns() {
            let Some(source) = reader.source(leaf.field()).map(|source| source.index()) else {
                continue;
            };
            // The scan itself converts a bare integer that the target has as a time.
            let is_converted = is_time(leaf.data_type());
            let Some(unit) = stored.get(&source).filter(|_| !is_converted) else { continue };
            let as_given = target.column(leaf.path()).map_or(leaf.index(), |given| given.index());
            if let Some(wanted) = wanted.get(&as_given).filter(|wanted| *wanted != unit)
                && reader.tested_leaves().contains(&source)
            {
                let error = unfit(format_args!(
                    "the file has it as {unit}, so it cannot be filtered on as {wanted}"
                ));
                return Err(error.in_column(leaf.path()));
            }
            units.insert(leaf.index(), unit.clone());
        }
        Ok(units)
    }
}

fn is_time(data_type: &Stored) -> bool {
    matches!(data_type, Stored::Timestamp { .. } | Stored::Time { .. } | Stored::Date)
}

/// Whether the file has intervals in the types that arrow-rs writes with a sign. Its Arrow schema
/// tells that even after a job has copied them.
fn has_signed_intervals(metadata: &FileMetaData) -> bool {
    use IntervalUnit::{DayTime, YearMonth};
    let is_signed = |leaf: &&DataType| matches!(leaf, DataType::Interval(YearMonth | DayTime));
    metadata.schema().columns().iter().any(|leaf| *leaf.data_type() == Stored::Interval)
        && stored_schema::read(metadata)
            .is_some_and(|stored| leaf_types(stored.fields()).iter().any(is_signed))
}

fn choose_layouts(
    fields: &[schema::Field],
    targets: &Fields,
    layouts: &mut BTreeMap<usize, Layout>,
) {
    let found = to_types::positions(
        targets.iter().map(|target| &**target.name()),
        fields.iter().map(schema::Field::name),
    );
    for (target, field) in targets
        .iter()
        .zip(found)
        .filter_map(|(target, position)| Some((target, &fields[position?])))
    {
        choose_layout(field, target, layouts);
    }
}

fn choose_layout(field: &schema::Field, target: &Field, layouts: &mut BTreeMap<usize, Layout>) {
    match (field.data_type(), target.data_type(), to_types::item_of(target.data_type())) {
        (Stored::Struct(fields), DataType::Struct(targets), _) => {
            choose_layouts(fields, targets, layouts)
        }
        (Stored::Map(entry), _, Some(target))
            if let DataType::Struct(targets) = target.data_type() =>
        {
            entry
                .data_type()
                .children()
                .iter()
                .zip(targets)
                .for_each(|(part, target)| choose_layout(part, target, layouts));
        }
        (Stored::List(item), _, Some(target)) => choose_layout(item, target, layouts),
        _ => {
            let is_ordered = target.dict_is_ordered() == Some(true);
            let layout =
                if is_ordered { Layout::Categories } else { layout_for(target.data_type()) };
            if layout != Layout::default() {
                layouts.extend(field.leaves().map(|leaf| (leaf, layout)));
            }
        }
    }
}

/// Turns one scan's batches into record batches. See [`ReadOptions::prepare`].
#[derive(Debug, Clone)]
pub struct Converter {
    schema: SchemaRef,
    /// Whether the file's own Arrow schema had a say in `schema`.
    is_refined: bool,
    conversion: Conversion,
}

impl Converter {
    /// The schema of the record batches.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// Converts one batch to one or more: a dictionary's 8-bit or 16-bit keys may be too few for
    /// all its rows at once.
    ///
    /// # Errors
    ///
    /// `Unsupported` if a value does not fit its Arrow type.
    pub fn convert(&mut self, batch: &Batch) -> Result<Vec<RecordBatch>> {
        self.conversion.outgrew_keys = false;
        match self.convert_whole(batch) {
            Err(_) if self.conversion.outgrew_keys && batch.len() > 1 => {
                let middle = batch.len() as u32 / 2;
                let mut converted = self.convert(&rows_of(batch, 0..middle)?)?;
                converted.extend(self.convert(&rows_of(batch, middle..batch.len() as u32)?)?);
                Ok(converted)
            }
            outcome => Ok(vec![outcome?]),
        }
    }

    fn convert_whole(&mut self, batch: &Batch) -> Result<RecordBatch> {
        self.record_batch(batch).map_err(|error| match error.remedy() {
            None if self.is_refined => error.with_remedy(Remedy::IgnoreArrowSchema),
            _ => error,
        })
    }

    fn record_batch(&mut self, batch: &Batch) -> Result<RecordBatch> {
        self.conversion.forget_unused();
        let arrays = self.conversion.members(
            batch.fields(),
            batch.columns(),
            self.schema.fields(),
            batch.len(),
        )?;
        RecordBatch::try_new_with_options(
            self.schema.clone(),
            arrays,
            &RecordBatchOptions::new().with_row_count(Some(batch.len())),
        )
        .map_err(unfit)
    }
}

/// A copy, since a slice of lists keeps the items of them all.
fn rows_of(batch: &Batch, rows: std::ops::Range<u32>) -> Result<Batch> {
    let rows = Vec::from_iter(rows);
    let columns = batch.columns().iter().map(|column| column.take(&rows));
    Batch::new(batch.fields().clone(), columns.collect::<Result<_>>()?)
}

/// A scan as a [`RecordBatchReader`]. Errors are [`ArrowError::ExternalError`]s that hold a
/// [`marquetry::Error`].
#[derive(Debug)]
pub struct ArrowReader {
    batches: Batches,
    converter: Converter,
    ready: VecDeque<RecordBatch>,
    /// How many rows the scan has yielded.
    rows: u64,
}

impl ArrowReader {
    /// Plans `scan`, and starts decoding.
    ///
    /// # Errors
    ///
    /// As [`ReadOptions::prepare`] and [`Scan::batches`].
    pub fn new(scan: Scan, options: &ReadOptions) -> Result<Self> {
        let (scan, converter) = options.prepare(scan)?;
        Ok(Self { batches: scan.batches()?, converter, ready: VecDeque::new(), rows: 0 })
    }

    /// What the scan has done so far.
    pub fn metrics(&self) -> Metrics {
        self.batches.metrics()
    }

    fn convert(&mut self, batch: &Batch) -> Result<Vec<RecordBatch>> {
        let first_row = self.rows;
        self.rows += batch.len() as u64;
        self.converter.convert(batch).map_err(|error| {
            // The fewest first rows that fail end with the one at fault.
            let counts = Vec::from_iter(1..=batch.len() as u32);
            let converts = |&count: &u32| {
                rows_of(batch, 0..count).and_then(|rows| self.converter.convert(&rows)).is_ok()
            };
            within(
                &format!("row {} of the scan", first_row + counts.partition_point(converts) as u64),
                &error,
            )
        })
    }
}

impl Iterator for ArrowReader {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.ready.is_empty() {
            match self.batches.next()?.and_then(|batch| self.convert(&batch)) {
                Ok(converted) => self.ready = converted.into(),
                Err(error) => return Some(Err(ArrowError::ExternalError(Box::new(error)))),
            }
        }
        self.ready.pop_front().map(Ok)
    }
}

impl RecordBatchReader for ArrowReader {
    fn schema(&self) -> SchemaRef {
        self.converter.schema.clone()
    }
}

/// A field's statistics as a record batch, with a row for each row group or page and a column for
/// each accessor of [`Statistics`], under that name.
///
/// # Errors
///
/// `Unsupported` if a bound does not fit its Arrow type.
pub fn statistics_to_arrow(statistics: &Statistics, options: &ReadOptions) -> Result<RecordBatch> {
    let columns = [
        ("min_value", statistics.min_value()),
        ("max_value", statistics.max_value()),
        ("null_count", statistics.null_count()),
        ("distinct_count", statistics.distinct_count()),
        ("nan_count", statistics.nan_count()),
        ("is_min_exact", statistics.is_min_exact()),
        ("is_max_exact", statistics.is_max_exact()),
    ];
    let convert = |(name, column): (_, &marquetry::Column)| {
        let data_type =
            without_maps(to_types::data_type(column.data_type(), None, &options.choices));
        let mut conversion = Conversion::new(Units::new(), options.choices.int96_unit.is_some());
        Ok((name, conversion.convert(column, 0, &data_type)?, true))
    };
    RecordBatch::try_from_iter_with_nullable(
        columns.into_iter().map(convert).collect::<Result<Vec<_>>>()?,
    )
    .map_err(unfit)
}

/// An unknown bound is null, which an Arrow map's key cannot be, so maps become lists of entries.
fn without_maps(data_type: DataType) -> DataType {
    let inner = |field: &Arc<Field>| {
        Arc::new(
            (**field)
                .clone()
                .with_data_type(without_maps(field.data_type().clone()))
                .with_nullable(true),
        )
    };
    match &data_type {
        DataType::Map(item, _) | DataType::List(item) => DataType::List(inner(item)),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(inner).collect()),
        _ => data_type,
    }
}
