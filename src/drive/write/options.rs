//! [`WriteOptions`], the options for writing a whole file.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use super::ColumnOptions;
use super::budget::MemoryBudget;
use super::footer_draft::FooterDraft;
use super::spill::SpillStore;
use crate::base::error::{Error, Result};
use crate::drive::workers::Threads;
use crate::format::compression::Compression;
use crate::format::encoding::Encoding;
use crate::format::encryption::Encryption;
use crate::format::metadata::{KeyValue, PARTITION_PREFIX_KEY, SortingColumn};
use crate::model::schema::{ColumnDescriptor, ColumnPath, Schema};

const ARROW_SCHEMA_KEY: &[u8] = b"ARROW:schema";

type Adjustment = Arc<dyn Fn(ColumnOptions) -> ColumnOptions + Send + Sync>;

type FooterEdit = Arc<dyn Fn(&FooterDraft<'_>) -> Option<Vec<u8>> + Send + Sync>;

/// Options for writing a file.
///
/// ```
/// use marquetry::{compression::Compression, write::WriteOptions};
///
/// let options = WriteOptions::default()
///     .compression(Compression::Snappy)
///     .column("id", |id| id.dictionary(false).bloom_filter(0.01))
///     .sorted_by(["id"]);
/// ```
#[derive(Clone)]
#[must_use]
pub struct WriteOptions {
    all_columns: ColumnOptions,
    adjustments: Vec<(ColumnPath, Adjustment)>,
    /// Changes to single leaves, by index. Applied after `adjustments`.
    leaf_adjustments: Vec<(usize, Adjustment)>,
    pub(super) row_group_rows: u64,
    pub(super) row_group_bytes: u64,
    pub(super) memory_budget: Option<MemoryBudget>,
    pub(super) sort_keys: Vec<SortKey>,
    pub(super) requires_order: bool,
    pub(super) prefix_len: Option<usize>,
    pub(super) cuts_at_prefix: bool,
    pub(super) key_values: Vec<KeyValue>,
    pub(super) created_by: Option<String>,
    pub(super) encryption: Option<Encryption>,
    pub(super) removed_keys: Vec<Vec<u8>>,
    pub(super) footer_edits: Vec<(Vec<u8>, FooterEdit)>,
    /// The reason given to `for_one_file`, if the rows must not be split over several files.
    pub(super) objection_to_parts: Option<String>,
    allows_decryption: bool,
    pub(crate) threads: Threads,
}

/// A leaf that rows are sorted by, with a direction. The leaf must not be inside a list. A key made
/// from just a path is ascending, with nulls last.
///
/// `parse` accepts a path, then optionally `ASC` or `DESC`, then optionally `NULLS FIRST` or
/// `NULLS LAST`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct SortKey {
    path: ColumnPath,
    descending: bool,
    nulls_first: bool,
}

impl SortKey {
    /// Creates an ascending key, with nulls last.
    pub fn new(path: impl Into<ColumnPath>) -> Self {
        Self { path: path.into(), descending: false, nulls_first: false }
    }

    /// Sets whether greater values come first.
    pub fn descending(self, descending: bool) -> Self {
        Self { descending, ..self }
    }

    /// Sets whether nulls come before values.
    pub fn nulls_first(self, nulls_first: bool) -> Self {
        Self { nulls_first, ..self }
    }

    /// Finds the key's leaf in `schema`.
    ///
    /// # Errors
    ///
    /// `Misuse` if the path does not name a leaf, or names a leaf inside a list.
    pub fn resolve(&self, schema: &Schema) -> Result<SortingColumn> {
        let field = schema.field(&self.path)?;
        let leaf = &schema.columns()[field.leaves().start];
        let is_flat = !field.data_type().is_nested() && leaf.max_repetition_level() == 0;
        ensure!(
            is_flat,
            Misuse,
            "{} is not a leaf outside lists, so rows cannot be sorted by it",
            self.path
        );
        Ok(SortingColumn {
            column: leaf.index(),
            descending: self.descending,
            nulls_first: self.nulls_first,
        })
    }
}

impl From<&str> for SortKey {
    fn from(path: &str) -> Self {
        Self::new(path)
    }
}

