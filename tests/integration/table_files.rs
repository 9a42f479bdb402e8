//! What a table format asks of a writer and of a footer.

use fastrand::Rng;
use marquetry::compression::Compression;
use marquetry::encoding::Encoding;
use marquetry::error::ErrorKind;
use marquetry::schema::Schema;
use marquetry::statistics::FileSummary;
use marquetry::types::Bytes;
use marquetry::write::{ColumnOptions, FileWriter, RollingWriter, StatisticsLevel, WriteOptions};
use marquetry::{Batch, Column, Error};

use crate::filters::compare;
use crate::model::{Datum, tables};
use crate::support::*;

fn snappy() -> WriteOptions {
    WriteOptions::default().compression(Compression::Snappy)
}

/// Ids, and text whose length and randomness `shape` gives for each row.
fn texts(rows: usize, shape: impl Fn(usize) -> (usize, bool)) -> Batch {
    let mut rng = Rng::with_seed(1);
    let text = |row| {
        let (len, is_random) = shape(row);
        String::from_iter((0..len).map(|_| if is_random { rng.alphanumeric() } else { 'a' }))
    };
    let texts = Vec::from_iter((0..rows).map(text));
    batch([("id", integers(0..rows as i64)), ("text", strings(texts.iter().map(|text| &**text)))])
}

#[test]
fn files_roll_within_15_percent_however_the_rows_compress() {
    let with_filters = snappy().row_group_rows(300).all_columns(|column| column.bloom_filter(0.01));
    for (rows, step, options) in [
        (texts(20_000, |_| (20, true)), 20_000, snappy()),
        (texts(20_000, |_| (20, true)), 7, with_filters),
        (texts(30_000, |row| (100, row > 25_000)), 8192, snappy()),
        (texts(20_000, |row| (if row % 5000 > 4900 { 1000 } else { 2 }, true)), 20_000, snappy()),
    ] {
        let mut writer = RollingWriter::new(60_000, |_| Ok(writer(&rows, options.clone())));
        for start in (0..rows.len()).step_by(step) {
            writer.write(&rows.slice(start..rows.len().min(start + step)).unwrap()).unwrap();
        }
        let files = writer.finish().unwrap();
        let sizes = Vec::from_iter(files.iter().map(|file| file.size()));
        assert!(sizes.len() > 5, "{sizes:?}");
        assert!(
            sizes[..sizes.len() - 1].iter().all(|size| (51_000..69_000).contains(size)),
            "{sizes:?}"
        );
        let mut all = Vec::new();
        for (index, file) in files.into_iter().enumerate() {
            let own_index = file.index();
            let size = file.size();
            let footer = file.metadata().clone();
            let bytes = Bytes::from(file.into_sink());
            assert_eq!((own_index, size), (index, bytes.len() as u64));
            assert_eq!(footer.bytes(), open(&bytes).metadata().bytes());
            all.extend(ids(open(&bytes).scan()));
        }
        assert_eq!(all, Vec::from_iter(0..rows.len() as i64));
    }
}

#[test]
fn lists_with_no_items_roll_too() {
    let mut rng = Rng::with_seed(1);
    let valid = (0..200_000).map(|_| rng.bool()).collect();
    let rows =
        batch([("l", Column::from_lists(vec![0; 200_001], integers([]), Some(valid)).unwrap())]);
    let mut writer = RollingWriter::new(10_000, |_| Ok(writer(&rows, snappy())));
    writer.write(&rows).unwrap();
    assert!((8500..11_500).contains(&writer.finish().unwrap()[0].size()));
}

#[test]
fn a_rolling_writer_does_not_hide_a_lost_file() {
    let rows = texts(100, |_| (20, true));
    let schema = Schema::new(rows.fields().to_vec()).unwrap();
    let mut full = RollingWriter::new(500, |_| {
        FileWriter::new(std::io::Cursor::new([0; 100]), &schema, snappy())
    });
    assert_fails(full.write(&rows), ErrorKind::Io, "cannot write");
    assert_fails(full.finish(), ErrorKind::Io, "an earlier file could not be finished");

    let refuse = |_| Err::<FileWriter<Vec<u8>>, _>(Error::new(ErrorKind::Io, "no room"));
    assert_fails(RollingWriter::new(500, refuse).write(&rows), ErrorKind::Io, "no room");
    assert!(RollingWriter::new(500, refuse).finish().unwrap().is_empty());
}

