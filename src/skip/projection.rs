//! Chooses which leaves of a file to read.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::base::error::Result;
use crate::format::metadata::FileMetaData;
use crate::model::schema::{ColumnPath, DataType, Field, Fields, Schema};

/// The columns to read: the union of all the fields and leaves that have been added.
///
/// A projection always yields fields in the file's order. Use [`Batch::clip`](crate::Batch::clip)
/// to rearrange a batch to match the fields that were given to [`Self::clip`].
///
/// ```
/// use marquetry::{ParquetFile, projection::Projection};
///
/// let file = ParquetFile::open("testdata/trips.parquet")?;
/// let projected = Projection::new().path("stops.city").resolve(file.metadata())?;
/// assert_eq!(projected.fields()[0].data_type().to_string(), "list<struct<city: string>>");
/// # Ok::<(), marquetry::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Projection(Vec<Request>);

#[derive(Debug, Clone)]
enum Request {
    Path(ColumnPath),
    Id(i32),
    Leaf(usize),
    Clip(Fields),
}

/// A [`Projection`] resolved against one file's schema.
#[derive(Debug, Clone)]
pub struct Projected {
    fields: Fields,
    leaves: Vec<usize>,
    missing: Vec<ColumnPath>,
    missing_ids: Vec<i32>,
}

impl Projection {
    /// Creates an empty projection.
    pub fn new() -> Self {
        Self::default()
    }

    fn with(mut self, request: Request) -> Self {
        self.0.push(request);
        self
    }

    /// Adds the whole field at `path`. Resolving fails if the file has no such field.
    pub fn path(self, path: impl Into<ColumnPath>) -> Self {
        self.with(Request::Path(path.into()))
    }

    /// Adds the whole field with this field id. An id that the file lacks is reported by
    /// [`Projected::missing_ids`].
    pub fn field_id(self, id: i32) -> Self {
        self.with(Request::Id(id))
    }

    /// Adds the leaf at this index of the schema.
    pub fn leaf(self, index: usize) -> Self {
        self.with(Request::Leaf(index))
    }

    /// For each of `targets`, adds the matching top-level field, but only the nested fields that
    /// the target also has. Fields that the file lacks are reported by [`Projected::missing`].
    ///
    /// Fields match by name. Fields that share a name match by position.
    pub fn clip(self, targets: impl IntoIterator<Item = Field>) -> Self {
        self.with(Request::Clip(targets.into_iter().collect()))
    }

    /// Renumbers the requested leaves for a new schema, in which old leaf `n` has become the leaves
    /// `moved[n]`.
    #[cfg(feature = "variant")]
    pub(crate) fn with_leaves_moved(self, moved: &[Range<usize>]) -> Self {
        let follow = |request| match request {
            Request::Leaf(leaf) if leaf < moved.len() => {
                moved[leaf].clone().map(Request::Leaf).collect()
            }
            other => vec![other],
        };
        Self(self.0.into_iter().flat_map(follow).collect())
    }

    /// Finds the leaves to read. The cost grows with the number of leaves chosen, not with the size
    /// of the schema.
    ///
    /// # Errors
    ///
    /// `Misuse` if the file lacks a path or a leaf. `Corrupt` if clipping needs the size of a chunk
    /// whose metadata is damaged.
    pub fn resolve(&self, metadata: &FileMetaData) -> Result<Projected> {
        self.resolve_in(metadata.schema(), Some(metadata))
    }

