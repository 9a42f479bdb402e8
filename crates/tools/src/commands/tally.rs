//! What the footers of some files say of each leaf, added up.

use std::collections::{BTreeSet, HashMap};

use console::truncate_str;
use marquetry::column::Value;
use marquetry::geometry::GeometryStatistics;
use marquetry::metadata::{ColumnChunkMetaData, SortingColumn};
use marquetry::schema::{ColumnDescriptor, DataType, Field, LogicalType, Schema};
use marquetry::statistics::ColumnSummary;
use marquetry::write::RowKeys;
use marquetry::{Batch, Column, ParquetFile};

use super::footer::{LOCKED, joined, visible_chunk};
use super::shapes;
use super::summary_table::Leaf;
use crate::failure::Outcome;
use crate::output::{count, escape};

/// A string in a range is cut to this width.
const WIDEST_TEXT: usize = 24;

/// Leaves of several files count as one if they have the same path and type.
#[derive(Default)]
pub struct Tallies {
    tallies: Vec<Tally>,
    /// By a leaf's path, its type, and which of a file's leaves with both it is.
    positions: HashMap<(String, String, usize), usize>,
}

#[derive(Default)]
struct Tally {
    path: String,
    type_name: String,
    lists: usize,
    is_nullable: bool,
    stored: u64,
    raw: u64,
    nulls: u64,
    lacks_null_count: bool,
    encodings: BTreeSet<String>,
    /// The least and the greatest value so far, as a column of two slots.
    bounds: Option<Column>,
    lacks_bounds: bool,
    /// For geometries: each file's box, and their types.
    boxes: BTreeSet<Option<[String; 2]>>,
    shape_types: Vec<String>,
    /// Whether a missing key hides its statistics, or even its sizes.
    is_locked: bool,
    is_hidden: bool,
}

impl Tallies {
    pub fn add(&mut self, file: &ParquetFile) -> Outcome {
        let mut seen = HashMap::new();
        for leaf in file.schema().columns() {
            let path = escape(&leaf.path().to_string()).into_owned();
            let type_name = type_name(leaf);
            let nth = seen
                .entry((path.clone(), type_name.clone()))
                .and_modify(|nth| *nth += 1)
                .or_default();
            let position = self
                .positions
                .entry((path.clone(), type_name.clone(), *nth))
                .or_insert_with(|| {
                    self.tallies.push(Tally { path, type_name, ..Tally::default() });
                    self.tallies.len() - 1
                });
            self.tallies[*position].add(file, leaf)?;
        }
        Ok(())
    }

    /// For files of this many `bytes` in all.
    pub fn leaves(&self, bytes: u64) -> impl ExactSizeIterator<Item = Leaf> {
        self.tallies.iter().map(move |tally| tally.leaf(bytes))
    }
}

impl Tally {
    fn add(&mut self, file: &ParquetFile, leaf: &ColumnDescriptor) -> Outcome {
        self.lists = leaf.max_repetition_level().into();
        self.is_nullable |= leaf.field().is_nullable();
        let chunks = file.metadata().row_groups().map(|group| visible_chunk(group, leaf.index()));
        let Some(chunks) = chunks.collect::<Outcome<Option<Vec<_>>>>()? else {
            self.is_hidden = true;
            return Ok(());
        };
        self.is_locked |= chunks.iter().any(ColumnChunkMetaData::is_locked);
        let whole = ColumnSummary::new(file.metadata(), leaf)?;
        self.stored = self.stored.saturating_add(whole.compressed_size());
        self.raw = self.raw.saturating_add(whole.uncompressed_size());
        self.nulls = self.nulls.saturating_add(whole.null_count().unwrap_or(0));
        self.lacks_null_count |= whole.null_count().is_none();
        for encoding in chunks.iter().flat_map(ColumnChunkMetaData::encodings) {
            match encoding.to_string().to_lowercase() {
                // Levels are always RLE, which says nothing about the column.
                name if name == "bit_packed"
                    || name == "rle" && *leaf.data_type() != DataType::Boolean => {}
                name if name.ends_with("dictionary") => {
                    _ = self.encodings.insert("dict".to_owned())
                }
                name => _ = self.encodings.insert(name),
            }
        }
        if self.is_locked {
            Ok(())
        } else if shapes::is_annotated(leaf.field()) {
            self.add_shapes(&GeometryStatistics::of_column(file.metadata(), leaf)?);
            Ok(())
        } else {
            self.add_bounds(&whole)
        }
    }

