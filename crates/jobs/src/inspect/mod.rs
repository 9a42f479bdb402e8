//! Looking inside a file: [`inspect`] reports what its footer and indexes say, and [`verify`] holds
//! all of that against the data.
//!
//! ```
//! use marquetry::ParquetFile;
//! use marquetry_jobs::inspect;
//!
//! let file = ParquetFile::open("../../testdata/trips.parquet")?;
//! assert_eq!(inspect::inspect(&file, None)?.row_groups[0].columns[0].bounds.max.as_deref(), Some("8"));
//! assert!(inspect::verify(&file, |_rows| {}).is_empty());
//! # Ok::<(), marquetry::Error>(())
//! ```

mod groups;
mod order;
mod report;

pub use order::verify_prefix;
pub use report::{
    BoundsReport, ColumnReport, GeometryReport, PageReport, Report, RowGroupReport, inspect,
};

use groups::{GroupReader, in_file};
use marquetry::error::Error;
use marquetry::scan::ParquetFile;

/// Decodes everything, and returns the first fault of each chunk and row group: damaged pages,
/// decimals beyond their precision, Variants that break the rules of shredding, and counts, sizes, statistics, boxes, indexes, bloom filters or orders
/// that the data contradicts. Statistics that the format tells readers to ignore are not faults.
/// `progress` hears of the rows checked.
///
/// It runs on the calling thread, and decodes nested columns and sort keys twice.
pub fn verify(file: &ParquetFile, mut progress: impl FnMut(u64)) -> Vec<Error> {
    let file = &file.in_stored_calendar();
    let mut faults = Vec::from_iter(file.verify_row_count().err());
    let mut reader = GroupReader::new(file, leaves_to_assemble(file));
    for group in file.metadata().row_groups() {
        let before = faults.len();
        for chunk in group.columns() {
            faults.extend(chunk.and_then(|chunk| file.verify_chunk(&chunk)).err());
        }
        if faults.len() == before {
            faults.extend(order::verify_rows(file, &mut reader, group).err());
        }
        progress(group.num_rows());
    }
    if faults.is_empty() {
        faults.extend(verify_prefix(file).err());
    }
    faults.into_iter().map(|fault| in_file(file, fault)).collect()
}

/// The leaves that have to agree with others: sort keys, and those of nested columns, which are
/// checked by being built.
fn leaves_to_assemble(file: &ParquetFile) -> impl Iterator<Item = usize> {
    let nested = file.schema().fields().iter().filter(|field| field.data_type().is_nested());
    let keys = file.metadata().row_groups().flat_map(|group| order::checkable_order(file, group));
    nested.flat_map(|field| field.leaves()).chain(keys.map(|key| key.column))
}
