//! Mending, partitioning, comparing and summing up tables.

mod common;

use std::fs;
use std::path::Path;

use common::{assert_refuses, folder, said, shell};
use marquetry::schema::{DataType, Schema, TimeUnit};
use marquetry::write::{FileWriter, StatisticsLevel, WriteOptions};
use marquetry::{Batch, Column, ParquetFile};

fn put<'a>(
    path: impl AsRef<Path>,
    columns: impl IntoIterator<Item = (&'a str, Column)>,
    options: WriteOptions,
) {
    fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    let batch = Batch::from_columns(columns).unwrap();
    let mut writer =
        FileWriter::create(path, &Schema::new(batch.fields().to_vec()).unwrap(), options).unwrap();
    writer.write(&batch).unwrap();
    writer.finish().unwrap();
}

fn ids(range: std::ops::Range<i64>) -> (&'static str, Column) {
    ("id", Vec::from_iter(range).into())
}

#[test]
fn a_cast_keeps_the_zone_and_names_the_row_that_does_not_fit() {
    let folder = tempfile::tempdir().unwrap();
    let at = folder.path();
    let nanos = DataType::Timestamp { unit: TimeUnit::Nanos, utc: true };
    let times = Column::from(vec![1_000_000i64, 2_000]).with_type(nanos).unwrap();
    put(at.join("a"), [("at", times)], WriteOptions::default());
    assert_refuses(
        at,
        "a rewrite -o b --cast 'at=timestamp(ms)'",
        "a: column at: row 1: 1970-01-01T00:00:00.000002Z does not fit",
        1,
    );
    assert_refuses(at, "a rewrite -o b --cast at=int64", "cannot be cast to int64", 2);
    assert_refuses(at, "a rewrite -o b --cast att=string", "att", 2);
    assert_refuses(at, "a rewrite -o b --cast at=integer", "the types are", 2);
    assert!(!at.join("b").exists());
    assert_eq!(
        said(at, "a rewrite -o b --cast 'at=timestamp(us)' --rename AT=time --sort-by time"),
        ""
    );
    assert!(said(at, "b").contains("timestamp(micros, utc)"));
    assert_eq!(
        said(at, "b cat --format csv"),
        "time\n1970-01-01T00:00:00.000002Z\n1970-01-01T00:00:00.001Z"
    );
}

#[test]
fn edits_reach_nested_fields_and_may_swap_names() {
    let folder = folder();
    let at = folder.path();
    let edits =
        "--rename id=fare --rename fare=id --rename stops.city=town --cast stops.city=binary";
    assert_eq!(said(at, &format!("trips.parquet rewrite -o a {edits}")), "");
    let back =
        "--rename id=fare --rename fare=id --rename stops.town=city --cast stops.town=string";
    assert_eq!(said(at, &format!("a rewrite -o b {back}")), "");
    assert_eq!(said(at, "b trips.parquet diff"), "");
    assert!(said(at, "a schema").contains("binary town;"));
    assert_refuses(
        at,
        "trips.parquet rewrite -o a --rename id=fare",
        "two columns would be called",
        2,
    );
}

#[test]
fn edits_join_files_that_disagree() {
    let folder = tempfile::tempdir().unwrap();
    let at = folder.path();
    let text = |name| (name, Column::from_values(["7"]).unwrap());
    put(at.join("t/a.parquet"), [ids(1..2)], WriteOptions::default());
    put(at.join("t/b.parquet"), [text("key")], WriteOptions::default());
    assert_eq!(said(at, "t rewrite -o out --rename key=id --cast key=int64"), "");
    assert_eq!(said(at, "out cat --format jsonl"), "{\"id\":1}\n{\"id\":7}");
    put(at.join("t/b.parquet"), [text("id"), text("new")], WriteOptions::default());
    let cents = Column::from(vec![300i128]).with_type(DataType::Decimal { precision: 5, scale: 2 });
    put(at.join("t/d.parquet"), [("id", cents.unwrap())], WriteOptions::default());
    put(at.join("t/c.parquet"), [text("new")], WriteOptions::default());
    assert_eq!(said(at, "t rewrite -o out --union-by-name --cast id=int8"), "");
    assert_eq!(said(at, "out cat --format csv"), "id,new\n1,\n7,7\n,7\n3,");
    for (name, member) in [("u/a.parquet", ids(1..2)), ("u/b.parquet", text("id"))] {
        put(
            at.join(name),
            [("s", Column::from_structs([member], None).unwrap())],
            WriteOptions::default(),
        );
    }
    assert_eq!(said(at, "u rewrite -o out --union-by-name --cast s.id=int8"), "");
    assert_eq!(said(at, "out cat --format jsonl"), "{\"s\":{\"id\":1}}\n{\"s\":{\"id\":7}}");
}

