//! `batches`, `stream` and `push` give the same rows, and what each fetches from a remote source.

use std::collections::HashSet;
use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::task::Poll;

use fastrand::Rng;
use futures_executor::block_on;
use futures_util::{StreamExt, TryStreamExt};
use marquetry::asynchronous::AsyncSource;
use marquetry::error::ErrorKind::Misuse;
use marquetry::predicate::Predicate;
use marquetry::projection::Projection;
use marquetry::read::Source;
use marquetry::scan::{DynamicFilter, Order, PushStep, Scan};
use marquetry::selection::RowSelection;
use marquetry::types::{Bitmap, Bytes};
use marquetry::write::{StatisticsLevel, WriteOptions};
use marquetry::{Batch, Cache, OpenOptions, ParquetFile, Result, col};

use crate::filters::random_predicate;
use crate::model::{Datum, Table, pick, tables};
use crate::support::*;

/// A source that records its reads. Its async reads finish in a shuffled order.
#[derive(Clone)]
struct Server {
    bytes: Bytes,
    is_remote: bool,
    merge_gap: u64,
    reads: Arc<Mutex<Vec<Range<u64>>>>,
}

impl Server {
    fn remote(bytes: &Bytes) -> Self {
        Self { bytes: bytes.clone(), is_remote: true, merge_gap: 256 << 10, reads: Arc::default() }
    }

    /// The bytes and the reads since the last call.
    fn take_totals(&self) -> (u64, usize) {
        let reads = std::mem::take(&mut *self.reads.lock().unwrap());
        (reads.iter().map(|read| read.end - read.start).sum(), reads.len())
    }
}

impl Source for Server {
    fn size(&self) -> io::Result<u64> {
        Source::size(&self.bytes)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.reads.lock().unwrap().push(offset..offset + buffer.len() as u64);
        self.bytes.read_at(offset, buffer)
    }

    fn is_remote(&self) -> bool {
        self.is_remote
    }

    fn merge_gap(&self) -> u64 {
        self.merge_gap
    }
}

impl AsyncSource for Server {
    async fn size(&self) -> io::Result<u64> {
        Source::size(self)
    }

