//! An encrypted file, with the keys of `testdata/released/encrypted` and without, and key material.
#![no_main]

use marquetry::encryption::{AesKey, Decryption};
use marquetry::types::Bytes;
use marquetry::{OpenOptions, col};
use marquetry_kms::{KeyMaterial, KeyUnwrapper, LocalKeyService};

/// A few bytes can hold billions of rows, which take time without being a fault.
const MOST_ROWS: u64 = 5000;

fn key(id: &str) -> AesKey {
    AesKey::new(&Vec::from_iter(id.bytes().cycle().take(16))).unwrap()
}

/// With master keys for these ids. Without the footer's, a plaintext footer is read unchecked, so
/// that changes to it reach the chunks.
fn holding(ids: &[&str]) -> OpenOptions {
    let add = |service: LocalKeyService, id: &&str| service.master_key(*id, key(id));
    let unwrapper = KeyUnwrapper::new(ids.iter().fold(LocalKeyService::default(), add));
    let decryption = Decryption::default().key_source(unwrapper).allow_plain_files(true);
    OpenOptions::default().decryption(decryption)
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let reference =
        br#"{"keyMaterialType":"PKMT1","internalStorage":false,"keyReference":"footerKey"}"#;
    let materials = [KeyMaterial::parse(bytes, None), KeyMaterial::parse(reference, Some(bytes))];
    for material in materials.into_iter().flatten() {
        _ = material.data_key(key("footer"));
    }
    let readers =
        [holding(&["footer", "secret", "even"]), holding(&["secret"]), OpenOptions::default()];
    for options in readers {
        let options = options.limits(marquetry_fuzz::limits()).verify_checksums(false);
        let Ok(file) = options.open_source(Bytes::copy_from_slice(bytes)) else { continue };
        if file.metadata().num_rows() > MOST_ROWS {
            continue;
        }
        let scan = file.scan().threads(1);
        let filtered = scan.clone().columns(["id"]).filter(col("secret").eq("confidential 450"));
        for scan in [scan, filtered] {
            scan.batches().into_iter().flatten().for_each(drop);
        }
        marquetry_jobs::inspect::verify(&file, |_| {});
    }
});
