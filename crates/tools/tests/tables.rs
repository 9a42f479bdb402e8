//! The flags that a table format needs.

mod common;

use std::fs;
use std::path::{Path, PathBuf};

use common::{assert_refuses, folder, said, shell};
use marquetry::schema::Schema;
use marquetry::write::FileWriter;
use marquetry::{Batch, Column};
use serde_json::json;

fn write<const N: usize>(path: &Path, columns: [(&str, Column); N]) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let batch = Batch::from_columns(columns).unwrap();
    let schema = Schema::new(batch.fields().to_vec()).unwrap();
    let mut writer = FileWriter::create(path, &schema, Default::default()).unwrap();
    writer.write(&batch).unwrap();
    writer.finish().unwrap();
}

#[test]
fn hive_folders_are_columns_and_rule_files_out_unopened() {
    let folder = folder();
    let at = folder.path();
    write(&at.join("t/y=2025/c=a%2Fb/0.parquet"), [("n", vec![1].into())]);
    write(&at.join("t/y=2026/c=__HIVE_DEFAULT_PARTITION__/0.parquet"), [("n", vec![2].into())]);
    assert_eq!(said(at, "t cat --format csv"), "n,y,c\n1,2025,a/b\n2,2026,");
    assert_eq!(said(at, "t rewrite -o all.parquet --sort-by 'y desc'"), "");
    assert_eq!(said(at, "all.parquet cat --format csv"), "n,y,c\n2,2026,\n1,2025,a/b");
    assert_eq!(said(at, "t --no-hive cat --format csv"), "n\n1\n2");
    assert_refuses(at, "t concat -o x.parquet", "rewrite", 1);

    fs::create_dir_all(at.join("t/y=0/c=z")).unwrap();
    fs::write(at.join("t/y=0/c=z/0.parquet"), "damaged").unwrap();
    assert_eq!(
        said(at, "t cat --format csv --where 'y > 0 AND (n = 2 OR c IS NULL)'"),
        "n,y,c\n2,2026,"
    );
    assert_refuses(at, "t cat --where 'y > 0 OR n = 2'", "t/y=0/c=z/0.parquet", 1);
    // A file that is ruled out is still an input, whose rows an output must not replace.
    assert_refuses(at, "t rewrite --where 'y = 2025' -o t/y=0/c=z/0.parquet", "read twice", 1);
}

