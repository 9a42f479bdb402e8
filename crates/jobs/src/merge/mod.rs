//! Making one file from others: [`Merge`] for sorted files, [`Sort`] for any, [`Rewrite`] to encode
//! afresh and [`Concat`] to copy chunks. All but the last also take scans, and also yield batches.
//! [`Edits`] rename and cast columns on the way, and a [`Partition`] cuts a sort into folders.
//!
//! Each checks its inputs first, then says which schema and options the output needs, and then
//! feeds a writer that the caller makes and finishes. Whatever gives the inputs' values their meaning is
//! carried to the output, or refused before anything is written. What they encrypt is not written in the clear, unless that is
//! [allowed](marquetry::write::WriteOptions::allow_decryption).
//!
//! ```
//! use marquetry::write::{FileWriter, WriteOptions};
//! use marquetry::ParquetFile;
//! use marquetry_jobs::merge::Rewrite;
//!
//! let job = Rewrite::new(vec![ParquetFile::open("../../testdata/trips.parquet")?])?;
//! let mut writer = FileWriter::new(Vec::new(), job.schema(), job.options(WriteOptions::default())?)?;
//! job.run(&mut writer, |_rows| {})?;
//! assert_eq!(writer.finish()?.num_rows(), 8);
//! # Ok::<(), marquetry::Error>(())
//! ```

mod agreement;
mod bare_times;
mod concat;
mod conventions;
mod edits;
mod extras;
mod footer;
mod hints;
mod input;
mod input_scan;
mod inputs;
mod interleave;
mod partition;
mod rewrite;
mod schemas;
mod secrets;
mod sort;
mod sorted;
mod spill;
mod tournament;
mod variants;

pub use agreement::Agreement;
pub use bare_times::with_arrow_times;
pub use concat::Concat;
pub use edits::Edits;
pub use hints::maintain_arrow_schema;
pub use partition::{NULL_FOLDER, Partition};
pub use rewrite::Rewrite;
pub use sort::Sort;
pub use sorted::Merge;
