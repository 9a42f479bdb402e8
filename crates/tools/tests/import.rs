//! `import`.

mod common;

use std::fs;

use common::{assert_refuses, folder, said};
use marquetry::ParquetFile;

/// The types and then the rows of the import of a file called `name`, or else its messages.
fn imported(name: &str, bytes: impl AsRef<[u8]>, flags: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let at = folder.path();
    fs::write(at.join(name), bytes).unwrap();
    let messages = said(at, &format!("{name} import -o out {flags}"));
    if messages.contains("! status") {
        assert_eq!(fs::read_dir(at).unwrap().count(), 1, "{messages}");
        return messages;
    }
    let file = ParquetFile::open(at.join("out")).unwrap();
    let types =
        Vec::from_iter(file.schema().fields().iter().map(|field| field.data_type().to_string()));
    format!("{}\n{}", types.join("; "), said(at, "out cat --format jsonl"))
}

#[test]
fn a_column_gets_the_type_that_loses_nothing() {
    for (values, data_type, first) in [
        ("1|-2| 3 |", "int64", "1"),
        ("007|8", "string", r#""007""#),
        ("+4712345678|1", "string", r#""+4712345678""#),
        ("9223372036854775808|1", "decimal(38, 0)", r#""9223372036854775808""#),
        ("9007199254740993|0.5", "decimal(38, 1)", r#""9007199254740993.0""#),
        ("1234567890123456800|1.5", "decimal(38, 1)", r#""1234567890123456800.0""#),
        ("9007199254740993|1e-05", "string", r#""9007199254740993""#),
        ("0.10000000000000001|0.30000000000000004|NaN|-inf|1E+20", "float64", "0.1"),
        ("1.5e400|1", "string", r#""1.5e400""#),
        ("12e3|45e6", "string", r#""12e3""#),
        ("nan|inf", "string", r#""nan""#),
        ("TRUE|false", "boolean", "true"),
        ("true|1", "string", r#""true""#),
        ("01/02/2024|03/04/2024", "string", r#""01/02/2024""#),
        ("2024-02-29|\"\"", "date", r#""2024-02-29""#),
        ("2024-02-29|2023-02-29", "string", r#""2024-02-29""#),
        ("2024-01-02|2024-01-02 03:04", "timestamp(micros)", r#""2024-01-02T00:00:00""#),
        (
            "2024-01-02T03:04:05+02:00|2024-01-02T03:04:05Z",
            "timestamp(micros, utc)",
            r#""2024-01-02T01:04:05Z""#,
        ),
        ("2024-01-02T03:04:05Z|2024-01-02T03:04:05", "string", r#""2024-01-02T03:04:05Z""#),
        ("2024-01-02T03:04:05.000000001", "timestamp(nanos)", r#""2024-01-02T03:04:05.000000001""#),
        ("9999-12-31|2024-01-02T03:04:05.000000001", "string", r#""9999-12-31""#),
        ("2016-12-31T23:59:60Z", "string", r#""2016-12-31T23:59:60Z""#),
        ("03:04:05|23:00:00.5", "time(micros)", r#""03:04:05""#),
        ("\"\"|a", "string", r#""""#),
        ("|a", "string", "null"),
    ] {
        let rows = String::from_iter(values.split('|').map(|value| format!("{value},0\n")));
        let found = imported("a.csv", format!("v,w\n{rows}"), "");
        let expected = format!("{data_type}; int64\n{{\"v\":{first},");
        assert!(found.starts_with(&expected), "{values}: {found}");
    }
}

#[test]
fn a_late_value_changes_the_type_of_the_early_ones() {
    let text = format!("a,b\n9007199254740993,2024-01-02\n{}0.5,soon\n", "1,\n".repeat(70_000));
    let found = imported("a.csv", text, "--where 'b IS NOT NULL'");
    let rows = [r#"{"a":"9007199254740993.0","b":"2024-01-02"}"#, r#"{"a":"0.5","b":"soon"}"#];
    assert_eq!(found, format!("decimal(38, 1); string\n{}", rows.join("\n")));
}

#[test]
fn spreadsheets_save_the_same_table_in_many_ways() {
    let expected = "string; float64\n{\"name\":\"Zoë, née\\nCafé\",\"price\":1.5}\n{\"name\":\"5\\\" disk\",\"price\":1.234}";
    let plain = "name,price\n\"Zoë, née\nCafé\",1.5\n\"5\"\" disk\",1.234";
    let european = "name;price\r\n\"Zoë, née\nCafé\";1,5\r\n5\" disk;1,234\r\n\r\n";
    let tabs = "name\tprice\r\"Zoë, née\nCafé\"\t1.5\r5\" disk\t1.234\r";
    let utf16 = format!("\u{feff}{tabs}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (bytes, flags) in [
        (plain.as_bytes().to_vec(), ""),
        (format!("\u{feff}{plain}\n  \n").into(), "--threads 1"),
        (format!("sep=;\n{european}").into(), ""),
        (format!("A title\n\n{european}").into(), "--skip 1"),
        (encoding_rs::WINDOWS_1252.encode(european).0.into(), ""),
        (utf16, ""),
        ("name, price\n \"Zoë, née\nCafé\", 1.5\n5\" disk, 1.234\n".into(), ""),
        ("name , price,\n\"Zoë, née\nCafé\", 1.5,\n5\" disk, 1.234,\n".into(), ""),
    ] {
        assert_eq!(imported("a.csv", &bytes, flags), expected, "{}", bytes.escape_ascii());
    }
    assert_eq!(
        imported("a.csv", "a;b\n1,234;1.234\n", ""),
        "string; string\n{\"a\":\"1,234\",\"b\":\"1.234\"}"
    );
    assert_eq!(
        imported("a.csv", "city\nNew York\n\nSan José\n\n", ""),
        "string\n{\"city\":\"New York\"}\n{\"city\":null}\n{\"city\":\"San José\"}"
    );
    assert_eq!(
        imported("a.tsv", "1\t\"a\"b\nNA\tc\n", "--no-header --no-quotes --null NA").lines().nth(1),
        Some(r#"{"column_1":1,"column_2":"\"a\"b"}"#)
    );
}

#[test]
fn what_cannot_be_read_is_named_by_line_and_column() {
    for (name, bytes, flags, words) in [
        ("a.csv", &b"a,b\n\"x\ny\",2\n3\n"[..], "", "a.csv: line 4: it ends before column b"),
        ("a.csv", b"a,b\r\n1,2\r\n\r\n1,2,3\r\n", "", "line 4: it has 3 fields"),
        ("a.csv", b"a,b\n1,\"open\n2,3\n", "", "line 2, column b: a quote is not closed"),
        ("a.csv", b"a,b\n\"x\"y,2\n", "", "line 2, column a: text follows the closing quote"),
        (
            "a.csv",
            b"a,b\n\xc3\xa9,\xc3\xa9\n1,\xff\n",
            "",
            "line 3, column b: the bytes are not text",
        ),
        (
            "a.csv",
            b"Members,,\nid,name,zip\n1,a,2\n",
            "",
            "line 1: column 2 has values but no name",
        ),
        ("a.csv", b"Members\nid;name\n1;a\n2;b\n", "", "line 2: it has 2 fields"),
        ("a.csv", b"1,2\n3,4\n", "", "--no-header"),
        ("a.csv", b"a,a\n3,4\n", "", "two columns are called \"a\""),
        (
            "a.csv",
            b"a,b\n1,2\n\n300,4\n",
            "--schema a=int8",
            "line 4, column a: \"300\" does not fit int8",
        ),
        ("a.csv", b"a,b\n1,2\n", "--schema c=int8", "--schema: "),
        ("a.csv", b"\x1f\x8b\x08\0", "", "it has NUL bytes"),
        ("a.csv", b"Name;Preis, EUR\nA;1,5\nB;2,5\n", "", "--delimiter names one"),
        (
            "a.csv",
            b"a;n\nx;17\ny;25.000\n",
            "--schema n=int64",
            "line 3, column n: the point in \"25.000\" may",
        ),
        ("a.csv", b"a;n\nx;1.5\n", "--schema n=float64 --decimal-mark ,", "may separate thousands"),
        ("a.csv", b",column_1\n1,2\n", "", "column_1 is taken"),
        ("a.txt", b"[{\"a\":1},{\"a\":3}]", "", "it is not a JSON object"),
        ("a.csv", b"", "", "it is empty"),
        ("a.jsonl", b"{\"a\": 1}\n\n{\"a\": }\n", "", "a.jsonl: line 3: expected value at byte 7"),
        ("a.jsonl", b"[{\"a\": 1}]\n", "", "line 1: it is not a JSON object"),
        (
            "a.jsonl",
            b"{\"a\": {\"b\": null, \"b\": 2}}\n",
            "",
            "line 1, column a: the key \"b\" stands twice",
        ),
        (
            "a.jsonl",
            b"{}\n{\"a\": [{\"b\": 1.5}]}\n",
            "--schema a.b=int8",
            "line 2, column a.b: \"1.5\" does not fit",
        ),
        ("a.arrow", b"\xff\xff\xff\xff\x10\0\0\0", "", "a.arrow: it cannot be read as Arrow"),
    ] {
        let found = imported(name, bytes, flags);
        assert!(
            found.contains(words) && found.contains("! status"),
            "{}: {found}",
            bytes.escape_ascii()
        );
    }
}

#[test]
fn options_settle_what_a_file_leaves_open() {
    for (text, flags, expected) in [
        ("a;b\n1,234;x\n", "--decimal-mark ,", "float64; string\n{\"a\":1.234,\"b\":\"x\"}"),
        ("a;b\n1.234;x\n", "--decimal-mark .", "float64; string\n{\"a\":1.234,\"b\":\"x\"}"),
        ("NA,EU\n\"NA\",NA\n", "--null NA", "string; string\n{\"NA\":\"NA\",\"EU\":null}"),
        ("x\n1\n\n", "--null ''", "int64\n{\"x\":1}\n{\"x\":null}"),
        ("sep=;\nTitle\nx\n1\n", "--skip 1", "int64\n{\"x\":1}"),
        ("x\nhi; there\nfoo\n", "", "string\n{\"x\":\"hi; there\"}\n{\"x\":\"foo\"}"),
    ] {
        assert_eq!(imported("a.csv", text, flags), expected);
    }
    let pounds = [&b"item,price\n"[..], &b"Widget 1,\xa31.50\n".repeat(500)].concat();
    assert!(!imported("a.csv", &pounds, "").contains('Ł'));
    assert!(imported("a.csv", &pounds, "--encoding windows-1252").contains("£1.50"));
}

#[test]
fn an_arrow_stream_has_to_be_whole_and_alone() {
    let stream =
        common::shell(folder().path(), "trips.parquet cat --format arrow").output().unwrap().stdout;
    for cut in [5, 8] {
        assert!(imported("a", &stream[..stream.len() - cut], "").contains("no end marker"));
    }
    assert!(imported("a", stream.repeat(2), "").contains("more bytes follow"));
}

#[test]
fn a_schema_states_types() {
    let found = imported(
        "a.csv",
        "n;price;zip\n007;1,5;12\n",
        "--schema 'N=int16, price=decimal(9,2)' --schema zip=string",
    );
    assert_eq!(found, "int16; decimal(9, 2); string\n{\"n\":7,\"price\":\"1.50\",\"zip\":\"12\"}");
}

#[test]
fn json_keeps_its_nesting_and_its_digits() {
    let lines = [
        r#"{"n": 18446744073709551616, "l": [[1, null], null, []], "any": 1, "s": "1", "e": {}}"#,
        r#"{"o": [{"d": "2024-01-02"}, {"t": "é\u00e9"}], "any": {"k": 1.10}, "l": [[2.5]]}"#,
    ];
    let expected = [
        "decimal(38, 0); list<list<float64>>; string; string; string; list<struct<d: date, t: string>>",
        r#"{"n":"18446744073709551616","l":[[1.0,null],null,[]],"any":"1","s":"1","e":"{}","o":null}"#,
        r#"{"n":null,"l":[[2.5]],"any":"{\"k\": 1.10}","s":null,"e":null,"o":[{"d":"2024-01-02","t":null},{"d":null,"t":"éé"}]}"#,
    ];
    assert_eq!(imported("data", lines.join("\r\n"), ""), expected.join("\n"));

    let map = String::from_iter((0..2000).map(|key| format!("{{\"m\": {{\"k{key}\": 1}}}}\n")));
    assert!(imported("a.jsonl", map, "").starts_with("string\n{\"m\":\"{\\\"k0\\\": 1}\"}"));
    let deep = format!("{{\"a\": {}{}}}", "[".repeat(5000), "]".repeat(5000));
    assert!(imported("a.jsonl", deep, "").starts_with("list<list<"));
}

#[test]
fn exports_come_back_from_standard_input() {
    let folder = folder();
    let at = folder.path();
    for (file, format) in [("trips", "arrow"), ("odd", "csv --raw"), ("odd", "jsonl")] {
        assert_eq!(said(at, &format!("{file}.parquet cat --format {format} > export")), "");
        assert_eq!(said(at, "- import -o back < export"), "");
        assert_eq!(said(at, &format!("{file}.parquet back diff")), "", "{format}");
    }
}

#[test]
fn several_files_become_one_partitioned_table() {
    let folder = tempfile::tempdir().unwrap();
    let at = folder.path();
    fs::write(at.join("1.csv"), "k,v\nb,2\na,1\n").unwrap();
    fs::write(at.join("2.csv"), "k,v\na,0.5\n").unwrap();
    assert_eq!(said(at, "'*.csv' import -o t --partition-by key --sort-by v --rename k=key"), "");
    assert_eq!(said(at, "t cat --format csv"), "v,key\n0.5,a\n1.0,a\n2.0,b");
    assert_refuses(at, "1.csv import -o 1.csv", "would replace its input", 2);
    fs::write(at.join("3.csv"), "v,k\n1,a\n").unwrap();
    assert_refuses(
        at,
        "'*.csv' import -o u",
        "3.csv: line 1: the header or its delimiter is not",
        1,
    );
}
