//! [`ColumnDecoder`], which decodes one chunk into runs of physical values.

use std::borrow::Borrow;
use std::fmt;

use super::leaf::{Lookahead, UniformRun};
use super::{LeafReader, PageFeed, Physical, Run, Sequential};
use crate::base::error::Result;
use crate::base::limits::Limits;
use crate::base::types::{Bitmap, PhysicalType};
use crate::format::page::CompressedPage;
use crate::model::column::{Data, LeafBatch, storage_type};
use crate::model::schema::{ColumnDescriptor, DataType};

/// The fewest repeated values or nulls that are worth a run of their own.
const SHORTEST_RUN: usize = 32;
/// The most rows that are decoded at a time.
const ROWS_PER_RUN: usize = 4096;

/// Decodes one chunk into [`Run`]s of physical values, for any encoding and page version. After an
/// error, every later read returns the same error.
///
/// ```
/// use marquetry::ParquetFile;
/// use marquetry::deserialize::{ColumnDecoder, Run};
///
/// let file = ParquetFile::open("testdata/trips.parquet")?;
/// let mut decoder = ColumnDecoder::<i64>::new(file.schema().column("id")?, file.pages(0, "id")?)?;
/// let mut sum = 0;
/// while let Some(run) = decoder.next_run()? {
///     sum += match run {
///         Run::Repeat { value, len } => value * len as i64,
///         Run::Values { values, .. } => values.iter().sum(),
///         Run::Keys { keys, dictionary, .. } => keys.iter().map(|&key| dictionary[key as usize]).sum(),
///         Run::Nulls(_) => 0,
///     };
/// }
/// assert_eq!(sum, (1..=8).sum());
/// # Ok::<(), marquetry::Error>(())
/// ```
pub struct ColumnDecoder<'a, T: Physical + ?Sized> {
    reader: Result<LeafReader<dyn PageFeed + Send + 'a>>,
    row: u64,
    batch: Option<LeafBatch>,
    values: Option<T::Storage>,
    dictionary: Option<T::Storage>,
    levels: [Vec<u8>; 2],
}

/// The buffers that [`ColumnDecoder::read_into`] appends to. Clear and reuse them to save
/// allocations.
///
/// An *entry* is one position in the column's levels: a value, a null or an empty list.
#[derive(Debug)]
#[non_exhaustive]
pub struct Decoded<T: Physical + ?Sized> {
    /// The non-null values.
    pub values: Vec<T::Owned>,
    /// A bit for each entry, set if the entry has a value.
    pub validity: Bitmap,
    /// The definition level of each entry. Empty if the column's maximum level is zero.
    pub definition_levels: Vec<u8>,
    /// The repetition level of each entry. Empty if the column's maximum level is zero.
    pub repetition_levels: Vec<u8>,
}

impl<T: Physical + ?Sized> Default for Decoded<T> {
    fn default() -> Self {
        Self {
            values: Vec::new(),
            validity: Bitmap::default(),
            definition_levels: Vec::new(),
            repetition_levels: Vec::new(),
        }
    }
}

impl<T: Physical + ?Sized> Decoded<T> {
    /// Returns each entry's value, or `None` for an entry with no value.
    pub fn iter(&self) -> impl Iterator<Item = Option<&T::Owned>> {
        let mut values = self.values.iter();
        self.validity.iter().map(move |valid| if valid { values.next() } else { None })
    }

    /// Removes all entries.
    pub fn clear(&mut self) {
        self.values.clear();
        self.validity = Bitmap::default();
        self.definition_levels.clear();
        self.repetition_levels.clear();
    }
}

impl<'a, T: Physical + ?Sized> ColumnDecoder<'a, T> {
    /// Creates a decoder for `pages`: an optional dictionary page, then data pages of `column`.
    /// Rows are numbered consecutively, even where
    /// [pages were left out](crate::read::PageIterator::only).
    ///
    /// # Errors
    ///
    /// `Misuse` if `column` is not stored as `T`.
    pub fn new(
        column: &ColumnDescriptor,
        pages: impl IntoIterator<Item = Result<CompressedPage>, IntoIter: Send + 'a>,
    ) -> Result<Self> {
        let storage = column.physical_type();
        let wanted = std::any::type_name::<T>();
        ensure!(
            T::holds(storage),
            Misuse,
            "column {} is stored as {storage}, not as {wanted}",
            column.path()
        );
        let data_type = if let PhysicalType::FixedLenByteArray(_) = storage {
            DataType::Binary
        } else {
            storage_type(storage)
        };
        let expected = column.clone();
        let mut pages = pages.into_iter().peekable();
        let limits = pages
            .peek()
            .and_then(|page| page.as_ref().ok())
            .map_or(Limits::default(), |page| *page.header().limits());
        let pages = pages.map(move |page| {
            let found = page.as_ref().map_err(Clone::clone)?.header().column();
            ensure!(
                found.is_stored_like(&expected),
                Misuse,
                "the page belongs to column {}",
                found.path()
            );
            page
        });
        let feed: Box<dyn PageFeed + Send> = Box::new(Sequential::new(pages));
        let reader = Ok(LeafReader::new(column, data_type, limits, feed));
        Ok(Self {
            reader,
            row: 0,
            batch: None,
            values: None,
            dictionary: None,
            levels: Default::default(),
        })
    }

