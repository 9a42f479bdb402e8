//! From what the user typed to the files that it stands for.

use std::io::Read;
use std::path::Path;

use marquetry::{Limits, OpenOptions};

use crate::arguments::{Files, Reading};
use crate::failure::{Failure, Outcome};
use crate::input::{Input, Place, shown};
use crate::{folder, origins, remote};

/// With more inputs than this, none holds a descriptor between its reads.
const MOST_KEPT_OPEN: usize = 32;

fn open_options(reading: &Reading) -> OpenOptions {
    let mut limits = Limits::default();
    if reading.no_limits {
        limits = limits
            .footer_bytes(usize::MAX)
            .schema_depth(usize::MAX)
            .schema_width(usize::MAX)
            .page_bytes(usize::MAX)
            .batch_bytes(usize::MAX)
            .scan_bytes(usize::MAX);
    }
    let mut options = OpenOptions::default();
    if let Some(keys) = &reading.keys {
        options = options.decryption(keys.decryption().allow_plain_files(reading.allow_plain));
    }
    options
        .limits(limits)
        .verify_checksums(!reading.no_verify_checksums)
        .string_as_binary(reading.string_as_binary)
        .check_row_count(!reading.ignore_row_count)
        .use_page_index(!reading.ignore_page_index)
}

/// Every file that `files` stands for. There is at least one.
pub fn list(files: &Files) -> Outcome<Vec<Input>> {
    with_copies(files).map(origins::without_copies)
}

/// As [`list`], but it opens none of them, and so keeps earlier outputs.
pub fn with_copies(files: &Files) -> Outcome<Vec<Input>> {
    let mut found = Vec::new();
    for path in &files.files {
        let (places, is_listed) = places_at(path)?;
        if places.is_empty() {
            let name = shown(path);
            return Err(Failure::file(format_args!("{name}: there is no .parquet file in it")));
        }
        found.extend(places.into_iter().map(|place| (place, is_listed)));
    }
    let options = open_options(&files.reading).keep_open(found.len() <= MOST_KEPT_OPEN);
    let input = |(place, is_listed)| Input::new(place, is_listed, options.clone());
    Ok(found.into_iter().map(input).collect())
}

/// The files that one argument stands for, and whether it is a folder.
fn places_at(path: &Path) -> Outcome<(Vec<Place>, bool)> {
    let failed = |error| Failure::file(format_args!("{}: {error}", shown(path)));
    let place = if path == Path::new("-") {
        let mut bytes = Vec::new();
        std::io::stdin().read_to_end(&mut bytes)?;
        Place::Held("standard input".to_owned(), bytes.into())
    } else if let Some(url) = path.to_str().filter(|text| text.contains("://") && !path.exists()) {
        return Ok((
            remote::list(url)?.into_iter().map(Place::Remote).collect(),
            remote::is_folder(url),
        ));
    } else if path.is_dir() {
        return Ok((
            folder::list(path).map_err(failed)?.into_iter().map(Place::Path).collect(),
            true,
        ));
    } else if path.exists() && !path.is_file() {
        Place::Held(shown(path), std::fs::read(path).map_err(failed)?.into())
    } else {
        Place::Path(path.to_owned())
    };
    Ok((vec![place], false))
}
