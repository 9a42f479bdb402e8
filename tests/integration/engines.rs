//! What an engine takes over from the library: memory, chunks, pages, codecs and caches.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use marquetry::compression::{Codec, Compression};
use marquetry::deserialize::PageDecoder;
use marquetry::encoding::Encoding;
use marquetry::error::ErrorKind::{Corrupt, Io, Misuse, Unsupported};
use marquetry::page::{CompressedPage, PageBuilder};
use marquetry::schema::Schema;
use marquetry::serialize::EncodedChunk;
use marquetry::types::Bytes;
use marquetry::write::{FileWriter, PageVersion, RollingWriter, SpillStore, WriteOptions};
use marquetry::{Batch, Cache, Column, OpenOptions, col};

use crate::model::{Datum, tables};
use crate::support::*;

#[derive(Default)]
pub struct Spills {
    pub held: Mutex<HashMap<u64, Bytes>>,
    pub puts: AtomicU64,
}

impl SpillStore for Spills {
    fn put(&self, bytes: Bytes) -> io::Result<u64> {
        let key = self.puts.fetch_add(1, Relaxed);
        self.held.lock().unwrap().insert(key, bytes);
        Ok(key)
    }

    fn get(&self, key: u64) -> io::Result<Bytes> {
        Ok(self.held.lock().unwrap()[&key].clone())
    }

    fn remove(&self, key: u64) {
        self.held.lock().unwrap().remove(&key).unwrap();
    }
}

/// Integers that do not compress.
pub fn noise(rows: usize) -> Batch {
    let mut rng = fastrand::Rng::with_seed(1);
    batch([("id", integers((0..rows).map(|_| rng.i64(..))))])
}

#[test]
fn a_writer_under_a_budget_keeps_every_row() {
    let store = Arc::new(Spills::default());
    for mut table in tables(30) {
        let budget = table.rng.usize(5000..100_000);
        let file = open(&table.write(table.options.clone().memory_budget(budget, store.clone())));
        assert!(rows(file.scan()) == table.rows);
        assert_verifies(&file);
    }
    assert!(store.puts.load(Relaxed) > 0 && store.held.lock().unwrap().is_empty());
}

#[test]
fn spilled_pages_stay_in_one_row_group_and_are_checked() {
    let (all, store) = (noise(100_000), Arc::new(Spills::default()));
    let options = WriteOptions::default().memory_budget(200_000, store.clone());
    let [intact, damaged] = [(); 2].map(|()| {
        let mut writer = writer(&all, options.clone());
        writer.write(&all).unwrap();
        assert!(writer.memory_size() <= 200_000);
        assert!(writer.estimated_size().unwrap().abs_diff(800_000) < 80_000);
        writer
    });
    let file = open(&finish(intact));
    assert!(file.metadata().row_groups().len() == 1 && rows(file.scan()) == Datum::rows(&all));
    store.held.lock().unwrap().values_mut().for_each(|body| *body = vec![0; body.len()].into());
    assert_fails(damaged.finish(), Io, "the spill store gave other bytes");
    assert!(store.held.lock().unwrap().is_empty());
}

#[test]
fn nested_columns_are_written_a_chunk_at_a_time_and_read_a_page_at_a_time() {
    for table in tables(40) {
        let all = table.batch();
        let mut writer = FileWriter::new(Vec::new(), &table.schema, table.options.clone()).unwrap();
        let tops = table.schema.fields().iter().zip(all.columns());
        let tops = tops.flat_map(|(field, column)| field.leaves().map(move |_| column));
        for (mut encoder, column) in writer.column_encoders().into_iter().zip(tops) {
            encoder.write(column).unwrap();
            writer.append_chunk(encoder.finish().unwrap()).unwrap();
        }
        let bytes = finish(writer);
        let file = open(&bytes);
        assert!(rows(file.scan()) == table.rows);
        assert_verifies(&file);

        for (group, leaf) in file
            .metadata()
            .row_groups()
            .flat_map(|group| file.schema().columns().iter().map(move |leaf| (group, leaf)))
        {
            let chunk = group.column(leaf.index()).unwrap();
            let range = chunk.byte_range();
            let stored = bytes.slice(range.start as usize..range.end as usize);
            let pages = CompressedPage::parse_all(leaf, chunk.compression(), stored).unwrap();
            let mut decoder = PageDecoder::new(leaf);
            let columns = pages.iter().filter_map(|page| decoder.decode(page).unwrap());
            let found =
                columns.flat_map(|rows| (0..rows.len()).map(move |at| Datum::at(&rows, at)));
            let row = Datum::Struct;
            let wanted =
                table.rows.iter().map(|all| only_leaf(all, table.schema.fields(), leaf.index()));
            assert!(found.map(|value| row(vec![value])).eq(wanted), "{}", leaf.path());
        }
    }
}

