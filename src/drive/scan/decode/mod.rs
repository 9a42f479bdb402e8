//! Decoding: from a morsel's parts to batches.
//!
//! A `PartReader` decodes one part from the first row to the last, one *window* at a time. A window
//! is about a batch's worth of rows. `filter` tests each window, running the `conjuncts` in turn
//! and decoding each filter column only for the rows that have passed so far. The output columns
//! are then decoded only for the rows that are left. `elements` tests the contents of lists and maps.
//!
//! Pages can only be decoded forwards, so every order of rows is built on `PartReader`. Each order
//! is a `Strategy`: `InOrderReader`, `ReverseReader` and `TakeReader`. `FilterPass` also uses a
//! `PartReader`, to find the surviving rows before the output columns have been fetched.
//!
//! `variants` builds whole Variants, and columns for paths in Variants, from the decoded leaves.

mod conjuncts;
mod elements;
mod filter;
mod filter_pass;
mod in_order;
mod part;
mod reverse;
mod strategy;
mod take;
#[cfg(feature = "variant")]
mod variants;

pub(super) use filter_pass::FilterPass;
pub(super) use in_order::InOrderReader;
pub(super) use reverse::ReverseReader;
pub(super) use strategy::{PartFailure, Progress, Strategy};
pub(super) use take::TakeReader;
