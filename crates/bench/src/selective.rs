//! Reads that need little of a file. Each side opens the file, prunes with statistics and the page
//! index, and filters rows before it decodes the other columns.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use arrow_arith::boolean::and;
use arrow_array::{
    Array, BooleanArray, Date32Array, Decimal128Array, Int64Array, RecordBatch, Scalar,
};
use arrow_ord::cmp::{gt_eq, lt_eq};
use arrow_schema::{ArrowError, SchemaRef};
use marquetry::scan::Scan;
use marquetry::selection::RowSelection;
use marquetry::{ParquetFile, col};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::arrow::arrow_reader::{
    self as theirs, ArrowPredicateFn, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
    RowFilter,
};
use parquet::file::metadata::{PageIndexPolicy, ParquetStatisticsPolicy};

use crate::race::{Race, Result};
use crate::readers::{BATCH, check_equal, drain, ours, schemas};

/// A column, and the least and greatest value that pass.
type Range = (&'static str, Arc<dyn Array>, Arc<dyn Array>);

fn overlaps(
    min: &dyn Array,
    max: &dyn Array,
    (_, low, high): &Range,
) -> std::result::Result<BooleanArray, ArrowError> {
    and(&gt_eq(&max, &Scalar::new(low))?, &lt_eq(&min, &Scalar::new(high))?)
}

fn their_reader(
    path: &Path,
    schema: &SchemaRef,
    columns: &[&str],
    ranges: &[Range],
    rows: Option<&BooleanArray>,
) -> Result<theirs::ParquetRecordBatchReader> {
    let options = ArrowReaderOptions::new()
        .with_schema(schema.clone())
        .with_page_index_policy(PageIndexPolicy::Required);
    let mut builder =
        ParquetRecordBatchReaderBuilder::try_new_with_options(File::open(path)?, options)?
            .with_batch_size(BATCH);
    let (metadata, mut predicates) =
        (builder.metadata().clone(), Vec::<Box<dyn theirs::ArrowPredicate>>::new());
    let stored = metadata.file_metadata().schema_descr();
    if let Some(range) = ranges.first() {
        let statistics = StatisticsConverter::try_new(range.0, schema, stored)?;
        let passing = overlaps(
            &statistics.row_group_mins(metadata.row_groups())?,
            &statistics.row_group_maxes(metadata.row_groups())?,
            range,
        )?;
        let (groups, index) = (
            Vec::from_iter(passing.values().set_indices()),
            &**metadata.page_index().ok_or("no page index")?,
        );
        let passing = overlaps(
            &statistics.data_page_mins(index, &groups)?,
            &statistics.data_page_maxes(index, &groups)?,
            range,
        )?;
        let counts = statistics
            .data_page_row_counts(index, metadata.row_groups(), &groups)?
            .ok_or("no page sizes")?;
        let selectors =
            counts.values().iter().zip(passing.values()).map(|(&rows, passes)| {
                theirs::RowSelector { row_count: rows as usize, skip: !passes }
            });
        builder = builder.with_row_groups(groups).with_row_selection(selectors.collect());
    }
    for range in ranges.iter().cloned() {
        let column = ProjectionMask::columns(stored, [range.0]);
        predicates.push(Box::new(ArrowPredicateFn::new(column, move |batch: RecordBatch| {
            overlaps(batch.column(0), batch.column(0), &range)
        })));
    }
    builder = match rows {
        Some(rows) => builder
            .with_row_selection(theirs::RowSelection::from_filters(std::slice::from_ref(rows))),
        None => builder.with_row_filter(RowFilter::new(predicates)),
    };
    Ok(builder.with_projection(ProjectionMask::columns(stored, columns.iter().copied())).build()?)
}

pub fn lineitem(path: &Path) -> Result {
    let [_, schema] = schemas(path)?;
    let compare = |case,
                   columns: &[&str],
                   ranges: &[Range],
                   rows: Option<&BooleanArray>,
                   narrow: &dyn Fn(Scan) -> Scan| {
        let projected = Arc::new(
            schema.project(
                &columns
                    .iter()
                    .map(|name| schema.index_of(name))
                    .collect::<std::result::Result<Vec<_>, _>>()?,
            )?,
        );
        let our_reader = || ours(narrow(ParquetFile::open(path)?.scan().threads(1)), &projected);
        let their_reader = || their_reader(path, &schema, columns, ranges, rows);
        check_equal(our_reader()?, their_reader()?)?;
        Race::new()
            .with("arrow-rs", || drain(their_reader()?))
            .with("marquetry", || drain(our_reader()?))
            .run("selective", case)
    };
    let file = ParquetFile::open(path)?;
    let total = file.metadata().num_rows();
    let middle = file
        .scan()
        .selection(RowSelection::from_ranges(std::iter::once(total / 2..total)))
        .batches()?
        .next()
        .ok_or("no rows")??;
    let key = middle.column("l_orderkey")?.values::<i64>()?[0];
    let point = Arc::new(Int64Array::from(vec![key]));
    let columns = ["l_orderkey", "l_quantity", "l_extendedprice"];
    compare("point lookup", &columns, &[("l_orderkey", point.clone(), point)], None, &|scan| {
        scan.filter(col("l_orderkey").eq(key))
    })?;

    let date = |days| Arc::new(Date32Array::from(vec![days]));
    let decimal =
        |cents| Decimal128Array::from(vec![cents]).with_precision_and_scale(15, 2).map(Arc::new);
    let q6: [Range; 3] = [
        ("l_shipdate", date(8766), date(9130)),
        ("l_discount", decimal(5)?, decimal(7)?),
        ("l_quantity", decimal(i128::MIN)?, decimal(2399)?),
    ];
    let filter: marquetry::predicate::Predicate =
        "l_shipdate >= '1994-01-01' AND l_shipdate < '1995-01-01' AND l_discount BETWEEN 0.05 AND 0.07 AND l_quantity < 24".parse()?;
    compare("Q6 filter", &["l_extendedprice", "l_discount"], &q6, None, &|scan| {
        scan.filter(filter.clone())
    })?;

    let mut rng = fastrand::Rng::with_seed(1);
    let chosen = Vec::from_iter((0..total).map(|_| rng.u8(..100) == 0));
    let (bits, all): (marquetry::types::Bitmap, Vec<_>) = (
        chosen.iter().copied().collect(),
        schema.fields().iter().map(|field| &**field.name()).collect(),
    );
    compare("1% scattered", &all, &[], Some(&chosen.into()), &|scan| {
        scan.selection(RowSelection::from_bitmap(bits.clone()))
    })
}

pub fn one_column(path: &Path) -> Result {
    let their_reader = || -> Result<_> {
        let skip = || ParquetStatisticsPolicy::SkipAll;
        let options = ArrowReaderOptions::new()
            .with_column_stats_policy(skip())
            .with_encoding_stats_policy(skip())
            .with_size_stats_policy(skip());
        let builder =
            ParquetRecordBatchReaderBuilder::try_new_with_options(File::open(path)?, options)?;
        let column = ProjectionMask::leaves(builder.parquet_schema(), [1000]);
        Ok(builder.with_projection(column).with_batch_size(BATCH).build()?)
    };
    let scan =
        || ParquetFile::open(path).map(|file| file.scan().columns(["feature_1000"]).threads(1));
    let our_reader = || marquetry_arrow::v60::ArrowReader::new(scan()?, &Default::default());
    check_equal(our_reader()?, their_reader()?)?;
    Race::new()
        .with("arrow-rs", || drain(their_reader()?))
        .with("marquetry", || drain(our_reader()?))
        .run("selective", "one column of wide")?;

    let file = ParquetFile::open(path)?;
    let members = file.schema().fields()[..1000].to_vec();
    let group = |members: &[marquetry::schema::Field]| {
        marquetry::schema::Field::new(
            "s",
            marquetry::schema::DataType::Struct(members.iter().cloned().collect()),
            true,
        )
    };
    let nested = marquetry::write::FileWriter::new(
        Vec::new(),
        &marquetry::schema::Schema::new([group(&members)])?,
        Default::default(),
    )?
    .finish()?;
    let by_name: marquetry::projection::Projection =
        members.iter().map(|field| field.name()).collect();
    let clipped = marquetry::projection::Projection::new()
        .clip([group(&Vec::from_iter(members.iter().step_by(2).cloned()))]);
    Race::new()
        .with("marquetry", || Ok(by_name.resolve(file.metadata()).map(drop)?))
        .run("planning", "1,000 of 2,000 columns")?;
    Race::new()
        .with("marquetry", || Ok(clipped.resolve(&nested).map(drop)?))
        .run("planning", "a struct clipped from 1,000 fields to 500")
}
