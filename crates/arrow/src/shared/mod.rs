mod from_arrays;
mod from_types;
mod reader;
mod stored_schema;
mod to_arrays;
mod to_types;
#[allow(unsafe_code, reason = "it only skips checks that a `Column` has already passed")]
mod unchecked;
mod writer;

pub use from_arrays::from_arrow;
pub use reader::{ArrowReader, Converter, ReadOptions, Strings, statistics_to_arrow};
pub use to_arrays::to_arrow;
pub use writer::{ArrowWriter, WriteConverter};

use marquetry::Error;
use marquetry::error::ErrorKind;

use super::{arrow_array, arrow_buffer, arrow_cast, arrow_ipc, arrow_schema};

const FIELD_ID_KEY: &str = "PARQUET:field_id";
const EXTENSION_KEY: &str = "ARROW:extension:name";

/// Arrow cannot hold what the file does, or the reverse.
fn unfit(error: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Unsupported, error)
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
