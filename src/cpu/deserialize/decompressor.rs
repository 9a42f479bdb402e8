//! [`Decompressor`], a streaming iterator that decompresses pages.

use streaming_iterator::StreamingIterator;

use crate::base::error::Result;
use crate::format::page::{CompressedPage, Page};

/// Decompresses pages one at a time, and reuses each page's buffer for the next. The iterator ends
/// after an error.
///
/// ```
/// use marquetry::{ParquetFile, StreamingIterator, deserialize::Decompressor};
///
/// let file = ParquetFile::open("testdata/trips.parquet")?;
/// let mut pages = Decompressor::new(file.pages(0, "fare")?);
/// while let Some(page) = pages.next() {
///     let page = page.as_ref().map_err(Clone::clone)?;
///     println!("{} bytes of {}", page.values().len(), page.header().encoding());
/// }
/// # Ok::<(), marquetry::Error>(())
/// ```
#[derive(Debug)]
pub struct Decompressor<I> {
    pages: Option<I>,
    current: Option<Result<Page>>,
}

impl<I: Iterator<Item = Result<CompressedPage>>> Decompressor<I> {
    /// Creates a decompressor for `pages`.
    pub fn new(pages: impl IntoIterator<IntoIter = I>) -> Self {
        Self { pages: Some(pages.into_iter()), current: None }
    }
}

impl<I: Iterator<Item = Result<CompressedPage>>> StreamingIterator for Decompressor<I> {
    type Item = Result<Page>;

    fn advance(&mut self) {
        if let Some(Err(_)) = self.current.take() {
            self.pages = None;
        }
        self.current = self.pages.as_mut().and_then(I::next).map(|page| page?.decompress());
    }

    fn get(&self) -> Option<&Result<Page>> {
        self.current.as_ref()
    }
}
