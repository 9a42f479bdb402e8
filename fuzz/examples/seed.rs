//! Fills `fuzz/corpus` from the files in `testdata`. Run it from the top of the checkout.

use marquetry::compression::Compression;
use marquetry::encoding::Encoding;
use marquetry::schema::Schema;
use marquetry::write::{FileWriter, WriteOptions};
use marquetry::{ParquetFile, Result};

const FILTERS: [&str; 5] = [
    "NOT BOX_INTERSECTS(\"binary\", 170, -1.5, -170, 1e1)",
    "int8 > 1.5e1 AND NOT (string LIKE 'a%' OR \"binary\" = X'9c00')",
    "double BETWEEN -0.0 AND 'NaN' or decimal60 IN (1, NULL, 1e70) or bool = true",
    "date < '2021-12-01' AND instant >= '2021-12-01 00:00:00.25+01:00' AND time_ms != '01:02:03'",
    "fixed IS NOT NULL AND uint64 NOT IN (0, 18446744073709551615) AND decimal9 <= -0.005",
];

fn main() -> Result<()> {
    let mut count = 0;
    let mut add = |target: &str, bytes: &[u8]| {
        count += 1;
        std::fs::create_dir_all(format!("fuzz/corpus/{target}"))?;
        std::fs::write(format!("fuzz/corpus/{target}/seed-{count}"), bytes)
    };
    FILTERS.iter().try_for_each(|text| add("filter_text", text.as_bytes()))?;
    for batch in
        ParquetFile::open("testdata/events.parquet")?.scan().whole_variants(true).batches()?
    {
        for value in marquetry::variant::values(batch?.column("event")?)? {
            let Some(value) = value? else { continue };
            let metadata = value.metadata();
            add("variant", &[&[metadata.len() as u8], metadata, value.value()?].concat())?;
            add("variant", value.to_json()?.as_bytes())?;
        }
    }
    for batch in ParquetFile::open("testdata/places.parquet")?.scan().batches()? {
        batch?.column("shape")?.iter::<&[u8]>()?.flatten().try_for_each(|wkb| add("wkb", wkb))?;
    }
    for entry in std::fs::read_dir("testdata/released/encrypted")? {
        let path = entry?.path();
        if path.is_file() {
            add("encrypted", &std::fs::read(path)?)?;
        }
    }
    for entry in std::fs::read_dir("testdata/released")? {
        let path = entry?.path();
        if path.is_dir() {
            continue;
        }
        let file = ParquetFile::open(path)?;
        add("thrift", file.metadata().bytes())?;
        add("footer", file.metadata().bytes())?;
        for start in file.metadata().bytes().chunks(3000).take(2) {
            let mut block = Vec::new();
            marquetry::compression::compress(Compression::Snappy, None, start, &mut block)?;
            add("snappy", &block)?;
        }
        add("schema_text", file.schema().to_string().as_bytes())?;
        for chunk in file.metadata().row_group(0)?.columns() {
            let (chunk, read) = (chunk?, |range| file.source().read_range(range));
            for range in
                [chunk.column_index_range(), chunk.offset_index_range()].into_iter().flatten()
            {
                add("indexes", &[&[chunk.descriptor().index() as u8], &read(range)?[..]].concat())?;
            }
            chunk
                .bloom_filter_range()
                .map_or(Ok(()), |range| add("bloom_filter", &read(range)?))?;
            for page in file.pages(0, chunk.descriptor().path())?.take(2) {
                let page = page?.decompress()?;
                let choices = match page.header().encoding() {
                    Encoding::DeltaBinaryPacked => 2..4,
                    Encoding::Alp => 4..6,
                    Encoding::Plain => 6..7,
                    Encoding::DeltaLengthByteArray | Encoding::DeltaByteArray => 7..9,
                    Encoding::ByteStreamSplit => 9..11,
                    _ => 0..2,
                };
                choices.into_iter().try_for_each(|choice| {
                    add("encodings", &[&[choice, 4, 2], &page.values()[..]].concat())
                })?;
            }
        }
        // One uncompressed column in each file, so that most changes reach a decoder.
        for field in file.schema().fields().iter() {
            let chunk = file.metadata().row_group(0)?.column(field.leaves().start)?;
            let encoding = chunk
                .encodings()
                .filter(|encoding| !matches!(encoding, Encoding::Rle | Encoding::RleDictionary))
                .last();
            let has_dictionary =
                chunk.encodings().any(|encoding| encoding == Encoding::RleDictionary);
            let options = WriteOptions::default()
                .compression(Compression::Uncompressed)
                .all_columns(|column| {
                    let column = column
                        .encoding(encoding.unwrap_or(Encoding::Plain))
                        .dictionary(has_dictionary);
                    column.page_rows(40).checksums(false).bloom_filter(0.5)
                });
            let mut writer = FileWriter::new(Vec::new(), &Schema::new([field.clone()])?, options)?;
            file.scan()
                .columns([field.name()])
                .batches()?
                .try_for_each(|batch| writer.write(&batch?))?;
            add("scan", &writer.finish_into_sink()?.1)?;
        }
    }
    Ok(())
}
