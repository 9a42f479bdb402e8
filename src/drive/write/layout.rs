//! The writer's IO layer. Appends chunks, then the page indexes and the footer, and never seeks.

use std::collections::{BTreeMap, VecDeque};
use std::io::Write;
use std::sync::{Arc, Mutex};

use marquetry_format::{self as format, Empty};

use super::spill::SpilledBody;
use crate::base::error::{Error, Result};
use crate::base::limits::Limits;
use crate::base::locks::lock;
use crate::base::types::Bytes;
use crate::cpu::serialize::EncodedChunk;
use crate::format::encoding::Encoding;
use crate::format::encryption::{ChunkCipher, Encryptor};
use crate::format::metadata::{FileMetaData, KeyValue, Leniency, SortingColumn};
use crate::format::modules::Module;
use crate::format::page::{CompressedPage, PageKind, to_i32};
use crate::format::thrift::write_thrift;
use crate::io::read::{ENCRYPTED_MAGIC, MAGIC};
use crate::model::schema::Schema;

/// The default `created_by`. Other readers trust statistics only if the name has this form.
pub(super) const CREATED_BY: &str =
    concat!("marquetry version ", env!("CARGO_PKG_VERSION"), " (build release)");

/// The sink, and the metadata of everything that has been written to the sink.
pub(super) struct FileLayout<W: ?Sized> {
    pub(super) offset: u64,
    /// The first failure. The sink's contents are unknown after a failure, so nothing more is
    /// written.
    pub(super) failure: Option<Error>,
    pub(super) encryptor: Option<Encryptor>,
    pub(super) row_groups: Vec<format::RowGroup>,
    /// The metadata and the bloom filter of each chunk so far of the row group being written.
    chunks: Vec<(format::ColumnChunk, Option<Bytes>)>,
    /// For each leaf, the bodies that the open row group's first pages have given up.
    pub(super) spilled: BTreeMap<usize, VecDeque<SpilledBody>>,
    /// If set, spilled bodies are listed here with their offsets, and left out of the sink. The
    /// async writer's sink is a buffer, which must not take in a whole row group.
    pub(super) deferred: Option<Vec<(u64, SpilledBody)>>,
    /// The serialized page indexes, buffered until the file is finished. Until then, a chunk's
    /// index offsets are relative to the start of these buffers.
    column_indexes: Vec<u8>,
    offset_indexes: Vec<u8>,
    /// The footer size of the row groups measured so far, so that each is serialized only once.
    counted: Mutex<Counted>,
    pub(super) sink: W,
}

#[derive(Default)]
struct Counted {
    row_groups: usize,
    bytes: usize,
}

impl<W: Write> FileLayout<W> {
    pub(super) fn new(sink: W, encryptor: Option<Encryptor>) -> Self {
        Self {
            sink,
            offset: 0,
            failure: None,
            encryptor,
            row_groups: Vec::new(),
            chunks: Vec::new(),
            spilled: BTreeMap::new(),
            deferred: None,
            column_indexes: Vec::new(),
            offset_indexes: Vec::new(),
            counted: Mutex::default(),
        }
    }

    /// Erases the sink's type, so that the writing code is compiled once rather than for each type.
    pub(super) fn for_writing(&mut self) -> &mut FileLayout<dyn Write + '_> {
        self
    }
}

impl<W: ?Sized> FileLayout<W> {
    pub(super) fn check_intact(&self) -> Result<()> {
        match self.failure.clone() {
            Some(error) => Err(error.context("the file is incomplete after an earlier failure")),
            None => Ok(()),
        }
    }

    pub(super) fn memory_size(&self) -> usize {
        let chunks =
            self.row_groups.len() * self.row_groups.first().map_or(0, |group| group.columns.len());
        self.column_indexes.len()
            + self.offset_indexes.len()
            + chunks * size_of::<format::ColumnChunk>()
            + self.chunks.iter().flat_map(|(_, filter)| filter).map(Bytes::len).sum::<usize>()
    }

    /// Returns the size of the finished row groups, including their page indexes and footer
    /// entries.
    pub(super) fn size_of_row_groups(&self) -> Result<u64> {
        let mut counted = lock(&self.counted);
        let mut bytes = Vec::new();
        for group in &self.row_groups[counted.row_groups..] {
            write_thrift(group, &mut bytes)?;
        }
        *counted =
            Counted { row_groups: self.row_groups.len(), bytes: counted.bytes + bytes.len() };
        let held = self.column_indexes.len() + self.offset_indexes.len() + counted.bytes;
        Ok(self.offset.saturating_sub(MAGIC.len() as u64) + held as u64)
    }

