//! A limit on an amount cannot be passed by splitting it.

use crate::harness::*;

const LIMIT: &str = "
    tools.pay.approve_when = [{ argument = 'amount', above = 100 }]
    tools.helper = { type = 'agent', agent = 'test', description = 'Helps.' }
    agents.test.tools = ['pay', 'helper']\n";

/// The latest input lists steps, with `;` between. `1+2` pays twice in a step, and `h1` has a helper pay.
fn payer(ask: &Ask) -> Reply {
    let messages = ask.body["messages"].as_array().unwrap();
    let since_input = messages.iter().rev().take_while(|message| message["role"] != "user");
    let done = since_input.filter(|message| message["role"] == "assistant").count();
    let input = ask.said_by("user").pop().unwrap();
    let Some(step) = input.split(';').nth(done).filter(|_| !ask.has_no_tools()) else { return answer("done") };
    let call = |(position, part): (usize, &str)| match part.strip_prefix('h') {
        Some(input) => ("helper", json!({ "input": input })),
        None if part == "fail" => ("pay", json!({ "amount": 90, "status": 400 })),
        None => ("pay", json!({ "amount": serde_json::from_str::<Value>(part).unwrap(), "n": [done, position] })),
    };
    let mut made = step.split('+').enumerate().map(call);
    match (made.next().unwrap(), made.next(), made.next()) {
        (first, None, _) => calls([first]),
        (first, Some(second), None) => calls([first, second]),
        (first, Some(second), Some(third)) => calls([first, second, third]),
    }
}

#[tokio::test]
async fn the_sum_counts_over_steps_and_children() {
    for (input, status, payments) in [
        ("100+99+98", "waiting", 1),
        ("60;40;0.01", "waiting", 2),
        ("33.3+33.3+33.4", "completed", 3),
        ("[60,60]", "waiting", 0),
        ("-500;60;60", "waiting", 2),
        ("fail;90", "completed", 2),
        ("60;h60", "waiting", 1),
        ("h60;60", "waiting", 1),
        ("h60;h40", "completed", 2),
        ("h60+h60", "waiting", 0),
        ("20;h40+h39", "completed", 3),
    ] {
        let (mock, server) = start(LIMIT, payer).await;
        let (_, task) = server.run(input).await;
        assert_eq!((task["status"].as_str().unwrap(), mock.runs("pay").len()), (status, payments), "{input}");
    }
}

#[tokio::test]
async fn what_a_person_approved_does_not_count() {
    let (mock, server) = start(LIMIT, payer).await;
    let (id, task) = server.run("500;100").await;
    server.approve(&id, &task["required_actions"][0]).await.expect(200);
    assert_eq!((server.ended(&id).await["status"].clone(), mock.runs("pay").len()), (json!("completed"), 2));
}

#[tokio::test]
async fn a_thread_keeps_its_sum_when_its_first_tasks_are_out_of_view() {
    let (mock, server) =
        start(&format!("{LIMIT}agents.test.context = {{ max_messages = 8, keep_steps = 1 }}"), payer).await;
    let say = async |input: &str, thread: &str| server.run_with(json!({ "input": input, "thread_id": thread })).await.1;
    for input in ["90", "1", "2", "3", "4"] {
        assert_eq!(say(input, "a").await["status"], "completed");
    }
    assert!(mock.asks().pop().unwrap().body.to_string().contains("# Summary"));
    assert_eq!([&say("1", "a").await["status"], &say("100", "b").await["status"]], ["waiting", "completed"]);
}

#[tokio::test]
async fn sum_false_judges_each_call_alone() {
    let (mock, server) = start(&LIMIT.replace("100 }", "100, sum = false }"), payer).await;
    let (_, task) = server.run("100+99+98;101").await;
    assert_eq!((&task["status"], mock.runs("pay").len()), (&json!("waiting"), 3));
}

#[tokio::test]
async fn a_sum_where_none_is_counted_is_refused() {
    let mock = Mock::start(payer).await;
    for (rule, cause) in [
        ("deny = [{ argument = 'amount', above = 1, sum = true }]", "each call alone"),
        ("approve_when = [{ argument = 'amount', below = 1, sum = true }]", "only with `above`"),
    ] {
        Site::new(&mock, &format!("tools.refund.{rule}"))
            .await
            .run(&["check"])
            .await
            .assert_failed("invalid_config", cause);
    }
}

#[tokio::test]
async fn a_conversation_that_the_caller_keeps_has_one_sum() {
    let (mock, server) = start(LIMIT, payer).await;
    let first = server.post("/v1/responses", json!({ "model": "test", "input": "60" })).await.expect(200);
    let next = json!({ "model": "test", "input": "50", "previous_response_id": first["id"] });
    assert_eq!(server.post("/v1/responses", next).await.expect(200)["status"], "incomplete");
    for (earlier, status) in [("60", "waiting"), ("another question", "completed")] {
        let history = json!([{ "role": "user", "content": earlier }, { "role": "assistant", "content": "done" }]);
        assert_eq!(server.run_with(json!({ "input": "50", "history": history })).await.1["status"], status);
    }
    assert_eq!(mock.runs("pay").len(), 2);
}
