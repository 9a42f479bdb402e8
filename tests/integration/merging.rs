//! Sort orders, the partition prefix, and the jobs that make one file from others.

use marquetry::error::ErrorKind::{Corrupt, Misuse};
use marquetry::metadata::KeyValue;
use marquetry::write::{FileWriter, SortKey, WriteOptions};
use marquetry::{Column, ParquetFile};
use marquetry_jobs::merge::{Concat, Merge, Rewrite};

use crate::model::tables;
use crate::support::*;

macro_rules! run {
    ($job:expr, $options:expr) => {
        output_of!($job, $options).inspect(assert_verifies)
    };
}

/// Ids in descending order within teams, which are their thousands and ascend, nulls first.
fn sorted(mut ids: Vec<i64>, options: WriteOptions) -> ParquetFile {
    ids.sort_by_key(|id| (id / 1000, -id));
    let teams = Column::from_options(ids.iter().map(|id| Some(id / 1000).filter(|&team| team > 0)))
        .unwrap();
    let schema = "message m { optional int64 team; required int64 id; }".parse().unwrap();
    let keys = ["team NULLS first", "id desc"].map(|key| key.parse::<SortKey>().unwrap());
    let mut writer = FileWriter::new(Vec::new(), &schema, options.sorted_by(keys)).unwrap();
    let table = batch([("team", teams), ("id", integers(ids))]);
    (0..table.len()).step_by(500).for_each(|start| {
        writer.write(&table.slice(start..table.len().min(start + 500)).unwrap()).unwrap()
    });
    open(&finish(writer))
}

fn shape(file: &ParquetFile) -> (Vec<u64>, usize) {
    (
        file.metadata().row_groups().map(|group| group.num_rows()).collect(),
        file.metadata().partition_prefix_len().unwrap(),
    )
}

fn by_team() -> WriteOptions {
    WriteOptions::default().partition_prefix(1)
}

#[test]
fn row_groups_are_cut_where_the_prefix_changes() {
    assert_eq!(
        shape(&sorted((500..2700).collect(), by_team().row_group_rows(800))),
        (vec![500, 800, 200, 700], 1)
    );
    assert_eq!(shape(&sorted((500..2700).collect(), WriteOptions::default())), (vec![2200], 0));
}

#[test]
fn a_merge_is_sorted_and_keeps_the_prefix_only_where_it_is_true() {
    let mut rng = fastrand::Rng::with_seed(3);
    let mut parts = vec![Vec::new(); 4];
    (0..20_000).for_each(|id| parts[rng.usize(..3)].push(id));
    let merge =
        || Merge::new(parts.iter().map(|ids| sorted(ids.clone(), by_team())).collect()).unwrap();
    let merged = run!(merge(), WriteOptions::default()).unwrap();
    assert_eq!(ids(merged.scan()), ids(sorted((0..20_000).collect(), by_team()).scan()));
    assert_eq!(shape(&merged), (vec![1000; 20], 1));
    let by_size = |rows| {
        shape(
            &run!(merge().cut_by_size_alone(true), WriteOptions::default().row_group_rows(rows))
                .unwrap(),
        )
    };
    assert_eq!((by_size(500), by_size(4000)), ((vec![500; 40], 1), (vec![4000; 5], 0)));
}

#[test]
fn a_merge_names_the_input_that_differs() {
    let good = || named(sorted(vec![1, 2], by_team()), "good");
    let refuses = |other: ParquetFile, words| {
        assert_fails(Merge::new(vec![good(), named(other, "odd")]), Misuse, words)
    };
    refuses(
        open(&write(&batch([("id", integers([1]))]), WriteOptions::default())),
        "odd: its schema differs from that of good",
    );
    refuses(
        sorted(vec![1], WriteOptions::default()),
        "odd: its qh.rg_partition_prefix_len differs",
    );
    let flipped = || {
        let bytes = good().source().read_range(0..good().size()).unwrap();
        open(&tamper(&bytes, |footer, _| {
            footer.row_groups[0].sorting_columns.as_mut().unwrap()[1].descending = false
        }))
    };
    refuses(flipped(), "odd: its sort order differs");
    assert_fails(
        run!(Merge::new(vec![named(flipped(), "liar")]).unwrap(), WriteOptions::default()),
        Corrupt,
        "liar: row 1 is out of",
    );
}

