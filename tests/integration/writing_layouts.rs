//! The layout that values come in never changes the file.

use std::collections::HashMap;
use std::sync::Arc;

use fastrand::Rng;
use marquetry::column::{Data, Layout};
use marquetry::error::ErrorKind::Misuse;
use marquetry::schema::DataType;
use marquetry::types::Bytes;
use marquetry::write::{FileWriter, WriteOptions};
use marquetry::{Batch, Column};

use crate::model::{Datum, Table, column_of, leaf_of, pick, tables};
use crate::support::*;

fn map_leaves(column: &Column, change: &mut impl FnMut(&Column) -> Column) -> Column {
    let data = match column.data() {
        Data::Struct(members) => {
            Data::Struct(members.iter().map(|member| map_leaves(member, change)).collect())
        }
        Data::List { offsets, items } => {
            Data::List { offsets: offsets.clone(), items: Box::new(map_leaves(items, change)) }
        }
        _ => return change(column),
    };
    with_data(column, data)
}

fn with_data(column: &Column, data: Data) -> Column {
    Column::new(column.data_type().clone(), column.len(), column.validity().cloned(), data).unwrap()
}

/// Keys into shuffled entries, some of them unused and some of them there twice.
fn as_keys(leaf: &Column, rng: &mut Rng) -> Column {
    let data_type = leaf.data_type();
    let values = Vec::from_iter((0..leaf.len()).map(|slot| Datum::at(leaf, slot)));
    let unused = Vec::from_iter((0..5).map(|_| leaf_of(data_type, rng.i64(..))));
    let mut entries = Vec::from_iter(values.iter().chain(&unused));
    entries.retain(|entry| **entry != Datum::Null);
    entries.sort_by_key(|entry| entry.bytes());
    entries.dedup_by(|a, b| a == b && rng.u8(..8) > 0);
    rng.shuffle(&mut entries);

    let mut keys_of: HashMap<_, Vec<u32>> = HashMap::new();
    for (key, entry) in entries.iter().enumerate() {
        keys_of.entry(entry.bytes()).or_default().push(key as u32);
    }
    let key = |value: &Datum| keys_of.get(&value.bytes()).map_or(0, |keys| pick(rng, keys));
    let keys = values.iter().map(key).collect();
    let layout = pick(rng, &[Layout::Views, Layout::Offsets]);
    let entries = column_of(data_type, &entries).with_layout(layout).unwrap();
    with_data(leaf, Data::Dictionary { keys, values: Arc::new(entries) })
}

/// Offsets, which in half of the columns span some bytes for each null.
fn as_offsets(leaf: &Column, rng: &mut Rng) -> Column {
    if !matches!(leaf.data(), Data::Views(_)) {
        return leaf.clone();
    }
    let filler = pick(rng, &["", "null"]).as_bytes();
    let mut bytes = b"before".to_vec();
    let mut offsets = vec![bytes.len() as i32];
    for slot in 0..leaf.len() {
        bytes.extend(Datum::at(leaf, slot).bytes().unwrap_or(filler));
        offsets.push(bytes.len() as i32);
    }
    with_data(leaf, Data::Offsets { offsets: offsets.into(), bytes: bytes.into() })
}

/// Writes `step` rows at a time, each slice from any of `forms`.
fn write_mixed(table: &Table, options: &WriteOptions, step: usize, forms: &[&Batch]) -> Bytes {
    let mut rng = table.rng.clone();
    let mut writer = FileWriter::new(Vec::new(), &table.schema, options.clone()).unwrap();
    for start in (0..table.rows.len()).step_by(step) {
        let rows = start..table.rows.len().min(start + step);
        writer.write(&pick(&mut rng, forms).slice(rows).unwrap()).unwrap();
    }
    finish(writer)
}

#[test]
fn keys_and_offsets_give_the_bytes_of_flat_values() {
    for table in tables(60) {
        let mut rng = table.rng.clone();
        let step = pick(&mut rng, &[13, 90, 1000]);
        let options = table.options.clone().row_group_bytes(pick(&mut rng, &[3000, 1 << 20]));
        let flat = table.batch();
        let mut reshape = |change: fn(&Column, &mut Rng) -> Column| {
            let mut change = |leaf: &Column| change(leaf, &mut rng);
            let columns = flat.columns().iter().map(|column| map_leaves(column, &mut change));
            Batch::new(flat.fields().clone(), columns.collect()).unwrap()
        };
        let keys = reshape(as_keys);
        let other_keys = reshape(as_keys);
        let offsets = reshape(as_offsets);

        let write = |forms: &[&Batch]| write_mixed(&table, &options, step, forms);
        let expected = write(&[&flat]);
        assert!(write(&[&keys]) == expected, "keys");
        assert!(write(&[&offsets]) == expected, "offsets");
        assert!(write(&[&keys, &other_keys, &offsets, &flat]) == expected, "changing layouts");
    }
}

#[test]
fn a_decimal_entry_beyond_the_precision_is_refused_only_if_it_is_used() {
    let data_type = DataType::Decimal { precision: 2, scale: 0 };
    let entries = Arc::new(Column::from(vec![99i128, 100]).with_type(data_type.clone()).unwrap());
    let prices = |keys: Vec<u32>| {
        let data = Data::Dictionary { keys: keys.into(), values: entries.clone() };
        batch([("price", Column::new(data_type.clone(), 3, None, data).unwrap())])
    };
    let sound = prices(vec![0, 0, 0]);
    let mut writer = writer(&sound, WriteOptions::default());
    assert_fails(writer.write(&prices(vec![0, 1, 0])), Misuse, "100 does not fit");
    writer.write(&sound).unwrap();
    assert_eq!(rows(open(&finish(writer)).scan()), Datum::rows(&sound));
}

#[test]
fn an_open_page_lets_go_of_earlier_dictionaries() {
    let keyed = |entries: &Arc<Column>| {
        let data = Data::Dictionary { keys: vec![1].into(), values: entries.clone() };
        batch([("id", Column::new(DataType::Int64, 1, None, data).unwrap())])
    };
    let first = Arc::new(integers(0..10));
    let mut writer = writer(&keyed(&first), WriteOptions::default());
    writer.write(&keyed(&first)).unwrap();
    writer.write(&keyed(&Arc::new(integers(10..20)))).unwrap();
    assert_eq!(Arc::strong_count(&first), 1);
    assert_eq!(ids(open(&finish(writer)).scan()), [1, 11]);
}

#[test]
fn a_few_keys_into_a_large_dictionary_take_little_memory() {
    let data = Data::Dictionary {
        keys: vec![999_999, 5].into(),
        values: Arc::new(integers(0..1_000_000)),
    };
    let ids_of_two = batch([("id", Column::new(DataType::Int64, 2, None, data).unwrap())]);
    let mut writer = writer(&ids_of_two, WriteOptions::default());
    writer.write(&ids_of_two).unwrap();
    assert!(writer.memory_size() < 100_000, "{}", writer.memory_size());
    assert_eq!(ids(open(&finish(writer)).scan()), [999_999, 5]);
}
