//! Stands in for `crypto` without the Cargo feature `encryption`, and refuses its settings.

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::{Result, not_impl_err};
use datafusion::config::ParquetEncryptionOptions;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::object_store::path::Path;
use marquetry::OpenOptions;
use marquetry::schema::Schema;
use marquetry::write::WriteOptions;

fn refuse(options: &ParquetEncryptionOptions) -> Result<()> {
    if *options == ParquetEncryptionOptions::default() {
        return Ok(());
    }
    not_impl_err!("format.crypto needs the Cargo feature encryption of marquetry-datafusion")
}

#[derive(Clone)]
pub enum Decryptor {}

impl Decryptor {
    pub fn new(options: &ParquetEncryptionOptions, _: &RuntimeEnv) -> Result<Option<Self>> {
        refuse(options).map(|()| None)
    }

    pub async fn apply(&self, _: OpenOptions, _: &Path) -> Result<OpenOptions> {
        match *self {}
    }
}

pub struct Encryptor;

impl Encryptor {
    pub fn new(options: &ParquetEncryptionOptions, _: SchemaRef, _: &RuntimeEnv) -> Result<Self> {
        refuse(options).map(|()| Self)
    }

    pub async fn apply(&self, options: WriteOptions, _: &Schema, _: &Path) -> Result<WriteOptions> {
        Ok(options)
    }
}
