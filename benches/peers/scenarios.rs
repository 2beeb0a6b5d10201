//! What is run against a fresh server, and what is read off it.

use std::time::Duration;

use crate::{
    Result,
    load::{self, Extent},
    model::Model,
    peer::{Peer, Server},
    realistic, small,
};

pub type Figures = Vec<(&'static str, f64)>;

const THREADS: usize = 64;

pub async fn small(peer: Peer) -> Result<Figures> {
    let model = Model::start(small::reply, Duration::ZERO).await?;
    let server = Server::start(peer, &model.url, small::CONFIG).await?;
    tokio::time::sleep(Duration::from_secs(1)).await;
    let (idle, own, empty) = (server.memory_mib("VmRSS")?, server.memory_mib("RssAnon")?, server.stored_kb().await?);
    let run = |clients, seconds| load::run(&server, clients, Extent::Seconds(seconds), small::task);
    let (warm, one, many) = (run(8, 2).await?, run(1, 4).await?, run(64, 8).await?);
    Ok(vec![
        ("CPU-ms per task, 64 clients", many.cpu_ms_per_task),
        ("Tasks a second, 64 clients", many.tasks_per_second),
        ("CPU-ms per task, one client", one.cpu_ms_per_task),
        ("Median ms, one client", one.median_ms),
        ("Stored kB per task", (server.stored_kb().await? - empty) / (warm.tasks + one.tasks + many.tasks) as f64),
        ("Idle memory, MiB", idle),
        ("The same without pages of files", own),
        ("Start-up, ms", server.start_up.as_secs_f64() * 1e3),
    ])
}

pub async fn crowd(peer: Peer) -> Result<Figures> {
    let model = Model::start(small::reply, Duration::from_secs(1)).await?;
    let server = Server::start(peer, &model.url, small::CONFIG).await?;
    let crowd = load::run(&server, 1000, Extent::Tasks(1000), small::task).await?;
    let (peak, of_files) = (server.memory_mib("VmHWM")?, server.memory_mib("RssFile")?);
    Ok(vec![
        ("Peak memory, MiB", peak),
        ("The same without pages of files", peak - of_files),
        ("Median ms", crowd.median_ms),
    ])
}

pub async fn realistic(peer: Peer) -> Result<Figures> {
    let model = Model::start(realistic::reply, Duration::ZERO).await?;
    let server = Server::start(peer, &model.url, &realistic::config(&model.url)).await?;
    let turn = |turn| load::run(&server, 8, Extent::Tasks(THREADS), move |thread| realistic::task(thread, turn));
    for earlier in 0..realistic::EARLIER_TURNS {
        turn(earlier).await?;
    }
    let stored = server.stored_kb().await?;
    model.take_reuse();
    let last = turn(realistic::EARLIER_TURNS).await?;
    let reuse = model.take_reuse();
    Ok(vec![
        ("CPU-ms per task", last.cpu_ms_per_task),
        ("Stored kB per task", (server.stored_kb().await? - stored) / THREADS as f64),
        ("Peak memory, MiB", server.memory_mib("VmHWM")?),
        ("kB of the task's first prompt", reuse.between_turns.later_bytes as f64 / 1e3 / THREADS as f64),
        ("% of a prompt that the next step keeps", reuse.between_steps.kept_percent()),
        ("% of a prompt that the next turn keeps", reuse.between_turns.kept_percent()),
        ("% of all prompt bytes that can come from the cache", reuse.cached_percent()),
    ])
}
