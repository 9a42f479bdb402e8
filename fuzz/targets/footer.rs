//! A footer, and everything in it that is parsed only when it is asked for.
#![no_main]

use marquetry::ParquetFile;
use marquetry::metadata::FileMetaData;
use marquetry::statistics::Statistics;
use marquetry::types::Bytes;
use marquetry_jobs::merge::Rewrite;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(footer) = FileMetaData::parse(bytes.to_vec().into(), marquetry_fuzz::limits()) else {
        return;
    };
    _ = (footer.schema().to_string(), footer.partition_prefix_len(), footer.access_plan().count());
    // Joining parses the footer's Arrow schema and JSON.
    if let Ok(file) = ParquetFile::with_metadata(Bytes::new(), footer.clone()) {
        _ = Rewrite::new(vec![file.clone(), file]);
    }
    for field in footer.schema().fields().iter() {
        _ = Statistics::of_row_groups(&footer, field).map(|statistics| format!("{statistics:?}"));
    }
    for group in footer.row_groups() {
        group.sorting_columns();
        for chunk in group.columns().flatten() {
            _ = (
                chunk.byte_range(),
                chunk.bloom_filter_range(),
                chunk.column_index_range(),
                chunk.bounding_box(),
            );
        }
    }
});
