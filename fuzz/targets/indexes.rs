//! Both page indexes, of the column that the first byte chooses.
#![no_main]

use marquetry::indexes::{ColumnIndex, OffsetIndex};
use marquetry_fuzz::FILE;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [leaf, index @ ..] = bytes else { return };
    let Ok(chunk) = FILE.metadata().row_group(0).unwrap().column((*leaf).into()) else { return };
    _ = ColumnIndex::parse(&chunk, index).map(|index| format!("{:?}", index.statistics()));
    if let Ok(index) = OffsetIndex::parse(&chunk, index) {
        assert!(index.pages().array_windows().all(|[a, b]| a.rows().end == b.rows().start));
    }
});