#[test]
fn a_value_is_only_ever_the_name_of_a_folder() {
    let folder = tempfile::tempdir().unwrap();
    let at = folder.path();
    let values =
        ["../../x", "", "a b=%41", "NULL", "__HIVE_DEFAULT_PARTITION__", "é\n\0", "."].map(Some);
    let keys = Column::from_options(values.into_iter().chain([None])).unwrap();
    put(at.join("a"), [ids(0..8), (".k/", keys)], WriteOptions::default());
    assert_eq!(said(at, "a rewrite -o t --partition-by '\".k/\"'"), "");
    let mut names =
        Vec::from_iter(fs::read_dir(at.join("t")).unwrap().map(|entry| entry.unwrap().file_name()));
    names.sort();
    let values = [
        "",
        "%2E",
        "%2E.%2F..%2Fx",
        "%4EULL",
        "%5F_HIVE_DEFAULT_PARTITION__",
        "__HIVE_DEFAULT_PARTITION__",
        "a%20b%3D%2541",
        "é%0A%00",
    ];
    assert_eq!(names, values.map(|value| std::ffi::OsString::from(format!("%2Ek%2F={value}"))));
    assert_eq!(said(at, "a t diff --sort-by id"), "");

    put(
        at.join("b"),
        [ids(0..2), ("k", Column::from_values(["a", &"z".repeat(300)]).unwrap())],
        WriteOptions::default(),
    );
    assert_refuses(at, "b rewrite -o u --partition-by k", "column k is too long", 1);
    assert_refuses(at, "b rewrite -o u --partition-by k,id", "none be left", 2);
    assert_refuses(at, "b rewrite -o t --partition-by k", "has to be new or empty", 1);
    assert_eq!(fs::read_dir(at).unwrap().count(), 3);
    assert_eq!(said(at, "b rewrite -o u --partition-by k --where 'id > 9'"), "");
    assert_eq!(said(at, "u cat --format csv"), "id,k");
}

#[test]
fn partition_values_keep_their_digits_and_compare_in_their_first_type() {
    let folder = tempfile::tempdir().unwrap();
    let at = folder.path();
    let table = |name, year| {
        let versions = ("v", Column::from_values(["3.10", "3.9"]).unwrap());
        put(
            at.join(name),
            [ids(0..2), versions, ("y", vec![year; 2].into())],
            WriteOptions::default(),
        );
    };
    table("a", 2024i32);
    table("b", 2025);
    assert_eq!(said(at, "a rewrite -o t --partition-by y,v"), "");
    assert_eq!(said(at, "t rewrite -o u --rename v=w --partition-by w"), "");
    assert!(at.join("u/w=3.10").is_dir());
    assert_eq!(said(at, "a t diff"), "");
    assert!(said(at, "b t diff").starts_with("row 0, column y: 2025 in b, 2024 in t"));
    for (pattern, output) in [
        ("t/*", "t/all"),
        ("t/**/*.parquet", "t/all.parquet"),
        ("t/*/*/*.parquet", "t/new --partition-by v"),
    ] {
        assert_refuses(at, &format!("'{pattern}' rewrite -o {output}"), "read twice", 1);
    }
    assert_eq!(said(at, "'t/*/*/*.parquet' rewrite -o t/all.parquet"), "");
}

