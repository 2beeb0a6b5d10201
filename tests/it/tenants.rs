//! Keys, scopes, and the walls between tenants.

use reqwest::Method;

use crate::harness::*;

const SHARED: &str =
    "agents.test.tenants = ['*']\nmodels.main.tenants = ['acme', 'rival']\ntools.look.tenants = ['acme']";
const SCOPES: [&str; 4] = ["read", "run", "approve", "admin"];

/// Each operation of `openapi.yaml`, with the scope that it says it needs.
fn operations() -> Vec<(Method, String, Option<String>)> {
    let document: Value = yaml_serde::from_str(include_str!("../../openapi.yaml")).unwrap();
    let mut operations = Vec::new();
    for (path, methods) in document["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let scope = operation["security"][0]["key"][0].as_str().map(str::to_owned);
            operations.push((method.to_uppercase().parse().unwrap(), path.clone(), scope));
        }
    }
    operations
}

/// A body that the route would accept from the right caller. A new route must be added here.
fn valid_body(method: &Method, path: &str, action_id: &str, upload: &str) -> Value {
    match (method.as_str(), path) {
        ("GET" | "DELETE", _) | (_, "/v1/tasks/{id}/cancel" | "/v1/tasks/{id}/tokens" | "/v1/keys") => json!({}),
        (_, "/v1/files") => json!("any bytes"),
        (_, "/v1/tasks") => json!({ "agent": "demo", "input": "hello" }),
        (_, "/v1/tasks/{id}/messages") => json!({ "input": "hello" }),
        (_, "/v1/tasks/{id}/replay" | "/v1/tasks/{id}/retry" | "/v1/backtests" | "/v1/reload") => json!({}),
        (_, "/v1/users/{user}/secrets/{name}") => json!({ "value": "a token" }),
        (_, "/v1/knowledge/{base}" | "/v1/knowledge/{base}/documents/{id}") => json!({}),
        (_, "/v1/knowledge/{base}/documents") => json!({ "name": "a", "text": "a note" }),
        (_, "/v1/users/{user}/tokens") => json!({ "agents": ["demo"] }),
        (_, "/v1/tasks/{id}/fork") => json!({ "after_step": 0 }),
        (_, "/v1/memories") => json!({ "user": "u", "text": "a note" }),
        (_, "/v1/memories/{id}") => json!({ "text": "a note" }),
        (_, "/v1/tasks/cancel") => json!({ "status": ["waiting"] }),
        (_, "/v1/tasks/{id}/actions/{action_id}") => json!({ "decision": "approve" }),
        (_, "/v1/tasks/{id}/actions") => json!({ "decisions": { action_id: { "decision": "approve" } } }),
        (_, "/v1/tasks/{id}/feedback") => json!({ "score": 0 }),
        (_, "/v1/tasks/{id}/case") => json!({ "verdict": "bad" }),
        (_, "/v1/batches/preview") => json!({ "file": upload }),
        (_, "/v1/batches") => json!({ "agent": "demo", "items": [{ "input": "hello" }] }),
        (_, path) if path.starts_with("/v1/batches/") || path.ends_with("/promote") => json!({}),
        (_, "/v1/agents/{name}/rollback") => json!({ "version": "00" }),
        (_, "/v1/agents/{name}/rollout") => json!({ "version": "00", "share": 0.5 }),
        (_, "/v1/schedules" | "/v1/schedules/{id}") => json!({ "cron": "@yearly", "agent": "demo", "input": "hello" }),
        (_, "/v1/agents") => json!({ "name": "own", "model": "main" }),
        (_, "/v1/agents/{name}" | "/v1/agents/{name}/versions") => json!({ "model": "main" }),
        _ => panic!("no body is known for {method} {path}"),
    }
}

