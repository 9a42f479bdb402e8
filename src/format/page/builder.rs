//! [`PageBuilder`], which makes a page from a body that was encoded elsewhere.

use super::CompressedPage;
use super::header::{PageKind, draft_header, to_i32};
use crate::base::error::Result;
use crate::base::types::Bytes;
use crate::format::compression::{Compression, compress};
use crate::format::encoding::Encoding;
use crate::model::schema::ColumnDescriptor;

/// Describes a page of your own making, and then takes its body. The page gets a checksum. The body
/// is not decoded, so it is up to you that it matches the description.
#[derive(Debug, Clone)]
#[must_use]
pub struct PageBuilder<'a> {
    column: &'a ColumnDescriptor,
    kind: PageKind,
    encoding: Encoding,
    num_values: usize,
    num_rows: usize,
    num_nulls: usize,
    /// The repetition levels and the definition levels of a V2 page.
    levels: [&'a [u8]; 2],
}

impl<'a> PageBuilder<'a> {
    /// Starts a dictionary page, whose body is `entries` PLAIN values.
    pub fn dictionary(column: &'a ColumnDescriptor, entries: usize) -> Self {
        Self { kind: PageKind::Dictionary, ..Self::data(column, Encoding::Plain, entries) }
    }

    /// Starts a V1 data page. `num_values` includes nulls and empty lists. The body is the RLE
    /// repetition levels and definition levels, each after a four-byte length, and then the values.
    pub fn data(column: &'a ColumnDescriptor, encoding: Encoding, num_values: usize) -> Self {
        let kind = PageKind::DataV1;
        Self { column, kind, encoding, num_values, num_rows: 0, num_nulls: 0, levels: [&[]; 2] }
    }

    /// Makes the data page a V2 page, whose body is only the values. The levels are RLE with no
    /// length before them, and empty where the leaf has none.
    pub fn v2(
        self,
        num_rows: usize,
        num_nulls: usize,
        repetition_levels: &'a [u8],
        definition_levels: &'a [u8],
    ) -> Self {
        let levels = [repetition_levels, definition_levels];
        Self { kind: PageKind::DataV2, num_rows, num_nulls, levels, ..self }
    }

    /// Compresses `body`, and returns the page.
    ///
    /// # Errors
    ///
    /// As [`Self::already_compressed`] and [`compress`].
    pub fn compress(self, compression: Compression, body: &[u8]) -> Result<CompressedPage> {
        let mut data = Vec::new();
        compress(compression, None, body, &mut data)?;
        self.already_compressed(compression, data.into(), body.len())
    }

    /// Returns the page whose body of `size` bytes has been compressed to `data`.
    ///
    /// # Errors
    ///
    /// `Misuse` if the sizes, or the counts of a V2 page, contradict one another, and `Limit` if the page is too
    /// large for the format.
    pub fn already_compressed(
        self,
        compression: Compression,
        mut data: Bytes,
        mut size: usize,
    ) -> Result<CompressedPage> {
        let Self { column, num_values, num_rows, num_nulls, .. } = self;
        let len = data.len();
        let is_possible = compression != Compression::Uncompressed || len == size;
        ensure!(is_possible, Misuse, "{len} uncompressed bytes are not a body of {size}");
        let mut header = draft_header(self.kind, self.encoding, num_values)?;
        if let Some(v2) = &mut header.data_page_header_v2 {
            let is_in_list = column.max_repetition_level() > 0;
            ensure!(
                num_nulls <= num_values
                    && (num_rows == num_values || is_in_list && num_rows < num_values),
                Misuse,
                "{num_values} values cannot be {num_rows} rows with {num_nulls} nulls"
            );
            let [repetition, definition] = self.levels;
            v2.num_rows = to_i32(num_rows)?;
            v2.num_nulls = to_i32(num_nulls)?;
            v2.repetition_levels_byte_length = to_i32(repetition.len())?;
            v2.definition_levels_byte_length = to_i32(definition.len())?;
            v2.is_compressed = Some(compression != Compression::Uncompressed);
            size = size.saturating_add(repetition.len() + definition.len());
            data = [repetition, definition, &data].concat().into();
        }
        CompressedPage::assemble(column, header, size, compression, data, true)
    }
}

impl CompressedPage {
    /// Compresses a page that was encoded elsewhere: a dictionary page or a V1 data page. The
    /// `body` of a data page is the RLE repetition and definition levels, each after a four-byte
    /// length, and then the values.
    ///
    /// # Errors
    ///
    /// `Misuse` for a V2 page, `Limit` if the page is too large for the format, and the errors of
    /// [`compress`].
    pub fn new(
        column: &ColumnDescriptor,
        kind: PageKind,
        encoding: Encoding,
        num_values: usize,
        compression: Compression,
        body: &[u8],
    ) -> Result<Self> {
        ensure!(kind != PageKind::DataV2, Misuse, "V2 pages come from a PageBuilder");
        let builder = PageBuilder { kind, ..PageBuilder::data(column, encoding, num_values) };
        builder.compress(compression, body)
    }
}
