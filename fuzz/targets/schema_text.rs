//! A schema that parses prints as text that parses to the same.
#![no_main]

use marquetry::schema::Schema;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(schema) = text.parse::<Schema>() {
        assert_eq!(schema.to_string().parse::<Schema>().unwrap(), schema);
    }
});
