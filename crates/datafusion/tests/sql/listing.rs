//! Which files make a table, and what is remembered of them.

use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use datafusion::datasource::listing::ListingTableUrl;
use datafusion::object_store::path::Path as Key;
use datafusion::object_store::{self as store, ObjectStore, ObjectStoreExt, memory::InMemory};
use datafusion::prelude::SessionContext;
use futures::stream::{self, BoxStream, StreamExt};
use marquetry_datafusion::{ParquetTable, register};

use crate::support::*;

/// Writes a file of one row. Without checksums, its size does not depend on `value`.
async fn write_value(path: &Path, value: u32) {
    let options = small_pages().all_columns(|column| column.checksums(false));
    write_sql(path, &format!("n + {value} AS n"), 1, options).await;
}

async fn values(context: &SessionContext) -> Vec<String> {
    rows(context, "SELECT n FROM t").await.unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_table_that_is_registered_again_is_listed_again() {
    let folder = tempfile::tempdir().unwrap();
    let url = folder.path().to_str().unwrap();
    write_value(&folder.path().join("1.parquet"), 1).await;
    let context = ours(folder.path()).await;
    assert_eq!(values(&context).await, ["1"]);

    write_value(&folder.path().join("2.parquet"), 2).await;
    context.sql("DROP TABLE public.t").await.unwrap();
    let caches = &context.runtime_env().cache_manager;
    assert_eq!(caches.get_list_files_cache().unwrap().len(), 0);
    assert_eq!(caches.get_file_statistic_cache().unwrap().len(), 0);
    register(&context, "t", url).await.unwrap();
    assert_eq!(values(&context).await, ["1", "2"]);

    // This table is told no name, and the last one is still there.
    fs::remove_file(folder.path().join("1.parquet")).unwrap();
    let table = ParquetTable::open(&context.state(), url).await.unwrap();
    context.register_table("u", Arc::new(table)).unwrap();
    assert_eq!(rows(&context, "SELECT n FROM u").await.unwrap(), ["2"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_file_may_be_replaced_by_one_of_the_same_size_and_time() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.parquet");
    let spare = folder.path().join("spare");
    write_value(&path, 1).await;
    let first = fs::metadata(&path).unwrap();
    let backdate = || {
        assert_eq!(fs::metadata(&path).unwrap().len(), first.len());
        let file = File::options().write(true).open(&path).unwrap();
        file.set_modified(first.modified().unwrap()).unwrap();
    };
    // The first is answered from statistics, and the second is pruned by the footer.
    let sql = |value| format!("SELECT max(n) FROM t; SELECT n FROM t WHERE n = {value}");
    let context = ours(&path).await;
    assert_eq!(rows(&context, &sql(1)).await.unwrap(), ["1", "1"]);

    // Written in place, nothing tells the two apart, until the table is registered again.
    write_value(&spare, 2).await;
    fs::write(&path, fs::read(&spare).unwrap()).unwrap();
    backdate();
    context.deregister_table("t").unwrap();
    register(&context, "t", path.to_str().unwrap()).await.unwrap();
    assert_eq!(rows(&context, &sql(2)).await.unwrap(), ["2", "2"]);

    // Moved into place, it has another inode, and so another tag.
    if cfg!(unix) {
        register(&context, "listed", folder.path().join("*.parquet").to_str().unwrap())
            .await
            .unwrap();
        write_value(&spare, 3).await;
        fs::rename(&spare, &path).unwrap();
        backdate();
        assert_eq!(rows(&context, "SELECT n FROM listed WHERE n = 3").await.unwrap(), ["3"]);
        assert_eq!(rows(&context, &sql(3)).await.unwrap(), ["3", "3"]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn two_stores_may_have_a_folder_of_the_same_name() {
    let folder = tempfile::tempdir().unwrap();
    let context = session();
    for (name, value) in [("one", 1), ("two", 2)] {
        let path = folder.path().join(name);
        write_value(&path, value).await;
        let store = Arc::new(InMemory::new());
        let file = format!("t/{name}.parquet");
        store.put(&file.into(), fs::read(&path).unwrap().into()).await.unwrap();
        store.put(&"t/README".into(), "About this table".into()).await.unwrap();
        context.register_object_store(&format!("memory://{name}").parse().unwrap(), store);
        register(&context, name, &format!("memory://{name}/t")).await.unwrap();
    }
    assert_eq!(rows(&context, "SELECT * FROM one, two").await.unwrap(), ["1|2"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_folder_gives_its_parquet_files_with_or_without_an_extension() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    for (name, value) in [("d=a/000000_0", 1), ("d=a/x.parquet", 2), ("d=b/part-0.c000", 3)] {
        write_value(&path(name), value).await;
    }
    for name in [
        "_metadata",
        "_temporary/d=a/x.parquet",
        ".staging/d=a/000000_0",
        "d=a/.x.parquet",
        "d=b/000001_0._COPYING_",
    ] {
        write_value(&path(name), 9).await;
    }
    for (name, text) in [("_SUCCESS", ""), ("README", "About this table"), ("d=a/notes", "a")] {
        fs::write(path(name), text).unwrap();
    }

    for cache in ["1M", "0K"] {
        let context = session();
        let set = format!("SET datafusion.runtime.list_files_cache_limit = '{cache}'");
        context.sql(&set).await.unwrap();
        register(&context, "t", folder.path().to_str().unwrap()).await.unwrap();
        assert_eq!(rows(&context, "SELECT d, n FROM t").await.unwrap(), ["a|1", "a|2", "b|3"]);
        assert_eq!(rows(&context, "SELECT n FROM t WHERE d = 'b'").await.unwrap(), ["3"]);
        let answered = Run::of(&context, "SELECT count(*), max(n) FROM t").await;
        assert_eq!(answered.rows, ["3|3"]);
        assert!(!answered.has("DataSourceExec"));
    }

    // A file that was cut short is not taken for a stray one.
    let whole = fs::read(path("d=a/000000_0")).unwrap();
    fs::write(path("d=a/000001_0"), &whole[..whole.len() / 2]).unwrap();
    let error = register(&session(), "t", folder.path().to_str().unwrap()).await.unwrap_err();
    assert!(error.to_string().contains("000001_0"), "{error}");
}

#[tokio::test(flavor = "multi_thread")]
async fn every_data_file_is_read_and_a_doubtful_one_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    for (name, value) in [("a.parquet", 1), ("b.PARQUET", 2), ("c.parquet.gzip", 3), ("d.dat", 4)] {
        write_value(&path(name), value).await;
    }
    assert_eq!(values(&ours(folder.path()).await).await, ["1", "2", "3", "4"]);
    for ending in [".backup", ".1", ".BAK", ".20240101", "~", ".partial"] {
        let name = format!("a.parquet{ending}");
        fs::copy(path("a.parquet"), path(&name)).unwrap();
        let error = register(&session(), "t", folder.path().to_str().unwrap()).await.unwrap_err();
        assert!(error.to_string().contains(&name), "{error}");
        fs::remove_file(path(&name)).unwrap();
    }
}

const SIGNED: &str = "mock://me:hunter2@host/PATH?signature=opensesame";

/// Answers so many requests, and then fails as a store on a signed URL does.
#[derive(Debug)]
struct Expiring {
    files: InMemory,
    answers: AtomicUsize,
}

impl Expiring {
    fn admit(&self) -> store::Result<()> {
        let spend = |left: usize| left.checked_sub(1);
        let spent = self.answers.try_update(Ordering::Relaxed, Ordering::Relaxed, spend);
        let source = format!("{SIGNED} has expired").into();
        spent.map(drop).map_err(|_| store::Error::Generic { store: "mock", source })
    }
}

impl std::fmt::Display for Expiring {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Expiring")
    }
}

#[async_trait::async_trait]
impl ObjectStore for Expiring {
    async fn get_opts(
        &self,
        key: &Key,
        options: store::GetOptions,
    ) -> store::Result<store::GetResult> {
        self.admit()?;
        self.files.get_opts(key, options).await
    }

    fn list(&self, prefix: Option<&Key>) -> BoxStream<'static, store::Result<store::ObjectMeta>> {
        match self.admit() {
            Ok(()) => self.files.list(prefix),
            Err(error) => stream::iter([Err(error)]).boxed(),
        }
    }

    async fn list_with_delimiter(&self, _: Option<&Key>) -> store::Result<store::ListResult> {
        unimplemented!()
    }

    async fn put_opts(
        &self,
        _: &Key,
        _: store::PutPayload,
        _: store::PutOptions,
    ) -> store::Result<store::PutResult> {
        unimplemented!()
    }

    async fn put_multipart_opts(
        &self,
        _: &Key,
        _: store::PutMultipartOptions,
    ) -> store::Result<Box<dyn store::MultipartUpload>> {
        unimplemented!()
    }

    fn delete_stream(
        &self,
        _: BoxStream<'static, store::Result<Key>>,
    ) -> BoxStream<'static, store::Result<Key>> {
        unimplemented!()
    }

    async fn copy_opts(&self, _: &Key, _: &Key, _: store::CopyOptions) -> store::Result<()> {
        unimplemented!()
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn no_error_shows_a_secret() {
    let check = |text: String, expected: &str| {
        assert!(text.contains(expected), "{text}");
        assert!(!text.contains("hunter2") && !text.contains("opensesame"), "{text}");
    };
    let folder = tempfile::tempdir().unwrap();
    write_value(&folder.path().join("a"), 1).await;
    let files = InMemory::new();
    files.put(&"t/a".into(), fs::read(folder.path().join("a")).unwrap().into()).await.unwrap();
    let expiring = |answers| {
        let context = session();
        let store = Expiring { files: files.clone(), answers: AtomicUsize::new(answers) };
        let host = ListingTableUrl::parse("mock://host/").unwrap();
        context.register_object_store(host.get_url(), Arc::new(store));
        context
    };

    for path in ["t", "t/", "t/a"] {
        let url = SIGNED.replace("PATH", path);
        let no_store = register(&session(), "t", &url).await.unwrap_err();
        check(format!("{no_store:?}"), "mock://host/t");

        // Each request in turn is the first to fail.
        for answers in 0.. {
            let context = expiring(answers);
            let error = match register(&context, "t", &url).await {
                Ok(()) => rows(&context, "SELECT n FROM t").await.err().map(|e| format!("{e:?}")),
                Err(error) => Some(format!("{error:?}")),
            };
            let Some(error) = error else { break };
            check(error, "has expired");
        }
    }
    files.put(&"blank/a.parquet".into(), "".into()).await.unwrap();
    for path in ["none/", "blank/"] {
        let error = register(&expiring(9), "t", &SIGNED.replace("PATH", path)).await.unwrap_err();
        check(format!("{error:?}"), &format!("mock://host/{path}"));
    }
}
