//! A changed, moved or replayed part of a file never gives a row.

use std::ops::Range;

use marquetry::col;
use marquetry::error::ErrorKind::Authentication;
use marquetry::metadata::ColumnChunkMetaData;

use super::*;
use crate::model::Datum;

/// Two columns and two row groups whose modules have the same sizes, so that only tags can tell
/// one from another. Checksums would, too.
fn uniform(encryption: Encryption, offset: i64) -> Bytes {
    let numbers = |start: i64| integers(start + offset..start + offset + 600);
    let options = layout().all_columns(|column| column.dictionary(false).checksums(false));
    let options =
        options.all_columns(|column| column.encoding(marquetry::encoding::Encoding::Plain));
    write(&batch([("id", numbers(0)), ("other", numbers(1000))]), options.encryption(encryption))
}

fn chunk(file: &ParquetFile, row_group: usize, leaf: usize) -> ColumnChunkMetaData {
    file.metadata().row_group(row_group).unwrap().column(leaf).unwrap()
}

fn narrow(range: Range<u64>) -> Range<usize> {
    range.start as usize..range.end as usize
}

/// Where the header and the body of a page are: together, and each alone.
fn page_parts(bytes: &Bytes, row_group: usize, leaf: usize, page: usize) -> [Range<usize>; 3] {
    let file = unlock(bytes);
    let offsets = file.offset_index(&chunk(&file, row_group, leaf)).unwrap().unwrap();
    let whole = narrow(offsets.pages()[page].byte_range());
    let header_len = 4 + u32::from_le_bytes(*bytes[whole.start..].first_chunk().unwrap());
    let middle = whole.start + header_len as usize;
    [whole.clone(), whole.start..middle, middle..whole.end]
}

fn overwritten(bytes: &Bytes, place: Range<usize>, with: &[u8]) -> Bytes {
    let mut changed = bytes.to_vec();
    changed[place].copy_from_slice(with);
    changed.into()
}

#[test]
fn pages_cannot_be_swapped() {
    for (algorithm, is_plaintext) in MODES {
        let encryption =
            Encryption::new(key("footer")).algorithm(algorithm).plaintext_footer(is_plaintext);
        let bytes = uniform(encryption.clone(), 0);
        let other_file = uniform(encryption, 5000);
        let donors = [
            ("the same chunk", &bytes, page_parts(&bytes, 0, 0, 2)),
            ("another column", &bytes, page_parts(&bytes, 0, 1, 1)),
            ("another row group", &bytes, page_parts(&bytes, 1, 0, 1)),
            ("another file", &other_file, page_parts(&other_file, 0, 0, 1)),
        ];
        // CTR does not protect a body that keeps its header.
        let protected = if algorithm == Algorithm::AesGcm { 3 } else { 2 };
        for (origin, donor, parts) in donors {
            for (place, part) in page_parts(&bytes, 0, 0, 1).into_iter().zip(parts).take(protected)
            {
                println!("{algorithm}: {part:?} of {origin}");
                let file = unlock(&overwritten(&bytes, place, &donor[part]));
                assert_fails(try_rows(file.scan()), Authentication, "column id");
                assert_fails(try_rows(file.scan().take([150])), Authentication, "column id");
                assert!(!marquetry_jobs::inspect::verify(&file, |_| {}).is_empty());
                assert_eq!(rows(file.scan().columns(["other"])).len(), 600);
            }
        }
    }
}

#[test]
fn indexes_and_bloom_filters_cannot_be_swapped() {
    type Locate = fn(&ColumnChunkMetaData) -> Option<Range<u64>>;
    let kinds: [(Locate, &str); 3] = [
        (ColumnChunkMetaData::column_index_range, "the column index does not decrypt"),
        (ColumnChunkMetaData::offset_index_range, "the offset index does not decrypt"),
        (ColumnChunkMetaData::bloom_filter_range, "the bloom filter does not decrypt"),
    ];
    for (algorithm, _) in MODES {
        let encryption = Encryption::new(key("footer")).algorithm(algorithm);
        let bytes = uniform(encryption.clone(), 0);
        let other_file = uniform(encryption, 5000);
        for (locate, words) in kinds {
            let place = |bytes| narrow(locate(&chunk(&unlock(bytes), 0, 0)).unwrap());
            let file = unlock(&overwritten(&bytes, place(&bytes), &other_file[place(&other_file)]));
            assert_fails(try_rows(file.scan().filter(col("id").eq(150))), Authentication, words);
        }
    }
}

