//! Variants: their shredding, and paths into them.

use std::path::PathBuf;

use fastrand::Rng;
use marquetry::column::{Data, Layout};
use marquetry::error::ErrorKind;
use marquetry::evolution::Target;
use marquetry::predicate::Predicate;
use marquetry::scan::{Order, Scan};
use marquetry::schema::{DataType, Field, Schema, TimeUnit};
use marquetry::variant::{self, Content, Variant, VariantBuf, VariantPath};
use marquetry::write::{FileWriter, WriteOptions};
use marquetry::{Column, ParquetFile, Result};
use serde_json::{Value as Json, json};

use crate::setting::setting;
use crate::support::*;

pub const NO_NAMES: &[u8] = &[1, 0, 0];
const NAMES: [&str; 3] = ["a", "b", "é c"];

fn public_folder(name: &str) -> Option<PathBuf> {
    let data = PathBuf::from(setting("PARQUET_TEST_DATA")?);
    let places = [format!("../{name}"), format!("../parquet-testing-more/{name}")];
    Some(places.map(|place| data.join(place)).into_iter().find(|folder| folder.is_dir()).unwrap())
}

/// Its values, and the exact type of each.
pub fn describe(value: Variant<'_>) -> String {
    match value.content().unwrap() {
        Content::Object(object) => {
            let fields = object.iter().map(Result::unwrap).map(|(name, one)| (name, describe(one)));
            format!("{:?}", Vec::from_iter(fields))
        }
        Content::Array(array) => {
            format!("array {:?}", Vec::from_iter(array.iter().map(|one| describe(one.unwrap()))))
        }
        scalar => format!("{scalar:?}"),
    }
}

pub fn column_of(scan: Scan, name: &str) -> Result<Column> {
    let columns = scan.batches()?.map(|batch| batch?.column(name).cloned());
    Column::concat(&columns.collect::<Result<Vec<_>>>()?)
}

pub fn from_rows(rows: &[Option<Json>]) -> Column {
    let texts = Vec::from_iter(rows.iter().map(|row| row.as_ref().map(Json::to_string)));
    variant::from_json(&Column::from_options(texts.iter().map(Option::as_deref)).unwrap()).unwrap()
}

pub fn to_rows(column: &Column) -> Vec<Option<Json>> {
    let texts = variant::to_json(column).unwrap();
    let parse = |text: &str| serde_json::from_str(text).unwrap();
    texts.iter::<&str>().unwrap().map(|text| text.map(parse)).collect()
}

/// A file of `id` and `v`.
pub fn file_of(values: Column, shape: Option<&DataType>, options: WriteOptions) -> ParquetFile {
    let fields = [Field::new("id", DataType::Int64, false), variant::field("v", shape).unwrap()];
    let mut writer = FileWriter::new(Vec::new(), &Schema::new(fields).unwrap(), options).unwrap();
    writer.write(&batch([("id", integers(0..values.len() as i64)), ("v", values)])).unwrap();
    open(&finish(writer))
}

pub fn object<const N: usize>(fields: [(&str, DataType); N]) -> DataType {
    DataType::Struct(
        fields.map(|(name, shape)| Field::new(name, shape, true)).into_iter().collect(),
    )
}

fn any_value(rng: &mut Rng, depth: usize) -> Json {
    match rng.u8(..if depth == 0 { 6 } else { 14 }) {
        0 => Json::Null,
        1 => json!(rng.bool()),
        2 | 3 => json!(rng.i64(-3..4) * [1, 100, 1 << 40][rng.usize(..3)]),
        4 => json!(f64::from(rng.i8(-3..4)) + 0.5),
        5 => json!("x".repeat([0, 1, 2, 70][rng.usize(..4)])),
        6 | 7 => (0..rng.usize(..3)).map(|_| any_value(rng, depth - 1)).collect(),
        _ => {
            let names = Vec::from_iter(NAMES.into_iter().filter(|_| rng.u8(..4) > 0));
            Json::Object(
                names.into_iter().map(|name| (name.into(), any_value(rng, depth - 1))).collect(),
            )
        }
    }
}

