//! Calling the binary.
#![allow(dead_code, reason = "each test crate uses a part")]

use std::path::Path;
use std::process::Command;

use marquetry::write::FileWriter;
use marquetry::{Batch, Column};
use tempfile::TempDir;

/// A folder with `trips.parquet`, and `odd.parquet` with text that must stay text.
pub fn folder() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    std::fs::copy("../../testdata/trips.parquet", folder.path().join("trips.parquet")).unwrap();
    let text =
        Column::from_values(["=1+1", "\u{1b}[31mred", "two\nlines, \"quoted\"", ""]).unwrap();
    let batch = Batch::from_columns([("te\u{7}xt", text)]).unwrap();
    let schema = marquetry::schema::Schema::new(batch.fields().to_vec()).unwrap();
    let mut writer =
        FileWriter::create(folder.path().join("odd.parquet"), &schema, Default::default()).unwrap();
    writer.write(&batch).unwrap();
    writer.finish().unwrap();
    folder
}

/// Runs `line` in a shell, where `parquet-tools` is the binary under test.
pub fn shell(folder: &Path, line: &str) -> Command {
    let mut command = Command::new("sh");
    let script = format!("'{}' {line}", env!("CARGO_BIN_EXE_parquet-tools"));
    command.args(["-c", &script]).current_dir(folder).env_clear();
    command
}

pub fn transcript(folder: &Path, lines: &[&str]) -> String {
    let run = |line: &&str| {
        let output = shell(folder, line).output().unwrap();
        let [out, messages] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        let messages = String::from_iter(messages.lines().map(|message| format!("! {message}\n")));
        let status =
            output.status.code().filter(|&code| code != 0).map(|code| format!("! status {code}\n"));
        format!("$ parquet-tools {line}\n{out}{messages}{}\n", status.unwrap_or_default())
    };
    lines.iter().map(run).collect()
}

/// What a call prints, then its messages and its status.
pub fn said(folder: &Path, line: &str) -> String {
    transcript(folder, &[line]).split_once('\n').unwrap().1.trim_end().to_owned()
}

#[track_caller]
pub fn assert_refuses(folder: &Path, line: &str, words: &str, status: u8) {
    let said = said(folder, line);
    assert!(said.contains(words) && said.ends_with(&format!("! status {status}")), "{said}");
}
