//! Replies that a check takes back, and right ones that it must leave alone.

#[path = "../../benches/agent/dates.rs"]
mod dates;

use crate::harness::*;

const CHECKED: &str = "agents.test.check_replies = true";

async fn guards(server: &Server, id: &str) -> Vec<Value> {
    server.journal(id).await.into_iter().filter_map(|event| event.data.get("guard").cloned()).collect()
}

#[tokio::test]
async fn an_invented_amount_never_reaches_the_tool_or_an_approver() {
    let (mock, server) = start(CHECKED, |ask| match (ask.said_by("user").len(), ask.step) {
        (1, _) => calls([("look", json!({ "id": "7" })), ("refund", json!({ "amount": 100 }))]),
        (_, 1) => calls([("look", json!({ "id": "7", "reply": { "total": 86 } }))]),
        (_, 2) => calls([("refund", json!({ "amount": ask.last()["total"] }))]),
        _ => answer("done"),
    })
    .await;
    let (id, task) = server.run("Refund order 7 in full.").await;
    assert_eq!(task["required_actions"][0]["arguments"], json!({ "amount": 86 }));
    assert_eq!((server.outcomes(&id, 1).await, mock.runs("look").len()), (vec!["error withdrawn".into(); 2], 1));
    assert_eq!(server.trace(&id).await["steps"][0]["withdrawn"], "ungrounded_argument");
    let again = &mock.asks()[1];
    assert!(again.step == 1 && again.said_by("user")[1].contains("call `refund`, find its `amount`"), "{}", again.body);

    // A restart folds the withdrawn reply away as the live run did.
    let server = server.kill().serve().await;
    server.approve(&id, &task["required_actions"][0]).await.expect(200);
    server.journal(&id).await;
    assert_eq!((mock.runs("refund").len(), mock.asks()[3].results.len()), (1, 2));
}

#[tokio::test]
async fn each_mistake_costs_one_step_that_is_not_the_agents_and_a_model_that_insists_has_its_way() {
    let extra = format!(
        "{CHECKED}\nagents.test.max_steps = 1\nagents.free = {{ model = 'main', tools = ['look'], check_replies = false }}"
    );
    let (mock, server) =
        start(&extra, |ask| answer(ask.input.split_once('|').unwrap().1.replace('_', " ").as_str())).await;
    for (input, guard, notice) in [
        ("Where is 7?|Let_me_check_that_for_you.", "announced_call", "Make the tool call now."),
        ("七号订单到哪里了？|我来帮您查询一下。", "announced_call", "请现在就调用工具。"),
        ("Where is 7?|I_couldn't_find_that.", "missing_call", "call it now"),
        ("Give it back|I_have_refunded_it.", "missing_call", "call it now"),
        ("请问你们几点开门营业呢？|It_is_open_for_you.", "wrong_language", "译成中文"),
    ] {
        let (id, task) = server.run(input).await;
        assert_eq!((&task["status"], guards(&server, &id).await), (&json!("completed"), vec![json!(guard)]), "{input}");
        assert!(mock.asks().pop().unwrap().said_by("user")[1].contains(notice), "{input}");
        assert_eq!(server.run_with(json!({ "agent": "free", "input": input })).await.1["usage"]["steps"], 1);
    }
}

#[tokio::test]
async fn an_answer_is_kept_if_the_budget_allows_no_other() {
    let (_mock, server) = start(CHECKED, |_| answer("Let me check that.")).await;
    let (_, task) = server.run_with(json!({ "budget": { "tokens": 50 } })).await;
    assert_eq!([&task["status"], &task["output"]], ["completed", "Let me check that."]);
}

/// The suite's replies were written as a strong model would give them. Here a mock plays them as a live model.
async fn right_replies_cost_no_step(template: &str) {
    let text = dates::fill_in_dates(template).unwrap();
    let cases = toml::from_str::<Value>(&text).unwrap()["cases"].as_array().unwrap().clone();
    let steps: usize = cases.iter().map(|case| case["replies"].as_array().unwrap().len()).sum();
    let mock = Mock::start(move |ask| {
        let reply = &cases.iter().find(|case| case["goal"] == ask.input).unwrap()["replies"][ask.step - 1];
        let calls = reply["tool_calls"].as_array().into_iter().flatten().enumerate().map(|(index, call)| {
            let function = json!({ "name": call["name"], "arguments": call["arguments"].to_string() });
            json!({ "tool_calls": [{ "index": index, "id": format!("{}-{index}", ask.step), "function": function }] })
        });
        Reply::streamed([json!({ "content": reply["content"] })].into_iter().chain(calls), "stop")
    })
    .await;
    let site = Site::empty().await.with("TZ", "UTC");
    let model = format!("[models.main]\napi = 'openai-chat'\nmodel = 'mock'\nbase_url = '{}/v1'", mock.url);
    site.write("dalsegno.toml", &format!("{}\n{model}", include_str!("../../benches/agent/config.toml")));
    site.write("suite.toml", &text);
    let scored = site.run(&["eval", "suite.toml"]).await;
    assert_eq!(scored.code, Some(0), "{scored:?}");

    let mut asked = Vec::from_iter(mock.asks().into_iter().map(|ask| (ask.input, ask.step)));
    asked.sort();
    let twice = Vec::from_iter(asked.windows(2).filter(|pair| pair[0] == pair[1]).map(|pair| &pair[0]));
    assert_eq!((twice, asked.len()), (vec![], steps));
}

#[tokio::test]
async fn the_tuning_suites_right_replies_cost_no_step() {
    right_replies_cost_no_step(include_str!("../../benches/agent/tuning.toml")).await;
}

#[tokio::test]
async fn the_held_out_suites_right_replies_cost_no_step() {
    right_replies_cost_no_step(include_str!("../../benches/agent/held-out.toml")).await;
}