fn any_shape(rng: &mut Rng, depth: usize) -> DataType {
    match rng.u8(..if depth == 0 { 6 } else { 20 }) {
        0 => DataType::Boolean,
        1 => DataType::Int8,
        2 => DataType::Int64,
        3 => DataType::Float64,
        4 => DataType::String,
        5 => DataType::Decimal { precision: 4, scale: rng.u32(..2) },
        6..9 => DataType::list(any_shape(rng, depth - 1), true),
        _ => {
            let names = &NAMES[rng.usize(..2)..rng.usize(2..4)];
            let field = |&name: &&str| Field::new(name, any_shape(rng, depth - 1), true);
            DataType::Struct(names.iter().map(field).collect())
        }
    }
}

/// A path, and the same as a JSON pointer.
fn any_path(rng: &mut Rng) -> (VariantPath, String) {
    (0..rng.usize(1..3)).fold(Default::default(), |(path, pointer), _| match rng.usize(..4) {
        3 => (path.index(1), pointer + "/1"),
        name => (path.field(NAMES[name]), pointer + "/" + NAMES[name]),
    })
}

fn any_file(rng: &mut Rng) -> (Vec<Option<Json>>, ParquetFile) {
    let rows = Vec::from_iter((0..120).map(|_| (rng.u8(..10) > 0).then(|| any_value(rng, 2))));
    let values = from_rows(&rows);
    let shape = match rng.u8(..8) {
        0 => None,
        1 => variant::infer_shape(&values).unwrap(),
        _ => Some(any_shape(rng, 2)),
    };
    let options = WriteOptions::default().row_group_rows(rng.u64(5..100));
    let options = options.all_columns(|all| all.page_rows(3).bloom_filter(0.01));
    (rows, file_of(values, shape.as_ref(), options))
}

#[test]
fn the_public_values_are_what_their_dictionary_says() {
    let Some(folder) = public_folder("variant") else { return };
    let text = std::fs::read_to_string(folder.join("data_dictionary.json")).unwrap();
    // It has a comma too many, and some values in spellings that no standard gives.
    let text = format!("{}}}", text.trim_end().trim_end_matches(['}', '\n', ',']));
    let mut expected: Json = serde_json::from_str(&text).unwrap();
    expected["primitive_time"] = json!("12:33:54.123456");
    expected["primitive_timestamp"] = json!("2025-04-16T16:34:56.780Z");
    expected["primitive_timestampntz"] = json!("2025-04-16T12:34:56.780");
    expected["primitive_timestamp_nanos"] = json!("2024-11-07T12:33:54.123456789Z");
    expected["primitive_decimal16"] = serde_json::from_str("12345678912345678.90").unwrap();
    expected["primitive_float"] = json!(1_234_568_000.0);
    let mut count = 0;
    for (name, expected) in expected.as_object().unwrap() {
        let read = |ending| std::fs::read(folder.join(name).with_extension(ending)).unwrap();
        let [metadata, value] = ["metadata", "value"].map(read);
        let value = Variant::new(&metadata, &value).unwrap();
        let found: Json = serde_json::from_str(&value.to_json().unwrap()).unwrap();
        assert_eq!(found, *expected, "{name}");
        let copy = VariantBuf::build(|slot| slot.variant(value)).unwrap();
        assert_eq!(describe(copy.as_variant()), describe(value));
        count += 1;
    }
    assert!(count >= 28, "{count}");
}

#[test]
fn the_public_shreddings_give_their_values_or_an_error() {
    let Some(folder) = public_folder("shredded_variant") else { return };
    let cases: Json =
        serde_json::from_slice(&std::fs::read(folder.join("cases.json")).unwrap()).unwrap();
    let expect = |name: &str| {
        let bytes = std::fs::read(folder.join(name)).unwrap();
        // The value follows the metadata, all of whose numbers here are one byte wide.
        assert_eq!(bytes[0] >> 6, 0);
        let names = usize::from(bytes[1]);
        let (metadata, value) = bytes.split_at(names + 3 + usize::from(bytes[names + 2]));
        describe(Variant::new(metadata, value).unwrap())
    };
    let mut good = 0;
    for case in cases.as_array().unwrap() {
        let Some(name) = case["parquet_file"].as_str() else { continue };
        let scan = ParquetFile::open(folder.join(name)).unwrap().scan().whole_variants(true);
        let column = column_of(scan, "var");
        if name.contains("INVALID") {
            continue;
        }
        if case.get("error_message").is_some() {
            assert!(column.is_err(), "{name}");
            continue;
        }
        let files =
            case["variant_files"].as_array().cloned().unwrap_or(vec![case["variant_file"].clone()]);
        let expected = Vec::from_iter(files.iter().map(|file| file.as_str().map(expect)));
        let column = column.unwrap();
        let found = variant::values(&column).unwrap().map(|value| value.unwrap().map(describe));
        assert_eq!(Vec::from_iter(found), expected, "{name}");
        good += 1;
    }
    assert_eq!(good, 128);
}

