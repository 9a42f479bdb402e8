//! Positions in a filter's text, for error messages.

use std::sync::Arc;

use crate::base::error::Error;
use crate::base::lexer::point_at;

/// A filter's text and the position of a name or a literal there, so that an error can point at the
/// position. `None` for a predicate that was built in code.
#[derive(Debug, Clone, Default)]
pub(super) struct TextOrigin(pub(super) Option<(Arc<str>, usize)>);

impl TextOrigin {
    pub(super) fn point(&self, error: Error) -> Error {
        match &self.0 {
            Some((text, position)) => point_at(text, *position, error),
            None => error,
        }
    }
}
