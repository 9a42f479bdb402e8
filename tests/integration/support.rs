//! Writing, reading and tampering with files in memory.

use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use marquetry::column::Layout;
use marquetry::error::ErrorKind;
use marquetry::read::Source;
use marquetry::scan::Scan;
use marquetry::types::Bytes;
use marquetry::write::{FileWriter, WriteOptions};
use marquetry::{Batch, Column, ParquetFile, Result};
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
    FileWriter::new(
        Vec::new(),
        &marquetry::schema::Schema::new(batch.fields().to_vec()).unwrap(),
        options,
    )
    .unwrap()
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
    let faults = marquetry::inspect::verify(file, |_| {});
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
