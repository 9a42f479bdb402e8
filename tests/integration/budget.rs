//! Batches end at a budget of bytes, and hold the same rows wherever they end.

use marquetry::column::Layout;
use marquetry::encoding::Encoding;
use marquetry::error::ErrorKind;
use marquetry::projection::Projection;
use marquetry::scan::{Order, Scan};
use marquetry::selection::RowSelection;
use marquetry::types::Bitmap;
use marquetry::write::{StatisticsLevel, WriteOptions};
use marquetry::{Batch, Limits, ParquetFile, col};

use crate::model::{Datum, tables};
use crate::support::*;

fn value_bytes(datum: &Datum) -> usize {
    match datum {
        Datum::Null => 0,
        Datum::Leaf(bytes) => bytes.len(),
        Datum::List(parts) | Datum::Struct(parts) => parts.iter().map(value_bytes).sum(),
    }
}

fn rows_within(scan: Scan, budget: usize) -> Vec<Datum> {
    let mut all = Vec::new();
    for batch in scan.batch_bytes(budget).batches().unwrap() {
        let rows = Datum::rows(&batch.unwrap());
        let bytes: usize = rows.iter().map(value_bytes).sum();
        assert!(rows.len() == 1 || !rows.is_empty() && bytes <= budget, "{bytes} in {budget}");
        all.extend(rows);
    }
    all
}

#[test]
fn any_table_reads_the_same_under_any_budget() {
    for mut table in tables(60) {
        let rng = &mut table.rng;
        let budget = 1 << rng.usize(..14);
        let scan =
            open(&table.bytes).scan().layout(LAYOUTS[rng.usize(..3)]).threads(rng.usize(1..3));
        let scan = scan.morsel_rows(rng.u64(50..900));
        assert!(rows_within(scan.clone(), budget) == table.rows);
        let reversed = rows_within(scan.clone().order(Order::Reverse), budget);
        assert!(reversed.iter().eq(table.rows.iter().rev()));

        let bits = Bitmap::from_iter(table.rows.iter().map(|_| rng.bool()));
        let chosen = rows_within(scan.selection(RowSelection::from_bitmap(bits.clone())), budget);
        assert!(chosen.iter().eq(bits.ones().map(|row| &table.rows[row])));
    }
}

/// Mostly short strings and a few long ones, which repeat, so that the footer's sizes mislead.
fn skewed() -> Batch {
    let text = |row: usize, letter: &str| {
        letter.repeat(if row % 100 > 70 { 900 + row % 3 } else { row % 4 })
    };
    let a = Vec::from_iter((0..600).map(|row| text(row, "a")));
    let b = Vec::from_iter((0..600).map(|row| text(row + 20, "b")));
    let a = strings(a.iter().map(String::as_str));
    batch([("id", integers(0..600)), ("a", a), ("b", strings(b.iter().map(String::as_str)))])
}

fn skewed_files() -> impl Iterator<Item = ParquetFile> {
    use Encoding::{DeltaByteArray, DeltaLengthByteArray, Plain};
    [None, Some(Plain), Some(DeltaLengthByteArray), Some(DeltaByteArray)].into_iter().map(
        |encoding| {
            let mut options = WriteOptions::default()
                .all_columns(|column| column.page_rows(250).statistics(StatisticsLevel::None));
            if let Some(encoding) = encoding {
                for name in ["a", "b"] {
                    options = options
                        .column(name, move |column| column.dictionary(false).encoding(encoding));
                }
            }
            open(&write(&skewed(), options))
        },
    )
}

