//! From DataFusion's Parquet options to the writer's.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::catalog::Session;
use datafusion::common::parquet_config::DFParquetWriterVersion;
use datafusion::common::{Result, config_datafusion_err, config_err};
use datafusion::config::{
    ConfigField, ParquetColumnOptions, ParquetEncryptionOptions, ParquetOptions, TableOptions,
    TableParquetOptions,
};
use marquetry::compression::Compression;
use marquetry::encoding::Encoding;
use marquetry::metadata::KeyValue;
use marquetry::write::{ColumnOptions, PageVersion, StatisticsLevel, WriteOptions};
use marquetry_arrow::v59::WriteConverter;

const KEEPS_KEYS: &str = "execution.keep_partition_by_columns";
const REBASES: &str = "format.rebase_calendar";
/// Not an option: it notes that the session has encryption settings, which a cluster would not get.
const SESSION_HAS_KEYS: &str = "session.has_keys";
/// That of DataFusion's own writer.
const FALSE_POSITIVE_RATE: f64 = 0.05;

/// Those of a statement's `OPTIONS` that are about files. Any others may be a store's secrets.
#[derive(Clone, Default)]
pub struct Overrides(pub BTreeMap<String, String>);

/// The values may be encryption keys.
impl fmt::Debug for Overrides {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

impl Overrides {
    pub fn new(given: &HashMap<String, String>) -> Self {
        let is_ours = |key: &String| key.starts_with("format.") || key == KEEPS_KEYS;
        Self(given.clone().into_iter().filter(|(key, _)| is_ours(key)).collect())
    }

    pub fn noting_keys_of(mut self, session: &TableOptions) -> Self {
        if session.parquet.crypto != ParquetEncryptionOptions::default() {
            self.0.insert(SESSION_HAS_KEYS.to_owned(), String::new());
        }
        self
    }

    /// Whether the statement itself has encryption settings.
    pub fn has_own_keys(&self) -> bool {
        self.0.keys().any(|key| key.starts_with("format.crypto."))
    }

    #[cfg(feature = "ballista")]
    pub fn has_any_keys(&self) -> bool {
        self.has_own_keys() || self.0.contains_key(SESSION_HAS_KEYS)
    }

    /// The options that `session` has now, under these.
    pub fn apply(&self, session: &dyn Session) -> Result<TableParquetOptions> {
        let mut options = session.default_table_options().parquet;
        for (key, value) in &self.0 {
            if let Some(key) = key.strip_prefix("format.").filter(|_| key != REBASES) {
                options.set(key, value)?;
            }
        }
        Ok(options)
    }

    /// Whether files also hold the columns that name their folders, if that is set.
    pub fn keeps_keys(&self) -> Result<Option<bool>> {
        self.flag(KEEPS_KEYS)
    }

    pub fn keeps_stored_calendar(&self) -> Result<bool> {
        Ok(self.flag(REBASES)? == Some(false))
    }

    fn flag(&self, key: &str) -> Result<Option<bool>> {
        let parse = |value: &String| {
            let invalid = |_| config_datafusion_err!("{key} is {value:?}, not true or false");
            value.trim().to_lowercase().parse().map_err(invalid)
        };
        self.0.get(key).map(parse).transpose()
    }

