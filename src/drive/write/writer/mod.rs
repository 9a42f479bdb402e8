//! [`FileWriter`], which encodes batches into row groups and writes them to a sink.

mod chunks;
mod estimate;

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};

use super::WriteOptions;

use super::budget::memory_of;
use super::distinct_values::DistinctValues;
use super::footer_draft::FooterDraft;
use super::layout::FileLayout;
use super::row_group_policy::{OpenRowGroup, RowGroupPolicy};
use super::shredded_batch::{ShreddedLeaf, is_worth_threads, prepare};
use super::sort_check::SortCheck;
use crate::base::error::{Error, Result};
use crate::base::sizes::{narrow, total};
use crate::cpu::serialize::{ColumnEncoder, EncodedChunk};
use crate::drive::workers::Workers;
use crate::format::encryption::Encryptor;
use crate::format::metadata::{FileMetaData, KeyValue, PARTITION_PREFIX_KEY};
use crate::io::sinks::AtomicFile;
use crate::model::column::{Batch, Column};
use crate::model::schema::Schema;
pub(super) use estimate::Measurement;

/// Writes one file to any [`Write`], holding one row group in memory at a time.
///
/// An invalid batch is rejected, and the writer stays usable. After the sink fails, the writer
/// refuses to finish, so a damaged file never gets a valid footer.
///
/// ```
/// use marquetry::write::{FileWriter, WriteOptions};
/// use marquetry::{Batch, Column};
///
/// let schema = "message m { required int64 id; optional binary city (STRING); }".parse()?;
/// let mut bytes = Vec::new();
/// let mut writer = FileWriter::new(&mut bytes, &schema, WriteOptions::default())?;
/// let cities = Column::from_options([Some("Oslo"), None])?;
/// writer.write(&Batch::from_columns([("id", vec![1i64, 2].into()), ("city", cities)])?)?;
/// assert_eq!(writer.finish()?.num_rows(), 2);
/// # Ok::<(), marquetry::Error>(())
/// ```
pub struct FileWriter<W> {
    layout: FileLayout<W>,
    /// Called on the sink after the footer is written. Moves an [`AtomicFile`] into place.
    commit: fn(&mut W) -> io::Result<()>,
    name: Option<String>,
    schema: Schema,
    options: WriteOptions,
    /// For each leaf, whether min/max are declared to be in IEEE 754 total order.
    total_order: Vec<bool>,
    /// For each leaf, whether decimals are checked against the leaf's precision.
    checks_precision: Arc<[bool]>,
    distinct_values: DistinctValues,
    workers: Arc<Workers>,
    sort_check: SortCheck,
    #[expect(clippy::vec_box, reason = "they are large, and are handed to workers for each batch")]
    encoders: Vec<Box<ColumnEncoder>>,
    /// The number of rows in the open row group.
    open_rows: u64,
    partial: PartialRowGroup,
    policy: RowGroupPolicy,
    rows: u64,
    /// The total size of all rows before encoding.
    raw_size: u64,
    last_measurement: Mutex<Measurement>,
}

/// A row group of which [`FileWriter::append_chunk`] has written some chunks.
#[derive(Default)]
struct PartialRowGroup {
    chunks: usize,
    rows: u64,
    /// The chunks of the sort keys, by leaf. They are checked together, once all are there.
    keys: BTreeMap<usize, EncodedChunk>,
}

impl PartialRowGroup {
    fn memory_size(&self) -> usize {
        self.keys.values().flat_map(EncodedChunk::pages).map(|page| page.data().len()).sum()
    }
}

impl FileWriter<AtomicFile> {
    /// Creates a writer for `path` that writes to a temporary file. Any existing file at `path`
    /// stays intact, and can still be read, until [`Self::finish`] succeeds.
    ///
    /// # Errors
    ///
    /// `Io` if the temporary file cannot be made beside `path`. Otherwise as [`Self::new`].
    pub fn create(path: impl AsRef<Path>, schema: &Schema, options: WriteOptions) -> Result<Self> {
        let name = path.as_ref().display().to_string();
        let sink =
            AtomicFile::create(path.as_ref()).map_err(|error| Error::from(error).in_file(&name))?;
        Ok(Self {
            commit: AtomicFile::commit,
            name: Some(name),
            ..Self::new(sink, schema, options)?
        })
    }
}