/// A struct's or a list's value with only the branch that leads to `leaf`.
fn only_leaf(value: &Datum, children: &[marquetry::schema::Field], leaf: usize) -> Datum {
    let Some(at) = children.iter().position(|child| child.leaves().contains(&leaf)) else {
        return value.clone();
    };
    let below = |part| only_leaf(part, children[at].data_type().children(), leaf);
    match value {
        Datum::Struct(members) => Datum::Struct(vec![below(&members[at])]),
        Datum::List(items) => Datum::List(items.iter().map(below).collect()),
        other => other.clone(),
    }
}

#[test]
fn a_row_group_of_single_chunks_is_checked() {
    let all = batch([("id", integers([2, 1])), ("b", integers([0, 0]))]);
    let start = |options| {
        let mut writer = writer(&all, options);
        let encode = |(mut encoder, column): (marquetry::serialize::ColumnEncoder, _)| {
            encoder.write(column).and_then(|()| encoder.finish()).unwrap()
        };
        let mut chunks = writer.column_encoders().into_iter().zip(all.columns()).map(encode);
        writer.append_chunk(chunks.next().unwrap()).unwrap();
        (writer, chunks.next().unwrap())
    };
    let (mut half, _) = start(WriteOptions::default());
    assert_fails(half.write(&all), Misuse, "lacks the chunk of b");
    assert_fails(half.finish(), Misuse, "lacks the chunk of b");
    let only = batch([("id", integers([1]))]);
    let schema = Schema::new(only.fields().to_vec()).unwrap();
    let mut full = FileWriter::new(&mut [][..], &schema, WriteOptions::default()).unwrap();
    let mut encoder = full.column_encoders().remove(0);
    encoder.write(&only.columns()[0]).unwrap();
    assert_fails(full.append_chunk(encoder.finish().unwrap()), Io, "cannot write");
    assert_fails(full.finish(), Io, "incomplete");
    let (mut unsorted, last) = start(WriteOptions::default().sorted_by(["id"]));
    assert_fails(unsorted.append_chunk(last), Misuse, "out of the declared order");
    assert_fails(unsorted.finish(), Misuse, "incomplete");
}

#[test]
fn pages_of_ones_own_get_an_index() {
    let schema: Schema = "message m { optional int64 id; }".parse().unwrap();
    let leaf = &schema.columns()[0];
    // One bit-packed group of definition levels: a value, a null and a value.
    let builder = PageBuilder::data(leaf, Encoding::Plain, 3).v2(3, 1, &[], &[3, 0b101]);
    let values = [[1, 2], [10, 20]];
    let page = |values: [i64; 2]| {
        let body = values.map(i64::to_le_bytes).concat();
        builder.clone().compress(Compression::Snappy, &body).unwrap()
    };
    let chunk = EncodedChunk::from_pages(leaf, 6, values.map(page)).unwrap();
    assert_fails(chunk.clone().with_page_statistics([]), Misuse, "2 pages");
    let chunk = chunk.with_page_statistics(values.map(|ends| (integers(ends), 1))).unwrap();
    let mut writer = FileWriter::new(Vec::new(), &schema, WriteOptions::default()).unwrap();
    writer.append_chunk(chunk).unwrap();
    let file = open(&finish(writer));
    assert_verifies(&file);
    let second = batch([("id", Column::from_options([Some(10i64), None, Some(20)]).unwrap())]);
    assert_eq!(rows(file.scan().prune_by(col("id").gt(5))), Datum::rows(&second));
}

#[test]
fn a_dictionary_page_keeps_the_encoding_that_it_is_given() {
    let schema: Schema = "message m { required int32 id; }".parse().unwrap();
    let kind = marquetry::page::PageKind::Dictionary;
    let legacy = Encoding::PlainDictionary;
    let page =
        CompressedPage::new(&schema.columns()[0], kind, legacy, 1, Compression::Snappy, &[0; 4]);
    assert_eq!(page.unwrap().header().encoding(), legacy);
}

