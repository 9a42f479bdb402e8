//! Writes a sorted file with a bloom filter. Columns are encoded on all cores.

use marquetry::write::{FileWriter, WriteOptions};
use marquetry::{Batch, Column, ParquetFile};

fn main() -> marquetry::Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("users.parquet");
    let schema = "message users { required int64 id; required binary name (STRING); }".parse()?;
    let options =
        WriteOptions::default().sorted_by(["id"]).column("name", |name| name.bloom_filter(0.01));

    let mut writer = FileWriter::create(&path, &schema, options)?;
    for first in (0..100_000i64).step_by(10_000) {
        let ids = Vec::from_iter(first..first + 10_000);
        let names = Vec::from_iter(ids.iter().map(|id| format!("user {id}")));
        let names = Column::from_values(names.iter().map(String::as_str))?;
        writer.write(&Batch::from_columns([("id", ids.into()), ("name", names)])?)?;
    }
    let names = writer.finish()?.row_group(0)?.column(1)?;

    let filter = ParquetFile::open(&path)?.bloom_filter(&names)?.expect("one was asked for");
    assert!(filter.may_contain("user 77")? && !filter.may_contain("nobody")?);
    Ok(())
}
