//! Nothing of an encrypted column gets out, and no key.

use std::io;
use std::sync::{Arc, Mutex};

use marquetry::Cache;
use marquetry::error::ErrorKind::{MissingKey, Misuse, Unsupported};
use marquetry::read::Source;
use marquetry::write::{FileWriter, copy_chunk, write_summary};
use marquetry_jobs::merge::{Concat, Merge, Rewrite, Sort};

use super::*;
use crate::model::Datum;

#[test]
fn no_value_or_bound_is_in_the_clear() {
    assert!(find(&write(&table(), layout()), SECRET).is_some());
    for (algorithm, is_plaintext) in MODES {
        let bytes = encrypted(by_column().algorithm(algorithm).plaintext_footer(is_plaintext));
        assert_eq!(find(&bytes, SECRET), None);
        assert_eq!(find(&bytes, "marquetry").is_some(), is_plaintext);

        let mut summary = Vec::new();
        let written = write_summary(&mut summary, [("a", unlock(&bytes).metadata())]);
        match is_plaintext {
            true => assert_eq!(written.unwrap().num_rows(), 600),
            false => assert_fails(written, Misuse, "its footer is encrypted"),
        }
        assert_eq!(find(&summary, SECRET), None);
    }
    let keyless = open(&encrypted(by_column().plaintext_footer(true)));
    let chunk = keyless.metadata().row_group(0).unwrap().column(1).unwrap();
    assert!(chunk.is_locked() && chunk.raw_statistics().null_count.is_none());
}

#[test]
fn no_debug_output_has_a_key() {
    let key = AesKey::new(&[171; 16]).unwrap();
    let options = layout().encryption(Encryption::new(key.clone()).column_key("id", key.clone()));
    let decryption = Decryption::default().footer_key(key.clone()).column_key("id", key.clone());
    let file = try_open(&write(&table(), options.clone()), decryption.clone()).unwrap();
    let chunk = file.metadata().row_group(0).unwrap().column(0).unwrap();
    let page = file.pages(0, "id").unwrap().next().unwrap().unwrap();
    let writer = writer(&table(), options.clone());
    let opening = OpenOptions::default().decryption(decryption);
    let all = (key, options, opening, file.scan(), file.metadata(), chunk, page, writer);
    let text = format!("{all:?}");
    assert!(["171, 171", "abab", "xab\\xab"].iter().all(|form| !text.contains(form)), "{text}");
}

#[test]
fn a_shared_cache_serves_no_reader_who_lacks_the_key() {
    let bytes = encrypted(by_column().plaintext_footer(true));
    let options = OpenOptions::default().cache(Cache::new(1 << 24)).name("the same");
    let open_with = |keys| options.clone().decryption(keys).open_source(bytes.clone()).unwrap();
    let trusted = open_with(holding_all());
    assert_eq!(rows(trusted.scan().take([5])).len(), 1);
    let other = open_with(holding(&["footer"]));
    assert_fails(try_rows(other.scan().take([5])), MissingKey, "column secret");
}

/// Notes whether a buffer that it is given to fill holds anything.
struct Nosy {
    bytes: Bytes,
    has_seen: Arc<Mutex<bool>>,
}

impl Source for Nosy {
    fn size(&self) -> io::Result<u64> {
        Source::size(&self.bytes)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        *self.has_seen.lock().unwrap() |= buffer.iter().any(|&byte| byte != 0);
        self.bytes.read_at(offset, buffer)
    }
}

#[test]
fn a_source_gets_no_buffer_that_held_decrypted_values() {
    let numbers = batch([("id", integers(1..20_000))]);
    let options = WriteOptions::default().compression(Compression::Uncompressed);
    let plain = write(&numbers, options.clone());
    let file = unlock(&write(&numbers, options.encryption(Encryption::new(key("footer")))));
    let has_seen = Arc::new(Mutex::new(false));
    let nosy = ParquetFile::new(Nosy { bytes: plain, has_seen: has_seen.clone() }).unwrap();
    for file in [&file, &nosy, &file, &nosy] {
        assert_eq!(ids(file.scan().threads(1)).len(), numbers.len());
    }
    assert!(!*has_seen.lock().unwrap());
}