impl<W: Write> FileWriter<W> {
    /// Creates a writer, and checks `options` against `schema`. Nothing is written until a row
    /// group ends.
    ///
    /// # Errors
    ///
    /// `Misuse` if an option is out of range, names a column that the schema lacks, or does not
    /// suit the leaf's type.
    pub fn new(sink: W, schema: &Schema, mut options: WriteOptions) -> Result<Self> {
        options.check()?;
        let mut columns = options.resolve(schema)?;
        let key_values = std::mem::take(&mut options.key_values);
        let encryptor =
            options.encryption.as_mut().map(|keys| Encryptor::new(keys, schema, &key_values));
        let encryptor = encryptor.transpose()?;
        // AES-GCM tags already detect damage, so these pages need no checksums.
        for leaf in encryptor.iter().flat_map(Encryptor::authenticated_leaves) {
            columns[leaf] = columns[leaf].clone().checksums(false);
        }
        let sort_check = SortCheck::new(schema, &options)?;
        let distinct_values = DistinctValues::new(&columns);
        let policy =
            RowGroupPolicy::new(&options, columns.iter().any(|column| column.is_content_defined()));
        let mut total_order = Vec::new();
        let mut checks_precision = Vec::new();
        let mut encoders = Vec::new();
        for (leaf, options) in schema.columns().iter().zip(columns) {
            total_order.push(options.total_order && leaf.data_type().is_float());
            checks_precision.push(options.checks_precision);
            encoders.push(Box::new(ColumnEncoder::new(leaf, options)?));
        }
        let mut writer = Self {
            layout: FileLayout::new(sink, encryptor),
            commit: |_| Ok(()),
            name: None,
            schema: schema.clone(),
            total_order,
            checks_precision: checks_precision.into(),
            distinct_values,
            workers: Workers::new(&options.threads),
            sort_check,
            encoders,
            options,
            open_rows: 0,
            partial: PartialRowGroup::default(),
            policy,
            rows: 0,
            raw_size: 0,
            last_measurement: Mutex::default(),
        };
        for entry in key_values {
            writer.add_key_value(entry)?;
        }
        Ok(writer)
    }

    /// Returns the file's schema.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// Returns the writer's options.
    pub fn options(&self) -> &WriteOptions {
        &self.options
    }

    /// Returns the sink, for example to drain a buffer as the file grows.
    pub fn sink_mut(&mut self) -> &mut W {
        &mut self.layout.sink
    }

    /// Returns the number of rows written so far, including the open row group.
    pub fn num_rows(&self) -> u64 {
        self.rows
    }

    /// Returns the number of bytes written to the sink. This excludes the open row group.
    pub fn bytes_written(&self) -> u64 {
        self.layout.offset
    }

    /// Prepares a new writer to write one of the files of a `RollingWriter`. Adds the file's name,
    /// if known, to any AAD prefix, and returns that prefix.
    pub(crate) fn become_part(&mut self) -> Result<Option<Vec<u8>>> {
        if let Some(reason) = &self.options.objection_to_parts {
            bail!(Misuse, "these rows cannot be cut into parts: {reason}");
        }
        let Some(encryptor) = &mut self.layout.encryptor else { return Ok(None) };
        if let Some(name) = self.name.as_ref().filter(|_| self.rows == 0) {
            encryptor.become_part(name);
        }
        Ok(encryptor.aad_prefix())
    }

    /// Returns roughly how many bytes the writer holds in memory.
    pub fn memory_size(&self) -> usize {
        memory_of(&self.encoders) + self.partial.memory_size() + self.layout.memory_size()
    }

    /// Calls `commit` on the sink once the footer has been written.
    #[cfg(all(feature = "async", not(target_family = "wasm")))]
    pub(crate) fn committed_by(self, commit: fn(&mut W) -> io::Result<()>) -> Self {
        Self { commit, ..self }
    }

