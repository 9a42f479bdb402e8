//! Against the S3 server at `MARQUETRY_S3`, which `scripts/test.sh` starts on loopback. Without
//! one, only what a store in memory can show is tested.

#[path = "../../../tests/common/setting.rs"]
mod setting;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::TryStreamExt;
use marquetry::asynchronous::AsyncFileWriter;
use marquetry::compression::Compression;
use marquetry::encryption::{AesKey, Decryption, Encryption};
use marquetry::error::ErrorKind;
use marquetry::scan::Scan;
use marquetry::write::WriteOptions;
use marquetry::{Batch, OpenOptions, Result, col};
use marquetry_object_store::v0_14::{ObjectSink, ObjectSource};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
    ReqwestConnector,
};
use object_store::{ClientOptions, ObjectStore, ObjectStoreExt, RetryConfig};
use object_store_14 as object_store;

type Store = Arc<dyn ObjectStore>;

#[derive(Debug, Default)]
struct Traffic {
    requests: Vec<String>,
    in_flight: usize,
    /// How often a request started with none in flight.
    round_trips: usize,
    fails: Option<&'static str>,
    cuts_short: bool,
}

/// Sits between the store and the network.
#[derive(Debug, Clone)]
struct Tap(Arc<Mutex<Traffic>>, HttpClient);

impl HttpConnector for Tap {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

#[async_trait::async_trait]
impl HttpService for Tap {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let line = format!("{} {}", request.method(), request.uri());
        let cuts_short = {
            let mut traffic = self.0.lock().unwrap();
            if traffic.fails.is_some_and(|words| line.contains(words)) {
                return Err(HttpError::new(
                    HttpErrorKind::Unknown,
                    std::io::Error::other("unplugged"),
                ));
            }
            traffic.round_trips += usize::from(traffic.in_flight == 0);
            traffic.in_flight += 1;
            traffic.requests.push(line);
            traffic.cuts_short
        };
        let (head, body) = self.1.execute(request).await?.into_parts();
        let body = body.bytes().await?;
        self.0.lock().unwrap().in_flight -= 1;
        Ok(HttpResponse::from_parts(head, body.slice(usize::from(cuts_short)..).into()))
    }
}

fn s3() -> Option<(Store, Arc<Mutex<Traffic>>)> {
    let endpoint = setting::setting("MARQUETRY_S3")?;
    let options = ClientOptions::new().with_allow_http(true).with_timeout(Duration::from_secs(300));
    let tap = Tap(Arc::default(), ReqwestConnector::default().connect(&options).unwrap());
    let builder = object_store::aws::AmazonS3Builder::new()
        .with_endpoint(endpoint)
        .with_allow_http(true)
        .with_bucket_name("tests")
        .with_access_key_id("test")
        .with_secret_access_key("test")
        .with_retry(RetryConfig { max_retries: 0, ..RetryConfig::default() })
        .with_http_connector(tap.clone());
    Some((Arc::new(builder.build().unwrap()), tap.0))
}

fn stores() -> impl Iterator<Item = Store> {
    s3().map(|(store, _)| store)
        .into_iter()
        .chain([Arc::new(object_store::memory::InMemory::new()) as _])
}

/// Writes `rows` rows of 16 bytes, and leaves the file unfinished.
async fn start(store: &Store, path: &str, rows: i64) -> Result<AsyncFileWriter<ObjectSink>> {
    let schema = "message m { required int64 id; required int64 twice; }".parse()?;
    let options =
        WriteOptions::default().compression(Compression::Uncompressed).row_group_rows(100_000);
    let options = options.all_columns(|column| column.dictionary(false));
    let options =
        if rows < 1 << 20 { options.column("id", |id| id.bloom_filter(0.01)) } else { options };
    let mut writer =
        AsyncFileWriter::new(ObjectSink::new(store.clone(), path.into()), &schema, options)?;
    let column = |factor| Vec::from_iter((0..rows).map(|row| row * factor)).into();
    writer.write(Batch::from_columns([("id", column(1)), ("twice", column(2))])?).await?;
    Ok(writer)
}

async fn write(store: &Store, path: &str, rows: i64) -> Result<()> {
    start(store, path, rows).await?.finish().await.map(drop)
}

async fn twice(scan: Scan) -> Result<Vec<i64>> {
    let batches: Vec<Batch> = scan.stream().await?.try_collect().await?;
    Ok(batches
        .iter()
        .flat_map(|batch| batch.column("twice").unwrap().values().unwrap())
        .copied()
        .collect())
}

