//! Reading a file as a schema other than its own: that of a table whose columns have been renamed,
//! moved, added, dropped or widened since the file was written.

mod convert;
mod mapping;
mod target;

pub(crate) use convert::Conversion;
pub(crate) use mapping::Mapping;
pub use target::Target;
