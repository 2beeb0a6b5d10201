//! What a script can do, and what the model is shown of it.

use super::*;

#[tokio::test]
async fn the_model_sees_declarations_and_only_what_the_script_returns() {
    let (mock, server) = serve("").await;
    let code =
        "const pages = await Promise.all([1, 2].map(n => tools.look({ id: 'a', reply: 'x'.repeat(20000 * n) })));
        console.log('read'); await tools.pay({ to: 'ann' }); return pages.map(page => page.length)";
    let envelope = run(&server, code).await;
    assert_eq!(envelope["result"], json!({ "value": [20000, 40000], "printed": "read\n" }));
    assert_eq!(
        (&envelope["untrusted"], mock.tools_run()),
        (&json!(true), ["look", "look", "pay"].map(String::from).into())
    );

    let [first, second] = &mock.asks()[..] else { panic!() };
    let description = first.body["tools"][0]["function"]["description"].as_str().unwrap();
    assert_eq!(first.tools(), ["run_code"]);
    assert!(
        description.contains("/** Reads something. */\nlook(args: { id: string }): Promise<any>;"),
        "{description}"
    );
    assert!(second.results.len() == 1 && !second.sent.to_string().contains("xxx"));
}

#[tokio::test]
async fn reads_run_side_by_side_and_a_call_that_is_not_awaited_still_runs() {
    let (mock, server) = serve("").await;
    let id = server
        .submit("await Promise.all(['a', 'b'].map(id => tools.look({ id, hold: 'both' }))); tools.pay({}); 1")
        .await;
    mock.arrived("both", 2).await;
    mock.open("both");
    assert_eq!((&told(&server, &id).await["result"]["value"], mock.runs("pay").len()), (&json!(1), 1));
}

#[tokio::test]
async fn a_failed_call_throws_and_an_uncaught_one_tells_its_line_and_the_writes() {
    let (mock, server) = serve("").await;
    let caught = "const calls = [tools.look({ id: 'a', status: 404 }), tools.look({}), tools.nope(), tools.run_code({ code: '1' })];
        return (await Promise.allSettled(calls)).map(it => it.reason.code)";
    assert_eq!(
        value(&server, caught).await,
        json!(["http_not_found", "invalid_arguments", "unknown_tool", "unknown_tool"])
    );

    let envelope = run(
        &server,
        "await tools.pay({ n: 1 });\nconsole.log('one');\nawait tools.pay({ status: 400 });\nawait tools.pay({ n: 3 })",
    )
    .await;
    let writes = json!([{ "tool": "pay", "arguments": { "n": 1 }, "status": "ok" }]);
    assert_eq!(
        (&envelope["status"], &envelope["result"]),
        (&json!("partial"), &json!({ "writes": writes, "printed": "one\n" }))
    );
    let message = envelope["error"]["message"].as_str().unwrap();
    assert!(message.starts_with("ToolError on line 3: pay failed with http_rejected"), "{message}");

    for code in [
        "tools.pay({ n: 4 }); throw new Error('no')",
        "await tools.pay({ n: 1 / 0 })",
        "await new Promise(() => {})",
        "}",
    ] {
        let envelope = run(&server, code).await;
        assert_eq!([&envelope["status"], &envelope["error"]["code"]], ["error", "code_failed"], "{code}");
    }
    assert_eq!(mock.runs("pay").len(), 2);
}

#[tokio::test]
async fn a_long_id_keeps_its_digits() {
    let (mock, server) = serve("tools.refund.approval = 'never'").await;
    let reply = hex::encode(r#"{"id": 9007199254740993}"#);
    value(&server, &format!("const {{ id }} = await tools.look({{ id: 'a', reply_hex: '{reply}' }}); await tools.refund({{ amount: id }})")).await;
    assert_eq!(sent(&mock, "refund", "amount"), json!([9007199254740993_u64]));
}

#[tokio::test]
async fn it_reaches_found_tools_knowledge_and_sub_agents() {
    let config = "embeddings.keywords_only = true
        tools.helper = { type = 'agent', agent = 'minion', description = 'Helps.' }
        agents.minion = { model = 'main', tools = ['calculator'], code_mode = true }
        agents.test.tools = ['look', 'helper']
        agents.test.pinned_tools = ['helper']
        agents.test.knowledge = ['shop']";
    let (mock, server) = serve(config).await;
    server.put("/v1/knowledge/shop", json!({})).await.expect(200);
    server
        .post("/v1/knowledge/shop/documents", json!({ "name": "a", "text": "Returns take 14 days." }))
        .await
        .expect(202);
    eventually("the base to be indexed", async || server.get("/v1/knowledge/shop").await.body["indexing"] == false)
        .await;
    let code = "const early = await tools.look({ id: 'a' }).catch(error => error.code);
        await tools.find_tools({ query: 'reads something' });
        const { passages } = await tools.search_knowledge({ query: 'returns' });
        return [early, (await tools.look({ id: 'b' })).id, passages[0].text, await Promise.all(['1', '2'].map(input => tools.helper({ input })))]";
    assert_eq!(value(&server, code).await, json!(["unknown_tool", "b", "Returns take 14 days.", ["done", "done"]]));
    let asks = mock.asks();
    let declares_look = |ask: &Ask| ask.body["tools"][0].to_string().contains("look(args");
    assert_eq!([asks.first().unwrap(), asks.last().unwrap()].map(declares_look), [false, true]);
    assert_eq!(asks.last().unwrap().tools(), ["run_code", "search_knowledge", "read_knowledge", "find_tools"]);
}

#[tokio::test]
async fn a_workflow_runs_a_script_with_no_model_and_only_its_own_tools() {
    let script =
        "await tools.refund({ amount: input.n }); return [input.n, await tools.look({ id: 1 }).catch(it => it.code)]";
    let config = flow(&[
        "id = 'list', tool = 'look', arguments = { id = 'a', reply = [3, 4] }",
        &format!(
            "id = 'pay', for_each = 'stages.list.result', tools = ['refund'], input.n = '{{{{ item }}}}', script = '{script}'"
        ),
    ]);
    let (mock, server) = serve(&config).await;
    let (id, _) = server.run_flow(json!({})).await;
    for action in actions(&server, &id, 2).await.iter().rev() {
        server.approve(&id, action).await.expect(200);
    }
    assert_eq!(server.ended(&id).await["output"], json!([[3, "unknown_tool"], [4, "unknown_tool"]]));
    let made = &server.trace(&id).await["stages"][1]["calls"][1]["script_calls"][0];
    assert_eq!((&made["arguments"], &made["result"]["status"]), (&json!({ "amount": 4 }), &json!("ok")));
    assert_eq!((mock.asks().len(), mock.runs("refund").len()), (0, 2));
}
