//! Reads with the caller's own IO: the parsers take plain bytes, and say which they need.

use marquetry::deserialize::{ColumnDecoder, Decoded};
use marquetry::read::{footer_range, pages_from_bytes};
use marquetry::{Limits, metadata::FileMetaData, types::Bytes};

fn main() -> marquetry::Result<()> {
    let stored = Bytes::from(std::fs::read("testdata/trips.parquet")?);
    let size = stored.len() as u64;
    let fetch =
        |range: std::ops::Range<u64>| stored.slice(range.start as usize..range.end as usize);

    let footer = footer_range(&fetch(size - 8..size), size)?;
    let metadata = FileMetaData::parse(fetch(footer), Limits::default())?;
    let (column, mut ids) = (metadata.schema().column("id")?, Decoded::<i64>::default());
    for group in metadata.row_groups() {
        let chunk = group.column(column.index())?;
        let pages = pages_from_bytes(&chunk, fetch(chunk.byte_range()))?;
        ColumnDecoder::new(column, pages)?.read_into(usize::MAX, &mut ids)?;
    }
    println!("{:?}", ids.values);
    assert_eq!(ids.values, [1, 2, 3, 4, 5, 6, 7, 8]);
    Ok(())
}
