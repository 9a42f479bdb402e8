//! Folders as inputs, and where outputs go.

mod common;

use std::fs;
use std::path::Path;
use std::process::Command;

use common::{assert_refuses, folder, said, shell, transcript};
use tempfile::TempDir;

/// A folder with a copy of the eight trips at each of `paths`.
fn with_copies(paths: impl IntoIterator<Item: AsRef<Path>>) -> TempDir {
    let folder = folder();
    for path in paths {
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::copy(folder.path().join("trips.parquet"), path).unwrap();
    }
    folder
}

#[track_caller]
fn assert_says(folder: &TempDir, line: &str, words: &str) {
    let said = transcript(folder.path(), &[line]);
    assert!(said.split_once('\n').unwrap().1.contains(words), "{said}");
}

#[test]
fn every_data_file_is_read_whatever_its_name() {
    let folder = with_copies([
        "t/000000_0",
        "t/part-1.c000",
        "t/a.parquet",
        "t/b.snappy",
        "t/_tmp/b",
        "t/.c.parquet",
    ]);
    fs::write(folder.path().join("t/README"), "not data").unwrap();
    assert_says(&folder, "t rowcount", "32\n");
    fs::write(folder.path().join("t/000001_0"), "PAR1 and then nothing").unwrap();
    assert_says(&folder, "t rowcount", "000001_0: the file is cut short");
}