impl FromStr for SortKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut path = text.trim();
        let mut ends_with = |word: &str| {
            let split = path
                .rsplit_once(char::is_whitespace)
                .filter(|(_, last)| last.eq_ignore_ascii_case(word));
            split.map(|(rest, _)| path = rest.trim_end()).is_some()
        };
        let nulls_first = ends_with("first");
        if nulls_first || ends_with("last") {
            ensure!(ends_with("nulls"), Misuse, "{text:?} should end in NULLS FIRST or NULLS LAST");
        }
        let descending = !ends_with("asc") && ends_with("desc");
        Ok(Self { path: ColumnPath::from(path).ignoring_case(), descending, nulls_first })
    }
}

impl Default for WriteOptions {
    fn default() -> Self {
        Self {
            all_columns: ColumnOptions::default(),
            adjustments: Vec::new(),
            leaf_adjustments: Vec::new(),
            row_group_rows: 1 << 20,
            row_group_bytes: 128 << 20,
            memory_budget: None,
            sort_keys: Vec::new(),
            requires_order: false,
            prefix_len: None,
            cuts_at_prefix: false,
            key_values: Vec::new(),
            created_by: None,
            encryption: None,
            removed_keys: Vec::new(),
            footer_edits: Vec::new(),
            objection_to_parts: None,
            allows_decryption: false,
            threads: Threads::default(),
        }
    }
}

impl WriteOptions {
    /// Keeps the open row group of each writer to about `bytes` of memory. Over that, a writer
    /// moves its finished pages to `store`, and reads them back one at a time when the row group
    /// ends. If that frees too little, it ends its open pages early, and as a last resort the row
    /// group. Default: no budget, and the whole row group is in memory.
    pub fn memory_budget(self, bytes: usize, store: Arc<dyn SpillStore>) -> Self {
        Self { memory_budget: Some(MemoryBudget { bytes, store }), ..self }
    }

    /// Sets the compression codec of every column. Default: zstd.
    pub fn compression(self, compression: Compression) -> Self {
        self.all_columns(|column| column.compression(compression))
    }

    /// Tunes every leaf for [fetching single rows](ColumnOptions::random_access).
    pub fn random_access(self) -> Self {
        self.all_columns(ColumnOptions::random_access)
    }

    /// Gives every leaf [content-defined page boundaries](ColumnOptions::content_defined).
    #[cfg(feature = "content_defined")]
    pub fn content_defined(self) -> Self {
        self.all_columns(ColumnOptions::content_defined)
    }

    /// Changes the options of every leaf. An encoding applies only to the leaves whose type
    /// supports it.
    pub fn all_columns(self, change: impl FnOnce(ColumnOptions) -> ColumnOptions) -> Self {
        Self { all_columns: change(self.all_columns), ..self }
    }

    /// Changes the options of the leaves at or beneath `path`, after [`Self::all_columns`].
    pub fn column(
        mut self,
        path: impl Into<ColumnPath>,
        change: impl Fn(ColumnOptions) -> ColumnOptions + Send + Sync + 'static,
    ) -> Self {
        self.adjustments.push((path.into(), Arc::new(change)));
        self
    }

    /// Sets the maximum number of rows in a row group. Default: 1,048,576.
    pub fn row_group_rows(self, rows: u64) -> Self {
        Self { row_group_rows: rows, ..self }
    }

    /// Sets the encoded size at which a row group ends, which bounds the writer's memory. Default:
    /// 128 MiB.
    pub fn row_group_bytes(self, bytes: u64) -> Self {
        Self { row_group_bytes: bytes, ..self }
    }

    /// Declares a sort order, and rejects any batch that violates the order. The order must
    /// continue across row groups, and restarts only where the caller explicitly ends or appends a
    /// row group.
    pub fn sorted_by(self, keys: impl IntoIterator<Item: Into<SortKey>>) -> Self {
        Self { requires_order: true, ..self.maybe_sorted_by(keys) }
    }

    /// Declares a sort order for each row group that turns out to be sorted. No batch is rejected.
    pub fn maybe_sorted_by(self, keys: impl IntoIterator<Item: Into<SortKey>>) -> Self {
        Self {
            sort_keys: keys.into_iter().map(Into::into).collect(),
            requires_order: false,
            ..self
        }
    }

