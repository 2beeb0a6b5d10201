//! From the marks in an answer to the task's citations.

use super::*;

const QUOTE: &str = "Electronics that have been opened can be returned within 14 days.";

/// It searches, and then gives each answer of its input in turn.
fn answering(ask: &Ask) -> Reply {
    let answers: Vec<_> = ask.input.split('|').collect();
    match ask.results.is_empty() {
        true => calls([("search_knowledge", json!({ "query": "opened electronics" }))]),
        false if ask.body.to_string().contains("bears out") => answer(answers[answers.len() - 1]),
        false => answer(answers[0]),
    }
}

async fn serve_returns(model: fn(&Ask) -> Reply) -> (Mock, Server, String) {
    let (mock, server) = serve("", model).await;
    let path = add_file(&server, "returns.pdf").await;
    (mock, server, path)
}

#[tokio::test]
async fn an_answer_cites_its_document_page_and_quote_and_replays_once_the_document_is_gone() {
    let (mock, server, path) = serve_returns(answering).await;
    let (id, task) = server.run("Opened ones, for 14 days [1].").await;
    let expected =
        json!([{ "ref": 1, "document_id": path.rsplit('/').next(), "name": "returns.pdf", "page": 2, "quote": QUOTE }]);
    assert_eq!((&task["citations"], mock.asks().len()), (&expected, 2));
    assert_eq!(server.journal(&id).await.last().unwrap().data["citations"], expected);
    assert_eq!(mock.asks()[0].tools(), ["search_knowledge", "read_knowledge"]);

    server.delete(&path).await.expect(204);
    assert_eq!(server.post(&format!("/v1/tasks/{id}/replay"), json!({})).await.expect(200)["identical"], true);
}

#[tokio::test]
async fn a_made_up_citation_is_sent_back_once_and_then_dropped_and_flagged() {
    let (mock, server, _) = serve_returns(answering).await;
    let (id, mended) = server.run("Always [8].|For 14 days [1].").await;
    assert_eq!((&mended["citations"][0]["quote"], &mended["dropped_citations"]), (&json!(QUOTE), &Value::Null));
    assert!(server.journal(&id).await.iter().any(|frame| frame.data["guard"] == "false_citation"));

    let (_, insisted) = server.run("Yes [1: \"returned within 40 days\"], for 14 days [1].").await;
    assert_eq!(insisted["output"], "Yes, for 14 days [1].");
    assert_eq!((insisted["citations"].as_array().unwrap().len(), mock.asks().len()), (1, 6));
    assert_eq!(insisted["dropped_citations"], json!(["[1: \"returned within 40 days\"]"]));
}

#[tokio::test]
async fn passages_keep_their_numbers_through_parallel_searches_and_a_thread_but_not_into_another() {
    let (mock, server, _) = serve_returns(|ask| match (ask.input.as_str(), ask.step) {
        ("first", 1) => calls(
            ["electronics", "engraved", "restocking"].map(|query| ("search_knowledge", json!({ "query": query }))),
        ),
        _ => answer("Not gift cards [2]."),
    })
    .await;
    let cited = async |input: &str, thread: &str| {
        server.run_with(json!({ "input": input, "thread_id": thread })).await.1["citations"].take()
    };
    let first = cited("first", "t").await;
    let refs =
        Vec::from_iter(mock.asks()[1].results.iter().map(|it| it["result"]["passages"][0]["ref"].as_u64().unwrap()));
    assert!(refs[0] == refs[2] && refs[0] + refs[1] == 3, "{refs:?}");
    assert_eq!((first.as_array().unwrap().len(), cited("second", "t").await), (1, first));
    assert_eq!(cited("second", "other").await, json!([]));
}

#[tokio::test]
async fn a_passage_that_did_not_fit_was_not_shown_and_cannot_be_cited() {
    let config = "agents.test = { tools = [], knowledge = ['shop'], max_result_chars = 700 }";
    let (mock, server) = start(config, answering).await;
    server.put(BASE, json!({})).await.expect(200);
    add_text(&server, "a", &sections(3, &"opened ".repeat(50))).await;
    let (_, task) = server.run("So [1][2].").await;
    assert_eq!(mock.asks()[1].last()["passages"].as_array().unwrap().len(), 1);
    assert_eq!(task["dropped_citations"], json!(["[2]"]));
}

