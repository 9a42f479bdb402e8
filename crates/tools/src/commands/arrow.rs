//! Rows as an Arrow IPC stream, which has one schema for all files.

use std::io::{IsTerminal, Write};
use std::sync::Arc;

use arrow_ipc::writer::StreamWriter;
use arrow_schema::{ArrowError, DataType, FieldRef, Fields, Schema, TimeUnit};
use marquetry::metadata::KeyValue;
use marquetry::scan::{Reader, Scan};
use marquetry::write::WriteOptions;
use marquetry_arrow::v60::ReadOptions;
use marquetry_jobs::merge::Rewrite;

use super::query::Interleaving;
use crate::arguments::{Reading, Unit};
use crate::failure::{Failure, Outcome};
use crate::output::note;

pub struct Stream {
    options: ReadOptions,
    /// A schema that the rows of all files so far fit.
    schema: Option<Schema>,
    /// For each column, whether a file so far has it, and so has said what type it is.
    is_stored: Vec<bool>,
    /// The scans of the files that have a key about their rows.
    described: Vec<Scan>,
}

/// The footer keys that say something of a file's rows as a whole.
const KEYS_OF_ROWS: [&str; 2] = ["geo", "pandas"];

impl Stream {
    pub fn new(reading: &Reading) -> Outcome<Self> {
        if std::io::stdout().is_terminal() {
            return Err(Failure::usage("an Arrow stream is binary: send it to a file or a pipe"));
        }
        let mut options = ReadOptions::default().use_stored_schema(!reading.ignore_arrow_schema);
        if let Some(unit) = reading.int96_unit {
            options = options.int96_unit(match unit {
                Unit::S => TimeUnit::Second,
                Unit::Ms => TimeUnit::Millisecond,
                Unit::Us => TimeUnit::Microsecond,
                Unit::Ns => TimeUnit::Nanosecond,
            });
        }
        Ok(Self { options, schema: None, is_stored: Vec::new(), described: Vec::new() })
    }

    /// Loosens the schema until the rows of `scan` fit it too. They mean the same as the others.
    pub fn make_room_for(&mut self, scan: &Scan) -> Outcome {
        let (_, converter) = self.options.prepare(scan.clone())?;
        let new = converter.schema();
        let held = self.schema.get_or_insert_with(|| Schema::clone(new));
        let reader = scan.clone().reader()?;
        self.is_stored.resize(new.fields().len(), false);
        let mut fields = Vec::new();
        for (position, field) in reader.fields().iter().enumerate() {
            let held = &held.fields[position];
            let new = &new.fields()[position];
            let is_stored = is_stored(field, &reader);
            fields.push(match (self.is_stored[position], is_stored) {
                (false, true) => new.clone(),
                (true, false) => held.clone(),
                _ => common_field(held, new),
            });
            self.is_stored[position] |= is_stored;
        }
        held.fields = fields.into();
        let is_shared = |(key, value): (&String, &String)| new.metadata().get(key) == Some(value);
        let (kept, dropped): (Vec<_>, Vec<_>) =
            held.metadata().iter().partition(|&entry| is_shared(entry));
        if KEYS_OF_ROWS.iter().any(|&key| new.metadata().contains_key(key)) {
            self.described.push(scan.clone());
        }
        for (key, _) in dropped.into_iter().filter(|(key, _)| !KEYS_OF_ROWS.contains(&key.as_str()))
        {
            note(&format!("the footer key {key} is dropped, since the inputs differ in it"));
        }
        held.metadata = kept.into_iter().map(|(key, value)| (key.clone(), value.clone())).collect();
        Ok(())
    }

