use std::fmt;
use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

use marquetry::asynchronous::AsyncSource;
use marquetry::types::Bytes;
use marquetry::{OpenOptions, ParquetFile};
use tokio::runtime::Handle;
use tokio::sync::OnceCell;

use super::error::{is_range_ignored, is_unanswered, may_refuse_ranges, to_io_error};
use super::object_store::path::Path;
use super::object_store::{
    Error, GetOptions, GetRange, GetResult, ObjectMeta, ObjectStore, collect_bytes,
};

/// As much as the library's first guess at a footer.
const TAIL: u64 = 512 << 10;

/// A runtime that has not started a task after this long is taken to be blocked by the caller.
const LONGEST_WAIT_TO_START: Duration = Duration::from_secs(10);

/// One object as an [`AsyncSource`]. Reads are pinned to the first version that is seen, so an
/// object that is replaced meanwhile gives an error and never a mix.
///
/// If the server ignores or refuses ranges, the whole object is fetched once and held in memory.
/// Errors are those of [`to_io_error`].
#[derive(Clone)]
pub struct ObjectSource {
    store: Arc<dyn ObjectStore>,
    path: Path,
    size: Option<u64>,
    pinned: Arc<OnceLock<ObjectMeta>>,
    /// The end of the object, if that was fetched to learn its size.
    tail: Arc<OnceLock<Bytes>>,
    /// All of the object, if the server serves no ranges.
    whole: Arc<OnceCell<Bytes>>,
    has_served_range: Arc<AtomicBool>,
    footer_request_bytes: u64,
    /// The runtime that the file was opened on, which serves blocking reads from other threads.
    runtime: Arc<OnceLock<Handle>>,
}

/// Leaves out the store, which would show its URL's query and password.
impl fmt::Debug for ObjectSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ObjectSource")
            .field("path", &self.path)
            .field("size", &self.size)
            .finish_non_exhaustive()
    }
}

fn replaced() -> io::Error {
    io::Error::other("the object was replaced while it was being read")
}

impl ObjectSource {
    /// An object of unknown size. The request that finds the size also fetches the footer.
    pub fn new(store: Arc<dyn ObjectStore>, path: Path) -> Self {
        Self {
            store,
            path,
            size: None,
            pinned: Arc::default(),
            tail: Arc::default(),
            whole: Arc::default(),
            has_served_range: Arc::default(),
            footer_request_bytes: TAIL,
            runtime: Arc::default(),
        }
    }

    /// An object as a listing described it, pinned to that version.
    pub fn from_meta(store: Arc<dyn ObjectStore>, meta: ObjectMeta) -> Self {
        Self {
            size: Some(meta.size),
            pinned: Arc::new(meta.clone().into()),
            ..Self::new(store, meta.location)
        }
    }

    /// Says how large the object is.
    #[must_use]
    pub fn with_size(self, size: u64) -> Self {
        Self { size: Some(size), ..self }
    }

    /// Sets how much of the object's end comes with the request for its size. Default: 512 KiB. If
    /// you open the source with your own options, set their
    /// [`footer_request_bytes`](OpenOptions::footer_request_bytes) too.
    #[must_use]
    pub fn with_footer_request_bytes(self, bytes: u64) -> Self {
        Self { footer_request_bytes: bytes.max(8), ..self }
    }

    /// Fetches the footer within the default limits, and names the object in every error. For limits, a cache
    /// or keys, give the source to [`OpenOptions::open_async`] instead.
    ///
    /// # Errors
    ///
    /// `Io` if the store fails, and otherwise as [`ParquetFile::open_async`].
    pub async fn open(self) -> marquetry::Result<ParquetFile> {
        let options = OpenOptions::default().footer_request_bytes(self.footer_request_bytes);
        options.name(self.path.as_ref()).open_async(self).await
    }

    /// Starts a request, and checks that the reply is of the pinned version.
    async fn request(&self, options: GetOptions) -> Result<GetResult, Error> {
        // A weak tag never matches, so those are left to the comparison below.
        let if_match = self
            .pinned
            .get()
            .and_then(|meta| meta.e_tag.clone())
            .filter(|tag| !tag.starts_with("W/"));
        let response = self.store.get_opts(&self.path, GetOptions { if_match, ..options }).await?;
        let meta = &response.meta;
        let pinned = self.pinned.get_or_init(|| meta.clone());
        let is_same = match (&meta.e_tag, &pinned.e_tag) {
            (Some(tag), Some(pinned)) => tag.trim_matches('"') == pinned.trim_matches('"'),
            _ => meta.last_modified.timestamp() == pinned.last_modified.timestamp(),
        };
        if !is_same || meta.size != self.size.unwrap_or(pinned.size) {
            return Err(Error::Precondition {
                path: self.path.to_string(),
                source: Box::new(replaced()),
            });
        }
        Ok(response)
    }

