//! A file or a folder on one screen.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::Component;

use console::{Term, style};
use marquetry::ParquetFile;
use marquetry::schema::{ColumnPath, Schema};

use super::advice::Survey;
use super::footer::{describe_encryption, describe_order};
use super::summary_table::{Leaf, SummaryTable};
use super::tally::Tallies;
use crate::arguments::Files;
use crate::failure::Outcome;
use crate::hive::Partitions;
use crate::input::{Input, shown};
use crate::listing;
use crate::output::table::{Table, screen_width};
use crate::output::{counted, escape, size};

/// What the files say of themselves, each distinct statement once.
#[derive(Default)]
struct Facts {
    writers: BTreeSet<String>,
    /// An empty one stands for the files that declare none.
    orders: BTreeSet<String>,
    encryptions: BTreeSet<Option<String>>,
    schemas: Vec<Schema>,
}

pub fn summary(files: &Files, out: &mut impl Write) -> Outcome {
    let inputs = listing::list(files)?;
    // A folder's name that is no column does not keep the files from being shown.
    let mut partitions = Partitions::of(&inputs).ok();
    let mut facts = Facts::default();
    let mut tallies = Tallies::default();
    let mut survey = Survey::default();
    for input in &inputs {
        let file = input.open()?;
        facts.add(&file);
        tallies.add(&file)?;
        survey.add(input, &file);
        partitions.iter_mut().for_each(|partitions| partitions.note_stored(file.schema()));
    }
    let keys = Vec::from_iter(partitions.iter().flat_map(Partitions::keys));

    let mut leaves = tallies.leaves(survey.bytes);
    let is_folder = inputs.len() > 1 || inputs[0].is_listed;
    let in_files =
        if is_folder { format!(" and {}", counted(survey.files, "file")) } else { String::new() };
    let shape = format!(
        "{} in {}{in_files}, {}, {}",
        counted(survey.rows, "row"),
        counted(survey.row_groups, "row group"),
        counted(leaves.len() as u64, "column"),
        size(survey.bytes)
    );
    writeln!(out, "{}", style(shape).bold())?;
    facts.lines(&keys).iter().try_for_each(|line| writeln!(out, "{}", escape(line)))?;
    writeln!(out)?;

    let shown = Term::stdout()
        .size_checked()
        .map_or(usize::MAX, |(lines, _)| usize::from(lines).saturating_sub(11).max(20));
    write_table(&Vec::from_iter(leaves.by_ref().take(shown)), out)?;
    if leaves.len() > 0 {
        let more = format!("and {} more; a pipe or a file gets them all", leaves.len());
        writeln!(out, "{}", style(more).dim())?;
    }
    survey.advise(|flags| mending_command(files, &inputs, &facts, &keys, flags), out)
}

impl Facts {
    fn add(&mut self, file: &ParquetFile) {
        let metadata = file.metadata();
        self.writers
            .insert(metadata.created_by().as_deref().unwrap_or("an unnamed writer").to_owned());
        let first_group = metadata.row_groups().next();
        self.orders.extend(first_group.map(|group| describe_order(file, &group.sorting_columns())));
        self.encryptions.insert(describe_encryption(file));
        if !self.schemas.contains(file.schema()) {
            self.schemas.push(file.schema().clone());
        }
    }

    fn order(&self) -> Option<&String> {
        self.orders.first().filter(|order| self.orders.len() == 1 && !order.is_empty())
    }

    fn lines(&self, keys: &[(&str, usize)]) -> Vec<String> {
        let mut lines = Vec::new();
        if let Some(writer) = self.writers.first() {
            let others = match self.writers.len() - 1 {
                0 => String::new(),
                others => format!(", and {}", counted(others as u64, "other")),
            };
            lines.push(format!("written by {writer}{others}"));
        }
        if !keys.is_empty() {
            let describe = |&(name, values): &(&str, usize)| {
                format!("{} ({})", ColumnPath::new([name]), counted(values as u64, "value"))
            };
            lines.push(format!(
                "partitioned by {}",
                Vec::from_iter(keys.iter().map(describe)).join(", ")
            ));
        }
        lines.extend(self.order().map(|order| format!("sorted by {order}")));
        let some = if self.encryptions.len() > 1 { "some are " } else { "" };
        lines.extend(
            self.encryptions.iter().flatten().map(|how| format!("{some}encrypted by {how}")),
        );
        if self.schemas.len() > 1 {
            lines.push(format!(
                "with {} different schemas, which `schema` shows",
                self.schemas.len()
            ));
        }
        lines
    }
}

/// A rewrite with these `flags` that keeps the partitions, the order and the encryption.
fn mending_command(
    files: &Files,
    inputs: &[Input],
    facts: &Facts,
    keys: &[(&str, usize)],
    flags: &[&str],
) -> String {
    let mut words = vec!["parquet-tools".to_owned()];
    words.extend(match &files.files[..] {
        few @ ([_] | [_, _]) => {
            Vec::from_iter(few.iter().map(|path| match inputs.iter().any(Input::is_remote) {
                true => shown(path),
                false => path.display().to_string(),
            }))
        }
        _ => vec!["FILES".to_owned()],
    });
    let mut add = |more: &[&str]| words.extend(more.iter().map(|&word| word.to_owned()));
    // The output may not lie within an input.
    let place = if files.files.iter().any(|path| path.components().eq([Component::CurDir])) {
        "../"
    } else {
        ""
    };
    match inputs.len() > 1 || !keys.is_empty() {
        true => add(&["rewrite", "-o", &format!("{place}mended"), "--file-size", "128MiB"]),
        false => add(&["rewrite", "-o", &format!("{place}mended.parquet")]),
    }
    if let Some(order) = facts.order() {
        add(&["--sort-by", order]);
    }
    if files.no_hive {
        add(&["--no-hive"]);
    }
    if !keys.is_empty() {
        let names =
            Vec::from_iter(keys.iter().map(|&(name, _)| ColumnPath::new([name]).to_string()));
        add(&["--partition-by", &names.join(",")]);
    }
    if files.hive {
        add(&["--hive"]);
    }
    if facts.schemas.len() > 1 {
        add(&["--union-by-name"]);
    }
    if facts.encryptions.iter().any(Option::is_some) {
        add(&["--keys", "KEYS", "--encrypt-with", "KEYS"]);
    }
    add(flags);
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
}

fn write_table(leaves: &[Leaf], out: &mut impl Write) -> Outcome {
    let screen = screen_width();
    let fitted = SummaryTable::new(leaves, screen);
    let mut table = Table::new(fitted.headings());
    for cells in fitted.lines() {
        table.row(cells, out)?;
    }
    table.finish(out)?;
    let legend = textwrap::fill(&fitted.legend().join("; "), screen.unwrap_or(usize::MAX));
    Ok(writeln!(out, "\n{}", style(legend).dim())?)
}
