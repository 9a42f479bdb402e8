//! Prunes a scan and splits it into morsels. The planner asks for the bytes that it needs, so the
//! caller can do the IO.

use std::ops::Range;
use std::sync::Arc;

use super::indexes::PlannerIndexes;
use super::morsel::Morsel;
use super::split::{ChunkLayout, Cost, Splitter};
use crate::base::error::Result;
use crate::base::locks::lock;
use crate::base::ranges::{Loading, merge_ranges};
use crate::base::sizes::narrow;
use crate::base::types::Bytes;
use crate::drive::scan::builder::Order;
use crate::drive::scan::reader::Reader;
use crate::format::indexes::OffsetIndex;
use crate::format::metadata::ColumnChunkMetaData;
use crate::io::read::{Request, SuppliedBytes, read_bytes};
use crate::model::selection::{Access, AccessPlan, RowSelection};
use crate::skip::predicate::Filter;
use crate::skip::prune::{Context, IndexProvider, Pruner, Step};

/// The rows that are left after pruning, and the morsels that read them.
#[derive(Debug, Clone)]
pub struct Plan {
    access_plan: AccessPlan,
    steps: Vec<(String, AccessPlan)>,
    morsels: Vec<Morsel>,
    offset: u64,
}

impl Plan {
    /// Returns the rows to read.
    pub fn access_plan(&self) -> &AccessPlan {
        &self.access_plan
    }

    /// Returns each pruner's name, with the rows that were left after that pruner ran.
    pub fn steps(&self) -> impl Iterator<Item = (&str, &AccessPlan)> {
        self.steps.iter().map(|(name, plan)| (&**name, plan))
    }

    /// Returns the morsels, in the order in which the scan yields rows.
    pub fn morsels(&self) -> &[Morsel] {
        &self.morsels
    }

    /// Returns how many rows the caller still has to skip from the morsels' output to apply the
    /// scan's [offset](crate::scan::Scan::offset). Without a filter or an out-of-order `take`, the
    /// plan already omits those rows.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// Consumes the plan, and returns the morsels.
    pub fn into_morsels(self) -> Vec<Morsel> {
        self.morsels
    }
}

impl Reader {
    /// Prunes the scan and splits it into morsels. Any indexes and bloom filters that are needed
    /// and not cached are fetched in a few merged reads.
    ///
    /// # Errors
    ///
    /// `Io` if an index or a bloom filter cannot be read, `Corrupt` if a chunk's metadata is
    /// damaged, `Misuse` if the scan names rows that the file lacks, and any error of a pruner. A
    /// damaged index is ignored.
    pub fn plan(&self) -> Result<Plan> {
        self.planner()?.run()
    }

    /// Returns a [`Planner`], which plans like [`Self::plan`] but leaves the IO to the caller.
    ///
    /// # Errors
    ///
    /// `Misuse` if the scan names rows that the file lacks.
    pub fn planner(&self) -> Result<Planner> {
        let plan = self.wanted_rows().map_err(|error| self.scan().file.locate(error))?;
        Ok(Planner::new(self, self.pruning_filter().cloned(), plan, Purpose::Scan))
    }
}

/// Why a [`Planner`] runs. Only a whole scan is split into morsels.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Scan,
    /// Pruning a morsel by the dynamic filters.
    DynamicFilter,
    /// Pruning a row group again, without its page index.
    Retry,
}

/// Plans a scan, with the caller doing the IO. Fetch the ranges that [`Self::needs`] returns and
/// [supply](Self::supply) them, until no range is needed. Then call [`Self::finish`].
/// [`Reader::plan`] runs this loop on the file's source.
#[derive(Debug)]
pub struct Planner {
    reader: Reader,
    filter: Option<Filter>,
    plan: AccessPlan,
    steps: Vec<(String, AccessPlan)>,
    indexes: PlannerIndexes,
    /// The requests made by the last [`Self::step`].
    requests: Vec<Arc<Request>>,
    /// The part of the scan's offset that the plan could not apply. `None` until the offset and the
    /// limit have been applied to the plan.
    offset: Option<u64>,
    purpose: Purpose,
    morsels: Option<Vec<Morsel>>,
}

