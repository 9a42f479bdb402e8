//! A file of a table's first 200 rows, in memory, where setting up is most of the work.

use std::path::Path;
use std::time::Duration;

use arrow_array::RecordBatchIterator;
use marquetry::ParquetFile;
use marquetry::types::Bytes;

use crate::race::{Race, Result, name_of};
use crate::readers::{check_equal, drain, ours, schemas, theirs, theirs_from};
use crate::writing::{codec_of, our_options, our_write, their_write};

const ROWS: usize = 200;
const RACE_TIME: Duration = Duration::from_millis(100);

pub fn compare(path: &Path) -> Result {
    let [_, schema] = schemas(path)?;
    let codec = codec_of(path)?;
    let first = theirs(path, &schema)?.next().ok_or("the file has no rows")??;
    // Through a file, since a slice would keep the strings and items of the whole batch.
    let mut their_bytes = Vec::new();
    their_write(&[first.slice(0, ROWS.min(first.num_rows()))], codec, &mut their_bytes)?;
    let file = Bytes::from(their_bytes.clone());
    let batches = [theirs_from(file.clone(), &schema)?.next().ok_or("no rows came back")??];

    let our_reader = || ours(ParquetFile::new(file.clone())?.scan().threads(1), &schema);
    check_equal(our_reader()?, theirs_from(file.clone(), &schema)?)?;
    Race::new()
        .lasting(RACE_TIME)
        .with("arrow-rs", || drain(theirs_from(file.clone(), &schema)?))
        .with("marquetry", || drain(our_reader()?))
        .run("small read", &name_of(path))?;

    let mut our_bytes = Vec::new();
    our_write(&batches, our_options(codec), &mut our_bytes)?;
    let written = RecordBatchIterator::new(batches.clone().map(Ok), schema.clone());
    check_equal(theirs_from(Bytes::from(our_bytes.clone()), &schema)?, written)?;
    Race::new()
        .lasting(RACE_TIME)
        .with("arrow-rs", || their_write(&batches, codec, &mut their_bytes))
        .with("marquetry", || our_write(&batches, our_options(codec), &mut our_bytes))
        .run("small write", &name_of(path))
}