    /// The bytes of `range`, and the object's size.
    async fn get(&self, range: GetRange) -> Result<(Bytes, u64), Error> {
        let response = self.request(GetOptions::new().with_range(Some(range))).await?;
        self.has_served_range.store(true, Ordering::Relaxed);
        let size = response.meta.size;
        Ok((response.bytes().await?, size))
    }

    /// Whether `error` calls for the whole object. Once a range was served, a refusal has some
    /// other cause.
    fn lacks_ranges(&self, error: &Error) -> bool {
        is_range_ignored(error)
            || (may_refuse_ranges(error) && !self.has_served_range.load(Ordering::Relaxed))
    }

    async fn whole(&self) -> io::Result<&Bytes> {
        let fetch = async || {
            let response = self.request(GetOptions::new()).await?;
            // The size is only the server's claim, so no memory is reserved for it.
            collect_bytes(response.into_stream(), None).await
        };
        self.whole.get_or_try_init(fetch).await.map_err(|error| self.to_io(error))
    }

    /// Finds the size after a request for the object's end met with `refusal`. Some stores take no
    /// suffix, and none does for an empty object.
    async fn size_without_suffix(&self, refusal: Error) -> io::Result<u64> {
        let may_be_the_range =
            matches!(refusal, Error::NotSupported { .. } | Error::Generic { .. });
        if !may_be_the_range || is_unanswered(&refusal) {
            return Err(self.to_io(refusal));
        }
        match self.request(GetOptions::new().with_head(true)).await {
            Ok(response) => Ok(response.meta.size),
            Err(error) if is_unanswered(&error) => Err(self.to_io(error)),
            // A URL may be signed for GET alone.
            Err(_) if self.lacks_ranges(&refusal) => Ok(self.whole().await?.len() as u64),
            // A reply to HEAD has no body, so only the first refusal has the store's reason.
            Err(_) => Err(self.to_io(refusal)),
        }
    }

    fn to_io(&self, error: Error) -> io::Error {
        match error {
            Error::Precondition { .. } => replaced(),
            error => to_io_error(&*self.store, error),
        }
    }
}

impl AsyncSource for ObjectSource {
    async fn size(&self) -> io::Result<u64> {
        if let Ok(runtime) = Handle::try_current() {
            self.runtime.get_or_init(|| runtime);
        }
        if let Some(size) = self.size.or(self.pinned.get().map(|meta| meta.size)) {
            return Ok(size);
        }
        match self.get(GetRange::Suffix(self.footer_request_bytes)).await {
            Ok((tail, size)) => {
                let is_whole = tail.len() as u64 == size.min(self.footer_request_bytes);
                _ = is_whole.then(|| self.tail.set(tail));
                Ok(size)
            }
            Err(refusal) => self.size_without_suffix(refusal).await,
        }
    }

    async fn read_range(&self, range: Range<u64>) -> io::Result<Bytes> {
        if let Some((tail, meta)) = self.tail.get().zip(self.pinned.get())
            && let Some(start) = range.start.checked_sub(meta.size - tail.len() as u64)
            && range.start <= range.end
            && range.end <= meta.size
        {
            return Ok(tail.slice(start as usize..(start + range.end - range.start) as usize));
        }
        if !self.whole.initialized() {
            match self.get(range.clone().into()).await {
                Ok((bytes, _)) => return Ok(bytes),
                Err(error) if self.lacks_ranges(&error) => {}
                Err(error) => return Err(self.to_io(error)),
            }
        }
        self.whole().await?.read_range(range).await
    }

    fn read_range_blocking(&self, range: Range<u64>) -> io::Result<Bytes> {
        let runtime = self.runtime.get().cloned().map_or_else(Handle::try_current, Ok);
        let source = self.clone();
        let (starts, started) = mpsc::channel();
        let (answers, answer) = mpsc::channel();
        runtime.map_err(io::Error::other)?.spawn(async move {
            if starts.send(()).is_ok() {
                _ = answers.send(source.read_range(range).await);
            }
        });
        let stuck = || {
            io::Error::other(
                "Tokio did not run the read: keep its runtime alive, and make blocking calls in \
                 spawn_blocking",
            )
        };
        started.recv_timeout(LONGEST_WAIT_TO_START).map_err(|_| stuck())?;
        answer.recv().map_err(|_| stuck())?
    }
}
