//! From leaves and their levels to nested columns.

use std::ops::Range;

use crate::base::error::Result;
use crate::base::kernel::{dispatch, low_bits, ones};
use crate::base::limits::Limit;
use crate::base::types::{Bitmap, Buffer, BufferMut};
use crate::model::column::{Column, Data, Layout, LeafBatch, Levels};
use crate::model::schema::{ColumnDescriptor, Field};

/// A leaf's finished column, and the shape that its levels give each field above it.
#[derive(Clone)]
pub(crate) struct LeafColumn {
    /// From the top down.
    shapes: Vec<Shape>,
    /// Outside lists it has a slot for each row, null wherever it or a struct above it is.
    pub(crate) column: Column,
}

#[derive(Debug, Clone, PartialEq)]
struct Shape {
    len: usize,
    validity: Option<Bitmap>,
    list: Option<List>,
}

/// Which of a list's entries start a list, and which hold an item.
#[derive(Debug, Clone, PartialEq)]
struct List {
    starts: Bitmap,
    items: Bitmap,
}

/// `bits` at the places where `slots` is set. `None` stands for all ones on either side.
fn within(bits: Option<&Bitmap>, slots: Option<&Bitmap>, len: usize) -> Bitmap {
    match (bits, slots) {
        (Some(bits), Some(slots)) => bits.filter(slots),
        (Some(bits), None) => bits.clone(),
        (None, _) => Bitmap::filled(true, slots.map_or(len, Bitmap::count_ones)),
    }
}

/// The shape that a leaf's levels give each field, from the top down to the leaf itself.
fn shapes_of(
    column: &ColumnDescriptor,
    entries: usize,
    repetition: &Levels,
    definition: &Levels,
) -> Result<Vec<Shape>> {
    // The entries that are slots of the current field: at the top, those that start a row.
    let mut slots = repetition.above(0).map(|continues| !continues.clone());
    // The definition level at which the current field is present, and the one at which it has a slot.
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
    /// `nested` is the leaf, unless it was read flat.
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
            // Nulls hold no bytes, so strings are copied before they are spread among them.
            Layout::Offsets => values.into_offsets(limit)?,
            // Keys are cheaper to spread than values, but then each null is looked up too.
            Layout::Views if values.len() <= slots / 2 => values.into_flat()?,
            _ => values,
        };
        let column = match validity {
            Some(validity) => values.spread(validity)?,
            None => values,
        };
        Ok(Self { shapes, column: column.with_layout(layout)? })
    }

    /// These rows of it. Its values are not copied.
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

/// For each of the `len` starts, how many items come before it.
fn offsets(starts: &Bitmap, items: &Bitmap, len: usize) -> Result<Buffer<i32>> {
    let mut offsets = BufferMut::with_len(len + 1);
    let out = &mut offsets[..];
    let total = dispatch!(_k => {
        let out = &mut *out;
        let mut list = 0;
        let mut before = 0;
        for (&starts, &items) in starts.words().iter().zip(items.words()) {
            for bit in ones(starts) {
                out[list] = (before + (items & low_bits(bit)).count_ones() as usize) as i32;
                list += 1;
            }
            before += items.count_ones() as usize;
        }
        before
    });
    out[len] = i32::try_from(total)
        .map_err(|_| error!(Limit, "{total} list items are too many for one batch"))?;
    Ok(offsets.freeze())
}
