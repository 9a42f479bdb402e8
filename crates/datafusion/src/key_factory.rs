//! Keys for each file, from an `EncryptionFactory` that is registered with the session.

use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::{Result, not_impl_err};
use datafusion::config::{
    ConfigFileEncryptionProperties, EncryptionFactoryOptions, ParquetEncryptionOptions,
};
use datafusion::execution::parquet_encryption::EncryptionFactory;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::object_store::path::Path;
use marquetry::encryption::{AesKey, Decryption, KeyRequest};

use crate::external;

pub struct KeyFactory {
    factory: Arc<dyn EncryptionFactory>,
    options: EncryptionFactoryOptions,
}

impl KeyFactory {
    /// `None` if the `options` name no factory.
    pub fn new(options: &ParquetEncryptionOptions, runtime: &RuntimeEnv) -> Result<Option<Self>> {
        let Some(id) = &options.factory_id else { return Ok(None) };
        let factory = runtime.parquet_encryption_factory(id)?;
        Ok(Some(Self { factory, options: options.factory_options.clone() }))
    }

    pub async fn encryption(
        &self,
        columns: &SchemaRef,
        path: &Path,
    ) -> Result<Option<ConfigFileEncryptionProperties>> {
        let given =
            self.factory.get_file_encryption_properties(&self.options, columns, path).await?;
        let Some(given) = given else { return Ok(None) };
        // The list of metadata leaves out the keys that have none, and so no longer lines up.
        let (_, keys, metadata) = given.column_keys();
        if !metadata.is_empty() && metadata.len() != keys.len() {
            return not_impl_err!(
                "the factory has to give metadata for all column keys, or for none"
            );
        }
        Ok(Some((&given).into()))
    }

    pub async fn decryption(&self, path: &Path) -> Result<Option<Decryption>> {
        let given = self.factory.get_file_decryption_properties(&self.options, path).await?;
        let Some(given) = given else { return Ok(None) };
        let mut decryption = given
            .aad_prefix()
            .cloned()
            .into_iter()
            .fold(Decryption::default(), Decryption::aad_prefix);
        let (names, keys) = given.column_keys();
        for (name, key) in names.iter().zip(keys) {
            decryption = decryption.column_key(&**name, AesKey::new(&key).map_err(external)?);
        }
        let retrieve = move |request: &KeyRequest| {
            let metadata = Some(request.metadata());
            let key = match request.column() {
                Some(column) => given.column_key(&column.to_string(), metadata),
                None => given.footer_key(metadata),
            };
            AesKey::new(&key.map_err(|error| request.missing().context(error))?)
        };
        Ok(Some(decryption.key_source(retrieve)))
    }
}
