//! Tokens and money: counting them, budgets for a task, and limits for a period.
//!
//! Each step of the mock takes 110 tokens and costs 260 millionths.

use futures_util::future::join_all;

use crate::harness::*;

fn endless(ask: &Ask) -> Reply {
    calls([("pay", json!({ "number": ask.step }))])
}

async fn run_with(api: &Api, budget: Value) -> Value {
    api.post("/v1/tasks", json!({ "agent": "test", "input": "go", "budget": budget, "wait": true })).await.expect(200)
}

#[tokio::test]
async fn the_step_that_crosses_a_budget_is_the_last_and_a_request_can_only_lower_it() {
    let (mock, server) = start("agents.test.budget.tokens = 400", endless).await;
    for (budget, steps, cause) in [
        (json!({}), 4, "400 tokens"),
        (json!({ "tokens": 100_000 }), 4, "400 tokens"),
        (json!({ "tokens": 220 }), 2, "220 tokens"),
        (json!({ "cost": 0.0006 }), 3, "0.0006 in cost"),
    ] {
        let paid_before = mock.runs("pay").len();
        let task = run_with(&server, budget).await;
        assert_eq!((&task["stop_reason"], &task["usage"]["steps"]), (&json!("budget"), &json!(steps)));
        assert!(task["error"]["message"].as_str().unwrap().contains(cause), "{task}");
        assert_eq!(mock.runs("pay").len() - paid_before, steps - 1);
    }
    let refused =
        server.post("/v1/tasks", json!({ "agent": "test", "input": "go", "budget": { "seconds": -1 } })).await;
    refused.assert_error(400, "invalid_request", "above 0");
}

#[tokio::test]
async fn an_answer_that_crosses_the_budget_is_kept() {
    let (_mock, server) = start("", |_| answer("done")).await;
    assert_eq!(run_with(&server, json!({ "tokens": 1 })).await["output"], "done");
}

#[tokio::test]
async fn time_runs_out_in_a_model_call_or_a_read_but_not_while_waiting() {
    let (_mock, server) = start("agents.test = { budget.seconds = 2, action_timeout_seconds = 3 }", |ask| {
        match (ask.input.as_str(), ask.step) {
            ("model", _) => answer("never").held("never"),
            ("read", _) => calls([("look", json!({ "id": "a", "hold": "never" }))]),
            (_, 1) => calls([("refund", json!({ "amount": 1 }))]),
            _ => answer("done"),
        }
    })
    .await;
    let ids = join_all(["model", "read", "wait"].map(|input| server.submit(input))).await;
    let reasons: Vec<_> =
        join_all(ids.iter().map(|id| server.ended(id))).await.iter().map(|task| task["stop_reason"].clone()).collect();
    assert_eq!(reasons, ["budget", "budget", "answered"]);
    assert_eq!(server.outcomes(&ids[1], 1).await, ["error task_stopped"]);
}

#[tokio::test]
async fn missing_usage_is_estimated_and_marked_and_reasoning_is_counted() {
    let (_mock, server) = start("", |ask| {
        let usage =
            json!({"prompt_tokens": 9, "completion_tokens": 30, "completion_tokens_details": {"reasoning_tokens": 25}});
        let choices = json!([{ "message": { "content": "你好，世界 abcdefg" }, "finish_reason": "stop" }]);
        let body = json!({ "choices": choices, "usage": (ask.input == "reported").then_some(usage) });
        Reply::raw(200, "application/json", [body.to_string().into()])
    })
    .await;
    let reported = server.run("reported").await.1["usage"].clone();
    assert_eq!(
        [&reported["reasoning_tokens"], &reported["cost_micros"], &reported["estimated"]],
        [&json!(25), &json!(318), &Value::Null]
    );

    let (short, long) =
        (server.run("短").await.1["usage"].clone(), server.run(&"长".repeat(1001)).await.1["usage"].clone());
    let number = |usage: &Value, field: &str| usage[field].as_u64().unwrap();
    assert_eq!((&short["estimated"], number(&short, "completion_tokens")), (&json!(true), 7));
    assert_eq!(number(&long, "prompt_tokens") - number(&short, "prompt_tokens"), 1000);
    assert_eq!(number(&short, "cost_micros"), number(&short, "prompt_tokens") * 2 + 70);
}

