//! Measures code mode through the real binary. docs/code-mode.md has the commands and the figures.

mod model;
#[path = "../server.rs"]
mod server;
mod shop;

use std::time::{Duration, Instant};

use clap::Parser;
use reqwest::Method;
use serde_json::{Value, json};

use self::{
    server::{Log, Result, Server, send},
    shop::Shop,
};

const POLL: Duration = Duration::from_millis(2);

#[derive(Parser)]
struct Options {
    #[arg(long, default_value_t = 200)]
    orders: usize,
    /// The fields of a `[models]` table, such as `api = 'local'`, in place of the scripted model.
    #[arg(long)]
    model: Option<String>,
    #[arg(long, default_value = server::SQLITE)]
    database: String,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

#[tokio::main]
async fn main() -> Result<()> {
    let Options { orders, model, database, .. } = Options::parse();
    let (shop, folder) = (Shop::start(orders).await?, tempfile::tempdir()?);
    let server = Server::start(folder.path(), &database, &shop.config(model.as_deref()), Log::Brief)?;
    let job = format!(
        "Refund every late order among these {orders} in full. An order is late if it arrived after the promised day."
    );
    for agent in ["direct", "code"] {
        let (task, took) = finish(&server, json!({ "agent": agent, "input": job })).await?;
        let usage = &task["usage"];
        let tokens = ["prompt_tokens", "completion_tokens"].map(|name| usage[name].as_u64().unwrap_or(0));
        println!(
            "{agent}: {} tokens, {} steps, {took:.2?}; {}",
            tokens[0] + tokens[1],
            usage["steps"],
            shop.take_score()
        );
        if model.is_some() {
            println!(
                "{:#}",
                send::<Value>(server.request(Method::GET, &format!("{}/trace", path_of(&task)))).await?["messages"]
            );
        }
    }
    for (every, calls) in [10_000, 10, 1]
        .into_iter()
        .filter(|_| model.is_none())
        .flat_map(|every| [250, 500, 1000].map(|calls| (every, calls)))
    {
        let (task, took) =
            finish(&server, json!({ "workflow": "many", "input": { "calls": calls, "every": every } })).await?;
        if task["output"] != calls {
            return Err(task.to_string().into());
        }
        println!("{calls} calls with {} stops: {took:.2?}", calls / every);
    }
    Ok(())
}

/// Approves all that the task asks, as soon as it asks.
async fn finish(server: &Server, request: Value) -> Result<(Value, Duration)> {
    let started = Instant::now();
    let mut task: Value = send(server.request(Method::POST, "/v1/tasks").json(&request)).await?;
    let path = path_of(&task);
    while let Some(status @ ("queued" | "running" | "waiting")) = task["status"].as_str() {
        let ids = task["required_actions"].as_array().into_iter().flatten().filter_map(|action| action["id"].as_str());
        let decisions: Value = ids.map(|id| (id, json!({ "decision": "approve" }))).collect();
        let request = if status == "waiting" && decisions != json!({}) {
            server.request(Method::POST, &format!("{path}/actions")).json(&json!({ "decisions": decisions }))
        } else {
            tokio::time::sleep(POLL).await;
            server.request(Method::GET, &path)
        };
        task = send(request).await?;
    }
    Ok((task, started.elapsed()))
}

fn path_of(task: &Value) -> String {
    format!("/v1/tasks/{}", task["id"].as_str().unwrap_or_default())
}
