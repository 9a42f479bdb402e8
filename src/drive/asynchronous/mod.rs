//! Reading and writing from `async` code, on any runtime (Cargo feature `async`).
//!
//! A stream drives the same [state machine](crate::scan) as a blocking scan. Batches are decoded
//! and encoded on rayon, not on the executor's threads. The exceptions are `threads(1)`, which
//! keeps all work on the polling thread, and WebAssembly, which has no other threads. Pruning
//! always runs on the polling thread. Any future or stream may be dropped at any point.
//!
//! ```
//! use futures_util::TryStreamExt;
//! use marquetry::{ParquetFile, types::Bytes};
//!
//! # futures_executor::block_on(async {
//! let source = Bytes::from(std::fs::read("testdata/trips.parquet")?);
//! let file = ParquetFile::open_async(source).await?;
//! let mut batches = file.scan().columns(["id"]).stream().await?;
//! while let Some(batch) = batches.try_next().await? {
//!     assert_eq!(batch.len(), 8);
//! }
//! # Ok::<(), marquetry::Error>(())
//! # }).unwrap();
//! ```

// | Module   | Job                                                                |
// |----------|--------------------------------------------------------------------|
// | `source` | The `AsyncSource` trait, and a type-erased wrapper for it          |
// | `file`   | Opens files and loads indexes, with the blocking API's parsers     |
// | `keys`   | Loads decryption keys ahead of the code that would block on them   |
// | `stream` | Turns each action of the scan's state machine into a future        |
// | `writer` | Runs a `FileWriter` on a buffer, and drains the buffer to the sink |
//
// `rolling` spreads rows over several such writers, and `blocking` lets blocking code use a sink.
//
// `offload` moves CPU work off the executor. The result comes back through a channel, so no
// particular runtime is needed.

#[cfg(not(target_family = "wasm"))]
mod blocking;
mod file;
#[cfg_attr(not(feature = "encryption"), path = "no_keys.rs")]
mod keys;
mod rolling;
mod source;
mod stream;
mod writer;

#[cfg(not(target_family = "wasm"))]
pub use blocking::BlockingSink;
pub use rolling::AsyncRollingWriter;
pub use source::AsyncSource;
pub use stream::BatchStream;
pub use writer::{AsyncFileWriter, AsyncSink};

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use futures_channel::oneshot;

use crate::drive::workers::Threads;

/// Starts `job` off the executor, and returns a future for the result. `job` receives a function
/// that returns `false` once that future has been dropped. A panic in `job` resumes in the future.
fn offload<T: Send + 'static, F: FnOnce(&dyn Fn() -> bool) -> T + Send + 'static>(
    threads: &Threads,
    job: F,
) -> impl Future<Output = T> + use<T, F> {
    let (sender, receiver) = oneshot::channel();
    threads.spawn(move || {
        let outcome = catch_unwind(AssertUnwindSafe(|| job(&|| !sender.is_canceled())));
        _ = sender.send(outcome);
    });
    async {
        receiver
            .await
            .unwrap_or_else(|dropped| Err(Box::new(dropped)))
            .unwrap_or_else(|panic| resume_unwind(panic))
    }
}