fn rewritten(job: &Rewrite, options: WriteOptions) -> Result<Bytes> {
    let mut writer = FileWriter::new(Vec::new(), job.schema(), job.options(options)?)?;
    job.run(&mut writer, |_| {})?;
    Ok(finish(writer))
}

#[test]
fn a_rewrite_changes_keys_and_decrypts_only_when_asked() {
    let file = unlock(&encrypted(by_column()));
    let job = Rewrite::new(vec![file.clone()]).unwrap();
    let expected = Datum::rows(&table());

    let rekeyed = rewritten(&job, layout().encryption(Encryption::new(key("new")))).unwrap();
    assert!(rows(try_open(&rekeyed, holding(&["new"])).unwrap().scan()) == expected);
    let clear = rewritten(&job, layout().allow_decryption(true)).unwrap();
    assert!(rows(open(&clear).scan()) == expected);

    let words = "would not be in the output";
    assert_fails(rewritten(&job, layout()), Misuse, words);
    let partly = Encryption::new(key("new")).plain_column("even");
    assert_fails(rewritten(&job, layout().encryption(partly)), Misuse, "column even");
    // Nor with a writer whose options did not pass through the job.
    assert_fails(job.run(&mut writer(&table(), layout()), |_| {}), Misuse, words);
    let sort = Sort::new(vec![file.scan()], ["even"]).unwrap();
    assert_fails(sort.run(&mut writer(&table(), layout()), |_| {}), Misuse, words);
    let sorted = unlock(&write(&table(), layout().sorted_by(["id"]).encryption(by_column())));
    assert_fails(Merge::new(vec![sorted]).unwrap().options(layout()), Misuse, words);
}

#[test]
fn encrypted_chunks_are_not_copied() {
    let file = unlock(&encrypted(by_column().plaintext_footer(true)));
    let chunk = file.metadata().row_group(0).unwrap().column(1).unwrap();
    assert_fails(copy_chunk(&file, &chunk), Unsupported, "cannot be copied");
    assert_fails(Concat::new(vec![file]), Unsupported, "encrypted");
}

/// The files have no names, but Linux lists what a process has open.
#[cfg(target_os = "linux")]
#[test]
fn a_sort_spills_nothing_in_the_clear() {
    let spilled = |file: ParquetFile| {
        let folder = tempfile::tempdir().unwrap();
        let scan = file.scan().batch_size(100);
        let job = Sort::new(vec![scan; 20], ["even"]).unwrap().memory(0).spill_to(folder.path());
        let batches = job.batches().unwrap();
        let links = std::fs::read_dir("/proc/self/fd").unwrap().map(|entry| entry.unwrap().path());
        let runs = links.filter(|link| link.read_link().is_ok_and(|to| to.starts_with(&folder)));
        let bytes = Vec::from_iter(runs.flat_map(|link| std::fs::read(link).unwrap()));
        assert_eq!(batches.map(|batch| batch.unwrap().len()).sum::<usize>(), 12_000);
        assert!(!bytes.is_empty());
        bytes
    };
    assert!(find(&spilled(open(&write(&table(), layout()))), SECRET).is_some());
    assert_eq!(find(&spilled(unlock(&encrypted(by_column()))), SECRET), None);
}

#[test]
fn a_key_for_one_column_leaves_no_other_plain() {
    let leaves = |encryption| {
        let file = unlock(&encrypted(encryption));
        [0, 1, 2].map(|leaf| file.metadata().is_leaf_encrypted(leaf))
    };
    let one = Encryption::new(key("footer")).column_key("even", key("even"));
    assert_eq!(find(&encrypted(one.clone()), SECRET), None);
    assert_eq!(leaves(one.clone()), [true; 3]);
    assert_eq!(leaves(one.clone().plain_column("id")), [false, true, true]);
    assert_eq!(leaves(one.clone().encrypt_all_columns(false)), [false, false, true]);
    let schema = writer(&table(), layout()).schema().clone();
    assert_fails(
        one.plain_column("even").encrypted_leaves(&schema),
        Misuse,
        "even cannot be plain",
    );
}

