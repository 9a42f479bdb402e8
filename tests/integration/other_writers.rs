//! Files that other implementations wrote, against values that did not come from us.

use std::path::{Path, PathBuf};

use marquetry::column::Value;
use marquetry::error::ErrorKind;
use marquetry::{Batch, ParquetFile, Result};
use serde_json::{Value as Json, json};

use crate::json::to_json;
use crate::setting::setting;
use crate::support::*;

fn parquet_files(folder: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = paths
        .filter(|path| {
            path.is_file() && path.extension().is_some_and(|extension| extension == "parquet")
        })
        .collect();
    assert!(!files.is_empty(), "no files in {folder:?}");
    files.sort();
    files
}

/// The tests of pyarrow's matrix are cut into this many, which run side by side.
const SHARES: usize = 4;

/// Makes a test for each share, of a function that takes the share's number.
macro_rules! in_shares {
    ($name:ident) => {
        mod $name {
            #[test]
            fn first() {
                super::$name(0)
            }
            #[test]
            fn second() {
                super::$name(1)
            }
            #[test]
            fn third() {
                super::$name(2)
            }
            #[test]
            fn fourth() {
                super::$name(3)
            }
        }
    };
}

/// `NAME.*.parquet` holds the rows of `NAME.jsonl` in `expected`.
fn check_files(paths: impl IntoIterator<Item = PathBuf>, expected: &Path) {
    for (index, path) in paths.into_iter().enumerate() {
        let lines = std::fs::read_to_string(
            expected.join(path.file_prefix().unwrap()).with_extension("jsonl"),
        )
        .unwrap();
        let (file, layout) = (ParquetFile::open(&path).unwrap(), LAYOUTS[index % 3]);
        let batches: Vec<Batch> = file
            .scan()
            .layout(layout)
            .batch_size(1 + index % 150)
            .batches()
            .unwrap()
            .collect::<Result<_>>()
            .unwrap();
        let found = Vec::from_iter(
            batches.iter().flat_map(Batch::rows).map(|row| to_json(Value::Struct(row))),
        );
        assert_eq!(found.len(), lines.lines().count(), "{path:?}");
        found
            .iter()
            .zip(lines.lines())
            .for_each(|(row, line)| assert_eq!(*row, line.parse::<Json>().unwrap(), "{path:?}"));
        if index % 3 == 0 {
            let in_pages = file.scan().morsel_rows(1).batches().unwrap();
            let rows = in_pages.flat_map(|batch| {
                Vec::from_iter(batch.unwrap().rows().map(|row| to_json(Value::Struct(row))))
            });
            assert!(rows.eq(found), "{path:?}");
        }
        assert_verifies(&file);
    }
}

in_shares!(pyarrow_files_hold_their_values);
fn pyarrow_files_hold_their_values(share: usize) {
    for root in [PathBuf::from("testdata")]
        .into_iter()
        .chain(setting("MARQUETRY_MATRIX").map(PathBuf::from))
    {
        let folder = root.join("pyarrow");
        check_files(parquet_files(&folder).into_iter().skip(share).step_by(SHARES), &folder);
    }
}

#[test]
fn files_of_earlier_releases_hold_their_values() {
    check_files(parquet_files(Path::new("testdata/released")), Path::new("testdata/pyarrow"));
}

/// The data files of apache/parquet-testing, if `PARQUET_TEST_DATA` names them.
fn public_folder() -> Option<PathBuf> {
    let folder = PathBuf::from(setting("PARQUET_TEST_DATA")?);
    Some(if folder.join("data").is_dir() { folder.join("data") } else { folder })
}

#[test]
fn public_files_read_whole() {
    for path in public_folder().iter().flat_map(|folder| parquet_files(folder)) {
        let file = ParquetFile::open(&path).unwrap();
        let count = |scan: marquetry::scan::Scan| {
            scan.batches()?.map(|batch| Ok(batch?.len() as u64)).sum::<Result<u64>>()
        };
        let is_corrupt = path.to_string_lossy().contains("corrupt-checksum");
        if is_corrupt {
            assert_fails(count(file.scan()), ErrorKind::Corrupt, "checksum");
        }
        if !path.to_string_lossy().contains("large_string_map") {
            assert_eq!(
                count(
                    marquetry::OpenOptions::default()
                        .verify_checksums(!is_corrupt)
                        .open(&path)
                        .unwrap()
                        .scan()
                )
                .unwrap(),
                file.metadata().num_rows(),
                "{path:?}"
            );
        }
    }
}

