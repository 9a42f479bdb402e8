//! The schema to read a file as, with values for the fields that the file lacks.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::base::error::Result;
use crate::model::column::Column;
use crate::model::schema::{ColumnPath, Field, Schema};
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
    matches_ids: bool,
    /// The defaults and constants, by the index of the target's leaf.
    fills: Arc<BTreeMap<usize, Fill>>,
}

/// The default value or the constant for one leaf.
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
    /// if the file, or a struct in the file, has no field ids at all.
    pub fn by_id(schema: &Schema) -> Self {
        Self { matches_ids: true, ..Self::by_name(schema) }
    }

    /// Matches fields by name. Fields that share a name match by position. A field with no exact
    /// match takes an unmatched field of the file whose name differs only in letter case, if there
    /// is exactly one.
    pub fn by_name(schema: &Schema) -> Self {
        Self { schema: schema.clone(), matches_ids: false, fills: Arc::default() }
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

    fn fill(mut self, path: ColumnPath, value: &Literal, is_constant: bool) -> Result<Self> {
        let field = self.schema.field(&path)?;
        ensure!(!field.data_type().is_nested(), Misuse, "{path} is no leaf, so it takes no value");
        let leaf = self.schema.column(&path)?;
        let value = value.to_value(leaf)?;
        ensure!(value.is_valid(0) || field.is_nullable(), Misuse, "{path} cannot be null");
        Arc::make_mut(&mut self.fills).insert(leaf.index(), Fill { value, is_constant });
        Ok(self)
    }

    /// The schema that files are read as.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// Whether fields match [by id](Self::by_id).
    pub fn matches_ids(&self) -> bool {
        self.matches_ids
    }

    /// Returns this target with a new `schema`, in which old leaf `n` has become the leaves
    /// `moved[n]`.
    #[cfg(feature = "variant")]
    pub(crate) fn with_schema(&self, schema: Schema, moved: &[std::ops::Range<usize>]) -> Self {
        let fills = self.fills.iter().map(|(&leaf, fill)| (moved[leaf].start, fill.clone()));
        Self { schema, matches_ids: self.matches_ids, fills: Arc::new(fills.collect()) }
    }

    pub(super) fn fill_of(&self, field: &Field) -> Option<&Fill> {
        self.fills.get(&field.leaves().start).filter(|_| !field.data_type().is_nested())
    }

    /// Returns `true` if `field` is a constant or contains one.
    pub(super) fn holds_constant(&self, field: &Field) -> bool {
        self.fills.range(field.leaves()).any(|(_, fill)| fill.is_constant)
    }
}
