//! `http://` URLs.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::server::{Exchange, Server, parquet};
use crate::tool::Tool;

const MANY_ROWS: usize = 200_000;

fn signed_url(server: &Server) -> String {
    format!("http://me:hunter2@{}/a.parquet?signature=opensesame", server.host)
}

#[test]
fn no_reply_brings_a_secret_into_a_message() {
    let fails = |answer: fn(&Exchange), words| {
        Tool::new().fails(&signed_url(&Server::start(answer)), words);
    };
    fails(
        |exchange| exchange.reply(403, "", b"bad: opensesame"),
        "a.parquet: the server answered 403",
    );
    fails(|exchange| exchange.reply(404, "", exchange.request.target.as_bytes()), "404");
    fails(|exchange| exchange.reply(500, "", b"<Message>hunter2</Message>"), "500");
    fails(
        |exchange| exchange.reply(302, "Location: /b?s=opensesame\r\n", b""),
        "too many redirects",
    );
    fails(
        |exchange| exchange.reply(302, "Location: x://me:hunter2@h/?opensesame\r\n", b""),
        "scheme",
    );
    fails(|exchange| exchange.reply(200, "", b"a page, and no table"), "a.parquet: ");
    fails(|_hang_up| {}, "connection closed");
}

#[test]
fn a_malformed_url_shows_no_secret() {
    let tool = Tool::at(&Server::start(Exchange::stall).url(""));
    for (url, words) in [
        (
            "http://me:hunter2@127.0.0.1:port/a?s=opensesame",
            "http://127.0.0.1:port/a: invalid port",
        ),
        ("http://me:hunter2/x@127.0.0.1/a#opensesame", "http://127.0.0.1/a: invalid port"),
        ("http://me:hunter2?x@127.0.0.1/a", "invalid port"),
        ("http://127.0.0.1:port/a?mail=me@opensesame", "invalid port"),
        ("ftp://me:hunter2@127.0.0.1/a?opensesame", "ftp://127.0.0.1/a: a URL must start with"),
        ("me:hunter2@127.0.0.1/a?next=http://opensesame", "a URL must start with"),
        ("s3://me:hunter2@bucket/a", "s3://bucket/a: s3:// must be followed by a bucket"),
        ("s3://me:hunter2/x@bucket/a", "s3://bucket/a: s3:// must be followed by a bucket"),
        ("s3://bucket//a?s=opensesame", "a key with //"),
    ] {
        tool.fails(url, words);
    }
}

#[test]
fn a_path_and_query_are_sent_as_typed() {
    let file = parquet(2);
    let server = Server::start(move |exchange| exchange.serve(&file));
    for target in ["/a%2Fb/c%3D1/d%2be+f=g", "//a//b/", "/%FF%00%25", "/", "/a?s=%2F+%3D&s=/"] {
        assert_eq!(Tool::new().rows(&server.url(target)), 2);
        assert_eq!(server.take_requests()[0].target, target);
    }
}

#[test]
fn some_spellings_change_as_in_a_browser() {
    let file = parquet(2);
    let server = Server::start(move |exchange| exchange.serve(&file));
    for (typed, sent) in
        [("/a?b='", "/a?b=%27"), ("/a\\b", "/a/b"), ("/a/./b/%2e%2e/c d#e", "/a/c%20d")]
    {
        assert_eq!(Tool::new().rows(&server.url(typed)), 2);
        assert_eq!(server.take_requests()[0].target, sent);
    }
}

#[test]
fn a_password_goes_to_its_own_server_alone() {
    let file = parquet(2);
    let second = Server::start(move |exchange| exchange.serve(&file));
    let location = format!("Location: {}\r\n", second.url("/b%2Fc"));
    let first = Server::start(move |exchange| exchange.reply(302, &location, b""));
    assert_eq!(Tool::new().rows(&format!("http://me:a%40b@{}/a", first.host)), 2);
    assert_eq!(first.take_requests()[0].header("authorization"), Some("Basic bWU6YUBi"));
    assert_eq!(second.take_requests()[0].header("authorization"), None);
}

#[test]
fn a_server_without_ranges_is_asked_once() {
    let answers: [fn(&Exchange, &[u8]); 2] = [
        |exchange, file| exchange.reply(200, "", file),
        |exchange, file| {
            exchange.send_head(200, "");
            exchange.send(file);
        },
    ];
    for answer in answers {
        let file = parquet(MANY_ROWS as i64);
        let server = Server::start(move |exchange| answer(exchange, &file));
        assert_eq!(Tool::new().rows(&server.url("/a")), MANY_ROWS);
        assert_eq!(server.take_requests().len(), 1);
    }
}

