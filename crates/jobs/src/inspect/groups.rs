//! Reading a file's row groups one by one, so that a fault in one hides none in the others.

use std::collections::{BTreeSet, HashMap};

use marquetry::column::Batch;
use marquetry::error::{Error, Result};
use marquetry::metadata::RowGroupMetaData;
use marquetry::projection::Projection;
use marquetry::scan::{Morsel, ParquetFile, Reader};

/// Planning a scan takes time for each row group of the file, so all of them share one plan. It is
/// made when the first is read.
pub(super) struct GroupReader<'a> {
    file: &'a ParquetFile,
    leaves: BTreeSet<usize>,
    planned: Option<Result<Planned>>,
}

struct Planned {
    reader: Reader,
    /// By row group.
    morsels: HashMap<usize, Vec<Morsel>>,
}

impl<'a> GroupReader<'a> {
    pub(super) fn new(file: &'a ParquetFile, leaves: impl IntoIterator<Item = usize>) -> Self {
        Self { file, leaves: leaves.into_iter().collect(), planned: None }
    }

    /// Shows `visit` each batch of `group`, unless there are no leaves to read.
    pub(super) fn read(
        &mut self,
        group: RowGroupMetaData<'_>,
        mut visit: impl FnMut(Batch) -> Result<()>,
    ) -> Result<()> {
        if self.leaves.is_empty() {
            return Ok(());
        }
        check_chunks(group, &self.leaves)?;
        let planned = self.planned.get_or_insert_with(|| plan(self.file, &self.leaves));
        let Planned { reader, morsels } = planned.as_ref().map_err(Error::clone)?;
        for morsel in morsels.get(&group.index()).into_iter().flatten() {
            for batch in reader.read(morsel.clone()) {
                visit(batch?)?;
            }
        }
        Ok(())
    }
}

fn check_chunks(group: RowGroupMetaData<'_>, leaves: &BTreeSet<usize>) -> Result<()> {
    for &leaf in leaves {
        group.column(leaf)?;
    }
    Ok(())
}

fn plan(file: &ParquetFile, leaves: &BTreeSet<usize>) -> Result<Planned> {
    let mut access_plan = file.metadata().access_plan();
    let mut fewest_rows = u64::MAX;
    for group in file.metadata().row_groups() {
        if check_chunks(group, leaves).is_err() {
            access_plan.skip(group.index());
        } else if group.num_rows() > 0 {
            fewest_rows = fewest_rows.min(group.num_rows());
        }
    }
    let projection = leaves.iter().copied().fold(Projection::new(), Projection::leaf);
    // No morsel has room for two row groups.
    let morsel_rows = fewest_rows.saturating_mul(2) - 1;
    let scan = file.scan().projection(projection).access_plan(access_plan).morsel_rows(morsel_rows);
    let reader = scan.reader()?;
    let mut morsels = HashMap::<usize, Vec<Morsel>>::new();
    for morsel in reader.plan()?.into_morsels() {
        let row_group = morsel.row_groups().next().map_or(0, |(index, _)| index);
        morsels.entry(row_group).or_default().push(morsel);
    }
    Ok(Planned { reader, morsels })
}

/// Names `file` in `error`, if it has a name.
pub(super) fn in_file(file: &ParquetFile, error: Error) -> Error {
    match file.name() {
        Some(name) => error.in_file(name),
        None => error,
    }
}