#[test]
fn any_shredding_gives_back_the_same_values() {
    for seed in 0..150 {
        let rng = &mut Rng::with_seed(seed);
        let (rows, file) = any_file(rng);
        let whole = file.scan().whole_variants(true).batch_size(rng.usize(1..50));
        assert_eq!(to_rows(&column_of(whole, "v").unwrap()), rows, "{seed}");

        let stored = column_of(file.scan(), "v").unwrap();
        let again = file_of(stored, Some(&any_shape(rng, 2)), Default::default());
        assert_eq!(to_rows(&column_of(again.scan(), "v").unwrap()), rows, "{seed}");
    }
}

#[test]
fn a_path_reads_as_the_values_of_its_type() {
    for seed in 0..150 {
        let rng = &mut Rng::with_seed(seed);
        let (rows, file) = any_file(rng);
        let (path, pointer) = any_path(rng);
        assert_eq!(path.to_string().parse::<VariantPath>().unwrap(), path);
        let at_path = rows.iter().map(|row| row.as_ref()?.pointer(&pointer));
        let read = |data_type| {
            let scan = file.scan().columns(["id"]).variant_path("x", "v", path.clone(), data_type);
            column_of(scan, "x").unwrap()
        };
        let wide = at_path.clone().map(|value| value?.as_i64());
        let narrow = wide.clone().map(|value| i8::try_from(value?).ok());
        let texts = at_path.map(|value| value?.as_str());
        assert_eq!(read(DataType::Int64), Column::from_options(wide).unwrap(), "{seed}");
        assert_eq!(read(DataType::Int8), Column::from_options(narrow).unwrap(), "{seed}");
        assert_eq!(read(DataType::String), Column::from_options(texts).unwrap(), "{seed}");
    }
}

#[test]
fn paths_read_the_same_beside_whatever_else_needs_their_leaves() {
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        // Most row groups then have no remainder.
        let event = |id: usize| match rng.u8(..60) {
            0 => None,
            1..10 => Some(json!({"a": {}})),
            10 => Some(json!({"a": {"b": "text"}})),
            11 => Some(json!({"a": {"b": 1000}, "b": 1})),
            _ => Some(json!({"a": {"b": id % 7}, "b": "x"})),
        };
        let rows = Vec::from_iter((0..120).map(event));
        let shape = object([("a", object([("b", DataType::Int8)])), ("b", DataType::String)]);
        let options = WriteOptions::default().row_group_rows(rng.u64(5..40));
        let file = file_of(from_rows(&rows), Some(&shape), options);
        let at = |id: i64, pointer| rows[id as usize].as_ref()?.pointer(pointer);

        let mut scan = file.scan().batch_size(rng.usize(1..50)).whole_variants(rng.bool());
        scan = scan.variant_path("x", "v", "a.b".parse().unwrap(), DataType::Int64);
        scan = scan.variant_path("y", "v", "b".parse().unwrap(), DataType::String);
        let layout = [Layout::Views, Layout::Offsets, Layout::Categories][rng.usize(..3)];
        scan = scan.layout_by(move |leaf| if leaf.index() > 0 { layout } else { Layout::Views });
        scan = scan.columns(["id", "v"].into_iter().take(rng.usize(1..3)));
        let mut expected = Vec::from_iter(0..120);
        if rng.bool() {
            expected = Vec::from_iter((0..30).map(|_| rng.i64(0..120)));
            scan = scan.take(expected.iter().map(|&id| id as u64));
        }
        if rng.bool() {
            expected.reverse();
            scan = scan.order(Order::Reverse);
        }
        if rng.bool() {
            expected.retain(|&id| at(id, "/a/b").and_then(Json::as_i64) > Some(2));
            scan = scan.filter("v:a.b > 2 and v is not null".parse().unwrap());
        }
        if rng.u8(..4) == 0 {
            scan = scan.pruners([]);
        }
        assert_eq!(ids(scan.clone()), expected, "{seed}");
        let numbers = expected.iter().map(|&id| at(id, "/a/b")?.as_i64());
        let found = column_of(scan.clone(), "x").unwrap();
        assert!(found.iter::<i64>().unwrap().eq(numbers), "{seed}");
        let texts = expected.iter().map(|&id| at(id, "/b")?.as_str());
        assert!(column_of(scan, "y").unwrap().iter::<&str>().unwrap().eq(texts), "{seed}");
    }
}

