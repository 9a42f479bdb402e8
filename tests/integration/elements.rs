//! Filters on the elements of lists and maps, against a plain evaluation of the model.

use std::cmp::Ordering;

use fastrand::Rng;
use marquetry::Column;
use marquetry::error::ErrorKind;
use marquetry::predicate::{ColumnRef, Literal, Predicate, col};
use marquetry::schema::{DataType, Field};
use marquetry::types::Bytes;
use marquetry::write::WriteOptions;

use crate::filters::compare;
use crate::model::{Datum, column_of, leaf_of, pick, tables};
use crate::support::*;

#[derive(Debug)]
enum Step {
    Member(usize),
    Any,
    Key(Datum),
}

/// The values that `steps` lead to from `datum`.
fn reached<'a>(datum: &'a Datum, steps: &[Step]) -> Vec<&'a Datum> {
    let Some((step, rest)) = steps.split_first() else { return vec![datum] };
    match step {
        Step::Member(index) => reached(datum.part(*index), rest),
        Step::Any => datum.parts().iter().flat_map(|item| reached(item, rest)).collect(),
        Step::Key(key) => {
            let entry = datum.parts().iter().rfind(|entry| entry.part(0) == key);
            reached(entry.map_or(&Datum::Null, |entry| entry.part(1)), rest)
        }
    }
}

fn literal(data_type: &DataType, datum: &Datum) -> Literal {
    column_of(data_type, &[datum]).value(0).into()
}

/// A random way down from the top level.
fn random_route(
    rng: &mut Rng,
    fields: &[Field],
    rows: &[Datum],
) -> (ColumnRef, Vec<Step>, DataType) {
    let top = rng.usize(..fields.len());
    let (mut steps, mut data_type) = (vec![Step::Member(top)], fields[top].data_type());
    let (mut path, mut keyed) = (fields[top].name().to_owned(), None::<ColumnRef>);
    loop {
        let members = match data_type {
            DataType::List(item) => {
                steps.push(Step::Any);
                data_type = item.data_type();
                continue;
            }
            _ if !data_type.is_nested() || rng.u8(..8) == 0 => break,
            DataType::Map(entry) if rng.bool() => {
                let maps = rows.iter().flat_map(|row| reached(row, &steps));
                let mut keys = Vec::from_iter(maps.flat_map(Datum::parts).map(|one| one.part(0)));
                let absent = leaf_of(&DataType::String, 12345);
                keys.push(&absent);
                let key = pick(rng, &keys).clone();
                let map = keyed.unwrap_or_else(|| col(path.as_str()));
                keyed = Some(map.key(literal(&DataType::String, &key)));
                steps.push(Step::Key(key));
                data_type = entry.data_type().children()[1].data_type();
                continue;
            }
            DataType::Map(entry) => {
                steps.push(Step::Any);
                entry.data_type().children()
            }
            _ => data_type.children(),
        };
        let member = rng.usize(..members.len());
        steps.push(Step::Member(member));
        data_type = members[member].data_type();
        path = format!("{path}.{}", members[member].name());
        keyed = keyed.map(|column| column.member(members[member].name()));
    }
    (keyed.unwrap_or_else(|| col(path)), steps, data_type.clone())
}

type Truth = Box<dyn Fn(&Datum) -> Option<bool>>;

fn random_test(
    rng: &mut Rng,
    column: ColumnRef,
    data_type: DataType,
    values: &[&Datum],
) -> (Predicate, Truth) {
    let values = Vec::from_iter(values.iter().filter(|value| value.bytes().is_some()));
    if values.is_empty() || rng.u8(..5) == 0 {
        return match rng.bool() {
            true => (column.is_null(), Box::new(|value| Some(*value == Datum::Null))),
            false => (column.is_not_null(), Box::new(|value| Some(*value != Datum::Null))),
        };
    }
    let [a, b] = [(); 2].map(|()| (*pick(rng, &values)).clone());
    let [x, y] = [&a, &b].map(|constant| literal(&data_type, constant));
    let (predicate, holds): (_, fn(Ordering, Ordering) -> bool) = match rng.u8(..6) {
        0 => (column.ne(x), |a, _| a.is_ne()),
        1 => (column.lt(x), |a, _| a.is_lt()),
        2 => (column.between(x, y), |a, b| a.is_ge() && b.is_le()),
        3 => (column.is_in([x, y]), |a, b| a.is_eq() || b.is_eq()),
        _ => (column.eq(x), |a, _| a.is_eq()),
    };
    let truth = move |value: &Datum| {
        let order = |constant: &Datum| Some(compare(&data_type, value.bytes()?, constant.bytes()?));
        Some(holds(order(&a)?, order(&b)?))
    };
    (predicate, Box::new(truth))
}