    async fn read_range(&self, range: Range<u64>) -> io::Result<Bytes> {
        let mut delay = Rng::with_seed(range.start).u8(..6);
        std::future::poll_fn(|context| {
            context.waker().wake_by_ref();
            delay = delay.saturating_sub(1);
            if delay == 0 { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
        Source::read_range(self, range)
    }

    fn is_remote(&self) -> bool {
        self.is_remote
    }

    fn merge_gap(&self) -> u64 {
        self.merge_gap
    }
}

/// Supplies a random few of the ranges at a time, whole, in two pieces or with bytes to spare.
fn pushed(scan: Scan, bytes: &Bytes, rng: &mut Rng) -> Result<Vec<Batch>> {
    let mut scan = scan.push()?;
    let mut batches = Vec::new();
    loop {
        let mut ranges = match scan.step()? {
            PushStep::Needs(ranges) => ranges,
            PushStep::Batch(batch) => {
                batches.push(batch);
                continue;
            }
            PushStep::Done => return Ok(batches),
        };
        rng.shuffle(&mut ranges);
        ranges.truncate(rng.usize(1..=ranges.len()));
        for Range { start, end } in ranges {
            let middle = rng.u64(start..=end);
            let pieces = match rng.u8(..4) {
                0 => [middle..end, start..middle],
                1 => [start.saturating_sub(9)..(end + 9).min(bytes.len() as u64), 0..0],
                _ => [start..end, 0..0],
            };
            for piece in pieces {
                scan.supply(piece.clone(), Source::read_range(bytes, piece)?)?;
            }
        }
    }
}

fn streamed(scan: Scan) -> Result<Vec<Batch>> {
    block_on(async { scan.stream().await?.try_collect().await })
}

/// The table's file: as it is, encrypted, with a false offset index, or with chunks that understate
/// their sizes.
fn random_file(table: &Table, rng: &mut Rng) -> (Bytes, OpenOptions) {
    let options = OpenOptions::default();
    let leaf = rng.usize(..table.schema.columns().len());
    match rng.u8(..5) {
        #[cfg(feature = "encryption")]
        0 => {
            use marquetry::encryption::{AesKey, Decryption, Encryption};
            let key = AesKey::new(&[7; 16]).unwrap();
            let bytes = table.write(table.options.clone().encryption(Encryption::new(key.clone())));
            (bytes, options.decryption(Decryption::default().footer_key(key)))
        }
        1 if !table.rows.is_empty() => {
            let bytes = tamper(&table.bytes, |footer, body| {
                // Without bounds, the false index cannot prune a row that passes.
                let chunk = &mut footer.row_groups[0].columns[leaf];
                chunk.column_index_offset = None;
                if chunk.offset_index_offset.is_some() {
                    change_offset_index(footer, body, leaf, |index| {
                        let page = rng.usize(..index.page_locations.len());
                        index.page_locations[page].compressed_page_size -= 1;
                    });
                }
            });
            (bytes, options)
        }
        2 => {
            let bytes = tamper(&table.bytes, |footer, _| {
                for group in &mut footer.row_groups {
                    let size =
                        &mut group.columns[leaf].meta_data.as_mut().unwrap().total_compressed_size;
                    *size = rng.i64(1..=*size);
                }
            });
            (bytes, options.use_page_index(false))
        }
        _ => (table.bytes.clone(), options),
    }
}

type Configure = Box<dyn Fn(Scan) -> Scan>;

/// Random options for a scan, the numbers of the rows that they choose, and whether those are in order.
fn random_options(table: &Table, rng: &mut Rng) -> (Configure, Vec<u64>, bool) {
    let len = table.rows.len() as u64;
    let mut steps: Vec<Configure> = Vec::new();
    let mut rows = Vec::from_iter(0..len);
    if len > 0 && rng.u8(..4) == 0 {
        rows = (0..rng.usize(..80)).map(|_| rng.u64(..len)).collect();
        let taken = rows.clone();
        steps.push(Box::new(move |scan| scan.take(taken.clone())));
    }
    if rng.u8(..4) > 0 {
        let (predicate, truth) = random_predicate(rng, table, 2);
        rows.retain(|&row| truth(&table.rows[row as usize]) == Some(true));
        if rng.u8(..4) == 0 {
            let dynamic = DynamicFilter::default();
            dynamic.set(predicate.clone());
            steps.push(Box::new(move |scan| scan.dynamic_filter(dynamic.clone())));
        }
        if rng.u8(..4) == 0 {
            let hint = predicate.clone();
            steps.push(Box::new(move |scan| scan.prune_by(hint.clone())));
        }
        steps.push(Box::new(move |scan| scan.filter(predicate.clone())));
    }
    if rng.u8(..4) == 0 {
        let name = table.schema.fields()[0].name().to_owned();
        let is_present = |row: &Datum| *row.part(0) != Datum::Null;
        rows.retain(|&row| is_present(&table.rows[row as usize]));
        let keep = move |batch: &Batch| Ok(Datum::rows(batch).iter().map(is_present).collect());
        steps.push(Box::new(move |scan| scan.filter_with(Projection::new().path(&*name), keep)));
    }
    if rng.u8(..4) == 0 {
        let start = rng.u64(..=len);
        let skipped = start..rng.u64(start..=len);
        rows.retain(|row| !skipped.contains(row));
        let skipped = RowSelection::from_ranges([skipped]);
        steps.push(Box::new(move |scan| scan.skip_rows(skipped.clone())));
    }
    let order = pick(rng, &[Order::Forward, Order::Forward, Order::Reverse, Order::Unordered]);
    if order == Order::Reverse {
        rows.reverse();
    }
    if order != Order::Unordered && rng.bool() {
        let offset = rng.usize(..40) * rng.usize(..2);
        let limit = rng.usize(..200);
        rows = rows.into_iter().skip(offset).take(limit).collect();
        steps.push(Box::new(move |scan| scan.offset(offset as u64).limit(limit as u64)));
    }
    let [morsel_rows, fetch_bytes] = [rng.u64(10..800), pick(rng, &[1, 5000, 64 << 20])];
    let [batch_size, batch_bytes] = [rng.usize(1..300), pick(rng, &[2000, 32 << 20])];
    let threads = rng.usize(1..4);
    let layout = pick(rng, &LAYOUTS);
    let configure = move |scan: Scan| {
        let scan = scan.order(order).morsel_rows(morsel_rows).fetch_bytes(fetch_bytes);
        let scan = scan.batch_size(batch_size).batch_bytes(batch_bytes).threads(threads);
        steps.iter().fold(scan.layout(layout).row_numbers("n"), |scan, step| step(scan))
    };
    (Box::new(configure), rows, order != Order::Unordered)
}

#[test]
fn all_three_drivers_give_the_rows_of_the_model() {
    let mut total = 0;
    for table in tables(150) {
        let mut rng = table.rng.clone();
        let (bytes, mut options) = random_file(&table, &mut rng);
        if rng.bool() {
            // A small cache evicts pages between planning and decoding.
            options = options.cache(Cache::new(pick(&mut rng, &[4000, 1 << 20])));
        }
        let merge_gap = pick(&mut rng, &[0, 0, 100, 256 << 10]);
        let server = Server { is_remote: rng.u8(..4) > 0, merge_gap, ..Server::remote(&bytes) };
        let blocking = options.open_source(server.clone()).unwrap();
        let awaited = block_on(options.open_async(server.clone())).unwrap();
        let idle = Server { reads: Arc::default(), ..server };
        let unread = options.with_metadata(idle.clone(), blocking.metadata().clone()).unwrap();
        for _ in 0..5 {
            let (options, numbers, is_ordered) = random_options(&table, &mut rng);
            // Some of the filter's columns are then not in the output.
            let fields = table.schema.fields();
            let output = Vec::from_iter((0..fields.len()).filter(|_| rng.u8(..3) > 0));
            let names = || output.iter().map(|&index| fields[index].name());
            let configure = |scan: Scan| options(scan.columns(names()));
            let is_right = |(number, row): &(u64, Datum)| {
                let expected = output.iter().map(|&index| table.rows[*number as usize].part(index));
                (0..output.len()).map(|index| row.part(index)).eq(expected)
            };
            let check = |driver: &str, batches: Result<Vec<Batch>>| {
                let mut found = Vec::new();
                for batch in batches.unwrap_or_else(|error| panic!("{driver}: {error}")) {
                    let values = Datum::rows(&batch);
                    let numbers = batch.column("n").unwrap().values::<u64>().unwrap();
                    found.extend(numbers.iter().copied().zip(values));
                }
                let mut numbers = numbers.clone();
                if !is_ordered {
                    found.sort_by_key(|row| row.0);
                    numbers.sort_unstable();
                }
                assert_eq!(Vec::from_iter(found.iter().map(|row| row.0)), numbers, "{driver}");
                assert!(found.iter().all(is_right), "{driver}");
            };
            check("batches", configure(blocking.scan()).batches().and_then(Iterator::collect));
            check("stream", streamed(configure(awaited.scan())));
            check("stream of a blocking source", streamed(configure(blocking.scan())));
            check("push", pushed(configure(unread.scan()), &bytes, &mut rng));
            assert_eq!(idle.take_totals(), (0, 0), "push read the source");
            total += numbers.len();
        }
    }
    assert!(total > 10_000, "only {total} rows were compared");
}

/// 20 columns of random numbers. Only the rows 30,000 to 30,009 have a `key` of 5, and no bounds show it.
fn unprunable(options: WriteOptions) -> Bytes {
    let mut rng = Rng::with_seed(1);
    let key = |row: i64| if (30_000..30_010).contains(&row) { 5 } else { row % 2 * 10 };
    let names = Vec::from_iter((1..20).map(|index| format!("c{index}")));
    let mut columns = vec![("key", integers((0..100_000).map(key)))];
    columns.extend(names.iter().map(|name| (&**name, integers((0..100_000).map(|_| rng.i64(..))))));
    let options = options.all_columns(|column| column.dictionary(false).page_rows(5000));
    let uncompressed = marquetry::compression::Compression::Uncompressed;
    write(&Batch::from_columns(columns).unwrap(), options.compression(uncompressed))
}

/// The rows, bytes and reads of a scan under each driver.
fn fetched(bytes: &Bytes, configure: impl Fn(Scan) -> Scan) -> [(usize, u64, usize); 2] {
    let server = Server::remote(bytes);
    let blocking = ParquetFile::new(server.clone()).unwrap();
    let awaited = block_on(ParquetFile::open_async(server.clone())).unwrap();
    server.take_totals();
    let totals = |batches: Result<Vec<Batch>>| {
        let (bytes, reads) = server.take_totals();
        (batches.unwrap().iter().map(Batch::len).sum(), bytes, reads)
    };
    [
        totals(configure(blocking.scan()).batches().unwrap().collect()),
        totals(streamed(configure(awaited.scan()))),
    ]
}

#[test]
fn a_remote_filter_fetches_other_columns_only_where_rows_survive() {
    let unindexed = WriteOptions::default()
        .row_group_rows(10_000)
        .all_columns(|column| column.statistics(StatisticsLevel::Chunk));
    for bytes in [unprunable(WriteOptions::default()), unprunable(unindexed)] {
        let plan = open(&bytes).scan().filter(col("key").eq(5)).reader().unwrap().plan().unwrap();
        assert_eq!(plan.access_plan().count(), 100_000);
        for morsel_rows in [20_000, 100_000] {
            let scan = |scan: Scan| scan.filter(col("key").eq(5)).morsel_rows(morsel_rows);
            for (rows, read, _) in fetched(&bytes, scan) {
                assert_eq!(rows, 10);
                assert!(read < bytes.len() as u64 / 5, "{read} of {} bytes", bytes.len());
            }
        }
    }
}

#[test]
fn a_remote_filter_that_keeps_rows_everywhere_still_makes_large_requests() {
    let bytes = unprunable(WriteOptions::default());
    for (rows, read, reads) in
        fetched(&bytes, |scan| scan.filter(col("key").eq(0)).morsel_rows(10_000))
    {
        assert_eq!(rows, 49_995);
        assert!(read <= bytes.len() as u64 && reads < 16, "{read} bytes in {reads} reads");
    }
}

#[test]
fn a_saving_that_is_not_worth_a_round_trip_is_not_made() {
    let rows = batch([("key", integers((0..1000).map(|row| row % 7))), ("id", integers(0..1000))]);
    let bytes = write(&rows, WriteOptions::default());
    let file =
        OpenOptions::default().without_source(bytes.len() as u64, open(&bytes).metadata().clone());
    let mut scan = file.scan().filter(col("key").eq(5)).push().unwrap();
    let mut round_trips = 0;
    while let PushStep::Needs(ranges) = scan.step().unwrap() {
        round_trips += 1;
        for range in ranges {
            assert_fails(scan.supply(range.clone(), Bytes::new()), Misuse, "0 bytes were supplied");
            scan.supply(range.clone(), Source::read_range(&bytes, range).unwrap()).unwrap();
        }
    }
    assert_eq!(round_trips, 2, "one for the indexes, and one for the pages");
}

#[test]
fn a_take_fetches_in_stages_also_where_statistics_prove_its_filter() {
    let rows =
        batch([("day", integers(0..100_000)), ("n", integers((0..100_000).map(|row| row * 7919)))]);
    let options =
        WriteOptions::default().row_group_rows(10_000).all_columns(|column| column.page_rows(500));
    let bytes =
        write(&rows, options.compression(marquetry::compression::Compression::Uncompressed));
    let file = ParquetFile::new(Server { merge_gap: 0, ..Server::remote(&bytes) }).unwrap();
    let scan = file.scan().columns(["n"]).take((0..100_000).rev()).filter(col("day").ge(5001));
    let mut scan = scan.morsel_bytes(200_000).push().unwrap();
    let mut found = 0;
    loop {
        match scan.step().unwrap() {
            PushStep::Needs(ranges) => {
                assert!(ranges.iter().map(|range| range.end - range.start).sum::<u64>() < 300_000);
                for range in ranges {
                    scan.supply(range.clone(), Source::read_range(&bytes, range).unwrap()).unwrap();
                }
            }
            PushStep::Batch(batch) => found += batch.len(),
            PushStep::Done => break,
        }
    }
    assert_eq!(found, 94_999);
}

#[test]
fn rows_that_a_false_index_of_an_output_column_pruned_come_back() {
    let rows = batch([("key", integers((0..1000).map(|row| row % 2))), ("id", integers(0..1000))]);
    let options =
        WriteOptions::default().all_columns(|column| column.page_rows(100).dictionary(false));
    let bytes = tamper(&write(&rows, options), |footer, body| {
        change_offset_index(footer, body, 1, |index| index.page_locations[5].first_row_index = 550);
    });
    let file = ParquetFile::new(Server { merge_gap: 0, ..Server::remote(&bytes) }).unwrap();
    let scan = file.scan().columns(["id"]).filter(col("key").eq(0)).prune_by(col("id").ge(500));
    assert!(ids(scan).into_iter().filter(|&id| id >= 500).eq((500..1000).step_by(2)));
}

#[test]
fn a_stream_on_one_thread_stops_at_its_limit() {
    let rows =
        batch([("key", integers((0..10_000).map(|row| if row == 3 { 5 } else { row % 2 * 10 })))]);
    let options =
        WriteOptions::default().row_group_rows(100).all_columns(|column| column.dictionary(false));
    let file = block_on(ParquetFile::open_async(write(&rows, options))).unwrap();
    let scan = file.scan().filter(col("key").eq(5)).morsel_rows(100).limit(1).threads(1);
    let mut stream = block_on(scan.stream()).unwrap();
    assert_eq!(block_on(stream.next()).unwrap().unwrap().len(), 1);
    assert!(stream.metrics().rows_filtered < 1000, "{:?}", stream.metrics());
}

/// The names of the threads on which a stream of `scan` runs a filter.
fn threads_used(scan: Scan) -> HashSet<Option<String>> {
    let seen = Arc::new(Mutex::new(HashSet::new()));
    let record = seen.clone();
    let scan = scan.morsel_rows(100).filter_with(Projection::new(), move |batch| {
        record.lock().unwrap().insert(std::thread::current().name().map(str::to_owned));
        Ok(Bitmap::filled(true, batch.len()))
    });
    streamed(scan).unwrap();
    seen.lock().unwrap().clone()
}

fn ten_row_groups() -> Bytes {
    write(&batch([("id", integers(0..1000))]), WriteOptions::default().row_group_rows(100))
}

#[test]
fn a_stream_keeps_to_its_threads() {
    let bytes = ten_row_groups();
    for file in [open(&bytes), block_on(ParquetFile::open_async(bytes.clone())).unwrap()] {
        let here = std::thread::current().name().map(str::to_owned);
        assert_eq!(threads_used(file.scan().threads(1)), [here].into());
        #[cfg(feature = "rayon")]
        {
            let pool = rayon::ThreadPoolBuilder::new().thread_name(|_| "ours".into());
            let scan = file.scan().thread_pool(pool.build().unwrap().into());
            assert_eq!(threads_used(scan), [Some("ours".into())].into());
        }
    }
}

#[test]
fn an_unordered_stream_does_not_wait_for_its_first_morsel() {
    /// Never answers a read of the first row group.
    struct Stalled(Bytes);
    impl AsyncSource for Stalled {
        async fn size(&self) -> io::Result<u64> {
            Source::size(&self.0)
        }

        async fn read_range(&self, range: Range<u64>) -> io::Result<Bytes> {
            if range.start == 4 {
                std::future::pending::<()>().await;
            }
            Source::read_range(&self.0, range)
        }
    }
    let bytes = unprunable(WriteOptions::default().row_group_rows(20_000));
    let metadata = open(&bytes).metadata().clone();
    let batch = block_on(async {
        let file = ParquetFile::with_metadata_async(Stalled(bytes), metadata).await.unwrap();
        let scan = file.scan().columns(["key"]).row_numbers("n").morsel_rows(20_000);
        scan.order(Order::Unordered).stream().await.unwrap().next().await.unwrap().unwrap()
    });
    assert!(batch.column("n").unwrap().values::<u64>().unwrap()[0] >= 20_000);
}

#[test]
fn a_dynamic_filter_that_only_prunes_keeps_whole_row_groups() {
    let options = WriteOptions::default().row_group_rows(10);
    let file = open(&write(&batch([("x", integers(0..30))]), options));
    let count = |set: fn(&DynamicFilter, Predicate)| {
        let filter = DynamicFilter::default();
        set(&filter, col("x").between(12, 14));
        rows(file.scan().dynamic_filter(filter)).len()
    };
    assert_eq!([count(DynamicFilter::set), count(DynamicFilter::prune_by)], [3, 10]);
}
