//! Rollouts. How often the test errs is simulated beside the test itself, in `runtime::releases::comparison`.

use futures_util::future::join_all;

use super::*;

const ROLLOUT: &str = "/v1/agents/own/rollout";

async fn replies(api: &Api, users: usize) -> Vec<Value> {
    let ask =
        async |user| api.run_with(json!({ "agent": "own", "user": format!("u{user}") })).await.1["output"].clone();
    join_all((0..users).map(ask)).await
}

async fn ended(api: &Api) -> Value {
    eventually("its end", async || api.get(ROLLOUT).await.expect(200)["status"] != "running").await;
    api.get(ROLLOUT).await.expect(200)
}

#[tokio::test]
async fn users_and_threads_stay_on_their_side_until_the_candidate_is_promoted() {
    let (_mock, server) = start("", parrot).await;
    let [old, new] = agent_with_draft(&server, "New.").await;
    let in_thread =
        async |api: &Api| api.run_with(json!({ "agent": "own", "thread_id": "early" })).await.1["output"].clone();
    in_thread(&server).await;
    assert_eq!(server.put(ROLLOUT, json!({ "version": new, "share": 0.5 })).await.expect(200)["baseline_version"], old);
    let first = replies(&server, 40).await;
    let on_candidate = first.iter().filter(|reply| **reply == "New.").count();
    assert!((10..=30).contains(&on_candidate), "{first:?}");

    let server = server.kill().serve().await;
    assert_eq!(replies(&server, 40).await, first);
    let rollout = server.get(ROLLOUT).await.expect(200);
    assert_eq!(
        [&rollout["candidate"]["tasks"], &rollout["baseline"]["tasks"]],
        [2 * on_candidate, 80 - 2 * on_candidate]
    );
    let failures = &rollout["candidate"]["failure_rate"];
    assert!(failures["value"] == 0.0 && failures["interval"][1].as_f64().unwrap() > 0.0, "{rollout}");

    server.put(ROLLOUT, json!({ "version": new, "share": 1 })).await.expect(200);
    assert_eq!([in_thread(&server).await, reply_of(&server, "own").await], ["Old.", "New."]);
    assert_eq!(server.post(&format!("{ROLLOUT}/promote"), json!({})).await.expect(200)["status"], "promoted");
    assert_eq!(server.get("/v1/agents/own").await.expect(200)["instructions"], "New.");
    server.delete(ROLLOUT).await.assert_error(409, "no_rollout", "no running");
}

#[tokio::test]
async fn a_candidate_that_fails_is_rolled_back_and_the_webhook_is_told() {
    let receiver = Recorder::start().await;
    receiver.reply("/", "text/plain", "ok");
    let (_mock, server) = start(&receiver.as_webhook("ops"), parrot).await;
    let [_, new] = agent_with_draft(&server, "Fail.").await;
    server.put(ROLLOUT, json!({ "version": new, "share": 0.5, "webhook": "ops" })).await.expect(200);
    replies(&server, 40).await;
    let told = receiver.until_event("rollout.rolled_back").await;
    assert_eq!([&told["data"]["reason"], &told["data"]["version"]], ["its tasks fail more often", &new]);
    assert_eq!(ended(&server).await["candidate"]["failure_rate"]["value"], 1.0);
    assert_eq!(replies(&server, 20).await, ["Old."; 20]);
}

#[tokio::test]
async fn bad_feedback_rolls_back_the_version_that_was_just_put() {
    let (_mock, server) = start("", parrot).await;
    server.post("/v1/agents", merged(definition("Old."), json!({ "name": "own" }))).await.expect(201);
    let new = server.put("/v1/agents/own", definition("Rude.")).await.expect(200)["version"].clone();
    server.put(ROLLOUT, json!({ "version": new, "share": 0.5 })).await.expect(200);
    for (id, task) in join_all((0..60).map(|_| server.run_with(json!({ "agent": "own" })))).await {
        rate(&server, &id, json!({ "score": u8::from(task["output"] == "Old.") })).await;
    }
    assert_eq!(ended(&server).await["reason"], "its answers get bad feedback more often");
    assert_eq!(server.get("/v1/agents/own").await.expect(200)["instructions"], "Old.");
}

#[tokio::test]
async fn a_change_to_the_agent_ends_its_rollout() {
    let (_mock, server) = start("", parrot).await;
    let [_, new] = agent_with_draft(&server, "New.").await;
    server.put(ROLLOUT, json!({ "version": new, "share": 1.5 })).await.assert_error(400, "invalid_request", "0 to 1");
    server.put(ROLLOUT, json!({ "version": new, "share": 1 })).await.expect(200);
    server.put("/v1/agents/own", definition("Hot fix.")).await.expect(200);
    assert_eq!(reply_of(&server, "own").await, "Hot fix.");
    assert_eq!(ended(&server).await["reason"], "the agent was changed");
}
