//! What the inputs of a job agree on.

use std::collections::{BTreeSet, HashSet};
use std::io::Write;

use super::agreement::{Agreement, refusal};
use super::bare_times;
use super::conventions::{Output, Report, TABLE, annotations, pandas};
use super::edits::Edits;
use super::hints::maintain_arrow_schema;
use super::input::{Input, name_of};
use super::input_scan::{InputScan, numbered};
use super::schemas::{Difference, Strictness};
use super::secrets::Secrets;
use super::variants;
use super::{extras, footer};
use marquetry::column::Batch;
use marquetry::error::{Error, Result};
use marquetry::metadata::{PARTITION_PREFIX_KEY, SortingColumn};
use marquetry::scan::{ParquetFile, Scan};
use marquetry::schema::{ColumnDescriptor, ColumnPath, Fields, Schema};
use marquetry::write::{FileWriter, SortKey, WriteOptions};

/// For the bloom filters that an output gets because its inputs had some.
const FALSE_POSITIVE_RATE: f64 = 0.01;

/// How a job moves rows to its output.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Method {
    CopyChunks,
    Rewrite,
    Interleave,
    Sort,
}

/// What a job was asked to do.
#[derive(Debug, Clone)]
pub(super) struct Request {
    scans: Vec<Scan>,
    method: Method,
    is_in_parts: bool,
    /// Fields whose Variants have the shredding that the output's are to have. By default, each
    /// has that of the first input.
    variants: Option<Fields>,
    /// The columns of JSON text that become Variants.
    pub(super) json_columns: Vec<String>,
    edits: Edits,
    /// The top-level columns that the output lacks, by their edited names.
    dropped: Vec<String>,
}

