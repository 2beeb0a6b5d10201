//! Servers that ask the user something during a call.

use super::*;

async fn answer_form(server: &Server, waiting: &Value) -> Value {
    let (id, action) = (waiting["id"].as_str().unwrap(), &waiting["required_actions"][0]);
    assert_eq!((&action["question"], &action["schema"]["required"]), (&json!("How many guests?"), &json!(["guests"])));
    let answer = |guests: Value| json!({ "decision": "result", "result": { "guests": guests } });
    server.decide(id, action, answer("many".into())).await.assert_error(400, "invalid_request", "guests");
    server.decide(id, action, answer(4.into())).await.expect(200);
    outcome_of(server, id).await
}

#[tokio::test]
async fn an_old_programs_call_is_held_until_the_user_has_answered() {
    let (_mock, server) = stdio::serve("old", "").await;
    let waiting = task(&server, "sh_write", json!({ "do": "ask" })).await;
    assert_eq!(answer_form(&server, &waiting).await, "a table for 4");
    assert_eq!(stdio::noted(&server, "calls").len(), 1);
}

#[tokio::test]
async fn a_question_that_could_be_about_an_abandoned_call_is_shown_to_nobody() {
    let (_mock, server) = stdio::serve("old", "timeout_seconds = 3").await;
    let abandoned = task(&server, "sh_write", json!({ "do": "ignore" })).await;
    assert_eq!(abandoned["required_actions"][0]["type"], "in_doubt");
    let refused = outcome(&server, "sh_write", json!({ "do": "ask" })).await;
    assert!(refused.to_string().contains("which user"), "{refused}");
}

#[tokio::test]
async fn a_held_write_that_is_lost_in_a_crash_is_in_doubt() {
    let (_mock, server) = stdio::serve("old", "").await;
    let waiting = task(&server, "sh_write", json!({ "do": "ask" })).await;
    let (server, id) = (server.kill().serve().await, waiting["id"].as_str().unwrap());
    let answer = json!({ "decision": "result", "result": { "guests": 4 } });
    server.decide(id, &waiting["required_actions"][0], answer).await.expect(200);
    eventually("the doubt", async || server.task(id).await["required_actions"][0]["type"] == "in_doubt").await;
    assert_eq!(stdio::noted(&server, "calls").len(), 1);
}

#[tokio::test]
#[ignore = "needs the outside clients that .ci/clients/setup installs"]
async fn a_question_of_the_official_sdk_outlives_a_crash() {
    let shop = Service::of_clients("mcp_server.py", &[]);
    let entry = format!("tools.shop = {{ type = 'mcp', url = '{}', approval = 'never' }}", shop.url);
    let (_mock, site) = site(&format!("agents.test.tools = ['shop']\n{entry}")).await;
    let waiting = task(&site.serve().await.api, "shop_book", json!({ "day": "Friday" })).await;
    assert_eq!(answer_form(&site.serve().await, &waiting).await["result"], "4 on Friday");
}
