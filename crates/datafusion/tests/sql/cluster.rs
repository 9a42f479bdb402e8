//! A scheduler and two executors, each a process of its own, on loopback.

use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use datafusion::prelude::SessionContext;

use crate::queries::tpch;
use crate::support::*;
use crate::writing::footer;

#[path = "../../examples/cluster.rs"]
#[allow(dead_code, reason = "its `main` is not called here")]
mod example;

const ROLE: &str = "MARQUETRY_CLUSTER_ROLE";

/// The processes are this binary, running only this.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "it is a process of the cluster"]
async fn process() {
    if let Ok(role) = std::env::var(ROLE) {
        example::run(&Vec::from_iter(role.lines())).await.unwrap();
    }
}

struct Process(Child);

impl Process {
    async fn start(role: &[&str], port: &str) -> Self {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--ignored", "--exact", "cluster::process"]).env(ROLE, role.join("\n"));
        let mut process = Self(command.stdout(Stdio::null()).spawn().unwrap());
        while TcpStream::connect(format!("127.0.0.1:{port}")).is_err() {
            assert!(process.0.try_wait().unwrap().is_none(), "{role:?} has ended");
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        process
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// Whether a task has left its output here.
fn has_output(folder: &Path) -> bool {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).any(|path| path.is_file() || has_output(&path))
}

async fn limits_and_extremes_hold(client: &SessionContext, folder: &Path) {
    let path = folder.join("sorted/000000_0");
    write_sql(&path, "n", 10_000, small_pages().maybe_sorted_by(["n"])).await;
    let url = folder.join("sorted");
    client.deregister_table("sorted").unwrap();
    marquetry_datafusion::register(client, "sorted", url.to_str().unwrap()).await.unwrap();
    let first = "(SELECT n FROM sorted ORDER BY n LIMIT 100)";
    let ids = "(VALUES (5), (5000)) v(n)";
    for (sql, expected) in [
        (format!("SELECT n FROM {ids} JOIN {first} x USING (n)"), "5"),
        (format!("SELECT sum(n) FROM {first} WHERE n >= 98"), "197"),
        ("SELECT min(n), max(n + 1) FROM sorted".to_owned(), "0|10000"),
    ] {
        assert_eq!(rows(client, &sql).await.unwrap(), [expected], "{sql}");
    }
}

/// On a scheduler with no guard, the filter on `b.n` lands on `a.n`.
async fn a_filter_stays_on_its_side_of_a_hash_join(client: &SessionContext) {
    let sql = "SELECT count(a.n), count(b.n) FROM sorted b RIGHT JOIN sorted a ON a.n = b.n + 9000
        WHERE a.n < 9500 AND abs(a.n) * 0 * abs(a.n) + coalesce(b.n, 0) >= 400";
    client.sql("SET datafusion.optimizer.prefer_hash_join = true").await.unwrap();
    assert_eq!(rows(client, sql).await.unwrap(), ["100|100"]);
    client.sql("SET datafusion.optimizer.prefer_hash_join = false").await.unwrap();
}

async fn writes_land_as_they_are_declared(client: &SessionContext, folder: &Path) {
    let top = folder.display();
    let script = format!(
        "CREATE EXTERNAL TABLE written (n BIGINT, k INT) STORED AS PARQUET LOCATION '{top}/written/'
            PARTITIONED BY (k) WITH ORDER (n DESC) OPTIONS (max_row_group_size 1000);
        INSERT INTO written SELECT n, n % 2 FROM large WHERE n < 6000;
        COPY (SELECT n FROM written WHERE k = 1) TO '{top}/copy.parquet' 
            OPTIONS (max_row_group_size 500, 'metadata::owner' 'us');
        SELECT count(*), sum(n), sum(k) FROM written"
    );
    assert_eq!(rows(client, &script).await.unwrap(), ["3000", "6000", "6000|17997000|3000"]);
    let copy = footer(&folder.join("copy.parquet"));
    assert_eq!(copy.num_row_groups(), 6);
    assert!(
        copy.file_metadata().key_value_metadata().unwrap().iter().any(|entry| entry.key == "owner")
    );
    let inserted = std::fs::read_dir(folder.join("written/k=0")).unwrap().next().unwrap();
    let inserted = footer(&inserted.unwrap().path());
    assert_eq!(inserted.num_row_groups(), 3);
    assert!(inserted.row_group(0).sorting_columns().unwrap()[0].descending);
    assert!(inserted.file_metadata().created_by().unwrap().starts_with("marquetry"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cluster_agrees_with_one_process_and_survives_a_loss() {
    let folder = tempfile::tempdir().unwrap();
    let (tables, work) =
        (write_tpch(folder.path()), ["one", "two"].map(|name| folder.path().join(name)));
    write_sql(
        &folder.path().join("large/a.parquet"),
        "n, {x: n % 7, y: n} AS s",
        500_000,
        small_pages(),
    )
    .await;
    let listeners = [(); 5].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let ports = listeners.map(|listener| listener.local_addr().unwrap().port().to_string());
    let test =
        async {
            let _scheduler = Process::start(&["scheduler", &ports[0]], &ports[0]).await;
            let mut executors = Vec::new();
            for (work, own) in work.iter().zip(ports[1..].chunks(2)) {
                let role = ["executor", &ports[0], &own[0], &own[1], work.to_str().unwrap()];
                executors.push(Process::start(&role, &own[0]).await);
            }
            let both = Both([example::client(ports[0].parse().unwrap()).await.unwrap(), session()]);
            both.0[0].sql("SET datafusion.optimizer.repartition_file_min_size = 1").await.unwrap();
            for (context, name) in both.0.iter().flat_map(|context| {
                tables.iter().chain(&["large"]).map(move |name| (context, name))
            }) {
                marquetry_datafusion::register(
                    context,
                    name,
                    folder.path().join(name).to_str().unwrap(),
                )
                .await
                .unwrap();
            }
            let large = "SELECT s.x, count(*), sum(n) FROM large WHERE s.y >= 1000 GROUP BY 1";
            for is_adaptive in [false, true] {
                let setting = format!("SET ballista.planner.adaptive.enabled = {is_adaptive}");
                both.0[0].sql(&setting).await.unwrap();
                for sql in [large, &tpch(1), &tpch(3), &tpch(6), &tpch(11), &tpch(12)] {
                    assert!(both.agree(sql).await > 0);
                }
                limits_and_extremes_hold(&both.0[0], folder.path()).await;
                if !is_adaptive {
                    a_filter_stays_on_its_side_of_a_hash_join(&both.0[0]).await;
                }
            }
            writes_land_as_they_are_declared(&both.0[0], folder.path()).await;
            assert!(work.iter().all(|work| has_output(work)), "an executor has done nothing");

            let kill = async {
                tokio::time::sleep(Duration::from_millis(20)).await;
                executors.pop();
            };
            match tokio::join!(rows(&both.0[0], large), kill).0 {
                Ok(found) => assert_eq!(found, rows(&both.0[1], large).await.unwrap()),
                Err(error) => assert!(
                    ["fetch", "connect", "executor"]
                        .iter()
                        .any(|word| error.to_string().to_lowercase().contains(word)),
                    "{error}"
                ),
            }
        };
    tokio::time::timeout(Duration::from_secs(600), test).await.expect("the cluster hangs");
}
