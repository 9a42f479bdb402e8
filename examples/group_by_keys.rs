//! Counts each value of a string column, in any encoding. Where there is a dictionary it counts
//! keys, and looks at each string once for each run.

use std::collections::BTreeMap;

use marquetry::deserialize::{ColumnDecoder, Run};

fn main() -> marquetry::Result<()> {
    let file = marquetry::ParquetFile::open("testdata/trips.parquet")?;
    let (column, mut totals) = (file.schema().column("payment")?, BTreeMap::new());
    let mut add = |value: &[u8], count| *totals.entry(value.to_vec()).or_insert(0) += count;
    for group in file.metadata().row_groups() {
        let pages = file.pages(group.index(), "payment")?;
        let mut decoder = ColumnDecoder::<[u8]>::new(column, pages)?;
        while let Some(run) = decoder.next_run()? {
            match run {
                Run::Repeat { value, len } => add(value, len),
                Run::Values { values, .. } => values.iter().for_each(|value| add(value, 1)),
                Run::Keys { keys, dictionary, .. } => {
                    let mut counts = vec![0; dictionary.len()];
                    keys.iter().for_each(|&key| counts[key as usize] += 1);
                    let used = dictionary.iter().zip(counts).filter(|(_, count)| *count > 0);
                    used.for_each(|(value, count)| add(value, count));
                }
                Run::Nulls(_) => {}
            }
        }
    }
    totals.iter().for_each(|(value, count)| println!("{}: {count}", value.escape_ascii()));
    assert_eq!(Vec::from_iter(totals.into_values()), [5, 2, 1]);
    Ok(())
}
