//! What the inputs of a job agree on.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io::Write;

use super::agreement::{Agreement, refusal};
use super::categories::{self, Order};
use super::input::{Input, name_of};
use super::schemas::{Difference, Strictness};
use super::secrets::Secrets;
use super::{extras, keys, meaning, reshape};
use crate::column::{Batch, Column};
use crate::error::{Error, Result};
use crate::metadata::{KeyValue, PARTITION_PREFIX_KEY, SortingColumn};
use crate::scan::{Batches, ParquetFile, Scan};
use crate::schema::{ColumnDescriptor, Schema};
use crate::write::{FileWriter, SortKey, WriteOptions};

/// For the bloom filters that an output gets because its inputs had some.
#[cfg(feature = "bloom_filter")]
const FALSE_POSITIVE_RATE: f64 = 0.01;

/// How a job moves rows to its output.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Method {
    CopyChunks,
    Rewrite,
    Interleave,
    Sort,
}

/// Files that mean the same, and what a file with the rows of them all can say.
#[derive(Debug)]
pub(super) struct Inputs {
    pub(super) scans: Vec<Scan>,
    /// One for each scan.
    pub(super) stated: Vec<StatedOrder>,
    pub(super) schema: Schema,
    pub(super) notes: Vec<String>,
    pub(super) secrets: Secrets,
    key_values: Vec<KeyValue>,
    orders: BTreeMap<usize, Order>,
    #[cfg_attr(not(any(feature = "bloom_filter", feature = "variant")), expect(dead_code))]
    with_bloom_filters: BTreeSet<usize>,
}

/// What a file says of the order of its rows, as far as that is about the output's leaves.
#[derive(Debug)]
pub(super) struct StatedOrder {
    /// `None` if it has no rows to say.
    pub(super) order: Option<Vec<SortingColumn>>,
    prefix_len: Result<usize>,
}

impl StatedOrder {
    fn of(input: &Input<'_>) -> Self {
        let in_output = |key: &SortingColumn| {
            let is_key = |source: &Option<ColumnDescriptor>| {
                source.as_ref().is_some_and(|leaf| leaf.index() == key.column)
            };
            Some(SortingColumn { column: input.sources.iter().position(is_key)?, ..*key })
        };
        let stored = order_of(input.file);
        let order = stored.as_ref().map(|keys| Vec::from_iter(keys.iter().map_while(in_output)));
        let mut prefix_len = input.metadata().partition_prefix_len();
        if let (Some(stored), Some(order), Ok(len)) = (&stored, &order, &mut prefix_len)
            && order.len() < stored.len()
        {
            *len = order.len().min(*len);
        }
        Self { order, prefix_len }
    }
}

/// Writes `batches`, and tells `progress` of each.
pub(super) fn write_all(
    batches: impl Iterator<Item = Result<Batch>>,
    writer: &mut FileWriter<impl Write>,
    mut progress: impl FnMut(u64),
) -> Result<()> {
    for batch in batches {
        let batch = batch?;
        writer.write_as_read(&batch)?;
        progress(batch.len() as u64);
    }
    Ok(())
}

pub(super) fn scans_of(files: &[ParquetFile]) -> Vec<Scan> {
    files.iter().map(ParquetFile::scan).collect()
}

/// The order that all of a file's row groups claim, or `None` if it has no rows to say.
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

