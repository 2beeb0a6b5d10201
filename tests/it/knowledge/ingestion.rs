//! Adding, replacing and deleting documents.

use super::*;
use crate::harness::embedder::{Embedder, Mood};

async fn counts(site: &Site) -> Vec<String> {
    let count = |table| format!("SELECT CAST(count(*) AS TEXT) FROM knowledge_{table}");
    site.sql(&["chunks", "vectors", "terms", "sources"].map(count).join(" UNION ALL ")).await
}

#[tokio::test]
async fn the_old_version_is_searched_until_the_new_is_whole_also_through_a_crash() {
    let embedder = Embedder::start().await;
    let (_mock, server) = serve(&embedder.config("first"), searcher).await;
    let path = add_text(&server, "a", &sections(3, "old")).await;
    embedder.turn(Mood::HungOnBatches);
    embedder.take_texts();
    assert_eq!(queue(&server, json!({ "name": "a", "text": sections(70, "new") })).await, path);
    eventually("the new chunks to be stored", async || !embedder.take_texts().is_empty()).await;
    let texts = async |api: &Api| found(api, "old+new&limit=100", "text").await;
    assert_eq!(texts(&server).await, ["old n0", "old n1", "old n2"]);

    let site = server.kill();
    embedder.turn(Mood::Well);
    let server = site.serve().await;
    indexed(&server).await;
    let texts = texts(&server).await;
    assert!(texts.len() == 70 && texts.iter().all(|text| text.starts_with("new")), "{texts:?}");
    eventually("the old chunks to go", async || counts(&site).await == ["70", "70", "72", "0"]).await;
}

#[tokio::test]
async fn unchanged_content_is_not_read_again_and_a_failed_replacement_keeps_the_last_good_one() {
    let embedder = Embedder::start().await;
    let (_mock, server) = serve(&embedder.config("first"), searcher).await;
    let path = add_text(&server, "a", "Green tea.").await;
    assert_eq!(embedder.take_texts(), ["Green tea."]);
    let again = json!({ "name": "a", "text": "Green tea.", "metadata": { "year": 2026 } });
    let document = server.post(&format!("{BASE}/documents"), again).await.expect(202);
    assert_eq!((&document["status"], &document["metadata"]["year"]), (&json!("ready"), &json!(2026)));
    assert!(embedder.take_texts().is_empty());

    add_text(&server, "a", " \n").await;
    assert_eq!(server.get(&path).await.expect(200)["error"], "It has no text.");
    assert_eq!(found(&server, "tea", "text").await, ["Green tea."]);
}

#[tokio::test]
async fn what_is_deleted_is_gone_from_the_index_and_the_file() {
    let embedder = Embedder::start().await;
    let (_mock, server) = serve(&embedder.config("first"), searcher).await;
    let upload = async |word| json!({ "name": word, "file": server.upload("a.md", sections(40, word)).await });
    let (one, _) = (add(&server, upload("zebra").await).await, add(&server, upload("quokka").await).await);
    assert!(server.site.holds("zebra").await && found(&server, "zebra", "name").await[0] == "zebra");

    server.delete(&one).await.expect(204);
    assert!(found(&server, "zebra", "name").await.iter().all(|name| name == "quokka"));
    eventually("its bytes to go", async || !server.site.holds("zebra").await).await;
    server.delete(&one).await.expect(404);
    server.delete(BASE).await.expect(204);
    assert_eq!(counts(&server.site).await, ["0"; 4]);
    eventually("its bytes to go", async || !server.site.holds("quokka").await).await;
    server.put(BASE, json!({})).await.expect(200);
    assert!(found(&server, "quokka", "name").await.is_empty());
}

#[tokio::test]
async fn another_embedder_indexes_again_in_the_background_and_keywords_serve_meanwhile() {
    let embedder = Embedder::start().await;
    let (_mock, server) = serve("", searcher).await;
    for (name, text) in [("animal", "A dog."), ("cup", "Some tea."), ("place", "In Oslo.")] {
        add_text(&server, name, text).await;
    }
    assert!(search(&server, "dog").await["warning"].as_str().unwrap().contains("keywords alone"));
    let mut site = server.kill();
    for model in ["first", "second"] {
        site.configure(&embedder.config(model));
        let server = site.serve().await;
        let meanwhile = search(&server, "dog").await;
        assert_eq!((&meanwhile["data"][0]["name"], meanwhile["data"].as_array().unwrap().len()), (&json!("animal"), 1));
        assert!(meanwhile["warning"].as_str().unwrap().starts_with("3 passages"), "{meanwhile}");
        indexed(&server).await;
        assert_eq!(
            [&found(&server, "pet", "name").await[0], &found(&server, "drink", "name").await[0]],
            ["animal", "cup"]
        );
        site = server.kill();
    }
}

#[tokio::test]
async fn a_backup_brings_a_base_back_searchable() {
    let (mock, server) = serve("", searcher).await;
    add_text(&server, "a", &sections(200, "退货")).await;
    assert_eq!(server.site.run(&["backup", "saved"]).await.code, Some(0));
    let restored = Site::new(&mock, "").await;
    let ran = restored.run(&["restore", server.site.path("saved").to_str().unwrap()]).await;
    assert_eq!(ran.code, Some(0), "{ran:?}");
    let server = restored.serve().await;
    add_text(&server, "b", "n199").await;
    assert_eq!(found(&server, "n199", "text").await, ["n199", "退货 n199"]);
}

#[tokio::test]
async fn a_bad_request_names_its_field() {
    let (_mock, server) = serve("", searcher).await;
    for (body, field) in [
        (json!({ "text": "a" }), "name"),
        (json!({ "name": "a" }), "text"),
        (json!({ "name": "a\u{0}", "text": "a" }), "name"),
        (json!({ "name": "a", "text": "a", "readers": ["ann"] }), "readers"),
    ] {
        server.post(&format!("{BASE}/documents"), body).await.assert_error(400, "invalid_request", field);
    }
    for (query, field) in [("query=+", "query"), ("query=a&limit=0", "limit"), ("query=a&year=1", "year")] {
        server.get(&format!("{BASE}/search?{query}")).await.assert_error(400, "invalid_request", field);
    }
    server.put("/v1/knowledge/a%20b", json!({})).await.assert_error(400, "invalid_request", "base");
    server.get("/v1/knowledge/other").await.assert_error(404, "not_found", "knowledge base");
}
