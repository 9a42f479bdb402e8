//! Rows by number, deleted rows and offsets.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use marquetry::column::{Data, Layout};
use marquetry::error::ErrorKind::Misuse;
use marquetry::read::Source;
use marquetry::scan::{Batches, Order};
use marquetry::selection::RowSelection;
use marquetry::types::Bytes;
use marquetry::write::WriteOptions;
use marquetry::{ParquetFile, col};

use crate::model::{Datum, tables};
use crate::support::*;

#[test]
fn any_rows_come_in_the_order_given() {
    for mut table in tables(60).filter(|table| !table.rows.is_empty()) {
        let rng = &mut table.rng;
        let picks =
            Vec::from_iter((0..rng.usize(..90)).map(|_| rng.u64(..table.rows.len() as u64)));
        let expected = Vec::from_iter(picks.iter().map(|&row| table.rows[row as usize].clone()));
        let layout = [Layout::Views, Layout::Offsets, Layout::Dictionary, Layout::Categories]
            [rng.usize(..4)];
        let scan = open(&table.bytes).scan().take(picks).layout(layout).morsel_rows(rng.u64(1..99));
        let scan = scan.batch_size(rng.usize(1..50)).batch_bytes(1 << rng.usize(6..20));
        let scan = scan.morsel_bytes(1 << rng.usize(4..20));
        assert!(rows(scan.clone()) == expected);
        let from_end = rows(scan.clone().order(Order::Reverse).offset(2).limit(9));
        assert!(from_end.iter().eq(expected.iter().rev().skip(2).take(9)));

        let mut alone = Vec::new();
        for morsel in scan.clone().reader().unwrap().plan().unwrap().into_morsels() {
            #[cfg(feature = "serde")]
            let morsel = serde_json::from_str(&serde_json::to_string(&morsel).unwrap()).unwrap();
            let batches = scan.clone().reader().unwrap().read(morsel);
            alone.extend(batches.flat_map(|batch| Datum::rows(&batch.unwrap())));
        }
        assert!(alone == expected);

        #[cfg(feature = "async")]
        futures_executor::block_on(async {
            use futures_util::TryStreamExt;
            let batches: Vec<_> =
                scan.offset(1).stream().await.unwrap().try_collect().await.unwrap();
            assert!(batches.iter().flat_map(Datum::rows).eq(expected.into_iter().skip(1)));
        });
    }
}

fn numbered() -> ParquetFile {
    let words = strings((0..100).map(|id| ["a", "b", "c"][id % 3]));
    let options =
        WriteOptions::default().row_group_rows(40).all_columns(|column| column.page_rows(10));
    open(&write(&batch([("id", integers(0..100)), ("word", words)]), options))
}

#[test]
fn rows_of_several_row_groups_keep_their_layout_and_numbers() {
    let scan = numbered().scan().take([90, 1, 90, 50]).row_numbers("n");
    let first = |layout| scan.clone().layout(layout).batches().unwrap().next().unwrap().unwrap();
    assert_eq!(first(Layout::Views).column("n").unwrap().values::<u64>().unwrap(), [90, 1, 90, 50]);
    assert!(matches!(first(Layout::Offsets).columns()[1].data(), Data::Offsets { .. }));
    assert!(matches!(first(Layout::Categories).columns()[1].data(), Data::Dictionary { .. }));
}

#[test]
fn deleted_rows_combine_with_selections_filters_and_takes() {
    let deleted = |rows| RowSelection::from_ranges(std::iter::once(rows));
    let scan = numbered().scan().skip_rows(deleted(3..45)).skip_rows(deleted(46..99));
    assert_eq!(ids(scan.clone()), [0, 1, 2, 45, 99]);
    assert_eq!(ids(scan.clone().selection(deleted(2..50))), [2, 45]);
    assert_eq!(ids(scan.clone().filter(col("word").eq("a"))), [0, 45, 99]);
    assert_eq!(ids(scan.clone().take([99, 7, 1, 0, 99]).filter(col("word").eq("a"))), [99, 0, 99]);
    assert_eq!(ids(scan.clone().offset(2).limit(2)), [2, 45]);
    assert_fails(
        scan.clone().skip_rows(deleted(99..101)).batches(),
        Misuse,
        "row 100 is to be skipped",
    );
    assert_fails(scan.take([5, u64::MAX]).batches(), Misuse, "the file has only 100 rows");
}

