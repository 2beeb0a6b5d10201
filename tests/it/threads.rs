//! Conversations, and steering.

use futures_util::future::join_all;

use crate::harness::*;

/// Does what the latest input says, and then repeats it.
fn obedient(ask: &Ask) -> Reply {
    let (input, has_result) = (
        *ask.said_by("user").last().unwrap(),
        ask.body["messages"].as_array().unwrap().last().unwrap()["role"] == "tool",
    );
    match input {
        _ if ask.has_no_tools() => answer("summary"),
        _ if has_result => answer(input),
        "read" => calls([("look", json!({ "id": "a", "hold": "read" }))]),
        "write" => calls([("pay", json!({ "hold": "write" }))]),
        "ask" => calls([("refund", json!({ "amount": 1 }))]),
        "slow" => answer(input).held("slow"),
        "fail" => Reply::error(400, "no"),
        _ => answer(input),
    }
}

fn turn(input: &str, on_busy: &str) -> Value {
    json!({ "agent": "test", "input": input, "thread_id": "会话/1", "on_busy": on_busy })
}

const PATH: &str = "/v1/threads/%E4%BC%9A%E8%AF%9D%2F1";

async fn say(api: &Api, input: &str) -> String {
    api.submit_as(turn(input, "enqueue")).await
}

#[tokio::test]
async fn overlapping_tasks_run_in_order_and_no_word_crosses_threads() {
    let (mock, server) = start("", obedient).await;
    let other = server.site.postgres_url().is_some().then(|| server.site.serve());
    let other = futures_util::future::OptionFuture::from(other).await;
    let apis = [&server, other.as_ref().unwrap_or(&server)];
    let run = async |number: usize| {
        let thread_id = ["a", "b", "c"][number % 3];
        apis[number % 2].run_with(json!({ "input": format!("{thread_id}{number}"), "thread_id": thread_id })).await
    };
    join_all((0..45).map(run)).await;
    for thread_id in ["a", "b", "c"] {
        let tasks = server.get(&format!("/v1/tasks?thread_id={thread_id}")).await.expect(200);
        let inputs: Vec<_> =
            tasks["data"].as_array().unwrap().iter().rev().map(|it| it["input"].as_str().unwrap()).collect();
        let asks: Vec<_> = mock.asks().into_iter().filter(|ask| ask.input.starts_with(thread_id)).collect();
        assert_eq!((inputs.len(), asks.len()), (15, 15));
        for (earlier, ask) in asks.iter().enumerate() {
            assert_eq!(
                (ask.said_by("user"), ask.said_by("assistant")),
                (inputs[..=earlier].to_vec(), inputs[..earlier].to_vec())
            );
        }
    }
}

#[tokio::test]
async fn a_cancelled_or_failed_task_leaves_a_thread_that_goes_on() {
    let (mock, server) = start("", obedient).await;
    let (reading, never_started) = (say(&server, "read").await, say(&server, "never").await);
    let (asking, failing, last) = (say(&server, "ask").await, say(&server, "fail").await, say(&server, "last").await);
    mock.arrived("read", 1).await;
    server.cancel(&never_started).await;
    assert_eq!(server.ended(&never_started).await["status"], "cancelled");
    assert_eq!((&server.task(&asking).await["status"], mock.asks().len()), (&json!("queued"), 1));
    server.cancel(&reading).await;
    server.events(&asking).await.until("action.required").await;

    let server = server.kill().serve().await;
    assert_eq!(server.task(&failing).await["status"], "queued");
    server.cancel(&asking).await;
    assert_eq!(server.ended(&last).await["output"], "last");
    let ask = mock.asks().pop().unwrap();
    let stopped = "That request was stopped before it was answered.";
    assert_eq!(ask.said_by("user"), ["read", stopped, "never", stopped, "ask", stopped, "fail", stopped, "last"]);
    assert_eq!(ask.results.iter().map(|it| &it["error"]["code"]).collect::<Vec<_>>(), ["cancelled", "cancelled"]);
}

#[tokio::test]
async fn a_busy_thread_rejects_or_is_interrupted_as_asked_but_a_write_finishes_first() {
    let (mock, server) = start("", obedient).await;
    let keyed = server.with("idempotency-key", "k");
    let writing = keyed.submit_as(turn("write", "reject")).await;
    mock.arrived("write", 1).await;
    assert_eq!(keyed.submit_as(turn("write", "reject")).await, writing);
    server.post("/v1/tasks", turn("x", "reject")).await.assert_error(409, "thread_busy", &writing);
    let (queued, urgent) = (say(&server, "queued").await, server.submit_as(turn("urgent", "interrupt")).await);
    assert_eq!(server.ended(&queued).await["status"], "cancelled");
    assert_eq!(server.task(&urgent).await["status"], "queued");
    mock.open("write");
    assert_eq!(
        [&server.ended(&urgent).await["output"], &server.task(&writing).await["status"]],
        ["urgent", "cancelled"]
    );
    assert_eq!(mock.asks()[1].results[0]["status"], "ok");
    server.submit_as(turn("idle again", "reject")).await;
}

