//! A file whose offsets and row numbers do not fit 32 bits.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::ops::Range;
use std::rc::Rc;

use futures_util::TryStreamExt;
use marquetry::asynchronous::AsyncSource;
use marquetry::compression::Compression;
use marquetry::scan::Scan;
use marquetry::types::Bytes;
use marquetry::write::{FileWriter, WriteOptions};
use marquetry::{Batch, Column, OpenOptions, col};
use wasm_bindgen_test::wasm_bindgen_test;

use crate::host;

const GROUP_ROWS: usize = 1 << 20;
const GROUPS: u64 = 4200;
const ZEROS: u64 = GROUPS * GROUP_ROWS as u64;

/// A file that keeps none of its pages of zeros.
#[derive(Default)]
struct Sparse {
    parts: BTreeMap<u64, Vec<u8>>,
    size: u64,
    served: Rc<Cell<u64>>,
}

impl Write for Sparse {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.len() != GROUP_ROWS * size_of::<i64>() {
            self.parts.insert(self.size, bytes.to_vec());
        }
        self.size += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl AsyncSource for Sparse {
    async fn size(&self) -> io::Result<u64> {
        Ok(self.size)
    }

    async fn read_range(&self, range: Range<u64>) -> io::Result<Bytes> {
        host::pause().await;
        self.served.update(|served| served + range.end - range.start);
        let mut bytes = vec![0; usize::try_from(range.end - range.start).unwrap()];
        for (&start, part) in self.parts.range(..range.end) {
            for offset in start.max(range.start)..range.end.min(start + part.len() as u64) {
                bytes[(offset - range.start) as usize] = part[(offset - start) as usize];
            }
        }
        Ok(bytes.into())
    }
}

/// 33 GiB of zeros, and then the numbers from 1 to 1,000.
fn write() -> Sparse {
    let schema = "message m { required int64 id; }".parse().unwrap();
    let options = WriteOptions::default()
        .compression(Compression::Uncompressed)
        .all_columns(|all| all.dictionary(false).page_rows(GROUP_ROWS).page_bytes(16 << 20));
    let mut writer = FileWriter::new(Sparse::default(), &schema, options).unwrap();
    let mut encoder = writer.column_encoders().swap_remove(0);
    encoder.write(&Column::from(vec![0i64; GROUP_ROWS])).unwrap();
    let zeros = encoder.finish().unwrap();
    for _ in 0..GROUPS {
        writer.append_row_group(vec![zeros.clone()]).unwrap();
    }
    let numbers = Column::from(Vec::from_iter(1..=1000i64));
    writer.write(&Batch::from_columns([("id", numbers)]).unwrap()).unwrap();
    writer.finish_into_sink().unwrap().1
}

async fn collect(scan: Scan) -> Vec<Batch> {
    scan.stream().await.unwrap().try_collect().await.unwrap()
}

/// Each row's number and value.
async fn rows(scan: Scan) -> Vec<(u64, i64)> {
    let mut rows = Vec::new();
    for batch in collect(scan.row_numbers("row")).await {
        let numbers = batch.column("row").unwrap().iter::<u64>().unwrap().flatten();
        rows.extend(numbers.zip(batch.column("id").unwrap().iter::<i64>().unwrap().flatten()));
    }
    rows
}

#[wasm_bindgen_test]
async fn offsets_and_row_numbers_pass_32_bits() {
    let source = write();
    assert!(source.size > 32 << 30);
    let served = source.served.clone();
    let file = OpenOptions::default().open_async(source).await.unwrap();

    assert_eq!(rows(file.scan().filter(col("id").eq(777))).await, [(ZEROS + 776, 777)]);
    assert!(served.get() < 2 << 20, "{served:?}");
    assert_eq!(
        rows(file.scan().offset(ZEROS + 998)).await,
        [(ZEROS + 998, 999), (ZEROS + 999, 1000)]
    );
    assert_eq!(rows(file.scan().take([ZEROS + 4, 1 << 32])).await, [(ZEROS + 4, 5), (1 << 32, 0)]);
    let counted = collect(file.scan().projection(Default::default())).await;
    assert_eq!(counted.iter().map(|batch| batch.len() as u64).sum::<u64>(), ZEROS + 1000);
}
