//! Reads pages on one thread, and decodes them on others into a struct of the caller's own.

use std::sync::mpsc::{Receiver, sync_channel};

use marquetry::deserialize::{ColumnDecoder, Decoded, Physical};
use marquetry::page::CompressedPage;
use marquetry::schema::ColumnDescriptor;
use marquetry::{ParquetFile, Result};

#[derive(Debug, PartialEq)]
struct Trip {
    id: i64,
    fare: Option<f64>,
}

type Pages = Receiver<Result<CompressedPage>>;

fn decode<T: Physical>(column: &ColumnDescriptor, pages: Pages) -> Result<Decoded<T>> {
    let mut decoded = Decoded::default();
    ColumnDecoder::new(column, pages)?.read_into(usize::MAX, &mut decoded)?;
    Ok(decoded)
}

fn main() -> Result<()> {
    let file = ParquetFile::open("testdata/trips.parquet")?;
    let (id, fare) = (file.schema().column("id")?, file.schema().column("fare")?);
    let mut trips = Vec::new();
    for group in file.metadata().row_groups() {
        std::thread::scope(|scope| -> Result<()> {
            let ((to_ids, id_pages), (to_fares, fare_pages)) = (sync_channel(4), sync_channel(4));
            let ids = scope.spawn(|| decode::<i64>(id, id_pages));
            let fares = scope.spawn(|| decode::<f64>(fare, fare_pages));
            for (name, decoder) in [("id", to_ids), ("fare", to_fares)] {
                // A decoder hangs up only on an error, which it reports when it is joined.
                _ = file.pages(group.index(), name)?.try_for_each(|page| decoder.send(page).ok());
            }
            let (ids, fares) = (ids.join().expect("no panic")?, fares.join().expect("no panic")?);
            let rows = ids.iter().zip(fares.iter());
            trips
                .extend(rows.filter_map(|(id, fare)| Some(Trip { id: *id?, fare: fare.copied() })));
            Ok(())
        })?;
    }
    trips.iter().for_each(|trip| println!("{trip:?}"));
    assert_eq!(trips[1..3], [Trip { id: 2, fare: Some(112.5) }, Trip { id: 3, fare: None }]);
    Ok(())
}
