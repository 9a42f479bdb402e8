//! Appends chunks that were encoded elsewhere: a whole row group, or one chunk at a time.

use std::io::Write;
use std::sync::Mutex;

use super::{FileWriter, PartialRowGroup};
use crate::base::error::Result;
use crate::cpu::serialize::{ColumnEncoder, EncodedChunk};
use crate::drive::write::copy::{check_chunk, check_fit};

impl<W: Write> FileWriter<W> {
    /// Returns a new encoder for each leaf, with this file's options, to fill on your own threads.
    /// Pass the finished chunks to [`Self::append_row_group`] or [`Self::append_chunk`].
    pub fn column_encoders(&self) -> Vec<ColumnEncoder> {
        self.encoders.iter().map(|encoder| encoder.fresh()).collect()
    }

    /// Ends the open row group, and appends a row group made of `chunks`, one for each leaf. A
    /// chunk is decoded only to check a declared sort key, or to count distinct values for
    /// [`read_as_dictionary`](crate::write::ColumnOptions::read_as_dictionary).
    ///
    /// # Errors
    ///
    /// `Misuse` if the chunks do not match the leaves, differ in their number of rows, or violate a
    /// required sort order or partition prefix. `Corrupt` if a sort key cannot be decoded.
    /// Otherwise as [`Self::finish_row_group`].
    pub fn append_row_group(&mut self, mut chunks: Vec<EncodedChunk>) -> Result<()> {
        let rows = check_fit(&chunks, &self.schema)?;
        for (leaf, chunk) in chunks.iter_mut().enumerate() {
            self.drop_misleading_bounds(leaf, chunk);
        }
        self.finish_row_group()?;
        self.sort_check.admit_chunks(|leaf| &chunks[leaf], self.rows)?;
        self.count_encoded_rows(rows);
        if rows == 0 { Ok(()) } else { self.write_chunks(rows, chunks) }
    }

    /// Writes the chunk of the next leaf to the sink, so that only one chunk need be in memory. The
    /// first leaf's chunk ends the open row group, and the last leaf's completes the new one. In
    /// between, no other call can write. The writer keeps the bloom filters, and the chunks of any
    /// declared sort keys, until the row group is complete.
    ///
    /// # Errors
    ///
    /// As [`Self::append_row_group`]. A chunk that does not match its leaf changes nothing. A
    /// violated sort order is found only at the last chunk, and the file cannot be completed then.
    pub fn append_chunk(&mut self, mut chunk: EncodedChunk) -> Result<()> {
        self.layout.check_intact().map_err(|error| self.locate(error))?;
        let leaf = self.partial.chunks;
        let rows = if leaf == 0 { chunk.rows } else { self.partial.rows };
        let Some(column) = self.schema.columns().get(leaf) else {
            bail!(Misuse, "the schema has no leaves")
        };
        check_chunk(&chunk, column, rows)?;
        if leaf == 0 {
            self.finish_row_group()?;
        }
        self.drop_misleading_bounds(leaf, &mut chunk);
        self.partial.rows = rows;
        if rows > 0 {
            self.write_chunk(leaf, chunk).map_err(|error| self.fail(error))?;
        }
        self.partial.chunks += 1;
        if self.partial.chunks < self.schema.columns().len() {
            return Ok(());
        }
        let PartialRowGroup { keys, .. } = std::mem::take(&mut self.partial);
        if rows == 0 {
            return Ok(());
        }
        let admitted = self.sort_check.admit_chunks(|leaf| &keys[&leaf], self.rows);
        admitted.map_err(|error| self.fail(error))?;
        self.count_encoded_rows(rows);
        let order = self.sort_check.end_row_group();
        let ended = self.layout.for_writing().end_row_group(&self.schema, rows, &order);
        ended.map_err(|error| self.fail(error))
    }

    fn write_chunk(&mut self, leaf: usize, chunk: EncodedChunk) -> Result<()> {
        self.distinct_values.count(leaf, &chunk);
        if self.sort_check.keys.iter().any(|key| key.column == leaf) {
            self.partial.keys.insert(leaf, chunk.clone());
        }
        #[cfg(feature = "encryption")]
        let chunk = match self.layout.next_cipher(leaf) {
            Some(cipher) => chunk.encrypt(&cipher)?,
            None => chunk,
        };
        self.layout.for_writing().append_chunk(chunk)
    }

    fn drop_misleading_bounds(&self, leaf: usize, chunk: &mut EncodedChunk) {
        if chunk.total_order != self.total_order[leaf] {
            chunk.drop_bounds();
        }
    }

    fn count_encoded_rows(&mut self, rows: u64) {
        self.rows += rows;
        // The size of these rows before encoding is unknown, so the next estimate cannot
        // extrapolate.
        self.last_measurement = Mutex::default();
    }
}
