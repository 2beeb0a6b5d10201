//! A task that no worker can run still ends, and holds nothing else up.

use crate::harness::*;

const TEAM: &str = "tools.helper = { type = 'agent', agent = 'test', description = 'Helps.' }
agents.test.tools = ['refund', 'pay', 'helper']";

fn model(ask: &Ask) -> Reply {
    match (*ask.said_by("user").last().unwrap(), ask.results.is_empty()) {
        ("lead", true) => calls([("helper", json!({ "input": "ask" }))]),
        ("ask", true) => calls([("refund", json!({ "amount": 1 }))]),
        ("pay", true) => calls([("pay", json!({ "reply_hex": hex::encode("refused") }))]),
        _ => answer("done"),
    }
}

#[tokio::test]
async fn an_unreadable_task_can_be_listed_cancelled_and_erased() {
    for damage in ["UPDATE events SET body = '{' WHERE seq = 1", "UPDATE events SET format = 99 WHERE seq = 3"] {
        let (_mock, server) = start("", model).await;
        server.site.excuse_from_replay();
        let (id, _) = server.run("ask").await;
        server.site.execute(damage).await;
        assert_eq!(server.get("/v1/tasks").await.expect(200)["data"][0]["id"], id);
        server.cancel(&id).await;
        eventually("its end", async || server.task(&id).await["status"] == "cancelled").await;
        server.delete(&format!("/v1/tasks/{id}")).await.expect(204);
        assert_eq!(server.site.sql("SELECT task_id FROM events UNION SELECT task_id FROM inbox").await, [""; 0]);
    }
}

#[tokio::test]
async fn an_unreadable_child_fails_and_its_parent_goes_on() {
    let (mock, server) = start(TEAM, model).await;
    server.site.excuse_from_replay();
    let (id, task) = server.run("lead").await;
    let child = task["required_actions"][0]["child_id"].as_str().unwrap();
    server.site.execute(&format!("UPDATE events SET body = '{{' WHERE task_id = '{child}'")).await;
    server.post(&format!("/v1/tasks/{child}/messages"), json!({ "input": "any news?" })).await.expect(202);
    assert_eq!(server.ended(&id).await["output"], "done");
    assert_eq!(server.task(child).await["error"]["code"], "broken");
    assert_eq!(server.outcomes(&id, 1).await, ["partial child_failed"]);
    assert_eq!((server.get("/v1/actions").await.expect(200)["data"].clone(), mock.tools_run()), (json!([]), vec![]));
}

#[tokio::test]
async fn an_event_that_the_database_refuses_ends_its_task_and_frees_its_thread() {
    let (mock, server) = start(TEAM, model).await;
    let refusal = match server.site.postgres_url() {
        Some(_) => "ALTER TABLE events ADD CHECK (body NOT LIKE '%\"refused\"%')",
        None => {
            "CREATE TRIGGER no BEFORE INSERT ON events WHEN NEW.body LIKE '%\"refused\"%' BEGIN SELECT RAISE(ABORT, 'no'); END"
        }
    };
    server.site.execute(refusal).await;
    let say = async |input: &str| server.submit_as(json!({ "agent": "test", "input": input, "thread_id": "t" })).await;
    let (first, second) = (say("pay").await, say("hello").await);
    assert_eq!(server.ended(&second).await["output"], "done");
    assert_eq!((server.task(&first).await["error"]["code"].clone(), mock.runs("pay").len()), (json!("broken"), 1));
}

#[tokio::test]
async fn a_task_outlives_the_damage_of_its_agents_row() {
    let (_mock, server) = start("", model).await;
    server.post("/v1/agents", json!({ "name": "made", "model": "main", "tools": ["refund"] })).await.expect(201);
    let (id, task) = server.run_with(json!({ "agent": "made", "input": "ask" })).await;
    server.site.execute("UPDATE agents SET definition = '{'").await;
    server.approve(&id, &task["required_actions"][0]).await.expect(200);
    assert_eq!(server.ended(&id).await["output"], "done");
}