impl Planner {
    pub(crate) fn new(
        reader: &Reader,
        filter: Option<Filter>,
        plan: AccessPlan,
        purpose: Purpose,
    ) -> Self {
        let file = &reader.scan().file;
        Self {
            reader: reader.clone(),
            filter,
            plan,
            steps: Vec::new(),
            requests: Vec::new(),
            indexes: PlannerIndexes {
                supplied: SuppliedBytes::new(file.size),
                cache: file.cache.clone(),
                is_remote: file.source.is_remote(),
                // Without a cache, every morsel of a row group would read the dictionaries again.
                reads_dictionaries: purpose != Purpose::DynamicFilter || file.cache.keeps_data(),
                shows_page_index: purpose != Purpose::Retry,
            },
            offset: None,
            purpose,
            morsels: None,
        }
    }

    /// Returns the byte ranges to fetch next, already merged. The list is empty once planning is
    /// done.
    ///
    /// # Errors
    ///
    /// As [`Reader::plan`], except for `Io`.
    pub fn needs(&mut self) -> Result<Vec<Range<u64>>> {
        let wanted = self.advance().map_err(|error| self.reader.scan().file.locate(error))?;
        Ok(merge_ranges(wanted, self.reader.scan().file.source.merge_gap(), u64::MAX))
    }

    /// Supplies the bytes that start at `offset` in the file.
    pub fn supply(&mut self, offset: u64, bytes: Bytes) {
        lock(self.reader.counters()).add_read(bytes.len() as u64);
        self.indexes.supplied.insert(offset, bytes);
    }

    /// Returns the plan. Call this once [`Self::needs`] returns no range.
    ///
    /// # Errors
    ///
    /// `Misuse` if bytes are still needed, and otherwise as [`Self::needs`].
    pub fn finish(mut self) -> Result<Plan> {
        ensure!(self.needs()?.is_empty(), Misuse, "the planner still needs bytes");
        Ok(Plan {
            access_plan: self.plan,
            steps: self.steps,
            morsels: self.morsels.unwrap_or_default(),
            offset: self.offset.unwrap_or(0),
        })
    }

    pub(crate) fn reader(&self) -> &Reader {
        &self.reader
    }

    /// Returns the leaves whose chunk metadata the planner reads.
    #[cfg(feature = "async")]
    pub(crate) fn leaves(&self) -> Vec<usize> {
        let pruned_by = self.filter.iter().flat_map(Filter::leaves);
        self.reader.leaves().iter().copied().chain(pruned_by).collect()
    }

    /// Combines [`Self::supply`] and [`Self::needs`] for the scan's state machine: takes the
    /// answers to the last requests, and plans as far as possible. Planning is done if no new
    /// request results.
    pub(crate) fn step(&mut self) -> Result<()> {
        for request in std::mem::take(&mut self.requests) {
            let bytes = request.bytes().map_err(|error| self.reader.scan().file.locate(error))?;
            self.indexes.supplied.insert(request.range.start, bytes);
        }
        self.requests = self.needs()?.into_iter().map(Request::new).collect();
        Ok(())
    }

    pub(crate) fn requests(&self) -> &[Arc<Request>] {
        &self.requests
    }

    fn run(mut self) -> Result<Plan> {
        let file = self.reader.scan().file.clone();
        while let needs @ [_, ..] = &self.needs()?[..] {
            for range in needs {
                self.supply(
                    range.start,
                    read_bytes(&file.source, range.clone()).map_err(|error| file.locate(error))?,
                );
            }
        }
        self.finish()
    }