#[test]
fn a_remainder_that_the_statistics_rule_out_is_never_decoded() {
    let rows = Vec::from_iter((0..100).map(|id| Some(json!({"a": id}))));
    let file =
        file_of(from_rows(&rows), Some(&object([("a", DataType::Int64)])), Default::default());
    let leaf = file.schema().field("v.typed_value.a.value").unwrap().leaves().start;
    let chunk = file.metadata().row_group(0).unwrap().column(leaf).unwrap().byte_range();
    let mut bytes = file.source().read_range(0..file.size()).unwrap().to_vec();
    bytes[chunk.start as usize..chunk.end as usize].fill(0xff);
    let scan = open(&bytes.into()).scan().columns(["id"]);

    let read = scan.clone().variant_path("x", "v", "a".parse().unwrap(), DataType::Int64);
    assert_eq!(column_of(read.clone(), "x").unwrap(), integers(0..100));
    assert!(try_rows(read.pruners([])).is_err());
    for (text, expected) in [("v:a = 5", 5..6), ("v:a is not null", 0..100)] {
        let filtered = scan.clone().filter(text.parse().unwrap());
        assert_eq!(ids(filtered.clone()), Vec::from_iter(expected));
        assert!(try_rows(filtered.pruners([])).is_err());
    }
}

#[test]
fn a_filter_passes_the_same_rows_pruned_or_not() {
    /// `None` is SQL's unknown.
    type Model = fn(&Json) -> Option<bool>;
    let conditions: [(&str, Model); 8] = [
        ("= 2", |value| Some(value.as_f64()? == 2.0)),
        ("> 0.5", |value| Some(value.as_f64()? > 0.5)),
        ("between -100 and 1", |value| Some((-100.0..=1.0).contains(&value.as_f64()?))),
        ("in (1, 'x', 2.5)", |value| match value.as_str() {
            Some(text) => Some(text == "x"),
            None => Some([1.0, 2.5].contains(&value.as_f64()?)),
        }),
        ("like '%xx'", |value| Some(value.as_str()?.ends_with("xx"))),
        ("= '2'", |value| Some(value.as_str()? == "2")),
        ("= true", Json::as_bool),
        ("is null", |value| Some(value.is_null())),
    ];
    for seed in 0..100 {
        let rng = &mut Rng::with_seed(seed);
        let (rows, file) = any_file(rng);
        for (condition, model) in conditions {
            let (path, pointer) = any_path(rng);
            let wanted = rng.bool();
            let text = format!("{} v:{path} {condition}", if wanted { "" } else { "not" });
            let passes = |&id: &i64| {
                let value = rows[id as usize].as_ref().and_then(|row| row.pointer(&pointer));
                model(value.unwrap_or(&Json::Null)) == Some(wanted)
            };
            let expected = Vec::from_iter((0..rows.len() as i64).filter(passes));
            let scan = file.scan().filter(text.parse::<Predicate>().unwrap());
            assert_eq!(ids(scan.clone().columns(["id"])), expected, "{seed} {text}");
            assert_eq!(
                ids(scan.clone().pruners([]).whole_variants(true)),
                expected,
                "{seed} {text}"
            );
            let evolved = scan.read_as(Target::by_name(file.schema())).columns(["id"]);
            assert_eq!(ids(evolved), expected, "{seed} {text}");
        }
    }
}

