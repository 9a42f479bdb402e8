//! The conventions that give values a meaning beyond their type: annotations, and what other
//! programs keep in the footer. Each is one entry of [`TABLE`].
//!
//! A job fails closed. What it cannot carry to its output is a loss, and is refused before
//! anything is written. A note is only for what costs no meaning.

pub(super) mod annotations;
pub(super) mod arrow;
mod calendar;
pub(super) mod categories;
mod convention;
mod field_ids;
mod geo;
mod other_schemas;
pub(super) mod pandas;
pub(super) mod range_index;
mod spark;

use convention::is_same_in_all;
pub(super) use convention::{Convention, Output, Report, Statement, replace_fields};

/// In the order in which they are applied.
pub(super) const TABLE: [&dyn Convention; 9] = [
    &annotations::Annotations,
    &field_ids::FieldIds,
    &calendar::Calendars,
    &geo::GeoParquet,
    &pandas::Pandas,
    &spark::SparkSchema,
    &other_schemas::OtherSchemas,
    &arrow::ArrowTypes,
    &categories::OrderedDictionaries,
];
