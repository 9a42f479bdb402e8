//! The layouts of a leaf's values, and converting between them.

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
    /// [`Data::Dictionary`] for each batch that is all keys in the file, and otherwise as `Views`.
    Dictionary,
    /// [`Data::Dictionary`] for every batch of a scan, for a dictionary whose order matters. Its
    /// entries are all of the chunk's own, in their order, and then any values stored outside it.
    Categories,
}

impl Column {
    /// The same values with every leaf in `layout`. It builds no dictionary. Looking keys up copies
    /// a slot for each, and `Offsets` copies the strings.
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
