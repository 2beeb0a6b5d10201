//! Clients that each stream one task after another, and check every answer.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use futures_util::future::try_join_all;
use serde_json::{Value, json};

use crate::{Result, median, peer::Server};

pub struct Task {
    pub input: String,
    pub thread_id: Option<String>,
    pub answer: String,
}

#[derive(Clone, Copy)]
pub enum Extent {
    Seconds(u64),
    Tasks(usize),
}

pub struct Measured {
    pub tasks: usize,
    pub cpu_ms_per_task: f64,
    pub tasks_per_second: f64,
    pub median_ms: f64,
}

/// `task` is given the numbers from 0 on.
pub async fn run(server: &Server, clients: usize, extent: Extent, task: impl Fn(usize) -> Task) -> Result<Measured> {
    let (began, cpu_ms, started) = (Instant::now(), server.cpu_ms()?, Cell::new(0));
    let has_more = || match extent {
        Extent::Seconds(seconds) => began.elapsed() < Duration::from_secs(seconds),
        Extent::Tasks(count) => started.get() < count,
    };
    let client = async |_| {
        let mut latencies = Vec::new();
        while has_more() {
            latencies.push(stream(server, task(started.replace(started.get() + 1))).await?.as_secs_f64() * 1e3);
        }
        Result::Ok(latencies)
    };
    let latencies = try_join_all((0..clients).map(client)).await?.concat();
    Ok(Measured {
        tasks: latencies.len(),
        cpu_ms_per_task: (server.cpu_ms()? - cpu_ms) / latencies.len() as f64,
        tasks_per_second: latencies.len() as f64 / began.elapsed().as_secs_f64(),
        median_ms: median(latencies),
    })
}

async fn stream(server: &Server, Task { input, thread_id, answer }: Task) -> Result<Duration> {
    let request = json!({ "agent": "bench", "input": input, "thread_id": thread_id, "stream": true });
    let began = Instant::now();
    let events = server.http.post(format!("{}/v1/tasks", server.url)).json(&request).send().await?.text().await?;
    let took = began.elapsed();
    let last = events.rsplit_once("\ndata: ").map_or(&*events, |(_, data)| data);
    let is_right = serde_json::from_str::<Value>(last).is_ok_and(|ending| ending["output"] == answer);
    if is_right { Ok(took) } else { Err(format!("`{input}` ended in {last}").into()) }
}
