//! What chunks carry besides their values.

use std::collections::BTreeSet;

use super::input::Input;
use marquetry::metadata::ColumnChunkMetaData;
use marquetry::schema::Schema;

/// The leaves that have a bloom filter in any chunk. What the output cannot keep gets a note: more
/// of it unless the chunks are `copied`.
pub(super) fn survey(
    inputs: &[Input<'_>],
    output: &Schema,
    copied: bool,
    notes: &mut Vec<String>,
) -> BTreeSet<usize> {
    let mut filtered = BTreeSet::new();
    let mut lost = BTreeSet::new();
    for input in inputs {
        for (leaf, stored) in input.sources.iter().enumerate() {
            let Some(stored) = stored else { continue };
            if stored.has_ignored_annotation()
                && stored.field().unknown_annotation().is_none()
                && !copied
            {
                lost.insert((leaf, "logical type, which does not fit its storage"));
            }
            // A chunk that cannot be parsed is reported when its turn comes.
            for chunk in
                input.metadata().row_groups().flat_map(|group| group.column(stored.index()))
            {
                if chunk.bloom_filter_range().is_some() {
                    filtered.insert(leaf);
                }
                if !copied && chunk.bounding_box().is_some() && !is_box_found_again(&chunk) {
                    lost.insert((leaf, "bounding boxes"));
                }
                if !copied && !chunk.key_values().is_empty() {
                    lost.insert((leaf, "chunks' own key-value metadata"));
                }
            }
        }
    }
    let leaves = output.columns();
    let note =
        |(leaf, what): (usize, &str)| format!("column {} loses its {what}", leaves[leaf].path());
    notes.extend(lost.into_iter().map(note));
    filtered
}

/// The writer finds the box of planar shapes, and of points.
fn is_box_found_again(chunk: &ColumnChunkMetaData) -> bool {
    let annotation = chunk.descriptor().field().logical_type();
    let statistics = marquetry::geometry::GeometryStatistics::of_chunk(chunk);
    let types = statistics.types();
    matches!(annotation, Some(marquetry::schema::LogicalType::Geometry { .. }))
        || !types.is_empty() && types.iter().all(|kind| kind.is_points())
}