/// Files that mean the same, and what a file with the rows of them all can say.
#[derive(Debug)]
pub(super) struct Inputs {
    pub(super) request: Request,
    pub(super) scans: Vec<InputScan>,
    /// One for each scan.
    pub(super) stated: Vec<StatedOrder>,
    /// Of the batches that the scans give.
    pub(super) fields: Fields,
    pub(super) output: Output,
    pub(super) report: Report,
    pub(super) secrets: Secrets,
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
        writer.write(&batch)?;
        progress(batch.len() as u64);
    }
    Ok(())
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
    pub(super) fn new(inputs: Vec<impl Into<Scan>>, method: Method, edits: Edits) -> Result<Self> {
        Self::of_request(Request {
            scans: inputs.into_iter().map(Into::into).collect(),
            method,
            is_in_parts: false,
            variants: None,
            json_columns: Vec::new(),
            edits,
            dropped: Vec::new(),
        })
    }

    /// The same, for an output that is cut into several files.
    pub(super) fn in_parts(self) -> Result<Self> {
        Self::of_request(Request { is_in_parts: true, ..self.request })
    }

    /// What the output can say without these top-level columns. The result is not for reading rows.
    pub(super) fn without_columns(&self, names: &[String]) -> Result<Self> {
        Self::of_request(Request { dropped: names.to_vec(), ..self.request.clone() })
    }

    pub(super) fn of_request(request: Request) -> Result<Self> {
        let method = request.method;
        let is_copied = method == Method::CopyChunks;
        let scans = request.scans.clone();
        let scans = if is_copied {
            scans
        } else {
            request.edits.check_paths(&scans)?;
            let scans = bare_times::read_alike(scans, &request.edits)?;
            variants::shredded_alike(scans, request.variants.as_ref())?
        };

        let mut report = Report::default();
        let mut inputs = Vec::new();
        for (index, scan) in scans.iter().enumerate() {
            let mut input = Input::of_scan(scan, index)?;
            input.keeps_rows &= !request.is_in_parts;
            input.keeps_row_numbers = input.keeps_rows
                && (is_copied
                    || method == Method::Rewrite
                    || method == Method::Interleave && scans.len() == 1);
            inputs.push(input);
        }
        let mut input_scans = Vec::from_iter(scans.iter().cloned().map(InputScan::new));
        if !is_copied && !inputs.is_empty() {
            for (index, column) in pandas::index_columns(&inputs).into_iter().enumerate() {
                if let Some(column) = column
                    && let Some(scan) = numbered(&scans[index])?
                {
                    inputs[index].add_index_column(column.clone());
                    input_scans[index] =
                        InputScan { index_column: Some(column), ..InputScan::new(scan) };
                }
            }
        }
        for (input, scan) in inputs.iter_mut().zip(&mut input_scans) {
            if !request.edits.change_nothing() || !request.dropped.is_empty() {
                // New fields no longer show whether the scan has all of a group's leaves.
                annotations::check_meaning(input)?;
                let edited = input.locate(request.edits.apply(&input.fields))?;
                input.reshape(edited, &request.dropped)?;
                scan.edited = Some(input.fields.clone());
            }
            TABLE.iter().for_each(|convention| convention.follow_scan(input, &mut report));
        }
        let schema = common_schema(&inputs, method)?;
        let secrets = Secrets::of(&inputs);
        if let Some(name) = secrets.holder().filter(|_| is_copied) {
            let refusal = error!(
                Unsupported,
                "it is encrypted, which binds each chunk to its place: only a rewrite can join it"
            );
            return Err(refusal.in_file(name));
        }
        let with_bloom_filters = extras::survey(&inputs, &schema, is_copied, &mut report.notes);
        let output = footer::join(&inputs, schema, is_copied, &mut report)?;
        let mut job = Self {
            stated: inputs.iter().map(StatedOrder::of).collect(),
            request,
            scans: input_scans,
            fields: output.schema.fields().clone(),
            output,
            report,
            secrets,
            with_bloom_filters,
        };
        job.convert_json()?;
        let mut seen = HashSet::new();
        job.report.notes.retain(|note| seen.insert(note.clone()));
        Ok(job)
    }

    /// Fails if `writer` would write in the clear what they encrypt.
    pub(super) fn check_writer(&self, writer: &FileWriter<impl Write>) -> Result<()> {
        // One with another number of leaves is refused at its first batch.
        let fits = writer.schema().columns().len() == self.output.schema.columns().len();
        if fits { self.secrets.check(writer.schema(), writer.options()) } else { Ok(()) }
    }

    pub(super) fn files(&self) -> impl Iterator<Item = &ParquetFile> + Clone {
        self.scans.iter().map(|input| input.scan.file())
    }

    /// The rows of each scan in turn, as `adjust` sets it up, with [`Self::fields`]. They end
    /// after the first error.
    pub(super) fn batches<F: Fn(Scan) -> Scan + Send>(
        &self,
        adjust: F,
    ) -> impl Iterator<Item = Result<Batch>> + Send + use<F> {
        let fields = self.fields.clone();
        // Decoding is the small part, so the threads are left to the writer.
        let mut scans = self.scans.clone().into_iter().enumerate().map(move |(index, input)| {
            let mut conform = input.conformer(index, fields.clone());
            let batches = adjust(input.scan.threads(1)).batches()?;
            Ok(batches.map(move |batch| conform(batch?)))
        });
        let mut current = None;
        let mut has_failed = false;
        std::iter::from_fn(move || {
            let outcome = loop {
                if has_failed {
                    return None;
                }
                if let Some(outcome) = current.as_mut().and_then(Iterator::next) {
                    break outcome;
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
        name_of(self.scans[index].scan.file(), index)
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
        let paths = order.iter().map(|key| (key, self.output.schema.columns()[key.column].path()));
        let unambiguous = paths.take_while(|(_, path)| self.output.schema.field(*path).is_ok());
        unambiguous
            .map(|(key, path)| {
                SortKey::new(path).descending(key.descending).nulls_first(key.nulls_first)
            })
            .collect()
    }

    /// Adds the footer keys that `options` do not set, bloom filters and the order of dictionaries.
    pub(super) fn carry_over(&self, mut options: WriteOptions) -> Result<WriteOptions> {
        options = super::secrets::protect_derived(&self.output, options)?;
        self.secrets.check(&self.output.schema, &options)?;
        let is_given = |key: &str| {
            options.declared_key_values().iter().any(|entry| entry.key() == key.as_bytes())
        };
        let mut losses = self.report.losses.iter();
        if let Some(loss) =
            losses.find(|loss| !options.removes_key(loss.key) && !is_given(loss.key))
        {
            return Err(loss.refusal.clone());
        }
        if let Some(reason) =
            self.output.objection_to_parts.as_ref().filter(|_| !options.removes_key("pandas"))
        {
            options = options.for_one_file(reason);
        }
        for &leaf in &self.with_bloom_filters {
            options = options.leaf(leaf, |column| column.default_bloom_filter(FALSE_POSITIVE_RATE));
        }
        for (&leaf, entries) in &self.output.categories {
            let entries = entries.clone();
            options = options.leaf(leaf, move |column| column.categories(entries.clone()));
        }
        // A decimal that exceeds its precision in an input is passed on as it is.
        options = options.all_columns(|column| column.check_precision(false));
        let footers = self.files().map(ParquetFile::metadata);
        let key_values = footer::key_values(&self.output, footers, |key| options.removes_key(key))?;
        Ok(maintain_arrow_schema(options.default_key_values(key_values), &self.output.schema))
    }

    /// Keeps the inputs' metadata, and declares the order that a sort gives their rows.
    pub(super) fn sorted_by(
        &self,
        keys: &[SortKey],
        options: WriteOptions,
    ) -> Result<WriteOptions> {
        ensure!(options.declared_order().is_empty(), Misuse, "a sort declares its own order");
        Ok(self.carry_over(options)?.sorted_by(keys.to_vec()))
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

impl Inputs {
    /// The same, with no shredding for the Variants whose names `encryption` is to hide.
    pub(super) fn for_encryption(
        self,
        encryption: &marquetry::encryption::Encryption,
    ) -> Result<Self> {
        let Some(fields) = variants::unshredded_for(&self.output.schema, encryption)? else {
            return Ok(self);
        };
        // The scans know the columns by their names before any edit.
        let reader = self.scans[0].scan.clone().reader()?;
        let renamed =
            fields.iter().zip(reader.fields().iter()).filter(|(new, old)| new.name() != old.name());
        let undo = renamed.fold(Edits::default(), |undo, (new, old)| {
            undo.rename(ColumnPath::new([new.name()]), old.name())
        });
        let variants = Some(undo.apply(&fields)?.into_iter().collect());
        Self::of_request(Request { variants, ..self.request })
    }

    /// Makes Variants of the columns of JSON that the request names.
    fn convert_json(&mut self) -> Result<()> {
        let Request { json_columns: names, variants: model, .. } = &self.request;
        if names.is_empty() {
            return Ok(());
        }
        // Shredding puts names from the values into the schema, where others can see them.
        let kept_whole = |position: usize| {
            let is_whole = |model: &Fields| model[position].data_type().children().len() == 2;
            model.as_ref().is_some_and(is_whole)
                || self.secrets.has_leaf(self.fields[position].leaves().start)
        };
        let batches = self.batches(|scan| scan.batch_size(variants::SAMPLE_ROWS));
        let (schema, positions) =
            variants::with_json_as_variants(&self.output.schema, names, batches, kept_whole)?;
        self.follow_retyping(&positions, schema);
        Ok(())
    }

    /// Gives the output the schema `retyped`, whose Variants at `positions` were leaves.
    fn follow_retyping(&mut self, positions: &[usize], retyped: Schema) {
        let mut moved = Vec::new();
        let mut first_leaves = Vec::new();
        for (position, (old, new)) in self.fields.iter().zip(retyped.fields().iter()).enumerate() {
            let is_kept = !positions.contains(&position);
            moved.extend(new.leaves().take(old.leaves().len()).map(|leaf| is_kept.then_some(leaf)));
            first_leaves.extend(new.leaves().take(old.leaves().len()));
        }
        self.with_bloom_filters =
            self.with_bloom_filters.iter().filter_map(|&leaf| moved[leaf]).collect();
        let categories = std::mem::take(&mut self.output.categories).into_iter();
        self.output.categories =
            categories.filter_map(|(leaf, entries)| Some((moved[leaf]?, entries))).collect();
        self.secrets.move_leaves(&first_leaves);
        for order in self.stated.iter_mut().flat_map(|stated| &mut stated.order) {
            let follow =
                |key: &SortingColumn| Some(SortingColumn { column: moved[key.column]?, ..*key });
            *order = order.iter().map_while(follow).collect();
        }
        self.output.schema = retyped.clone();
        for &position in positions {
            for convention in TABLE {
                convention.follow_variant(
                    &retyped.fields()[position],
                    &mut self.output,
                    &mut self.report,
                );
            }
        }
    }
}
