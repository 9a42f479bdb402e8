//! One file on a web server.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::header::{ACCEPT_RANGES, AUTHORIZATION, CONTENT_LENGTH, RANGE};
use http::{HeaderMap, Method, StatusCode, Uri};
use marquetry::types::Bytes;
use marquetry_object_store::v0_14::ObjectSource;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpRequest, HttpResponse, HttpService, ReqwestConnector,
};
use object_store::http::HttpBuilder;
use percent_encoding::percent_decode_str;
use url::{Position, Url};

use super::object::{Driver, MOST_KEPT_CONNECTED, Object};
use super::patience::Patience;
use super::redact::without_secrets;
use super::replies::{self, Ranges};
use crate::failure::{Failure, Outcome};

/// A file up to this size costs too little to look for a way around fetching it whole.
const SMALL_FILE: u64 = 64 << 20;

pub fn object(text: &str) -> Outcome<Object> {
    let malformed = |error: &dyn fmt::Display| {
        Failure::usage(format_args!("{}: {error}", without_secrets(text)))
    };
    let url = Url::parse(text).map_err(|error| malformed(&error))?;
    let origin = url.origin().ascii_serialization();
    let name = format!("{origin}{}", url.path());
    // A URL may keep a backtick in its query, but a request may not.
    let target = url[Position::BeforePath..Position::AfterQuery].replace('`', "%60");
    let uri = format!("{origin}{target}").parse().map_err(|error| malformed(&error))?;

    let patience = Patience::from_env()?;
    let headers = authorization(&url).map_err(|error| malformed(&error))?;
    let failed = |error| Failure::file(format_args!("{name}: {error}"));
    let client = client_for(&origin, &patience).map_err(failed)?;
    let client = FileClient { client, uri, headers, whole: Arc::default(), ranges: Arc::default() };
    let store = HttpBuilder::new()
        .with_url(origin)
        .with_http_connector(client)
        .with_retry(patience.retry())
        .build()
        .map_err(failed)?;
    let source = ObjectSource::new(Arc::new(store), "file".into());
    Ok(Object { name, source, driver: Driver::new(None)? })
}

/// The URLs of one origin share a client, and so its connections.
fn client_for(origin: &str, patience: &Patience) -> object_store::Result<HttpClient> {
    static CLIENTS: Mutex<BTreeMap<String, HttpClient>> = Mutex::new(BTreeMap::new());
    let mut clients = CLIENTS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(client) = clients.get(origin) {
        return Ok(client.clone());
    }
    let mut options = patience.client_options().with_allow_http(origin.starts_with("http://"));
    if clients.len() >= MOST_KEPT_CONNECTED {
        options = options.with_pool_max_idle_per_host(0);
    }
    let client = ReqwestConnector::default().connect(&options)?;
    clients.insert(origin.to_owned(), client.clone());
    Ok(client)
}

/// The header that carries the URL's user and password, if it has them.
fn authorization(url: &Url) -> Result<HeaderMap, http::header::InvalidHeaderValue> {
    let mut headers = HeaderMap::new();
    if !url.username().is_empty() || url.password().is_some() {
        let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        let pair: Vec<u8> = percent_decode_str(&pair).collect();
        headers.insert(AUTHORIZATION, format!("Basic {}", BASE64_STANDARD.encode(pair)).parse()?);
    }
    Ok(headers)
}

/// Sends each of the store's requests to one URL. The store would spell the path in its own way,
/// and what it never sees of the query it cannot show.
#[derive(Clone)]
struct FileClient {
    client: HttpClient,
    uri: Uri,
    /// Not left to the client, which other URLs share.
    headers: HeaderMap,
    /// The reply of a server that ignored a range. The store would drop it and ask again.
    whole: Arc<OnceLock<http::Response<Bytes>>>,
    ranges: Arc<Ranges>,
}

impl fmt::Debug for FileClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FileClient").finish_non_exhaustive()
    }
}

impl HttpConnector for FileClient {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

#[async_trait::async_trait]
impl HttpService for FileClient {
    async fn call(&self, mut request: HttpRequest) -> Result<HttpResponse, HttpError> {
        if let Some(whole) = self.whole.get() {
            return Ok(whole.clone().map(Into::into));
        }
        *request.uri_mut() = self.uri.clone();
        request.headers_mut().extend(self.headers.clone());
        let is_get = request.method() == Method::GET;
        let range = request.headers().get(RANGE);
        let is_suffix = range.is_some_and(|range| range.as_bytes().starts_with(b"bytes=-"));
        let response = self.ranges.fetch(&self.client, request).await?;
        let is_whole = is_get && response.status() == StatusCode::OK;
        if !is_whole || (is_suffix && is_worth_another_range(response.headers())) {
            return Ok(response);
        }
        let (mut head, body) = response.into_parts();
        let body = body.bytes().await.map_err(replies::to_retry)?;
        // The store needs a length, which a reply in chunks lacks.
        head.headers.insert(CONTENT_LENGTH, body.len().into());
        let whole = self.whole.get_or_init(|| http::Response::from_parts(head, body));
        Ok(whole.clone().map(Into::into))
    }
}

/// Some servers ignore a range that is counted from the end, yet take the others.
fn is_worth_another_range(headers: &HeaderMap) -> bool {
    let takes_ranges = headers.get(ACCEPT_RANGES).is_some_and(|unit| unit == "bytes");
    replies::length(headers).is_some_and(|length| takes_ranges || length > SMALL_FILE)
}
