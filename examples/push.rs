//! Drives a scan from a plain loop. The scan does no IO and starts no thread: it says which ranges of
//! the file it needs, and this program reads them. An engine would use its own cache or scheduler.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;

use marquetry::read::footer_range;
use marquetry::scan::{Order, PushStep};
use marquetry::types::Bytes;
use marquetry::{OpenOptions, Result, col};

fn fetch(mut file: &File, range: Range<u64>) -> Result<Bytes> {
    let mut bytes = vec![0; (range.end - range.start) as usize];
    file.seek(SeekFrom::Start(range.start))?;
    file.read_exact(&mut bytes)?;
    Ok(bytes.into())
}

fn main() -> Result<()> {
    let stored = File::open("testdata/trips.parquet")?;
    let size = stored.metadata()?.len();

    // The last eight bytes say where the footer is.
    let footer = footer_range(&fetch(&stored, size - 8..size)?, size)?;
    let options = OpenOptions::default();
    let file = options.without_source(size, options.parse_metadata(fetch(&stored, footer)?)?);

    let scan = file.scan().columns(["id"]).filter(col("id").gt(2)).order(Order::Reverse).limit(3);
    let mut scan = scan.push()?;
    let mut ids = Vec::new();
    loop {
        match scan.step()? {
            PushStep::Needs(ranges) => {
                for range in ranges {
                    println!("fetching {range:?}");
                    scan.supply(range.clone(), fetch(&stored, range)?)?;
                }
            }
            PushStep::Batch(batch) => ids.extend_from_slice(batch.column("id")?.values::<i64>()?),
            PushStep::Done => break,
        }
    }
    assert_eq!(ids, [8, 7, 6]);
    Ok(())
}