#[test]
fn one_rolled_part_cannot_pass_for_another() {
    use marquetry::write::{FileWriter, RollingWriter};
    let folder = tempfile::tempdir().unwrap();
    let path = |number| folder.path().join(format!("{number}.parquet"));
    let schema = writer(&table(), layout()).schema().clone();
    let options = layout().encryption(Encryption::new(key("footer")).aad_prefix("trips"));
    let mut parts = RollingWriter::new(8000, |number| {
        FileWriter::create(path(number), &schema, options.clone())
    });
    parts.write(&table()).unwrap();
    assert!(parts.finish().unwrap().len() > 1);
    let keys = OpenOptions::default().decryption(holding_all().aad_prefix("trips"));
    assert_verifies(&keys.open(path(1)).unwrap());
    std::fs::copy(path(0), path(1)).unwrap();
    assert_fails(keys.open(path(1)), marquetry::error::ErrorKind::Authentication, "AAD prefix");

    let mut unnamed =
        RollingWriter::new(8000, |_| FileWriter::new(Vec::new(), &schema, options.clone()));
    assert_fails(unnamed.write(&table()), Misuse, "AAD prefix of an earlier one");
}

#[test]
fn a_rewrite_keeps_a_column_from_the_holders_of_the_footers_key() {
    let job = Rewrite::new(vec![unlock(&encrypted(by_column()))]).unwrap();
    let one_key = layout().encryption(Encryption::new(key("footer")));
    assert_fails(rewritten(&job, one_key.clone()), Misuse, "a key of its own");
    assert_verifies(&unlock(&rewritten(&job, one_key.allow_decryption(true)).unwrap()));
}

#[test]
fn what_the_inputs_keys_say_of_a_column_is_protected_with_it() {
    let keys = [
        (
            "geo",
            r#"{"columns": {"g": {"encoding": "WKB", "covering": {"bbox": {"xmin": ["b", "xmin"]}}}}}"#,
        ),
        (
            "huggingface",
            r#"{"info": {"features": {"label": {"_type": "ClassLabel", "names": ["ill"]}}}}"#,
        ),
    ];
    let entries =
        keys.map(|(key, value)| marquetry::metadata::KeyValue::new(key, Some(value.into())));
    let rows = batch([
        ("g", Column::from_options([None::<&[u8]>]).unwrap()),
        ("b", Column::from_structs([("xmin", vec![1.5].into())], None).unwrap()),
        ("label", integers([0])),
    ]);
    let job = Rewrite::new(vec![open(&write(
        &rows,
        entries.into_iter().fold(layout(), WriteOptions::key_value),
    ))])
    .unwrap();
    let hiding = |column| {
        layout().encryption(Encryption::new(key("footer")).column_key(column, key("secret")))
    };

    let output = rewritten(&job, hiding("g").remove_key_value("geo")).unwrap();
    let scan = try_open(&output, holding(&["footer"])).unwrap().scan();
    assert_eq!(
        try_rows(scan.columns(["b"])).unwrap_err().kind(),
        marquetry::error::ErrorKind::MissingKey
    );
    assert_fails(rewritten(&job, hiding("label")), Misuse, "would show the labels");
}

#[test]
fn a_column_derived_from_a_derived_column_is_encrypted_too() {
    let schema =
        "message m { required int32 a; required int32 b; required int32 c; required int32 d; }";
    let key = || AesKey::new(&[1; 16]).unwrap();
    let encryption =
        Encryption::new(key()).column_key("a", key()).deriving("b", "c").deriving("a", "b");
    let hidden = encryption.leaves_hidden_from_footer(&schema.parse().unwrap());
    assert_eq!(hidden.unwrap(), [true, true, true, false]);
}

#[test]
fn spilled_pages_are_encrypted() {
    let store = std::sync::Arc::new(crate::engines::Spills::default());
    let texts = Vec::from_iter((0..20_000).map(|row| format!("{SECRET}{row}")));
    let all = batch([("text", strings(texts.iter().map(String::as_str)))]);
    let options = WriteOptions::default()
        .compression(Compression::Uncompressed)
        .encryption(Encryption::new(key("footer")))
        .memory_budget(100_000, store.clone());
    let mut writer = writer(&all, options);
    writer.write(&all).unwrap();
    let held = Vec::from_iter(store.held.lock().unwrap().values().cloned());
    assert!(!held.is_empty() && held.iter().all(|body| find(body, SECRET).is_none()));
    assert!(rows(unlock(&finish(writer)).scan()) == crate::model::Datum::rows(&all));
}
