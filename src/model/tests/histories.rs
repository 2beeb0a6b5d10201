//! How each API is shown a history, also one that another model wrote.

use dalsegno_core::{
    Input, Message, ModelCompleted, ModelSpec, Part, Prompt, RawCall, Reply, Schema, ToolResult, json::fingerprint,
};
use serde_json::{Value, json};

use super::{completed, request_body, spec, tools};

const ODD_ID: &str = "functions.ping:0";

/// Images, a step by `author` whose call failed, a notice, and more from the user.
fn history(author: &str) -> Vec<Message> {
    let native = Some(json!({ "extra_content": "theirs" }));
    let call = RawCall { name: "ping".into(), native, ..RawCall::default() };
    let reply = Reply { content: "Hm.".into(), calls: vec![call], ..Reply::default() };
    let mut reply = ModelCompleted { model: author.into(), ..completed(reply) };
    reply.tool_calls[0].model_call_id = ODD_ID.into();
    let images = ["data:image/png;base64,AAAA", "https://example.com/a.png"].map(|url| Part::Image { url: url.into() });
    vec![
        Message::User(Input::Parts(images.into())),
        Message::Assistant(reply.into()),
        Message::Tool(ToolResult { model_call_id: ODD_ID.into(), content: "{}".into(), is_error: true }),
        Message::Notice("again".into()),
        Message::User(Input::Parts(["  ", "more"].map(|text| Part::Text { text: text.into() }).into())),
    ]
}

fn body(spec: &ModelSpec, messages: &[Message]) -> Value {
    serde_json::from_str(&request_body(
        spec,
        Prompt { system: "s", tools: &tools()[..1], messages, ..Prompt::default() },
    ))
    .unwrap()
}

fn portable_id() -> String {
    format!("call_{}", fingerprint(ODD_ID))
}

#[test]
fn anthropic_gets_alternating_roles_and_cache_marks() {
    let (id, mark) = (portable_id(), json!({ "type": "ephemeral" }));
    let expected = json!({
        "model": "m",
        "max_tokens": 8192,
        "system": [{ "type": "text", "text": "s", "cache_control": mark }],
        "messages": [
            { "role": "user", "content": [
                { "type": "image", "source": { "type": "base64", "media_type": "image/png", "data": "AAAA" } },
                { "type": "image", "source": { "type": "url", "url": "https://example.com/a.png" }, "cache_control": mark },
            ] },
            { "role": "assistant", "content": [
                { "type": "text", "text": "Hm." },
                { "type": "tool_use", "id": id, "name": "ping", "input": {} },
            ] },
            { "role": "user", "content": [
                { "type": "tool_result", "tool_use_id": id, "content": "{}", "is_error": true },
                { "type": "text", "text": "again" },
                { "type": "text", "text": "more", "cache_control": mark },
            ] },
        ],
        "tools": [{ "name": "ping", "description": "d", "input_schema": { "type": "object", "properties": {} } }],
        "stream": true,
    });
    assert_eq!(body(&spec("api = 'anthropic'"), &history("other")), expected);
}