#[test]
fn a_v2_page_is_compressed_only_if_that_pays() {
    for (all, pays) in [(noise(1000), false), (batch([("id", integers(0..1000))]), true)] {
        let options = WriteOptions::default()
            .all_columns(|column| column.page_version(PageVersion::V2).dictionary(false));
        let file = open(&write(&all, options));
        let page = Iterator::next(&mut file.pages(0, "id").unwrap()).unwrap().unwrap();
        assert_eq!(page.data().len().cmp(&8000), if pays { 0 } else { 1 }.cmp(&1));
        assert!(rows(file.scan()) == Datum::rows(&all));
    }
}

/// Claims to be LZO, and stores the bytes backwards. It drops this many bytes when it decompresses.
struct Backwards(AtomicUsize);

impl Codec for Backwards {
    fn compression(&self) -> Compression {
        Compression::Lzo
    }

    fn compress(&self, input: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        out.extend(input.iter().rev());
        Ok(())
    }

    fn decompress(&self, input: &[u8], _: usize) -> io::Result<Bytes> {
        Ok(input.iter().rev().skip(self.0.load(Relaxed)).copied().collect())
    }
}

#[test]
fn a_codec_of_ones_own_writes_and_reads() {
    let (all, codec) = (noise(100), Arc::new(Backwards(0.into())));
    let bytes = write(&all, WriteOptions::default().all_columns(|one| one.codec(codec.clone())));
    assert_fails(try_rows(open(&bytes).scan()), Unsupported, "LZO");
    let file = OpenOptions::default().codec(codec.clone()).open_source(bytes).unwrap();
    assert!(rows(file.scan()) == Datum::rows(&all));
    codec.0.store(1, Relaxed);
    assert_fails(try_rows(file.scan()), Corrupt, "gave 799 bytes");
}

#[test]
fn a_cache_key_and_a_given_index_save_reads() {
    let options = WriteOptions::default().all_columns(|column| column.page_rows(100));
    let [bytes, other] =
        [0..5000, 1..5001].map(|ids| write(&batch([("id", integers(ids))]), options.clone()));
    let lookup = |options: &OpenOptions, bytes: &Bytes| {
        let (file, recorder) = Recorder::open(bytes);
        assert_eq!(ids(reopen(&file, options.clone()).scan().filter(col("id").eq(777))), [777]);
        recorder
    };
    let cached = OpenOptions::default().cache(Cache::new(1 << 20));
    let keyed = cached.clone().cache_key("ids");
    assert!(lookup(&keyed, &bytes).total() > 0);
    assert_eq!(lookup(&keyed, &bytes).total(), 0);
    assert!(lookup(&cached, &bytes).total() > 0);
    assert!(lookup(&keyed, &other).total() > 0);

    let range = open(&bytes).metadata().page_index_range().unwrap();
    let index = bytes.slice(range.start as usize..range.end as usize);
    assert!(lookup(&OpenOptions::default(), &bytes).touched(range.clone()));
    assert!(!lookup(&OpenOptions::default().page_index(range.start, index), &bytes).touched(range));

    let (_, recorder) = Recorder::open(&bytes);
    let file = OpenOptions::default().footer_request_bytes(3000).open_source(recorder.clone());
    let size = bytes.len() as u64;
    assert_eq!(file.unwrap().metadata().file_size(), Some(size));
    assert_eq!((recorder.reads().len(), recorder.total()), (1, 3000));
}

#[test]
fn finished_files_outlive_a_failure() {
    let all = noise(10_000);
    let mut rolling = RollingWriter::new(10_000, |index| match index {
        0..3 => Ok(writer(&all, WriteOptions::default())),
        _ => Err(io::Error::other("no room").into()),
    });
    rolling.write(&all.slice(0..5).unwrap()).unwrap();
    assert!(rolling.memory_size() > 0);
    rolling.roll().unwrap();
    assert_eq!(rolling.take_finished()[0].metadata().num_rows(), 5);
    assert_fails(rolling.write(&all), Io, "no room");
    let files = rolling.take_finished().into_iter();
    let sizes = files.map(|file| (file.index(), file.size() == file.into_sink().len() as u64));
    assert_eq!(Vec::from_iter(sizes), [(1, true), (2, true)]);
}
