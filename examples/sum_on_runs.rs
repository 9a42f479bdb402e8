//! Sums a nullable column without expanding its repeats or its dictionary, in any encoding.

use marquetry::ParquetFile;
use marquetry::deserialize::{ColumnDecoder, Run};

fn main() -> marquetry::Result<()> {
    let file = ParquetFile::open("testdata/trips.parquet")?;
    let (column, mut sum) = (file.schema().column("fare")?, 0.0);
    for group in file.metadata().row_groups() {
        let mut decoder = ColumnDecoder::<f64>::new(column, file.pages(group.index(), "fare")?)?;
        while let Some(run) = decoder.next_run()? {
            sum += match run {
                Run::Repeat { value, len } => value * len as f64,
                Run::Values { values, .. } => values.iter().sum(),
                Run::Keys { keys, dictionary, .. } => {
                    keys.iter().map(|&key| dictionary[key as usize]).sum()
                }
                Run::Nulls(_) => 0.0,
            };
        }
    }
    println!("the fares come to {sum}");
    assert_eq!(sum, 487.25);
    Ok(())
}
