//! One file of a job, and what its footer says of its columns.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use super::conventions::range_index::IndexColumn;
use super::hints::visit_hints;
use super::schemas::quoted_name;
use marquetry::column::{Column, Data, Layout};
use marquetry::error::{Error, Result};
use marquetry::metadata::FileMetaData;
use marquetry::projection::Projection;
use marquetry::scan::{ParquetFile, Scan};
use marquetry::schema::{ColumnDescriptor, DataType, Field, Fields, Schema};
use marquetry_footer::Json;
use marquetry_footer::arrow::{self as arrow_schema, ArrowSchema, Hint};

pub(super) type Entries = BTreeMap<Vec<u8>, Option<Vec<u8>>>;

pub(super) struct Input<'a> {
    pub(super) file: &'a ParquetFile,
    /// `None` if it is read whole.
    pub(super) scan: Option<&'a Scan>,
    pub(super) name: String,
    /// What is read of the file.
    pub(super) fields: Fields,
    /// For each leaf of those in turn, the file's leaf that it is read from.
    pub(super) sources: Vec<Option<ColumnDescriptor>>,
    /// The place in `sources` of each leaf, by its own index.
    places: BTreeMap<usize, usize>,
    /// By their places in `sources`, the indexes that the leaves have in the scan.
    scan_leaves: Vec<usize>,
    /// Whether `fields` are exactly the file's.
    pub(super) keeps_columns: bool,
    /// Whether one file of the output gets all its rows.
    pub(super) keeps_rows: bool,
    /// Whether they also stay in their order, and together.
    pub(super) keeps_row_numbers: bool,
    pub(super) is_matched_by_id: bool,
    /// A pandas index that is among `fields`, though the file has it in its footer.
    pub(super) index_column: Option<IndexColumn>,
    pub(super) hints: Option<ArrowSchema>,
    /// The footer's keys, and those that stand only within its Arrow schema.
    pub(super) entries: Entries,
}

/// A field of an [`Input`], at any depth, that is read from its file.
pub(super) struct InputField<'a> {
    pub(super) path: String,
    pub(super) field: &'a Field,
    /// The file's field that it is read from.
    pub(super) stored: &'a Field,
    /// The fields that lead to it from the top, and itself.
    pub(super) way: Vec<&'a Field>,
}

/// A footer's keys, and those that stand only within its Arrow schema.
pub(super) fn entries_of(metadata: &FileMetaData, hints: Option<&ArrowSchema>) -> Entries {
    let copied = hints.iter().flat_map(|hints| &hints.entries);
    let mut entries = Entries::from_iter(
        copied.map(|(key, value)| (key.clone().into(), Some(value.clone().into()))),
    );
    for entry in metadata.key_values() {
        entries.insert(entry.key().to_vec(), entry.value().map(<[u8]>::to_vec));
    }
    entries
}

