//! Webhooks: queued with their event, signed, and retried under one id.

use std::{collections::BTreeMap, sync::Arc};

use axum::{
    Router,
    extract::State,
    http::{HeaderMap, StatusCode},
    routing::post,
};
use tokio::sync::watch;

use crate::harness::*;

const SECRET: &str = "whsec_dGhpcnR5LXR3byBieXRlcyBvZiB0ZXN0IHNlY3JldCE=";

#[derive(Clone, Debug, serde::Serialize)]
struct Received {
    headers: BTreeMap<String, String>,
    body: String,
}

impl Received {
    fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }
}

/// Answers with `statuses` in turn, and then with 204. A redirect would lead back to it.
struct Receiver {
    statuses: Vec<u16>,
    received: watch::Sender<Vec<Received>>,
}

impl Receiver {
    async fn start(statuses: &[u16]) -> (Arc<Self>, String) {
        let receive = async |State(receiver): State<Arc<Self>>, headers: HeaderMap, body: String| {
            let headers =
                headers.iter().map(|(name, value)| (name.to_string(), value.to_str().unwrap().into())).collect();
            let status = *receiver.statuses.get(receiver.received.borrow().len()).unwrap_or(&204);
            receiver.received.send_modify(|all| all.push(Received { headers, body }));
            (
                StatusCode::from_u16(status).unwrap(),
                [("location", "/"), ("retry-after", if status == 429 { "300" } else { "0" })],
            )
        };
        let receiver = Arc::new(Self { statuses: statuses.into(), received: watch::Sender::default() });
        let url = listen(Router::new().route("/", post(receive)).with_state(receiver.clone())).await;
        let config = format!("webhooks.ops = {{ url = '{url}', secret = '{SECRET}' }}");
        (receiver, config)
    }

    async fn has(&self, count: usize) -> Vec<Received> {
        patiently("deliveries", self.received.subscribe().wait_for(|all| all.len() >= count)).await.unwrap().clone()
    }
}

async fn latest(api: &Api, field: &str, value: Value) -> Value {
    let read = async || api.get("/v1/deliveries").await.expect(200)["data"][0].clone();
    eventually("a delivery", async || read().await[field] == value).await;
    read().await
}

/// One that is redirected, tried again after kill -9, and then taken.
async fn retried_across_a_restart() -> (Vec<Received>, Server) {
    let (receiver, config) = Receiver::start(&[307]).await;
    let (_mock, server) = start(&config, |_| answer("好了")).await;
    server.run_with(json!({ "webhook": "ops" })).await;
    let delivery = latest(&server, "last_http_status", json!(307)).await;
    assert_eq!([&delivery["status"], &delivery["last_error"]["code"]], ["pending", "redirected"]);
    let server = server.kill().serve().await;
    (receiver.has(2).await, server)
}

#[tokio::test]
async fn a_failed_delivery_is_sent_again_under_its_id_and_signed_afresh() {
    let (received, server) = retried_across_a_restart().await;
    let delivery = latest(&server, "status", json!("delivered")).await;
    let [first, second] = &received[..] else { panic!("{received:?}") };
    assert_eq!([&first.headers["webhook-id"], &second.headers["webhook-id"]], [delivery["id"].as_str().unwrap(); 2]);
    assert_ne!(first.headers["webhook-signature"], second.headers["webhook-signature"]);
    assert_eq!(
        (&first.body, &delivery["attempts"], &delivery["next_attempt_at"]),
        (&second.body, &json!(2), &Value::Null)
    );
    assert!(!server.site.holds(&SECRET[6..]).await);
    server.delete(&format!("/v1/tasks/{}", delivery["task_id"].as_str().unwrap())).await.expect(204);
    assert_eq!(server.get("/v1/deliveries").await.expect(200)["data"], json!([]));
}

#[tokio::test]
#[ignore = "needs the outside clients that .ci/clients/setup installs"]
async fn the_standardwebhooks_package_verifies_each_attempt() {
    let (received, server) = retried_across_a_restart().await;
    let verified = server.site.client("verify_webhooks.py", &[SECRET, &json!(received).to_string()]).await;
    assert_eq!(verified, "task.completed 好了\n".repeat(2));
}

