//! When a row group's size is looked at.

/// So that rows which suddenly grow cannot take a row group far past its size.
const MOST_APART: u64 = 8192;

/// Usually that is after every step, wherever the caller's batches make it end. Content-defined pages
/// must not depend on those, so it is then done at rows that follow from the data alone.
pub(super) struct Checkpoints {
    /// The count of rows at which to look next, unless it is done after every step.
    next: Option<u64>,
}

impl Checkpoints {
    pub(super) fn new(follow_data_alone: bool) -> Self {
        Self { next: follow_data_alone.then_some(1) }
    }

    pub(super) fn restart(&mut self) {
        *self = Self::new(self.next.is_some());
    }

    pub(super) fn rows_to_next(&self, rows: u64) -> Option<u64> {
        self.next.map(|next| next - rows)
    }

    /// Whether a row group of `rows` and `size` is to end for having reached `most_bytes`.
    pub(super) fn is_full(&mut self, rows: u64, size: u64, most_bytes: u64) -> bool {
        match &mut self.next {
            Some(next) if rows < *next => return false,
            Some(next) => {
                let fitting = most_bytes.saturating_sub(size) / (size / rows).max(1);
                *next += fitting.max(rows / 64).clamp(1, rows.min(MOST_APART));
            }
            None => {}
        }
        size >= most_bytes
    }
}
