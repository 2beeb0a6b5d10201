//! Limits, fairness and bulk cancel.

use futures_util::{StreamExt, future::join_all, stream};

use crate::harness::*;

const CHAT: &str = "agents.chat = { model = 'main', tenants = ['*'] }\nagents.test.tenants = ['*']";

fn batch_waits(ask: &Ask) -> Reply {
    if ask.input == "chat" { answer("hi") } else { answer("done").held(&ask.input) }
}

fn chat() -> Value {
    json!({ "agent": "chat", "input": "chat", "wait": true })
}

#[tokio::test]
async fn a_key_past_its_rate_gets_429_and_others_do_not() {
    let (_mock, server) = start("server.requests_per_minute = 3", |_| answer("done")).await;
    let (busy, quiet) = (server.keyed("default", &[]).await, server.keyed("default", &[]).await);
    for _ in 0..3 {
        busy.get("/v1/tasks").await.expect(200);
    }
    let refused = busy.get("/v1/tasks").await;
    refused.assert_error(429, "rate_limited", "too many");
    assert!((1..=21).contains(&refused.headers["retry-after"].to_str().unwrap().parse::<u32>().unwrap()));
    quiet.get("/v1/tasks").await.expect(200);
}

#[tokio::test]
async fn a_full_queue_gets_429_until_there_is_room() {
    let (_mock, server) = start("server = { workers = 1, max_queued_per_agent = 5 }", batch_waits).await;
    let keyed = server.with("idempotency-key", "first");
    let first = keyed.submit("never").await;
    let submit = |_| server.post("/v1/tasks", json!({ "agent": "test", "input": "never" }));
    let (accepted, refused): (Vec<_>, Vec<_>) =
        join_all((0..40).map(submit)).await.into_iter().partition(|it| it.status == 202);
    assert_eq!(accepted.len(), 5);
    for response in refused {
        response.assert_error(429, "queue_full", "5 tasks");
        assert!(response.headers.contains_key("retry-after"));
    }
    assert_eq!(keyed.submit("never").await, first, "a repeat is no new task");
    server.cancel(accepted[0].body["id"].as_str().unwrap()).await;
    submit(0).await.expect(202);
}

#[tokio::test]
async fn an_agent_and_a_tenant_run_no_more_than_their_share() {
    let limits = "server = { max_running_per_tenant = 3, max_running_per_agent = 2 }\nagents.one = { model = 'main', max_running = 1 }";
    let (mock, server) = start(&format!("{CHAT}\n{limits}"), batch_waits).await;
    let mut ids = Vec::new();
    for agent in ["one", "one", "test", "test", "test", "chat"] {
        ids.push(server.submit_as(json!({ "agent": agent, "input": "held" })).await);
    }
    let statuses: Vec<_> =
        join_all(ids.iter().map(|id| server.task(id))).await.iter().map(|task| task["status"].clone()).collect();
    assert_eq!(statuses, ["running", "queued", "running", "running", "queued", "queued"]);
    assert_eq!(server.with("dalsegno-tenant", "other").post("/v1/tasks", chat()).await.expect(200)["output"], "hi");
    mock.open("held");
    for id in ids {
        assert_eq!(server.ended(&id).await["output"], "done");
    }
}

#[tokio::test]
async fn a_chat_takes_the_next_free_worker_ahead_of_a_long_batch() {
    let (mock, server) = start(&format!("{CHAT}\nserver.workers = 2"), batch_waits).await;
    server.submit("short").await;
    let batch = json!({ "agent": "test", "input": "never", "metadata": { "batch": 7 } });
    stream::iter(0..1200).map(|_| server.submit_as(batch.clone())).buffer_unordered(32).count().await;
    let id = server.submit_as(json!({ "agent": "chat", "input": "chat" })).await;
    mock.open("short");
    assert_eq!(server.ended(&id).await["output"], "hi");
    assert_eq!(mock.asks()[2].input, "chat");
    mock.arrived("never", 2).await;

    let spared = server.submit("spared").await;
    server.post("/v1/tasks/cancel", json!({})).await.assert_error(400, "invalid_request", "filter");
    let cancelled = server.post("/v1/tasks/cancel", json!({ "agent": "test", "metadata": { "batch": 7 } })).await;
    assert_eq!(cancelled.expect(202), json!({ "cancelled": 1200 }));
    eventually("the batch to end", async || server.listed("status=queued,running").await == ["spared"]).await;
    mock.open("spared");
    assert_eq!(server.ended(&spared).await["status"], "completed");
    assert_eq!(mock.asks().len(), 5);
}
