//! Aligned columns that stream, and fit the terminal if there is one.

use std::io::{Result, Write};

use console::{Alignment, Term, measure_text_width, pad_str, style, truncate_str};

use super::escape;

/// Widths are taken from this many rows, or fewer if they have so many bytes. The rest stream past.
const SAMPLE: usize = 1000;
const SAMPLE_BYTES: usize = 4 << 20;
pub const GAP: &str = "  ";
/// Columns are left out before others are squeezed below this.
const NARROWEST: usize = 12;

pub struct Table {
    /// The header, then the rows that have not been printed.
    held: Vec<Vec<String>>,
    held_bytes: usize,
    alignments: Vec<Alignment>,
    widths: Option<Vec<usize>>,
    screen: Option<usize>,
}

pub fn screen_width() -> Option<usize> {
    Term::stdout().size_checked().map(|(_, columns)| columns.into())
}

impl Table {
    /// Each heading comes with whether its column is of numbers.
    pub fn new<'a>(headings: impl IntoIterator<Item = (&'a str, bool)>) -> Self {
        let align = |is_number| if is_number { Alignment::Right } else { Alignment::Left };
        let (header, alignments) = headings
            .into_iter()
            .map(|(name, is_number)| (escape(name).into_owned(), align(is_number)))
            .unzip();
        Self { held: vec![header], held_bytes: 0, alignments, widths: None, screen: screen_width() }
    }

    pub fn row(
        &mut self,
        cells: impl IntoIterator<Item: AsRef<str>>,
        out: &mut impl Write,
    ) -> Result<()> {
        let row = Vec::from_iter(cells.into_iter().map(|cell| escape(cell.as_ref()).into_owned()));
        self.held_bytes += row.iter().map(String::len).sum::<usize>();
        self.held.push(row);
        if self.held.len() > SAMPLE || self.held_bytes > SAMPLE_BYTES {
            self.flush(out)
        } else {
            Ok(())
        }
    }

    pub fn finish(mut self, out: &mut impl Write) -> Result<()> {
        self.flush(out)?;
        let hidden = self.alignments.len() - self.widths.map_or(0, |widths| widths.len());
        if hidden > 0 {
            writeln!(
                out,
                "{}",
                style(format!("{hidden} more columns do not fit; a pipe or a file gets them all"))
                    .dim()
            )?;
        }
        Ok(())
    }

    fn flush(&mut self, out: &mut impl Write) -> Result<()> {
        let mut is_header = self.widths.is_none();
        let widths = self.widths.take().unwrap_or_else(|| self.fit());
        for row in self.held.drain(..) {
            let cells = row.iter().zip(&widths).zip(&self.alignments).map(
                |((cell, &width), &alignment)| {
                    // A number with digits cut off would be a different number.
                    let is_cut = self.screen.is_some()
                        && measure_text_width(cell) > width
                        && (alignment == Alignment::Left || is_header);
                    pad_str(
                        &if is_cut { truncate_str(cell, width, "…") } else { cell.into() },
                        width,
                        alignment,
                        None,
                    )
                    .into_owned()
                },
            );
            let line = cells.collect::<Vec<_>>().join(GAP);
            if std::mem::take(&mut is_header) {
                let rule =
                    widths.iter().map(|&width| "─".repeat(width)).collect::<Vec<_>>().join(GAP);
                writeln!(out, "{}\n{}", style(line.trim_end()).bold(), style(rule).dim())?;
            } else {
                writeln!(out, "{}", line.trim_end())?;
            }
        }
        self.widths = Some(widths);
        self.held_bytes = 0;
        Ok(())
    }

    fn fit(&self) -> Vec<usize> {
        let widest = |column: usize| {
            self.held.iter().map(|row| measure_text_width(&row[column])).max().unwrap_or(0)
        };
        let natural: Vec<usize> = (0..self.alignments.len()).map(widest).collect();
        let capped = |count: usize, cap: usize| {
            let columns = natural.iter().zip(&self.alignments).take(count);
            columns.map(
                move |(&width, &alignment)| {
                    if alignment == Alignment::Left { width.min(cap) } else { width }
                },
            )
        };
        let Some(screen) = self.screen else { return capped(natural.len(), 200).collect() };
        let fits = |count, cap| {
            capped(count, cap).map(|width| width + GAP.len()).sum::<usize>() <= screen + GAP.len()
        };
        let count =
            (1..=natural.len()).take_while(|&count| fits(count, NARROWEST)).last().unwrap_or(1);
        capped(
            count,
            (NARROWEST..=screen).take_while(|&cap| fits(count, cap)).last().unwrap_or(screen),
        )
        .collect()
    }
}
