//! Damaged files, false claims and failing sources.

use std::io;

use marquetry::column::Layout;
use marquetry::compression::Compression;
use marquetry::encoding::Encoding;
use marquetry::error::ErrorKind::*;
use marquetry::read::Source;
use marquetry::types::Bytes;
use marquetry::write::{FileWriter, WriteOptions};
use marquetry::{Limits, ParquetFile, Result};
use marquetry_format as format;

use crate::model::{Datum, tables};
use crate::support::*;

fn sample() -> Bytes {
    write(
        &batch([("id", integers(0..300)), ("other", integers(0..300))]),
        WriteOptions::default().all_columns(|column| column.page_rows(100)),
    )
}

fn read(bytes: impl Into<Bytes>) -> Result<Vec<Datum>> {
    try_rows(ParquetFile::new(bytes.into())?.scan())
}

#[test]
fn each_kind_of_bad_file_is_named() {
    let bytes = sample();
    let chunk = open(&bytes).metadata().row_group(0).unwrap().column(0).unwrap();
    assert_fails(marquetry::read::pages_from_bytes(&chunk, bytes.clone()), Misuse, "its range");
    assert_fails(read(Vec::new()), NotParquet, "empty");
    assert_fails(read("id,name\n1,Ada\n2,Bo\n"), NotParquet, "not a Parquet file");
    assert_fails(read(bytes.slice(..bytes.len() - 3)), Corrupt, "cut short");
    assert_fails(read([&bytes[..bytes.len() - 4], b"PARE"].concat()), Unsupported, "encrypted");
    assert_fails(
        read([&bytes[..bytes.len() - 8], b"\xff\xff\xff\x7fPAR1"].concat()),
        Corrupt,
        "the footer claims",
    );
}

#[test]
fn an_unreadable_column_fails_alone() {
    type Change = fn(&mut format::FileMetaData);
    let changes: [(&str, Change); 4] = [
        ("LZO", |footer| first_chunk(footer).codec = format::CompressionCodec::LZO),
        ("codec 99", |footer| first_chunk(footer).codec.0 = 99),
        ("encrypted", |footer| {
            footer.row_groups[0].columns[0].crypto_metadata =
                Some(format::ColumnCryptoMetaData::FooterKey(format::Empty {}))
        }),
        ("physical type 42", |footer| {
            (footer.schema[1].physical_type, first_chunk(footer).physical_type) =
                (Some(format::Type(42)), format::Type(42))
        }),
    ];
    for (words, change) in changes {
        let file = open(&tamper(&sample(), |footer, _| change(footer)));
        assert_fails(try_rows(file.scan()), Unsupported, words);
        assert_fails(try_rows(file.scan()), Unsupported, "row group 0, column id");
        assert_eq!(rows(file.scan().columns(["other"])).len(), 300);
    }
}

#[test]
fn counts_that_disagree_are_errors() {
    for rows in [0, 200, 299, 301, i64::MAX] {
        assert_fails(
            read(tamper(&sample(), |footer, _| footer.row_groups[0].num_rows = rows)),
            Corrupt,
            "rows",
        );
        assert_fails(
            read(tamper(&sample(), |footer, _| {
                (footer.num_rows, footer.row_groups[0].num_rows) = (0, rows)
            })),
            Corrupt,
            "rows",
        );
    }
    assert_fails(
        read(one_page("required int32 x;", 3, 3, Encoding::Plain, &[0; 8])),
        Corrupt,
        "page 0 (byte 4)",
    );
    assert_fails(
        read(one_page("required int32 x;", 2, 2, Encoding::ByteStreamSplit, &[0; 12])),
        Corrupt,
        "disagree",
    );
    assert_fails(
        read(one_page("required int32 x;", 2, 2, Encoding::RleDictionary, &[2, 4, 3])),
        Corrupt,
        "key 3 is out of range (2 entries)",
    );
    assert_fails(
        read(one_page("required binary x (STRING);", 1, 1, Encoding::Plain, &[1, 0, 0, 0, 0xff])),
        Corrupt,
        "UTF-8",
    );
    assert_fails(
        read(one_page("required int32 x (INT_8);", 1, 1, Encoding::Plain, &[0, 1, 0, 0])),
        Corrupt,
        "does not fit int8",
    );
    let list = |repetition, definition| {
        [&[2, 0, 0, 0, 3, repetition, 2, 0, 0, 0, 3, definition][..], &[0; 12]].concat()
    };
    assert_fails(
        read(one_page("repeated int32 x;", 2, 3, Encoding::Plain, &list(0b000, 0b111))),
        Corrupt,
        "more than the row group's 2 rows",
    );
    assert_fails(
        read(one_page("repeated int32 x;", 2, 3, Encoding::Plain, &list(0b110, 0b111))),
        Corrupt,
        "ends before row 1",
    );
    assert_fails(
        read(one_page("repeated int32 x;", 2, 3, Encoding::Plain, &list(0b010, 0b110))),
        Corrupt,
        "null or empty",
    );
}

