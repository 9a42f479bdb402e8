//! A query's batches on their way to a writer.

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::concat_batches;
use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::Result;
use datafusion::physical_plan::SendableRecordBatchStream;
use datafusion::physical_plan::stream::RecordBatchReceiverStream;
use futures::TryStreamExt;

/// The writer's threads wait for each other at the end of a batch. Most work comes when a page is
/// full, so they are evenly busy only if a batch fills a few pages of every column.
const MOST_ROWS: usize = 64 << 10;
const MOST_BYTES: usize = 16 << 20;

/// Joins small batches and drops empty ones. The query goes on for that many `batches` while one is
/// being encoded.
pub fn read_ahead(
    mut input: SendableRecordBatchStream,
    batches: usize,
) -> SendableRecordBatchStream {
    let mut builder = RecordBatchReceiverStream::builder(input.schema(), batches);
    let sender = builder.tx();
    let joins = can_be_joined(&input.schema());
    builder.spawn(async move {
        let mut gathered = Gathered::default();
        while let Some(batch) = input.try_next().await? {
            if (!joins || !gathered.has_room_for(&batch))
                && let Some(joined) = gathered.take()?
                && sender.send(Ok(joined)).await.is_err()
            {
                return Ok(());
            }
            gathered.push(batch);
        }
        if let Some(joined) = gathered.take()? {
            _ = sender.send(Ok(joined)).await;
        }
        Ok(())
    });
    builder.build()
}

/// Joined dictionaries may outgrow their keys or lose their order, and joined runs outgrow their ends.
fn can_be_joined(schema: &Schema) -> bool {
    let mut types = schema.flattened_fields().into_iter().map(|field| field.data_type());
    !types.any(|found| matches!(found, DataType::Dictionary(..) | DataType::RunEndEncoded(..)))
}

#[derive(Default)]
struct Gathered {
    batches: Vec<RecordBatch>,
    rows: usize,
    bytes: usize,
}

impl Gathered {
    fn has_room_for(&self, batch: &RecordBatch) -> bool {
        self.rows + batch.num_rows() <= MOST_ROWS
            && self.bytes + batch.get_array_memory_size() <= MOST_BYTES
            && self.batches.first().is_none_or(|first| first.schema_ref() == batch.schema_ref())
    }

    fn push(&mut self, batch: RecordBatch) {
        if batch.num_rows() > 0 {
            self.rows += batch.num_rows();
            self.bytes += batch.get_array_memory_size();
            self.batches.push(batch);
        }
    }

    fn take(&mut self) -> Result<Option<RecordBatch>> {
        let batches = std::mem::take(self).batches;
        let Some(first) = batches.first() else { return Ok(None) };
        Ok(Some(concat_batches(first.schema_ref(), &batches)?))
    }
}