#[test]
fn a_shredded_path_prunes_and_reads_only_its_leaves() {
    let event = |id: i64| json!({"user": {"id": id * 2, "even": id % 2 * 2}, "other": "x"});
    let mut rows = Vec::from_iter((0..1000).map(|id| Some(event(id))));
    rows[905] = Some(json!({"user": {"id": 20.0}}));
    let values = from_rows(&rows);
    let shape = variant::infer_shape(&values).unwrap().unwrap();
    let user = object([("even", DataType::Int64), ("id", DataType::Int64)]);
    assert_eq!(shape, object([("other", DataType::String), ("user", user)]));
    let options = WriteOptions::default().row_group_rows(100).all_columns(|all| all.page_rows(10));
    let options = options.column("v.typed_value.user.typed_value.id", |id| id.bloom_filter(0.001));
    let file = file_of(values, Some(&shape), options);

    let filtered =
        |text: &str| file.scan().columns(["id"]).filter(text.parse::<Predicate>().unwrap());
    let rows_read = |text| filtered(text).reader().unwrap().plan().unwrap().access_plan().count();
    assert_eq!(ids(filtered("v:user.id = 20")), [10, 905]);
    // The page with the remainder stays. Only a bloom filter and a dictionary know of the odd ones.
    assert_eq!(rows_read("v:user.id = 20"), 20);
    assert_eq!(rows_read("v:user.id = 23"), 10);
    assert_eq!(rows_read("v:user.even = 1"), 0);
    assert_eq!(rows_read("v:absent = 1"), 0);

    let scan =
        filtered("id >= 0").variant_path("x", "v", "user.id".parse().unwrap(), DataType::Int64);
    let reader = scan.reader().unwrap();
    let leaves =
        reader.projected().leaves().iter().map(|&leaf| file.schema().columns()[leaf].path());
    let id = "v.typed_value.user.typed_value.id";
    let expected = ["id".to_owned(), format!("{id}.value"), format!("{id}.typed_value")];
    assert_eq!(Vec::from_iter(leaves.map(ToString::to_string)), expected);
}

#[test]
fn a_date_is_not_its_text() {
    let noon = Content::Timestamp { steps: 129_600_000_000, unit: TimeUnit::Micros, utc: true };
    let contents =
        [Content::Date(1), "1970-01-02".into(), noon, Content::Time(1_000_000), 1.into()];
    let values = contents.map(|content| VariantBuf::build(|slot| slot.scalar(content)).unwrap());
    let values = variant::from_values(values.iter().map(|value| Some(value.as_variant()))).unwrap();
    for shape in [None, Some(DataType::Date), Some(DataType::String)] {
        let file = file_of(values.clone(), shape.as_ref(), Default::default());
        let passing = |text: &str| ids(file.scan().filter(text.parse::<Predicate>().unwrap()));
        assert_eq!(passing("v = '1970-01-02'"), [1]);
        assert_eq!(passing("v >= DATE '1970-01-02'"), [0, 2]);
        assert_eq!(passing("v = TIME '00:00:01'"), [3]);
        assert_eq!(passing("v = 1"), [4]);
        let mistyped = file.scan().filter("v = DATE '1970-13-45'".parse().unwrap());
        assert_fails(try_rows(mistyped), ErrorKind::Misuse, "is not a date");
    }
}

#[test]
fn a_shredded_name_cannot_unfold_without_bound() {
    let name = "n".repeat(20_000);
    let item =
        Column::from_structs([("typed_value", Column::from_values([true; 1000]).unwrap())], None);
    let item = Column::from_structs([(&*name, item.unwrap())], None).unwrap();
    let item = Column::from_structs([("typed_value", item)], None).unwrap();
    let list = DataType::list(item.data_type().clone(), false);
    let data = Data::List { offsets: vec![0, 1000].into(), items: Box::new(item) };
    let items = Column::new(list, 1, None, data).unwrap();
    let metadata = Column::from_values([NO_NAMES]).unwrap();
    let shredded = Column::from_structs([("metadata", metadata), ("typed_value", items)], None);
    assert_fails(variant::to_json(&shredded.unwrap()), ErrorKind::Limit, "unfolds");
}