#[test]
fn no_changed_byte_changes_a_row() {
    let table = table().slice(0..4).unwrap();
    for is_plaintext in [false, true] {
        let encryption = by_column().encrypt_all_columns(true).plaintext_footer(is_plaintext);
        let bytes = write(&table, layout().encryption(encryption.aad_prefix("part-1")));
        let mut refusals = 0;
        for at in 0..bytes.len() {
            let changed = overwritten(&bytes, at..at + 1, &[bytes[at] ^ (1 << (at % 8))]);
            match try_open(&changed, holding_all()).and_then(|file| try_rows(file.scan())) {
                Ok(found) => assert!(found == Datum::rows(&table), "byte {at}"),
                Err(_) => refusals += 1,
            }
        }
        // The rest are in indexes and filters, which this scan does not read.
        assert!(refusals > bytes.len() / 2);
    }
}

#[test]
fn gcm_cannot_be_relabelled_as_ctr() {
    let bytes = encrypted(Encryption::new(key("footer")));
    let footer = marquetry::read::footer_range(&bytes, bytes.len() as u64).unwrap();
    // The second byte holds the number of the union's member.
    let at = footer.start as usize + 1;
    assert_eq!(bytes[at], 0x1c);
    let relabelled = overwritten(&bytes, at..at + 1, &[0x2c]);
    assert_fails(try_open(&relabelled, holding_all()), Authentication, "written with AES_GCM_V1");
}

#[test]
fn a_plaintext_footer_cannot_be_edited_or_stripped() {
    let bytes = encrypted(by_column().plaintext_footer(true));
    let at = find(&bytes, "marquetry").unwrap();
    let edited = overwritten(&bytes, at..at + 1, b"M");
    assert_fails(try_open(&edited, holding_all()), Authentication, "signature does not hold");

    let stripped = tamper(&bytes, |footer, _| footer.encryption_algorithm = None);
    assert_fails(try_open(&stripped, holding_all()), Authentication, "is not encrypted");
    let allowed = try_open(&stripped, holding_all().allow_plain_files(true)).unwrap();
    assert_eq!(ids(allowed.scan().columns(["id"])).len(), 600);
    assert!(try_rows(allowed.scan()).is_err());
}

#[test]
fn a_prefix_tells_one_file_from_another() {
    for (is_plaintext, stores) in [(false, false), (false, true), (true, false), (true, true)] {
        let encryption = by_column().plaintext_footer(is_plaintext);
        let bytes = encrypted(encryption.clone().aad_prefix("part-1").store_aad_prefix(stores));
        assert_eq!(find(&bytes, "part-1").is_some(), stores);
        assert_eq!(try_open(&bytes, holding_all()).is_ok(), stores);
        let expecting = |prefix| holding_all().aad_prefix(prefix);
        assert_eq!(rows(try_open(&bytes, expecting("part-1")).unwrap().scan()).len(), 600);
        assert_fails(try_open(&bytes, expecting("part-2")), Authentication, "AAD prefix");
        let without = encrypted(encryption);
        assert_fails(try_open(&without, expecting("part-1")), Authentication, "has none");
    }
}

#[test]
fn the_end_of_a_prefix_cannot_move_into_the_id() {
    for algorithm in [Algorithm::AesGcm, Algorithm::AesGcmCtr] {
        let bytes = encrypted(by_column().algorithm(algorithm).aad_prefix("part-10"));
        // Each has its length before it, and the id the header of its field too.
        let at = find(&bytes, b"\x07part-10\x18\x18").unwrap();
        let moved = overwritten(&bytes, at..at + 10, b"\x06part-1\x18\x190");
        let opened = try_open(&moved, holding_all().aad_prefix("part-1"));
        assert_fails(opened, Authentication, "id was changed");
    }
}

#[test]
fn a_header_with_a_false_length_is_tampering() {
    let bytes = uniform(Encryption::new(key("footer")), 0);
    let [_, header, _] = page_parts(&bytes, 0, 0, 1);
    let file = unlock(&overwritten(&bytes, header.start + 3..header.start + 4, &[1]));
    assert_fails(try_rows(file.scan()), Authentication, "column id");
}
