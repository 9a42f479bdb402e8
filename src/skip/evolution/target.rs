//! The schema to read a file as, with values for the fields that the file lacks.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use crate::base::error::Result;
use crate::model::column::{Column, Data};
use crate::model::schema::{ColumnPath, DataType, Field, Schema};
use crate::skip::predicate::Literal;

/// A schema to [read files as](crate::scan::Scan::read_as), and the rule for matching a file's
/// fields to that schema. Cheap to clone.
///
/// ```
/// use marquetry::{ParquetFile, col, evolution::Target};
///
/// let table = "message t { required int32 year; optional binary tier (STRING); required int64 id; }".parse()?;
/// let target = Target::by_name(&table).constant("year", 2021)?.default_value("tier", "basic")?;
/// let scan = ParquetFile::open("testdata/trips.parquet")?.scan().read_as(target);
/// let batch = scan.filter(col("tier").eq("basic").and(col("id").eq(3))).batches()?.next().unwrap()?;
/// assert_eq!(batch.rows().next().unwrap().to_string(), "{year: 2021, tier: basic, id: 3}");
/// # Ok::<(), marquetry::Error>(())
/// ```
///
/// A field that the file lacks gets its default value, or else null. A missing struct is null,
/// unless the struct is required or contains a constant. List items, map keys and map values match
/// by position. A Variant that the file shreds differently is reassembled, and then shredded as in
/// the target.
///
/// If a leaf's type does not [promote to](crate::schema::DataType::promotes_to) the target's type,
/// the scan fails before any row is read. If the type promotes but a value does not fit, the error
/// is `Unsupported`. So is the error for a null in a required field.
#[derive(Debug, Clone)]
#[must_use]
pub struct Target {
    schema: Schema,
    pub(super) matching: Matching,
    /// For each field id, the names that the field has in files without ids.
    pub(super) name_mapping: Option<Arc<HashMap<i32, Vec<String>>>>,
    takes_local_as_utc: bool,
    /// The type that a file's leaf of bare integers stands for, by the index of that leaf.
    bare_times: BTreeMap<usize, DataType>,
    /// The defaults and constants, by the [`place_of`] their field.
    fills: Arc<BTreeMap<(usize, usize), Fill>>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Matching {
    Name,
    Id,
    IdThenName,
}

/// Identifies a field by its first leaf, and by how many levels above that leaf it is.
fn place_of(field: &Field) -> (usize, usize) {
    (field.leaves().start, field.height())
}

/// The default value or the constant for one field.
#[derive(Debug, Clone)]
pub(super) struct Fill {
    /// A column with one slot.
    pub(super) value: Column,
    pub(super) is_constant: bool,
}

impl Target {
    /// Matches fields by field id. A renamed field keeps its values, and a field that was dropped
    /// and added again does not get the old values.
    ///
    /// Every field of `schema` and of its structs needs an id, except for constants. A scan fails
    /// if the file, or a struct in the file, has no field ids at all, unless there is a
    /// [name mapping](Self::name_mapping). The parts of a Variant match by name.
    pub fn by_id(schema: &Schema) -> Self {
        Self { matching: Matching::Id, ..Self::by_name(schema) }
    }

    /// Matches fields by field id, and by name where the target's field or the file's has no id, as
    /// Delta Lake does. Two fields with different ids never match.
    pub fn by_id_then_name(schema: &Schema) -> Self {
        Self { matching: Matching::IdThenName, ..Self::by_name(schema) }
    }

    /// Matches fields by name. Fields that share a name match by position. A field with no exact
    /// match takes an unmatched field of the file whose name differs only in letter case, if there
    /// is exactly one.
    pub fn by_name(schema: &Schema) -> Self {
        Self {
            schema: schema.clone(),
            matching: Matching::Name,
            name_mapping: None,
            takes_local_as_utc: false,
            bare_times: BTreeMap::new(),
            fills: Arc::default(),
        }
    }

    /// Sets Iceberg's name mapping, for a target that matches by id. Each entry has a field id, at
    /// any depth, and the names that the field may have in a file where it has no id. A field of
    /// the file with neither an id nor a mapped name is not read.
    pub fn name_mapping<Names: IntoIterator<Item: Into<String>>>(
        self,
        entries: impl IntoIterator<Item = (i32, Names)>,
    ) -> Self {
        let owned = |(id, names): (i32, Names)| (id, names.into_iter().map(Into::into).collect());
        Self { name_mapping: Some(Arc::new(entries.into_iter().map(owned).collect())), ..self }
    }

    /// Sets whether a timestamp with no zone can be read as one in UTC, with the same digits.
    /// Default: `false`.
    pub fn local_timestamps_as_utc(self, takes_local_as_utc: bool) -> Self {
        Self { takes_local_as_utc, ..self }
    }

    /// Says that the file's `leaf`, by its index, holds bare integers that stand for `meaning`, as
    /// arrow-rs stores them: seconds for a timestamp or a time, and milliseconds for a date. The leaf
    /// can then be read as that kind of type. `marquetry-arrow` and `marquetry-jobs` call this for
    /// each file, by its `ARROW:schema`.
    pub fn bare_time(mut self, leaf: usize, meaning: DataType) -> Self {
        self.bare_times.insert(leaf, meaning);
        self
    }

