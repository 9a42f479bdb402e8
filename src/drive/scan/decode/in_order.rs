//! Yields rows in the file's order.

use std::collections::VecDeque;
use std::sync::Arc;

use super::part::PartReader;
use super::strategy::{Progress, Strategy};
use crate::base::error::Result;
use crate::drive::scan::fetch::PartTask;
use crate::drive::scan::reader::Reader;
use crate::drive::workers::Workers;
use crate::model::column::Batch;

#[derive(Default)]
pub(crate) struct InOrderReader {
    /// The decoder of the first part, once decoding has started.
    current: Option<Box<PartReader>>,
}

impl Strategy for InOrderReader {
    fn step(
        &mut self,
        reader: &Reader,
        parts: &mut VecDeque<PartTask>,
        workers: Option<&Arc<Workers>>,
        out: &mut Vec<Batch>,
    ) -> Result<Progress> {
        let Some(task) = parts.pop_front() else { return Ok(Progress::Finished) };
        let mut decoder = match self.current.take() {
            Some(decoder) => decoder,
            None => Box::new(PartReader::new(reader, &task, &task.shared_chunks(reader)?)?),
        };
        let next_row = decoder.next_row();
        match decoder.step(workers) {
            Ok(batches) => out.extend(batches.into_iter().map(|batch| {
                let fields = reader.stored_fields().clone();
                Batch::from_parts(fields, batch.columns, batch.window.count())
            })),
            Err(error) => return Ok(Progress::failed(error, task, next_row..u64::MAX)),
        }
        if !decoder.is_finished() {
            self.current = Some(decoder);
            parts.push_front(task);
        }
        Ok(Progress::finished_if(parts.is_empty()))
    }
}
