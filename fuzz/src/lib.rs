//! What the fuzz targets share.

use std::sync::LazyLock;

use marquetry::types::Bytes;
use marquetry::{Limits, ParquetFile};

/// A file of ours with every flat type, indexes and bloom filters.
pub static FILE: LazyLock<ParquetFile> = LazyLock::new(|| {
    ParquetFile::new(Bytes::from_static(include_bytes!(
        "../../testdata/released/flat-sparse.0.1.0-6-none-V1.parquet"
    )))
    .unwrap()
});

/// Tight, so that a large allocation or a long run is a finding.
pub fn limits() -> Limits {
    Limits::default().footer_bytes(1 << 20).page_bytes(1 << 20).batch_bytes(4 << 20)
}
