//! Splits nested columns into leaves with repetition and definition levels (Dremel shredding).

use crate::base::error::Result;
use crate::base::types::Bitmap;
use crate::model::column::{Column, Data, LeafBatch, Levels};
use crate::model::schema::{ColumnDescriptor, DataType, Field};

/// The levels contributed by the parents of the current field.
#[derive(Clone)]
struct ParentLevels {
    rows: usize,
    entries: usize,
    repetition: Levels,
    definition: Levels,
    /// Which slots of the current column belong to a row and have no null parent, or `None` if all
    /// do. These slots pair up, in order, with the entries at the highest definition level.
    reached: Option<Bitmap>,
}

/// Checks `column` against `field`, and returns a batch for each of the field's leaves. Values keep
/// their layout.
pub(crate) fn shred(field: &Field, column: &Column) -> Result<Vec<LeafBatch>> {
    let mut leaves = Vec::new();
    descend(field, column, ParentLevels::of_rows(column.len()), &mut leaves)?;
    Ok(leaves)
}

/// As [`shred`], for one `leaf` of the top-level `column`. The column's other leaves are ignored.
pub(super) fn shred_leaf(leaf: &ColumnDescriptor, column: &Column) -> Result<Vec<LeafBatch>> {
    let mut above = ParentLevels::of_rows(column.len());
    let mut field = &leaf.lone_field();
    let mut column = column.clone();
    let mut is_entry = false;
    while let [child] = field.data_type().children() {
        // A map's entries may call their key and their value anything.
        let in_entry = ["key", "value"].iter().position(|&name| is_entry && name == child.name());
        is_entry = matches!(column.data_type(), DataType::Map(_));
        above.enter(field, column.validity())?;
        column = match (field.data_type(), column.data_type(), column.data()) {
            (DataType::List(_), _, Data::List { offsets, items }) => {
                above.enter_lists(offsets, items)
            }
            (DataType::Struct(_), _, Data::Struct(parts)) if let Some(position) = in_entry => {
                parts[position].clone()
            }
            (DataType::Struct(_), DataType::Struct(given), Data::Struct(members))
                if let &[position] = given.positions(child.name()) =>
            {
                members[position].clone()
            }
            (_, found, _) => bail!(Misuse, "a column of {found} does not lead to {}", leaf.path()),
        };
        field = child;
    }
    let mut leaves = Vec::new();
    descend(field, &column, above, &mut leaves)?;
    Ok(leaves)
}

fn descend(
    field: &Field,
    column: &Column,
    mut above: ParentLevels,
    leaves: &mut Vec<LeafBatch>,
) -> Result<()> {
    above.enter(field, column.validity())?;
    let name = field.name();
    let wanted = field.data_type();
    let found = column.data_type();
    match (wanted, found, column.data()) {
        (DataType::Struct(fields), DataType::Struct(given), Data::Struct(members))
            if fields.iter().map(Field::name).eq(given.iter().map(Field::name)) =>
        {
            descend_each(fields, members, &above, leaves)
        }
        (DataType::List(item), DataType::List(_), Data::List { offsets, items }) => {
            descend(item, &above.enter_lists(offsets, items), above, leaves)
        }
        (DataType::Map(entry), DataType::Map(_), Data::List { offsets, items }) => {
            // A map's key and value fields are matched by position, not by name.
            let entries = above.enter_lists(offsets, items);
            above.enter(entry, entries.validity())?;
            let Data::Struct(parts) = entries.data() else {
                bail!(Misuse, "map {name:?} has no entries")
            };
            descend_each(entry.data_type().children(), parts, &above, leaves)
        }
        _ if wanted == found => {
            let values = match &above.reached {
                Some(reached) => reached_values(column, reached)?,
                None => column.clone(),
            };
            let ParentLevels { rows, entries, repetition, definition, .. } = above;
            leaves.push(LeafBatch {
                rows,
                entries,
                repetition,
                definition,
                source_dictionary: column.dictionary(),
                values,
            });
            Ok(())
        }
        _ => {
            let (wanted, found) = wanted.contrast(found);
            bail!(Misuse, "field {name:?} is {wanted}, but its column is {found}")
        }
    }
}

/// Returns the slots of a leaf that `reached` selects.
fn reached_values(column: &Column, reached: &Bitmap) -> Result<Column> {
    // Null strings are nearly always empty. Dropping their offsets is then enough, and no bytes
    // need to be copied.
    if let Data::Offsets { offsets, bytes } = column.data()
        && (!reached.clone()).ones().all(|slot| offsets[slot] == offsets[slot + 1])
    {
        let len = reached.count_ones();
        let mut kept = Vec::with_capacity(len + 1);
        kept.extend(reached.ones().map(|slot| offsets[slot]));
        kept.push(offsets[column.len()]);
        let data = Data::Offsets { offsets: kept.into(), bytes: bytes.clone() };
        return Ok(Column::from_parts(column.data_type().clone(), len, None, data));
    }
    column.filter(reached)
}

fn descend_each(
    fields: &[Field],
    members: &[Column],
    above: &ParentLevels,
    leaves: &mut Vec<LeafBatch>,
) -> Result<()> {
    for (field, member) in fields.iter().zip(members) {
        descend(field, member, above.clone(), leaves)?;
    }
    Ok(())
}

