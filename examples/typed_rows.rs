//! Writes a nested struct, and reads it back.
use marquetry::{ParquetFile, Record, write::FileWriter};
#[derive(Record, Debug, PartialEq)]
struct Order {
    id: u64,
    note: Option<String>,
    prices: Vec<f64>,
    to: Place,
}
#[derive(Record, Debug, PartialEq)]
struct Place {
    city: String,
    floor: Option<i16>,
}
fn main() -> marquetry::Result<()> {
    let to = Place { city: "Oslo".into(), floor: Some(3) };
    let orders = [Order { id: 1, note: None, prices: vec![19.5, 4.0], to }];
    let path = std::env::temp_dir().join("orders.parquet");
    let mut writer = FileWriter::create(&path, &Order::schema()?, Default::default())?;
    writer.write_records(&orders)?;
    writer.finish()?;
    assert_eq!(ParquetFile::open(&path)?.scan().records::<Order>()?.into_vec()?, orders);
    Ok(())
}
