//! Targets as Iceberg and Delta Lake need them.

use marquetry::error::ErrorKind::Misuse;
use marquetry::evolution::Target;
use marquetry::scan::Scan;
use marquetry::schema::Schema;
use marquetry::write::FileWriter;
use marquetry::{Batch, Column, ParquetFile, col};

use crate::support::*;

fn schema(fields: &str) -> Schema {
    format!("message m {{ {fields} }}").parse().unwrap()
}

/// One row, in which the leaves of `fields` hold 1, 2 and so on.
fn file_of(fields: &str) -> ParquetFile {
    let schema = schema(fields);
    let column = |(field, value): (&marquetry::schema::Field, i64)| {
        integers([value]).with_type(field.data_type().clone()).unwrap()
    };
    let columns = schema.fields().iter().zip(1..).map(column).collect();
    let mut writer = FileWriter::new(Vec::new(), &schema, Default::default()).unwrap();
    writer.write(&Batch::new(schema.fields().clone(), columns).unwrap()).unwrap();
    open(&finish(writer))
}

fn text(scan: Scan) -> String {
    let batches = scan.batches().unwrap().map(Result::unwrap);
    batches.flat_map(|batch| Vec::from_iter(batch.rows().map(|row| row.to_string()))).collect()
}

#[test]
fn fields_without_ids_match_by_a_mapping_or_by_name() {
    let table = schema("optional int64 a = 1; optional int64 b = 2; optional int64 c = 3;");
    let unnumbered = file_of("required int64 old; required int64 b;").scan();
    let mapped = Target::by_id(&table).name_mapping([(1, vec!["a", "old"]), (3, vec!["c"])]);
    assert_eq!(text(unnumbered.clone().read_as(mapped)), "{a: 1, b: null, c: null}");
    let ambiguous = Target::by_id(&table).name_mapping([(1, ["b", "old"])]);
    assert_fails(unnumbered.read_as(ambiguous).reader(), Misuse, "several columns map");

    let mixed = file_of("required int64 x = 1; required int64 b; required int64 c = 9;").scan();
    assert_eq!(text(mixed.read_as(Target::by_id_then_name(&table))), "{a: 1, b: 2, c: null}");
}

#[test]
fn a_local_timestamp_is_utc_only_when_asked() {
    let file = file_of("required int64 t (TIMESTAMP(MILLIS,false));");
    let target = Target::by_name(&schema("required int64 t (TIMESTAMP(MICROS,true));"));
    assert_fails(file.scan().read_as(target.clone()).reader(), Misuse, "cannot be read as");
    let scan = file.scan().read_as(target.local_timestamps_as_utc(true));
    let scan = scan.filter("t = '1970-01-01 00:00:00.001Z'".parse().unwrap());
    let batch = scan.batches().unwrap().next().unwrap().unwrap();
    assert_eq!(batch.columns()[0].values::<i64>().unwrap(), [1000]);
}

#[test]
fn a_list_has_a_default_and_row_numbers_can_be_signed() {
    let table = schema(
        "required int64 id;
         optional group codes (LIST) { repeated group list { required int64 element; } }",
    );
    let list = |items| Column::from_lists(vec![0, 2], Column::from_options(items).unwrap(), None);
    let with = |items| Target::by_name(&table).default_column("codes", &list(items).unwrap());
    assert_fails(with([Some(4i64), None]), Misuse, "cannot hold a null");
    let scan = file_of("required int64 id;").scan().read_as(with([Some(4), Some(5)]).unwrap());
    assert_eq!(text(scan.clone().filter(col("codes").any().eq(6))), "");
    let scan = scan.filter(col("codes").any().eq(5)).signed_row_numbers("n");
    assert_eq!(text(scan.clone()), "{id: 1, codes: [4, 5], n: 0}");
    let batch = scan.batches().unwrap().next().unwrap().unwrap();
    assert_eq!(batch.column("n").unwrap().values::<i64>().unwrap(), [0]);
}
