//! Writing, reading and tampering with files in memory.

use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use marquetry::column::Layout;
use marquetry::compression::Compression;
use marquetry::encoding::Encoding;
use marquetry::error::ErrorKind;
use marquetry::page::{CompressedPage, PageKind};
use marquetry::read::Source;
use marquetry::scan::Scan;
use marquetry::schema::Schema;
use marquetry::serialize::EncodedChunk;
use marquetry::types::Bytes;
use marquetry::write::{FileWriter, WriteOptions};
use marquetry::{Batch, Column, Limits, OpenOptions, ParquetFile, Result};
use marquetry_format as format;

use crate::model::Datum;

pub const LAYOUTS: [Layout; 3] = [Layout::Views, Layout::Offsets, Layout::Dictionary];

pub fn batch<const N: usize>(columns: [(&str, Column); N]) -> Batch {
    Batch::from_columns(columns).unwrap()
}

pub fn integers(values: impl IntoIterator<Item = i64>) -> Column {
    Vec::from_iter(values).into()
}

pub fn strings<'a>(values: impl IntoIterator<Item = &'a str>) -> Column {
    Column::from_values(values).unwrap()
}

pub fn writer(batch: &Batch, options: WriteOptions) -> FileWriter<Vec<u8>> {
    FileWriter::new(Vec::new(), &Schema::new(batch.fields().to_vec()).unwrap(), options).unwrap()
}

pub fn finish(writer: FileWriter<Vec<u8>>) -> Bytes {
    writer.finish_into_sink().unwrap().1.into()
}

pub fn write(batch: &Batch, options: WriteOptions) -> Bytes {
    let mut writer = writer(batch, options);
    writer.write(batch).unwrap();
    finish(writer)
}

pub fn open(bytes: &Bytes) -> ParquetFile {
    ParquetFile::new(bytes.clone()).unwrap()
}

pub fn open_within(bytes: Bytes, limits: Limits) -> Result<ParquetFile> {
    OpenOptions::default().limits(limits).open_source(bytes)
}

/// The same bytes and footer, with the name and the cache of `options`.
pub fn reopen(file: &ParquetFile, options: OpenOptions) -> ParquetFile {
    options.with_metadata(file.source().clone(), file.metadata().clone()).unwrap()
}

pub fn named(file: ParquetFile, name: &str) -> ParquetFile {
    reopen(&file, OpenOptions::default().name(name))
}

pub fn try_rows(scan: Scan) -> Result<Vec<Datum>> {
    Ok(scan.batches()?.collect::<Result<Vec<_>>>()?.iter().flat_map(Datum::rows).collect())
}

pub fn rows(scan: Scan) -> Vec<Datum> {
    try_rows(scan).unwrap()
}

pub fn ids(scan: Scan) -> Vec<i64> {
    let batches = scan.batches().unwrap();
    batches
        .flat_map(|batch| batch.unwrap().column("id").unwrap().values().unwrap().to_vec())
        .collect()
}

#[track_caller]
pub fn assert_fails<T>(outcome: Result<T>, kind: ErrorKind, words: &str) {
    let Err(error) = outcome else { panic!("expected an error with {words:?}") };
    assert!(
        error.kind() == kind && error.to_string().contains(words),
        "expected {kind:?} with {words:?}, got {error:?}"
    );
}

#[track_caller]
pub fn assert_verifies(file: &ParquetFile) {
    let faults = marquetry_jobs::inspect::verify(file, |_| {});
    assert!(faults.is_empty(), "{faults:?}");
}

/// A copy whose footer `change` has edited. It may also append to the bytes before the footer.
pub fn tamper(
    bytes: &Bytes,
    change: impl FnOnce(&mut format::FileMetaData, &mut Vec<u8>),
) -> Bytes {
    let range = marquetry::read::footer_range(bytes, bytes.len() as u64).unwrap();
    let (body, footer) = bytes.split_at(range.start as usize);
    let (mut body, mut footer) = (body.to_vec(), format::decode(footer).unwrap().0);
    change(&mut footer, &mut body);
    let start = body.len();
    format::encode(&footer, &mut body).unwrap();
    body.extend(((body.len() - start) as u32).to_le_bytes());
    body.extend(b"PAR1");
    body.into()
}

pub fn first_chunk(footer: &mut format::FileMetaData) -> &mut format::ColumnMetaData {
    footer.row_groups[0].columns[0].meta_data.as_mut().unwrap()
}