#[test]
fn a_server_that_ignores_only_suffixes_is_read_by_ranges() {
    let file = parquet(MANY_ROWS as i64);
    let server = Server::start(move |exchange| match exchange.request.header("range") {
        Some(range) if !range.starts_with("bytes=-") => exchange.serve(&file),
        _ => exchange.reply(200, "Accept-Ranges: bytes\r\n", &file),
    });
    assert_eq!(Tool::new().rows(&server.url("/a")), MANY_ROWS);
    assert!(server.take_requests().len() > 2);
}

/// Answers a range with at most `most` bytes of it. `send` gets their first and last offset, and them.
fn answer_range(exchange: &Exchange, file: &[u8], most: usize, send: impl Fn(String, &[u8])) {
    let range = exchange.request.header("range").unwrap().strip_prefix("bytes=").unwrap();
    let (start, end) = match range.split_once('-').unwrap() {
        ("", count) => (file.len().saturating_sub(count.parse().unwrap()), file.len()),
        (first, last) => (first.parse().unwrap(), last.parse::<usize>().unwrap() + 1),
    };
    let end = end.min(file.len()).min(start.saturating_add(most));
    match file.get(start..end).filter(|body| !body.is_empty()) {
        Some(body) => send(format!("{start}-{}", end - 1), body),
        None => exchange.reply(416, "", b""),
    }
}

/// Checks that a file within the first request, and one beyond it, are each read by ranges.
#[track_caller]
fn assert_is_read(most: usize, send: fn(&Exchange, &str, usize, &[u8])) {
    for rows in [2, MANY_ROWS] {
        let file = parquet(rows as i64);
        let server = Server::start(move |exchange| {
            answer_range(exchange, &file, most, |range, body| {
                send(exchange, &range, file.len(), body)
            });
        });
        assert_eq!(Tool::new().rows(&server.url("/a")), rows);
        assert!(server.take_requests().iter().all(|request| request.header("range").is_some()));
    }
}

fn send_part(
    exchange: &Exchange,
    range: &str,
    size: impl std::fmt::Display,
    headers: &str,
    body: &[u8],
) {
    exchange.reply(206, &format!("Content-Range: bytes {range}/{size}\r\n{headers}"), body);
}

#[test]
fn headers_may_hold_raw_utf8() {
    assert_is_read(usize::MAX, |exchange, range, size, body| {
        let headers =
            "Content-Disposition: attachment; filename=\"größe.parquet\"\r\nETag: \"é\"\r\n";
        send_part(exchange, range, size, headers, body);
    });
}

#[test]
fn a_date_may_have_either_old_form() {
    assert_is_read(usize::MAX, |exchange, range, size, body| {
        let date = match range.ends_with(&format!("-{}", size - 1)) {
            true => "Sun Nov  6 08:49:37 1994",
            false => "Sunday, 06-Nov-94 08:49:37 GMT",
        };
        send_part(exchange, range, size, &format!("Last-Modified: {date}\r\n"), body);
    });
}

