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
