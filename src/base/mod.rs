//! The bottom layer: errors, limits, memory and SIMD kernels. Nothing here knows how a Parquet file
//! is laid out, and nothing here imports another layer.
//!
//! | Module            | Job                                                                |
//! |-------------------|--------------------------------------------------------------------|
//! | `error`           | The one error type, and the macros `error!`, `bail!` and `ensure!` |
//! | `limits`, `sizes` | Keep the sizes that a file claims from exhausting memory           |
//! | `types`           | Physical types, and the buffers, bitmaps and views that hold data  |
//! | `kernel`          | The hot loops, in scalar and SIMD versions                         |
//! | `utf8`            | Validates a whole column of strings at once                        |
//! | `lexer`           | The tokenizer for schemas, column paths and filters                |
//! | `ranges`          | Merges ranges of rows or bytes                                     |
//! | `locks`           | Locks a mutex, ignoring poisoning                                  |
//! | `platform`        | Hides the differences of WebAssembly                               |

// Declared first, because its macros are visible only to the modules that follow.
#[macro_use]
pub mod error;
pub(crate) mod kernel;
pub(crate) mod lexer;
pub(crate) mod limits;
pub(crate) mod locks;
pub(crate) mod platform;
pub(crate) mod ranges;
pub(crate) mod sizes;
pub mod types;
pub(crate) mod utf8;
