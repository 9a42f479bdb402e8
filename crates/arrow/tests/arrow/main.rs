//! Us against arrow-rs, in both directions, with Arrow's full validation on all that we give.

mod jobs;
#[path = "../../../../tests/common/setting.rs"]
mod setting;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::builder::{Int32Builder, MapBuilder, MapFieldNames, StringBuilder};
use arrow_array::cast::AsArray;
use arrow_array::types::{Int32Type, IntervalDayTime};
use arrow_array::*;
use arrow_schema::{DataType, Field, Schema, SchemaRef, TimeUnit};
use arrow_select::concat::concat_batches;
use marquetry::ParquetFile;
use marquetry::types::Bytes;
use marquetry::write::WriteOptions;
use marquetry_arrow::v60::{ArrowReader, ArrowWriter, ReadOptions, Strings, statistics_to_arrow};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::file::properties::WriterProperties;
use {arrow_array_60 as arrow_array, arrow_cast_60::cast, arrow_schema_60 as arrow_schema};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn whole(reader: impl RecordBatchReader) -> Result<RecordBatch> {
    let schema = reader.schema();
    let batches: Vec<_> = reader.collect::<std::result::Result<_, _>>()?;
    for array in batches.iter().flat_map(RecordBatch::columns) {
        array.to_data().validate_full()?;
    }
    Ok(concat_batches(&schema, &batches)?)
}

fn we_read(bytes: &Bytes, options: &ReadOptions) -> Result<RecordBatch> {
    whole(ArrowReader::new(ParquetFile::new(bytes.clone())?.scan().batch_size(999), options)?)
}

fn they_read(bytes: &Bytes) -> Result<RecordBatch> {
    whole(ParquetRecordBatchReaderBuilder::try_new(bytes.clone())?.build()?)
}

fn we_write(batch: &RecordBatch, options: WriteOptions) -> Bytes {
    let mut bytes = Vec::new();
    let mut writer = ArrowWriter::new(&mut bytes, batch.schema_ref(), options).unwrap();
    // Slices have offsets into their buffers, which the writer has to honour.
    writer.write(&batch.slice(0, 1)).unwrap();
    writer.write(&batch.slice(1, batch.num_rows() - 1)).unwrap();
    writer.finish().unwrap();
    bytes.into()
}

fn they_write(batch: &RecordBatch, properties: Option<WriterProperties>) -> Bytes {
    let mut writer =
        parquet::arrow::ArrowWriter::try_new(Vec::new(), batch.schema(), properties).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap().into()
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let is_parquet =
        |path: &PathBuf| path.is_file() && path.extension() == Some("parquet".as_ref());
    let mut files = Vec::from_iter(paths.filter(is_parquet));
    files.sort();
    files
}

fn trips() -> Bytes {
    std::fs::read("../../testdata/trips.parquet").unwrap().into()
}

#[test]
fn files_read_as_they_do_in_arrow_rs() {
    let public = setting::setting("PARQUET_TEST_DATA").map(PathBuf::from);
    let public =
        public.map(|root| if root.join("data").is_dir() { root.join("data") } else { root });
    let folders = ["../../testdata/pyarrow", "../../testdata/released"].map(PathBuf::from);
    let mut compared = 0;
    for path in folders.iter().chain(&public).flat_map(|folder| files_in(folder)) {
        // One outgrows 32-bit offsets. Of the others arrow-rs wraps timestamps round, believes a
        // footer that counts no rows, or lets a wrong checksum pass.
        let name = path.file_name().unwrap().to_string_lossy();
        if ["large_string_map", "int96_from_spark", "repeated_no_annotation", "corrupt"]
            .iter()
            .any(|word| name.contains(word))
        {
            continue;
        }
        let bytes = std::fs::read(&path).unwrap().into();
        let Ok(theirs) = they_read(&bytes) else { continue };
        let ours = we_read(&bytes, &ReadOptions::default())
            .unwrap_or_else(|error| panic!("{path:?}: {error}"));
        for (ours, theirs) in ours.columns().iter().zip(theirs.columns()) {
            let types = (ours.data_type(), theirs.data_type());
            assert!(types.0.equals_datatype(types.1), "{path:?}: {types:?}");
        }
        let exact = we_read(&bytes, &ReadOptions::default().schema(theirs.schema())).unwrap();
        assert_eq!(exact, theirs, "{path:?}");
        for strings in [Strings::Views, Strings::Dictionaries] {
            let other = we_read(&bytes, &ReadOptions::default().strings(strings)).unwrap();
            for (other, ours) in other.columns().iter().zip(ours.columns()) {
                assert_eq!(&cast(other, ours.data_type()).unwrap(), ours, "{path:?}");
            }
        }
        compared += 1;
    }
    assert!(compared >= if public.is_some() { 85 } else { 25 }, "only {compared} files");
}

