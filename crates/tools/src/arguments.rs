//! The command line's grammar.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::{Args, CommandFactory, Parser, Subcommand, ValueEnum};

use marquetry::schema::ColumnPath;

use crate::failure::{Failure, Outcome};
use crate::keys::{Keys, KeysParser};

const EXAMPLES: &str = "\
Examples:
  parquet-tools trips.parquet
  parquet-tools trips.parquet cat --columns fare,stops.city --where 'fare > 100'
  parquet-tools trips.parquet scan --where \"driver.name = 'Ada'\" --explain
  parquet-tools trips.parquet rewrite --output small.parquet --compression zstd

A FILE is a path, a folder, - for standard input, or an s3:// or https:// URL.
The exit status is 0, 1 for a bad file or a failed check, and 2 for a wrong call.";

const FILTER_EXAMPLES: &str = "\
Examples:
  parquet-tools trips.parquet cat --format csv --columns id,fare > fares.csv
  parquet-tools trips.parquet cat --where \"id IN (1, 2) OR driver.name LIKE 'A%'\"
  parquet-tools trips.parquet cat --where \"start >= '2021-12-01 00:00:00'\" --reverse --limit 5";

/// Look inside, check and rewrite Parquet files.
#[derive(Debug, Parser)]
#[command(name = "parquet-tools", version, after_help = EXAMPLES, max_term_width = 100)]
#[command(
    override_usage = "parquet-tools <FILE>... [COMMAND] [OPTIONS]\n       parquet-tools <COMMAND> <FILE>... [OPTIONS]"
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// The most threads to keep busy [default: one for each core]
    #[arg(long, global = true, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Show a file on one screen (the default)
    Summary(Files),
    /// Print the schema
    Schema(Report),
    /// Print the footer: the writer, key-value metadata and row groups
    Meta(Report),
    /// Print the number of rows
    Rowcount(Files),
    /// Print rows
    #[command(after_help = FILTER_EXAMPLES)]
    Cat(Cat),
    /// Print the first rows
    Head {
        #[command(flatten)]
        cat: Cat,
        /// How many rows
        #[arg(short = 'n', value_name = "N", default_value_t = 10, conflicts_with = "limit")]
        rows: u64,
    },
    /// Decode every value, and print only what that took
    Scan {
        #[command(flatten)]
        query: Query,
        /// Print one JSON object
        #[arg(long)]
        json: bool,
        /// Draw which row groups and pages were read, and what removed the rest
        #[arg(long, conflicts_with = "json")]
        explain: bool,
    },
    /// Print each column's bounds and counts for each row group
    Stats {
        #[command(flatten)]
        report: Report,
        /// Only these columns
        #[arg(long, value_name = "a,b.c")]
        columns: Option<String>,
    },
    /// Print the levels and values of one page
    Dump(Dump),
    /// Ask a column's bloom filters whether each row group may hold a value
    Probe {
        #[command(flatten)]
        files: Files,
        /// The column
        #[arg(long)]
        column: String,
        /// The value, which takes the column's type
        #[arg(long, allow_hyphen_values = true)]
        value: String,
    },
    /// Report each row group, column and page, from the footer and indexes
    Inspect {
        #[command(flatten)]
        files: Files,
        /// Print one JSON object for each file
        #[arg(long)]
        json: bool,
        /// Do not shorten long lists of pages
        #[arg(long)]
        all_pages: bool,
        /// Fail unless the claimed sort prefix is constant within each row group
        #[arg(long)]
        verify_prefix: bool,
    },
    /// Decode everything, and hold checksums, counts, statistics, indexes and bloom filters against it
    Verify(Files),
    /// Write rows again: with other settings, fewer of them, sorted, or as files of one size
    Rewrite(Rewrite),
    /// Combine sorted files into one sorted file
    Merge {
        #[command(flatten)]
        rewrite: Rewrite,
        /// Cut row groups by size alone, not where the sort prefix changes
        #[arg(long)]
        by_size: bool,
    },
    /// Join files by copying their chunks
    Concat {
        #[command(flatten)]
        files: Files,
        /// The file to write, or - for standard output
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
    },
    /// Print completions for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Debug, Args)]
