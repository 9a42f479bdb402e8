use std::io::{self, Write};

use marquetry::column::Data;
use marquetry::compression::Compression;
use marquetry::encoding::Encoding;
use marquetry::error::ErrorKind::{Io, Misuse, Unsupported};
use marquetry::metadata::KeyValue;
use marquetry::schema::{DataType, Schema};
use marquetry::write::{FileWriter, WriteOptions, write_summary};
use marquetry::{Column, ParquetFile};

use crate::model::{Datum, tables};
use crate::support::*;

#[test]
fn random_tables_round_trip_and_verify() {
    for table in tables(300) {
        let file = open(&table.bytes);
        assert!(rows(file.scan()) == table.rows);
        assert_verifies(&file);
    }
}

#[cfg(feature = "rayon")]
#[test]
fn the_bytes_do_not_depend_on_the_threads() {
    let table = batch([
        ("id", integers(0..30_000)),
        ("few", integers((0..30_000).map(|id| id % 9))),
        ("x", integers((0..30_000).rev())),
    ]);
    let pool = std::sync::Arc::new(rayon::ThreadPoolBuilder::new().num_threads(4).build().unwrap());
    let options = WriteOptions::default().row_group_bytes(100_000).thread_pool(pool);
    assert_eq!(write(&table, options.clone().threads(1)), write(&table, options));
}

#[test]
fn a_batch_that_does_not_fit_is_refused_and_the_writer_goes_on() {
    let schema: Schema =
        "message m { required int64 id; optional int32 price (DECIMAL(4,2)); }".parse().unwrap();
    let mut writer =
        FileWriter::new(Vec::new(), &schema, WriteOptions::default().sorted_by(["id"])).unwrap();
    let price = |cents: i128| {
        Column::from(vec![cents]).with_type(DataType::Decimal { precision: 4, scale: 2 }).unwrap()
    };
    let mut write = |id: Column, cents| writer.write(&batch([("id", id), ("price", price(cents))]));
    write(integers([5]), 1).unwrap();
    assert_fails(write(vec![6i32].into(), 1), Misuse, "is int64, but its column is int32");
    assert_fails(write(Column::nulls(DataType::Int64, 1), 1), Misuse, "required, but holds a null");
    assert_fails(write(integers([9]), 1 << 40), Misuse, "does not fit int32");
    assert_fails(
        write(integers([4]), 1),
        Misuse,
        "row 1 of the output is out of the declared order",
    );
    write(integers([6]), 2).unwrap();
    assert_fails(
        writer.write(&batch([("id", integers([7]))])),
        Misuse,
        "the schema has [id, price]",
    );
    assert_eq!(ids(open(&finish(writer)).scan()), [5, 6]);

    let with = |options| FileWriter::new(Vec::new(), &schema, options);
    assert_fails(
        with(WriteOptions::default().column("id", |id| id.encoding(Encoding::Alp))),
        Misuse,
        "ALP is not an encoding for int64",
    );
    assert_fails(with(WriteOptions::default().compression(Compression::Lz4)), Misuse, "lz4_raw");
    assert_fails(with(WriteOptions::default().partition_prefix(1)), Misuse, "sorting columns");
}

#[test]
fn column_encoders_take_levels_or_keys_on_any_thread() {
    let schema: Schema =
        "message m { repeated int64 xs; required binary name (STRING); }".parse().unwrap();
    let mut writer = FileWriter::new(Vec::new(), &schema, WriteOptions::default()).unwrap();
    let [mut xs, mut names] = writer.column_encoders().try_into().unwrap();
    assert_fails(xs.write_levels(&integers([1]), &[2], &[0]), Misuse, "a level is 2");
    assert_fails(xs.write_levels(&integers([1]), &[1, 1], &[0, 1]), Misuse, "call for 2 values");
    assert_fails(xs.write_levels(&integers([1]), &[0, 1], &[0, 1]), Misuse, "null or empty");
    assert_fails(xs.write_levels(&integers([1]), &[1], &[1]), Misuse, "must be zero");
    xs.write_levels(&integers([7, 8, 9]), &[1, 1, 0, 1], &[0, 1, 0, 0]).unwrap();
    let keys = Data::Dictionary {
        keys: vec![2, 1, 2].into(),
        values: strings(["unused", "b", "c"]).into(),
    };
    names.write(&Column::new(DataType::String, 3, None, keys).unwrap()).unwrap();
    let chunks =
        [xs, names].map(|encoder| std::thread::spawn(|| encoder.finish()).join().unwrap().unwrap());
    assert_fails(
        writer.append_row_group(chunks.iter().rev().cloned().collect()),
        Misuse,
        "does not fit",
    );
    writer.append_row_group(chunks.into()).unwrap();

    let file = open(&finish(writer));
    let read = file.scan().batches().unwrap().next().unwrap().unwrap();
    assert_eq!(
        Vec::from_iter(read.rows().map(|row| row.to_string())),
        ["{xs: [7, 8], name: c}", "{xs: [], name: b}", "{xs: [9], name: c}"]
    );
    assert_eq!(
        file.metadata().row_group(0).unwrap().column(1).unwrap().raw_statistics().max_value,
        Some(&b"c"[..])
    );
}

