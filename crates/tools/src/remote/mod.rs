//! `s3://` and `https://` URLs.

mod aws;
mod object;
mod patience;
mod profile;
mod redact;
mod replies;
mod s3;
mod web;

pub use object::Object;
pub use redact::{may_hold_secrets, resembles_url, without_secrets};

use std::io;
use std::path::Path;

use marquetry::read::Source;

use crate::failure::{Failure, Outcome};

/// The object at `url`, or those beneath an `s3://` URL that ends in a slash.
pub fn list(url: &str, all_files: bool) -> Outcome<Vec<Object>> {
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    match &*scheme.trim_start().to_lowercase() {
        "s3" => s3::list(rest, all_files),
        "http" | "https" => Ok(vec![web::object(url)?]),
        _ => Err(Failure::usage(format_args!(
            "{}: a URL must start with s3://, https:// or http://",
            without_secrets(url)
        ))),
    }
}

/// Whether `url` stands for the objects beneath it, as a bare bucket does too.
pub fn is_folder(url: &str) -> bool {
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    scheme.trim_start().eq_ignore_ascii_case("s3") && (rest.ends_with('/') || !rest.contains('/'))
}

/// All of a small file, at a path or a URL.
pub fn read_whole(name: &str) -> io::Result<Vec<u8>> {
    if !name.contains("://") || Path::new(name).exists() {
        return std::fs::read(name);
    }
    let objects = list(name, false).map_err(|_| io::Error::other("its URL cannot be used"))?;
    let object = objects.first().ok_or(io::ErrorKind::NotFound)?;
    Ok(object.read_range(0..object.size()?)?.into())
}
