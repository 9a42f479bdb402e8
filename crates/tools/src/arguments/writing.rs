//! The options of the subcommands that write rows.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{ArgGroup, Args, ValueEnum};
use marquetry::schema::{ColumnPath, DataType};

use super::values::{
    parse_cast, parse_decimal_mark, parse_delimiter, parse_encoding, parse_entry, parse_rename,
    parse_size,
};
use crate::keys::{Keys, KeysParser};

// Where rows are written, and how they are stored.
#[derive(Debug, Args)]
#[command(next_help_heading = "Writing")]
pub struct Writing {
    /// The file to write, which may be the input, or - for standard output
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
    /// Make the output a new folder of files of about this size, such as 128MiB
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    pub file_size: Option<u64>,
    /// Write small pages and no large dictionaries, so that a row is cheap to fetch
    #[arg(long, conflicts_with = "no_page_index")]
    pub random_access: bool,
    /// End pages where their content says so, so that a deduplicating store keeps what did not change
    #[arg(long, conflicts_with_all = ["random_access", "page_rows", "smallest"])]
    pub content_defined: bool,
    /// Encrypt by this file: as for --keys, and "columns": {"PATH": "ID"}, "plain": ["PATH"], "wrap_keys",
    /// "algorithm", "plaintext_footer"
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
}

// What happens to the columns and the rows on their way.
#[derive(Debug, Default, PartialEq, Args)]
#[command(next_help_heading = "Changing columns and rows", group = ArgGroup::new("sorting").multiple(true))]
pub struct Reshaping {
    /// Give a column of the input a new name
    #[arg(long, value_name = "OLD=NEW", value_parser = parse_rename)]
    pub rename: Vec<(ColumnPath, String)>,
    /// Give a column of the input a new type, such as int32, timestamp(us) or decimal(9,2). A value
    /// that would change is an error
    #[arg(long, value_name = "NAME=TYPE", value_parser = parse_cast)]
    pub cast: Vec<(ColumnPath, DataType)>,
    /// Make the output a new folder, with key=value folders for these columns
    #[arg(long, value_name = "COLUMNS", group = "sorting")]
    pub partition_by: Option<String>,
    /// Sort by these columns, as in "a, b desc nulls first", and declare that order
    #[arg(long, value_name = "COLUMNS", group = "sorting", conflicts_with = "sorted_by")]
    pub sort_by: Option<String>,
    /// What a sort may hold before it spills to the temporary folder [default: 1GiB, or 256MiB with
    /// --partition-by]
    #[arg(long, value_name = "SIZE", value_parser = parse_size, requires = "sorting")]
    pub memory: Option<u64>,
    /// Make shredded Variants of these columns of JSON text
    #[arg(long, value_name = "COLUMNS", conflicts_with = "sorting")]
    pub json_to_variant: Option<String>,
    /// Declare and check this order, as in "a, b desc nulls first". It does not sort
    #[arg(long, value_name = "COLUMNS")]
    pub sorted_by: Option<String>,
    /// Cut a row group wherever the first N sorting columns change
    #[arg(long, value_name = "N")]
    pub prefix_len: Option<usize>,
}

// What `import` reads.
#[derive(Debug, Args)]
pub struct Foreign {
    /// Files, or - for standard input
    #[arg(required = true, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    pub files: Vec<PathBuf>,
    /// The files' format [default: by the extension, or else by the first bytes]
    #[arg(long, value_enum, ignore_case = true)]
    pub format: Option<ForeignFormat>,
    /// The types of some columns, as in "zip=string, price=decimal(9,2)". The others are inferred
    #[arg(long, value_name = "NAME=TYPE,...")]
    pub schema: Vec<String>,
    /// The encoding of text with no byte order mark, such as windows-1252 [default: detected]
    #[arg(long, value_name = "NAME", value_parser = parse_encoding)]
    pub encoding: Option<&'static encoding_rs::Encoding>,
    /// The character between fields, or "tab" [default: detected among , ; | and tab]
    #[arg(long, value_name = "CHAR", value_parser = parse_delimiter, help_heading = "CSV")]
    pub delimiter: Option<u8>,
    /// Whether numbers are written as 1.5 or as 1,5 [default: by each column's values]
    #[arg(long, value_name = ".|,", value_parser = parse_decimal_mark, help_heading = "CSV")]
    pub decimal_mark: Option<u8>,
    /// Skip this many lines at the top, such as a title
    #[arg(long, value_name = "N", default_value_t = 0, help_heading = "CSV")]
    pub skip: u64,
    /// The first line has names, even if all are numbers
    #[arg(long, conflicts_with = "no_header", help_heading = "CSV")]
    pub header: bool,
    /// The first line is a row. The columns are called column_1, column_2 and so on
    #[arg(long, help_heading = "CSV")]
    pub no_header: bool,
    /// A double quote is a character like any other
    #[arg(long, help_heading = "CSV")]
    pub no_quotes: bool,
    /// A field with this text and no quotes is null, as an empty one is
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, help_heading = "CSV")]
    pub null: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum ForeignFormat {
    /// Delimited text
    Csv,
    /// The same, with tabs
    Tsv,
    /// One JSON object on each line
    #[value(alias = "ndjson", alias = "json")]
    Jsonl,
    /// An Arrow IPC stream or file
    #[value(alias = "arrows", alias = "feather", alias = "ipc")]
    Arrow,
}
