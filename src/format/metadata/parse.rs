//! Parses a footer, as far as is needed to open the file.

use std::sync::{Arc, OnceLock};

use marquetry_format::{self as format, Span};

use super::{Encrypted, FileMetaData, Footer, KeyValue, Leniency};
use crate::base::error::Result;
use crate::base::limits::Limits;
use crate::base::types::Bytes;
use crate::format::encryption::{ClearFooter, Keyring};
use crate::model::schema::Schema;

impl FileMetaData {
    /// Parses a footer from the bytes in [`footer_range`](crate::read::footer_range).
    ///
    /// # Errors
    ///
    /// `Corrupt` if the footer or the schema is damaged, or the counts of rows or chunks contradict
    /// one another. `Limit` if the footer exceeds `footer_bytes`, `schema_width` or `schema_depth`.
    /// `Unsupported` if the footer is encrypted: use
    /// [`OpenOptions`](crate::OpenOptions::parse_metadata) to supply keys.
    pub fn parse(bytes: Bytes, limits: Limits) -> Result<Self> {
        Self::parse_at(bytes, 0, limits, Leniency::default(), None)
    }

    /// Like [`Self::parse`], with options and keys. `offset` is the footer's position in the file,
    /// or 0 if that is unknown.
    pub(crate) fn parse_at(
        bytes: Bytes,
        offset: u64,
        limits: Limits,
        leniency: Leniency,
        keyring: Option<&Arc<Keyring>>,
    ) -> Result<Self> {
        limits.footer_bytes.check(bytes.len())?;
        let ClearFooter { bytes: clear_bytes, mut stored, encryption, mut keys } =
            ClearFooter::open(&bytes, offset, limits, keyring)?;
        let elements = std::mem::take(&mut stored.schema);
        let schema = Schema::from_thrift(elements, &limits, leniency.string_as_binary)?;
        let first_rows = first_rows(&stored.row_groups, schema.columns().len())?;
        let key_values = stored.key_value_metadata.take().unwrap_or_default();
        let key_values = key_values.into_iter().map(KeyValue).collect();
        if let Some(keys) = &mut keys {
            keys.bind(&schema);
        }
        let encrypted = encryption.map(|description| Encrypted {
            description,
            keys,
            named_keys: schema.columns().iter().map(|_| OnceLock::new()).collect(),
        });
        let metadata = Self(
            Arc::new(Footer {
                bytes,
                offset,
                codecs: OnceLock::new(),
                clear_bytes,
                encrypted: encrypted.map(Box::new),
                chunks: stored.row_groups.iter().map(|_| OnceLock::new()).collect(),
                stored,
                schema,
                first_rows,
                key_values,
                limits,
                leniency,
                chunk_starts: OnceLock::new(),
            }),
            leniency.dates,
        );
        metadata.check_row_counts()?;
        Ok(metadata)
    }
}

/// Returns the number of each row group's first row, followed by the total number of rows. Fails if
/// a row group does not have one chunk for each of the schema's `leaves`, or has an impossible row
/// count.
fn first_rows(row_groups: &[format::RowGroup<Span>], leaves: usize) -> Result<Vec<u64>> {
    let mut first_rows = vec![0];
    let mut total = 0i64;
    for (index, group) in row_groups.iter().enumerate() {
        let chunks = group.columns.len();
        if chunks != leaves {
            let error =
                error!(Corrupt, "there are {chunks} chunks for the schema's {leaves} leaves");
            return Err(error.in_row_group(index));
        }
        let rows = group.num_rows;
        if rows < 0 || total.checked_add(rows).is_none() {
            let error = error!(Corrupt, "{rows} is not a possible number of rows");
            return Err(error.in_row_group(index));
        }
        total += rows;
        first_rows.push(total as u64);
    }
    Ok(first_rows)
}
