//! `s3://` and `https://` URLs.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use futures_util::TryStreamExt;
use marquetry::asynchronous::AsyncSource;
use marquetry::read::Source;
use marquetry::types::Bytes;
use marquetry_object_store::v0_14::ObjectSource;
use object_store::aws::AmazonS3Builder;
use object_store::http::HttpBuilder;
use object_store::path::Path;
use object_store::{ClientOptions, ObjectStore, RetryConfig};
use tokio::runtime::Runtime;
use url::{Position, Url};

use crate::failure::{Failure, Outcome};
use crate::input::{is_hidden, is_parquet};

/// An object that is read on whichever thread asks, so that `--threads` bounds IO too.
#[derive(Debug, Clone)]
pub struct Object {
    pub name: String,
    source: ObjectSource,
    runtime: Arc<Runtime>,
}

impl Source for Object {
    fn size(&self) -> io::Result<u64> {
        self.runtime.block_on(self.source.size())
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        Source::read_range(self, offset..offset + buffer.len() as u64)?.read_at(0, buffer)
    }

    fn read_range(&self, range: Range<u64>) -> io::Result<Bytes> {
        if range.is_empty() {
            Ok(Bytes::new())
        } else {
            self.runtime.block_on(self.source.read_range(range))
        }
    }

    fn merge_gap(&self) -> u64 {
        self.source.merge_gap()
    }
}

/// The object at `text`, or those beneath an `s3://` URL that ends in a slash.
pub fn list(text: &str) -> Outcome<Vec<Object>> {
    let url = Url::parse(text).map_err(|error| Failure::usage(format_args!("{text}: {error}")))?;
    // A query or a password may be a secret, so neither goes into messages.
    let origin = format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPort]);
    let failed =
        |error: object_store::Error| Failure::file(format_args!("{origin}{}: {error}", url.path()));
    let (store, path) = connect(&url)?.map_err(failed)?;
    let runtime = Arc::new(tokio::runtime::Builder::new_current_thread().enable_all().build()?);
    let object = |name, source| Object { name, source, runtime: runtime.clone() };
    if url.scheme() != "s3" || !url.path().ends_with('/') && !url.path().is_empty() {
        return Ok(vec![object(format!("{origin}{}", url.path()), ObjectSource::new(store, path))]);
    }
    let mut found: Vec<_> =
        runtime.block_on(store.list(Some(&path)).try_collect()).map_err(failed)?;
    found.retain(|meta| {
        let is_shown = meta
            .location
            .prefix_match(&path)
            .is_some_and(|mut parts| !parts.any(|part| is_hidden(part.as_ref())));
        is_shown && is_parquet(meta.location.as_ref())
    });
    found.sort_by(|a, b| a.location.cmp(&b.location));
    Ok(found
        .into_iter()
        .map(|meta| {
            object(
                format!("{origin}/{}", meta.location),
                ObjectSource::from_meta(store.clone(), meta),
            )
        })
        .collect())
}

fn connect(url: &Url) -> Outcome<object_store::Result<(Arc<dyn ObjectStore>, Path)>> {
    let retry = RetryConfig { max_retries: 3, ..RetryConfig::default() };
    let path = Path::from_url_path(url.path()).map_err(Failure::usage)?;
    Ok(match url.scheme() {
        "s3" => {
            // With no sign of credentials, ask as the public would, and probe no metadata address.
            let signs = [
                "AWS_ACCESS_KEY_ID",
                "AWS_WEB_IDENTITY",
                "AWS_CONTAINER_CREDENTIALS",
                "AWS_SKIP_SIGNATURE",
            ];
            let is_configured = std::env::vars_os()
                .any(|(name, _)| signs.iter().any(|sign| name.to_string_lossy().starts_with(sign)));
            let builder = AmazonS3Builder::from_env()
                .with_bucket_name(url.host_str().unwrap_or_default())
                .with_retry(retry);
            let builder = if is_configured { builder } else { builder.with_skip_signature(true) };
            builder.build().map(|store| (Arc::new(store) as _, path))
        }
        "http" | "https" => {
            let mut base = url.clone();
            base.set_path("");
            let options = ClientOptions::new().with_allow_http(url.scheme() == "http");
            HttpBuilder::new()
                .with_url(base)
                .with_client_options(options)
                .with_retry(retry)
                .build()
                .map(|store| (Arc::new(store) as _, path))
        }
        other => {
            return Err(Failure::usage(format_args!(
                "{other}:// is not one of s3://, https:// and http://"
            )));
        }
    })
}
