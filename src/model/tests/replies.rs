//! What the adapter makes of the replies that providers send.

use dalsegno_core::{FinishReason, ModelError, ModelErrorKind, Refused, Reply, Tokens};
use serde_json::{Value, json};

use super::{Provider, calls};

async fn stream(deltas: impl IntoIterator<Item = Value>, reason: &str) -> (Result<Reply, ModelError>, String) {
    let choices = deltas.into_iter().map(|delta| json!({ "delta": delta })).chain([json!({ "finish_reason": reason })]);
    let body: String = choices.map(|choice| format!("data: {}\n\n", json!({ "choices": [choice] }))).collect();
    Provider::sending(200, body.trim_end(), usize::MAX).await.ask("").await
}

#[tokio::test]
async fn fragments_join_whatever_their_ids_and_indexes_do() {
    let (tea, rice, (head, tail)) = (r#"{"q":"tea"}"#, r#"{"q":"rice"}"#, (r#"{"q":"t"#, r#"ea"}"#));
    for (fragments, queries) in [
        (vec![(0, "a", "lookup", head), (0, "b", "", tail)], vec!["tea"]),
        (vec![(0, "a", "lookup", head), (0, "b", "lookup", tail), (0, "c", "lookup", "")], vec!["tea"]),
        (vec![(0, "a", "lookup", ""), (1, "", "", head), (2, "", "", tail)], vec!["tea"]),
        (vec![(0, "a", "look", ""), (0, "", "up", tea)], vec!["tea"]),
        (vec![(0, "a", "", head), (0, "", "lookup", tail)], vec!["tea"]),
        (vec![(0, "a", "lookup", "{}"), (0, "", "", tea)], vec!["tea"]),
        (vec![(0, "a", "lookup", head), (0, "a", "lookup", tea)], vec!["tea"]),
        (vec![(0, "a", "lookup", tea), (0, "a", "lookup", tea)], vec!["tea"]),
        (vec![(0, "a", "lookup", tea), (1, "b", "lookup", tea)], vec!["tea", "tea"]),
        (vec![(0, "", "lookup", tea), (0, "", "lookup", ""), (0, "", "", rice)], vec!["tea", "rice"]),
        (vec![(0, "a", "lookup", ""), (1, "a", "lookup", rice), (0, "a", "", tea)], vec!["tea", "rice"]),
        (vec![(0, "a", "lookup", head), (0, "b", "lookup", rice), (0, "a", "", tail)], vec!["tea", "rice"]),
    ] {
        let deltas = fragments.iter().map(|(index, id, name, arguments)| {
            json!({ "tool_calls": [{ "index": index, "id": id, "function": { "name": name, "arguments": arguments } }] })
        });
        let expected: Value = queries.iter().map(|q| json!({ "name": "lookup", "arguments": { "q": q } })).collect();
        assert_eq!(calls(&stream(deltas, "stop").await.0.unwrap()), expected, "{fragments:?}");
    }
}

#[tokio::test]
async fn a_call_cut_off_before_its_arguments_does_not_run() {
    let reply = stream([json!({ "tool_calls": [{ "function": { "name": "ping" } }] })], "MAX_TOKENS").await.0.unwrap();
    assert_eq!((reply.calls, reply.finish), (vec![], FinishReason::Length));
}

#[tokio::test]
async fn text_is_split_alike_whole_and_letter_by_letter() {
    const PING: &str = r#"<tool_call>{"name": "ping"}</tool_call>"#;
    let dsml = "<｜DSML｜tool_calls><｜DSML｜invoke name=\"ping\">\n</｜DSML｜invoke></｜DSML｜tool_calls>";
    let plain = |text: &'static str| (text.to_owned(), text, 0, FinishReason::Complete);
    for (text, shown, call_count, finish) in [
        plain("  a < b, [1] and `</think>` <thi"),
        plain("The <tool_call> tag wraps a call, as in `<tool_call>{}`."),
        plain("```\n</think>\n```"),
        plain(r#"{"name": "Ada"}"#),
        ("\n<think>想一想</think>\n\n好".into(), "好", 0, FinishReason::Complete),
        ("<think>never closed".into(), "", 0, FinishReason::Complete),
        (format!("<think>hm</think>\n{PING}\n{PING}"), "", 2, FinishReason::Complete),
        (dsml.into(), "", 1, FinishReason::Complete),
        (format!("Let me see. {PING}"), "Let me see. ", 0, FinishReason::BrokenCall),
        (PING.replace("ping", "erase"), "", 0, FinishReason::BrokenCall),
        (r#"{"name": "ping", "parameters": {}}"#.into(), "", 0, FinishReason::BrokenCall),
    ] {
        for pieces in [vec![text.clone()], text.chars().map(String::from).collect()] {
            let (reply, streamed) = stream(pieces.iter().map(|piece| json!({ "content": piece })), "stop").await;
            let reply = reply.unwrap();
            assert_eq!((streamed.as_str(), reply.calls.len(), reply.finish), (shown, call_count, finish), "{text}");
            assert!(finish == FinishReason::BrokenCall || reply.content == shown, "{text}");
        }
    }
}

#[tokio::test]
async fn usage_is_the_last_running_total() {
    let body = r#"data: {"usage":{"prompt_tokens":40,"completion_tokens":2,"prompt_tokens_details":{"cached_tokens":32}}}
data: {"usage":{"completion_tokens":5,"total_tokens":50,"completion_tokens_details":{"reasoning_tokens":5}}}
data: [DONE]"#;
    let tokens = Tokens {
        prompt_tokens: 40,
        completion_tokens: 10,
        cached_tokens: 32,
        cache_write_tokens: 0,
        reasoning_tokens: 5,
    };
    assert_eq!(Provider::sending(200, body, 7).await.ask("").await.0.unwrap().tokens, Some(tokens));
    assert_eq!(stream([], "stop").await.0.unwrap().tokens, None);
}

#[tokio::test]
async fn errors_are_sorted_by_body_as_well_as_status() {
    use ModelErrorKind::*;
    for (status, body, kind) in [
        (401, "", Unauthorized),
        (400, r#"[{"error":{"message":"API key not valid."}}]"#, Unauthorized),
        (402, r#"{"error":"Insufficient Balance"}"#, NoCredit),
        (404, "404 page not found", Rejected),
        (529, "{}", Unavailable),
        (403, r#"{"error":{"message":"You may not use this model"}}"#, Unauthorized),
        (403, r#"{"error":{"message":"Key limit exceeded (monthly limit)"}}"#, NoCredit),
        (400, r#"{"error":"However, the model's context length is only 8192 tokens"}"#, ContextOverflow),
        (400, r#"{"error":"the prompt is longer than the context length"}"#, ContextOverflow),
        (200, r#"data: {"choices":[{"finish_reason":"model_context_window_exceeded"}]}"#, ContextOverflow),
        (200, r#"{"error":{"message":"prompt is too long"}}"#, ContextOverflow),
        (200, r#"{"choices":[{"message":{"content":"cut"#, Unavailable),
        (200, "event: error\ndata: Rate limit reached\n\n", RateLimited),
        (200, r#"data: {"object":"error","message":"no","code":400}"#, Rejected),
        (200, r#"data: {"choices":[{"finish_reason":"content_filter"}]}"#, Rejected),
        (200, "data: {\"choices\":[{\"del\n\ndata: [DONE]\n\n", Unavailable),
    ] {
        assert_eq!(Provider::sending(status, body, 5).await.ask("").await.0.unwrap_err().kind, kind, "{body}");
    }
}

#[tokio::test]
async fn an_endless_reply_is_refused() {
    let long = "a".repeat(1 << 20);
    let anthropic = |block| json!({ "type": "content_block_start", "content_block": block });
    for (api, event, count, complaint) in [
        ("openai-chat", json!({ "choices": [{ "delta": { "reasoning": long } }] }), 5, "over 4 MiB"),
        ("anthropic", anthropic(json!({ "type": "thinking", "thinking": long })), 5, "over 4 MiB"),
        ("anthropic", anthropic(json!({ "type": "text" })), 1025, "over 1024 blocks"),
        ("anthropic", anthropic(json!({ "type": "tool_use", "name": "ping" })), 129, "over 128 calls at once"),
        ("openai-responses", json!({ "type": "response.reasoning_text.delta", "delta": long }), 5, "over 4 MiB"),
    ] {
        let body = format!("data: {event}\n\n").repeat(count) + "data: [DONE]";
        let error = Provider::sending(200, &body, usize::MAX).await.ask(&format!("api = '{api}'")).await.0.unwrap_err();
        assert!(error.message.ends_with(complaint), "{api}: {error:?}");
    }
}

#[tokio::test]
async fn a_failed_response_is_permanent_if_its_code_is_and_says_what_was_refused() {
    use ModelErrorKind::*;
    for (code, kind, refused) in [
        ("server_error", Unavailable, None),
        ("data_residency_mismatch", Rejected, None),
        ("bio_policy", Rejected, Some(Refused::Content)),
        ("image_content_policy_violation", Rejected, Some(Refused::Content)),
        ("image_too_large", Rejected, Some(Refused::Image)),
        ("image_parse_error", Rejected, Some(Refused::Image)),
        ("image_file_not_found", Rejected, Some(Refused::Image)),
        ("failed_to_download_image", Rejected, Some(Refused::Image)),
        ("unsupported_image_media_type", Rejected, Some(Refused::Image)),
    ] {
        let event = json!({ "type": "response.failed", "response": { "error": { "code": code, "message": "No." } } });
        let provider = Provider::sending(200, &format!("data: {event}"), usize::MAX).await;
        let error = provider.ask("api = 'openai-responses'").await.0.unwrap_err();
        assert_eq!((error.kind, error.refused), (kind, refused), "{code}");
    }
}

#[tokio::test]
async fn a_delay_is_read_from_the_body() {
    let google = json!([{ "error": { "code": 429, "details": [{ "retryDelay": "45.5s" }] } }]).to_string();
    let saying = |message: &str| json!({ "error": { "code": "rate_limit_exceeded", "message": message } }).to_string();
    for (status, body, millis) in [
        (429, saying(&google), Some(45_500)),
        (429, google, Some(45_500)),
        (200, format!("data: {}", saying("Please try again in 1m2.5s. Visit us.")), Some(62_500)),
        (429, saying("Please try again in 250ms."), Some(250)),
        (429, saying("Please retry after 6 seconds."), Some(6000)),
        (429, saying("Try again in 7h12m"), Some(600_000)),
        (429, saying("Try again in a while, or after 3 tries."), None),
    ] {
        let error = Provider::sending(status, &body, usize::MAX).await.ask("").await.0.unwrap_err();
        let delay = error.retry_after.map(|delay| delay.as_millis());
        assert_eq!((error.kind, delay), (ModelErrorKind::RateLimited, millis), "{body}");
    }
}
