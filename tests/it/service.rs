//! Creating and listing tasks, and the worker pool.

use std::collections::HashSet;

use futures_util::future::join_all;

use crate::harness::*;

#[tokio::test]
async fn an_idempotency_key_makes_one_task() {
    let (mock, server) = start("", |_| answer("done")).await;
    let keyed = server.with("idempotency-key", "order 1");
    let ids: HashSet<_> = join_all((0..20).map(|_| keyed.submit("once"))).await.into_iter().collect();
    assert_eq!(ids.len(), 1);

    assert_eq!(keyed.stream("once").await.rest().await.last().unwrap().data["output"], "done");
    let server = server.kill().serve().await;
    let keyed = server.with("idempotency-key", "order 1");
    assert!(ids.contains(&keyed.run("once").await.0));
    let other = keyed.post("/v1/tasks", json!({ "agent": "test", "input": "another" })).await;
    other.assert_error(409, "idempotency_conflict", "different task");
    assert_eq!(mock.asks().len(), 1);
}

#[tokio::test]
async fn the_pool_is_bounded_and_takes_the_queue_in_order() {
    let (mock, server) = start("server.workers = 2", |ask| answer("done").held(&ask.input)).await;
    let mut ids = Vec::new();
    for input in ["a", "b", "c", "d", "e"] {
        ids.push(server.submit(input).await);
    }
    assert_eq!(server.listed("status=queued").await, ["e", "d", "c"]);
    for (finish, next) in [("a", "c"), ("c", "d"), ("d", "e")] {
        mock.open(finish);
        mock.arrived(next, 1).await;
        assert_eq!(server.listed("status=running").await, [next, "b"]);
    }
}

#[tokio::test]
async fn lists_are_paged_and_filtered() {
    let (_mock, server) =
        start("", |ask| if ask.input == "c" { Reply::error(400, "no") } else { answer("done") }).await;
    let mut tasks = Vec::new();
    for (input, agent, batch) in [("a", "test", json!(1)), ("b", "demo", json!("二")), ("c", "test", json!("二"))] {
        let request =
            json!({ "agent": agent, "input": input, "metadata": { "batch": batch, "all": true }, "wait": true });
        tasks.push(server.post("/v1/tasks", request).await.expect(200));
    }
    let first_page = server.get("/v1/tasks?limit=2").await.expect(200);
    assert_eq!(first_page, json!({ "data": [tasks[2], tasks[1]], "has_more": true }));
    let second_page =
        server.get(&format!("/v1/tasks?limit=2&after={}", tasks[1]["id"].as_str().unwrap())).await.expect(200);
    assert_eq!(second_page, json!({ "data": [tasks[0]], "has_more": false }));

    let middle = tasks[1]["created_at"].as_str().unwrap();
    for (query, expected) in [
        ("agent=test", &["c", "a"][..]),
        ("status=failed", &["c"]),
        ("status=failed,completed&agent=demo", &["b"]),
        ("metadata.batch=二&metadata.all=true", &["c", "b"]),
        ("metadata.batch=1&limit=5", &["a"]),
        ("metadata.batch=' OR 1=1 --", &[]),
        (&format!("created_after={middle}"), &["c", "b"]),
        (&format!("created_before={middle}"), &["a"]),
    ] {
        assert_eq!(server.listed(query).await, expected, "{query}");
    }
}

#[tokio::test]
async fn health_routes_answer() {
    let server = Site::empty().await.serve().await;
    for path in ["/healthz", "/readyz"] {
        assert_eq!(server.get(path).await.expect(200)["status"], "ok");
    }
}

#[tokio::test]
async fn a_repeat_finds_its_task_after_the_agent_is_gone() {
    let (_mock, server) = start("", |_| answer("done")).await;
    server.post("/v1/agents", json!({ "name": "brief", "model": "main" })).await.expect(201);
    let (once, request) = (server.with("idempotency-key", "1"), json!({ "agent": "brief", "input": "go" }));
    let id = once.submit_as(request.clone()).await;
    server.delete("/v1/agents/brief").await.expect(204);
    assert_eq!(once.submit_as(request).await, id);
}

#[tokio::test]
async fn a_page_of_large_tasks_ends_early() {
    let server = Site::empty().await.serve().await;
    for _ in 0..6 {
        server
            .submit_as(json!({ "agent": "demo", "input": "x".repeat(4_000_000), "budget": { "seconds": 1e-9 } }))
            .await;
    }
    let page = server.get("/v1/tasks").await.expect(200);
    assert_eq!((page["data"].as_array().unwrap().len(), &page["has_more"]), (5, &json!(true)));
}