#[test]
fn what_is_made_of_variants_keeps_to_the_budget() {
    let rows = vec![Some(json!({"a": 1})); 2000];
    let file =
        file_of(from_rows(&rows), Some(&object([("a", DataType::Int8)])), Default::default());
    let wide = DataType::Decimal { precision: 38, scale: 0 };
    let scan = file.scan().projection(Default::default()).batch_bytes(1600);
    let scan = scan.variant_path("x", "v", "a".parse().unwrap(), wide);
    let lens = Vec::from_iter(scan.batches().unwrap().map(|batch| batch.unwrap().len()));
    assert_eq!(lens.iter().sum::<usize>(), 2000);
    assert!(lens.iter().all(|&len| len * 16 <= 1600), "{lens:?}");
}

#[test]
fn a_malformed_value_fails_a_scan_by_its_row() {
    let mut values = vec![&[0x0c, 1][..]; 50];
    values[37] = &[0x0c];
    let [metadata, values] =
        [vec![NO_NAMES; 50], values].map(|all| Column::from_values(all).unwrap());
    let column = Column::from_structs([("metadata", metadata), ("value", values)], None).unwrap();
    let file = file_of(column, None, WriteOptions::default().row_group_rows(20));
    let scan = file.scan().filter(marquetry::col("id").gt(30));
    for scan in [
        scan.clone().whole_variants(true),
        scan.clone().variant_path("x", "v", "a".parse().unwrap(), DataType::Int64),
        scan.clone().filter("v:a = 1".parse().unwrap()),
    ] {
        assert_fails(try_rows(scan), ErrorKind::Corrupt, "row 37: malformed Variant");
    }
    assert_eq!(ids(scan).len(), 19);
    assert_fails(
        try_rows(file.scan().filter("id:a = 1".parse().unwrap())),
        ErrorKind::Misuse,
        "not a Variant",
    );
}

#[test]
fn a_target_shreds_a_variant_its_own_way() {
    let shape = |name| object([(name, DataType::Int64)]);
    let file = file_of(from_rows(&[Some(json!({"a": 1}))]), Some(&shape("a")), Default::default());
    let fields =
        [Field::new("id", DataType::Int64, false), variant::field("v", Some(&shape("b"))).unwrap()];
    let scan = file.scan().read_as(Target::by_name(&Schema::new(fields).unwrap()));
    assert_eq!(to_rows(&column_of(scan.clone(), "v").unwrap()), [Some(json!({"a": 1}))]);
    assert_eq!(ids(scan.columns(["id"]).filter("v:a = 1".parse().unwrap())), [0]);
}

#[test]
fn whole_values_come_in_any_order_that_is_asked_for() {
    let (rows, file) = any_file(&mut Rng::with_seed(3));
    let scan = file.scan().whole_variants(true).row_numbers("n");
    let taken = scan.clone().take([90, 3, 90]);
    assert_eq!(
        to_rows(&column_of(taken.clone(), "v").unwrap()),
        [90, 3, 90].map(|row| rows[row].clone())
    );
    assert_eq!(column_of(taken, "n").unwrap().values::<u64>().unwrap(), [90, 3, 90]);
    let backwards = column_of(scan.order(Order::Reverse), "v").unwrap();
    assert!(to_rows(&backwards).iter().eq(rows.iter().rev()));
}

/// It is a rewrite of the file whose values `tests/write_duckdb.py` spells out.
#[test]
fn files_of_earlier_releases_hold_their_values() {
    let file = ParquetFile::open("testdata/released/types/events.0.1.0-r2.parquet").unwrap();
    let expected = [
        json!({"kind": "click", "user": {"id": 7, "tags": ["new", "mobile"]}}),
        json!({"kind": "view", "user": {"id": 8}, "seconds": 2.5}),
        json!({"kind": "click", "user": {"id": "guest"}}),
        json!({"kind": "view", "user": {"id": 7, "tags": []}}),
    ];
    let events = column_of(file.scan().whole_variants(true), "event").unwrap();
    assert_eq!(to_rows(&events), expected.map(Some));
    assert_verifies(&file);
}
