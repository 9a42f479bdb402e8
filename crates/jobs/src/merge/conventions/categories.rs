//! The order of an ordered dictionary, which a file holds only as the order of each chunk's
//! dictionary page.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::{Convention, Output, Report, pandas};
use crate::merge::hints::visit_hints;
use crate::merge::input::{Input, leaf_values};
use marquetry::column::{Column, Data};
use marquetry::error::{Error, Result};
use marquetry::schema::ColumnDescriptor;
use marquetry_footer::arrow as arrow_schema;

pub(super) struct OrderedDictionaries;

/// What becomes of a leaf that some input calls ordered.
#[derive(Debug)]
enum Order {
    /// All its chunks follow this one, or none has a dictionary to say otherwise.
    Kept(Option<Arc<Column>>),
    Lost,
}

/// A chunk's entries, or `None` if it has no dictionary page.
type Entries = Option<Arc<Column>>;

impl Convention for OrderedDictionaries {
    fn join(&self, inputs: &[Input<'_>], output: &mut Output, report: &mut Report) -> Result<()> {
        let mut holders = BTreeMap::<usize, Vec<&Input<'_>>>::new();
        for input in inputs {
            for leaf in ordered_leaves(input) {
                holders.entry(leaf).or_default().extend(holds_order(input, leaf).then_some(input));
            }
        }
        for (leaf, holders) in holders {
            let stored_in = inputs.iter().filter(|input| input.sources[leaf].is_some()).count();
            let order = match holders.len() == stored_in {
                true => common_order(inputs, leaf, output.copies_chunks)?,
                false => Order::Lost,
            };
            let kept = match order {
                Order::Kept(Some(entries)) => entries_in_use(inputs, leaf, &entries)?,
                Order::Kept(None) => continue,
                Order::Lost => None,
            };
            if let Some(entries) = kept {
                output.categories.insert(leaf, entries);
                continue;
            }
            let path = unorder(leaf, output);
            match holders.first() {
                Some(input) => {
                    let key = if input.hints.is_some() { arrow_schema::KEY } else { pandas::KEY };
                    report.lose(
                        key,
                        Some(&input.name),
                        format_args!(
                            "column {path} is ordered, but the output would hold no one order"
                        ),
                    );
                }
                None => report.note(format!(
                    "column {path} is no longer ordered, since its writer kept no order"
                )),
            }
        }
        Ok(())
    }
}

/// Takes back the claims that `leaf` is ordered, and returns its path.
fn unorder(leaf: usize, output: &mut Output) -> String {
    let path = output.schema.columns()[leaf].path().clone();
    output.edit_json(pandas::KEY, |key| {
        pandas::unorder(key, path.names().next().unwrap_or_default())
    });
    if let Some(hints) = &mut output.arrow_schema {
        visit_hints(&mut hints.fields, output.schema.fields(), &mut |field, hint| {
            if let Some(keys) = hint.keys.as_mut().filter(|_| field.leaves().start == leaf) {
                keys.ordered = false;
            }
        });
    }
    path.to_string()
}

/// The `entries` for the output. If rows are left out, so are the entries that no other row uses,
/// or a value that was filtered out would still be in the file. `None` if a target fills in a value
/// that has no place in the order.
fn entries_in_use(inputs: &[Input<'_>], leaf: usize, entries: &Column) -> Result<Option<Column>> {
    let drops_rows =
        inputs.iter().any(|input| input.scan.is_some_and(|scan| !scan.yields_every_row()));
    let ranks = Ranks::new(entries);
    let mut is_used = vec![!drops_rows; entries.len()];
    for input in inputs.iter().filter(|input| drops_rows || input.sources[leaf].is_none()) {
        let Some(scan) = input.scan_of_leaf(leaf) else { continue };
        for batch in scan.batches()? {
            let values = leaf_values(&batch?.columns()[0])?;
            for slot in (0..values.len()).filter(|&slot| values.is_valid(slot)) {
                match ranks.0.get(bytes_of(&values, slot)) {
                    Some(&rank) => is_used[rank] = true,
                    None if input.sources[leaf].is_none() => return Ok(None),
                    None => {}
                }
            }
        }
    }
    entries.filter(&is_used.into_iter().collect()).map(Some)
}

fn holds_order(input: &Input<'_>, leaf: usize) -> bool {
    let is_kept =
        |stored: &ColumnDescriptor| input.metadata().keeps_dictionary_order(stored.physical_type());
    input.sources[leaf].as_ref().is_some_and(is_kept)
}

fn path_of(input: &Input<'_>, leaf: usize) -> String {
    input.sources[leaf].as_ref().map(|stored| stored.path().to_string()).unwrap_or_default()
}

/// The longest ordered dictionary of each column so far, and its file's name.
#[derive(Debug, Default)]
pub(crate) struct Longest(HashMap<String, Held>);

#[derive(Debug, Clone)]
struct Held {
    file: String,
    entries: Arc<Column>,
}

impl Longest {
    /// Holds the dictionaries of `input` against those of earlier files.
    pub(crate) fn add(&mut self, input: &Input<'_>) -> Result<()> {
        for leaf in ordered_leaves(input).into_iter().filter(|&leaf| holds_order(input, leaf)) {
            let dictionaries = read_dictionaries(input, leaf)?.into_iter().flatten();
            let Some(entries) = dictionaries.max_by_key(|entries| entries.len()) else { continue };
            let path = path_of(input, leaf);
            let own = Held { file: input.name.clone(), entries: entries.clone() };
            let held = self.0.entry(path).or_insert_with(|| own.clone());
            if let Some(pair) = first_inversion(&Ranks::new(&held.entries).of(&entries)) {
                return Err(contradiction(input, leaf, pair, &held.entries, &held.file));
            }
            if entries.len() > held.entries.len() {
                *held = own;
            }
        }
        Ok(())
    }
}

/// The place of each entry of a dictionary.
struct Ranks<'a>(HashMap<&'a [u8], usize>);

impl<'a> Ranks<'a> {
    fn new(entries: &'a Column) -> Self {
        Self((0..entries.len()).map(|rank| (bytes_of(entries, rank), rank)).collect())
    }

