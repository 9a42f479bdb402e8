//! Writes a nested struct, and reads it back under a filter.
use marquetry::{ParquetFile, Record, col, write::FileWriter};
use std::collections::BTreeMap;

#[rustfmt::skip] #[derive(Record, Debug, PartialEq)]
struct Order { id: u64, note: Option<String>, paid: bool, to: Place, items: Vec<Item>, tags: BTreeMap<String, i32> }
#[rustfmt::skip] #[derive(Record, Debug, PartialEq)]
struct Place { city: String, floor: Option<i16> }
#[rustfmt::skip] #[derive(Record, Debug, PartialEq)]
struct Item { name: String, price: f64 }

fn main() -> marquetry::Result<()> {
    let to = Place { city: "Oslo".into(), floor: None };
    let items = vec![Item { name: "plane".into(), price: 19.5 }];
    let orders =
        [Order { id: 1, note: None, paid: true, to, items, tags: [("a".into(), 7)].into() }];
    let path = std::env::temp_dir().join("orders.parquet");
    let mut writer = FileWriter::create(&path, &Order::schema()?, Default::default())?;
    writer.write_records(&orders)?;
    writer.finish()?;
    let scan = ParquetFile::open(&path)?.scan().filter(col("to.city").eq("Oslo"));
    assert_eq!(scan.records::<Order>()?.into_vec()?, orders);
    Ok(())
}
