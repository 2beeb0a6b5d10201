//! What the noisy tenant does in each phase.

use std::{
    cell::Cell,
    sync::atomic::Ordering::Relaxed,
    time::{Duration, Instant},
};

use futures_util::future::{join, join_all};
use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    model::Outage,
    server::{self, Result},
    site::Site,
};

const BACKLOG: usize = 200_000;
const TASKS_IN_OUTAGE: usize = 2000;
const BETWEEN_KILLS: Duration = Duration::from_secs(10);
const TENANT: &str = "noisy";

/// In their order. The backlog stays until it is cancelled.
pub const PHASES: [&str; 12] = [
    "quiet", "backlog", "flood", "scripts", "tables", "inputs", "schemas", "reports", "erasures", "outage", "kills",
    "cancel",
];

pub struct Noise<'a> {
    pub site: &'a Site<'a>,
    pub outage: &'a Outage,
    /// Of each phase that has no natural end.
    pub length: Duration,
}

impl Noise<'_> {
    /// Returns a remark on what it got done.
    pub async fn make(&self, phase: &str) -> Result<String> {
        let done = match phase {
            "backlog" => self.submit("backlog", BACKLOG).await,
            "flood" => self.keep_running(256, json!({ "agent": "flood", "input": "add" })).await,
            "scripts" => self.keep_running(8, json!({ "agent": "tools", "input": "spin" })).await,
            "tables" => {
                let rows = (0..420_000).map(|n| format!("{n},city{},{}.5,a note about order {n}\n", n % 50, n % 997));
                let upload = self.site.request(TENANT, Method::POST, "/v1/files?name=a.csv");
                let file: Value =
                    server::send(upload.body(format!("id,city,amount,note\n{}", String::from_iter(rows)))).await?;
                self.keep_running(80, json!({ "agent": "tools", "input": "query", "files": [file["id"]] })).await
            }
            "inputs" => {
                let rows = Vec::from_iter((0..180_000).map(|id| format!(r#"{{"id":{id},"q":1}}"#))).join(",");
                self.keep_posting(16, format!(r#"{{"workflow":"count","wait":true,"input":{{"rows":[{rows}]}}}}"#))
                    .await
            }
            "schemas" => {
                let names = Vec::from_iter((0..4).map(|n| json!({ "pattern": format!(r"^\p{{L}}{{1,100}}{n}$") })));
                self.keep_running(16, json!({ "agent": "small", "input": "x", "output_schema": { "allOf": names } }))
                    .await
            }
            "reports" => self.repeat(12, async || self.site.get(TENANT, "/v1/stats").await.map(drop)).await,
            "erasures" => self.repeat(4, async || self.add_and_erase().await).await,
            "outage" => return Ok(self.outage().await),
            "kills" => return self.kills().await,
            "cancel" => return self.cancel_all().await.map(|count| format!("{count} cancelled")),
            _ => {
                tokio::time::sleep(self.length).await;
                return Ok(String::new());
            }
        };
        if ["scripts", "tables", "inputs", "schemas"].contains(&phase) {
            for agent in ["tools", "count", "small"] {
                self.site.post(TENANT, "/v1/tasks/cancel", &json!({ "agent": agent })).await?;
            }
        }
        Ok(format!("{done} requests answered"))
    }

    /// Returns how many succeeded.
    async fn repeat(&self, callers: usize, request: impl AsyncFn() -> Result<()>) -> usize {
        let done = Cell::new(0);
        let caller = async |_| loop {
            match request().await {
                Ok(()) => done.set(done.get() + 1),
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        };
        _ = tokio::time::timeout(self.length, join_all((0..callers).map(caller))).await;
        done.get()
    }

    async fn keep_running(&self, callers: usize, mut task: Value) -> usize {
        task["wait"] = true.into();
        self.keep_posting(callers, task.to_string()).await
    }

    /// Sent and read as bytes, so that this program takes little of the machine.
    async fn keep_posting(&self, callers: usize, task: String) -> usize {
        let body = bytes::Bytes::from(task);
        self.repeat(callers, async || {
            let request = self.site.request(TENANT, Method::POST, "/v1/tasks").body(body.clone());
            Ok(request.send().await?.error_for_status()?.bytes().await.map(drop)?)
        })
        .await
    }

    async fn submit(&self, agent: &str, count: usize) -> usize {
        let (left, accepted, task) = (Cell::new(count), Cell::new(0), json!({ "agent": agent, "input": "add" }));
        let caller = async |_| {
            while left.replace(left.get().saturating_sub(1)) > 0 {
                let is_accepted = self.site.post(TENANT, "/v1/tasks", &task).await.is_ok();
                accepted.set(accepted.get() + usize::from(is_accepted));
            }
        };
        join_all((0..64).map(caller)).await;
        accepted.get()
    }

    async fn add_and_erase(&self) -> Result<()> {
        let note = json!({ "user": "u", "text": fastrand::u64(..).to_string() });
        let id = self.site.post(TENANT, "/v1/memories", &note).await?["id"].take();
        let erase =
            self.site.request(TENANT, Method::DELETE, &format!("/v1/memories/{}", id.as_str().unwrap_or_default()));
        Ok(erase.send().await?.error_for_status().map(drop)?)
    }

    async fn outage(&self) -> String {
        self.outage.is_on.store(true, Relaxed);
        let (accepted, ()) = join(self.submit("flood", TASKS_IN_OUTAGE), tokio::time::sleep(self.length)).await;
        self.outage.is_on.store(false, Relaxed);
        let (requests, drained) = (self.outage.requests.load(Relaxed), self.drain().await);
        format!("{accepted} tasks sent {requests} requests in it, and had all ended {drained:.0?} after it")
    }

    async fn kills(&self) -> Result<String> {
        let (began, mut kills, mut accepted) = (Instant::now(), 0, 0);
        while began.elapsed() < self.length {
            accepted += self.submit("flood", 1000).await;
            self.site.crash()?;
            kills += 1;
            tokio::time::sleep(BETWEEN_KILLS).await;
        }
        self.drain().await;
        Ok(format!("{accepted} tasks through {kills} kills"))
    }

    async fn drain(&self) -> Duration {
        let (began, unfinished) = (Instant::now(), "/v1/tasks?agent=flood&status=queued,running,waiting&limit=1");
        while !self.site.get(TENANT, unfinished).await.is_ok_and(|page| page["data"] == json!([])) {
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
        began.elapsed()
    }

    async fn cancel_all(&self) -> Result<Value> {
        Ok(self.site.post(TENANT, "/v1/tasks/cancel", &json!({ "agent": "backlog" })).await?["cancelled"].take())
    }

    /// The ids of those that should have completed, as far as retention has left them.
    pub async fn failed_tasks(&self) -> Result<Vec<String>> {
        let page = self.site.get(TENANT, "/v1/tasks?agent=flood&status=failed&limit=1000").await?;
        Ok(page["data"].as_array().into_iter().flatten().map(|task| task["id"].to_string()).collect())
    }
}
