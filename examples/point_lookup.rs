//! Finds one row. Statistics, bloom filters and the page index are used wherever the file has them.

use marquetry::{ParquetFile, col};

fn main() -> marquetry::Result<()> {
    let scan = ParquetFile::open("testdata/trips.parquet")?.scan().columns(["start", "fare"]);
    let mut batches = scan.filter(col("id").eq(5)).batches()?;
    let found = batches.next().expect("there is a trip 5")?;
    found.rows().for_each(|row| println!("{row}"));
    println!("{} bytes were read", batches.metrics().bytes_read);
    assert_eq!(found.column("fare")?.values::<f64>()?, [240.0]);
    Ok(())
}
