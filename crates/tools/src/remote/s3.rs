//! Objects and folders in S3.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::io;
use std::sync::{Arc, Mutex, PoisonError};

use futures_util::{TryFutureExt, TryStreamExt};
use http::StatusCode;
use http::header::LOCATION;
use marquetry_object_store::folders::{Role, role_of};
use marquetry_object_store::v0_14::{ObjectSource, to_io_error};
use object_store::aws::AmazonS3ConfigKey;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
    ReqwestConnector,
};
use object_store::path::Path;
use object_store::{ClientConfigKey, ClientOptions, ObjectMeta, ObjectStore};

use super::aws::{self, is_name};
use super::object::{Driver, MOST_KEPT_CONNECTED, Object};
use super::redact::without_secrets;
use crate::failure::{Failure, Outcome};
use crate::folder;

const LONGEST_KEY: usize = 1024;
const UNSIGNED: &str = "the request was not signed; set AWS_PROFILE or AWS_ACCESS_KEY_ID";

/// The objects at `place`, which is what follows `s3://`.
pub fn list(place: &str, all_files: bool) -> Outcome<Vec<Object>> {
    // This is no URL to decode: S3's own tools take every character of the key as it stands.
    let (bucket, key) = place.split_once('/').unwrap_or((place, ""));
    if !is_name(bucket) {
        return Err(Failure::usage(format_args!(
            "{}: s3:// must be followed by a bucket's name, with no user, password or port",
            without_secrets(&format!("s3://{place}"))
        )));
    }
    let name = format!("s3://{bucket}/{}", without_query(key));
    let path = parse_key(key).map_err(|rule| Failure::usage(format_args!("{name}: {rule}")))?;

    let failed = |error: &dyn Display| Failure::file(format_args!("{name}: {error}"));
    let Bucket { store, is_anonymous } = connect(bucket, &name)?;
    let driver = Driver::new(is_anonymous.then_some(UNSIGNED))?;
    if !key.is_empty() && !key.ends_with('/') {
        return Ok(vec![Object { name, source: ObjectSource::new(store, path), driver }]);
    }

    let listing = store.list(Some(&path)).try_collect();
    let mut found: Vec<ObjectMeta> = driver
        .run(listing.map_err(|error| to_io_error(&*store, error)))
        .map_err(|error| failed(&error))?;
    let above = async { Ok(marquetry_object_store::v0_14::table_above(&*store, &path).await) };
    if !all_files && let Some(format) = driver.run(above).map_err(|error| failed(&error))? {
        return Err(failed(&folder::table_refusal(format, &"it lies within")));
    }
    let folders = folders_of(&found);
    found.retain(|meta| meta.location != path && !is_marker(meta, &folders));
    found.sort_by(|a, b| a.location.cmp(&b.location));
    let mut objects = Vec::new();
    for meta in found {
        let location = meta.location.clone();
        let names = Vec::from_iter(location.as_ref().split('/').skip(path.parts().count()));
        let object = Object {
            name: format!("s3://{bucket}/{}", meta.location),
            source: ObjectSource::from_meta(store.clone(), meta),
            driver: driver.clone(),
        };
        if folder::is_data(&object.name, &names, all_files, || Ok(&object))? {
            objects.push(object);
        }
    }
    Ok(objects)
}

#[derive(Clone)]
struct Bucket {
    store: Arc<dyn ObjectStore>,
    is_anonymous: bool,
}

/// The URLs of one bucket share a store, and so its connections and credentials.
fn connect(bucket: &str, url: &str) -> Outcome<Bucket> {
    static BUCKETS: Mutex<BTreeMap<String, Bucket>> = Mutex::new(BTreeMap::new());
    let mut buckets = BUCKETS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(known) = buckets.get(bucket) {
        return Ok(known.clone());
    }
    let aws::Settings { mut builder, is_anonymous } = aws::settings()?;
    if buckets.len() >= MOST_KEPT_CONNECTED {
        builder = builder
            .with_config(AmazonS3ConfigKey::Client(ClientConfigKey::PoolMaxIdlePerHost), "0");
    }
    let store = builder.with_bucket_name(bucket).with_http_connector(RegionConnector).build();
    let store = Arc::new(store.map_err(|error| Failure::file(format_args!("{url}: {error}")))?);
    Ok(buckets.entry(bucket.to_owned()).or_insert(Bucket { store, is_anonymous }).clone())
}

/// A `?` is part of the key, but what follows it may have been meant as a query.
fn without_query(key: &str) -> String {
    match key.split_once('?') {
        Some((before, _)) => format!("{before}?..."),
        None => key.to_owned(),
    }
}

fn parse_key(key: &str) -> Result<Path, String> {
    if key.len() > LONGEST_KEY {
        return Err(format!("a key has at most {LONGEST_KEY} bytes"));
    }
    // `Path` would drop a first slash, and so name another object.
    let path = Path::parse(key).ok().filter(|_| !key.starts_with('/'));
    path.ok_or("a key with //, a part . or .., or a control character cannot be read".to_owned())
}

/// Every key that has others beneath it.
fn folders_of(found: &[ObjectMeta]) -> BTreeSet<String> {
    let keys = found.iter().map(|meta| meta.location.as_ref());
    keys.flat_map(|key| key.match_indices('/').map(|(at, _)| key[..at].to_owned())).collect()
}

/// The marker of a folder is empty, and the listing has dropped the slash that ends its key. So only
/// its name and its neighbours tell it from a write that failed.
fn is_marker(meta: &ObjectMeta, folders: &BTreeSet<String>) -> bool {
    let key = meta.location.as_ref();
    let names = Vec::from_iter(key.rsplit('/').take(1));
    meta.size == 0 && (role_of(&names) != Role::Data || folders.contains(key))
}

#[derive(Debug)]
struct RegionConnector;

impl HttpConnector for RegionConnector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(RegionClient(ReqwestConnector::default().connect(options)?)))
    }
}

/// Reports the region to which S3 points, which the store would leave out of its error.
#[derive(Debug)]
struct RegionClient(HttpClient);

#[async_trait::async_trait]
impl HttpService for RegionClient {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let response = self.0.execute(request).await?;
        let headers = response.headers();
        if response.status() != StatusCode::MOVED_PERMANENTLY || headers.contains_key(LOCATION) {
            return Ok(response);
        }
        let advice = match headers.get("x-amz-bucket-region").map(|region| region.to_str()) {
            Some(Ok(region)) => format!("the bucket is in another region; set AWS_REGION={region}"),
            _ => "the bucket is in another region; set AWS_REGION".to_owned(),
        };
        let message = format!("the server answered 301 PermanentRedirect: {advice}");
        Err(HttpError::new(HttpErrorKind::Unknown, io::Error::other(message)))
    }
}