#[test]
fn limits_refuse_by_name() {
    let within = |limits| try_rows(open_within(sample(), limits)?.scan());
    assert_fails(within(Limits::default().footer_bytes(10)), Limit, "footer_bytes");
    assert_fails(within(Limits::default().schema_depth(0)), Limit, "schema_depth");
    assert_fails(within(Limits::default().schema_width(2)), Limit, "schema_width");
    assert_fails(within(Limits::default().page_bytes(100)), Limit, "page_bytes");
    assert_fails(within(Limits::default().batch_bytes(100)), Limit, "batch_bytes");
}

#[test]
fn a_few_bytes_cannot_claim_a_list_of_billions() {
    let run = [0xfc, 0xff, 0xff, 0xff, 0x0f];
    let body = [&[8, 0, 0, 0, 2, 0][..], &run, &[1, 8, 0, 0, 0, 2, 1], &run, &[1, 0]].concat();
    let bytes = one_page("repeated int32 x;", 1, i32::MAX as usize, Encoding::RleDictionary, &body);
    assert_fails(
        try_rows(open_within(bytes, Limits::default().batch_bytes(1 << 24)).unwrap().scan()),
        Limit,
        "batch_bytes",
    );
}

#[test]
fn every_flipped_bit_in_a_page_body_is_reported() {
    let bytes = write(
        &batch([("id", integers((0..60).map(|id| id % 3)))]),
        WriteOptions::default().all_columns(|column| column.page_rows(30)),
    );
    for page in open(&bytes).pages(0, "id").unwrap() {
        let body = page.unwrap().data().clone();
        let start = body.as_ptr().addr() - bytes.as_ptr().addr();
        for bit in start * 8..(start + body.len()) * 8 {
            let mut flipped = bytes.to_vec();
            flipped[bit / 8] ^= 1 << (bit % 8);
            assert_fails(read(flipped), Corrupt, "checksum");
        }
    }
}

#[test]
fn damage_never_panics_and_never_loses_rows() {
    for mut table in tables(60) {
        let bytes = table.write(
            table
                .options
                .clone()
                .compression(Compression::Uncompressed)
                .all_columns(|column| column.checksums(false)),
        );
        for _ in 0..25 {
            let mut damaged = bytes.to_vec();
            for _ in 0..table.rng.usize(1..4) {
                let at = table.rng.usize(..damaged.len());
                damaged[at] =
                    [damaged[at] ^ 1 << table.rng.u8(..8), 0, 0xff, 0x7f][table.rng.usize(..4)];
            }
            let Ok(file) = ParquetFile::new(Bytes::from(damaged)) else { continue };
            for scan in [file.scan(), file.scan().morsel_rows(40)] {
                if let Ok(batches) =
                    scan.threads(1).batches().and_then(Iterator::collect::<Result<Vec<_>>>)
                {
                    assert_eq!(
                        batches.iter().map(|batch| batch.len()).sum::<usize>(),
                        table.rows.len()
                    );
                }
            }
            _ = (
                marquetry_jobs::inspect::verify(&file, |_| {}),
                marquetry_jobs::inspect::inspect(&file, None),
            );
        }
    }
}

#[test]
fn a_source_that_fails_or_falls_short_gives_errors() {
    let (file, recorder) = Recorder::open(&sample());
    rows(file.scan().morsel_rows(100).threads(1));
    for fails_from in 0..recorder.reads().len() {
        let failing = Recorder { fails_from, reads: Default::default(), ..recorder.clone() };
        assert_fails(
            try_rows(
                ParquetFile::with_metadata(failing, file.metadata().clone())
                    .unwrap()
                    .scan()
                    .morsel_rows(100),
            ),
            Io,
            "unplugged",
        );
    }

    struct Shrunk(Bytes);
    impl Source for Shrunk {
        fn size(&self) -> io::Result<u64> {
            Ok(1 << 20)
        }
        fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
            self.0.read_at(offset, buffer)
        }
        fn read_range(&self, range: std::ops::Range<u64>) -> io::Result<Bytes> {
            Ok(self.0.slice((range.start as usize).min(self.0.len())..))
        }
    }
    assert_fails(
        try_rows(
            ParquetFile::with_metadata(Shrunk(sample().slice(..200)), file.metadata().clone())
                .unwrap()
                .scan(),
        ),
        Io,
        "cannot read bytes",
    );
}

