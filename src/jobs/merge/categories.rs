//! The order of an ordered dictionary, which a file holds only as the order of each chunk's
//! dictionary page.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::input::Input;
use super::pandas;
use crate::column::{Column, Data};
use crate::error::{Error, Result};
use crate::schema::ColumnDescriptor;

/// What becomes of a leaf that some input calls ordered.
#[derive(Debug)]
pub(super) enum Order {
    /// All its chunks follow this one, or none has a dictionary to say otherwise.
    Kept(Option<Arc<Column>>),
    Lost,
}

/// A chunk's entries, or `None` if it has no dictionary page.
type Entries = Option<Arc<Column>>;

/// The order of each such leaf. If the chunks are `copied`, their dictionaries stay as they are.
pub(super) fn orders(inputs: &[Input<'_>], copied: bool) -> Result<BTreeMap<usize, Order>> {
    let mut votes = BTreeMap::<usize, usize>::new();
    for input in inputs {
        for leaf in ordered_leaves(input) {
            *votes.entry(leaf).or_default() += usize::from(holds_order(input, leaf));
        }
    }
    let order_of = |(leaf, votes): (usize, usize)| {
        // An input that lacks the column has no vote, since its default has no place in the order.
        let order =
            if votes == inputs.len() { common_order(inputs, leaf, copied)? } else { Order::Lost };
        Ok((leaf, order))
    };
    votes.into_iter().map(order_of).collect()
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
pub(super) struct Longest(HashMap<String, Held>);

#[derive(Debug, Clone)]
struct Held {
    file: String,
    entries: Arc<Column>,
}

impl Longest {
    /// Holds the dictionaries of `input` against those of earlier files.
    pub(super) fn add(&mut self, input: &Input<'_>) -> Result<()> {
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
        hints.visit(fields, &mut |field, hint| {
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
