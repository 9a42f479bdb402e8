//! The RLE/bit-packing hybrid, which encodes levels, dictionary indices and booleans. The length
//! prefix or bit-width byte that a page puts before the data is not handled here.
//!
//! The data is a sequence of runs, each after a varint header. If the header's low bit is 0, the
//! run is one value repeated `header >> 1` times. If the bit is 1, the run is `header >> 1` groups
//! of eight bit-packed values.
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
