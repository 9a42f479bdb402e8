//! Cutting sorted rows into the `key=value` folders of a partitioned table.

use std::fmt::Write;
use std::path::PathBuf;

use super::conventions::arrow;
use super::inputs::Inputs;
use super::sort::Sort;
use marquetry::column::{Batch, Value};
use marquetry::error::{Remedy, Result};
use marquetry::metadata::SortingColumn;
use marquetry::schema::{DataType, Fields, Schema};
use marquetry::write::{RowKeys, WriteOptions};

/// What stands for null in a folder's name.
pub const NULL_FOLDER: &str = "__HIVE_DEFAULT_PARTITION__";
/// The most bytes in a name on the common file systems.
const LONGEST_NAME: usize = 255;

/// Cuts the rows of a [`Sort`] into folders, by its first keys. Each folder's rows come together, so
/// one open file serves any number of partitions. Those keys stand only in the folders' names, as in
/// Hive, and the other keys order the rows within each folder.
///
/// ```
/// use marquetry::ParquetFile;
/// use marquetry_jobs::merge::{Partition, Sort};
///
/// let scan = ParquetFile::open("../../testdata/trips.parquet")?.scan();
/// let job = Partition::new(Sort::new(vec![scan], ["payment", "fare"])?, 1)?;
/// let (folder, rows) = job.batches()?.next().unwrap()?;
/// assert_eq!(folder.to_str(), Some("payment=card"));
/// assert!(rows.column("payment").is_err());
/// # Ok::<(), marquetry::Error>(())
/// ```
#[derive(Debug)]
pub struct Partition {
    sort: Sort,
    /// The inputs without the columns that name folders.
    stored: Inputs,
    /// Those columns' names, the outermost first.
    names: Vec<String>,
}

impl Partition {
    /// Makes a level of folders for each of the first `levels` keys of `sort`.
    ///
    /// # Errors
    ///
    /// `Misuse` if `sort` has fewer keys, if one is nested or holds bytes, or if no column is left
    /// for the files. Otherwise as [`Sort::new`].
    pub fn new(sort: Sort, levels: usize) -> Result<Self> {
        let sort = sort.in_parts()?;
        let keys = sort.order.len();
        ensure!(
            (1..=keys).contains(&levels),
            Misuse,
            "{keys} keys make no {levels} levels of folders"
        );
        let mut names = Vec::new();
        for key in &sort.order[..levels] {
            use DataType::{Binary, FixedBinary, Interval};
            let leaf = &sort.schema().columns()[key.column];
            let path = leaf.path();
            let name = leaf.field().name().to_owned();
            ensure!(path.names().len() == 1, Misuse, "{path} is nested, so it cannot name folders");
            if let data_type @ (Binary | FixedBinary(_) | Interval) = leaf.data_type() {
                bail!(Misuse, "{path} is {data_type}, which the name of a folder cannot hold");
            }
            if let Some(meaning) = arrow::own_type(leaf.field(), &sort.inputs.output) {
                bail!(Misuse, "{path} is {meaning}, which the name of a folder cannot tell");
            }
            ensure!(!name.is_empty(), Misuse, "a column with no name cannot name folders");
            ensure!(!names.contains(&name), Misuse, "{path} would name two levels of folders");
            names.push(name);
        }
        let has_others = levels < sort.schema().fields().len();
        ensure!(
            has_others,
            Misuse,
            "every column would name folders, and none be left for the files"
        );
        Ok(Self { stored: sort.inputs.without_columns(&names)?, sort, names })
    }

    /// As [`Sort::for_encryption`].
    ///
    /// # Errors
    ///
    /// As that.
    pub fn for_encryption(self, encryption: &marquetry::encryption::Encryption) -> Result<Self> {
        Self::new(self.sort.for_encryption(encryption)?, self.names.len())
    }

    /// The schema of the files.
    pub fn schema(&self) -> &Schema {
        &self.stored.output.schema
    }

    /// What the inputs say that the output will not, as sentences for a person.
    pub fn notes(&self) -> &[String] {
        &self.stored.report.notes
    }

