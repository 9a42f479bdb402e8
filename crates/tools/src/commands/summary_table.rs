//! Fitting the summary's table to a screen, with each name, type and range whole.

use console::measure_text_width;

use crate::output::table::GAP;

const BAR_WIDTH: usize = 7;
/// Names are wrapped to no less than this.
const NARROWEST_NAME: usize = 12;

/// What is said of one leaf. Its texts are escaped.
#[derive(Default)]
pub struct Leaf {
    pub name: String,
    pub data_type: String,
    /// Of the file's bytes.
    pub share: Option<f64>,
    pub ratio: String,
    pub nulls: String,
    pub encodings: String,
    /// In the pieces between which a line may end.
    pub range: Vec<String>,
}

/// What a narrow screen does without. Each step includes those before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Saving {
    Nothing,
    Bar,
    RangesOnOneLine,
    Encodings,
    Ratio,
}

struct Column {
    heading: &'static str,
    is_number: bool,
    /// For each leaf, its lines.
    cells: Vec<Vec<String>>,
}

pub struct SummaryTable(Vec<Column>);

impl SummaryTable {
    pub fn new(leaves: &[Leaf], screen: Option<usize>) -> Self {
        use Saving::*;
        let screen = screen.unwrap_or(usize::MAX);
        let mut tables = [Nothing, Bar, RangesOnOneLine, Encodings, Ratio]
            .into_iter()
            .map(|saving| Self::saving(leaves, saving, screen));
        tables.find(|table| table.width() <= screen).unwrap_or_else(|| {
            let mut table = Self::saving(leaves, Ratio, screen);
            let room =
                screen.saturating_sub(table.width() - table.0[0].width()).max(NARROWEST_NAME);
            for name in &mut table.0[0].cells {
                let parts =
                    name[0].split_inclusive('.').flat_map(|part| textwrap::wrap(part, room));
                *name = pack(parts, "", room);
            }
            table
        })
    }

    fn saving(leaves: &[Leaf], saving: Saving, screen: usize) -> Self {
        let column = |heading, is_number, text: &dyn Fn(&Leaf) -> String| Column {
            heading,
            is_number,
            cells: leaves.iter().map(|leaf| vec![text(leaf)]).collect(),
        };
        let share = |leaf: &Leaf| match leaf.share {
            Some(share) if saving < Saving::Bar => {
                format!("{:>3.0}% {}", share * 100.0, bar(share))
            }
            Some(share) => format!("{:>4.0}%", share * 100.0),
            None => String::new(),
        };
        let mut table = Self(vec![
            column("column", false, &|leaf| leaf.name.clone()),
            column("type", false, &|leaf| leaf.data_type.clone()),
            column("share", false, &share),
        ]);
        if saving < Saving::Ratio {
            table.0.push(column("ratio", true, &|leaf| leaf.ratio.clone()));
        }
        table.0.push(column("nulls", true, &|leaf| leaf.nulls.clone()));
        if saving < Saving::Encodings {
            table.0.push(column("encodings", false, &|leaf| leaf.encodings.clone()));
        }
        let pieces = leaves.iter().flat_map(|leaf| &leaf.range);
        let widest_piece = pieces.map(|piece| measure_text_width(piece)).max().unwrap_or(0);
        let room = match saving < Saving::RangesOnOneLine {
            true => usize::MAX,
            false => screen.saturating_sub(table.width() + GAP.len()).max(widest_piece),
        };
        let cells = leaves.iter().map(|leaf| pack(&leaf.range, " ", room)).collect();
        let ranges = Column { heading: "range", is_number: false, cells };
        table.0.push(ranges);
        table
    }

    fn width(&self) -> usize {
        self.0.iter().map(|column| column.width() + GAP.len()).sum::<usize>() - GAP.len()
    }

    /// Each with whether its column is of numbers.
    pub fn headings(&self) -> impl Iterator<Item = (&str, bool)> {
        self.0.iter().map(|column| (column.heading, column.is_number))
    }

