//! What the planner may rely on: row counts, bounds and sort order. It answers some queries from
//! these alone, so whatever is in doubt is left out.

use std::sync::Arc;

use datafusion::arrow::compute::SortOptions;
use datafusion::arrow::datatypes::{FieldRef, Fields, Schema};
use datafusion::common::stats::Precision;
use datafusion::common::{ColumnStatistics, ScalarValue};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{LexOrdering, PhysicalSortExpr};
use marquetry::ParquetFile;
use marquetry::metadata::{FileMetaData, SortingColumn};

use marquetry::statistics::Statistics;
use marquetry_arrow::v59::to_arrow;

use crate::casts::{self, Coercion};
use crate::literals::Conversion;

/// What is known of a top-level leaf in each row group that has a value of it.
struct Leaf {
    nulls: u64,
    /// The least and the greatest value, each with whether it occurs.
    bounds: Option<Vec<[(ScalarValue, bool); 2]>>,
}

/// For a `field` of the table, in a file that has the fields `own`.
fn leaf(metadata: &FileMetaData, own: &Fields, field: &FieldRef) -> Option<Leaf> {
    let fields = metadata.schema().fields();
    let stored = match fields.positions(field.name()) {
        [] => return Some(Leaf { nulls: metadata.num_rows(), bounds: Some(Vec::new()) }),
        &[position] if !fields[position].data_type().is_nested() => &fields[position],
        _ => return None,
    };
    let read_as = casts::differing(field, own).unwrap_or(field.clone());
    let types = [read_as.data_type().clone(), field.data_type().clone()];
    let conversion = Conversion::new(stored.data_type(), &types)?;
    // Plans are shown and sent, and no query may need this key.
    if metadata.is_leaf_encrypted(stored.leaves().start) {
        return None;
    }
    let statistics = Statistics::of_row_groups(metadata, stored).ok()?;
    let nulls = statistics.null_count().values::<u64>().ok()?;
    let bound = |group: usize, values: &marquetry::Column, is_exact: &marquetry::Column| {
        let value = to_arrow(&values.slice(group..group + 1).ok()?, read_as.data_type()).ok()?;
        let value = ScalarValue::try_from_array(&value, 0).ok().filter(|value| !value.is_null())?;
        let value = value.cast_to(field.data_type()).ok()?;
        Some((value, is_exact.iter().ok()?.nth(group)? == Some(true)))
    };
    let groups = metadata.row_groups().filter(|group| nulls[group.index()] < group.num_rows());
    let bounds = groups.map(|group| {
        let min = bound(group.index(), statistics.min_value(), statistics.is_min_exact())?;
        Some([min, bound(group.index(), statistics.max_value(), statistics.is_max_exact())?])
    });
    // The bounds of floats leave out NaN, which the engine counts as a value. Rounding makes ties,
    // among which a later key of the file's order would no longer hold.
    let bounds =
        (conversion.keeps_values() && !conversion.has_floats()).then(|| bounds.collect()).flatten();
    Some(Leaf { nulls: nulls.iter().fold(0, |sum, &nulls| nulls.saturating_add(sum)), bounds })
}

pub fn of_file(
    file: &ParquetFile,
    schema: &Schema,
    coercion: &Coercion,
) -> datafusion::common::Statistics {
    let metadata = file.metadata();
    let own = coercion.fields_of(file, schema.fields(), None);
    let column = |field: &FieldRef| {
        let Leaf { nulls, bounds } = leaf(metadata, &own, field)?;
        let extreme = |end: usize| {
            let ends = bounds.iter().flatten().map(|bounds| &bounds[end]);
            match ends.reduce(|a, b| if (a.0 < b.0) == (end == 0) { a } else { b }).cloned() {
                Some((value, true)) => Precision::Exact(value),
                Some((value, false)) => Precision::Inexact(value),
                None => Precision::Absent,
            }
        };
        let column =
            ColumnStatistics::new_unknown().with_null_count(Precision::Exact(nulls as usize));
        Some(column.with_min_value(extreme(0)).with_max_value(extreme(1)))
    };
    let mut statistics = datafusion::common::Statistics {
        num_rows: Precision::Exact(metadata.num_rows() as usize),
        total_byte_size: Precision::Absent,
        column_statistics: schema
            .fields()
            .iter()
            .map(|field| column(field).unwrap_or_default())
            .collect(),
    };
    for (column, field) in statistics.column_statistics.iter_mut().zip(schema.fields()) {
        column.byte_size = Precision::Inexact(byte_size(metadata, field));
    }
    statistics
}

