//! The footer: row groups, chunks and encryption.

use crate::page::{Encoding, PageType, Statistics};
use crate::schema::{Empty, SchemaElement, Type};

enums! {
    /// How a chunk's pages are compressed.
    enum CompressionCodec {
        0: UNCOMPRESSED, 1: SNAPPY, 2: GZIP, 3: LZO, 4: BROTLI, 5: LZ4, 6: ZSTD, 7: LZ4_RAW,
    }
}

unions! {
    /// The order in which a leaf's bounds were chosen.
    union ColumnOrder { 1: TypeOrder(Empty), 2: Ieee754TotalOrder(Empty), 3: Int96TimestampOrder(Empty), }

    /// Which key encrypts a chunk.
    union ColumnCryptoMetaData { 1: FooterKey(Empty), 2: ColumnKey(EncryptionWithColumnKey), }

    /// The cipher of an encrypted file.
    union EncryptionAlgorithm { 1: AesGcmV1(AesParameters), 2: AesGcmCtrV1(AesParameters), }
}

structs! {
    /// An application's own entry. Writers put any bytes here, so neither part is a `String`.
    struct KeyValue {
        1: required key: Vec<u8>,
        2: optional value: Vec<u8>,
    }

    /// One key of a row group's sort order.
    struct SortingColumn {
        1: required column_idx: i32,
        2: required descending: bool,
        3: required nulls_first: bool,
    }

    /// How many pages of a type use an encoding.
    struct PageEncodingStats {
        1: required page_type: PageType,
        2: required encoding: Encoding,
        3: required count: i32,
    }

    /// What a reader needs to size its buffers.
    struct SizeStatistics {
        1: optional unencoded_byte_array_data_bytes: i64,
        2: optional repetition_level_histogram: Vec<i64>,
        3: optional definition_level_histogram: Vec<i64>,
    }

    /// The extent of a chunk's shapes.
    struct BoundingBox {
        1: required xmin: f64,
        2: required xmax: f64,
        3: required ymin: f64,
        4: required ymax: f64,
        5: optional zmin: f64,
        6: optional zmax: f64,
        7: optional mmin: f64,
        8: optional mmax: f64,
    }

    /// The extent and kinds of a chunk's shapes.
    struct GeospatialStatistics {
        1: optional bbox: BoundingBox,
        2: optional geospatial_types: Vec<i32>,
    }

    /// Where a chunk's pages lie and what they hold.
    struct ColumnMetaData {
        1: required physical_type: Type,
        2: required encodings: Vec<Encoding>,
        3: defaulted path_in_schema: Vec<String>,
        4: required codec: CompressionCodec,
        5: required num_values: i64,
        6: required total_uncompressed_size: i64,
        7: required total_compressed_size: i64,
        8: optional key_value_metadata: Vec<KeyValue>,
        9: required data_page_offset: i64,
        10: optional index_page_offset: i64,
        11: optional dictionary_page_offset: i64,
        12: optional statistics: Statistics,
        13: optional encoding_stats: Vec<PageEncodingStats>,
        14: optional bloom_filter_offset: i64,
        15: optional bloom_filter_length: i32,
        16: optional size_statistics: SizeStatistics,
        17: optional geospatial_statistics: GeospatialStatistics,
    }

    /// Names the key of a chunk that has its own.
    struct EncryptionWithColumnKey {
        1: required path_in_schema: Vec<String>,
        2: optional key_metadata: Vec<u8>,
    }

    /// One leaf within one row group.
    struct ColumnChunk {
        1: optional file_path: String,
        2: defaulted file_offset: i64,
        3: optional meta_data: ColumnMetaData,
        4: optional offset_index_offset: i64,
        5: optional offset_index_length: i32,
        6: optional column_index_offset: i64,
        7: optional column_index_length: i32,
        8: optional crypto_metadata: ColumnCryptoMetaData,
        9: optional encrypted_column_metadata: Vec<u8>,
    }

    /// A run of rows, with a chunk for each leaf. See [`FileMetaData`] for `C`.
    struct RowGroup<C = ColumnChunk> {
        1: required columns: Vec<C>,
        2: required total_byte_size: i64,
        3: required num_rows: i64,
        4: optional sorting_columns: Vec<SortingColumn>,
        5: optional file_offset: i64,
        6: optional total_compressed_size: i64,
        7: optional ordinal: i16,
    }

    /// The parameters that both ciphers share.
    struct AesParameters {
        1: optional aad_prefix: Vec<u8>,
        2: optional aad_file_unique: Vec<u8>,
        3: optional supply_aad_prefix: bool,
    }

    /// The footer. With [`Span`](crate::Span) for `C`, chunks are located and not decoded.
    struct FileMetaData<C = ColumnChunk> {
        1: required version: i32,
        2: required schema: Vec<SchemaElement>,
        3: required num_rows: i64,
        4: required row_groups: Vec<RowGroup<C>>,
        5: optional key_value_metadata: Vec<KeyValue>,
        6: optional created_by: Vec<u8>,
        7: optional column_orders: Vec<ColumnOrder>,
        8: optional encryption_algorithm: EncryptionAlgorithm,
        9: optional footer_signing_key_metadata: Vec<u8>,
    }

    /// Stands before an encrypted footer.
    struct FileCryptoMetaData {
        1: required encryption_algorithm: EncryptionAlgorithm,
        2: optional key_metadata: Vec<u8>,
    }
}

structs! {
    /// What it takes to find a [`ColumnChunk`]'s pages and indexes. It is far cheaper to read.
    struct ColumnChunkOutline {
        1: optional file_path: String,
        3: optional meta_data: ColumnMetaDataOutline,
        4: optional offset_index_offset: i64,
        5: optional offset_index_length: i32,
        6: optional column_index_offset: i64,
        7: optional column_index_length: i32,
        8: optional crypto_metadata: ColumnCryptoMetaData,
    }

    /// The fields of [`ColumnMetaData`] that are single numbers.
    struct ColumnMetaDataOutline {
        1: required physical_type: Type,
        4: required codec: CompressionCodec,
        5: required num_values: i64,
        6: required total_uncompressed_size: i64,
        7: required total_compressed_size: i64,
        9: required data_page_offset: i64,
        11: optional dictionary_page_offset: i64,
        14: optional bloom_filter_offset: i64,
        15: optional bloom_filter_length: i32,
    }
}
