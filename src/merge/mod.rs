//! Making one file from others: [`Merge`] for sorted files, [`Rewrite`] to encode afresh and
//! [`Concat`] to copy chunks.
//!
//! Each checks its inputs first, then says which schema and options the output needs, and then
//! feeds a writer that the caller makes and finishes.
//!
//! ```
//! use marquetry::write::{FileWriter, WriteOptions};
//! use marquetry::{ParquetFile, merge::Rewrite};
//!
//! let job = Rewrite::new(vec![ParquetFile::open("testdata/trips.parquet")?])?;
//! let mut writer = FileWriter::new(Vec::new(), job.schema(), job.options(WriteOptions::default())?)?;
//! job.run(&mut writer, |_rows| {})?;
//! assert_eq!(writer.finish()?.num_rows(), 8);
//! # Ok::<(), marquetry::Error>(())
//! ```

mod concat;
mod inputs;
mod rewrite;
mod sorted;

pub use concat::Concat;
pub use rewrite::Rewrite;
pub use sorted::Merge;