#[test]
fn an_offset_counts_the_rows_that_would_be_yielded() {
    let scan = numbered().scan();
    for offset in [0, 1, 39, 40, 99, 100, 130, 500] {
        let window = |all: Vec<i64>| Vec::from_iter(all.into_iter().skip(offset).take(45));
        let paged = scan.clone().offset(offset as u64).limit(45);
        assert_eq!(ids(paged.clone()), window((0..100).collect()));
        assert_eq!(ids(paged.clone().order(Order::Reverse)), window((0..100).rev().collect()));
        assert_eq!(ids(paged.clone().filter(col("id").gt(9))), window((10..100).collect()));
        assert_eq!(ids(paged.clone().prune_by(col("id").gt(19))), window((20..100).collect()));

        let batches = Batches::of_files([Ok(paged), Ok(scan.clone())]).unwrap();
        let joined =
            batches.flat_map(|batch| batch.unwrap().columns()[0].values::<i64>().unwrap().to_vec());
        assert_eq!(Vec::from_iter(joined), window((0..100).chain(0..100).collect()));
    }
    assert_eq!(scan.offset(95).reader().unwrap().plan().unwrap().access_plan().count(), 5);
}

#[test]
fn files_that_the_offset_covers_are_not_read_nor_those_past_the_limit_opened() {
    let opened = Arc::new(AtomicUsize::new(0));
    let counter = opened.clone();
    let file = numbered();
    let scans = (0..1000).map(move |index| {
        counter.fetch_add(1, Relaxed);
        let scan = file.scan().offset(395).limit(2).threads(1);
        Ok(if index > 3 { scan.filter(col("id").lt(0)) } else { scan })
    });
    let mut batches = Batches::of_files(scans).unwrap();
    assert_eq!(batches.next().unwrap().unwrap().columns()[0].values::<i64>().unwrap(), [95, 96]);
    assert!(batches.next().is_none() && opened.load(Relaxed) < 9);
    assert_eq!(batches.metrics().morsels, 1);
}

/// A remote file that notes the most of its bytes that were in use at once.
#[derive(Clone)]
struct Lender {
    bytes: Bytes,
    lent: Arc<AtomicUsize>,
    most_lent: Arc<AtomicUsize>,
}

struct Loan(Bytes, Arc<AtomicUsize>);

impl AsRef<[u8]> for Loan {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        self.1.fetch_sub(self.0.len(), Relaxed);
    }
}

impl Source for Lender {
    fn size(&self) -> io::Result<u64> {
        self.bytes.size()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.bytes.read_at(offset, buffer)
    }

    fn read_range(&self, range: Range<u64>) -> io::Result<Bytes> {
        let bytes = self.bytes.read_range(range)?;
        let lent = self.lent.fetch_add(bytes.len(), Relaxed) + bytes.len();
        self.most_lent.fetch_max(lent, Relaxed);
        Ok(Bytes::from_owner(Loan(bytes, self.lent.clone())))
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn merge_gap(&self) -> u64 {
        64 << 10
    }
}

#[test]
fn rows_from_all_over_a_remote_file_hold_few_of_its_bytes_at_once() {
    let options = WriteOptions::default().all_columns(|all| all.page_rows(1000).dictionary(false));
    let bytes = write(&batch([("id", integers(0..400_000))]), options);
    let metadata = open(&bytes).metadata().clone();
    let lender = Lender { bytes, lent: Arc::default(), most_lent: Arc::default() };
    let file = ParquetFile::with_metadata(lender.clone(), metadata).unwrap();
    let picks = Vec::from_iter((0..400).rev().map(|page| page * 1000 + 7));
    let scan = file.scan().take(picks.iter().map(|&row| row as u64)).morsel_bytes(file.size() / 16);
    assert_eq!(ids(scan.clone()), picks);
    #[cfg(feature = "async")]
    futures_executor::block_on(async {
        use futures_util::TryStreamExt;
        let batches: Vec<_> = scan.stream().await.unwrap().try_collect().await.unwrap();
        assert_eq!(batches[0].columns()[0].values::<i64>().unwrap(), picks);
    });
    assert!(lender.most_lent.load(Relaxed) < file.size() as usize / 4);
}
