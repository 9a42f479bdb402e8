//! One process of a Ballista cluster that reads and writes Parquet with marquetry, on loopback.
//!
//! ```text
//! cluster scheduler PORT
//! cluster executor SCHEDULER_PORT FLIGHT_PORT GRPC_PORT WORK_FOLDER
//! cluster query SCHEDULER_PORT FILES "SELECT count(*) FROM t"
//! ```

use std::sync::Arc;

use ballista::prelude::{SessionConfigExt, SessionContextExt};
use ballista_executor::executor_process::{ExecutorProcessConfig, start_executor_process};
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::SchedulerConfig;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::prelude::{SessionConfig, SessionContext};
use marquetry_datafusion::BallistaCodec;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const HOST: &str = "127.0.0.1";

fn codec() -> Arc<BallistaCodec> {
    Arc::default()
}

/// The scheduler plans the queries, so it is its sessions that need the guard.
fn guarded_session(config: SessionConfig) -> datafusion::error::Result<SessionState> {
    let context = SessionContext::from(ballista_core::utils::default_session_builder(config)?);
    marquetry_datafusion::install(&context)?;
    Ok(context.state())
}

async fn scheduler(port: u16) -> Result {
    let config = SchedulerConfig {
        override_logical_codec: Some(codec()),
        override_physical_codec: Some(codec()),
        override_session_builder: Some(Arc::new(guarded_session)),
        external_host: HOST.into(),
        bind_port: port,
        task_distribution: ballista_scheduler::config::TaskDistributionPolicy::RoundRobin,
        executor_timeout_seconds: 15,
        expire_dead_executor_interval_seconds: 1,
        ..SchedulerConfig::default()
    };
    let (cluster, address) =
        (BallistaCluster::new_from_config(&config).await?, format!("{HOST}:{port}").parse()?);
    Ok(ballista_scheduler::scheduler_process::start_server(cluster, address, config.into()).await?)
}

async fn executor(scheduler_port: u16, port: u16, grpc_port: u16, folder: &str) -> Result {
    let config = ExecutorProcessConfig {
        override_logical_codec: Some(codec()),
        override_physical_codec: Some(codec()),
        external_host: Some(HOST.into()),
        port,
        grpc_port,
        scheduler_host: HOST.into(),
        scheduler_port,
        scheduler_connect_timeout_seconds: 60,
        executor_heartbeat_interval_seconds: 1,
        work_dir: Some(folder.into()),
        ..ExecutorProcessConfig::default()
    };
    Ok(start_executor_process(config.into()).await?)
}

/// A session whose queries run on the cluster.
pub async fn client(scheduler_port: u16) -> Result<SessionContext> {
    let config = SessionConfig::new_with_ballista()
        // The adaptive planner has optimiser rules of its own, and so no guard.
        .set_bool("ballista.planner.adaptive.enabled", false)
        .with_ballista_logical_extension_codec(codec())
        .with_ballista_physical_extension_codec(codec());
    let state = SessionStateBuilder::new().with_config(config).with_default_features().build();
    let context =
        SessionContext::remote_with_state(&format!("df://{HOST}:{scheduler_port}"), state).await?;
    marquetry_datafusion::install(&context)?;
    Ok(context)
}

/// Plays the part that `words` name.
pub async fn run(words: &[&str]) -> Result {
    match words {
        ["scheduler", port] => scheduler(port.parse()?).await,
        ["executor", scheduler, flight, grpc, folder] => {
            executor(scheduler.parse()?, flight.parse()?, grpc.parse()?, folder).await
        }
        ["query", scheduler, files, sql] => {
            let context = client(scheduler.parse()?).await?;
            marquetry_datafusion::register(&context, "t", files).await?;
            Ok(context.sql(sql).await?.show().await?)
        }
        _ => Err("the top of examples/cluster.rs lists the calls".into()),
    }
}

#[tokio::main]
async fn main() -> Result {
    let words = Vec::from_iter(std::env::args().skip(1));
    run(&Vec::from_iter(words.iter().map(String::as_str))).await
}