#[tokio::test]
async fn steering_follows_the_results_and_overtakes_an_answer_written_without_it() {
    let (mock, server) = start("agents.test.max_steps = 2", obedient).await;
    let id = say(&server, "read").await;
    mock.arrived("read", 1).await;
    let (path, keyed) = (format!("/v1/tasks/{id}/messages"), server.with("idempotency-key", "k"));
    for _ in 0..2 {
        keyed.post(&path, json!({ "input": "slow" })).await.expect(202);
    }
    mock.open("read");
    mock.arrived("slow", 1).await;
    let steerer = server.with("idempotency-key", "other");
    assert_eq!(steerer.submit_as(turn("用中文", "steer")).await, id);
    mock.open("slow");
    assert_eq!(server.ended(&id).await["output"], "用中文");
    assert_eq!(mock.asks()[2].said_by("user"), ["read", "slow", "用中文"]);
    assert_eq!(kinds(&server.journal(&id).await).iter().filter(|kind| **kind == "message.added").count(), 2);

    keyed.post(&path, json!({ "input": "slow" })).await.expect(202);
    assert_eq!(steerer.submit_as(turn("用中文", "steer")).await, id);
    keyed.post(&path, json!({ "input": "late" })).await.assert_error(409, "task_ended", "ended");
    server.post(&path, json!({ "input": " " })).await.assert_error(400, "invalid_request", "input");
    assert_ne!(server.submit_as(turn("idle", "steer")).await, id);
}

#[tokio::test]
async fn steering_neither_closes_an_approval_nor_lets_a_task_jump_its_turn() {
    let (mock, server) = start("", obedient).await;
    let (asking, queued) = (say(&server, "ask").await, say(&server, "next").await);
    let action = server.action(&asking).await;
    for (id, input) in [(&queued, "and this"), (&asking, "also")] {
        server.post(&format!("/v1/tasks/{id}/messages"), json!({ "input": input })).await.expect(202);
    }
    server.events(&asking).await.until("message.answered").await;
    server.approve(&asking, &action).await.expect(200);
    server.ended(&queued).await;
    assert_eq!((mock.asks().len(), mock.runs("refund").len()), (4, 1));
    let told = r#"Before those results came, you answered: "also""#;
    assert_eq!(mock.asks()[3].said_by("user"), ["ask", "also", told, "next", "and this"]);
}

#[tokio::test]
async fn a_long_thread_stays_small_and_stays_tainted() {
    let config = "agents.test.context = { max_messages = 12, keep_steps = 2 }\ntools.pay.approval = 'if_tainted'";
    let (mock, server) = start(config, obedient).await;
    mock.open("read");
    for input in std::iter::once("read".into()).chain((0..30).map(|number| number.to_string())) {
        server.ended(&say(&server, &input).await).await;
    }
    assert!(mock.asks().iter().all(|ask| ask.body["messages"].as_array().unwrap().len() <= 13));
    let last = mock.asks().pop().unwrap();
    assert!(last.input.contains("# Summary") && last.said_by("user").ends_with(&["27", "28", "29"]), "{last:?}");
    // Nothing reads the oldest tasks any more.
    server.site.excuse_from_replay();
    server.site.sql("UPDATE events SET body = 'unreadable' WHERE seq = 2 AND task_id IN (SELECT id FROM tasks WHERE turn < 20) RETURNING body").await;
    let action = server.events(&say(&server, "write").await).await.until("action.required").await;
    assert_eq!(action.data["action"]["reason"], "the task has read outside content");
}

/// Enough for the node to keep the thread's session from one turn to the next.
fn long_input() -> String {
    "字".repeat(8000)
}

#[tokio::test]
async fn a_turn_goes_on_from_the_one_before_without_reading_it_again() {
    let (mock, server) = start("", obedient).await;
    server.ended(&say(&server, &long_input()).await).await;
    let is_idle = |metrics: Value| metrics.as_str().unwrap().contains("dalsegno_workers{state=\"busy\"} 0");
    eventually("its worker to end", async || is_idle(server.get("/metrics").await.expect(200))).await;
    server.site.excuse_from_replay();
    server.site.execute("UPDATE events SET body = 'unreadable' WHERE seq = 2").await;
    assert_eq!(server.ended(&say(&server, "next").await).await["output"], "next");
    assert_eq!(mock.asks().pop().unwrap().said_by("user"), [&long_input(), "next"]);
}

