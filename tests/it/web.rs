//! `fetch_url`, `web_search`, and web pages where data was expected. Every address here is a mock of our own.

use std::sync::{Arc, Mutex};

use axum::{
    Router,
    body::Body,
    extract::Request,
    http::StatusCode,
    response::{Html, IntoResponse, Redirect, Response},
};
use futures_util::stream;

use crate::harness::*;

const GZIPPED_OPEN: &[u8] =
    b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x02\x03\xcb\x2f\x48\xcd\x03\x00\xa4\x83\x70\xa4\x04\x00\x00\x00";

struct Website {
    url: String,
    visits: Arc<Mutex<Vec<String>>>,
}

impl Website {
    async fn start() -> Self {
        let visits = Arc::new(Mutex::new(Vec::new()));
        let log = Arc::clone(&visits);
        let router = Router::new().fallback(async move |request: Request| {
            log.lock().unwrap().push(request.uri().to_string());
            if request.uri().path().ends_with("search") { search(&request) } else { page(&request) }
        });
        Self { url: listen(router).await, visits }
    }

    fn visits(&self) -> Vec<String> {
        self.visits.lock().unwrap().clone()
    }
}

fn page(request: &Request) -> Response {
    let typed = |media_type, body: &'static [u8]| ([("content-type", media_type)], body).into_response();
    match request.uri().path() {
        "/article" => Html("<title>On error 404</title><nav>Menu</nav><h1>Why</h1><a href=b>More</a>").into_response(),
        "/gbk" => typed("text/html; charset=gbk", b"<p>\xB1\xB1\xBE\xA9"),
        "/meta" => typed("text/html", b"<meta charset=big5><p>\xA5\x5F\xA8\xCA"),
        "/gzip" => ([("content-encoding", "gzip"), ("content-type", "text/plain")], GZIPPED_OPEN).into_response(),
        "/json" => typed("application/json", br#"{"a":"<b>"}"#),
        "/pdf" => typed("application/pdf", b"%PDF"),
        "/mislabelled" => typed("text/plain", b"%PDF-1.7"),
        "/challenge" => Html("<html><title>Just a moment...</title><p>Checking").into_response(),
        "/app" => Html("<div id=app></div><script>start()</script>").into_response(),
        "/deep" => Html(format!("{}bottom", "<div><span>".repeat(20_000))).into_response(),
        "/endless" => Body::from_stream(stream::repeat_with(|| std::io::Result::Ok("on ".repeat(999)))).into_response(),
        "/to" => Redirect::temporary(request.uri().query().unwrap()).into_response(),
        "/loop" => Redirect::temporary("/loop").into_response(),
        _ => (StatusCode::NOT_FOUND, Html("<h1>No such page</h1>")).into_response(),
    }
}

fn search(request: &Request) -> Response {
    let (title, url, text) = ("A &amp; <b>B</b>", "https://a.example/", "It&#x27;s a <strong>Vec</strong><String>");
    let hit = json!({ "title": title, "url": url, "content": text });
    let brave_hit = json!({ "title": title, "url": url, "description": text });
    let key = request.headers().get("x-subscription-token").map(|key| key.to_str().unwrap());
    let (status, body) = match (key, request.uri().query().unwrap()) {
        (None, "q=rust&format=json") => (200, json!({ "results": [hit, hit], "unresponsive_engines": [["x", "y"]] })),
        (None, "q=nothing&format=json") => (200, json!({ "results": [], "unresponsive_engines": [] })),
        (None, "q=down&format=json") => (200, json!({ "results": [], "unresponsive_engines": [["bing", "CAPTCHA"]] })),
        (None, "q=off&format=json") => (403, json!("Forbidden")),
        (Some("brave-key"), "q=rust&count=1") => (200, json!({ "type": "search", "web": { "results": [brave_hit] } })),
        (Some("brave-key"), "q=nothing&count=1") => (200, json!({ "type": "search" })),
        (Some(key), "q=off&count=1") => (422, json!({ "error": { "code": "SUBSCRIPTION_TOKEN_INVALID", "key": key } })),
        _ => (200, json!({})),
    };
    (StatusCode::from_u16(status).unwrap(), axum::Json(body)).into_response()
}

/// An agent that calls its one tool with the task's input as the arguments.
struct Agent(Mock, Server);

impl Agent {
    async fn with(tool: &'static str, config: &str) -> Self {
        let config = format!("agents.test.tools = ['{tool}']\ntools.fetch_url.approval = 'never'\n{config}");
        let (mock, server) = start(&config, passing_input_to(tool)).await;
        Self(mock, server)
    }

    /// The outcome in the trace, and the envelope that the model saw.
    async fn call(&self, arguments: Value) -> (String, Value) {
        let (id, _) = self.1.run(&arguments.to_string()).await;
        (self.1.outcomes(&id, 1).await.remove(0), self.0.asks().last().unwrap().results[0].clone())
    }

    async fn assert_outcome(&self, arguments: Value, expected: &str, cause: &str) {
        let (outcome, result) = self.call(arguments).await;
        assert!(outcome == expected && result.to_string().contains(cause), "not {expected}, {cause}: {result:.500}");
    }
}

#[tokio::test]
async fn pages_come_back_as_markdown_and_data_as_it_is() {
    let (site, agent) = (Website::start().await, Agent::with("fetch_url", "server.allow_hosts = ['127.0.0.1']").await);
    let at = |path| format!("{}/{path}", site.url);
    let article = format!("# Why\n\n[More]({})", at("b"));
    for (path, expected) in [
        ("to?/article", json!({ "url": at("article"), "title": "On error 404", "content": article })),
        ("gbk", json!({ "url": at("gbk"), "content": "北京" })),
        ("meta", json!({ "url": at("meta"), "content": "北京" })),
        ("gzip", json!({ "url": at("gzip"), "content": "open" })),
        ("json", json!({ "url": at("json"), "content": r#"{"a":"<b>"}"# })),
        ("deep", json!({ "url": at("deep"), "content": "bottom" })),
    ] {
        assert_eq!(agent.call(json!({ "url": at(path) })).await.1["result"], expected);
    }
}

#[tokio::test]
async fn what_is_not_a_whole_page_is_never_a_success() {
    let (site, agent) = (Website::start().await, Agent::with("fetch_url", "server.allow_hosts = ['127.0.0.1']").await);
    for (path, outcome, cause) in [
        ("absent", "error http_not_found", "404 Not Found. No such page"),
        ("challenge", "error error_page", "Just a moment...: Checking"),
        ("app", "error empty_page", "JavaScript"),
        ("pdf", "error unsupported_content", "application/pdf"),
        ("mislabelled", "error unsupported_content", "labelled as text"),
        ("loop", "error http_redirect", "more than 5 times"),
        ("to?data:,hello", "error http_redirect", "not http"),
        ("endless", "partial page_too_large", "on on on"),
    ] {
        agent.assert_outcome(json!({ "url": format!("{}/{path}", site.url) }), outcome, cause).await;
    }
    assert_eq!(site.visits().iter().filter(|path| *path == "/loop").count(), 6);
    for (url, cause) in
        [("data:,hello", "not http"), ("page", "whole"), (&site.url.replace("//", "//a:b@"), "password")]
    {
        agent.assert_outcome(json!({ "url": url }), "error invalid_arguments", cause).await;
    }
}

#[tokio::test]
async fn a_private_address_is_refused_by_name_by_number_and_after_a_redirect() {
    let (site, agent) = (Website::start().await, Agent::with("fetch_url", "").await);
    let at = |host| site.url.replace("127.0.0.1", host);
    for host in ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"] {
        agent.assert_outcome(json!({ "url": at(host) }), "error address_refused", "allow_hosts").await;
    }
    assert!(site.visits().is_empty());

    let agent = Agent::with("fetch_url", "server.allow_hosts = ['localhost']").await;
    let path = format!("/to?{}/article", site.url);
    agent.assert_outcome(json!({ "url": at("localhost") + &path }), "error address_refused", "allow_hosts").await;
    assert_eq!(site.visits(), [path]);
}

#[tokio::test]
async fn both_search_providers_give_plain_results_and_name_their_failures() {
    let site = Website::start().await;
    let searxng = Agent::with("web_search", &format!("tools.web_search.url = '{}'", site.url)).await;
    let brave =
        format!("tools.web_search = {{ provider = 'brave', api_key = 'brave-key', url = '{}/search' }}", site.url);
    let brave = Agent::with("web_search", &brave).await;
    let query = |query| json!({ "query": query, "count": 1 });
    for agent in [&searxng, &brave] {
        let hit = json!({ "title": "A & B", "url": "https://a.example/", "snippet": "It's a Vec<String>" });
        assert_eq!(agent.call(query("rust")).await.1["result"], json!([hit]));
        assert_eq!(agent.call(query("nothing")).await.1["result"], json!([]));
        agent.assert_outcome(query("odd"), "error search_unavailable", "not a list").await;
        agent.assert_outcome(query(" "), "error invalid_arguments", "1 to 400").await;
    }
    searxng.assert_outcome(query("down"), "error search_unavailable", "bing: CAPTCHA").await;
    searxng.assert_outcome(query("off"), "error http_denied", "search.formats").await;
    brave.assert_outcome(query("off"), "error http_denied", "refused the `api_key`").await;
    assert!(!brave.1.site.holds("brave-key").await);
}

#[tokio::test]
async fn a_web_page_is_not_the_result_of_an_operators_tool() {
    let site = Website::start().await;
    let agent = Agent::with("look", &format!("tools.look.url = '{}/challenge'", site.url)).await;
    agent.assert_outcome(json!({ "id": "a" }), "error html_page", "Just a moment").await;
}

#[tokio::test]
async fn a_bad_setting_stops_the_start() {
    let mock = Mock::start(|_| answer("done")).await;
    for (config, cause) in [
        ("server.allow_hosts = ['*.internal']", "`*.internal` is not a host name"),
        ("tools.web_search = {}", "needs the instance's `url`"),
        ("tools.web_search = { provider = 'brave', url = '${MOCK}' }", "needs an `api_key`"),
        ("tools.web_search = { provider = 'other', url = '${MOCK}' }", "not \"other\""),
    ] {
        Site::new(&mock, config).await.run(&["run", "go"]).await.assert_failed("invalid_config", cause);
    }
}
