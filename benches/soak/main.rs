//! A noisy tenant does its worst, phase by phase, beside two ordinary ones and a bystander whose tasks are timed.
//! It reads memory as Linux gives it. docs/performance.md has the figures.
//!
//! Name phases to run only those. SOAK_SECONDS sets a phase's length, and DALSEGNO_BENCH_POSTGRES names an empty
//! database to use in place of SQLite.

#[expect(dead_code, reason = "the other benchmarks use the rest")]
#[path = "../gauges.rs"]
mod gauges;
mod model;
mod noise;
#[path = "../server.rs"]
mod server;
mod site;

use std::{
    cell::RefCell,
    collections::HashSet,
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::future::join5;
use serde_json::{Value, json};

use self::{
    noise::{Noise, PHASES},
    server::{Result, SQLITE},
    site::Site,
};

/// With the phases that end by themselves and the rest at the end, that makes about twenty minutes.
const PHASE_SECONDS: u64 = 100;
const REST: Duration = Duration::from_secs(60);
const BYSTANDER_PAUSE: Duration = Duration::from_millis(50);

#[derive(Default)]
struct Timings {
    times: Vec<Duration>,
    errors: usize,
}

impl Timings {
    fn summary(mut self) -> String {
        self.times.sort();
        let ms = |percent: usize| self.times.get(self.times.len() * percent / 100).map_or(0, Duration::as_millis);
        format!("{:5} {:6} {:6} {:6}", self.times.len(), ms(50), ms(99), self.errors)
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    rlimit::increase_nofile_limit(u64::MAX)?;
    let named: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    if let Some(name) = named.iter().find(|name| !PHASES.contains(&name.as_str())) {
        return Err(format!("`{name}` is none of {PHASES:?}").into());
    }
    let length = Duration::from_secs(std::env::var("SOAK_SECONDS").map_or(Ok(PHASE_SECONDS), |it| it.parse())?);
    let database = std::env::var("DALSEGNO_BENCH_POSTGRES").unwrap_or(SQLITE.into());
    let (folder, outage) = (tempfile::tempdir()?, Arc::default());
    let config = include_str!("config.toml").replace("MOCK", &model::start(Arc::clone(&outage))?);
    let site = Site::start(folder.path(), &database, config)?;
    let (noise, began) = (Noise { site: &site, outage: &outage, length }, Instant::now());

    println!("{:9} {:^26} {:^26}    MiB    MiB", "", "the bystander's task, ms", "through the queue, ms");
    println!("phase    {0}{0} memory stored", "  count median    p99 errors");
    let failed = RefCell::new(HashSet::new());
    for phase in PHASES.into_iter().filter(|phase| named.is_empty() || named.iter().any(|name| name == phase)) {
        let [direct, queued, unused]: [RefCell<Timings>; 3] = Default::default();
        let others = join5(
            keep_asking(&site, "bystander", json!({ "agent": "small", "input": "add" }), BYSTANDER_PAUSE, &direct),
            keep_asking(&site, "bystander", json!({ "workflow": "queued" }), BYSTANDER_PAUSE, &queued),
            keep_asking(
                &site,
                "chat",
                json!({ "agent": "small", "input": "add", "thread_id": phase }),
                REST / 60,
                &unused,
            ),
            keep_asking(&site, "flows", json!({ "workflow": "each" }), REST / 30, &unused),
            collect_failures(&noise, &failed),
        );
        let remark = tokio::select! { remark = noise.make(phase) => remark?, _ = others => String::new() };
        let (direct, queued) = (direct.take().summary(), queued.take().summary());
        let (memory, stored) = (site.memory_mib()?, site.stored_mib().await?);
        println!("{phase:9} {direct} {queued} {memory:6.0} {stored:6}  {remark}");
    }
    let last_failures = noise.failed_tasks().await?;
    failed.borrow_mut().extend(last_failures);
    tokio::time::sleep(REST).await;
    let (peak, last, stored) = (site.peak_mib()?, site.memory_mib()?, site.stored_mib().await?);
    println!(
        "{:.0?} in all. Peak {peak:.0} MiB; after a minute's rest {last:.0} MiB, and {stored} MiB stored.",
        began.elapsed()
    );
    match failed.take().len() {
        0 => Ok(()),
        count => Err(format!("{count} accepted tasks failed").into()),
    }
}

async fn keep_asking(site: &Site<'_>, tenant: &str, mut task: Value, pause: Duration, timings: &RefCell<Timings>) {
    task["wait"] = true.into();
    loop {
        let began = Instant::now();
        match site.post(tenant, "/v1/tasks", &task).await {
            Ok(task) if task["status"] == "completed" => timings.borrow_mut().times.push(began.elapsed()),
            _ => timings.borrow_mut().errors += 1,
        }
        tokio::time::sleep(pause).await;
    }
}

/// More often than retention removes them.
async fn collect_failures(noise: &Noise<'_>, failed: &RefCell<HashSet<String>>) {
    loop {
        let ids = noise.failed_tasks().await.unwrap_or_default();
        failed.borrow_mut().extend(ids);
        tokio::time::sleep(REST / 6).await;
    }
}
