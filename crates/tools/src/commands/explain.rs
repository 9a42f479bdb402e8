//! A picture of what a scan reads.

use std::io::Write;
use std::ops::Range;

use console::style;
use marquetry::scan::{Plan, Scan};
use marquetry::selection::RowSelection;

use crate::failure::Outcome;
use crate::output::table::screen_width;
use crate::output::{count, escape};

const READ: char = '█';
const UNREAD: char = '·';

pub fn explain(scan: Scan, out: &mut impl Write) -> Outcome {
    let file = scan.file().clone();
    let reader = scan.reader()?;
    let plan = reader.plan()?;
    let mut fetched: Vec<Range<u64>> =
        plan.morsels().iter().flat_map(|morsel| morsel.byte_ranges()).collect();
    fetched.sort_by_key(|range| range.start);
    let is_fetched = |offset: u64| {
        fetched[..fetched.partition_point(|range| range.start <= offset)]
            .last()
            .is_some_and(|range| offset < range.end)
    };
    let width = screen_width().unwrap_or(100).saturating_sub(40).max(10);
    for group in file.metadata().row_groups() {
        let index = group.index();
        let rows = plan.access_plan().rows(group.index()).count();
        let verdict = match remover(&plan, index, 0..group.num_rows()) {
            Some(pruner) => format!("skipped by {pruner}"),
            None if rows == 0 => "not needed".to_owned(),
            None => format!("{} of {} rows read", count(rows), count(group.num_rows())),
        };
        writeln!(out, "{} {verdict}", style(format!("row group {index}:")).bold())?;
        // Planning has parsed each chunk that is read, so one that fails here is not.
        for chunk in group.columns().filter(|_| rows > 0).flatten() {
            let bytes = chunk.byte_range();
            if fetched
                .get(fetched.partition_point(|range| range.start < bytes.start))
                .is_none_or(|range| range.start >= bytes.end)
            {
                continue;
            }
            let name = chunk.descriptor().path().to_string();
            let name = console::pad_str(&escape(&name), 20, console::Alignment::Left, Some("…"))
                .into_owned();
            let Ok(Some(offsets)) = file.offset_index(&chunk) else {
                writeln!(
                    out,
                    "  {name} {} whole chunk, with no offset index",
                    style(READ).green()
                )?;
                continue;
            };
            let mark =
                |page: &marquetry::indexes::PageLocation| match is_fetched(page.byte_range().start)
                {
                    true => READ,
                    false => remover(&plan, index, page.rows())
                        .and_then(|pruner| pruner.chars().next())
                        .unwrap_or(UNREAD),
                };
            let marks: Vec<char> = offsets.pages().iter().map(mark).collect();
            // Where one cell stands for several pages, any that is read shows.
            let shown = marks.len().min(width);
            let cells = (0..shown).map(|cell| {
                let marks = &marks[cell * marks.len() / shown..(cell + 1) * marks.len() / shown];
                match marks.contains(&READ) {
                    true => style(READ).green().to_string(),
                    false => style(marks[0]).dim().to_string(),
                }
            });
            writeln!(
                out,
                "  {name} {} {}/{} pages",
                cells.collect::<String>(),
                marks.iter().filter(|&&mark| mark == READ).count(),
                marks.len()
            )?;
        }
    }
    Ok(writeln!(
        out,
        "{}\n",
        style(format!("{READ} read, p removed by page_index, {UNREAD} not needed")).dim()
    )?)
}

/// The first pruner after which none of `rows` was left.
fn remover(plan: &Plan, row_group: usize, rows: Range<u64>) -> Option<&str> {
    let rows = RowSelection::from_ranges([rows]);
    plan.steps()
        .find(|(_, left)| !rows.is_empty() && left.rows(row_group).intersection(&rows).is_empty())
        .map(|step| step.0)
}