#[test]
fn offsets_past_four_gibibytes_work() {
    const GAP: u64 = 5 << 30;
    struct Far(Bytes);
    impl Source for Far {
        fn size(&self) -> io::Result<u64> {
            Ok(GAP + self.0.len() as u64)
        }
        fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
            buffer.iter_mut().zip(offset..).for_each(|(byte, at)| {
                *byte = at.checked_sub(GAP).map_or(0, |at| self.0[at as usize])
            });
            Ok(())
        }
    }
    let moved = tamper(&sample(), |footer, body| {
        first_chunk(footer).data_page_offset += GAP as i64;
        first_chunk(footer).dictionary_page_offset = Some(4 + GAP as i64);
        let chunk = &mut footer.row_groups[0].columns[0];
        let (mut index, _): (format::OffsetIndex, _) =
            format::decode(&body[chunk.offset_index_offset.unwrap() as usize..]).unwrap();
        index.page_locations.iter_mut().for_each(|page| page.offset += GAP as i64);
        let start = body.len();
        format::encode(&index, body).unwrap();
        (chunk.offset_index_offset, chunk.offset_index_length) =
            (Some(start as i64 + GAP as i64), Some((body.len() - start) as i32));
    });
    let file = ParquetFile::new(Far(moved)).unwrap();
    for budget in [100, 1000] {
        assert!(ids(file.scan().columns(["id"]).morsel_rows(budget)).into_iter().eq(0..300));
    }
}

#[test]
fn a_wrong_codec_or_a_stray_offset_index_invents_no_values() {
    let numbers = |first| integers(first..first + 300);
    let options = WriteOptions::default().all_columns(|column| column.dictionary(false));
    let bytes = write(&batch([("id", numbers(0)), ("other", numbers(700))]), options);
    let raw = tamper(&bytes, |footer, _| {
        first_chunk(footer).codec = format::CompressionCodec::UNCOMPRESSED
    });
    assert_fails(read(raw), Corrupt, "bytes that the page claims");

    let stray = tamper(&bytes, |footer, _| {
        let [id, other] = &mut footer.row_groups[0].columns[..] else { panic!() };
        (id.offset_index_offset, id.offset_index_length) =
            (other.offset_index_offset, other.offset_index_length);
    });
    assert_eq!(ids(open(&stray).scan().filter(marquetry::col("other").lt(702))), [0, 1]);
}

#[test]
fn small_files_cannot_decode_to_huge_buffers() {
    let limited =
        |bytes: Bytes| open_within(bytes, Limits::default().batch_bytes(100_000)).unwrap();
    let options = |encoding| {
        WriteOptions::default()
            .all_columns(move |column| column.dictionary(false).encoding(encoding).page_rows(50))
    };
    // Each page's strings fit and all together do not, so the batches end early.
    let long = Vec::from_iter((0..500).map(|row| format!("{row:1000}")));
    let table = batch([("text", strings(long.iter().map(|text| &**text)))]);
    let prefixed = limited(write(&table, options(Encoding::DeltaByteArray)));
    // Offsets copy a dictionary's entry for each row.
    let keyed = limited(write(&batch([("text", strings([&*long[0]; 500]))]), Default::default()));
    for scan in [prefixed.scan(), keyed.scan().layout(Layout::Offsets)] {
        let lens = Vec::from_iter(scan.batches().unwrap().map(|batch| batch.unwrap().len()));
        assert!(lens.iter().all(|&len| len <= 100) && lens.iter().sum::<usize>() == 500);
    }
    // A dictionary is converted whole, however little of it is used.
    let table = batch([("id", Vec::from_iter((0..40_000i32).map(|row| row / 4 * 7)).into())]);
    let decimals = tamper(&write(&table, WriteOptions::default()), |footer, _| {
        (footer.schema[1].converted_type, footer.schema[1].precision) =
            (Some(format::ConvertedType::DECIMAL), Some(9));
    });
    assert_fails(try_rows(limited(decimals).scan().limit(1)), Limit, "in the dictionary");
    // A value may be as wide as the schema says.
    let wide = one_page(
        "required fixed_len_byte_array(2000000000) x;",
        3,
        3,
        Encoding::DeltaByteArray,
        &[0x80, 1, 4, 0, 0, 0x80, 1, 4, 0, 0],
    );
    let file = open(&wide);
    assert_fails(
        try_rows(file.scan().filter(!marquetry::col("x").is_null())),
        Limit,
        "batch_bytes",
    );
    let x = file.schema().field("x").unwrap();
    assert_fails(
        marquetry::statistics::Statistics::of_row_groups(file.metadata(), x),
        Limit,
        "footer_bytes",
    );

    let deep = format!(
        "message m {{ {} {} {} }}",
        "required group g {".repeat(100),
        "required int32 x;".repeat(100),
        "}".repeat(100)
    );
    let deep = finish(
        FileWriter::new(Vec::new(), &deep.parse().unwrap(), WriteOptions::default()).unwrap(),
    );
    assert_fails(open_within(deep, Limits::default().schema_width(1000)), Limit, "schema_width");
}