#[test]
fn element_filters_agree_with_the_model_at_every_depth() {
    let mut depths = [0; 4];
    for mut table in tables(150) {
        let file = open(&table.bytes);
        for _ in 0..12 {
            let (rng, all) = (&mut table.rng, &table.rows);
            let (column, steps, data_type) = random_route(rng, table.schema.fields(), all);
            let depth = steps.iter().filter(|step| !matches!(step, Step::Member(_))).count();
            if depth == 0 {
                continue;
            }
            let first_list = steps.iter().position(|step| matches!(step, Step::Any));
            let column = if first_list.is_some() { column.any() } else { column };
            let values = Vec::from_iter(all.iter().flat_map(|row| reached(row, &steps)));
            let (predicate, truth) = random_test(rng, column, data_type, &values);
            let result = |row: &Datum| match first_list {
                None => truth(reached(row, &steps)[0]),
                Some(list) if *reached(row, &steps[..list])[0] == Datum::Null => None,
                Some(_) => Some(reached(row, &steps).iter().any(|one| truth(one) == Some(true))),
            };
            for (predicate, wanted) in [(predicate.clone(), true), (!predicate, false)] {
                let expected = all.iter().filter(|row| result(row) == Some(wanted));
                let expected = Vec::from_iter(expected.cloned());
                let found = rows(file.scan().filter(predicate.clone()));
                assert!(found == expected, "{predicate:?} on {}", table.schema);
                depths[depth] += usize::from(!expected.is_empty());
            }
        }
    }
    assert!(depths[1..].iter().all(|&count| count > 0), "{depths:?}");
}

/// 4,000 rows in 4 row groups. Row `n` has the codes `n * 7919 % 4000 * 2` and 9,000, and the tags
/// `env`, which is `live` in row 2,500 alone, and `team`.
fn logs() -> Bytes {
    let number = |number| leaf_of(&DataType::Int64, number);
    let text = |text: &str| Datum::Leaf(text.into());
    let tag = |key, value| Datum::Struct(vec![text(key), text(value)]);
    let column = |data_type, row: &dyn Fn(i64) -> Vec<Datum>| {
        let rows = Vec::from_iter((0..4000).map(|n| Datum::List(row(n))));
        column_of(&data_type, &Vec::from_iter(&rows))
    };
    let list = DataType::List(Field::new("element", DataType::Int64, true).into());
    let codes = column(list, &|n| vec![number(n * 7919 % 4000 * 2), number(9000)]);
    let tags = column(DataType::map(DataType::String, DataType::String, true), &|n| {
        vec![tag("env", if n == 2500 { "live" } else { "test" }), tag("team", "web")]
    });
    let options = WriteOptions::default()
        .row_group_rows(1000)
        .all_columns(|column| column.page_rows(100).bloom_filter(0.0001));
    write(&batch([("id", integers(0..4000)), ("codes", codes), ("tags", tags)]), options)
}

#[test]
fn element_filters_prune() {
    let bytes = logs();
    let unpruned = |text: &str| ids(open(&bytes).scan().prune_by(text.parse().unwrap()));
    // The page index leaves the page, and the row before it in case the page starts inside a row.
    assert_eq!(unpruned("tags['env'] = 'live'"), Vec::from_iter(2499..2600));
    assert_eq!(unpruned("tags['owner'] = 'web'"), [0; 0]);
    assert_eq!(unpruned("ANY(codes) > 9000"), [0; 0]);
    // Only the bloom filters or the dictionaries know that no code is odd.
    assert_eq!(unpruned("ANY(codes) = 4001"), [0; 0]);
}

#[test]
fn a_page_of_a_list_that_is_wrongly_marked_as_all_null_is_read() {
    let items = Column::from_options([Some(1i64), Some(9), Some(5), None, None, Some(5)]).unwrap();
    let codes = Column::from_lists(vec![0, 1, 2, 5, 6], items, None).unwrap();
    let options = WriteOptions::default().all_columns(|column| column.page_rows(2));
    let bytes = write(&batch([("codes", codes), ("id", integers(0..4))]), options);
    for has_histograms in [true, false] {
        let marked = tamper(&bytes, |footer, body| {
            change_column_index(footer, body, 0, |index| {
                index.null_pages[1] = true;
                index.definition_level_histograms.take_if(|_| !has_histograms);
            });
        });
        assert_eq!(ids(open(&marked).scan().filter(col("codes").any().eq(5))), [2, 3]);
    }
}

#[test]
fn element_filters_in_text() {
    let file = open(&logs());
    let scan = |text: &str| file.scan().filter(text.parse().unwrap());
    for text in [
        "tags['env'] = 'live'",
        "any( tags.value ) LIKE 'li%'",
        "NOT ANY(tags.value) = 'test'",
        "ANY(codes) IN (3000, 1) AND tags['owner'] IS NULL",
    ] {
        assert_eq!(ids(scan(text)), [2500], "{text}");
    }
    for (text, words) in [
        ("codes = 1", "only IS NULL"),
        ("ANY(id) = 1", "not a list"),
        ("ANY(tags) = 'a'", "ANY(tags.key)"),
        ("id['a'] = 1", "not a map"),
    ] {
        assert_fails(try_rows(scan(text)), ErrorKind::Misuse, words);
    }
}
