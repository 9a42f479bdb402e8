//! The options that control how one leaf is encoded.

use std::sync::Arc;

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::types::PhysicalType;
use crate::format::compression::{Codec, Compression, OwnCodec, compress};
use crate::format::encoding::Encoding;
use crate::model::column::Column;
use crate::model::schema::{ColumnDescriptor, DataType};

/// The format of data pages.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PageVersion {
    /// Levels and values are compressed together. Every reader supports this version.
    #[default]
    V1,
    /// Only values are compressed. Levels are stored uncompressed.
    V2,
}

/// The granularity at which statistics are written.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum StatisticsLevel {
    /// No statistics.
    None,
    /// Statistics for each chunk, with no column index.
    Chunk,
    /// Statistics for each chunk, and for each page in a column index and an offset index.
    #[default]
    Page,
}

/// Options for encoding one leaf. Every reader can read files written with the defaults.
#[derive(Debug, Clone, PartialEq)]
#[must_use]
pub struct ColumnOptions {
    pub(super) compression: Compression,
    pub(super) compression_level: Option<i32>,
    pub(super) codec: Option<OwnCodec>,
    pub(crate) encoding: Encoding,
    pub(super) dictionary: bool,
    dictionary_bytes: Option<usize>,
    pub(super) smallest_encoding: bool,
    pub(super) page_version: PageVersion,
    pub(super) page_bytes: usize,
    pub(super) page_rows: usize,
    /// The minimum and maximum bytes in a page, if content-defined chunking is on.
    pub(super) content_sizes: Option<(usize, usize)>,
    pub(super) content_level: i32,
    pub(super) checksums: bool,
    pub(super) statistics: StatisticsLevel,
    offset_index: Option<bool>,
    pub(super) bound_bytes: Option<usize>,
    pub(crate) total_order: bool,
    pub(super) bloom_filter: Option<f64>,
    declines_bloom_filter: bool,
    pub(super) ordered_dictionary: bool,
    /// The entries that each chunk's dictionary starts with.
    pub(super) categories: Option<Column>,
    pub(crate) checks_precision: bool,
    pub(crate) dictionary_key_bits: Option<u32>,
}

impl Default for ColumnOptions {
    fn default() -> Self {
        Self {
            compression: if cfg!(feature = "zstd") {
                Compression::Zstd
            } else {
                Compression::Uncompressed
            },
            compression_level: None,
            codec: None,
            encoding: Encoding::Plain,
            dictionary: true,
            dictionary_bytes: None,
            smallest_encoding: false,
            page_version: PageVersion::default(),
            page_bytes: 1 << 20,
            page_rows: 20_000,
            content_sizes: None,
            content_level: 0,
            checksums: true,
            statistics: StatisticsLevel::default(),
            offset_index: None,
            bound_bytes: Some(64),
            total_order: false,
            bloom_filter: None,
            declines_bloom_filter: false,
            ordered_dictionary: false,
            categories: None,
            checks_precision: true,
            dictionary_key_bits: None,
        }
    }
}

impl ColumnOptions {
    /// Sets the codec, at the codec's default level. Default: zstd, or uncompressed without the
    /// `zstd` Cargo feature.
    pub fn compression(self, compression: Compression) -> Self {
        Self { compression, compression_level: None, codec: None, ..self }
    }

    /// Compresses with your own implementation of a codec, which chooses its own level. A later
    /// call of [`Self::compression`] undoes this.
    pub fn codec(self, codec: Arc<dyn Codec>) -> Self {
        let options = self.compression(codec.compression());
        Self { codec: Some(OwnCodec::new(codec)), ..options }
    }

    /// Sets the compression level. Call this after [`Self::compression`], which resets the level.
    pub fn compression_level(self, level: i32) -> Self {
        Self { compression_level: Some(level), ..self }
    }

    /// Sets the encoding of values that are not dictionary-encoded. Default: PLAIN. Few readers
    /// support ALP.
    pub fn encoding(self, encoding: Encoding) -> Self {
        Self { encoding, ..self }
    }