/// The harness then replays each task from the journals alone, and compares the hashes of its requests.
#[tokio::test]
async fn a_kept_session_gives_way_to_a_retry_a_compaction_another_agent_and_an_erasure() {
    let config = "agents.test.context = { max_messages = 12, keep_steps = 2 }\nagents.other.model = 'main'";
    let (mock, server) = start(config, obedient).await;
    let other = server.site.postgres_url().is_some().then(|| server.site.serve());
    let other = futures_util::future::OptionFuture::from(other).await;
    mock.open("read");
    for input in [&long_input(), "read"] {
        server.ended(&say(&server, input).await).await;
    }
    let failed = say(&server, "fail").await;
    server.ended(&failed).await;
    other.as_ref().unwrap_or(&server).post(&format!("/v1/tasks/{failed}/retry"), json!({})).await.expect(202);
    server.ended(&failed).await;
    for (number, agent) in ["test", "test", "test", "test", "test", "other", "test", "test"].into_iter().enumerate() {
        let input = format!("{number}{}", long_input());
        let (_, task) = server.run_with(json!({ "agent": agent, "input": input, "thread_id": "会话/1" })).await;
        assert_eq!(task["status"], "completed");
    }
    assert!(mock.asks().pop().unwrap().input.contains("# Summary"));

    server.delete(PATH).await.expect(204);
    for input in ["anew", "again"] {
        server.ended(&say(&server, input).await).await;
    }
    assert_eq!(mock.asks().pop().unwrap().said_by("user"), ["anew", "again"]);
}

#[tokio::test]
async fn a_later_task_reads_its_threads_files() {
    let read = |ask: &Ask| match ask.step {
        2 => calls([("read_file", json!({ "path": "a.txt" })), ("list_files", json!({}))]),
        _ => answer("done"),
    };
    let (mock, server) = start("agents.test.tools = ['read_file', 'list_files']", read).await;
    server.run_with(json!({ "thread_id": "t", "files": [server.upload("a.txt", "old").await, server.upload("b.txt", "b").await] })).await;
    server.run_with(json!({ "thread_id": "t", "files": [server.upload("a.txt", "newer").await] })).await;
    let results: Value = mock.asks()[2].results.iter().map(|it| it["result"].clone()).collect();
    assert_eq!(results, json!(["newer", [{ "path": "a.txt", "bytes": 5 }, { "path": "b.txt", "bytes": 1 }]]));
}

#[tokio::test]
async fn a_thread_is_its_users_and_is_listed_read_and_erased_whole() {
    let (mock, server) = start("", obedient).await;
    let (first, _) = server.run_with(json!({ "input": "private-words", "thread_id": "会话/1", "user": "张三" })).await;
    server.run_with(json!({ "thread_id": "other" })).await;
    for user in [json!("李四"), Value::Null] {
        let request = json!({ "agent": "test", "input": "x", "thread_id": "会话/1", "user": user, "on_busy": "steer" });
        server.post("/v1/tasks", request).await.assert_error(409, "thread_user_mismatch", "user");
    }
    let slow =
        server.submit_as(json!({ "agent": "test", "input": "slow", "thread_id": "会话/1", "user": "张三" })).await;
    server.delete(PATH).await.assert_error(409, "task_unfinished", "cancel");
    server.delete(&format!("/v1/tasks/{first}")).await.assert_error(409, "task_in_thread", "会话/1");
    mock.open("slow");
    server.ended(&slow).await;

    let ids = async |query: &str| -> Value {
        let page = server.get(&format!("/v1/threads?{query}")).await.expect(200);
        page["data"].as_array().unwrap().iter().map(|thread| thread["id"].clone()).collect()
    };
    assert_eq!(
        [ids("").await, ids("user=张三").await, ids("after=会话/1").await],
        [json!(["会话/1", "other"]), json!(["会话/1"]), json!(["other"])]
    );
    let thread = server.get(PATH).await.expect(200);
    assert_eq!(
        (&thread["turns"], &thread["last_task_id"], &thread["messages"][3]["content"]),
        (&json!(2), &json!(slow), &json!("slow"))
    );

    server.delete(PATH).await.expect(204);
    server.get(PATH).await.expect(404);
    eventually("its words to go", async || {
        !server.site.holds("private-words").await && !server.site.holds("张三").await
    })
    .await;
    server.ended(&say(&server, "anew").await).await;
    assert_eq!(mock.asks().pop().unwrap().said_by("user"), ["anew"]);
}

#[tokio::test]
async fn retention_takes_a_thread_only_whole() {
    let (_mock, server) = start("server.retention_days = 0.00002", obedient).await;
    let (kept, waiting) = (say(&server, "kept").await, say(&server, "ask").await);
    server.events(&waiting).await.until("action.required").await;
    server.run_with(json!({ "thread_id": "idle" })).await;
    eventually("the idle thread to go", async || server.get("/v1/threads/idle").await.status == 404).await;
    assert_eq!(server.task(&kept).await["output"], "kept");
}

#[tokio::test]
async fn a_repeated_steering_request_never_wears_an_approval_out() {
    let (mock, server) = start("", obedient).await;
    let id = say(&server, "ask").await;
    let action = server.action(&id).await;
    for _ in 0..25 {
        let keyed = server.with("idempotency-key", "k");
        keyed.post(&format!("/v1/tasks/{id}/messages"), json!({ "input": "any news?" })).await.expect(202);
        eventually("the task to wait again", async || server.task(&id).await["status"] == "waiting").await;
    }
    server.approve(&id, &action).await.expect(200);
    assert_eq!((server.ended(&id).await["status"].clone(), mock.runs("refund").len()), (json!("completed"), 1));
}
