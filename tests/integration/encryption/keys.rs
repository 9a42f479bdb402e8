//! Which keys are asked for, and what happens without them.

use std::sync::{Arc, Mutex};

use marquetry::error::ErrorKind::{Authentication, Io, MissingKey, Unsupported};
use marquetry::{Error, col};
use marquetry_kms::{KeyMaker, KeyMaterial, KeyService, KeyUnwrapper, LocalKeyService};

use super::*;

/// Has every key, and notes what it is asked for.
#[derive(Clone, Default)]
struct Vault(Arc<Mutex<Vec<String>>>);

impl Vault {
    fn give(&self, request: &KeyRequest) -> Result<AesKey> {
        let id = str::from_utf8(request.metadata()).unwrap();
        self.0.lock().unwrap().push(id.to_owned());
        Ok(key(id))
    }

    fn blocking(&self) -> Decryption {
        let vault = self.clone();
        Decryption::default().key_source(move |request: &KeyRequest| vault.give(request))
    }

    /// What it was asked for since the last call.
    fn asked(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

#[cfg(feature = "async")]
impl marquetry::encryption::AsyncKeySource for Vault {
    async fn key(&self, request: &KeyRequest) -> Result<AesKey> {
        self.give(request)
    }
}

#[test]
fn a_key_is_asked_for_once_and_only_for_a_column_that_is_read() {
    for is_plaintext in [false, true] {
        let vault = Vault::default();
        let bytes = encrypted(by_column().plaintext_footer(is_plaintext));
        let file = try_open(&bytes, vault.blocking()).unwrap();
        assert_eq!(ids(file.scan().columns(["id"])).len(), 600);
        assert_eq!(vault.asked(), ["footer"]);
        assert_eq!(ids(file.scan().columns(["id"]).filter(col("even").eq(154))), [1]);
        assert_eq!(vault.asked(), ["even"]);
        assert_eq!(rows(file.scan().morsel_rows(100).threads(2)).len(), 600);
        assert_eq!(vault.asked(), ["secret"]);
    }
}

#[cfg(feature = "async")]
#[test]
fn so_it_is_in_async_reads() {
    use futures_util::TryStreamExt;

    let vault = Vault::default();
    let sources = [vault.blocking(), Decryption::default().async_key_source(vault.clone())];
    for (is_plaintext, decryption) in [false, true]
        .into_iter()
        .flat_map(|is_plaintext| sources.clone().map(|decryption| (is_plaintext, decryption)))
    {
        let bytes = encrypted(by_column().plaintext_footer(is_plaintext));
        let source = Recorder { bytes, reads: Arc::default(), fails_from: usize::MAX };
        futures_executor::block_on(async {
            let options = OpenOptions::default().decryption(decryption);
            let file = options.open_async(source).await.unwrap();
            assert_eq!(vault.asked(), ["footer"]);
            let scans = [
                (file.scan().columns(["id"]).filter(col("even").eq(154)), 1, "even"),
                (file.scan().morsel_rows(100), 600, "secret"),
            ];
            for (scan, rows, id) in scans {
                let batches: Vec<Batch> = scan.stream().await.unwrap().try_collect().await.unwrap();
                assert_eq!(batches.iter().map(Batch::len).sum::<usize>(), rows);
                assert_eq!(vault.asked(), [id]);
            }
        });
    }
}

#[test]
fn a_missing_or_wrong_key_costs_only_its_column() {
    for (algorithm, is_plaintext) in MODES {
        let bytes = encrypted(by_column().algorithm(algorithm).plaintext_footer(is_plaintext));
        let lacking = holding(&["footer", "even"]);
        let mistaken = holding_all().column_key("secret", key("wrong"));
        for (decryption, kind) in [(lacking, MissingKey), (mistaken, Authentication)] {
            let file = try_open(&bytes, decryption).unwrap();
            assert_eq!(rows(file.scan().columns(["id", "even"])).len(), 600);
            assert_fails(try_rows(file.scan()), kind, "column secret");
            let filtered = file.scan().columns(["id"]).filter(col("secret").is_null());
            assert_fails(try_rows(filtered), kind, "column secret");
        }
        assert_fails(try_open(&bytes, holding(&["secret"])), MissingKey, "the key \"footer\"");
        let mistaken = holding_all().footer_key(key("wrong"));
        assert_fails(try_open(&bytes, mistaken), Authentication, "footer");
    }
}

#[test]
fn a_struct_is_tested_for_null_through_a_leaf_that_needs_no_further_key() {
    let members = [("a", integers(0..3)), ("b", integers(0..3))];
    let validity = Some([true, false, true].into_iter().collect());
    let column = Column::from_structs(members, validity).unwrap();
    let table = batch([("id", integers(0..3)), ("s", column)]);
    let locked = Encryption::new(key("footer")).column_key("s.a", key("lost"));
    let cases =
        [(locked.clone(), vec!["id"]), (locked.column_key("s.b", key("even")), vec!["id", "s.b"])];
    for (encryption, columns) in cases {
        let file = unlock(&write(&table, layout().encryption(encryption)));
        assert_eq!(ids(file.scan().columns(columns).filter(col("s").is_null())), [1]);
    }
}

#[test]
fn without_keys_only_plain_columns_under_a_plaintext_footer_read() {
    assert_fails(ParquetFile::new(encrypted(by_column())), Unsupported, "the file is encrypted");
    let file = open(&encrypted(by_column().plaintext_footer(true)));
    assert!(!file.metadata().encryption().unwrap().is_authenticated());
    assert!(ids(file.scan().columns(["id"])).into_iter().eq(0..600));
    assert_fails(try_rows(file.scan()), Unsupported, "column secret");
}

#[test]
fn with_keys_a_plain_file_has_to_be_allowed() {
    let bytes = write(&table(), layout());
    assert_fails(try_open(&bytes, holding_all()), Authentication, "the file is not encrypted");
    let file = try_open(&bytes, holding_all().allow_plain_files(true)).unwrap();
    assert_eq!(rows(file.scan()).len(), 600);
}

#[test]
fn a_source_that_was_out_of_reach_is_asked_again() {
    let is_down = Arc::new(Mutex::new(false));
    let state = is_down.clone();
    let source = move |request: &KeyRequest| match *state.lock().unwrap() {
        true => Err(Error::from(std::io::Error::other("unplugged"))),
        false => Ok(key(str::from_utf8(request.metadata()).unwrap())),
    };
    let bytes = encrypted(by_column().plaintext_footer(true));
    let file = try_open(&bytes, Decryption::default().key_source(source)).unwrap();
    *is_down.lock().unwrap() = true;
    assert_fails(try_rows(file.scan()), Io, "unplugged");
    *is_down.lock().unwrap() = false;
    assert_eq!(rows(file.scan()).len(), 600);
}

/// Counts the calls to a key service.
struct Counting {
    service: LocalKeyService,
    calls: Mutex<usize>,
}

impl KeyService for Counting {
    fn wrap_key(&self, key: &AesKey, master_key_id: &str) -> Result<String> {
        *self.calls.lock().unwrap() += 1;
        self.service.wrap_key(key, master_key_id)
    }

    fn unwrap_key(&self, wrapped: &str, master_key_id: &str) -> Result<AesKey> {
        *self.calls.lock().unwrap() += 1;
        self.service.unwrap_key(wrapped, master_key_id)
    }
}

#[test]
fn double_wrapping_calls_the_service_once_for_a_master_key() {
    // Three files of two keys each are written and read.
    for (wraps_twice, calls) in [(true, 2), (false, 12)] {
        let service = LocalKeyService::default().master_key("master", key("master"));
        let service = Arc::new(Counting { service, calls: Mutex::new(0) });
        let mut maker = KeyMaker::new(service.clone()).double_wrapping(wraps_twice);
        let decryption = Decryption::default().key_source(KeyUnwrapper::new(service.clone()));
        for _ in 0..3 {
            let encryption = Encryption::new(maker.footer_key("master").unwrap())
                .column_key("secret", maker.column_key("master").unwrap());
            let file = try_open(&encrypted(encryption), decryption.clone()).unwrap();
            assert_eq!(rows(file.scan()).len(), 600);
        }
        assert_eq!(*service.calls.lock().unwrap(), calls);
    }
}

#[test]
fn a_source_of_ones_own_can_unwrap_keys() {
    let service = Arc::new(LocalKeyService::default().master_key("master", key("master")));
    let mut maker = KeyMaker::new(service.clone());
    let bytes = encrypted(Encryption::new(maker.footer_key("master").unwrap()));
    let unwrap = move |request: &KeyRequest| {
        assert!(
            KeyMaterial::is_in(request.metadata()) && !KeyMaterial::is_external(request.metadata())
        );
        let material = KeyMaterial::parse(request.metadata(), None)?;
        material.data_key(service.unwrap_key(material.wrapped_key(), material.master_key_id())?)
    };
    let file = try_open(&bytes, Decryption::default().key_source(unwrap)).unwrap();
    assert_eq!(ids(file.scan()), Vec::from_iter(0..ROWS));
}

#[test]
fn a_footer_and_a_bloom_filter_decrypt_from_plain_bytes() {
    let bytes = encrypted(by_column());
    let part = |range: std::ops::Range<u64>| bytes.slice(range.start as usize..range.end as usize);
    let footer = part(marquetry::read::footer_range(&bytes, bytes.len() as u64).unwrap());
    let metadata = OpenOptions::default().decryption(holding_all()).parse_metadata(footer).unwrap();
    let even = metadata.row_group(0).unwrap().column(2).unwrap();
    let stored = part(even.bloom_filter_range().unwrap());
    let filter = marquetry::bloom_filter::BloomFilter::parse(&even, &stored).unwrap();
    assert_eq!([154, 155].map(|value| filter.may_contain(value).unwrap()), [true, false]);
}

#[test]
fn a_plaintext_footer_is_unchecked_only_where_that_is_allowed() {
    let bytes = encrypted(by_column().plaintext_footer(true).algorithm(Algorithm::AesGcmCtr));
    let described = |file: ParquetFile| {
        let encryption = file.metadata().encryption().unwrap();
        (encryption.algorithm(), encryption.is_authenticated())
    };
    assert_eq!(described(unlock(&bytes)), (Some(Algorithm::AesGcmCtr), true));
    assert_fails(try_open(&bytes, holding(&["even"])), MissingKey, "footer");
    let unchecked = try_open(&bytes, holding(&["even"]).allow_plain_files(true)).unwrap();
    assert_eq!(described(unchecked), (Some(Algorithm::AesGcmCtr), false));

    let out_of_reach = |_: &KeyRequest| Err(marquetry::Error::new(Io, "out of reach"));
    let decryption = Decryption::default().key_source(out_of_reach).allow_plain_files(true);
    assert_fails(try_open(&bytes, decryption), Io, "out of reach");
}

#[test]
fn random_keys_differ() {
    let bytes = encrypted(Encryption::new(AesKey::random(128).unwrap()));
    let another = Decryption::default().footer_key(AesKey::random(128).unwrap());
    assert_fails(try_open(&bytes, another), Authentication, "");
}
