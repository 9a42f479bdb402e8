use crate::base::error::{Error, ErrorKind, Result};
use crate::base::types::PhysicalType;
use crate::format::compression::{Compression, compress};
use crate::format::encoding::Encoding;
use crate::model::column::Column;
use crate::model::schema::{ColumnDescriptor, DataType};

/// The layout of data pages.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PageVersion {
    /// Levels and values compressed together, which every reader knows.
    #[default]
    V1,
    /// Levels left uncompressed.
    V2,
}

/// How finely statistics are kept.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum StatisticsLevel {
    /// Not at all.
    None,
    /// For each chunk, with no column index.
    Chunk,
    /// For each chunk, and for each page in a column index and an offset index.
    #[default]
    Page,
}

/// How one leaf is encoded. Every reader can read the defaults.
#[derive(Debug, Clone, PartialEq)]
#[must_use]
pub struct ColumnOptions {
    pub(super) compression: Compression,
    pub(super) compression_level: Option<i32>,
    pub(crate) encoding: Encoding,
    pub(super) dictionary: bool,
    dictionary_bytes: Option<usize>,
    pub(super) smallest_encoding: bool,
    pub(super) page_version: PageVersion,
    pub(super) page_bytes: usize,
    pub(super) page_rows: usize,
    /// The least and the most bytes in a page that its content ends.
    pub(super) content_sizes: Option<(usize, usize)>,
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
            encoding: Encoding::Plain,
            dictionary: true,
            dictionary_bytes: None,
            smallest_encoding: false,
            page_version: PageVersion::default(),
            page_bytes: 1 << 20,
            page_rows: 20_000,
            content_sizes: None,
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
    /// The codec, at its default level. Default: zstd, or none without that Cargo feature.
    pub fn compression(self, compression: Compression) -> Self {
        Self { compression, compression_level: None, ..self }
    }

    /// The level of the codec that was last chosen.
    pub fn compression_level(self, level: i32) -> Self {
        Self { compression_level: Some(level), ..self }
    }

    /// The encoding of values that are not in a dictionary. Default: PLAIN. Few readers know ALP.
    pub fn encoding(self, encoding: Encoding) -> Self {
        Self { encoding, ..self }
    }

    /// Whether a chunk starts with a dictionary, for as long as that pays. Default: it does.
    pub fn dictionary(self, dictionary: bool) -> Self {
        Self { dictionary, ..self }
    }

    /// Whether the order of a dictionary's entries means something, as in `low < middle < high`. A
    /// column that comes as a dictionary then keeps its entries in order, the unused ones too,
    /// whatever the other options say. One whose order cannot continue the last starts a new row
    /// group. Default: it does not.
    pub fn ordered_dictionary(self, ordered_dictionary: bool) -> Self {
        Self { ordered_dictionary, ..self }
    }

    /// Says that readers will make a dictionary of this leaf, with keys of `key_bits` bits besides any
    /// sign. The writer then avoids encodings that they cannot do that from, and tells
    /// [`FooterDraft::outgrew_keys`](crate::write::FooterDraft::outgrew_keys) if the keys are too narrow.
    pub fn read_as_dictionary(self, key_bits: u32) -> Self {
        Self { dictionary_key_bits: Some(key_bits), ..self }
    }

    /// Starts every chunk's dictionary with `entries`, used or not, and keeps them in that order.
    /// They need the leaf's type, and cannot be null. Other values follow as they come.
    pub fn categories(self, entries: Column) -> Self {
        Self { ordered_dictionary: true, categories: Some(entries), ..self }
    }

    /// The size at which a dictionary stops growing. Default: 1 MiB, or up to 16 MiB under
    /// [`Self::smallest_encoding`] for as long as it pays.
    pub fn dictionary_bytes(self, bytes: usize) -> Self {
        Self { dictionary_bytes: Some(bytes), ..self }
    }

    /// Whether each chunk tries every encoding on its first page, and keeps the smallest. That waits
    /// for as long as there are only a few different values. One that Polars, DuckDB or pyarrow cannot read takes part
    /// only if it is the chosen [`Self::encoding`]. Default: it does not.
    pub fn smallest_encoding(self, smallest_encoding: bool) -> Self {
        Self { smallest_encoding, ..self }
    }

    /// The layout of data pages. Default: V1.
    pub fn page_version(self, page_version: PageVersion) -> Self {
        Self { page_version, ..self }
    }

    /// The size, before compression, at which a page ends with its current row. Default: 1 MiB.
    pub fn page_bytes(self, bytes: usize) -> Self {
        Self { page_bytes: bytes, ..self }
    }

    /// The most rows in a page. Default: 20,000.
    pub fn page_rows(self, rows: usize) -> Self {
        Self { page_rows: rows, ..self }
    }

    /// Whether pages carry a checksum. Default: they do.
    pub fn checksums(self, checksums: bool) -> Self {
        Self { checksums, ..self }
    }

    /// How finely statistics are kept. Default: for each page.
    pub fn statistics(self, statistics: StatisticsLevel) -> Self {
        Self { statistics, ..self }
    }

