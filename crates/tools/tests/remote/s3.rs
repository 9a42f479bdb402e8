//! `s3://` URLs.

use object_store::ObjectStoreExt;
use object_store::aws::AmazonS3Builder;
use object_store::path::Path;

use crate::server::{Server, parquet};
use crate::setting::setting;
use crate::tool::Tool;

#[test]
fn a_key_is_literal() {
    let file = parquet(2);
    let server = Server::start(move |exchange| exchange.serve(&file));
    let tool = Tool::at(&server.url("")).with_keys();
    for (key, sent) in [
        ("at=12%3A30/a", "at%3D12%253A30/a"),
        ("a#b?c", "a%23b%3Fc"),
        (" a b+é\\ ", "%20a%20b%2B%C3%A9%5C%20"),
    ] {
        assert_eq!(tool.rows(&format!("s3://bucket/{key}")), 2);
        assert_eq!(server.take_requests()[0].target, format!("/bucket/{sent}"));
    }
    for key in ["/a", "a//b", "a/../b"] {
        tool.fails(&format!("s3://bucket/{key}"), "cannot be read");
    }
}

#[test]
fn odd_keys_are_listed_and_read() {
    let Some(endpoint) = setting("MARQUETRY_S3") else { return };
    let builder = AmazonS3Builder::new()
        .with_endpoint(&endpoint)
        .with_allow_http(true)
        .with_bucket_name("tests")
        .with_access_key_id("test")
        .with_secret_access_key("test");
    let store = builder.build().unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let tool = Tool::at(&endpoint).with_keys();
    for name in ["a b", "12%3A30", "a#b", "why?", "a+b"] {
        let key = format!("odd %41#?/{name}.parquet");
        runtime.block_on(store.put(&Path::parse(&key).unwrap(), parquet(2).into())).unwrap();
        assert_eq!(tool.rows(&format!("s3://tests/{key}")), 2);
    }
    assert_eq!(tool.rows("s3://tests/odd %41#?/"), 10);
    tool.fails("s3://no-such-bucket/a", "NoSuchBucket");
}