#[tokio::test]
async fn only_a_task_that_names_a_webhook_tells_it_of_actions_and_of_its_end() {
    let (receiver, config) = Receiver::start(&[]).await;
    let (_mock, server) = start(&config, one_step(calls([("refund", json!({ "amount": 5 }))]))).await;
    server.run("quiet").await;
    let (id, task) = server.run_with(json!({ "webhook": "ops", "user": "ann", "metadata": { "n": 1 } })).await;
    let asked = receiver.has(1).await[0].json();
    assert_eq!((&asked["type"], &asked["data"]["action"]), (&json!("action.required"), &task["required_actions"][0]));
    server.cancel(&id).await;
    let ended = receiver.has(2).await[1].json();
    assert_eq!([&ended["type"], &ended["data"]["task_id"], &ended["data"]["user"]], ["task.cancelled", &id, "ann"]);
    assert_eq!(ended["data"]["metadata"], json!({ "n": 1 }));
    assert_eq!(server.get("/v1/deliveries?webhook=ops").await.expect(200)["data"].as_array().unwrap().len(), 2);

    for (api, webhook) in
        [(server.keyed("default", &[]).await, "http://127.0.0.1:1"), (server.keyed("acme", &[]).await, "ops")]
    {
        let request = json!({ "agent": "demo", "input": "a", "webhook": webhook });
        api.post("/v1/tasks", request).await.assert_error(400, "invalid_request", "no webhook");
    }
    server.site.configure(&config.replace(SECRET, "hunter2"));
    server.site.run(&["check"]).await.assert_failed("invalid_config", "whsec_");
}

#[tokio::test]
async fn a_receiver_that_asks_for_a_pause_gets_it_and_one_that_is_gone_gets_nothing_until_a_reload() {
    let (receiver, config) = Receiver::start(&[429, 410]).await;
    let (_mock, server) = start(&config, |_| answer("done")).await;
    server.run_with(json!({ "webhook": "ops" })).await;
    let busy = latest(&server, "last_http_status", json!(429)).await;
    let [queued, next] =
        ["created_at", "next_attempt_at"].map(|it| busy[it].as_str().unwrap().parse::<jiff::Timestamp>().unwrap());
    assert!((300..400).contains(&next.duration_since(queued).as_secs()), "{busy}");

    server.run_with(json!({ "webhook": "ops" })).await;
    assert_eq!(latest(&server, "last_http_status", json!(410)).await["status"], "failed");
    server.run_with(json!({ "webhook": "ops" })).await;
    let metrics = server.get("/metrics").await.expect(200);
    assert!(metrics.as_str().unwrap().contains(r#"dalsegno_webhook_disabled{webhook="ops"} 1"#));
    assert_eq!(latest(&server, "status", json!("pending")).await["attempts"], 0);
    server.post("/v1/reload", json!({})).await.expect(200);
    receiver.has(3).await;
}

#[tokio::test]
async fn a_subscriber_hears_once_of_its_own_tenants_tasks_and_batches_and_not_of_children() {
    let (receiver, config) = Receiver::start(&[]).await;
    let config = config.replace(" }", ", events = ['task.completed', 'batch.*'] }")
        + "\n"
        + &flow(&["id = 'a', agent = 'test', input = 'go'"]);
    let (_mock, server) =
        start(&config, |ask| if ask.input == "fail" { Reply::error(400, "no") } else { answer("done") }).await;
    let (parent, _) = server.run_flow(json!({})).await;
    let (named, _) = server.run_with(json!({ "webhook": "ops" })).await;
    server.run("fail").await;
    let acme = server.with("dalsegno-tenant", "acme");
    acme.run_with(json!({ "agent": "demo", "input": "1 + 1" })).await;
    let batch =
        server.post("/v1/batches", json!({ "agent": "test", "items": [{ "input": "fail" }] })).await.expect(202);

    let subject =
        |it: &Received| it.json()["data"].get("task_id").cloned().unwrap_or_else(|| it.json()["data"]["id"].clone());
    let heard = Vec::from_iter(receiver.has(3).await.iter().map(subject));
    assert!([json!(parent), json!(named), batch["id"].clone()].iter().all(|id| heard.contains(id)), "{heard:?}");
    let count = async |api: &Api| api.get("/v1/deliveries").await.expect(200)["data"].as_array().unwrap().len();
    assert_eq!((count(&server).await, count(&acme).await), (3, 0));
}