#[tokio::test]
async fn every_route_refuses_no_key_a_weak_key_and_another_tenants_key() {
    let long = ("look", json!({ "id": "a", "reply": "acme ".repeat(2000) }));
    let (mock, server) = start(SHARED, one_step(calls([("refund", json!({ "amount": 5 })), long]))).await;
    let (owner, rival) = (server.keyed("acme", &["admin"]).await, server.keyed("rival", &["admin"]).await);
    let files = [owner.upload("acme-agent", "acme").await];
    let request = json!({
    "agent": "test", "input": "acme-secret", "user": "acme-user",
    "files": files, "thread_id": "acme-thread", "wait": true,
    });
    let task = owner.post("/v1/tasks", request).await.expect(200);
    let fingerprint =
        owner.trace(task["id"].as_str().unwrap()).await["steps"][0]["tool_results"][0]["fingerprint"].clone();
    let agent = owner.post("/v1/agents", json!({ "name": "acme-agent", "model": "main" })).await.expect(201);
    let memory = owner.post("/v1/memories", json!({ "user": "u", "text": "acme" })).await.expect(201);
    let schedule = json!({ "id": "acme-schedule", "cron": "@yearly", "agent": "test", "input": "acme" });
    let schedule = owner.post("/v1/schedules", schedule).await.expect(201);
    owner.put("/v1/knowledge/ours", json!({})).await.expect(200);
    let document =
        owner.post("/v1/knowledge/ours/documents", json!({ "name": "acme", "text": "acme" })).await.expect(202);
    let batch = owner.post("/v1/batches", json!({ "agent": "demo", "items": [{ "input": "acme" }] })).await.expect(202);
    let key_id = owner.get("/v1/keys").await.expect(200)["data"][0]["id"].clone();
    let mut weak = std::collections::HashMap::new();
    for lacking in SCOPES {
        let others: Vec<_> = SCOPES.into_iter().filter(|scope| *scope != lacking && *scope != "admin").collect();
        weak.insert(lacking, server.keyed("acme", &others).await);
    }

    let mut public = Vec::new();
    for (method, template, scope) in operations() {
        let id = match template.split('/').nth(2) {
            Some("batches") => &batch["id"],
            Some("keys") => &key_id,
            Some("knowledge" | "documents") => &document["id"],
            Some("memories") => &memory["id"],
            Some("schedules") => &schedule["id"],
            Some("threads") => &task["thread_id"],
            _ => &task["id"],
        };
        let fills = [
            ("{id}", id),
            ("{action_id}", &task["required_actions"][0]["id"]),
            ("{user}", &memory["user"]),
            // A base that is put is made if need be, so that one has another name.
            ("{base}", &json!(if method == Method::PUT { "theirs" } else { "ours" })),
            ("/search", &json!("/search?query=a")),
            ("/diff", &json!("/diff?from=00")),
            ("{step}", &json!("1")),
            ("{name}", &agent["name"]),
            ("{fingerprint}", &fingerprint),
            ("/v1/files", &json!("/v1/files?name=a")),
        ];
        let path =
            fills.iter().fold(template.clone(), |path, (hole, value)| path.replace(hole, value.as_str().unwrap()));
        let path = if path == "/v1/memories" && method != Method::POST { path + "?user=u" } else { path };
        assert!(!path.contains('{'), "no value is known for {path}");
        let body = valid_body(&method, &template, task["required_actions"][0]["id"].as_str().unwrap(), &files[0]);
        let call = async |api: &Api| api.send(api.request(method.clone(), &path).json(&body)).await;
        let Some(scope) = scope else {
            public.push(template.clone());
            continue;
        };
        call(&server).await.assert_error(401, "unauthorized", "Bearer");
        call(&server.with("authorization", "Bearer dsk_guess")).await.assert_error(401, "unauthorized", "unknown");
        call(&weak[scope.as_str()]).await.assert_error(403, "forbidden", &scope);
        call(&rival.with("dalsegno-tenant", "acme")).await.assert_error(403, "forbidden", "another tenant");

        let seen = call(&rival).await;
        // Each tenant has its own users, so the rival erases one of its own.
        let names_theirs = template.contains('{') || template.ends_with("/preview");
        if names_theirs && !template.contains("{user}") && !path.ends_with("theirs") {
            seen.assert_error(404, "not_found", "there is no");
        } else if template == "/v1/reload" {
            seen.assert_error(403, "forbidden", "DALSEGNO_ADMIN_KEY");
        } else if template == "/metrics" {
            seen.assert_error(403, "forbidden", "default");
        } else {
            assert!(seen.status < 300 && !seen.body.to_string().contains("acme"), "{method} {path}: {seen:?}");
        }
    }
    assert_eq!(public, ["/healthz", "/openapi.yaml", "/readyz", "/v1/me", "/v1/oauth/callback"]);
    assert_eq!(owner.task(task["id"].as_str().unwrap()).await, task);
    assert_eq!(owner.get("/v1/agents/acme-agent").await.expect(200), agent);
    assert_eq!(owner.get("/v1/memories?user=u").await.expect(200)["data"], json!([memory]));
    assert_eq!(mock.tools_run(), ["look"]);
    let theft = json!({ "agent": "demo", "input": "x", "files": files });
    rival.post("/v1/tasks", theft).await.assert_error(404, "not_found", "no file");
}

