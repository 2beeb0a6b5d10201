//! Several nodes on one PostgreSQL.

use std::{collections::HashSet, process::Command};

use futures_util::future::join_all;
use tempfile::TempDir;

use crate::harness::*;

/// Says that each doubtful write did happen, and returns the task once it has ended.
async fn see_through(api: &Api, id: &str) -> Value {
    let mut events = api.events(id).await;
    while let Some(frame) = events.next().await {
        if frame.kind == "action.required" {
            api.decide(id, &frame.data["action"], json!({ "decision": "result", "result": "paid" })).await.expect(200);
        }
    }
    api.task(id).await
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn submit_on_one_node_and_stream_approve_and_cancel_on_others() {
    let long = "很长的回答".repeat(2000);
    let text = format!("{long} and more");
    let reply = answer(&text).held_after(1, "mid");
    let mock = Mock::start(move |ask| match (ask.input.as_str(), ask.step) {
        ("stuck", _) => answer("never").held("never"),
        (_, 1) => calls([("refund", json!({ "amount": 5 }))]),
        _ => reply.clone(),
    })
    .await;
    let [a, b, c] = Site::on_postgres(&mock, "").await.nodes().await;

    let id = a.submit("go").await;
    let mut events = b.events(&id).await;
    let action = events.until("action.required").await.data["action"].clone();
    c.approve(&id, &action).await.expect(200);
    let mut frames = Vec::new();
    while shown(&frames) != format!("{long} ") {
        frames.push(events.until("model.delta").await);
    }
    assert_eq!(a.events(&id).await.until("model.delta").await.data["replace"], true);
    mock.open("mid");
    frames.extend(events.all().await);
    assert!(shown(&frames) == text && frames.last().unwrap().data["output"] == text);

    let id = a.submit("stuck").await;
    mock.arrived("never", 1).await;
    b.cancel(&id).await;
    assert_eq!(c.ended(&id).await["status"], "cancelled");
    assert_eq!(a.site.sql("SELECT queue_length::text FROM pgmq.metrics_all()").await, ["0"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_full_node_leaves_its_queue_to_the_others() {
    let mock = Mock::start(|_| answer("done").held("all")).await;
    let [a, _b, _c] = Site::on_postgres(&mock, "server.workers = 4").await.nodes().await;
    let streams = join_all((0..30).map(|_| a.stream("go"))).await;
    mock.arrived("all", 12).await;
    assert_eq!(a.listed("status=running").await.len(), 12);
    mock.open("all");
    for events in streams {
        assert_eq!(events.rest().await.last().unwrap().data["output"], "done");
    }
    assert_eq!(mock.asks().len(), 30);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn one_node_killed_and_one_frozen_past_its_lease_lose_nothing_and_repeat_no_write() {
    let mock = Mock::start(|ask| match ask.step {
        // Stuck with a write in hand, which the zombie would send on waking.
        2 if ask.input.starts_with("about") => calls([("pay", json!({ "id": ask.input }))]).held("stuck"),
        _ => errand(ask),
    })
    .await;
    let site = Site::on_postgres(&mock, "").await;
    let [killed, mut frozen, survivor] = site.nodes().await;
    let mut tasks = Vec::new();
    for number in 0..36 {
        let input = format!("{} {number}", ["write", "put", "model", "about"][number % 4]);
        tasks.push(([&killed, &frozen, &survivor][number % 3].submit(&input).await, input));
    }
    mock.arrived("stuck", 36).await;
    killed.kill();
    frozen.signal("STOP");
    mock.open("stuck");
    for (id, input) in &tasks {
        assert_eq!(see_through(&survivor, id).await["output"], format!("did {input}"));
    }

    let stored =
        async || site.sql("SELECT e::text || t::text FROM events e JOIN tasks t ON id = task_id ORDER BY 1").await;
    let (before, tools_run, asked) = (stored().await, mock.tools_run(), mock.asks().len());
    frozen.signal("CONT");
    eventually("the zombie to find out", async || site.log().matches("another worker owns").count() == 12).await;
    assert!(stored().await == before, "the zombie wrote");
    assert_eq!((mock.tools_run(), mock.asks().len()), (tools_run, asked));
    let paid: Vec<_> = mock.runs("pay").into_iter().map(|run| run.key).collect();
    assert_eq!((paid.len(), HashSet::<_>::from_iter(&paid).len()), (36, 36));

    assert_eq!(frozen.run("free").await.1["output"], "did free", "a thawed node serves again");
    frozen.signal("TERM");
    assert!(frozen.exited().await.success());
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_tool_that_runs_for_three_leases_runs_once() {
    let mock = Mock::start(one_step(calls([("put", json!({ "hold": "slow" }))]))).await;
    let site = Site::on_postgres(&mock, "server.lease_seconds = 2").await;
    let [a, _idle] = site.nodes().await;
    let id = a.submit("go").await;
    mock.arrived("slow", 1).await;
    let has_outlived = "SELECT id FROM tasks WHERE due_at > updated_at + 4 * 2000";
    eventually("three leases to pass", async || !site.sql(has_outlived).await.is_empty()).await;
    mock.open("slow");
    assert!(!kinds(&a.journal(&id).await).contains(&"task.resumed"));
    assert_eq!(mock.tools_run(), ["put"]);
}

/// A server that one test may crash.
struct OwnPostgres(TempDir, u16);

impl OwnPostgres {
    fn control(&self, action: &str) -> std::process::Output {
        let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.ci/postgres"));
        script.arg(action).arg(self.0.path()).arg(self.1.to_string()).output().unwrap()
    }

    fn start(&self) -> String {
        let started = self.control("start");
        assert!(started.status.success(), "{started:?}");
        String::from_utf8(started.stdout).unwrap().trim().to_owned()
    }
}

impl Drop for OwnPostgres {
    fn drop(&mut self) {
        self.control("crash");
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn a_crash_of_the_database_loses_nothing() {
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let database = OwnPostgres(TempDir::new().unwrap(), port);
    let mock = Mock::start(errand).await;
    let site = Site::new(&mock, "").await.with("DALSEGNO_DATABASE", &postgres::new_database(&database.start()).await);
    let [a, b] = site.nodes().await;
    let inputs: Vec<_> = (0..12).map(|number| format!("{} {number}", ["write", "put", "model"][number % 3])).collect();
    let ids = join_all(inputs.iter().map(|input| a.submit(input))).await;
    mock.arrived("stuck", 12).await;

    assert!(database.control("crash").status.success());
    mock.open("stuck");
    // This takes longer than a lease, so every lease has run out when the database is back.
    let refused = b.post("/v1/tasks", json!({ "agent": "test", "input": "lost?" })).await;
    refused.assert_error(503, "database_unavailable", "try again");
    a.get("/readyz").await.expect(503);
    database.start();

    eventually("readiness", async || b.get("/readyz").await.status == 200).await;
    for (id, input) in ids.iter().zip(&inputs) {
        assert_eq!(b.ended(id).await["output"], format!("did {input}"));
    }
    assert_eq!(mock.runs("pay").len(), 12);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_role_that_does_not_own_its_database_is_told_so() {
    let others = postgres::server_url().unwrap();
    let refused = Site::empty().await.run(&["keys", "list", "--database", &others]).await;
    refused.assert_failed("database_unavailable", "the role must own the database");
}
