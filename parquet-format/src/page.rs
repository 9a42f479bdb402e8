//! Page headers.

enums! {
    /// How values or levels are laid out in a page.
    enum Encoding {
        0: PLAIN, 2: PLAIN_DICTIONARY, 3: RLE, 4: BIT_PACKED, 5: DELTA_BINARY_PACKED,
        6: DELTA_LENGTH_BYTE_ARRAY, 7: DELTA_BYTE_ARRAY, 8: RLE_DICTIONARY, 9: BYTE_STREAM_SPLIT,
        10: ALP,
    }

    /// What a page holds.
    enum PageType { 0: DATA_PAGE, 1: INDEX_PAGE, 2: DICTIONARY_PAGE, 3: DATA_PAGE_V2, }
}

structs! {
    /// Bounds and counts of a page or chunk. `min` and `max` are the old, signed pair.
    struct Statistics {
        1: optional max: Vec<u8>,
        2: optional min: Vec<u8>,
        3: optional null_count: i64,
        4: optional distinct_count: i64,
        5: optional max_value: Vec<u8>,
        6: optional min_value: Vec<u8>,
        7: optional is_max_value_exact: bool,
        8: optional is_min_value_exact: bool,
        9: optional nan_count: i64,
    }

    /// Describes a page whose levels are compressed with its values.
    struct DataPageHeader {
        1: required num_values: i32,
        2: required encoding: Encoding,
        3: required definition_level_encoding: Encoding,
        4: required repetition_level_encoding: Encoding,
        5: optional statistics: Box<Statistics>,
    }

    /// Describes a chunk's dictionary.
    struct DictionaryPageHeader {
        1: required num_values: i32,
        2: required encoding: Encoding,
        3: optional is_sorted: bool,
    }

    /// Describes a page whose levels stay uncompressed. An absent `is_compressed` means true.
    struct DataPageHeaderV2 {
        1: required num_values: i32,
        2: required num_nulls: i32,
        3: required num_rows: i32,
        4: required encoding: Encoding,
        5: required definition_levels_byte_length: i32,
        6: required repetition_levels_byte_length: i32,
        7: optional is_compressed: bool,
        8: optional statistics: Box<Statistics>,
    }

    /// Stands before each page. Its sizes leave the header itself out.
    struct PageHeader {
        1: required page_type: PageType,
        2: required uncompressed_page_size: i32,
        3: required compressed_page_size: i32,
        4: optional crc: i32,
        5: optional data_page_header: DataPageHeader,
        6: optional index_page_header: crate::schema::Empty,
        7: optional dictionary_page_header: DictionaryPageHeader,
        8: optional data_page_header_v2: DataPageHeaderV2,
    }
}
