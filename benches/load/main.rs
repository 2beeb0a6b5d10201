//! Measures through the real binary what a task costs, alone and in crowds, and how that changes as the store grows.
//! It reads CPU time and memory as Linux gives them. docs/performance.md has the figures.
//!
//! Name scenarios to run only those. With DALSEGNO_BENCH_POSTGRES set to an empty database, `postgres` runs too.

#[path = "../gauges.rs"]
mod gauges;
mod growth;
#[path = "../server.rs"]
mod server;
mod workload;

use std::{
    path::Path,
    time::{Duration, Instant},
};

use futures_util::future::try_join_all;
use server::{Log, Result, SQLITE, Server};

use crate::workload::Model;

const SCENARIOS: [&str; 5] = ["steady", "crowd", "restart", "waiting", "stored"];
const WARM_UP: Duration = Duration::from_secs(2);
const MEASURED: Duration = Duration::from_secs(6);

#[tokio::main]
async fn main() -> Result<()> {
    rlimit::increase_nofile_limit(u64::MAX)?;
    let named: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let postgres = std::env::var("DALSEGNO_BENCH_POSTGRES").ok();
    let can_run = |name: &str| SCENARIOS.contains(&name) || name == "postgres" && postgres.is_some();
    if let Some(name) = named.iter().find(|name| !can_run(name)) {
        return Err(
            format!("`{name}` is none of {SCENARIOS:?}, nor `postgres` with DALSEGNO_BENCH_POSTGRES set").into()
        );
    }
    let is_wanted = |scenario: &str| named.is_empty() || named.iter().any(|name| name == scenario);
    if is_wanted("steady") {
        steady(SQLITE, 1).await?;
    }
    if is_wanted("crowd") {
        crowd(1000).await?;
        crowd(8000).await?;
    }
    if is_wanted("restart") {
        restart().await?;
    }
    if is_wanted("waiting") {
        growth::waiting().await?;
    }
    if is_wanted("stored") {
        growth::stored().await?;
    }
    if let Some(url) = postgres.filter(|_| is_wanted("postgres")) {
        steady(&url, 1).await?;
        steady(&url, 2).await?;
    }
    Ok(())
}

fn serve(folder: &Path, database: &str, model: &Model) -> Result<Server> {
    Server::start(folder, database, &include_str!("config.toml").replace("MOCK", &model.url), Log::UsualAndUnseen)
}

/// In milliseconds.
fn percentile(times: &mut [Duration], percent: usize) -> f64 {
    times.sort();
    times.get(times.len() * percent / 100).map_or(f64::NAN, |time| time.as_secs_f64() * 1000.0)
}

/// Each client starts a task as soon as its last has ended.
async fn steady(database: &str, nodes: usize) -> Result<()> {
    let (folder, model) = (tempfile::tempdir()?, Model::start(Duration::ZERO).await?);
    let servers = (0..nodes).map(|_| serve(folder.path(), database, &model)).collect::<Result<Vec<_>>>()?;
    let cpu_ms = || servers.iter().map(gauges::cpu_ms).sum::<Result<f64>>();
    let mut count = 0;
    println!("{} with {nodes} node(s):", database.split(':').next().unwrap_or_default());
    for (clients, length) in [(8, WARM_UP), (1, MEASURED), (64, MEASURED)] {
        let (began, cpu_before) = (Instant::now(), cpu_ms()?);
        let client = async |number: usize| -> Result<Vec<Duration>> {
            let mut times = Vec::new();
            while began.elapsed() < length {
                times.push(workload::run(&servers[number % nodes], number * 1_000_000 + times.len()).await?);
            }
            Ok(times)
        };
        let mut times = try_join_all((0..clients).map(client)).await?.concat();
        let (rate, cpu) =
            (times.len() as f64 / began.elapsed().as_secs_f64(), (cpu_ms()? - cpu_before) / times.len() as f64);
        count += times.len();
        if length == MEASURED {
            let (median, slow) = (percentile(&mut times, 50), percentile(&mut times, 99));
            println!(
                "  {clients:2} clients: {rate:.0} tasks/s, {cpu:.2} CPU-ms each, median {median:.1} ms, p99 {slow:.1} ms"
            );
        }
    }
    if database == SQLITE {
        println!("  {:.0} bytes stored for each task", gauges::stored_bytes(folder.path())? / count as f64);
    }
    Ok(())
}

async fn crowd(size: usize) -> Result<()> {
    let (folder, model) = (tempfile::tempdir()?, Model::start(Duration::from_secs(1)).await?);
    let server = serve(folder.path(), SQLITE, &model)?;
    let mut times = try_join_all((0..size).map(|number| workload::run(&server, number))).await?;
    let (slow, peak) = (percentile(&mut times, 99) / 1000.0, gauges::memory_mib(&server, "VmHWM")?);
    println!("{size} at once, 1 s a model call: all right, p99 {slow:.1} s, peak {peak:.0} MiB");
    Ok(())
}

async fn restart() -> Result<()> {
    const TASKS: usize = 50;
    let (folder, model) = (tempfile::tempdir()?, Model::start(Duration::from_secs(600)).await?);
    let server = serve(folder.path(), SQLITE, &model)?;
    try_join_all((0..TASKS).map(|number| workload::submit(&server, "adder", number))).await?;
    model.asked(TASKS).await?;
    drop(server);
    let began = Instant::now();
    let _server = serve(folder.path(), SQLITE, &model)?;
    model.asked(2 * TASKS).await?;
    println!("{TASKS} tasks after kill -9: all had asked their model again {:.0?} after the start", began.elapsed());
    Ok(())
}
