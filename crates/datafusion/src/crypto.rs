//! DataFusion's encryption settings, `format.crypto.*`, as keys for our reader and writer.

use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::{Result, config_datafusion_err, config_err};
use datafusion::config::{
    ConfigFileDecryptionProperties, ConfigFileEncryptionProperties, ParquetEncryptionOptions,
};
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::object_store::path::Path;
use marquetry::OpenOptions;
use marquetry::encryption::{AesKey, Decryption, Encryption};
use marquetry::schema::{ColumnPath, Schema};
use marquetry::write::WriteOptions;

use crate::key_factory::KeyFactory;
use crate::options::leaves_at;

/// The keys of a table's files.
#[derive(Clone)]
pub enum Decryptor {
    Given(Decryption),
    Factory(Arc<KeyFactory>),
}

impl Decryptor {
    /// `None` if the `options` give no keys to read with.
    pub fn new(options: &ParquetEncryptionOptions, runtime: &RuntimeEnv) -> Result<Option<Self>> {
        Ok(match &options.file_decryption {
            Some(given) => Some(Self::Given(like_datafusion(decryption(given)?))),
            None => KeyFactory::new(options, runtime)?.map(Arc::new).map(Self::Factory),
        })
    }

    /// Adds the keys of the file at `path`.
    pub async fn apply(&self, options: OpenOptions, path: &Path) -> Result<OpenOptions> {
        let decryption = match self {
            Self::Given(decryption) => Some(decryption.clone()),
            Self::Factory(factory) => factory.decryption(path).await?.map(like_datafusion),
        };
        Ok(decryption.into_iter().fold(options, OpenOptions::decryption))
    }
}

/// A session's keys apply to all its tables, and DataFusion's reader takes plain files under them.
fn like_datafusion(decryption: Decryption) -> Decryption {
    decryption.allow_plain_files(true)
}

/// The keys of the files that a statement writes, if any.
pub struct Encryptor {
    given: Option<ConfigFileEncryptionProperties>,
    factory: Option<KeyFactory>,
    columns: SchemaRef,
}

impl Encryptor {
    /// For files that store these `columns`.
    pub fn new(
        options: &ParquetEncryptionOptions,
        columns: SchemaRef,
        runtime: &RuntimeEnv,
    ) -> Result<Self> {
        let given = options.file_encryption.clone();
        let factory = if given.is_some() { None } else { KeyFactory::new(options, runtime)? };
        Ok(Self { given, factory, columns })
    }

    /// Adds the keys of the file at `path`, which has `schema`.
    pub async fn apply(
        &self,
        options: WriteOptions,
        schema: &Schema,
        path: &Path,
    ) -> Result<WriteOptions> {
        let given = match &self.factory {
            Some(factory) => factory.encryption(&self.columns, path).await?,
            None => self.given.clone(),
        };
        let Some(given) = given else { return Ok(options) };
        let footer_key = key("footer_key_as_hex", &given.footer_key_as_hex)?
            .with_metadata(bytes("footer_key_metadata_as_hex", &given.footer_key_metadata_as_hex)?);
        let mut encryption = Encryption::new(footer_key)
            .encrypt_all_columns(false)
            .plaintext_footer(!given.encrypt_footer);
        for (name, column) in &given.column_encryption_properties {
            let metadata = column.column_metadata_as_hex.as_deref().unwrap_or_default();
            let key = key("column_key_as_hex", &column.column_key_as_hex)?
                .with_metadata(bytes("column_metadata_as_hex", metadata)?);
            let leaves = leaves_at(name, &self.columns);
            if leaves.is_empty() {
                return config_err!("there is a key for the column {name}, which the files lack");
            }
            for leaf in leaves {
                encryption = encryption.column_key(schema.columns()[leaf].path(), key.clone());
            }
        }
        if !given.aad_prefix_as_hex.is_empty() {
            encryption = encryption
                .aad_prefix(bytes("aad_prefix_as_hex", &given.aad_prefix_as_hex)?)
                .store_aad_prefix(given.store_aad_prefix);
        }
        Ok(options.encryption(encryption))
    }
}

fn decryption(given: &ConfigFileDecryptionProperties) -> Result<Decryption> {
    let mut decryption = Decryption::default();
    if !given.footer_key_as_hex.is_empty() {
        decryption = decryption.footer_key(key("footer_key_as_hex", &given.footer_key_as_hex)?);
    }
    for (name, column) in &given.column_decryption_properties {
        let key = key("column_key_as_hex", &column.column_key_as_hex)?;
        // DataFusion's writer keeps Arrow's names for the levels of lists and maps, and ours does not.
        let ours = name.replace(".list.item", ".list.element").replace(".entries.", ".key_value.");
        for spelling in [name, &ours] {
            // SQL puts an option's name in lower case.
            decryption =
                decryption.column_key(ColumnPath::from(spelling).ignoring_case(), key.clone());
        }
    }
    if !given.aad_prefix_as_hex.is_empty() {
        decryption = decryption.aad_prefix(bytes("aad_prefix_as_hex", &given.aad_prefix_as_hex)?);
    }
    Ok(decryption)
}

/// The decoder's own error would quote a digit of a key.
fn bytes(option: &str, digits: &str) -> Result<Vec<u8>> {
    hex::decode(digits).map_err(|_| config_datafusion_err!("{option} is not pairs of hex digits"))
}

fn key(option: &str, digits: &str) -> Result<AesKey> {
    AesKey::new(&bytes(option, digits)?)
        .map_err(|error| config_datafusion_err!("{option}: {error}"))
}