#[tokio::test]
async fn small_and_multipart_objects_round_trip() -> Result<()> {
    for store in stores() {
        for (path, rows) in [("small", 10), ("large", 1_200_000)] {
            write(&store, path, rows).await?;
            let file = ObjectSource::new(store.clone(), path.into()).open().await?;
            assert!(twice(file.scan()).await?.into_iter().eq((0..rows).map(|row| row * 2)));
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_staged_object_is_not_in_memory_and_not_visible() {
    use marquetry::asynchronous::AsyncSink;
    use object_store::ObjectStoreExt;
    for store in stores() {
        let path = "staged".into();
        let mut sink = ObjectSink::new(store.clone(), "staged".into());
        sink.write("whole".into()).await.unwrap();
        sink.stage().await.unwrap();
        assert!(sink.memory_size() == 0 && store.head(&path).await.is_err());
        sink.finish().await.unwrap();
        assert_eq!(store.get(&path).await.unwrap().bytes().await.unwrap(), "whole");
    }
}

#[tokio::test]
async fn encrypted_objects_round_trip() -> Result<()> {
    for store in stores() {
        let key = AesKey::random(256)?;
        let schema = "message m { required int64 twice; }".parse()?;
        let options = WriteOptions::default().encryption(Encryption::new(key.clone()));
        let sink = ObjectSink::new(store.clone(), "encrypted".into());
        let mut writer = AsyncFileWriter::new(sink, &schema, options)?;
        writer.write(Batch::from_columns([("twice", vec![2i64, 4, 6].into())])?).await?;
        writer.finish().await?;

        let source = || ObjectSource::new(store.clone(), "encrypted".into());
        assert_eq!(source().open().await.unwrap_err().kind(), ErrorKind::Unsupported);
        let options = OpenOptions::default().decryption(Decryption::default().footer_key(key));
        let file = options.open_async(source()).await?;
        assert_eq!(twice(file.scan().filter(col("twice").gt(2))).await?, [4, 6]);
    }
    Ok(())
}

#[tokio::test]
async fn a_replaced_object_is_an_error() -> Result<()> {
    for store in stores() {
        write(&store, "replaced", 100_000).await?;
        let file = ObjectSource::new(store.clone(), "replaced".into()).open().await?;
        store.put(&"replaced".into(), vec![0; file.size() as usize].into()).await.unwrap();
        let error = twice(file.scan()).await.unwrap_err();
        assert!(
            error.kind() == ErrorKind::Io && error.to_string().contains("was replaced"),
            "{error}"
        );
    }
    Ok(())
}

#[tokio::test]
async fn a_point_lookup_takes_three_round_trips() -> Result<()> {
    let Some((store, traffic)) = s3() else { return Ok(()) };
    write(&store, "lookup", 500_000).await?;
    let size = store.head(&"lookup".into()).await.unwrap().size;
    let source = || ObjectSource::new(store.clone(), "lookup".into());
    for source in [source(), source().with_size(size)] {
        *traffic.lock().unwrap() = Traffic::default();
        let file = source.open().await?;
        assert_eq!(traffic.lock().unwrap().requests.len(), 1);
        assert_eq!(twice(file.scan().filter(col("id").eq(123_456))).await?, [246_912]);
        let traffic = traffic.lock().unwrap();
        assert!(traffic.round_trips <= 3 && traffic.requests.len() <= 5, "{traffic:?}");
    }
    Ok(())
}

#[tokio::test]
async fn a_short_or_failed_response_names_its_range() -> Result<()> {
    let Some((store, traffic)) = s3() else { return Ok(()) };
    write(&store, "faulty", 100_000).await?;
    let file = ObjectSource::new(store, "faulty".into()).open().await?;
    for (fails, cuts_short) in [(Some("GET"), false), (None, true)] {
        *traffic.lock().unwrap() = Traffic { fails, cuts_short, ..Traffic::default() };
        let error = twice(file.scan()).await.unwrap_err().to_string();
        assert!(error.starts_with("faulty: cannot read bytes 4.."), "{error}");
    }
    Ok(())
}

#[tokio::test]
async fn a_failed_or_dropped_upload_is_aborted() -> Result<()> {
    let Some((store, traffic)) = s3() else { return Ok(()) };
    let aborts = || {
        traffic
            .lock()
            .unwrap()
            .requests
            .iter()
            .filter(|line| line.starts_with("DELETE") && line.contains("uploadId"))
            .count()
    };
    traffic.lock().unwrap().fails = Some("partNumber=2");
    assert_eq!(write(&store, "aborted", 1_200_000).await.unwrap_err().kind(), ErrorKind::Io);
    assert_eq!(aborts(), 1);

    drop(start(&store, "aborted", 1_200_000).await?);
    let aborted = async {
        while aborts() < 2 {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), aborted).await.unwrap();
    assert!(matches!(
        store.head(&"aborted".into()).await,
        Err(object_store::Error::NotFound { .. })
    ));
    Ok(())
}