fn every_type() -> RecordBatch {
    use DataType::*;
    let numbers: ArrayRef =
        Arc::new(Int32Array::from(vec![Some(7), None, Some(0), Some(7), Some(100)]));
    let wide = cast(&numbers, &Int64).unwrap();
    let text = [Some("a"), None, Some(""), Some("more than twelve bytés"), Some("a")];
    let text: ArrayRef = Arc::new(StringArray::from(text.to_vec()));
    let pairs = [Some([Some(1), None]), None, Some([Some(3), Some(4)]), Some([None, None]), None];
    let pairs: ArrayRef = Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(pairs));
    let item = Arc::new(Field::new("element", Int32, true));
    let dictionary = |keys, values| Dictionary(Box::new(keys), Box::new(values));
    let zone = Some("Europe/Oslo".into());
    let casts = [
        (
            &numbers,
            vec![Boolean, Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64, Float16],
        ),
        (
            &numbers,
            vec![
                Float32,
                Float64,
                Date32,
                Time32(TimeUnit::Millisecond),
                dictionary(UInt16, Int32),
            ],
        ),
        (&numbers, vec![Decimal32(7, 2), Decimal64(15, 3), Decimal128(30, 0), Decimal256(70, 9)]),
        (&wide, vec![Time64(TimeUnit::Nanosecond), Duration(TimeUnit::Second)]),
        (
            &wide,
            vec![
                Timestamp(TimeUnit::Microsecond, None),
                Timestamp(TimeUnit::Nanosecond, Some("+01:00".into())),
            ],
        ),
        (
            &text,
            vec![
                Utf8,
                LargeUtf8,
                Utf8View,
                Binary,
                LargeBinary,
                BinaryView,
                dictionary(Int8, Utf8),
            ],
        ),
        (
            &pairs,
            vec![
                List(item.clone()),
                LargeList(item.clone()),
                FixedSizeList(item.clone(), 2),
                ListView(item),
            ],
        ),
    ];
    let casts =
        casts.iter().flat_map(|(array, types)| types.iter().map(|to| cast(array, to).unwrap()));
    let mut map = MapBuilder::new(
        Some(MapFieldNames { entry: "key_value".into(), key: "key".into(), value: "value".into() }),
        StringBuilder::new(),
        Int32Builder::new(),
    );
    for row in 0..5 {
        map.keys().append_value("key");
        map.values().append_option((row > 0).then_some(row));
        map.append(row != 2).unwrap();
    }
    let members = vec![Field::new("n", Int32, true), Field::new("t", Utf8, true)];
    let others: [ArrayRef; 7] = [
        Arc::new(NullArray::new(5)),
        Arc::new(map.finish()),
        Arc::new(StructArray::new(
            members.into(),
            vec![numbers.clone(), text.clone()],
            pairs.nulls().cloned(),
        )),
        Arc::new(Date64Array::from_iter_values((0..5).map(|day| day * 86_400_000))),
        Arc::new(
            TimestampMillisecondArray::from_iter_values(0..5).with_timezone_opt::<Arc<str>>(zone),
        ),
        Arc::new(IntervalDayTimeArray::from_iter_values(
            (0..5).map(|day| IntervalDayTime::new(day, 9)),
        )),
        Arc::new(FixedSizeBinaryArray::try_from_iter((0..5u128).map(u128::to_be_bytes)).unwrap()),
    ];
    let arrays = Vec::from_iter(casts.chain(others));
    let fields = arrays.iter().enumerate().map(|(index, array)| {
        let mut metadata =
            std::collections::HashMap::from([("PARQUET:field_id".to_owned(), index.to_string())]);
        if *array.data_type() == Binary {
            metadata.insert("ARROW:extension:name".into(), "example.blob".into());
        }
        Field::new(format!("c{index}"), array.data_type().clone(), true).with_metadata(metadata)
    });
    RecordBatch::try_new(Arc::new(Schema::new(Vec::from_iter(fields))), arrays).unwrap()
}