    /// Declares the order within the files, and adds the inputs' key-value metadata and bloom filters.
    ///
    /// # Errors
    ///
    /// `Misuse` if an input encrypts a column that names folders, unless `options`
    /// [allow decryption](WriteOptions::allow_decryption). Otherwise as [`Sort::options`].
    pub fn options(&self, options: WriteOptions) -> Result<WriteOptions> {
        for (name, key) in self.names.iter().zip(&self.sort.order) {
            if self.sort.inputs.secrets.has_leaf(key.column) && !options.allows_decryption() {
                let error =
                    error!(Misuse, "column {name} is encrypted, and folders would show its values");
                return Err(error.with_remedy(Remedy::AllowDecryption));
            }
        }
        match &self.sort.keys[self.names.len()..] {
            // The sort is stable, so an order of the inputs may hold within each folder.
            [] => self.stored.inherit(options),
            keys => self.stored.sorted_by(keys, options),
        }
    }

    /// Reads all the input, and then yields its rows, each batch with its folder as a relative path.
    /// Whatever a value holds, it is one name in that path. If there are no rows, it yields one empty
    /// batch in the folder of nulls, so that the table keeps its columns.
    ///
    /// # Errors
    ///
    /// `Limit` if a folder's name would have over 255 bytes, and otherwise as [`Sort::batches`].
    pub fn batches(&self) -> Result<impl Iterator<Item = Result<(PathBuf, Batch)>> + Send + use<>> {
        let mut sorted = self.sort.batches()?.peekable();
        let fields = self.schema().fields().clone();
        let names = self.names.clone();
        let order = self.sort.order[..names.len()].to_vec();
        let empty = sorted.peek().is_none().then(|| {
            let no_rows = Batch::from_columns([])?.clip(&fields)?;
            Ok((folder(&names, std::iter::repeat(Value::Null))?, no_rows))
        });
        let cut = sorted.map(move |batch| cut(&batch?, &order, &names, &fields));
        let each = cut.flat_map(|pieces| match pieces {
            Ok(pieces) => Vec::from_iter(pieces.into_iter().map(Ok)),
            Err(error) => vec![Err(error)],
        });
        Ok(empty.into_iter().chain(each))
    }
}

/// Cuts `batch` wherever the keys in `order` change.
fn cut(
    batch: &Batch,
    order: &[SortingColumn],
    names: &[String],
    stored: &Fields,
) -> Result<Vec<(PathBuf, Batch)>> {
    let keys = RowKeys::new(batch, order)?;
    let difference = keys.comparator(&keys)?;
    let rows = batch.clip(stored)?;
    let mut pieces = Vec::new();
    let mut start = 0;
    for end in
        (1..=rows.len()).filter(|&end| end == rows.len() || difference(end - 1, end).is_some())
    {
        let values = keys.columns().iter().map(|column| column.value(start));
        pieces.push((folder(names, values)?, rows.slice(start..end)?));
        start = end;
    }
    Ok(pieces)
}

fn folder<'a>(names: &[String], values: impl Iterator<Item = Value<'a>>) -> Result<PathBuf> {
    let level = |(name, value): (&String, Value<'_>)| {
        let text = match value {
            Value::Null => NULL_FOLDER.to_owned(),
            Value::String(text) => escaped(text),
            // The two zeros of a float are equal, and so share a folder.
            Value::Float16(zero) if zero.to_f32() == 0.0 => "0.0".to_owned(),
            Value::Float32(0.0) | Value::Float64(0.0) => "0.0".to_owned(),
            other => escaped(&other.to_string()),
        };
        let level = format!("{}={text}", escaped(name));
        ensure!(
            level.len() <= LONGEST_NAME,
            Limit,
            "a value of column {name} is too long for the name of a folder: {level:.40}…"
        );
        Ok(level)
    };
    names.iter().zip(values).map(level).collect()
}

/// Percent-encodes what a file system or a reader would take for more than text. Other characters
/// beyond ASCII stay as they are, since Spark decodes each `%XX` as a character of its own.
fn escaped(text: &str) -> String {
    // Hive and DuckDB read these as null.
    let looks_null = text == NULL_FOLDER || text.eq_ignore_ascii_case("null");
    let mut escaped = String::new();
    for (at, character) in text.char_indices() {
        let is_plain = match character {
            _ if looks_null && at == 0 => false,
            // A dot hides a name that it starts, and Windows drops one that ends a name.
            '.' => at > 0 && at + 1 < text.len(),
            _ if character.is_ascii() => character.is_alphanumeric() || "-_".contains(character),
            _ => !character.is_control(),
        };
        if is_plain {
            escaped.push(character);
        } else {
            character
                .encode_utf8(&mut [0; 4])
                .bytes()
                .for_each(|byte| _ = write!(escaped, "%{byte:02X}"));
        }
    }
    escaped
}