    /// Ends a row group wherever the first `len` sort keys change, and records `len` in the footer.
    pub fn partition_prefix(self, len: usize) -> Self {
        Self { prefix_len: Some(len), cuts_at_prefix: true, ..self }
    }

    /// Records `len` in the footer if the first `len` sort keys turn out to be constant within each
    /// row group, and otherwise records 0. Row groups do not end where the keys change.
    pub fn maybe_partition_prefix(self, len: usize) -> Self {
        Self { prefix_len: Some(len), cuts_at_prefix: false, ..self }
    }

    /// Sets the writer's name in the footer. Other readers trust statistics only if the name has
    /// the form `NAME version 1.2.3 (build TEXT)`, and may ignore the statistics of a writer with
    /// known bugs. Default: marquetry's name and version.
    pub fn created_by(self, name: impl Into<String>) -> Self {
        Self { created_by: Some(name.into()), ..self }
    }

    /// Encrypts the file. The output then differs from one run to the next, and a row group ends
    /// before a chunk has 32,768 pages. Default: no encryption.
    #[cfg(feature = "encryption")]
    pub fn encryption(self, encryption: Encryption) -> Self {
        Self { encryption: Some(encryption), ..self }
    }

    /// Sets whether a job of `marquetry-jobs` may write, as plaintext, data that is encrypted in
    /// the job's inputs. Default: `false`.
    pub fn allow_decryption(self, allows: bool) -> Self {
        Self { allows_decryption: allows, ..self }
    }

    /// Adds an entry of key-value metadata.
    pub fn key_value(mut self, entry: KeyValue) -> Self {
        self.key_values.push(entry);
        self
    }

    /// [Removes](Self::remove_key_value) the entry's key, and then adds the entry.
    pub fn replace_key_value(self, entry: KeyValue) -> Self {
        self.remove_key_value(entry.key()).key_value(entry)
    }

    /// Removes the entries with this key that have been added so far. If called before a job of
    /// `marquetry-jobs` adds its inputs' keys, this also lets the job drop the key where the job
    /// would otherwise fail.
    ///
    /// `ARROW:schema` holds a copy of the other keys, and Arrow's readers prefer that copy. Options
    /// made by a job or by `marquetry-arrow` keep the copy up to date, through
    /// [`Self::edit_footer`]. Without such a callback, a writer rejects options that remove a key
    /// but keep an `ARROW:schema` entry.
    pub fn remove_key_value(mut self, key: impl AsRef<[u8]>) -> Self {
        let key = key.as_ref();
        self.key_values.retain(|entry| entry.key() != key);
        self.removed_keys.push(key.to_vec());
        if key == PARTITION_PREFIX_KEY.as_bytes() {
            self.prefix_len = None;
        }
        self
    }

