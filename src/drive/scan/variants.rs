//! What a scan makes of Variants once they are decoded: whole values, and paths as columns.

use std::collections::BTreeSet;
use std::ops::Range;

use super::Scan;
use super::builder::PathColumn;
use super::view::SchemaView;
use crate::base::error::Result;
use crate::format::variant::{Route, VariantPath, check_typed, is_variant, unshred};
use crate::model::column::{Batch, Column};
use crate::model::schema::{ColumnPath, DataType, Field, Fields, Schema};
use crate::skip::projection::{Projected, Projection, cheapest_leaf};

impl Scan {
    /// Yields each Variant as a struct of `metadata` and `value`, however the file shredded it.
    /// [`variant::values`](crate::variant::values) then gives its rows. Each is checked, and one that
    /// is malformed fails the scan by its row's number. Default: they come as they are stored.
    ///
    /// A projection that leaves out a Variant's `metadata` gets its other leaves as they are stored.
    /// The scan cannot have a [target](Self::read_as).
    pub fn whole_variants(self, whole_variants: bool) -> Self {
        Self { whole_variants, ..self }
    }

    /// Adds a column called `name`, after the projected ones, with what lies at `path` in the Variant
    /// `column`. It is null where that is missing, or is not a value of `data_type`. Integers and
    /// decimals are one class, so 5.0 is an `Int8` and 300 is not.
    ///
    /// It reads only the leaves that the path needs, so leave `column` out of the
    /// [projection](Self::columns). The scan cannot have a [target](Self::read_as).
    pub fn variant_path(
        mut self,
        name: &str,
        column: impl Into<ColumnPath>,
        path: VariantPath,
        data_type: DataType,
    ) -> Self {
        let field = Field::new(name, data_type, true);
        self.path_columns.push(PathColumn { field, column: column.into(), path });
        self
    }

    /// Whether it has [`Self::whole_variants`] or a [`Self::variant_path`].
    pub fn converts_variants(&self) -> bool {
        self.whole_variants || !self.path_columns.is_empty()
    }
}

/// Takes batches of [`Self::read`] and row numbers, and gives those of [`Self::fields`].
pub(super) struct VariantConversion {
    pub(super) read: Projected,
    pub(super) fields: Fields,
    projected: Fields,
    /// The leaves of each Variant that is to be whole.
    whole: Vec<Range<usize>>,
    paths: Vec<BoundPath>,
    keeps_row_numbers: bool,
}

struct BoundPath {
    /// The names that lead to the Variant.
    names: Vec<String>,
    route: Route,
    field: Field,
}

impl VariantConversion {
    /// `None` if `scan` asks for none. Otherwise it is made to number its rows, for errors to name.
    pub(super) fn of(
        scan: &mut Scan,
        view: &SchemaView,
        projected: &Projected,
    ) -> Result<Option<Self>> {
        check_target(scan, view, projected)?;
        if !scan.converts_variants() {
            return Ok(None);
        }
        let conversion = Self::new(scan, projected)?;
        scan.row_numbers.get_or_insert_default();
        Ok(Some(conversion))
    }

    fn new(scan: &Scan, projected: &Projected) -> Result<Self> {
        ensure!(
            scan.target.is_none(),
            Unsupported,
            "a scan with a target gives its Variants only as they are stored"
        );
        let metadata = scan.file.metadata();
        let mut whole = Vec::new();
        if scan.whole_variants {
            find_variants(metadata.schema().fields(), projected.leaves(), &mut whole);
        }
        let mut leaves = projected.leaves().to_vec();
        leaves.extend(whole.iter().cloned().flatten());
        let resolve = |leaves: &[usize]| {
            leaves.iter().copied().fold(Projection::new(), Projection::leaf).resolve(metadata)
        };
        let yielded = resolve(&leaves)?;
        let mut paths = Vec::new();
        for wanted in &scan.path_columns {
            let path = BoundPath::new(wanted, metadata.schema())?;
            let typed = path.route.typed_leaf().into_iter().flat_map(Field::leaves);
            let mut needed = Vec::from_iter(typed.chain(path.route.untyped_leaves.iter().copied()));
            if needed.is_empty() {
                needed
                    .push(cheapest_leaf(metadata.schema().field(&wanted.column)?, Some(metadata))?);
            }
            leaves.extend(needed);
            paths.push(path);
        }
        let mut conversion = Self {
            read: resolve(&leaves)?.with_missing_of(projected),
            fields: Fields::default(),
            projected: yielded.fields().clone(),
            whole,
            paths,
            keeps_row_numbers: scan.row_numbers.is_some(),
        };
        conversion.fields = conversion.output_fields(scan)?;
        Ok(conversion)
    }

