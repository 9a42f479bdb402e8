//! Text that has been read to its end, as typed rows.

use marquetry::scan::Scan;
use marquetry::schema::{ColumnPath, DataType, Schema};
use marquetry::{Batch, Column, Result};

use super::source::{Line, Origins};

use crate::failure::Outcome;

/// The types that `--schema` gives.
pub type Stated = Vec<(ColumnPath, DataType)>;

pub struct Rows {
    pub schema: Schema,
    pub count: u64,
    pub batches: Box<dyn Iterator<Item = Result<Batch>>>,
}

impl Rows {
    /// Reads the `staged` text, whose last column has each row's line, and has `convert` type it.
    pub(super) fn new(
        schema: Schema,
        staged: Scan,
        convert: impl Fn(&[Column], &[Line]) -> Result<Vec<Column>> + Send + 'static,
    ) -> Outcome<Self> {
        let count = staged.file().metadata().num_rows();
        let fields = schema.fields().clone();
        let batches = staged.threads(1).batches()?.map(move |batch| {
            let mut texts = batch?.into_columns();
            let lines = texts.split_off(texts.len() - 1);
            Batch::new(fields.clone(), convert(&texts, lines[0].values()?)?)
        });
        let batches: Box<dyn Iterator<Item = _>> = match rayon::current_num_threads() {
            1 => Box::new(batches),
            _ => Box::new(made_ahead(batches)),
        };
        Ok(Self { schema, count, batches })
    }
}

/// Makes each item on another thread, while the caller uses the one before.
fn made_ahead<T: Send + 'static>(
    mut items: impl Iterator<Item = T> + Send + 'static,
) -> impl Iterator<Item = T> {
    let (sender, receiver) = std::sync::mpsc::sync_channel(2);
    let mut maker =
        Some(std::thread::spawn(move || _ = items.try_for_each(|item| sender.send(item))));
    // A thread that died must not pass for the end of the items.
    let check_end =
        move || maker.take()?.join().err().map(|panic| std::panic::resume_unwind(panic));
    receiver.into_iter().chain(std::iter::from_fn(check_end))
}

/// Calls `convert`, and gives an error the line of the first of `texts` that fails alone.
pub(super) fn convert_lines(
    texts: &Column,
    path: &ColumnPath,
    origins: &Origins,
    line_of: impl Fn(usize) -> Line,
    convert: impl Fn(&Column) -> Result<Column>,
) -> Result<Column> {
    convert(texts).map_err(|error| {
        let alone = |slot| Some((slot, convert(&texts.slice(slot..slot + 1).ok()?).err()?));
        match (0..texts.len()).find_map(alone) {
            Some((slot, cause)) => {
                origins.error(line_of(slot), format_args!(", column {path}: {cause}"))
            }
            None => error.in_column(path),
        }
    })
}
