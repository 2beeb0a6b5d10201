//! What is sent, and what becomes of a request that gets no proper reply.

use std::{convert::Infallible, time::Duration};

use axum::{
    Router,
    body::Body,
    http::{HeaderMap, StatusCode, Uri},
};
use dalsegno_core::{Input, Message, ModelErrorKind, ModelSpec, Part, Prompt, RawCall, Reply, ToolResult};
use futures_util::{StreamExt, stream};
use serde_json::json;

use super::{ModelRegistry, Provider, ask, completed, config, request_body, spec, tools};
use crate::config::Config;

#[test]
fn the_history_is_written_in_a_form_that_providers_accept() {
    let call = RawCall { name: "no such.tool".into(), arguments: r#"{"q": "茶"}"#.into(), ..RawCall::default() };
    let messages = [
        Message::User(Input::Parts(vec![Part::Text { text: "look".into() }, Part::Image { url: "data:x".into() }])),
        Message::Assistant(completed(Reply { calls: vec![call], ..Reply::default() }).into()),
        Message::Tool(ToolResult { model_call_id: "call_0".into(), content: "{}".into(), is_error: true }),
        Message::Notice("again".into()),
    ];
    let body =
        request_body(&spec(""), Prompt { system: "s", tools: &tools()[..1], messages: &messages, ..Prompt::default() });
    let function = json!({ "name": "invalid_tool_name", "arguments": r#"{"q":"茶"}"# });
    let expected = json!({
        "model": "m",
        "messages": [
            { "role": "system", "content": "s" },
            { "role": "user", "content": [
                { "type": "text", "text": "look" },
                { "type": "image_url", "image_url": { "url": "data:x" } },
            ] },
            { "role": "assistant", "content": null, "tool_calls": [{ "type": "function", "id": "call_0", "function": function }] },
            { "role": "tool", "tool_call_id": "call_0", "content": "{}" },
            { "role": "user", "content": "again" },
        ],
        "tools": [{ "type": "function", "function": { "name": "ping", "description": "d", "parameters": { "type": "object", "properties": {} } } }],
        "stream": true,
        "stream_options": { "include_usage": true },
    });
    assert_eq!(body, expected.to_string());
}

#[test]
fn extra_body_replaces_and_removes_our_fields() {
    let body = |model: &str, extra: &str| {
        let spec =
            ModelSpec { model: model.into(), ..spec(&format!("max_output_tokens = 9\nextra_body = {{ {extra} }}")) };
        request_body(&spec, Prompt { system: "s", tools: &[], messages: &[], ..Prompt::default() })
    };
    assert_eq!(
        body("m", "messages = {}, stream = false, web_search_options = {}"),
        r#"{"model":"m","max_tokens":9,"stream":false,"web_search_options":{}}"#
    );
    assert!(!body("m", "stream_options = {}").contains("stream_options"));
    assert!(body("gpt-5", "").contains(r#""max_completion_tokens":9"#));
    assert!(!body("m", "max_completion_tokens = 5").contains("max_tokens"));
}

#[tokio::test]
async fn each_api_has_its_own_path_and_headers() {
    let echo = async |uri: Uri, headers: HeaderMap| {
        let sent = ["authorization", "x-api-key", "anthropic-version"].map(|name| headers.get(name));
        (StatusCode::BAD_REQUEST, format!("{uri} {sent:?}"))
    };
    let provider = Provider::serve(Router::new().fallback(echo)).await;
    let anthropic = r#"/v1/messages [None, Some("k"), Some("2023-06-01")]"#;
    for (api, path, expected) in [
        ("anthropic", "", anthropic),
        ("anthropic", "/v1/", anthropic),
        ("anthropic", "/v1/messages", anthropic),
        ("openai-responses", "/v1", r#"/v1/responses [Some("Bearer k"), None, None]"#),
    ] {
        let config = config(&format!("http://{}{path}", provider.address), &format!("api = '{api}'\napi_key = 'k'"));
        let message = ask(&config).await.0.unwrap_err().message;
        assert_eq!(message, format!("{} answered 400: {expected}", provider.address));
    }
}

#[test]
fn the_example_for_each_provider_loads() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, include_str!("../../../examples/providers.toml").replace("${", "{")).unwrap();
    let http = reqwest::Client::builder().tls_certs_only([]).build().unwrap();
    let models = ModelRegistry::new(&Config::load(Some(file.path())).unwrap(), http).unwrap();
    assert!(["openai", "anthropic", "llama-cpp"].iter().all(|name| models.models.contains_key(*name)));
}

#[tokio::test]
async fn credentials_are_sent_and_kept_out_of_errors() {
    let echo = async |uri: Uri, headers: HeaderMap| {
        let said = format!("{uri} {:?} {:?}", headers["authorization"], headers["x-team"]);
        (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "7")], said)
    };
    let provider = Provider::serve(Router::new().fallback(echo)).await;
    let error = provider.ask("api_key = 'sk-very-secret'\nheaders.x-team = 'blue'").await.0.unwrap_err();
    let said = r#"answered 429 (a rate limit): /v1/chat/completions?key=[redacted] "Bearer [redacted]" "blue""#;
    assert_eq!(error.message, format!("{} {said}", provider.address));
    assert_eq!(error.retry_after, Some(Duration::from_secs(7)));
}

#[tokio::test]
async fn an_unreachable_server_is_named_without_its_path() {
    // Bound but not listening, so the port is ours and refuses connections.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap();
    let error = ask(&config(&format!("http://{address}/private"), "")).await.0.unwrap_err();
    assert_eq!(error.kind, ModelErrorKind::Unreachable);
    assert!(error.message.starts_with(&format!("{address} cannot be reached: Connection refused")), "{error:?}");
}

#[tokio::test]
async fn a_model_that_left_the_config_is_rejected() {
    for config in [Config::default(), toml::from_str("models.main.api = 'scripted'").unwrap()] {
        assert_eq!(ask(&config).await.0.unwrap_err().kind, ModelErrorKind::Rejected);
    }
}

#[tokio::test]
async fn a_stream_that_never_ends_is_given_up() {
    async fn ask_endless(first: &'static str, pause_ms: u64) -> Result<Reply, String> {
        let keep_alive = move |()| async move {
            tokio::time::sleep(Duration::from_millis(pause_ms)).await;
            ": wait\n\n"
        };
        let respond = move || async move {
            Body::from_stream(stream::iter([first]).chain(stream::repeat(()).then(keep_alive)).map(Ok::<_, Infallible>))
        };
        let provider = Provider::serve(Router::new().fallback(respond)).await;
        provider.ask("stall_timeout_seconds = 1\ntimeout_seconds = 2").await.0.map_err(|error| error.message)
    }
    let (silent, slow, done) =
        tokio::join!(ask_endless(":\n\n", 60_000), ask_endless(":\n\n", 50), ask_endless("data: [DONE]\n\n", 60_000));
    assert!(silent.unwrap_err().contains("stall_timeout_seconds"));
    assert!(slow.unwrap_err().contains("timeout_seconds"));
    assert_eq!(done, Ok(Reply::default()));
}
