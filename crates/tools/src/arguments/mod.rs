//! The command line's grammar.

mod values;
mod writing;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

use self::values::parse_row;
pub use self::values::{parse_cast, split_list, split_paths, typed_path};
pub use self::writing::{Foreign, ForeignFormat, Reshaping, Writing};
use crate::keys::{Keys, KeysParser};

const EXAMPLES: &str = "\
Examples:
  parquet-tools trips.parquet
  parquet-tools trips.parquet cat --columns fare,stops.city --where 'fare > 100'
  parquet-tools trips.parquet scan --where \"driver.name = 'Ada'\" --explain
  parquet-tools trips.csv import --output trips.parquet
  parquet-tools trips/ rewrite --output by_day --partition-by day --file-size 128MiB

A FILE is a path, a folder, a quoted pattern, - for standard input, or an s3:// or https:// URL.
The exit status is 0, 1 for a bad file, a failed check or a difference, and 2 for a wrong call.";

const FILTER_EXAMPLES: &str = "\
Examples:
  parquet-tools trips.parquet cat --format csv --columns id,fare > fares.csv
  parquet-tools trips.parquet cat --where \"id IN (1, 2) OR driver.name LIKE 'A%'\"
  parquet-tools trips.parquet cat --where \"start >= '2021-12-01 00:00:00'\" --reverse --limit 5";

/// Import, look inside, check, compare and rewrite Parquet files.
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
    /// Show files on one screen, and what makes them large or slow (the default)
    Summary(Files),
    /// Print each distinct schema
    Schema(Report),
    /// Print the footer: the writer, key-value metadata and row groups
    Meta(Report),
    /// Print the number of rows
    Rowcount {
        #[command(flatten)]
        files: Files,
        #[arg(long = "where", value_name = "EXPR", allow_hyphen_values = true, help = FILTER_HELP)]
        filter: Option<String>,
    },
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
    /// Print the last rows
    Tail {
        #[command(flatten)]
        files: Files,
        #[command(flatten)]
        choice: Choice,
        #[command(flatten)]
        printing: Printing,
        /// How many rows
        #[arg(short = 'n', value_name = "N", default_value_t = 10)]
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
    /// Compare two files or folders by their columns and rows
    Diff(Diff),
    /// Make Parquet of CSV, JSON lines or Arrow
    Import {
        #[command(flatten)]
        foreign: Foreign,
        #[command(flatten)]
        choice: Choice,
        #[command(flatten)]
        reshaping: Reshaping,
        #[command(flatten)]
        writing: Writing,
    },
    /// Write rows again: with other names, types or settings, sorted, partitioned or compacted
    Rewrite {
        #[command(flatten)]
        files: Files,
        #[command(flatten)]
        choice: Choice,
        #[command(flatten)]
        reshaping: Reshaping,
        #[command(flatten)]
        writing: Writing,
    },
    /// Combine sorted files into one sorted file
    Merge {
        #[command(flatten)]
        files: Files,
        #[command(flatten)]
        choice: Choice,
        /// Cut row groups by size alone, not where the sort prefix changes
        #[arg(long)]
        by_size: bool,
        #[command(flatten)]
        writing: Writing,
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

#[derive(Debug, Clone, Args)]
pub struct Files {
    /// Files, folders, quoted patterns, URLs, or - for standard input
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
#[derive(Debug, Clone, Args)]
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

const FILTER_HELP: &str = "Only rows where this holds: = != < <= > >=, IN, BETWEEN, LIKE, ILIKE, \
    IS [NOT] NULL|TRUE|FALSE, AND, OR, NOT, BOX_INTERSECTS(g, xmin, ymin, xmax, ymax). v:a.b[0] is a path in a Variant";

#[derive(Debug, Clone, Default, PartialEq, Args)]
pub struct Choice {
    /// Only these columns, or fields within them
    #[arg(long, value_name = "a,b.c")]
    pub columns: Option<String>,
    #[arg(long = "where", value_name = "EXPR", allow_hyphen_values = true, help = FILTER_HELP)]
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
    /// Whether the rows of a reversed scan are put back in their order.
    #[arg(skip)]
    pub is_tail: bool,
    /// For one side of `diff`, the columns that the other side's files store.
    #[arg(skip)]
    pub compared_with: Option<marquetry::schema::Schema>,
}

impl Query {
    pub fn new(files: Files, choice: Choice) -> Self {
        Self {
            files,
            choice,
            taken: None,
            limit: None,
            reverse: false,
            is_tail: false,
            compared_with: None,
        }
    }
}

#[derive(Debug, Args)]
pub struct Diff {
    #[command(flatten)]
    pub files: Files,
    #[command(flatten)]
    pub choice: Choice,
    /// Sort both sides by these columns first, so that the order of their rows does not count
    #[arg(long, value_name = "COLUMNS")]
    pub sort_by: Option<String>,
    /// Print at most this many differences
    #[arg(long, value_name = "N", default_value_t = 10)]
    pub limit: u64,
}

#[derive(Debug, Args)]
pub struct Cat {
    #[command(flatten)]
    pub query: Query,
    #[command(flatten)]
    pub printing: Printing,
}

#[derive(Debug, Default, Args)]
pub struct Printing {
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

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    /// Aligned columns
    #[default]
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
