//! The replies in `tests/fixtures`, each served whole and one byte at a time.

use dalsegno_core::{FinishReason, Message, ModelCompleted, ModelError, ModelErrorKind, Prompt, Reply};
use serde_json::{Value, json};

use super::{Provider, calls, completed, request_body, spec};

#[tokio::test]
async fn chat_cases_hold() {
    check_all(include_str!("../../../tests/fixtures/wire.jsonl"), Some("openai-chat")).await;
}

#[tokio::test]
async fn anthropic_cases_hold() {
    check_all(include_str!("../../../tests/fixtures/wire-anthropic.jsonl"), Some("anthropic")).await;
}

#[tokio::test]
async fn responses_cases_hold() {
    check_all(include_str!("../../../tests/fixtures/wire-responses.jsonl"), Some("openai-responses")).await;
}

#[tokio::test]
async fn recordings_of_llama_server_hold() {
    check_all(include_str!("../../../tests/fixtures/wire-llama.jsonl"), None).await;
}

/// Without an `api`, each case names its own.
async fn check_all(cases: &str, api: Option<&str>) {
    for line in cases.lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let settings = format!("api = '{}'", api.or(case["api"].as_str()).unwrap());
        for size in [usize::MAX, 1] {
            check(&case, &settings, size).await;
        }
    }
}

async fn check(case: &Value, settings: &str, size: usize) {
    let (name, mut expect) = (case["name"].as_str().unwrap(), case["expect"].clone());
    if name == "leaked_call_qwen_xml" {
        // Reading it as a number is left to the session, which has the schema.
        expect["calls"][0]["arguments"]["limit"] = "3".into();
    }
    let (status, body) = (case["status"].as_u64().unwrap() as u16, case["body"].as_str().unwrap());
    let (outcome, streamed) = Provider::sending(status, body, size).await.ask(settings).await;
    assert_eq!(verdict(&outcome), expect, "{name}: {outcome:?}");

    let Ok(reply) = outcome else { return };
    assert_eq!(streamed, if reply.content.contains("DSML") { "" } else { &reply.content }, "{name}");
    assert!(case["tokens"].is_null() || case["tokens"] == json!(reply.tokens), "{name}: {:?}", reply.tokens);
    let (own, foreign) = (next_request(settings, &reply, "main"), next_request(settings, &reply, "other"));
    let strings = |key: &str| case[key].as_array().into_iter().flatten().filter_map(Value::as_str);
    for echo in strings("echo") {
        assert!(own.contains(echo) && !foreign.contains(echo), "{name}: {echo} in {own}");
    }
    assert!(strings("no_echo").all(|text| !own.contains(text)), "{name}: {own}");
    assert!(reply.calls.is_empty() || !own.contains("<tool_call>"), "{name}: a leaked call goes back twice in {own}");
    assert!(reply.thinking.is_empty() || !json!(reply.native).to_string().contains(&reply.thinking), "{name}");
}

fn verdict(outcome: &Result<Reply, ModelError>) -> Value {
    match outcome {
        Err(error) if error.kind.is_transient() => json!({ "retry": true }),
        Err(error) if error.kind == ModelErrorKind::ContextOverflow => json!({ "no_call": true }),
        Err(_) => json!({ "fail": true }),
        Ok(reply) if !reply.calls.is_empty() => json!({ "calls": calls(reply) }),
        Ok(reply) if reply.finish != FinishReason::Complete || reply.content.is_empty() => json!({ "no_call": true }),
        Ok(reply) => json!({ "text": reply.content }),
    }
}

fn next_request(settings: &str, reply: &Reply, author: &str) -> String {
    let reply = ModelCompleted { model: author.into(), ..completed(reply.clone()) };
    request_body(
        &spec(settings),
        Prompt { system: "s", tools: &[], messages: &[Message::Assistant(reply.into())], ..Prompt::default() },
    )
}
