//! One file of a job, and what its footer says of its columns.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use crate::base::json::Json;
use crate::error::{Error, Result};
use crate::format::metadata::arrow_schema::{self, ArrowSchema, Hint};
use crate::metadata::FileMetaData;
use crate::scan::ParquetFile;
use crate::schema::{ColumnDescriptor, DataType, Field, Fields};

pub(super) type Entries = BTreeMap<Vec<u8>, Option<Vec<u8>>>;

pub(super) struct Input<'a> {
    pub(super) file: &'a ParquetFile,
    pub(super) name: String,
    /// What is read of the file.
    pub(super) fields: Fields,
    /// For each leaf of those in turn, the file's leaf that it is read from.
    pub(super) sources: Vec<Option<ColumnDescriptor>>,
    /// The place in `sources` of each leaf, by its own index.
    places: BTreeMap<usize, usize>,
    /// The footer's keys that are not true of what is read.
    pub(super) outdated: BTreeSet<Vec<u8>>,
    pub(super) hints: Option<ArrowSchema>,
    /// The footer's keys, and those that stand only within its Arrow schema.
    pub(super) entries: Entries,
}

/// The file's name, or else its place among the inputs.
pub(super) fn name_of(file: &ParquetFile, index: usize) -> String {
    file.name().map_or_else(|| format!("input {index}"), str::to_owned)
}

impl<'a> Input<'a> {
    /// For `fields` that are the file's own, or parts of them.
    pub(super) fn new(file: &'a ParquetFile, fields: &Fields, index: usize) -> Self {
        let source = |leaf: &Field| file.schema().columns().get(leaf.leaves().next()?).cloned();
        Self::with_sources(file, fields, index, source)
    }

    pub(super) fn with_sources(
        file: &'a ParquetFile,
        fields: &Fields,
        index: usize,
        source: impl Fn(&Field) -> Option<ColumnDescriptor>,
    ) -> Self {
        let mut sources = Vec::new();
        let mut places = BTreeMap::new();
        let mut pending = Vec::from_iter(fields.iter().rev());
        while let Some(field) = pending.pop() {
            pending.extend(field.data_type().children().iter().rev());
            if !field.data_type().is_nested() {
                places.extend(field.leaves().map(|leaf| (leaf, sources.len())));
                sources.push(source(field));
            }
        }
        let hints = file.metadata().key_value(arrow_schema::KEY).and_then(ArrowSchema::parse);
        let mut entries = Entries::new();
        for (key, value) in hints.iter().flat_map(|hints| &hints.entries) {
            entries.insert(key.clone(), Some(value.clone()));
        }
        for entry in file.metadata().key_values() {
            entries.insert(entry.key().to_vec(), entry.value().map(<[u8]>::to_vec));
        }
        let name = name_of(file, index);
        Self {
            file,
            name,
            fields: fields.clone(),
            sources,
            places,
            outdated: BTreeSet::new(),
            hints,
            entries,
        }
    }

    /// The place among all its leaves of the first at or beneath `field`.
    pub(super) fn place_of_leaf(&self, field: &Field) -> Option<usize> {
        self.places.range(field.leaves()).next().map(|(_, &place)| place)
    }

    /// The first of the file's leaves that any part of `field` is read from.
    pub(super) fn first_source(&self, field: &Field) -> Option<&ColumnDescriptor> {
        self.places.range(field.leaves()).find_map(|(_, &place)| self.sources[place].as_ref())
    }

    /// Changes or drops a key that it has, in its Arrow schema's copy too.
    pub(super) fn set(&mut self, key: &str, value: Option<Vec<u8>>) {
        let key = key.as_bytes();
        if let Some(hints) = &mut self.hints
            && let Some(position) = hints.entries.iter().position(|entry| entry.0 == key)
        {
            match value.clone() {
                Some(value) => hints.entries[position].1 = value,
                None => _ = hints.entries.remove(position),
            }
        }
        match value {
            Some(value) => _ = self.entries.insert(key.to_vec(), Some(value)),
            None => self.outdated.extend(self.entries.remove_entry(key).map(|entry| entry.0)),
        }
    }

    pub(super) fn metadata(&self) -> &'a FileMetaData {
        self.file.metadata()
    }

    pub(super) fn value(&self, key: &str) -> Option<&[u8]> {
        self.entries.get(key.as_bytes())?.as_deref()
    }

    /// The value of `key`, if it is a JSON object.
    pub(super) fn json(&self, key: &str) -> Option<Json> {
        Json::parse(self.value(key)?).filter(|json| matches!(json, Json::Object(_)))
    }

    pub(super) fn locate<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.map_err(|error: Error| error.in_file(&self.name))
    }
}

/// A field, told from its parent and its only child by how many levels lie beneath it.
pub(super) type Place = (Range<usize>, usize);

pub(super) fn place_of(field: &Field) -> Place {
    let first_children =
        std::iter::successors(Some(field), |field| field.data_type().children().first());
    (field.leaves(), first_children.count())
}

pub(super) fn hints_by_place(input: &Input<'_>, fields: &Fields) -> HashMap<Place, Hint> {
    let mut by_place = HashMap::new();
    if let Some(mut hints) = input.hints.clone() {
        hints.visit(fields, &mut |field, hint| {
            by_place.insert(place_of(field), hint.without_children());
        });
    }
    by_place
}

/// What has become of one of a file's top-level columns in a scan.
pub(super) struct KeptColumn {
    pub(super) name: String,
    /// Its type, unless it is all there as it was.
    pub(super) changed_to: Option<DataType>,
}
