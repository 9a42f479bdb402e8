//! Any bytes as a Variant, or as JSON. What is valid keeps its JSON through a copy and a shredded file.
#![no_main]

use marquetry::schema::Schema;
use marquetry::variant::{self, Variant, VariantBuf};
use marquetry::write::{FileWriter, WriteOptions};
use marquetry::{Batch, ParquetFile, Result};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(Ok(parsed)) = str::from_utf8(bytes).map(VariantBuf::from_json) {
        check(parsed.as_variant());
    }
    let Some((&len, rest)) = bytes.split_first() else { return };
    let Some((metadata, value)) = rest.split_at_checked(len.into()) else { return };
    if let Ok(value) = Variant::new(metadata, value) {
        check(value);
    }
});

fn check(value: Variant<'_>) {
    _ = value.get(&"user.tags[1]".parse().unwrap());
    let Ok(json) = value.to_json() else { return };
    match through_a_file(value) {
        Ok(copy) => assert_eq!(copy, json),
        Err(error) => assert_eq!(error.kind(), marquetry::error::ErrorKind::Limit, "{error}"),
    }
}

fn through_a_file(value: Variant<'_>) -> Result<String> {
    let column = variant::from_values([Some(value)])?;
    let schema = Schema::new([variant::field("v", variant::infer_shape(&column)?.as_ref())?])?;
    let mut writer = FileWriter::new(Vec::new(), &schema, WriteOptions::default().threads(1))?;
    writer.write(&Batch::from_columns([("v", column)])?)?;
    let file = ParquetFile::new(marquetry::types::Bytes::from(writer.finish_into_sink()?.1))?;
    let batch = file.scan().threads(1).batches()?.next().unwrap()?;
    Ok(variant::to_json(batch.column("v")?)?.value(0).to_string())
}
