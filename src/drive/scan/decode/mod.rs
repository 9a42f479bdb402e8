//! Decoding: from a morsel's parts to batches.
//!
//! A `PartReader` decodes one part from its first row to its last. It takes the rows a *window* at
//! a time, about a batch's worth. `filter` tests each window, decoding each of the filter's columns
//! only for the rows that have passed so far, and the output columns are then decoded only for the
//! rows that are left.
//!
//! Pages can only be decoded forwards, so every order of rows is built on `PartReader`. Each order is
//! a `Strategy`: `InOrderReader`, `ReverseReader` and `TakeReader`. `FilterPass` also uses a
//! `PartReader`, to find the surviving rows before the output columns have been fetched.

mod conjuncts;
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