#[tokio::test]
async fn the_other_protocols_and_a_users_browser_get_the_citations() {
    let (_mock, server, _) = serve_returns(answering).await;
    let (text, messages) = ("For 14 days [1].", json!([{ "id": "m", "role": "user", "content": "For 14 days [1]." }]));
    let message = json!({ "message": { "messageId": "m", "role": "ROLE_USER", "parts": [{ "text": text }] } });
    let rpc = |method: &str, params: &Value| json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
    let token = server.post("/v1/users/ann/tokens", json!({ "agents": ["test"] })).await.expect(201);
    let (browser, client) = (
        server.with_key(token["token"].as_str().unwrap()),
        server.with("a2a-version", "1.0").with("accept", "application/json, text/event-stream"),
    );
    for stream in [false, true] {
        for (api, path, body) in [
            (&client, "/v1/chat/completions", json!({ "model": "test", "messages": messages, "stream": stream })),
            (&client, "/v1/responses", json!({ "model": "test", "input": text, "stream": stream })),
            (&client, "/a2a/test", rpc(if stream { "SendStreamingMessage" } else { "SendMessage" }, &message)),
            (
                &client,
                "/v1/agents/test/ag-ui",
                json!({ "threadId": stream.to_string(), "runId": stream.to_string(), "messages": messages }),
            ),
            (&browser, "/v1/tasks", json!({ "agent": "test", "input": text, "stream": stream, "wait": !stream })),
        ] {
            let reply = api.post(path, body).await.expect(200).to_string().replace('\\', "");
            assert!(reply.contains(&format!("\"quote\":\"{QUOTE}\"")), "{path} {stream}: {reply}");
        }
    }
    let response = server.post("/v1/responses", json!({ "model": "test", "input": text })).await.expect(200);
    let annotation = &response["output"][0]["content"][0]["annotations"][0];
    assert_eq!((&annotation["filename"], &annotation["index"]), (&json!("returns.pdf"), &json!(12)));
}

#[tokio::test]
async fn a_suite_can_expect_citations() {
    let (_mock, server, _) = serve_returns(answering).await;
    let case = |name: &str, goal: &str, citations: &str| {
        format!("[[cases]]\nname = '{name}'\ngoal = '{goal}'\ncitations = [{citations}]\n")
    };
    let cases = [
        case("right", "For 14 days [1].", "{ name = 'returns.pdf', page = 2, quote = '14 DAYS' }"),
        case("other-page", "For 14 days [1].", "{ name = 'returns.pdf', page = 1 }"),
        case("unwanted", "For 14 days [1].", ""),
        case("made-up", "For ever [8].", ""),
    ];
    server.site.write("suite.toml", &format!("agent = 'test'\n{}", cases.concat()));
    let report = server.site.run(&["eval", "suite.toml", "--json", "--url", &server.url]).await.json();
    let faults =
        report["cases"].as_array().unwrap().iter().map(|case| case["runs"][0]["faults"][0]["message"].as_str());
    let expected = ["does not cite returns.pdf, page 1", "cites returns.pdf", "made up the citation [8]"]
        .map(|it| format!("the answer {it}"));
    assert_eq!(Vec::from_iter(faults), [None, Some(&*expected[0]), Some(&*expected[1]), Some(&*expected[2])]);
}

#[tokio::test]
async fn a_documents_passages_open_at_a_quotation() {
    let (_mock, server) = serve("", searcher).await;
    let text: String =
        (1..=9).map(|rule| format!("# Rule {rule}\n\n{}\n\n", format!("第{rule}条 100% 有效。").repeat(40))).collect();
    let path = add_text(&server, "rules.md", &text).await;
    let passages = format!("/v1/documents/{}/passages", path.rsplit('/').next().unwrap());
    let page = server.get(&format!("{passages}?containing=第7条 100%25&limit=2")).await.expect(200);
    assert_eq!((&page["data"][1]["number"], &page["data"][1]["section"]), (&page["quoted"], &json!("Rule 7")));
    assert_eq!((&page["name"], &page["base"], &page["has_more"]), (&json!("rules.md"), &json!("shop"), &json!(true)));
    let unquoted = server.get(&format!("{passages}?containing=第_条")).await.expect(200);
    assert_eq!((&unquoted["quoted"], &unquoted["data"][0]["number"]), (&Value::Null, &json!(1)));
    server.delete(&path).await.expect(204);
    server.get(&passages).await.assert_error(404, "not_found", "document");
}
