//! A small table format. It rolls files at a size, keeps their bounds in a manifest and prunes by
//! it, evolves its schema by field id, deletes rows by position, and compacts.

use std::path::PathBuf;

use marquetry::evolution::Target;
use marquetry::predicate::{Filter, Predicate};
use marquetry::scan::Scan;
use marquetry::schema::Schema;
use marquetry::selection::RowSelection;
use marquetry::statistics::{FileSummary, Statistics};
use marquetry::write::{FileWriter, RollingWriter, WriteOptions};
use marquetry::{Batch, Column, ParquetFile, Result, col};
use marquetry_jobs::merge::Rewrite;

const FILE_BYTES: u64 = 100 << 10;

struct Table {
    folder: PathBuf,
    target: Target,
    manifest: Vec<Entry>,
    files_made: usize,
}

struct Entry {
    path: PathBuf,
    summary: FileSummary,
    deleted: RowSelection,
}

impl Entry {
    /// Whether the file's bounds allow a row that passes `filter`.
    fn may_match(&self, filter: &Filter) -> Result<bool> {
        filter.may_match(|test| {
            let wanted = test.column();
            let mut columns = self.summary.columns().iter();
            let stored = columns.find(|one| one.descriptor().field().id() == wanted.field().id());
            // A column that was added later has no bounds here, and the scan settles it at no cost.
            let Some(stored) = stored else { return Ok(true) };
            let unknown = |_| Column::nulls(wanted.data_type().clone(), 1);
            let statistics = Statistics::from_columns(
                stored.min_value().promote(wanted.data_type()).unwrap_or_else(unknown),
                stored.max_value().promote(wanted.data_type()).unwrap_or_else(unknown),
                Column::from_options([stored.null_count()])?,
                Column::from_options([stored.nan_count()])?,
            )?;
            Ok(test.may_match(&statistics)?.get(0))
        })
    }

    fn scan(&self, target: &Target) -> Result<Scan> {
        let scan = ParquetFile::open(&self.path)?.scan();
        Ok(scan.read_as(target.clone()).skip_rows(self.deleted.clone()))
    }
}

impl Table {
    fn append(&mut self, batches: impl Iterator<Item = Result<Batch>>) -> Result<()> {
        let path_of =
            |index: usize| self.folder.join(format!("{}.parquet", self.files_made + index));
        let mut writer = RollingWriter::new(FILE_BYTES, |index| {
            FileWriter::create(path_of(index), self.target.schema(), WriteOptions::default())
        });
        for batch in batches {
            writer.write(&batch?)?;
        }
        let files = writer.finish()?;
        for file in &files {
            let summary = FileSummary::new(file.metadata())?;
            let deleted = RowSelection::from_ranges([]);
            self.manifest.push(Entry { path: path_of(file.index()), summary, deleted });
        }
        self.files_made += files.len();
        Ok(())
    }

    /// A scan of each file that the manifest cannot rule out, with its place there.
    fn scans(&self, predicate: &Predicate) -> Result<Vec<(usize, Scan)>> {
        let filter = Filter::new(predicate, self.target.schema())?;
        let mut scans = Vec::new();
        for (place, entry) in self.manifest.iter().enumerate() {
            if entry.may_match(&filter)? {
                scans.push((place, entry.scan(&self.target)?.filter(predicate.clone())));
            }
        }
        Ok(scans)
    }

    fn select(&self, predicate: &Predicate) -> Result<Vec<String>> {
        let mut rows = Vec::new();
        for (_, scan) in self.scans(predicate)? {
            for batch in scan.batches()? {
                rows.extend(batch?.rows().map(|row| row.to_string()));
            }
        }
        Ok(rows)
    }

    fn delete(&mut self, predicate: &Predicate) -> Result<()> {
        for (place, scan) in self.scans(predicate)? {
            let entry = &mut self.manifest[place];
            for batch in scan.columns([""; 0]).row_numbers("row").batches()? {
                let batch = batch?;
                let rows = batch.column("row")?.values::<u64>()?.iter().map(|&row| row..row + 1);
                entry.deleted = entry.deleted.union(&RowSelection::from_ranges(rows));
            }
        }
        Ok(())
    }

    /// The old files go only once the new ones are whole.
    fn compact(&mut self) -> Result<()> {
        let scans = self.manifest.iter().map(|entry| entry.scan(&self.target));
        let job = Rewrite::new(scans.collect::<Result<_>>()?)?;
        let old_files = self.manifest.len();
        self.append(job.batches())?;
        for entry in self.manifest.drain(..old_files) {
            std::fs::remove_file(entry.path)?;
        }
        Ok(())
    }
}

fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let first: Schema = "message t { required int32 id = 1; optional int32 score = 2; }".parse()?;
    let target = Target::by_id(&first);
    let mut table = Table { folder: folder.path().into(), target, manifest: vec![], files_made: 0 };
    let ids = Column::from(Vec::from_iter(0..200_000));
    table.append([Batch::from_columns([("id", ids.clone()), ("score", ids)])].into_iter())?;
    println!("200,000 rows went to {} files", table.manifest.len());

    // `id` is renamed and widened. `score` is dropped, and a new column takes its name.
    let second = "message t { optional int32 score = 3; required int64 key = 1; }".parse()?;
    table.target = Target::by_id(&second).default_value("score", -1)?;
    let lookup = col("key").between(150_000, 150_001);
    assert_eq!(table.scans(&lookup)?.len(), 1);
    assert_eq!(table.select(&lookup)?, ["{score: -1, key: 150000}", "{score: -1, key: 150001}"]);

    table.delete(&col("key").le(150_000))?;
    assert_eq!(table.select(&lookup)?, ["{score: -1, key: 150001}"]);
    table.compact()?;
    assert_eq!(table.select(&lookup)?, ["{score: -1, key: 150001}"]);
    let rows: u64 = table.manifest.iter().map(|entry| entry.summary.num_rows()).sum();
    assert_eq!(rows, 49_999);
    println!("{rows} rows are left in {} files", table.manifest.len());
    Ok(())
}
