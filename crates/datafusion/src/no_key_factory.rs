//! Stands in for `key_factory` without the Cargo feature `parquet_encryption`.

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::{Result, not_impl_err};
use datafusion::config::{ConfigFileEncryptionProperties, ParquetEncryptionOptions};
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::object_store::path::Path;
use marquetry::encryption::Decryption;

pub enum KeyFactory {}

impl KeyFactory {
    pub fn new(options: &ParquetEncryptionOptions, _: &RuntimeEnv) -> Result<Option<Self>> {
        if options.factory_id.is_none() {
            return Ok(None);
        }
        not_impl_err!(
            "factory_id needs the Cargo feature parquet_encryption of marquetry-datafusion"
        )
    }

    pub async fn encryption(
        &self,
        _: &SchemaRef,
        _: &Path,
    ) -> Result<Option<ConfigFileEncryptionProperties>> {
        match *self {}
    }

    pub async fn decryption(&self, _: &Path) -> Result<Option<Decryption>> {
        match *self {}
    }
}
