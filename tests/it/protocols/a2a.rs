//! What A2A demands of lists, subscriptions, artifacts and push notifications.

use reqwest::Method;

use super::*;

const KEYS: &str = "DALSEGNO_SECRET_KEY";

fn rpc(method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params })
}

async fn call(api: &Api, method: &str, params: Value) -> Value {
    api.post("/a2a/test/", rpc(method, params)).await.expect(200)
}

fn message(text: &str, fields: Value) -> Value {
    let id = uuid::Uuid::now_v7().to_string();
    json!({ "message": merged(json!({ "messageId": id, "role": "ROLE_USER", "parts": [{ "text": text }] }), fields) })
}

async fn send(api: &Api, text: &str, fields: Value) -> Value {
    call(api, "SendMessage", message(text, fields)).await["result"]["task"].clone()
}

#[tokio::test]
async fn subscribers_of_a_waiting_task_get_its_state_and_then_the_same_updates_to_its_end() {
    let (_mock, server) = start(CONFIG, model()).await;
    let waiting = send(&server, "refund", json!({})).await;
    let subscribe = || {
        server.request(Method::POST, "/a2a/test").json(&rpc("SubscribeToTask", json!({ "id": waiting["id"] }))).send()
    };
    let streams = [subscribe().await.unwrap(), subscribe().await.unwrap()];
    let mismatch =
        call(&server, "SendMessage", message("approve", json!({ "taskId": waiting["id"], "contextId": "other" })))
            .await;
    assert_eq!(mismatch["error"]["code"], -32602);
    send(&server, "approve", json!({ "taskId": waiting["id"] })).await;

    let mut seen = Vec::new();
    for stream in streams {
        let text = patiently("the stream's end", stream.text()).await.unwrap();
        let results = text.lines().filter_map(|line| line.strip_prefix("data:")?.trim().parse::<Value>().ok());
        // How the answer is cut into pieces depends on when a reader looks.
        seen.push(Vec::from_iter(results.map(|it| it["result"].clone()).filter(|it| it["artifactUpdate"].is_null())));
    }
    assert_eq!((&seen[0], &seen[0][0]["task"]), (&seen[1], &waiting));
    let states = Vec::from_iter(seen[0][1..].iter().map(|update| &update["statusUpdate"]["status"]["state"]));
    assert_eq!(states, ["TASK_STATE_WORKING", "TASK_STATE_WORKING", "TASK_STATE_COMPLETED"]);
}

#[tokio::test]
async fn a_key_that_may_not_read_does_not_get_an_answer_by_steering() {
    let (mock, server) = start("", |_| answer("private").held("answer")).await;
    let id = server.submit("go").await;
    let (owner, runner) = (server.keyed("default", &[]).await, server.keyed("default", &["run"]).await);
    let steering = rpc("SendMessage", message("and?", json!({ "taskId": id })));
    let refused = runner.post("/a2a/test/", steering).await.body;
    assert!(refused["error"]["message"].as_str().unwrap().contains("`read`"), "{refused}");
    mock.open("answer");
    assert_eq!(owner.ended(&id).await["usage"]["steps"], 1);
}

#[tokio::test]
async fn the_list_has_the_latest_update_first_and_the_card_can_be_cached() {
    let (_mock, server) = start(CONFIG, model()).await;
    let (older, newer) = (send(&server, "refund", json!({})).await, send(&server, "hello", json!({})).await);
    let updated = send(&server, "approve", json!({ "taskId": older["id"] })).await;
    let list = async |params: Value| call(&server, "ListTasks", params).await["result"].clone();
    let first = list(json!({ "pageSize": 1 })).await;
    let rest = list(json!({ "pageToken": first["nextPageToken"] })).await;
    assert_eq!(
        [&first["tasks"][0]["id"], &rest["tasks"][0]["id"], &rest["nextPageToken"]],
        [&older["id"], &newer["id"], &json!("")]
    );
    assert_eq!(list(json!({ "statusTimestampAfter": updated["status"]["timestamp"] })).await["totalSize"], 1);

    let path = "/a2a/test/.well-known/agent-card.json";
    let card = server.get(path).await;
    assert_eq!(card.body["capabilities"]["pushNotifications"], false);
    assert_eq!(server.with("if-none-match", card.headers["etag"].to_str().unwrap()).get(path).await.status, 304);
    let refused = call(&server, "ListTaskPushNotificationConfigs", json!({ "taskId": older["id"] })).await;
    assert_eq!(refused["error"]["code"], -32003);
}

