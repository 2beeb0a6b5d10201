//! A script that stops for a person, and goes on in another process.

use super::*;

fn children_of(server: &Server) -> String {
    let threads = std::fs::read_dir(format!("/proc/{}/task", server.pid())).unwrap();
    threads.filter_map(|thread| std::fs::read_to_string(thread.ok()?.path().join("children")).ok()).collect()
}

#[tokio::test]
async fn it_holds_no_process_and_resumes_after_a_crash_with_the_same_clock_randomness_and_order() {
    let (mock, server) = serve("agents.test.tools = ['look', 'pay', 'refund', 'ask_user']").await;
    let code = "const order = [];
        await Promise.all([{ id: 'slow', hold: 'slow' }, { id: 'fast' }].map(it => tools.look(it).then(({ id }) => order.push(id))));
        const drawn = { order, random: Math.random(), times: [Date.now(), new Date().getTime(), performance.now(), Date()] };
        await tools.pay(drawn);
        await tools.refund({ amount: 1 });
        return { drawn, answer: await tools.ask_user({ question: 'More?' }), is_later: Date.now() > drawn.times[0] }";
    let id = server.submit(code).await;
    server.events(&id).await.until("tool.completed").await;
    mock.open("slow");
    let approval = actions(&server, &id, 1).await.remove(0);
    eventually("the script's process to end", async || children_of(&server).is_empty()).await;

    let server = server.kill().serve().await;
    server.approve(&id, &approval).await.expect(200);
    let question = actions(&server, &id, 1).await.remove(0);
    server.decide(&id, &question, json!({ "decision": "result", "result": "No." })).await.expect(200);
    let drawn = mock.runs("pay")[0].arguments.clone();
    assert_eq!(
        told(&server, &id).await["result"]["value"],
        json!({ "drawn": drawn, "answer": "No.", "is_later": true })
    );
    assert_eq!((&drawn["order"], mock.tools_run().len()), (&json!(["fast", "slow"]), 4));
    assert_ne!(value(&server, "Math.random()").await, value(&server, "Math.random()").await);
}

#[tokio::test]
async fn a_script_that_goes_another_way_sends_nothing() {
    let (mock, server) = serve("").await;
    let reply = hex::encode(r#"{"owed":5}"#);
    let code = format!(
        "const {{ owed }} = await tools.look({{ id: 'a', reply_hex: '{reply}' }}); await tools.refund({{ amount: owed }})"
    );
    let (id, task) = server.run(&code).await;
    let site = server.kill();
    site.execute(r#"UPDATE events SET body = replace(body, '"owed":5', '"owed":6')"#).await;
    let server = site.serve().await;
    server.approve(&id, &task["required_actions"][0]).await.expect(200);
    assert_eq!(told(&server, &id).await["error"]["code"], "script_diverged");
    assert_eq!(mock.tools_run(), ["look"]);
}

#[tokio::test]
async fn calls_that_wait_together_are_decided_in_one_request_or_not_at_all() {
    let (mock, server) = serve("").await;
    let (id, _) =
        server.run("await Promise.all(Array.from({ length: 200 }, (_, amount) => tools.refund({ amount })))").await;
    let (asked, path) = (actions(&server, &id, 200).await, format!("/v1/tasks/{id}/actions"));
    let key =
        |amount: usize| asked.iter().find(|it| it["arguments"]["amount"] == amount).unwrap()["id"].as_str().unwrap();
    let approving = |amounts: std::ops::Range<usize>| -> Value {
        amounts.map(|it| (key(it), json!({ "decision": "approve" }))).collect()
    };
    let decide = async |decisions: Value| server.post(&path, json!({ "decisions": decisions })).await;

    // One denial throws, and yet the others still wait.
    decide(json!({ key(0): { "decision": "deny" } })).await.expect(200);
    decide(approving(0..200)).await.assert_error(409, "action_closed", "already");
    decide(merged(approving(1..200), json!({ "other": { "decision": "approve" } }))).await.assert_error(
        404,
        "not_found",
        "other",
    );
    let edited = |amount| {
        merged(approving(1..200), json!({ key(1): { "decision": "approve", "arguments": { "amount": amount } } }))
    };
    decide(edited(json!("many"))).await.assert_error(400, "invalid_request", "arguments");
    decide(json!({})).await.assert_error(400, "invalid_request", "1 to 1000");
    actions(&server, &id, 199).await;
    assert!(mock.tools_run().is_empty());

    let decisions = json!({ "decisions": edited(json!(500)) });
    let (runner, approver) =
        (server.keyed("default", &["run"]).await, server.keyed("default", &["approve", "read"]).await);
    runner.post(&path, decisions.clone()).await.assert_error(403, "forbidden", "approve");
    server.keyed("acme", &["approve"]).await.post(&path, decisions.clone()).await.expect(404);
    approver.post(&path, decisions).await.expect(200);
    assert!(told(&approver, &id).await["error"]["message"].as_str().unwrap().contains("denied"));
    assert_eq!(sent(&mock, "refund", "amount"), Value::from_iter([500].into_iter().chain(2..200)));
}

#[tokio::test]
async fn the_actions_of_several_children_are_decided_together_through_their_parent() {
    let config = "tools.helper = { type = 'agent', agent = 'minion', description = 'Helps.' }
        agents.minion = { model = 'main', tools = ['refund'], code_mode = true }
        agents.test.tools = ['helper']";
    let (mock, server) = serve(config).await;
    let id = server
        .submit(
            "await Promise.all([1, 2].map(n => tools.helper({ input: `await tools.refund({ amount: ${n} })` }))); oops",
        )
        .await;
    let approval = |action: &Value| (action["id"].as_str().unwrap().to_owned(), json!({ "decision": "approve" }));
    let decisions: Value = actions(&server, &id, 2).await.iter().map(approval).collect();
    server.post(&format!("/v1/tasks/{id}/actions"), json!({ "decisions": decisions })).await.expect(200);
    assert_eq!(told(&server, &id).await["result"]["writes"].as_array().unwrap().len(), 2);
    assert_eq!(mock.runs("refund").len(), 2);
}
