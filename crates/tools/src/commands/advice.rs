//! What makes files large or slow.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::io::Write;

use console::style;
use marquetry::ParquetFile;
use marquetry::encoding::Encoding;
use marquetry::metadata::ColumnChunkMetaData;
use marquetry::page::{PageHeader, PageKind};

use crate::failure::Outcome;
use crate::input::Input;
use crate::output::{counted, escape, size};

/// Row groups and files are small if they average less than both of these.
const FEW_ROWS: u64 = 20_000;
const FEW_BYTES: u64 = 4 << 20;
/// Four times the usual size of a page.
const HUGE_PAGE: u64 = 4 << 20;
/// The usual number of rows in a page. An index is of no use to a row group with fewer.
const PAGE_ROWS: u64 = 20_000;
/// A dictionary of this size that overflowed would not fit the 16 MiB of `--smallest` either.
const HOPELESS_DICTIONARY: usize = 8 << 20;
const NEARLY_FULL_DICTIONARY: usize = 900 << 10;
/// The most chunks whose pages are read for each kind of finding.
const MOST_PROBES: usize = 8;

/// Most of it comes from the footers. Only a few chunks of local files are read.
#[derive(Default)]
pub struct Survey {
    pub files: u64,
    pub row_groups: u64,
    pub rows: u64,
    pub bytes: u64,
    /// The folders of partitions. Each needs a file of its own.
    folders: HashSet<Vec<OsString>>,
    files_without_index: u64,
    /// Whether a file's row groups have to end where its partition prefix changes.
    has_prefix: bool,
    /// The largest page found, and its column.
    huge_page: Option<(u64, String)>,
    page_probes: usize,
    /// For each column that was probed, whether its dictionary overflowed.
    overflows: BTreeMap<String, bool>,
}

impl Survey {
    /// What cannot be read is left to the subcommands that need it.
    pub fn add(&mut self, input: &Input, file: &ParquetFile) {
        let metadata = file.metadata();
        self.files += 1;
        self.row_groups += metadata.row_groups().len() as u64;
        self.rows = self.rows.saturating_add(metadata.num_rows());
        self.bytes = self.bytes.saturating_add(file.size());
        self.has_prefix |= metadata.partition_prefix_len().is_ok_and(|len| len > 0);
        self.folders.insert(input.folders.clone());

        let Some(group) = metadata.row_groups().max_by_key(|group| group.num_rows()) else {
            return;
        };
        let chunks = Vec::from_iter(group.columns().flatten().filter(|chunk| !chunk.is_locked()));
        let lacks_index =
            !chunks.is_empty() && chunks.iter().all(|chunk| chunk.offset_index_range().is_none());
        self.files_without_index += u64::from(lacks_index && group.num_rows() > PAGE_ROWS);
        if input.is_remote() {
            return;
        }
        if let Some(largest) = chunks.iter().max_by_key(|chunk| chunk.uncompressed_size()) {
            self.look_for_huge_page(file, largest);
        }
        chunks.iter().for_each(|chunk| self.look_for_overflow(file, chunk));
    }

    fn look_for_huge_page(&mut self, file: &ParquetFile, chunk: &ColumnChunkMetaData) {
        if chunk.uncompressed_size() <= HUGE_PAGE
            || self.huge_page.is_some()
            || self.page_probes == MOST_PROBES
        {
            return;
        }
        self.page_probes += 1;
        let first = headers(file, chunk).find(|page| page.kind() != PageKind::Dictionary);
        // A page of a few huge values cannot be smaller.
        let bytes = first
            .filter(|page| page.num_values() >= 64)
            .map(|page| page.uncompressed_size() as u64);
        self.huge_page = bytes
            .filter(|&bytes| bytes > HUGE_PAGE)
            .map(|bytes| (bytes, chunk.descriptor().path().to_string()));
    }

    /// The footer of many writers does not tell a dictionary page in PLAIN from data pages in PLAIN.
    fn look_for_overflow(&mut self, file: &ParquetFile, chunk: &ColumnChunkMetaData) {
        let is_suspect = chunk.encodings().any(|encoding| encoding.is_dictionary())
            && chunk.complete_dictionary_range().is_none();
        if !is_suspect || self.overflows.len() == MOST_PROBES {
            return;
        }
        self.overflows.entry(chunk.descriptor().path().to_string()).or_insert_with(|| {
            // Our writer also gives up a dictionary that is not full, if it saves nothing.
            let is_ours =
                file.metadata().created_by().is_some_and(|name| name.starts_with("marquetry"));
            let sizes = if is_ours { NEARLY_FULL_DICTIONARY } else { 0 }..HOPELESS_DICTIONARY;
            let mut pages = headers(file, chunk);
            pages.next().is_some_and(|dictionary| sizes.contains(&dictionary.uncompressed_size()))
                && pages.any(|page| page.encoding() == Encoding::Plain)
        });
    }

    /// Writes each finding, and the one command that mends them all, which `command` makes from its flags.
    pub fn advise(&self, command: impl FnOnce(&[&str]) -> String, out: &mut impl Write) -> Outcome {
        let mut findings = Vec::new();
        let mut flags = Vec::new();
        let are_small =
            |things: u64| self.rows / things < FEW_ROWS && self.bytes / things < FEW_BYTES;
        if self.row_groups > 2 * self.files && !self.has_prefix && are_small(self.row_groups) {
            let rows = counted(self.rows / self.row_groups, "row");
            findings.push(format!("tiny row groups, of {rows} on average: each adds to the footer and compresses alone"));
        }
        if self.files > 2 * self.folders.len() as u64 && self.bytes / self.files < FEW_BYTES {
            let bytes = size(self.bytes / self.files);
            findings.push(format!(
                "small files, of {bytes} on average: each has a footer to open and read"
            ));
        }
        if let Some((bytes, path)) = &self.huge_page {
            let bytes = size(*bytes);
            findings.push(format!("huge pages, of {bytes} in {path}: a reader has to decompress a whole page for one row"));
        }
        if self.files_without_index > 0 {
            let place = if self.files > 1 {
                format!(" in {}", counted(self.files_without_index, "file"))
            } else {
                String::new()
            };
            findings.push(format!("no page index{place}: a filter can skip only whole row groups"));
        }
        let overflowed =
            Vec::from_iter(self.overflows.iter().filter(|entry| *entry.1).map(|entry| &**entry.0));
        if !overflowed.is_empty() {
            let paths = overflowed.join(", ");
            findings.push(format!(
                "a dictionary overflowed in {paths}: the values after it are stored in full"
            ));
            flags.push("--smallest");
        }
        if findings.is_empty() {
            return Ok(());
        }
        writeln!(out, "\n{}", style("what makes it large or slow:").bold())?;
        findings.iter().try_for_each(|finding| writeln!(out, "- {}", escape(finding)))?;
        Ok(writeln!(out, "to mend it: {}", escape(&command(&flags)))?)
    }
}

fn headers(
    file: &ParquetFile,
    chunk: &ColumnChunkMetaData,
) -> impl Iterator<Item = PageHeader> + use<> {
    let pages = file.pages(chunk.row_group().index(), chunk.descriptor().path());
    pages.into_iter().flatten().map_while(|page| Some(page.ok()?.header().clone()))
}
