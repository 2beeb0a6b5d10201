//! From a bad answer to a better agent: feedback, search, versions and rollouts.

mod feedback;
mod rollouts;
mod versions;

use crate::harness::*;

/// It answers with its instructions, which tells the versions apart, and fails if they say so.
fn parrot(ask: &Ask) -> Reply {
    match ask.instructions().lines().next().unwrap() {
        "Fail." => Reply::error(400, "no"),
        instructions => answer(instructions),
    }
}

fn definition(instructions: &str) -> Value {
    json!({ "model": "main", "instructions": instructions })
}

/// Makes the agent `own`, and a draft of it. Returns the two versions.
async fn agent_with_draft(api: &Api, draft: &str) -> [String; 2] {
    let first = api.post("/v1/agents", merged(definition("Old."), json!({ "name": "own" }))).await.expect(201);
    let second = api.post("/v1/agents/own/versions", definition(draft)).await.expect(201);
    [first, second].map(|agent| agent["version"].as_str().unwrap().to_owned())
}

async fn reply_of(api: &Api, agent: &str) -> Value {
    api.run_with(json!({ "agent": agent })).await.1["output"].clone()
}

async fn rate(api: &Api, id: &str, feedback: Value) -> Value {
    api.post(&format!("/v1/tasks/{id}/feedback"), feedback).await.expect(200)
}
