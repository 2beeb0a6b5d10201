//! What a key has set going stops when it is revoked.

use crate::harness::*;

async fn key_id(api: &Api) -> String {
    api.get("/v1/me").await.expect(200)["key_id"].as_str().unwrap().into()
}

#[tokio::test]
async fn its_open_streams_end_wherever_it_is_revoked() {
    let (mock, server) = start("", |_| answer("secret").held("reply")).await;
    let admin = server.keyed("default", &["admin"]).await;
    for is_by_command in [false, true] {
        let api = server.keyed("default", &["run", "read"]).await;
        let id = api.submit("go").await;
        let token = api.post(&format!("/v1/tasks/{id}/tokens"), json!({})).await.expect(201);
        let chat = json!({ "model": "test", "messages": [{ "role": "user", "content": "go" }], "stream": true });
        let mut streams = Vec::new();
        for request in [
            api.request(reqwest::Method::GET, &format!("/v1/tasks/{id}/events")),
            server.request(reqwest::Method::GET, token["url"].as_str().unwrap()),
            api.request(reqwest::Method::POST, "/v1/tasks")
                .json(&json!({ "agent": "test", "input": "go", "stream": true })),
            api.request(reqwest::Method::POST, "/v1/chat/completions").json(&chat),
        ] {
            streams.push(request.send().await.unwrap().error_for_status().unwrap());
        }
        let key_id = key_id(&api).await;
        match is_by_command {
            true => assert_eq!(server.site.run(&["keys", "revoke", &key_id]).await.code, Some(0)),
            false => _ = admin.delete(&format!("/v1/keys/{key_id}")).await.expect(200),
        }
        for stream in streams {
            patiently("the stream to end", stream.text()).await.unwrap();
        }
    }
    let mut events = admin.stream("go").await;
    mock.open("reply");
    assert_eq!(events.until("task.completed").await.data["output"], "secret");
}

#[tokio::test]
async fn its_schedules_stop_until_another_key_takes_them_over() {
    let (_mock, server) = start("", |_| answer("done")).await;
    let (admin, api) = (server.keyed("default", &["admin"]).await, server.keyed("default", &["run"]).await);
    let schedule = json!({ "id": "s", "cron": "* * * * * *", "agent": "test", "input": "tick" });
    api.post("/v1/schedules", schedule.clone()).await.expect(201);
    admin.delete(&format!("/v1/keys/{}", key_id(&api).await)).await.expect(200);
    let shown = async || admin.get("/v1/schedules/s").await.expect(200);
    eventually("it to stop", async || shown().await["last_error"]["code"] == "key_revoked").await;
    assert_eq!(shown().await["next_run_at"], Value::Null);

    let before = admin.listed("").await.len();
    admin.put("/v1/schedules/s", schedule).await.expect(200);
    eventually("another tick", async || admin.listed("").await.len() > before).await;
}
