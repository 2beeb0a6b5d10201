//! Measures through the real binary what a long task, a long thread and a backtest cost. It reads CPU time as
//! Linux gives it. docs/performance.md has the figures.

#[expect(dead_code, reason = "it shares these with another benchmark")]
#[path = "../gauges.rs"]
mod gauges;
mod mock;
#[path = "../server.rs"]
mod server;

use std::{path::Path, time::Instant};

use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use server::{Log, Result, SQLITE, Server};

const BACKTESTED: usize = 10_000;

#[tokio::main]
async fn main() -> Result<()> {
    let config = include_str!("config.toml").replace("MOCK", &mock::start().await?);
    long_tasks(&config).await?;
    long_thread(&config).await?;
    backtest(&config).await
}

async fn long_tasks(config: &str) -> Result<()> {
    println!("One task of 4 kB results in a window of 8,000 tokens, per step:");
    for steps in [100, 300, 1000] {
        let folder = tempfile::tempdir()?;
        let server = Server::start(folder.path(), SQLITE, config, Log::Brief)?;
        run(&server, json!({ "agent": "reader", "input": "3" })).await?;
        let before = Spent::so_far(&server, folder.path())?;
        let task = run(&server, json!({ "agent": "reader", "input": (steps - 1).to_string() })).await?;
        assert_eq!(task["usage"]["steps"], steps, "{task}");
        println!("  {steps:5} steps: {}", before.since(&server, folder.path(), steps)?);
    }
    Ok(())
}

async fn long_thread(config: &str) -> Result<()> {
    println!("One thread of one-step tasks, per task:");
    let folder = tempfile::tempdir()?;
    let server = Server::start(folder.path(), SQLITE, config, Log::Brief)?;
    for first in (1..=2000).step_by(250) {
        let before = Spent::so_far(&server, folder.path())?;
        for _ in 0..250 {
            run(&server, json!({ "agent": "reader", "input": "0", "thread_id": "long" })).await?;
        }
        println!("  tasks {first:4} to {:4}: {}", first + 249, before.since(&server, folder.path(), 250)?);
    }
    Ok(())
}

async fn backtest(config: &str) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let server = Server::start(folder.path(), SQLITE, config, Log::Brief)?;
    let task = |number| run(&server, json!({ "agent": "demo", "input": format!("{number} * 3") }));
    stream::iter(0..BACKTESTED).map(task).buffer_unordered(32).try_for_each(async |_| Ok(())).await?;
    // It alters a tenth of them, and the rest are replayed to their end.
    std::fs::write(folder.path().join("new.toml"), "[tools.calculator]\ndeny = [{ argument = '*', pattern = '7 ' }]")?;
    let mut command = server::command(folder.path());
    command.args(["backtest", "--json", "--config", "new.toml", "--database", SQLITE]);
    let began = Instant::now();
    let report: Value = serde_json::from_slice(&command.output()?.stdout)?;
    let listed = report["data"].as_array().map_or(0, Vec::len);
    assert_eq!((&report["replayed"], listed), (&json!(BACKTESTED), BACKTESTED / 10));
    println!("A backtest of {BACKTESTED} three-step tasks: {:.2} s", began.elapsed().as_secs_f64());
    Ok(())
}

async fn run(server: &Server, mut request: Value) -> Result<Value> {
    request["wait"] = true.into();
    let task: Value = server::send(server.request(reqwest::Method::POST, "/v1/tasks").json(&request)).await?;
    if task["status"] == "completed" { Ok(task) } else { Err(format!("a task did not complete: {task}").into()) }
}

struct Spent {
    cpu_ms: f64,
    bytes: f64,
}

impl Spent {
    fn so_far(server: &Server, folder: &Path) -> Result<Self> {
        Ok(Self { cpu_ms: gauges::cpu_ms(server)?, bytes: gauges::stored_bytes(folder)? })
    }

    fn since(&self, server: &Server, folder: &Path, count: u32) -> Result<String> {
        let (now, count) = (Self::so_far(server, folder)?, f64::from(count));
        Ok(format!("{:.2} CPU-ms, {:.0} bytes", (now.cpu_ms - self.cpu_ms) / count, (now.bytes - self.bytes) / count))
    }
}
