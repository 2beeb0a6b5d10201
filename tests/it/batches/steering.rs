//! Samples, budgets, pauses and retries.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use super::*;

async fn update(api: &Api, path: &str, limits: Value) -> Value {
    api.send(api.request(Method::PATCH, path).json(&limits)).await.expect(200)
}

#[tokio::test]
async fn a_sample_and_then_a_budget_pause_it_and_nothing_is_paid_twice() {
    let receiver = Recorder::start().await;
    receiver.reply("/", "text/plain", "ok");
    let (mock, server) = start(&receiver.as_webhook("ops"), echo).await;
    let limits = json!({ "sample": 5, "budget": { "tokens": 20 * TOKENS }, "webhook": "ops" });
    let path = create(&server, merged(numbered(50), limits)).await;
    let batch = rests(&server, &path, "paused").await;
    assert_eq!((&batch["pause_reason"]["code"], mock.asks().len()), (&json!("sample_done"), 5));
    assert_eq!(batch["estimate"]["tokens"], 45 * TOKENS);

    steer(&server, &path, "resume").await;
    let batch = rests(&server, &path, "paused").await;
    assert_eq!((&batch["pause_reason"]["code"], mock.asks().len()), (&json!("budget"), 20));
    assert_eq!(column(&server, &path, "status").await[19..21], ["completed", "queued"]);
    assert_eq!(steer(&server, &path, "resume").await["status"], "paused");

    let server = server.kill().serve().await;
    assert_eq!(update(&server, &path, json!({ "budget": { "tokens": 50 * TOKENS } })).await["status"], "running");
    assert_eq!(rests(&server, &path, "completed").await["usage"]["tokens"], 50 * TOKENS);
    assert_eq!(column(&server, &path, "output").await, echoes(50));
    assert_eq!(mock.asks().len(), 50);
    let told = receiver.until_event("batch.completed").await;
    assert_eq!(told["data"]["counts"]["completed"], 50);
    assert_eq!(server.get("/v1/deliveries").await.expect(200)["data"].as_array().unwrap().len(), 3);
}

#[tokio::test]
async fn a_spend_limit_pauses_it_and_fails_no_row() {
    let (mock, server) = start("spend_limits = [{ period = 'month', tokens = 500 }]", echo).await;
    let path = create(&server, numbered(30)).await;
    let batch = rests(&server, &path, "paused").await;
    assert_eq!([&batch["pause_reason"]["code"], &batch["counts"]["failed"]], [&json!("spend_limit"), &json!(0)]);

    server.site.configure("");
    let server = server.kill().serve().await;
    steer(&server, &path, "resume").await;
    assert_eq!(rests(&server, &path, "completed").await["counts"]["completed"], 30);
    assert_eq!(mock.asks().len(), 30);
}

#[tokio::test]
async fn a_pause_lets_started_rows_end_and_a_cancel_stops_them() {
    let (mock, server) = start("", |ask| echo(ask).held(if ask.serial < 2 { "first" } else { "never" })).await;
    let path = create(&server, merged(numbered(10), json!({ "concurrency": 2 }))).await;
    mock.arrived("first", 2).await;
    steer(&server, &path, "pause").await;
    mock.open("first");
    assert_eq!(rests(&server, &path, "paused").await["counts"]["queued"], 8);
    assert_eq!(update(&server, &path, json!({ "concurrency": 3 })).await["status"], "paused");

    steer(&server, &path, "resume").await;
    mock.arrived("never", 3).await;
    steer(&server, &path, "cancel").await;
    let counts = rests(&server, &path, "cancelled").await["counts"].clone();
    assert_eq!([&counts["completed"], &counts["cancelled"], &counts["queued"]], [2, 8, 0]);
    assert_eq!(column(&server, &path, "status").await[1..], [&["completed"][..], &["cancelled"; 8]].concat());
    server.post(&format!("{path}/resume"), json!({})).await.assert_error(409, "batch_ended", "cancelled");
}

#[tokio::test]
async fn a_retry_runs_only_the_failed_rows_and_repeats_no_write() {
    let is_fixed = Arc::new(AtomicBool::new(false));
    let (mock, server) = start("", {
        let is_fixed = is_fixed.clone();
        move |ask| match (&*ask.input, ask.step) {
            ("2", 1) => calls([("pay", json!({}))]),
            ("1" | "2", _) if !is_fixed.load(Ordering::SeqCst) => Reply::error(400, "refused"),
            _ => echo(ask),
        }
    })
    .await;
    let path = create(&server, numbered(4)).await;
    assert_eq!(rests(&server, &path, "completed").await["counts"]["failed"], 2);
    assert_eq!(column(&server, &path, "error").await[1]["code"], "model_rejected");

    is_fixed.store(true, Ordering::SeqCst);
    assert_eq!(steer(&server, &path, "retry").await["status"], "running");
    assert_eq!(rests(&server, &path, "completed").await["usage"]["tokens"], 5 * TOKENS);
    assert_eq!(column(&server, &path, "output").await, echoes(4));
    assert_eq!((mock.tools_run(), mock.asks().len()), (vec!["pay".into()], 7));
}

#[tokio::test]
async fn a_row_that_waits_for_a_person_holds_up_no_other() {
    let model = |ask: &Ask| match (&*ask.input, ask.step) {
        ("0", 1) => calls([("refund", json!({ "amount": 5 }))]),
        _ => echo(ask),
    };
    let (_mock, server) = start("", model).await;
    let path = create(&server, merged(numbered(4), json!({ "concurrency": 1 }))).await;
    eventually("the others", async || server.get(&path).await.expect(200)["counts"]["completed"] == 3).await;
    assert_eq!(server.get(&path).await.expect(200)["counts"]["waiting"], 1);
    let ids = column(&server, &path, "task_id").await;
    let id = ids[0].as_str().unwrap();
    server.approve(id, &server.action(id).await).await.expect(200);
    assert_eq!(rests(&server, &path, "completed").await["counts"]["completed"], 4);
}
