//! Stores with very many tasks, made by copying the rows of a real one.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    gauges, percentile, serve,
    server::{self, Result, SQLITE},
    workload::{self, Model},
};

const IDLE: Duration = Duration::from_secs(3);
const SAMPLES: usize = 500;
const STARTS: usize = 7;

pub async fn waiting() -> Result<()> {
    let (folder, model) = (tempfile::tempdir()?, Model::start(Duration::ZERO).await?);
    for count in [0, 100_000] {
        let server = serve(folder.path(), SQLITE, &model)?;
        if count > 0 {
            let request =
                server.request(Method::POST, "/v1/tasks").json(&json!({ "workflow": "patient", "wait": true }));
            server::send::<Value>(request).await?;
        }
        drop(server);
        multiply(folder.path(), 1, count)?;
        let server = serve(folder.path(), SQLITE, &model)?;
        tokio::time::sleep(Duration::from_millis(500)).await;
        let before = gauges::cpu_ms(&server)?;
        tokio::time::sleep(IDLE).await;
        let (cpu, all, own) = (
            gauges::cpu_ms(&server)? - before,
            gauges::memory_mib(&server, "VmRSS")?,
            gauges::memory_mib(&server, "RssAnon")?,
        );
        println!(
            "{count:6} waiting: {all:.1} MiB, {own:.1} of them not mapped from files; {cpu:.1} CPU-ms in {IDLE:?}"
        );
    }
    Ok(())
}

pub async fn stored() -> Result<()> {
    let (folder, model) = (tempfile::tempdir()?, Model::start(Duration::ZERO).await?);
    workload::run(&serve(folder.path(), SQLITE, &model)?, 0).await?;
    for (from, count) in [(1, 100_000), (100_000, 1_000_000)] {
        multiply(folder.path(), from, count)?;
        let start_up = median(STARTS, async |_| serve(folder.path(), SQLITE, &model).map(drop)).await?;
        let server = serve(folder.path(), SQLITE, &model)?;
        let read = async |path: String| server::send::<Value>(server.request(Method::GET, &path)).await.map(drop);
        let anywhere = |sample| id(1 + sample * 7919 * 131 % (count - 1));
        let get = median(SAMPLES, async |sample| read(format!("/v1/tasks/{}", anywhere(sample))).await).await?;
        let list = median(SAMPLES, async |sample| read(format!("/v1/tasks?after={}", anywhere(sample))).await).await?;
        let submit = median(SAMPLES, async |sample| workload::submit(&server, "adder", sample).await.map(drop)).await?;
        println!(
            "{count:7} stored, median ms: submit {submit:.2}, get {get:.2}, list {list:.2}, start-up {start_up:.0}"
        );
    }
    Ok(())
}

async fn median(samples: usize, work: impl AsyncFn(usize) -> Result<()>) -> Result<f64> {
    let mut times = Vec::new();
    for sample in 0..samples {
        let began = Instant::now();
        work(sample).await?;
        times.push(began.elapsed());
    }
    Ok(percentile(&mut times, 50))
}

/// Older than any real id.
fn id(number: usize) -> String {
    format!("00000000-0000-7000-8000-{number:012}")
}

/// Copies the first task until there are `count`. To save gigabytes, each copy has only the first and the last event,
/// which are all that reading and listing look at.
fn multiply(folder: &Path, from: usize, count: usize) -> Result<()> {
    let numbers = format!(
        "WITH RECURSIVE numbers (n) AS (SELECT {from} WHERE {from} < {count} UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < {count})
         SELECT printf('00000000-0000-7000-8000-%012d', n) AS copy FROM numbers"
    );
    Ok(rusqlite::Connection::open(folder.join("dalsegno.db"))?.execute_batch(&format!(
        "BEGIN;
         CREATE TEMP TABLE model AS SELECT * FROM tasks ORDER BY rowid LIMIT 1;
         CREATE TEMP TABLE ends AS SELECT e.* FROM model CROSS JOIN events e ON task_id = id AND e.seq IN (1, model.seq);
         CREATE TEMP TABLE asked AS SELECT * FROM actions;
         CREATE TEMP TABLE copies AS {numbers};
         INSERT INTO tasks (id, tenant, agent, status, tally, created_at, updated_at, seq, due_at)
         SELECT copy, tenant, agent, status, tally, created_at, updated_at, seq, due_at FROM copies CROSS JOIN model;
         INSERT INTO events SELECT copy, seq, tenant, at, format, body FROM copies CROSS JOIN ends;
         INSERT INTO actions (task_id, id, tenant, type, seq, expires_at, body)
         SELECT copy, copy || '-a', tenant, type, seq, expires_at, body FROM copies CROSS JOIN asked;
         COMMIT;"
    ))?)
}
