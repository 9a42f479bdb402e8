//! Converts decoded Variants: unshreds whole values, and extracts paths as columns.

use std::any::Any;
use std::ops::Range;

use std::sync::Arc;

use crate::base::error::Result;
use crate::cpu::deserialize::{LeafColumn, assemble};
use crate::drive::scan::builder::{AssemblerOptions, Scan};
use crate::drive::scan::plan::{Assembler, Assembly};
use crate::format::metadata::RowGroupMetaData;
use crate::format::variant::{Route, VariantPath, check_typed, is_variant, typed_as, unshred};
use crate::model::column::Column;
use crate::model::schema::{ColumnPath, DataType, Field, Fields, Schema};
use crate::skip::evolution::Target;
use crate::skip::predicate::variant::Remainder;
use crate::skip::projection::{Projected, Projection};

impl Scan {
    /// Sets whether each Variant is unshredded to a struct of `metadata` and `value`, however the
    /// file shredded it. [`variant::values`](crate::variant::values) then gives the rows. Each
    /// value is validated, and a malformed value fails the scan with the row's number. Default:
    /// `false`, so Variants come as stored.
    ///
    /// If the projection omits a Variant's `metadata`, the Variant's other leaves come as stored.
    /// Under a [target](Self::read_as), Variants come whole however the target shreds them, and
    /// those that the file stores whole are not validated.
    pub fn whole_variants(self, whole_variants: bool) -> Self {
        self.change_variant_options(|options| options.whole = whole_variants)
    }

    /// Adds a column called `name`, after the projected columns, with the value at `path` in the
    /// Variant `column`. A row is null if the path is missing, or if the value is not of
    /// `data_type`. Integers and decimals convert by value, so 5.0 is a valid `Int8` and 300 is
    /// not.
    ///
    /// Only the leaves that the path needs are read, so leave `column` out of the
    /// [projection](Self::columns). Under a [target](Self::read_as), `column` is the target's.
    /// The new column may come in any [layout](Self::layout), as may whole Variants.
    pub fn variant_path(
        self,
        name: &str,
        column: impl Into<ColumnPath>,
        path: VariantPath,
        data_type: DataType,
    ) -> Self {
        let field = Field::new(name, data_type, true);
        let added = PathColumn { field, column: column.into(), path };
        self.change_variant_options(|options| options.paths.push(added))
    }

    fn variant_options(&self) -> Option<&VariantOptions> {
        (self.assembler.as_deref()? as &dyn Any).downcast_ref()
    }

    fn change_variant_options(self, change: impl FnOnce(&mut VariantOptions)) -> Self {
        let mut options = self.variant_options().cloned().unwrap_or_default();
        change(&mut options);
        let is_needed = options.whole || !options.paths.is_empty();
        Self { assembler: is_needed.then(|| Arc::new(options) as _), ..self }
    }

    /// Yields each Variant shredded like the Variant at the same path in `fields`, so that files
    /// with different shredding give batches of one type. If any Variant has to be reshredded, this
    /// gives the scan a [target](Self::read_as), or updates the existing target.
    ///
    /// # Errors
    ///
    /// As [`Schema::new`].
    pub fn shred_variants_as(mut self, fields: &[Field]) -> Result<Self> {
        let target = self.target.clone().unwrap_or_else(|| Target::by_name(self.file.schema()));
        let own = target.schema().fields();
        let mut moved = Vec::new();
        let reshredded = members_shredded_as(own, fields, &mut moved);
        if reshredded == own[..] {
            return Ok(self);
        }
        self.target = Some(target.with_schema(Schema::new(reshredded)?, &moved));
        let masks =
            self.projection.iter_mut().chain(self.closures.iter_mut().map(|(mask, _)| mask));
        for mask in masks {
            *mask = std::mem::take(mask).with_leaves_moved(&moved);
        }
        Ok(self)
    }

    /// Returns `true` if the scan has [`Self::whole_variants`] or a [`Self::variant_path`].
    pub fn converts_variants(&self) -> bool {
        self.variant_options().is_some()
    }
}

#[derive(Clone, Default)]
struct VariantOptions {
    whole: bool,
    paths: Vec<PathColumn>,
}

/// A column of the values at a path in a Variant.
#[derive(Clone)]
struct PathColumn {
    field: Field,
    column: ColumnPath,
    path: VariantPath,
}

