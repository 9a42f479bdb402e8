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
