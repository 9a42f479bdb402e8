//! Random tables read as randomly changed schemas, against a model.

use fastrand::Rng;
use marquetry::ParquetFile;
use marquetry::evolution::Target;
use marquetry::predicate::Literal;
use marquetry::projection::Projection;
use marquetry::scan::Order;
use marquetry::schema::{DataType, Field, Schema};
use marquetry::types::F16;
use marquetry::write::WriteOptions;
use marquetry_jobs::merge::Rewrite;

use crate::filters::random_predicate;
use crate::model::{Datum, Table, column_of, leaf_of, pick, tables};
use crate::support::*;

/// What a field of the target makes of the value of its parent in the file.
type Change = Box<dyn Fn(&Datum) -> Datum>;

type Widening = Box<dyn Fn(&[u8]) -> Vec<u8>>;

struct Evolver {
    rng: Rng,
    by_id: bool,
    last_id: i32,
    /// The path of a leaf, its value, and whether that is a constant.
    fills: Vec<(String, Literal, bool)>,
}

fn with_children(field: &Field, mut children: Vec<Field>, nullable: bool) -> Field {
    let data_type = match field.data_type() {
        DataType::Struct(_) => DataType::Struct(children.into_iter().collect()),
        DataType::List(_) => DataType::List(children.remove(0).into()),
        DataType::Map(_) => DataType::Map(children.remove(0).into()),
        leaf => leaf.clone(),
    };
    field.retyped(data_type, nullable)
}

/// A wider type, and what becomes of the bytes of a value.
fn promotion(rng: &mut Rng, from: &DataType) -> (DataType, Widening) {
    use DataType::*;
    let is_signed = !matches!(from, UInt8 | UInt16 | UInt32 | UInt64);
    let number = move |bytes: &[u8]| {
        let sign = -i128::from(is_signed && bytes[bytes.len() - 1] >= 0x80);
        bytes.iter().take(16).rev().fold(sign, |number, &byte| number << 8 | i128::from(byte))
    };
    let cents = |precision| Decimal { precision, scale: 2 };
    let (to, factor) = match *from {
        Float32 => {
            let widen = |bytes: &[u8]| f64::from(f32::from_le_bytes(bytes.try_into().unwrap()));
            return (Float64, Box::new(move |bytes| widen(bytes).to_le_bytes().into()));
        }
        Float16 => {
            let widen = |bytes: &[u8]| F16::from_bits(u16::from_le_bytes([bytes[0], bytes[1]]));
            return (Float32, Box::new(move |bytes| widen(bytes).to_f32().to_le_bytes().into()));
        }
        Int32 | UInt16 if rng.u8(..4) == 0 => {
            return (Float64, Box::new(move |bytes| (number(bytes) as f64).to_le_bytes().into()));
        }
        String => return (Binary, Box::new(<[u8]>::to_vec)),
        Int8 | UInt8 => (pick(rng, &[Int16, Int64]), 1),
        Int16 | UInt16 | Int32 | UInt32 => (Int64, 1),
        Int64 | UInt64 => (cents(22), 100),
        Decimal { precision: ..=20, .. } if rng.bool() => {
            (Decimal { precision: 30, scale: 5 }, 1000)
        }
        Decimal { precision, .. } => (cents(precision + pick(rng, &[1, 14, 26])), 1),
        _ => return (from.clone(), Box::new(<[u8]>::to_vec)),
    };
    let width = to.width().unwrap();
    let digits =
        move |number: i128| (0..width).map(move |byte| (number >> (8 * byte).min(127)) as u8);
    (to, Box::new(move |bytes| digits(number(bytes) * factor).collect()))
}

impl Evolver {
    fn new_id(&mut self) -> i32 {
        self.last_id += 1;
        self.last_id
    }

    fn numbered(&mut self, field: &Field) -> Field {
        let children = field.data_type().children().iter().map(|child| self.numbered(child));
        with_children(field, children.collect(), field.is_nullable()).with_id(self.new_id())
    }

