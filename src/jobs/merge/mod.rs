//! Making one file from others: [`Merge`] for sorted files, [`Sort`] for any, [`Rewrite`] to encode
//! afresh and [`Concat`] to copy chunks. All but the last also take scans, and also yield batches.
//!
//! Each checks its inputs first, then says which schema and options the output needs, and then
//! feeds a writer that the caller makes and finishes. Whatever the inputs say is kept, made anew, or
//! dropped with a note. What they encrypt is not written in the clear, unless that is
//! [allowed](crate::write::WriteOptions::allow_decryption).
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

mod agreement;
mod categories;
mod concat;
mod extras;
mod geo;
mod hints;
mod input;
mod inputs;
mod interleave;
#[cfg(feature = "variant")]
mod json_columns;
mod keys;
mod meaning;
mod pandas;
mod reshape;
mod rewrite;
mod schemas;
mod secrets;
mod sort;
mod sorted;
mod spill;
mod tournament;

pub use agreement::Agreement;
pub use concat::Concat;
pub use rewrite::Rewrite;
pub use sort::Sort;
pub use sorted::Merge;
