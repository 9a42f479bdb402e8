//! Reading by `PARQUET:field_id`.

use std::sync::Arc;

use arrow_array_60::{ArrayRef, Int32Array, Int64Array, RecordBatch, StringViewArray, StructArray};
use arrow_array_60::{DurationSecondArray, RecordBatchReader, StringArray};
use arrow_schema_60::{DataType, Field, Schema};
use marquetry::evolution::Target;
use marquetry::types::Bytes;
use marquetry::{ParquetFile, col};
use marquetry_arrow::v60::{ArrowReader, ArrowWriter, ReadOptions, WriteConverter};

fn field(name: &str, id: u8, array: &ArrayRef) -> Field {
    let metadata =
        std::collections::HashMap::from([("PARQUET:field_id".to_owned(), id.to_string())]);
    Field::new(name, array.data_type().clone(), true).with_metadata(metadata)
}

fn batch(columns: Vec<(&str, u8, ArrayRef)>) -> RecordBatch {
    let fields = Vec::from_iter(columns.iter().map(|(name, id, array)| field(name, *id, array)));
    let arrays = columns.into_iter().map(|column| column.2).collect();
    RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays).unwrap()
}

fn nested(columns: Vec<(&str, u8, ArrayRef)>) -> ArrayRef {
    Arc::new(StructArray::from(batch(columns)))
}

#[test]
fn a_table_is_matched_by_id() {
    let old = batch(vec![
        ("wait", 1, Arc::new(DurationSecondArray::from(vec![5, 6]))),
        ("n", 2, Arc::new(Int32Array::from(vec![1, 2]))),
        ("s", 3, nested(vec![("text", 4, Arc::new(StringArray::from(vec!["a", "b"])))])),
    ]);
    let mut writer = ArrowWriter::new(Vec::new(), old.schema_ref(), Default::default()).unwrap();
    writer.write(&old).unwrap();
    let file = ParquetFile::new(Bytes::from(writer.finish_into_sink().unwrap().1)).unwrap();

    // `wait` is dropped, `n` takes its name and is widened, and `s` gains and renames a member.
    let members = vec![
        ("text", 5, Arc::new(Int32Array::from(vec![None])) as ArrayRef),
        ("name", 4, Arc::new(StringViewArray::from(vec!["b"]))),
    ];
    let new =
        batch(vec![("t", 3, nested(members)), ("wait", 2, Arc::new(Int64Array::from(vec![2])))]);
    let scan = file.scan().filter(col("wait").gt(1));
    let options = ReadOptions::default().table_by_id(new.schema());
    assert_eq!(ArrowReader::new(scan.clone(), &options).unwrap().next().unwrap().unwrap(), new);
    let mut part = ArrowReader::new(scan.clone().columns(["wait"]), &options).unwrap();
    assert_eq!(part.next().unwrap().unwrap(), new.project(&[1]).unwrap());

    // The file's own Arrow schema has a duration under that name.
    let target = Target::by_id(WriteConverter::new(new.schema_ref()).unwrap().schema());
    let reader = ArrowReader::new(scan.read_as(target), &ReadOptions::default()).unwrap();
    assert_eq!(*reader.schema().field(1).data_type(), DataType::Int64);
}

fn by_arrow_rs(rows: &RecordBatch) -> ParquetFile {
    let mut writer = parquet::arrow::ArrowWriter::try_new(Vec::new(), rows.schema(), None).unwrap();
    writer.write(rows).unwrap();
    ParquetFile::new(Bytes::from(writer.into_inner().unwrap())).unwrap()
}

fn first_batch(scan: marquetry::scan::Scan, options: &ReadOptions) -> RecordBatch {
    ArrowReader::new(scan, options).unwrap().next().unwrap().unwrap()
}

#[test]
fn the_bare_times_of_arrow_rs_go_together_with_ours() {
    use arrow_array_60::{Date64Array, Time32SecondArray, TimestampSecondArray};
    use marquetry::write::FileWriter;
    use marquetry_jobs::merge::{Rewrite, with_arrow_times};

    let rows = batch(vec![
        ("at", 1, Arc::new(TimestampSecondArray::from(vec![1, 60]))),
        ("time", 2, Arc::new(Time32SecondArray::from(vec![1, 60]))),
        ("day", 3, Arc::new(Date64Array::from(vec![0, 86_400_000]))),
    ]);
    let written = |converter| {
        let mut writer =
            ArrowWriter::with_converter(Vec::new(), converter, Default::default()).unwrap();
        writer.write(&rows).unwrap();
        Bytes::from(writer.finish_into_sink().unwrap().1)
    };
    let theirs = by_arrow_rs(&rows);
    let ours = ParquetFile::new(written(WriteConverter::new(rows.schema_ref()).unwrap())).unwrap();
    let alike = written(WriteConverter::like_arrow_rs(rows.schema_ref()).unwrap());
    let reader = parquet::arrow::arrow_reader::ParquetRecordBatchReader::try_new(alike, 10);
    assert_eq!(reader.unwrap().next().unwrap().unwrap().columns(), rows.columns());

    let second = "at = '1970-01-01 00:01:00' AND time > '00:00:01.5' AND day = '1970-01-02'";
    let second = || second.parse().unwrap();
    let table = ReadOptions::default().table_by_id(rows.schema()).schema(rows.schema());
    for file in [&theirs, &ours] {
        assert_eq!(first_batch(file.scan().filter(second()), &table), rows.slice(1, 1));
    }
    let count = |scan: marquetry::scan::Scan| -> usize {
        scan.filter(second()).batches().unwrap().map(|batch| batch.unwrap().len()).sum()
    };
    assert_eq!(count(with_arrow_times(theirs.scan()).unwrap()), 1);

    let job = Rewrite::new(vec![theirs, ours]).unwrap();
    let options = job.options(Default::default()).unwrap();
    let mut writer = FileWriter::new(Vec::new(), job.schema(), options).unwrap();
    job.run(&mut writer, |_| {}).unwrap();
    let joined = ParquetFile::new(Bytes::from(writer.finish_into_sink().unwrap().1)).unwrap();
    assert_eq!(count(joined.scan()), 2);
}

#[test]
fn negative_intervals_and_row_numbers_survive_a_schema() {
    use arrow_array_60::types::IntervalDayTime;
    use arrow_array_60::{IntervalDayTimeArray, IntervalYearMonthArray};

    let rows = batch(vec![
        ("months", 1, Arc::new(IntervalYearMonthArray::from(vec![-13]))),
        ("days", 2, Arc::new(IntervalDayTimeArray::from(vec![IntervalDayTime::new(-1, -2)]))),
    ]);
    let scan = by_arrow_rs(&rows).scan().signed_row_numbers("n");
    let found = first_batch(scan, &ReadOptions::default().schema(rows.schema()));
    let numbers: ArrayRef = Arc::new(Int64Array::from(vec![0]));
    assert_eq!(found.columns(), [rows.columns(), &[numbers]].concat());
}