#[test]
fn filters_see_each_row_once_wherever_their_leaves_are_cut() {
    let all = Datum::rows(&skewed());
    for file in skewed_files() {
        let seen = std::sync::Arc::new(std::sync::Mutex::new(Vec::new()));
        let record = seen.clone();
        let keep = move |batch: &Batch| {
            let ids = batch.column("id")?.values::<i64>()?;
            record.lock().unwrap().extend_from_slice(ids);
            Ok(ids.iter().map(|id| id % 3 > 0).collect())
        };
        let scan = file.scan().filter(col("a").gt("").and(col("id").gt(9).or(col("b").eq("b"))));
        let scan = scan.filter_with(Projection::from_iter(["id", "b"]), keep);
        let passes =
            |row: &usize| (row % 100 > 70 || !row.is_multiple_of(4)) && (*row > 9 || row % 4 == 1);
        let tested = Vec::from_iter((0..600).filter(passes));
        let kept = tested.iter().filter(|&row| row % 3 > 0).map(|&row| &all[row]);
        assert!(rows_within(scan, 5000).iter().eq(kept));
        assert!(seen.lock().unwrap().iter().map(|&id| id as usize).eq(tested));
    }
}

#[test]
fn large_values_end_batches_in_every_encoding_and_order() {
    let all = Datum::rows(&skewed());
    for (file, layout) in
        skewed_files().flat_map(|file| LAYOUTS.map(|layout| (file.clone(), layout)))
    {
        let scan = file.scan().layout(layout);
        assert!(rows_within(scan.clone(), 4000) == all);
        assert!(rows_within(scan.clone().order(Order::Reverse), 4000).iter().eq(all.iter().rev()));
        let picks = Vec::from_iter((0..300).map(|pick| 599 - pick % 40));
        let taken = rows_within(scan.clone().take(picks.clone()), 4000);
        assert!(taken.iter().eq(picks.iter().map(|&row| &all[row as usize])));
        // What fits is not cut.
        assert_eq!(scan.batch_bytes(1 << 20).batches().unwrap().count(), 1);
    }
}

#[test]
fn a_reverse_scan_reads_a_large_page_once_beside_long_dictionary_entries() {
    let long = ["a", "b"].map(|letter| letter.repeat(10_000));
    let words = strings((0..4000).map(|row| &*long[row % 2]));
    let table = batch([("id", integers(0..4000)), ("word", words)]);
    let options =
        WriteOptions::default().compression(marquetry::compression::Compression::Uncompressed);
    let (file, recorder) = Recorder::open(&write(&table, options));
    let scan = file.scan().order(Order::Reverse).batch_bytes(1 << 20);
    assert!(ids(scan).into_iter().eq((0..4000).rev()));
    assert!(recorder.total() < 2 * file.size(), "{} of {}", recorder.total(), file.size());
}

#[test]
fn the_limits_are_met_only_by_one_row() {
    let table = skewed();
    let bytes =
        write(&table, WriteOptions::default().all_columns(|column| column.dictionary(false)));
    let scan = |limits| open_within(bytes.clone(), limits).unwrap().scan().layout(Layout::Offsets);
    assert!(rows(scan(Limits::default().batch_bytes(1000))) == Datum::rows(&table));
    assert_fails(
        try_rows(scan(Limits::default().batch_bytes(800))),
        ErrorKind::Limit,
        "batch_bytes",
    );
    // Each of the two columns of strings is one page of some 160 KB.
    let for_one = Limits::default().scan_bytes(250_000);
    assert_eq!(rows(scan(for_one).columns(["a"])).len(), 600);
    assert_fails(try_rows(scan(for_one)), ErrorKind::Limit, "scan_bytes");
}

#[test]
fn rows_without_columns_are_counted_at_once() {
    let bytes =
        tamper(&write(&batch([("id", integers(0..1))]), WriteOptions::default()), |footer, _| {
            footer.num_rows = 1 << 60;
            footer.row_groups[0].num_rows = 1 << 60;
        });
    for order in [Order::Forward, Order::Reverse] {
        let batches =
            open(&bytes).scan().projection(Projection::new()).order(order).batches().unwrap();
        let lens = batches.take(2).map(|batch| batch.unwrap().len() as u64);
        let expected: &[u64] = if usize::BITS == 64 { &[1 << 60] } else { &[(1 << 31) - 1; 2] };
        assert_eq!(Vec::from_iter(lens), expected);
    }
}