fn common_schema(inputs: &[Input<'_>], method: Method) -> Result<Schema> {
    let Some(first) = inputs.first() else { bail!(Misuse, "there are no files to read") };
    let mut agreement = Agreement::default();
    for input in inputs {
        agreement.add_input(input, Strictness::Storage)?;
    }
    if method != Method::CopyChunks {
        return first.locate(Schema::new(agreement.into_fields()));
    }
    let schema = first.metadata().schema();
    for input in inputs {
        let mut pairs = input.metadata().schema().columns().iter().zip(schema.columns());
        if let Some((found, expected)) =
            pairs.find(|(found, expected)| !found.is_stored_like(expected))
        {
            let difference = Difference {
                what: format!("column {} is {}", found.path(), found.describe_storage()),
                expected: format!(
                    "it is {}; only a rewrite can join those",
                    expected.describe_storage()
                ),
            };
            return Err(refusal(&input.name, &first.name, difference));
        }
    }
    Ok(schema.clone())
}

impl Inputs {
    pub(super) fn new(scans: Vec<Scan>, method: Method) -> Result<Self> {
        let mut notes = Vec::new();
        let mut inputs = Vec::new();
        for (index, scan) in scans.iter().enumerate() {
            #[cfg(feature = "variant")]
            ensure!(
                !scan.converts_variants(),
                Unsupported,
                "a job takes Variants only as they are stored"
            );
            inputs.push(reshape::input_of(scan, index, method != Method::Sort, &mut notes)?);
        }
        let schema = common_schema(&inputs, method)?;
        for input in &inputs {
            meaning::check_promoted_calendars(input, &schema, &mut notes)?;
        }
        let is_copied = method == Method::CopyChunks;
        let secrets = Secrets::of(&inputs);
        if let Some(name) = secrets.holder().filter(|_| is_copied) {
            let refusal = error!(
                Unsupported,
                "it is encrypted, which binds each chunk to its place: only a rewrite can join it"
            );
            return Err(refusal.in_file(name));
        }
        let with_bloom_filters = extras::survey(&inputs, &schema, is_copied, &mut notes);
        let orders = categories::orders(&inputs, is_copied)?;
        let lost = orders.iter().filter(|(_, order)| matches!(order, Order::Lost));
        let output = keys::Output {
            schema: &schema,
            keeps_row_order: matches!(method, Method::CopyChunks | Method::Rewrite),
            unordered: lost.map(|(&leaf, _)| leaf).collect(),
        };
        for &leaf in &output.unordered {
            let path = schema.columns()[leaf].path();
            notes.push(format!(
                "column {path} is no longer ordered, since its inputs hold no one order"
            ));
        }
        let key_values = keys::join(&inputs, &output, &mut notes);
        let mut seen = HashSet::new();
        notes.retain(|note| seen.insert(note.clone()));
        let stated = inputs.iter().map(StatedOrder::of).collect();
        Ok(Self { scans, stated, schema, notes, secrets, key_values, orders, with_bloom_filters })
    }

    /// Fails if `writer` would write in the clear what they encrypt.
    pub(super) fn check_writer(&self, writer: &FileWriter<impl Write>) -> Result<()> {
        // One with another number of leaves is refused at its first batch.
        let fits = writer.schema().columns().len() == self.schema.columns().len();
        if fits { self.secrets.check(writer.schema(), writer.options()) } else { Ok(()) }
    }

    pub(super) fn files(&self) -> impl Iterator<Item = &ParquetFile> {
        self.scans.iter().map(Scan::file)
    }

    /// The rows of each scan in turn, as `adjust` sets it up, with the output's fields. They end
    /// after the first error.
    pub(super) fn batches<F: Fn(Scan) -> Scan + Send>(
        &self,
        adjust: F,
    ) -> impl Iterator<Item = Result<Batch>> + Send + use<F> {
        let fields = self.schema.fields().clone();
        // Decoding is the small part, so the threads are left to the writer.
        let mut scans =
            self.scans.clone().into_iter().map(move |scan| adjust(scan.threads(1)).batches());
        let mut current = None;
        let mut has_failed = false;
        std::iter::from_fn(move || {
            let outcome = loop {
                if has_failed {
                    return None;
                }
                if let Some(outcome) = current.as_mut().and_then(Batches::next) {
                    break outcome.and_then(|batch| batch.clip(&fields));
                }
                match scans.next()? {
                    Ok(batches) => current = Some(batches),
                    Err(error) => break Err(error),
                }
            };
            has_failed = outcome.is_err();
            Some(outcome)
        })
    }

    /// What all files that have a say agree on, or an error that names the first to differ.
    fn all_alike<T: PartialEq>(
        &self,
        what: &str,
        of: impl Fn(&StatedOrder) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let mut first: Option<(usize, T)> = None;
        for (index, stated) in self.stated.iter().enumerate() {
            match (of(stated).map_err(|error| self.locate(index, error))?, &first) {
                (Some(found), None) => first = Some((index, found)),
                (Some(found), Some((other, expected))) if found != *expected => {
                    let other = self.name(*other);
                    let refusal = error!(Misuse, "its {what} differs from that of {other}");
                    return Err(self.locate(index, refusal));
                }
                _ => {}
            }
        }
        Ok(first.map(|first| first.1))
    }

    pub(super) fn name(&self, index: usize) -> String {
        name_of(self.scans[index].file(), index)
    }

    pub(super) fn locate(&self, index: usize, error: Error) -> Error {
        error.in_file(self.name(index))
    }

    pub(super) fn order(&self) -> Result<Vec<SortingColumn>> {
        Ok(self.all_alike("sort order", |stated| Ok(stated.order.clone()))?.unwrap_or_default())
    }

    pub(super) fn prefix_len(&self) -> Result<usize> {
        let len_of = |stated: &StatedOrder| stated.prefix_len.clone().map(Some);
        Ok(self.all_alike(PARTITION_PREFIX_KEY, len_of)?.unwrap_or(0))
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

    /// Adds the footer keys that `options` do not set, bloom filters and the order of dictionaries.
    pub(super) fn carry_over(&self, mut options: WriteOptions) -> Result<WriteOptions> {
        self.secrets.check(&self.schema, &options)?;
        #[cfg(feature = "bloom_filter")]
        for &leaf in &self.with_bloom_filters {
            options = options.leaf(leaf, |column| column.default_bloom_filter(FALSE_POSITIVE_RATE));
        }
        for (&leaf, order) in &self.orders {
            if let Order::Kept(Some(entries)) = order {
                let entries = Column::clone(entries);
                options = options.leaf(leaf, move |column| column.categories(entries.clone()));
            }
        }
        Ok(options.default_key_values(self.key_values.iter().cloned()))
    }

    /// Keeps the inputs' metadata, and their claims for as long as those stay true.
    pub(super) fn inherit(&self, mut options: WriteOptions) -> Result<WriteOptions> {
        let keys = self.sort_keys(&self.order().unwrap_or_default());
        let has_prefix =
            self.files().any(|file| file.metadata().key_value(PARTITION_PREFIX_KEY).is_some());
        let declared = options.declared_order().to_vec();
        if has_prefix && options.declared_prefix().is_none() {
            let len = self.prefix_len().unwrap_or(0);
            let same_keys = declared.is_empty() || declared.get(..len) == keys.get(..len);
            options = options.maybe_partition_prefix(if same_keys { len } else { 0 });
        }
        if declared.is_empty() {
            options = options.maybe_sorted_by(keys);
        }
        self.carry_over(options)
    }
}

#[cfg(feature = "variant")]
impl Inputs {
    /// Makes what is carried over true of `output`, whose fields at `positions` were leaves.
    pub(super) fn follow_retyping(&mut self, positions: &[usize], output: &Schema) {
        let mut moved = Vec::new();
        for (position, (old, new)) in
            self.schema.fields().iter().zip(output.fields().iter()).enumerate()
        {
            let is_kept = !positions.contains(&position);
            moved.extend(new.leaves().take(old.leaves().len()).map(|leaf| is_kept.then_some(leaf)));
        }
        self.with_bloom_filters =
            self.with_bloom_filters.iter().filter_map(|&leaf| moved[leaf]).collect();
        let orders = std::mem::take(&mut self.orders).into_iter();
        self.orders = orders.filter_map(|(leaf, order)| Some((moved[leaf]?, order))).collect();
        for order in self.stated.iter_mut().flat_map(|stated| &mut stated.order) {
            order.truncate(order.iter().take_while(|key| moved[key.column].is_some()).count());
        }
        keys::follow_retyping(&mut self.key_values, positions, output, &mut self.notes);
    }
}
