//! The loop that a tutorial would give: the agent's instructions, raw results, and no checks.
//!
//! Its tools are the product's own, reached through a dry run, so that both loops get the same results.

use std::path::Path;

use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    AGENTS,
    model::{Model, ModelOptions},
    server::{Log, Result, SQLITE, Server, send},
    suite::{Suite, case_name, list, plain},
};

/// The product's default too.
const MAX_STEPS: usize = 8;

/// Returns the suite with this loop's replies, and the config under which they play back unhindered.
pub async fn run(suite: &Suite, model: &ModelOptions, folder: &Path) -> Result<(Suite, String)> {
    let config =
        AGENTS.replace("\nmodel = ", "\nloop_threshold = 100\nmodel = ") + "\n[models.main]\napi = 'scripted'\n";
    let server = Server::start(folder, SQLITE, &config, Log::Brief)?;
    let (agents, mut model) = (toml::from_str::<Value>(AGENTS)?["agents"].take(), model.open()?);
    let known: Value = send(server.request(Method::GET, "/v1/tools?limit=100")).await?;
    let mut played = suite.clone();
    for case in &mut played.cases {
        let agent = &agents[case["agent"].as_str().unwrap_or_default()];
        let named =
            list(&agent["tools"]).iter().flat_map(|name| list(&known["data"]).iter().find(|it| it["name"] == *name));
        let tools = if case["tools"].is_null() { named.collect() } else { Vec::from_iter(list(&case["tools"])) };
        let tools: Vec<_> = tools.into_iter().map(function).collect();
        case["replies"] = solve(&mut model, &server, suite, case, &agent["instructions"], &tools).await?.into();
        eprintln!("{} {}", case_name(case), case["replies"]);
    }
    Ok((played, config))
}

fn function(tool: &Value) -> Value {
    let function =
        json!({ "name": tool["name"], "description": tool["description"], "parameters": plain(&tool["parameters"]) });
    json!({ "type": "function", "function": function })
}

async fn solve(
    model: &mut Model<'_>,
    server: &Server,
    suite: &Suite,
    case: &Value,
    instructions: &Value,
    tools: &[Value],
) -> Result<Vec<Value>> {
    let mut messages =
        vec![json!({ "role": "system", "content": instructions }), json!({ "role": "user", "content": case["goal"] })];
    let mut replies = Vec::new();
    for _ in 0..MAX_STEPS {
        let (message, usage) = model.complete(&messages, tools).await?;
        let calls = list(&message["tool_calls"]).to_vec();
        replies.push(json!({
            "content": message["content"].as_str().unwrap_or_default(),
            "tool_calls": calls.iter().map(|call| &call["function"]).collect::<Vec<_>>(),
            "prompt_tokens": usage["prompt_tokens"],
            "completion_tokens": usage["completion_tokens"],
        }));
        if calls.is_empty() || case["first_step_only"] == true {
            break;
        }
        messages.push(message);
        for (call, result) in calls.iter().zip(run_calls(server, suite, case, &replies).await?) {
            messages.push(json!({ "role": "tool", "tool_call_id": call["id"], "content": result }));
        }
    }
    Ok(replies)
}

/// What each call of the latest reply gives.
async fn run_calls(server: &Server, suite: &Suite, case: &Value, replies: &[Value]) -> Result<Vec<String>> {
    let recorded = json!({ "results": suite.results(case), "replies": replies });
    let request = json!({ "agent": case["agent"], "input": case["goal"], "recorded": recorded, "wait": true });
    let task: Value = send(server.request(Method::POST, "/v1/tasks").json(&request)).await?;
    let path = format!("/v1/tasks/{}/trace", task["id"].as_str().unwrap_or_default());
    let trace: Value = send(server.request(Method::GET, &path)).await?;
    let text = |result: &Value| match (result["error"]["message"].as_str(), &result["result"]) {
        (Some(message), _) => format!("Error: {message}"),
        (None, Value::String(text)) => text.clone(),
        (None, json) => json.to_string(),
    };
    Ok(list(&trace["steps"][replies.len() - 1]["tool_results"]).iter().map(text).collect())
}
