//! Page compression. Each codec is a Cargo feature. Zstandard, and Snappy when compressing, reuse
//! one context per thread.
//!
//! ```
//! use marquetry::compression::{Compression, compress, decompress};
//!
//! let mut packed = Vec::new();
//! compress(Compression::Zstd, None, b"tessera", &mut packed)?;
//! assert_eq!(decompress(Compression::Zstd, &packed, 7)?, "tessera");
//! # Ok::<(), marquetry::Error>(())
//! ```

// `decode` and `encode` each have one `match` on the codec, with an arm for each enabled feature.
// `snappy` is our own Snappy decoder, and `codec` lets callers bring theirs. This file has the
// `Compression` enum, with its names and Thrift ids.
mod codec;
mod decode;
mod encode;
#[cfg(feature = "snappy")]
mod snappy;

pub use codec::Codec;
pub(crate) use codec::OwnCodec;
pub use decode::decompress;
pub(crate) use decode::{can_stop_early, decompress_or_borrow, decompress_prefix};
pub use encode::compress;
pub(crate) use encode::compress_in_sections;

use std::fmt;
use std::str::FromStr;

use marquetry_format::CompressionCodec;

use crate::base::error::{Error, Result};

/// The compression codec of a chunk.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Compression {
    /// No compression.
    Uncompressed,
    /// Raw Snappy blocks, without framing.
    Snappy,
    /// gzip, at levels 0 to 9.
    Gzip,
    /// LZO, which is neither read nor written.
    Lzo,
    /// Brotli, at levels 0 to 11.
    Brotli,
    /// The deprecated LZ4 codec, with Hadoop framing, LZ4 framing or none. It is read but not
    /// written.
    Lz4,
    /// Zstandard, at levels up to 22.
    Zstd,
    /// Raw LZ4 blocks, without framing.
    Lz4Raw,
    /// A codec from a later version of the format.
    Unknown(i32),
}

/// The known codecs and their names. A codec's index here is its Thrift id.
const KNOWN: [(Compression, &str); 8] = [
    (Compression::Uncompressed, "none"),
    (Compression::Snappy, "snappy"),
    (Compression::Gzip, "gzip"),
    (Compression::Lzo, "lzo"),
    (Compression::Brotli, "brotli"),
    (Compression::Lz4, "lz4"),
    (Compression::Zstd, "zstd"),
    (Compression::Lz4Raw, "lz4_raw"),
];

impl Compression {
    pub(crate) fn from_thrift(CompressionCodec(id): CompressionCodec) -> Self {
        KNOWN.get(id as usize).map_or(Self::Unknown(id), |entry| entry.0)
    }

    pub(crate) fn to_thrift(self) -> CompressionCodec {
        CompressionCodec(match self {
            Self::Unknown(id) => id,
            _ => KNOWN.iter().take_while(|entry| entry.0 != self).count() as i32,
        })
    }

    /// Returns the error for a codec that this build does not support.
    fn unavailable(self) -> Error {
        match self {
            Self::Lzo => error!(Unsupported, "LZO compression is not supported"),
            Self::Unknown(id) => error!(Unsupported, "compression codec {id} is unknown"),
            Self::Lz4Raw => error!(Unsupported, "{self} needs the Cargo feature `lz4`"),
            _ => error!(Unsupported, "{self} needs the Cargo feature `{self}`"),
        }
    }
}

impl fmt::Display for Compression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match KNOWN.iter().find(|entry| entry.0 == *self) {
            Some(entry) => f.pad(entry.1),
            None => write!(f, "codec {}", self.to_thrift().0),
        }
    }
}

/// Parses the names that `Display` prints, in any letter case.
impl FromStr for Compression {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let name =
            name.trim().to_ascii_lowercase().replace('-', "_").replace("uncompressed", "none");
        let known = KNOWN.iter().find(|entry| entry.1 == name).map(|entry| entry.0);
        known.ok_or_else(|| {
            error!(Misuse, "{name:?} is not one of none, snappy, gzip, brotli, zstd and lz4_raw")
        })
    }
}
