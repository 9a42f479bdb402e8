//! A file's footer and indexes as plain data.
#![allow(missing_docs, reason = "the fields are named after what they report")]

use super::groups::in_file;
use marquetry::column::{Column, Value};
use marquetry::error::{ErrorKind, Result};
use marquetry::metadata::{ColumnChunkMetaData, SortingColumn};
use marquetry::scan::ParquetFile;
use marquetry::schema::ColumnDescriptor;
use marquetry::statistics::Statistics;

macro_rules! reports {
    ($($report:item)*) => {$(
        #[derive(Debug, Clone, Default, PartialEq, Eq)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
        #[non_exhaustive]
        $report
    )*};
}

reports! {
    /// What [`inspect`] found.
    pub struct Report {
        pub size: u64,
        pub num_rows: u64,
        pub created_by: Option<String>,
        /// In the `message { … }` form.
        pub schema: String,
        pub key_values: Vec<(String, Option<String>)>,
        /// `None` if the footer's value is not a count.
        pub partition_prefix_len: Option<usize>,
        #[cfg_attr(feature = "serde", serde(default))]
        pub is_footer_encrypted: bool,
        pub row_groups: Vec<RowGroupReport>,
    }

    /// One row group of a [`Report`].
    pub struct RowGroupReport {
        pub first_row: u64,
        pub num_rows: u64,
        /// Each in the text form of a [`SortKey`](marquetry::write::SortKey).
        pub sorting_columns: Vec<String>,
        pub columns: Vec<ColumnReport>,
    }

    /// One chunk of a [`Report`].
    pub struct ColumnReport {
        pub path: String,
        pub data_type: String,
        pub physical_type: String,
        pub compression: String,
        pub encodings: Vec<String>,
        pub num_values: u64,
        pub offset: u64,
        pub compressed_size: u64,
        pub uncompressed_size: u64,
        pub bounds: BoundsReport,
        /// For geometry and geography, under the Cargo feature `geometry`.
        #[cfg_attr(feature = "serde", serde(default, skip_serializing_if = "Option::is_none"))]
        pub geometry: Option<GeometryReport>,
        #[cfg_attr(feature = "serde", serde(default))]
        pub is_encrypted: bool,
        /// Whether its key is missing. What the footer does not show without it is then empty or 0.
        #[cfg_attr(feature = "serde", serde(default))]
        pub is_locked: bool,
        pub has_bloom_filter: bool,
        pub has_column_index: bool,
        /// `None` without an offset index that can be trusted.
        pub num_pages: Option<usize>,
        /// The first and the last pages, if there are too many to list.
        pub pages: Vec<PageReport>,
    }

    /// One data page of a [`Report`].
    pub struct PageReport {
        pub ordinal: usize,
        pub offset: u64,
        pub compressed_size: u64,
        /// Numbered from the row group's first.
        pub first_row: u64,
        pub num_rows: u64,
        pub bounds: BoundsReport,
    }

    /// What can be trusted of what a chunk says of its shapes.
    pub struct GeometryReport {
        /// The least and the greatest corner of their box, each as in `(4.5 52)`.
        pub corners: Option<[String; 2]>,
        /// It is empty if they are not known.
        pub types: Vec<String>,
    }

    /// What can be trusted of a chunk's or a page's statistics. Bounds are their type's text.
    pub struct BoundsReport {
        pub min: Option<String>,
        pub max: Option<String>,
        pub null_count: Option<u64>,
        pub nan_count: Option<u64>,
    }
}

impl ColumnReport {
    /// With only what the schema says.
    fn of(column: &ColumnDescriptor) -> Self {
        Self {
            path: column.path().to_string(),
            data_type: column.data_type().to_string(),
            physical_type: column.physical_type().to_string(),
            ..Self::default()
        }
    }
}

impl GeometryReport {
    fn of(chunk: &ColumnChunkMetaData) -> Option<Self> {
        let statistics = marquetry::geometry::GeometryStatistics::of_chunk(chunk);
        let corners = statistics.bounding_box().map(|bounds| bounds.corners());
        let types = Vec::from_iter(statistics.types().iter().map(ToString::to_string));
        Some(Self { corners, types }).filter(|report| *report != Self::default())
    }
}

impl BoundsReport {
    fn new(statistics: &Statistics, entry: usize) -> Self {
        let text =
            |bounds: &Column| bounds.is_valid(entry).then(|| bounds.value(entry).to_string());
        let count = |counts: &Column| {
            if let Value::UInt(count) = counts.value(entry) { Some(count) } else { None }
        };
        Self {
            min: text(statistics.min_value()),
            max: text(statistics.max_value()),
            null_count: count(statistics.null_count()),
            nan_count: count(statistics.nan_count()),
        }
    }
}

