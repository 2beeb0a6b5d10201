//! What a user or a caller brought is gone once it is erased.

use crate::harness::*;

const ANN: &str = "/v1/users/%E5%AE%89%40example.com";

fn model(ask: &Ask) -> Reply {
    if ask.input == "ask" && ask.step == 1 { calls([("refund", json!({ "amount": 1 }))]) } else { answer("done") }
}

async fn chat_with_tool(api: &Api, description: &str) -> String {
    let tools = json!([{ "type": "function", "function": { "name": "f", "description": description } }]);
    let request = json!({ "model": "test", "messages": [{ "role": "user", "content": "hi" }], "tools": tools });
    api.post("/v1/chat/completions", request).await.expect(200)["task_id"].as_str().unwrap().into()
}

#[tokio::test]
async fn a_user_goes_in_one_call_and_the_totals_stay() {
    let (_mock, server) = start("agents.test.tenants = ['*']", model).await;
    let (api, others) = (server.keyed("a", &["admin"]).await, server.keyed("b", &["admin"]).await);
    let (user, file) = ("安@example.com", api.upload("a.txt", "MARK file").await);
    let (first, _) = api.run_with(json!({ "user": user, "input": "MARK input", "files": [file] })).await;
    let fork = api.post(&format!("/v1/tasks/{first}/fork"), json!({ "after_step": 0 })).await.expect(202);
    api.ended(fork["id"].as_str().unwrap()).await;
    api.run_with(json!({ "user": user, "input": "ask", "thread_id": "MARK thread" })).await;
    api.post("/v1/memories", json!({ "user": user, "text": "MARK memory" })).await.expect(201);
    let schedule = json!({ "cron": "0 0 1 1 *", "agent": "test", "input": "MARK schedule", "user": user });
    api.post("/v1/schedules", schedule).await.expect(201);
    for nobody_or_bob in [Value::Null, json!("bob")] {
        api.run_with(json!({ "user": nobody_or_bob, "input": "stays" })).await;
    }
    let totals = api.get("/v1/usage?group_by=day").await.expect(200);

    others.delete(ANN).await.expect(204);
    server.keyed("a", &["run", "read"]).await.delete(ANN).await.assert_error(403, "forbidden", "admin");
    api.delete(ANN).await.assert_error(409, "task_unfinished", "cancel=true");
    assert_eq!(
        (api.listed("").await.len(), api.get("/v1/schedules").await.expect(200)["data"].as_array().unwrap().len()),
        (5, 1)
    );
    api.delete(&format!("{ANN}?cancel=true")).await.expect(204);
    eventually("every byte to go", async || !server.site.holds("MARK").await && !server.site.holds(user).await).await;
    assert_eq!(
        (api.listed("").await, api.get("/v1/usage?group_by=day").await.expect(200)),
        (vec!["stays".into(); 2], totals)
    );
    assert!(api.get("/v1/usage?group_by=user").await.expect(200).to_string().contains("bob"));
}

#[tokio::test]
async fn retention_takes_a_callers_tools_and_leaves_a_name_that_can_still_be_erased() {
    let (_mock, server) = start("server.retention_days = 0.00001\nagents.test.client_tools = true", model).await;
    server.run_with(json!({ "user": "安@example.com" })).await;
    chat_with_tool(&server, "MARK").await;
    eventually("the sweep", async || server.listed("").await.is_empty()).await;
    assert_eq!(server.site.sql("SELECT body FROM snapshots WHERE body LIKE '%MARK%'").await, [""; 0]);
    assert!(server.site.holds("安@").await);
    server.delete(ANN).await.expect(204);
    eventually("the name to go", async || !server.site.holds("安@").await).await;
}

#[tokio::test]
async fn a_callers_tools_go_with_the_last_task_that_has_them_and_can_come_again() {
    let (_mock, server) = start("agents.test.client_tools = true", model).await;
    for _ in 0..2 {
        let [first, second] = [chat_with_tool(&server, "MARK").await, chat_with_tool(&server, "MARK").await];
        server.delete(&format!("/v1/tasks/{first}")).await.expect(204);
        assert_eq!(server.post(&format!("/v1/tasks/{second}/replay"), json!({})).await.expect(200)["identical"], true);
        server.delete(&format!("/v1/tasks/{second}")).await.expect(204);
        eventually("the description to go", async || !server.site.holds("MARK").await).await;
    }
}

#[tokio::test]
async fn the_rewrite_after_an_erasure_outlives_a_crash() {
    let mock = Mock::start(model).await;
    let server = Site::new(&mock, "").await.on_sqlite().serve().await;
    let (id, _) = server.run(&"MARK ".repeat(20_000)).await;
    server.delete(&format!("/v1/tasks/{id}")).await.expect(204);
    let site = server.kill();
    let free_pages = async || site.sql("SELECT '' || freelist_count FROM pragma_freelist_count").await;
    assert_ne!(free_pages().await, ["0"]);
    let _server = site.serve().await;
    eventually("the file to be rewritten", async || free_pages().await == ["0"]).await;
}