    /// The cells of each line.
    pub fn lines(&self) -> Vec<Vec<&str>> {
        let mut lines = Vec::new();
        for leaf in 0..self.0[0].cells.len() {
            let cells = self.0.iter().map(|column| &column.cells[leaf]);
            for line in 0..cells.clone().map(Vec::len).max().unwrap_or(0) {
                lines.push(
                    cells.clone().map(|cell| cell.get(line).map_or("", String::as_str)).collect(),
                );
            }
        }
        lines
    }

    /// What the marks and the headings that it has mean.
    pub fn legend(&self) -> Vec<&'static str> {
        let has = |heading| self.0.iter().any(|column| column.heading == heading);
        let shows =
            |column: &Column, mark| column.cells.iter().flatten().any(|line| line.contains(mark));
        let entries = [
            (shows(&self.0[1], '!'), "!: never null"),
            (shows(&self.0[1], '['), "[]: in a list or a map"),
            (shows(&self.0[self.0.len() - 1], '…'), "…: cut short"),
            (true, "share: of the file's bytes"),
            (has("ratio"), "ratio: of raw to compressed size"),
            (!has("encodings"), "`meta` shows the encodings"),
        ];
        entries.into_iter().filter_map(|(is_needed, entry)| is_needed.then_some(entry)).collect()
    }
}

impl Column {
    fn width(&self) -> usize {
        let lines = self.cells.iter().flatten().map(|line| measure_text_width(line));
        lines.fold(self.heading.len(), usize::max)
    }
}

/// Lines of as many `pieces` as fit in `width`.
fn pack(pieces: impl IntoIterator<Item: AsRef<str>>, between: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for piece in pieces {
        let piece = piece.as_ref();
        match lines.last_mut() {
            Some(line)
                if measure_text_width(line) + between.len() + measure_text_width(piece)
                    <= width =>
            {
                line.extend([between, piece]);
            }
            _ => lines.push(piece.to_owned()),
        }
    }
    lines
}

fn bar(share: f64) -> String {
    let eighths = (share * 8.0 * BAR_WIDTH as f64).ceil() as usize;
    (0..BAR_WIDTH)
        .filter_map(|cell| " ▏▎▍▌▋▊▉█".chars().nth(eighths.saturating_sub(cell * 8).min(8)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(name: &str, screen: usize) -> Vec<String> {
        let leaf = Leaf {
            name: name.to_owned(),
            data_type: "timestamp(millis, utc)".to_owned(),
            share: Some(1.0),
            ratio: "1.1×".to_owned(),
            nulls: "0".to_owned(),
            encodings: "dict,plain".to_owned(),
            range: vec!["2021-12-01T00:00:00Z to".to_owned(), "2021-12-01T10:30:01Z".to_owned()],
        };
        let table = SummaryTable::new(&[leaf], Some(screen));
        assert!(table.width() <= screen);
        table.lines().iter().map(|cells| cells.join("|")).collect()
    }

    #[test]
    fn types_and_ranges_outlast_the_bar_and_the_encodings() {
        let (data_type, low, high) =
            ("timestamp(millis, utc)", "2021-12-01T00:00:00Z to", "2021-12-01T10:30:01Z");
        assert_eq!(
            lines("t", 116),
            [format!("t|{data_type}|100% ███████|1.1×|0|dict,plain|{low} {high}")]
        );
        assert_eq!(
            lines("t", 115),
            [format!("t|{data_type}| 100%|1.1×|0|dict,plain|{low} {high}")]
        );
        assert_eq!(
            lines("t", 80),
            [format!("t|{data_type}| 100%|1.1×|0|{low}"), format!("|||||{high}")]
        );
        let long = ["n".repeat(17), "n".repeat(3)];
        let expected =
            [format!("{}|{data_type}| 100%|0|{low}", long[0]), format!("{}||||{high}", long[1])];
        assert_eq!(lines(&long.concat(), 80), expected);
    }
}