impl ParentLevels {
    fn of_rows(rows: usize) -> Self {
        let (repetition, definition) = Default::default();
        Self { rows, entries: rows, repetition, definition, reached: None }
    }

    fn defined(&self) -> Bitmap {
        self.definition.at_max().cloned().unwrap_or_else(|| Bitmap::filled(true, self.entries))
    }

    /// Adds the definition level of a nullable field. Fails if a required field has a null.
    fn enter(&mut self, field: &Field, validity: Option<&Bitmap>) -> Result<()> {
        let valid = validity.map(|valid| {
            self.reached.as_ref().map_or_else(|| valid.clone(), |reached| valid.filter(reached))
        });
        if !field.is_nullable() {
            ensure!(
                valid.is_none_or(|valid| valid.all()),
                Misuse,
                "field {:?} is required, but holds a null",
                field.name()
            );
            return Ok(());
        }
        let plane = match (valid, self.definition.at_max()) {
            (Some(valid), Some(defined)) => valid.spread(defined),
            (Some(valid), None) => valid,
            (None, _) => self.defined(),
        };
        self.definition.0.push(plane);
        if let Some(validity) = validity {
            *self.reached.get_or_insert_with(|| validity.clone()) &= validity;
        }
        Ok(())
    }

    /// Adds a list's levels, expanding each list's entry to one entry per item. Returns the items
    /// that the lists span.
    fn enter_lists(&mut self, offsets: &[i32], items: &Column) -> Column {
        let first = offsets[0] as usize;
        let last = offsets[offsets.len() - 1] as usize;
        let reached =
            self.reached.take().unwrap_or_else(|| Bitmap::filled(true, offsets.len() - 1));
        let mut lengths = reached.ones().map(|slot| (offsets[slot + 1] - offsets[slot]) as usize);
        let defined = self.defined();
        // `starts` marks where each old entry begins among the new entries. An empty or null list
        // still has one entry.
        let mut starts = vec![0u64; (self.entries + last - first).div_ceil(64)];
        let mut has_items = vec![0u64; self.entries.div_ceil(64)];
        let mut end = 0;
        for (entry, is_list) in defined.iter().enumerate() {
            let len = if is_list { lengths.next().unwrap_or(0) } else { 0 };
            starts[end / 64] |= 1 << (end % 64);
            has_items[entry / 64] |= u64::from(len > 0) << (entry % 64);
            end += len.max(1);
        }
        let starts = Bitmap::from_words(starts, end);
        self.definition.0.push(Bitmap::from_words(has_items, self.entries));
        for plane in &mut self.definition.0 {
            *plane = plane.stretch(&starts, false);
        }
        let continues = !starts.clone();
        for plane in &mut self.repetition.0 {
            *plane = plane.spread(&starts);
            *plane |= &continues;
        }
        self.repetition.0.push(continues);
        self.entries = end;

        // A null list may still span items, which then belong to no row.
        if self.defined().count_ones() < last - first {
            let mut spanned = Bitmap::filled(false, last - first);
            for slot in reached.ones() {
                spanned
                    .set_range(offsets[slot] as usize - first..offsets[slot + 1] as usize - first);
            }
            self.reached = Some(spanned);
        }
        items.sliced(first..last)
    }
}

impl LeafBatch {
    /// Builds a batch from a caller's levels, after checking them against the leaf and `values`.
    pub(super) fn from_levels(
        column: &ColumnDescriptor,
        values: &Column,
        definition: &[u8],
        repetition: &[u8],
    ) -> Result<Self> {
        let found = values.data_type();
        let wanted = column.data_type();
        ensure!(found == wanted, Misuse, "the leaf is {wanted}, but the values are {found}");
        ensure!(values.validity().is_none(), Misuse, "values that come with levels cannot be null");
        let entries =
            if column.max_definition_level() == 0 { values.len() } else { definition.len() };
        let levels = |levels: &[u8], max| {
            ensure!(
                levels.len() == entries || levels.is_empty() && max == 0,
                Misuse,
                "there are {} levels for {entries} entries",
                levels.len()
            );
            Levels::from_numbers(levels, 0..max)
                .map_err(|level| error!(Misuse, "a level is {level}, but the highest is {max}"))
        };
        ensure!(
            repetition.first().is_none_or(|&level| level == 0),
            Misuse,
            "the first repetition level must be zero"
        );
        let definition = levels(definition, column.max_definition_level())?;
        let repetition = levels(repetition, column.max_repetition_level())?;
        let mut defined = 0;
        let mut depth = 0;
        for layer in column.layers() {
            defined += usize::from(layer.nullable) + usize::from(layer.is_list);
            depth += usize::from(layer.is_list);
            let is_sound = !layer.is_list
                || definition
                    .at_least(defined)
                    .is_none_or(|items| repetition.continue_only(depth, items));
            ensure!(
                is_sound,
                Misuse,
                "the repetition levels go on with a list that is null or empty"
            );
        }
        let batch = Self {
            rows: 0,
            entries,
            repetition,
            definition,
            values: values.clone(),
            source_dictionary: values.dictionary(),
        };
        let present = batch.values_in(0..entries);
        ensure!(
            present == values.len(),
            Misuse,
            "the levels call for {present} values, but there are {}",
            values.len()
        );
        Ok(Self { rows: batch.rows_in(0..entries), ..batch })
    }
}
