//! A script's calls in events, traces, replays, forks and suites.

use super::*;

const CODE: &str =
    "const { id } = await tools.look({ id: 'ann@shop.example' }); await tools.pay({ to: id, amount: 9 }); return id";

#[tokio::test]
async fn they_stand_under_their_script_and_a_backtest_judges_them() {
    let (mock, server) = serve("").await;
    let (id, _) = server.run(CODE).await;
    let (script, journal) = (format!("{id}-1-1"), server.journal(&id).await);
    let call = ["script.advanced", "tool.started", "tool.completed"];
    assert_eq!(
        kinds(&journal)[4..13],
        [&["tool.started"], &call[..], &call, &["script.advanced", "tool.completed"]].concat()
    );
    assert!([6, 7, 9, 10].iter().all(|&at| journal[at].data["parent_call_id"] == script));
    assert_eq!(mock.runs("pay")[0].key, format!("{script}-s2"));

    let made = &server.trace(&id).await["steps"][0]["script_calls"][1];
    assert_eq!([&made["parent_call_id"], &made["name"], &made["result"]["status"]], [&script, "pay", "ok"]);
    assert!(server.site.run(&["trace", &id]).await.stdout.contains("\n    → pay"));
    assert_eq!(server.get("/v1/stats").await.expect(200)["data"][0]["tool_calls"], 3);

    let redacted = server.get(&format!("/v1/tasks/{id}/export?redact=email")).await.expect(200).to_string();
    server.site.write("task.json", &redacted);
    assert!(!redacted.contains("ann@"));
    assert_eq!(server.site.run(&["replay", "task.json"]).await.stdout, "identical\n");
    server
        .site
        .configure("agents.test.code_mode = true\ntools.pay.approve_when = [{ argument = 'amount', above = 5 }]");
    let replayed = server.site.run(&["replay", &id, "--agent", "test", "--json"]).await.json();
    assert!(replayed["divergence"]["replayed"].as_str().unwrap().starts_with("waits on pay"), "{replayed}");
}

#[tokio::test]
async fn a_fork_repeats_none_and_a_dry_run_sends_no_write() {
    let (mock, server) = serve("").await;
    let (id, _) = server.run(CODE).await;
    let fork = async |after_step: u32| {
        let fork = server.post(&format!("/v1/tasks/{id}/fork"), json!({ "after_step": after_step })).await.expect(202);
        fork["id"].as_str().unwrap().to_owned()
    };
    assert_eq!(told(&server, &fork(1).await).await["result"]["value"], "ann@shop.example");
    assert_eq!(server.action(&fork(0).await).await["tool"], "pay");

    let results =
        json!([{ "tool": "look", "result": { "id": "bob" } }, { "tool": "pay", "arguments": { "to": "bob" } }]);
    let (dry, _) = server.run_with(json!({ "input": CODE, "recorded": { "results": results } })).await;
    assert_eq!(told(&server, &dry).await["result"]["value"], "bob");
    assert_eq!(mock.tools_run(), ["look", "pay", "look"]);
}

#[tokio::test]
async fn a_suite_can_forbid_a_call_that_a_script_makes() {
    let (_mock, server) = serve("").await;
    let suite =
        format!("agent = 'test'\n[[cases]]\nname = 'a'\ngoal = {CODE:?}\npath.calls = ['look']\npath.forbid = ['pay']");
    server.site.write("suite.toml", &suite);
    let scored = server.site.run(&["eval", "suite.toml"]).await;
    assert!(scored.code == Some(1) && scored.stdout.contains("pay"), "{scored:?}");
}