#[test]
fn items_under_a_null_list_are_left_out() {
    let data = Data::List { offsets: vec![1, 2, 4, 5].into(), items: Box::new(integers(0..6)) };
    let lists = Column::new(
        DataType::list(DataType::Int64, false),
        3,
        Some([true, false, true].into_iter().collect()),
        data,
    )
    .unwrap();
    let table = batch([("xs", lists)]);
    assert_eq!(rows(open(&write(&table, WriteOptions::default())).scan()), Datum::rows(&table));
}

#[test]
fn pages_row_groups_and_memory_keep_to_their_limits() {
    let options =
        WriteOptions::default().compression(Compression::Uncompressed).row_group_bytes(80_000);
    let table = batch([("id", integers(0..100_000))]);
    let mut writer =
        writer(&table, options.all_columns(|column| column.dictionary(false).page_bytes(4000)));
    for start in (0..100_000).step_by(1000) {
        writer.write(&table.slice(start..start + 1000).unwrap()).unwrap();
        assert!(writer.memory_size() < 110_000);
    }
    let file = open(&finish(writer));
    assert!(
        file.metadata()
            .row_groups()
            .all(|group| group.column(0).unwrap().compressed_size() < 84_000)
    );
    assert!(
        file.pages(0, "id").unwrap().all(|page| page.unwrap().header().uncompressed_size() <= 4008)
    );
    assert!((10..=11).contains(&file.metadata().row_groups().len()));
}

#[test]
fn each_chunk_gets_an_encoding_that_pays() {
    let encodings = |values: Column, options: WriteOptions| {
        let file =
            open(&write(&batch([("x", values)]), options.compression(Compression::Uncompressed)));
        let mut encodings = Vec::from_iter(
            file.pages(0, "x").unwrap().map(|page| page.unwrap().header().encoding()),
        );
        encodings.dedup();
        encodings
    };
    let (usual, few) = (WriteOptions::default, || (0..30_000).map(|id| id % 5 * 1_000_003));
    assert_eq!(encodings(integers(0..30_000), usual()), [Encoding::Plain]);
    assert_eq!(encodings(integers(few()), usual()), [Encoding::Plain, Encoding::RleDictionary]);
    let overflowing = usual().all_columns(|column| column.dictionary_bytes(1000));
    assert_eq!(
        encodings(integers(few().chain(0..30_000)), overflowing),
        [Encoding::Plain, Encoding::RleDictionary, Encoding::Plain]
    );
    let smallest = || usual().all_columns(|column| column.smallest_encoding(true));
    assert_eq!(encodings(integers(0..30_000), smallest()), [Encoding::DeltaBinaryPacked]);
    assert_eq!(encodings(integers(few()), smallest()), [Encoding::Plain, Encoding::RleDictionary]);
}

#[test]
fn a_failure_at_any_write_leaves_no_valid_file() {
    /// Fails once, and would then go on as if nothing had happened.
    struct Flaky<'a>(&'a mut Vec<u8>, isize);
    impl Write for Flaky<'_> {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.1 -= 1;
            if self.1 == -1 { Err(io::ErrorKind::StorageFull.into()) } else { self.0.write(bytes) }
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let table = batch([("id", integers(0..100))]);
    let (schema, options) = (
        Schema::new(table.fields().to_vec()).unwrap(),
        WriteOptions::default().row_group_rows(60).column("id", |id| id.bloom_filter(0.1)),
    );
    for failing_call in 0.. {
        let mut bytes = Vec::new();
        let mut writer =
            FileWriter::new(Flaky(&mut bytes, failing_call), &schema, options.clone()).unwrap();
        _ = [writer.write(&table), writer.write(&table)];
        let outcome = writer.finish();
        assert_eq!(ParquetFile::new(marquetry::types::Bytes::from(bytes)).is_ok(), outcome.is_ok());
        if outcome.is_ok() {
            return assert!(failing_call > 15);
        }
        assert_fails(outcome, Io, "cannot write");
    }
}

