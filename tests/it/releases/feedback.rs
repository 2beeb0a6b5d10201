//! Feedback, reviews, and finding tasks.

use super::*;

#[tokio::test]
async fn an_end_user_rates_their_own_tasks_and_the_backend_has_the_last_word() {
    let (_mock, server) = start("", parrot).await;
    let backend = server.keyed("default", &["admin"]).await;
    let token = backend.post("/v1/users/ann/tokens", json!({ "agents": ["test"] })).await.expect(201);
    let ann = server.with_key(token["token"].as_str().unwrap());
    let ((own, _), (other, _)) = (ann.run("mine").await, backend.run("other").await);
    assert_eq!(rate(&ann, &own, json!({ "score": 0, "correction": "ann-correction" })).await["source"], "user");
    ann.post(&format!("/v1/tasks/{other}/feedback"), json!({ "score": 0 })).await.assert_error(
        404,
        "not_found",
        "task",
    );
    ann.post(&format!("/v1/tasks/{own}/feedback"), json!({ "score": 5 })).await.assert_error(
        400,
        "invalid_request",
        "0 to 1",
    );
    assert_eq!(backend.listed("feedback=bad").await, ["mine"]);

    rate(&backend, &own, json!({ "score": 1, "comment": "staff-comment" })).await;
    assert_eq!([backend.listed("feedback=good").await, backend.listed("feedback=bad").await], [vec!["mine"], vec![]]);
    assert_eq!(backend.task(&own).await["feedback"].as_array().unwrap().len(), 2);
    assert!(!ann.task(&own).await.to_string().contains("staff-comment"));

    assert_eq!(backend.listed("q=mine").await, ["mine"]);
    backend.delete("/v1/users/ann").await.expect(204);
    eventually("its text to go", async || !server.site.holds("ann-correction").await).await;
    assert_eq!(server.site.sql("SELECT task_id FROM task_texts").await, [other]);
}

#[tokio::test]
async fn tasks_are_found_by_text_tool_and_diagnosis_within_their_tenant() {
    let model = |ask: &Ask| match (&*ask.input, ask.step) {
        ("我想申请退款，订单 A17", 1) => calls([("look", json!({ "id": "A17" }))]),
        ("Where is my parcel?", 1) => calls([("track", json!({}))]),
        (_, 2) => answer("It was shipped."),
        _ => answer("Sure."),
    };
    let (_mock, server) = start("agents.test.tenants = ['*']", model).await;
    let (ours, theirs) = (server.keyed("default", &[]).await, server.keyed("rival", &[]).await);
    let inputs = ["我想申请退款，订单 A17", "Where is my parcel?", "What is 17 times 23?", "Hello!", "你好，谢谢"];
    assert_eq!(ours.listed("q=parcel").await, [""; 0]);
    for input in inputs {
        ours.run_with(json!({ "input": input, "user": if input == "Hello!" { "bob" } else { "ann" } })).await;
    }
    theirs.run("退款").await;
    let version = ours.get("/v1/agents/test").await.expect(200)["version"].clone();
    for (query, found) in [
        ("q=退款", &[0][..]),
        ("q=款", &[0]),
        ("q=a17 申请", &[0]),
        ("q=PARCELS", &[1]),
        ("q=shipped", &[1, 0]),
        ("q=\"shipped\" OR x*", &[]),
        ("tool=look", &[0]),
        ("diagnosis=no_tool_used", &[2]),
        ("user=bob", &[3]),
        ("q=shipped&user=bob", &[]),
        (&format!("agent_version={}&limit=1", version.as_str().unwrap()), &[4]),
        ("agent_version=00", &[]),
    ] {
        assert_eq!(ours.listed(query).await, Vec::from_iter(found.iter().map(|&at| inputs[at])), "{query}");
    }
    let counts = ours.get("/v1/diagnoses").await.expect(200)["data"].clone();
    let mut counts =
        Vec::from_iter(counts.as_array().unwrap().iter().map(|it| format!("{} {}", it["code"], it["tasks"])));
    counts.sort();
    assert_eq!(counts, ["\"no_tool_used\" 1", "\"unknown_tool\" 1"]);
}

#[tokio::test]
async fn a_review_checks_live_answers_and_its_judge_keeps_to_a_budget() {
    let config = "agents.judge = { model = 'main', instructions = 'Judge.' }
        agents.test.review = { share = 1, excludes = ['sorry'], rubric = 'It is polite.', judge = 'judge', tokens_per_day = 200 }";
    let model = |ask: &Ask| match ask.instructions().starts_with("Judge.") {
        true => answer(&json!({ "reason": "So it reads.", "passed": !ask.input.contains("Go away") }).to_string()),
        false => answer(&ask.input),
    };
    let (mock, server) = start(config, model).await;
    let reviews = "SELECT subject FROM jobs WHERE kind = 'review'";
    let mut scores = Vec::new();
    for input in ["Go away", "Gladly", "Over the budget", "Sorry"] {
        let (id, _) = server.run(input).await;
        eventually("the review", async || server.site.sql(reviews).await.is_empty()).await;
        scores.push(server.task(&id).await["feedback"][0]["score"].clone());
    }
    assert_eq!((json!(scores), mock.asks().len()), (json!([0.0, 1.0, null, 0.0]), 6));
    assert_eq!(server.listed("feedback=bad").await, ["Sorry", "Go away"]);
}
