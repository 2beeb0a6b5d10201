//! Secrets of a task or a user.

use super::*;
use crate::harness::single_call::{input, outcome_of};

const KEYS: &str = "DALSEGNO_SECRET_KEY";

async fn site(extra: &str) -> (Mock, Site, Recorder) {
    let api = Recorder::start().await;
    let tool = format!("type = 'http', url = '{}', headers.authorization = 'Bearer {{{{ secrets.shop }}}}'", api.url);
    let (mock, site) = single_call::site(&format!(
        "agents.test = {{ tenants = ['*'], tools = ['orders', 'buy'] }}
         tools.orders = {{ {tool}, description = 'Reads.', effect = 'read', cache_seconds = 60 }}
         tools.buy = {{ {tool}, description = 'Writes.' }}
         {extra}"
    ))
    .await;
    (mock, site, api)
}

async fn call(api: &Api, tool: &str, fields: Value) -> (String, Value) {
    api.run_with(merged(json!({ "input": input(tool, json!({})) }), fields)).await
}

async fn give(api: &Api, user: &str, value: &str) {
    api.put(&format!("/v1/users/{user}/secrets/shop"), json!({ "value": value })).await.expect(204);
}

#[tokio::test]
async fn a_secret_reaches_its_tool_and_nothing_else() {
    let (mock, site, api) = site("").await;
    let (server, secret) = (site.serve().await, format!("hush-{}", "x".repeat(16_379)));
    let (id, _) = call(&server, "orders", json!({ "secrets": { "shop": secret } })).await;
    assert_eq!(api.take_tokens(), [format!("Bearer {secret}")]);
    let result = outcome_of(&server, &id).await;
    assert!(result["sent"].as_str().unwrap().contains("[redacted]"), "{result}");
    assert!(!site.holds("hush-").await && !format!("{:?}", mock.asks()).contains("hush-"));

    let fork = server.post(&format!("/v1/tasks/{id}/fork"), json!({ "after_step": 0 })).await.expect(202);
    assert_eq!(server.action(fork["id"].as_str().unwrap()).await["type"], "credential");
    for value in [json!(format!("{secret}x")), json!("hush-a\nb"), json!(["hush-"]), json!(" ")] {
        let refusal =
            server.post("/v1/tasks", json!({ "agent": "test", "input": "go", "secrets": { "shop": value } })).await;
        assert!(refusal.status == 400 && !refusal.body.to_string().contains("hush-"), "{refusal:?}");
    }
}

#[tokio::test]
async fn a_users_secret_serves_that_user_of_that_tenant_alone_and_is_erased_with_them() {
    let (_mock, site, api) = site("").await;
    let server = site.serve().await;
    let (ours, theirs) = (server.keyed("a", &["admin"]).await, server.keyed("b", &["admin"]).await);
    give(&ours, "ann", "hush-ann").await;
    give(&ours, "bob", "hush-bob").await;
    for user in ["ann", "bob", "ann"] {
        assert_eq!(call(&ours, "orders", json!({ "user": user })).await.1["status"], "completed");
    }
    assert_eq!(api.take_tokens(), ["Bearer hush-ann", "Bearer hush-bob"]);
    for (api, user) in [(&theirs, json!("ann")), (&ours, json!("eve")), (&ours, Value::Null)] {
        assert_eq!(call(api, "orders", json!({ "user": user })).await.1["required_actions"][0]["secret"], "shop");
    }
    let listed = ours.get("/v1/users/ann/secrets").await.expect(200);
    assert!(listed["data"][0]["name"] == "shop" && !listed.to_string().contains("hush"), "{listed}");

    ours.delete("/v1/users/ann").await.expect(204);
    ours.delete("/v1/users/bob/secrets/shop").await.expect(204);
    assert_eq!(site.sql("SELECT name FROM secrets").await, [""; 0]);
}

#[tokio::test]
async fn an_approved_write_waits_out_a_refused_token_and_a_crash_and_is_approved_only_once() {
    let (_mock, site, api) = site("").await;
    let server = site.serve().await;
    let (id, task) = call(&server, "buy", json!({ "user": "ann", "secrets": { "shop": "stale-token" } })).await;
    let approval = &task["required_actions"][0];
    server.approve(&id, approval).await.expect(200);
    let refused = next_action(&server, &id, approval).await;
    assert_eq!((&refused["type"], &refused["reason"]), (&json!("credential"), &json!("the secret `shop` was refused")));

    let server = server.kill().serve().await;
    server.decide(&id, &refused, json!({ "decision": "retry", "value": "stale-again" })).await.expect(200);
    next_action(&server, &id, &refused).await;
    give(&server, "ann", "hush-fresh").await;
    assert_eq!(server.ended(&id).await["status"], "completed");
    let requests = api.take();
    let tokens: Vec<_> = requests.iter().map(|request| request.header("authorization")).collect();
    assert_eq!(tokens, ["Bearer stale-token", "Bearer stale-again", "Bearer hush-fresh"]);
    assert!(requests.iter().all(|request| request.header("idempotency-key") == approval["call_id"]));
    assert!(!site.holds("stale-again").await && !site.holds("hush").await);
}

