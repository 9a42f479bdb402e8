//! Encrypted tables.

use std::path::Path;
use std::sync::{Arc, Mutex};

use datafusion::prelude::SessionContext;
use marquetry::encryption::{AesKey, AsyncKeySource, Decryption, Encryption, KeyRequest};
use marquetry_datafusion::ParquetTable;

use crate::support::*;

fn key(id: &str) -> AesKey {
    AesKey::new(&[id.as_bytes()[0]; 16]).unwrap().with_metadata(id)
}

/// Has every key, and notes what it is asked for.
#[derive(Clone, Default)]
struct Vault(Arc<Mutex<Vec<String>>>);

impl AsyncKeySource for Vault {
    async fn key(&self, request: &KeyRequest) -> marquetry::Result<AesKey> {
        tokio::task::yield_now().await;
        let id = str::from_utf8(request.metadata()).unwrap();
        self.0.lock().unwrap().push(id.to_owned());
        Ok(key(id))
    }
}

/// A session whose table `t` has a plain `n` and an encrypted `secret`.
async fn unlocked(folder: &Path, is_plaintext: bool, vault: &Vault) -> SessionContext {
    let encryption = Encryption::new(key("footer"))
        .column_key("secret", key("secret"))
        .plaintext_footer(is_plaintext);
    let options = small_pages().row_group_rows(2000).encryption(encryption);
    write_sql(&folder.join("a.parquet"), "n, n + 7770000 AS secret", 6000, options).await;
    let context = session();
    let decryption = Decryption::default().async_key_source(vault.clone());
    let url = folder.to_str().unwrap();
    let table = ParquetTable::open_encrypted(&context.state(), url, decryption).await.unwrap();
    context.register_table("t", Arc::new(table)).unwrap();
    context
}

#[tokio::test(flavor = "multi_thread")]
async fn queries_prune_and_ask_only_for_the_keys_that_they_need() {
    for is_plaintext in [false, true] {
        let folder = tempfile::tempdir().unwrap();
        let vault = Vault::default();
        let context = unlocked(folder.path(), is_plaintext, &vault).await;
        assert_eq!(rows(&context, "SELECT sum(n) FROM t").await.unwrap(), ["17997000"]);
        assert!(!vault.0.lock().unwrap().contains(&"secret".to_owned()));

        let run = Run::of(&context, "SELECT n FROM t WHERE secret = 7774321").await;
        assert_eq!(run.rows, ["4321"]);
        assert_eq!(run.metric("row_groups_pruned"), 2);
        assert_eq!(rows(&context, "SELECT max(secret) FROM t").await.unwrap(), ["7775999"]);
        assert_eq!(*vault.0.lock().unwrap(), ["footer", "secret"]);

        let refusal = rows(&context, "INSERT INTO t VALUES (1, 2)").await.unwrap_err();
        assert!(refusal.to_string().contains("the table is encrypted"), "{refusal}");

        // The session's other tables do not get its footers, which hold the keys.
        let url = folder.path().to_str().unwrap();
        let error = match marquetry_datafusion::register(&context, "other", url).await {
            Ok(()) => rows(&context, "SELECT max(secret) FROM other").await.unwrap_err(),
            Err(error) => error,
        };
        assert!(error.to_string().contains("is encrypted"), "{error}");
    }
}

#[cfg(feature = "ballista")]
#[tokio::test(flavor = "multi_thread")]
async fn a_plan_that_is_sent_runs_only_where_there_are_keys() {
    use datafusion_proto::bytes::{
        physical_plan_from_bytes_with_extension_codec as decode,
        physical_plan_to_bytes_with_extension_codec as encode,
    };
    use marquetry_datafusion::BallistaCodec;

    let folder = tempfile::tempdir().unwrap();
    let context = unlocked(folder.path(), false, &Vault::default()).await;
    let query = context.sql("SELECT secret FROM t WHERE n = 5").await.unwrap();
    let plan = query.create_physical_plan().await.unwrap();
    let sent = encode(plan, &BallistaCodec::default()).unwrap();

    let executor = session().task_ctx();
    let error = decode(&sent, &executor, &BallistaCodec::default()).unwrap_err();
    assert!(error.to_string().contains("with_decryption takes keys"), "{error}");
    let decryption = Decryption::default().async_key_source(Vault::default());
    let codec = BallistaCodec::with_decryption(decryption).unwrap();
    let plan = decode(&sent, &executor, &codec).unwrap();
    let batches = datafusion::physical_plan::collect(plan, executor).await.unwrap();
    assert_eq!(text(&batches), ["7770005"]);
}