/// Sets the size of a table's `statistics` to that of the `columns` that a scan reads. If one is a
/// string, the engine takes the table's size for the scan's, and chooses the sides of joins by it.
pub fn set_size_of_scan(statistics: &mut datafusion::common::Statistics, columns: &[usize]) {
    // What a join's hash table takes for each row, however narrow.
    const LEAST_ROW_BYTES: usize = 20;
    let sizes = columns
        .iter()
        .filter_map(|&column| statistics.column_statistics.get(column)?.byte_size.get_value());
    let size = sizes.fold(0, |sum: usize, size| sum.saturating_add(*size));
    statistics.total_byte_size =
        statistics.num_rows.map(|rows| size.max(rows.saturating_mul(LEAST_ROW_BYTES))).to_inexact();
    // The engine would size the output of a semi join by these, with no least width.
    for column in &mut statistics.column_statistics {
        column.byte_size = Precision::Absent;
    }
}

fn byte_size(metadata: &FileMetaData, field: &FieldRef) -> usize {
    if let Some(width) = field.data_type().primitive_width() {
        return width.saturating_mul(metadata.num_rows() as usize);
    }
    let fields = metadata.schema().fields();
    let leaves =
        fields.positions(field.name()).iter().flat_map(|&position| fields[position].leaves());
    let leaves = leaves.filter(|&leaf| !metadata.is_leaf_encrypted(leaf));
    let chunks =
        leaves.flat_map(|leaf| metadata.row_groups().flat_map(move |group| group.column(leaf)));
    chunks.fold(0, |sum, chunk| sum.saturating_add(chunk.uncompressed_size() as usize))
}

/// The order of the whole file. A footer declares one only within each row group, so the bounds
/// have to show that the row groups follow one another.
pub fn ordering(file: &ParquetFile, schema: &Schema, coercion: &Coercion) -> Option<LexOrdering> {
    let metadata = file.metadata();
    let declared = metadata.row_groups().next()?.sorting_columns();
    if declared.is_empty() || metadata.row_groups().any(|group| group.sorting_columns() != declared)
    {
        return None;
    }
    let own = coercion.fields_of(file, schema.fields(), None);
    let key = |sorting: &SortingColumn| {
        let path = metadata.schema().columns().get(sorting.column)?.path();
        let (index, field) = schema.fields().find(path.names().next()?)?;
        let bounds = leaf(metadata, &own, field).filter(|leaf| leaf.nulls == 0)?.bounds?;
        let options =
            SortOptions { descending: sorting.descending, nulls_first: sorting.nulls_first };
        Some((PhysicalSortExpr::new(Arc::new(Column::new(field.name(), index)), options), bounds))
    };
    // The seams between row groups that earlier keys have left tied.
    let mut keys = Vec::new();
    let mut ties =
        Vec::from_iter(1..metadata.row_groups().filter(|group| group.num_rows() > 0).count());
    for (key, bounds) in declared.iter().map_while(key) {
        let sides = |seam: usize| match key.options.descending {
            false => (&bounds[seam - 1][1].0, &bounds[seam][0].0),
            true => (&bounds[seam][1].0, &bounds[seam - 1][0].0),
        };
        if ties.iter().map(|&seam| sides(seam)).any(|(lesser, greater)| lesser > greater) {
            break;
        }
        ties.retain(|&seam| sides(seam).0 == sides(seam).1);
        keys.push(key);
    }
    LexOrdering::new(keys)
}