#[tokio::test]
async fn a_write_in_doubt_is_not_sent_again_for_a_new_token() {
    let (_mock, site, api) = site("").await;
    let server = site.serve().await;
    give(&server, "ann", "flaky-token").await;
    let (id, task) = call(&server, "buy", json!({ "user": "ann" })).await;
    server.approve(&id, &task["required_actions"][0]).await.expect(200);
    let doubt = next_action(&server, &id, &task["required_actions"][0]).await;
    give(&server, "ann", "hush-fresh").await;
    assert_eq!(doubt["type"], "in_doubt");
    server.decide(&id, &doubt, json!({ "decision": "deny" })).await.expect(200);
    server.ended(&id).await;
    assert_eq!(api.take_tokens(), ["Bearer flaky-token"]);
}

#[tokio::test]
async fn an_expired_secret_is_not_sent_and_the_model_hears_of_a_refusal() {
    let (_mock, site, api) = site("").await;
    let server = site.serve().await;
    let expired = json!({ "value": "hush-old", "expires_at": "2020-01-01T00:00:00Z" });
    server.put("/v1/users/ann/secrets/shop", expired).await.expect(204);
    let (id, task) = call(&server, "orders", json!({ "user": "ann" })).await;
    assert_eq!(task["required_actions"][0]["reason"], "the secret `shop` has expired");
    server.decide(&id, &task["required_actions"][0], json!({ "decision": "deny" })).await.expect(200);
    let refusal = outcome_of(&server, &id).await;
    assert!(refusal.as_str().unwrap().starts_with("denied") && api.take().is_empty(), "{refusal}");
}

#[tokio::test]
async fn a_call_that_waits_for_a_secret_comes_under_the_rules_that_are_made_meanwhile() {
    let (_mock, site, api) = site("").await;
    let server = site.serve().await;
    let (id, task) = call(&server, "orders", json!({ "user": "ann" })).await;
    let config = std::fs::read_to_string(site.path("dalsegno.toml")).unwrap();
    site.write("dalsegno.toml", &config.replace("[tools.orders]\n", "[tools.orders]\napproval = 'always'\n"));
    server.post("/v1/reload", json!({})).await.expect(200);
    give(&server, "ann", "hush-ann").await;
    let approval = next_action(&server, &id, &task["required_actions"][0]).await;
    assert_eq!((&approval["type"], api.take().len()), (&json!("approval"), 0));
    server.approve(&id, &approval).await.expect(200);
    assert_eq!((server.ended(&id).await["status"].clone(), api.take().len()), (json!("completed"), 1));
}

#[tokio::test]
async fn secrets_outlive_the_key_that_first_encrypted_them() {
    let (_mock, site, api) = site("").await;
    let [old, new] = ["o", "n"].map(|letter| letter.repeat(32));
    give(&site.clone().with(KEYS, &old).serve().await.api, "ann", "hush-ann").await;
    let before = site.sql("SELECT key_id FROM secrets").await;

    let rotating = site.clone().with(KEYS, &format!("{new},{old}")).serve().await;
    eventually("the rotation", async || site.sql("SELECT key_id FROM secrets").await != before).await;
    let server = rotating.kill().with(KEYS, &new).serve().await;
    call(&server, "orders", json!({ "user": "ann" })).await;
    assert_eq!(api.take_tokens(), ["Bearer hush-ann"]);

    let server = server.kill().with(KEYS, &old).serve().await;
    let (_, task) = call(&server, "orders", json!({ "user": "ann" })).await;
    assert_eq!(task["required_actions"][0]["reason"], "the secret `shop` cannot be decrypted");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_cluster_without_a_key_refuses_a_secret() {
    let mock = Mock::start(|_| answer("done")).await;
    let server = Site::on_postgres(&mock, "").await.with(KEYS, "").serve().await;
    let refusal = server.put("/v1/users/ann/secrets/shop", json!({ "value": "hush" })).await;
    refusal.assert_error(refusal.status, "secret_key_needed", KEYS);
}

#[tokio::test]
async fn a_decision_that_comes_too_late_does_not_replace_the_secret() {
    let (_mock, site, _api) = site("").await;
    let server = site.serve().await;
    let (id, task) = call(&server, "orders", json!({})).await;
    let (action, retry) = (&task["required_actions"][0], |value: &str| json!({ "decision": "retry", "value": value }));
    server.decide(&id, action, retry("hush-first")).await.expect(200);
    let stored = site.sql("SELECT version FROM secrets").await;
    server.decide(&id, action, retry("hush-late")).await.assert_error(409, "action_closed", "already");
    assert_eq!((stored.len(), site.sql("SELECT version FROM secrets").await), (1, stored));
}
