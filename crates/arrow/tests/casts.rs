//! A schema that differs from the data's changes no value.

use std::sync::Arc;

use arrow_array_60::*;
use arrow_schema_60::{DataType, Field, Schema, SchemaRef};
use marquetry::ParquetFile;
use marquetry::metadata::KeyValue;
use marquetry::types::Bytes;
use marquetry::write::WriteOptions;
use marquetry_arrow::v60::{ArrowReader, ArrowWriter, ReadOptions};

fn schema_of(data_type: &DataType) -> SchemaRef {
    let id = std::collections::HashMap::from([("PARQUET:field_id".to_owned(), "1".to_owned())]);
    Arc::new(Schema::new(vec![Field::new("x", data_type.clone(), true).with_metadata(id)]))
}

fn write(
    declared: &DataType,
    values: ArrayRef,
    options: WriteOptions,
) -> marquetry::Result<ParquetFile> {
    let mut writer = ArrowWriter::new(Vec::new(), &schema_of(declared), options)?;
    writer.write(&RecordBatch::try_new(schema_of(values.data_type()), vec![values]).unwrap())?;
    ParquetFile::new(Bytes::from(writer.finish_into_sink()?.1))
}

fn file_of(values: impl Array + 'static) -> ParquetFile {
    write(&values.data_type().clone(), Arc::new(values), WriteOptions::default()).unwrap()
}

fn read(file: &ParquetFile, options: ReadOptions) -> Result<ArrayRef, String> {
    let mut reader = ArrowReader::new(file.scan(), &options).map_err(|error| error.to_string())?;
    Ok(reader.next().unwrap().map_err(|error| error.to_string())?.column(0).clone())
}

fn read_as(file: &ParquetFile, data_type: &DataType) -> Result<ArrayRef, String> {
    read(file, ReadOptions::default().schema(schema_of(data_type)))
}

#[test]
fn seconds_from_arrow_rs_are_the_same_instant_in_milliseconds() {
    let seconds: ArrayRef = Arc::new(TimestampSecondArray::from(vec![1_700_000_000]));
    let batch = RecordBatch::try_new(schema_of(seconds.data_type()), vec![seconds]).unwrap();
    let mut writer =
        parquet::arrow::ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    let file = ParquetFile::new(Bytes::from(writer.into_inner().unwrap())).unwrap();
    let millis = TimestampMillisecondArray::from(vec![1_700_000_000_000]);
    assert_eq!(*read_as(&file, millis.data_type()).unwrap(), millis);
}

#[test]
fn a_duration_keeps_its_length() {
    let seconds = DurationSecondArray::from(vec![5]);
    let millis = DurationMillisecondArray::from(vec![5000]);
    let file = file_of(seconds.clone());
    assert_eq!(*read_as(&file, millis.data_type()).unwrap(), millis);
    let by_id = ReadOptions::default().table_by_id(schema_of(millis.data_type()));
    assert_eq!(*read(&file, by_id).unwrap(), millis);

    let written = write(millis.data_type(), Arc::new(seconds), WriteOptions::default());
    let Err(error) = written else { panic!("seconds were written as milliseconds") };
    assert!(error.to_string().contains("Duration"), "{error}");
}

#[test]
fn a_cast_that_would_round_or_overflow_is_an_error() {
    let decimal =
        |value| Decimal128Array::from(vec![value]).with_precision_and_scale(9, 2).unwrap();
    let float = |value| file_of(Float64Array::from(vec![value]));
    let millis = |value| file_of(DurationMillisecondArray::from(vec![value]));
    for (inexact, exact, data_type) in [
        (float(1.9), float(2.0), DataType::Int32),
        (float(1e300), float(0.5), DataType::Float32),
        (file_of(decimal(125)), file_of(decimal(120)), DataType::Decimal128(9, 1)),
        (millis(1500), millis(2000), DataType::Duration(arrow_schema_60::TimeUnit::Second)),
    ] {
        let error = read_as(&inexact, &data_type).unwrap_err();
        assert!(error.contains("does not fit"), "{error}");
        assert_eq!(*read_as(&exact, &data_type).unwrap().data_type(), data_type);
    }
}

#[test]
fn the_legacy_calendar_is_rebased() {
    let version = KeyValue::new("org.apache.spark.version", Some("2.4.8".into()));
    let julian = Arc::new(Date32Array::from(vec![-719_164]));
    let file = write(&DataType::Date32, julian, WriteOptions::default().key_value(version));
    let first_day = Date32Array::from(vec![-719_162]);
    assert_eq!(*read(&file.unwrap(), ReadOptions::default()).unwrap(), first_day);
}

#[test]
fn text_is_parsed_exactly() {
    let text = |values: &[&str]| file_of(StringArray::from(values.to_vec()));
    let seconds = DataType::Timestamp(arrow_schema_60::TimeUnit::Second, None);
    assert_eq!(
        *read_as(&text(&["0.1"]), &DataType::Float32).unwrap(),
        Float32Array::from(vec![0.1])
    );
    for (values, data_type) in [
        (&["1e300"][..], DataType::Float32),
        (&["9999-12-31T00:00:00", "2020-01-01T00:00:00.5"], seconds),
    ] {
        assert!(read_as(&text(values), &data_type).unwrap_err().contains("does not fit"));
    }
}
