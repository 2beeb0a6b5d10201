//! Going on from a step of another task.

use crate::harness::*;

fn buyer(ask: &Ask) -> Reply {
    match ask.step {
        _ if ask.said_by("user").last() == Some(&"stop") => answer("stopped"),
        1 => calls([("pay", json!({ "page": 1 }))]),
        2 => calls([("put", json!({}))]),
        _ => answer("bought"),
    }
}

async fn fork(api: &Api, id: &str, request: Value) -> String {
    api.post(&format!("/v1/tasks/{id}/fork"), request).await.expect(202)["id"].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn a_fork_repeats_nothing_asks_before_a_write_and_outlives_its_origin() {
    let (mock, server) = start("agents.test.max_result_chars = 500", buyer).await;
    let (origin, _) = server.run_with(json!({ "user": "u", "files": [server.upload("a.txt", "kept").await] })).await;
    let id = fork(&server, &origin, json!({ "after_step": 1 })).await;
    let action = server.action(&id).await;
    assert_eq!((mock.tools_run(), &mock.asks()[3].body), (vec!["pay".into(), "put".into()], &mock.asks()[1].body));
    server.delete(&format!("/v1/tasks/{origin}")).await.expect(204);
    server.approve(&id, &action).await.expect(200);

    let task = server.ended(&id).await;
    assert_eq!(
        (&task["output"], &task["forked_from"]["task_id"], &task["usage"]["steps"]),
        (&json!("bought"), &json!(origin), &json!(3))
    );
    assert_ne!(mock.runs("put")[0].key, mock.runs("put")[1].key);
    let fingerprint = server.trace(&id).await["steps"][0]["tool_results"][0]["fingerprint"].clone();
    server.get(&format!("/v1/tasks/{id}/results/{}", fingerprint.as_str().unwrap())).await.expect(200);
    assert_eq!(server.get(&format!("/v1/tasks/{id}/files/a.txt")).await.expect(200), "kept");
    assert_eq!(
        server.get("/v1/usage?user=u&group_by=").await.expect(200)["data"][0]["steps"],
        2,
        "copies cost nothing"
    );
}

#[tokio::test]
async fn a_fork_takes_another_agent_or_a_message_and_its_threads_history() {
    let (mock, server) = start("agents.other = { model = 'main', instructions = 'Be other.' }", buyer).await;
    server.run_with(json!({ "thread_id": "t", "input": "stop" })).await;
    let (origin, _) = server.run_with(json!({ "thread_id": "t" })).await;
    let id = fork(&server, &origin, json!({ "after_step": 2, "agent": "other", "input": "stop" })).await;
    let (task, ask) = (server.ended(&id).await, mock.asks().pop().unwrap());
    assert_eq!(
        [&task["output"], &task["agent"], &task["thread_id"]],
        [&json!("stopped"), &json!("other"), &Value::Null]
    );
    assert_eq!(
        (ask.said_by("user"), ask.said_by("assistant")),
        (vec!["stop", "go", "stop"], vec!["stopped", "bought"])
    );
    assert!(ask.said_by("system")[0].contains("Be other."));
    assert_eq!(server.get(&format!("/v1/tasks/{id}/steps/1/request")).await.expect(200), mock.asks()[1].sent);
    assert_eq!(server.get("/v1/threads/t").await.expect(200)["turns"], 2);

    let ran = server.site.run(&["fork", &id, "--after-step", "0", "stop"]).await;
    assert_eq!((&*ran.stdout, mock.asks().pop().unwrap().results.len()), ("stopped\n", 0), "{ran:?}");
    server.post(&format!("/v1/tasks/{origin}/fork"), json!({ "after_step": 3 })).await.assert_error(
        400,
        "invalid_request",
        "step 3",
    );
}

#[tokio::test]
async fn a_cancelled_task_can_be_forked_but_gets_no_tool_that_has_been_taken_away() {
    let (mock, server) = start("tools.pay.approval = 'always'", buyer).await;
    let (origin, _) = server.run("go").await;
    server.cancel(&origin).await;
    server.ended(&origin).await;
    let site = server.kill();
    site.configure("agents.test.tools = ['pay']");
    let server = site.serve().await;
    let id = fork(&server, &origin, json!({ "after_step": 1 })).await;
    assert_eq!(server.ended(&id).await["output"], "bought");
    assert_eq!((server.outcomes(&id, 2).await, mock.tools_run().len()), (vec!["error unknown_tool".into()], 0));
}

#[tokio::test]
async fn a_fork_takes_other_instructions_and_the_agent_keeps_its_own() {
    let (mock, server) = start("", |_| answer("done")).await;
    let (origin, before) = server.run("go").await;
    let id = fork(&server, &origin, json!({ "after_step": 0, "instructions": "Answer in verse." })).await;
    assert_ne!(server.ended(&id).await["agent_version"], before["agent_version"]);
    assert_eq!(server.run("go").await.1["agent_version"], before["agent_version"]);
    let asks = mock.asks();
    let has = |text: &str| Vec::from_iter(asks.iter().map(|ask| ask.instructions().contains(text)));
    assert_eq!((has("in verse"), has("Serve the test")), (vec![false, true, false], vec![true, false, true]));
    assert_eq!(asks[1].tools(), asks[0].tools());
}
