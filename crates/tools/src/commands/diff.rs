//! Whether two files or folders have the same columns and rows.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;

use marquetry::column::Value;
use marquetry::scan::Batches;
use marquetry::schema::{ColumnPath, Field, Fields, Schema};
use marquetry::{Batch, Column, variant};
use marquetry_jobs::diff::{Difference, Differences};
use marquetry_jobs::merge::{Agreement, Sort};

use super::query::Rows;
use super::rows::checked_scans;
use super::texts::Texts;
use super::write_options::sort_keys;
use crate::arguments::{Cat, Diff, Files, Format, Printing, Query};
use crate::failure::{Failure, Outcome};
use crate::input::shown;
use crate::listing;
use crate::output::{count, counted, escape, text};
use crate::stage::{Staging, staged};

/// What each side's sort holds before it spills.
const SORT_MEMORY: usize = 128 << 20;
/// Longer values are cut to this many characters, from a little before they differ.
const WIDEST_VALUE: usize = 60;

/// One of the two tables. Its Variants are JSON, since equal ones may be stored differently.
struct Side {
    fields: Fields,
    rows: Rows,
    /// The paths of those Variants.
    variants: BTreeSet<String>,
}

pub fn diff(diff: &Diff, threads: usize, out: &mut impl Write) -> Outcome {
    let [left, right] = &diff.files.files[..] else {
        return Err(Failure::usage(
            "diff takes two files or folders; quote a pattern to make it one",
        ));
    };
    let names = [left, right].map(|path| shown(path));
    // Columns that are stored alike may still have other units or reference systems.
    let mut meanings = Agreement::default().allow_other_columns(true);
    let mut disagreement = None;
    let mut open = |path, other| {
        Side::open(path, other, diff, threads, |scan| {
            disagreement = disagreement.take().or_else(|| meanings.add_scan(scan).err());
        })
    };
    let [left, right] = [open(left, right)?, open(right, left)?];

    let mut in_meaning = Vec::from_iter(disagreement.map(|error| error.to_string()));
    for path in left.variants.symmetric_difference(&right.variants) {
        let name = &names[usize::from(right.variants.contains(path))];
        in_meaning.push(format!("column {path}: a Variant only in {name}"));
    }
    let differences = Differences::new(&left.fields, left.rows, &right.fields, right.rows);
    let described = differences.map(|difference| Ok(describe(&difference?, &names)));
    let mut outcome = Ok(());
    for (line, number) in in_meaning.into_iter().map(Ok).chain(described).zip(0..) {
        let line = line.map_err(Failure::of_file)?;
        outcome = Err(Failure::Different);
        if number == diff.limit {
            writeln!(out, "there are more differences; --limit shows more")?;
            break;
        }
        writeln!(out, "{}", escape(&line))?;
    }
    outcome
}

impl Side {
    /// `look` sees each file's scan.
    fn open(
        path: &PathBuf,
        other: &PathBuf,
        diff: &Diff,
        threads: usize,
        mut look: impl FnMut(&marquetry::scan::Scan),
    ) -> Outcome<Self> {
        let files_at = |path: &PathBuf| Files { files: vec![path.clone()], ..diff.files.clone() };
        let mut query = Query::new(files_at(path), diff.choice.clone());
        // A folder's name has no type of its own. A pipe cannot be read twice.
        if !path.is_file() && !listing::is_stream(path) && !listing::is_stream(other) {
            query.compared_with =
                Some(listing::list(&files_at(other))?[0].open()?.schema().clone());
        }
        // As for CSV, the files of a side need the same columns.
        let cat = Cat { query, printing: Printing { format: Format::Csv, ..Printing::default() } };
        let (scans, _) = checked_scans(&cat, threads, |scan| {
            look(scan);
            Ok(())
        })?;
        let batches = Batches::of_files(scans)?;
        let variants = variant_paths(batches.fields(), "");
        let mut texts = Texts::of_variants();
        let mut fields =
            texts.convert(Batch::from_columns([])?.clip(batches.fields())?)?.fields().clone();
        let mut rows: Rows = Box::new(batches.map(move |batch| texts.convert(batch?)));
        if let Some(list) = &diff.sort_by {
            let name = shown(path);
            let keys = sort_keys(list)?;
            let schema = Schema::new(fields.iter().map(bare))?;
            for key in &keys {
                key.resolve(&schema).map_err(|error| error.in_file(&name))?;
            }
            // A sort of the files themselves would act on their footer keys, and so change the columns.
            let staging = Staging { is_encrypted: diff.files.reading.keys.is_some(), threads };
            let sort =
                Sort::new(vec![staged(&name, &schema, rows, staging)?], keys)?.memory(SORT_MEMORY);
            fields = sort.schema().fields().clone();
            rows = Box::new(sort.batches()?);
        }
        Ok(Self { fields, rows, variants })
    }
}

/// `field` with no annotation or id of its own.
fn bare(field: &Field) -> Field {
    Field::new(field.name(), field.data_type().clone(), field.is_nullable())
}

fn variant_paths(fields: &[Field], parent: &str) -> BTreeSet<String> {
    let mut paths = BTreeSet::new();
    for field in fields {
        let path = format!("{parent}{}", ColumnPath::new([field.name()]));
        match field.data_type() {
            _ if variant::is_variant(field) => _ = paths.insert(path),
            marquetry::schema::DataType::Struct(members) => {
                paths.extend(variant_paths(members, &format!("{path}.")))
            }
            // Writers name the parts of lists and maps as they like.
            other => {
                paths.extend((!variant_paths(other.children(), "").is_empty()).then_some(path))
            }
        }
    }
    paths
}

fn describe(difference: &Difference, [left, right]: &[String; 2]) -> String {
    let column = |name: &str| ColumnPath::new([name]);
    match difference {
        Difference::Column { name, types: [Some(one), Some(other)] } => {
            format!("column {}: {one} in {left}, {other} in {right}", column(name))
        }
        Difference::Column { name, types: [one, _] } => {
            format!("column {}: only in {}", column(name), if one.is_some() { left } else { right })
        }
        Difference::Value { row, name, values } => {
            let [one, other] = excerpts(values);
            format!("row {row}, column {}: {one} in {left}, {other} in {right}", column(name))
        }
        Difference::RowCounts([one, other]) => {
            format!("{} in {left}, {} in {right}", counted(*one, "row"), count(*other))
        }
        other => format!("{other:?}"),
    }
}

fn excerpts(values: &[Column; 2]) -> [String; 2] {
    let texts = values.each_ref().map(|column| match column.value(0) {
        Value::String(string) => format!("{string:?}"),
        other => text(other, false).into_owned(),
    });
    if texts.iter().all(|text| text.chars().count() <= WIDEST_VALUE) {
        return texts;
    }
    let shared =
        texts[0].chars().zip(texts[1].chars()).take_while(|(one, other)| one == other).count();
    let start = shared.saturating_sub(WIDEST_VALUE / 3);
    texts.map(|text| {
        let mut rest = text.chars().skip(start);
        let shown = String::from_iter(rest.by_ref().take(WIDEST_VALUE));
        format!(
            "{}{shown}{}",
            if start > 0 { "…" } else { "" },
            if rest.next().is_some() { "…" } else { "" }
        )
    })
}
