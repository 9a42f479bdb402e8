mod exact;
mod from_arrays;
mod from_types;
mod reader;
mod stored_schema;
mod to_arrays;
mod to_types;
#[allow(unsafe_code, reason = "it only skips checks that a `Column` has already passed")]
mod unchecked;
mod units;
mod writer;

pub use from_arrays::from_arrow;
pub use reader::{ArrowReader, Converter, ReadOptions, statistics_to_arrow};
pub use to_arrays::to_arrow;
pub use to_types::Strings;
pub use writer::{ArrowWriter, WriteConverter};

use marquetry::Error;
use marquetry::error::ErrorKind;

use super::{arrow_array, arrow_buffer, arrow_cast, arrow_ipc, arrow_schema};

const FIELD_ID_KEY: &str = "PARQUET:field_id";
const EXTENSION_KEY: &str = "ARROW:extension:name";
const EXTENSION_METADATA_KEY: &str = "ARROW:extension:metadata";

/// Arrow cannot hold what the file does, or the reverse.
fn unfit(error: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Unsupported, error)
}

/// `error`, as having happened in the field called `name`.
fn within(name: &str, error: &Error) -> Error {
    let named = Error::new(error.kind(), format_args!("{name}: {error:#}"));
    match error.remedy() {
        Some(remedy) => named.with_remedy(remedy),
        None => named,
    }
}

/// What `keys` become once a dictionary has only the entries that are `kept`. The others become 0.
fn keys_among(kept: &marquetry::types::Bitmap, keys: impl Iterator<Item = usize>) -> Vec<u32> {
    let mut new_keys = vec![0; kept.len()];
    for (new, old) in kept.ones().enumerate() {
        new_keys[old] = new as u32;
    }
    keys.map(|key| new_keys[key]).collect()
}

/// A cast that fails where a value does not fit, instead of making it null.
fn cast(
    array: &dyn arrow_array::Array,
    target: &arrow_schema::DataType,
) -> marquetry::Result<arrow_array::ArrayRef> {
    arrow_cast::cast_with_options(
        array,
        target,
        &arrow_cast::CastOptions { safe: false, ..Default::default() },
    )
    .map_err(unfit)
}
