//! Which typed leaves hold which of a Variant's values.

use marquetry::Column;
use marquetry::error::ErrorKind;
use marquetry::predicate::{Literal, col};
use marquetry::schema::DataType;
use marquetry::schema::TimeUnit::{Micros, Nanos};
use marquetry::variant::{self, Content, VariantBuf, VariantPath};
use serde_json::json;

use crate::support::*;
use crate::variants::{column_of, file_of, from_rows, object};

fn variants_of(contents: &[Content<'_>]) -> Column {
    let build = |&content| VariantBuf::build(|slot| slot.scalar(content)).unwrap();
    let values = Vec::from_iter(contents.iter().map(build));
    variant::from_values(values.iter().map(|value| Some(value.as_variant()))).unwrap()
}

#[test]
fn a_type_takes_only_the_values_that_it_holds_exactly() {
    let decimal = |unscaled, scale| Content::Decimal { unscaled, scale };
    let instant = |steps, unit, utc| Content::Timestamp { steps, unit, utc };
    let hundredths = DataType::Decimal { precision: 4, scale: 2 };
    let micros = DataType::Timestamp { unit: Micros, utc: true };
    let nanos = DataType::Timestamp { unit: Nanos, utc: true };
    let uuid = "07070707-0707-0707-0707-070707070707";
    for (data_type, held, shown, too_much) in [
        (DataType::Int16, Content::Int32(-32_768), "-32768", Content::Int32(32_768)),
        (DataType::Int32, Content::Int64(1 << 30), "1073741824", Content::Int64(1 << 31)),
        (DataType::Int64, decimal(-1200, 2), "-12", decimal(1201, 2)),
        (hundredths.clone(), decimal(999, 1), "99.90", Content::Int8(100)),
        (hundredths, decimal(1230, 3), "1.23", decimal(1231, 3)),
        (DataType::Boolean, Content::Boolean(true), "true", Content::Int8(1)),
        (DataType::Float32, Content::Float32(0.5), "0.5", Content::Float64(0.5)),
        (DataType::Uuid, Content::Uuid([7; 16]), uuid, Content::Binary(&[7; 16])),
        (
            micros.clone(),
            instant(0, Micros, true),
            "1970-01-01T00:00:00Z",
            instant(0, Micros, false),
        ),
        (
            micros,
            instant(1_000_000_000, Nanos, true),
            "1970-01-01T00:00:01Z",
            instant(1, Nanos, true),
        ),
        (
            nanos,
            instant(2_000_000, Micros, true),
            "1970-01-01T00:00:02Z",
            instant(i64::MAX, Micros, true),
        ),
    ] {
        for shape in [None, Some(&data_type)] {
            let file = file_of(variants_of(&[held, too_much]), shape, Default::default());
            let scan =
                file.scan().variant_path("x", "v", VariantPath::default(), data_type.clone());
            let found = column_of(scan, "x").unwrap();
            assert_eq!([0, 1].map(|row| found.value(row).to_string()), [shown, "null"], "{held:?}");
        }
    }
    let zoned = DataType::Time { unit: Micros, utc: true };
    assert_fails(variant::field("v", Some(&zoned)), ErrorKind::Unsupported, "no values of type");
}

#[test]
fn a_literal_meets_only_its_own_class() {
    let values = variants_of(&["ab".into(), Content::Binary(b"ab"), Content::Time(5000)]);
    let file = file_of(values, None, Default::default());
    let passing = |literal: Literal| ids(file.scan().filter(col("v").eq(literal)));
    assert_eq!(passing("ab".into()), [0]);
    assert_eq!(passing(b"ab".to_vec().into()), [1]);
    assert_eq!(passing(Literal::time(5_000_000, Nanos)), [2]);
}

#[test]
fn a_decimal_takes_the_width_of_its_digits() {
    for (digits, width) in [(9, 4), (10, 8), (18, 8), (19, 16)] {
        let decimal = Content::Decimal { unscaled: 10i128.pow(digits) - 1, scale: 0 };
        let value = VariantBuf::build(|slot| slot.scalar(decimal)).unwrap();
        assert_eq!(value.as_variant().value().unwrap().len(), 2 + width);
    }
}

#[test]
fn floats_that_json_lacks_become_strings() {
    let value = VariantBuf::build(|slot| {
        slot.object(|fields| {
            fields.field("a").scalar(Content::Float32(f32::NAN))?;
            fields.field("b").scalar(Content::Float64(f64::NEG_INFINITY))
        })
    });
    assert_eq!(value.unwrap().as_variant().to_json().unwrap(), r#"{"a":"NaN","b":"-Infinity"}"#);
}

#[test]
fn containers_know_their_lengths() {
    for (text, len) in [("[]", 0), ("[1, 2, 3]", 3), ("{}", 0), (r#"{"a": 1, "b": 2}"#, 2)] {
        let value = VariantBuf::from_json(text).unwrap();
        let found = match value.as_variant().content().unwrap() {
            Content::Array(array) => (array.len(), array.is_empty()),
            Content::Object(object) => (object.len(), object.is_empty()),
            other => panic!("{other:?}"),
        };
        assert_eq!(found, (len, len == 0));
    }
}

#[test]
fn a_shape_has_the_commonest_types_and_no_rare_or_clashing_field() {
    let common = json!({"": 1, "Id": 1, "id": 1, "kind": "a", "tags": [true]});
    let mut rows = vec![Some(common); 10];
    rows.insert(0, Some(json!({"kind": 1, "rare": 1, "tags": {"a": 1}})));
    let tags = DataType::list(DataType::Boolean, true);
    let expected = object([("Id", DataType::Int64), ("kind", DataType::String), ("tags", tags)]);
    assert_eq!(variant::infer_shape(&from_rows(&rows)).unwrap(), Some(expected));
}

#[test]
fn a_field_is_shredded_or_in_the_remainder_and_not_both() {
    let rest = VariantBuf::from_json(r#"{"a": 1}"#).unwrap();
    let rest = rest.as_variant();
    let with_typed = |typed: Option<i64>| {
        let field = [("typed_value", Column::from_options([typed]).unwrap())];
        let fields = [("a", Column::from_structs(field, None).unwrap())];
        let parts = [
            ("metadata", Column::from_values([rest.metadata()]).unwrap()),
            ("value", Column::from_values([rest.value().unwrap()]).unwrap()),
            ("typed_value", Column::from_structs(fields, None).unwrap()),
        ];
        variant::to_json(&Column::from_structs(parts, None).unwrap())
    };
    assert!(with_typed(None).unwrap().iter::<&str>().unwrap().eq([Some(r#"{"a":1}"#)]));
    assert_fails(with_typed(Some(2)), ErrorKind::Corrupt, "also in the value");
}
