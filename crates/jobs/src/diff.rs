//! Compares two tables by their columns and rows, however they are stored.
//!
//! ```
//! use marquetry::{Batch, Column};
//! use marquetry_jobs::diff::{Difference, Differences};
//!
//! let table = |price| Batch::from_columns([("price", Column::from(vec![f64::NAN, price]))]);
//! let fields = table(0.0)?.fields().clone();
//! let mut differences = Differences::new(&fields, [table(1.5)], &fields, [table(2.5)]);
//! assert!(matches!(differences.next().unwrap()?, Difference::Value { row: 1, .. }));
//! assert!(differences.next().is_none());
//! # Ok::<(), marquetry::Error>(())
//! ```

use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::mem::discriminant;
use std::ops::Range;

use marquetry::column::{Batch, Column, Value};
use marquetry::error::Result;
use marquetry::schema::{DataType, Field, Fields};

/// One way in which the left table differs from the right.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Difference {
    /// A column that one table lacks, or whose types differ. Its values are not compared.
    Column {
        /// The column's name.
        name: String,
        /// Its type on the left and on the right, if it is there.
        types: [Option<DataType>; 2],
    },
    /// A row's values in one column.
    Value {
        /// The row, counted from 0.
        row: u64,
        /// The column's name.
        name: String,
        /// The left and the right value, each as a column of one slot.
        values: Box<[Column; 2]>,
    },
    /// The number of rows on the left and on the right.
    RowCounts([u64; 2]),
}

/// Yields the differences in columns, then those in values row by row, and last any in the number of
/// rows. It holds one batch of each table, and ends after the first error.
///
/// Rows match by position, and columns and the fields of structs by name. Whether a field may be
/// null does not count. Null equals null and NaN equals NaN, but 0.0 differs from -0.0.
pub struct Differences<'a> {
    sides: [Side<'a>; 2],
    /// The columns whose values are compared: each one's name, and its position on either side.
    pairs: Vec<(String, [usize; 2])>,
    found: VecDeque<Difference>,
    /// The rows at hand, by their numbers, that are still to be compared.
    rows: Range<u64>,
    /// The columns whose bits differ in the rows at hand, with their names.
    unequal: Vec<(String, [Column; 2])>,
    has_ended: bool,
}

struct Side<'a> {
    batches: Box<dyn Iterator<Item = Result<Batch>> + 'a>,
    /// The rows of the last batch that have not been compared.
    rest: Option<Batch>,
    rows_taken: u64,
}

impl<'a> Side<'a> {
    fn new(batches: impl IntoIterator<Item = Result<Batch>, IntoIter: 'a>) -> Self {
        Self { batches: Box::new(batches.into_iter().fuse()), rest: None, rows_taken: 0 }
    }

    /// The number of rows at hand, which is 0 only at the end.
    fn fill(&mut self) -> Result<usize> {
        while self.rest.as_ref().is_none_or(Batch::is_empty) {
            let Some(batch) = self.batches.next() else { return Ok(0) };
            self.rest = Some(batch?);
        }
        Ok(self.rest.as_ref().map_or(0, Batch::len))
    }

    fn take(&mut self, rows: usize) -> Result<Vec<Column>> {
        let Some(batch) = self.rest.take() else { return Ok(Vec::new()) };
        self.rest = Some(batch.slice(rows..batch.len())?);
        self.rows_taken += rows as u64;
        Ok(batch.slice(0..rows)?.into_columns())
    }

    fn count(&mut self) -> Result<u64> {
        let so_far = self.rows_taken + self.rest.as_ref().map_or(0, Batch::len) as u64;
        self.batches.try_fold(so_far, |rows, batch| Ok(rows + batch?.len() as u64))
    }
}

impl<'a> Differences<'a> {
    /// Compares the batches of two tables. Each table's batches have its fields, in that order.
    pub fn new(
        left_fields: &Fields,
        left: impl IntoIterator<Item = Result<Batch>, IntoIter: 'a>,
        right_fields: &Fields,
        right: impl IntoIterator<Item = Result<Batch>, IntoIter: 'a>,
    ) -> Self {
        let mut pairs = Vec::new();
        let mut found = VecDeque::new();
        for positions in by_name(left_fields, right_fields) {
            let fields =
                [positions[0].map(|at| &left_fields[at]), positions[1].map(|at| &right_fields[at])];
            let name = fields.iter().flatten().next().map_or("", |field| field.name()).to_owned();
            match (positions, fields.map(|field| field.map(Field::data_type))) {
                ([Some(left), Some(right)], [Some(one), Some(other)])
                    if is_same_type(one, other) =>
                {
                    pairs.push((name, [left, right]));
                }
                (_, types) => {
                    found.push_back(Difference::Column {
                        name,
                        types: types.map(Option::<&_>::cloned),
                    });
                }
            }
        }
        let sides = [Side::new(left), Side::new(right)];
        Self { sides, pairs, found, rows: 0..0, unequal: Vec::new(), has_ended: false }
    }