#[test]
fn the_estimate_is_near_the_final_size_and_changes_nothing() {
    for table in tables(40) {
        let mut writer = FileWriter::new(Vec::new(), &table.schema, table.options.clone()).unwrap();
        writer.write(&table.batch()).unwrap();
        assert_eq!(writer.num_rows(), table.rows.len() as u64);
        assert_eq!(writer.bytes_written(), writer.sink_mut().len() as u64);
        let estimate = writer.estimated_size().unwrap();
        let bytes = finish(writer);
        assert!(
            estimate.abs_diff(bytes.len() as u64) < bytes.len() as u64 / 30,
            "{estimate} for {}",
            bytes.len()
        );
        let mut unasked =
            FileWriter::new(Vec::new(), &table.schema, table.options.clone()).unwrap();
        unasked.write(&table.batch()).unwrap();
        assert!(finish(unasked) == bytes);
    }
    // It extrapolates over a few more rows, but not over many that compress less well.
    let rows = texts(10_500, |row| (50, row > 9900));
    for measured in [9900, 10_450] {
        let mut writer = writer(
            &rows,
            snappy().column("id", |id| id.encoding(Encoding::DeltaBinaryPacked).dictionary(false)),
        );
        writer.write(&rows.slice(0..measured).unwrap()).unwrap();
        writer.estimated_size().unwrap();
        writer.write(&rows.slice(measured..10_500).unwrap()).unwrap();
        let estimate = writer.estimated_size().unwrap();
        assert!(estimate.abs_diff(finish(writer).len() as u64) < estimate / 10);
    }
}

/// The values of the first leaf beneath `datum`, with `None` for each null or empty list.
fn first_leaf<'a>(datum: &'a Datum, values: &mut Vec<Option<&'a [u8]>>) {
    match datum {
        Datum::Struct(members) => first_leaf(&members[0], values),
        Datum::List(items) if !items.is_empty() => {
            items.iter().for_each(|item| first_leaf(item, values))
        }
        other => values.push(other.bytes()),
    }
}

#[test]
fn a_summary_covers_the_whole_file() {
    let mut bounded = 0;
    for table in tables(100) {
        let options = snappy().row_group_rows(60).all_columns(|column| column.bound_bytes(None));
        let file = open(&table.write(options));
        let summary = FileSummary::new(file.metadata()).unwrap();
        assert_eq!(summary.num_rows(), table.rows.len() as u64);
        let mut end = 4;
        for (group, &offset) in file.metadata().row_groups().zip(summary.row_group_offsets()) {
            assert_eq!(offset, end);
            end += group.columns().map(|chunk| chunk.unwrap().compressed_size()).sum::<u64>();
        }
        assert_eq!(
            summary.columns().iter().map(|column| column.compressed_size()).sum::<u64>(),
            end - 4
        );

        let column = &summary.columns()[0];
        let data_type = column.descriptor().data_type();
        let mut values = Vec::new();
        table.rows.iter().for_each(|row| first_leaf(row, &mut values));
        let present = Vec::from_iter(values.iter().flatten().copied());
        let is_nan = |value: &[u8]| {
            crate::model::column_of(data_type, &[&Datum::Leaf(value.into())]).value(0).to_string()
                == "NaN"
        };
        let (nans, numbers): (Vec<&[u8]>, Vec<&[u8]>) =
            present.iter().partition(|value| is_nan(value));
        assert_eq!(column.num_values(), values.len() as u64);
        assert_eq!(column.null_count(), Some((values.len() - present.len()) as u64));
        assert_eq!(column.nan_count(), Some(nans.len() as u64));
        let order = |a: &&&[u8], b: &&&[u8]| compare(data_type, a, b);
        let ends = [numbers.iter().min_by(order), numbers.iter().max_by(order)];
        for (bound, end) in [column.min_value(), column.max_value()].into_iter().zip(ends) {
            let has_order =
                !matches!(data_type.to_string().as_str(), "int96" | "interval") && nans.is_empty();
            match (Datum::at(bound, 0).bytes(), end.filter(|_| has_order)) {
                (Some(bound), Some(end)) => {
                    assert!(compare(data_type, bound, end).is_eq());
                    bounded += 1;
                }
                (bound, end) => assert!(bound.is_none() && end.is_none(), "{data_type}"),
            }
        }
    }
    assert!(bounded > 100);
}

