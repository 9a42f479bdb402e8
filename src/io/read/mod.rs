//! Reads a footer and compressed pages from a [`Source`]. Nothing here decompresses.
//!
//! [`read_metadata`] reads the footer, and [`get_page_iterator`] reads the pages of one chunk
//! incrementally. If you do the IO yourself, the parsers take plain bytes: [`footer_range`] and
//! [`FileMetaData::parse`](crate::metadata::FileMetaData::parse) for the footer, and
//! [`pages_from_bytes`] for a chunk.

// A scan does not read each page from the source. It plans `Requests`, which are fewer and larger,
// and puts them in a `RangeStore`. The store is itself a `Source`, so the page iterator reads from
// it without knowing who fetched the bytes, or when.
//
// ```text
// Source --> Requests --> RangeStore --> PageIterator --> CompressedPage
// ```
//
// In an encrypted chunk, page headers are decrypted as they are read here, because a header gives
// the page's length. Decrypting the body is the expensive part, and is left to the worker that
// decompresses the page.

mod columns;
mod detached;
mod footer;
mod page_walk;
mod pages;
mod reopened;
mod requests;
mod source;
mod store;
mod supplied;
mod unchanged;

pub use columns::{ColumnIterator, ReadColumnIterator};
pub(crate) use detached::Detached;
pub(crate) use footer::{ENCRYPTED_MAGIC, MAGIC, read_footer};
pub use footer::{footer_range, read_metadata};
pub(crate) use page_walk::{PageWalk, Walked};
pub(crate) use pages::UNDERSTATED;
pub use pages::{PageIterator, get_page_iterator, pages_from_bytes};
pub(crate) use reopened::Reopened;
pub(crate) use requests::{Request, Requests};
pub use source::{SeekSource, Source};
pub(crate) use source::{default_merge_gap, read_bytes};
pub(crate) use store::RangeStore;
pub use supplied::Region;
pub(crate) use supplied::SuppliedBytes;
pub(crate) use unchanged::Unchanged;
#[cfg(feature = "async")]
pub(crate) use {
    footer::Tail,
    source::{Fetch, check_read},
};

/// An iterator that lends each item mutably, and returns its scratch buffer at the end.
///
/// ```
/// use marquetry::read::{MutStreamingIterator, State, get_page_iterator, read_metadata};
///
/// let file = std::fs::File::open("testdata/trips.parquet")?;
/// let chunk = read_metadata(&file)?.row_group(0)?.column(0)?;
/// let mut pages = get_page_iterator(&chunk, &file, Vec::new())?;
/// let _scratch = loop {
///     pages = match pages.advance()? {
///         State::Some(pages) => pages,
///         State::Finished(scratch) => break scratch,
///     };
///     println!("{:?}", pages.get().map(|page| page.header().kind()));
/// };
/// # Ok::<(), marquetry::Error>(())
/// ```
pub trait MutStreamingIterator: Sized {
    /// The type of the items.
    type Item;
    /// The error that can end the iteration early.
    type Error;

    /// Moves to the next item.
    fn advance(self) -> Result<State<Self>, Self::Error>;

    /// Returns the current item, or `None` before the first [`Self::advance`].
    fn get(&mut self) -> Option<&mut Self::Item>;
}

/// The result of [`MutStreamingIterator::advance`].
#[derive(Debug)]
pub enum State<T> {
    /// The iterator, positioned on an item.
    Some(T),
    /// The iteration has ended. Contains the scratch buffer, which can be reused.
    Finished(Vec<u8>),
}
