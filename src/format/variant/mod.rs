//! Variant: values of any shape, their bytes, and their shredding into typed leaves.
//!
//! | For | Use |
//! |---|---|
//! | One value | [`Variant`] to look inside it, and [`VariantBuf`] to make it |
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