    /// As [`Self::resolve`], for a schema that need not be a file's.
    pub(crate) fn resolve_in(
        &self,
        schema: &Schema,
        metadata: Option<&FileMetaData>,
    ) -> Result<Projected> {
        let mut found =
            Clipper { metadata, leaves: Vec::new(), path: Vec::new(), missing: Vec::new() };
        let mut missing_ids = Vec::new();
        for request in &self.0 {
            match request {
                Request::Path(path) => {
                    for field in schema.fields().find(path)? {
                        found.leaves.extend(field.leaves());
                    }
                }
                Request::Id(id) => match schema.field_by_id(*id) {
                    Some(field) => found.leaves.extend(field.leaves()),
                    None => missing_ids.push(*id),
                },
                Request::Leaf(leaf) => {
                    let count = schema.columns().len();
                    ensure!(
                        *leaf < count,
                        Misuse,
                        "there is no leaf {leaf}: the schema has {count}"
                    );
                    found.leaves.push(*leaf);
                }
                Request::Clip(targets) => found.members(schema.fields(), targets)?,
            }
        }
        found.leaves.sort_unstable();
        found.leaves.dedup();
        if found.leaves.len() == schema.columns().len() {
            return Ok(Projected { missing: found.missing, missing_ids, ..Projected::all(schema) });
        }
        let mut leaves = Vec::new();
        let fields = keep(schema.fields(), &found.leaves, &mut leaves).into_iter().collect();
        Ok(Projected { fields, leaves, missing: found.missing, missing_ids })
    }
}

impl<P: Into<ColumnPath>> FromIterator<P> for Projection {
    fn from_iter<I: IntoIterator<Item = P>>(paths: I) -> Self {
        paths.into_iter().fold(Self::new(), Self::path)
    }
}

impl Projected {
    pub(crate) fn all(schema: &Schema) -> Self {
        let fields = schema.fields().clone();
        let leaves = (0..schema.columns().len()).collect();
        Self { fields, leaves, missing: Vec::new(), missing_ids: Vec::new() }
    }

    #[cfg(feature = "variant")]
    pub(crate) fn with_missing_of(self, other: &Self) -> Self {
        Self { missing: other.missing.clone(), missing_ids: other.missing_ids.clone(), ..self }
    }

    /// The fields that a scan yields, exactly as they appear in its batches.
    pub fn fields(&self) -> &Fields {
        &self.fields
    }

    /// The leaves that are read, in order.
    pub fn leaves(&self) -> &[usize] {
        &self.leaves
    }

    /// The fields given to [`Projection::clip`] that the file lacks.
    pub fn missing(&self) -> &[ColumnPath] {
        &self.missing
    }

    /// The field ids that the file lacks.
    pub fn missing_ids(&self) -> &[i32] {
        &self.missing_ids
    }
}

/// Sorts `fields`, and the members of each struct, into the order in which `paths` first name them.
/// Fields that no path names come last. `fields` must be a projection of `schema`. If the paths are
/// already in the schema's order, the result shares the `Arc` of `fields`.
pub(crate) fn in_order_of(
    paths: &[ColumnPath],
    fields: &Fields,
    schema: &Schema,
) -> Result<Fields> {
    let mut ranks = BTreeMap::new();
    for (rank, path) in paths.iter().enumerate() {
        for leaf in schema.fields().find(path)?.into_iter().flat_map(Field::leaves) {
            ranks.entry(leaf).or_insert(rank);
        }
    }
    if ranks.values().is_sorted() {
        return Ok(fields.clone());
    }
    let rank_of = |leaves: Range<usize>| {
        ranks.range(leaves).map(|(_, &rank)| rank).min().unwrap_or(usize::MAX)
    };
    Ok(sorted_members(fields, &rank_of))
}

fn sorted_members(fields: &[Field], rank_of: &dyn Fn(Range<usize>) -> usize) -> Fields {
    let mut members = Vec::from_iter(fields.iter().map(|field| sorted_within(field, rank_of)));
    members.sort_by_cached_key(|field| rank_of(field.leaves()));
    members.into_iter().collect()
}

fn sorted_within(field: &Field, rank_of: &dyn Fn(Range<usize>) -> usize) -> Field {
    let data_type = match field.data_type() {
        // A Variant is not reordered, since some readers find its members by position.
        DataType::Struct(members) if !field.is_variant() => {
            DataType::Struct(sorted_members(members, rank_of))
        }
        DataType::List(item) => DataType::List(sorted_within(item, rank_of).into()),
        // A key stays before its value.
        DataType::Map(entry) => {
            let parts =
                entry.data_type().children().iter().map(|part| sorted_within(part, rank_of));
            DataType::Map(
                entry.retyped(DataType::Struct(parts.collect()), entry.is_nullable()).into(),
            )
        }
        _ => return field.clone(),
    };
    field.retyped(data_type, field.is_nullable())
}