#[test]
fn every_type_survives_either_writer_and_either_reader() {
    let batch = every_type();
    let (ours, theirs) = (we_write(&batch, WriteOptions::default()), they_write(&batch, None));
    let options = ReadOptions::default();
    for found in [we_read(&ours, &options), they_read(&ours), we_read(&theirs, &options)] {
        let found = found.unwrap();
        for (index, expected) in batch.columns().iter().enumerate() {
            assert_eq!(found.schema().field(index), batch.schema().field(index));
            assert_eq!(found.column(index), expected);
        }
    }
}

#[test]
fn alp_passes_both_ways() {
    let mut rng = fastrand::Rng::with_seed(1);
    let odd = [f64::NAN, -0.0, f64::INFINITY, 1e300, std::f64::consts::PI];
    let price = |row: usize| match row % 97 {
        0 => None,
        1 => Some(odd[row % 5]),
        _ => Some(f64::from(rng.i32(-99_999..99_999)) / 100.0),
    };
    let doubles: ArrayRef = Arc::new(Float64Array::from_iter((0..5000).map(price)));
    let floats = cast(&doubles, &DataType::Float32).unwrap();
    let batch = RecordBatch::try_from_iter([("doubles", doubles), ("floats", floats)]).unwrap();
    let alp = marquetry::encoding::Encoding::Alp;
    let ours = we_write(
        &batch,
        WriteOptions::default().all_columns(|column| column.dictionary(false).encoding(alp)),
    );
    let properties = WriterProperties::builder().set_dictionary_enabled(false);
    let theirs =
        they_write(&batch, Some(properties.set_encoding(parquet::basic::Encoding::ALP).build()));
    for bytes in [&ours, &theirs] {
        let file = ParquetFile::new(bytes.clone()).unwrap();
        assert!(
            file.pages(0, "floats").unwrap().all(|page| page.unwrap().header().encoding() == alp)
        );
    }
    assert_eq!(they_read(&ours).unwrap(), batch);
    assert_eq!(we_read(&theirs, &ReadOptions::default()).unwrap(), batch);
}

#[test]
fn a_schema_clips_reorders_casts_and_fills() {
    let stop =
        [Field::new("minutes", DataType::Int16, true), Field::new("new", DataType::Utf8, true)];
    let stops = Field::new_list("stops", Field::new_struct("item", stop.to_vec(), true), true);
    let schema: SchemaRef =
        Arc::new(Schema::new(vec![stops, Field::new("id", DataType::Float64, true)]));
    let options = ReadOptions::default().schema(schema.clone());
    let (scan, _) = options.prepare(ParquetFile::new(trips()).unwrap().scan()).unwrap();
    assert_eq!(scan.reader().unwrap().projected().leaves(), [0, 7]);

    let batch = we_read(&trips(), &options).unwrap();
    let stops = batch.column(0).as_list::<i32>().values().as_struct();
    assert_eq!(batch.schema(), schema);
    assert_eq!(**stops.column(0), Int16Array::from(vec![12, 12, 18, 12, 12, 15, 12, 15, 12]));
    assert_eq!(stops.column(1).null_count(), 9);
    assert_eq!(**batch.column(1), Float64Array::from_iter_values((1..=8).map(f64::from)));

    let narrow = Schema::new(vec![Field::new("fare", DataType::Int8, true)]);
    let error = we_read(&trips(), &ReadOptions::default().schema(narrow.into())).unwrap_err();
    assert!(error.to_string().contains("fare"), "{error}");
}