#[cfg(feature = "parquet_encryption")]
mod settings {
    use datafusion::arrow::datatypes::SchemaRef;
    use datafusion::config::EncryptionFactoryOptions;
    use datafusion::error::Result;
    use datafusion::execution::parquet_encryption::EncryptionFactory;
    use datafusion::object_store::path::Path;
    use datafusion::parquet::encryption::decrypt::{FileDecryptionProperties, KeyRetriever};
    use datafusion::parquet::encryption::encrypt::FileEncryptionProperties;

    use super::*;

    /// Each key is the first byte of its metadata, sixteen times.
    #[derive(Debug)]
    struct Factory;

    impl KeyRetriever for Factory {
        fn retrieve_key(&self, metadata: &[u8]) -> datafusion::parquet::errors::Result<Vec<u8>> {
            Ok(vec![metadata[0]; 16])
        }
    }

    #[async_trait::async_trait]
    impl EncryptionFactory for Factory {
        async fn get_file_encryption_properties(
            &self,
            _: &EncryptionFactoryOptions,
            _: &SchemaRef,
            _: &Path,
        ) -> Result<Option<Arc<FileEncryptionProperties>>> {
            let keys = FileEncryptionProperties::builder(vec![b'f'; 16])
                .with_footer_key_metadata(b"footer".into())
                .with_column_key_and_metadata("secret", vec![b's'; 16], b"secret".into());
            Ok(Some(keys.build()?))
        }

        async fn get_file_decryption_properties(
            &self,
            _: &EncryptionFactoryOptions,
            _: &Path,
        ) -> Result<Option<Arc<FileDecryptionProperties>>> {
            Ok(Some(FileDecryptionProperties::with_key_retriever(Arc::new(Factory)).build()?))
        }
    }

