//! [`BlockingSink`], which lets blocking code write to an [`AsyncSink`].

use std::io::{self, Write};

use super::writer::AsyncSink;
use crate::base::error::Result;
use crate::base::types::Bytes;
use crate::drive::write::{FileWriter, WriteOptions};
use crate::model::schema::Schema;

/// The sink of [`FileWriter::blocking_on`]. Each write waits for an [`AsyncSink`].
#[derive(Debug)]
pub struct BlockingSink<S>(S);

impl<S: AsyncSink> Write for BlockingSink<S> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        pollster::block_on(self.0.write(Bytes::copy_from_slice(bytes))).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl<S: AsyncSink> FileWriter<BlockingSink<S>> {
    /// Creates a blocking writer for an async sink, such as for the output of a job. Finishing the
    /// writer finishes the sink. The sink is polled on the calling thread, so with Tokio, use the
    /// writer inside `spawn_blocking`.
    ///
    /// # Errors
    ///
    /// As [`Self::new`].
    pub fn blocking_on(sink: S, schema: &Schema, options: WriteOptions) -> Result<Self> {
        let writer = Self::new(BlockingSink(sink), schema, options)?;
        Ok(writer.committed_by(|sink| pollster::block_on(sink.0.finish())))
    }
}
