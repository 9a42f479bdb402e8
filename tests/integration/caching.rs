//! What an open file remembers, and which requests a scan makes.

use std::io;
use std::ops::Range;

use marquetry::projection::Projection;
use marquetry::read::Source;
use marquetry::scan::{Order, Scan};
use marquetry::types::Bytes;
use marquetry::write::WriteOptions;
use marquetry::{Batch, Cache, OpenOptions, ParquetFile, col};

use crate::model::{Datum, tables};
use crate::support::*;

#[test]
fn no_cache_changes_an_answer() {
    for bytes in [0, 3000, 1 << 24] {
        let cache = Cache::new(bytes);
        let options = OpenOptions::default().cache(cache.clone());
        let tables = Vec::from_iter(tables(12).filter(|table| !table.rows.is_empty()));
        let open =
            |bytes: &Bytes| options.clone().name("the same").open_source(bytes.clone()).unwrap();
        let files = Vec::from_iter(tables.iter().map(|table| (open(&table.bytes), &table.rows)));
        std::thread::scope(|scope| {
            for seed in 0..3 {
                let files = &files;
                scope.spawn(move || {
                    let mut rng = fastrand::Rng::with_seed(seed);
                    for _ in 0..60 {
                        let (file, all) = &files[rng.usize(..files.len())];
                        let picks = [rng.usize(..all.len()), rng.usize(..all.len())];
                        let scan = file.scan().layout(LAYOUTS[rng.usize(..3)]);
                        let taken = rows(scan.take(picks.map(|row| row as u64)));
                        assert!(taken.iter().eq(picks.map(|row| &all[row])));
                    }
                });
            }
        });
        assert!(files.iter().all(|(file, all)| rows(file.scan()) == **all));
        assert!(cache.bytes() <= bytes);
        drop(files);
        assert_eq!(cache.bytes(), 0);
    }
}

fn indexed() -> Bytes {
    let words = Vec::from_iter((0..20_000).map(|id| format!("word {}", id * 7 % 300)));
    let table =
        batch([("id", integers(0..20_000)), ("word", strings(words.iter().map(|word| &**word)))]);
    let options =
        WriteOptions::default().row_group_rows(10_000).all_columns(|column| column.page_rows(1000));
    write(&table, options.column("id", |column| column.dictionary(false).bloom_filter(0.01)))
}

/// The two pages that hold `row` of the first row group.
fn pages_of(bytes: &Bytes, row: usize) -> Vec<Range<u64>> {
    let file = open(bytes);
    let chunks = file.metadata().row_group(0).unwrap().columns();
    let offsets = chunks.map(|chunk| file.offset_index(&chunk.unwrap()).unwrap().unwrap());
    offsets.map(|offsets| offsets.pages()[row / 1000].byte_range()).collect()
}

#[test]
fn a_second_lookup_reads_only_pages_that_are_new() {
    let bytes = indexed();
    let (file, recorder) = Recorder::open(&bytes);
    let file = reopen(&file, OpenOptions::default().cache(Cache::new(1 << 24)));
    let reads_for = |id: i64| {
        recorder.reads.lock().unwrap().clear();
        assert_eq!(ids(file.scan().filter(col("id").eq(id))), [id]);
        recorder.reads()
    };
    assert!(reads_for(2500).len() > 2);
    assert_eq!(reads_for(7500), pages_of(&bytes, 7500));
    assert_eq!(reads_for(7600), []);
}

#[test]
fn without_a_page_index_a_second_lookup_knows_where_the_pages_are() {
    let bytes = indexed();
    let (_, recorder) = Recorder::open(&bytes);
    let options = OpenOptions::default().use_page_index(false).cache(Cache::new(1 << 24));
    let file = options.open_source(recorder.clone()).unwrap();
    assert_eq!(ids(file.scan().take([2500])), [2500]);
    recorder.reads.lock().unwrap().clear();
    assert_eq!(ids(file.scan().take([7500])), [7500]);
    assert_eq!(recorder.reads(), pages_of(&bytes, 7500));
}

#[test]
fn without_a_cache_indexes_are_still_read_once() {
    let (file, recorder) = Recorder::open(&indexed());
    assert_eq!(ids(file.scan().filter(col("id").lt(1))), [0]);
    recorder.reads.lock().unwrap().clear();
    assert_eq!(ids(file.scan().filter(col("id").lt(2))), [0, 1]);
    let chunk = file.metadata().row_group(0).unwrap().column(0).unwrap();
    assert!(file.column_index(&chunk).unwrap().is_some());
    assert!(!recorder.touched(chunk.offset_index_range().unwrap()));
    assert!(!recorder.touched(chunk.column_index_range().unwrap()));
}