    /// Sets whether each chunk starts with dictionary encoding. The writer falls back to
    /// [`Self::encoding`] once the dictionary is full or not worth its size. Default: `true`.
    pub fn dictionary(self, dictionary: bool) -> Self {
        Self { dictionary, ..self }
    }

    /// Sets whether the order of a dictionary's entries is meaningful, as in `low < middle < high`.
    /// Default: `false`.
    ///
    /// If `true`, a column that arrives as a dictionary keeps all entries in order, including
    /// unused ones, whatever the other options say. A dictionary whose order cannot continue the
    /// previous dictionary's starts a new row group.
    pub fn ordered_dictionary(self, ordered_dictionary: bool) -> Self {
        Self { ordered_dictionary, ..self }
    }

    /// Declares that readers will load this leaf as a dictionary, with keys of `key_bits` bits, not
    /// counting any sign bit. The writer then avoids encodings from which readers cannot build a
    /// dictionary, and [`FooterDraft::outgrew_keys`](crate::write::FooterDraft::outgrew_keys)
    /// reports whether the keys are too narrow.
    pub fn read_as_dictionary(self, key_bits: u32) -> Self {
        Self { dictionary_key_bits: Some(key_bits), ..self }
    }

    /// Starts every chunk's dictionary with `entries`, in that order, even if some are unused. The
    /// entries must have the leaf's type and no nulls. Other values are appended in order of first
    /// use.
    pub fn categories(self, entries: Column) -> Self {
        Self { ordered_dictionary: true, categories: Some(entries), ..self }
    }

    /// Sets the size at which a dictionary stops growing. Default: 1 MiB, or up to 16 MiB under
    /// [`Self::smallest_encoding`] for as long as the dictionary saves space.
    pub fn dictionary_bytes(self, bytes: usize) -> Self {
        Self { dictionary_bytes: Some(bytes), ..self }
    }

    /// Sets whether each chunk tries every encoding on the first page, and keeps the smallest.
    /// Default: `false`.
    ///
    /// The trial is deferred while the chunk has only a few distinct values. An encoding that
    /// Polars, DuckDB or pyarrow cannot read is tried only if chosen with [`Self::encoding`].
    pub fn smallest_encoding(self, smallest_encoding: bool) -> Self {
        Self { smallest_encoding, ..self }
    }

    /// Sets the format of data pages. Default: [`PageVersion::V1`].
    pub fn page_version(self, page_version: PageVersion) -> Self {
        Self { page_version, ..self }
    }

    /// Sets the target size of a page before compression. A page ends with the row that reaches
    /// this size. Default: 1 MiB.
    pub fn page_bytes(self, bytes: usize) -> Self {
        Self { page_bytes: bytes, ..self }
    }

    /// Sets the maximum number of rows in a page. Default: 20,000.
    pub fn page_rows(self, rows: usize) -> Self {
        Self { page_rows: rows, ..self }
    }

    /// Sets whether each page has a checksum. Default: `true`.
    pub fn checksums(self, checksums: bool) -> Self {
        Self { checksums, ..self }
    }

    /// Sets the granularity of statistics. Default: [`StatisticsLevel::Page`].
    pub fn statistics(self, statistics: StatisticsLevel) -> Self {
        Self { statistics, ..self }
    }

    /// Sets whether each chunk has an offset index, which lets readers go straight to a row's page.
    /// A column index requires an offset index, so `false` leaves only chunk statistics. Default:
    /// `true` under [`StatisticsLevel::Page`], otherwise `false`.
    pub fn offset_index(self, offset_index: bool) -> Self {
        Self { offset_index: Some(offset_index), ..self }
    }

