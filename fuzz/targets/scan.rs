//! A whole file: read in each layout, read in part, filtered, and verified.
#![no_main]

use marquetry::column::Layout;
use marquetry::scan::Scan;
use marquetry::selection::RowSelection;
use marquetry::types::Bytes;
use marquetry::{Column, OpenOptions, col};

/// A few bytes can hold billions of rows, which take time without being a fault.
const MOST_ROWS: u64 = 5000;

fn read(scan: Scan) {
    let scan = scan.threads(1).batch_size(50).limit(MOST_ROWS);
    for batch in scan.batches().into_iter().flatten().flatten() {
        for column in batch.into_columns() {
            // What the checked constructor demands is what Arrow is promised.
            let (data_type, len) = (column.data_type().clone(), column.len());
            let (validity, data) = column.into_parts();
            Column::new(data_type, len, validity, data).unwrap();
        }
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let options = OpenOptions::default().limits(marquetry_fuzz::limits()).verify_checksums(false);
    let Ok(file) = options.open_source(Bytes::copy_from_slice(bytes)) else {
        return;
    };
    read(file.scan().layout([Layout::Views, Layout::Offsets, Layout::Dictionary][bytes.len() % 3]));
    let rows = (0..file.metadata().num_rows().min(MOST_ROWS)).step_by(1 + bytes.len() % 41);
    read(
        file.scan()
            .morsel_rows(30)
            .selection(RowSelection::from_ranges(rows.map(|row| row..row + 1))),
    );
    if file.metadata().num_rows() <= MOST_ROWS {
        for leaf in file.schema().columns().iter().take(2) {
            read(file.scan().filter(col(leaf.path()).is_null().or(col(leaf.path()).eq("1"))));
        }
        marquetry_jobs::inspect::verify(&file, |_| {});
    }
});
