//! Making one file from others: [`Merge`] for sorted files, [`Rewrite`] to encode afresh and
//! [`Concat`] to copy chunks.
//!
//! Each checks its inputs first, then says which schema and options the output needs, and then
//! feeds a writer that the caller makes and finishes.
//!
//! ```
//! use marquetry::write::{FileWriter, WriteOptions};
//! use marquetry::{ParquetFile, merge::Rewrite};
//!
//! let job = Rewrite::new(vec![ParquetFile::open("testdata/trips.parquet")?])?;
//! let mut writer = FileWriter::new(Vec::new(), job.schema(), job.options(WriteOptions::default())?)?;
//! job.run(&mut writer, |_rows| {})?;
//! assert_eq!(writer.finish()?.num_rows(), 8);
//! # Ok::<(), marquetry::Error>(())
//! ```

use std::cmp::Ordering;
use std::io::Write;

use crate::column::{Batch, Column, Direction, OrderCheck, row_comparator};
use crate::error::{Error, Result};
use crate::metadata::{ColumnOrder, PARTITION_PREFIX_KEY, SortingColumn};
use crate::scan::{Batches, ParquetFile};
use crate::schema::Schema;
use crate::write::{FileWriter, SortKey, WriteOptions, copy_chunk};

/// Files of one schema.
#[derive(Debug)]
struct Inputs {
    files: Vec<ParquetFile>,
    schema: Schema,
}