    /// Returns roughly how many bytes encryption adds to `chunks`.
    pub(super) fn added_by_encryption(&self, chunks: &[EncodedChunk]) -> u64 {
        let Some(encryptor) = &self.encryptor else { return 0 };
        let leaves = chunks.iter().enumerate();
        leaves.map(|(leaf, chunk)| encryptor.added_bytes(leaf, chunk.pages.len()) as u64).sum()
    }

    /// Returns the cipher for the chunk of `leaf` in the next row group, if that leaf is encrypted.
    pub(super) fn next_cipher(&self, leaf: usize) -> Option<Arc<ChunkCipher>> {
        self.encryptor.as_ref()?.chunk_cipher(self.row_groups.len(), leaf)
    }
}

impl FileLayout<dyn Write + '_> {
    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.sink
            .write_all(bytes)
            .map_err(|error| Error::from(error).context("cannot write").at(self.offset))?;
        self.offset += bytes.len() as u64;
        Ok(())
    }

    fn magic(&self) -> &'static [u8; 4] {
        match &self.encryptor {
            Some(encryptor) if !encryptor.has_plaintext_footer() => ENCRYPTED_MAGIC,
            _ => MAGIC,
        }
    }

    /// Writes the leading magic bytes, unless the file has been started.
    pub(super) fn start(&mut self) -> Result<()> {
        self.check_intact()?;
        if self.offset == 0 { self.append(self.magic()) } else { Ok(()) }
    }

    /// Writes a row group. The caller must already have encrypted the page bodies and bloom filters
    /// of any encrypted `chunks`.
    pub(super) fn append_row_group(
        &mut self,
        schema: &Schema,
        rows: u64,
        chunks: Vec<EncodedChunk>,
        order: &[SortingColumn],
    ) -> Result<()> {
        let written = chunks.into_iter().try_for_each(|chunk| self.append_chunk(chunk));
        written
            .and_then(|()| self.end_row_group(schema, rows, order))
            .inspect_err(|error| _ = self.failure.get_or_insert(error.clone()))
    }

    /// Writes the pages of the next leaf's chunk.
    pub(super) fn append_chunk(&mut self, mut chunk: EncodedChunk) -> Result<()> {
        self.start()?;
        let cipher = self.next_cipher(self.chunks.len());
        let stored = self.write_pages(&mut chunk, cipher.as_deref())?;
        self.chunks.push((stored, chunk.bloom_filter));
        Ok(())
    }

    /// Completes the row group of the chunks that have been appended.
    pub(super) fn end_row_group(
        &mut self,
        schema: &Schema,
        rows: u64,
        order: &[SortingColumn],
    ) -> Result<()> {
        self.start()?;
        let (mut columns, filters): (Vec<_>, Vec<_>) = self.chunks.drain(..).unzip();
        // Bloom filters follow the chunks, and do not count towards the row group's size.
        let all_details = columns.iter().flat_map(|column| &column.meta_data);
        let size = all_details.map(|details| details.total_compressed_size as u64).sum::<u64>();
        let start = self.offset - size;
        let mut uncompressed_size = 0;
        let all_details = columns.iter_mut().flat_map(|column| &mut column.meta_data);
        for ((details, filter), leaf) in all_details.zip(&filters).zip(schema.columns()) {
            details.path_in_schema = leaf.stored_path().names().map(str::to_owned).collect();
            uncompressed_size += details.total_uncompressed_size;
            if let Some(filter) = filter {
                details.bloom_filter_offset = Some(self.offset as i64);
                details.bloom_filter_length = Some(to_i32(filter.len())?);
                self.append(filter)?;
            }
        }
        if let Some(encryptor) = &self.encryptor {
            for (leaf, column) in columns.iter_mut().enumerate() {
                encryptor.protect(column, self.row_groups.len(), leaf)?;
            }
        }
        let stored_key = |key: &SortingColumn| format::SortingColumn {
            column_idx: key.column as i32,
            descending: key.descending,
            nulls_first: key.nulls_first,
        };
        self.row_groups.push(format::RowGroup {
            columns,
            total_byte_size: uncompressed_size,
            num_rows: rows as i64,
            sorting_columns: (!order.is_empty()).then(|| order.iter().map(stored_key).collect()),
            file_offset: Some(start as i64),
            total_compressed_size: Some(size as i64),
            ordinal: self.row_groups.len().try_into().ok(),
        });
        Ok(())
    }

    /// Writes the body of a page of the next leaf, from memory or from the spill store.
    fn append_body(&mut self, page: &CompressedPage) -> Result<()> {
        let len = page.header().compressed_size();
        if !page.data().is_empty() || len == 0 {
            return self.append(page.data());
        }
        let body = self.spilled.get_mut(&self.chunks.len()).and_then(VecDeque::pop_front);
        match (body, &mut self.deferred) {
            (Some(body), None) => return self.append(&body.read()?),
            (Some(body), Some(deferred)) => deferred.push((self.offset, body)),
            // A layout that only measures a file has no bodies to read.
            (None, _) => {}
        }
        self.offset += len as u64;
        Ok(())
    }

    /// Writes a chunk's pages, buffers the chunk's page index, and returns the chunk's metadata.
    fn write_pages(
        &mut self,
        chunk: &mut EncodedChunk,
        cipher: Option<&ChunkCipher>,
    ) -> Result<format::ColumnChunk> {
        let start = self.offset as i64;
        let mut header = Vec::new();
        let mut uncompressed_size = 0;
        let mut locations = Vec::new();
        let mut page_counts = BTreeMap::new();
        let mut encodings = Vec::with_capacity(3 * chunk.pages.len());
        for page in &chunk.pages {
            header.clear();
            let module = match page.header().kind() {
                PageKind::Dictionary => Module::DictionaryPageHeader,
                _ => Module::DataPageHeader { ordinal: locations.len() },
            };
            write_module(page.header().stored(), module, cipher, &mut header)?;
            if page.header().kind() != PageKind::Dictionary {
                let compressed_page_size = to_i32(header.len() + page.header().compressed_size())?;
                locations.push(format::PageLocation {
                    offset: self.offset as i64,
                    compressed_page_size,
                    first_row_index: 0,
                });
                encodings.extend(page.header().level_encodings());
            }
            encodings.push(page.header().encoding());
            *page_counts
                .entry((page.header().stored().page_type.0, page.header().encoding()))
                .or_insert(0) += 1;
            uncompressed_size += (header.len() + page.header().uncompressed_size()) as i64;
            self.append(&header)?;
            self.append_body(page)?;
        }
        encodings.sort_unstable();
        encodings.dedup();
        let count =
            |((page_type, encoding), count): ((i32, Encoding), i32)| format::PageEncodingStats {
                page_type: format::PageType(page_type),
                encoding: encoding.to_thrift(),
                count,
            };
        let details = format::ColumnMetaData {
            physical_type: chunk.column.physical_type().to_thrift(),
            encodings: encodings.into_iter().map(Encoding::to_thrift).collect(),
            codec: chunk.compression().to_thrift(),
            num_values: chunk.num_values() as i64,
            total_uncompressed_size: uncompressed_size,
            total_compressed_size: self.offset as i64 - start,
            key_value_metadata: chunk.key_values.take(),
            data_page_offset: locations.first().map_or(start, |page| page.offset),
            dictionary_page_offset: (locations.len() < chunk.pages.len()).then_some(start),
            statistics: chunk.statistics.take(),
            encoding_stats: Some(page_counts.into_iter().map(count).collect()),
            size_statistics: chunk.size_statistics.take(),
            geospatial_statistics: chunk.geospatial_statistics.take(),
            ..Default::default()
        };
        let mut stored = format::ColumnChunk { meta_data: Some(details), ..Default::default() };
        if let Some(first_rows) = &chunk.first_rows {
            for (page, &row) in locations.iter_mut().zip(first_rows) {
                page.first_row_index = row as i64;
            }
            let index = format::OffsetIndex {
                page_locations: locations,
                unencoded_byte_array_data_bytes: chunk.page_value_bytes.take(),
            };
            (stored.offset_index_offset, stored.offset_index_length) =
                buffer_index(&index, Module::OffsetIndex, cipher, &mut self.offset_indexes)?;
            if let Some(index) = &chunk.column_index {
                (stored.column_index_offset, stored.column_index_length) =
                    buffer_index(index, Module::ColumnIndex, cipher, &mut self.column_indexes)?;
            }
        }
        Ok(stored)
    }

    /// Writes the page indexes and the footer, and returns the parsed footer.
    pub(super) fn finish(
        &mut self,
        schema: &Schema,
        total_order: &[bool],
        created_by: Option<&str>,
        mut key_values: Vec<KeyValue>,
    ) -> Result<FileMetaData> {
        self.start()?;
        if let Some(encryptor) = &self.encryptor {
            encryptor.redact(&mut key_values, schema)?;
        }
        let bounds = self.offset as i64;
        let offsets = bounds + self.column_indexes.len() as i64;
        for chunk in self.row_groups.iter_mut().flat_map(|group| &mut group.columns) {
            chunk.column_index_offset = chunk.column_index_offset.map(|offset| bounds + offset);
            chunk.offset_index_offset = chunk.offset_index_offset.map(|offset| offsets + offset);
        }
        let column_indexes = std::mem::take(&mut self.column_indexes);
        let offset_indexes = std::mem::take(&mut self.offset_indexes);
        self.append(&column_indexes)?;
        self.append(&offset_indexes)?;
        let order = |&total: &bool| {
            if total {
                format::ColumnOrder::Ieee754TotalOrder(Empty {})
            } else {
                format::ColumnOrder::TypeOrder(Empty {})
            }
        };
        self.append_footer(
            schema,
            Some(total_order.iter().map(order).collect()),
            created_by.unwrap_or(CREATED_BY).into(),
            key_values,
        )
    }

    pub(super) fn append_footer(
        &mut self,
        schema: &Schema,
        orders: Option<Vec<format::ColumnOrder>>,
        created_by: Vec<u8>,
        key_values: Vec<KeyValue>,
    ) -> Result<FileMetaData> {
        let footer = format::FileMetaData {
            version: 1,
            schema: schema.root().to_thrift(),
            num_rows: self
                .row_groups
                .iter()
                .fold(0i64, |rows, group| rows.saturating_add(group.num_rows)),
            row_groups: std::mem::take(&mut self.row_groups),
            key_value_metadata: (!key_values.is_empty())
                .then(|| key_values.into_iter().map(|entry| entry.0).collect()),
            created_by: Some(created_by),
            column_orders: orders,
            ..Default::default()
        };
        let mut bytes = Vec::new();
        match &self.encryptor {
            Some(encryptor) => bytes = encryptor.footer_bytes(footer)?,
            None => write_thrift(&footer, &mut bytes)?,
        }
        let len = to_i32(bytes.len())?;
        // The default limits guard against untrusted files, and this footer is the caller's own.
        let lenient =
            Limits::default().footer_bytes(usize::MAX).schema_width(usize::MAX).schema_depth(255);
        let keyring = self.encryptor.as_ref().map(|encryptor| encryptor.keyring(schema));
        let metadata = FileMetaData::parse_at(
            bytes.into(),
            self.offset,
            lenient,
            Leniency::default(),
            keyring.as_ref(),
        )?;
        self.append(metadata.bytes())?;
        // Flush first, so that a file whose buffered bytes are lost never ends in valid magic
        // bytes.
        self.sink.flush()?;
        self.append(&[len.to_le_bytes(), *self.magic()].concat())?;
        self.sink.flush()?;
        Ok(metadata)
    }
}

/// Appends a Thrift structure to `out`, encrypted if there is a `cipher`.
fn write_module(
    value: &impl format::Wire,
    module: Module,
    cipher: Option<&ChunkCipher>,
    out: &mut Vec<u8>,
) -> Result<()> {
    let start = out.len();
    write_thrift(value, out)?;
    if let Some(cipher) = cipher {
        let encrypted = cipher.seal(module, &out[start..])?;
        out.truncate(start);
        out.extend_from_slice(&encrypted);
    }
    Ok(())
}

/// Appends `index` to `buffer`. Returns the offset and length in `buffer`, in the types that the
/// chunk's metadata uses.
fn buffer_index(
    index: &impl format::Wire,
    module: Module,
    cipher: Option<&ChunkCipher>,
    buffer: &mut Vec<u8>,
) -> Result<(Option<i64>, Option<i32>)> {
    let start = buffer.len();
    write_module(index, module, cipher, buffer)?;
    Ok((Some(start as i64), Some(to_i32(buffer.len() - start)?)))
}
