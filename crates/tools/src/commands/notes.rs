//! What a reader of rows should know that the rows do not show.

use std::collections::BTreeSet;

use marquetry::ParquetFile;
use marquetry::metadata::Calendar;

use crate::folder::partition_folders;
use crate::output::note;

/// Gives each note once, however many files call for it.
#[derive(Default)]
pub struct Notes {
    has_noted_calendar: bool,
    partition_keys: BTreeSet<String>,
}

impl Notes {
    /// Notes the first of `leaves` whose dates do not count as they print.
    pub fn calendar(&mut self, file: &ParquetFile, leaves: impl IntoIterator<Item = usize>) {
        let mut leaves = leaves.into_iter().map(|leaf| &file.schema().columns()[leaf]);
        let hybrid = leaves.find(|leaf| file.metadata().calendar(leaf) == Some(Calendar::Hybrid));
        if let Some(leaf) = hybrid.filter(|_| !self.has_noted_calendar) {
            self.has_noted_calendar = true;
            note(&format!(
                "{}: column {} counts in Spark's legacy calendar, and is shown as it is stored: \
                 dates before 1582 are some days off, and times before 1900 may be some minutes off",
                file.name().unwrap_or_default(),
                leaf.path()
            ));
        }
    }

    /// Notes the columns that stand only in the names of the file's folders.
    pub fn partitions(&mut self, file: &ParquetFile) {
        for (key, _) in partition_folders(file.name().unwrap_or_default()) {
            let is_stored = !file.schema().fields().positions(key).is_empty();
            if !is_stored && self.partition_keys.insert(key.to_owned()) {
                note(&format!(
                    "column {key} is left out, since it stands only in the names of folders; --hive reads it"
                ));
            }
        }
    }
}
