//! From what the user typed to the files that it stands for.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use marquetry::{Limits, OpenOptions};

use crate::arguments::{Files, Reading};
use crate::failure::{Failure, Outcome};
use crate::input::{Input, Place, shown};
use crate::{folder, remote};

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
        .rebase_calendar(!reading.no_rebase)
}

/// Every file that `files` stands for. There is at least one.
pub fn list(files: &Files) -> Outcome<Vec<Input>> {
    let mut found = Vec::new();
    // The folder that each argument is, or is in.
    let mut tops = Vec::new();
    for path in &files.files {
        let (places, is_listed) = places_at(path, files.all_files)?;
        if places.is_empty() {
            let name = shown(path);
            return Err(Failure::file(format_args!("{name}: there is no .parquet file in it")));
        }
        tops.push(match &places[0] {
            Place::Path(_) if is_listed => {
                folders_of(&Place::Path(fixed_part(path).join("file")), true)
            }
            Place::Remote(_) if is_listed => {
                url_folders(&format!("{}/", path.to_string_lossy().trim_end_matches('/')))
            }
            file => folders_of(file, true),
        });
        found.extend(places.into_iter().map(|place| (place, is_listed)));
    }
    let options = open_options(&files.reading).keep_open(found.len() <= MOST_KEPT_OPEN);
    // Places with different roots, such as a path and a URL, have no folder in common.
    let mut common = BTreeMap::<_, &[OsString]>::new();
    for top in tops.iter().filter(|top| !top.is_empty()) {
        let shared = common.entry(&top[0]).or_insert(top);
        *shared = &top[..shared.iter().zip(top).take_while(|(one, other)| one == other).count()];
    }
    let input = |(place, is_listed)| {
        let mut folders = folders_of(&place, true);
        let mut above =
            folders.first().and_then(|root| common.get(root)).map_or(0, |shared| shared.len());
        if files.hive {
            above = above.min(folders.len().saturating_sub(folders_of(&place, false).len()));
        }
        folders.drain(..if files.no_hive { folders.len() } else { above.min(folders.len()) });
        Input::new(place, is_listed, folders, options.clone())
    };
    Ok(found.into_iter().map(input).collect())
}

/// The folders that lead to a file, `from_root` or as it was typed. A `..` takes back the one before it.
fn folders_of(place: &Place, from_root: bool) -> Vec<OsString> {
    let path = match place {
        Place::Path(path) if from_root => {
            std::path::absolute(path).unwrap_or_else(|_| path.clone())
        }
        Place::Path(path) => path.clone(),
        Place::Remote(object) => return url_folders(&object.name),
        Place::Held(..) => return Vec::new(),
    };
    let mut folders = Vec::new();
    for part in path.parent().into_iter().flat_map(Path::components) {
        match part {
            Component::ParentDir => _ = folders.pop(),
            Component::CurDir => {}
            name => folders.push(name.as_os_str().to_owned()),
        }
    }
    folders
}

/// The first is the bucket or the host.
fn url_folders(url: &str) -> Vec<OsString> {
    let (_, place) = url.split_once("://").unwrap_or_default();
    let (folders, _) = place.rsplit_once('/').unwrap_or_default();
    folders.split('/').map(OsString::from).collect()
}

/// Whether `path` is standard input, a pipe or a device.
pub fn is_stream(path: &Path) -> bool {
    path == Path::new("-") || path.exists() && !path.is_file() && !path.is_dir()
}

/// Whether `path` has a wildcard, and is not also the name of a file.
fn is_pattern(path: &Path) -> bool {
    path.to_str().is_some_and(|text| text.contains(['*', '?', '[']) && !remote::resembles_url(text))
        && !path.exists()
}

/// `path` up to the first name with a wildcard.
fn fixed_part(path: &Path) -> PathBuf {
    path.ancestors().find(|above| !above.ancestors().any(is_pattern)).unwrap_or(path).to_owned()
}

/// Whether `pattern` is one, and would match a file at or beneath `place`, which has no links.
pub fn would_match(pattern: &Path, place: &Path, is_folder: bool) -> bool {
    let fixed = fixed_part(pattern);
    let folder = Path::new(".").join(&fixed).canonicalize().ok().filter(|_| is_pattern(pattern));
    let Some(Ok(names)) = folder.map(|folder| place.strip_prefix(folder)) else { return false };
    let mut names = names.iter();
    for step in pattern.strip_prefix(&fixed).unwrap_or(pattern).iter().filter(|step| *step != "**")
    {
        let step = glob::Pattern::new(&step.to_string_lossy()).unwrap_or_default();
        let is_deep = pattern.iter().any(|step| step == "**");
        match names.find(|name| !is_deep || step.matches(&name.to_string_lossy())) {
            Some(name) if step.matches(&name.to_string_lossy()) => {}
            Some(_) => return false,
            None => return is_folder,
        }
    }
    true
}

/// What a pattern matches, in the order of the names. `None` if `path` is no pattern.
pub fn matches(path: &Path) -> Outcome<Option<Vec<PathBuf>>> {
    if !is_pattern(path) {
        return Ok(None);
    }
    let failed =
        |cause: &dyn std::fmt::Display| Failure::file(format_args!("{}: {cause}", shown(path)));
    // A folder that exists keeps its name, whatever brackets are in it.
    let fixed = fixed_part(path);
    let rest = path.strip_prefix(&fixed).unwrap_or(path);
    let pattern = Path::new(&glob::Pattern::escape(&fixed.to_string_lossy())).join(rest);
    let options =
        glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let found =
        glob::glob_with(&pattern.to_string_lossy(), options).map_err(|error| failed(&error))?;
    let mut found: Vec<PathBuf> =
        found.collect::<Result<_, _>>().map_err(|error| failed(&error))?;
    found.sort();
    if found.is_empty() {
        Err(failed(&"no file has that name or matches it"))
    } else {
        Ok(Some(found))
    }
}

/// The files that one argument stands for, and whether it is a folder.
fn places_at(path: &Path, all_files: bool) -> Outcome<(Vec<Place>, bool)> {
    let failed = |error| Failure::file(format_args!("{}: {error}", shown(path)));
    let place = if path == Path::new("-") {
        let mut bytes = Vec::new();
        std::io::stdin().read_to_end(&mut bytes)?;
        Place::Held("standard input".to_owned(), bytes.into())
    } else if let Some(url) = path.to_str().filter(|text| text.contains("://") && !path.exists()) {
        return Ok((
            remote::list(url, all_files)?.into_iter().map(Place::Remote).collect(),
            remote::is_folder(url),
        ));
    } else if path.is_dir() {
        return Ok((
            folder::list(path, all_files).map_err(failed)?.into_iter().map(Place::Path).collect(),
            true,
        ));
    } else if let Some(matches) = matches(path)? {
        let files = folder::list_matches(&fixed_part(path), &matches, all_files).map_err(failed)?;
        return Ok((files.into_iter().map(Place::Path).collect(), true));
    } else if is_stream(path) {
        Place::Held(shown(path), std::fs::read(path).map_err(failed)?.into())
    } else {
        Place::Path(path.to_owned())
    };
    Ok((vec![place], false))
}
