//! All that works on a plain file works on an encrypted one.

use marquetry::deserialize::{ColumnDecoder, Decoded};
use marquetry::error::ErrorKind;
use marquetry::scan::Order;
use marquetry::write::FileWriter;
use marquetry::{Cache, col};

use super::*;
use crate::model::{Datum, pick, tables};

#[test]
fn any_table_reads_in_any_way() {
    for mut table in tables(80) {
        let rng = &mut table.rng;
        let (algorithm, is_plaintext) = pick(rng, &MODES);
        let footer_key = AesKey::random(pick(rng, &[128, 192, 256])).unwrap();
        let mut encryption = Encryption::new(footer_key.clone())
            .algorithm(algorithm)
            .plaintext_footer(is_plaintext)
            .encrypt_all_columns(rng.bool());
        let mut decryption = Decryption::default().footer_key(footer_key);
        for leaf in table.schema.columns().iter().filter(|_| rng.u8(..3) == 0) {
            let key = AesKey::random(192).unwrap();
            encryption = encryption.column_key(leaf.path(), key.clone());
            decryption = decryption.column_key(leaf.path(), key);
        }
        if rng.bool() {
            encryption = encryption.aad_prefix("part-1").store_aad_prefix(rng.bool());
            decryption = decryption.aad_prefix("part-1");
        }
        let bytes = table.write(table.options.clone().encryption(encryption));

        let rng = &mut table.rng;
        let options = OpenOptions::default()
            .decryption(decryption)
            .use_page_index(rng.bool())
            .cache(Cache::new(pick(rng, &[0, 1 << 24])));
        let file = options.open_source(bytes).unwrap();
        let scan = file.scan().morsel_rows(rng.u64(1..400)).threads(rng.usize(1..3));
        assert!(rows(scan.clone()) == table.rows);
        assert!(rows(scan.clone().order(Order::Reverse)).iter().eq(table.rows.iter().rev()));
        let picks =
            Vec::from_iter(table.rows.iter().take(4).map(|_| rng.usize(..table.rows.len())));
        let taken = rows(scan.take(picks.iter().map(|&row| row as u64)));
        assert!(taken.iter().eq(picks.iter().map(|&row| &table.rows[row])));
        assert_verifies(&file);
    }
}

#[test]
fn every_pruner_works() {
    for (algorithm, is_plaintext) in MODES {
        let encryption = by_column().algorithm(algorithm).plaintext_footer(is_plaintext);
        let file = unlock(&encrypted(encryption));
        let run = |filter| {
            let mut batches = file.scan().filter(filter).batches().unwrap();
            let rows: usize = batches.by_ref().map(|batch| batch.unwrap().len()).sum();
            (rows, batches.metrics())
        };
        let (rows, metrics) = run(col("secret").eq("confidential 450"));
        assert_eq!((rows, metrics.row_groups_pruned()), (1, 1));
        assert_eq!(metrics.page_index_rows_pruned(), 200);

        let (rows, metrics) = run(col("even").eq(601));
        assert_eq!((rows, metrics.rows_pruned_by("bloom_filter")), (0, 600));
    }
}

#[test]
fn a_custom_decoder_skips_pages() {
    let file = unlock(&encrypted(Encryption::new(key("footer"))));
    let chunk = file.metadata().row_group(1).unwrap().column(0).unwrap();
    let offsets = file.offset_index(&chunk).unwrap().unwrap();
    let last = [offsets.pages()[2].clone()];
    let pages = file.pages(1, "id").unwrap().only(&offsets, last).unwrap();
    let mut decoded = Decoded::<i64>::default();
    ColumnDecoder::new(chunk.descriptor(), pages).unwrap().read_into(999, &mut decoded).unwrap();
    assert!(decoded.values.into_iter().eq(500..600));

    let dictionary = file.pages(1, "secret").unwrap().next().unwrap().unwrap();
    assert!(dictionary.is_encrypted() && find(dictionary.data(), SECRET).is_none());
    assert_eq!(find(dictionary.decrypt().unwrap().data(), SECRET), Some(4));
}

#[cfg(feature = "serde")]
#[test]
fn a_morsel_runs_elsewhere_and_carries_no_key() {
    let bytes = encrypted(by_column());
    let plan = unlock(&bytes).scan().morsel_rows(100).reader().unwrap().plan().unwrap();
    let plain = open(&write(&table(), layout()));
    let plain = plain.scan().morsel_rows(100).reader().unwrap().plan().unwrap().into_morsels();
    // All but the numbers, which would have to be many more to hold a key.
    let form = |text: &str| text.replace(|letter: char| letter.is_ascii_digit(), "");
    let mut found = Vec::new();
    for (morsel, plain) in plan.into_morsels().iter().zip(plain) {
        let text = serde_json::to_string(morsel).unwrap();
        assert_eq!(form(&text), form(&serde_json::to_string(&plain).unwrap()));
        let reader = unlock(&bytes).scan().reader().unwrap();
        let batches = reader.read(serde_json::from_str(&text).unwrap());
        found.extend(batches.flat_map(|batch| Datum::rows(&batch.unwrap())));
    }
    assert!(found == Datum::rows(&table()));
}

#[test]
fn a_row_group_ends_before_its_pages_outrun_their_ordinals() {
    let options = WriteOptions::default()
        .compression(Compression::Uncompressed)
        .all_columns(|column| column.page_rows(1).dictionary(false))
        .encryption(Encryption::new(key("footer")).algorithm(Algorithm::AesGcmCtr));
    let file = unlock(&write(&batch([("id", integers(0..33_000))]), options));
    assert_eq!(file.metadata().row_groups().len(), 2);
    let edge = 32_760..32_780;
    assert!(ids(file.scan().take(edge.clone())).into_iter().eq(edge.map(|row| row as i64)));
}

#[test]
fn the_estimate_allows_for_what_encryption_adds() {
    let long = key("secret").with_metadata("k".repeat(2000));
    for encryption in [
        Encryption::new(key("footer")),
        Encryption::new(key("footer")).column_key("id", long).plain_column("even"),
    ] {
        let options = layout().row_group_rows(1000).all_columns(|column| column.page_rows(10));
        let mut writer = writer(&table(), options.encryption(encryption));
        writer.write(&table()).unwrap();
        let estimate = writer.estimated_size().unwrap();
        let size = finish(writer).len() as u64;
        assert!(estimate.abs_diff(size) < size / 25, "{estimate} for {size}");
    }
}

#[test]
fn a_key_for_no_column_is_refused() {
    let encryption = Encryption::new(key("footer")).column_key("secrets", key("secret"));
    let schema = open(&write(&table(), layout())).schema().clone();
    let writer = FileWriter::new(Vec::new(), &schema, layout().encryption(encryption));
    assert_fails(writer, ErrorKind::Misuse, "secrets");
    assert_fails(AesKey::new(&[0; 20]), ErrorKind::Misuse, "16, 24 or 32 bytes, not 20");
}
