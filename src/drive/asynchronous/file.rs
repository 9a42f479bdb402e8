//! The async methods of `OpenOptions`, `ParquetFile` and `Reader`.

use std::sync::Arc;

use futures_util::future::try_join_all;
use futures_util::{Stream, stream};

use super::keys::load_footer_key;
use super::source::{Remote, erase};
use super::{AsyncSource, offload};
use crate::base::error::Result;
use crate::base::ranges::Loading;
use crate::drive::scan::{Loader, OpenOptions, ParquetFile, Plan, Reader};
use crate::drive::workers::Threads;
use crate::format::indexes::{ColumnIndex, OffsetIndex};
use crate::format::metadata::{ColumnChunkMetaData, FileMetaData};
use crate::format::page::CompressedPage;
use crate::io::cache::FileCache;
use crate::io::read::{Detached, PageWalk, SuppliedBytes, Tail, Walked};

impl OpenOptions {
    /// Fetches the footer of `source`. One request is enough if the footer fits in the initial read
    /// of the file's tail. Read the returned file with the async methods, such as
    /// [`Scan::stream`](crate::scan::Scan::stream). Blocking calls work too, except in WebAssembly,
    /// but must not be made on the executor's threads.
    ///
    /// # Errors
    ///
    /// As [`Self::open_source`].
    pub async fn open_async(&self, source: impl AsyncSource) -> Result<ParquetFile> {
        self.complete(self.fetch_footer(source).await)
    }

    /// As [`Self::with_metadata`], for an async source.
    ///
    /// # Errors
    ///
    /// `Io` if `source` has no size.
    pub async fn with_metadata_async(
        &self,
        source: impl AsyncSource,
        metadata: FileMetaData,
    ) -> Result<ParquetFile> {
        self.complete(ParquetFile::with_metadata_async(source, metadata).await)
    }

    async fn fetch_footer(&self, source: impl AsyncSource) -> Result<ParquetFile> {
        let (waiting, remote) = erase(source).await?;
        let Detached { size, merge_gap, .. } = waiting.facts;
        let last = remote.read(Tail::guess(size, merge_gap, self.footer_request_bytes)).await?;
        let start = match Tail::start_to_check(&last, size) {
            Some(range) => Some(remote.read(range).await?),
            None => None,
        };
        let tail = Tail::new(last, start, size, self.limits)?;
        let missing = match tail.missing() {
            Some(range) => Some(remote.read(range).await?),
            None => None,
        };
        let leniency = self.leniency;
        let keyring = self.keyring();
        let parse = {
            let keyring = keyring.clone();
            Arc::new(move || tail.parse(missing.clone(), leniency, keyring.as_ref()))
        };
        let attempt = || {
            let parse = parse.clone();
            offload(&Threads::default(), move |_| parse())
        };
        // Which key the footer needs is known only after a first attempt to parse it.
        let mut metadata = attempt().await;
        if load_footer_key(keyring).await? {
            metadata = attempt().await;
        }
        let metadata = metadata?.with_codecs(&self.codecs);
        Ok(ParquetFile::from_parts(Arc::new(waiting), size, metadata).with_remote(remote.0))
    }
}

impl ParquetFile {
    /// As [`OpenOptions::open_async`], with the default options.
    ///
    /// # Errors
    ///
    /// As there.
    pub async fn open_async(source: impl AsyncSource) -> Result<Self> {
        OpenOptions::default().open_async(source).await
    }

    /// Pairs `source` with a footer that was read before.
    ///
    /// # Errors
    ///
    /// `Io` if `source` has no size.
    pub async fn with_metadata_async(
        source: impl AsyncSource,
        metadata: FileMetaData,
    ) -> Result<Self> {
        let (waiting, remote) = erase(source).await?;
        let size = waiting.facts.size;
        Ok(Self::from_parts(Arc::new(waiting), size, metadata).with_remote(remote.0))
    }