#[test]
fn partitions_outnumber_open_files_and_memory() {
    let folder = tempfile::tempdir().unwrap();
    let at = folder.path();
    let key =
        |name, count| (name, Column::from(Vec::from_iter((0..60_000i64).map(|id| id % count))));
    put(at.join("a"), [ids(0..60_000), key("x", 3), key("y", 40)], WriteOptions::default());
    let mut call =
        shell(at, "a rewrite -o t --partition-by x,y --sort-by 'x, id desc' --memory 256KiB");
    let script = format!("ulimit -n 64; {}", call.get_args().nth(1).unwrap().display());
    call = std::process::Command::new("sh");
    assert!(call.args(["-c", &script]).current_dir(at).status().unwrap().success());
    assert_eq!(said(at, "a t diff --sort-by id"), "");
    let summary = said(at, "t");
    assert!(
        summary.contains("120 files")
            && summary.contains("x (3 values), y (40 values)\nsorted by id desc"),
        "{summary}"
    );
    assert_eq!(said(at, "t/x=1/y=2 head -n 2 --format csv"), "id\n59962\n59842");
    assert_eq!(
        said(at, "t rewrite -o u --partition-by x --file-size 16KiB --compression none"),
        "! note: the output does not declare its inputs' sort order, which does not hold across them; merge or rewrite --sort-by keeps it"
    );
    assert!(fs::read_dir(at.join("u/x=0")).unwrap().count() > 5);
    assert_eq!(said(at, "a u diff --sort-by id"), "");
}

#[test]
fn compacting_joins_small_sorted_row_groups() {
    let folder = tempfile::tempdir().unwrap();
    let at = folder.path();
    for part in 0..5 {
        put(
            at.join(format!("t/{part}.parquet")),
            [ids(2 * part..2 * part + 2)],
            WriteOptions::default().sorted_by(["id"]),
        );
    }
    assert_eq!(said(at, "t rewrite -o out"), "");
    let file = ParquetFile::open(at.join("out")).unwrap();
    let groups =
        file.metadata().row_groups().map(|group| (group.num_rows(), group.sorting_columns().len()));
    assert_eq!(Vec::from_iter(groups), [(10, 1)]);
}

#[test]
fn a_diff_names_columns_values_and_counts() {
    let folder = tempfile::tempdir().unwrap();
    let at = folder.path();
    let table = |name: &str, floats: Vec<f64>, text, extra: (&str, Column)| {
        let texts = Column::from_options(vec![text; floats.len()]).unwrap();
        put(at.join(name), [("x", floats.into()), ("s", texts), extra], WriteOptions::default());
    };
    table("a", vec![f64::NAN, 0.0], None, ids(0..2));
    table("b", vec![-f64::NAN, 0.0], None, ids(0..2));
    table("c", vec![f64::NAN, -0.0, 1.0], Some("null"), ("id", vec![0i32; 3].into()));
    assert_eq!(said(at, "a b diff"), "");
    let expected = [
        "column id: int64 in a, int32 in c",
        "row 0, column s: null in a, \"null\" in c",
        "row 1, column x: 0.0 in a, -0.0 in c",
        "row 1, column s: null in a, \"null\" in c",
        "2 rows in a, 3 in c",
        "! status 1",
    ];
    assert_eq!(said(at, "a c diff"), expected.join("\n"));
    assert!(
        said(at, "a c diff --limit 1").starts_with(&format!("{}\nthere are more", expected[0]))
    );
    assert_eq!(said(at, "a c diff --columns x --where 'x IS NULL'"), "");
    assert_refuses(at, "a diff", "two files", 2);
}

