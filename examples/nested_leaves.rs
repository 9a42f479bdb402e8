//! Reads two leaves of a list of structs, and nothing else.

fn main() -> marquetry::Result<()> {
    let file = marquetry::ParquetFile::open("testdata/trips.parquet")?;
    for batch in file.scan().columns(["stops.city", "stops.minutes"]).batches()? {
        let batch = batch?;
        let (offsets, stops) = batch.column("stops")?.list()?;
        let cities: Vec<Option<&str>> = stops.field("city")?.iter()?.collect();
        let minutes: Vec<Option<i64>> = stops.field("minutes")?.iter()?.collect();
        for &[start, end] in offsets.array_windows() {
            let trip = start as usize..end as usize;
            println!("{:?} {:?}", &cities[trip.clone()], &minutes[trip]);
        }
        assert_eq!((cities[2], minutes[2]), (Some("Bergen"), Some(18)));
    }
    Ok(())
}