#[tokio::test]
async fn a_file_that_a_task_writes_is_an_artifact_of_that_task_alone() {
    let model = |ask: &Ask| match (ask.said_by("user").len(), ask.results.len()) {
        (1, 0) => calls([("write_file", json!({ "path": "报告.csv", "content": "a,b" }))]),
        _ => answer("done"),
    };
    let (_mock, server) = start("agents.test.tools = ['write_file']", model).await;
    let task = send(&server, "write", json!({})).await;
    assert_eq!(
        task["artifacts"][1]["parts"],
        json!([{ "raw": "YSxi", "filename": "报告.csv", "mediaType": "text/csv" }])
    );
    let listed = call(&server, "ListTasks", json!({ "includeArtifacts": true })).await;
    let url = listed["result"]["tasks"][0]["artifacts"][1]["parts"][0]["url"].as_str().unwrap();
    assert_eq!(server.get(url.strip_prefix(&server.url).unwrap()).await.expect(200), "a,b");
    let next = send(&server, "thanks", json!({ "contextId": task["contextId"] })).await;
    assert_eq!(next["artifacts"].as_array().unwrap().len(), 1);
    let streamed =
        server.request(Method::POST, "/a2a/test").json(&rpc("SendStreamingMessage", message("write", json!({}))));
    assert!(streamed.send().await.unwrap().text().await.unwrap().contains("YSxi"));
}

#[tokio::test]
async fn notifications_go_only_below_a_webhooks_url_outlive_a_crash_and_a_key_and_keep_their_secrets() {
    let receiver = Recorder::start().await;
    let webhook = receiver.as_webhook("partner").replace("', secret", "/a2a', a2a = true, secret");
    let (mock, [old_key, new_key]) = (Mock::start(model()).await, ["o", "n"].map(|letter| letter.repeat(32)));
    let server = Site::new(&mock, &format!("{webhook}\n{CONFIG}")).await.with(KEYS, &old_key).serve().await;
    let request = |text: &str, path: &str| {
        let authentication = json!({ "scheme": "Bearer", "credentials": "partners-own-secret" });
        let config = json!({ "url": format!("{}{path}", receiver.url), "id": "p", "token": "echo-this-token", "authentication": authentication });
        merged(message(text, json!({})), json!({ "configuration": { "taskPushNotificationConfig": config } }))
    };
    for outside in ["/", "/a2a-other", "/a2a/../admin", "/a2a/..%2Fadmin"] {
        assert_eq!(
            call(&server, "SendMessage", request("refund", outside)).await["error"]["code"],
            -32602,
            "{outside}"
        );
    }
    assert_eq!(server.listed("").await.len(), 0);
    let pushed = async |task: &Value, state: &str| {
        let mut found = None;
        eventually(state, async || {
            found = receiver.take().into_iter().find(|it| it.text().contains(state));
            found.is_some()
        })
        .await;
        let push = found.unwrap();
        let update = push.text().parse::<Value>().unwrap()["statusUpdate"].clone();
        assert_eq!(
            (&*push.line, &update["taskId"], &update["contextId"]),
            ("POST /a2a/7", &task["id"], &task["contextId"])
        );
        assert_eq!(
            [push.header("authorization"), push.header("x-a2a-notification-token")],
            ["Bearer partners-own-secret", "echo-this-token"]
        );
    };

    let task = call(&server, "SendMessage", request("refund", "/a2a/7")).await["result"]["task"].clone();
    pushed(&task, "TASK_STATE_INPUT_REQUIRED").await;
    let rotated = server.kill().with(KEYS, &format!("{new_key},{old_key}")).serve().await;
    let server = rotated.kill().with(KEYS, &new_key).serve().await;
    send(&server, "approve", json!({ "taskId": task["id"] })).await;
    pushed(&task, "TASK_STATE_COMPLETED").await;
    let ids = json!({ "taskId": task["id"], "id": "p" });
    let kept = call(&server, "GetTaskPushNotificationConfig", ids.clone()).await["result"].clone();
    assert_eq!((&kept["authentication"], &kept["token"]), (&json!({ "scheme": "Bearer" }), &Value::Null));
    assert!(!server.site.holds("partners-own-secret").await && !server.site.holds("echo-this-token").await);
    for _ in 0..2 {
        assert_eq!(call(&server, "DeleteTaskPushNotificationConfig", ids.clone()).await["result"], json!({}));
    }
    assert_eq!(call(&server, "GetTaskPushNotificationConfig", ids).await["error"]["code"], -32001);

    let ended = send(&server, "hello", json!({})).await;
    let late = merged(
        request("", "/a2a/7")["configuration"]["taskPushNotificationConfig"].clone(),
        json!({ "taskId": ended["id"] }),
    );
    call(&server, "CreateTaskPushNotificationConfig", late).await;
    pushed(&ended, "TASK_STATE_COMPLETED").await;
    server.delete(&format!("/v1/threads/{}", ended["contextId"].as_str().unwrap())).await.expect(204);
    assert_eq!(server.site.sql("SELECT id FROM push_configs").await.len(), 0);
}
