//! Async files under blocking jobs, rolling writers, memory budgets and limits on requests.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::Poll;

use futures_executor::block_on;
use futures_util::TryStreamExt;
use marquetry::asynchronous::{AsyncFileWriter, AsyncRollingWriter, AsyncSink, AsyncSource};
use marquetry::schema::Schema;
use marquetry::types::Bytes;
use marquetry::write::{FileWriter, WriteOptions};
use marquetry::{Batch, ParquetFile};
use marquetry_jobs::merge::{Concat, Merge, Rewrite, Sort};

use crate::engines::{Spills, noise};
use crate::model::Datum;
use crate::support::*;

/// An object that gets its bytes when it is finished.
#[derive(Default)]
struct Upload {
    writes: Vec<Bytes>,
    object: Arc<Mutex<Bytes>>,
}

impl AsyncSink for Upload {
    async fn write(&mut self, bytes: Bytes) -> io::Result<()> {
        self.writes.push(bytes);
        Ok(())
    }

    async fn finish(&mut self) -> io::Result<()> {
        *self.object.lock().unwrap() = self.writes.concat().into();
        Ok(())
    }
}

#[test]
fn jobs_read_async_files_and_write_to_async_sinks() {
    let sorted = WriteOptions::default().sorted_by(["id"]);
    let file =
        |ids| ParquetFile::open_async(write(&batch([("id", integers(ids))]), sorted.clone()));
    let files = Vec::from([0..50, 50..100].map(|ids| block_on(file(ids)).unwrap()));
    macro_rules! check {
        ($($job:expr),*) => {$(
            let (job, sink) = ($job.unwrap(), Upload::default());
            let (object, options) = (sink.object.clone(), job.options(Default::default()).unwrap());
            let mut writer = FileWriter::blocking_on(sink, job.schema(), options).unwrap();
            job.run(&mut writer, |_| {}).unwrap();
            writer.finish().unwrap();
            assert_eq!(ids(open(&object.lock().unwrap()).scan()), Vec::from_iter(0..100));
        )*};
    }
    let backwards = files.iter().rev().map(ParquetFile::scan).collect();
    check!(
        Concat::new(files.clone()),
        Rewrite::new(files.clone()),
        Merge::new(files.clone()),
        Sort::new(backwards, ["id"])
    );
}

#[test]
fn rolling_files_drain_their_spilled_pages_piecewise() {
    let all = noise(200_000);
    let schema = Schema::new(all.fields().to_vec()).unwrap();
    let options = WriteOptions::default().memory_budget(200_000, Arc::new(Spills::default()));
    let start = |_| AsyncFileWriter::new(Upload::default(), &schema, options.clone());
    let mut writer = AsyncRollingWriter::new(700_000, start);
    block_on(writer.write(all.clone())).unwrap();
    let mut files = writer.take_finished();
    assert!(files.len() == 2 && writer.memory_size() > 0);
    files.extend(block_on(writer.finish()).unwrap());
    let mut found = Vec::new();
    for file in files {
        let (size, upload) = (file.size(), file.into_sink());
        assert!(upload.writes.iter().all(|bytes| bytes.len() < 200_000));
        let bytes = upload.object.lock().unwrap();
        assert_eq!(size, bytes.len() as u64);
        found.extend(rows(open(&bytes).scan()));
    }
    assert!(found == Datum::rows(&all));
}

/// Counts the ranges that are being read, and remembers the most.
struct Vectored(Bytes, Arc<[AtomicUsize; 2]>);

impl AsyncSource for Vectored {
    async fn size(&self) -> io::Result<u64> {
        Ok(self.0.len() as u64)
    }

    async fn read_range(&self, _: Range<u64>) -> io::Result<Bytes> {
        Err(io::Error::other("only vectored reads are served"))
    }

    async fn read_ranges(&self, ranges: Vec<Range<u64>>) -> io::Result<Vec<Bytes>> {
        let [now, most] = &*self.1;
        most.fetch_max(now.fetch_add(ranges.len(), Relaxed) + ranges.len(), Relaxed);
        let mut has_waited = false;
        let wait_once = std::future::poll_fn(|context| {
            context.waker().wake_by_ref();
            if std::mem::replace(&mut has_waited, true) { Poll::Ready(()) } else { Poll::Pending }
        });
        wait_once.await;
        now.fetch_sub(ranges.len(), Relaxed);
        Ok(ranges.iter().map(|at| self.0.slice(at.start as usize..at.end as usize)).collect())
    }

    fn merge_gap(&self) -> u64 {
        0
    }
}

#[test]
fn a_stream_keeps_to_its_requests_in_flight() {
    let options = WriteOptions::default().all_columns(|one| one.page_rows(10).dictionary(false));
    let bytes = write(&batch([("id", integers(0..2000))]), options);
    for most in [1, 5, 32] {
        let counts = Arc::<[AtomicUsize; 2]>::default();
        let batches: Vec<Batch> = block_on(async {
            let file = ParquetFile::open_async(Vectored(bytes.clone(), counts.clone())).await?;
            let scan = file.scan().take((0..2000).step_by(20)).requests_in_flight(most);
            scan.stream().await?.try_collect().await
        })
        .unwrap();
        let wanted = Datum::rows(&batch([("id", integers((0..2000).step_by(20)))]));
        assert!(batches.iter().flat_map(Datum::rows).eq(wanted));
        assert!((most.div_ceil(2)..=most).contains(&counts[1].load(Relaxed)), "{counts:?}");
    }
}