/// Appends a changed copy of an index, and points at that.
fn replace<T: format::Wire>(
    body: &mut Vec<u8>,
    offset: &mut Option<i64>,
    length: &mut Option<i32>,
    change: impl FnOnce(&mut T),
) {
    let (mut index, start) =
        (format::decode(&body[offset.unwrap() as usize..]).unwrap().0, body.len());
    change(&mut index);
    format::encode(&index, body).unwrap();
    (*offset, *length) = (Some(start as i64), Some((body.len() - start) as i32));
}

pub fn change_offset_index(
    footer: &mut format::FileMetaData,
    body: &mut Vec<u8>,
    leaf: usize,
    change: impl FnOnce(&mut format::OffsetIndex),
) {
    let chunk = &mut footer.row_groups[0].columns[leaf];
    replace(body, &mut chunk.offset_index_offset, &mut chunk.offset_index_length, change);
}

pub fn change_column_index(
    footer: &mut format::FileMetaData,
    body: &mut Vec<u8>,
    leaf: usize,
    change: impl FnOnce(&mut format::ColumnIndex),
) {
    let chunk = &mut footer.row_groups[0].columns[leaf];
    replace(body, &mut chunk.column_index_offset, &mut chunk.column_index_length, change);
}

/// A file of one leaf and one V1 page with this body.
pub fn one_page(leaf: &str, rows: u64, values: usize, encoding: Encoding, body: &[u8]) -> Bytes {
    let declared: Schema = format!("message m {{ {leaf} }}").parse().unwrap();
    let empty = finish(FileWriter::new(Vec::new(), &declared, WriteOptions::default()).unwrap());
    // The writer would count the rows of a repeated leaf, so it is told of that only afterwards.
    let flat = leaf.replace("repeated", "required").replace("(LIST)", "");
    let schema: Schema = format!("message m {{ {flat} }}").parse().unwrap();
    let page = |kind, encoding, values, body| {
        CompressedPage::new(
            &schema.columns()[0],
            kind,
            encoding,
            values,
            Compression::Uncompressed,
            body,
        )
        .unwrap()
    };
    let dictionary = encoding
        .is_dictionary()
        .then(|| page(PageKind::Dictionary, Encoding::Plain, 2, &[1, 0, 0, 0, 2, 0, 0, 0]));
    let pages = dictionary.into_iter().chain([page(PageKind::DataV1, encoding, values, body)]);
    let mut writer = FileWriter::new(Vec::new(), &schema, WriteOptions::default()).unwrap();
    let chunk = EncodedChunk::from_pages(&schema.columns()[0], values as u64, pages).unwrap();
    writer.append_row_group(vec![chunk]).unwrap();
    tamper(&finish(writer), |footer, _| {
        footer.num_rows = rows as i64;
        footer.row_groups[0].num_rows = rows as i64;
        tamper(&empty, |model, _| footer.schema = model.schema.clone());
    })
}

/// Runs a job of `marquetry_jobs::merge`, and opens its output.
macro_rules! output_of {
    ($job:expr, $options:expr) => {{
        let job = $job;
        let options = job.options($options).unwrap();
        let mut writer =
            marquetry::write::FileWriter::new(Vec::new(), job.schema(), options).unwrap();
        job.run(&mut writer, |_| {}).map(|()| open(&finish(writer)))
    }};
}
pub(crate) use output_of;

/// A source that records its reads, and fails from the `fails_from`th on.
#[derive(Clone)]
pub struct Recorder {
    pub bytes: Bytes,
    pub reads: Arc<Mutex<Vec<Range<u64>>>>,
    pub fails_from: usize,
}

impl Recorder {
    /// The file, and a recorder that has forgotten the reads of its footer.
    pub fn open(bytes: &Bytes) -> (ParquetFile, Self) {
        let recorder = Self { bytes: bytes.clone(), reads: Arc::default(), fails_from: usize::MAX };
        (
            ParquetFile::with_metadata(recorder.clone(), open(bytes).metadata().clone()).unwrap(),
            recorder,
        )
    }

    pub fn reads(&self) -> Vec<Range<u64>> {
        self.reads.lock().unwrap().clone()
    }

    pub fn touched(&self, range: Range<u64>) -> bool {
        self.reads().iter().any(|read| read.start < range.end && range.start < read.end)
    }

    pub fn total(&self) -> u64 {
        self.reads().iter().map(|read| read.end - read.start).sum()
    }
}

impl Source for Recorder {
    fn size(&self) -> io::Result<u64> {
        Source::size(&self.bytes)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let mut reads = self.reads.lock().unwrap();
        reads.push(offset..offset + buffer.len() as u64);
        if reads.len() > self.fails_from {
            Err(io::Error::other("unplugged"))
        } else {
            self.bytes.read_at(offset, buffer)
        }
    }

    fn merge_gap(&self) -> u64 {
        0
    }
}