impl AssemblerOptions for VariantOptions {
    fn adjust_target(&self, scan: Scan) -> Result<Scan> {
        let Some(target) = scan.target().filter(|_| self.whole) else { return Ok(scan) };
        let whole = crate::format::variant::field("", None)?;
        let fields = target.schema().fields().iter().map(|field| with_variants_as(field, &whole));
        let fields = Vec::from_iter(fields);
        scan.shred_variants_as(&fields)
    }

    fn bind(
        &self,
        scan: &Scan,
        projected: &Projected,
        stored_field: &dyn Fn(&ColumnPath) -> Result<Option<Field>>,
    ) -> Result<Arc<dyn Assembler>> {
        Ok(Arc::new(VariantConversion::new(self, scan, projected, stored_field)?))
    }
}

/// Returns `field` with each Variant in it of the type of `model`.
fn with_variants_as(field: &Field, model: &Field) -> Field {
    let children = field.data_type().children().iter();
    let data_type = match field.data_type() {
        _ if is_variant(field) => model.data_type().clone(),
        leaf if !leaf.is_nested() => leaf.clone(),
        group => group.with_children(children.map(|one| with_variants_as(one, model)).collect()),
    };
    field.retyped(data_type, field.is_nullable())
}

/// Makes the columns of `fields` from the leaves of `read`.
struct VariantConversion {
    read: Projected,
    fields: Fields,
    /// The projection, plus all the leaves of each Variant to unshred.
    yielded: Projected,
    /// The leaves of each Variant to unshred.
    whole: Vec<Range<usize>>,
    paths: Vec<BoundPath>,
    /// The paths in Variants that the file lacks, with their positions among all the paths.
    null_paths: Vec<(usize, Field)>,
}

/// A path in a Variant, resolved against the file's shredding. The path's values are in the
/// shredded `typed_leaf`, or else in the unshredded `remainder`.
struct BoundPath {
    field: Field,
    typed_leaf: Option<usize>,
    remainder: Remainder,
}

impl Assembler for VariantConversion {
    fn reads(&self) -> &Projected {
        &self.read
    }

    fn fields(&self) -> &Fields {
        &self.fields
    }

    /// A path's typed leaf is used directly, without the structs above it.
    fn needs_struct_levels(&self, leaf: usize) -> bool {
        let has = |columns: &Projected| columns.leaves().binary_search(&leaf).is_ok();
        has(&self.yielded) || self.paths.iter().any(|path| has(&path.remainder.columns))
    }

    fn for_row_group(
        self: Arc<Self>,
        group: RowGroupMetaData<'_>,
        trusts_statistics: bool,
    ) -> Assembly {
        let mut leaves = self.yielded.leaves().to_vec();
        let mut has_remainders = Vec::new();
        let mut may_grow = !self.whole.is_empty();
        for BoundPath { field, typed_leaf, remainder } in &self.paths {
            // A remainder that the statistics rule out is not decoded, so a fully shredded path
            // costs the same as a plain column.
            let is_absent = remainder.columns.leaves().is_empty()
                || trusts_statistics && remainder.is_absent_from(group);
            has_remainders.push(!is_absent);
            let typed = remainder.route.typed_leaf().map(Field::data_type);
            may_grow |= !is_absent || typed != Some(field.data_type());
            leaves.extend(typed_leaf);
            if !is_absent {
                leaves.extend(remainder.columns.leaves());
            }
        }
        leaves.sort_unstable();
        leaves.dedup();
        let needed = Needed { leaves: leaves.clone(), has_remainders };
        let build = move |decoded: &[_], rows, name_row: &dyn Fn(usize) -> String| {
            self.apply(&needed, decoded, rows, name_row)
        };
        Assembly { leaves, may_grow, build: Box::new(build) }
    }
}

/// What one row group decodes for a [`VariantConversion`].
struct Needed {
    leaves: Vec<usize>,
    /// For each path, whether some values may be outside the path's typed leaf.
    has_remainders: Vec<bool>,
}