    fn compare_row(&mut self, row: u64) -> Result<()> {
        for (name, [left, right]) in &self.unequal {
            let slot = left.len() - (self.rows.end - row) as usize;
            let values = [left.slice(slot..slot + 1)?, right.slice(slot..slot + 1)?];
            if values[0] != values[1] && !is_same_value(values[0].value(0), values[1].value(0)) {
                self.found.push_back(Difference::Value {
                    row,
                    name: name.clone(),
                    values: values.into(),
                });
            }
        }
        Ok(())
    }

    /// Takes as many rows as both sides have at hand.
    fn take_rows(&mut self) -> Result<()> {
        let [left, right] = &mut self.sides;
        let rows = left.fill()?.min(right.fill()?);
        if rows == 0 {
            let counts = [left.count()?, right.count()?];
            self.found.extend((counts[0] != counts[1]).then_some(Difference::RowCounts(counts)));
            self.has_ended = true;
            return Ok(());
        }
        self.rows = left.rows_taken..left.rows_taken + rows as u64;
        let columns = [left.take(rows)?, right.take(rows)?];
        self.unequal.clear();
        for (name, positions) in &self.pairs {
            let left = &columns[0][positions[0]];
            let right = columns[1][positions[1]].clip(left.data_type())?;
            if *left != right {
                self.unequal.push((name.clone(), [left.clone(), right]));
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Differences<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Differences").field("rows", &self.rows).finish_non_exhaustive()
    }
}

impl Iterator for Differences<'_> {
    type Item = Result<Difference>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.found.is_empty() && !self.has_ended {
            let step = match self.rows.next().filter(|_| !self.unequal.is_empty()) {
                Some(row) => self.compare_row(row),
                None => self.take_rows(),
            };
            if let Err(error) = step {
                self.has_ended = true;
                return Some(Err(error));
            }
        }
        self.found.pop_front().map(Ok)
    }
}

/// The positions of each name on the left and on the right. Fields that share a name match in turn.
fn by_name(left: &Fields, right: &Fields) -> Vec<[Option<usize>; 2]> {
    let mut seen = HashMap::<&str, usize>::new();
    let mut is_matched = vec![false; right.len()];
    let mut pairs = Vec::new();
    for (position, field) in left.iter().enumerate() {
        let nth = seen.entry(field.name()).or_default();
        let other = right.positions(field.name()).get(*nth).copied();
        *nth += 1;
        other.into_iter().for_each(|other| is_matched[other] = true);
        pairs.push([Some(position), other]);
    }
    pairs.extend(
        (0..right.len()).filter(|&other| !is_matched[other]).map(|other| [None, Some(other)]),
    );
    pairs
}

fn is_same_type(left: &DataType, right: &DataType) -> bool {
    let are_same = |one: &Field, other: &Field| is_same_type(one.data_type(), other.data_type());
    match (left, right) {
        (DataType::Struct(left), DataType::Struct(right)) => {
            by_name(left, right).into_iter().all(|[one, other]| {
                one.zip(other).is_some_and(|(one, other)| are_same(&left[one], &right[other]))
            })
        }
        (DataType::List(left), DataType::List(right)) => are_same(left, right),
        (DataType::Map(left), DataType::Map(right)) => {
            let mut parts = left.data_type().children().iter().zip(right.data_type().children());
            parts.all(|(one, other)| are_same(one, other))
        }
        _ => left == right,
    }
}

/// For values of one type. A leaf's text loses nothing but the bits of a NaN.
fn is_same_value(left: Value<'_>, right: Value<'_>) -> bool {
    match (left, right) {
        (Value::List(left), Value::List(right)) | (Value::Map(left), Value::Map(right)) => {
            left.len() == right.len()
                && left.zip(right).all(|(one, other)| is_same_value(one, other))
        }
        (Value::Struct(left), Value::Struct(right)) => {
            left.iter().zip(right.iter()).all(|((_, one), (_, other))| is_same_value(one, other))
        }
        (left, right) => {
            discriminant(&left) == discriminant(&right) && left.to_string() == right.to_string()
        }
    }
}
