//! A model that is down is waited for, by tasks that hold no worker and send few requests.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
};

use futures_util::future::join_all;

use crate::harness::*;

const SPARE: &str = "models.spare = { api = 'openai-chat', base_url = '${MOCK}/v1', model = 'spare' }
                     agents.test.fallback_models = ['spare']";

/// The model `main` is down until the flag is set, and `spare` is if `has_spare` is not.
async fn outage(config: &str, has_spare: bool) -> (Mock, Server, Arc<AtomicBool>) {
    let is_up = Arc::new(AtomicBool::new(false));
    let flag = is_up.clone();
    let (mock, server) = start(config, move |ask| match ask.sent["model"] == "spare" {
        true if has_spare => answer("from the spare"),
        false if flag.load(SeqCst) => answer("done"),
        _ => Reply::error(503, &format!("overloaded by {}", ask.input)),
    })
    .await;
    (mock, server, is_up)
}

/// Until the breaker has opened.
async fn first_to_wait(server: &Server) -> String {
    let ids = join_all((0..6).map(|_| server.submit("first"))).await;
    let waiting = ids.iter().map(|id| Box::pin(async move { server.events(id).await.until("model.waiting").await }));
    futures_util::future::select_all(waiting).await.0.task_id()
}

#[tokio::test]
async fn tasks_park_through_an_outage_and_a_restart_and_then_all_complete() {
    let (mock, server, is_up) = outage("server.workers = 8", false).await;
    first_to_wait(&server).await;
    let before = mock.asks().len();
    let ids = join_all((0..60).map(|_| server.submit("later"))).await;
    let parked = "SELECT id FROM tasks WHERE awaits = 'default/main' AND status = 'waiting'";
    eventually("more to park than there are workers", async || server.site.sql(parked).await.len() >= 55).await;
    assert!(mock.asks().len() - before < 20, "{} requests", mock.asks().len() - before);
    let id = server.site.sql(&format!("{parked} ORDER BY id DESC")).await.remove(0);
    let waiting = server.events(&id).await.until("model.waiting").await.data;
    assert_eq!((&waiting["model"], &waiting["error"]["code"]), (&json!("main"), &json!("model_unavailable")));
    assert!(!waiting.to_string().contains("first"), "another task's words are in {waiting}");
    assert_eq!(server.task(&id).await["status"], "running");
    server.cancel(&id).await;
    assert_eq!(server.ended(&id).await["status"], "cancelled");

    let server = server.kill().serve().await;
    is_up.store(true, SeqCst);
    for other in ids.iter().filter(|other| **other != id) {
        assert_eq!(server.ended(other).await["output"], "done");
    }
}

#[tokio::test]
async fn a_request_sets_its_own_deadline_and_a_caller_who_waits_has_a_short_one() {
    let (_mock, server, is_up) = outage("", false).await;
    first_to_wait(&server).await;
    let (_, task) = server.run_with(json!({ "outage_seconds": 1 })).await;
    assert_eq!((&task["stop_reason"], &task["error"]["code"]), (&json!("model_error"), &json!("model_unavailable")));
    let (_, task) = server.run_with(json!({ "budget": { "seconds": 1 } })).await;
    assert_eq!(task["stop_reason"], "budget");
    let too_long = json!({ "agent": "test", "input": "go", "outage_seconds": 10_000_000 });
    server.post("/v1/tasks", too_long).await.assert_error(400, "invalid_request", "outage_seconds");

    let mut events = server.stream("go").await;
    assert_eq!(events.until("task.created").await.data["outage_seconds"], 60);
    is_up.store(true, SeqCst);
    assert_eq!(events.until("task.completed").await.data["output"], "done");
}

#[tokio::test]
async fn a_fallback_takes_over_without_a_request_to_a_model_that_is_known_to_be_down() {
    let (mock, server, _) = outage(SPARE, true).await;
    join_all((0..6).map(|_| server.run("first"))).await;
    let later = join_all((0..20).map(|_| server.run("later"))).await;
    assert!(later.iter().all(|(_, task)| task["output"] == "from the spare"));
    let probes = mock.asks().iter().filter(|ask| ask.input == "later" && ask.sent["model"] == "mock").count();
    assert!(probes < 10, "{probes}");
}

#[tokio::test]
async fn with_all_its_models_down_a_task_takes_the_first_that_comes_back() {
    let (_mock, server, is_up) = outage(SPARE, false).await;
    let id = first_to_wait(&server).await;
    is_up.store(true, SeqCst);
    assert_eq!(server.ended(&id).await["output"], "done");
}

#[tokio::test]
async fn a_request_that_fails_while_others_succeed_is_not_taken_for_an_outage() {
    let model = |ask: &Ask| if ask.input == "bad" { Reply::error(500, "cannot") } else { answer("done") };
    let (mock, server) = start("", model).await;
    let id = server.submit("bad").await;
    eventually("it to fail", async || {
        assert_eq!(server.run("good").await.1["output"], "done");
        server.task(&id).await["status"] == "failed"
    })
    .await;
    assert!(mock.asks().iter().filter(|ask| ask.input == "bad").count() >= 5);
}

#[tokio::test]
async fn rate_limits_lower_how_many_requests_go_at_once_and_fail_no_task() {
    // It takes four requests in each 100 ms.
    let (began, window) = (std::time::Instant::now(), std::sync::Mutex::new((0, 0)));
    let refusals = Arc::new(AtomicUsize::new(0));
    let counter = refusals.clone();
    let (_mock, server) = start("", move |_| {
        let (mut window, now) = (window.lock().unwrap(), began.elapsed().as_millis() / 100);
        *window = (now, if window.0 == now { window.1 + 1 } else { 1 });
        if window.1 <= 4 {
            return answer("done").dripping();
        }
        counter.fetch_add(1, SeqCst);
        Reply::error(429, "slow down").with("retry-after", "0")
    })
    .await;
    for id in join_all((0..60).map(|_| server.submit("go"))).await {
        assert_eq!(server.ended(&id).await["output"], "done");
    }
    assert!((1..100).contains(&refusals.load(SeqCst)), "{refusals:?}");
}
