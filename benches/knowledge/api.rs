//! The few requests that the benchmarks make.

use std::time::{Duration, Instant};

use reqwest::Method;
use serde_json::{Value, json};

use crate::server::{Result, Server, send};

const BASE: &str = "/v1/knowledge/bench";

impl Server {
    /// Adds these names and texts to a new base, and returns how long it took until all could be searched.
    pub async fn fill(&self, documents: impl Iterator<Item = (String, String)>) -> Result<Duration> {
        self.request(Method::DELETE, BASE).send().await?;
        send::<Value>(self.request(Method::PUT, BASE).json(&json!({}))).await?;
        let started = Instant::now();
        for (name, text) in documents {
            let request = self.request(Method::POST, &format!("{BASE}/documents"));
            send::<Value>(request.json(&json!({ "name": name, "text": text }))).await?;
        }
        while send::<Value>(self.request(Method::GET, BASE)).await?["indexing"] == true {
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
        Ok(started.elapsed())
    }

    /// The name of each hit's document, and how long it took. A warning is an error.
    pub async fn search(&self, query: &str, limit: usize) -> Result<(Vec<String>, Duration)> {
        let request = self.request(Method::GET, &format!("{BASE}/search?limit={limit}")).query(&[("query", query)]);
        let (started, found) = (Instant::now(), send::<Value>(request).await?);
        if let Some(warning) = found["warning"].as_str().filter(|it| !it.contains("turns embeddings off")) {
            return Err(warning.into());
        }
        let names = found["data"].as_array().into_iter().flatten().filter_map(|hit| hit["name"].as_str());
        Ok((names.map(String::from).collect(), started.elapsed()))
    }
}

pub fn percentiles(mut times: Vec<Duration>) -> String {
    times.sort();
    format!("p50 {:.0?}, p95 {:.0?}", times[times.len() / 2], times[times.len() * 95 / 100])
}
