//! Columns that stand in the names of folders, as `key=value`.

use std::borrow::Cow;
use std::collections::BTreeSet;

use marquetry::column::Value;
use marquetry::error::ErrorKind;
use marquetry::evolution::Target;
use marquetry::predicate::{Filter, Literal, Predicate};
use marquetry::schema::{ColumnPath, DataType, Field, Schema};
use marquetry::{Error, Result, col};
use marquetry_jobs::merge::NULL_FOLDER;

use crate::input::Input;

/// The keys of some files' folders.
pub struct Partitions(Vec<Key>);

struct Key {
    field: Field,
    /// Of all the files, whatever the filter.
    values: BTreeSet<String>,
    /// Whether a file has a column of its name. That wins, so its folders then rule no file out.
    is_stored: bool,
}

/// One folder of a file's path.
struct Folder {
    key: String,
    value: Option<String>,
}

impl Folder {
    fn literal(&self) -> Literal {
        self.value.as_ref().map_or(Value::Null.into(), Literal::from)
    }
}

/// The outermost first.
fn folders_of(input: &Input) -> Result<Vec<Folder>> {
    let mut folders: Vec<Folder> = Vec::new();
    for name in input.folders.iter().rev() {
        let bytes = name.as_encoded_bytes();
        let Some(at @ 1..) = bytes.iter().position(|&byte| byte == b'=') else { continue };
        let decode = |text| {
            percent_encoding::percent_decode(text).decode_utf8().map(Cow::into_owned).map_err(|_| {
                let message = format!("the folder {name:?} is not UTF-8 once it is decoded; --no-hive leaves it out");
                Error::new(ErrorKind::Unsupported, message).in_file(input.name())
            })
        };
        let key = decode(&bytes[..at])?;
        let value = Some(&bytes[at + 1..]).filter(|text| *text != NULL_FOLDER.as_bytes());
        let value = value.map(decode).transpose()?;
        match folders.iter().find(|inner| is_same_name(&inner.key, &key)) {
            None => folders.insert(0, Folder { key, value }),
            Some(inner) if inner.value == value => {}
            Some(_) => {
                let message =
                    format!("its folders give column {key} two values; --no-hive leaves it out");
                return Err(Error::new(ErrorKind::Unsupported, message).in_file(input.name()));
            }
        }
    }
    Ok(folders)
}

pub fn is_same_name(one: &str, other: &str) -> bool {
    one.to_lowercase() == other.to_lowercase()
}

/// The top-level column of `schema` that has the name of a key.
fn column_for<'a>(key: &str, schema: &'a Schema) -> Option<&'a Field> {
    let exact = schema.fields().positions(key).first().map(|&position| &schema.fields()[position]);
    exact.or_else(|| schema.fields().iter().find(|field| is_same_name(field.name(), key)))
}

/// Whether each of `values` is a value of the type of `field`.
fn fit(values: &BTreeSet<String>, field: &Field) -> bool {
    Schema::new([field.clone()]).is_ok_and(|schema| {
        let is_float =
            matches!(field.data_type(), DataType::Float16 | DataType::Float32 | DataType::Float64);
        let fits = |text: &String| {
            let number = |text: &str| text.parse().map(f64::to_bits).ok();
            let value = Literal::from(text).to_value(&schema.columns()[0]);
            value
                .is_ok_and(|value| !is_float || number(&value.value(0).to_string()) == number(text))
        };
        !field.data_type().is_nested() && values.iter().all(fits)
    })
}

/// The type that loses nothing of `values`. So `007` keeps its zeros, and `1.10` stays apart from `1.1`.
fn type_of(values: &BTreeSet<String>) -> DataType {
    let is_integer =
        |text: &String| text.parse::<i64>().is_ok_and(|number| number.to_string() == *text);
    let is_date = |text: &String| matches!(text.as_bytes(), [_, _, _, _, b'-', _, _, b'-', _, _]);
    let floats: Option<BTreeSet<u64>> =
        values.iter().map(|text| Some(exact_float(text)?.to_bits())).collect();
    if values.is_empty() {
        DataType::String
    } else if values.iter().all(is_integer) {
        DataType::Int64
    } else if floats.is_some_and(|floats| floats.len() == values.len()) {
        DataType::Float64
    } else if values.iter().all(is_date) && fit(values, &Field::new("", DataType::Date, true)) {
        DataType::Date
    } else {
        DataType::String
    }
}

/// The double that `text` is, if it prints with the same digits. Without a point, an `e` is more
/// likely a hex digit than an exponent.
fn exact_float(text: &str) -> Option<f64> {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let mantissa = unsigned.split(['e', 'E']).next()?;
    let is_plain = matches!(mantissa.as_bytes(), [b'0'] | [b'0', b'.', _, ..] | [b'1'..=b'9', ..])
        && (mantissa == unsigned || mantissa.contains('.'));
    let number: f64 = text.parse().ok().filter(|_| is_plain)?;
    let digits = |mantissa: &str| mantissa.replace('.', "").trim_matches('0').to_owned();
    let printed = format!("{:e}", number.abs());
    (digits(mantissa) == digits(printed.split('e').next()?)).then_some(number)
}