    pub fn write(
        self,
        mut scans: impl Iterator<Item = marquetry::Result<Scan>> + Send + 'static,
        interleaving: Interleaving,
        out: &mut impl Write,
    ) -> Outcome {
        let Self { options, schema, described, .. } = self;
        let Some(first) = scans.next().transpose()? else { return Ok(()) };
        let Some(mut schema) = schema else { return Ok(()) };
        if !described.is_empty() {
            follow_rows(&mut schema, described)?;
        }
        let (first, mut converter) = options.prepare(first)?;
        if **converter.schema() != schema {
            converter = options.clone().schema(schema.into()).prepare(first.clone())?.1;
        }
        let others = scans.map(move |scan| Ok(options.prepare(scan?)?.0));
        let failed = |error| match error {
            ArrowError::IoError(_, error) => Failure::from(error),
            other => Failure::file(other),
        };
        let mut stream = StreamWriter::try_new(out, converter.schema()).map_err(failed)?;
        let (_, batches) = interleaving.batches([Ok(first)].into_iter().chain(others))?;
        for batch in batches {
            for converted in converter.convert(&batch?)? {
                stream.write(&converted).map_err(failed)?;
            }
        }
        stream.finish().map_err(failed)
    }
}

/// Makes the [`KEYS_OF_ROWS`] true of the rows of `scans`, as a rewrite would.
fn follow_rows(schema: &mut Schema, scans: Vec<Scan>) -> Outcome {
    let footers = scans.iter().flat_map(|scan| scan.file().metadata().key_values());
    let others = footers
        .map(KeyValue::key)
        .filter(|key| KEYS_OF_ROWS.iter().all(|own| own.as_bytes() != *key));
    let options =
        others.fold(WriteOptions::default().allow_decryption(true), WriteOptions::remove_key_value);
    let job = Rewrite::new(scans).map_err(Failure::of_file)?;
    if job.schema().fields().len() > schema.fields.len() {
        return Err(Failure::file(
            "the pandas index is a range that would count other rows: rewrite makes it a column",
        ));
    }
    let options = job.options(options).map_err(Failure::of_file)?;
    for key in KEYS_OF_ROWS {
        schema.metadata.remove(key);
        let entry =
            options.declared_key_values().iter().find(|entry| entry.key() == key.as_bytes());
        if let Some(value) = entry.and_then(KeyValue::value) {
            schema.metadata.insert(key.to_owned(), String::from_utf8_lossy(value).into_owned());
        }
    }
    Ok(())
}

/// Whether any part of `field` comes from the file.
fn is_stored(field: &marquetry::schema::Field, reader: &Reader) -> bool {
    match field.data_type().children() {
        [] => reader.source(field).is_some(),
        children => children.iter().any(|child| is_stored(child, reader)),
    }
}

fn common_fields(held: &Fields, new: &Fields) -> Fields {
    held.iter().zip(new).map(|(held, new)| common_field(held, new)).collect()
}

fn common_field(held: &FieldRef, new: &FieldRef) -> FieldRef {
    use DataType::*;
    let data_type = match (held.data_type(), new.data_type()) {
        (Struct(held), Struct(new)) => Struct(common_fields(held, new)),
        (Map(held, is_sorted), Map(new, also)) => Map(common_field(held, new), *is_sorted && *also),
        (FixedSizeList(held, len), FixedSizeList(new, other)) if len == other => {
            FixedSizeList(common_field(held, new), *len)
        }
        (LargeList(held), other) if let Some(new) = item(other) => {
            LargeList(common_field(held, new))
        }
        (one, other)
            if one != other
                && let Some((held, new)) = item(one).zip(item(other)) =>
        {
            List(common_field(held, new))
        }
        // INT96 takes its unit from each writer, and the finer one loses nothing.
        (Timestamp(held, zone), Timestamp(new, _)) => Timestamp(*held.max(new), zone.clone()),
        (Interval(held), Interval(new)) if held != new => {
            Interval(arrow_schema::IntervalUnit::MonthDayNano)
        }
        (Dictionary(_, values), other) if !matches!(other, Dictionary(..)) => {
            DataType::clone(values)
        }
        (held, _) => held.clone(),
    };
    let is_ordered = held.dict_is_ordered() == Some(true) && new.dict_is_ordered() == Some(true);
    let field = held.as_ref().clone().with_data_type(data_type).with_dict_is_ordered(is_ordered);
    Arc::new(field.with_nullable(held.is_nullable() || new.is_nullable()))
}

fn item(list: &DataType) -> Option<&FieldRef> {
    use DataType::*;
    match list {
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => Some(item),
        FixedSizeList(item, _) => Some(item),
        _ => None,
    }
}