pub struct Files {
    /// Files, folders, URLs, or - for standard input
    #[arg(required = true, value_name = "FILE", value_hint = clap::ValueHint::AnyPath)]
    pub files: Vec<PathBuf>,
    /// Also take for columns the key=value folders above the one that all FILEs share
    #[arg(long)]
    pub hive: bool,
    /// Take no key=value folder for a column
    #[arg(long, conflicts_with = "hive")]
    pub no_hive: bool,
    /// Read the folder of a Delta, Iceberg or Hudi table as plain files, with its removed rows
    #[arg(long, help_heading = WAYS_OUT)]
    pub all_files: bool,
    /// Read files with different columns as one: numbers widen, and what a file lacks is null
    #[arg(long)]
    pub union_by_name: bool,
    #[command(flatten)]
    pub reading: Reading,
}

#[derive(Debug, Args)]
pub struct Report {
    #[command(flatten)]
    pub files: Files,
    /// Print one JSON object for each file
    #[arg(long)]
    pub json: bool,
}

// The ways past a refusal. The error that calls for one names it.
#[derive(Debug, Args)]
pub struct Reading {
    /// Decrypt with the keys in this file: {"keys": {"ID": "HEX"}, "footer": "ID", "aad_prefix": "TEXT"}
    #[arg(long, value_name = "FILE", value_parser = KeysParser, value_hint = clap::ValueHint::FilePath)]
    pub keys: Option<Keys>,
    /// With --keys, also read a file that is not encrypted
    #[arg(long, requires = "keys", help_heading = WAYS_OUT)]
    pub allow_plain: bool,
    /// Read pages whose checksums are wrong
    #[arg(long, help_heading = WAYS_OUT)]
    pub no_verify_checksums: bool,
    /// Take text for bytes, which need not be UTF-8
    #[arg(long, help_heading = WAYS_OUT)]
    pub string_as_binary: bool,
    /// The unit in which timestamps of twelve bytes, such as INT96, go to Arrow [default: ns]
    #[arg(long, value_enum, ignore_case = true, value_name = "UNIT", help_heading = WAYS_OUT)]
    pub int96_unit: Option<Unit>,
    /// Read dates in the legacy calendar of Spark and Hive as they are stored
    #[arg(long, help_heading = WAYS_OUT)]
    pub no_rebase: bool,
    /// Read a file whose footer counts more rows than it holds
    #[arg(long, help_heading = WAYS_OUT)]
    pub ignore_row_count: bool,
    /// Read without the column index and the offset index
    #[arg(long, help_heading = WAYS_OUT)]
    pub ignore_page_index: bool,
    /// Give Arrow the plain types, not those that the writer asks for
    #[arg(long, help_heading = WAYS_OUT)]
    pub ignore_arrow_schema: bool,
    /// Let a file take as much memory as it asks for
    #[arg(long, help_heading = WAYS_OUT)]
    pub no_limits: bool,
}

const WAYS_OUT: &str = "For a file that is refused";

#[derive(Debug, Clone, Copy, ValueEnum)]
pub enum Unit {
    S,
    Ms,
    Us,
    Ns,
}

#[derive(Debug, Default, Args)]
pub struct Choice {
    /// Only these columns, or fields within them
    #[arg(long, value_name = "a,b.c")]
    pub columns: Option<String>,
    /// Only rows where this holds: = != < <= > >=, IN, BETWEEN, LIKE, IS [NOT] NULL|TRUE|FALSE, AND, OR, NOT,
    /// BOX_INTERSECTS(g, xmin, ymin, xmax, ymax). v:a.b[0] is a path in a Variant
    #[arg(long = "where", value_name = "EXPR", allow_hyphen_values = true)]
    pub filter: Option<String>,
}

#[derive(Debug, Args)]
pub struct Query {
    #[command(flatten)]
    pub files: Files,
    #[command(flatten)]
    pub choice: Choice,
    /// Only these rows, in this order. They count from 0, through all the files
    #[arg(long = "rows", value_name = "5,17,5", value_delimiter = ',', value_parser = parse_row)]
    pub taken: Option<Vec<u64>>,
    /// At most this many rows
    #[arg(long, value_name = "N")]
    pub limit: Option<u64>,
    /// Last row first
    #[arg(long)]
    pub reverse: bool,
}

