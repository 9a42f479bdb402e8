//! [`AsyncFileWriter`], which encodes off the executor and sends the bytes to an [`AsyncSink`].

use std::io;

use super::offload;
use crate::base::error::{Error, Result};
use crate::base::platform::MaybeSend;
use crate::base::sizes::narrow;
use crate::base::types::Bytes;
use crate::drive::workers::Threads;
use crate::drive::write::{FileWriter, SpilledBody, WriteOptions};
use crate::format::metadata::FileMetaData;
use crate::model::column::Batch;
use crate::model::schema::Schema;

/// The destination of an [`AsyncFileWriter`]. A sink that is dropped before [`Self::finish`] should
/// discard the bytes written so far. In WebAssembly, the sink and its futures need not be `Send`.
pub trait AsyncSink: MaybeSend {
    /// Appends `bytes`.
    fn write(&mut self, bytes: Bytes) -> impl Future<Output = io::Result<()>> + MaybeSend;

    /// Makes the whole file visible.
    fn finish(&mut self) -> impl Future<Output = io::Result<()>> + MaybeSend;

    /// Returns roughly how many of the written bytes are still in memory. Default: 0.
    fn memory_size(&self) -> usize {
        0
    }
}

impl AsyncSink for &mut Vec<u8> {
    async fn write(&mut self, bytes: Bytes) -> io::Result<()> {
        self.extend_from_slice(&bytes);
        Ok(())
    }

    async fn finish(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A [`FileWriter`] for an [`AsyncSink`]. If the sink fails, or a call's future is dropped
/// half-way, the writer drops the sink and every later call fails.
#[derive(Debug)]
pub struct AsyncFileWriter<S> {
    /// `None` while a call is in progress. Stays `None` if that call is dropped or the sink fails.
    parts: Option<(FileWriter<Vec<u8>>, S)>,
    threads: Threads,
}

fn unwritten(error: io::Error) -> Error {
    Error::from(error).context("cannot write")
}

impl<S: AsyncSink> AsyncFileWriter<S> {
    /// Creates a writer, as [`FileWriter::new`] does. This does no IO.
    ///
    /// # Errors
    ///
    /// As [`FileWriter::new`].
    pub fn new(sink: S, schema: &Schema, options: WriteOptions) -> Result<Self> {
        let threads = options.threads.clone();
        let mut writer = FileWriter::new(Vec::new(), schema, options)?;
        writer.take_deferred();
        Ok(Self { parts: Some((writer, sink)), threads })
    }

    /// As [`FileWriter::num_rows`]. This and the other sizes are 0 once the sink has been dropped.
    pub fn num_rows(&self) -> u64 {
        self.parts.as_ref().map_or(0, |(writer, _)| writer.num_rows())
    }

    /// As [`FileWriter::bytes_written`].
    pub fn bytes_written(&self) -> u64 {
        self.parts.as_ref().map_or(0, |(writer, _)| writer.bytes_written())
    }

    /// Returns roughly how many bytes the writer and its sink hold in memory.
    pub fn memory_size(&self) -> usize {
        self.parts.as_ref().map_or(0, |(writer, sink)| writer.memory_size() + sink.memory_size())
    }

    /// As [`FileWriter::estimated_size`]. A call that has to measure the file compresses the open
    /// pages before it returns.
    ///
    /// # Errors
    ///
    /// As there.
    pub fn estimated_size(&self) -> Result<u64> {
        self.parts.as_ref().map_or(Ok(0), |(writer, _)| writer.estimated_size())
    }

    /// Appends rows, as [`FileWriter::write`] does. The encoding runs off the executor.
    ///
    /// # Errors
    ///
    /// As the blocking method. Also `Io` if the sink fails, has failed before, or an earlier call
    /// was dropped.
    pub async fn write(&mut self, batch: Batch) -> Result<()> {
        self.apply(move |writer| writer.write(&batch)).await
    }

    /// Runs `call` on the inner [`FileWriter`], off the executor, and sends any bytes that were
    /// written to the sink. Use this for the methods that have no async version.
    ///
    /// # Errors
    ///
    /// Any error of `call`. Also `Io` if the sink fails, has failed before, or an earlier call was
    /// dropped.
    pub async fn apply<T: Send + 'static>(
        &mut self,
        call: impl FnOnce(&mut FileWriter<Vec<u8>>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (mut writer, mut sink) = self.take()?;
        let mut sent = writer.bytes_written();
        let (outcome, mut writer) =
            offload(&self.threads, move |_| (call(&mut writer), writer)).await;
        let mut bytes = Bytes::from(std::mem::take(writer.sink_mut()));
        for (offset, body) in writer.take_deferred() {
            let before = bytes.split_to(narrow(offset - sent).min(bytes.len()));
            let body = offload(&self.threads, |_| SpilledBody::read(body)).await?;
            sent = offset + body.len() as u64;
            // A copy, so that a sink which holds on to a header does not keep all the buffer alive.
            sink.write(Bytes::copy_from_slice(&before)).await.map_err(unwritten)?;
            sink.write(body).await.map_err(unwritten)?;
        }
        if !bytes.is_empty() {
            sink.write(bytes).await.map_err(unwritten)?;
        }
        self.parts = Some((writer, sink));
        outcome
    }

    /// Completes the file, as [`FileWriter::finish`] does, and then finishes the sink.
    ///
    /// # Errors
    ///
    /// As the blocking method. Also `Io` if the sink fails, has failed before, or an earlier call
    /// was dropped.
    pub async fn finish(self) -> Result<FileMetaData> {
        self.finish_into_sink().await.map(|(metadata, _)| metadata)
    }

    /// As [`Self::finish`], but also returns the sink.
    ///
    /// # Errors
    ///
    /// As there.
    pub async fn finish_into_sink(mut self) -> Result<(FileMetaData, S)> {
        let metadata = self.apply(FileWriter::finish_in_place).await?;
        let (_, mut sink) = self.take()?;
        sink.finish().await.map_err(unwritten).map(|()| (metadata, sink))
    }

    fn take(&mut self) -> Result<(FileWriter<Vec<u8>>, S)> {
        self.parts.take().ok_or_else(|| {
            error!(Io, "the file is incomplete, since an earlier write failed or was dropped")
        })
    }
}
