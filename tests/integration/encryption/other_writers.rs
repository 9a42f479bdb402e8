//! Files for other readers, and files from other writers and earlier releases.

use std::path::{Path, PathBuf};

use marquetry::write::PageVersion;
use marquetry_kms::{KeyMaker, KeyUnwrapper, LocalKeyService, external_material_path};

use super::*;
use crate::model::Datum;
use crate::setting::setting;

fn service() -> LocalKeyService {
    let add = |service: LocalKeyService, id| service.master_key(id, key(id));
    ["footer", "secret", "even"].into_iter().fold(LocalKeyService::default(), add)
}

/// Each file holds [`table`], under keys that [`service`] has wrapped.
fn check_folder(folder: &Path) -> usize {
    let unwrapper = KeyUnwrapper::new(service()).external_material(|path| std::fs::read(path));
    let options = OpenOptions::default().decryption(Decryption::default().key_source(unwrapper));
    let mut paths =
        Vec::from_iter(std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()));
    paths.retain(|path| path.extension().is_some_and(|ending| ending == "parquet"));
    for path in &paths {
        let file = options.open(path).unwrap();
        assert!(rows(file.scan()) == Datum::rows(&table()), "{path:?}");
        assert_verifies(&file);
    }
    paths.len()
}

/// `tests/encryption.py` and `tests/spark.py` read these. `testdata/released` keeps some.
#[test]
fn wrapped_keys_are_written_in_every_way() {
    let scratch = tempfile::tempdir().unwrap();
    let root = setting("MARQUETRY_MATRIX").map_or(scratch.path().into(), PathBuf::from);
    let folder = root.join("encrypted");
    std::fs::create_dir_all(&folder).unwrap();
    for (number, (algorithm, is_plaintext)) in MODES.into_iter().cycle().take(16).enumerate() {
        let mut maker = KeyMaker::new(service())
            .bits([128, 192, 256][number % 3])
            .double_wrapping(number & 4 == 0)
            .external_material(number & 8 != 0);
        let encryption = Encryption::new(maker.footer_key("footer").unwrap())
            .column_key("secret", maker.column_key("secret").unwrap())
            .column_key("even", maker.column_key("even").unwrap())
            .encrypt_all_columns(number % 5 == 0)
            .algorithm(algorithm)
            .plaintext_footer(is_plaintext);
        let version = if number % 7 == 6 { PageVersion::V2 } else { PageVersion::V1 };
        let options = layout().compression(Compression::Zstd).encryption(encryption);
        let options = options.all_columns(|column| column.page_version(version));
        let path = folder.join(format!("{number}-{algorithm}-{version:?}.parquet"));
        std::fs::write(&path, write(&table(), options)).unwrap();
        if let Some(material) = maker.take_external_material() {
            std::fs::write(external_material_path(path.to_str().unwrap()), material).unwrap();
        }
    }
    assert_eq!(check_folder(&folder), 16);
}

#[test]
fn files_of_earlier_releases_hold_their_values() {
    assert_eq!(check_folder(Path::new("testdata/released/encrypted")), 4);

    // These rolled parts share one AAD prefix, with no name added.
    let options = OpenOptions::default().decryption(holding_all().aad_prefix("trips"));
    let part = |number| {
        options
            .open(format!("testdata/released/encrypted/parts/part-00000{number}.parquet"))
            .unwrap()
    };
    assert!([rows(part(0).scan()), rows(part(1).scan())].concat() == Datum::rows(&table()));
}
