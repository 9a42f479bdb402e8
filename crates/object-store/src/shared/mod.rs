mod error;
mod sink;
mod source;
mod tables;

pub use error::to_io_error;
pub use sink::ObjectSink;
pub use source::ObjectSource;
pub use tables::table_above;

use super::object_store;
