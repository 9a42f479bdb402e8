//! Reading a file as the types that its table was declared with.

use std::sync::Arc;

use datafusion::arrow::array::timezone::Tz;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, TimeUnit};
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Result, config_datafusion_err, config_err, exec_err};
use datafusion::config::ParquetOptions;
use datafusion::physical_expr::expressions::{CastExpr, Column};
use marquetry::ParquetFile;
use marquetry::schema::{self, DataType as Stored};

use crate::{Expr, schemas};

/// How a table's types may differ from those of its files.
#[derive(Debug, Clone, Default)]
pub struct Coercion {
    /// Whether a file's columns are cast to the table's types, where those differ.
    pub casts: bool,
    /// The zone that INT96 timestamps are labelled with.
    pub int96_zone: Option<Arc<str>>,
}

/// The unit that `options` ask INT96 timestamps to be inferred in.
pub fn int96_unit(options: &ParquetOptions) -> Result<Option<TimeUnit>> {
    let Some(unit) = &options.coerce_int96 else { return Ok(None) };
    Ok(Some(match &*unit.to_lowercase() {
        "ns" => TimeUnit::Nanosecond,
        "us" => TimeUnit::Microsecond,
        "ms" => TimeUnit::Millisecond,
        "s" => TimeUnit::Second,
        _ => return config_err!("coerce_int96 is {unit:?}, not ns, us, ms or s"),
    }))
}

impl Coercion {
    pub fn new(options: &ParquetOptions, casts: bool) -> Result<Self> {
        let zone = options.coerce_int96_tz.as_deref().filter(|_| options.coerce_int96.is_some());
        let checked = zone.map(str::parse::<Tz>).transpose();
        checked.map_err(|error| config_datafusion_err!("coerce_int96_tz: {error}"))?;
        Ok(Self { casts, int96_zone: zone.map(Arc::from) })
    }

    /// The fields of `file`. An INT96 timestamp has the unit that `table` has for it, or else `unit`:
    /// a cast from nanoseconds would come too late for a date that they cannot hold.
    pub fn fields_of(&self, file: &ParquetFile, table: &Fields, unit: Option<TimeUnit>) -> Fields {
        let own = schemas::of_file(file);
        if !file.schema().columns().iter().any(|leaf| is_wide_timestamp(leaf.data_type())) {
            return own;
        }
        let adapt = |(own, stored): (&FieldRef, _)| {
            self.adapt(
                own,
                stored,
                table.find(own.name()).map(|(_, field)| field.data_type()),
                unit,
            )
        };
        own.iter().zip(file.schema().fields().iter()).map(adapt).collect()
    }

    fn adapt(
        &self,
        own: &FieldRef,
        stored: &schema::Field,
        declared: Option<&DataType>,
        unit: Option<TimeUnit>,
    ) -> FieldRef {
        if let DataType::Timestamp(own_unit, own_zone) = own.data_type()
            && is_wide_timestamp(stored.data_type())
        {
            let unit = match declared {
                Some(DataType::Timestamp(unit, _)) => *unit,
                Some(DataType::Date32 | DataType::Date64) => TimeUnit::Millisecond,
                _ => unit.unwrap_or(*own_unit),
            };
            let zone = own_zone.clone().or(self.int96_zone.clone());
            return Arc::new(Field::clone(own).with_data_type(DataType::Timestamp(unit, zone)));
        }
        let is_struct = matches!(own.data_type(), DataType::Struct(_));
        let mut stored = stored.data_type().children().iter();
        let declared = declared.map_or(&[][..], schemas::children);
        Arc::new(schemas::map_children(own, |child| {
            let Some(stored) = stored.next() else { return child.clone() };
            let declared = declared.iter().find(|field| !is_struct || field.name() == child.name());
            self.adapt(child, stored, declared.map(|field| field.data_type()), unit)
        }))
    }

    /// Fails if `file` does not fit `table`, and may not be cast to it.
    pub fn casts_for(&self, file: &ParquetFile, table: &Schema) -> marquetry::Result<Casts> {
        let own = self.fields_of(file, table.fields(), None);
        if !self.casts {
            // The file may have come after the table's schema was settled.
            schemas::merge(table.fields(), &own)?;
        }
        Ok(Casts::new(table, &own))
    }
}

/// Whether it is INT96 or another timestamp of twelve bytes, which Arrow has no type for.
pub fn is_wide_timestamp(stored: &Stored) -> bool {
    matches!(stored, Stored::Int96 | Stored::WideTimestamp { .. })
}

/// The columns of one file that have to be read as they are, and then cast.
pub struct Casts {
    /// The table's schema, with the file's types for those columns.
    pub read_as: Schema,
    /// Those columns, as the table has them.
    wanted: Fields,
    /// The columns with a struct that has none of the table's members, and would be all nulls.
    unrelated: Fields,
}

impl Casts {
    fn new(table: &Schema, file: &Fields) -> Self {
        let mut read_as = Vec::new();
        let mut wanted = Vec::new();
        for field in table.fields() {
            match differing(field, file) {
                Some(own) => {
                    read_as.push(own);
                    wanted.push(field.clone());
                }
                None => read_as.push(field.clone()),
            }
        }
        let is_unrelated = |field: &&FieldRef| {
            file.find(field.name()).is_some_and(|(_, own)| has_unrelated_struct(field, own))
        };
        let unrelated = table.fields().iter().filter(is_unrelated).cloned().collect();
        Self { read_as: Schema::new(read_as), wanted: wanted.into(), unrelated }
    }

    /// `expr`, for columns of [`Self::read_as`].
    pub fn apply(&self, expr: &Expr) -> Result<Expr> {
        let cast = |expr: Expr| {
            let column = expr.downcast_ref::<Column>();
            if let Some((_, field)) = column.and_then(|column| self.unrelated.find(column.name())) {
                return exec_err!(
                    "Cannot cast column '{}' to {}: a file's struct has none of those members",
                    field.name(),
                    field.data_type()
                );
            }
            Ok(match column.and_then(|column| self.wanted.find(column.name())) {
                Some((_, field)) => {
                    let cast = CastExpr::new(expr, field.data_type().clone(), None);
                    Transformed::yes(Arc::new(cast) as Expr)
                }
                None => Transformed::no(expr),
            })
        };
        expr.clone().transform_up(cast).data()
    }
}

fn has_unrelated_struct(declared: &FieldRef, own: &FieldRef) -> bool {
    use DataType::*;
    match (declared.data_type(), own.data_type()) {
        // Each file may shred a Variant in its own way.
        (Struct(members), Struct(own)) if !schemas::has_variant(declared) => {
            let shared =
                members.iter().filter_map(|member| Some((member, own.find(member.name())?.1)));
            let mut shared = shared.peekable();
            shared.peek().is_none() || shared.any(|(member, own)| has_unrelated_struct(member, own))
        }
        (List(item) | LargeList(item), List(own) | LargeList(own)) => {
            has_unrelated_struct(item, own)
        }
        _ => false,
    }
}

/// The file's field for one of the table's, if it cannot be read as that.
pub fn differing(field: &FieldRef, file: &Fields) -> Option<FieldRef> {
    let (_, own) = file.find(field.name())?;
    schemas::merge_field(field, own).is_err().then(|| schemas::with_views(own))
}
