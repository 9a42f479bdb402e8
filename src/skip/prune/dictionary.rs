use std::collections::BTreeMap;
use std::ops::Range;

use super::{Context, Pruner, Step};
use crate::base::error::Result;
use crate::format::metadata::ColumnChunkMetaData;
use crate::format::statistics::Statistics;
use crate::model::selection::AccessPlan;
use crate::skip::predicate::Test;

/// A dictionary this small is read whatever its chunk's size.
const SMALL: u64 = 4 << 10;
/// Planning holds all the dictionaries that it reads, so it stops after this many bytes of them.
const MOST_BYTES: u64 = 16 << 20;

/// Skips row groups whose values are all in a dictionary that has no entry to pass a test.
///
/// A row group that stays has its dictionary read again, unless the file has a
/// [`Cache`](crate::Cache). So it looks only at one of at most a quarter of its chunk, and only if
/// the chunk's own bounds fail the test.
#[derive(Debug, Clone, Copy, Default)]
#[must_use]
pub struct DictionaryPruner {
    on_remote_sources: bool,
}

impl DictionaryPruner {
    /// Whether it also works on a [remote](crate::read::Source::is_remote) source, at the cost of a
    /// request for each dictionary. Default: `false`.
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
            // Several tests may be of one leaf.
            let mut loaded = BTreeMap::new();
            let mut decoded_bytes = 0;
            let may_match = |test: &Test| {
                let leaf = test.column().index();
                let chunk = group.column(leaf)?;
                if test.is_moot_in(&chunk) {
                    return Ok(false);
                }
                if small_dictionary(&chunk).is_none() || !is_in_doubt(test, &chunk) {
                    return Ok(true);
                }
                let load = || {
                    // A few stored bytes can decode to very many.
                    if decoded_bytes > MOST_BYTES {
                        return None;
                    }
                    let entries = indexes.dictionary(&chunk)?;
                    decoded_bytes += entries.weight(0..entries.len()) as u64;
                    Some(entries)
                };
                match loaded.entry(leaf).or_insert_with(load) {
                    // An entry that cannot be tested is left to the row that has it.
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

fn small_dictionary(chunk: &ColumnChunkMetaData) -> Option<Range<u64>> {
    let most = SMALL.max(chunk.compressed_size() / 4).min(MOST_BYTES);
    chunk.complete_dictionary_range().filter(|range| range.end - range.start <= most)
}

/// Whether the dictionary could rule the chunk out. It holds no null, and it holds the bounds.
fn is_in_doubt(test: &Test, chunk: &ColumnChunkMetaData) -> bool {
    let has_passing_bound = |statistics: Statistics| {
        let bounds = [statistics.min_value(), statistics.max_value()];
        bounds.into_iter().any(|bound| test.evaluate(bound).is_ok_and(|passed| passed.any()))
    };
    !test.accepts_null() && !Statistics::of_chunk(chunk).is_ok_and(has_passing_bound)
}
