//! Estimates the memory that a parsed footer uses.

use marquetry_format::{self as format, Span};

use super::{ChunkSlots, FileMetaData, Footer, StoredChunk};
use crate::model::schema::{ColumnDescriptor, Field, Node};

/// The approximate size of a leaf's descriptor, paths and layers at a typical nesting depth.
/// `tree_size` counts the leaf's node and field.
const LEAF_BYTES: usize = size_of::<ColumnDescriptor>() + size_of::<Field>() + 128;

impl FileMetaData {
    /// Returns an estimate of the footer's memory use in bytes, for weighing entries in a cache of
    /// footers. The size grows as chunks are parsed, and clones share all of the memory. The call
    /// visits the cache slot of every chunk.
    pub fn memory_size(&self) -> usize {
        let Footer { bytes, stored, schema, key_values, chunks, .. } = &*self.0;
        let entries = key_values.iter().map(|entry| {
            size_of_val(entry) + entry.key().len() + entry.value().map_or(0, <[u8]>::len)
        });
        let groups = stored.row_groups.iter().zip(chunks).map(|(group, slots)| {
            let parsed = slots.get().map_or(0, |slots| parsed_size(slots, &group.columns));
            size_of_val(group) + size_of_val(slots) + size_of_val(&group.columns[..]) + parsed
        });
        let copies = if self.is_footer_encrypted() { 2 } else { 1 };
        size_of::<Footer>()
            + bytes.len() * copies
            + tree_size(schema.root())
            + schema.columns().len() * LEAF_BYTES
            + entries.sum::<usize>()
            + groups.sum::<usize>()
    }
}

fn tree_size(node: &Node) -> usize {
    let own = size_of::<Node>() + size_of::<Field>() + node.name().len();
    own + node.children().iter().map(tree_size).sum::<usize>()
}

fn parsed_size(slots: &ChunkSlots, spans: &[Span]) -> usize {
    let mut size = size_of_val(&slots[..]);
    for (slot, span) in slots.iter().zip(spans) {
        let Some(chunk) = slot.get() else { continue };
        size += size_of::<StoredChunk>();
        if chunk.whole.get().is_some() {
            // The parsed paths, min/max values and lists copy the stored bytes and add `Vec`
            // headers, so count the stored size twice.
            size += size_of::<format::ColumnChunk>() + 2 * span.range().len();
        }
    }
    size
}
