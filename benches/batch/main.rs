//! Measures a batch beside single tasks, through the real binary. docs/batches.md has the command and the figures.

#[expect(dead_code, reason = "other benchmarks use the rest")]
#[path = "../gauges.rs"]
mod gauges;
#[path = "../server.rs"]
mod server;
#[expect(dead_code, reason = "other benchmarks use the rest")]
#[path = "../load/workload.rs"]
mod workload;

use std::time::{Duration, Instant};

use clap::Parser;
use futures_util::{StreamExt, TryStreamExt, stream};
use reqwest::Method;
use serde_json::{Value, json};

use self::{
    gauges::{cpu_ms, memory_mib},
    server::{Log, Result, Server, send},
    workload::Model,
};

const CONCURRENCY: usize = 32;
const SINGLE_TASKS: usize = 3000;
const CHAT_PAUSE: Duration = Duration::from_millis(500);

#[derive(Parser)]
struct Options {
    #[arg(long, default_value_t = 100_000)]
    rows: usize,
    /// How long the mock takes for each of a row's three replies.
    #[arg(long, default_value_t = 0)]
    model_ms: u64,
    #[arg(long, default_value = server::SQLITE)]
    database: String,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

#[tokio::main]
async fn main() -> Result<()> {
    let Options { rows, model_ms, database, .. } = Options::parse();
    let (model, folder) = (Model::start(Duration::from_millis(model_ms)).await?, tempfile::tempdir()?);
    let config = include_str!("../load/config.toml").replace("MOCK", &model.url);
    let server = Server::start(folder.path(), &database, &config, Log::UsualAndUnseen)?;
    let before = cpu_ms(&server)?;
    let singles = stream::iter(0..SINGLE_TASKS).map(|number| workload::run(&server, number));
    singles.buffer_unordered(CONCURRENCY).try_collect::<Vec<_>>().await?;
    let single = (cpu_ms(&server)? - before) / SINGLE_TASKS as f64;
    let alone = stream::iter(0..50).then(|number| workload::run(&server, number)).try_collect().await?;

    let (began, before) = (Instant::now(), cpu_ms(&server)?);
    let path = create(&server, rows).await?;
    println!("{rows} rows accepted in {:.2?}", began.elapsed());
    let (mut beside, mut next_report) = (Vec::new(), 0);
    loop {
        let asked = Instant::now();
        let batch: Value = send(server.request(Method::GET, &path)).await?;
        let done = batch["counts"]["completed"].as_u64().unwrap_or(0) as usize;
        if done >= next_report {
            println!("{done} done: {:.0} MiB, counts read in {:.1?}", memory_mib(&server, "VmRSS")?, asked.elapsed());
            next_report += rows / 5;
        }
        if batch["status"] != "running" {
            break;
        }
        beside.push(workload::run(&server, done).await?);
        tokio::time::sleep(CHAT_PAUSE).await;
    }
    let each = (cpu_ms(&server)? - before) / (rows + beside.len()) as f64;
    println!(
        "ran in {:.1?}; CPU ms: {each:.2} a row, {single:.2} a single task, {:.2} times",
        began.elapsed(),
        each / single
    );
    println!("a chat's median: {:.1?} alone, {:.1?} beside the batch", median(alone), median(beside));
    check_results(&server, &path, rows).await
}

async fn create(server: &Server, rows: usize) -> Result<String> {
    let table = (0..rows).fold("number,note\n".to_owned(), |table, n| table + &format!("{n},第 {n} 行 of the table\n"));
    let file: Value = send(server.request(Method::POST, "/v1/files?name=rows.csv").body(table)).await?;
    let request = json!({ "agent": "adder", "file": file["id"], "input": "{{ number }}", "concurrency": CONCURRENCY });
    let batch: Value = send(server.request(Method::POST, "/v1/batches").json(&request)).await?;
    Ok(format!("/v1/batches/{}", batch["id"].as_str().unwrap_or_default()))
}

async fn check_results(server: &Server, path: &str, rows: usize) -> Result<()> {
    let began = Instant::now();
    let results = server.request(Method::GET, &format!("{path}/results?format=csv")).send().await?.text().await?;
    let is_right = |(number, line): &(usize, &str)| line.contains(&format!(" {}.,completed,", (number + 1) * 2));
    let right = results.lines().skip(1).enumerate().filter(is_right).count();
    println!("{right} right results read in {:.2?}; peak {:.0} MiB", began.elapsed(), memory_mib(server, "VmHWM")?);
    if right == rows { Ok(()) } else { Err("some rows went wrong".into()) }
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times.get(times.len() / 2).copied().unwrap_or_default()
}