#[test]
fn the_cache_mark_can_be_changed_or_removed_and_is_set_three_times_at_most() {
    let long = [history("main"), history("main"), history("main")].concat();
    let sent = |mark| body(&spec(&format!("api = 'anthropic'\nextra_body.cache_control = {mark}")), &long).to_string();
    assert_eq!(sent("{ type = 'ephemeral', ttl = '1h' }").matches(r#""ttl":"1h""#).count(), 3);
    assert!(!sent("{}").contains("cache_control"));
}

#[test]
fn a_thinking_budget_rests_while_the_turn_holds_another_models_step() {
    let spec = spec("api = 'anthropic'\nextra_body.thinking = { type = 'enabled', budget_tokens = 2000 }");
    let (own, foreign) = (history("main"), history("other"));
    let thinks = [&own[..3], &foreign[..3], &foreign].map(|messages| body(&spec, messages).get("thinking").is_some());
    assert_eq!(thinks, [true, false, true]);
    assert_eq!(body(&spec, &own)["max_tokens"], 10_192);
}

#[test]
fn claude_gets_no_signed_thinking_back_once_a_compaction_has_changed_its_past() {
    let is_sent = |has_lost_its_past| {
        let mut messages = history("main");
        let Message::Assistant(reply) = &mut messages[1] else { unreachable!() };
        reply.native = Some(json!([{ "reasoning": { "type": "thinking", "thinking": "So.", "signature": "signed" } }]));
        reply.has_lost_its_past = has_lost_its_past;
        body(&spec("api = 'anthropic'"), &messages).to_string().contains("signed")
    };
    assert_eq!([is_sent(false), is_sent(true)], [true, false]);
}

#[test]
fn responses_gets_the_whole_history_and_stores_nothing() {
    let user = |content: Value| json!({ "type": "message", "role": "user", "content": content });
    let text = |text: &str| json!({ "type": "input_text", "text": text });
    let image = |url: &str| json!({ "type": "input_image", "image_url": url, "detail": "auto" });
    let (said, parameters) = (
        json!([{ "type": "output_text", "text": "Hm.", "annotations": [] }]),
        json!({ "type": "object", "properties": {} }),
    );
    let expected = json!({
        "model": "m",
        "instructions": "s",
        "input": [
            user(json!([image("data:image/png;base64,AAAA"), image("https://example.com/a.png")])),
            { "type": "message", "role": "assistant", "status": "completed", "content": said },
            { "type": "function_call", "call_id": portable_id(), "name": "ping", "arguments": "{}" },
            { "type": "function_call_output", "call_id": portable_id(), "output": "{}" },
            user(json!([text("again")])),
            user(json!([text("  "), text("more")])),
        ],
        "tools": [{ "type": "function", "name": "ping", "description": "d", "parameters": parameters, "strict": false }],
        "max_output_tokens": 99,
        "store": false,
        "include": ["reasoning.encrypted_content"],
        "stream": true,
    });
    let spec = spec("api = 'openai-responses'\nmax_output_tokens = 99");
    assert_eq!(body(&spec, &history("other")), expected);
    assert_eq!(body(&ModelSpec { model: "gpt-4.1".into(), ..spec }, &[]).get("include"), None);
}

#[test]
fn chat_stands_in_for_what_a_provider_demands_of_another_models_step() {
    let sent = |model: &str, author| body(&ModelSpec { model: model.into(), ..spec("") }, &history(author));
    let call = |model, author| sent(model, author)["messages"][2]["tool_calls"][0].clone();
    assert_eq!([&call("gemini-3", "main")["id"], &call("gemini-3", "main")["extra_content"]], [ODD_ID, "theirs"]);
    assert_eq!(
        call("gemini-3", "other")["extra_content"]["google"]["thought_signature"],
        "skip_thought_signature_validator"
    );
    assert_eq!(sent("deepseek-v4-pro", "other")["messages"][2]["reasoning_content"], "");

    let plain = sent("m", "other");
    assert_eq!(
        [&call("m", "other")["id"], &plain["messages"][3]["tool_call_id"]],
        [&portable_id(); 2].map(String::as_str)
    );
    assert!(!plain.to_string().contains("_content"));
}

#[test]
fn a_combinator_at_the_top_of_a_schema_moves_into_its_description() {
    let branch = |kind: &str| json!({ "properties": { "kind": { "const": kind }, kind: { "type": "string" } } });
    let rules = json!({ "oneOf": [branch("id"), branch("name")] });
    let mut tools = tools();
    tools[0].parameters = Schema::new(json!({ "type": "object", "oneOf": rules["oneOf"] }));
    let body = request_body(
        &spec("api = 'anthropic'"),
        Prompt { system: "s", tools: &tools, messages: &[], ..Prompt::default() },
    );
    let expected = json!({
        "type": "object",
        "properties": { "kind": {}, "id": { "type": "string" }, "name": { "type": "string" } },
        "description": format!("The arguments must also match {rules}"),
    });
    assert_eq!(serde_json::from_str::<Value>(&body).unwrap()["tools"][0]["input_schema"], expected);
}

#[test]
fn chat_never_gets_two_messages_in_a_row_from_one_side() {
    let said = |text: &str| Message::Assistant(completed(Reply { content: text.into(), ..Reply::default() }).into());
    let opening = [Message::User(Input::Text("a".into())), Message::Notice("b".into()), said("c"), said("d")];
    let messages = [&opening[..], &history("main")].concat();
    let sent = |model: &str| body(&ModelSpec { model: model.into(), ..spec("") }, &messages)["messages"].clone();
    let roles = |model| sent(model).as_array().unwrap().iter().map(|it| it["role"].clone()).collect::<Vec<_>>();
    assert_eq!(roles("m"), ["system", "user", "assistant", "user", "assistant", "tool", "user"]);
    assert_eq!(roles("Mistral-Small")[5..], ["tool", "assistant", "user"]);
    assert_eq!([&sent("m")[1]["content"], &sent("m")[2]["content"]], ["a\n\n\nb", "c\n\n\nd"]);
    assert_eq!(sent("m")[6]["content"], json!(["again", "  ", "more"].map(|it| json!({ "type": "text", "text": it }))));
}
