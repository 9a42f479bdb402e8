//! Holding the claimed order and partition prefix against the data.

use super::groups::{GroupReader, in_file};
use crate::sequence::Sequence;
use marquetry::column::{Column, Value};
use marquetry::error::Result;
use marquetry::metadata::{
    ColumnChunkMetaData, PARTITION_PREFIX_KEY, RowGroupMetaData, SortingColumn,
};
use marquetry::scan::ParquetFile;
use marquetry::statistics::Statistics;
use marquetry::write::RowKeys;

/// The sorting columns of `group` before the first that is inside a list, which has no order.
pub(super) fn checkable_order(
    file: &ParquetFile,
    group: RowGroupMetaData<'_>,
) -> Vec<SortingColumn> {
    let leaves = file.schema().columns();
    let is_flat = |key: &SortingColumn| leaves[key.column].max_repetition_level() == 0;
    group.sorting_columns().into_iter().take_while(is_flat).collect()
}

/// Reads `group` through `reader`, which has its sort keys, and its nested columns, and fails at the
/// first row that is out of order or has a malformed Variant.
pub(super) fn verify_rows(
    file: &ParquetFile,
    reader: &mut GroupReader<'_>,
    group: RowGroupMetaData<'_>,
) -> Result<()> {
    let order = checkable_order(file, group);
    let mut first_row = group.first_row();
    let mut sequence = Sequence::default();
    reader.read(group, |batch| {
        {
            verify_variants(&batch, first_row)
                .map_err(|error| error.in_row_group(group.index()))?;
            first_row += batch.len() as u64;
        }
        let keys = RowKeys::new(&batch, &order)?;
        let Some(found) = sequence.first_out_of_order(&keys)? else { return Ok(()) };
        let number = found.number;
        let value = keys.columns()[found.key].value(found.row);
        let path = file.schema().columns()[order[found.key].column].path();
        let fault =
            error!(Corrupt, "row {number}, which is {value}, is out of the declared sort order");
        Err(fault.in_row_group(group.index()).in_column(path))
    })
}

fn verify_variants(batch: &marquetry::Batch, first_row: u64) -> Result<()> {
    use marquetry::variant::{is_variant, verify};
    for (field, column) in batch.fields().iter().zip(batch.columns()) {
        let check = |inner: &_, values: &Column| {
            is_variant(inner).then(|| verify(values).map(|()| values.clone())).transpose()
        };
        column.replace_within(field, check, |row| format!("row {}", first_row + row as u64))?;
    }
    Ok(())
}

/// Fails unless the first [`partition_prefix_len`](marquetry::metadata::FileMetaData::partition_prefix_len)
/// sorting columns are constant within each row group. It reads only the row groups whose bounds
/// cannot prove that.
///
/// # Errors
///
/// `Corrupt` if one is not constant, or the prefix is not a count or is longer than the order.
/// `Unsupported` if one is inside a list. Otherwise as any read.
pub fn verify_prefix(file: &ParquetFile) -> Result<()> {
    let file = &file.in_stored_calendar();
    let len = file.metadata().partition_prefix_len().map_err(|error| in_file(file, error))?;
    let groups = || file.metadata().row_groups().filter(|group| group.num_rows() > 0);
    let keys = groups().flat_map(|group| group.sorting_columns().into_iter().take(len));
    let mut reader = GroupReader::new(file, keys.map(|key| key.column));
    for group in groups() {
        verify_group_prefix(&mut reader, group, len)
            .map_err(|error| in_file(file, error.in_row_group(group.index())))?;
    }
    Ok(())
}

fn verify_group_prefix(
    reader: &mut GroupReader<'_>,
    group: RowGroupMetaData<'_>,
    len: usize,
) -> Result<()> {
    let order = group.sorting_columns();
    ensure!(
        len <= order.len(),
        Corrupt,
        "{PARTITION_PREFIX_KEY} is {len}, but there are {} sorting columns",
        order.len()
    );
    for key in &order[..len] {
        verify_constant(reader, group, key)?;
    }
    Ok(())
}

fn verify_constant(
    reader: &mut GroupReader<'_>,
    group: RowGroupMetaData<'_>,
    key: &SortingColumn,
) -> Result<()> {
    let chunk = group.column(key.column)?;
    let statistics = Statistics::of_chunk(&chunk)?;
    if proves_constant(&statistics, &chunk) {
        return Ok(());
    }
    let mut sequence = Sequence::default();
    let mut first = None;
    reader.read(group, |batch| {
        let keys = RowKeys::new(&batch, std::slice::from_ref(key))?;
        let values = &keys.columns()[0];
        let first = first.get_or_insert_with(|| values.value(0).to_string());
        let Some(found) = sequence.first_change(&keys)? else { return Ok(()) };
        let other = values.value(found.row);
        let min = statistics.min_value().value(0);
        let max = statistics.max_value().value(0);
        let fault = error!(
            Corrupt,
            "{PARTITION_PREFIX_KEY} says that it is constant, but it holds both {first} and \
             {other} (min {min}, max {max})"
        );
        Err(fault.in_column(chunk.descriptor().path()))
    })
}

fn proves_constant(statistics: &Statistics, chunk: &ColumnChunkMetaData) -> bool {
    let is = |counts: &Column, count| matches!(counts.value(0), Value::UInt(n) if n == count);
    if is(statistics.null_count(), chunk.num_values()) {
        return true;
    }
    // Bounds leave out nulls and NaNs.
    is(statistics.null_count(), 0)
        && is(statistics.nan_count(), 0)
        && statistics.min_value().is_valid(0)
        && statistics.min_value() == statistics.max_value()
}