#[derive(Debug, Args)]
pub struct Cat {
    #[command(flatten)]
    pub query: Query,
    /// How to print
    #[arg(long, value_enum, ignore_case = true, default_value_t = Format::Table)]
    pub format: Format,
    /// Show bytes as text, not as hex
    #[arg(long)]
    pub binary_as_string: bool,
    /// Show Variants as JSON, not as they are stored. A table always does
    #[arg(long)]
    pub variant_as_json: bool,
    /// Show geometry and geography as WKT, not as hex. A table always does
    #[arg(long)]
    pub geometry_as_wkt: bool,
    /// In CSV, leave text that a spreadsheet would run as a formula as it is
    #[arg(long)]
    pub raw: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    /// Aligned columns
    Table,
    /// One JSON object for each row
    Jsonl,
    /// Comma-separated values, with a header
    Csv,
    /// An Arrow IPC stream
    Arrow,
}

#[derive(Debug, Args)]
pub struct Dump {
    #[command(flatten)]
    pub files: Files,
    /// The leaf
    #[arg(long)]
    pub column: String,
    /// The row group
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub row_group: usize,
    /// The data page
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub page: usize,
}

#[derive(Debug, Args)]
pub struct Rewrite {
    #[command(flatten)]
    pub files: Files,
    /// The file to write, which may be the input, or - for standard output
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
    #[command(flatten)]
    pub choice: Choice,
    /// Sort by these columns, as in "a, b desc nulls first", and declare that order
    #[arg(long, value_name = "COLUMNS", conflicts_with = "sorted_by")]
    pub sort_by: Option<String>,
    /// What the sort may hold before it spills to the temporary folder [default: 1GiB]
    #[arg(long, value_name = "SIZE", value_parser = parse_size, requires = "sort_by")]
    pub memory: Option<u64>,
    /// Make the output a new folder of files of about this size, such as 128MiB
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    pub file_size: Option<u64>,
    /// Write small pages and no large dictionaries, so that a row is cheap to fetch
    #[arg(long, conflicts_with = "no_page_index")]
    pub random_access: bool,
    /// End pages where their content says so, so that a deduplicating store keeps what did not change
    #[arg(long, conflicts_with_all = ["random_access", "page_rows", "smallest"])]
    pub content_defined: bool,
    /// Make shredded Variants of these columns of JSON text
    #[arg(long, value_name = "COLUMNS", conflicts_with = "sort_by")]
    pub json_to_variant: Option<String>,
    /// Encrypt by this file: as for --keys, and "columns": {"PATH": "ID"}, "plain": ["PATH"], "algorithm",
    /// "plaintext_footer"
    #[arg(long, value_name = "FILE", value_parser = KeysParser, value_hint = clap::ValueHint::FilePath)]
    pub encrypt_with: Option<Keys>,
    /// Write in the clear what the input encrypts and --encrypt-with does not
    #[arg(long)]
    pub decrypt: bool,
    /// Set a key of the footer's metadata
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_entry)]
    pub set_metadata: Vec<(String, String)>,
    /// Drop a key of the footer's metadata
    #[arg(long, value_name = "KEY")]
    pub remove_metadata: Vec<String>,
    /// none, snappy, gzip, brotli, zstd or lz4_raw
    #[arg(long, value_name = "NAME", default_value = "zstd")]
    pub compression: marquetry::compression::Compression,
    /// The codec's level
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    pub compression_level: Option<i32>,
    /// The layout of data pages
    #[arg(long, value_name = "1|2", default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=2))]
    pub page_version: u8,
    /// The most rows in a page
    #[arg(long, value_name = "N")]
    pub page_rows: Option<NonZeroUsize>,
    /// The most rows in a row group
    #[arg(long, value_name = "N")]
    pub row_group_rows: Option<NonZeroUsize>,
    /// Write no dictionaries
    #[arg(long)]
    pub no_dictionary: bool,
    /// Choose each chunk's smallest encoding by sampling
    #[arg(long)]
    pub smallest: bool,
    /// Write bloom filters for these columns
    #[arg(long, value_name = "COLUMNS")]
    pub bloom_filter: Option<String>,
    /// Write no bloom filters, even where the input has them
    #[arg(long, conflicts_with = "bloom_filter")]
    pub no_bloom_filter: bool,
    /// Write no column index and no offset index
    #[arg(long)]
    pub no_page_index: bool,
    /// Declare and check this order, as in "a, b desc nulls first". It does not sort
    #[arg(long, value_name = "COLUMNS")]
    pub sorted_by: Option<String>,
    /// Cut a row group wherever the first N sorting columns change
    #[arg(long, value_name = "N")]
    pub prefix_len: Option<usize>,
}

