//! Geometry and geography: their values, which are WKB, and their statistics.
//!
//! A column of them reads as bytes. [`Geometry`] looks inside one value, [`GeometryStatistics`] says
//! what a chunk holds, and [`box_intersects`](crate::predicate::ColumnRef::box_intersects) filters.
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
