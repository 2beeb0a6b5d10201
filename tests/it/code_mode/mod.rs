//! Scripts that call tools.

mod calling;
mod gate;
mod limits;
mod origins;
mod records;
mod waiting;

use crate::harness::*;

/// Each input is a script, or several with a line of dashes between, which it runs one in each step.
fn programmer(ask: &Ask) -> Reply {
    match ask.input.split("\n---\n").nth(ask.step - 1) {
        Some(code) => calls([("run_code", json!({ "code": code }))]),
        None => answer("done"),
    }
}

async fn serve(extra: &str) -> (Mock, Server) {
    start(&format!("agents.test.code_mode = true\n{extra}"), programmer).await
}

/// What the model was told of the task's last script, once the task has ended.
async fn told(api: &Api, id: &str) -> Value {
    assert_eq!(api.ended(id).await["status"], "completed");
    let steps = api.trace(id).await["steps"].take();
    steps[steps.as_array().unwrap().len() - 2]["tool_results"][0].clone()
}

async fn run(api: &Api, code: &str) -> Value {
    told(api, &api.submit(code).await).await
}

async fn value(api: &Api, code: &str) -> Value {
    let mut envelope = run(api, code).await;
    assert_eq!(envelope["status"], "ok", "{code}: {envelope}");
    envelope["result"]["value"].take()
}

/// Those that the task waits on, once there are this many.
async fn actions(api: &Api, id: &str, count: usize) -> Vec<Value> {
    let mut actions = Vec::new();
    eventually("the task to wait", async || {
        let task = api.task(id).await;
        actions = task["required_actions"].as_array().cloned().unwrap_or_default();
        task["status"] == "waiting" && actions.len() == count
    })
    .await;
    actions
}

fn sent(mock: &Mock, tool: &str, argument: &str) -> Value {
    mock.runs(tool).iter().map(|run| run.arguments[argument].clone()).collect()
}
