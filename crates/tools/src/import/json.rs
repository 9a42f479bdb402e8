//! JSON lines as one table.

use std::io::{BufRead, BufReader, Read};

use marquetry::column::Data;
use marquetry::schema::{DataType, Field, Schema};
use marquetry::{Batch, Column};

use super::json_shape::{Item, Shape, Walk};
use super::rows::{Rows, Stated};
use super::source::{LONGEST_ROW, Line, NOT_TEXT, Origins, Source, checked};
use crate::arguments::Foreign;
use crate::failure::{Failure, Outcome};
use crate::output::{note, spinner};
use crate::stage::{Stage, Staging};

const BATCH_BYTES: usize = 4 << 20;
/// A batch of typed rows has about this many slots, since a row has one for each key of any row.
const BATCH_SLOTS: usize = 1 << 20;

pub fn read(
    sources: impl Iterator<Item = Outcome<Source>>,
    foreign: &Foreign,
    stated: &Stated,
    staging: Staging,
) -> Outcome<Rows> {
    let staged = Schema::new([
        Field::new("text", DataType::String, false),
        Field::new("line", DataType::UInt64, false),
    ])?;
    let mut stage = Stage::new(&staged, staging, |options| options)?;
    let mut origins = Origins::default();
    let mut shape = Shape::default();
    let progress = spinner();
    for source in sources {
        let source = source?;
        let origin = origins.add(&source.name);
        let text = source.into_text(foreign.encoding)?;
        let mut file = Lines {
            reader: BufReader::new(text.reader),
            is_transcoded: text.is_transcoded,
            line: origin,
        };
        let mut next = file.next_batch(&origins)?;
        while let Some((texts, lines)) = next {
            progress.inc(lines.len() as u64);
            let batch =
                Batch::new(staged.fields().clone(), vec![texts.clone(), lines.clone().into()])?;
            let (added, following) = rayon::join(
                || shape.add(&objects(&texts, &lines, &origins)?, Walk::new(&origins)),
                || stage.write(&batch).map(|()| file.next_batch(&origins)),
            );
            added?;
            next = following??;
        }
    }

    let schema_of = |shape: &Shape| match shape.field("").data_type() {
        DataType::Struct(fields) => Ok(Schema::new(fields.to_vec())?),
        _ => Err(Failure::file(format_args!("{}: no line has a key", origins.name_of(0)))),
    };
    let inferred = schema_of(&shape)?;
    for (path, data_type) in stated {
        let field = inferred
            .field(path)
            .map_err(|error| Failure::usage(format_args!("--schema: {error}")))?;
        shape.state(inferred.fields(), field, data_type);
    }
    let schema = schema_of(&shape)?;
    for leaf in schema.columns().iter().filter(|leaf| Shape::is_json(leaf.field())) {
        note(&format!("column {} has no one type, so it stays JSON text", leaf.path()));
    }
    let rows = (BATCH_SLOTS / schema.columns().len()).clamp(16, 16 << 10);
    // So has each element of a list, which may be only a few bytes long.
    let in_lists = schema.columns().iter().filter(|leaf| leaf.max_repetition_level() > 0).count();
    let bytes = BATCH_BYTES.min(16 * BATCH_SLOTS / in_lists.max(1));
    let scan = stage.into_scan("the text")?.batch_size(rows).batch_bytes(bytes);
    let table = DataType::Struct(schema.fields().clone());
    Rows::new(schema, scan, move |texts, lines| {
        let items = objects(&texts[0], lines, &origins)?;
        match shape.build(&items, items.len(), &table, Walk::new(&origins))?.into_parts() {
            (_, Data::Struct(columns)) => Ok(columns),
            _ => Ok(Vec::new()),
        }
    })
}

fn objects<'a>(
    texts: &'a Column,
    lines: &[Line],
    origins: &Origins,
) -> marquetry::Result<Vec<Item<'a>>> {
    let item = |(slot, text): (usize, &'a str)| match text.trim_ascii_start().starts_with('{') {
        true => Ok(Item { slot, line: lines[slot], text }),
        false => {
            Err(origins.error(lines[slot], ": it is not a JSON object; each line has to be one"))
        }
    };
    texts.iter::<&str>()?.flatten().enumerate().map(item).collect()
}

struct Lines {
    reader: BufReader<Box<dyn Read + Send>>,
    is_transcoded: bool,
    /// The last line that was read.
    line: Line,
}

impl Lines {
    /// The next lines that are not blank, and where each is from.
    fn next_batch(&mut self, origins: &Origins) -> marquetry::Result<Option<(Column, Vec<Line>)>> {
        let mut bytes = Vec::new();
        let mut offsets = vec![0];
        let mut lines = Vec::new();
        while bytes.len() < BATCH_BYTES {
            self.line += 1;
            let failed =
                |cause: &dyn std::fmt::Display| origins.error(self.line, format_args!(": {cause}"));
            let start = bytes.len();
            let read = self.reader.by_ref().take(LONGEST_ROW as u64).read_until(b'\n', &mut bytes);
            match read.map_err(|error| failed(&error))? {
                0 => break,
                LONGEST_ROW => return Err(failed(&"it has over 64 MiB")),
                _ => {}
            }
            let text =
                checked(&bytes[start..], self.is_transcoded).ok_or_else(|| failed(&NOT_TEXT))?;
            let kept = text.trim_end().len();
            bytes.truncate(start + kept);
            if kept > 0 {
                offsets.push(bytes.len() as i32);
                lines.push(self.line);
            }
        }
        let data = Data::Offsets { offsets: offsets.into(), bytes: bytes.into() };
        let texts = Column::new(DataType::String, lines.len(), None, data)?;
        Ok((!lines.is_empty()).then_some((texts, lines)))
    }
}