/// Cuts `fields` down to the leaves in `wanted`, which must be sorted, and appends each leaf that
/// is kept to `kept`. A map always keeps its keys, and becomes a list if none of its value's leaves
/// is wanted.
fn keep(fields: &[Field], mut wanted: &[usize], kept: &mut Vec<usize>) -> Vec<Field> {
    let mut parts = Vec::new();
    while let Some(&first) = wanted.first() {
        let field = &fields[fields.partition_point(|field| field.leaves().end <= first)];
        let count = wanted.partition_point(|&leaf| leaf < field.leaves().end);
        let (inside, after) = wanted.split_at(count);
        wanted = after;
        if inside.len() == field.leaves().len() {
            kept.extend(inside);
            parts.push(field.clone());
            continue;
        }
        let mut inside = inside.to_vec();
        if let DataType::Map(entry) = field.data_type()
            && let [key, value] = entry.data_type().children()
        {
            inside.retain(|leaf| value.leaves().contains(leaf));
            inside = key.leaves().chain(inside).collect();
            if inside.len() == key.leaves().len() {
                // A map with only keys is read as a list of one-field structs.
                let entries = keep(std::slice::from_ref(entry), &inside, kept).swap_remove(0);
                parts.push(field.retyped(DataType::List(entries.into()), field.is_nullable()));
                continue;
            }
        }
        let children = keep(field.data_type().children(), &inside, kept);
        parts.push(field.retyped(field.data_type().with_children(children), field.is_nullable()));
    }
    parts
}

/// Collects the leaves that a projection asks for, and the paths of clipping targets that the file
/// lacks.
struct Clipper<'a> {
    metadata: Option<&'a FileMetaData>,
    leaves: Vec<usize>,
    path: Vec<&'a str>,
    missing: Vec<ColumnPath>,
}

impl<'a> Clipper<'a> {
    fn members(&mut self, fields: &Fields, targets: &'a [Field]) -> Result<()> {
        self.leaves.reserve(targets.len());
        for (target, position) in targets.iter().zip(fields.matching(targets)) {
            self.path.push(target.name());
            match position {
                Some(position) => self.field(&fields[position], target)?,
                None => self.missing.push(ColumnPath::new(self.path.iter().copied())),
            }
            self.path.pop();
        }
        Ok(())
    }

    fn field(&mut self, field: &Field, target: &'a Field) -> Result<()> {
        let before = self.leaves.len();
        match (field.data_type(), target.data_type()) {
            (DataType::Struct(fields), DataType::Struct(targets)) => {
                self.members(fields, targets)?
            }
            (DataType::List(item), DataType::List(target)) => self.field(item, target)?,
            (DataType::Map(entry), DataType::Map(target))
                if let [key, value] = entry.data_type().children()
                    && let [_, target] = target.data_type().children() =>
            {
                self.leaves.extend(key.leaves());
                self.field(value, target)?;
            }
            // The caller has to cast any other mismatch of types, and needs the whole field for
            // that.
            _ => self.leaves.extend(field.leaves()),
        }
        if self.leaves.len() == before {
            self.leaves.push(cheapest_leaf(field, self.metadata)?);
        }
        Ok(())
    }
}

/// Returns the leaf of `field` with the smallest compressed size, or the first leaf if there is no
/// `metadata`. Avoids leaves that need another decryption key.
///
/// A struct that shares no field with its target must still be read for its nulls, and the
/// definition levels of any leaf will do.
pub(super) fn cheapest_leaf(field: &Field, metadata: Option<&FileMetaData>) -> Result<usize> {
    let mut cheapest = field.leaves().start;
    let Some(metadata) = metadata.filter(|_| field.leaves().len() > 1) else { return Ok(cheapest) };
    let mut least_size = u64::MAX;
    for leaf in field.leaves().filter(|&leaf| !metadata.needs_further_key(leaf)) {
        // Four row groups are enough of a sample. Each size is divided by four, so that the sum
        // cannot overflow.
        let mut size = 0;
        for group in metadata.row_groups().take(4) {
            size += group.column(leaf)?.compressed_size() / 4;
        }
        if size < least_size {
            cheapest = leaf;
            least_size = size;
        }
    }
    Ok(cheapest)
}