#[tokio::test]
async fn tenants_share_no_idempotency_key_and_a_decision_names_its_key() {
    let (_mock, server) = start(SHARED, one_step(calls([("refund", json!({ "amount": 5 }))]))).await;
    let (acme, rival) = (server.keyed("acme", &["admin"]).await, server.keyed("rival", &[]).await);
    let (id, task) = acme.with("idempotency-key", "1").run("ours").await;
    assert_ne!(rival.with("idempotency-key", "1").submit("ours").await, id);
    acme.decide(&id, &task["required_actions"][0], json!({ "decision": "deny" })).await.expect(200);
    let resolved = acme.events(&id).await.until("action.resolved").await;
    assert_eq!(resolved.data["decided_by"], acme.get("/v1/keys").await.expect(200)["data"][0]["id"]);
    acme.post("/v1/keys", json!({ "tenant": "rival" })).await.assert_error(403, "forbidden", "another tenant");
}

#[tokio::test]
async fn a_key_is_stored_hashed_and_revoking_the_last_one_does_not_reopen_the_server() {
    let server = Site::empty().await.serve().await;
    let made = server.site.run(&["keys", "create", "--tenant", "acme", "--name", "结账"]).await;
    let key = made.stdout.strip_suffix('\n').unwrap();
    let holder = server.with_key(key);
    holder.get("/v1/tasks").await.expect(200);
    assert!(!server.site.holds(key).await);

    let listed = server.site.run(&["keys", "list", "--json"]).await.json()["data"][0].clone();
    assert_eq!(
        [&listed["tenant"], &listed["name"], &listed["scopes"]],
        [&json!("acme"), &json!("结账"), &json!(["read", "run"])]
    );
    let run = server.site.clone().with("DALSEGNO_API_KEY", key).run(&["run", "--url", &server.url, "2 + 2"]).await;
    assert!(run.stdout.contains("4.00"), "{run:?}");

    assert_eq!(server.site.run(&["keys", "revoke", listed["id"].as_str().unwrap()]).await.code, Some(0));
    holder.get("/v1/tasks").await.assert_error(401, "unauthorized", "revoked");
    server.kill().serve().await.get("/v1/tasks").await.assert_error(401, "unauthorized", "Bearer");
}

#[tokio::test]
async fn the_admin_key_acts_for_any_tenant() {
    let key = "an-admin-key-for-tests";
    let server = Site::empty().await.with("DALSEGNO_ADMIN_KEY", key).serve().await;
    server.get("/v1/tasks").await.assert_error(401, "unauthorized", "Bearer");
    let admin = server.with("authorization", &format!("bearer {key}"));
    let made = admin.post("/v1/keys", json!({ "tenant": "acme" })).await.expect(201);
    let acme = server.with("authorization", &format!("Bearer {}", made["key"].as_str().unwrap()));
    acme.submit_as(json!({ "agent": "demo", "input": "hello" })).await;
    assert_eq!(admin.listed("").await, [""; 0]);
    assert_eq!(admin.with("dalsegno-tenant", "acme").listed("").await, ["hello"]);
    assert!(!server.site.holds(key).await);

    let weak = Site::empty().await.with("DALSEGNO_ADMIN_KEY", "short");
    weak.run(&["serve", "--listen", "127.0.0.1:0"]).await.assert_failed("weak_key", "16");
}

#[tokio::test]
async fn with_no_key_only_this_machine_is_served() {
    let site = Site::empty().await;
    site.run(&["serve", "--listen", "0.0.0.0:0"]).await.assert_failed("key_needed", "keys create");
    let server = site.serve().await;
    for (header, value, cause) in [
        ("host", "agents.example.com", "Host"),
        ("host", "localhost.example.com:8080", "Host"),
        ("origin", "https://example.com", "Origin"),
        ("origin", "null", "Origin"),
        ("x-forwarded-for", "203.0.113.7", "forwarding"),
        ("forwarded", "for=203.0.113.7", "forwarding"),
    ] {
        server.with(header, value).get("/v1/tasks").await.assert_error(403, "local_only", cause);
    }
    for (header, value) in [("host", "localhost:8080"), ("host", "[::1]:8080"), ("origin", "http://localhost:3000")] {
        server.with(header, value).get("/v1/tasks").await.expect(200);
    }
    server.keyed("default", &[]).await.with("host", "agents.example.com").get("/v1/tasks").await.expect(200);
}

