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
    /// Parses the bytes that [`footer_range`](crate::read::footer_range) names.
    ///
    /// # Errors
    ///
    /// `Corrupt` if the footer or its schema is damaged, or its counts of rows or chunks contradict
    /// one another. `Limit` if it exceeds `footer_bytes`, `schema_width` or `schema_depth`.
    /// `Unsupported` if it is encrypted: [`OpenOptions`](crate::OpenOptions::parse_metadata) takes keys.
    pub fn parse(bytes: Bytes, limits: Limits) -> Result<Self> {
        Self::parse_at(bytes, 0, limits, Leniency::default(), None)
    }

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

/// The number of each row group's first row, and then the number of rows. It refuses a row group
/// without one chunk for each of the schema's `leaves`.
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
