//! Prunes row groups by their dictionary pages.

use std::collections::BTreeMap;
use std::ops::Range;

use super::{Context, Pruner, Step};
use crate::base::error::Result;
use crate::format::metadata::ColumnChunkMetaData;
use crate::format::statistics::Statistics;
use crate::model::selection::AccessPlan;
use crate::skip::predicate::Test;

/// A dictionary of at most this many bytes is read whatever the size of its chunk.
const SMALL_BYTES: u64 = 4 << 10;
/// Planning keeps every dictionary that it reads in memory, so the pruner stops after this many
/// stored bytes. The same limit applies to the decoded dictionaries of one row group.
const MOST_BYTES: u64 = 16 << 20;

/// Skips a row group if a chunk is fully dictionary-encoded and no dictionary entry passes the
/// filter's test.
///
/// If the row group is kept, the scan reads the dictionary a second time, unless the file has a
/// [`Cache`](crate::Cache). So the pruner reads a dictionary only if it is small (at most a quarter
/// of the chunk, or 4 KiB), and only if neither the chunk's min nor its max passes the test.
#[derive(Debug, Clone, Copy, Default)]
#[must_use]
pub struct DictionaryPruner {
    on_remote_sources: bool,
}

impl DictionaryPruner {
    /// Sets whether to prune on a [remote](crate::read::Source::is_remote) source too, at the cost
    /// of one request for each dictionary. Default: `false`.
    pub fn on_remote_sources(self, on_remote_sources: bool) -> Self {
        Self { on_remote_sources }
    }
}

impl Pruner for DictionaryPruner {
    fn name(&self) -> &str {
        "dictionary"
    }

    fn needs_filter(&self) -> bool {
        true
    }

    fn prune(&self, context: &Context<'_>, plan: &AccessPlan) -> Result<Step> {
        let mut pruned = plan.clone();
        if context.is_remote() && !self.on_remote_sources {
            return Ok(Step::Done(pruned));
        }
        let tests = context.filter().tests();
        let mut indexes = context.indexes();
        let mut bytes = 0;
        for index in plan.row_groups() {
            let group = context.metadata().row_group(index)?;
            for test in &tests {
                let range = small_dictionary(&group.column(test.column().index())?);
                bytes += range.map_or(0, |range| range.end - range.start);
            }
            if bytes > MOST_BYTES {
                break;
            }
            // Several tests may share a leaf, so each leaf's dictionary is loaded once.
            let mut loaded = BTreeMap::new();
            let mut decoded_bytes = 0;
            let may_match = |test: &Test| {
                let leaf = test.column().index();
                let chunk = group.column(leaf)?;
                if test.is_ruled_out_in(&chunk) {
                    return Ok(false);
                }
                if small_dictionary(&chunk).is_none() || !may_rule_out(test, &chunk) {
                    return Ok(true);
                }
                let load = || {
                    // A small compressed dictionary can decode to a very large one.
                    if decoded_bytes > MOST_BYTES {
                        return None;
                    }
                    let entries = indexes.dictionary(&chunk)?;
                    decoded_bytes += entries.weight(0..entries.len()) as u64;
                    Some(entries)
                };
                match loaded.entry(leaf).or_insert_with(load) {
                    // If an entry cannot be tested, keep the row group. The scan reports the error
                    // if it reaches that value.
                    Some(entries) => Ok(test.evaluate(entries).map_or(true, |passed| passed.any())),
                    None => Ok(true),
                }
            };
            if !context.filter().may_match(may_match)? {
                pruned.skip(index);
            }
        }
        indexes.finish(pruned)
    }
}

/// Returns the byte range of the chunk's dictionary, if the dictionary covers every value and is
/// small enough to be worth reading.
fn small_dictionary(chunk: &ColumnChunkMetaData) -> Option<Range<u64>> {
    let most = SMALL_BYTES.max(chunk.compressed_size() / 4).min(MOST_BYTES);
    chunk.complete_dictionary_range().filter(|range| range.end - range.start <= most)
}

/// Returns `true` if the dictionary could rule the chunk out. That is impossible if the test
/// accepts null, which a dictionary does not record, or if the min or max passes, since both should
/// be entries.
fn may_rule_out(test: &Test, chunk: &ColumnChunkMetaData) -> bool {
    let has_passing_bound = |statistics: Statistics| {
        let bounds = [statistics.min_value(), statistics.max_value()];
        bounds.into_iter().any(|bound| test.evaluate(bound).is_ok_and(|passed| passed.any()))
    };
    !test.accepts_null() && !Statistics::of_chunk(chunk).is_ok_and(has_passing_bound)
}