impl VariantConversion {
    fn new(
        options: &VariantOptions,
        scan: &Scan,
        projected: &Projected,
        stored_field: &dyn Fn(&ColumnPath) -> Result<Option<Field>>,
    ) -> Result<Self> {
        let metadata = scan.file.metadata();
        let mut whole = Vec::new();
        if options.whole && scan.target.is_none() {
            find_variants(metadata.schema().fields(), projected.leaves(), &mut whole);
        }
        let mut leaves = projected.leaves().to_vec();
        leaves.extend(whole.iter().cloned().flatten());
        let resolve = |leaves: &[usize]| {
            leaves.iter().copied().fold(Projection::new(), Projection::leaf).resolve(metadata)
        };
        let yielded = resolve(&leaves)?;
        let mut paths = Vec::new();
        let mut null_paths = Vec::new();
        for (position, wanted) in options.paths.iter().enumerate() {
            check_typed(wanted.field.data_type())
                .map_err(|error| error.in_column(wanted.field.name()))?;
            let Some(variant) = stored_field(&wanted.column)? else {
                null_paths.push((position, wanted.field.clone()));
                continue;
            };
            let path = BoundPath::new(wanted, &variant, metadata.schema())?;
            leaves.extend(path.typed_leaf);
            leaves.extend(path.remainder.columns.leaves());
            paths.push(path);
        }
        let mut conversion = Self {
            read: resolve(&leaves)?.with_missing_of(projected),
            fields: Fields::default(),
            yielded,
            whole,
            paths,
            null_paths,
        };
        conversion.fields = conversion.output_fields()?;
        Ok(conversion)
    }

    /// Finds the output types, and any type error, by converting columns of no rows.
    fn output_fields(&self) -> Result<Fields> {
        let mut fields = Vec::new();
        for field in self.yielded.fields().iter() {
            let stored = Column::try_nulls(field.data_type().clone(), 0)?;
            let empty = self.make_whole(field, stored, &|_| String::new())?;
            fields.push(field.retyped(empty.data_type().clone(), field.is_nullable()));
        }
        fields.extend(self.paths.iter().map(|path| path.field.clone()));
        for (position, field) in &self.null_paths {
            fields.insert(self.yielded.fields().len() + position, field.clone());
        }
        Ok(fields.into_iter().collect())
    }

    /// Builds the output columns from the `decoded` leaves, which `needed` lists and which have
    /// `rows` rows.
    fn apply(
        &self,
        needed: &Needed,
        decoded: &[LeafColumn],
        rows: usize,
        name_row: &dyn Fn(usize) -> String,
    ) -> Result<Vec<Column>> {
        debug_assert_eq!(decoded.len(), needed.leaves.len());
        let leaf = |index: usize| &decoded[needed.leaves.partition_point(|&leaf| leaf < index)];
        let build = |columns: &Projected| {
            assemble(columns.fields(), columns.leaves().iter().map(|&index| leaf(index).clone()))
        };
        let mut columns = Vec::with_capacity(self.fields.len());
        for (field, stored) in self.yielded.fields().iter().zip(build(&self.yielded)?) {
            columns.push(self.make_whole(field, stored, name_row)?);
        }
        for (path, &has_remainder) in self.paths.iter().zip(&needed.has_remainders) {
            let typed = path.typed_leaf.map(|index| path.typed(&leaf(index).column, name_row));
            let untyped = match has_remainder {
                true => Some(path.untyped(&build(&path.remainder.columns)?[0], name_row)?),
                false => None,
            };
            columns.push(match (typed.transpose()?, untyped) {
                (Some(typed), Some(untyped)) => fill_nulls(typed, untyped)?,
                (Some(only), None) | (None, Some(only)) => only,
                (None, None) => Column::try_nulls(path.field.data_type().clone(), rows)?,
            });
        }
        for (position, field) in &self.null_paths {
            let nulls = Column::try_nulls(field.data_type().clone(), rows)?;
            columns.insert(self.yielded.fields().len() + position, nulls);
        }
        Ok(columns)
    }

    fn make_whole(
        &self,
        field: &Field,
        column: Column,
        name_row: &dyn Fn(usize) -> String,
    ) -> Result<Column> {
        let replace = |inner: &Field, stored: &Column| {
            let is_wanted = is_variant(inner) && self.whole.contains(&inner.leaves());
            is_wanted.then(|| unshred(stored)).transpose()
        };
        Ok(column.replace_within(field, replace, name_row)?.unwrap_or(column))
    }
}