    /// Whether each chunk has an offset index, which lets readers go straight to a row's page. A
    /// column index needs one, so without it statistics are kept only for the chunk. Default: it has
    /// one under [`StatisticsLevel::Page`].
    pub fn offset_index(self, offset_index: bool) -> Self {
        Self { offset_index: Some(offset_index), ..self }
    }

    /// The length to which the bounds of strings and bytes are cut, or `None` to keep them whole. A
    /// bound that is cut is still a bound, and is marked as inexact. One that cannot be, such as a
    /// JSON document, is left out if it is longer than both this and 1 KiB. Default: 64 bytes.
    pub fn bound_bytes(self, bytes: Option<usize>) -> Self {
        Self { bound_bytes: bytes, ..self }
    }

    /// Lays the leaf out for fetching single rows: pages and a dictionary of at most 8 KiB before
    /// compression, an offset index, and bounds of 16 bytes. Later calls can change any of them.
    ///
    /// A row then costs a few kilobytes of each column. The file grows by about a fifth, since its pages
    /// compress less well and large dictionaries are given up, and a whole scan takes about twice as long.
    pub fn random_access(self) -> Self {
        self.page_bytes(8 << 10).dictionary_bytes(8 << 10).offset_index(true).bound_bytes(Some(16))
    }

    /// Ends pages where their content says so, so that an insertion, a deletion or an edit changes
    /// only the pages near it, and a deduplicating store keeps the rest. Pages hold 256 KiB to 1 MiB
    /// of levels and values, before encoding.
    ///
    /// It also switches the dictionary off, since one new entry would change every later key, and
    /// lifts [`Self::page_rows`] and [`Self::page_bytes`]. Later calls can change those again.
    #[cfg(feature = "content_defined")]
    pub fn content_defined(self) -> Self {
        self.content_defined_between(256 << 10, 1 << 20)
    }

    /// As [`Self::content_defined`], for pages of other sizes. `most_bytes` has to be at least 32
    /// above `least_bytes`.
    #[cfg(feature = "content_defined")]
    pub fn content_defined_between(self, least_bytes: usize, most_bytes: usize) -> Self {
        // Only rows that have no bytes at all, such as empty strings, can reach this.
        let rows = most_bytes.saturating_mul(2).min(i32::MAX as usize);
        let options = Self { content_sizes: Some((least_bytes, most_bytes)), ..self };
        options.dictionary(false).page_rows(rows).page_bytes(i32::MAX as usize / 2)
    }

    /// Whether the bounds of floats follow IEEE 754's total order, which few readers know.
    /// Default: they do not.
    pub fn total_order(self, total_order: bool) -> Self {
        Self { total_order, ..self }
    }

    /// Gives each chunk a bloom filter, sized from its distinct values to keep this rate.
    #[cfg(feature = "bloom_filter")]
    pub fn bloom_filter(self, false_positive_rate: f64) -> Self {
        Self { bloom_filter: Some(false_positive_rate), ..self }
    }

    /// Writes no bloom filter, not even where a rewrite's input has one.
    pub fn no_bloom_filter(self) -> Self {
        Self { bloom_filter: None, declines_bloom_filter: true, ..self }
    }

    /// As [`Self::bloom_filter`], unless that or [`Self::no_bloom_filter`] has been called.
    #[cfg(feature = "bloom_filter")]
    pub fn default_bloom_filter(self, false_positive_rate: f64) -> Self {
        if self.bloom_filter.is_some() || self.declines_bloom_filter {
            return self;
        }
        self.bloom_filter(false_positive_rate)
    }

    /// Whether a decimal with more digits than its precision is refused. Other readers fail on one,
    /// or change it. Default: it is.
    pub fn check_precision(self, checks_precision: bool) -> Self {
        Self { checks_precision, ..self }
    }

    pub(crate) fn is_content_defined(&self) -> bool {
        self.content_sizes.is_some()
    }

    pub(super) fn has_offset_index(&self) -> bool {
        self.offset_index.unwrap_or(self.statistics == StatisticsLevel::Page)
    }

    pub(super) fn dictionary_limit(&self, is_first_page: bool) -> usize {
        self.dictionary_bytes.unwrap_or(match (self.smallest_encoding, is_first_page) {
            (false, _) => 1 << 20,
            // All that the first page holds is tried in every encoding.
            (true, true) => 2 << 20,
            // It has won its trial, and is given up if it stops paying.
            (true, false) => 16 << 20,
        })
    }

    /// The encodings among which [`Self::smallest_encoding`] chooses.
    pub(super) fn candidates(&self, column: &ColumnDescriptor) -> Vec<Encoding> {
        use Encoding::*;
        let common: &[Encoding] = match (column.physical_type(), column.data_type()) {
            // Polars reads these only as PLAIN.
            (PhysicalType::FixedLenByteArray(_), _) => &[Plain],
            (PhysicalType::ByteArray, DataType::Decimal { .. }) => &[Plain],
            // pyarrow builds no dictionary from delta-encoded strings.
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
        // Only the codec knows its levels, and whether this build has it.
        compress(self.compression, self.compression_level, &[], &mut Vec::new())
            .map_err(|error| Error::new(ErrorKind::Misuse, error))
    }
}
