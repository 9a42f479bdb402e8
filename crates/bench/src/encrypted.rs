//! GCM with one key of 128 bits, in memory and on one thread, beside the same work in the clear.

use std::path::Path;

use arrow_schema::SchemaRef;
use marquetry::encryption::{AesKey, Decryption, Encryption};
use marquetry::types::Bytes;
use marquetry::{OpenOptions, ParquetFile};
use parquet::arrow::arrow_reader::{
    ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::encryption::decrypt::FileDecryptionProperties;
use parquet::encryption::encrypt::FileEncryptionProperties;

use crate::race::{Race, Result, checks_answers, name_of};
use crate::readers::{BATCH, best_schema, check_equal, drain, keep, ours, schemas, theirs};
use crate::writing::{
    codec_of, our_options, our_write, their_properties, their_write, their_write_with,
};

const KEY: [u8; 16] = [7; 16];

fn their_read(file: &Bytes, schema: &SchemaRef) -> Result<ParquetRecordBatchReader> {
    let options = ArrowReaderOptions::new()
        .with_schema(schema.clone())
        .with_file_decryption_properties(FileDecryptionProperties::builder(KEY.into()).build()?);
    let builder = ParquetRecordBatchReaderBuilder::try_new_with_options(file.clone(), options)?;
    Ok(builder.with_batch_size(BATCH).build()?)
}

pub fn compare(path: &Path) -> Result {
    let name = name_of(path);
    let codec = codec_of(path)?;
    let [_, views] = schemas(path)?;
    let batches = keep(theirs(path, &views)?)?;
    let key = AesKey::new(&KEY)?;
    let options = our_options(codec).encryption(Encryption::new(key.clone()));
    let properties = their_properties(codec)?
        .into_builder()
        .with_file_encryption_properties(FileEncryptionProperties::builder(KEY.into()).build()?)
        .build();
    let mut our_bytes = Vec::new();
    let mut their_bytes = Vec::new();
    let mut plain_bytes = Vec::new();
    Race::new()
        .with("arrow-rs", || their_write_with(&batches, properties.clone(), &mut their_bytes))
        .with("marquetry", || our_write(&batches, options.clone(), &mut our_bytes))
        .with("marquetry, plain", || our_write(&batches, our_options(codec), &mut plain_bytes))
        .run("encrypted write", &name)?;

    // All read what arrow-rs writes.
    their_write_with(&batches, properties, &mut their_bytes)?;
    their_write(&batches, codec, &mut plain_bytes)?;
    let encrypted = Bytes::from(their_bytes);
    let plain = Bytes::from(plain_bytes);
    let schema = best_schema(path)?;
    let opening = OpenOptions::default().decryption(Decryption::default().footer_key(key));
    let our_read = |file: ParquetFile| ours(file.scan().threads(1), &schema);
    Race::new()
        .with("arrow-rs", || drain(their_read(&encrypted, &schema)?))
        .with("marquetry", || drain(our_read(opening.open_source(encrypted.clone())?)?))
        .with("marquetry, plain", || drain(our_read(ParquetFile::new(plain.clone())?)?))
        .run("encrypted read", &name)?;
    if checks_answers() {
        check_equal(our_read(opening.open_source(encrypted)?)?, theirs(path, &schema)?)?;
        check_equal(their_read(&our_bytes.into(), &schema)?, theirs(path, &schema)?)?;
    }
    Ok(())
}
