//! CSV files as one table: the names and the types of their columns.

use std::collections::HashSet;

use marquetry::schema::{ColumnPath, DataType, Field, Schema};
use marquetry::{Batch, Column};
use rayon::prelude::*;

use super::delimited::Delimited;
use super::guess::{Guess, Notation};
use super::rows::{Rows, Stated, convert_lines};
use super::source::{Origins, Source};
use crate::arguments::Foreign;
use crate::failure::{Failure, Outcome};
use crate::output::spinner;
use crate::stage::{Stage, Staging};

/// What the first column is called if it has no name.
const UNNAMED: &str = "column_1";

/// The columns of all files so far.
struct Table {
    names: Vec<String>,
    delimiter: u8,
    guesses: Vec<Guess>,
    /// A column of text for each name, and then the rows' lines.
    staged: Schema,
    stage: Stage,
}

pub fn read(
    sources: impl Iterator<Item = Outcome<Source>>,
    foreign: &Foreign,
    stated: &Stated,
    staging: Staging,
) -> Outcome<Rows> {
    let mut origins = Origins::default();
    let mut table: Option<Table> = None;
    let progress = spinner();
    for source in sources {
        let source = source?;
        let origin = origins.add(&source.name);
        let mut file = Delimited::open(source, foreign)?;
        let table = match &mut table {
            Some(table) if (&table.names, table.delimiter) != (&file.names, file.delimiter) => {
                return Err(file.failure(
                    file.first_line,
                    "the header or its delimiter is not that of the first file",
                ));
            }
            Some(table) => table,
            vacant => vacant.insert(Table::new(&file, foreign, staging)?),
        };
        // A wrong --schema should not wait for the file's end.
        table.schema(stated)?;
        let mut next = file.next_batch()?;
        while let Some((lines, texts)) = next {
            progress.inc(lines.len() as u64);
            let lines = Column::from(Vec::from_iter(lines.iter().map(|line| origin + line)));
            let (added, following) = rayon::join(|| table.add(texts, lines), || file.next_batch());
            added?;
            table.check_unnamed(&file)?;
            next = following?;
        }
        file.note_doubts();
    }
    table.ok_or_else(|| Failure::usage("there is no file to import"))?.into_rows(stated, origins)
}

impl Table {
    fn new(file: &Delimited<'_>, foreign: &Foreign, staging: Staging) -> Outcome<Self> {
        let names = file.names.clone();
        let refuse = |cause: String| Err(file.failure(file.first_line, cause));
        let mut seen = HashSet::new();
        let guess =
            Guess::new(Notation::Fields { delimiter: file.delimiter, mark: foreign.decimal_mark });
        let is_value = |name: &String| {
            let mut guess = guess.clone();
            Column::from_values([&**name]).and_then(|name| guess.add(&name)).is_ok()
                && guess.data_type() != DataType::String
        };
        if !foreign.header && names.iter().all(is_value) {
            return refuse(
                "it looks like values, not names: say which with --no-header or --header"
                    .to_owned(),
            );
        }
        if let Some(name) = names.iter().find(|name| !name.is_empty() && !seen.insert(*name)) {
            return refuse(format!(
                "two columns are called {name:?}; --skip 1 --no-header numbers them"
            ));
        }
        if names[0].is_empty() && names.iter().any(|name| name == UNNAMED) {
            return refuse(format!("the first column has no name, and {UNNAMED} is taken"));
        }
        if seen.is_empty() {
            return refuse(
                "no column has a name; --skip leaves out lines above the header".to_owned(),
            );
        }
        let texts =
            (0..names.len()).map(|index| Field::new(index.to_string(), DataType::String, true));
        let staged = Schema::new(texts.chain([Field::new("line", DataType::UInt64, false)]))?;
        Ok(Self {
            guesses: vec![guess; names.len()],
            stage: Stage::new(&staged, staging, |options| options)?,
            staged,
            delimiter: file.delimiter,
            names,
        })
    }

    fn add(&mut self, mut texts: Vec<Column>, lines: Column) -> Outcome {
        self.guesses.par_iter_mut().zip(&texts).try_for_each(|(guess, texts)| guess.add(texts))?;
        texts.push(lines);
        self.stage.write(&Batch::new(self.staged.fields().clone(), texts)?)
    }

    /// A spreadsheet pads a title to the width of the table, so that it looks like a header with
    /// one name. Only the first column may lack one, as pandas' index does.
    fn check_unnamed(&self, file: &Delimited<'_>) -> Outcome {
        let is_unnamed =
            |&index: &usize| self.names[index].is_empty() && !self.guesses[index].is_empty();
        (1..self.names.len()).find(is_unnamed).map_or(Ok(()), |index| {
            let advice = "--skip leaves out a title, and --no-header numbers the columns";
            Err(file.failure(
                file.first_line,
                format_args!("column {} has values but no name; {advice}", index + 1),
            ))
        })
    }

    /// The positions of the columns to keep, which leaves out a spreadsheet's empty margin.
    fn kept(&self) -> impl Iterator<Item = usize> {
        (0..self.names.len())
            .filter(|&index| !self.names[index].is_empty() || !self.guesses[index].is_empty())
    }

    fn schema(&self, stated: &Stated) -> Outcome<Schema> {
        let mut fields = Vec::from_iter(self.kept().map(|index| {
            let name = Some(&*self.names[index]).filter(|name| !name.is_empty()).unwrap_or(UNNAMED);
            Field::new(name, self.guesses[index].data_type(), true)
        }));
        let inferred = Schema::new(fields.clone())?;
        for (path, data_type) in stated {
            let leaf = inferred
                .column(path)
                .map_err(|error| Failure::usage(format_args!("--schema: {error}")))?;
            fields[leaf.index()] = Field::new(leaf.field().name(), data_type.clone(), true);
        }
        Ok(Schema::new(fields)?)
    }

    fn into_rows(self, stated: &Stated, origins: Origins) -> Outcome<Rows> {
        let schema = self.schema(stated)?;
        let kept = Vec::from_iter(self.kept().zip(schema.fields().to_vec()));
        let guesses = self.guesses;
        Rows::new(schema, self.stage.into_scan("the text")?, move |texts, lines| {
            let convert = |(index, field): &(usize, Field)| {
                let path = ColumnPath::new([field.name()]);
                let cast = |texts: &Column| guesses[*index].convert(texts, field.data_type());
                convert_lines(&texts[*index], &path, &origins, |slot| lines[slot], cast)
            };
            // Of several errors, the first column's is reported, whichever thread is quicker.
            kept.par_iter().map(convert).collect::<Vec<_>>().into_iter().collect()
        })
    }
}
