//! Variants that files shred in different ways.

use marquetry::evolution::Target;
use marquetry::schema::DataType;
use marquetry::write::WriteOptions;
use marquetry_jobs::merge::Rewrite;
use serde_json::json;

use crate::support::*;
use crate::variants::{column_of, file_of, from_rows, object, to_rows};

#[test]
fn they_join_by_value() {
    let values = [Some(json!({"a": 1, "b": "x"})), None, Some(json!({"a": "one"})), Some(json!(7))];
    let shapes = [
        Some(object([("a", DataType::Int64)])),
        Some(object([("b", DataType::String)])),
        Some(DataType::Int64),
        None,
    ];
    let files = shapes.map(|shape| file_of(from_rows(&values), shape.as_ref(), Default::default()));
    for one in &files {
        for other in &files {
            let union = Target::by_name(&one.schema().union_by_name(other.schema()).unwrap());
            let jobs = [
                Rewrite::new(vec![one.clone(), other.clone()]),
                Rewrite::new([one, other].map(|file| file.scan().read_as(union.clone())).into()),
            ];
            for job in jobs {
                let joined = output_of!(job.unwrap(), WriteOptions::default()).unwrap();
                assert_verifies(&joined);
                assert_eq!(
                    to_rows(&column_of(joined.scan(), "v").unwrap()),
                    [&values[..], &values].concat()
                );
                for filter in ["v:a = 1", "v:b = 'x'"] {
                    assert_eq!(ids(joined.scan().filter(filter.parse().unwrap())), [0, 0]);
                }
            }
        }
    }
}

#[test]
fn verify_finds_a_remainder_with_a_shredded_field() {
    let values = from_rows(&[Some(json!({"b": 2}))]);
    let file = file_of(values, Some(&object([("a", DataType::Int64)])), Default::default());
    let renamed = tamper(&file.source().read_range(0..file.size()).unwrap(), |footer, _| {
        let paths = footer.row_groups[0]
            .columns
            .iter_mut()
            .flat_map(|chunk| &mut chunk.meta_data.as_mut().unwrap().path_in_schema);
        let names = footer.schema.iter_mut().map(|element| &mut element.name).chain(paths);
        names.filter(|name| *name == "a").for_each(|name| *name = "b".into());
    });
    let faults = marquetry_jobs::inspect::verify(&open(&renamed), |_| {});
    assert!(faults[0].to_string().contains("holds the shredded field \"b\""), "{faults:?}");
}

#[cfg(feature = "encryption")]
#[test]
fn the_key_of_a_shredded_field_covers_its_whole_variant() {
    use marquetry::encryption::{AesKey, Encryption};
    let file =
        file_of(from_rows(&[None]), Some(&object([("a", DataType::Int64)])), Default::default());
    let key = |byte| AesKey::new(&[byte; 16]).unwrap();
    let keys = Encryption::new(key(0)).column_key("v.typed_value.a", key(1));
    assert_eq!(
        keys.leaves_hidden_from_footer(file.schema()).unwrap(),
        [false, true, true, true, true]
    );
}

#[test]
fn the_order_of_columns_leaves_a_variants_parts_in_theirs() {
    let file = file_of(from_rows(&[None]), Some(&DataType::Int64), Default::default());
    let reader = file.scan().columns(["v.typed_value", "v"]).reader().unwrap();
    assert_eq!(reader.fields()[0].data_type().children()[0].name(), "metadata");
}

#[test]
fn a_target_by_id_gives_whole_variants_and_their_paths() {
    use marquetry::schema::Schema;
    use marquetry::{Batch, variant, write::FileWriter};

    let values = [Some(json!({"a": 1, "b": "x"})), None, Some(json!({"a": "one"}))];
    let shapes = [Some(object([("a", DataType::Int64)])), None];
    let field =
        |name, id, shape: &Option<_>| variant::field(name, shape.as_ref()).unwrap().with_id(id);
    for stored in &shapes {
        let column =
            column_of(file_of(from_rows(&values), stored.as_ref(), Default::default()).scan(), "v");
        let schema = Schema::new(vec![field("old", 1, stored)]).unwrap();
        let mut writer = FileWriter::new(Vec::new(), &schema, Default::default()).unwrap();
        writer.write(&Batch::new(schema.fields().clone(), vec![column.unwrap()]).unwrap()).unwrap();
        let file = open(&finish(writer));
        for wanted in &shapes {
            let table =
                Schema::new(vec![field("added", 2, wanted), field("v", 1, wanted)]).unwrap();
            let scan = file.scan().read_as(Target::by_id(&table)).whole_variants(true);
            let scan = ["added", "v"].iter().fold(scan, |scan, &name| {
                scan.variant_path(&format!("{name}_a"), name, "a".parse().unwrap(), DataType::Int64)
            });
            let batch = scan.row_numbers("n").batches().unwrap().next().unwrap().unwrap();
            let [_, whole, missing, found, _] = batch.columns() else { panic!("{batch:?}") };
            assert_eq!(whole.data_type().children().len(), 2);
            assert_eq!(to_rows(whole), values);
            assert_eq!(missing.null_count(), 3);
            assert_eq!(Vec::from_iter(found.iter::<i64>().unwrap()), [Some(1), None, None]);
        }
    }
}