    /// Calls `edit` when the file is finished, after any earlier edit. If it returns a value, that
    /// becomes the value of `key`. Use this for a key that depends on the data that was written.
    pub fn edit_footer(
        mut self,
        key: impl Into<Vec<u8>>,
        edit: impl Fn(&FooterDraft<'_>) -> Option<Vec<u8>> + Send + Sync + 'static,
    ) -> Self {
        self.footer_edits.push((key.into(), Arc::new(edit)));
        self
    }

    /// Validates the options that do not depend on the schema.
    pub(super) fn check(&self) -> Result<()> {
        ensure!(
            self.row_group_rows > 0 && self.row_group_bytes > 0,
            Misuse,
            "a row group needs room for a row and a byte"
        );
        let has_copy = self.key_values.iter().any(|entry| entry.key() == ARROW_SCHEMA_KEY);
        let removed = self.removed_keys.iter().find(|&key| key != ARROW_SCHEMA_KEY);
        let is_maintained = self.footer_edits.iter().any(|(key, _)| key == ARROW_SCHEMA_KEY);
        if let Some(key) = removed.filter(|_| has_copy && !is_maintained) {
            bail!(
                Misuse,
                "ARROW:schema may hold a copy of the key {}: remove ARROW:schema too, or call \
                 marquetry_jobs::merge::maintain_arrow_schema",
                String::from_utf8_lossy(key)
            );
        }
        Ok(())
    }

    /// Keeps at most this many threads busy, including the caller's. The number of threads never
    /// affects the output.
    pub fn threads(mut self, most: usize) -> Self {
        self.threads.most = Some(most);
        self
    }

    /// Runs on `pool` instead of rayon's global pool.
    #[cfg(feature = "rayon")]
    pub fn thread_pool(mut self, pool: Arc<rayon::ThreadPool>) -> Self {
        self.threads.pool = Some(pool);
        self
    }

    /// Adds default entries of key-value metadata. Any other entry with the same key overrides the
    /// default.
    pub fn default_key_values(mut self, entries: impl IntoIterator<Item = KeyValue>) -> Self {
        self.key_values.splice(0..0, entries);
        self
    }

    /// Changes the options of the leaf at this index, after [`Self::column`]. Use this where a path
    /// is ambiguous. Creating a writer fails with `Misuse` if the schema has no such leaf.
    pub fn leaf(
        mut self,
        index: usize,
        change: impl Fn(ColumnOptions) -> ColumnOptions + Send + Sync + 'static,
    ) -> Self {
        self.leaf_adjustments.push((index, Arc::new(change)));
        self
    }

    /// Declares that the key-value metadata is valid only if all the rows go into one file. A
    /// [`RollingWriter`](super::RollingWriter) then rejects these options, citing `reason`.
    pub fn for_one_file(self, reason: impl Into<String>) -> Self {
        Self { objection_to_parts: Some(reason.into()), ..self }
    }

    /// Returns the key-value metadata added so far.
    pub fn declared_key_values(&self) -> &[KeyValue] {
        &self.key_values
    }

    /// Returns `true` if `key` was given to [`Self::remove_key_value`] or
    /// [`Self::replace_key_value`].
    pub fn removes_key(&self, key: impl AsRef<[u8]>) -> bool {
        self.removed_keys.iter().any(|removed| removed == key.as_ref())
    }

    /// Returns the keys given to [`Self::sorted_by`] or [`Self::maybe_sorted_by`].
    pub fn declared_order(&self) -> &[SortKey] {
        &self.sort_keys
    }

    /// Returns the length given to [`Self::partition_prefix`] or [`Self::maybe_partition_prefix`].
    pub fn declared_prefix(&self) -> Option<usize> {
        self.prefix_len
    }

    /// Returns the settings given to [`Self::encryption`].
    #[cfg(feature = "encryption")]
    pub fn declared_encryption(&self) -> Option<&Encryption> {
        self.encryption.as_ref()
    }

    /// Returns the value given to [`Self::allow_decryption`].
    pub fn allows_decryption(&self) -> bool {
        self.allows_decryption
    }

    /// Returns the final options of each leaf of `schema`.
    pub(super) fn resolve(&self, schema: &Schema) -> Result<Vec<ColumnOptions>> {
        let shared = |leaf: &ColumnDescriptor| {
            let options = self.all_columns.clone();
            let encoding = options.encoding;
            // An encoding that supports no type at all is kept, so that the encoder reports the
            // error.
            if encoding.suits_some_type() && !encoding.can_write(leaf.physical_type()) {
                options.encoding(Encoding::Plain)
            } else {
                options
            }
        };
        let mut options = Vec::from_iter(schema.columns().iter().map(shared));
        for (path, change) in &self.adjustments {
            for leaf in schema.fields().find(path)?.into_iter().flat_map(|field| field.leaves()) {
                options[leaf] = change(options[leaf].clone());
            }
        }
        for &(leaf, ref change) in &self.leaf_adjustments {
            ensure!(
                leaf < options.len(),
                Misuse,
                "there is no leaf {leaf} among {}",
                options.len()
            );
            options[leaf] = change(options[leaf].clone());
        }
        Ok(options)
    }
}

impl fmt::Debug for WriteOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WriteOptions")
            .field("all_columns", &self.all_columns)
            .field("sort_keys", &self.sort_keys)
            .finish_non_exhaustive()
    }
}