    fn add_shapes(&mut self, statistics: &GeometryStatistics) {
        self.boxes.insert(statistics.bounding_box().map(|bounds| bounds.corners()));
        for name in shapes::type_names(statistics) {
            if !self.shape_types.contains(&name) {
                self.shape_types.push(name);
            }
        }
    }

    fn add_bounds(&mut self, whole: &ColumnSummary) -> Outcome {
        let ends = [whole.min_value(), whole.max_value()];
        if ends.iter().any(|end| !end.is_valid(0)) {
            // A file with only nulls has no bounds, and needs none.
            self.lacks_bounds |= whole.null_count() != Some(whole.num_values());
            return Ok(());
        }
        let all = Column::concat(&Vec::from_iter(ends.into_iter().chain(&self.bounds).cloned()))?;
        let schema = Schema::new([Field::new("", all.data_type().clone(), true)])?;
        let ascending = SortingColumn { column: 0, descending: false, nulls_first: false };
        let batch = Batch::new(schema.fields().clone(), vec![all.clone()])?;
        let rows = RowKeys::new(&batch, &[ascending])?.sorted_rows()?;
        self.bounds = Some(all.take(&[rows[0], rows[rows.len() - 1]])?);
        Ok(())
    }

    fn leaf(&self, bytes: u64) -> Leaf {
        // `[]` stands for each list or map above it, and `!` for no nulls.
        let marks = if self.is_nullable { "" } else { "!" };
        let named = Leaf {
            name: self.path.clone(),
            data_type: format!("{}{marks}{}", self.type_name, "[]".repeat(self.lists)),
            range: self.range(),
            ..Leaf::default()
        };
        if self.is_hidden {
            return named;
        }
        let stored = self.stored as f64;
        Leaf {
            share: Some((stored / bytes as f64).clamp(0.0, 1.0).abs()),
            ratio: if stored > 0.0 {
                format!("{:.1}×", self.raw as f64 / stored)
            } else {
                String::new()
            },
            nulls: if self.lacks_null_count { String::new() } else { count(self.nulls) },
            encodings: joined(self.encodings.iter()),
            ..named
        }
    }

    /// As in `1 to 9` or `(0 0) to (9 4): Point, Polygon`. A box is shown if all files have the same.
    fn range(&self) -> Vec<String> {
        if self.is_locked || self.is_hidden {
            return vec![LOCKED.to_owned()];
        }
        let end = |value| match value {
            Value::String(_) | Value::Binary(_) => {
                truncate_str(&escape(&value.to_string()), WIDEST_TEXT, "…").into_owned()
            }
            _ => value.to_string(),
        };
        let bounds = self.bounds.as_ref().filter(|_| !self.lacks_bounds);
        let corners = self.boxes.first().filter(|_| self.boxes.len() == 1).cloned().flatten();
        let types = self.shape_types.join(", ");
        let mut pieces = Vec::new();
        if let Some([low, high]) =
            bounds.map(|bounds| [0, 1].map(|slot| end(bounds.value(slot)))).or(corners)
        {
            pieces.push(format!("{low} to"));
            pieces.push(if types.is_empty() { high } else { high + ":" });
        }
        pieces.extend(types.split_inclusive(", ").map(|name| name.trim_end().to_owned()));
        pieces
    }
}

fn type_name(leaf: &ColumnDescriptor) -> String {
    match leaf.field().logical_type().filter(|_| shapes::is_annotated(leaf.field())) {
        Some(LogicalType::Geography { .. }) => "geography".to_owned(),
        Some(_) => "geometry".to_owned(),
        None => leaf.data_type().to_string(),
    }
}
