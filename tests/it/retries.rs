//! A task that failed goes on from where it stopped, and repeats no write.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use crate::harness::*;

async fn retry(api: &Api, id: &str) -> Response {
    api.post(&format!("/v1/tasks/{id}/retry"), json!({})).await
}

/// Until the flag is set, the model refuses what `fails` picks. An agent pays once and answers.
async fn broken_until_mended(config: &str, fails: fn(&Ask) -> bool) -> (Mock, Server, Arc<AtomicBool>) {
    let is_mended = Arc::new(AtomicBool::new(false));
    let flag = is_mended.clone();
    let (mock, server) = start(config, move |ask| match ask.step {
        _ if fails(ask) && !flag.load(SeqCst) => Reply::error(401, "bad key"),
        1 if !ask.has_no_tools() => calls([("pay", json!({}))]),
        _ => answer(&format!("did {}", ask.input)),
    })
    .await;
    (mock, server, is_mended)
}

#[tokio::test]
async fn an_agent_goes_on_after_its_write_also_in_a_thread_and_across_a_restart() {
    let (mock, server, is_mended) = broken_until_mended("", |ask| ask.step == 2).await;
    let (id, task) = server.run_with(json!({ "thread_id": "t" })).await;
    assert_eq!(task["error"]["code"], "model_unauthorized");
    retry(&server, &id).await.expect(202);
    assert_eq!(server.ended(&id).await["status"], "failed");

    is_mended.store(true, SeqCst);
    let retried = retry(&server, &id).await.expect(202);
    assert_eq!((&retried["id"], retried["status"] == "failed"), (&json!(id), false));
    let server = server.kill().serve().await;
    let (journal, task) = (server.journal(&id).await, server.task(&id).await);
    let ends: Vec<_> = kinds(&journal).into_iter().filter(|kind| ["failed", "retried"].contains(&&kind[5..])).collect();
    assert_eq!(ends, ["task.failed", "task.retried", "task.failed", "task.retried"]);
    assert_eq!((&task["output"], &task["error"], &task["usage"]["steps"]), (&json!("did go"), &json!(null), &json!(2)));
    assert_eq!(mock.runs("pay").len(), 1);
    retry(&server, &id).await.assert_error(409, "not_retryable", "has failed");

    server.run_with(json!({ "thread_id": "t", "input": "next" })).await;
    assert_eq!(mock.asks().last().unwrap().said_by("user"), ["go", "next"]);
    let fork = server.post(&format!("/v1/tasks/{id}/fork"), json!({ "after_step": 2 })).await.expect(202);
    assert_eq!(server.ended(fork["id"].as_str().unwrap()).await["output"], "did go");
}

#[tokio::test]
async fn a_workflow_runs_only_the_items_that_failed_or_never_ran() {
    let config = flow(&[
        "id = 'first', tool = 'pay', arguments.n = 1",
        "id = 'each', for_each = 'input', concurrency = 1, model = 'main', input = '{{ item }}'",
        "id = 'last', tool = 'pay', arguments.all = '{{ stages.each.result }}'",
    ]);
    let (mock, server, is_mended) = broken_until_mended(&config, |ask| ask.input == "b").await;
    let (id, task) = server.run_flow(json!(["a", "b", "c"])).await;
    assert_eq!(task["stop_reason"], "stage_failed");
    let child = server.children(&id).await.remove(0);
    retry(&server, child["id"].as_str().unwrap()).await.assert_error(409, "not_retryable", "retry the parent");

    is_mended.store(true, SeqCst);
    retry(&server, &id).await.expect(202);
    assert_eq!(server.ended(&id).await["output"], json!({ "all": ["did a", "did b", "did c"] }));
    assert_eq!(Vec::from_iter(mock.asks().into_iter().map(|ask| ask.input)), ["a", "b", "b", "c"]);
    assert_eq!(mock.runs("pay").len(), 2);
    let stages = server.trace(&id).await["stages"].take();
    assert!(stages.as_array().unwrap().iter().all(|stage| stage["status"] == "completed"), "{stages}");
}

#[tokio::test]
async fn a_task_gets_its_steps_anew_and_is_told_of_an_answer_that_was_refused() {
    let (mock, server, _) = broken_until_mended("agents.test.max_steps = 1", |_| false).await;
    let (id, task) = server.run("go").await;
    assert_eq!(task["stop_reason"], "max_steps");
    retry(&server, &id).await.expect(202);
    assert_eq!((server.ended(&id).await["output"].take(), mock.runs("pay").len()), (json!("did go"), 1));

    let model = |ask: &Ask| answer(if ask.said_by("user").concat().contains("did not work") { "{}" } else { "no" });
    let (_mock, server) = start("", model).await;
    let (id, task) = server.run_with(json!({ "output_schema": { "type": "object" } })).await;
    assert_eq!(task["stop_reason"], "invalid_output");
    retry(&server, &id).await.expect(202);
    assert_eq!(server.ended(&id).await["output"], json!({}));
}

#[tokio::test]
async fn a_spent_budget_and_a_thread_that_has_moved_on_are_refused() {
    let (_mock, server, _) = broken_until_mended("", |ask| ask.step == 2).await;
    let (id, _) = server.run_with(json!({ "budget": { "tokens": 1 } })).await;
    retry(&server, &id).await.assert_error(409, "not_retryable", "budget");
    let (id, _) = server.run_with(json!({ "thread_id": "t" })).await;
    server.run_with(json!({ "thread_id": "t" })).await;
    retry(&server, &id).await.assert_error(409, "not_retryable", "later task");
}