    /// Returns `true` if the file's leaf `stored` can be read as `wanted`.
    pub(super) fn can_read(&self, stored: &Field, wanted: &DataType) -> bool {
        use DataType::*;
        let found = stored.data_type();
        let meaning = self.bare_times.get(&stored.leaves().start).unwrap_or(found);
        let is_same_kind = match (meaning, wanted) {
            (Timestamp { utc, .. }, &Timestamp { utc: wanted, .. }) => {
                *utc == wanted || wanted && self.takes_local_as_utc
            }
            (Time { .. }, Time { .. }) | (Date, Date) => true,
            _ => false,
        };
        found.promotes_to(wanted) || is_same_kind && found.conversion_to(wanted).is_some()
    }

    /// Sets the value of the leaf at `path` for files that lack the leaf.
    ///
    /// # Errors
    ///
    /// `Misuse` if there is no such leaf, or the leaf's type cannot hold `value` exactly. For a
    /// float leaf, `value` is rounded to the nearest float.
    pub fn default_value(
        self,
        path: impl Into<ColumnPath>,
        value: impl Into<Literal>,
    ) -> Result<Self> {
        self.fill(path.into(), &value.into(), false)
    }

    /// Sets the value of the leaf at `path` whatever the file holds, as for a partition column. If
    /// the constant makes a filter false, the scan reads nothing.
    ///
    /// # Errors
    ///
    /// As [`Self::default_value`].
    pub fn constant(self, path: impl Into<ColumnPath>, value: impl Into<Literal>) -> Result<Self> {
        self.fill(path.into(), &value.into(), true)
    }

    /// Sets the value of the list or the map at `path` for files that lack it. `value` has one row.
    ///
    /// # Errors
    ///
    /// `Misuse` if there is no such list or map, or if `value` is not one row of its type.
    pub fn default_column(mut self, path: impl Into<ColumnPath>, value: &Column) -> Result<Self> {
        let path = path.into();
        let field = self.schema.field(&path)?;
        let is_collection = matches!(field.data_type(), DataType::List(_) | DataType::Map(_));
        ensure!(is_collection, Misuse, "{path} is no list or map, so use default_value");
        ensure!(value.len() == 1, Misuse, "the default of {path} has {} rows", value.len());
        let value = value.clip(field.data_type()).map_err(|error| error.in_column(&path))?;
        ensure!(has_no_stray_null(field, &value), Misuse, "{path} cannot hold a null there");
        Arc::make_mut(&mut self.fills).insert(place_of(field), Fill { value, is_constant: false });
        Ok(self)
    }

    fn fill(mut self, path: ColumnPath, value: &Literal, is_constant: bool) -> Result<Self> {
        let field = self.schema.field(&path)?;
        ensure!(!field.data_type().is_nested(), Misuse, "{path} is no leaf, so use default_column");
        let leaf = self.schema.column(&path)?;
        let value = value.to_value(leaf)?;
        ensure!(value.is_valid(0) || field.is_nullable(), Misuse, "{path} cannot be null");
        Arc::make_mut(&mut self.fills).insert(place_of(field), Fill { value, is_constant });
        Ok(self)
    }

    /// The schema that files are read as.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// Whether fields match [by id](Self::by_id), at least where they have one.
    pub fn matches_ids(&self) -> bool {
        self.matching != Matching::Name
    }

    /// Returns this target with a new `schema`, in which old leaf `n` has become the leaves
    /// `moved[n]`.
    #[cfg(feature = "variant")]
    pub(crate) fn with_schema(&self, schema: Schema, moved: &[std::ops::Range<usize>]) -> Self {
        let fills = self
            .fills
            .iter()
            .map(|(&(leaf, height), fill)| ((moved[leaf].start, height), fill.clone()));
        Self { schema, fills: Arc::new(fills.collect()), ..self.clone() }
    }

    pub(super) fn fill_of(&self, field: &Field) -> Option<&Fill> {
        self.fills.get(&place_of(field))
    }

    /// Returns `true` if `field` is a constant or contains one.
    pub(super) fn holds_constant(&self, field: &Field) -> bool {
        let leaves = field.leaves();
        self.fills.range((leaves.start, 0)..(leaves.end, 0)).any(|(_, fill)| fill.is_constant)
    }
}

/// Returns `false` if a required field at or below `field` is null where its parent is not.
fn has_no_stray_null(field: &Field, column: &Column) -> bool {
    let children = field.data_type().children();
    let is_sound = |slot: usize| match column.data() {
        _ if !column.is_valid(slot) => field.is_nullable(),
        Data::List { offsets, items } => {
            let items = items.sliced(offsets[slot] as usize..offsets[slot + 1] as usize);
            has_no_stray_null(&children[0], &items)
        }
        Data::Struct(members) => {
            let mut members = children.iter().zip(members);
            members.all(|(field, member)| has_no_stray_null(field, &member.sliced(slot..slot + 1)))
        }
        _ => true,
    };
    (0..column.len()).all(is_sound)
}