#[tokio::test]
async fn a_token_streams_one_task_without_tool_payloads() {
    let first = calls([
        ("look", json!({ "id": "private-argument", "reply": "private-result" })),
        ("refund", json!({ "amount": 987_654_321 })),
    ]);
    let (_mock, server) = start("", one_step(first)).await;
    let backend = server.keyed("default", &["admin"]).await;
    let request = json!({ "agent": "test", "input": "go", "metadata": { "note": "private-label" }, "wait": true });
    let task = backend.post("/v1/tasks", request).await.expect(200);
    let (id, other) = (task["id"].as_str().unwrap(), backend.run("other").await.0);
    let mint = async |id: &str, body| backend.post(&format!("/v1/tasks/{id}/tokens"), body).await.expect(201);
    let token = mint(id, json!({})).await;
    let (url, secret) = (token["url"].as_str().unwrap(), token["token"].as_str().unwrap());

    let browser = Events::open(server.request(Method::GET, &format!("{url}&include=thinking"))).await;
    backend
        .decide(id, &task["required_actions"][0], json!({ "decision": "deny", "reason": "private-reason" }))
        .await
        .expect(200);
    let seen = browser.rest().await;
    assert_eq!(kinds(&seen), kinds(&backend.journal(id).await));
    assert_eq!(seen.last().unwrap().data["output"], "done");
    let seen = format!("{seen:?}");
    assert!(seen.contains("refund") && !seen.contains("private") && !seen.contains("987654321"), "{seen}");
    for path in [format!("/v1/tasks/{other}/events"), format!("/v1/tasks/{id}/trace"), format!("/v1/tasks/{id}")] {
        assert_eq!(server.get(&format!("{path}?token={secret}")).await.status, 401);
    }
    assert!(!server.site.holds(secret).await);

    let brief = mint(&other, json!({ "expires_in_seconds": 2 })).await["url"].as_str().unwrap().to_owned();
    let until_expiry = Events::open(server.request(Method::GET, &brief)).await.rest().await;
    assert_eq!(until_expiry.last().unwrap().kind, "action.required");
    server.get(&brief).await.assert_error(401, "unauthorized", "expired");

    let key_id = backend.get("/v1/keys").await.expect(200)["data"][0]["id"].as_str().unwrap().to_owned();
    backend.delete(&format!("/v1/keys/{key_id}")).await.expect(200);
    assert_eq!(server.get(url).await.status, 401);
}

#[tokio::test]
async fn cors_admits_only_the_listed_origins() {
    let (_mock, server) = start("server.cors_origins = ['https://app.example.com']", |_| answer("done")).await;
    let api = server.keyed("default", &[]).await;
    for (origin, allowed) in [("https://app.example.com", true), ("https://app.example.com.evil.test", false)] {
        let browser = server.with("origin", origin).with("access-control-request-method", "POST");
        let preflight = browser.send(browser.request(Method::OPTIONS, "/v1/tasks")).await;
        let actual = api.with("origin", origin).get("/v1/tasks").await;
        for response in [preflight, actual] {
            let shown = response.headers.get("access-control-allow-origin").map(|value| value.to_str().unwrap());
            assert_eq!(shown, allowed.then_some(origin));
        }
    }
}

#[tokio::test]
async fn a_key_that_may_not_read_learns_no_text_from_a_write() {
    let model = |ask: &Ask| {
        if ask.input == "SECRET wait" { calls([("refund", json!({ "amount": 1 }))]) } else { answer("SECRET") }
    };
    let (_mock, server) = start("", model).await;
    let (owner, runner) = (server.keyed("default", &[]).await, server.keyed("default", &["run"]).await);
    let ((ended, _), (waiting, _)) = (owner.run("SECRET").await, owner.run("SECRET wait").await);
    let response = owner.post("/v1/responses", json!({ "model": "test", "input": "SECRET" })).await.expect(200);
    let memory = owner.post("/v1/memories", json!({ "user": "ann", "text": "SECRET" })).await.expect(201);
    let edit = runner.request(reqwest::Method::PATCH, &format!("/v1/memories/{}", memory["id"].as_str().unwrap()));
    for reply in [
        runner.post(&format!("/v1/tasks/{ended}/cancel"), json!({})).await.expect(202),
        runner.post(&format!("/v1/tasks/{waiting}/messages"), json!({ "input": "hello" })).await.expect(202),
        runner.post(&format!("/v1/responses/{}/cancel", response["id"].as_str().unwrap()), json!({})).await.expect(200),
        runner.send(edit.json(&json!({}))).await.expect(200),
    ] {
        assert!(reply["id"].is_string() && !reply.to_string().contains("SECRET"), "{reply}");
    }
}