    /// Sets the length to which min/max statistics of strings and binary values are truncated, or
    /// `None` for no truncation. Default: 64 bytes.
    ///
    /// A truncated min or max is still a valid bound, and is marked as inexact. If a value cannot
    /// be truncated, such as a JSON document, and is longer than both this length and 1 KiB, min
    /// and max are omitted.
    pub fn bound_bytes(self, bytes: Option<usize>) -> Self {
        Self { bound_bytes: bytes, ..self }
    }

    /// Tunes the leaf for fetching single rows: pages and a dictionary of at most 8 KiB before
    /// compression, an offset index, and min/max of 16 bytes. Later calls can override each
    /// setting.
    ///
    /// Reading a row then costs a few kilobytes of each column. The file grows by about a fifth,
    /// because small pages compress less well and large dictionaries are abandoned. A full scan
    /// takes about twice as long.
    pub fn random_access(self) -> Self {
        self.page_bytes(8 << 10).dictionary_bytes(8 << 10).offset_index(true).bound_bytes(Some(16))
    }

    /// Turns on content-defined chunking: page boundaries depend on the data, so an insertion, a
    /// deletion or an edit changes only nearby pages, and a deduplicating store keeps the rest.
    /// Pages hold 256 KiB to 1 MiB of levels and values, before encoding.
    ///
    /// This also turns the dictionary off, because one new entry would change every later key, and
    /// lifts the limits of [`Self::page_rows`] and [`Self::page_bytes`]. Later calls can override
    /// all three.
    #[cfg(feature = "content_defined")]
    pub fn content_defined(self) -> Self {
        self.content_defined_between(256 << 10, 1 << 20)
    }

    /// Like [`Self::content_defined`], with custom page sizes. `most_bytes` must exceed
    /// `least_bytes` by at least 32.
    #[cfg(feature = "content_defined")]
    pub fn content_defined_between(self, least_bytes: usize, most_bytes: usize) -> Self {
        // Only rows that have no bytes at all, such as empty strings, can reach this row limit.
        let rows = most_bytes.saturating_mul(2).min(i32::MAX as usize);
        let options = Self { content_sizes: Some((least_bytes, most_bytes)), ..self };
        options.dictionary(false).page_rows(rows).page_bytes(i32::MAX as usize / 2)
    }

    /// Sets the normalisation level of [content-defined chunking](Self::content_defined), which
    /// Arrow calls `norm_level`. Each step up makes boundaries twice as likely, and so pages
    /// smaller. Useful levels lie between -3 and 3. Default: 0.
    #[cfg(feature = "content_defined")]
    pub fn content_defined_level(self, level: i32) -> Self {
        Self { content_level: level, ..self }
    }

    /// Sets whether the min/max of floats follow the IEEE 754 total order, which few readers
    /// support. Default: `false`.
    pub fn total_order(self, total_order: bool) -> Self {
        Self { total_order, ..self }
    }

    /// Gives each chunk a bloom filter, sized from the chunk's distinct values to achieve
    /// `false_positive_rate`.
    #[cfg(feature = "bloom_filter")]
    pub fn bloom_filter(self, false_positive_rate: f64) -> Self {
        Self { bloom_filter: Some(false_positive_rate), ..self }
    }

    /// Writes no bloom filter, even when rewriting a file that has one.
    pub fn no_bloom_filter(self) -> Self {
        Self { bloom_filter: None, declines_bloom_filter: true, ..self }
    }

    /// Like [`Self::bloom_filter`], but does nothing if that method or [`Self::no_bloom_filter`]
    /// has been called.
    #[cfg(feature = "bloom_filter")]
    pub fn default_bloom_filter(self, false_positive_rate: f64) -> Self {
        if self.bloom_filter.is_some() || self.declines_bloom_filter {
            return self;
        }
        self.bloom_filter(false_positive_rate)
    }

    /// Sets whether a decimal with more digits than the column's precision is rejected. Other
    /// readers fail on such a value, or change it. Default: `true`.
    pub fn check_precision(self, checks_precision: bool) -> Self {
        Self { checks_precision, ..self }
    }

    pub(crate) fn is_content_defined(&self) -> bool {
        self.content_sizes.is_some()
    }