/// The order that all of a file's rows' groups claim, or `None` if it has no rows to say.
fn order_of(file: &ParquetFile) -> Option<Vec<SortingColumn>> {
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

impl Inputs {
    fn new(files: Vec<ParquetFile>, schema_of: impl Fn(&Schema) -> Result<Schema>) -> Result<Self> {
        let Some(first) = files.first() else { bail!(Misuse, "there are no files to read") };
        let inputs =
            Self { schema: schema_of(first.schema()).map_err(|error| first.locate(error))?, files };
        inputs.all_alike("schema", |file| schema_of(file.schema()).map(Some))?;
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

    fn locate(&self, index: usize, error: Error) -> Error {
        error.in_file(self.name(index))
    }

    fn order(&self) -> Result<Vec<SortingColumn>> {
        Ok(self.all_alike("sort order", |file| Ok(order_of(file)))?.unwrap_or_default())
    }

    fn prefix_len(&self) -> Result<usize> {
        Ok(self
            .all_alike(PARTITION_PREFIX_KEY, |file| {
                file.metadata().partition_prefix_len().map(Some)
            })?
            .unwrap_or(0))
    }

    fn sort_keys(&self, order: &[SortingColumn]) -> Vec<SortKey> {
        let paths = order.iter().map(|key| (key, self.schema.columns()[key.column].path()));
        let unambiguous = paths.take_while(|(_, path)| self.schema.field(*path).is_ok());
        unambiguous
            .map(|(key, path)| {
                SortKey::new(path).descending(key.descending).nulls_first(key.nulls_first)
            })
            .collect()
    }

    /// Adds the entries that no input contradicts and that `options` do not set.
    fn with_key_values(&self, options: WriteOptions) -> WriteOptions {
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
            entry.key() != PARTITION_PREFIX_KEY.as_bytes()
                && (is_single || values.remove(entry.key()).flatten().is_some())
        });
        options.with_earlier_key_values(kept.cloned())
    }

    /// Keeps the inputs' metadata, and their claims for as long as those stay true.
    fn inherit(&self, mut options: WriteOptions) -> WriteOptions {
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

fn standard(schema: &Schema) -> Result<Schema> {
    Schema::new(schema.fields().iter().cloned())
}

/// Encodes the rows of files afresh, one file after another. Old forms of lists and maps become the
/// standard one.
#[derive(Debug)]
pub struct Rewrite {
    inputs: Inputs,
    keeps_row_groups: bool,
}

impl Rewrite {
    /// Checks that `files` have one schema.
    pub fn new(files: Vec<ParquetFile>) -> Result<Self> {
        Ok(Self { inputs: Inputs::new(files, standard)?, keeps_row_groups: false })
    }

    /// Whether a row group also ends wherever one of the input's does, which keeps its order and
    /// partition prefix true. Default: it does not.
    #[must_use]
    pub fn keep_row_groups(self, keep: bool) -> Self {
        Self { keeps_row_groups: keep, ..self }
    }

    /// The output's schema.
    pub fn schema(&self) -> &Schema {
        &self.inputs.schema
    }

    /// Adds the inputs' key-value metadata, and those of their claims that turn out to stay true.
    pub fn options(&self, options: WriteOptions) -> Result<WriteOptions> {
        Ok(self.inputs.inherit(options))
    }

    /// Writes every row, and tells `progress` how many more have been written.
    pub fn run(
        &self,
        writer: &mut FileWriter<impl Write>,
        mut progress: impl FnMut(u64),
    ) -> Result<()> {
        for (index, file) in self.inputs.files.iter().enumerate() {
            let mut ends = file
                .metadata()
                .row_groups()
                .filter(|group| group.num_rows() > 0)
                .map(|group| group.first_row() + group.num_rows())
                .peekable();
            let mut rows = 0;
            // Decoding is the small part, so the threads are left to the writer.
            for batch in file.scan().threads(1).batch_size(32 << 10).batches()? {
                let batch = batch?;
                writer.write(&batch).map_err(|error| self.inputs.locate(index, error))?;
                progress(batch.len() as u64);
                rows += batch.len() as u64;
                if ends.next_if_eq(&rows).is_some() && self.keeps_row_groups {
                    writer.finish_row_group()?;
                }
            }
        }
        Ok(())
    }
}

/// Joins files by copying their chunks, with their indexes and bloom filters.
#[derive(Debug)]
pub struct Concat(Inputs);

impl Concat {
    /// Checks that `files` store one schema.
    pub fn new(files: Vec<ParquetFile>) -> Result<Self> {
        Inputs::new(files, |schema| Ok(schema.clone())).map(Self)
    }

    /// The output's schema.
    pub fn schema(&self) -> &Schema {
        &self.0.schema
    }

    /// Adds the inputs' key-value metadata, and those of their claims that turn out to be true.
    pub fn options(&self, options: WriteOptions) -> Result<WriteOptions> {
        let first = self.0.files[0].metadata();
        let total = self
            .schema()
            .columns()
            .iter()
            .filter(|leaf| first.column_order(leaf) == ColumnOrder::Ieee754Total);
        Ok(total.fold(self.0.inherit(options), |options, leaf| {
            options.column(leaf.path(), |column| column.total_order(true))
        }))
    }

    /// Copies every row group, and tells `progress` how many more rows have been written.
    pub fn run(
        &self,
        writer: &mut FileWriter<impl Write>,
        mut progress: impl FnMut(u64),
    ) -> Result<()> {
        for (index, file) in self.0.files.iter().enumerate() {
            for group in file.metadata().row_groups() {
                let chunks =
                    group.columns().map(|chunk| copy_chunk(file, &chunk?)).collect::<Result<_>>();
                chunks
                    .and_then(|chunks| writer.append_row_group(chunks))
                    .map_err(|error| self.0.locate(index, error))?;
                progress(group.num_rows());
            }
        }
        Ok(())
    }
}

/// Combines sorted files into one sorted file, holding one batch of each at a time.
#[derive(Debug)]
pub struct Merge {
    inputs: Inputs,
    order: Vec<SortingColumn>,
    prefix_len: usize,
    cuts_by_size_alone: bool,
}

/// One input's rows that are waiting their turn.
struct Head {
    input: usize,
    batches: Batches,
    check: OrderCheck,
    rows_seen: u64,
    batch: Batch,
    keys: Vec<Column>,
}

impl Merge {
    /// Checks that `files` have one schema, one sort order and one partition prefix.
    pub fn new(files: Vec<ParquetFile>) -> Result<Self> {
        let inputs = Inputs::new(files, standard)?;
        if let Some(index) = inputs
            .files
            .iter()
            .position(|file| order_of(file).is_some_and(|order| order.is_empty()))
        {
            return Err(
                inputs.locate(index, error!(Misuse, "it declares no sort order to merge by"))
            );
        }
        Ok(Self {
            order: inputs.order()?,
            prefix_len: inputs.prefix_len()?,
            inputs,
            cuts_by_size_alone: false,
        })
    }

    /// Whether row groups are cut by size alone. The output then keeps the partition prefix only if
    /// that still holds, and otherwise says 0. Default: they are also cut where the prefix changes.
    #[must_use]
    pub fn cut_by_size_alone(self, by_size: bool) -> Self {
        Self { cuts_by_size_alone: by_size, ..self }
    }

    /// The output's schema.
    pub fn schema(&self) -> &Schema {
        &self.inputs.schema
    }

    /// Adds the inputs' order, partition prefix and key-value metadata.
    pub fn options(&self, options: WriteOptions) -> Result<WriteOptions> {
        ensure!(
            !options.declares_order() && !options.declares_prefix(),
            Misuse,
            "a merge takes its order and prefix from its inputs"
        );
        let options =
            self.inputs.with_key_values(options).sorted_by(self.inputs.sort_keys(&self.order));
        Ok(match self.prefix_len {
            0 => options,
            len if self.cuts_by_size_alone || self.order.is_empty() => {
                options.maybe_partition_prefix(len)
            }
            len => options.partition_prefix(len),
        })
    }

    /// Writes every row in order, and tells `progress` how many more have been written.
    pub fn run(
        &self,
        writer: &mut FileWriter<impl Write>,
        mut progress: impl FnMut(u64),
    ) -> Result<()> {
        let directions: Vec<Direction> = self.order.iter().map(SortingColumn::direction).collect();
        let mut heads = Vec::new();
        for (input, file) in self.inputs.files.iter().enumerate() {
            let (batches, check) = (
                file.scan().threads(1).batch_size(4096).batches()?,
                OrderCheck::new(directions.iter().copied()),
            );
            heads.extend(self.refill(Head {
                input,
                batches,
                check,
                rows_seen: 0,
                batch: Batch::from_columns([])?,
                keys: Vec::new(),
            })?);
        }
        let ordering = |difference: Option<(usize, Ordering)>| {
            difference.map_or(Ordering::Equal, |difference| difference.1)
        };
        let by_last_row = |a: &&Head, b: &&Head| {
            ordering(row_comparator(&a.keys, &b.keys, &directions)(
                a.batch.len() - 1,
                b.batch.len() - 1,
            ))
        };
        // No row yet to be read can come before the least of the last rows at hand.
        while let Some((bound, bound_row)) =
            heads.iter().min_by(by_last_row).map(|head| (head.keys.clone(), head.batch.len() - 1))
        {
            let mut due = Vec::new();
            for mut head in std::mem::take(&mut heads) {
                let (len, compare) =
                    (head.batch.len(), row_comparator(&head.keys, &bound, &directions));
                let count =
                    (0..len).take_while(|&row| ordering(compare(row, bound_row)).is_le()).count();
                drop(compare);
                due.extend((count > 0).then(|| head.batch.slice(0..count)).transpose()?);
                head.batch = head.batch.slice(count..len)?;
                heads.extend(self.refill(head)?);
            }
            progress(due.iter().map(|batch| batch.len() as u64).sum());
            writer.write(&self.interleave(&due, &directions)?)?;
        }
        Ok(())
    }

    fn keys_of(&self, batch: &Batch) -> Result<Vec<Column>> {
        batch.flat_leaves(self.order.iter().map(|key| key.column))
    }

    /// Gives `head` its next batch if it has run out, or `None` if its file has.
    fn refill(&self, mut head: Head) -> Result<Option<Head>> {
        let is_new = head.batch.is_empty();
        if is_new {
            let Some(batch) = head.batches.next().transpose()? else { return Ok(None) };
            head.batch = batch.relabel(self.schema().fields());
        }
        head.keys = self.keys_of(&head.batch)?;
        if is_new {
            if let Some((row, _)) = head.check.examine(&head.keys, 0).out_of_order.first() {
                return Err(self.inputs.locate(
                    head.input,
                    error!(
                        Corrupt,
                        "row {} is out of the file's order",
                        head.rows_seen + *row as u64
                    ),
                ));
            }
            head.check.accept(&head.keys)?;
            head.rows_seen += head.batch.len() as u64;
        }
        Ok(Some(head))
    }

    fn interleave(&self, batches: &[Batch], directions: &[Direction]) -> Result<Batch> {
        if let [only] = batches {
            return Ok(only.clone());
        }
        let (fields, len) = (self.schema().fields(), batches.iter().map(Batch::len).sum());
        let joined = |index: usize| {
            Column::concat(
                &batches.iter().map(|batch| batch.columns()[index].clone()).collect::<Vec<_>>(),
            )
        };
        let joined = Batch::from_parts(
            fields.clone(),
            (0..fields.len()).map(joined).collect::<Result<_>>()?,
            len,
        );
        let (keys, mut rows) = (self.keys_of(&joined)?, Vec::from_iter(0..len as u32));
        let compare = row_comparator(&keys, &keys, directions);
        // The stable sort finds the sorted stretches, and only merges them.
        rows.sort_by(|&a, &b| {
            compare(a as usize, b as usize).map_or(Ordering::Equal, |difference| difference.1)
        });
        Batch::new(
            fields.clone(),
            joined.columns().iter().map(|column| column.take(&rows)).collect::<Result<_>>()?,
        )
    }
}
