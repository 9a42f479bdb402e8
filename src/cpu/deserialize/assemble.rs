//! Builds nested columns from leaves and their repetition and definition levels.

use std::ops::Range;

use crate::base::error::Result;
use crate::base::kernel::dispatch;
use crate::base::limits::Limit;
use crate::base::types::{Bitmap, Buffer, BufferMut};
use crate::model::column::{Column, Data, Layout, LeafBatch, Levels};
use crate::model::schema::{ColumnDescriptor, Field};

/// A decoded leaf, with the length, nulls and list boundaries of each parent field, as the leaf's
/// levels give them.
#[derive(Clone)]
pub(crate) struct LeafColumn {
    /// The shapes of the parent fields, outermost first.
    shapes: Vec<Shape>,
    /// The leaf's values. Outside lists there is one slot for each row, which is null if the leaf
    /// or any parent struct is null.
    pub(crate) column: Column,
}

/// The structure of one field without the values: length, nulls and list boundaries.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Shape {
    pub(crate) len: usize,
    pub(crate) validity: Option<Bitmap>,
    pub(crate) list: Option<List>,
}

/// The boundaries of a field's lists, as two bitmaps over the entries that start a list, hold an
/// item, or both.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct List {
    pub(crate) starts: Bitmap,
    pub(crate) items: Bitmap,
}

/// Returns `bits` at the positions where `slots` is set. `None` means all ones in either argument.
fn within(bits: Option<&Bitmap>, slots: Option<&Bitmap>, len: usize) -> Bitmap {
    match (bits, slots) {
        (Some(bits), Some(slots)) => bits.filter(slots),
        (Some(bits), None) => bits.clone(),
        (None, _) => Bitmap::filled(true, slots.map_or(len, Bitmap::count_ones)),
    }
}

/// Derives each field's shape from a leaf's levels, from the outermost field down to the leaf.
pub(crate) fn shapes_of(
    column: &ColumnDescriptor,
    entries: usize,
    repetition: &Levels,
    definition: &Levels,
) -> Result<Vec<Shape>> {
    // The entries that are slots of the current field. At the top level, each row is one slot.
    let mut slots = repetition.above(0).map(|continues| !continues.clone());
    // The current field is non-null from definition level `defined`, and has a slot from
    // `slot_level`.
    let mut defined = 0;
    let mut slot_level = 0;
    let mut depth = 0;
    let mut shapes = Vec::new();
    for layer in column.layers() {
        defined += usize::from(layer.nullable);
        let len = slots.as_ref().map_or(entries, Bitmap::count_ones);
        let validity = (defined > slot_level)
            .then(|| within(definition.at_least(defined), slots.as_ref(), entries));
        let mut shape = Shape { len, validity, list: None };
        if layer.is_list {
            defined += 1;
            slot_level = defined;
            depth += 1;
            let mut items = within(definition.at_least(defined), None, entries);
            // DuckDB writes a null array with an entry for each item, so accept such padding too.
            ensure!(
                repetition.continue_only(depth, &items)
                    || definition
                        .at_least(defined - 1)
                        .is_some_and(|lists| repetition.continue_or_pad(depth, &items, lists)),
                Corrupt,
                "the repetition levels go on with a list that is null or empty"
            );
            if let Some(deeper) = repetition.above(depth) {
                items &= &!deeper.clone();
            }
            let starts = within(slots.as_ref(), None, entries);
            let mut either = starts.clone();
            either |= &items;
            shape.list =
                Some(List { starts: starts.filter(&either), items: items.filter(&either) });
            slots = Some(items);
        }
        shapes.push(shape);
    }
    Ok(shapes)
}