#[test]
fn a_range_may_come_in_chunks() {
    assert_is_read(usize::MAX, |exchange, range, size, body| {
        exchange.send_head(
            206,
            &format!("Content-Range: bytes {range}/{size}\r\nTransfer-Encoding: chunked\r\n"),
        );
        for chunk in body.chunks(50_000).chain([&[][..]]) {
            exchange.send(&[format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat());
        }
    });
}

#[test]
fn a_range_may_be_shorter_and_lack_the_size() {
    assert_is_read(100_000, |exchange, range, size, body| {
        send_part(exchange, range, size, "", body)
    });
    for most in [usize::MAX, 100_000] {
        assert_is_read(most, |exchange, range, _, body| send_part(exchange, range, "*", "", body));
    }
}

#[test]
fn a_body_that_is_cut_off_is_fetched_again_without_an_etag() {
    assert_is_read(usize::MAX, |exchange, range, size, body| {
        let length = body.len();
        exchange.send_head(
            206,
            &format!("Content-Range: bytes {range}/{size}\r\nContent-Length: {length}\r\n"),
        );
        exchange.send(&body[..length.min(100_000)]);
    });
    // The first reply ends before any byte of a range, or within a whole file.
    for (head, sent) in [(206, 0), (200, 20)] {
        let file = parquet(2);
        let is_first = AtomicBool::new(true);
        let server = Server::start(move |exchange| {
            let size = file.len();
            exchange.send_head(
                head,
                &format!(
                    "Content-Range: bytes 0-{}/{size}\r\nContent-Length: {size}\r\n",
                    size - 1
                ),
            );
            exchange.send(if is_first.swap(false, Ordering::Relaxed) {
                &file[..sent]
            } else {
                &file
            });
        });
        assert_eq!(Tool::new().rows(&server.url("/a")), 2);
    }
}

#[test]
fn a_part_that_fails_is_asked_for_again() {
    let file = parquet(2);
    let is_busy = AtomicBool::new(false);
    let server = Server::start(move |exchange| match is_busy.fetch_not(Ordering::Relaxed) {
        true => exchange.reply(503, "", b""),
        false => answer_range(exchange, &file, 40, |range, body| {
            send_part(exchange, &range, file.len(), "", body)
        }),
    });
    assert_eq!(Tool::new().rows(&server.url("/a")), 2);
}

#[test]
fn parts_of_other_versions_or_places_are_not_joined() {
    let fails = |send: fn(&Exchange, &str, usize, &[u8]), words| {
        let file = parquet(2);
        let server = Server::start(move |exchange| match exchange.request.header("range") {
            Some(_) => answer_range(exchange, &file, 50, |range, body| {
                send(exchange, &range, file.len(), body)
            }),
            None => exchange.reply(405, "", b""),
        });
        Tool::new().fails(&server.url("/a"), words);
    };
    fails(
        |exchange, range, size, body| {
            send_part(exchange, range, size, &format!("ETag: \"{range}\"\r\n"), body)
        },
        "replaced",
    );
    fails(|exchange, _, size, body| send_part(exchange, "0-49", size, "", body), "other bytes");
}

#[test]
fn silence_times_out() {
    let answers: [fn(&Exchange); 4] = [
        |_before_the_head| {},
        |exchange| exchange.send(&exchange.start_range(&[0; 100])[..10]),
        |exchange| exchange.send_head(200, "Content-Length: 100\r\n"),
        |exchange| exchange.send_head(403, "Content-Length: 100\r\n"),
    ];
    for answer in answers {
        let server = Server::start(move |exchange| {
            answer(exchange);
            exchange.stall();
        });
        let tool = Tool::at(&server.url("")).with("PARQUET_TOOLS_TIMEOUT", "0.2");
        let words = "timed out while waiting for the server (PARQUET_TOOLS_TIMEOUT";
        tool.fails(&signed_url(&server), words);
        assert!(server.take_requests().len() <= 1, "it was waited for more than once");
        tool.fails("s3://bucket/a", words);
    }
}

#[test]
fn after_one_timeout_no_other_read_waits() {
    let file = parquet(1_000_000);
    let server = Server::start(move |exchange| match exchange.request.header("range") {
        Some(range) if range.starts_with("bytes=-") => exchange.serve(&file),
        _ => exchange.stall(),
    });
    Tool::new().with("PARQUET_TOOLS_TIMEOUT", "0.5").fails(&server.url("/a"), "timed out");
    // The footer, and at most one read on each worker and on the main thread.
    assert!(server.take_requests().len() <= 4);
}

#[test]
fn a_slow_but_steady_reply_outlasts_the_timeout() {
    let file = parquet(100);
    let server = Server::start(move |exchange| {
        for piece in exchange.start_range(&file).chunks(file.len() / 60) {
            std::thread::sleep(Duration::from_millis(50));
            exchange.send(piece);
        }
    });
    assert_eq!(Tool::new().with("PARQUET_TOOLS_TIMEOUT", "2").rows(&server.url("/a")), 100);
}

#[test]
fn a_timeout_must_be_a_positive_number() {
    let file = parquet(2);
    let url = Server::start(move |exchange| exchange.serve(&file)).url("/a");
    for timeout in ["0", "-1", "soon", "nan", "inf"] {
        Tool::new().with("PARQUET_TOOLS_TIMEOUT", timeout).fails(&url, "a number of seconds");
    }
    assert_eq!(Tool::new().with("PARQUET_TOOLS_TIMEOUT", "1e19").rows(&url), 2);
}

#[test]
fn there_may_be_more_urls_than_open_files() {
    let file = parquet(2);
    let server = Server::start(move |exchange| exchange.serve(&file));
    for start in [server.url(""), "s3://bucket".to_owned()] {
        let urls = Vec::from_iter((0..100).map(|part| format!("{start}/{part}")));
        let arguments = Vec::from_iter(urls.iter().map(String::as_str).chain(["rowcount"]));
        let output = Tool::at(&server.url("")).run(&arguments);
        assert_eq!(output.stdout, b"200\n", "{output:?}");
    }
}

#[test]
fn urls_of_one_server_do_not_share_a_password() {
    let file = parquet(2);
    let server = Server::start(move |exchange| exchange.serve(&file));
    assert!(
        Tool::new().run(&[&signed_url(&server), &server.url("/b"), "rowcount"]).status.success()
    );
    for request in server.take_requests() {
        assert_eq!(request.header("authorization").is_none(), request.target == "/b");
    }
}