#[test]
fn a_folder_whose_rows_its_files_do_not_tell_is_refused() {
    for (other, words) in [
        ("t/a.parquet.bak", "a.parquet.bak"),
        ("t/a.parquet.8A3fB2c1", "unfinished copy"),
        ("t/_delta_log/0.json", "Delta"),
        ("t/.hoodie_partition_metadata", "Hudi"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("t/.hoodie/hoodie.properties", "Hudi"),
        ("t/metadata/v1.metadata.json", "Iceberg"),
    ] {
        assert_refuses(with_copies(["t/a.parquet", other]).path(), "t rowcount", words, 1);
    }
}

#[test]
fn an_output_within_an_input_folder_is_refused_and_a_copy_there_is_read() {
    let folder = with_copies(["t/a.parquet", "t/b.parquet"]);
    for line in ["t concat -o t/all.parquet", "t rewrite -o t/../t/all.parquet"] {
        assert_refuses(folder.path(), line, "read twice", 1);
    }
    assert_says(&folder, "t/a.parquet rewrite -o t/c.parquet", "");
    assert_says(&folder, "t rowcount", "24\n");
}

#[cfg(unix)]
#[test]
fn no_link_has_rows_read_twice() {
    let folder = with_copies(["t/a.parquet"]);
    let link = |target, name| std::os::unix::fs::symlink(target, folder.path().join(name)).unwrap();
    fs::create_dir(folder.path().join("elsewhere")).unwrap();
    link("../elsewhere", "t/sub");
    link("nowhere", "t/.#lock");
    assert_refuses(folder.path(), "t rewrite -o t/sub/out.parquet", "read twice", 1);
    assert_eq!(said(folder.path(), "t rewrite -o t/../out.parquet"), "");
    link("sub", "t/latest");
    assert_refuses(folder.path(), "t rowcount", "are one folder", 1);
}

#[test]
fn a_key_with_two_values_is_refused() {
    assert_refuses(with_copies(["t/p=1/p=2/a.parquet"]).path(), "t cat", "two values", 1);
}

#[test]
fn a_path_invents_no_partition() {
    let folder = with_copies(["t/p=1/a.parquet", "t/p=2/a.parquet"]);
    assert_says(
        &folder,
        "t/p=1/../p=2/a.parquet t/p=1/a.parquet cat --format csv --columns p --rows 0,8",
        "p\n2\n1\n",
    );
    assert!(!said(folder.path(), "t/p=1/../../trips.parquet cat --format jsonl").contains("\"p\""));
}

#[cfg(target_os = "linux")]
#[test]
fn two_folder_names_that_are_not_utf8_are_not_taken_for_one() {
    use std::os::unix::ffi::OsStrExt;
    let paths = [b"t/p=\xe9/a.parquet", b"t/p=\xe8/a.parquet"];
    let folder = with_copies(paths.map(|path| std::ffi::OsStr::from_bytes(path)));
    assert_refuses(folder.path(), "t cat", "UTF-8", 1);
}

#[test]
fn there_may_be_more_inputs_than_open_files() {
    let folder = folder();
    assert_says(&folder, "trips.parquet rewrite --sorted-by id -o trips.parquet", "");
    fs::create_dir(folder.path().join("t")).unwrap();
    for part in 0..100 {
        fs::copy(
            folder.path().join("trips.parquet"),
            folder.path().join(format!("t/{part}.parquet")),
        )
        .unwrap();
    }
    for command in ["concat", "rewrite", "merge"] {
        let script = format!(
            "ulimit -n 60; '{}' t {command} -o out.parquet",
            env!("CARGO_BIN_EXE_parquet-tools")
        );
        assert!(
            Command::new("sh")
                .args(["-c", &script])
                .current_dir(folder.path())
                .status()
                .unwrap()
                .success()
        );
        assert_says(&folder, "out.parquet rowcount", "800\n");
    }
}

#[test]
fn a_dash_is_standard_output() {
    let folder = folder();
    let output = shell(folder.path(), "trips.parquet rewrite --output -").output().unwrap();
    let file = marquetry::ParquetFile::new(marquetry::types::Bytes::from(output.stdout)).unwrap();
    assert_eq!(file.metadata().num_rows(), 8);
    assert!(!folder.path().join("-").exists());
}

#[cfg(target_os = "linux")]
#[test]
fn a_signal_leaves_no_temporary_file_unless_it_is_ignored() {
    use std::os::unix::process::ExitStatusExt;

    for signal in [1, 2, 15] {
        for (handling, ended_by, rows) in
            [("default", Some(signal), "8\n"), ("ignore", None, "4000\n")]
        {
            let folder = with_copies(["out/kept.parquet"]);
            let names = || fs::read_dir(folder.path().join("out")).unwrap().count();
            let mut child = Command::new("env")
                .arg(format!("--{handling}-signal={signal}"))
                .arg(env!("CARGO_BIN_EXE_parquet-tools"))
                .args("rewrite -o out/kept.parquet --row-group-rows 1".split(' '))
                .args(["trips.parquet"; 500])
                .current_dir(folder.path())
                .spawn()
                .unwrap();
            while names() == 1 {
                assert!(child.try_wait().unwrap().is_none(), "it ended before the signal");
                std::thread::yield_now();
            }
            Command::new("sh")
                .args(["-c", &format!("kill -{signal} {}", child.id())])
                .status()
                .unwrap();
            assert_eq!((child.wait().unwrap().signal(), names()), (ended_by, 1));
            assert_says(&folder, "out/kept.parquet rowcount", rows);
        }
    }
}

#[test]
fn a_mistyped_url_shows_no_secret() {
    let folder = folder();
    let url = "//me:hunter2@127.0.0.1/a.parquet?token=hunter2";
    for line in [
        format!("trips.parquet head -n 'http:{url}'"),
        format!("trips.parquet rewrite -o 'http:{url}'"),
        format!("'http:{}' rowcount", &url[1..]),
        format!("'{}' rowcount", &url[2..]),
        format!("trips.parquet rewrite -o '{}'", &url[2..]),
        "'127.0.0.1/a.parquet?hunter2' rowcount".to_owned(),
    ] {
        let output = shell(folder.path(), &line).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(message.contains("a.parquet") && !message.contains("hunter2"), "{message}");
    }
}

#[test]
fn an_error_names_the_flag_that_gets_past_it() {
    let folder = folder();
    assert_says(&folder, "trips.parquet rewrite --compression none -o bad.parquet", "");
    let mut bytes = fs::read(folder.path().join("bad.parquet")).unwrap();
    let at = bytes.windows(7).position(|word| word == b"voucher").unwrap();
    bytes[at] = 0xff;
    fs::write(folder.path().join("bad.parquet"), bytes).unwrap();
    assert_says(&folder, "bad.parquet cat", "; --no-verify-checksums");
    assert_says(&folder, "bad.parquet cat --no-verify-checksums", "; --string-as-binary");
    assert_says(
        &folder,
        "--no-verify-checksums --string-as-binary bad.parquet cat",
        "ff6f7563686572",
    );
}