    /// Fails if one is for a column that `schema` lacks.
    pub fn check_columns(&self, schema: &Schema) -> Result<()> {
        // A key to read with may be for a column that the table leaves out.
        let exempt = [
            "format.metadata::",
            "format.crypto.file_decryption.",
            "format.crypto.factory_options.",
        ];
        for key in self.0.keys().filter(|key| !exempt.iter().any(|start| key.starts_with(start))) {
            if key.split_once("::").is_some_and(|(_, path)| leaves_at(path, schema).is_empty()) {
                return config_err!("the option {key} names no column");
            }
        }
        Ok(())
    }
}

/// The indexes of the leaves at or beneath `path`. It may spell out the levels of lists and maps, by
/// Arrow's names or by Parquet's, or leave them out. SQL puts an option's name in lower case.
pub fn leaves_at(path: &str, schema: &Schema) -> Vec<usize> {
    let mut leaves = Vec::new();
    for field in schema.fields() {
        add_spellings(field.data_type(), vec![field.name().clone()], &mut leaves);
    }
    let found = |spell: fn(&str) -> String| {
        let wanted = format!("{}.", spell(path));
        let is_named = |paths: &Vec<String>| {
            paths.iter().any(|own| format!("{}.", spell(own)).starts_with(&wanted))
        };
        Vec::from_iter((0..leaves.len()).filter(|&leaf| is_named(&leaves[leaf])))
    };
    Some(found(str::to_owned))
        .filter(|exact| !exact.is_empty())
        .unwrap_or_else(|| found(str::to_lowercase))
}

/// Adds, for each leaf of a field with these `paths`, Arrow's path, Parquet's and the short one.
fn add_spellings(data_type: &DataType, paths: Vec<String>, leaves: &mut Vec<Vec<String>>) {
    let below = |steps: [String; 3]| {
        Vec::from_iter(paths.iter().cycle().zip(steps).map(|(path, step)| format!("{path}{step}")))
    };
    match data_type {
        DataType::Struct(members) => {
            for member in members {
                let step = format!(".{}", member.name());
                add_spellings(
                    member.data_type(),
                    below([step.clone(), step.clone(), step]),
                    leaves,
                );
            }
        }
        DataType::Map(entry, _) if let DataType::Struct(parts) = entry.data_type() => {
            for (part, name) in parts.iter().zip(["key", "value"]) {
                let steps = [
                    format!(".{}.{}", entry.name(), part.name()),
                    format!(".key_value.{name}"),
                    format!(".{name}"),
                ];
                add_spellings(part.data_type(), below(steps), leaves);
            }
        }
        DataType::List(item)
        | DataType::LargeList(item)
        | DataType::FixedSizeList(item, _)
        | DataType::ListView(item)
        | DataType::LargeListView(item) => {
            let steps =
                [format!(".list.{}", item.name()), ".list.element".to_owned(), String::new()];
            add_spellings(item.data_type(), below(steps), leaves);
        }
        DataType::Dictionary(_, values) => add_spellings(values, paths, leaves),
        DataType::RunEndEncoded(_, values) => add_spellings(values.data_type(), paths, leaves),
        _ => leaves.push(paths),
    }
}

/// What the writer is to do for the columns of `schema`, which `converter` is for.
pub fn for_writer(
    given: &TableParquetOptions,
    schema: &Schema,
    converter: &WriteConverter,
) -> Result<WriteOptions> {
    let TableParquetOptions { global, column_specific_options, key_value_metadata, .. } = given;
    let most_bytes = global.max_row_group_bytes.as_ref().map_or(u64::MAX, |most| most.get() as u64);
    let mut options = converter
        .options(WriteOptions::default())
        .row_group_rows(global.max_row_group_size as u64)
        .row_group_bytes(most_bytes);
    // Readers go by this name to work around a writer's faults, so the default has to be ours.
    if global.created_by != ParquetOptions::default().created_by {
        options = options.created_by(&global.created_by);
    }
    if !global.allow_single_file_parallelism {
        options = options.threads(1);
    }
    if global.skip_arrow_metadata {
        options = options.remove_key_value("ARROW:schema");
    }
    for (key, value) in BTreeMap::from_iter(key_value_metadata) {
        options = options.replace_key_value(KeyValue::new(&**key, value.clone().map(Vec::from)));
    }

    let for_all = for_all_columns(global)?;
    options = options.all_columns(|_| for_all);
    for (path, own) in BTreeMap::from_iter(column_specific_options) {
        let settings = Settings::parse(own, global.bloom_filter_fpp)?;
        // A statement's options have been checked. The session's may be for another table.
        for leaf in leaves_at(path, schema) {
            options = options.leaf(leaf, move |column| settings.apply(column));
        }
    }
    Ok(options)
}

fn for_all_columns(global: &ParquetOptions) -> Result<ColumnOptions> {
    let settings = ParquetColumnOptions {
        bloom_filter_enabled: global.bloom_filter_on_write.then_some(true),
        encoding: global.encoding.clone(),
        dictionary_enabled: global.dictionary_enabled,
        compression: global.compression.clone().or(Some("uncompressed".to_owned())),
        statistics_enabled: global.statistics_enabled.clone(),
        bloom_filter_fpp: global.bloom_filter_fpp,
        bloom_filter_ndv: global.bloom_filter_ndv,
    };
    let version = match global.writer_version {
        DFParquetWriterVersion::V1_0 => PageVersion::V1,
        DFParquetWriterVersion::V2_0 => PageVersion::V2,
    };
    let column = Settings::parse(&settings, None)?
        .apply(ColumnOptions::default())
        .page_version(version)
        .page_bytes(global.data_pagesize_limit)
        .page_rows(global.data_page_row_count_limit)
        .dictionary_bytes(global.dictionary_page_size_limit)
        .bound_bytes(global.statistics_truncate_length);
    let chunking = &global.content_defined_chunking;
    if !chunking.enabled {
        return Ok(column);
    }
    Ok(column
        .content_defined_between(chunking.min_chunk_size, chunking.max_chunk_size)
        .content_defined_level(chunking.norm_level))
}

/// What can be set for each column. `None` leaves it as it is.
#[derive(Clone, Copy)]
struct Settings {
    compression: Option<(Compression, Option<i32>)>,
    encoding: Option<Encoding>,
    has_dictionary: Option<bool>,
    statistics: Option<StatisticsLevel>,
    has_bloom_filter: Option<bool>,
    false_positive_rate: f64,
}

impl Settings {
    fn parse(given: &ParquetColumnOptions, common_rate: Option<f64>) -> Result<Self> {
        // As in DataFusion's own writer, to size a bloom filter is to ask for one.
        let is_sized = given.bloom_filter_fpp.is_some() || given.bloom_filter_ndv.is_some();
        Ok(Self {
            compression: given.compression.as_deref().map(parse_compression).transpose()?,
            encoding: given.encoding.as_deref().map(parse_encoding).transpose()?,
            has_dictionary: given.dictionary_enabled,
            statistics: given.statistics_enabled.as_deref().map(parse_statistics).transpose()?,
            has_bloom_filter: is_sized.then_some(true).or(given.bloom_filter_enabled),
            false_positive_rate: given
                .bloom_filter_fpp
                .or(common_rate)
                .unwrap_or(FALSE_POSITIVE_RATE),
        })
    }

