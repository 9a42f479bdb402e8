//! What particular writers are known to get wrong, where the file alone cannot show it. Faults that
//! a file does show are tolerated from any writer, and need no entry here.

/// A claim that is set aside because of who made it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fault {
    /// The bounds of decimals that are stored as bytes.
    DecimalBounds,
    /// The offset index, and with it the column index.
    OffsetIndex,
    /// The column index's upper bounds of strings and bytes.
    PageMaxima,
    /// The total length of values that are DELTA_BYTE_ARRAY.
    DeltaValueBytes,
    /// The order of a dictionary that the Arrow schema calls ordered.
    DictionaryOrder,
    /// The same, but not for byte arrays.
    FixedWidthDictionaryOrder,
}

/// How each writer's `created_by` starts.
const KNOWN: [(&str, Fault); 8] = [
    // These cut a long maximum short without rounding it up.
    ("github.com/segmentio/parquet-go", Fault::PageMaxima),
    ("github.com/parquet-go/parquet-go", Fault::PageMaxima),
    // It compared them as unsigned bytes. Its successor is "parquet-cpp-arrow".
    ("parquet-cpp version", Fault::DecimalBounds),
    // It leaves out the prefixes that values share.
    ("parquet-cpp-arrow", Fault::DeltaValueBytes),
    // These build a dictionary anew, in the order in which values first appear.
    ("parquet-cpp-arrow", Fault::FixedWidthDictionaryOrder),
    ("parquet-rs", Fault::DictionaryOrder),
    ("datafusion", Fault::DictionaryOrder),
    // xitongsys/parquet-go counts a list's values as rows, which a jump to a page cannot detect.
    ("parquet-go version latest", Fault::OffsetIndex),
];

pub(super) fn is_known_for(created_by: &[u8], fault: Fault) -> bool {
    KNOWN.iter().any(|&(name, known)| known == fault && created_by.starts_with(name.as_bytes()))
}