#[test]
fn keys_keep_their_zeros_and_their_stored_types() {
    let folder = folder();
    let at = folder.path();
    write(&at.join("t/zip=007/f=10.5/0.parquet"), [("f", vec![10.5].into())]);
    write(&at.join("t/zip=7/f=2.0/0.parquet"), [("f", vec![2.0].into()), ("z", vec![1].into())]);
    let rows =
        |filter| said(at, &format!("t --union-by-name cat --format jsonl --where \"{filter}\""));
    for filter in ["zip = '007'", "f > 3", "f > '3'"] {
        assert_eq!(rows(filter), r#"{"f":10.5,"z":null,"zip":"007"}"#);
    }
    assert_eq!(rows("zip = '007' AND z IS NULL"), r#"{"f":10.5,"z":null,"zip":"007"}"#);
}

#[cfg(target_os = "linux")]
#[test]
fn a_signal_leaves_all_the_parts_or_none() {
    let folder = folder();
    let at = folder.path();
    write(&at.join("in.parquet"), [("n", Vec::from_iter(0..20_000i64).into())]);
    let entries = || Vec::from_iter(fs::read_dir(at).unwrap().map(|entry| entry.unwrap().path()));
    for parts in [1, 40, 80, 90, 100] {
        let line =
            ["in.parquet", "rewrite", "-o", "out", "--file-size", "2KiB", "--compression", "none"];
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_parquet-tools"));
        let mut child = command.args(line).current_dir(at).spawn().unwrap();
        let has_parts =
            |path: &PathBuf| fs::read_dir(path).is_ok_and(|files| files.count() >= parts);
        while !entries().iter().any(has_parts) && child.try_wait().unwrap().is_none() {}
        if child.try_wait().unwrap().is_none() {
            std::process::Command::new("sh")
                .args(["-c", &format!("kill {}", child.id())])
                .status()
                .unwrap();
        }
        assert_ne!(child.wait().unwrap().code(), Some(1));
        if at.join("out").exists() {
            assert_eq!(said(at, "out rowcount"), "20000");
            fs::remove_dir_all(at.join("out")).unwrap();
        }
        assert_eq!(entries().len(), 3);
    }
}

#[test]
fn evolved_files_read_as_one() {
    let folder = folder();
    let at = folder.path();
    write(&at.join("a.parquet"), [("n", vec![1].into()), ("x", vec![0.5f32].into())]);
    write(&at.join("b.parquet"), [("y", vec![7].into()), ("n", vec![1i64 << 40].into())]);
    write(&at.join("c.parquet"), [("n", vec![0.5].into())]);
    let both = "a.parquet b.parquet --union-by-name";
    assert_eq!(said(at, &format!("{both} cat --format csv")), "n,x,y\n1,0.5,\n1099511627776,,7");
    assert_eq!(
        said(at, &format!("{both} cat --format csv --rows 1,0,0 --columns y")),
        "y\n7\n\n\n".trim_end()
    );
    let schema =
        "message schema {\n  required int64 n;\n  optional float x;\n  optional int32 y;\n}";
    assert_eq!(said(at, &format!("{both} schema")), schema);
    assert_refuses(at, "a.parquet b.parquet cat", "--union-by-name", 1);
    let words = "c.parquet: no type holds column n both as int64 and as float64";
    assert_refuses(at, &format!("{both} c.parquet cat"), words, 1);
}

#[test]
fn rows_count_through_all_the_files() {
    let folder = folder();
    let ids = |flags| {
        said(
            folder.path(),
            &format!("trips.parquet trips.parquet cat --format csv --columns id {flags}"),
        )
    };
    assert_eq!(ids("--rows '9, 2,1,15,9'"), "id\n2\n3\n2\n8\n2");
    assert_eq!(ids("--rows 9,2,1,15 --reverse --where 'id > 2'"), "id\n8\n3");
    assert_refuses(folder.path(), "trips.parquet cat --rows 8", "there is no row 8 among 8", 2);
    assert_refuses(folder.path(), "trips.parquet cat --rows 1-3", "a whole number", 2);
}

#[test]
fn a_folder_of_parts_appears_whole_or_not_at_all() {
    let folder = folder();
    let at = folder.path();
    let scattered = Vec::from_iter((0..30_000i64).map(|n| n * 1_000_003 % 30_011));
    write(&at.join("in/a.parquet"), [("n", scattered.into())]);
    assert_eq!(
        said(
            at,
            "in rewrite -o parts --file-size 16KiB --compression none --sort-by 'n desc' --memory 100KiB"
        ),
        ""
    );
    assert!(fs::read_dir(at.join("parts")).unwrap().count() > 10);
    assert_eq!(said(at, "parts rowcount"), "30000");
    assert_eq!(said(at, "parts cat --format csv --rows 0,29999"), "n\n30010\n0");
    assert!(said(at, "parts").starts_with("30,000 rows in "));
    assert_refuses(at, "in rewrite -o parts --file-size 1MiB", "has to be new or empty", 1);
    assert_refuses(at, "in rewrite -o in/parts --file-size 1MiB", "read twice", 1);
    assert_refuses(at, "in rewrite -o - --file-size 1MiB", "needs a folder", 2);
    assert_refuses(at, "in rewrite -o other --file-size big", "a size is a number", 2);

    assert_eq!(said(at, "in rewrite -o none --file-size 1MiB --where 'n < 0'"), "");
    assert_eq!(said(at, "none cat --format csv"), "n");
    let before = fs::read_dir(at).unwrap().count();
    assert_refuses(
        at,
        "in rewrite -o failed --file-size 1KiB --sorted-by n",
        "out of the declared order",
        1,
    );
    assert_eq!(fs::read_dir(at).unwrap().count(), before);
}

#[cfg(unix)]
#[test]
fn a_sort_that_fills_the_disk_leaves_the_old_output() {
    let folder = folder();
    let at = folder.path();
    write(
        &at.join("in.parquet"),
        [("n", Vec::from_iter((0..50_000i64).map(|n| n * 7919 % 50_021)).into())],
    );
    let old = fs::read(at.join("trips.parquet")).unwrap();
    let sort = shell(at, "in.parquet rewrite -o trips.parquet --sort-by n --memory 1MiB");
    let line = sort.get_args().nth(1).unwrap().to_str().unwrap();
    let limited = format!("trap '' XFSZ; ulimit -f 16; TMPDIR=. {line}");
    let done =
        std::process::Command::new("sh").args(["-c", &limited]).current_dir(at).output().unwrap();
    let message = String::from_utf8(done.stderr).unwrap();
    assert!(
        message.contains("a temporary file in .") && done.status.code() == Some(1),
        "{message}"
    );
    assert_eq!(fs::read(at.join("trips.parquet")).unwrap(), old);
    assert_eq!(fs::read_dir(at).unwrap().count(), 3);
}

#[test]
fn footers_print_as_json_and_can_be_edited() {
    let folder = folder();
    let at = folder.path();
    let lists = Column::from_lists(vec![0, 1, 1], Column::from_values(["\"b\""]).unwrap(), None);
    write(&at.join("a.parquet"), [("x", vec![f64::NAN, -1.5].into()), ("l", lists.unwrap())]);
    let parsed = |line| serde_json::from_str::<serde_json::Value>(&said(at, line)).unwrap();

    let item = json!({"name": "element", "type": "string", "nullable": true, "id": null, "logical_type": "STRING", "physical_type": "binary"});
    assert_eq!(parsed("a.parquet schema --json")["fields"][1]["fields"], json!([item]));
    let group = json!({"min": null, "max": null, "nulls": 0, "nans": 1, "distinct": null});
    let x = json!({"column": "x", "min": null, "max": null, "values": 2, "nulls": 0, "nans": 1, "row_groups": [group]});
    assert_eq!(
        parsed("a.parquet stats --json --columns x"),
        json!({"file": "a.parquet", "columns": [x]})
    );
    assert_eq!(parsed("a.parquet stats --json")["columns"][1]["max"], "\"b\"");

    assert_eq!(
        said(at, "a.parquet rewrite -o a.parquet --set-metadata a=b=c --set-metadata gone="),
        ""
    );
    assert_eq!(
        said(at, "a.parquet rewrite -o a.parquet --remove-metadata gone --sort-by 'x desc'"),
        ""
    );
    let meta = parsed("a.parquet meta --json");
    assert_eq!(
        (&meta["rows"], &meta["metadata"]),
        (&json!(2), &json!([{"key": "a", "value": "b=c"}]))
    );
    let order = json!([{"column": "x", "descending": true, "nulls_first": false}]);
    assert_eq!(meta["row_groups"][0]["sorted_by"], order);
    assert_eq!(meta["row_groups"][0]["columns"][0]["offset"], 4);
    assert_refuses(at, "a.parquet rewrite -o b.parquet --set-metadata a", "then a value", 2);
    assert_refuses(at, "a.parquet rewrite -o b.parquet --sort-by l", "not a leaf outside lists", 2);
}

#[test]
fn an_arrow_stream_gives_no_row_anothers_label() {
    let folder = folder();
    let at = folder.path();
    let range = json!({"kind": "range", "name": "day", "start": 10, "stop": 18, "step": 1});
    let key = json!({"index_columns": [range], "columns": []});
    assert_eq!(
        said(at, &format!("trips.parquet rewrite -o a.parquet --set-metadata 'pandas={key}'")),
        ""
    );
    assert_eq!(said(at, "a.parquet cat --format arrow | grep -ac '\"day\"'"), "1");
    assert_refuses(at, "a.parquet cat --format arrow --reverse", "pandas index", 1);
}

#[test]
fn the_seconds_of_arrow_rs_unite_with_timestamps() {
    use arrow_schema::{DataType, Field, TimeUnit};

    let folder = folder();
    let at = folder.path();
    let millis = marquetry::schema::TimeUnit::Millis;
    let timestamp = marquetry::schema::DataType::Timestamp { unit: millis, utc: false };
    let column = Column::from(vec![1_000i64]).with_type(timestamp).unwrap();
    write(&at.join("t/0.parquet"), [("at", column), ("n", vec![0].into())]);

    let seconds = Field::new("at", DataType::Timestamp(TimeUnit::Second, None), false);
    let schema = arrow_schema::Schema::new(vec![seconds, Field::new("n", DataType::Int32, false)]);
    let bare = marquetry_arrow::v60::WriteConverter::like_arrow_rs(&schema).unwrap();
    let options = bare.options(Default::default());
    let mut writer = FileWriter::create(at.join("t/1.parquet"), bare.schema(), options).unwrap();
    let rows = Batch::from_columns([("at", vec![60i64].into()), ("n", vec![1].into())]);
    writer.write(&rows.unwrap()).unwrap();
    writer.finish().unwrap();

    let call =
        "t --union-by-name cat --format csv --columns n --where \"at = '1970-01-01 00:01:00'\"";
    assert_eq!(said(at, call), "n\n1");
}
