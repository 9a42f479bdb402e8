//! Reads CSV, JSON lines and Arrow.
//!
//! A column's type depends on all its values, and standard input can be read only once. So text is
//! first copied to a temporary Parquet file while its types are found, and then read back and cast.

mod arrow;
mod csv;
mod delimited;
mod dialect;
mod fields;
mod guess;
mod json;
mod json_shape;
mod rows;
mod source;

use marquetry::scan::Scan;

pub use self::rows::Rows;
use self::rows::Stated;
use self::source::Source;
use crate::arguments::{Foreign, ForeignFormat, parse_cast, split_list};
use crate::failure::{Failure, Outcome};
use crate::listing;
use crate::stage::Staging;

pub enum Imported {
    /// Text, with its types.
    Rows(Rows),
    /// Arrow, as temporary Parquet files whose footers have its metadata. The stated types are still
    /// to be applied.
    Files(Vec<Scan>, Stated),
}

pub fn read(foreign: &Foreign, staging: Staging) -> Outcome<Imported> {
    let state = |text| {
        parse_cast(text).map_err(|cause| Failure::usage(format_args!("--schema {text:?}: {cause}")))
    };
    let stated: Stated = foreign
        .schema
        .iter()
        .flat_map(|list| split_list(list))
        .map(state)
        .collect::<Outcome<_>>()?;
    let mut paths = Vec::new();
    for typed in &foreign.files {
        paths.extend(listing::matches(typed)?.unwrap_or_else(|| vec![typed.clone()]));
    }
    let first = Source::open(&paths[0], foreign.format)?;
    let format = first.format;
    let others = paths[1..].iter().map(|path| match Source::open(path, foreign.format)? {
        source if source.format == format => Ok(source),
        source => Err(source.failure("its format is not that of the first file")),
    });
    let sources = [Ok(first)].into_iter().chain(others);
    Ok(match format {
        ForeignFormat::Csv | ForeignFormat::Tsv => {
            Imported::Rows(csv::read(sources, foreign, &stated, staging)?)
        }
        ForeignFormat::Jsonl => Imported::Rows(json::read(sources, foreign, &stated, staging)?),
        ForeignFormat::Arrow => {
            let scans = sources.map(|source| arrow::read(source?, staging));
            Imported::Files(scans.collect::<Outcome<_>>()?, stated)
        }
    })
}
