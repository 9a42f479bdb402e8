//! The condition `BOX_INTERSECTS` (Cargo feature `geometry`).
//!
//! WKB has no useful min/max, so the condition is a `Check`. `box_test` tests each row by its
//! geometry's bounding box, and prunes chunks by their geospatial statistics. If a GeoParquet file
//! has bounding box columns, `covering` adds plain range tests on those, which can also prune
//! pages.

mod box_test;
mod covering;

use std::sync::Arc;

use super::{ColumnRef, Condition, Predicate};
use crate::base::error::Result;
use crate::base::lexer::Lexer;
use crate::format::geometry::Window;

impl ColumnRef {
    /// `BOX_INTERSECTS(column, xmin, ymin, xmax, ymax)`: true if a geometry's bounding box
    /// intersects the given box, edges included. If `xmin` is greater than `xmax`, the box wraps
    /// around the antimeridian. An empty geometry intersects no box.
    ///
    /// The column must hold WKB, with or without a geospatial annotation. A value that is not WKB
    /// fails the scan. For geographies the test is conservative, with or without `NOT`: every row
    /// that could pass is kept, and so some extra rows may be too.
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
