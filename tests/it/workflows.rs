//! Workflows: fixed stages on the same journal, gate and workers as an agent.

use std::collections::HashSet;

use crate::harness::*;

async fn statuses(api: &Api, id: &str) -> Vec<String> {
    let stages = api.trace(id).await["stages"].as_array().unwrap().clone();
    stages.iter().map(|it| format!("{} {}", it["id"].as_str().unwrap(), it["status"].as_str().unwrap())).collect()
}

fn echo(ask: &Ask) -> Reply {
    answer(&format!("<{}>", ask.input))
}

#[tokio::test]
async fn tools_run_in_order_keep_json_types_and_spend_nothing() {
    let config = flow(&[
        "id = 'order', tool = 'look', arguments = { id = '{{ input.id }}', reply = '{{ input.order }}' }",
        "id = 'total', tool = 'calculator', arguments.expression = '{{ stages.order.result.price }} * {{ stages.order.result.tags | length }}'",
        "id = 'save', tool = 'put', arguments = { all = '{{ stages.order.result }}', n = '{{ stages.total.result | int }}', text = '{{ input.order.tags }} {{ input.order.gift }}', on = [2030-01-31] }",
    ]);
    let (mock, server) = start(&config, echo).await;
    let order =
        json!({ "price": 21, "tags": ["书", "{{ 7 * 7 }}"], "gift": true, "note": null, "long": "字".repeat(20_000) });
    let (id, task) = server.run_flow(json!({ "id": "{% raise %}", "order": order })).await;

    assert_eq!(
        task["output"],
        json!({ "all": order, "n": 42, "text": r#"["书","{{ 7 * 7 }}"] true"#, "on": ["2030-01-31"] })
    );
    assert_eq!(mock.runs("look")[0].arguments["id"], "{% raise %}");
    assert_eq!(
        [&task["workflow"], &task["usage"]["prompt_tokens"], &task["usage"]["cost_micros"]],
        [&json!("flow"), &json!(0), &json!(0)]
    );
    assert_eq!(mock.asks().len(), 0);
    let stage = ["stage.started", "stage.called", "tool.started", "tool.completed", "stage.completed"];
    let expected = [&["task.created", "task.started"][..], &stage, &stage, &stage, &["task.completed"]].concat();
    assert_eq!(kinds(&server.journal(&id).await), expected);
    assert_eq!(statuses(&server, &id).await, ["order completed", "total completed", "save completed"]);
    assert_eq!(
        server.get("/v1/workflows").await.expect(200)["data"][0]["stages"][2]["needs"],
        json!(["order", "total"])
    );
}

#[tokio::test]
async fn branches_run_side_by_side_and_a_skipped_stage_gives_null() {
    let config = flow(&[
        "id = 'left', model = 'main', instructions = 'Be brief.', input = 'left {{ input }}'",
        "id = 'right', needs = [], agent = 'test', input = 'right'",
        "id = 'never', needs = [], when = 'input == \"other\"', tool = 'pay'",
        "id = 'join', needs = ['left', 'right', 'never'], tool = 'put', arguments.all = ['{{ stages.left.result }}', '{{ stages.right.result }}', '{{ stages.never.result }}', '{{ stages.never.status }}']",
    ]);
    let (mock, server) = start(&config, |ask| echo(ask).held("both")).await;
    let id = server.submit_as(json!({ "workflow": "flow", "input": "你好" })).await;
    mock.arrived("both", 2).await;
    assert_eq!(server.task(&id).await["status"], "running");
    mock.open("both");
    let task = server.ended(&id).await;

    assert_eq!(task["output"]["all"], json!(["<left 你好>", "<right>", null, "skipped"]));
    assert_eq!((&task["usage"]["prompt_tokens"], mock.tools_run()), (&json!(200), vec!["put".to_owned()]));
    let plain = mock.asks().into_iter().find(|ask| ask.input.starts_with("left")).unwrap();
    assert_eq!((plain.instructions(), plain.has_no_tools()), ("Be brief.", true));
}

#[tokio::test]
async fn a_fan_out_keeps_to_its_bound_and_to_the_order_of_its_items() {
    let config =
        flow(&["id = 'each', for_each = 'input', concurrency = 3, agent = 'test', input = '{{ index }}:{{ item }}'"]);
    let (mock, server) = start(&config, |ask| echo(ask).held(if ask.input == "0:a" { "first" } else { "rest" })).await;
    let id = server.submit_as(json!({ "workflow": "flow", "input": ["a", "b", "c", "d", "e"] })).await;
    mock.arrived("rest", 2).await;
    mock.open("rest");
    mock.arrived("rest", 4).await;
    mock.open("first");
    assert_eq!(server.ended(&id).await["output"], json!(["<0:a>", "<1:b>", "<2:c>", "<3:d>", "<4:e>"]));
    let change = |frame: &Frame| i32::from(frame.kind == "tool.started") - i32::from(frame.kind == "child.ended");
    let journal = server.journal(&id).await;
    let running = journal.iter().scan(0, |running, frame| Some(std::mem::replace(running, *running + change(frame))));
    assert_eq!(running.max(), Some(3));

    assert_eq!(server.run_flow(json!([])).await.1["output"], json!([]));
    for (input, cause) in [(json!({ "a": 1 }), "must be a list"), (json!(vec![0; 1001]), "may have 1000")] {
        let error = server.run_flow(input).await.1["error"]["message"].to_string();
        assert!(error.contains("`each`") && error.contains(cause), "{error}");
    }
}

#[tokio::test]
async fn one_worker_is_enough_for_ten_agents_that_each_have_a_sub_agent() {
    let config =
        flow(&["id = 'each', for_each = 'range(10)', concurrency = 10, agent = 'lead', input = 'job {{ item }}'"])
            + "server.workers = 1
           agents.lead = { model = 'main', tools = ['helper'] }
           tools.helper = { type = 'agent', agent = 'test', description = 'Helps.' }";
    let (_mock, server) = start(&config, |ask| match (ask.input.strip_prefix("job "), ask.step) {
        (Some(job), 1) => calls([("helper", json!({ "input": job }))]),
        (Some(_), _) => answer(ask.last().as_str().unwrap()),
        (None, _) => echo(ask),
    })
    .await;
    let (_, task) = server.run_flow(json!({})).await;
    assert_eq!(task["output"], json!(Vec::from_iter((0..10).map(|job| format!("<{job}>")))));
    assert_eq!((&task["usage"]["prompt_tokens"], &task["usage"]["cost_micros"]), (&json!(3000), &json!(30 * 260)));
    assert_eq!(server.get("/v1/usage?group_by=").await.expect(200)["data"][0]["prompt_tokens"], 3000);
}

#[tokio::test]
async fn a_stage_may_retry_and_may_tolerate_failure() {
    let config = flow(&[
        "id = 'shaky', model = 'main', input = 'go', retries = 2",
        "id = 'some', for_each = '[200, 404, 200]', tool = 'look', arguments = { id = 'a', status = '{{ item }}', reply = 1 }, tolerate_failure = true",
        "id = 'fatal', when = '{{ input.fail }}', tool = 'put', arguments.x = '{{ input.missing }}', retries = 5",
    ]) + "workflows.flow.output = { said = '{{ stages.shaky.result }}', got = '{{ stages.some.result }}', why = '{{ stages.some.error.code }}' }";
    let (mock, server) = start(&config, |ask| if ask.serial == 0 { Reply::error(400, "no") } else { echo(ask) }).await;
    let (id, task) = server.run_flow(json!({})).await;
    assert_eq!(task["output"], json!({ "said": "<go>", "got": [1, null, 1], "why": "http_not_found" }));
    assert_eq!(statuses(&server, &id).await, ["shaky completed", "some failed", "fatal skipped"]);
    assert_eq!(mock.asks().len(), 2);

    let (id, task) = server.run_flow(json!({ "fail": true })).await;
    assert_eq!([&task["status"], &task["stop_reason"]], ["failed", "stage_failed"]);
    let error = task["error"]["message"].as_str().unwrap();
    assert!(error.contains("`fatal`") && error.contains("input.missing"), "{error}");
    assert_eq!(server.trace(&id).await["stages"][2]["calls"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn a_retry_never_repeats_a_write_that_may_have_happened() {
    let config = flow(&[
        "id = 'direct', tool = 'pay', arguments.status = 500, retries = 3, tolerate_failure = true",
        "id = 'by_agent', agent = 'test', input = 'write and fail', retries = 3",
    ]);
    let (mock, server) = start(&config, steps([calls([("put", json!({}))]), Reply::error(400, "no")])).await;
    let (id, task) = server.run_flow(json!({})).await;
    assert_eq!(task["required_actions"][0]["type"], "in_doubt");
    server.decide(&id, &task["required_actions"][0], json!({ "decision": "deny" })).await.expect(200);
    let task = server.ended(&id).await;
    assert_eq!((task["unknown_calls"].as_array().unwrap().len(), &task["status"]), (1, &json!("failed")));
    assert_eq!(mock.tools_run(), ["pay", "put"]);
}

#[tokio::test]
async fn a_stage_passes_the_gate_and_one_that_asks_holds_up_no_other_branch() {
    let config = flow(&[
        "id = 'refund', tool = 'refund', arguments.amount = '{{ input.amount }}', retries = 1",
        "id = 'note', needs = [], tool = 'pay'",
    ]) + "tools.refund.deny = [{ argument = 'amount', above = 100 }]\nworkflows.flow.output = '{{ stages.refund.result }}'";
    let (mock, server) = start(&config, echo).await;
    let (id, task) = server.run_flow(json!({ "amount": 5 })).await;
    assert_eq!((&task["status"], mock.tools_run()), (&json!("waiting"), vec!["pay".to_owned()]));
    let edit = json!({ "decision": "approve", "arguments": { "amount": 4 } });
    server.decide(&id, &task["required_actions"][0], edit).await.expect(200);
    assert_eq!(server.ended(&id).await["output"], json!({ "amount": 4 }));

    for (amount, code) in [(json!(500), "denied_by_rule"), (json!("lots"), "invalid_arguments")] {
        let (id, _) = server.run_flow(json!({ "amount": amount })).await;
        assert_eq!(server.trace(&id).await["stages"][0]["error"]["code"], code);
        assert_eq!(statuses(&server, &id).await, ["refund failed", "note stopped"]);
    }
    let (id, _) = server.run_flow(json!({ "amount": 5 })).await;
    server.post(&format!("/v1/tasks/{id}/messages"), json!({ "input": "hi" })).await.assert_error(
        409,
        "task_is_workflow",
        "its children",
    );
    server.cancel(&id).await;
    assert_eq!((server.ended(&id).await["status"].clone(), mock.runs("refund").len()), (json!("cancelled"), 1));
}

#[tokio::test]
async fn kill_9_in_each_kind_of_stage_repeats_no_finished_stage_and_no_write() {
    let config = flow(&[
        "id = 'a', tool = 'pay', arguments.n = 1",
        "id = 'b', tool = 'look', arguments = { id = 'b', hold = 'b' }",
        "id = 'c', tool = 'pay', arguments.n = 2",
        "id = 'd', agent = 'test', input = 'd'",
        "id = 'e', tool = 'pay', arguments = { n = 3, hold = 'e' }",
        "id = 'f', model = 'main', input = 'f {{ stages.d.result }} {{ stages.e.result }}'",
    ]);
    let (mock, mut server) = start(&config, |ask| echo(ask).held(&ask.input[..1])).await;
    let id = server.submit_as(json!({ "workflow": "flow" })).await;
    for gate in ["b", "d", "e", "f"] {
        mock.arrived(gate, 1).await;
        let site = server.kill();
        mock.open(gate);
        server = site.serve().await;
        if gate == "e" {
            let action = server.action(&id).await;
            server.decide(&id, &action, json!({ "decision": "result", "result": "paid" })).await.expect(200);
        }
    }
    assert_eq!(server.ended(&id).await["output"], "<f <d> paid>");
    assert_eq!(mock.tools_run(), ["pay", "look", "look", "pay", "pay"]);
    assert_eq!(HashSet::<_>::from_iter(mock.runs("look").into_iter().map(|run| run.key)).len(), 1);
    let journal = server.journal(&id).await;
    assert_eq!(kinds(&journal).into_iter().filter(|kind| *kind == "stage.called").count(), 6);
}

#[tokio::test]
async fn a_mistake_is_refused_at_load_and_names_its_stage() {
    let mock = Mock::start(echo).await;
    let site = Site::new(&mock, "").await;
    for (second, cause) in [
        ("tool = 'put', needs = ['c']", "cycle"),
        ("tool = 'put', needs = ['b']", "cycle"),
        ("tool = 'put', needs = ['z']", "`z`"),
        ("tool = 'put', arguments.x = '{{ stages.z.result }}'", "no such stage"),
        ("tool = 'put', arguments.x = ['a {{ stages.c.result }}']", "does not come before"),
        ("tool = 'put', when = 'stages.a.output'", "result, status, error"),
        ("tool = 'put', arguments.x = '{{ item }}'", "for_each"),
        ("tool = 'put', for_each = '{{ inptu.list }}'", "inptu"),
        ("tool = 'put', arguments.x = '{{ input. }}'", "syntax"),
        ("tool = 'nope'", "no tool `nope`"),
        ("agent = 'nope', input = 'x'", "no agent `nope`"),
        ("model = 'nope', input = 'x'", "no model `nope`"),
        ("model = 'main'", "`input` is missing"),
        ("model = 'main', tool = 'put'", "one of"),
    ] {
        site.configure(&flow(&["id = 'a', tool = 'put'", &format!("id = 'b', {second}"), "id = 'c', tool = 'put'"]));
        let checked = site.run(&["check"]).await;
        checked.assert_failed("invalid_config", "workflows.flow: stage `b`");
        checked.assert_failed("invalid_config", cause);
    }
}

#[tokio::test]
async fn a_request_that_does_not_fit_is_refused_by_field() {
    let config = flow(&["id = 'a', tool = 'put'"])
        + "workflows.flow.parameters = { type = 'object', required = ['id'], properties.id.type = 'string' }";
    let (_mock, server) = start(&config, echo).await;
    for (request, status, code, cause) in [
        (json!({ "workflow": "flow", "input": { "id": 1 } }), 400, "invalid_request", "input: /id"),
        (json!({ "workflow": "flow", "agent": "test" }), 400, "invalid_request", "either"),
        (json!({ "workflow": "flow", "input": { "id": "" }, "thread_id": "t" }), 400, "invalid_request", "thread_id"),
        (json!({ "agent": "flow", "input": "x" }), 400, "invalid_request", "goes under `workflow`"),
        (json!({ "workflow": "other" }), 404, "unknown_workflow", "flow"),
    ] {
        server.post("/v1/tasks", request).await.assert_error(status, code, cause);
    }
    server.run_flow(json!({ "id": "a" })).await;
    assert_eq!(server.post("/v1/backtests", json!({ "against": "test" })).await.expect(200)["skipped"], 1);
    let clash = json!({ "name": "flow", "model": "main" });
    server.post("/v1/agents", clash).await.assert_error(409, "agent_in_config", "workflow");
    let stranger = server.keyed("acme", &[]).await;
    stranger.post("/v1/tasks", json!({ "workflow": "flow" })).await.assert_error(404, "unknown_workflow", "are: ");
}

#[tokio::test]
async fn the_command_line_runs_a_workflow_with_its_children_and_timers_and_no_server() {
    let mock = Mock::start(|ask| if ask.serial == 0 { Reply::error(400, "no") } else { echo(ask) }).await;
    let site = Site::new(&mock, &flow(&["id = 'ask', agent = 'test', input = '{{ input.q }}', retries = 1"])).await;
    let ran = site.run(&["run", "--workflow", "flow", r#"{"q": "天气"}"#]).await;
    assert_eq!((ran.code, &*ran.stdout), (Some(0), "<天气>\n"), "{ran:?}");
    let id = ran.stderr.split([' ', ',']).nth(1).unwrap();
    assert!(site.run(&["trace", id]).await.stdout.contains("Stage ask: completed"));
    assert_eq!(site.run(&["fork", id, "--after-step", "0"]).await.stdout, "<天气>\n");

    site.configure(&flow(&["id = 'ask', agent = 'test', input = 'other {{ input.q }}'"]));
    let replayed = site.run(&["replay", id, "--agent", "flow", "--json"]).await.json();
    assert!(replayed["divergence"]["replayed"].as_str().unwrap().contains("other 天气"), "{replayed}");
}

#[tokio::test]
async fn a_missing_value_skips_in_a_condition_and_fails_wherever_it_stands_in_a_call() {
    let config = flow(&[
        "id = 'a', tool = 'pay', when = 'input.options.pay'",
        "id = 'b', tool = 'pay', arguments.to = '{{ [{\"name\": input.name}] }}', tolerate_failure = true",
        "id = 'c', tool = 'put', arguments = { n = '{{- input | length -}}', all = '{{ input }}' }",
    ]);
    let (mock, server) = start(&config, echo).await;
    let (id, task) = server.run_flow(json!([["text", "b"]])).await;
    assert_eq!(statuses(&server, &id).await, ["a skipped", "b failed", "c completed"]);
    assert_eq!((&task["output"], mock.tools_run().len()), (&json!({ "n": 1, "all": [["text", "b"]] }), 1));
}

#[tokio::test]
async fn a_cancel_reaches_a_child_while_its_workflow_is_in_a_write_and_a_token_shows_no_childs_answer() {
    let config = flow(&[
        "id = 'first', agent = 'test', input = 'secret'",
        "id = 'child', agent = 'test', input = 'slow'",
        "id = 'write', needs = ['first'], tool = 'pay', arguments.hold = 'write'",
    ]);
    let (mock, server) =
        start(&config, |ask| if ask.input == "slow" { echo(ask).held("never") } else { echo(ask) }).await;
    let id = server.submit_as(json!({ "workflow": "flow" })).await;
    mock.arrived("write", 1).await;
    server.cancel(&id).await;
    let child = server.get(&format!("/v1/tasks?parent_id={id}")).await.expect(200)["data"][0].clone();
    assert_eq!(server.ended(child["id"].as_str().unwrap()).await["status"], "cancelled");
    mock.open("write");

    let token = server.post(&format!("/v1/tasks/{id}/tokens"), json!({})).await.expect(201);
    let shown = server.get(token["url"].as_str().unwrap()).await.expect(200).to_string();
    assert!(shown.contains("child.ended") && shown.contains("task.cancelled") && !shown.contains("secret"), "{shown}");
}

#[tokio::test]
async fn a_redacted_export_masks_the_input_and_still_replays() {
    let config = flow(&["id = 'a', for_each = 'input.people', agent = 'test', input = 'greet {{ item.name }}'"]);
    let (_mock, server) = start(&config, echo).await;
    let (id, _) = server.run_flow(json!({ "people": [{ "name": "ann@example.com", "id": 13800138000u64 }] })).await;
    let export = server.get(&format!("/v1/tasks/{id}/export?redact=email&redact=number")).await.expect(200).to_string();
    assert!(!export.contains("ann@") && !export.contains("13800138000"), "{export}");
    server.site.write("export.json", &export);
    assert_eq!(server.site.run(&["replay", "export.json"]).await.code, Some(0));
    let findings = server.trace(&id).await["diagnosis"].clone();
    assert!(!findings.to_string().contains("no_tool_used"), "{findings}");
}

#[tokio::test]
async fn too_many_items_fail_the_task_even_where_failure_is_tolerated() {
    let config =
        flow(&["id = 'all', for_each = '{{ input.ids }}', tool = 'look', arguments.id = 'a', tolerate_failure = true"]);
    let (mock, server) = start(&config, echo).await;
    let (_, task) = server.run_flow(json!({ "ids": vec![1; 1001] })).await;
    assert_eq!([&task["status"], &task["stop_reason"]], ["failed", "stage_failed"]);
    assert!(
        task["error"]["message"].as_str().unwrap().contains("1001 items") && mock.runs("look").is_empty(),
        "{task}"
    );
}
