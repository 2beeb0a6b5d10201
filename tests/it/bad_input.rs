//! Every mistake gets a coded error that names its cause.

use reqwest::Method;

use crate::harness::*;

#[tokio::test]
async fn bad_bodies_are_refused_and_make_no_task() {
    let (_mock, server) = start("server.max_body_bytes = 100_000", |_| answer("done")).await;
    let nested = |depth| {
        format!(r#"{{"agent":"test","input":"x","metadata":{{"a":{}{}}}}}"#, "[".repeat(depth), "]".repeat(depth))
    };
    for (body, status, code, cause) in [
        (r#"{"agent": "test", "#, 400, "invalid_json", "line 1"),
        ("[]", 400, "invalid_request", "object"),
        ("", 400, "invalid_request", "agent"),
        (r#"{"agent": "test"}"#, 400, "invalid_request", "input"),
        (r#"{"agent": "test", "input": " \n"}"#, 400, "invalid_request", "input: must not be empty"),
        (r#"{"agent": "test", "input": []}"#, 400, "invalid_request", "input: must not be empty"),
        (r#"{"agent": "test", "input": 7}"#, 400, "invalid_request", "input: expected a string"),
        (r#"{"agent": "test", "input": "x", "straem": true}"#, 400, "invalid_request", "straem"),
        (r#"{"agent": "test", "input": "x", "wait": "yes"}"#, 400, "invalid_request", "wait"),
        (r#"{"agent": "test", "input": "x", "user": "a\nb"}"#, 400, "invalid_request", "user"),
        (r#"{"agent": "test", "input": "x", "metadata": {"a": "\u0000"}}"#, 400, "invalid_request", "metadata.a"),
        (r#"{"agent": "nobody", "input": "x"}"#, 404, "unknown_agent", "nobody"),
        (r#"{"agent": "a\u0000", "input": "x"}"#, 404, "unknown_agent", "demo, test"),
        (&json!({ "agent": "test", "input": "x".repeat(100_000) }).to_string(), 413, "body_too_large", "100000 bytes"),
        (&nested(70), 413, "body_too_deep", "64"),
        (&nested(20_000), 413, "body_too_deep", "64"),
    ] {
        server
            .send(server.request(Method::POST, "/v1/tasks").body(body.to_owned()))
            .await
            .assert_error(status, code, cause);
    }
    assert_eq!(server.get("/v1/tasks").await.expect(200)["data"], json!([]));
    assert_eq!(server.run("fine").await.1["output"], "done");
}

#[tokio::test]
async fn bad_paths_and_queries_are_refused() {
    let (_mock, server) = start("", |_| answer("done").held("never")).await;
    let id = server.submit("go").await;
    for (path, status, code, cause) in [
        ("/v2/tasks", 404, "not_found", "route"),
        ("/v1/tasks/absent", 404, "not_found", "absent"),
        ("/v1/tasks/absent/trace", 404, "not_found", "absent"),
        ("/v1/tasks/absent/events", 404, "not_found", "absent"),
        ("/v1/tasks/%00", 400, "invalid_request", "NUL"),
        ("/v1/tasks/%ff", 400, "invalid_request", "UTF-8"),
        ("/v1/tasks?limit=0", 400, "invalid_request", "limit"),
        ("/v1/tasks?limit=many", 400, "invalid_request", "limit"),
        ("/v1/tasks?status=done", 400, "invalid_request", "completed"),
        ("/v1/tasks?created_after=yesterday", 400, "invalid_request", "created_after"),
        ("/v1/tasks?agnet=test", 400, "invalid_request", "agnet"),
        (&format!("/v1/tasks/{id}/events?after=99"), 400, "invalid_request", "after"),
        (&format!("/v1/tasks/{id}/cancel"), 405, "method_not_allowed", "method"),
    ] {
        server.get(path).await.assert_error(status, code, cause);
    }
    let resumed = server.with("last-event-id", "abc").get(&format!("/v1/tasks/{id}/events")).await;
    resumed.assert_error(400, "invalid_request", "Last-Event-ID");
}

#[tokio::test]
async fn an_unreachable_model_fails_the_task_and_names_the_address() {
    let (address, _socket) = refusing_address();
    let (_mock, server) =
        start(&format!("models.main = {{ base_url = 'http://{address}/v1', max_attempts = 3 }}"), |_| answer("unused"))
            .await;
    let (id, task) = server.run("keep me").await;
    assert_eq!(
        [&task["stop_reason"], &task["error"]["code"], &task["input"]],
        ["model_error", "model_unreachable", "keep me"]
    );
    assert!(task["error"]["message"].as_str().unwrap().contains(&address.to_string()), "{task}");
    assert_eq!(kinds(&server.journal(&id).await).iter().filter(|kind| **kind == "model.retrying").count(), 2);
}

#[tokio::test]
async fn a_bad_key_fails_at_once_and_is_stored_nowhere() {
    let (mock, server) = start("", |_| Reply::error(401, "Incorrect API key: sk-test-model-secret")).await;
    assert_eq!(server.run("go").await.1["error"]["code"], "model_unauthorized");
    assert_eq!(mock.asks().len(), 1);
    assert!(server.site.holds("Incorrect API key").await);
    assert!(!server.site.holds("sk-test-model-secret").await);
}

#[tokio::test]
async fn config_mistakes_name_their_place() {
    let site = Site::empty().await;
    let model = "[models.main]\napi = 'openai-chat'\nmodel = 'm'\nbase_url = 'http://127.0.0.1:1'\n";
    for (config, cause) in [
        ("[server]\n\nwrokers = 4", "line 3: unknown field `wrokers`"),
        ("[server]\nworkers = 'many'", "line 2"),
        ("[server]\nworkers = 0", "`workers` must be from 1"),
        (&format!("{model}[agents.a]\nmodel = 'mian'"), "agents.a: there is no model `mian`"),
        (&format!("{model}[agents.a]\nmodel = 'main'\ntools = ['calculater']"), "there is no tool `calculater`"),
        (&format!("{model}[agents.'my agent']\nmodel = 'main'"), "agents.my agent: a name has"),
        ("[models.m]\napi = 'openai-chat'\nmodel = 'm'\nbase_url = 'localhost:1'", "`base_url` must start with http"),
        ("[models.m]\napi = 'scripted'\nscript = 'absent.toml'", "absent.toml"),
    ] {
        site.write("dalsegno.toml", config);
        site.run(&["check"]).await.assert_failed("invalid_config", cause);
    }
    site.write("dalsegno.toml", &format!("{model}api_key = '${{ABSENT}}'"));
    site.run(&["serve"]).await.assert_failed("invalid_config", "line 5: the environment variable `ABSENT` is not set");
    site.run(&["serve", "--config", "absent.toml"]).await.assert_failed("invalid_config", "absent.toml");
}

#[tokio::test]
async fn a_config_saved_on_windows_is_read() {
    let site = Site::empty().await;
    site.write("dalsegno.toml", "\u{feff}[agents.helper]\r\nmodel = \"demo\"\r\ninstructions = \"你好\"\r\n");
    assert!(site.run(&["check"]).await.stdout.contains("agent helper"));
}

#[tokio::test]
async fn a_port_in_use_is_named() {
    let server = Site::empty().await.serve().await;
    let address = server.url.trim_start_matches("http://");
    Site::empty().await.run(&["serve", "--listen", address]).await.assert_failed("address_in_use", address);
}

#[tokio::test]
async fn a_sqlite_file_has_one_server() {
    let site = Site::empty().await.on_sqlite();
    let _server = site.serve().await;
    site.run(&["serve", "--listen", "127.0.0.1:0"]).await.assert_failed("database_in_use", "dalsegno.db");
    let nowhere = site.run(&["serve", "--listen", "127.0.0.1:0", "--database", "sqlite://absent/x.db"]).await;
    nowhere.assert_failed("database_unavailable", "absent/x.db");
}

#[tokio::test]
async fn a_database_that_cannot_be_reached_is_named_without_its_password() {
    let (address, _socket) = refusing_address();
    let url = format!("postgres://user:hunter2hunter2@{address}/agents");
    let refused = Site::empty().await.run(&["serve", "--listen", "127.0.0.1:0", "--database", &url]).await;
    refused.assert_failed("database_unavailable", &address.to_string());
    assert!(!refused.stderr.contains("hunter2"));
}

#[tokio::test]
async fn an_error_names_the_value_the_character_or_the_token_that_is_wrong() {
    let config = flow(&["id = 'a', agent = 'test', input = 'Order {{ input.order.id }} for {{ input.name }}'"]);
    let (_mock, server) = start(&config, |_| answer("done")).await;
    let (id, task) = server.run_flow(json!({ "name": "Ann", "order": {} })).await;
    assert!(task["error"]["message"].as_str().unwrap().contains("undefined value `input.order.id`,"), "{task}");

    let token = server.post(&format!("/v1/tasks/{id}/tokens"), json!({})).await.expect(201);
    let (token, keyed) = (token["token"].as_str().unwrap(), server.keyed("default", &[]).await);
    server.with_key(token).get(&format!("/v1/tasks/{id}")).await.assert_error(401, "unauthorized", "/events?token=");
    server.get(&format!("/v1/tasks/{id}?token={token}")).await.assert_error(401, "unauthorized", "/events?token=");
    assert_eq!(keyed.listed("metadata[shop]=1").await.len(), 0);

    let site = Site::empty().await.on_sqlite();
    let second = site.run(&["serve", "--json", "--listen", server.url.trim_start_matches("http://")]).await;
    assert!(second.stderr.contains("address_in_use"), "{second:?}");
    assert!(!site.path("dalsegno.db").exists());
    site.write("pasted.toml", "[server]\nworkers\u{a0}= 4\n");
    assert!(site.run(&["check", "--config", "pasted.toml"]).await.stderr.contains("a no-break space (U+00A0)"));
}

#[tokio::test]
async fn a_whole_number_may_have_a_zero_fraction_and_data_keeps_its_own() {
    let (_mock, server) = start(&flow(&["id = 'a', tool = 'current_time'"]), |_| answer("done")).await;
    let request = |tokens: f64| json!({ "workflow": "flow", "input": { "n": 2.0 }, "budget": { "tokens": tokens, "seconds": 10.05 }, "outage_seconds": 60.0 });
    let task = server.post("/v1/tasks", request(500.0)).await.expect(202);
    assert_eq!(task["input"].to_string(), r#"{"n":2.0}"#);
    let created = server.journal(task["id"].as_str().unwrap()).await.remove(0).data;
    assert_eq!(created["budget"], json!({ "tokens": 500, "seconds": 10.05 }));
    server.post("/v1/tasks", request(500.05)).await.assert_error(400, "invalid_request", "budget.tokens");
}

#[tokio::test]
async fn a_whole_number_may_have_a_zero_fraction_in_an_agent_or_a_schedule() {
    let (_mock, server) = start(&flow(&["id = 'a', tool = 'current_time'"]), |_| answer("done")).await;
    let agent =
        |steps: f64| json!({ "name": "helper", "model": "main", "max_steps": steps, "budget": { "tokens": 500.0 } });
    let made = server.post("/v1/agents", agent(6.0)).await.expect(201);
    assert_eq!((&made["max_steps"], &made["budget"]), (&json!(6), &json!({ "tokens": 500 })));
    assert_eq!(server.put("/v1/agents/helper", agent(7.0)).await.expect(200)["max_steps"], 7);
    server.put("/v1/agents/helper", agent(7.5)).await.assert_error(400, "invalid_request", "7.5");

    let schedule = json!({
        "id": "yearly", "at": "2099-01-01T00:00:00Z", "workflow": "flow", "input": { "n": 2.0 }, "budget": { "tokens": 500.0 },
    });
    let made = server.post("/v1/schedules", schedule.clone()).await.expect(201);
    for shown in [made, server.put("/v1/schedules/yearly", schedule).await.expect(200)] {
        assert_eq!((&shown["input"], &shown["budget"]), (&json!({ "n": 2.0 }), &json!({ "tokens": 500 })));
    }
}
