//! What any reader has to do: read each page, decompress it, and store each slot once.

use std::hint::black_box;
use std::path::Path;

use marquetry::ParquetFile;
use marquetry::encoding::Encoding;
use marquetry::page::{Page, PageKind};

use crate::race::Result;
use crate::readers::BATCH;

const VIEW: usize = 16;

pub fn read_and_store(path: &Path) -> Result {
    let file = ParquetFile::open(path)?;
    for group in file.metadata().row_groups() {
        for leaf in file.schema().columns() {
            let width = leaf.data_type().width().unwrap_or(VIEW);
            let mut batch = vec![0u8; BATCH * width];
            for page in file.pages(group.index(), leaf.path())? {
                let page = black_box(page?.decompress()?);
                let mut left = slots_to_store(&page, width) * width;
                while left > 0 {
                    let len = left.min(batch.len());
                    black_box(&mut batch[..len]).fill(1);
                    left -= len;
                }
            }
        }
    }
    Ok(())
}

/// PLAIN numbers with no nulls can stay in their page.
fn slots_to_store(page: &Page, width: usize) -> usize {
    let header = page.header();
    let is_borrowed =
        header.encoding() == Encoding::Plain && page.values().len() == header.num_values() * width;
    if is_borrowed || header.kind() == PageKind::Dictionary { 0 } else { header.num_values() }
}