    fn with_factory(is_ours: bool) -> SessionContext {
        let context = reference();
        context.runtime_env().register_parquet_encryption_factory("vault", Arc::new(Factory));
        if is_ours {
            marquetry_datafusion::install(&context).unwrap();
        }
        context
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn each_side_reads_what_the_other_encrypts() {
        let keys = |side: &str| {
            format!(
                "'format.crypto.file_{side}.footer_key_as_hex' '{}', 'format.crypto.file_{side}.aad_prefix_as_hex' '7431',
                'format.crypto.file_{side}.column_key_as_hex::secret' '{}'",
                "ab".repeat(16),
                "cd".repeat(16)
            )
        };
        let given = format!("{}, {}", keys("encryption"), keys("decryption"));
        let signed = format!("{given}, 'format.crypto.file_encryption.encrypt_footer' 'false'");
        for options in [&*given, &signed, "'format.crypto.factory_id' 'vault'"] {
            for we_write in [true, false] {
                let folder = tempfile::tempdir().unwrap();
                let create = format!(
                    "CREATE EXTERNAL TABLE t (n BIGINT, secret VARCHAR) STORED AS PARQUET LOCATION '{}/'",
                    folder.path().display()
                );
                let writer = with_factory(we_write);
                let insert = format!(
                    "{create} OPTIONS ({options}, dictionary_enabled false); INSERT INTO t VALUES (1, 'ssh'), (2, 'hush')"
                );
                rows(&writer, &insert).await.unwrap();
                let read =
                    format!("{create} OPTIONS ({options}); SELECT * FROM t WHERE secret = 'hush'");
                assert_eq!(rows(&with_factory(!we_write), &read).await.unwrap(), ["2|hush"]);

                let keyless =
                    rows(&with_factory(true), &format!("{create}; SELECT secret FROM t")).await;
                let error = keyless.unwrap_err().to_string();
                assert!(error.contains("format.crypto.file_decryption"), "{error}");
                if we_write {
                    let table = format!("{:?}", writer.table_provider("t").await.unwrap());
                    assert!(!table.contains("abab") && !table.contains("cdcd"));
                }
            }
        }
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn keys_fit_any_column_and_nothing_is_written_in_the_clear() {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().display();
        let keys = |side: &str| {
            let key = |name| format!("'format.crypto.file_{side}.{name}' '{}'", "ab".repeat(16));
            let names = [
                "footer_key_as_hex",
                "column_key_as_hex::Secret",
                "column_key_as_hex::m.entries.value",
            ];
            format!("OPTIONS ({})", names.map(key).join(", "))
        };
        let copy = |place| {
            format!(
                "COPY (SELECT 'x' AS \"Secret\", map(['k'], [1]) AS m) TO '{top}/{place}/' STORED AS PARQUET"
            )
        };
        let context = with_factory(true);
        let script = format!(
            "{} {writing}; {} {writing};
            CREATE EXTERNAL TABLE t STORED AS PARQUET LOCATION ('{top}/a/', '{top}/b/') {}; SELECT DISTINCT \"Secret\", m['k'] FROM t",
            copy("a"),
            copy("b"),
            keys("decryption"),
            writing = keys("encryption")
        );
        assert_eq!(rows(&context, &script).await.unwrap(), ["1", "1", "x|1"]);
        let in_folders = format!(
            "{} PARTITIONED BY (secret) {}",
            copy("c").replace("Secret", "secret"),
            keys("encryption")
        );
        for (sql, words) in
            [("INSERT INTO t SELECT * FROM t", "would not be"), (&in_folders, "would name folders")]
        {
            let error = rows(&context, sql).await.unwrap_err().to_string();
            assert!(error.contains(words), "{error}");
        }
    }

    #[cfg(feature = "ballista")]
    #[tokio::test(flavor = "multi_thread")]
    async fn a_write_is_not_sent_without_the_keys_of_its_session() {
        use datafusion_proto::bytes::logical_plan_to_bytes_with_extension_codec as encode;
        let context = with_factory(true);
        context.state_ref().write().table_options_mut().parquet.crypto.factory_id =
            Some("vault".into());
        let folder = tempfile::tempdir().unwrap();
        let create = format!(
            "CREATE EXTERNAL TABLE t (secret INT) STORED AS PARQUET LOCATION '{}/'",
            folder.path().display()
        );
        context.sql(&create).await.unwrap();
        for sql in ["COPY (SELECT 1 AS secret) TO 'unwritten.parquet'", "INSERT INTO t VALUES (1)"]
        {
            let plan = context.sql(sql).await.unwrap().into_optimized_plan().unwrap();
            let error = encode(&plan, &marquetry_datafusion::BallistaCodec::default()).unwrap_err();
            assert!(error.to_string().contains("never sent"), "{error}");
        }
    }

    #[cfg(feature = "ballista")]
    #[tokio::test(flavor = "multi_thread")]
    async fn a_write_is_not_sent_without_its_keys() {
        use datafusion_proto::bytes::physical_plan_to_bytes_with_extension_codec as encode;
        let copy = "COPY (SELECT 1 AS secret) TO 'unwritten.parquet' OPTIONS ('format.crypto.factory_id' 'vault')";
        let plan =
            with_factory(true).sql(copy).await.unwrap().create_physical_plan().await.unwrap();
        let error = encode(plan, &marquetry_datafusion::BallistaCodec::default()).unwrap_err();
        assert!(error.to_string().contains("never sent"), "{error}");
    }
}