impl Partitions {
    pub fn of(inputs: &[Input]) -> Result<Self> {
        let mut found: Vec<(String, BTreeSet<String>)> = Vec::new();
        for input in inputs {
            for Folder { key, value } in folders_of(input)? {
                match found.iter_mut().find(|(name, _)| is_same_name(name, &key)) {
                    Some((_, values)) => values.extend(value),
                    None => found.push((key, value.into_iter().collect())),
                }
            }
        }
        let key = |(name, values): (String, _)| Key {
            field: Field::new(name, type_of(&values), true),
            values,
            is_stored: false,
        };
        Ok(Self(found.into_iter().map(key).collect()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Notes the keys that a file of this schema stores, as Polars and others do. For the files that
    /// do not, such a key takes the stored type if its values fit.
    pub fn note_stored(&mut self, schema: &Schema) {
        self.take_types_from(schema);
        for key in &mut self.0 {
            key.is_stored |= column_for(key.field.name(), schema).is_some();
        }
    }

    /// Gives each key that no file stores the type of its column in `schema`, if its values fit.
    pub fn take_types_from(&mut self, schema: &Schema) {
        for key in self.0.iter_mut().filter(|key| !key.is_stored) {
            if let Some(model) =
                column_for(key.field.name(), schema).filter(|model| fit(&key.values, model))
            {
                key.field = model.retyped(model.data_type().clone(), true);
            }
        }
    }

    /// Leaves the `chosen` keys text, if as floats they would print with other digits, as `3.10` does.
    pub fn keep_digits(&mut self, chosen: impl Fn(&str) -> bool) {
        let prints_the_same = |text: &String| {
            text.parse().is_ok_and(|number| Value::Float64(number).to_string() == *text)
        };
        for key in self.0.iter_mut().filter(|key| !key.is_stored && chosen(key.field.name())) {
            if *key.field.data_type() == DataType::Float64
                && !key.values.iter().all(prints_the_same)
            {
                key.field = Field::new(key.field.name(), DataType::String, true);
            }
        }
    }

    /// The first of the keys of `input` that its file, of this `schema`, does not store.
    pub fn first_unstored(input: &Input, schema: &Schema) -> Result<Option<String>> {
        Ok(folders_of(input)?
            .into_iter()
            .map(|folder| folder.key)
            .find(|key| column_for(key, schema).is_none()))
    }

    /// `predicate`, with each comparison of a number with a key of text, such as `month = 1` for
    /// `month=01`, made a list of the values that pass it.
    pub fn compare_as_numbers(&self, predicate: Predicate) -> Predicate {
        predicate.map_conditions(&mut |path, condition| {
            let is_named = |key: &&Key| {
                path.names().len() == 1
                    && path.names().all(|name| is_same_name(name, key.field.name()))
            };
            let key = self.0.iter().find(is_named).filter(|key| !key.is_stored);
            key.and_then(|key| key.as_list(path, &condition).ok()?).unwrap_or(condition)
        })
    }

    /// What `predicate` asks of the keys that only folders have.
    pub fn filter(&self, predicate: &Predicate) -> Result<Filter> {
        let keys = self.0.iter().filter(|key| !key.is_stored).map(|key| key.field.clone());
        Filter::partial(predicate, &Schema::new(keys)?)
    }

    /// Each key's name, and its number of values.
    pub fn keys(&self) -> impl Iterator<Item = (&str, usize)> {
        self.0.iter().map(|key| (key.field.name(), key.values.len()))
    }

    /// Whether its folders leave it possible that a row of `input` passes a [`Self::filter`].
    pub fn may_match(filter: &Filter, input: &Input) -> Result<bool> {
        let folders = folders_of(input)?;
        filter.may_match(|test| {
            let name = test.column().field().name();
            // A file outside such a folder may hold the column itself.
            let Some(folder) = folders.iter().find(|folder| is_same_name(&folder.key, name)) else {
                return Ok(true);
            };
            Ok(test.evaluate(&folder.literal().to_value(test.column())?)?.get(0))
        })
    }

    /// `stored`, and then the keys that it lacks. `None` if it lacks none.
    pub fn add_to(&self, stored: &Schema) -> Result<Option<Schema>> {
        let keys = self.0.iter().filter(|key| column_for(key.field.name(), stored).is_none());
        let keys = Vec::from_iter(keys.map(|key| key.field.clone()));
        (!keys.is_empty())
            .then(|| Schema::new(stored.fields().iter().cloned().chain(keys)))
            .transpose()
    }

    /// Reads `input` as `table`, with the values of its folders for the keys that are not `stored`.
    pub fn target(table: &Schema, input: &Input, stored: &Schema) -> Result<Target> {
        let mut target = Target::by_name(table);
        for folder in folders_of(input)? {
            if let (Some(field), None) =
                (column_for(&folder.key, table), column_for(&folder.key, stored))
            {
                target = target.constant(ColumnPath::new([field.name()]), folder.literal())?;
            }
        }
        Ok(target)
    }
}

impl Key {
    /// `None` if `condition` suits the key's own type.
    fn as_list(&self, path: &ColumnPath, condition: &Predicate) -> Result<Option<Predicate>> {
        if *self.field.data_type() != DataType::String
            || Filter::new(condition, &Schema::new([self.field.clone()])?).is_ok()
        {
            return Ok(None);
        }
        let numbers = Schema::new([self
            .field
            .retyped(DataType::Decimal { precision: 76, scale: 20 }, true)])?;
        let passing = |condition: Predicate| {
            let filter = Filter::new(&condition, &numbers)?;
            let mut passing = BTreeSet::new();
            for text in &self.values {
                let number = Literal::from(text).to_value(&numbers.columns()[0])?;
                if filter.may_match(|test| Ok(test.evaluate(&number)?.get(0)))? {
                    passing.insert(text);
                }
            }
            Ok::<_, Error>(passing)
        };
        let true_for = passing(condition.clone())?;
        let false_for = passing(!condition.clone())?;
        // A comparison with null is neither true nor false, and has to stay so under a `NOT`.
        let unknown_for =
            self.values.iter().filter(|text| !true_for.contains(text) && !false_for.contains(text));
        let unknown = col(path).is_in(unknown_for).and(col(path).eq(Value::Null));
        Ok(Some(col(path).is_in(true_for).or(unknown)))
    }
}
