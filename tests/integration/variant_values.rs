//! The binary encoding of a single Variant.

use marquetry::error::ErrorKind;
use marquetry::schema::DataType;
use marquetry::variant::{self, Content, Variant, VariantBuf, VariantPath};
use serde_json::{Value as Json, json};

use crate::support::assert_fails;
use crate::variants::{NO_NAMES, describe};

#[test]
fn wide_and_long_values_get_wider_numbers() {
    let wide = Json::Object((0..70_000).map(|id| (format!("n{id}"), json!(id))).collect());
    let value = VariantBuf::from_json(&json!([wide]).to_string()).unwrap();
    let value = value.as_variant();
    // Offsets of three bytes in the metadata and in the array.
    assert_eq!([value.metadata()[0], value.value().unwrap()[0]], [0b1000_0001, 0b0000_1011]);
    let last = value.get(&"[0].n69999".parse().unwrap()).unwrap().unwrap();
    assert_eq!(describe(last), "Int32(69999)");
    assert_eq!(serde_json::from_str::<Json>(&value.to_json().unwrap()).unwrap(), json!([wide]));
}

#[test]
fn names_in_the_order_of_utf_16_are_found() {
    let metadata = [&[1, 2, 0, 4, 7][..], "💡\u{ff21}".as_bytes()].concat();
    let value = Variant::new(&metadata, &[2, 2, 0, 1, 0, 1, 2, 4, 8]).unwrap();
    for (name, expected) in [("💡", "Boolean(true)"), ("\u{ff21}", "Boolean(false)")] {
        let found = value.get(&VariantPath::default().field(name)).unwrap();
        assert_eq!(found.map(describe).as_deref(), Some(expected));
    }
    assert_eq!(value.to_json().unwrap(), "{\"\u{ff21}\":false,\"💡\":true}");
}

#[test]
fn malformed_bytes_are_refused() {
    let check = |metadata: &[u8], value: &[u8]| Variant::new(metadata, value)?.to_json();
    let sound = VariantBuf::from_json(r#"{"a": [1.5, "text"], "b": 300}"#).unwrap();
    let [metadata, value] = [sound.as_variant().metadata(), sound.as_variant().value().unwrap()];
    assert!((0..metadata.len()).all(|len| check(&metadata[..len], value).is_err()));
    assert!((0..value.len()).all(|len| check(metadata, &value[..len]).is_err()));
    assert_fails(check(NO_NAMES, &[5, 0xff]), ErrorKind::Corrupt, "UTF-8");
    assert_fails(check(NO_NAMES, &[2, 1, 0, 0, 1, 0]), ErrorKind::Corrupt, "no name 0");
    assert_fails(check(metadata, &[2, 2, 0, 0, 0, 0, 1, 0]), ErrorKind::Corrupt, "twice");
    assert_fails(check(NO_NAMES, &[0x13, 255, 255, 255, 255]), ErrorKind::Corrupt, "ends early");
    assert_fails(check(NO_NAMES, &[21 << 2]), ErrorKind::Unsupported, "type 21");
    assert_fails(check(&[2, 0, 0], &[0]), ErrorKind::Unsupported, "version 2");

    // Arrays whose items are all the one value inside.
    let nest = |items: u8, depth| {
        (0..depth).fold(vec![0], |inner: Vec<u8>, _| {
            let starts = vec![0; 2 * usize::from(items)];
            [&[0b111, items], &starts[..], &(inner.len() as u16).to_le_bytes(), &inner].concat()
        })
    };
    assert_eq!(check(NO_NAMES, &nest(2, 2)).unwrap(), "[[null,null],[null,null]]");
    assert_fails(check(NO_NAMES, &nest(2, 100)), ErrorKind::Limit, "unfolds");
    assert_fails(check(NO_NAMES, &nest(1, 1000)), ErrorKind::Limit, "deep");
}

#[test]
fn a_builder_refuses_what_is_no_variant_and_goes_on() {
    for text in ["", "{", "1 2", "[1,]", r#"{"a": 1, "a": 2}"#, "1e999"] {
        assert_fails(VariantBuf::from_json(text), ErrorKind::Misuse, "");
    }
    assert_fails(VariantBuf::from_json(&"[".repeat(100_000)), ErrorKind::Limit, "deep");
    let value = VariantBuf::build(|slot| {
        slot.array(|items| {
            assert!(items.item().json("[1, 2").is_err());
            assert!(items.item().scalar(Content::Decimal { unscaled: 1, scale: 39 }).is_err());
            items.item().json("123456789012345678901234567890")
        })
    });
    assert_eq!(value.unwrap().as_variant().to_json().unwrap(), "[123456789012345678901234567890]");
    assert_fails(variant::field("v", Some(&DataType::UInt8)), ErrorKind::Unsupported, "uint8");
}
