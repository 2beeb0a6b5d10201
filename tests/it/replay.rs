//! Exact requests, replays, backtests and exports. The harness also replays every task of every test.

use crate::harness::*;

/// Looks twice, pays, and answers; the input says how much.
fn shopper(ask: &Ask) -> Reply {
    match ask.step {
        1 => calls([("calculator", json!("{expression: '2+2',}")), ("look", json!({ "id": "a", "page": 1 }))]),
        2 | 3 if ask.input == "spin" => calls([("put", json!({ "id": "b" }))]),
        2 => calls([("pay", json!({ "amount": ask.input.parse::<u32>().unwrap_or(1) }))]),
        _ => answer("paid"),
    }
}

#[tokio::test]
async fn each_steps_request_is_rebuilt_exactly_or_not_at_all() {
    let (mock, server) = start("agents.test.context = { max_messages = 4, summarise = false }", shopper).await;
    server.run_with(json!({ "thread_id": "t" })).await;
    let (id, _) = server.run_with(json!({ "thread_id": "t", "input": "你好" })).await;
    server.site.configure("agents.test.instructions = 'Changed since.'");
    let server = server.kill().serve().await;
    let path = |step: usize| format!("/v1/tasks/{id}/steps/{step}/request");
    let (steps, asks) = (server.task(&id).await["usage"]["steps"].as_u64().unwrap() as usize, mock.asks());
    for (step, ask) in (1..).zip(&asks[asks.len() - steps..]) {
        assert_eq!(server.get(&path(step)).await.expect(200), ask.sent);
    }
    assert_eq!(server.site.run(&["trace", &id, "--request", "1"]).await.json(), asks[asks.len() - steps].sent);
    server.get(&path(steps + 1)).await.assert_error(404, "not_found", "step");

    server.site.excuse_from_replay();
    server.site.sql("UPDATE events SET body = replace(body, '你好', '再见') RETURNING tenant").await;
    server.get(&path(1)).await.assert_error(409, "request_not_reproducible", "request");
    assert_eq!(server.site.run(&["backtest", "--as-recorded"]).await.code, Some(1));
}

#[tokio::test]
async fn each_kind_of_change_is_caught_at_its_step_and_nothing_runs() {
    let (mock, server) = start("", shopper).await;
    let (id, _) = server.run("500").await;
    assert_eq!(
        server.post(&format!("/v1/tasks/{id}/replay"), json!({})).await.expect(200),
        json!({ "identical": true })
    );
    let site = server.kill();
    for (change, step, kind, replayed, diff) in [
        (
            "agents.test.instructions = 'Be brief.'",
            1,
            "request",
            "another request",
            "Serve the test.\n+      \"content\": \"Be brief.",
        ),
        ("agents.test.max_steps = 2", 3, "stop", "fails with `max_steps`", "+  \"stop_reason\": \"max_steps\""),
        ("agents.test.budget.tokens = 200", 2, "stop", "budget of 200 tokens", "budget"),
        ("agents.test.budget.cost = 0.001\nmodels.main.price.input = 100", 1, "stop", "in cost", "budget"),
        ("tools.pay.deny = [{ argument = 'amount', above = 100 }]", 2, "decision", "does not allow", "denied_by_rule"),
        ("tools.pay.approval = 'if_tainted'", 2, "decision", "waits on pay", "approval"),
        ("tools.look.approval = 'always'", 1, "decision", "waits on look", "approval"),
        ("agents.test.max_result_chars = 500", 1, "decision", "partial", "left out"),
        ("agents.test.context.max_messages = 4", 3, "decision", "compacts", "compacts"),
    ] {
        site.configure(change);
        let ran = site.run(&["replay", &id, "--agent", "test", "--json"]).await;
        let found = &ran.json()["divergence"];
        assert_eq!(
            (ran.code, &found["step"], &found["kind"]),
            (Some(1), &json!(step), &json!(kind)),
            "{change}: {found}"
        );
        assert!(
            found["replayed"].as_str().unwrap().contains(replayed) && found["diff"].as_str().unwrap().contains(diff),
            "{found}"
        );
    }
    site.configure("agents.test.max_steps = 3\ntools.pay.deny = [{ argument = 'amount', above = 500 }]");
    assert_eq!(site.run(&["replay", &id, "--agent", "test"]).await.stdout, "identical\n");
    site.configure("agents.test = { instructions = 'New.', max_steps = 1 }");
    let both = site.run(&["replay", &id, "--agent", "test", "--json"]).await.json();
    assert_eq!([&both["divergence"]["step"], &both["later_decision"]["step"]], [1, 2]);
    assert_eq!((mock.asks().len(), mock.tools_run().len()), (3, 2));
}