#[test]
fn buffers_pass_without_a_copy() {
    let column = marquetry::Column::from(vec![1i64, 2, 3]);
    let array = marquetry_arrow::v60::to_arrow(&column, &DataType::Int64).unwrap();
    let back = marquetry_arrow::v60::from_arrow(&array, column.data_type()).unwrap();
    assert!(std::ptr::eq(column.values::<i64>().unwrap(), back.values().unwrap()));
}

#[test]
fn bytes_outside_the_offsets_do_not_pass_for_text() {
    let data = marquetry::column::Data::Offsets {
        offsets: vec![1, 2].into(),
        bytes: Bytes::from_static(b"\xffa\xff"),
    };
    let column =
        marquetry::Column::new(marquetry::schema::DataType::String, 1, None, data).unwrap();
    let array = marquetry_arrow::v60::to_arrow(&column, &DataType::Utf8).unwrap();
    assert_eq!(
        (array.as_string::<i32>().value_data(), array.as_string::<i32>().value(0)),
        (&b"a"[..], "a")
    );
}

#[test]
fn statistics_are_arrays() {
    let file = ParquetFile::new(trips()).unwrap();
    let fares = marquetry::statistics::Statistics::of_row_groups(
        file.metadata(),
        file.schema().field("fare").unwrap(),
    );
    let fares = statistics_to_arrow(&fares.unwrap(), &ReadOptions::default()).unwrap();
    assert_eq!(*fares["max_value"], Float64Array::from(vec![240.0]));
    assert_eq!(*fares["null_count"], UInt64Array::from(vec![1]));
}

fn words(
    keys: impl IntoIterator<Item = Option<i8>>,
    words: Vec<Option<String>>,
    is_ordered: bool,
) -> RecordBatch {
    let array =
        DictionaryArray::new(Int8Array::from_iter(keys), Arc::new(StringArray::from(words)));
    let field = Field::new("w", array.data_type().clone(), true).with_dict_is_ordered(is_ordered);
    RecordBatch::try_new(Arc::new(Schema::new(vec![field])), vec![Arc::new(array)]).unwrap()
}

#[test]
fn an_ordered_dictionary_keeps_its_entries() {
    let grades = ["none", "low", "middle", "high"];
    let mut entries = Vec::from_iter(grades.map(|grade| Some(grade.to_owned())));
    entries.insert(1, None);
    let batch = words([None, Some(4), Some(1), Some(2)], entries, true);
    let bytes = we_write(&batch, WriteOptions::default().row_group_rows(1));
    let scan = ParquetFile::new(bytes.clone()).unwrap().scan();
    for found in
        ArrowReader::new(scan, &ReadOptions::default()).unwrap().map(|batch| batch.unwrap())
    {
        assert_eq!(found.schema().field(0).dict_is_ordered(), Some(true));
        assert_eq!(
            **found.column(0).as_any_dictionary().values(),
            StringArray::from(grades.to_vec())
        );
    }
    let theirs = cast(they_read(&bytes).unwrap().column(0), &DataType::Utf8).unwrap();
    assert_eq!(*theirs, StringArray::from(vec![None, Some("high"), None, Some("low")]));
}