    /// Returns the next run, or `None` at the end. A [`Run::Repeat`] is never expanded, so a long
    /// one costs no more than a short one.
    ///
    /// # Errors
    ///
    /// Any error from the page iterator; `Corrupt` or `Unsupported` if a page cannot be decoded;
    /// `Limit` if the run would exceed [`Limits::batch_bytes`]; `Misuse` if a page belongs to
    /// another column.
    pub fn next_run(&mut self) -> Result<Option<Run<'_, T>>> {
        let row = self.row;
        let Some(Lookahead { run, rows_in_block }) = self.attempt(|reader| reader.peek(row))?
        else {
            return Ok(None);
        };
        let shortest = SHORTEST_RUN.min(rows_in_block);
        let (rows, repeats) = match run {
            Some(UniformRun::Nulls(len)) if len >= shortest => {
                self.skip(len as u64);
                return Ok(Some(Run::Nulls(len)));
            }
            Some(UniformRun::Values(len)) if len >= shortest => (1, Some(len)),
            _ => (rows_in_block.min(ROWS_PER_RUN), None),
        };
        self.load(rows)?;
        self.skip(repeats.map_or(0, |len| len as u64 - 1));
        let Some(batch) = &self.batch else { return Ok(None) };
        let [definition_levels, repetition_levels] = &mut self.levels;
        definition_levels.clear();
        repetition_levels.clear();
        if batch.definition.above(1).is_some() || batch.repetition.above(0).is_some() {
            batch.definition.append_to(definition_levels);
            batch.repetition.append_to(repetition_levels);
        }
        let validity = batch.definition.at_max().filter(|_| batch.values.len() < batch.entries);
        Ok(match (batch.values.data(), &self.dictionary, &self.values) {
            (Data::Dictionary { keys, .. }, Some(dictionary), _) => Some(match repeats {
                Some(len) => {
                    Run::Repeat { value: T::value(dictionary.borrow(), keys[0] as usize), len }
                }
                None => Run::Keys {
                    keys,
                    dictionary: dictionary.borrow(),
                    validity,
                    definition_levels,
                    repetition_levels,
                },
            }),
            (.., values) => values.as_ref().map(|values| match repeats {
                Some(len) => Run::Repeat { value: T::value(values.borrow(), 0), len },
                None => Run::Values {
                    values: values.borrow(),
                    validity,
                    definition_levels,
                    repetition_levels,
                },
            }),
        })
    }

    /// Skips `rows` rows. Outside lists, a page that is skipped entirely is not decompressed.
    pub fn skip(&mut self, rows: u64) {
        self.row = self.row.saturating_add(rows);
    }

    /// Appends up to `rows` rows to `out`, and returns the number appended. That is less than
    /// `rows` only at the end of the pages.
    ///
    /// # Errors
    ///
    /// The same as [`Self::next_run`].
    pub fn read_into(&mut self, rows: usize, out: &mut Decoded<T>) -> Result<usize> {
        let mut done = 0;
        while done < rows {
            self.load((rows - done).min(ROWS_PER_RUN))?;
            let Some(batch) = self.batch.as_ref().filter(|batch| batch.rows > 0) else { break };
            match (batch.values.data(), &self.dictionary, &self.values) {
                (Data::Dictionary { keys, .. }, Some(dictionary), _) => {
                    out.values.extend(
                        keys.iter().map(|&key| T::owned(dictionary.borrow(), key as usize)),
                    );
                }
                (.., Some(values)) => out
                    .values
                    .extend((0..batch.values.len()).map(|index| T::owned(values.borrow(), index))),
                _ => {}
            }
            match batch.definition.at_max() {
                Some(present) => out.validity.extend_from(present, 0..batch.entries),
                None => out.validity.extend_filled(true, batch.entries),
            }
            batch.definition.append_to(&mut out.definition_levels);
            batch.repetition.append_to(&mut out.repetition_levels);
            done += batch.rows;
        }
        Ok(done)
    }

    /// Decodes the next `rows` rows into `self.batch`, and stores the values or the dictionary in
    /// the form that a [`Run`] borrows.
    fn load(&mut self, rows: usize) -> Result<()> {
        let rows = self.row..self.row.saturating_add(rows as u64);
        self.batch = None;
        self.values = None;
        self.row = rows.end;
        let batch = self.attempt(|reader| reader.read(rows, None))?;
        match batch.values.data() {
            Data::Dictionary { values, .. } => {
                _ = self.dictionary.get_or_insert_with(|| T::store(values))
            }
            _ => self.values = Some(T::store(&batch.values)),
        }
        self.batch = Some(batch);
        Ok(())
    }

    /// Runs `step` on the reader. An error replaces the reader, so that later calls return it too.
    fn attempt<R>(
        &mut self,
        step: impl FnOnce(&mut LeafReader<dyn PageFeed + Send + 'a>) -> Result<R>,
    ) -> Result<R> {
        let outcome = step(self.reader.as_mut().map_err(|error| error.clone())?);
        outcome.inspect_err(|error| self.reader = Err(error.clone()))
    }
}

impl<T: Physical + ?Sized> fmt::Debug for ColumnDecoder<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ColumnDecoder").field("row", &self.row).finish_non_exhaustive()
    }
}