#[tokio::test]
async fn a_limit_in_cost_needs_a_price() {
    let unpriced = "models.free = { api = 'openai-chat', base_url = '${MOCK}/v1', model = 'm' }\nagents.test.fallback_models = ['free']\n";
    let (_mock, server) = start(unpriced, endless).await;
    let refused = server.post("/v1/tasks", json!({ "agent": "test", "input": "go", "budget": { "cost": 1 } })).await;
    refused.assert_error(400, "invalid_request", "`free`");
    for limit in ["agents.test.budget.cost = 1", "spend_limits = [{ period = 'day', cost = 1 }]"] {
        server.site.configure(&format!("{unpriced}{limit}"));
        server.site.run(&["check"]).await.assert_failed("invalid_config", "`free`");
    }
}

#[tokio::test]
async fn a_spend_limit_holds_for_sixty_tasks_at_once_and_after_a_restart() {
    let config = "
        agents.test.tenants = ['*']
        agents.other.model = 'main'
        spend_limits = [{ agent = 'test', period = 'month', cost = 0.0026 }, { tenants = ['small'], period = 'day', tokens = 200 }]";
    let (mock, server) = start(config, |_| answer("done")).await;
    // On PostgreSQL, a second node competes for the same allowance.
    let second = if server.site.postgres_url().is_some() { Some(server.site.serve().await) } else { None };
    let nodes = [&server, second.as_ref().unwrap_or(&server)];
    let tasks = join_all((0..60).map(|number| nodes[number % 2].run("go"))).await;
    let refused =
        tasks.iter().filter(|(_, task)| task["stop_reason"] == "budget" && task["error"]["code"] == "spend_limit");
    assert_eq!((mock.asks().len(), refused.count()), (10, 50));

    let server = server.kill().serve().await;
    assert_eq!(
        server.run("go").await.1["error"]["message"],
        "the agent `test` has reached its spend limit for this month"
    );
    let other = server.post("/v1/tasks", json!({ "agent": "other", "input": "go", "wait": true })).await;
    assert_eq!(other.expect(200)["output"], "done");
    let small = server.with("dalsegno-tenant", "small");
    for expected in ["completed", "completed", "failed"] {
        assert_eq!(small.run("go").await.1["status"], expected);
    }
    assert_eq!(server.site.sql("SELECT task_id FROM reservations").await, [""; 0]);
}

#[tokio::test]
async fn far_from_its_limit_an_agent_is_not_slowed_and_a_crash_frees_what_it_held() {
    let (mock, server) = start("spend_limits = [{ period = 'day', cost = 1 }]", |_| answer("done").held("all")).await;
    let ids = join_all((0..30).map(|_| server.submit("go"))).await;
    mock.arrived("all", 10).await;
    let site = server.kill();
    mock.open("all");
    let server = site.serve().await;
    for id in ids {
        assert_eq!(server.ended(&id).await["output"], "done");
    }
}

#[tokio::test]
async fn a_reply_that_is_broken_off_is_still_counted() {
    let (_mock, server) = start("", |_| answer("一二三四 never").held_after(1, "never")).await;
    let mut events = server.stream("go").await;
    let id = events.until("model.delta").await.task_id();
    server.cancel(&id).await;
    let usage = server.ended(&id).await["usage"].clone();
    assert_eq!(
        [&usage["steps"], &usage["completion_tokens"], &usage["estimated"]],
        [&json!(0), &json!(5), &json!(true)]
    );
    assert_eq!(server.get("/v1/usage").await.expect(200)["data"][0]["cost_micros"], usage["cost_micros"]);
    assert!(usage["cost_micros"].as_u64().unwrap() > 50);
}
