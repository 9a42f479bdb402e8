//! The library through its public API.

#[cfg(feature = "async")]
mod asynchronous;
mod bad_input;
mod budget;
mod caching;
mod calendars;
mod categories;
mod chosen_pages;
#[cfg(feature = "content_defined")]
mod content_defined;
mod conventions;
mod decoders;
#[cfg(feature = "async")]
mod drivers;
mod elements;
#[cfg(feature = "encryption")]
mod encryption;
mod engines;
#[cfg(feature = "async")]
mod engines_async;
mod evolution;
mod evolution_model;
mod false_claims;
mod filter_costs;
mod filters;
#[cfg(feature = "geometry")]
mod geometry;
mod joining;
#[path = "../common/json.rs"]
mod json;
mod layers;
mod merging;
mod model;
mod morsels;
mod other_writers;
mod projection;
mod pruning;
mod queue;
mod quirks;
mod real_tables;
#[cfg(feature = "derive")]
mod records;
#[cfg(feature = "derive")]
mod records_open;
mod restrictions;
#[cfg(feature = "rayon")]
mod scheduling;
mod schemas;
#[path = "../common/setting.rs"]
mod setting;
mod shortcuts;
mod sorting;
mod statistics;
mod stopping_early;
mod support;
mod table_files;
mod taking;
#[cfg(feature = "variant")]
mod variant_joins;
#[cfg(feature = "variant")]
mod variant_types;
#[cfg(feature = "variant")]
mod variant_values;
#[cfg(feature = "variant")]
mod variants;
mod verifying;
mod writing;
mod writing_budget;
mod writing_layouts;
