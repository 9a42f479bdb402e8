//! Prints the rows of a file: `cargo run --example read -- FILE`.

fn main() -> marquetry::Result<()> {
    let path = std::env::args().nth(1).unwrap_or("testdata/trips.parquet".into());
    for batch in marquetry::ParquetFile::open(path)?.scan().batches()? {
        batch?.rows().for_each(|row| println!("{row}"));
    }
    Ok(())
}
