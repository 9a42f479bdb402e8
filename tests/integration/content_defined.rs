//! Pages that their content ends. `tests/peers.py` holds the places against pyarrow's.

use std::collections::HashSet;
use std::sync::Arc;

use marquetry::column::Data;
use marquetry::error::ErrorKind;
use marquetry::schema::{DataType, Schema};
use marquetry::types::Bytes;
use marquetry::write::{FileWriter, WriteOptions};
use marquetry::{Batch, Column};

use crate::model::tables;
use crate::support::*;

fn between(least: usize, most: usize) -> WriteOptions {
    WriteOptions::default().all_columns(|all| all.content_defined_between(least, most))
}

fn pages(bytes: &Bytes) -> Vec<Bytes> {
    let file = open(bytes);
    let groups = 0..file.metadata().row_groups().len();
    let pages = groups.flat_map(|group| file.pages(group, "x").unwrap());
    pages.map(|page| page.unwrap().data().clone()).collect()
}

/// Each number as a list of none to three items, some of them null.
fn lists_of(numbers: &[i64]) -> Batch {
    let items =
        |&number: &i64| [Some(number), None, Some(!number)].into_iter().take(number as usize % 4);
    let mut offsets = vec![0];
    for number in numbers {
        offsets.push(offsets[offsets.len() - 1] + items(number).len() as i32);
    }
    let items = Column::from_options(numbers.iter().flat_map(items)).unwrap();
    batch([("x", Column::from_lists(offsets, items, None).unwrap())])
}

#[test]
fn any_table_gives_the_same_file_whatever_its_batches_and_threads() {
    for mut table in tables(60) {
        let input = open(&table.bytes);
        let copy = |batch_rows, threads| {
            let options =
                between(40, 200).row_group_rows(150).row_group_bytes(2000).threads(threads);
            let mut writer = FileWriter::new(Vec::new(), input.schema(), options).unwrap();
            for batch in input.scan().batch_size(batch_rows).batches().unwrap() {
                writer.write(&batch.unwrap()).unwrap();
            }
            finish(writer)
        };
        let whole = copy(10_000, 1);
        assert!(rows(open(&whole).scan()) == table.rows);
        assert_verifies(&open(&whole));
        assert!(copy(table.rng.usize(1..30), 3) == whole);
    }
}

#[test]
fn an_insertion_a_deletion_or_an_edit_changes_few_pages() {
    let mut rng = fastrand::Rng::with_seed(1);
    let numbers = Vec::from_iter((0..40_000).map(|_| rng.i64(0..i64::MAX)));
    let (before, after) = numbers.split_at(5000);
    let edits =
        [[before, &[1, 2, 3], after], [before, &[], &after[7..]], [before, &[9], &after[1..]]];
    let flat = |numbers: &[i64]| batch([("x", integers(numbers.iter().copied()))]);
    for make in [flat, lists_of] {
        let pages_of = |numbers: &[i64]| {
            pages(&write(&make(numbers), between(500, 4000).row_group_rows(25_000)))
        };
        let old: HashSet<_> = pages_of(&numbers).into_iter().collect();
        assert!(old.len() > 100);
        for edit in edits {
            let new = pages_of(&edit.concat()).into_iter().filter(|page| !old.contains(page));
            let count = new.count();
            assert!((1..old.len() / 8).contains(&count), "{count} of {}", old.len());
        }
    }
}

#[test]
fn keys_are_cut_as_the_values_that_they_stand_for() {
    let mut rng = fastrand::Rng::with_seed(2);
    let words = Vec::from_iter((0..300).map(|_| rng.u64(..).to_string()));
    let keys = Vec::from_iter((0..5000).map(|_| rng.u32(..300)));
    let flat = strings(keys.iter().map(|&key| &*words[key as usize]));
    let values = Arc::new(strings(words.iter().map(String::as_str)));
    let keyed = Data::Dictionary { keys: keys.into(), values };
    let keyed = Column::new(DataType::String, flat.len(), None, keyed).unwrap();
    let [flat, keyed] = [flat, keyed].map(|x| write(&batch([("x", x)]), between(500, 4000)));
    assert!(pages(&flat).len() > 10 && pages(&keyed) == pages(&flat));
}

#[test]
fn rows_with_no_bytes_still_end_their_pages() {
    let schema: Schema = "message m { required binary x (STRING); }".parse().unwrap();
    let mut writer = FileWriter::new(Vec::new(), &schema, between(10, 50)).unwrap();
    writer.write(&batch([("x", strings([""; 1000]))])).unwrap();
    assert_eq!(pages(&finish(writer)).len(), 10);

    let refused = FileWriter::new(Vec::new(), &schema, between(50, 10));
    assert_fails(refused, ErrorKind::Misuse, "50 to 10 bytes");
}
