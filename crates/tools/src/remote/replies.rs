//! Turns the replies that RFC 9110 allows into the few that `object_store` takes. The store wants
//! exactly the range that it asked for, both lengths, one form of date and headers in ASCII.

use std::ops::Range;
use std::sync::OnceLock;
use std::time::Duration;

use futures_util::StreamExt;
use http::header::{ACCEPT_RANGES, CONTENT_LENGTH, CONTENT_RANGE, ETAG, LAST_MODIFIED, RANGE};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use object_store::client::{HttpClient, HttpError, HttpErrorKind, HttpRequest, HttpResponse};

const OTHER_BYTES: &str = "the server sent other bytes than were asked for";
const RETRY_PAUSES: [Duration; 3] =
    [Duration::from_millis(100), Duration::from_millis(200), Duration::from_millis(400)];

/// Fetches the ranges of one file.
#[derive(Default)]
pub struct Ranges {
    /// The file's size, for the replies that give it as `*`.
    size: OnceLock<u64>,
}

/// What a request asks for.
#[derive(Clone, Copy)]
enum Wanted {
    Last(u64),
    Between { start: u64, end: u64 },
}

impl Ranges {
    /// Sends `request`. If the reply has only a part of its range, this asks for the rest.
    pub async fn fetch(
        &self,
        client: &HttpClient,
        request: HttpRequest,
    ) -> Result<HttpResponse, HttpError> {
        // The store would repeat a failed request from the range's first part.
        let ask_for = async |range: Range<u64>| {
            let mut request = request.clone();
            request
                .headers_mut()
                .insert(RANGE, header(format!("bytes={}-{}", range.start, range.end - 1))?);
            let mut reply = client.execute(request.clone()).await?;
            for pause in RETRY_PAUSES {
                if reply.status().is_server_error() {
                    tokio::time::sleep(pause).await;
                    reply = client.execute(request.clone()).await?;
                }
            }
            Ok::<_, HttpError>(tidied(reply))
        };
        let mut reply = tidied(client.execute(request.clone()).await?);
        if let (StatusCode::OK, Some(size)) = (reply.status(), length(reply.headers())) {
            self.size.get_or_init(|| size);
        }
        let wanted = text_of(request.headers(), RANGE).and_then(Wanted::parse);
        let Some(wanted) = wanted.filter(|_| reply.status() == StatusCode::PARTIAL_CONTENT) else {
            return Ok(reply);
        };

        let mut headers = reply.headers().clone();
        let (first, stated_size) = content_range(&headers)?;
        let size = match (stated_size.or(self.size.get().copied()), wanted) {
            (Some(size), _) => size,
            // The file ends where the server has no further byte.
            (None, Wanted::Last(count)) => {
                let mut end = first.end;
                loop {
                    let probe = ask_for(end..end.saturating_add(count)).await?;
                    match probe.status() {
                        StatusCode::RANGE_NOT_SATISFIABLE => break end,
                        StatusCode::PARTIAL_CONTENT => {}
                        _ => return Ok(probe),
                    }
                    let (part, _) = content_range(probe.headers())?;
                    if part.end <= end || part.end - first.end > count {
                        return Err(malformed(OTHER_BYTES));
                    }
                    end = part.end;
                }
            }
            (None, _) => return Err(malformed("the server does not tell the file's size")),
        };
        self.size.get_or_init(|| size);
        let range = match wanted {
            Wanted::Between { start, end } => start..end.min(size),
            Wanted::Last(count) => size.saturating_sub(count)..size,
        };
        if range.is_empty() {
            return Err(malformed(OTHER_BYTES));
        }
        if first.start > range.start {
            reply = ask_for(range.clone()).await?;
        }
        let mut body = Vec::new();
        let mut rest = range.clone();
        loop {
            if reply.status() != StatusCode::PARTIAL_CONTENT {
                return Ok(reply);
            }
            let is_same = |name| reply.headers().get(&name) == headers.get(&name);
            let (part, part_size) = content_range(reply.headers())?;
            if !is_same(ETAG)
                || !is_same(LAST_MODIFIED)
                || part_size.is_some_and(|stated| stated != size)
            {
                *reply.status_mut() = StatusCode::PRECONDITION_FAILED;
                return Ok(reply.map(|_| Vec::new().into()));
            }
            append(reply, part, rest.clone(), &mut body).await?;
            rest.start = range.start + body.len() as u64;
            if rest.is_empty() {
                break;
            }
            reply = ask_for(rest.clone()).await?;
        }

        headers.insert(
            CONTENT_RANGE,
            header(format!("bytes {}-{}/{size}", range.start, range.end - 1))?,
        );
        headers.insert(CONTENT_LENGTH, body.len().into());
        let mut whole = HttpResponse::new(body.into());
        *whole.status_mut() = StatusCode::PARTIAL_CONTENT;
        *whole.headers_mut() = headers;
        Ok(whole)
    }
}

