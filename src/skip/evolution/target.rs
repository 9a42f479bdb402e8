//! The schema to read a file as, and the values of what the file lacks.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::base::error::Result;
use crate::model::column::Column;
use crate::model::schema::{ColumnPath, Field, Schema};
use crate::skip::predicate::Literal;

/// A schema to [read files as](crate::scan::Scan::read_as), and how their fields match its own.
/// Cheap to clone.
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
/// A field that the file lacks has its default, or is null. A struct that it lacks is null, unless
/// that is required or holds a constant. Items, keys and values match by position. A Variant
/// that the file shreds in another way is put together, and shredded as the target has it.
///
/// A leaf whose type does not [promote to](crate::schema::DataType::promotes_to) its target's is
/// refused before a row is read. A value that does not fit all the same is an error of the kind
/// `Unsupported`, and so is a null in a required field.
#[derive(Debug, Clone)]
#[must_use]
pub struct Target {
    schema: Schema,
    matches_ids: bool,
    /// By the index of the leaf.
    fills: Arc<BTreeMap<usize, Fill>>,
}

#[derive(Debug, Clone)]
pub(super) struct Fill {
    /// One slot.
    pub(super) value: Column,
    pub(super) is_constant: bool,
}

impl Target {
    /// Fields match by their ids, so a renamed one keeps its values, and one that was dropped and
    /// added again does not get the old ones. Every member of a struct needs an id, unless it is a
    /// constant. A file or a struct of it with no ids at all is refused.
    pub fn by_id(schema: &Schema) -> Self {
        Self { matches_ids: true, ..Self::by_name(schema) }
    }

    /// Fields match by their names, and by position among those of one name. A field with no exact
    /// match takes the one of the file's that is left over and differs only in letter case.
    pub fn by_name(schema: &Schema) -> Self {
        Self { schema: schema.clone(), matches_ids: false, fills: Arc::default() }
    }

    /// Gives the leaf at `path` this value in files that lack it.
    ///
    /// # Errors
    ///
    /// `Misuse` if there is no such leaf, or `value` is not exactly one of its values. A float
    /// takes the nearest.
    pub fn default_value(
        self,
        path: impl Into<ColumnPath>,
        value: impl Into<Literal>,
    ) -> Result<Self> {
        self.fill(path.into(), &value.into(), false)
    }

    /// Gives the leaf at `path` this value whatever the file holds, as for a partition's column. A
    /// filter that it fails reads nothing.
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

    /// The same for `schema`, in which each leaf has become the range at its index in `moved`.
    #[cfg(feature = "variant")]
    pub(crate) fn with_schema(&self, schema: Schema, moved: &[std::ops::Range<usize>]) -> Self {
        let fills = self.fills.iter().map(|(&leaf, fill)| (moved[leaf].start, fill.clone()));
        Self { schema, matches_ids: self.matches_ids, fills: Arc::new(fills.collect()) }
    }

    pub(super) fn fill_of(&self, field: &Field) -> Option<&Fill> {
        self.fills.get(&field.leaves().start).filter(|_| !field.data_type().is_nested())
    }

    /// Whether `field` is a constant, or has one beneath it.
    pub(super) fn holds_constant(&self, field: &Field) -> bool {
        self.fills.range(field.leaves()).any(|(_, fill)| fill.is_constant)
    }
}
