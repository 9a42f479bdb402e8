//! Builds a small parallel scan from the public pieces: a plan, the page iterator, `ColumnReader` and
//! `MorselQueue`. This thread reads pages and keeps the order, and other threads decode.

use std::sync::mpsc;
use std::task::Poll;

use marquetry::deserialize::ColumnReader;
use marquetry::page::CompressedPage;
use marquetry::read::get_page_iterator;
use marquetry::scan::{MorselQueue, Order};
use marquetry::schema::Field;
use marquetry::selection::RowSelection;
use marquetry::{Batch, ParquetFile, Result, col};

const THREADS: usize = 4;

/// Some rows of one row group.
struct Job {
    row_group: usize,
    rows: RowSelection,
}

/// The IO: for each leaf of `field`, the pages that hold the job's rows.
fn read(file: &ParquetFile, field: &Field, job: &Job) -> Result<Vec<Vec<CompressedPage>>> {
    let mut leaves = Vec::new();
    for leaf in field.leaves() {
        let chunk = file.metadata().row_group(job.row_group)?.column(leaf)?;
        let mut pages = get_page_iterator(&chunk, file.source(), Vec::new())?;
        if let Some(offsets) = file.offset_index(&chunk)? {
            pages = pages.only(&offsets, offsets.pages_for(&job.rows))?;
        }
        leaves.push(pages.collect::<Result<_>>()?);
    }
    Ok(leaves)
}

/// The CPU work: from those pages to batches.
fn decode(
    file: &ParquetFile,
    field: &Field,
    job: Job,
    leaves: Vec<Vec<CompressedPage>>,
) -> Result<Vec<Batch>> {
    let group = file.metadata().row_group(job.row_group)?;
    let pages = leaves.into_iter().map(|pages| pages.into_iter().map(Ok));
    let columns = ColumnReader::new(group, field, pages)?.selection(job.rows)?;
    columns.map(|column| Batch::from_columns([(field.name(), column?)])).collect()
}

fn main() -> Result<()> {
    let file = &ParquetFile::open("testdata/trips.parquet")?;
    let field = file.schema().field("stops")?;
    let scan = file.scan().columns(["stops"]).prune_by(col("fare").gt(100.0));
    let plan = scan.clone().reader()?.plan()?;

    let mut queue = MorselQueue::new(Order::Forward, THREADS).limit(5);
    for (row_group, rows) in plan.morsels().iter().flat_map(|morsel| morsel.row_groups()) {
        queue.push(Job { row_group, rows: rows.clone() }, 0);
    }
    queue.close();

    let (sender, decoded) = mpsc::channel();
    let mut rows = Vec::new();
    std::thread::scope(|scope| -> Result<()> {
        loop {
            while let Some((ticket, job)) = queue.lend() {
                let leaves = read(file, field, &job)?;
                let sender = sender.clone();
                scope.spawn(move || sender.send((ticket, decode(file, field, job, leaves))));
            }
            match queue.poll() {
                Poll::Ready(Some(batch)) => rows.extend(batch?.rows().map(|row| row.to_string())),
                Poll::Ready(None) => return Ok(()),
                Poll::Pending => match decoded.recv().expect("a sender is alive") {
                    (ticket, Ok(batches)) => {
                        queue.give_back(ticket, batches.into_iter().map(Ok), None)
                    }
                    (ticket, Err(error)) => queue.give_back(ticket, [Err(error)], None),
                },
            }
        }
    })?;
    println!("{}", rows.join("\n"));

    // The library's own scan gives the same.
    let mut expected = Vec::new();
    for batch in scan.limit(5).batches()? {
        expected.extend(batch?.rows().map(|row| row.to_string()));
    }
    assert_eq!(rows.len(), 5);
    assert_eq!(rows, expected);
    Ok(())
}