    /// Plans as far as the supplied bytes allow. Returns the byte ranges that are needed to
    /// continue.
    fn advance(&mut self) -> Result<Vec<Range<u64>>> {
        let reader = self.reader.clone();
        let scan = reader.scan();
        let mut wanted = Vec::new();
        let passing_all = Filter::passing_all();
        // From a remote source, ask for what every pruner needs at once. Fetching some unneeded
        // indexes costs less than a round trip for each pruner.
        let is_eager = self.indexes.is_remote;
        for pruner in self.pruners().skip(self.steps.len()).collect::<Vec<_>>() {
            if !wanted.is_empty() && !is_eager {
                break;
            }
            let filter = self.filter.as_ref().unwrap_or(&passing_all);
            match pruner.prune(
                &Context { metadata: scan.file.metadata(), filter, provider: &self.indexes },
                &self.plan,
            )? {
                Step::Need(ranges) => {
                    let before = wanted.len();
                    wanted.extend(self.missing(ranges));
                    ensure!(
                        wanted.len() > before,
                        Misuse,
                        "pruner {} keeps asking for bytes that it has",
                        pruner.name()
                    );
                }
                Step::Done(plan) if wanted.is_empty() => self.record(pruner.name(), &plan)?,
                // An earlier pruner is waiting for bytes, so this pruner will run again after that
                // one.
                Step::Done(_) => {}
            }
        }
        if self.purpose != Purpose::Scan
            || self.morsels.is_some()
            || !wanted.is_empty() && !is_eager
        {
            return Ok(wanted);
        }
        if wanted.is_empty() && self.offset.is_none() {
            self.offset = Some(self.cut_to_offset_and_limit());
        }
        let morsels = match reader.picks() {
            Some(picks) => self.split_picks(picks, &mut wanted)?,
            None => {
                let budget =
                    |chunks: &[_], may_skip_pages| scan.morsel_budget(chunks, may_skip_pages);
                let mut morsels = self.split(&self.plan, budget, &mut wanted)?;
                if scan.order == Order::Reverse {
                    morsels.reverse();
                }
                morsels
            }
        };
        if wanted.is_empty() {
            lock(reader.counters()).morsels += morsels.len() as u64;
            reader.admission().plan(scan.file.metadata(), &morsels)?;
            self.morsels = Some(morsels);
        }
        Ok(wanted)
    }

    /// Applies the scan's offset and limit to the plan, as far as that is possible before decoding.
    /// Returns the part of the offset that is still to be skipped.
    fn cut_to_offset_and_limit(&mut self) -> u64 {
        let scan = self.reader.scan();
        let is_whole = scan.limit.is_none() && scan.offset == 0;
        if is_whole || self.reader.drops_rows() || self.reader.picks().is_some() {
            return scan.offset;
        }
        // With a pruning filter, leave the offset's rows in the plan. If an index proves wrong, the
        // row group is pruned again, which would bring the removed rows back.
        let start = if self.filter.is_none() { scan.offset.min(self.plan.count()) } else { 0 };
        let end = scan.limit.map_or(u64::MAX, |limit| limit.saturating_add(scan.offset));
        self.plan.keep_places(start..end, scan.order == Order::Reverse);
        scan.offset - start
    }

    fn pruners(&self) -> impl Iterator<Item = Arc<dyn Pruner>> {
        let pruners = self.reader.scan().pruners.iter().cloned();
        pruners.filter(|pruner| self.filter.is_some() || !pruner.needs_filter())
    }

    fn missing(&self, ranges: Vec<Range<u64>>) -> impl Iterator<Item = Range<u64>> {
        ranges
            .into_iter()
            .filter(|range| self.indexes.supplied.get(range.clone()).is_none())
            .map(|range| self.indexes.supplied.clip(range))
    }