/// A bucket whose every listing gives all of `objects`.
fn bucket(objects: Vec<(&'static str, Vec<u8>)>) -> Server {
    let entry = |(key, bytes): &(&str, Vec<u8>)| {
        format!(
            "<Contents><Key>{key}</Key><Size>{}</Size><ETag>\"1\"</ETag>\
             <LastModified>2020-01-01T00:00:00Z</LastModified></Contents>",
            bytes.len()
        )
    };
    Server::start(move |exchange| {
        let target = percent_encoding::percent_decode_str(&exchange.request.target)
            .decode_utf8_lossy()
            .into_owned();
        let prefix =
            target.split(['?', '&']).find_map(|part| part.strip_prefix("prefix=")).unwrap_or("");
        let entries = objects.iter().filter(|(key, _)| key.starts_with(prefix)).map(entry);
        let listing =
            format!("<ListBucketResult>{}</ListBucketResult>", String::from_iter(entries));
        match objects.iter().find(|(key, _)| target == format!("/bucket/{key}")) {
            Some((key, _)) if key.contains("silent") => exchange.stall(),
            Some((_, bytes)) => exchange.serve(bytes),
            None if target.contains("list-type") => exchange.reply(200, "", listing.as_bytes()),
            None => exchange.reply(404, "", b""),
        }
    })
}

#[test]
fn an_empty_file_is_no_folder_marker() {
    let server = bucket(vec![("a.parquet", parquet(2)), ("z.parquet", Vec::new())]);
    Tool::at(&server.url("")).fails("s3://bucket/", "z.parquet: the file is empty");
}

#[test]
fn parquet_under_another_extension_is_read() {
    let server = bucket(vec![
        ("a.parquet", parquet(2)),
        ("b.snappy", parquet(3)),
        ("c.txt", b"words".into()),
    ]);
    let output = Tool::at(&server.url("")).run(&["s3://bucket/", "rowcount"]);
    assert_eq!(output.stdout, b"5\n", "{output:?}");
}

#[test]
fn a_folder_marker_is_no_file() {
    let server = bucket(vec![
        ("table.parquet/", Vec::new()),
        ("table.parquet/bare/", Vec::new()),
        ("table.parquet/part.parquet/", Vec::new()),
        ("table.parquet/part.parquet/a.parquet", parquet(2)),
        ("table.parquet/part.parquet_$folder$", Vec::new()),
    ]);
    for url in ["s3://bucket/table.parquet/", "s3://bucket/", "s3://bucket"] {
        assert_eq!(Tool::at(&server.url("")).rows(url), 2);
    }
}

#[test]
fn the_stores_reason_reaches_the_user() {
    for (status, code, words) in [
        (400, "ExpiredToken", "400 Bad Request: ExpiredToken: Why."),
        (403, "AccessDenied", "403 Forbidden: AccessDenied: Why."),
        (404, "NoSuchBucket", "404 Not Found: NoSuchBucket: Why."),
        (400, "AuthorizationHeaderMalformed", "the bucket is in the region eu-west-1"),
        (301, "PermanentRedirect", "set AWS_REGION=eu-west-1"),
    ] {
        let body = format!(
            "<Error><Code>{code}</Code><Message>Why.</Message><Region>eu-west-1</Region>\
             <Token-0>opensesame</Token-0></Error>"
        );
        let server = Server::start(move |exchange| {
            exchange.reply(status, "x-amz-bucket-region: eu-west-1\r\n", body.as_bytes());
        });
        let tool = Tool::at(&server.url("")).with_keys();
        for url in [
            "s3://bucket/a",
            "s3://bucket/a/",
            "s3://bucket/a?signature=hunter2",
            "s3://bucket/a?hunter2",
        ] {
            tool.fails(url, words);
        }
    }
}

#[test]
fn a_denial_says_if_the_request_was_unsigned() {
    let server = Server::start(|exchange| exchange.reply(403, "", b""));
    Tool::at(&server.url("")).fails("s3://bucket/a", "the request was not signed");
}

#[test]
fn bad_settings_get_a_message_and_no_request() {
    let server = Server::start(|exchange| exchange.reply(403, "", b""));
    let tool = || Tool::at(&server.url(""));
    for (variable, value, words) in [
        ("AWS_WEB_IDENTITY_TOKEN_FILE", "token", "needs AWS_ROLE_ARN"),
        ("AWS_CONTAINER_CREDENTIALS_FULL_URI", &*server.url(""), "needs AWS_CONTAINER_AUTH"),
        ("AWS_SKIP_SIGNATURE", "maybe", "must be true or false"),
        ("AWS_ACCESS_KEY_ID", "test", "SecretAccessKey"),
        ("AWS_REGION", "no where", "not the name of an AWS region"),
        ("AWS_ENDPOINT_URL", &server.host, "is not an https:// or http:// URL"),
        ("AWS_ALLOW_HTTP", "", "set AWS_ALLOW_HTTP=true"),
    ] {
        tool().with(variable, value).fails("s3://bucket/a", words);
    }
    let tool = tool().with_keys().with("AWS_SESSION_TOKEN", "opensesame\n");
    tool.fails("s3://bucket/a", "session token holds a control character");
    assert!(server.take_requests().is_empty());
}

#[test]
fn instance_credentials_are_fetched_only_on_request() {
    let keys = br#"{"AccessKeyId":"INSTANCE","SecretAccessKey":"hunter2","Token":"opensesame",
        "Expiration":"2999-01-01T00:00:00Z"}"#;
    let metadata = Server::start(|exchange| match &exchange.request.target {
        target if target.ends_with("/role") => exchange.reply(200, "", keys),
        _ => exchange.reply(200, "", b"role"),
    });
    let server = bucket(vec![("a", parquet(2))]);
    let tool = Tool::at(&server.url("")).with("AWS_METADATA_ENDPOINT", &metadata.url(""));
    assert_eq!(tool.rows("s3://bucket/a"), 2);
    assert!(metadata.take_requests().is_empty());
    assert_eq!(tool.with("AWS_SKIP_SIGNATURE", "false").rows("s3://bucket/a"), 2);
    let request = server.take_requests().pop().unwrap();
    assert!(request.header("authorization").unwrap().contains("Credential=INSTANCE/"));
}

#[test]
fn a_folder_takes_one_request_for_each_footer() {
    let server = bucket(vec![("a.parquet", parquet(2)), ("b.parquet", parquet(2))]);
    for url in ["s3://bucket/", "s3://bucket"] {
        assert_eq!(Tool::at(&server.url("")).run(&[url, "rowcount"]).stdout, b"4\n");
        assert_eq!(server.take_requests().len(), 3);
    }
}

#[test]
fn a_silent_file_does_not_fail_those_before_it() {
    let server = bucket(vec![("a.parquet", parquet(200_000)), ("silent.parquet", parquet(2))]);
    let tool = Tool::at(&server.url("")).with("PARQUET_TOOLS_TIMEOUT", "1");
    let output = tool.run(&["s3://bucket/", "verify"]);
    assert_eq!(output.stdout, b"s3://bucket/a.parquet: ok\n", "{output:?}");
    assert_eq!(output.status.code(), Some(1));
}

#[test]
fn a_part_of_a_table_formats_folder_is_refused() {
    let server = bucket(vec![
        ("delta/_delta_log/0.json", b"{}".into()),
        ("delta/p=1/a.parquet", parquet(2)),
        ("ice/data/a.parquet", parquet(2)),
        ("ice/metadata/v1.metadata.json", b"{}".into()),
    ]);
    for (url, format) in [("s3://bucket/delta/p=1/", "Delta"), ("s3://bucket/ice/data/", "Iceberg")]
    {
        let output = Tool::at(&server.url("")).run(&[url, "rowcount"]);
        assert!(String::from_utf8_lossy(&output.stderr).contains(format), "{output:?}");
        let output = Tool::at(&server.url("")).run(&[url, "rowcount", "--all-files"]);
        assert_eq!(output.stdout, b"2\n", "{output:?}");
    }
}