/// Returns `field` with each Variant reshredded like the Variant at the same path in `model`. For
/// each leaf of `field`, appends to `moved` the range of leaves that replace it in the result.
fn shredded_as(field: &Field, model: Option<&Field>, moved: &mut Vec<Range<usize>>) -> Field {
    let first = moved.last().map_or(0, |last| last.end);
    if let Some(model) = model.filter(|model| is_variant(field) && is_variant(model))
        && !field.data_type().is_alike(model.data_type())
    {
        moved.extend(field.leaves().map(|_| first..first + count_leaves(model)));
        return field.retyped(model.data_type().clone(), field.is_nullable());
    }
    let models = model.map_or(&[][..], |model| model.data_type().children());
    let children = match field.data_type() {
        DataType::Struct(members) => members_shredded_as(members, models, moved),
        DataType::List(item) | DataType::Map(item) => {
            vec![shredded_as(item, models.first(), moved)]
        }
        _ => {
            moved.push(first..first + 1);
            return field.clone();
        }
    };
    field.retyped(field.data_type().with_children(children), field.is_nullable())
}

fn members_shredded_as(
    members: &[Field],
    models: &[Field],
    moved: &mut Vec<Range<usize>>,
) -> Vec<Field> {
    let models = Fields::from_iter(models.iter().cloned());
    let pairs = members.iter().zip(models.matching(members));
    pairs
        .map(|(member, position)| shredded_as(member, position.map(|at| &models[at]), moved))
        .collect()
}

fn count_leaves(field: &Field) -> usize {
    field.data_type().children().iter().map(count_leaves).sum::<usize>().max(1)
}

/// Adds the leaves of each Variant whose metadata is among the `projected` leaves.
fn find_variants(fields: &[Field], projected: &[usize], found: &mut Vec<Range<usize>>) {
    for field in fields {
        let parts = field.data_type().children();
        let is_projected = |part: &Field| projected.binary_search(&part.leaves().start).is_ok();
        if !is_variant(field) {
            find_variants(parts, projected, found);
        } else if parts.iter().any(|part| part.name() == "metadata" && is_projected(part)) {
            found.push(field.leaves());
        }
    }
}

impl BoundPath {
    fn new(wanted: &PathColumn, variant: &Field, schema: &Schema) -> Result<Self> {
        let column = &wanted.column;
        let way = schema.fields_down_to(variant);
        let is_outside_lists =
            way.iter().all(|field| matches!(field.data_type(), DataType::Struct(_)));
        ensure!(is_outside_lists, Misuse, "{column} is not a Variant outside lists");
        let route = Route::new(variant, &wanted.path)?;
        Ok(Self {
            field: wanted.field.clone(),
            typed_leaf: route.typed_leaf().map(|typed| typed.leaves().start),
            remainder: Remainder::new(schema, variant, route)?,
        })
    }

    fn typed(&self, leaf: &Column, name_row: &dyn Fn(usize) -> String) -> Result<Column> {
        self.convert(leaf, |leaf| typed_as(leaf.clone(), self.field.data_type()), name_row)
    }

    fn untyped(&self, top: &Column, name_row: &dyn Fn(usize) -> String) -> Result<Column> {
        let find = |rows: &Column| self.remainder.route.untyped_as(rows, self.field.data_type());
        self.convert(self.remainder.variant_in(top)?, find, name_row)
    }

    /// Applies `change` to `column`, and names the row in any error.
    fn convert(
        &self,
        column: &Column,
        change: impl Fn(&Column) -> Result<Column>,
        name_row: &dyn Fn(usize) -> String,
    ) -> Result<Column> {
        let changed =
            column.replace_within(&self.field, |_, rows| change(rows).map(Some), name_row);
        changed?.ok_or_else(|| error!(Misuse, "the path gave no column"))
    }
}

/// Returns `typed`, with each null replaced by the same row of `untyped`.
fn fill_nulls(typed: Column, untyped: Column) -> Result<Column> {
    if untyped.null_count() == untyped.len() {
        return Ok(typed);
    }
    let len = typed.len();
    let source = |row| if typed.is_valid(row) { row } else { len + row };
    let sources = Vec::from_iter((0..len).map(|row| source(row) as u32));
    Column::concat(&[typed, untyped])?.taken(&sources)
}
