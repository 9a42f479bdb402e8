use marquetry::error::ErrorKind;
use marquetry::schema::{ColumnPath, DataType, Schema};

use crate::model::tables;
use crate::support::*;

fn type_of(fields: &str) -> String {
    format!("message m {{ {fields} }}").parse::<Schema>().unwrap().fields()[0]
        .data_type()
        .to_string()
}

#[test]
fn old_lists_and_maps_follow_the_rules() {
    let list = |inner| type_of(&format!("optional group xs (LIST) {{ {inner} }}"));
    assert_eq!(list("repeated int32 item;"), "list<int32>");
    assert_eq!(
        list("repeated group g { required int32 a; required int32 b; }"),
        "list<struct<a: int32, b: int32>>"
    );
    assert_eq!(list("repeated group g { repeated int32 a; }"), "list<struct<a: list<int32>>>");
    assert_eq!(list("repeated group array (LIST) { repeated int32 array; }"), "list<list<int32>>");
    assert_eq!(list("repeated group array { required int32 a; }"), "list<struct<a: int32>>");
    assert_eq!(list("repeated group xs_tuple { required int32 a; }"), "list<struct<a: int32>>");
    assert_eq!(list("repeated group bag { optional int32 a; }"), "list<int32>");
    assert_eq!(type_of("repeated int32 a;"), "list<int32>");
    assert_eq!(
        type_of(
            "optional group m (MAP_KEY_VALUE) { repeated group e { optional binary k (UTF8); optional int32 v; } }"
        ),
        "map<string, int32>"
    );
    assert_eq!(
        type_of("optional group m (MAP) { repeated group e { required int32 k; } }"),
        "list<int32>"
    );
    assert_eq!(type_of("optional group empty {} required int64 a (UINT_64);"), "uint64");
}

#[test]
fn text_and_footers_keep_a_schema() {
    let text = "message m {\n  optional binary \"a b\" (GEOGRAPHY(\"OGC:CRS84\",KARNEY)) = 7;\n  required int64 t (TIMESTAMP(NANOS,false));\n  optional group v (VARIANT(1)) {\n    required binary metadata;\n  }\n}";
    let schema: Schema = text.parse().unwrap();
    assert_eq!(schema.to_string(), text);
    assert_eq!(schema.field_by_id(7).unwrap().name(), "a b");
    let written = marquetry::write::FileWriter::new(Vec::new(), &schema, Default::default())
        .unwrap()
        .finish()
        .unwrap();
    assert_eq!(*written.schema(), schema);
    for table in tables(50) {
        assert_eq!(table.schema.to_string().parse::<Schema>().unwrap(), table.schema);
        assert_eq!(*open(&table.bytes).schema(), table.schema);
    }
}

#[test]
fn bad_text_is_pointed_at() {
    let parse = |text: &str| text.parse::<Schema>();
    assert_fails(
        parse("message m { required int33 a; }"),
        ErrorKind::Misuse,
        "a; }\n                       ^",
    );
    assert_fails(
        parse("message m { required int32 a (STRING); }"),
        ErrorKind::Misuse,
        "STRING does not fit int32",
    );
    assert_fails(
        parse(&format!("message m {{ {}", "required group g {".repeat(100_000))),
        ErrorKind::Limit,
        "schema_depth",
    );
}

#[test]
fn paths_find_fields_or_suggest_one() {
    let schema: Schema = r#"message m { required int32 "a.b"; optional group s { repeated group items { required double price; } } }"#.parse().unwrap();
    assert_eq!(schema.column("a.b").unwrap().path(), &ColumnPath::new(["a.b"]));
    assert_eq!(schema.column("s.items.price").unwrap().data_type(), &DataType::Float64);
    assert_fails(schema.field("s.items.prise"), ErrorKind::Misuse, "the nearest is s.items.price");
}
