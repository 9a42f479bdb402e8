//! `marquetry-jobs` rewrites `ARROW:schema` with no help from Arrow, which then has to read it.

use std::collections::HashMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use marquetry::metadata::KeyValue;
use marquetry::write::FileWriter;
use marquetry_jobs::merge::Rewrite;

use super::*;

fn join(files: impl IntoIterator<Item = Bytes>) -> marquetry::Result<Bytes> {
    let job =
        Rewrite::new(files.into_iter().map(|file| ParquetFile::new(file).unwrap()).collect())?;
    let mut writer =
        FileWriter::new(Vec::new(), job.schema(), job.options(WriteOptions::default())?)?;
    job.run(&mut writer, |_| {})?;
    Ok(writer.finish_into_sink()?.1.into())
}

fn entry(key: &str, value: &str) -> HashMap<String, String> {
    HashMap::from([(key.to_owned(), value.to_owned())])
}

fn with_metadata(batch: &RecordBatch, metadata: HashMap<String, String>) -> Bytes {
    let schema = Schema::clone(batch.schema_ref()).with_metadata(metadata);
    let labelled = RecordBatch::try_new(schema.into(), batch.columns().to_vec()).unwrap();
    we_write(&labelled, WriteOptions::default())
}

#[test]
fn every_type_survives_a_join_that_changes_the_arrow_schema() {
    let batch = every_type();
    let joined = join(["a", "b"].map(|run| with_metadata(&batch, entry("run", run))));
    let found = they_read(&joined.unwrap()).unwrap();
    assert_eq!(found.slice(batch.num_rows(), batch.num_rows()), batch);
}

/// The same file, but `BINARY` in its stored schema is not UTF-8. pyarrow writes such metadata.
fn with_binary_metadata(mut file: Vec<u8>) -> Bytes {
    let opened = ParquetFile::new(Bytes::from(file.clone())).unwrap();
    let text = opened.metadata().key_value("ARROW:schema").unwrap();
    let find =
        |all: &[u8], part: &[u8]| all.windows(part.len()).position(|one| one == part).unwrap();
    let mut schema = STANDARD.decode(text).unwrap();
    let at = find(&schema, b"BINARY");
    schema[at] = 0xff;
    let at = find(&file, text);
    file[at..at + text.len()].copy_from_slice(STANDARD.encode(schema).as_bytes());
    file.into()
}

#[test]
fn binary_metadata_is_carried_or_refused() {
    let file = |field_value: &str, schema_value: &str, run: &str| {
        let field = Field::new("wait", DataType::Duration(TimeUnit::Second), false);
        let schema = Schema::new(vec![field.with_metadata(entry("note", field_value))]);
        let waits = Arc::new(DurationSecondArray::from(vec![5, 6]));
        let batch = RecordBatch::try_new(schema.into(), vec![waits]).unwrap();
        let mut metadata = entry("run", run);
        metadata.extend(entry("note", schema_value));
        with_binary_metadata(with_metadata(&batch, metadata).to_vec())
    };
    let stored = |file: Bytes| {
        let file = ParquetFile::new(file).unwrap();
        file.metadata().key_value("ARROW:schema").unwrap().to_vec()
    };
    // The footer has its own copy of the schema's metadata, so the types can be carried.
    let joined = they_read(&join(["a", "b"].map(|run| file("", "BINARY", run))).unwrap()).unwrap();
    assert_eq!(joined.column(0).data_type(), &DataType::Duration(TimeUnit::Second));

    let unchanged = file("BINARY", "", "a");
    assert_eq!(stored(join([unchanged.clone()]).unwrap()), stored(unchanged));
    let refusal = join(["a", "b"].map(|run| file("BINARY", "", run))).unwrap_err();
    assert!(refusal.to_string().contains("not UTF-8"), "{refusal}");
}

#[test]
fn a_key_is_not_removed_while_the_stored_schema_keeps_a_copy() {
    let schema = "message m { required int64 id; }".parse().unwrap();
    let options = WriteOptions::default()
        .key_value(KeyValue::new("ARROW:schema", Some(b"of the caller's".to_vec())))
        .remove_key_value("owner");
    let refusal = FileWriter::new(Vec::new(), &schema, options.clone()).unwrap_err();
    assert!(refusal.to_string().contains("ARROW:schema"), "{refusal}");

    let options =
        options.edit_footer("ARROW:schema", |footer| footer.changed_keys().next().map(Vec::from));
    let footer = FileWriter::new(Vec::new(), &schema, options).unwrap().finish().unwrap();
    assert_eq!(footer.key_value("ARROW:schema"), Some(&b"owner"[..]));
}
