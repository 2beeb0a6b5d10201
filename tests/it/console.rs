//! The console, and the routes that exist for it.

use crate::harness::*;

#[tokio::test]
#[ignore = "needs Chromium, and the outside clients that .ci/clients/setup installs"]
async fn a_browser_can_submit_watch_approve_and_fork_and_markup_stays_inert() {
    let passed = Site::empty().await.client("console.mjs", &[env!("CARGO_BIN_EXE_dalsegno")]).await;
    assert!(passed.contains("fork"), "{passed}");
}

#[tokio::test]
async fn its_pages_need_no_key_and_may_reach_nothing_outside() {
    let server = Site::empty().await.serve().await;
    assert_eq!(server.get("/console/settings.json").await.expect(200)["needs_key"], false);
    let approver = server.keyed("acme", &["approve"]).await;
    assert_eq!(server.get("/console/settings.json").await.expect(200)["needs_key"], true);
    let me = approver.get("/v1/me").await.expect(200);
    assert_eq!((&me["tenant"], &me["scopes"], &me["operator"]), (&json!("acme"), &json!(["approve"]), &json!(false)));
    server.get("/v1/me").await.assert_error(401, "unauthorized", "Bearer");

    let page = server.get("/").await;
    assert!(page.headers["content-security-policy"].to_str().unwrap().starts_with("default-src 'none'"));
    let cached = server.with("if-none-match", page.headers["etag"].to_str().unwrap());
    assert_eq!((page.status, cached.get("/").await.status), (200, 304));
    server.get("/console/..%2Fmod.rs").await.assert_error(404, "not_found", "route");
}

#[tokio::test]
async fn stats_count_outcomes_errors_loops_and_each_agents_own_cost() {
    let config = flow(&["id = 'a', agent = 'test', input = 'fine'"]);
    let (_mock, server) = start(&config, |ask| match (ask.input.as_str(), ask.step) {
        ("spin", _) => calls([("look", json!({ "id": "a", "status": 404 }))]),
        _ => answer("done"),
    })
    .await;
    let steps = server.run("spin").await.1["usage"]["steps"].as_i64().unwrap();
    server.run_flow(json!({})).await;

    let lines = server.get("/v1/stats?bucket_seconds=86400").await.expect(200)["data"].clone();
    let totals = |agent: &str| {
        let lines = || lines.as_array().unwrap().iter().filter(|line| line["agent"] == agent);
        ["tasks", "completed", "failed", "looped_tasks", "tool_calls", "tool_errors", "cost_micros"]
            .map(|name| lines().map(|line| line[name].as_i64().unwrap()).sum::<i64>())
    };
    assert_eq!(totals("test"), [2, 1, 1, 1, steps, steps, (steps + 1) * 260]);
    assert_eq!(totals("flow"), [1, 1, 0, 0, 1, 0, 0]);
    server.get("/v1/stats?created_after=2001-01-01T00:00:00Z").await.assert_error(400, "invalid_request", "buckets");
}

#[tokio::test]
async fn stats_follow_the_readers_zone_and_count_the_tasks_that_have_no_price() {
    let free =
        "models.free = { api = 'openai-chat', base_url = '${MOCK}/v1', model = 'mock' }\nagents.free.model = 'free'";
    let (_mock, server) = start(free, |_| answer("done")).await;
    server.run_with(json!({ "agent": "free" })).await;
    let (priced, _) = server.run("go").await;
    let fork = server.post(&format!("/v1/tasks/{priced}/fork"), json!({ "after_step": 0 })).await.expect(202);
    server.ended(fork["id"].as_str().unwrap()).await;

    let line = async |agent: &str| {
        let query = format!("/v1/stats?bucket_seconds=86400&utc_offset_seconds=20700&agent={agent}");
        server.get(&query).await.expect(200)["data"][0].clone()
    };
    let (free, test) = (line("free").await, line("test").await);
    assert!(free["at"].as_str().unwrap().contains("T18:15:00"), "{free}");
    assert_eq!((&free["unpriced_tasks"], &test["unpriced_tasks"]), (&json!(1), &json!(0)));
    server.get("/v1/stats?utc_offset_seconds=90000").await.assert_error(400, "invalid_request", "within a day");
}

#[tokio::test]
async fn what_a_task_was_sent_is_pending_until_it_takes_it_up() {
    let (mock, server) = start("", errand).await;
    let id = server.submit("write").await;
    mock.arrived("stuck", 1).await;
    server.post(&format!("/v1/tasks/{id}/messages"), json!({ "input": "快一点" })).await.expect(202);
    server.cancel(&id).await;
    let pending = server.task(&id).await["pending"].clone();
    assert!(pending.as_array().unwrap().contains(&json!({ "type": "message", "text": "快一点" })), "{pending}");
    mock.open("stuck");
    assert_eq!(server.ended(&id).await.get("pending"), None);
}

#[tokio::test]
async fn lists_say_what_was_asked_and_can_include_children() {
    let config = flow(&["id = 'a', agent = 'test', input = 'Pay back'"]);
    let (_mock, server) = start(&config, one_step(calls([("refund", json!({ "amount": 1 }))]))).await;
    let root = server.submit_as(json!({ "workflow": "flow", "input": { "order": "七号" } })).await;
    server.action(&root).await;
    let action = server.get("/v1/actions").await.expect(200)["data"][0].clone();
    assert_eq!((&action["root_task_id"], &action["asked"]), (&json!(root), &json!(r#"{"order":"七号"}"#)));
    assert_eq!(
        (server.listed("agent=test").await.len(), server.listed("agent=test&children=true").await.len()),
        (0, 1)
    );

    server.submit_as(json!({ "agent": "test", "input": "第一句", "thread_id": "chat" })).await;
    let thread = server.get("/v1/threads").await.expect(200)["data"][0].clone();
    assert_eq!((&thread["title"], &thread["agent"]), (&json!("第一句"), &json!("test")));
    server.get("/v1/tasks?thread=chat").await.assert_error(400, "invalid_request", "thread_id");
}

#[tokio::test]
async fn a_tenant_sees_the_models_that_it_may_name_and_none_of_their_keys() {
    let shared = "models.shared = { api = 'anthropic', base_url = '${MOCK}', model = 'm', api_key = 'sk-shared-secret', tenants = ['acme'] }";
    let (_mock, server) = start(shared, |_| answer("done")).await;
    let models = server.keyed("acme", &["read"]).await.get("/v1/agent-models").await.expect(200)["data"].clone();
    let models = models.as_array().unwrap();
    assert!(models.contains(&json!({ "name": "shared", "api": "anthropic", "model": "m" })), "{models:?}");
    assert!(models.iter().all(|model| model["name"] != "main"), "{models:?}");
}