    /// Returns the spilled bodies that have been left out of the sink since the last call, with
    /// their offsets in the file. Until the first call, none is left out.
    #[cfg(feature = "async")]
    pub(crate) fn take_deferred(&mut self) -> Vec<(u64, super::spill::SpilledBody)> {
        self.layout.deferred.replace(Vec::new()).unwrap_or_default()
    }

    /// Adds an entry of key-value metadata, replacing any entry with the same key.
    ///
    /// # Errors
    ///
    /// `Misuse` for the partition prefix's key, which the writer maintains itself. Also `Misuse`
    /// for a `geo` entry whose covering column would expose an encrypted geometry: pass that entry
    /// in the options instead, so that the covering is encrypted too.
    pub fn add_key_value(&mut self, entry: KeyValue) -> Result<()> {
        ensure!(
            entry.key() != PARTITION_PREFIX_KEY.as_bytes(),
            Misuse,
            "{PARTITION_PREFIX_KEY} is set by the partition prefix options"
        );
        if let Some(encryptor) = &self.layout.encryptor {
            encryptor.check_key_value(&entry, &self.schema)?;
        }
        self.options.key_values.retain(|earlier| earlier.key() != entry.key());
        self.options.key_values.push(entry);
        Ok(())
    }

    /// Appends rows. The columns must have the schema's names and types, in order. A column's
    /// declared nullability does not matter, as long as no required field holds a null.
    ///
    /// The rows are encoded before this returns, with leaves in parallel. Each row group that fills
    /// up is written to the sink.
    ///
    /// # Errors
    ///
    /// `Misuse` if the batch does not match the schema, a decimal exceeds its precision, or the
    /// rows violate a required sort order. Such a call changes nothing. `Io` if the sink fails, and
    /// `Limit` if a page grows too large. After either of these two failures, every call that
    /// writes fails.
    pub fn write(&mut self, batch: &Batch) -> Result<()> {
        self.layout.check_intact().map_err(|error| self.locate(error))?;
        self.check_no_chunk_is_due()?;
        let mut leaves = prepare(batch, &self.schema, &self.checks_precision, &self.workers)?;
        let keys = self.sort_check.keys.iter().map(|key| leaves[key.column].batch.to_flat());
        let keys: Vec<Column> = keys.collect::<Result<_>>()?;
        let breaks = self.sort_check.admit(&keys, self.rows)?;
        if batch.is_empty() {
            return Ok(());
        }
        // If a chunk cannot keep the order of the batch's dictionary, the batch starts a new row
        // group.
        let mut continues_dictionaries = true;
        for (encoder, leaf) in self.encoders.iter_mut().zip(&leaves) {
            continues_dictionaries &= encoder.keeps_order_of(&leaf.batch)?;
        }

        let size = total(leaves.iter().map(|leaf| leaf.size));
        let row_size = (size / batch.len()).max(1) as u64;
        self.raw_size += size as u64;
        let mut row = 0;
        loop {
            // The first row of a row group has no predecessor there, so that row cannot violate the
            // order or force a new row group.
            let first_follower = if self.open_rows == 0 { row + 1 } else { row };
            let cut = match first_follower {
                0 if !continues_dictionaries => Some(0),
                _ => self.sort_check.next_cut(&breaks, first_follower),
            };
            let rows_to_cut = cut.map_or(usize::MAX, |cut| cut - row);
            let room = self.policy.rows_to_take(self.open_row_group(), row_size, rows_to_cut);
            if room == 0 {
                self.end_row_group(true)?;
            } else if row == batch.len() {
                return Ok(());
            } else {
                let budget = self.options.memory_budget.as_ref();
                let most = budget.map_or(room, |budget| budget.rows_per_step(narrow(row_size)));
                let end = batch.len().min(row + room.min(most));
                self.sort_check.follow(&breaks, first_follower..end);
                leaves = self.encode(leaves, end - row).map_err(|error| self.fail(error))?;
                self.keep_to_budget()?;
                row = end;
            }
        }
    }