#[test]
fn a_page_that_was_not_verified_is_not_kept_for_a_scan_that_verifies() {
    let options =
        WriteOptions::default().compression(marquetry::compression::Compression::Uncompressed);
    let bytes = write(
        &batch([("id", integers(0..100))]),
        options.all_columns(|column| column.checksums(true)),
    );
    let end = open(&bytes).metadata().row_group(0).unwrap().column(0).unwrap().byte_range().end;
    let mut damaged = bytes.to_vec();
    damaged[end as usize - 1] ^= 1;
    let damaged = Bytes::from(damaged);
    let options = OpenOptions::default().cache(Cache::new(1 << 20));
    let unchecked = options.clone().verify_checksums(false).open_source(damaged.clone()).unwrap();
    assert_eq!(ids(unchecked.scan().take([3])), [3]);
    let file = options.open_source(damaged).unwrap();
    assert_fails(try_rows(file.scan().take([3])), marquetry::error::ErrorKind::Corrupt, "checksum");
}

#[derive(Clone)]
struct Remote(Recorder);

impl Source for Remote {
    fn size(&self) -> io::Result<u64> {
        self.0.size()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.0.read_at(offset, buffer)
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn merge_gap(&self) -> u64 {
        1 << 20
    }
}

#[test]
fn a_remote_scan_fetches_its_pages_in_one_request_for_all_morsels() {
    let bytes = indexed();
    for (order, uses_index) in
        [(Order::Forward, true), (Order::Reverse, true), (Order::Reverse, false)]
    {
        let (_, recorder) = Recorder::open(&bytes);
        let options = OpenOptions::default().use_page_index(uses_index);
        let file: ParquetFile = options.open_source(Remote(recorder.clone())).unwrap();
        recorder.reads.lock().unwrap().clear();
        let scan = file.scan().morsel_rows(1500).batch_bytes(20_000).order(order);
        assert_eq!(ids(scan).len(), 20_000);
        assert_eq!(recorder.reads().len(), 1 + usize::from(uses_index));
        assert!(recorder.total() < bytes.len() as u64);
    }
}

#[cfg(feature = "async")]
#[test]
fn an_async_file_loads_and_remembers_without_blocking() {
    use futures_util::TryStreamExt;
    futures_executor::block_on(async {
        let bytes = indexed();
        let (_, recorder) = Recorder::open(&bytes);
        let options = OpenOptions::default().cache(Cache::new(1 << 24));
        let file = options.open_async(recorder.clone()).await.unwrap();
        let chunk = file.metadata().row_group(1).unwrap().column(0).unwrap();

        assert_eq!(file.offset_index_async(&chunk).await.unwrap().unwrap().pages().len(), 10);
        assert_eq!(
            file.column_index_async(&chunk).await.unwrap().unwrap().raw_statistics().len(),
            10
        );
        let filter = file.bloom_filter_async(&chunk).await.unwrap().unwrap();
        assert!(filter.may_contain(12_345).unwrap() && !filter.may_contain(5).unwrap());

        for row in [2500, 7500] {
            recorder.reads.lock().unwrap().clear();
            let stream = file.scan().take([row]).stream().await.unwrap();
            let batches: Vec<_> = stream.try_collect().await.unwrap();
            assert_eq!(batches[0].columns()[0].values::<i64>().unwrap(), [row as i64]);
        }
        assert_eq!(recorder.reads(), pages_of(&bytes, 7500));
    });
}

#[test]
fn the_segments_of_a_reverse_scan_read_only_their_own_pages() {
    let bytes = indexed();
    let (file, recorder) = Recorder::open(&bytes);
    assert!(
        ids(file.scan().order(Order::Reverse).batch_bytes(100_000))
            .into_iter()
            .eq((0..20_000).rev())
    );
    assert!(
        recorder.total() < bytes.len() as u64 * 3 / 2,
        "{} of {}",
        recorder.total(),
        bytes.len()
    );
}

/// Scans twice, and checks that the second scan gives the same rows with no read.
fn assert_repeats_without_io(recorder: &Recorder, scan: impl Fn() -> Vec<Datum>) {
    let first = scan();
    recorder.reads.lock().unwrap().clear();
    assert!(scan() == first);
    assert_eq!(recorder.reads(), []);
}

/// Everything, and a filter that passes so few rows that some pages are never decoded.
fn whole_and_filtered(file: &ParquetFile) -> [Scan; 2] {
    let first = Projection::new().leaf(0);
    let keep = |batch: &Batch| Ok((0..batch.len()).map(|row| row == 1).collect());
    [file.scan(), file.scan().filter_with(first, keep)]
}

#[test]
fn a_repeated_scan_that_fits_reads_nothing() {
    for (table, case) in tables(24).zip(0..) {
        for scan in 0..2 {
            let (_, recorder) = Recorder::open(&table.bytes);
            let options =
                OpenOptions::default().use_page_index(case % 2 == 0).cache(Cache::new(1 << 26));
            let file = match case % 3 {
                0 => options.open_source(Remote(recorder.clone())),
                _ => options.open_source(recorder.clone()),
            };
            let file = file.unwrap();
            assert_repeats_without_io(&recorder, || rows(whole_and_filtered(&file)[scan].clone()));
            assert!(rows(file.scan()) == table.rows);
        }
    }
}

#[cfg(feature = "async")]
#[test]
fn a_repeated_stream_fetches_not_even_the_pages_that_its_filter_skipped() {
    use futures_executor::block_on;
    use futures_util::TryStreamExt;
    let streamed = |scan: Scan| {
        let batches: Vec<_> = block_on(block_on(scan.stream()).unwrap().try_collect()).unwrap();
        Vec::from_iter(batches.iter().flat_map(Datum::rows))
    };
    for (table, case) in tables(24).zip(0..) {
        let (_, recorder) = Recorder::open(&table.bytes);
        let options =
            OpenOptions::default().use_page_index(case % 2 == 0).cache(Cache::new(1 << 26));
        let file = block_on(options.open_async(recorder.clone())).unwrap();
        let [whole, filtered] = whole_and_filtered(&file);
        assert_repeats_without_io(&recorder, || streamed(filtered.clone()));
        assert!(streamed(whole) == table.rows);
    }
}

#[test]
fn a_large_scan_neither_flushes_nor_fills_the_cache() {
    const CAPACITY: usize = 1 << 20;
    let cache = Cache::new(CAPACITY);
    let options = OpenOptions::default().cache(cache.clone());
    let (_, recorder) = Recorder::open(&indexed());
    let small = options.open_source(recorder.clone()).unwrap();
    let pages =
        WriteOptions::default().all_columns(|column| column.dictionary(false).page_rows(1000));
    let large = options.open_source(write(&batch([("id", integers(0..400_000))]), pages)).unwrap();
    assert_repeats_without_io(&recorder, || {
        let before = cache.bytes();
        assert_eq!(ids(large.scan().threads(2)).len(), 400_000);
        assert!(cache.bytes() - before < CAPACITY / 8);
        rows(small.scan())
    });
}

#[test]
fn a_full_cache_takes_in_a_new_scan() {
    let options = OpenOptions::default().cache(Cache::new(1 << 20));
    let with_rows = |count: i64| {
        let pages =
            WriteOptions::default().all_columns(|column| column.dictionary(false).page_rows(2000));
        let (_, recorder) = Recorder::open(&write(&batch([("id", integers(0..count))]), pages));
        (options.open_source(recorder.clone()).unwrap(), recorder)
    };
    let (old, _) = with_rows(115_000);
    assert_eq!(ids(old.scan()).len(), 115_000);
    let (small, recorder) = with_rows(40_000);
    assert_repeats_without_io(&recorder, || rows(small.scan()));
    let (large, recorder) = with_rows(90_000);
    (0..2).for_each(|_| assert_eq!(ids(large.scan()).len(), 90_000));
    assert_repeats_without_io(&recorder, || rows(large.scan()));
}

#[test]
fn a_lookup_is_cached_although_its_unindexed_chunk_is_larger_than_the_cache() {
    let pages =
        WriteOptions::default().all_columns(|column| column.dictionary(false).page_rows(50_000));
    let (_, recorder) = Recorder::open(&write(&batch([("id", integers(0..500_000))]), pages));
    let options = OpenOptions::default().use_page_index(false).cache(Cache::new(3 << 20));
    let file = options.open_source(recorder.clone()).unwrap();
    assert_repeats_without_io(&recorder, || rows(file.scan().take([77_000])));
}

#[test]
fn a_full_cache_takes_the_pages_of_a_lookup_that_is_repeated() {
    let (_, recorder) = Recorder::open(&indexed());
    let cache = Cache::new(100_000);
    let file = OpenOptions::default().cache(cache.clone()).open_source(recorder.clone()).unwrap();
    let look_up = |row: u64| rows(file.scan().take([row]));
    (0..19).for_each(|page| drop(look_up(page * 1000)));
    assert!((80_000..=100_000).contains(&cache.bytes()));
    look_up(19_500);
    assert_repeats_without_io(&recorder, || look_up(19_500));
}
