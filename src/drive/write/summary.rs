//! Writes the `_metadata` file that summarises the Parquet files of a folder.

use std::io::Write;

use marquetry_format as format;

use super::layout::{CREATED_BY, FileLayout};
use crate::base::error::Result;
use crate::format::metadata::{FileMetaData, KeyValue};
use crate::format::modules::strip_secrets;

/// Writes a `_metadata` sidecar: one footer that lists the row groups of several files with the
/// same schema. Give each file's path relative to the sidecar's folder.
///
/// The metadata of every chunk is parsed and held in memory. For an encrypted chunk under a
/// plaintext footer, the sidecar's plaintext has the chunk's location and sizes, but no statistics.
///
/// # Errors
///
/// `Misuse` if there are no files, if the files differ in schema or column orders, or if a file's
/// footer is encrypted. `Corrupt` if a chunk's metadata cannot be parsed, and `Io` if the sink
/// fails.
pub fn write_summary<'a>(
    sink: impl Write,
    files: impl IntoIterator<Item = (&'a str, &'a FileMetaData)>,
) -> Result<FileMetaData> {
    let files = Vec::from_iter(files);
    let mut layout = FileLayout::new(sink, None);
    let Some(&(first_path, first)) = files.first() else {
        bail!(Misuse, "there are no files to summarise")
    };
    for &(path, file) in &files {
        let is_alike =
            file.schema() == first.schema() && file.stored_orders() == first.stored_orders();
        ensure!(
            is_alike,
            Misuse,
            "{path}: its schema or column orders differ from those of {first_path}"
        );
        ensure!(
            !file.is_footer_encrypted(),
            Misuse,
            "{path}: its footer is encrypted, and a summary would show it in the clear"
        );
        for group in file.row_groups() {
            let mut columns = Vec::new();
            for chunk in group.columns_as_stored() {
                let mut stored = chunk?.whole()?.clone();
                // Some writers leave min/max in the plaintext copy of an encrypted chunk's
                // metadata.
                if stored.crypto_metadata.is_some() {
                    stored.meta_data.iter_mut().for_each(strip_secrets);
                }
                columns.push(format::ColumnChunk { file_path: Some(path.to_owned()), ..stored });
            }
            let format::RowGroup {
                total_byte_size,
                num_rows,
                sorting_columns,
                file_offset,
                total_compressed_size,
                ..
            } = group.stored().clone();
            layout.row_groups.push(format::RowGroup {
                columns,
                total_byte_size,
                num_rows,
                sorting_columns,
                file_offset,
                total_compressed_size,
                ordinal: None,
            });
        }
    }
    let is_shared =
        |entry: &&KeyValue| files.iter().all(|(_, file)| file.key_values().contains(entry));
    // Readers trust statistics by `created_by`, so keep the name only if all the files share it.
    let writer = first
        .created_by()
        .filter(|name| files.iter().all(|(_, file)| file.created_by().as_ref() == Some(name)));
    let orders = first.stored_orders().filter(|_| writer.is_some()).cloned();
    let layout = layout.for_writing();
    layout.start()?;
    layout.append_footer(
        first.schema(),
        orders,
        writer.as_deref().unwrap_or(CREATED_BY).into(),
        first.key_values().iter().filter(is_shared).cloned().collect(),
    )
}