    fn keep_to_budget(&mut self) -> Result<()> {
        let Some(budget) = &self.options.memory_budget else { return Ok(()) };
        match budget.make_room(&mut self.encoders, &mut self.layout, &self.distinct_values) {
            Ok(true) => Ok(()),
            Ok(false) => self.end_row_group(true),
            Err(error) => Err(self.fail(error)),
        }
    }

    fn open_row_group(&self) -> OpenRowGroup {
        let most_pages =
            || self.encoders.iter().map(|encoder| encoder.most_pages()).max().unwrap_or(0);
        OpenRowGroup {
            rows: self.open_rows,
            encoded_bytes: total(self.encoders.iter().map(|encoder| encoder.encoded_size())) as u64,
            room_for_pages: match &self.layout.encryptor {
                Some(encryptor) => encryptor.most_pages().saturating_sub(most_pages()),
                None => usize::MAX,
            },
        }
    }

    /// Encodes the next `rows` rows of each leaf. Jobs on other threads cannot borrow, so the
    /// encoders and the leaves are moved into the jobs and back.
    fn encode(&mut self, leaves: Vec<ShreddedLeaf>, rows: usize) -> Result<Vec<ShreddedLeaf>> {
        let push = move |(mut encoder, mut leaf): (Box<ColumnEncoder>, ShreddedLeaf)| {
            let outcome = encoder.push(&leaf.batch, &mut leaf.cursor, rows);
            (encoder, outcome.map(|()| leaf))
        };
        let jobs = std::mem::take(&mut self.encoders).into_iter().zip(leaves).collect();
        let weight = |(encoder, _): &(Box<ColumnEncoder>, ShreddedLeaf)| encoder.encoded_size();
        let done = self.workers.map_heaviest_first(is_worth_threads(rows), jobs, weight, push);
        let (encoders, outcomes): (Vec<_>, Vec<_>) = done.into_iter().unzip();
        self.encoders = encoders;
        self.open_rows += rows as u64;
        self.rows += rows as u64;
        outcomes.into_iter().collect()
    }

    /// Ends the open row group and writes it to the sink. Does nothing if the row group has no
    /// rows.
    ///
    /// # Errors
    ///
    /// `Io` if the sink fails, and `Limit` if a page or a dictionary is too large. The file cannot
    /// be completed after either.
    pub fn finish_row_group(&mut self) -> Result<()> {
        self.sort_check.restart();
        self.end_row_group(true)
    }

    /// Ends the open row group and writes it to the sink. If `more_may_follow`, sets up encoders
    /// for the next row group.
    fn end_row_group(&mut self, more_may_follow: bool) -> Result<()> {
        self.check_no_chunk_is_due()?;
        if self.open_rows == 0 {
            return Ok(());
        }
        let successors = self.encoders.iter().filter(|_| more_may_follow);
        let successors = successors.map(|encoder| Box::new(encoder.successor())).collect();
        let used = std::mem::replace(&mut self.encoders, successors);
        let chunks = self.finish_chunks(used);
        let rows = std::mem::take(&mut self.open_rows);
        let chunks = chunks.map_err(|error| self.fail(error))?;
        self.write_chunks(rows, chunks)
    }

    fn finish_chunks(
        &self,
        encoders: impl IntoIterator<Item = Box<ColumnEncoder>>,
    ) -> Result<Vec<EncodedChunk>> {
        let in_parallel = is_worth_threads(narrow(self.open_rows));
        let chunks = self.workers.map_heaviest_first(
            in_parallel,
            Vec::from_iter(encoders),
            |encoder| encoder.encoded_size(),
            |encoder| encoder.finish(),
        );
        chunks.into_iter().collect()
    }

    fn write_chunks(&mut self, rows: u64, chunks: Vec<EncodedChunk>) -> Result<()> {
        for (leaf, chunk) in chunks.iter().enumerate() {
            self.distinct_values.count(leaf, chunk);
        }
        #[cfg(feature = "encryption")]
        let chunks = self.encrypt(rows, chunks).map_err(|error| self.fail(error))?;
        self.layout
            .for_writing()
            .append_row_group(&self.schema, rows, chunks, &self.sort_check.end_row_group())
            .map_err(|error| self.locate(error))
    }

