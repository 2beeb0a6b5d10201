//! Acting as an end user, and letting one talk to the server.

mod jwt;
mod oauth;
mod questions;
mod secrets;
mod tokens;

use crate::harness::*;

/// A client with a new user token for the agent `test`.
async fn user(server: &Server, backend: &Api, name: &str) -> Api {
    let made = backend.post(&format!("/v1/users/{name}/tokens"), json!({ "agents": ["test"] })).await.expect(201);
    server.with_key(made["token"].as_str().unwrap())
}

/// The task's first action that is open, once there is one other than `closed`.
async fn next_action(api: &Api, id: &str, closed: &Value) -> Value {
    let mut action = Value::Null;
    eventually("an action", async || {
        action = api.task(id).await["required_actions"][0].clone();
        !action.is_null() && action["id"] != closed["id"]
    })
    .await;
    action
}