#[test]
fn one_row_group_without_statistics_leaves_the_file_without() {
    let bytes = write(
        &batch([("id", Column::from_options((0..4i64).map(Some).chain([None])).unwrap())]),
        snappy().row_group_rows(2),
    );
    let file = open(&tamper(&bytes, |footer, _| first_chunk(footer).statistics = None));
    let column = FileSummary::new(file.metadata()).unwrap().columns()[0].clone();
    assert_eq!(
        (column.null_count(), column.max_value().null_count(), column.num_values()),
        (None, 1, 5)
    );
}

#[test]
fn a_footer_counts_what_it_has_parsed() {
    let file = open(&write(&texts(2000, |_| (20, true)), snappy().row_group_rows(10)));
    let stored = file.metadata().bytes().len();
    let fresh = file.metadata().memory_size();
    FileSummary::new(file.metadata()).unwrap();
    let parsed = file.metadata().memory_size();
    assert!(
        stored < fresh && fresh < 3 * stored && parsed > fresh + 2 * stored,
        "{stored} {fresh} {parsed}"
    );
}

#[test]
fn bounds_indexes_and_the_writers_name_can_be_set() {
    let long = "é".repeat(1000);
    let rows = batch([("s", strings([&*long]))]);
    let chunk = |change: fn(ColumnOptions) -> ColumnOptions| {
        let file = open(&write(&rows, snappy().all_columns(change)));
        assert_verifies(&file);
        file.metadata().row_group(0).unwrap().column(0).unwrap()
    };
    let max = |change| {
        chunk(change)
            .raw_statistics()
            .max_value
            .map(|bytes| str::from_utf8(bytes).unwrap().to_owned())
    };
    assert_eq!(max(|column| column), Some("é".repeat(31) + "ê"));
    assert_eq!(max(|column| column.bound_bytes(Some(5))).unwrap(), "éê");
    assert_eq!(max(|column| column.bound_bytes(None)), Some(long.clone()));
    assert_eq!(max(|column| column.bound_bytes(Some(1))), None);

    let indexes = |change| {
        let chunk = chunk(change);
        [chunk.offset_index_range(), chunk.column_index_range()].map(|range| range.is_some())
    };
    assert_eq!(
        indexes(|column| column.statistics(StatisticsLevel::None).offset_index(true)),
        [true, false]
    );
    assert_eq!(indexes(|column| column.statistics(StatisticsLevel::None)), [false, false]);
    assert_eq!(indexes(|column| column.offset_index(false)), [false, false]);

    let named = open(&write(&rows, snappy().created_by("lake version 1.0.0 (build 7)")));
    assert_eq!(named.metadata().created_by().unwrap(), "lake version 1.0.0 (build 7)");
}

#[test]
fn a_row_of_a_file_for_random_access_costs_a_few_kilobytes() {
    let (file, recorder) =
        Recorder::open(&write(&texts(30_000, |_| (20, true)), snappy().random_access()));
    assert_eq!(ids(file.scan().take([1])), [1]);
    let with_indexes = recorder.total();
    assert_eq!(ids(file.scan().take([22_222])), [22_222]);
    assert!(recorder.total() - with_indexes < 2 * 8500, "{}", recorder.total() - with_indexes);
}

#[test]
fn structs_and_maps_have_plain_constructors() {
    let valid = || Some([true, false].into_iter().collect());
    let rows = batch([
        ("s", Column::from_structs([("x", integers([1, 2]))], valid()).unwrap()),
        (
            "m",
            Column::from_maps(vec![0, 2, 2], strings(["a", "b"]), integers([3, 4]), valid())
                .unwrap(),
        ),
    ]);
    let read = open(&write(&rows, snappy())).scan().batches().unwrap().next().unwrap().unwrap();
    let texts = Vec::from_iter(read.rows().map(|row| row.to_string()));
    assert_eq!(
        texts,
        ["{s: {x: 1}, m: [{key: a, value: 3}, {key: b, value: 4}]}", "{s: null, m: null}"]
    );
    assert_fails(Column::from_structs([], None), ErrorKind::Misuse, "needs a member");
    let null_key = Column::from_options([None::<i32>]).unwrap();
    assert_fails(
        Column::from_maps(vec![0, 1], null_key, integers([1]), None),
        ErrorKind::Misuse,
        "cannot be null",
    );
    assert_fails(
        Column::from_maps(vec![0, 1], integers([1]), integers([]), None),
        ErrorKind::Misuse,
        "0 slots",
    );
}
