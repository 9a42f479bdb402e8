//! [`marquetry`] as the Parquet layer of DataFusion, and with the Cargo feature `ballista`, of a
//! Ballista cluster. [`register`] adds one table, and [`install`] takes over all of a session's SQL.
//!
//! ```
//! # tokio::runtime::Runtime::new()?.block_on(async {
//! let context = datafusion::prelude::SessionContext::new();
//! marquetry_datafusion::register(&context, "trips", "../../testdata/trips.parquet").await?;
//! let dear = context.sql("SELECT driver.name FROM trips WHERE fare > 100").await?;
//! assert_eq!(dear.count().await?, 2);
//! # Ok::<(), datafusion::error::DataFusionError>(())
//! # })?;
//! # Ok::<(), datafusion::error::DataFusionError>(())
//! ```
#![forbid(unsafe_code)]
#![cfg_attr(docsrs, feature(doc_cfg))]

mod casts;
#[cfg(feature = "ballista")]
mod codec;
mod dynamic;
mod files;
mod filters;
mod format;
mod intake;
mod keys;
mod leaves;
mod listing;
mod metrics;
mod opener;
mod options;
mod output;
mod partitions;
mod scan;
mod schemas;
mod session;
mod settings;
mod sink;
mod source;
mod statistics;
mod table;

#[cfg(feature = "ballista")]
pub use codec::BallistaCodec;
pub use session::install;
pub use table::{ParquetTable, register};

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use datafusion::error::DataFusionError;
use datafusion::physical_plan::PhysicalExpr;
use marquetry::error::Remedy;

type Expr = Arc<dyn PhysicalExpr>;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn external(error: marquetry::Error) -> DataFusionError {
    // SQL cannot call the library's option.
    let error = match error.remedy() {
        Some(Remedy::KeepStoredCalendar) => marquetry::Error::new(
            error.kind(),
            format_args!(
                "{error:#}; OPTIONS ('rebase_calendar' 'false') on the table reads it as stored"
            ),
        ),
        _ => error,
    };
    DataFusionError::External(Box::new(error))
}

/// The manual's examples run as tests.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/datafusion.md")]
struct Manual;
