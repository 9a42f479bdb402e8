use std::fmt;
use std::io;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use marquetry::asynchronous::AsyncSink;
use marquetry::types::Bytes;
use tokio::runtime::Handle;
use tokio::task::JoinSet;

use super::error::to_io_error;
use super::object_store::path::Path;
use super::object_store::{self, MultipartUpload, ObjectStore, PutPayloadMut};

// S3 takes 10,000 parts. These four numbers make them add up to its largest object, 5 TiB.
const FIRST_PART_SIZE: usize = 16 << 20;
/// Some stores demand equal parts, so they grow only after this many.
const EQUAL_PARTS: usize = 5_000;
const PARTS_PER_DOUBLING: usize = 200;
const LARGEST_PART_SIZE: usize = 1280 << 20;

const PARTS_IN_FLIGHT: usize = 4;
/// Fewer parts are in flight where they would come to more than this, but always one.
const BYTES_IN_FLIGHT: usize = 512 << 20;

/// One object as an [`AsyncSink`], on Tokio. A small file is one request and a large one a multipart
/// upload, which is aborted if anything fails or the sink is dropped unfinished.
///
/// The first 5,000 parts (78 GiB) are of 16 MiB. Later ones grow to 1.25 GiB, so that S3's 10,000
/// parts hold 5 TiB. Memory holds the part being filled and those in flight: at most four, and at
/// most 512 MiB unless one alone is larger. Errors are those of [`to_io_error`].
pub struct ObjectSink {
    store: Arc<dyn ObjectStore>,
    path: Path,
    part: PutPayloadMut,
    parts_sent: usize,
    fixed_part_size: Option<NonZeroUsize>,
    upload: Option<(Box<dyn MultipartUpload>, Handle)>,
    in_flight: JoinSet<object_store::Result<()>>,
    bytes_in_flight: Arc<AtomicUsize>,
    /// Whether the last part has been sent.
    is_staged: bool,
    is_closed: bool,
}

/// Leaves out the store and the upload, which would show their URL's query and password.
impl fmt::Debug for ObjectSink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ObjectSink")
            .field("path", &self.path)
            .field("parts_sent", &self.parts_sent)
            .finish_non_exhaustive()
    }
}

impl ObjectSink {
    /// Makes no request until there is something to send.
    pub fn new(store: Arc<dyn ObjectStore>, path: Path) -> Self {
        Self {
            store,
            path,
            part: PutPayloadMut::new(),
            parts_sent: 0,
            fixed_part_size: None,
            upload: None,
            in_flight: JoinSet::new(),
            bytes_in_flight: Arc::default(),
            is_staged: false,
            is_closed: false,
        }
    }

    /// Gives every part but the last this size, for a store that demands equal parts, such as R2.
    /// S3 takes up to 10,000 parts of 5 MiB to 5 GiB.
    #[must_use]
    pub fn with_part_size(mut self, bytes: NonZeroUsize) -> Self {
        self.fixed_part_size = Some(bytes);
        self
    }

    /// Uploads all that has been written, without making the object visible. The sink then holds
    /// no data, and only [`AsyncSink::finish`] may follow. Use this to publish many files together.
    ///
    /// # Errors
    ///
    /// If the store fails, or the upload has already ended.
    pub async fn stage(&mut self) -> io::Result<()> {
        self.begin()?;
        let outcome = self.send_last_part().await;
        self.abort_after(outcome).await.inspect(|()| self.is_closed = false)
    }

    /// The size of the part that is being filled.
    fn part_size(&self) -> usize {
        if let Some(size) = self.fixed_part_size {
            return size.get();
        }
        let Some(later_parts) = self.parts_sent.checked_sub(EQUAL_PARTS) else {
            return FIRST_PART_SIZE;
        };
        let doublings = 1 + later_parts / PARTS_PER_DOUBLING;
        let factor = 2_usize.saturating_pow(doublings as u32);
        FIRST_PART_SIZE.saturating_mul(factor).min(LARGEST_PART_SIZE)
    }