/// Reports on a file without reading its pages: it parses every chunk's metadata, and reads every
/// page index. `most_pages` shortens each chunk's list of pages.
///
/// # Errors
///
/// `Corrupt` if a chunk's metadata cannot be parsed, and `Io` if an index cannot be read. One that
/// is damaged is reported as absent, but an encrypted one is `Authentication`.
pub fn inspect(file: &ParquetFile, most_pages: Option<usize>) -> Result<Report> {
    let metadata = file.metadata();
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    let describe = |key: &SortingColumn| {
        let path = file.schema().columns()[key.column].path();
        let direction = if key.descending { "DESC" } else { "ASC" };
        let nulls = if key.nulls_first { "FIRST" } else { "LAST" };
        format!("{path} {direction} NULLS {nulls}")
    };
    let row_groups = metadata.row_groups().map(|group| {
        let report_on = |column: &ColumnDescriptor| match group.column(column.index()) {
            Err(error) if error.kind() == ErrorKind::MissingKey => {
                Ok(ColumnReport { is_encrypted: true, is_locked: true, ..ColumnReport::of(column) })
            }
            chunk => column_report(file, &chunk?, most_pages.unwrap_or(usize::MAX)),
        };
        Ok(RowGroupReport {
            first_row: group.first_row(),
            num_rows: group.num_rows(),
            sorting_columns: group.sorting_columns().iter().map(describe).collect(),
            columns: file.schema().columns().iter().map(report_on).collect::<Result<_>>()?,
        })
    });
    Ok(Report {
        size: file.size(),
        num_rows: metadata.num_rows(),
        created_by: metadata.created_by().map(Into::into),
        schema: file.schema().to_string(),
        key_values: metadata
            .key_values()
            .iter()
            .map(|entry| (text(entry.key()), entry.value().map(text)))
            .collect(),
        partition_prefix_len: metadata.partition_prefix_len().ok(),
        is_footer_encrypted: metadata.is_footer_encrypted(),
        row_groups: row_groups.collect::<Result<_>>().map_err(|error| in_file(file, error))?,
    })
}

/// Sets a damaged index aside, but not one that could not be read or was tampered with.
fn if_sound<T>(loaded: Result<Option<T>>) -> Result<Option<T>> {
    match loaded {
        Err(error) if !matches!(error.kind(), ErrorKind::Io | ErrorKind::Authentication) => {
            Ok(None)
        }
        other => other,
    }
}

fn column_report(
    file: &ParquetFile,
    chunk: &ColumnChunkMetaData,
    most_pages: usize,
) -> Result<ColumnReport> {
    let offsets = if_sound(file.offset_index(chunk))?;
    let statistics = if_sound(file.column_index(chunk))?
        .filter(|index| offsets.as_ref().is_none_or(|offsets| index.matches(offsets)))
        .map(|index| index.statistics());
    let pages = offsets.as_ref().map_or(&[][..], |index| index.pages());
    let is_listed = |ordinal: usize| {
        ordinal < most_pages.div_ceil(2) || pages.len() - ordinal <= most_pages / 2
    };
    let listed = pages.iter().enumerate().filter(|&(ordinal, _)| is_listed(ordinal));
    let listed = listed.map(|(ordinal, page)| PageReport {
        ordinal,
        offset: page.byte_range().start,
        compressed_size: page.byte_range().end - page.byte_range().start,
        first_row: page.rows().start,
        num_rows: page.rows().end - page.rows().start,
        bounds: match &statistics {
            Some(statistics) => BoundsReport::new(statistics, ordinal),
            None => BoundsReport::default(),
        },
    });
    Ok(ColumnReport {
        compression: chunk.compression().to_string(),
        encodings: chunk.encodings().map(|encoding| encoding.to_string()).collect(),
        num_values: chunk.num_values(),
        offset: chunk.byte_range().start,
        compressed_size: chunk.compressed_size(),
        uncompressed_size: chunk.uncompressed_size(),
        bounds: BoundsReport::new(&Statistics::of_chunk(chunk)?, 0),
        geometry: GeometryReport::of(chunk),
        is_encrypted: chunk.is_encrypted(),
        is_locked: chunk.is_locked(),
        has_bloom_filter: chunk.bloom_filter_range().is_some(),
        has_column_index: statistics.is_some(),
        num_pages: offsets.as_ref().map(|index| index.pages().len()),
        pages: listed.collect(),
        ..ColumnReport::of(chunk.descriptor())
    })
}
