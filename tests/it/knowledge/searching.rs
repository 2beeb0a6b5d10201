//! Ranking, filters and the reranker.

use super::*;

#[tokio::test]
async fn the_full_text_index_finds_words_in_both_languages_and_takes_any_query_as_words() {
    let (_mock, server) = serve("", searcher).await;
    add_text(&server, "filler", &sections(400, "goods 商品")).await;
    for name in ["returns.pdf", "保修条款.pdf"] {
        add_file(&server, name).await;
    }
    let best = search(&server, "returning+opened+electronic+goods").await["data"][0].take();
    assert_eq!(
        (&best["name"], &best["page"], &best["section"]),
        (&json!("returns.pdf"), &json!(2), &json!("Returns and refunds > Electronics"))
    );
    assert!(found(&server, "商品进水了怎么办", "text").await[0].starts_with("因进水"));
    assert_eq!(found(&server, "%22n7%22+NOT+(NEAR*+%27:%26|!", "text").await[0], "goods 商品 n7");
    assert!(found(&server, &"y".repeat(5000), "text").await.is_empty());
}

#[tokio::test]
async fn labels_narrow_a_search_and_a_model_may_use_only_those_that_its_agent_names() {
    let (mock, server) = start(
        "agents.test = { tools = [], knowledge = ['shop'], knowledge_filters = { year = 'Such as 2026' } }",
        passing_input_to("search_knowledge"),
    )
    .await;
    server.put(BASE, json!({})).await.expect(200);
    for year in [2025, 2026] {
        add(&server, json!({ "name": year.to_string(), "text": "Prices.", "metadata": { "year": year } })).await;
    }
    assert_eq!(found(&server, "prices&metadata.year=2026", "name").await, ["2026"]);
    server.run(r#"{"query": "prices", "year": "2025"}"#).await;
    assert_eq!(mock.asks()[1].last()["passages"], json!([{ "ref": 1, "document": "2025", "text": "Prices." }]));
}

#[tokio::test]
async fn a_reranker_outweighs_the_first_ranking_and_a_search_outlives_its_failure() {
    let reranker = Recorder::start().await;
    let config = format!("reranker = {{ base_url = '{}/v1', model = 'judge', api_key = 'hush-rerank' }}", reranker.url);
    let (_mock, server) = serve(&config, searcher).await;
    add_text(&server, "a", "# One\ntea\n# Two\ntea and much else besides").await;
    let unranked = search(&server, "tea").await;
    assert!(
        unranked["data"][0]["section"] == "One" && unranked["warning"].as_str().unwrap().contains("not reranked"),
        "{unranked}"
    );

    let scores = json!({ "results": [{ "index": 1, "relevance_score": 0.9 }, { "index": 0, "relevance_score": 0.2 }] });
    reranker.reply("/v1/rerank", "application/json", scores.to_string());
    assert_eq!(found(&server, "tea&limit=1", "section").await, ["Two"]);
    let request = reranker.take().pop().unwrap();
    let expected =
        json!({ "model": "judge", "query": "tea", "documents": ["One\ntea", "Two\ntea and much else besides"] });
    assert_eq!((request.header("authorization"), request.text()), ("Bearer hush-rerank", expected.to_string()));
}

#[tokio::test]
#[ignore = "downloads the real model: set DALSEGNO_TEST_MODEL_CACHE to a folder to keep it in"]
async fn with_the_real_model_a_question_finds_its_passage_in_the_other_language() {
    let site = Site::with_the_real_hub().await;
    // The command waits for the download, which may take longer than the harness does.
    assert!(site.command(&["knowledge", "sync", "shop", EXAMPLES]).status().unwrap().success());
    let server = site.serve().await;
    eventually("the model to load", async || search(&server, "hello").await["warning"].is_null()).await;
    for (question, section) in [
        ("包裹丢了怎么办", "Delivery > Lost parcels"),
        ("When do my loyalty points expire?", "会员规则 > 积分"),
        ("Is water damage covered by the warranty?", "保修条款 > 不予保修的情形"),
    ] {
        let found = found(&server, &format!("{question}&limit=3"), "section").await;
        assert!(found.iter().any(|it| it == section), "{question}: {found:?}");
    }
}
