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

mod binder;
mod cache;
mod casts;
#[cfg(feature = "ballista")]
mod codec;
#[cfg_attr(not(feature = "encryption"), path = "no_crypto.rs")]
mod crypto;
mod destination;
mod dynamic;
mod dynamic_filter;
mod file_plan;
mod files;
mod filters;
mod format;
mod gates;
mod intake;
#[cfg(feature = "encryption")]
#[cfg_attr(not(feature = "parquet_encryption"), path = "no_key_factory.rs")]
mod key_factory;
mod keys;
mod leaves;
mod listing;
mod literals;
mod lookups;
mod metrics;
mod opener;
mod operands;
mod options;
mod output;
mod partitions;
mod pushdown_guard;
mod query;
mod row_filter;
mod scan;
mod schemas;
mod session;
mod setup;
mod sink;
mod source;
mod statistics;
mod table;
mod top_k;

pub use cache::set_cache_capacity;
#[cfg(feature = "ballista")]
pub use codec::BallistaCodec;
pub use session::install;
pub use table::{ParquetTable, register};

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use datafusion::error::DataFusionError;
use datafusion::physical_plan::{ExecutionPlan, PhysicalExpr};
use marquetry::error::Remedy;

type Expr = Arc<dyn PhysicalExpr>;
type Plan = Arc<dyn ExecutionPlan>;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// SQL cannot call the library's options, so an error names what SQL can set, if anything.
fn external(error: marquetry::Error) -> DataFusionError {
    let advice = match error.remedy() {
        None => return DataFusionError::External(Box::new(error)),
        Some(Remedy::KeepStoredCalendar) => {
            "; OPTIONS ('rebase_calendar' 'false') on the table reads it as stored"
        }
        Some(Remedy::CoarserInt96Unit) => {
            "; declare the column as TIMESTAMP(6), or SET datafusion.execution.parquet.coerce_int96 = 'us' \
             before the table is created"
        }
        Some(Remedy::GiveKeys) => {
            "; OPTIONS ('format.crypto.file_decryption.footer_key_as_hex' '…') on the table gives keys"
        }
        Some(Remedy::GiveAadPrefix) => {
            "; OPTIONS ('format.crypto.file_decryption.aad_prefix_as_hex' '…') on the table gives it"
        }
        Some(_) => "",
    };
    let error = marquetry::Error::new(error.kind(), format_args!("{error:#}{advice}"));
    DataFusionError::External(Box::new(error))
}

/// The manual's examples run as tests.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/datafusion.md")]
struct Manual;