    /// Encrypts, in parallel, each chunk of the next row group that has a key. This cannot happen
    /// earlier, since a chunk's AAD includes the row group's position in the file.
    #[cfg(feature = "encryption")]
    fn encrypt(&self, rows: u64, chunks: Vec<EncodedChunk>) -> Result<Vec<EncodedChunk>> {
        if self.layout.encryptor.is_none() {
            return Ok(chunks);
        }
        let ciphers = (0..chunks.len()).map(|leaf| self.layout.next_cipher(leaf));
        let jobs = Vec::from_iter(chunks.into_iter().zip(ciphers));
        let in_parallel = is_worth_threads(narrow(rows));
        let done = self.workers.map_if(in_parallel, jobs, |(chunk, cipher)| match cipher {
            Some(cipher) => chunk.encrypt(&cipher),
            None => Ok(chunk),
        });
        done.into_iter().collect()
    }

    /// Writes the open row group, the page indexes and the footer, and returns the footer, which has
    /// the [file's size](FileMetaData::file_size).
    /// A file
    /// from [`Self::create`] is synced to disk, and then replaces any file at the path.
    ///
    /// # Errors
    ///
    /// As [`Self::finish_row_group`], and any earlier failure that left the file incomplete.
    pub fn finish(self) -> Result<FileMetaData> {
        self.finish_into_sink().map(|(metadata, _)| metadata)
    }

    /// As [`Self::finish`], and also returns the sink.
    ///
    /// # Errors
    ///
    /// As [`Self::finish`].
    pub fn finish_into_sink(mut self) -> Result<(FileMetaData, W)> {
        Ok((self.finish_in_place()?, self.layout.sink))
    }

    /// Finishes the file. The writer must not write after this.
    pub(crate) fn finish_in_place(&mut self) -> Result<FileMetaData> {
        self.end_row_group(false)?;
        for (key, edit) in std::mem::take(&mut self.options.footer_edits) {
            let value = edit(&FooterDraft {
                schema: &self.schema,
                key_values: &self.options.key_values,
                changed_keys: &self.options.removed_keys,
                distinct_values: &self.distinct_values,
            });
            if value.is_some() {
                self.add_key_value(KeyValue::new(key, value))?;
            }
        }
        let mut key_values = std::mem::take(&mut self.options.key_values);
        if let Some(len) = self.sort_check.prefix_len {
            key_values.push(KeyValue::new(PARTITION_PREFIX_KEY, Some(len.to_string().into())));
        }
        let metadata = self
            .layout
            .for_writing()
            .finish(&self.schema, &self.total_order, self.options.created_by.as_deref(), key_values)
            .map_err(|error| self.locate(error))?;
        (self.commit)(&mut self.layout.sink).map_err(|error| self.locate(error.into()))?;
        Ok(metadata)
    }

    /// Fails if [`Self::append_chunk`] has left a row group incomplete.
    fn check_no_chunk_is_due(&self) -> Result<()> {
        let leaf = self.partial.chunks;
        if leaf == 0 {
            return Ok(());
        }
        self.layout.check_intact().map_err(|error| self.locate(error))?;
        let path = self.schema.columns()[leaf].path();
        Err(self.locate(error!(Misuse, "the row group still lacks the chunk of {path}")))
    }

    /// Marks the writer as failed. Some columns may have taken rows that others have not, so the
    /// file cannot be completed.
    fn fail(&mut self, error: Error) -> Error {
        self.layout.failure = Some(error.clone());
        self.locate(error)
    }

    fn locate(&self, error: Error) -> Error {
        match &self.name {
            Some(name) => error.in_file(name),
            None => error,
        }
    }
}

impl<W> fmt::Debug for FileWriter<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FileWriter")
            .field("name", &self.name)
            .field("rows", &self.rows)
            .finish_non_exhaustive()
    }
}
