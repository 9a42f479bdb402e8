//! The condition `BOX_INTERSECTS` (Cargo feature `geometry`).

mod box_test;
mod covering;

use std::sync::Arc;

use super::{ColumnRef, Condition, Predicate};
use crate::base::error::Result;
use crate::base::lexer::Lexer;
use crate::format::geometry::Window;

impl ColumnRef {
    /// `BOX_INTERSECTS(column, xmin, ymin, xmax, ymax)`: whether a shape's own box meets this one,
    /// edges included. An `xmin` above `xmax` wraps the antimeridian. An empty shape meets none.
    ///
    /// It is for a column of WKB, annotated or not. On geography it keeps every row that could pass,
    /// under `NOT` too, and so may keep some more. A value that is not WKB fails the scan.
    pub fn box_intersects(self, xmin: f64, ymin: f64, xmax: f64, ymax: f64) -> Predicate {
        self.meets(Condition::Custom(Arc::new(Window { x: (xmin, xmax), y: (ymin, ymax) })))
    }
}

/// Parses what follows `BOX_INTERSECTS(column`.
pub(super) fn parse_box(column: ColumnRef, lexer: &mut Lexer<'_>) -> Result<Predicate> {
    let mut side = |name: &str| {
        if !lexer.eat(",") {
            return Err(lexer.expected(format_args!("a comma, and then {name}")));
        }
        let start = lexer.clone();
        lexer.number().parse().map_err(|_| start.expected(format_args!("a number for {name}")))
    };
    let predicate =
        column.box_intersects(side("xmin")?, side("ymin")?, side("xmax")?, side("ymax")?);
    lexer.expect(")")?;
    Ok(predicate)
}