fn parse_row(text: &str) -> Result<u64, &'static str> {
    text.trim().parse().map_err(|_| "a row's number is a whole number from 0")
}

fn parse_size(text: &str) -> Result<u64, &'static str> {
    match text.trim().parse::<bytesize::ByteSize>() {
        Ok(size) if size.0 > 0 => Ok(size.0),
        _ => Err("a size is a number above 0, perhaps with KiB, MiB or GiB"),
    }
}

fn parse_entry<'a>(text: &'a str) -> Result<(String, String), &'static str> {
    // Spaces on both sides of the sign are those of `key = value`.
    let spaced = |(key, value): (&'a str, &'a str)| {
        (key.trim(), if key.ends_with(' ') { value.trim_start() } else { value })
    };
    match text.split_once('=').map(spaced) {
        Some(("ARROW:schema", _)) => Err("readers decode that key, so it can only be removed"),
        Some((key, value)) if !key.is_empty() => Ok((key.to_owned(), value.to_owned())),
        _ => Err("it takes a key, then =, then a value"),
    }
}

/// Splits a list at the commas that are outside double quotes.
pub fn split_list(list: &str) -> impl Iterator<Item = &str> {
    let mut quoted = false;
    let is_separator = move |c| {
        quoted ^= c == '"';
        c == ',' && !quoted
    };
    // A list that comes from a file may start with a byte order mark.
    list.trim_start_matches('\u{feff}').split(is_separator).map(str::trim)
}

/// A column as a person types it.
pub fn typed_path(text: &str) -> ColumnPath {
    ColumnPath::from(text).ignoring_case()
}

pub fn split_paths(list: &str) -> Outcome<Vec<ColumnPath>> {
    if split_list(list).any(str::is_empty) {
        return Err(Failure::usage(format_args!(
            "{list:?} has an empty name, or a comma too many"
        )));
    }
    Ok(split_list(list).map(typed_path).collect())
}

/// Parses the process's arguments, where the subcommand may follow the files or be left out.
pub fn parse() -> Result<Arguments, clap::Error> {
    let mut words: Vec<OsString> = std::env::args_os().collect();
    let command = Arguments::command();
    let names: Vec<&str> =
        command.get_subcommands().map(clap::Command::get_name).chain(["help"]).collect();
    let operands: Vec<usize> = (1..words.len())
        .filter(|&at| {
            !["--threads", "--int96-unit", "--keys"].iter().any(|flag| words[at - 1] == *flag)
                && (words[at] == "-" || !words[at].as_encoded_bytes().starts_with(b"-"))
        })
        .collect();
    let is_named = |&&at: &&usize| names.iter().any(|name| words[at] == *name);
    // A word that is no file but is nearly a subcommand is a typo, which clap can explain.
    let is_typo = |&&at: &&usize| {
        let word = words[at].to_string_lossy();
        !Path::new(&*word).exists()
            && names.iter().any(|name| strsim::jaro(name, &word.to_lowercase()) > 0.85)
            && !word.contains(['.', '/'])
    };
    match operands.iter().find(is_named).or_else(|| operands.iter().find(is_typo)) {
        Some(&at) => words[1..=at].rotate_right(1),
        None if !operands.is_empty() => words.insert(1, "summary".into()),
        None => {}
    }
    Arguments::try_parse_from(words)
}