#[test]
fn a_path_is_replaced_only_by_a_whole_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("ids.parquet");
    let start = |first: i64| {
        let table = batch([("id", integers(first..first + 3))]);
        let mut writer = FileWriter::create(
            &path,
            &Schema::new(table.fields().to_vec()).unwrap(),
            WriteOptions::default(),
        )
        .unwrap();
        writer.write(&table).and_then(|()| writer.finish_row_group()).unwrap();
        writer
    };
    start(0).finish().unwrap();
    drop(start(10));
    let (old, writer) = (ParquetFile::open(&path).unwrap(), start(20));
    writer.finish().unwrap();
    assert_eq!(
        (ids(old.scan()), ids(ParquetFile::open(&path).unwrap().scan())),
        (vec![0, 1, 2], vec![20, 21, 22])
    );
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn a_summary_lists_every_files_row_groups() {
    let options = WriteOptions::default()
        .key_value(KeyValue::new("owner", Some("us".into())))
        .key_value(KeyValue::new("flag", None));
    let files =
        [3, 4].map(|rows| open(&write(&batch([("id", integers(0..rows))]), options.clone())));
    let mut bytes = Vec::new();
    write_summary(
        &mut bytes,
        [("a.parquet", files[0].metadata()), ("b/c.parquet", files[1].metadata())],
    )
    .unwrap();
    let summary = open(&bytes.into());
    assert_eq!(
        (summary.metadata().num_rows(), summary.metadata().key_value("owner")),
        (7, Some(&b"us"[..]))
    );
    assert_eq!(
        summary.metadata().row_group(1).unwrap().column(0).unwrap().file_path(),
        Some("b/c.parquet")
    );
    assert_fails(try_rows(summary.scan()), Unsupported, "a.parquet");
}

#[test]
fn categories_lead_the_dictionary_and_have_to_fit_the_leaf() {
    let table = batch([("size", strings(["other", "high"]))]);
    let with = |entries: Column| {
        WriteOptions::default().leaf(0, move |leaf| leaf.categories(entries.clone()))
    };
    let file = open(&write(&table, with(strings(["low", "high"]))));
    let chunk = file.metadata().row_group(0).unwrap().column(0).unwrap();
    assert_eq!(file.dictionary(&chunk).unwrap(), Some(strings(["low", "high", "other"])));
    let refused = FileWriter::new(Vec::new(), file.schema(), with(integers([1])));
    assert_fails(refused, Misuse, "the categories have to be");
}

#[test]
fn options_for_a_leaf_that_the_schema_lacks_are_refused() {
    let schema: Schema = "message m { required int64 a; required int64 b; }".parse().unwrap();
    let with = |index| {
        let options = WriteOptions::default().leaf(index, |leaf| leaf.dictionary(false));
        FileWriter::new(Vec::new(), &schema, options)
    };
    assert!(with(1).is_ok());
    assert_fails(with(2), Misuse, "there is no leaf 2 among 2");
}

#[test]
fn pages_of_lists_must_hold_the_rows_that_they_are_said_to() {
    let lists = Column::from_lists(vec![0, 2, 4, 6, 8], integers(0..8), None).unwrap();
    let writer = writer(&batch([("l", lists)]), WriteOptions::default());
    let mut encoder = writer.column_encoders().remove(0);
    let defined = writer.schema().columns()[0].max_definition_level();
    encoder.write_levels(&integers(0..8), &[defined; 8], &[0, 1].repeat(4)).unwrap();
    let chunk = encoder.finish().unwrap();
    let declared = |rows| {
        marquetry::serialize::EncodedChunk::from_pages(
            &writer.schema().columns()[0],
            rows,
            chunk.pages().to_vec(),
        )
    };
    assert_eq!(declared(4).unwrap().num_rows(), 4);
    assert_fails(declared(3), Misuse, "do not hold 3 rows");
    assert_fails(declared(5), Misuse, "do not hold 5 rows");
}

#[test]
fn a_new_type_for_the_same_bits_changes_no_value() {
    use marquetry::schema::{DataType, TimeUnit};
    let timestamp = |unit| DataType::Timestamp { unit, utc: true };
    let millis = integers([1500]).with_type(timestamp(TimeUnit::Millis)).unwrap();
    assert_fails(millis.with_type(timestamp(TimeUnit::Micros)), Misuse, "promote");
    assert_fails(integers([1]).with_type(DataType::Float64), Misuse, "promote");
    assert_fails(integers([-1]).with_type(DataType::UInt64), Misuse, "promote");
}