    fn members(&mut self, fields: &[Field], parent: &str) -> (Vec<Field>, Change) {
        // By id, names change places, so that matching by name would give another field's values.
        let mut names = Vec::from_iter(fields.iter().map(|field| field.name().to_owned()));
        if self.by_id {
            self.rng.shuffle(&mut names);
        }
        let mut members: Vec<(Field, Change)> = Vec::new();
        for (position, (field, name)) in fields.iter().zip(names).enumerate() {
            match self.rng.u8(..8) {
                0 => {}
                1 if self.by_id => members.push(self.added(&name, parent, false)),
                2 => members.push(self.added(&name, parent, true)),
                _ => {
                    let (evolved, change) = self.field(field, &format!("{parent}{name}."));
                    let renamed =
                        Field::new(name, evolved.data_type().clone(), evolved.is_nullable());
                    let change = Box::new(move |parent: &Datum| change(parent.part(position)));
                    members.push((renamed.with_id(field.id().unwrap()), change));
                }
            }
        }
        if members.is_empty() || self.rng.bool() {
            members.push(self.added("new", parent, false));
        }
        self.rng.shuffle(&mut members);
        let (fields, changes): (Vec<_>, Vec<_>) = members.into_iter().unzip();
        (
            fields,
            Box::new(move |old| Datum::Struct(changes.iter().map(|change| change(old)).collect())),
        )
    }

    fn added(&mut self, name: &str, parent: &str, is_constant: bool) -> (Field, Change) {
        let data_type =
            pick(&mut self.rng, &[DataType::Int64, DataType::String, DataType::Boolean]);
        let (field, value) = match self.rng.u8(..4) {
            0 if !is_constant => (Field::new(name, data_type, true), Datum::Null),
            1 if !is_constant => {
                let inner = Field::new("inner", data_type, false).with_id(self.new_id());
                (
                    Field::new(name, DataType::Struct([inner].into_iter().collect()), true),
                    Datum::Null,
                )
            }
            _ => {
                let value = leaf_of(&data_type, self.rng.i64(..0) % 300);
                let literal = column_of(&data_type, &[&value]).value(0).into();
                self.fills.push((format!("{parent}{name}"), literal, is_constant));
                (Field::new(name, data_type, self.rng.bool()), value)
            }
        };
        (field.with_id(self.new_id()), Box::new(move |_| value.clone()))
    }

    /// The change takes the field's own value.
    fn field(&mut self, field: &Field, path: &str) -> (Field, Change) {
        let nullable = field.is_nullable() || self.rng.u8(..4) == 0;
        let each = |change: Change| -> Change {
            Box::new(move |list| Datum::List(list.parts().iter().map(&change).collect()))
        };
        let (evolved, change) = match field.data_type() {
            DataType::Struct(members) => {
                let (members, change) = self.members(members, path);
                (with_children(field, members, nullable), change)
            }
            DataType::List(item) => {
                let (item, change) = self.field(item, path);
                (with_children(field, vec![item], nullable), each(change))
            }
            DataType::Map(entry) => {
                let parts = entry.data_type().children();
                let (value, change) = self.field(&parts[1], &format!("{path}value."));
                let entry = with_children(entry, vec![parts[0].clone(), value], false);
                let of_entry = move |entry: &Datum| {
                    Datum::Struct(vec![entry.part(0).clone(), change(entry.part(1))])
                };
                (with_children(field, vec![entry], nullable), each(Box::new(of_entry)))
            }
            leaf if self.rng.bool() => {
                let (wider, change) = promotion(&mut self.rng, leaf);
                let change = move |value: &Datum| Datum::Leaf(change(value.bytes().unwrap()));
                (field.retyped(wider, nullable), Box::new(change) as Change)
            }
            leaf => (field.retyped(leaf.clone(), nullable), Box::new(Datum::clone) as Change),
        };
        (evolved, Box::new(move |old| if *old == Datum::Null { Datum::Null } else { change(old) }))
    }
}