/// The values are those that the files' own descriptions give.
#[test]
fn public_files_that_pyarrow_cannot_judge() {
    let Some(folder) = public_folder() else { return };
    let read = |name| {
        Vec::from_iter(
            ParquetFile::open(folder.join(name))
                .unwrap()
                .scan()
                .batches()
                .unwrap()
                .map(Result::unwrap),
        )
    };

    let spark = read("int96_from_spark.parquet");
    let micros = Vec::from_iter(
        spark[0].columns()[0].iter::<i128>().unwrap().map(|nanos| Some(nanos? / 1000)),
    );
    let expected = [
        Some(1704141296123456),
        Some(1704070800000000),
        Some(253402225200000000),
        Some(1735599600000000),
        None,
        Some(9089380393200000000),
    ];
    assert_eq!(micros, expected);

    let Json::Array(mut entries) =
        to_json(read("incorrect_map_schema.parquet")[0].columns()[0].value(0))
    else {
        panic!()
    };
    entries.sort_by_key(ToString::to_string);
    assert_eq!(
        entries,
        [json!({"key": "name", "value": "report"}), json!({"key": "parent", "value": "another"})]
    );

    let large = read("large_string_map.brotli.parquet");
    let keys = large.iter().map(|batch| batch.columns()[0].list().unwrap().1.field("key").unwrap());
    let is_long = |key: Option<&[u8]>| {
        key.is_some_and(|key| {
            key.len() == 1 << 30 && key.iter().step_by(4093).all(|&byte| byte == b'a')
        })
    };
    assert_eq!(
        Vec::from_iter(keys.flat_map(|keys| keys.iter().unwrap()).map(is_long)),
        [true, true]
    );
}

in_shares!(the_matrix_is_rewritten_in_every_way);
/// `tests/read_pyarrow.py` reads these. `testdata/released` keeps some from each release.
fn the_matrix_is_rewritten_in_every_way(share: usize) {
    use marquetry::compression::Compression::*;
    use marquetry::encoding::Encoding::*;
    use marquetry::write::{FileWriter, PageVersion, WriteOptions};

    let scratch = tempfile::tempdir().unwrap();
    let (inputs, root) = match setting("MARQUETRY_MATRIX").map(PathBuf::from) {
        Some(root) => (root.join("pyarrow"), root),
        None => ("testdata/pyarrow".into(), scratch.path().into()),
    };
    let written = root.join("written");
    std::fs::create_dir_all(&written).unwrap();
    let mut tables = parquet_files(&inputs);
    tables.retain(|path| !path.to_string_lossy().contains("pyarrow7"));
    tables.dedup_by(|a, b| a.file_prefix() == b.file_prefix());
    let encodings =
        [Plain, Rle, DeltaBinaryPacked, DeltaLengthByteArray, DeltaByteArray, ByteStreamSplit];
    let mut outputs = Vec::new();
    let mut codecs = [Uncompressed, Snappy, Gzip, Brotli, Zstd, Lz4Raw].into_iter().cycle();
    for (path, version) in tables
        .iter()
        .flat_map(|path| [PageVersion::V1, PageVersion::V2].map(|version| (path, version)))
    {
        let file = ParquetFile::open(path).unwrap();
        for (way, codec) in (0..14).zip(&mut codecs).filter(|(way, _)| way % SHARES == share) {
            let encoding = encodings[way % 6];
            let group_rows = file.metadata().num_rows() * 7 / 10;
            let options = WriteOptions::default().compression(codec).row_group_rows(group_rows);
            let options = options.all_columns(|column| {
                let column = column
                    .encoding(encoding)
                    .page_version(version)
                    .page_rows(group_rows as usize / 3);
                // No dictionary, then one that soon overflows, then whatever is smallest, and
                // last what few readers know.
                match way {
                    ..6 => column.dictionary(false),
                    6..12 => column.dictionary_bytes(600).bloom_filter(0.1),
                    12 => column.smallest_encoding(true),
                    _ => column.dictionary(false).encoding(Alp).total_order(true),
                }
            });
            let stem = path.file_prefix().unwrap().display();
            let output = written.join(format!("{stem}.{way}-{codec}-{version:?}.parquet"));
            let mut writer = FileWriter::create(&output, file.schema(), options).unwrap();
            outputs.push(output);
            file.scan().batches().unwrap().for_each(|batch| writer.write(&batch.unwrap()).unwrap());
            writer.finish().unwrap();
        }
    }
    check_files(outputs, &inputs);
}
