//! The table of known bugs in particular writers.
//!
//! The table lists only bugs that cannot be detected from the file's contents. A bug that can be
//! detected is tolerated from any writer, and needs no entry here.

/// A piece of metadata that is ignored because the file's writer is known to get it wrong.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fault {
    /// The min/max of decimals that are stored as byte arrays.
    DecimalBounds,
    /// The offset index, and therefore the column index too.
    OffsetIndex,
    /// The column index's max values for strings and binary values.
    PageMaxima,
    /// The `unencoded_byte_array_data_bytes` of DELTA_BYTE_ARRAY values.
    DeltaValueBytes,
    /// The order of a dictionary that the Arrow schema calls ordered.
    DictionaryOrder,
    /// Like `DictionaryOrder`, but only for types other than BYTE_ARRAY.
    FixedWidthDictionaryOrder,
}

/// Each bug, with the prefix of `created_by` that identifies the writer.
const KNOWN: [(&str, Fault); 8] = [
    // These writers truncate a long max without rounding it up.
    ("github.com/segmentio/parquet-go", Fault::PageMaxima),
    ("github.com/parquet-go/parquet-go", Fault::PageMaxima),
    // This writer compared decimals as unsigned bytes. Its successor is "parquet-cpp-arrow".
    ("parquet-cpp version", Fault::DecimalBounds),
    // This writer does not count the prefixes that values share.
    ("parquet-cpp-arrow", Fault::DeltaValueBytes),
    // These writers rebuild a dictionary in the order in which values first appear.
    ("parquet-cpp-arrow", Fault::FixedWidthDictionaryOrder),
    ("parquet-rs", Fault::DictionaryOrder),
    ("datafusion", Fault::DictionaryOrder),
    // xitongsys/parquet-go counts a list's values as rows, which a jump to a page cannot detect.
    ("parquet-go version latest", Fault::OffsetIndex),
];

pub(super) fn is_known_for(created_by: &[u8], fault: Fault) -> bool {
    KNOWN.iter().any(|&(name, known)| known == fault && created_by.starts_with(name.as_bytes()))
}
