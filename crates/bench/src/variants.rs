//! One path of a million shredded events, read and filtered.

use std::fs::File;
use std::hint::black_box;
use std::path::Path;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int64Array};
use marquetry::predicate::Predicate;
use marquetry::projection::Projection;
use marquetry::schema::{DataType, Schema};
use marquetry::write::FileWriter;
use marquetry::{Batch, Column, ParquetFile, variant};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet_variant::VariantPath;
use parquet_variant_compute::{GetOptions, variant_get};
use serde_json::json;

use crate::python::Python;
use crate::race::{Race, Result};
use crate::readers::BATCH;

const ROWS: usize = 1_000_000;
/// Users are scattered, so that statistics rule nothing out.
const USERS: i64 = 1000;
const WANTED_USER: i64 = 77;

/// The user's id also stands in a plain column.
fn write_events(path: &Path) -> Result {
    let mut rng = fastrand::Rng::with_seed(1);
    let users = Vec::from_iter((0..ROWS).map(|_| rng.i64(0..USERS)));
    let event = |user: &i64| {
        let user = json!({"id": user, "name": format!("user {user}")});
        json!({"user": user, "text": rng.u128(..).to_string(), "tags": [rng.u8(..), 2]}).to_string()
    };
    let texts = Vec::from_iter(users.iter().map(event));
    let events = variant::from_json(&Column::from_values(texts.iter().map(String::as_str))?)?;
    let field = variant::field("v", variant::infer_shape(&events.slice(0..1000)?)?.as_ref())?;
    let batch = Batch::from_columns([("plain", users.into()), ("v", events)])?;
    let schema = Schema::new([batch.fields()[0].retyped(DataType::Int64, true), field])?;
    let mut writer = FileWriter::create(path, &schema, Default::default())?;
    writer.write(&batch)?;
    Ok(writer.finish().map(drop)?)
}

/// arrow-rs does not find a path's leaves by itself, so it is told them.
fn count_theirs(path: &Path, count: fn(&Int64Array) -> Result<usize>) -> Result<usize> {
    let builder = ParquetRecordBatchReaderBuilder::try_new(File::open(path)?)?;
    let leaves =
        ["v.metadata", "v.value", "v.typed_value.user.value", "v.typed_value.user.typed_value.id"];
    let mask = ProjectionMask::columns(builder.parquet_schema(), leaves);
    let field = Arc::new(arrow_schema::Field::new("id", arrow_schema::DataType::Int64, true));
    let options =
        GetOptions::new_with_path(VariantPath::try_from("user.id")?).with_as_type(Some(field));
    let mut total = 0;
    for batch in builder.with_projection(mask).with_batch_size(BATCH).build()? {
        let ids: ArrayRef = variant_get(batch?.column(0), options.clone())?;
        total += count(ids.as_primitive::<Int64Type>())?;
    }
    Ok(total)
}

fn count_ours(scan: marquetry::scan::Scan) -> Result<usize> {
    let counts = scan.batches()?.map(|batch| black_box(batch).map(|batch| batch.len()));
    Ok(counts.sum::<marquetry::Result<_>>()?)
}

pub fn compare(path: &Path) -> Result {
    write_events(path)?;
    let python = Python::start()?;
    let scan =
        || ParquetFile::open(path).map(|file| file.scan().threads(1).projection(Projection::new()));
    let duckdb = |query: &str| json!({"path": path, "sql": query});

    let ours = || count_ours(scan()?.variant_path("id", "v", "user.id".parse()?, DataType::Int64));
    let theirs = || count_theirs(path, |ids| Ok(ids.len() - arrow_array::Array::null_count(ids)));
    let query = duckdb("SELECT count(v.user.id::BIGINT) FROM read_parquet(?)");
    check_counts([ours()?, theirs()?, python.call("count_duckdb", &query)?.count as usize])?;
    // The floor follows a peer, as we do. Right after us, it would find our code still in the cache.
    Race::new()
        .with("marquetry", || ours().map(drop))
        .with("arrow-rs", || theirs().map(drop))
        .with("floor", || count_ours(scan()?.columns(["plain"])).map(drop))
        .with_own_clock("DuckDB", || python.time("count_duckdb", &query))
        .run("variant", "reading a path")?;

    let filtered = |column: &str| {
        count_ours(scan()?.filter(format!("{column} = {WANTED_USER}").parse::<Predicate>()?))
    };
    let wanted = |ids: &Int64Array| {
        Ok(arrow_ord::cmp::eq(ids, &Int64Array::new_scalar(WANTED_USER))?.true_count())
    };
    let theirs = || count_theirs(path, wanted);
    let query = duckdb(&format!(
        "SELECT count(*) FROM read_parquet(?) WHERE v.user.id::BIGINT = {WANTED_USER}"
    ));
    check_counts([
        filtered("v:user.id")?,
        theirs()?,
        python.call("count_duckdb", &query)?.count as usize,
    ])?;
    Race::new()
        .with("marquetry", || filtered("v:user.id").map(drop))
        .with("arrow-rs", || theirs().map(drop))
        .with("floor", || filtered("plain").map(drop))
        .with_own_clock("DuckDB", || python.time("count_duckdb", &query))
        .run("variant", "filtering on a path")
}

fn check_counts(counts: [usize; 3]) -> Result {
    if counts != [counts[0]; 3] {
        return Err(format!("the readers disagree: {counts:?}").into());
    }
    Ok(())
}
