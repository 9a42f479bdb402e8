//! Geometry and geography columns: their values, which are well-known binary (WKB), and statistics.
//!
//! These columns are read as binary. [`Geometry`] parses one value, [`GeometryStatistics`] gives
//! the bounding box and the geometry types of a chunk, and
//! [`box_intersects`](crate::predicate::ColumnRef::box_intersects) filters rows.
//!
//! ```
//! use marquetry::geometry::Geometry;
//!
//! let wkb = [&[1, 1, 0, 0, 0][..], &4.5f64.to_le_bytes(), &52f64.to_le_bytes()].concat();
//! let point = Geometry::parse(&wkb)?;
//! assert_eq!(point.to_string(), "POINT (4.5 52)");
//! assert_eq!(point.bounding_box().map(|bounds| bounds.y), Some((52.0, 52.0)));
//! # Ok::<(), marquetry::Error>(())
//! ```

// Everything here needs only bounding boxes, types or text, so WKB is streamed as events and never
// built into objects:
//
// ```text
// wkb (events) --> value (box, WKT) --+--> statistics          collected on write, and verified
//                                     +--> window <-- sphere   tested against a query's box
// ```
//
// `sphere` bounds geographies, whose edges are curved. `geoparquet` and `geoarrow` handle the two
// other ways of declaring a geometry column: a footer key, and an Arrow extension type.

mod geoarrow;
mod geoparquet;
mod sphere;
mod statistics;
mod value;
mod window;
mod wkb;

pub use geoarrow::{from_geoarrow, to_geoarrow};
pub(crate) use geoparquet::GeoColumn;
pub use geoparquet::geoparquet_columns;
pub use statistics::GeometryStatistics;
pub(crate) use statistics::{GeometryCollector, verify_statistics};
pub use value::Geometry;
pub(crate) use window::{Surface, Window};
pub use wkb::GeometryType;