pub(super) fn hints_of(metadata: &FileMetaData) -> Option<ArrowSchema> {
    metadata.key_value(arrow_schema::KEY).and_then(ArrowSchema::parse)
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

    /// For what `scan` yields, with all its rows in their order if it has them.
    pub(super) fn of_scan(scan: &'a Scan, index: usize) -> Result<Self> {
        let reader = scan.clone().reader()?;
        let source = |leaf: &Field| reader.source(leaf).cloned();
        let mut input = Self::with_sources(scan.file(), reader.fields(), index, source);
        input.scan = Some(scan);
        input.keeps_rows = scan.yields_every_row();
        input.keeps_row_numbers = input.keeps_rows;
        input.is_matched_by_id = scan.target().is_some_and(|target| target.matches_ids());
        input.keeps_columns = input.has_stored_fields();
        Ok(input)
    }

    /// Adds a column for its pandas index, unless a target has one.
    pub(super) fn add_index_column(&mut self, column: IndexColumn) {
        let numbers = Field::new("", DataType::UInt64, false);
        let fields = column.fields(&[&self.fields[..], &[numbers]].concat());
        self.sources.extend((fields.len() > self.fields.len()).then_some(None));
        self.fields = fields;
        self.keeps_columns = false;
        self.index_column = Some(column);
    }

    /// Gives it new `fields`, which are its own with other names and types, but for those that
    /// are `dropped` by their new names.
    pub(super) fn reshape(&mut self, fields: Vec<Field>, dropped: &[String]) -> Result<()> {
        let is_kept = |field: &&Field| !dropped.iter().any(|name| name == field.name());
        let all = Schema::new(fields)?;
        let kept = all.fields().iter().filter(is_kept);
        let places = Vec::from_iter(kept.clone().flat_map(Field::leaves));
        self.sources = places.iter().map(|&place| self.sources[place].clone()).collect();
        self.scan_leaves =
            places.iter().filter_map(|&at| self.scan_leaves.get(at).copied()).collect();
        self.places = (0..places.len()).zip(0..).collect();
        self.fields = Schema::new(kept.cloned())?.fields().clone();
        self.keeps_columns &= self.has_stored_fields();
        Ok(())
    }

    fn has_stored_fields(&self) -> bool {
        let stored = self.file.schema().fields();
        stored.len() == self.fields.len()
            && stored.iter().zip(self.fields.iter()).all(|(stored, field)| {
                stored.name() == field.name()
                    && self.is_unchanged(field, stored)
                    && has_ids_of(field, stored)
            })
    }

    fn with_sources(
        file: &'a ParquetFile,
        fields: &Fields,
        index: usize,
        source: impl Fn(&Field) -> Option<ColumnDescriptor>,
    ) -> Self {
        let mut sources = Vec::new();
        let mut places = BTreeMap::new();
        let mut scan_leaves = Vec::new();
        let mut pending = Vec::from_iter(fields.iter().rev());
        while let Some(field) = pending.pop() {
            pending.extend(field.data_type().children().iter().rev());
            if !field.data_type().is_nested() {
                places.extend(field.leaves().map(|leaf| (leaf, sources.len())));
                scan_leaves.push(field.leaves().start);
                sources.push(source(field));
            }
        }
        let hints = hints_of(file.metadata());
        let entries = entries_of(file.metadata(), hints.as_ref());
        let name = name_of(file, index);
        Self {
            file,
            name,
            fields: fields.clone(),
            sources,
            places,
            scan_leaves,
            scan: None,
            keeps_columns: true,
            keeps_rows: true,
            keeps_row_numbers: true,
            is_matched_by_id: false,
            index_column: None,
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

    /// The one of the file's `siblings` that `field` is read from.
    pub(super) fn source_among<'b>(
        &self,
        field: &Field,
        siblings: &'b [Field],
    ) -> Option<&'b Field> {
        let leaf = self.first_source(field)?.index();
        siblings.get(siblings.partition_point(|sibling| sibling.leaves().end <= leaf))
    }

    /// Whether the file stores the top-level column that is read as `name`.
    pub(super) fn stores(&self, name: &str) -> bool {
        self.fields
            .positions(name)
            .iter()
            .any(|&position| self.first_source(&self.fields[position]).is_some())
    }

    /// Whether `field` is all of `stored` as it is, but for its own name and any ids.
    pub(super) fn is_unchanged(&self, field: &Field, stored: &Field) -> bool {
        let children = field.data_type().children();
        let stored_children = stored.data_type().children();
        let has_names = matches!(field.data_type(), DataType::Struct(_));
        let is_same_child = |(child, stored): (&Field, &Field)| {
            (!has_names || child.name() == stored.name()) && self.is_unchanged(child, stored)
        };
        if children.is_empty() {
            let source = self.first_source(field).map(|leaf| leaf.index());
            field.data_type() == stored.data_type() && source == Some(stored.leaves().start)
        } else {
            children.len() == stored_children.len()
                && children.iter().zip(stored_children).all(is_same_child)
        }
    }

    /// The file's top-level columns that are read, by their names in the file.
    pub(super) fn kept_columns(&self) -> BTreeMap<String, KeptColumn> {
        let mut kept = BTreeMap::new();
        for field in self.fields.iter() {
            if let Some(stored) = self.source_among(field, self.file.schema().fields()) {
                let changed_to =
                    (!self.is_unchanged(field, stored)).then(|| field.data_type().clone());
                kept.insert(
                    stored.name().to_owned(),
                    KeptColumn { name: field.name().to_owned(), changed_to },
                );
            }
        }
        kept
    }

    /// Each field that is read from the file, parents first. What a target fills in is left out.
    pub(super) fn stored_fields(&self) -> Vec<InputField<'_>> {
        let mut found = Vec::new();
        for field in self.fields.iter() {
            self.add_stored(
                field,
                self.file.schema().fields(),
                quoted_name(field),
                &[],
                &mut found,
            );
        }
        found
    }

    fn add_stored<'b>(
        &self,
        field: &'b Field,
        siblings: &'b [Field],
        path: String,
        above: &[&'b Field],
        found: &mut Vec<InputField<'b>>,
    ) {
        let Some(stored) = self.source_among(field, siblings) else { return };
        let way = [above, &[field]].concat();
        let is_entry =
            matches!(above.last().map(|parent| parent.data_type()), Some(DataType::Map(_)));
        if !is_entry {
            found.push(InputField { path: path.clone(), field, stored, way: way.clone() });
        }
        for (position, child) in field.data_type().children().iter().enumerate() {
            // Keys and values go by position, whatever they are called.
            let path = match field.data_type() {
                _ if is_entry => format!("{path}.{}", if position == 0 { "key" } else { "value" }),
                DataType::Struct(_) => format!("{path}.{}", quoted_name(child)),
                _ => path.clone(),
            };
            self.add_stored(child, stored.data_type().children(), path, &way, found);
        }
    }

    /// Its scan, of only the leaf at this place of `sources`.
    pub(super) fn scan_of_leaf(&self, place: usize) -> Option<Scan> {
        let leaf = *self.scan_leaves.get(place)?;
        Some(self.scan?.clone().projection(Projection::new().leaf(leaf)).threads(1))
    }

    /// Changes or drops a key.
    pub(super) fn set(&mut self, key: &str, value: Option<Json>) {
        match value {
            Some(json) => self.entries.insert(key.into(), Some(json.to_string().into())),
            None => self.entries.remove(key.as_bytes()),
        };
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

fn has_ids_of(field: &Field, stored: &Field) -> bool {
    let mut children = field.data_type().children().iter().zip(stored.data_type().children());
    field.id() == stored.id() && children.all(|(child, stored)| has_ids_of(child, stored))
}

/// The values of the last leaf beneath `column`, with a slot for each.
pub(super) fn leaf_values(column: &Column) -> Result<Column> {
    match column.data() {
        Data::Struct(members) => leaf_values(&members[members.len() - 1]),
        Data::List { offsets, items } => {
            leaf_values(&items.slice(offsets[0] as usize..offsets[column.len()] as usize)?)
        }
        _ => column.clone().with_layout(Layout::Views),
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
        visit_hints(&mut hints.fields, fields, &mut |field, hint| {
            let children = std::mem::take(&mut hint.children);
            by_place.insert(place_of(field), hint.clone());
            hint.children = children;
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
