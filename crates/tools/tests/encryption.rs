//! `--keys`, `--encrypt-with` and what they refuse.

mod common;

use std::fs;
use std::path::Path;

use common::{assert_refuses, folder, said};
use serde_json::{Value as Json, json};

const KEY: &str = "000102030405060708090a0b0c0d0e0f";
const OTHER_KEY: &str = "ffeeddccbbaa99887766554433221100ffeeddccbbaa9988";

fn save(folder: &Path, name: &str, keys: Json) {
    fs::write(folder.join(name), keys.to_string()).unwrap();
}

/// `locked.parquet` has its fares under a key of their own. `all.json` opens it, and `some.json`
/// lacks that key.
fn encrypted_trips() -> tempfile::TempDir {
    let folder = folder();
    let at = folder.path();
    let keys = json!({"f": KEY, "c": OTHER_KEY});
    save(at, "all.json", json!({"keys": keys, "footer": "f", "columns": {"fare": "c"}}));
    save(at, "some.json", json!({"keys": {"f": KEY}, "footer": "f"}));
    assert_eq!(said(at, "trips.parquet rewrite -o locked.parquet --encrypt-with all.json"), "");
    folder
}

#[test]
fn every_subcommand_reads_with_keys() {
    let folder = encrypted_trips();
    let at = folder.path();
    for line in ["cat", "cat --where 'fare > 100' --rows 7,2", "schema", "rowcount"] {
        let expected = said(at, &format!("trips.parquet {line}"));
        assert_eq!(said(at, &format!("--keys all.json locked.parquet {line}")), expected);
    }
    for line in ["", "meta", "stats", "inspect", "verify", "scan"] {
        let text = said(at, &format!("locked.parquet {line} --keys all.json"));
        assert!(!text.contains("! status") && !text.contains("needs a key"), "{text}");
    }
    for line in ["", "meta", "inspect", "stats", "probe --column fare --value 1"] {
        let text = said(at, &format!("locked.parquet {line} --keys some.json"));
        assert!(text.contains("needs a key") && !text.contains("! status"), "{text}");
    }
}

#[test]
fn wrapped_keys_are_key_material_that_the_master_keys_open() {
    let folder = encrypted_trips();
    let at = folder.path();
    let keys = json!({"f": KEY, "c": OTHER_KEY});
    save(
        at,
        "wrap.json",
        json!({"keys": keys, "footer": "f", "columns": {"fare": "c"}, "wrap_keys": true}),
    );
    assert_eq!(said(at, "trips.parquet rewrite -o wrapped.parquet --encrypt-with wrap.json"), "");
    let bytes = fs::read(at.join("wrapped.parquet")).unwrap();
    assert!(String::from_utf8_lossy(&bytes).contains(r#""keyMaterialType":"PKMT1""#));
    assert_eq!(said(at, "wrapped.parquet trips.parquet diff --keys all.json --allow-plain"), "");
    assert_refuses(at, "wrapped.parquet cat --keys some.json", "master key \"c\"", 1);
}

#[test]
fn no_folder_shows_an_encrypted_value_unasked() {
    let folder = encrypted_trips();
    let at = folder.path();
    save(
        at,
        "plain.json",
        json!({"keys": {"f": KEY}, "footer": "f", "plain": ["payment"], "aad_prefix": "t"}),
    );
    let line = "rewrite -o out --partition-by payment --columns id,payment --encrypt-with";
    assert_refuses(at, &format!("trips.parquet {line} some.json"), "list it in \"plain\"", 2);
    assert_refuses(
        at,
        &format!("locked.parquet {line} plain.json --keys all.json"),
        "folders would show",
        2,
    );
    assert!(!at.join("out").exists());
    assert_eq!(said(at, &format!("trips.parquet {line} plain.json")), "");
    assert_refuses(at, "out cat", "--keys", 1);
    let line =
        "out trips.parquet diff --columns id,payment --sort-by id --keys plain.json --allow-plain";
    assert_eq!(said(at, line), "");
}

#[test]
fn an_import_can_be_sorted_and_encrypted() {
    let folder = encrypted_trips();
    let at = folder.path();
    fs::write(at.join("a.csv"), "id,fare\n2,1.5\n1,2.5\n").unwrap();
    assert_eq!(said(at, "a.csv import -o a.parquet --sort-by id --encrypt-with all.json"), "");
    assert_refuses(at, "a.parquet cat --keys some.json", "needs the key \"c\"", 1);
    assert_eq!(said(at, "a.parquet cat --keys all.json --format csv"), "id,fare\n1,2.5\n2,1.5");
}

#[test]
fn explaining_needs_only_the_keys_of_its_columns() {
    let folder = encrypted_trips();
    let text = said(folder.path(), "locked.parquet scan --explain --columns id --keys some.json");
    assert!(text.contains("rows read") && !text.contains("! status"), "{text}");
}

#[test]
fn each_refusal_names_its_way_out() {
    let folder = encrypted_trips();
    let at = folder.path();
    assert_refuses(at, "locked.parquet cat", "--keys", 1);
    assert_refuses(at, "locked.parquet cat --keys some.json", "needs the key \"c\"", 1);
    assert_refuses(at, "locked.parquet verify --keys some.json", "fare", 1);
    assert_refuses(at, "trips.parquet cat --keys all.json", "--allow-plain", 1);
    assert_eq!(
        said(at, "trips.parquet rowcount --keys all.json --allow-plain"),
        said(at, "trips.parquet rowcount")
    );
    for job in ["rewrite", "rewrite --sort-by fare", "rewrite --file-size 1MiB"] {
        assert_refuses(at, &format!("locked.parquet --keys all.json {job} -o out"), "--decrypt", 2);
        assert!(!at.join("out").exists());
    }
    assert_refuses(at, "locked.parquet --keys all.json concat -o out", "encrypted", 1);

    assert_eq!(said(at, "locked.parquet --keys all.json rewrite -o out.parquet --decrypt"), "");
    assert_eq!(said(at, "out.parquet cat"), said(at, "trips.parquet cat"));
}

#[test]
fn no_message_quotes_a_key() {
    let folder = folder();
    let at = folder.path();
    let mistakes = [
        json!({"keys": {"f": &KEY[1..]}}),
        json!({"keys": {KEY: "f"}}),
        json!({"keys": {"f": KEY}, "footer": KEY}),
        json!({"keys": {"f": KEY}, "footer": "f", "columns": {"fare": KEY}}),
        json!({KEY: {}}),
        json!(KEY),
    ];
    for (number, keys) in mistakes.into_iter().enumerate() {
        save(at, "keys.json", keys);
        let text = said(at, "trips.parquet rewrite -o out.parquet --encrypt-with keys.json");
        assert!(text.ends_with("! status 2") && !text.contains(&KEY[2..]), "{number}: {text}");
    }
    let text = said(at, &format!("trips.parquet cat --keys {KEY}"));
    assert!(text.ends_with("! status 2") && !text.contains(KEY), "{text}");
}
