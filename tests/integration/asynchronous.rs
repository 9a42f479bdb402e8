use std::io;
use std::ops::Range;

use futures_executor::block_on;
use futures_util::{FutureExt, StreamExt, TryStreamExt};
use marquetry::asynchronous::{AsyncFileWriter, AsyncSink, AsyncSource};
use marquetry::error::ErrorKind::Io;
use marquetry::projection::Projection;
use marquetry::read::Source;
use marquetry::scan::Order;
use marquetry::types::{Bitmap, Bytes};
use marquetry::write::WriteOptions;
use marquetry::{Batch, ParquetFile};

use crate::model::{Datum, tables};
use crate::support::*;

impl AsyncSource for Recorder {
    async fn size(&self) -> io::Result<u64> {
        Source::size(self)
    }

    async fn read_range(&self, range: Range<u64>) -> io::Result<Bytes> {
        Source::read_range(self, range)
    }

    fn merge_gap(&self) -> u64 {
        0
    }
}

#[test]
fn streams_and_the_async_writer_match_the_blocking_ones() {
    for mut table in tables(60) {
        block_on(async {
            let mut bytes = Vec::new();
            let mut writer =
                AsyncFileWriter::new(&mut bytes, &table.schema, table.options.clone()).unwrap();
            writer.write(table.batch()).await.unwrap();
            writer.finish().await.unwrap();
            let (blocking, recorder) = Recorder::open(&bytes.into());
            let file = ParquetFile::open_async(recorder).await.unwrap();
            let (rng, executor) = (&mut table.rng, std::thread::current().id());
            let scan = [&file, &blocking][rng.usize(..2)]
                .scan()
                .morsel_rows(rng.u64(1..800))
                .fetch_bytes(rng.u64(..5000))
                .limit(500);
            let scan = scan.order(Order::Reverse).filter_with(Projection::new(), move |batch| {
                Ok(Bitmap::filled(std::thread::current().id() != executor, batch.len()))
            });
            let batches: Vec<Batch> = scan.stream().await.unwrap().try_collect().await.unwrap();
            assert!(
                batches.iter().flat_map(Datum::rows).eq(table.rows.iter().rev().take(500).cloned())
            );

            for chunk in file.metadata().row_groups().flat_map(|group| group.column(0)) {
                let pages: Vec<_> = file
                    .page_stream(&chunk)
                    .unwrap()
                    .map_ok(|page| page.data().clone())
                    .try_collect()
                    .await
                    .unwrap();
                assert!(
                    blocking
                        .pages(chunk.row_group().index(), chunk.descriptor().path())
                        .unwrap()
                        .map(|page| page.unwrap().data().clone())
                        .eq(pages)
                );
            }
        });
    }
}

#[test]
fn a_stream_keeps_to_its_budget_and_names_a_failed_range() {
    let (blocking, recorder) = Recorder::open(&write(
        &batch([("id", integers(0..5000))]),
        WriteOptions::default().row_group_rows(100),
    ));
    block_on(async {
        let scan = async |source| {
            ParquetFile::with_metadata_async(source, blocking.metadata().clone())
                .await
                .unwrap()
                .scan()
                .morsel_rows(100)
                .fetch_bytes(1)
        };
        let mut stream = scan(recorder.clone()).await.stream().await.unwrap();
        stream.next().await.unwrap().unwrap();
        drop(stream);
        assert!(recorder.reads().len() <= 2);

        let outcomes: Vec<_> = scan(Recorder { fails_from: 5, ..recorder })
            .await
            .stream()
            .await
            .unwrap()
            .collect()
            .await;
        assert!(outcomes.iter().rev().skip(1).all(Result::is_ok));
        assert_fails(outcomes.last().cloned().unwrap(), Io, "cannot read bytes");
    });
}

#[test]
fn a_dropped_write_never_leads_to_a_file() {
    struct Stuck;
    impl AsyncSink for Stuck {
        async fn write(&mut self, _: Bytes) -> io::Result<()> {
            std::future::pending().await
        }
        async fn finish(&mut self) -> io::Result<()> {
            unreachable!()
        }
    }
    let schema = "message m { required int64 id; }".parse().unwrap();
    let mut writer =
        AsyncFileWriter::new(Stuck, &schema, WriteOptions::default().row_group_rows(1)).unwrap();
    assert!(writer.write(batch([("id", integers([1]))])).now_or_never().is_none());
    assert_fails(block_on(writer.finish()), Io, "dropped");
}

#[test]
fn a_file_with_no_footer_gives_one_error_however_it_is_opened() {
    use marquetry::error::ErrorKind::{Corrupt, NotParquet};
    for (text, kind) in [
        ("PAR1 and then nothing", Corrupt),
        ("PAR1", Corrupt),
        ("a,b\n1,2\n3,4\n5,6\n", NotParquet),
    ] {
        let source =
            Recorder { bytes: text.into(), reads: Default::default(), fails_from: usize::MAX };
        let blocking = ParquetFile::new(source.clone()).unwrap_err();
        let awaited = futures_executor::block_on(ParquetFile::open_async(source)).unwrap_err();
        assert_eq!([blocking.kind(), awaited.kind()], [kind; 2]);
        assert_eq!(blocking.to_string(), awaited.to_string());
    }
}