    /// A column of no rows shows what each type becomes, and whether it can.
    fn output_fields(&self, scan: &Scan) -> Result<Fields> {
        let mut fields = Vec::new();
        for field in self.projected.iter() {
            let empty =
                self.make_whole(field, Column::try_nulls(field.data_type().clone(), 0)?, &[])?;
            fields.push(field.retyped(empty.data_type().clone(), field.is_nullable()));
        }
        fields.extend(self.paths.iter().map(|path| path.field.clone()));
        fields
            .extend(scan.row_numbers.clone().map(|name| Field::new(name, DataType::UInt64, false)));
        Ok(fields.into_iter().collect())
    }

    pub(super) fn apply(&self, batch: &Batch) -> Result<Batch> {
        let Some((numbers, read)) = batch.columns().split_last() else { return Ok(batch.clone()) };
        let rows = numbers.values()?;
        let read = Batch::from_parts(self.read.fields().clone(), read.to_vec(), batch.len());
        let mut columns = Vec::with_capacity(self.fields.len());
        for (field, column) in self.projected.iter().zip(read.clip(&self.projected)?.into_columns())
        {
            columns.push(self.make_whole(field, column, rows)?);
        }
        for path in &self.paths {
            columns.push(path.extract(&read, rows)?);
        }
        columns.extend(self.keeps_row_numbers.then(|| numbers.clone()));
        Ok(Batch::from_parts(self.fields.clone(), columns, batch.len()))
    }

    fn make_whole(&self, field: &Field, column: Column, rows: &[u64]) -> Result<Column> {
        let replace = |inner: &Field, stored: &Column| {
            let is_wanted = is_variant(inner) && self.whole.contains(&inner.leaves());
            is_wanted.then(|| unshred(stored)).transpose()
        };
        let whole = column.replace_within(field, replace, |row| format!("row {}", rows[row]))?;
        Ok(whole.unwrap_or(column))
    }
}

/// A target takes leaves by name, and would leave out whatever the file shreds and it does not.
fn check_target(scan: &Scan, view: &SchemaView, projected: &Projected) -> Result<()> {
    let Some(target) = scan.target() else { return Ok(()) };
    let all = Vec::from_iter(0..target.schema().columns().len());
    let mut wanted = Vec::new();
    find_variants(target.schema().fields(), &all, &mut wanted);
    let sources =
        BTreeSet::from_iter(wanted.into_iter().flatten().filter_map(|leaf| view.source(leaf)));
    let mut stored = Vec::new();
    find_variants(scan.file.schema().fields(), projected.leaves(), &mut stored);
    let taken = stored.into_iter().filter(|leaves| sources.range(leaves.clone()).next().is_some());
    if let Some(lost) = taken.flatten().find(|leaf| !sources.contains(leaf)) {
        let path = scan.file.schema().columns()[lost].path();
        bail!(Unsupported, "the target's Variant has no place for what is shredded into {path}");
    }
    Ok(())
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
    fn new(wanted: &PathColumn, schema: &Schema) -> Result<Self> {
        let column = &wanted.column;
        check_typed(wanted.field.data_type())
            .map_err(|error| error.in_column(wanted.field.name()))?;
        let variant = schema.field(column)?;
        let way = schema.fields_down_to(variant);
        let is_outside_lists =
            way.iter().all(|field| matches!(field.data_type(), DataType::Struct(_)));
        ensure!(is_outside_lists, Misuse, "{column} is not a Variant outside lists");
        Ok(Self {
            names: way.iter().map(|field| field.name().to_owned()).collect(),
            route: Route::new(variant, &wanted.path)?,
            field: wanted.field.clone(),
        })
    }

    fn extract(&self, read: &Batch, rows: &[u64]) -> Result<Column> {
        let top = read.column(&self.names[0])?;
        let variant = self.names[1..].iter().try_fold(top, |above, name| above.field(name))?;
        let extract = |_: &Field, variant: &Column| {
            self.route.extract(variant, self.field.data_type()).map(Some)
        };
        let found =
            variant.replace_within(&self.field, extract, |row| format!("row {}", rows[row]))?;
        found.ok_or_else(|| error!(Misuse, "the path gave no column"))
    }
}