    fn record(&mut self, pruner: &str, left: &AccessPlan) -> Result<()> {
        let groups_before = self.plan.row_groups().count();
        let rows_before = self.plan.count();
        self.plan.intersect(left)?;
        let groups = (groups_before - self.plan.row_groups().count()) as u64;
        let rows = rows_before - self.plan.count();
        match self.purpose {
            Purpose::Scan => lock(self.reader.counters()).add_pruned(pruner, groups, rows),
            Purpose::DynamicFilter => {
                lock(self.reader.counters()).add_pruned("dynamic_filter", 0, rows)
            }
            Purpose::Retry => {}
        }
        self.steps.push((pruner.to_owned(), self.plan.clone()));
        Ok(())
    }

    /// Splits an out-of-order `take` into one morsel for each consecutive slice of `picks`. The
    /// morsel holds all the rows of that slice, wherever they are in the file.
    fn split_picks(&self, picks: &[u64], wanted: &mut Vec<Range<u64>>) -> Result<Vec<Morsel>> {
        let most = narrow(self.reader.scan().most_in_morsel().rows.clamp(1, u32::MAX.into()));
        let mut morsels = Vec::new();
        for start in (0..picks.len()).step_by(most) {
            let own = start..picks.len().min(start + most);
            let mut plan = self.plan.clone();
            plan.select_file_rows(&RowSelection::from_rows(&picks[own.clone()]))?;
            let budget = Cost { rows: u64::MAX, ..self.reader.scan().most_in_morsel() };
            let pieces = self.split(&plan, |_, _| budget, wanted)?;
            let parts = Vec::from_iter(pieces.into_iter().flat_map(|piece| piece.parts));
            if !parts.is_empty() {
                morsels.push(Morsel { parts, picks: Some(own) });
            }
        }
        Ok(morsels)
    }

    /// Splits `plan` into morsels. If an offset index is missing, its range is added to `wanted`,
    /// and the caller has to discard the result.
    fn split(
        &self,
        plan: &AccessPlan,
        budget_for: impl Fn(&[ColumnChunkMetaData], bool) -> Cost,
        wanted: &mut Vec<Range<u64>>,
    ) -> Result<Vec<Morsel>> {
        let mut splitter = Splitter::default();
        for index in plan.row_groups() {
            let group = self.reader.scan().file.metadata().row_group(index)?;
            let rows = plan.rows(index);
            let chunks = group.columns_at(self.reader.leaves())?;
            let sizes = chunks.iter().map(ColumnChunkMetaData::compressed_size);
            let cost = Cost { rows: rows.count(), bytes: sizes.fold(0, u64::saturating_add) };
            let may_skip_pages =
                self.reader.drops_rows() || matches!(plan.access(index), Access::Select(_));
            let budget = budget_for(&chunks, may_skip_pages);
            let needs_index = may_skip_pages || cost.exceeds(budget);
            let mut layouts = Vec::with_capacity(chunks.len());
            for chunk in &chunks {
                layouts.push(ChunkLayout {
                    leaf: chunk.descriptor().index(),
                    bytes: chunk.byte_range(),
                    index: if needs_index { self.trusted_offsets(chunk, wanted)? } else { None },
                });
            }
            if wanted.is_empty() {
                splitter.add(group, &rows, &layouts, budget);
            }
        }
        Ok(splitter.finish())
    }

    /// Returns the chunk's offset index if it is loaded and can be trusted. If the index has not
    /// been supplied yet, adds its range to `wanted`.
    fn trusted_offsets(
        &self,
        chunk: &ColumnChunkMetaData,
        wanted: &mut Vec<Range<u64>>,
    ) -> Result<Option<Arc<OffsetIndex>>> {
        match self.indexes.offset_index(chunk) {
            Ok(Loading::Ready(index)) => return Ok(index.filter(|index| index.is_trusted())),
            Ok(Loading::Needs(range)) => wanted.push(range),
            Err(error) if error.may_be_ignored() => {}
            Err(error) => return Err(error),
        }
        Ok(None)
    }
}
