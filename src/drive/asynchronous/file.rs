//! The async ways in, on the types that the blocking API has.

use std::sync::Arc;

use futures_util::{Stream, stream};

use super::keys::parse_with_keys;
use super::source::Remote;
use super::{AsyncSource, offload};
use crate::base::error::Result;
use crate::base::ranges::Loading;
use crate::drive::scan::{Loader, OpenOptions, ParquetFile, Plan, Planner, Reader};
use crate::drive::workers::Threads;
use crate::format::indexes::{ColumnIndex, OffsetIndex};
use crate::format::metadata::{ColumnChunkMetaData, FileMetaData};
use crate::format::page::CompressedPage;
use crate::io::cache::FileCache;
use crate::io::read::{Pages, Supplied, Tail, Unfetched, get_page_iterator};

impl OpenOptions {
    /// Fetches the footer of `source`, in one request if it fits the first guess. Read such a file
    /// with the async methods, such as [`Scan::stream`](crate::scan::Scan::stream).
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
        let size = source.size().await?;
        let gap = source.merge_gap();
        let remote = Remote::new(source);
        let last = remote.read(Tail::guess(size, gap)).await?;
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
        let metadata = parse_with_keys(parse, keyring).await?;
        Ok(ParquetFile::with_metadata(Unfetched::new(size, gap), metadata)?.with_remote(remote.0))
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
        let stand_in = Unfetched::new(source.size().await?, source.merge_gap());
        Ok(Self::with_metadata(stand_in, metadata)?.with_remote(Remote::new(source).0))
    }

    /// A chunk's compressed pages, fetched a window at a time.
    ///
    /// # Errors
    ///
    /// As [`get_page_iterator`].
    pub fn page_stream(
        &self,
        chunk: &ColumnChunkMetaData,
    ) -> Result<impl Stream<Item = Result<CompressedPage>> + Send + use<>> {
        let window = Arc::new(Supplied::empty(self.size(), self.source().merge_gap()));
        let pages = get_page_iterator(chunk, window.clone(), Vec::new())?.into_iter();
        let next = |(mut pages, window, file): (Pages<_>, Arc<Supplied>, Self)| async move {
            let page =
                file.next_page(&mut pages, &window).await.map_err(|error| file.locate(error))?;
            Ok(page.map(|page| (page, (pages, window, file))))
        };
        Ok(stream::try_unfold((pages, window, self.clone()), next))
    }

    /// Tries for the next page, and fetches what it lacks, until it lacks nothing.
    async fn next_page(
        &self,
        pages: &mut Pages<Arc<Supplied>>,
        window: &Supplied,
    ) -> Result<Option<CompressedPage>> {
        loop {
            let page = pages.try_next();
            let Some(range) = window.take_missed() else {
                window.clear();
                return page;
            };
            window.insert(range.start, self.remote().read(range).await?);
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
        let supplied = Supplied::empty(self.size(), 0);
        loop {
            let range = match self.try_load(chunk, loader, &supplied)? {
                Loading::Ready(value) => return Ok(value),
                Loading::Needs(range) => range,
            };
            let bytes = self.remote().read(range.clone()).await;
            supplied.insert(range.start, bytes.map_err(|error| self.in_chunk(chunk, error))?);
        }
    }

    /// The async source, or the blocking one moved off the executor.
    pub(super) fn remote(&self) -> Remote {
        struct Blocking(ParquetFile);
        impl AsyncSource for Blocking {
            async fn size(&self) -> std::io::Result<u64> {
                Ok(self.0.size())
            }

            async fn read_range(
                &self,
                range: std::ops::Range<u64>,
            ) -> std::io::Result<crate::base::types::Bytes> {
                let source = self.0.source().clone();
                offload(&Threads::default(), move |_| source.read_range(range)).await
            }
        }
        self.remote.clone().map_or_else(|| Remote::new(Blocking(self.clone())), Remote)
    }
}

impl Reader {
    /// As [`Self::plan`]. Bloom filters and indexes are fetched together.
    ///
    /// # Errors
    ///
    /// As there.
    pub async fn plan_async(&self) -> Result<Plan> {
        self.run_planner(self.planner()?).await
    }

    pub(super) async fn run_planner(&self, mut planner: Planner) -> Result<Plan> {
        let file = self.scan().file();
        file.load_keys(self.leaves().chain(planner.filter_leaves())).await?;
        loop {
            let needs = planner.needs()?;
            if needs.is_empty() {
                return planner.finish();
            }
            for (offset, bytes) in
                file.remote().read_all(needs).await.map_err(|error| file.locate(error))?
            {
                planner.supply(offset, bytes);
            }
        }
    }
}