    /// Returns a stream of the chunk's compressed pages, which are fetched incrementally.
    ///
    /// # Errors
    ///
    /// As [`get_page_iterator`](crate::read::get_page_iterator).
    pub fn page_stream(
        &self,
        chunk: &ColumnChunkMetaData,
    ) -> Result<impl Stream<Item = Result<CompressedPage>> + Send + use<>> {
        let walk = PageWalk::new(chunk, self.size(), self.source().merge_gap())?;
        let next = |(mut walk, file): (PageWalk, Self)| async move {
            let page = file.next_page(&mut walk).await;
            let page = page.map_err(|error| file.locate(walk.locate(error)))?;
            Ok(page.map(|page| (page, (walk, file))))
        };
        Ok(stream::try_unfold((walk, self.clone()), next))
    }

    async fn next_page(&self, walk: &mut PageWalk) -> Result<Option<CompressedPage>> {
        let remote = self.remote(&Threads::default());
        loop {
            match walk.next()? {
                Walked::Page(page) => return Ok(Some(page)),
                Walked::End => return Ok(None),
                Walked::Needs(range) => walk.supply(remote.read(range).await?),
                Walked::NeedsHeader(range) => walk.supply_header(&remote.read(range).await?)?,
            }
        }
    }

    /// As [`Self::offset_index`], without blocking.
    ///
    /// # Errors
    ///
    /// As there.
    pub async fn offset_index_async(
        &self,
        chunk: &ColumnChunkMetaData,
    ) -> Result<Option<OffsetIndex>> {
        Ok(self.load_async(chunk, FileCache::offset_index).await?.filter(OffsetIndex::is_trusted))
    }

    /// As [`Self::column_index`], without blocking.
    ///
    /// # Errors
    ///
    /// As there.
    pub async fn column_index_async(
        &self,
        chunk: &ColumnChunkMetaData,
    ) -> Result<Option<ColumnIndex>> {
        self.load_async(chunk, FileCache::column_index).await
    }

    /// As [`Self::bloom_filter`], without blocking.
    ///
    /// # Errors
    ///
    /// As there.
    #[cfg(feature = "bloom_filter")]
    pub async fn bloom_filter_async(
        &self,
        chunk: &ColumnChunkMetaData,
    ) -> Result<Option<crate::format::bloom_filter::BloomFilter>> {
        self.load_async(chunk, FileCache::bloom_filter).await
    }

    async fn load_async<T: Clone>(
        &self,
        chunk: &ColumnChunkMetaData,
        loader: Loader<T>,
    ) -> Result<Option<T>> {
        let mut supplied = SuppliedBytes::new(self.size());
        loop {
            let range = match self.try_load(chunk, loader, &supplied)? {
                Loading::Ready(value) => return Ok(value),
                Loading::Needs(range) => range,
            };
            let bytes = self.remote(&Threads::default()).read(range.clone()).await;
            supplied.insert(range.start, bytes.map_err(|error| self.in_chunk(chunk, error))?);
        }
    }

    /// Returns the file's async source, or else wraps the blocking source so that each read runs on
    /// `threads`.
    pub(super) fn remote(&self, threads: &Threads) -> Remote {
        if let Some(fetch) = &self.remote {
            return Remote(fetch.clone());
        }
        let source = self.source().clone();
        let threads = threads.clone();
        Remote(Arc::new(move |ranges| {
            let read = |range| {
                let source = source.clone();
                offload(&threads, move |_| source.read_range(range))
            };
            Box::pin(try_join_all(ranges.into_iter().map(read)))
        }))
    }
}

impl Reader {
    /// As [`Self::plan`], without blocking on IO. Bloom filters and indexes are fetched
    /// concurrently.
    ///
    /// # Errors
    ///
    /// As there.
    pub async fn plan_async(&self) -> Result<Plan> {
        let mut planner = self.planner()?;
        let file = self.scan().file();
        let threads = &self.scan().threads;
        file.load_keys_on(threads, planner.leaves()).await?;
        loop {
            let needs = planner.needs()?;
            if needs.is_empty() {
                return planner.finish();
            }
            let fetched =
                file.remote(threads).read_all(needs, self.scan().requests_in_flight).await;
            for (offset, bytes) in fetched.map_err(|error| file.locate(error))? {
                planner.supply(offset, bytes);
            }
        }
    }
}