    /// The places of those of `entries` that it has.
    fn of(&self, entries: &Column) -> Vec<usize> {
        (0..entries.len()).filter_map(|key| self.0.get(bytes_of(entries, key)).copied()).collect()
    }
}

/// What tells an entry of a dictionary page from the others.
fn bytes_of(entries: &Column, key: usize) -> &[u8] {
    match (entries.data(), entries.data_type().width()) {
        (Data::Views(strings), _) => &strings[key],
        (Data::Fixed(bytes), Some(width)) => &bytes[key * width..][..width],
        (Data::Boolean(bits), _) if bits.get(key) => &[1],
        _ => &[],
    }
}

fn first_inversion(ranks: &[usize]) -> Option<[usize; 2]> {
    ranks.array_windows().find(|[first, second]| first > second).copied()
}

fn contradiction(
    input: &Input<'_>,
    leaf: usize,
    ranks: [usize; 2],
    longest: &Column,
    other: &str,
) -> Error {
    let path = path_of(input, leaf);
    let [first, second] = ranks.map(|rank| longest.value(rank));
    error!(Misuse, "column {path} orders {first} before {second}, but in {other} it comes after")
        .in_file(&input.name)
}

/// By their places among the input's leaves.
fn ordered_leaves(input: &Input<'_>) -> Vec<usize> {
    let fields = &input.fields;
    let mut leaves = Vec::new();
    if let Some(mut hints) = input.hints.clone() {
        visit_hints(&mut hints.fields, fields, &mut |field, hint| {
            if hint.keys.is_some_and(|keys| keys.ordered) && !field.data_type().is_nested() {
                leaves.extend(input.place_of_leaf(field));
            }
        });
    } else if let Some(key) = input.json(pandas::KEY) {
        // fastparquet writes no Arrow schema.
        let ordered = fields.iter().filter(|field| pandas::is_ordered(&key, field.name()));
        leaves.extend(ordered.filter_map(|field| input.place_of_leaf(field)));
    }
    leaves
}

fn common_order(inputs: &[Input<'_>], leaf: usize, copied: bool) -> Result<Order> {
    let mut chunks = Vec::new();
    for input in inputs {
        chunks.extend(read_dictionaries(input, leaf)?.into_iter().map(|entries| (input, entries)));
    }
    let dictionaries =
        chunks.iter().filter_map(|(input, entries)| Some((*input, entries.as_ref()?)));
    let Some((owner, longest)) = dictionaries.rev().max_by_key(|(_, entries)| entries.len()) else {
        return Ok(Order::Kept(None));
    };
    let ranks = Ranks::new(longest);
    let mut is_kept = true;
    // Readers join the dictionaries of copied chunks by appending what is new in each.
    let mut appended = 0;
    for (input, entries) in &chunks {
        let Some(entries) = entries else {
            is_kept &= !copied || appended == longest.len();
            continue;
        };
        let shared = ranks.of(entries);
        if let Some(pair) = first_inversion(&shared) {
            if !std::ptr::eq(*input, owner) {
                return Err(contradiction(input, leaf, pair, longest, &owner.name));
            }
            is_kept = false;
        }
        is_kept &= shared.len() == entries.len();
        for rank in shared {
            is_kept &= !copied || rank <= appended;
            appended = appended.max(rank + 1);
        }
    }
    Ok(if is_kept { Order::Kept(Some(longest.clone())) } else { Order::Lost })
}

/// The entries of each of the leaf's chunks that has values, unless they repeat those before.
fn read_dictionaries(input: &Input<'_>, leaf: usize) -> Result<Vec<Entries>> {
    let mut dictionaries = Vec::new();
    let Some(stored) = &input.sources[leaf] else { return Ok(dictionaries) };
    for group in input.metadata().row_groups() {
        let chunk = input.locate(group.column(stored.index()))?;
        let entries = input.locate(input.file.dictionary(&chunk))?.map(Arc::new);
        let nulls = chunk.raw_statistics().null_count;
        let is_all_null = nulls == i64::try_from(chunk.num_values()).ok();
        if dictionaries.last() != Some(&entries) && (entries.is_some() || !is_all_null) {
            dictionaries.push(entries);
        }
    }
    Ok(dictionaries)
}