/// Writes the table with field ids, and changes its schema and rows to those of a random target.
fn evolve(table: &mut Table) -> (ParquetFile, Target) {
    let rng = table.rng.fork();
    let mut evolver = Evolver { rng, by_id: table.rng.bool(), last_id: 0, fills: Vec::new() };
    let fields = Vec::from_iter(table.schema.fields().iter().map(|field| evolver.numbered(field)));
    table.schema = Schema::new(fields.clone()).unwrap();
    let file = open(&table.write(table.options.clone()));
    let (fields, change) = evolver.members(&fields, "");
    table.schema = Schema::new(fields).unwrap();
    table.rows = table.rows.iter().map(change).collect();
    let mut target =
        if evolver.by_id { Target::by_id(&table.schema) } else { Target::by_name(&table.schema) };
    for (path, value, is_constant) in evolver.fills {
        let filled = if is_constant {
            target.constant(path, value)
        } else {
            target.default_value(path, value)
        };
        target = filled.unwrap();
    }
    (file, target)
}

#[test]
fn an_evolved_filtered_scan_equals_the_model() {
    let mut pruned = 0;
    let mut matched = 0;
    for mut table in tables(150) {
        let (file, target) = evolve(&mut table);
        let mut rng = table.rng.clone();
        let all = file.scan().read_as(target.clone());
        assert_eq!(all.clone().reader().unwrap().fields(), table.schema.fields());
        assert!(rows(all.clone()) == table.rows, "{}", table.schema);
        for _ in 0..6 {
            let (predicate, truth) = random_predicate(&mut rng, &table, 2);
            let order = pick(&mut rng, &[Order::Forward, Order::Forward, Order::Reverse]);
            let kept = rng.usize(..table.schema.fields().len());
            let scan = all.clone().filter(predicate.clone()).order(order);
            let scan = scan.layout(pick(&mut rng, &LAYOUTS)).batch_size(rng.usize(1..300));
            let scan = scan.columns([table.schema.fields()[kept].name()]);
            let passing = table.rows.iter().filter(|row| truth(row) == Some(true));
            let mut expected =
                Vec::from_iter(passing.map(|row| Datum::Struct(vec![row.part(kept).clone()])));
            if order == Order::Reverse {
                expected.reverse();
            }
            assert!(rows(scan.clone()) == expected, "{predicate:?} on {}", table.schema);
            pruned += table.rows.len() as u64
                - scan.reader().unwrap().plan().unwrap().access_plan().count();
            matched += expected.len();
        }
    }
    assert!(pruned > 10_000 && matched > 10_000, "{pruned} pruned, {matched} matched");
}

#[test]
fn picks_closures_leaves_and_rewrites_see_the_target() {
    for mut table in tables(60).filter(|table| !table.rows.is_empty()) {
        let (file, target) = evolve(&mut table);
        let scan = file.scan().read_as(target).layout(pick(&mut table.rng, &LAYOUTS));
        let picks = Vec::from_iter((0..20).map(|_| table.rng.usize(..table.rows.len())));
        let taken = scan.clone().take(picks.iter().map(|&row| row as u64));
        assert!(rows(taken) == Vec::from_iter(picks.iter().map(|&row| table.rows[row].clone())));

        let keeps = |datum: &Datum| format!("{datum:?}").len() % 3 > 0;
        let first = Projection::new().path(table.schema.fields()[0].name());
        let filtered = scan.clone().filter_with(first, move |batch| {
            Ok(Datum::rows(batch).iter().map(|row| keeps(row.part(0))).collect())
        });
        let expected = Vec::from_iter(table.rows.iter().filter(|row| keeps(row.part(0))).cloned());
        assert!(rows(filtered.clone()) == expected);
        let job = Rewrite::new(vec![filtered]).unwrap().keep_row_groups(table.rng.bool());
        let output = output_of!(job, WriteOptions::default()).unwrap();
        assert!(*output.schema() == table.schema && rows(output.scan()) == expected);

        // One leaf of the target equals that leaf of a file that was written with its schema.
        let leaf = Projection::new().leaf(table.rng.usize(..table.schema.columns().len()));
        let plain = open(&table.write(WriteOptions::default()));
        assert!(rows(scan.projection(leaf.clone())) == rows(plain.scan().projection(leaf)));
    }
}