#[tokio::test]
async fn a_backtest_lists_the_tasks_that_a_new_config_would_change_beside_a_running_server() {
    let (mock, server) = start("agents.test.loop_threshold = 2", shopper).await;
    let mut ids = Vec::new();
    for input in ["5", "500", "spin"] {
        let (id, task) = server.run_with(json!({ "input": input, "metadata": { "kind": input } })).await;
        assert_eq!(task["stop_reason"], "answered");
        ids.push(id);
    }
    let asked = mock.asks().len();
    assert_eq!(server.site.run(&["backtest"]).await.stdout, "3 replayed: 0 stopped, 0 altered.\n");

    server.site.configure("agents.test.instructions = 'New.'\ntools.pay.deny = [{ argument = 'amount', above = 100 }]");
    let ran =
        server.site.run(&["backtest", "--json", "--status", "completed,failed", "--created-after", "2020-01-01"]).await;
    let report = ran.json();
    let listed: Value = report["data"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| json!([it["task_id"], it["outcome"], it["divergence"]["step"]]))
        .collect();
    assert_eq!((ran.code, listed), (Some(1), json!([[ids[2], "stopped", 3], [ids[1], "altered", 2]])));
    assert_eq!(report["changed_requests"], 3);
    assert_eq!(server.site.run(&["backtest", "--json", "--metadata", "kind=5"]).await.json()["replayed"], 1);
    let page = server.post("/v1/backtests", json!({ "limit": 1, "after": ids[2] })).await.expect(200);
    assert_eq!((&page["last_id"], &page["has_more"], mock.asks().len()), (&json!(ids[1]), &json!(true), asked));
}

#[tokio::test]
async fn an_export_replays_anywhere_also_when_redacted() {
    let (private, long) = (
        ["li.lei@example.cn", "138 0013 8000", "13900139000", "cust-77", "李雷"],
        "mail li.lei@example.cn; ".repeat(500),
    );
    let model = steps([
        answer("Hello 李雷."),
        calls([(
            "look",
            json!({ "id": "li.lei@example.cn", "reply": { "phone": 13900139000u64, "cust-77": "2026-05-01" } }),
        )]),
        calls([("look", json!({ "id": "han.mei@example.cn", "reply": long }))]),
        answer("Call 138 0013 8000."),
    ]);
    let (_mock, server) = start("", model).await;
    let ask = |input: &str| json!({ "input": input, "user": "cust-77", "thread_id": "of-cust-77", "metadata": { "name": "李雷" } });
    server.run_with(ask("I am 李雷")).await;
    let (id, _) = server.run_with(ask("Find li.lei@example.cn")).await;

    let elsewhere = Site::empty().await;
    let whole = server.site.run(&["export", &id]).await.stdout;
    let redacted = server
        .site
        .run(&["export", &id, "--redact=email", "--redact=number", "--redact=user", "--redact=李."])
        .await
        .stdout;
    for text in private {
        assert!(whole.contains(text) && !redacted.contains(text), "{text}: {redacted}");
    }
    assert!(redacted.contains("2026-05-01"));
    for export in [&whole, &redacted, &format!("\u{feff}{}", whole.replace('\n', "\r\n"))] {
        elsewhere.write("task.json", export);
        let ran = elsewhere.run(&["replay", "task.json"]).await;
        assert_eq!(ran.stdout, "identical\n", "{ran:?}");
    }
    assert!(!elsewhere.path("dalsegno.db").exists());
    server.site.write("task.json", &redacted);
    assert_eq!(server.site.run(&["replay", "task.json", "--agent", "test"]).await.code, Some(0));

    for (export, cause) in [(&whole[..100], "not an export"), (r#"{"dalsegno_format": 2}"#, "later release")] {
        elsewhere.write("task.json", export);
        elsewhere.run(&["replay", "task.json"]).await.assert_failed("invalid_export", cause);
    }
    server.get(&format!("/v1/tasks/{id}/export?redact=(")).await.assert_error(400, "invalid_request", "redact");
}

#[tokio::test]
async fn a_refusal_after_an_attempt_with_no_answer_replays() {
    use axum::http::StatusCode;
    let statuses = std::sync::Arc::new(std::sync::Mutex::new(vec![StatusCode::CONFLICT, StatusCode::BAD_GATEWAY]));
    let shop = listen(axum::Router::new().fallback(async move || statuses.lock().unwrap().pop().unwrap())).await;
    let config = format!(
        "tools.save = {{ type = 'http', url = '{shop}', description = 'd', effect = 'idempotent', approval = 'never' }}
         agents.test.tools = ['save']"
    );
    let mock = Mock::start(one_step(calls([("save", json!({}))]))).await;
    let server = Site::new(&mock, &config).await.serve().await;
    let (id, _) = server.run("go").await;
    assert_eq!(server.outcomes(&id, 1).await, ["unknown outcome_unknown"]);
    assert_eq!(server.post(&format!("/v1/tasks/{id}/replay"), json!({})).await.expect(200)["identical"], true);
}
