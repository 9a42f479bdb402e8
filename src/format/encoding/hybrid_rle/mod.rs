//! The hybrid of repeats and packed bits that holds levels, dictionary keys and booleans. Length
//! prefixes and width bytes belong to the page, not to this module.
//!
//! ```
//! use marquetry::encoding::hybrid_rle::{Decoder, encode};
//!
//! let mut bytes = Vec::new();
//! encode(&[5u32, 1, 7, 7], 3, &mut bytes)?;
//! let mut values = [0u32; 4];
//! Decoder::new(bytes.into(), 3)?.read(&mut values)?;
//! assert_eq!(values, [5, 1, 7, 7]);
//! # Ok::<(), marquetry::Error>(())
//! ```

mod decode;
mod encode;

pub use decode::Decoder;
pub(crate) use decode::{FUSED_WIDTH, unknown_key};
pub use encode::encode;
pub(crate) use encode::{
    encode_bits, encode_bits_with_repeats, encode_fitting, encode_with_repeats, write_repeat,
};
