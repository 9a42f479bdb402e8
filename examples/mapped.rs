//! Reads a file through a memory map: `cargo run --example mapped -- FILE`.
//!
//! Pages are then slices of the map, which spares the copy from the page cache. Uncompressed strings
//! stay where they are, and so do numbers that happen to be aligned.

use std::fs::File;

use marquetry::OpenOptions;
use marquetry::types::Bytes;
use memmap2::Mmap;

fn main() -> marquetry::Result<()> {
    let path = std::env::args().nth(1).unwrap_or("testdata/trips.parquet".into());
    // SAFETY: nothing may change or shorten the file until it and all its batches are dropped. Only
    // the caller can know that, which is why the library maps nothing itself.
    let map = unsafe { Mmap::map(&File::open(&path)?)? };
    let file = OpenOptions::default().name(&path).open_source(Bytes::from_owner(map))?;
    let mut rows = 0;
    for batch in file.scan().batches()? {
        rows += batch?.len();
    }
    println!("{rows} rows");
    Ok(())
}
