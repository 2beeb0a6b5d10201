//! Agents as tools: children with their own context, on their parent's budget.

use crate::harness::*;

/// `lead` may ask `test`, `lead` or `pay`.
const TEAM: &str = "agents.lead = { model = 'main', tools = ['helper', 'lead', 'pay'] }
tools.helper = { type = 'agent', agent = 'test', description = 'Helps.' }
tools.lead = { type = 'agent', description = 'Leads.' }\n";

fn ask_for(tool: &'static str, input: &str) -> (&'static str, Value) {
    (tool, json!({ "input": input }))
}

fn lead(input: &str) -> Value {
    json!({ "agent": "lead", "input": input, "user": "ann" })
}

/// "go" asks a lead, which asks a helper, which calls `tool`. Each passes the last result up.
fn chain(tool: &'static str, arguments: Value) -> impl Fn(&Ask) -> Reply {
    move |ask| match (ask.input.as_str(), ask.step) {
        ("go", 1) => calls([ask_for("lead", "middle")]),
        ("middle", 1) => calls([ask_for("helper", "leaf")]),
        ("leaf", 1) => calls([(tool, arguments.clone())]),
        _ => answer(&ask.last().to_string().replace(['"', '\\'], "")),
    }
}

#[tokio::test]
async fn children_run_in_parallel_see_only_their_brief_and_roll_their_usage_up() {
    let (mock, server) = start(TEAM, |ask| match (ask.input.as_str(), ask.step) {
        ("secret plan", 1) => calls([ask_for("helper", "甲"), ask_for("helper", "乙"), ("pay", json!({}))]),
        ("secret plan", _) => answer(&format!("{} {}", ask.results[0]["result"], ask.results[1]["result"])),
        (input, _) => answer(input).held("both"),
    })
    .await;
    let id = server.submit_as(lead("secret plan")).await;
    mock.arrived("both", 2).await;
    assert_eq!(server.listed("status=running").await, ["secret plan"]);
    assert_eq!((server.listed("status=waiting").await.len(), mock.tools_run().len()), (0, 0));
    mock.open("both");
    let task = server.ended(&id).await;

    assert_eq!((&task["output"], mock.tools_run().len()), (&json!(r#""甲" "乙""#), 1));
    assert_eq!((&task["usage"]["steps"], &task["usage"]["prompt_tokens"]), (&json!(2), &json!(400)));
    let childs_request = mock.asks()[1].body.to_string();
    assert!(!childs_request.contains("secret plan") && !childs_request.contains("helper"));
    let (children, trace) = (server.children(&id).await, server.trace(&id).await);
    assert_eq!([&children[1]["input"], &children[1]["user"], &children[1]["parent_id"]], ["甲", "ann", &id]);
    assert_eq!(trace["steps"][0]["tool_results"][0]["child_id"], children[1]["id"]);
    server.delete(&format!("/v1/tasks/{id}")).await.expect(204);
    assert_eq!(server.site.sql("SELECT id FROM tasks").await, [""; 0]);
}

#[tokio::test]
async fn a_grandchilds_approval_shows_on_every_ancestor_and_once_in_the_inbox() {
    let (mock, server) = start(TEAM, chain("refund", json!({ "amount": 5 }))).await;
    let (id, task) = server.run_with(lead("go")).await;
    let action = &task["required_actions"][0];
    assert_eq!([&task["status"], &action["tool"]], ["waiting", "refund"]);
    let server = server.kill().serve().await;
    let inbox = server.get("/v1/actions").await.expect(200)["data"].clone();
    assert_eq!((inbox.as_array().unwrap().len(), &inbox[0]["task_id"]), (1, &action["child_id"]));
    assert_eq!(server.children(&id).await[0]["required_actions"][0], *action);

    let bad = json!({ "decision": "approve", "arguments": { "amount": "x" } });
    server.decide(&id, action, bad).await.assert_error(400, "invalid_request", "amount");
    let decided = server.approve(&id, action).await.expect(200);
    assert_eq!(decided["required_actions"], json!([]));
    let late = server.decide(action["child_id"].as_str().unwrap(), action, json!({ "decision": "deny" })).await;
    late.assert_error(409, "action_closed", "already");
    assert_eq!((server.ended(&id).await["output"].clone(), mock.runs("refund").len()), (json!("{amount:5}"), 1));
    assert!(kinds(&server.journal(&id).await).contains(&"action.resolved"));
}

#[tokio::test]
async fn a_cancel_reaches_every_descendant_and_waits_for_a_write_under_way() {
    let (mock, server) = start(TEAM, chain("pay", json!({ "hold": "write" }))).await;
    let id = server.submit_as(lead("go")).await;
    mock.arrived("write", 1).await;
    server.cancel(&id).await;
    let middle = server.children(&id).await[0]["id"].as_str().unwrap().to_owned();
    server.events(&middle).await.until("child.cancel_requested").await;
    assert_eq!(server.task(&id).await["stop_reason"], Value::Null);
    mock.open("write");

    let task = server.ended(&id).await;
    assert_eq!((&task["status"], &task["usage"]["prompt_tokens"]), (&json!("cancelled"), &json!(300)));
    let leaf = &server.children(&middle).await[0];
    assert_eq!((&leaf["status"], mock.asks().len()), (&json!("cancelled"), 3));
    assert_eq!(server.outcomes(leaf["id"].as_str().unwrap(), 1).await, ["ok"]);
}

#[tokio::test]
async fn a_cancel_closes_a_childs_approval_and_a_cancelled_child_is_an_error_to_its_parent() {
    let (mock, server) = start(TEAM, chain("refund", json!({ "amount": 5 }))).await;
    let (id, _) = server.run_with(lead("go")).await;
    server.cancel(&id).await;
    assert_eq!(server.ended(&id).await["status"], "cancelled");
    assert_eq!(server.get("/v1/actions").await.expect(200)["data"], json!([]));

    let (id, _) = server.run_with(lead("go")).await;
    server.cancel(server.children(&id).await[0]["id"].as_str().unwrap()).await;
    assert_eq!(server.ended(&id).await["status"], "completed");
    assert_eq!((server.outcomes(&id, 1).await, mock.tools_run().len()), (vec!["error cancelled".to_owned()], 0));
}

#[tokio::test]
async fn children_share_what_is_left_of_the_budget() {
    let (_mock, server) = start(&format!("{TEAM}agents.test.max_steps = 100"), |ask| match ask.input.as_str() {
        "go" => calls([ask_for("helper", "a"), ask_for("helper", "b")]),
        _ => calls([("calculator", json!({ "expression": "1 + 1".repeat(ask.step * ask.step) }))]),
    })
    .await;
    let (id, task) = server.run_with(json!({ "agent": "lead", "budget": { "tokens": 550 } })).await;
    assert_eq!((&task["stop_reason"], &task["usage"]["prompt_tokens"]), (&json!("budget"), &json!(500)));
    for child in <[Value; 2]>::try_from(server.children(&id).await).unwrap() {
        assert!(child["error"]["message"].as_str().unwrap().contains("220 tokens"), "{child}");
    }
}

#[tokio::test]
async fn an_agent_that_calls_itself_meets_the_depth_limit() {
    let (mock, server) = start(&format!("{TEAM}server.max_depth = 2"), |ask| match ask.step {
        1 => calls([ask_for("lead", "again")]),
        _ => answer(ask.results[0]["error"]["code"].as_str().or(ask.last().as_str()).unwrap()),
    })
    .await;
    assert_eq!((server.run_with(lead("go")).await.1["output"].clone(), mock.asks().len()), (json!("too_deep"), 6));
}

#[tokio::test]
async fn taint_goes_down_to_a_child_and_up_to_a_parent() {
    let config = format!("{TEAM}tools.pay.approval = 'if_tainted'");
    let (_mock, server) = start(&config, |ask| match (ask.input.as_str(), ask.step) {
        ("read", 1) => calls([("look", json!({ "id": "a" }))]),
        ("pay", 1) | ("then read" | "then rest", 2) => calls([("pay", json!({}))]),
        (input, 1) if input.contains(' ') => calls([ask_for("helper", input.split(' ').nth(1).unwrap())]),
        _ => answer("done"),
    })
    .await;
    for (input, untrusted, status) in [
        ("then rest", false, "completed"),
        ("then read", false, "waiting"),
        ("just pay", false, "completed"),
        ("just pay", true, "waiting"),
    ] {
        let (_, task) = server.run_with(json!({ "agent": "lead", "input": input, "untrusted": untrusted })).await;
        assert_eq!(task["status"], status, "{input}");
    }
}

#[tokio::test]
async fn a_forks_children_ask_before_they_write_and_a_dry_run_has_none() {
    let (mock, server) = start(TEAM, chain("pay", json!({}))).await;
    let (id, _) = server.run_with(lead("go")).await;
    let fork = server.post(&format!("/v1/tasks/{id}/fork"), json!({ "after_step": 0 })).await.expect(202);
    let action =
        server.events(fork["id"].as_str().unwrap()).await.until("action.required").await.data["action"].clone();
    assert!(action["reason"].as_str().unwrap().contains("fork"));
    let fork = server.post(&format!("/v1/tasks/{id}/fork"), json!({ "after_step": 1 })).await.expect(202);
    assert_eq!(server.ended(fork["id"].as_str().unwrap()).await["status"], "completed");

    let (id, _) = server.run_with(json!({ "agent": "lead", "recorded": {} })).await;
    assert_eq!(server.outcomes(&id, 1).await, ["error not_recorded"]);
    assert_eq!(mock.tools_run(), ["pay"]);
}

#[tokio::test]
async fn an_agent_brings_its_sub_agents_along_also_after_a_restart() {
    let config = TEAM.replace("lead = { model", "lead = { tenants = ['acme'], model");
    let (mock, server) = start(&config, chain("refund", json!({ "amount": 5 }))).await;
    let key = server.site.key("acme", &["admin"]).await;
    let acme = |server: &Server| server.with_key(&key);
    let (id, task) = acme(&server).run_with(lead("go")).await;
    let server = server.kill().serve().await;
    acme(&server).approve(&id, &task["required_actions"][0]).await.expect(200);
    acme(&server).ended(&id).await;
    assert_eq!(mock.tools_run(), ["refund"]);
    acme(&server).post("/v1/tasks", json!({ "agent": "test", "input": "x" })).await.assert_error(
        404,
        "unknown_agent",
        "`test`",
    );
}

#[tokio::test]
async fn a_link_that_a_misled_agent_hands_up_or_down_is_not_fetched_unasked() {
    const LINK: &str = "http://127.0.0.1:1/?secret";
    let config = "agents.lead = { model = 'main', tools = ['helper', 'fetch_url'] }
                  agents.test.tools = ['look', 'fetch_url']
                  tools.helper = { type = 'agent', agent = 'test', description = 'Helps.' }";
    let (_mock, server) = start(config, |ask| match (ask.input.as_str(), ask.step) {
        ("down", 1) => calls([ask_for("helper", LINK)]),
        ("up", 1) => calls([ask_for("helper", "read")]),
        ("read", 1) => calls([("look", json!({ "id": "a" }))]),
        (LINK, 1) | ("up", 2) => calls([("fetch_url", json!({ "url": LINK }))]),
        _ => answer(LINK),
    })
    .await;
    for (input, untrusted) in [("down", true), ("up", false)] {
        let (_, task) = server.run_with(json!({ "agent": "lead", "input": input, "untrusted": untrusted })).await;
        assert_eq!(task["required_actions"][0]["tool"], "fetch_url", "{input}");
    }
}