#[test]
fn the_command_that_summary_gives_mends_what_it_finds() {
    let folder = tempfile::tempdir().unwrap();
    let at = folder.path();
    let default = WriteOptions::default;
    let words = Vec::from_iter((0..100_000).map(|id| format!("{:060}", id / 4)));
    let words = ("word", Column::from_values(words.iter().map(|word| &**word)).unwrap());
    put(at.join("tiny groups"), [ids(0..100)], default().row_group_rows(10));
    put(
        at.join("huge pages"),
        [ids(0..600_000)],
        default()
            .all_columns(|column| column.dictionary(false).page_rows(1 << 20).page_bytes(1 << 30)),
    );
    put(
        at.join("no page index"),
        [ids(0..50_000)],
        default().all_columns(|column| column.statistics(StatisticsLevel::Chunk)),
    );
    put(at.join("overflowed in word"), [words], default());
    for part in 0..12 {
        put(
            at.join(format!("small files/k={}/{part}.parquet", part % 2)),
            [ids(part..part + 1)],
            default(),
        );
    }
    for name in ["tiny groups", "huge pages", "no page index", "overflowed in word", "small files"]
    {
        let summary = said(at, &format!("'{name}'"));
        let (findings, command) = summary.split_once("to mend it: parquet-tools ").expect(&summary);
        assert!(findings.contains(name.trim_end_matches("groups")), "{summary}");
        assert_eq!(said(at, command), "");
        let mended = if name == "small files" { "mended" } else { "mended.parquet" };
        assert!(!said(at, mended).contains("mend it"), "{}", said(at, mended));
        assert_eq!(said(at, &format!("'{name}' {mended} diff")), "");
    }
}

#[test]
fn a_folder_has_one_table_and_each_schema_once() {
    let folder = tempfile::tempdir().unwrap();
    let at = folder.path();
    for (part, start) in [50, 7, 90].into_iter().enumerate() {
        put(at.join(format!("t/{part}.parquet")), [ids(start..start + 2)], WriteOptions::default());
    }
    assert_eq!(said(at, "t schema"), said(at, "t/0.parquet schema"));
    put(at.join("t/3.parquet"), [("id", vec![1.5].into())], WriteOptions::default());
    let summary = said(at, "t");
    assert!(summary.contains("7 to 91\n") && summary.contains("2 different schemas"), "{summary}");
    let schemas = said(at, "t schema");
    assert_eq!(
        Vec::from_iter(schemas.lines().filter(|line| line.starts_with("==>"))),
        ["==> t/0.parquet and 2 other files <==", "==> t/3.parquet <=="]
    );
}

#[test]
fn small_things_that_people_type() {
    let folder = folder();
    let at = folder.path();
    for part in 0..3 {
        put(
            at.join(format!("t [1]/k={part}/a.parquet")),
            [ids(10 * part..10 * part + 10)],
            WriteOptions::default().row_group_rows(4),
        );
    }
    fs::write(at.join("t [1]/_SUCCESS"), "").unwrap();
    assert_eq!(said(at, "'t [1]' rowcount --where 'id >= 8 AND k < 2'"), "12");
    assert_eq!(said(at, "'t [1]' rowcount --where 'k = 1'"), "10");
    assert_eq!(
        said(at, "'t [1]' tail -n 4 --where 'id < 22' --format csv"),
        "id,k\n18,1\n19,1\n20,2\n21,2"
    );
    assert_eq!(said(at, "'t [1]/k=[2]/*.parquet' head -n 1 --format csv"), "id,k\n20,2");
    for pattern in ["*", "**", "**/*", "k=?/a.parquet"] {
        assert_eq!(said(at, &format!("'t [1]/{pattern}' rowcount")), "30", "{pattern}");
    }
    assert_refuses(at, "'*.pq' rowcount", "no file has that name or matches it", 1);
    let count =
        |filter| said(at, &format!("trips.parquet rowcount --where \"driver.name {filter}\""));
    assert_eq!(count("ILIKE 'aD%'"), count("LIKE 'Ad%'"));
    assert_eq!(count("NOT ILIKE 'ADA'"), count("!= 'Ada'"));
    assert_ne!(count("ILIKE 'aD%'"), "0");
    assert_refuses(at, "trips.parquet describe", "subcommand is 'summary'", 2);
    assert_refuses(at, "count trips.parquet", "subcommand is 'rowcount'", 2);
    for (subcommand, flag) in [
        ("merge", "--sort-by"),
        ("concat", "--union-by-name"),
        ("meta", "--hive"),
        ("rewrite", "--int96-unit"),
        ("import", "--keys <"),
        ("tail", "--reverse"),
    ] {
        let help = said(at, &format!("{subcommand} --help"));
        assert!(help.contains("--threads") && !help.contains(flag), "{help}");
    }
}