#[test]
fn a_rewrite_drops_only_the_claims_that_it_makes_untrue() {
    let input =
        sorted((0..3000).collect(), by_team().key_value(KeyValue::new("owner", Some("us".into()))));
    let rewrite = |inputs: usize, keep| {
        run!(
            Rewrite::new(vec![input.clone(); inputs]).unwrap().keep_row_groups(keep),
            WriteOptions::default()
        )
        .unwrap()
    };
    let keys = |file: &ParquetFile| file.metadata().row_group(0).unwrap().sorting_columns().len();
    assert_eq!((shape(&rewrite(1, true)), keys(&rewrite(1, true))), ((vec![1000; 3], 1), 2));
    assert_eq!((shape(&rewrite(1, false)), keys(&rewrite(1, false))), ((vec![3000], 0), 2));
    assert_eq!(
        (keys(&rewrite(2, false)), rewrite(2, false).metadata().key_value("owner")),
        (0, Some(&b"us"[..]))
    );
    assert_eq!(
        shape(
            &run!(Concat::new(vec![input.clone(); 2]).unwrap(), WriteOptions::default()).unwrap()
        ),
        (vec![1000; 6], 1)
    );
}

#[test]
fn concat_keeps_pages_indexes_and_filters() {
    for table in tables(60) {
        let input = open(&table.bytes);
        let joined =
            run!(Concat::new(vec![input.clone(); 2]).unwrap(), WriteOptions::default()).unwrap();
        assert!(rows(joined.scan().morsel_rows(30)) == [&table.rows[..], &table.rows].concat());
        let extras = |file: &ParquetFile| {
            let chunks =
                file.metadata().row_groups().flat_map(|group| group.columns()).map(Result::unwrap);
            Vec::from_iter(chunks.map(|chunk| {
                (
                    chunk.compressed_size(),
                    [
                        chunk.column_index_range(),
                        chunk.offset_index_range(),
                        chunk.bloom_filter_range(),
                    ]
                    .map(|range| range.is_some()),
                )
            }))
        };
        assert_eq!(extras(&joined), extras(&input).repeat(2));
    }
}

#[test]
fn concat_does_not_vouch_for_bounds_that_had_no_order() {
    let bytes = tamper(
        &write(&batch([("x", strings(["a", "b"]))]), WriteOptions::default()),
        |footer, _| footer.column_orders = None,
    );
    let joined = run!(Concat::new(vec![open(&bytes)]).unwrap(), WriteOptions::default()).unwrap();
    assert_eq!(
        joined.metadata().row_group(0).unwrap().column(0).unwrap().raw_statistics().min_value,
        None
    );
}

#[test]
fn a_file_column_is_copied() {
    let schema = "message m { required group f (FILE) { optional int64 size; } }".parse().unwrap();
    let mut writer = FileWriter::new(Vec::new(), &schema, Default::default()).unwrap();
    let mut encoder = writer.column_encoders().remove(0);
    encoder.write_levels(&integers([4]), &[1], &[]).unwrap();
    writer.append_row_group(vec![encoder.finish().unwrap()]).unwrap();
    let input = open(&finish(writer));
    let copy = run!(Rewrite::new(vec![input.clone()]).unwrap(), WriteOptions::default()).unwrap();
    assert_eq!((copy.schema(), rows(copy.scan())), (input.schema(), rows(input.scan())));

    let within = tamper(&input.source().read_range(0..input.size()).unwrap(), |footer, _| {
        footer.schema[2].name = "offset".into();
        first_chunk(footer).path_in_schema[1] = "offset".into();
    });
    assert_fails(Rewrite::new(vec![open(&within)]), Misuse, "bytes within its own file");
}

#[test]
fn a_decimal_needs_storage_that_holds_its_precision() {
    use marquetry::schema::{DataType, Field, Schema};
    use marquetry::types::PhysicalType;

    let schema = "message m { required int32 d (DECIMAL(10,2)); }".parse().unwrap();
    assert_fails(FileWriter::new(Vec::new(), &schema, Default::default()), Misuse, "too small");
    let field = Field::new("d", DataType::Decimal { precision: 10, scale: 2 }, false);
    let widened = Schema::new([field.with_physical_type(PhysicalType::Int32)]).unwrap();
    assert_eq!(widened.columns()[0].physical_type(), PhysicalType::Int64);
}

#[test]
fn a_merge_keeps_equal_keys_in_the_order_of_its_inputs() {
    let mut rng = fastrand::Rng::with_seed(5);
    let mut expected = Vec::new();
    let mut inputs = Vec::new();
    for _ in 0..30 {
        // Inputs overlap in part, and their row groups make for many small batches.
        let least = rng.i64(0..40);
        let mut keys = Vec::from_iter((0..rng.usize(1..200)).map(|_| least + rng.i64(0..15)));
        keys.sort_unstable();
        let numbers = expected.len() as i64..(expected.len() + keys.len()) as i64;
        expected.extend(keys.iter().copied().zip(numbers.clone()));
        let table = batch([("key", integers(keys)), ("id", integers(numbers))]);
        let options = WriteOptions::default().sorted_by(["key"]).row_group_rows(rng.u64(5..60));
        inputs.push(open(&write(&table, options)));
    }
    expected.sort_unstable();
    let merged = run!(Merge::new(inputs).unwrap(), WriteOptions::default()).unwrap();
    assert_eq!(ids(merged.scan()), Vec::from_iter(expected.iter().map(|&(_, id)| id)));
}
