//! The in-memory layouts of a leaf's values, and conversion between layouts.

use super::{Column, Data};
use crate::base::error::Result;
use crate::base::limits::Limit;

/// How a leaf's values are laid out in a [`Column`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Layout {
    /// A slot for each value, with strings as [`Data::Views`].
    #[default]
    Views,
    /// A slot for each value, with strings back to back in [`Data::Offsets`].
    Offsets,
    /// [`Data::Dictionary`] for each batch whose values are all dictionary-encoded in the file.
    /// Other batches are as in `Views`.
    Dictionary,
    /// [`Data::Dictionary`] for every batch of a scan, for use when the dictionary's order matters.
    /// The entries are the chunk's whole dictionary in its stored order, followed by any values
    /// that are stored outside the dictionary.
    Categories,
}

impl Column {
    /// Converts every leaf to `layout`, but never builds a dictionary. Looking up dictionary keys
    /// copies one slot for each key, and converting to `Offsets` copies the strings.
    ///
    /// # Errors
    ///
    /// `Limit` if strings overflow 32-bit offsets, or the memory cannot be allocated.
    pub fn with_layout(mut self, layout: Layout) -> Result<Self> {
        self.data = match self.data {
            Data::List { offsets, items } => {
                Data::List { offsets, items: Box::new(items.with_layout(layout)?) }
            }
            Data::Struct(columns) => Data::Struct(
                columns
                    .into_iter()
                    .map(|column| column.with_layout(layout))
                    .collect::<Result<_>>()?,
            ),
            Data::Dictionary { .. }
                if matches!(layout, Layout::Dictionary | Layout::Categories) =>
            {
                return Ok(self);
            }
            _ if layout == Layout::Offsets => return self.into_offsets(Limit::NONE),
            _ => return self.into_flat(),
        };
        Ok(self)
    }
}
