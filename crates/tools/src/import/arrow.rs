//! An Arrow IPC stream or file, as a temporary Parquet file.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek};

use arrow_array::RecordBatchReader;
use arrow_ipc::reader::{FileReader, StreamReader, read_footer_length};
use arrow_schema::ArrowError;
use marquetry::read::Source as _;
use marquetry::scan::Scan;
use marquetry_arrow::v60::WriteConverter;

use super::source::{ARROW_FILE_MAGIC, Source};
use crate::failure::{Failure, Outcome};
use crate::output::spinner;
use crate::stage::{Stage, Staging};

const END_OF_STREAM: [u8; 8] = [0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0];

pub fn read(source: Source, staging: Staging) -> Outcome<Scan> {
    let name = source.name.clone();
    let failed = |cause: &dyn Display| Failure::file(format_args!("{name}: {cause}"));
    let unreadable =
        |error: ArrowError| failed(&format_args!("it cannot be read as Arrow: {error}"));
    if source.head.starts_with(ARROW_FILE_MAGIC) {
        let file = seekable(source, staging).map_err(|error| failed(&error))?;
        check_blocks(&file).map_err(unreadable)?;
        return stage(
            FileReader::try_new_buffered(file, None).map_err(unreadable)?,
            &name,
            staging,
        );
    }
    let mut stream = Watched { reader: BufReader::new(source.into_bytes()), last: [0; 8] };
    let scan =
        stage(StreamReader::try_new(&mut stream, None).map_err(unreadable)?, &name, staging)?;
    if stream.last != END_OF_STREAM {
        return Err(failed(&"the stream has no end marker, so it may be cut short"));
    }
    match stream.read(&mut [0]).map_err(|error| failed(&error))? {
        0 => Ok(scan),
        _ => Err(failed(
            &"more bytes follow the stream's end; import several streams as several files",
        )),
    }
}

fn stage(reader: impl RecordBatchReader, name: &str, staging: Staging) -> Outcome<Scan> {
    let failed = |cause: &dyn Display| Failure::file(format_args!("{name}: {cause}"));
    let converter = WriteConverter::new(&reader.schema()).map_err(|error| failed(&error))?;
    let mut stage = Stage::new(converter.schema(), staging, |options| {
        converter.options(options.all_columns(|column| column.dictionary(true)))
    })?;
    let progress = spinner();
    for (index, batch) in reader.enumerate() {
        let failed = |cause: &dyn Display| failed(&format_args!("batch {index}: {cause}"));
        let batch = batch.map_err(|error| failed(&error))?;
        stage.write(&converter.convert(&batch).map_err(|error| failed(&error))?)?;
        progress.inc(batch.num_rows() as u64);
    }
    stage.into_scan(name)
}

/// An Arrow file is read from its end, so what cannot seek is copied first.
fn seekable(source: Source, staging: Staging) -> io::Result<File> {
    if let Some(file) = source.reopen() {
        return file;
    }
    if staging.is_encrypted {
        let cause = "an Arrow file in a pipe would wait on disk in the clear: give its path, or send a stream";
        return Err(io::Error::other(cause));
    }
    let mut copy = tempfile::tempfile()?;
    io::copy(&mut source.into_bytes(), &mut copy)?;
    copy.rewind()?;
    Ok(copy)
}

/// Arrow's reader allocates whatever lengths the footer claims.
fn check_blocks(file: &File) -> Result<(), ArrowError> {
    let damaged = || ArrowError::IpcError("its footer is damaged".to_owned());
    let end = file.size()?.checked_sub(10).ok_or_else(damaged)?;
    let mut trailer = [0; 10];
    file.read_at(end, &mut trailer)?;
    let start = end.checked_sub(read_footer_length(trailer)? as u64).ok_or_else(damaged)?;
    let footer = file.read_range(start..end)?;
    let footer = arrow_ipc::root_as_footer(&footer).map_err(|_| damaged())?;
    let mut blocks = footer.dictionaries().into_iter().chain(footer.recordBatches()).flatten();
    let fits = |length: i64| u64::try_from(length).is_ok_and(|length| length <= start);
    let are_sound =
        blocks.all(|block| fits(block.metaDataLength().into()) && fits(block.bodyLength()));
    if are_sound { Ok(()) } else { Err(damaged()) }
}

/// Remembers the last bytes read, since Arrow's reader takes any end of a stream for its end marker.
struct Watched<R> {
    reader: R,
    last: [u8; 8],
}

impl<R: Read> Read for Watched<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(buffer)?;
        let new = &buffer[count.saturating_sub(8)..count];
        self.last.rotate_left(new.len());
        self.last[8 - new.len()..].copy_from_slice(new);
        Ok(count)
    }
}
