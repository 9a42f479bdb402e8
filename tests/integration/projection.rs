use fastrand::Rng;
use marquetry::projection::Projection;
use marquetry::schema::{ColumnPath, DataType, Field, Fields, Schema};
use marquetry::write::{FileWriter, WriteOptions};
use marquetry::{Batch, ParquetFile};

use crate::model::{Datum, tables};
use crate::support::*;

/// Some of `fields`, shuffled and narrowed, and perhaps one that they lack.
fn narrow(rng: &mut Rng, fields: &[Field]) -> Fields {
    let mut kept = Vec::from_iter(fields.iter().filter(|_| rng.u8(..3) > 0).cloned());
    kept.extend(
        (kept.is_empty() || rng.u8(..4) == 0).then(|| Field::new("pad", DataType::Int32, true)),
    );
    rng.shuffle(&mut kept);
    kept.iter()
        .map(|field| Field::new(field.name(), narrow_type(rng, field.data_type()), true))
        .collect()
}

fn narrow_type(rng: &mut Rng, data_type: &DataType) -> DataType {
    match data_type {
        DataType::Struct(fields) => DataType::Struct(narrow(rng, fields)),
        DataType::List(item) => DataType::list(narrow_type(rng, item.data_type()), true),
        DataType::Map(entry) => DataType::map(
            DataType::String,
            narrow_type(rng, entry.data_type().children()[1].data_type()),
            true,
        ),
        leaf => leaf.clone(),
    }
}

fn clip(datum: &Datum, from: &[Field], to: &[Field]) -> Datum {
    let inner = |datum, from: &Field, to: &Field| {
        clip(datum, from.data_type().children(), to.data_type().children())
    };
    let member = |target: &Field| {
        from.iter()
            .position(|field| field.name() == target.name())
            .map_or(Datum::Null, |at| inner(datum.part(at), &from[at], target))
    };
    match datum {
        Datum::Struct(_) => Datum::Struct(to.iter().map(member).collect()),
        Datum::List(items) => {
            Datum::List(items.iter().map(|item| inner(item, &from[0], &to[0])).collect())
        }
        other => other.clone(),
    }
}

#[test]
fn a_clipped_read_equals_a_full_read_clipped_afterwards() {
    for mut table in tables(150) {
        let (file, fields) = (open(&table.bytes), table.schema.fields());
        let targets = [(); 2].map(|()| narrow(&mut table.rng, fields));
        let projection = Projection::new().clip(targets[0].to_vec()).clip(targets[1].to_vec());
        let predicted = projection.resolve(file.metadata()).unwrap();
        let batches: Vec<Batch> =
            file.scan().projection(projection).batches().unwrap().map(Result::unwrap).collect();
        for batch in &batches {
            assert_eq!(
                Batch::new(predicted.fields().clone(), batch.columns().to_vec()).unwrap().fields(),
                batch.fields()
            );
        }
        for target in targets {
            let found = Vec::from_iter(
                batches.iter().flat_map(|batch| Datum::rows(&batch.clip(&target).unwrap())),
            );
            assert!(
                found == Vec::from_iter(table.rows.iter().map(|row| clip(row, fields, &target)))
            );
        }
    }
}

fn fields(text: &str) -> Vec<Field> {
    format!("message m {{ {text} }}").parse::<Schema>().unwrap().fields().to_vec()
}

#[test]
fn only_the_leaves_needed_are_kept() {
    let stored = "optional group s = 1 { optional int32 x; optional int32 y = 2; optional int32 x; }
        optional group m (MAP) { repeated group key_value { required int32 key; optional group value { optional int32 a; optional int32 b; } } }";
    let metadata =
        FileWriter::new(Vec::new(), &Schema::new(fields(stored)).unwrap(), WriteOptions::default())
            .unwrap()
            .finish()
            .unwrap();
    let leaves = |projection: Projection| projection.resolve(&metadata).unwrap().leaves().to_vec();
    let s = |members: &str| fields(&format!("optional group s {{ {members} }}"));
    assert_eq!(
        leaves(
            Projection::new()
                .clip(s("optional int32 x;"))
                .clip(s("optional int32 x; optional int32 y;"))
        ),
        [0, 1]
    );
    assert_eq!(leaves(Projection::new().clip(s("optional int32 x; optional int32 x;"))), [0, 2]);
    assert_eq!(leaves(Projection::new().clip(s("optional int32 y;")).path("s")), [0, 1, 2]);
    assert_eq!(leaves(Projection::new().field_id(2).path("m.value.b")), [1, 3, 5]);
    assert_eq!(leaves(Projection::new().path("m.key")), [3]);

    assert_eq!(leaves(Projection::new().leaf(5).leaf(0)), [0, 3, 5]);
    let beyond = Projection::new().leaf(6).resolve(&metadata);
    assert_fails(beyond, marquetry::error::ErrorKind::Misuse, "there is no leaf 6");
    let type_of = |path| {
        Projection::new().path(path).resolve(&metadata).unwrap().fields()[0].data_type().to_string()
    };
    assert_eq!(type_of("m.key"), "list<struct<key: int32>>");
    assert_eq!(type_of("m.value.b"), "map<int32, struct<b: int32>>");

    let lacking =
        Projection::new().clip(s("optional int32 pad;")).field_id(9).resolve(&metadata).unwrap();
    assert_eq!(
        (lacking.leaves().len(), lacking.missing(), lacking.missing_ids()),
        (1, &[ColumnPath::from("s.pad")][..], &[9][..])
    );
}

#[test]
fn a_list_is_clipped_too() {
    let file = marquetry::ParquetFile::open("testdata/trips.parquet").unwrap();
    let clipped =
        Projection::new().clip(fields("repeated group stops { optional int64 minutes; }"));
    assert_eq!(clipped.resolve(file.metadata()).unwrap().leaves(), [7]);
}

#[test]
fn a_struct_with_no_shared_field_reads_its_cheapest_leaf_and_nothing_else() {
    let (file, recorder) = Recorder::open(&std::fs::read("testdata/trips.parquet").unwrap().into());
    let sizes = |file: &ParquetFile| {
        Vec::from_iter(
            file.metadata()
                .row_group(0)
                .unwrap()
                .columns()
                .map(|chunk| chunk.unwrap().byte_range()),
        )
    };
    let cheapest =
        sizes(&file)[4..6].iter().min_by_key(|range| range.end - range.start).cloned().unwrap();
    let found = rows(file.scan().projection(
        Projection::new().clip(fields("optional group driver { optional int32 pad; }")),
    ));
    assert_eq!(found.iter().position(|row| *row.part(0) == Datum::Null), Some(3));
    assert_eq!(recorder.reads(), [cheapest]);
}
