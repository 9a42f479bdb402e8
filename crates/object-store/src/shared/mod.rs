mod sink;
mod source;

pub use sink::ObjectSink;
pub use source::ObjectSource;

use super::object_store;
