//! The timestamps, times and dates that arrow-rs stores as bare integers, with their unit only in
//! `ARROW:schema`.

use std::collections::BTreeMap;

use super::conventions::replace_fields;
use super::edits::Edits;
use super::hints::visit_hints;
use super::input::hints_of;
use marquetry::error::Result;
use marquetry::evolution::Target;
use marquetry::scan::{ParquetFile, Scan};
use marquetry::schema::{DataType, Field, Schema, TimeUnit};
use marquetry_footer::arrow::ipc::{self, Type};

/// Returns `scan`, set up to read the integers that arrow-rs wrote for `Timestamp(s)`, `Time32(s)`
/// and `Date64` as timestamps, times and dates, so that filters can name them as such. A scan with
/// no [target](Scan::read_as) gets one that has these in milliseconds or days.
///
/// # Errors
///
/// As [`Schema::new`].
pub fn with_arrow_times(scan: Scan) -> Result<Scan> {
    let meanings = bare_times(scan.file());
    read_as_times(scan, meanings)
}

/// Converts the bare times of each scan that has a target. Without one, they are converted only
/// where another input has that column annotated, and only if no filter might mean the integers.
/// They are also converted where `edits` cast them.
pub(super) fn read_alike(scans: Vec<Scan>, edits: &Edits) -> Result<Vec<Scan>> {
    let schemas = Vec::from_iter(
        scans.iter().map(|scan| scan.target().map_or(scan.file().schema(), Target::schema).clone()),
    );
    let convert = |scan: Scan| {
        let mut meanings = bare_times(scan.file());
        if scan.target().is_none() {
            meanings.retain(|&leaf, meaning| {
                let path = scan.file().schema().columns()[leaf].path();
                let has_it = |schema: &Schema| {
                    schema.column(path).is_ok_and(|other| other.data_type() == meaning)
                };
                let is_cast =
                    |cast| scan.file().schema().column(cast).is_ok_and(|it| it.index() == leaf);
                edits.cast_paths().any(is_cast)
                    || scan.yields_every_row() && schemas.iter().any(has_it)
            });
        }
        read_as_times(scan, meanings)
    };
    scans.into_iter().map(convert).collect()
}

fn read_as_times(scan: Scan, meanings: BTreeMap<usize, DataType>) -> Result<Scan> {
    if meanings.is_empty() {
        return Ok(scan);
    }
    let retyped = |field: &Field| {
        let meaning =
            meanings.get(&field.leaves().start).filter(|_| !field.data_type().is_nested());
        let annotated = Field::new(field.name(), meaning?.clone(), field.is_nullable());
        Some(field.id().into_iter().fold(annotated, Field::with_id))
    };
    let target = match scan.target() {
        Some(target) => target.clone(),
        None => {
            Target::by_name(&Schema::new(replace_fields(scan.file().schema().fields(), &retyped))?)
        }
    };
    let declare = |target: Target, (leaf, meaning)| target.bare_time(leaf, meaning);
    Ok(scan.read_as(meanings.into_iter().fold(target, declare)))
}

/// Returns the type that each such leaf stands for, by the leaf's index.
fn bare_times(file: &ParquetFile) -> BTreeMap<usize, DataType> {
    let mut meanings = BTreeMap::new();
    let Some(mut hints) = hints_of(file.metadata()) else { return meanings };
    let unit = TimeUnit::Millis;
    visit_hints(&mut hints.fields, file.schema().fields(), &mut |field, hint| {
        let meaning = match (field.data_type(), &hint.data_type) {
            (DataType::Int64, Some(Type::Timestamp(it))) if it.unit == ipc::TimeUnit::Second => {
                DataType::Timestamp { unit, utc: it.timezone.is_some() }
            }
            (DataType::Int32, Some(Type::Time(it))) if it.unit == ipc::TimeUnit::Second => {
                DataType::Time { unit, utc: false }
            }
            (DataType::Int64, Some(Type::Date(it))) if it.unit == ipc::DateUnit::Millisecond => {
                DataType::Date
            }
            _ => return,
        };
        meanings.insert(field.leaves().start, meaning);
    });
    meanings
}
