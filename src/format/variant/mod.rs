//! Variant, Parquet's type for semi-structured data: the binary encoding, and shredding.
//!
//! A Variant value is stored as two binaries: `metadata`, a dictionary of field names, and `value`.
//! *Shredding* moves parts of each value into ordinary typed leaves, under `typed_value`, where
//! they get statistics and encodings of their own. Whatever does not fit those leaves stays in
//! `value`, and is called the *remainder*. A *shape* is the data type that says which parts to
//! shred. A *whole* value is one that is not shredded.
//!
//! | For | Use |
//! |---|---|
//! | One value | [`Variant`] to read a value, and [`VariantBuf`] to build one |
//! | A column of whole values | [`values`], [`to_json`], [`from_values`] and [`from_json`] |
//! | Reading | [`Scan::whole_variants`](crate::scan::Scan::whole_variants) and [`Scan::variant_path`](crate::scan::Scan::variant_path) |
//! | Filtering | [`ColumnRef::at`](crate::predicate::ColumnRef::at) |
//! | Writing | [`field`], with a shape of your own or from [`infer_shape`] |
//!
//! ```
//! use marquetry::variant::{Content, VariantBuf};
//!
//! let event = VariantBuf::from_json(r#"{"user": {"id": 7}, "tags": ["a"]}"#)?;
//! let id = event.as_variant().get(&"user.id".parse()?)?.unwrap();
//! assert!(matches!(id.content()?, Content::Int8(7)));
//! assert_eq!(event.as_variant().to_json()?, r#"{"tags":["a"],"user":{"id":7}}"#);
//! # Ok::<(), marquetry::Error>(())
//! ```

// One value is read by `value` and `names`, and written by `encoder` and `scalar`, which `builder`
// and `json` drive. The other files work on columns:
//
// ```text
//               shred (to a shape, which `infer` can choose)
// whole values ----------------------------------------------> shredded column
//   (column)   <----------------------------------------------        |
//                           group (unshreds)                          | route
//                                                                     v
//                                                          the values at one path
// ```
//
// `route` exists so that reading or filtering one path needs only that path's leaves. `typed`
// converts scalars to and from typed leaves for all three directions.

mod builder;
mod bytes;
mod column;
mod encoder;
mod group;
mod infer;
mod json;
mod names;
mod path;
mod route;
mod scalar;
mod shred;
mod typed;
mod value;

pub use builder::{ArrayBuilder, ObjectBuilder, Slot, VariantBuf};
pub use column::{from_json, from_values, is_variant, to_json, unshred, values, verify};
pub use infer::infer_shape;
pub use path::VariantPath;
pub(crate) use route::{Route, typed_as};
pub use shred::field;
pub(crate) use shred::shred;
pub(crate) use typed::{TypedBuilder, check_typed, type_of};
pub use value::{Array, Content, Object, Variant};
