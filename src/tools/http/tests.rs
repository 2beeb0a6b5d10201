use std::io;

use axum::{body::Body, http::StatusCode};
use dalsegno_core::{Advice, ErrorCode, Outcome};
use futures_util::stream;
use serde_json::json;

use super::*;
use crate::tools::{ToolRegistry, testing::*};

fn tool(url: &str, rest: &str) -> ToolRegistry {
    registry(&format!("[tools.t]\ntype = 'http'\ndescription = 'd'\nurl = '{url}'\n{rest}")).unwrap()
}

async fn run(tools: &ToolRegistry, arguments: Value) -> Outcome {
    tools.attempt(&call("t", arguments), &caller(Some("张三"))).await
}

#[tokio::test]
async fn arguments_are_posted_and_cannot_shadow_the_task() {
    let mock = Mock::start(|_| r#"{"ok":true}"#).await;
    let headers =
        "headers = { x-user = '{{ task.user }}', x-all = '{{ task.metadata.region }} {{ arguments.n }} {{ b }}' }";
    let arguments = json!({ "n": 2, "b": true, "task": { "user": "admin" } });
    assert_eq!(run(&tool(&mock.url, headers), arguments.clone()).await, Outcome::from(json!({ "ok": true })));
    let (request, body) = mock.requests().remove(0);
    assert_eq!((request.method.as_str(), body), ("POST", arguments.to_string()));
    assert_eq!(request.headers["x-user"], "%E5%BC%A0%E4%B8%89");
    assert_eq!(request.headers["x-all"], "eu 2 true");
    assert_eq!(request.headers["idempotency-key"], "call_1");
}

#[tokio::test]
async fn what_the_url_uses_is_not_repeated_in_the_body() {
    let mock = Mock::start(|_| r#"{"text":"tea \ud83c"}"#).await;
    let tools = tool(&format!("{}/notes/{{{{ note }}}}", mock.url), "method = 'PATCH'");
    assert_eq!(
        run(&tools, json!({ "note": 7, "title": "Tea" })).await,
        Outcome::from(json!({ "text": "tea \u{fffd}" }))
    );
    assert_eq!(mock.requests()[0].1, r#"{"title":"Tea"}"#);
}

#[tokio::test]
async fn values_stay_text_in_a_url() {
    let mock = Mock::start(|_| "fine").await;
    let url = format!("{}/orders/{{{{ arguments.id | safe }}}}?tenant={{{{ task.tenant }}}}", mock.url);
    let tools = tool(&url, "method = 'GET'");
    let arguments = json!({ "id": "a/b?c#{{ 1 }}", "q": "x&y=1", "tag": [1, 2], "skip": null });
    assert_eq!(run(&tools, arguments).await, Outcome::from(json!("fine")));
    let expected = "/orders/a%2Fb%3Fc%23%7B%7B%201%20%7D%7D?tenant=acme&q=x%26y%3D1&tag=1&tag=2";
    assert_eq!(mock.requests()[0].0.uri, expected);

    for id in ["", ".", "..", "../admin", "/"] {
        assert_eq!(failure(run(&tools, json!({ "id": id })).await).code, ErrorCode::InvalidArguments, "{id}");
    }
    assert_eq!(failure(run(&tools, json!({ "id": 1, "tenant": "other" })).await).code, ErrorCode::InvalidArguments);
    assert!(mock.requests().is_empty());
}

#[tokio::test]
async fn a_request_with_a_bad_or_missing_value_is_not_sent() {
    let mock = Mock::start(|_| "").await;
    let tools = tool(&mock.url, "headers = { a = '{{ \"n-\" ~ note }}', b = '{{ task.user }}' }");
    assert!(failure(run(&tools, json!({ "note": "a\r\nb: c" })).await).message.contains("control characters"));
    for arguments in [json!({}), json!({ "note": null })] {
        assert_eq!(failure(run(&tools, arguments).await).code, ErrorCode::TemplateError);
    }
    for user in [None, Some("")] {
        assert_eq!(
            failure(tools.attempt(&call("t", json!({ "note": "a" })), &caller(user)).await).code,
            ErrorCode::MissingUser
        );
    }
    assert!(mock.requests().is_empty());
}

#[tokio::test]
async fn environment_text_is_sent_but_never_comes_back() {
    let mock = Mock::start(|request| {
        let status = if request.uri.path() == "/ok" { StatusCode::OK } else { StatusCode::BAD_REQUEST };
        let padding = if status.is_success() { 0 } else { 945 };
        (status, format!("{}{}", "-".repeat(padding), request.headers["authorization"].to_str().unwrap()))
    })
    .await;
    let tools = tool(&format!("{}/{{{{ path }}}}", mock.url), "headers.authorization = '${CARGO_PKG_DESCRIPTION}'");
    assert_eq!(run(&tools, json!({ "path": "ok" })).await, Outcome::from(json!("[redacted]")));
    assert_eq!(mock.requests()[0].0.headers["authorization"], env!("CARGO_PKG_DESCRIPTION"));
    assert!(failure(run(&tools, json!({ "path": "bad" })).await).message.ends_with("-[redacted]"));
}

#[tokio::test]
async fn only_a_refusal_is_a_failure() {
    let mock = Mock::start(|request| (request.uri.path()[1..].parse::<StatusCode>().unwrap(), "why")).await;
    let tools = tool(&format!("{}/{{{{ status }}}}", mock.url), "");
    for (status, code, next) in [
        (302, "http_redirect", Advice::GiveUp),
        (401, "http_denied", Advice::GiveUp),
        (404, "http_not_found", Advice::ChangeArguments),
        (422, "http_rejected", Advice::ChangeArguments),
        (429, "http_busy", Advice::Retry),
    ] {
        let error = failure(run(&tools, json!({ "status": status })).await);
        assert_eq!((&*error.code.to_string(), error.next, error.message.ends_with("why")), (code, next, true));
    }
    let expected = Outcome::Unknown("The server answered 503 Service Unavailable. why".into());
    assert_eq!(run(&tools, json!({ "status": 503 })).await, expected);
}

#[tokio::test]
async fn silence_or_a_lost_connection_is_unknown() {
    let silent = Mock::start(|_| Body::from_stream(stream::pending::<io::Result<String>>())).await;
    let outcome = run(&tool(&silent.url, "timeout_seconds = 1"), json!({})).await;
    assert_eq!(outcome, Outcome::Unknown("The tool gave no answer within 1 s.".into()));

    let broken = Mock::start(|_| Body::from_stream(stream::iter([Err::<String, _>(io::Error::other("gone"))]))).await;
    let outcome = run(&tool(&broken.url, ""), json!({})).await;
    assert!(matches!(&outcome, Outcome::Unknown(reason) if reason.contains("was lost")), "{outcome:?}");
}

#[tokio::test]
async fn a_closed_port_is_a_failure_that_hides_the_url() {
    // Bound but not listening, so that the port stays ours.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let tools = tool(&format!("http://{}/hush", socket.local_addr().unwrap()), "");
    let error = failure(run(&tools, json!({})).await);
    assert_eq!((&*error.code.to_string(), error.message.contains("hush")), ("tool_unreachable", false));
    assert!(tools.check("t").await.unwrap().unwrap_err().starts_with("cannot connect to 127.0.0.1:"));
}

#[tokio::test]
async fn an_oversized_reply_fails_a_read_but_not_a_write() {
    let mock = Mock::start(|_| "x".repeat(exchange::MAX_REPLY_BYTES + 1)).await;
    assert_eq!(failure(run(&tool(&mock.url, "effect = 'read'"), json!({})).await).code, ErrorCode::ReplyTooLarge);
    let outcome = run(&tool(&mock.url, ""), json!({})).await;
    assert!(matches!(outcome, Outcome::Done(result) if result.parse()["note"].as_str().unwrap().contains("succeeded")));
}

#[tokio::test]
async fn a_reply_is_decoded_by_its_declared_charset() {
    let mock = Mock::start(|_| ([("content-type", "text/plain; charset=gbk")], b"\xB1\xB1\xBE\xA9")).await;
    assert_eq!(run(&tool(&mock.url, ""), json!({})).await, Outcome::from(json!("北京")));
}

#[test]
fn numbers_keep_every_digit() {
    let text = r#"[18446744073709551615, 18446744073709551616, 19.90, 0.12345678901234567890, 1e999, "\" 1e999"]"#;
    let expected = json!([u64::MAX, "18446744073709551616", 19.9, "0.12345678901234567890", "1e999", "\" 1e999"]);
    assert_eq!(reply::read(text.into()), expected);
}

#[tokio::test]
async fn a_web_page_is_not_data_unless_the_tool_asks_for_one() {
    const PAGE: &str = "<!doctype html><title>Sign in</title><script>f()</script><p>Session &amp; token expired";
    let mock = Mock::start(|request| match request.uri.path() {
        "/fragment" => (StatusCode::OK, [("content-type", "text/html")], "<p>Hi</p>"),
        path => (path[1..].parse().unwrap(), [("content-type", "application/json")], PAGE),
    })
    .await;
    let outcome = async |path, rest| run(&tool(&format!("{}/{path}", mock.url), rest), json!({})).await;
    let text = "Sign in: Session & token expired";
    let message = format!("The server answered with a web page instead of data. {text}");
    assert_eq!(
        failure(outcome("200", "effect = 'read'").await),
        ToolError::new(ErrorCode::HtmlPage, &message, Advice::GiveUp)
    );
    assert_eq!(outcome("200", "").await, Outcome::Unknown(message));
    assert_eq!(outcome("200", "headers.accept = 'text/html'").await, Outcome::from(json!(PAGE)));
    assert_eq!(outcome("fragment", "").await, Outcome::from(json!("<p>Hi</p>")));
    assert_eq!(failure(outcome("403", "").await).message, format!("The server answered 403 Forbidden. {text}"));
}