#[test]
fn keys_that_a_row_group_outgrows_are_read_and_written() {
    let hundred = |letter| {
        words((0..100).map(Some), (0..100).map(|n| Some(format!("{letter}{n}"))).collect(), false)
    };
    let batches = [hundred('p'), hundred('q')];
    let expected = StringArray::from_iter_values(
        (0..200).map(|n| format!("{}{}", ['p', 'q'][n / 100], n % 100)),
    );

    for dictionary in [true, false] {
        let mut bytes = Vec::new();
        let options = WriteOptions::default().all_columns(|column| column.dictionary(dictionary));
        let mut ours = ArrowWriter::new(&mut bytes, batches[0].schema_ref(), options).unwrap();
        batches.iter().for_each(|batch| ours.write(batch).unwrap());
        ours.finish().unwrap();
        assert_eq!(
            *cast(they_read(&bytes.into()).unwrap().column(0), &DataType::Utf8).unwrap(),
            expected
        );
    }

    let mut theirs =
        parquet::arrow::ArrowWriter::try_new(Vec::new(), batches[0].schema(), None).unwrap();
    batches.iter().for_each(|batch| theirs.write(batch).unwrap());
    let scan = ParquetFile::new(Bytes::from(theirs.into_inner().unwrap())).unwrap().scan();
    let found = whole_as_text(ArrowReader::new(scan, &ReadOptions::default()).unwrap());
    assert_eq!(*found, expected);
}

fn whole_as_text(reader: ArrowReader) -> ArrayRef {
    let parts = Vec::from_iter(
        reader.map(|batch| cast(batch.unwrap().column(0), &DataType::Utf8).unwrap()),
    );
    arrow_select::concat::concat(&Vec::from_iter(parts.iter().map(|part| &**part))).unwrap()
}

#[test]
fn a_fixed_size_that_the_file_contradicts_is_set_aside() {
    let lists =
        ListArray::from_iter_primitive::<Int32Type, _, _>([Some([Some(1), Some(2), Some(3)])]);
    let item = Arc::new(Field::new("element", DataType::Int32, true));
    let claimed = Schema::new(vec![Field::new("v", DataType::FixedSizeList(item, 2), true)]);
    let mut bytes = Vec::new();
    let mut writer = ArrowWriter::new(&mut bytes, &claimed, WriteOptions::default()).unwrap();
    writer
        .write(&RecordBatch::try_from_iter([("v", Arc::new(lists) as ArrayRef)]).unwrap())
        .unwrap();
    writer.finish().unwrap();
    let found = we_read(&bytes.into(), &ReadOptions::default()).unwrap();
    assert_eq!(**found.column(0).as_list::<i32>().values(), Int32Array::from(vec![1, 2, 3]));
}

#[test]
fn a_wide_timestamp_takes_a_coarser_unit_where_it_must() {
    let wide = marquetry::schema::DataType::WideTimestamp {
        unit: marquetry::schema::TimeUnit::Nanos,
        utc: false,
    };
    let column = marquetry::Column::from(vec![1000i128 << 62]).with_type(wide).unwrap();
    let convert = |unit| marquetry_arrow::v60::to_arrow(&column, &DataType::Timestamp(unit, None));
    let refusal = convert(TimeUnit::Nanosecond).unwrap_err();
    assert_eq!(refusal.remedy(), Some(marquetry::error::Remedy::CoarserInt96Unit));
    assert_eq!(
        *convert(TimeUnit::Microsecond).unwrap(),
        TimestampMicrosecondArray::from(vec![1 << 62])
    );
}

