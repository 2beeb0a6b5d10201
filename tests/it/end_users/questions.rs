//! `ask_user`, and who decided what.

use super::*;

fn asker(ask: &Ask) -> Reply {
    match ask.step {
        1 => calls([("ask_user", json!({ "question": "哪个订单？", "options": ["1041", "1042"] }))]),
        2 => calls([("refund", json!({ "amount": 5 }))]),
        _ => answer(&ask.results[0].to_string()),
    }
}

#[tokio::test]
async fn the_user_answers_after_a_crash_and_staff_see_whose_refund_waits_and_sign_their_decision() {
    let (_mock, server) = start("agents.test.tools = ['ask_user', 'refund']", asker).await;
    let token = server.post("/v1/users/ann/tokens", json!({ "agents": ["test"] })).await.expect(201)["token"].take();
    let (id, _) = server.with_key(token.as_str().unwrap()).run_with(json!({ "thread_id": "t" })).await;
    let server = server.kill().serve().await;
    let ann = server.with_key(token.as_str().unwrap());
    let question = ann.action(&id).await;
    assert_eq!((&question["question"], &question["options"]), (&json!("哪个订单？"), &json!(["1041", "1042"])));
    for wrong in [json!({ "decision": "approve" }), json!({ "decision": "result", "result": "" })] {
        ann.decide(&id, &question, wrong).await.expect(400);
    }
    ann.decide(&id, &question, json!({ "decision": "result", "result": "第二个", "by": "the manager" }))
        .await
        .expect(200);

    let approval = next_action(&server, &id, &question).await;
    let listed = &server.get("/v1/actions?user=ann").await.expect(200)["data"][0];
    assert_eq!([&listed["id"], &listed["user"], &listed["thread_id"]], [&approval["id"], &json!("ann"), &json!("t")]);
    assert!(listed["age_seconds"].is_u64(), "{listed}");
    assert_eq!(server.get("/v1/actions?user=bob").await.expect(200)["data"], json!([]));
    server.decide(&id, &approval, json!({ "decision": "approve", "by": "王经理" })).await.expect(200);

    let journal = server.journal(&id).await;
    let names: Vec<_> = journal.iter().filter_map(|frame| frame.data["decided_by_name"].as_str()).collect();
    assert_eq!(names, ["ann", "王经理"]);
    assert!(server.task(&id).await["output"].as_str().unwrap().contains("第二个"));
    assert!(!format!("{:?}", ann.journal(&id).await).contains("王经理"));
}

#[tokio::test]
async fn a_sub_agents_question_is_answered_through_the_users_own_task() {
    let config = "agents.test.tools = ['helper']
        agents.helper = { model = 'main', tools = ['ask_user'] }
        tools.helper = { type = 'agent', description = 'Helps.' }";
    let (_mock, server) = start(config, |ask| match (ask.input.as_str(), ask.step) {
        ("go", 1) => calls([("helper", json!({ "input": "help" }))]),
        (_, 1) => calls([("ask_user", json!({ "question": "Which?" }))]),
        _ => answer(&ask.last().to_string()),
    })
    .await;
    let ann = user(&server, &server, "ann").await;
    let id = ann.submit("go").await;
    ann.decide(&id, &ann.action(&id).await, json!({ "decision": "result", "result": "the red one" })).await.expect(200);
    assert!(ann.ended(&id).await["output"].as_str().unwrap().contains("the red one"));
}