    fn apply(&self, mut column: ColumnOptions) -> ColumnOptions {
        if let Some((codec, level)) = self.compression {
            column = column.compression(codec);
            if let Some(level) = level {
                column = column.compression_level(level);
            }
        }
        if let Some(encoding) = self.encoding {
            column = column.encoding(encoding);
        }
        if let Some(has_dictionary) = self.has_dictionary {
            column = column.dictionary(has_dictionary);
        }
        if let Some(statistics) = self.statistics {
            column = column.statistics(statistics);
        }
        match self.has_bloom_filter {
            Some(true) => column.bloom_filter(self.false_positive_rate),
            Some(false) => column.no_bloom_filter(),
            None => column,
        }
    }
}

/// As `snappy` or `zstd(3)`.
fn parse_compression(text: &str) -> Result<(Compression, Option<i32>)> {
    let (name, level) = match text.strip_suffix(')').and_then(|rest| rest.split_once('(')) {
        Some((name, level)) => (name, Some(level.trim().parse())),
        None => (text, None),
    };
    let level = level
        .transpose()
        .map_err(|_| config_datafusion_err!("{text:?} has no number for a level"))?;
    match name.parse().map_err(|error| config_datafusion_err!("compression: {error}"))? {
        // The format has deprecated its first LZ4.
        Compression::Lz4 => Ok((Compression::Lz4Raw, level)),
        codec => Ok((codec, level)),
    }
}

fn parse_encoding(text: &str) -> Result<Encoding> {
    use Encoding::*;
    let known =
        [Plain, Rle, DeltaBinaryPacked, DeltaLengthByteArray, DeltaByteArray, ByteStreamSplit, Alp];
    match known.into_iter().find(|known| known.to_string().eq_ignore_ascii_case(text)) {
        Some(encoding) => Ok(encoding),
        None => {
            let names = known.map(|known| known.to_string().to_lowercase()).join(", ");
            config_err!("the encoding {text:?} is not one of {names}")
        }
    }
}

fn parse_statistics(text: &str) -> Result<StatisticsLevel> {
    match &*text.to_lowercase() {
        "none" => Ok(StatisticsLevel::None),
        "chunk" => Ok(StatisticsLevel::Chunk),
        "page" => Ok(StatisticsLevel::Page),
        _ => config_err!("statistics_enabled is {text:?}, not none, chunk or page"),
    }
}