#[cfg(feature = "geometry")]
#[test]
fn a_copy_through_arrow_keeps_shapes_and_their_reference_system() -> Result<()> {
    let cases = [
        ("GEOMETRY", r#"{"crs":"OGC:CRS84"}"#),
        (r#"GEOMETRY("srid:0")"#, "{}"),
        (r#"GEOMETRY("srid:5070")"#, r#"{"crs":"5070","crs_type":"srid"}"#),
        (r#"GEOMETRY("{""z"": 1, ""a"": 2}")"#, r#"{"crs":"{\"z\": 1, \"a\": 2}"}"#),
        ("GEOGRAPHY", r#"{"crs":"OGC:CRS84","edges":"spherical"}"#),
        (r#"GEOGRAPHY("EPSG:4269",KARNEY)"#, r#"{"crs":"EPSG:4269","edges":"karney"}"#),
    ];
    let point = [&[1, 1, 0, 0, 0][..], &1f64.to_le_bytes(), &2f64.to_le_bytes()].concat();
    let column = marquetry::Column::from_options([Some(&point[..]), None])?;
    for (annotation, metadata) in cases {
        let schema = format!("message m {{ optional binary g ({annotation}); }}").parse()?;
        let mut writer =
            marquetry::write::FileWriter::new(Vec::new(), &schema, Default::default())?;
        writer.write(&marquetry::Batch::from_columns([("g", column.clone())])?)?;
        let batch = we_read(&writer.finish_into_sink()?.1.into(), &ReadOptions::default())?;
        let field = batch.schema_ref().field(0);
        assert_eq!(field.extension_type_name(), Some("geoarrow.wkb"));
        assert_eq!(field.extension_type_metadata(), Some(metadata));

        let copy = we_write(&batch, WriteOptions::default());
        assert_eq!(ParquetFile::new(copy.clone())?.schema(), &schema);
        assert_eq!(they_read(&copy)?.columns(), batch.columns());
        let theirs = ParquetRecordBatchReaderBuilder::try_new(copy)?;
        let statistics = theirs.metadata().row_group(0).column(0).geo_statistics().unwrap();
        let bounds = statistics.bounding_box().unwrap();
        assert_eq!([bounds.get_xmin(), bounds.get_ymax()], [1.0, 2.0]);
        assert_eq!(statistics.geospatial_types(), Some(&vec![1]));
    }
    Ok(())
}

#[cfg(feature = "variant")]
#[test]
fn shredded_variants_go_to_arrow_rs_and_come_back() -> Result<()> {
    use marquetry::variant;
    use parquet_variant_compute::{
        VariantArray, json_to_variant, shred_variant, unshred_variant, variant_to_json,
    };
    let texts = [Some(r#"{"a":1,"b":["x",2]}"#), None, Some(r#"{"a":"y","c":{}}"#), Some("2.5")];
    let strings: ArrayRef = Arc::new(StringArray::from(texts.to_vec()));
    let expected = marquetry::Column::from_options(texts)?;
    let their_json = |file: &Bytes| -> Result<ArrayRef> {
        let whole = unshred_variant(&VariantArray::try_new(they_read(file)?.column(0))?)?;
        Ok(Arc::new(variant_to_json(&whole.into())?))
    };

    let values = variant::from_json(&expected)?;
    let field = variant::field("v", variant::infer_shape(&values)?.as_ref())?;
    let schema = marquetry::schema::Schema::new([field])?;
    assert!(schema.columns().len() > 4);
    let mut writer = marquetry::write::FileWriter::new(Vec::new(), &schema, Default::default())?;
    writer.write(&marquetry::Batch::from_columns([("v", values)])?)?;
    let ours = Bytes::from(writer.finish_into_sink()?.1);
    assert_eq!(&their_json(&ours)?, &strings);

    // A copy through Arrow keeps the annotation.
    let copy = we_write(&we_read(&ours, &ReadOptions::default())?, WriteOptions::default());
    assert_eq!(ParquetFile::new(copy)?.schema(), &schema);

    let shape = DataType::Struct([Arc::new(Field::new("a", DataType::Int32, true))].into());
    let shredded = shred_variant(&json_to_variant(&strings)?, &shape)?;
    let fields = Arc::new(Schema::new(vec![shredded.field("v")]));
    let theirs = they_write(&RecordBatch::try_new(fields, vec![shredded.into()])?, None);
    let batch = ParquetFile::new(theirs)?.scan().batches()?.next().unwrap()?;
    assert_eq!(variant::to_json(batch.column("v")?)?, expected);
    Ok(())
}