    async fn send_part(&mut self) -> io::Result<()> {
        let most_in_flight = (BYTES_IN_FLIGHT / self.part_size()).clamp(1, PARTS_IN_FLIGHT);
        self.wait_until(most_in_flight - 1).await?;
        let (upload, runtime) = match &mut self.upload {
            Some(upload) => upload,
            unstarted => {
                let runtime = Handle::try_current().map_err(io::Error::other)?;
                let started = self.store.put_multipart_opts(&self.path, Default::default()).await;
                let upload = started.map_err(|error| to_io_error(&*self.store, error))?;
                unstarted.insert((upload, runtime))
            }
        };
        let len = self.part.content_length();
        let held = self.bytes_in_flight.clone();
        held.fetch_add(len, Relaxed);
        let sending = upload.put_part(std::mem::take(&mut self.part).freeze());
        let sending = async move { sending.await.inspect(|()| _ = held.fetch_sub(len, Relaxed)) };
        self.in_flight.spawn_on(sending, runtime);
        self.parts_sent += 1;
        Ok(())
    }

    async fn send_last_part(&mut self) -> io::Result<()> {
        if !std::mem::replace(&mut self.is_staged, true) {
            self.send_part().await?;
        }
        self.wait_until(0).await
    }

    async fn wait_until(&mut self, in_flight: usize) -> io::Result<()> {
        while self.in_flight.len() > in_flight {
            let sent = self.in_flight.join_next().await.transpose()?;
            sent.transpose().map_err(|error| to_io_error(&*self.store, error))?;
        }
        Ok(())
    }

    async fn append(&mut self, mut bytes: Bytes) -> io::Result<()> {
        if self.is_staged {
            return Err(io::Error::other("the last part has already been sent"));
        }
        while !bytes.is_empty() {
            if self.part.content_length() >= self.part_size() {
                self.send_part().await?;
            }
            let room = self.part_size() - self.part.content_length();
            self.part.push(bytes.split_to(bytes.len().min(room)));
        }
        Ok(())
    }

    async fn complete(&mut self) -> io::Result<()> {
        if self.upload.is_none() {
            self.store
                .put_opts(&self.path, std::mem::take(&mut self.part).freeze(), Default::default())
                .await
                .map_err(|error| to_io_error(&*self.store, error))?;
            return Ok(());
        }
        self.send_last_part().await?;
        if let Some((upload, _)) = &mut self.upload {
            upload.complete().await.map_err(|error| to_io_error(&*self.store, error))?;
        }
        self.upload = None;
        Ok(())
    }

    /// It counts as closed during a call, so that one dropped half-way leaves it closed.
    fn begin(&mut self) -> io::Result<()> {
        if std::mem::replace(&mut self.is_closed, true) {
            Err(io::Error::other("the upload has already ended"))
        } else {
            Ok(())
        }
    }

    async fn abort_after(&mut self, outcome: io::Result<()>) -> io::Result<()> {
        if outcome.is_err() {
            self.in_flight.shutdown().await;
            if let Some((mut upload, _)) = self.upload.take() {
                // The first failure is the one to report.
                _ = upload.abort().await;
            }
        }
        outcome
    }
}

impl AsyncSink for ObjectSink {
    async fn write(&mut self, bytes: Bytes) -> io::Result<()> {
        self.begin()?;
        let outcome = self.append(bytes).await;
        self.abort_after(outcome).await.inspect(|()| self.is_closed = false)
    }

    async fn finish(&mut self) -> io::Result<()> {
        self.begin()?;
        let outcome = self.complete().await;
        self.abort_after(outcome).await
    }

    fn memory_size(&self) -> usize {
        self.part.content_length() + self.bytes_in_flight.load(Relaxed)
    }
}

impl Drop for ObjectSink {
    fn drop(&mut self) {
        if let Some((mut upload, runtime)) = self.upload.take() {
            let mut in_flight = std::mem::take(&mut self.in_flight);
            runtime.spawn(async move {
                in_flight.shutdown().await;
                upload.abort().await
            });
        }
    }
}