impl LeafColumn {
    /// `nested` is the leaf's descriptor, or `None` if the leaf was read flat.
    pub(crate) fn new(
        batch: LeafBatch,
        nested: Option<&ColumnDescriptor>,
        layout: Layout,
        limit: Limit,
    ) -> Result<Self> {
        let LeafBatch { entries, repetition, mut definition, values, .. } = batch;
        let mut shapes = Vec::new();
        let validity = match nested {
            Some(column) => {
                shapes = shapes_of(column, entries, &repetition, &definition)?;
                shapes.pop().and_then(|leaf| leaf.validity)
            }
            None => definition.0.pop(),
        };
        let slots = validity.as_ref().map_or(values.len(), Bitmap::len);
        let values = match layout {
            // Nulls have no bytes, so copy the strings first and insert the nulls afterwards.
            Layout::Offsets => values.into_offsets(limit)?,
            // Keys are cheaper to spread than values, but each null then costs a lookup too. So
            // look the keys up first if at least half of the slots are null.
            Layout::Views if values.len() <= slots / 2 => values.into_flat()?,
            _ => values,
        };
        let column = match validity {
            Some(validity) => values.spread(validity)?,
            None => values,
        };
        Ok(Self { shapes, column: column.with_layout(layout)? })
    }

    /// Returns the given rows, without copying the values.
    pub(super) fn slice(&self, rows: Range<usize>) -> Self {
        let mut slots = rows;
        let mut shapes = Vec::new();
        for shape in &self.shapes {
            let len = slots.len();
            let validity = shape.validity.as_ref().map(|valid| valid.slice(slots.clone()));
            let list = shape.list.as_ref().map(|List { starts, items }| {
                let entry = |slot| starts.find(true, 0, slot).unwrap_or(starts.len());
                let entries = entry(slots.start)..entry(slots.end);
                slots = items.count_ones_in(0..entries.start)..items.count_ones_in(0..entries.end);
                List { starts: starts.slice(entries.clone()), items: items.slice(entries) }
            });
            shapes.push(Shape { len, validity, list });
        }
        Self { shapes, column: self.column.sliced(slots) }
    }
}

/// Builds `fields` from their leaves.
pub(crate) fn assemble(
    fields: &[Field],
    mut leaves: impl Iterator<Item = LeafColumn>,
) -> Result<Vec<Column>> {
    let mut columns = Vec::with_capacity(fields.len());
    for field in fields {
        let built = build(field, &mut leaves).map_err(|error| error.in_column(field.name()))?;
        columns.push(built.column);
    }
    Ok(columns)
}

fn build(field: &Field, leaves: &mut impl Iterator<Item = LeafColumn>) -> Result<LeafColumn> {
    let Some((first, others)) = field.data_type().children().split_first() else {
        return leaves.next().ok_or_else(|| error!(Misuse, "a leaf is missing"));
    };
    let LeafColumn { mut shapes, column } = build(first, leaves)?;
    let mut members = vec![column];
    for other in others {
        let sibling = build(other, leaves)?;
        ensure!(
            sibling.shapes == shapes,
            Corrupt,
            "the levels of {:?} and {:?} disagree",
            first.name(),
            other.name()
        );
        members.push(sibling.column);
    }
    let Some(Shape { len, validity, list }) = shapes.pop() else {
        bail!(Misuse, "a leaf does not belong to its field")
    };
    let data = match list {
        None => Data::Struct(members),
        Some(List { starts, items }) => Data::List {
            offsets: offsets(&starts, &items, len)?,
            items: Box::new(members.swap_remove(0)),
        },
    };
    Ok(LeafColumn {
        shapes,
        column: Column::from_parts(field.data_type().clone(), len, validity, data),
    })
}

/// Returns the offsets of `len` lists: the number of items before each start, then the total.
fn offsets(starts: &Bitmap, items: &Bitmap, len: usize) -> Result<Buffer<i32>> {
    let mut offsets = BufferMut::default();
    let out = offsets.grow_padded(len + 1);
    let total = dispatch!(_k => {
        let out = &mut *out;
        let mut list = 0;
        let mut before = 0;
        for (&starts, &items) in starts.words().iter().zip(items.words()) {
            let count = starts.count_ones() as usize;
            let mut left = starts;
            // Whole groups of eight make the loop's exit predictable. The next word overwrites the
            // excess.
            for group in out[list..list + count.next_multiple_of(8)].as_chunks_mut::<8>().0 {
                for offset in group {
                    let below = left.wrapping_sub(1) & !left;
                    *offset = (before as u32).wrapping_add((items & below).count_ones()) as i32;
                    left &= left.wrapping_sub(1);
                }
            }
            list += count;
            before += items.count_ones() as usize;
        }
        before
    });
    out[len] = i32::try_from(total)
        .map_err(|_| error!(Limit, "{total} list items are too many for one batch"))?;
    Ok(offsets.freeze())
}
