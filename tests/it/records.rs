//! What is kept of tasks and for how long: usage, erasure and retention.

use futures_util::future::join_all;

use crate::harness::*;

fn echo(ask: &Ask) -> Reply {
    match ask.step {
        _ if ask.input == "waits" => calls([("refund", json!({ "amount": 1 }))]),
        1 => calls([("look", json!({ "id": ask.input }))]),
        _ => answer(&ask.input),
    }
}

async fn usage(api: &Api, query: &str, fields: &[&str]) -> Value {
    let page = api.get(&format!("/v1/usage?{query}")).await.expect(200);
    page["data"]
        .as_array()
        .unwrap()
        .iter()
        .map(|line| fields.iter().map(|field| line[field].clone()).collect::<Value>())
        .collect()
}

#[tokio::test]
async fn usage_adds_up_by_agent_model_user_and_day() {
    let free =
        "models.free = { api = 'openai-chat', base_url = '${MOCK}/v1', model = 'm' }\nagents.other.model = 'free'";
    let (_mock, server) = start(free, echo).await;
    let mut day = String::new();
    for (agent, user) in
        [("test", json!("张三")), ("test", json!("张三")), ("test", Value::Null), ("other", json!("张三"))]
    {
        let task = server
            .post("/v1/tasks", json!({ "agent": agent, "input": "go", "user": user, "wait": true }))
            .await
            .expect(200);
        day = task["updated_at"].as_str().unwrap()[..10].to_owned();
    }
    let by_agent =
        usage(&server, "group_by=agent,model", &["agent", "model", "steps", "prompt_tokens", "cost_micros"]).await;
    assert_eq!(by_agent, json!([["other", "free", 2, 200, null], ["test", "main", 6, 600, 1560]]));
    assert_eq!(usage(&server, "group_by=user&agent=test", &["user", "steps"]).await, json!([[null, 2], ["张三", 4]]));
    assert_eq!(usage(&server, "group_by=&user=张三", &["agent", "completion_tokens"]).await, json!([[null, 60]]));
    assert_eq!(usage(&server, "group_by=agent&limit=1&after=1", &["agent"]).await, json!([["test"]]));
    assert_eq!(usage(&server, &format!("group_by=day&from={day}&to={day}"), &["day"]).await, json!([[day]]));
    assert_eq!(usage(&server, "to=2020-01-01", &["day"]).await, json!([]));
    server.get("/v1/usage?group_by=tenant").await.assert_error(400, "invalid_request", "group_by");
}

#[tokio::test]
async fn erasure_leaves_no_byte_of_a_task_and_keeps_the_totals() {
    let (_mock, server) = start("", echo).await;
    let marker = |number: usize| format!("private-{number}-");
    let run = async |number: usize| {
        let text = marker(number);
        // Of many sizes, so that rows share pages and spill over them.
        let input = format!("{text}{}{text}", "x".repeat(number * 97));
        let request =
            json!({ "agent": "test", "input": input, "user": text, "metadata": { "note": text }, "wait": true });
        let task = server.with("idempotency-key", &text).post("/v1/tasks", request).await.expect(200);
        format!("/v1/tasks/{}", task["id"].as_str().unwrap())
    };
    let paths = join_all((0..60).map(run)).await;
    let totals = usage(&server, "group_by=", &["steps", "cost_micros"]).await;

    for number in (0..60).filter(|number| number % 3 != 0) {
        assert!(server.site.holds(&marker(number)).await);
        server.delete(&paths[number]).await.expect(204);
        server.get(&paths[number]).await.expect(404);
    }
    for number in (0..60).filter(|number| number % 3 != 0) {
        eventually(&format!("task {number} to leave no trace"), async || !server.site.holds(&marker(number)).await)
            .await;
    }
    assert_eq!(server.get(&format!("{}/trace", paths[3])).await.expect(200)["task"]["user"], marker(3));
    assert_eq!(usage(&server, "group_by=", &["steps", "cost_micros"]).await, totals);

    let (waiting, _) = server.run("waits").await;
    server.delete(&format!("/v1/tasks/{waiting}")).await.assert_error(409, "task_unfinished", "cancel");
}

#[tokio::test]
async fn retention_removes_ended_tasks_only() {
    let (_mock, server) = start("server.retention_days = 0.00002", echo).await;
    let (waiting, _) = server.run("waits").await;
    assert_eq!(server.run("short-lived").await.1["status"], "completed");
    eventually("the sweep", async || !server.site.holds("short-lived").await).await;
    assert_eq!(server.task(&waiting).await["status"], "waiting");
    assert_eq!(usage(&server, "group_by=", &["steps"]).await, json!([[3]]));
}

#[tokio::test]
async fn an_erasure_that_a_reader_holds_up_is_finished_when_it_leaves() {
    let mock = Mock::start(|_| answer("done")).await;
    let server = Site::new(&mock, "").await.on_sqlite().serve().await;
    let (id, _) = server.run("private-text").await;
    let reader = rusqlite::Connection::open(server.site.path("dalsegno.db")).unwrap();
    reader.execute_batch("BEGIN; CREATE TEMP TABLE held AS SELECT count(*) FROM events").unwrap();
    server.delete(&format!("/v1/tasks/{id}")).await.expect(204);
    eventually("the warning", async || server.site.log().contains("a reader holds")).await;
    drop(reader);
    eventually("the log to be cut", async || !server.site.holds("private-text").await).await;
}
