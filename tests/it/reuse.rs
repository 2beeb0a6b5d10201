//! Results that are cached, seen before, or summarised.

use futures_util::future::join_all;

use crate::harness::*;

const CACHED: &str = "tools.look.cache_seconds = 600\nagents.test.tenants = ['*']";

#[tokio::test]
async fn a_result_is_reused_only_for_the_same_tenant_user_and_request() {
    let config = format!("{CACHED}\ntools.look.headers.x-region = '{{{{ task.metadata.region | default(\"eu\") }}}}'");
    let (mock, server) = start(&config, passing_input_to("look")).await;
    let (acme, rival) = (server.keyed("acme", &[]).await, server.keyed("rival", &[]).await);
    let (input, failing) = (r#"{"id": "a", "n": 1}"#, r#"{"id": "a", "status": 404}"#);
    for (api, request, is_cached) in [
        (&acme, json!({ "input": input, "user": "ann" }), false),
        (&acme, json!({ "input": r#"{"n": 1, "id": "a"}"#, "user": "ann" }), true),
        (&acme, json!({ "input": input, "user": "bob" }), false),
        (&acme, json!({ "input": input }), false),
        (&rival, json!({ "input": input, "user": "ann" }), false),
        (&acme, json!({ "input": input, "user": "ann", "metadata": { "region": "cn" } }), false),
        (&acme, json!({ "input": failing }), false),
        (&acme, json!({ "input": failing }), false),
    ] {
        let runs = mock.runs("look").len();
        api.run_with(request.clone()).await;
        let seen = mock.asks().pop().unwrap().results.remove(0);
        assert_eq!([mock.runs("look").len() == runs, seen["cached_at"].is_string()], [is_cached; 2], "{request}");
        assert_eq!(seen["untrusted"], true);
    }
}

#[tokio::test]
async fn misses_at_one_time_share_a_run_and_outlive_its_cancel() {
    let (mock, server) = start(CACHED, passing_input_to("look")).await;
    let input = r#"{"id": "a", "hold": "gate"}"#;
    let first = server.submit(input).await;
    mock.arrived("gate", 1).await;
    let mut others = join_all((0..5).map(|_| server.stream(input))).await;
    join_all(others.iter_mut().map(|events| events.until("tool.started"))).await;
    assert_eq!(mock.runs("look").len(), 1);
    server.cancel(&first).await;
    mock.arrived("gate", 2).await;
    mock.open("gate");
    for mut events in others {
        assert_eq!(events.until("tool.completed").await.data["envelope"]["status"], "ok");
    }
    assert_eq!(mock.runs("look").len(), 2);
}

#[tokio::test]
async fn an_entry_expires_and_one_over_the_byte_limit_is_not_kept() {
    let big = json!({ "id": "x".repeat(3000) }).to_string();
    for (config, input) in
        [("tools.look.cache_seconds = 1", r#"{"id": "a"}"#), (&format!("{CACHED}\nserver.cache_bytes = 2000"), &big)]
    {
        let (mock, server) = start(config, passing_input_to("look")).await;
        eventually("a second run", async || {
            server.run(input).await.1["output"] == "done" && mock.runs("look").len() > 1
        })
        .await;
    }
}

#[tokio::test]
async fn a_result_that_the_task_has_had_is_marked() {
    let look = |id: &str, reply: &str| calls([("look", json!({ "id": id, "reply": reply }))]);
    let (mock, server) = start("", steps([look("1", "same"), look("2", "other"), look("3", "same")])).await;
    server.run("go").await;
    let seen: Vec<_> = mock.asks()[3].results.iter().map(|result| result["seen"] == true).collect();
    assert_eq!(seen, [false, false, true]);
}

#[tokio::test]
async fn long_text_is_summarised_on_request_and_keeps_its_ends_if_that_fails() {
    let model = |ask: &Ask| match ask.step {
        _ if ask.body["tools"].is_null() && ask.input.starts_with("good") => answer("摘要"),
        _ if ask.body["tools"].is_null() => Reply::error(500, "down"),
        1 => calls([("look", json!({ "id": "a", "reply": format!("{} {}", ask.input, "long ".repeat(1800)) }))]),
        _ => answer("done"),
    };
    let (mock, server) = start("agents.test.summarise_results = true\nmodels.main.context_tokens = 17000", model).await;
    let (id, task) = server.run("good").await;
    let asks = mock.asks();
    assert!(asks[1].input.chars().count() < 8600, "the summariser's input is bounded");
    assert_eq!([&asks[2].results[0]["status"], asks[2].last()], ["partial", "摘要"]);
    assert_eq!(
        [&task["usage"]["steps"], &task["usage"]["prompt_tokens"], &task["usage"]["cost_micros"]],
        [2, 300, 780]
    );
    assert_eq!(server.trace(&id).await["steps"][0]["tool_results"][0]["result"], "摘要");
    assert_eq!(server.get("/v1/usage").await.expect(200)["data"][0]["prompt_tokens"], 300);

    assert_eq!(server.run("bad").await.1["output"], "done");
    assert!(mock.asks().pop().unwrap().last().as_str().unwrap().starts_with("bad long"));
}
