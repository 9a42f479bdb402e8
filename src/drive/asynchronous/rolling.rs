//! [`AsyncRollingWriter`], which spreads rows over several async sinks.

use std::fmt;

use super::writer::{AsyncFileWriter, AsyncSink};
use crate::base::error::Result;
use crate::drive::write::{FileSeries, FileWriter, Filling, WrittenFile};
use crate::model::column::Batch;

/// A [`RollingWriter`](crate::write::RollingWriter) of [`AsyncFileWriter`]s. If a call's future is
/// dropped half-way, the open file is discarded and later writes fail.
pub struct AsyncRollingWriter<S, F> {
    start_file: F,
    open: Option<(AsyncFileWriter<S>, Filling)>,
    series: FileSeries<S>,
}

impl<S: AsyncSink, F: FnMut(usize) -> Result<AsyncFileWriter<S>>> AsyncRollingWriter<S, F> {
    /// Creates a writer that aims for files of `file_bytes` bytes. `start_file` is called with 0,
    /// 1, 2 and so on, whenever there is a row for a new file.
    pub fn new(file_bytes: u64, start_file: F) -> Self {
        Self { start_file, open: None, series: FileSeries::new(file_bytes) }
    }

    /// Appends rows, and finishes each file that fills up.
    ///
    /// # Errors
    ///
    /// As [`RollingWriter::write`](crate::write::RollingWriter::write).
    pub async fn write(&mut self, batch: Batch) -> Result<()> {
        self.series.check_intact()?;
        let mut start = 0;
        while start < batch.len() {
            let (writer, filling) = match &mut self.open {
                Some(open) => open,
                vacant => {
                    let mut writer = (self.start_file)(self.series.started())?;
                    let prefix = writer.apply(FileWriter::become_part).await?;
                    vacant.insert((writer, self.series.start_file(prefix)?))
                }
            };
            let rows = batch.clone();
            let mut after = *filling;
            let fill = move |writer: &mut _| Ok((after.fill(writer, &rows, start)?, after));
            (start, *filling) = writer.apply(fill).await?;
            if filling.is_full() {
                self.roll().await?;
            }
        }
        Ok(())
    }

    /// Finishes the open file, if there is one, whatever its size.
    ///
    /// # Errors
    ///
    /// As [`AsyncFileWriter::finish`]. Later writes then fail, since rows are lost.
    pub async fn roll(&mut self) -> Result<()> {
        self.series.check_intact()?;
        let Some((writer, _)) = self.open.take() else { return Ok(()) };
        self.series.begin_finishing();
        self.series.add_finished(writer.finish_into_sink().await?);
        Ok(())
    }

    /// As [`RollingWriter::take_finished`](crate::write::RollingWriter::take_finished).
    pub fn take_finished(&mut self) -> Vec<WrittenFile<S>> {
        self.series.take_finished()
    }

    /// Returns roughly how many bytes the open file's writer and sink hold in memory.
    pub fn memory_size(&self) -> usize {
        self.open.as_ref().map_or(0, |(writer, _)| writer.memory_size())
    }

    /// Finishes the last file, and returns the files that have not been taken.
    ///
    /// # Errors
    ///
    /// As [`Self::roll`]. The files that have not been taken are dropped then, so take them first.
    pub async fn finish(mut self) -> Result<Vec<WrittenFile<S>>> {
        self.roll().await.map(|()| self.take_finished())
    }
}

impl<S, F> fmt::Debug for AsyncRollingWriter<S, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AsyncRollingWriter")
            .field("started", &self.series.started())
            .finish_non_exhaustive()
    }
}