    /// Returns how many top bits of the rolling hash must be zero for a hit. At level 0, the eighth
    /// hit, which ends a page, comes halfway between the minimum and the maximum size on average.
    pub(super) fn content_hit_bits(&self) -> i64 {
        let (least, most) = self.content_sizes.unwrap_or_default();
        let spacing = most.saturating_sub(least) / 16;
        i64::from(spacing.max(1).ilog2()) - i64::from(self.content_level)
    }

    pub(super) fn has_offset_index(&self) -> bool {
        self.offset_index.unwrap_or(self.statistics == StatisticsLevel::Page)
    }

    pub(super) fn dictionary_limit(&self, is_first_page: bool) -> usize {
        self.dictionary_bytes.unwrap_or(match (self.smallest_encoding, is_first_page) {
            (false, _) => 1 << 20,
            // Keep the first page small, because the trial encodes the page in every encoding.
            (true, true) => 2 << 20,
            // The dictionary has won the trial, and will be abandoned if it stops saving space.
            (true, false) => 16 << 20,
        })
    }

    /// Returns the encodings that [`Self::smallest_encoding`] chooses among.
    pub(super) fn candidates(&self, column: &ColumnDescriptor) -> Vec<Encoding> {
        use Encoding::*;
        let common: &[Encoding] = match (column.physical_type(), column.data_type()) {
            // Polars reads these two types only as PLAIN.
            (PhysicalType::FixedLenByteArray(_), _) => &[Plain],
            (PhysicalType::ByteArray, DataType::Decimal { .. }) => &[Plain],
            // pyarrow cannot build a dictionary from delta-encoded strings.
            (PhysicalType::ByteArray, _) if self.dictionary_key_bits.is_some() => &[Plain],
            _ => &[
                Plain,
                Rle,
                DeltaBinaryPacked,
                DeltaLengthByteArray,
                DeltaByteArray,
                ByteStreamSplit,
            ],
        };
        let chosen = Some(self.encoding).filter(|chosen| !common.contains(chosen));
        let all = common.iter().copied().chain(chosen);
        all.filter(|encoding| encoding.can_write(column.physical_type())).collect()
    }

    pub(super) fn check(&self, column: &ColumnDescriptor) -> Result<()> {
        let storage = column.physical_type();
        if let Some((least, most)) = self.content_sizes {
            let has_room = most.saturating_sub(least) >= 32;
            ensure!(has_room, Misuse, "{least} to {most} bytes leaves content too little say");
            ensure!(
                (1..64).contains(&self.content_hit_bits()),
                Misuse,
                "the level {} is out of range for pages of {least} to {most} bytes",
                self.content_level
            );
        }
        if let Some(entries) = &self.categories {
            ensure!(
                entries.data_type() == column.data_type() && entries.validity().is_none(),
                Misuse,
                "the categories have to be {}, and none of them null",
                column.data_type()
            );
        }
        ensure!(
            self.encoding.can_write(storage),
            Misuse,
            "{} is not an encoding for {storage} values",
            self.encoding
        );
        ensure!(
            self.page_rows > 0 && self.page_bytes > 0,
            Misuse,
            "a page needs room for a row and a byte"
        );
        ensure!(self.bound_bytes != Some(0), Misuse, "a bound needs room for a byte");
        let rate = self.bloom_filter.unwrap_or(0.5);
        ensure!(
            rate > 0.0 && rate < 1.0,
            Misuse,
            "a false-positive rate must be between 0 and 1, not {rate}"
        );
        if self.codec.is_some() {
            ensure!(self.compression_level.is_none(), Misuse, "a codec of your own takes no level");
            return Ok(());
        }
        // Compress an empty input: only the codec can tell if the level is valid and the codec is
        // in this build.
        compress(self.compression, self.compression_level, &[], &mut Vec::new())
            .map_err(|error| Error::new(ErrorKind::Misuse, error))
    }
}