impl Wanted {
    fn parse(range: &str) -> Option<Self> {
        match range.strip_prefix("bytes=")?.split_once('-')? {
            ("", count) => Some(Self::Last(count.parse().ok()?)),
            (first, last) => Some(Self::Between {
                start: first.parse().ok()?,
                end: last.parse::<u64>().ok()?.checked_add(1)?,
            }),
        }
    }
}

/// Appends the `wanted` bytes of a reply that holds the file's bytes `part`. It appends at least one
/// byte, or fails. A body that is cut off after that counts as a shorter part.
async fn append(
    reply: HttpResponse,
    part: Range<u64>,
    wanted: Range<u64>,
    body: &mut Vec<u8>,
) -> Result<(), HttpError> {
    if !part.contains(&wanted.start) {
        return Err(malformed(OTHER_BYTES));
    }
    let end = wanted.end.min(part.end);
    let mut offset = part.start;
    let mut chunks = reply.into_body().bytes_stream();
    // Reading on to the body's end frees the connection for the next request.
    while offset <= end {
        match chunks.next().await {
            Some(Ok(chunk)) => {
                let within = |place: u64| place.saturating_sub(offset).min(chunk.len() as u64);
                body.extend(&chunk[within(wanted.start) as usize..within(end) as usize]);
                offset = offset.saturating_add(chunk.len() as u64);
            }
            Some(Err(error)) if error.kind() == HttpErrorKind::Timeout => return Err(error),
            _ if offset > wanted.start => break,
            Some(Err(error)) => return Err(to_retry(error)),
            None => return Err(to_retry(malformed("the server's reply has no body"))),
        }
    }
    Ok(())
}

/// Has the store repeat a request whose body was cut off.
pub fn to_retry(error: HttpError) -> HttpError {
    match error.kind() {
        HttpErrorKind::Timeout => error,
        _ => HttpError::new(HttpErrorKind::Interrupted, error),
    }
}

/// Leaves a successful reply only the headers that say which bytes it has, and of which version.
fn tidied(mut reply: HttpResponse) -> HttpResponse {
    if !reply.status().is_success() {
        return reply;
    }
    let sent = std::mem::take(reply.headers_mut());
    for name in [ACCEPT_RANGES, CONTENT_LENGTH, CONTENT_RANGE, ETAG] {
        if let Some(value) = sent.get(&name).filter(|value| value.to_str().is_ok()) {
            reply.headers_mut().insert(name, value.clone());
        }
    }
    let modified =
        text_of(&sent, LAST_MODIFIED).and_then(|date| httpdate::parse_http_date(date).ok());
    let modified = modified.and_then(|time| header(httpdate::fmt_http_date(time)).ok());
    reply.headers_mut().extend(modified.map(|date| (LAST_MODIFIED, date)));
    reply
}

/// The bytes that a partial reply has, and the file's size unless that is `*`.
fn content_range(headers: &HeaderMap) -> Result<(Range<u64>, Option<u64>), HttpError> {
    let parse = |text: &str| {
        let (_, numbers) =
            text.split_once(' ').filter(|(unit, _)| unit.eq_ignore_ascii_case("bytes"))?;
        let (range, size) = numbers.split_once('/')?;
        let (first, last) = range.split_once('-')?;
        let range = first.parse().ok()?..last.parse::<u64>().ok()?.checked_add(1)?;
        let size = if size == "*" { None } else { Some(size.parse().ok()?) };
        (!range.is_empty() && size.is_none_or(|size| range.end <= size)).then_some((range, size))
    };
    let parsed = text_of(headers, CONTENT_RANGE).and_then(parse);
    parsed.ok_or_else(|| malformed("a partial reply has no valid Content-Range"))
}

pub fn length(headers: &HeaderMap) -> Option<u64> {
    text_of(headers, CONTENT_LENGTH)?.parse().ok()
}

fn text_of(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

fn header(text: String) -> Result<HeaderValue, HttpError> {
    text.try_into().map_err(|error| HttpError::new(HttpErrorKind::Unknown, error))
}

fn malformed(problem: &str) -> HttpError {
    HttpError::new(HttpErrorKind::Decode, std::io::Error::other(problem))
}
