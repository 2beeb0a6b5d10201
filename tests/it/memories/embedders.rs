//! An endpoint that fails, is fussy, or gets another model.

use super::*;
use crate::harness::embedder::{KEY, Mood};

#[tokio::test]
async fn while_the_endpoint_is_down_memory_goes_by_keywords_and_afterwards_it_catches_up() {
    let (embedder, server) = start_with_embedder().await;
    let edited = add(&server, "Lives in Oslo.").await;
    embedder.turn(Mood::Down);
    edit(&server, &edited, json!({ "text": "Has a dog." })).await.expect(200);
    add(&server, "Likes tea.").await;
    let found = search(&server, "dogs").await;
    assert_eq!(texts(&found), ["Has a dog."]);
    assert_warns(&found, "503");

    embedder.turn(Mood::Well);
    eventually("the pause to end", async || search(&server, "pet").await.get("warning").is_none()).await;
    assert_eq!([best(&server, "pet").await, best(&server, "drink").await], ["Has a dog.", "Likes tea."]);
    embedder.turn(Mood::Garbled);
    assert_warns(&search(&server, "dogs").await, "no usable reply");
    assert!(!server.site.holds(KEY).await && !found.to_string().contains(KEY));
}

#[tokio::test]
async fn an_endpoint_that_hangs_costs_one_call_its_wait() {
    let (embedder, server) = start_with_embedder().await;
    embedder.turn(Mood::Hung);
    add(&server, "Has a dog.").await;
    for _ in 0..3 {
        assert_warns(&search(&server, "dog").await, "did not answer");
    }
    assert_eq!(embedder.take_texts(), ["Has a dog."]);
}

#[tokio::test]
async fn a_change_of_model_embeds_again_and_never_compares_with_old_vectors() {
    let (embedder, server) = start_with_embedder().await;
    for text in ["Has a dog.", "Likes tea.", "Lives in Oslo."] {
        add(&server, text).await;
    }
    let site = server.kill();
    embedder.configure(&site, "second");
    embedder.turn(Mood::NoBatches);
    let server = site.serve().await;
    let found = search(&server, "pet").await;
    assert_eq!(found["data"], json!([]));
    assert_warns(&found, "3 of the memories");

    embedder.turn(Mood::Well);
    eventually("new vectors", async || search(&server, "pet").await.get("warning").is_none()).await;
    let server = server.kill().serve().await;
    embedder.take_texts();
    assert_eq!([best(&server, "pet").await, best(&server, "city").await], ["Has a dog.", "Lives in Oslo."]);
    assert_eq!(embedder.take_texts(), ["pet", "city"], "the new vectors were stored");
}

#[tokio::test]
async fn a_job_that_a_crash_cut_short_goes_on_without_a_search() {
    let (embedder, server) = start_with_embedder().await;
    add(&server, "Has a dog.").await;
    let site = server.kill();
    let name = site.sql("SELECT embedder FROM memories").await.remove(0);
    let target = format!(r#"{{"embedder":"{name}","dimensions":{}}}"#, name.rsplit('/').next().unwrap());
    site.execute("UPDATE memories SET embedder = NULL, embedding = NULL").await;
    embedder.take_texts();
    let leased_job = format!(
        "INSERT INTO jobs (tenant, kind, subject, argument, attempts, due_at)
         SELECT tenant, 'embed', user_id, '{target}', 1, 0 FROM memory_heads"
    );
    site.execute(&leased_job).await;
    let server = site.serve().await;
    eventually("the job to end", async || site.sql("SELECT kind FROM jobs").await.is_empty()).await;
    assert_eq!(site.sql("SELECT embedder FROM memories").await, [name]);
    assert_eq!(embedder.take_texts(), ["Has a dog."]);

    site.execute(&leased_job.replace(", 0 FROM", ", 9000000000000 FROM")).await;
    let user = site.sql("SELECT subject FROM jobs").await.remove(0);
    assert!(server.delete(&format!("/v1/users/{user}")).await.status < 300);
    assert_eq!(site.sql("SELECT subject FROM jobs WHERE kind = 'embed'").await, [""; 0]);
}

#[tokio::test]
async fn what_an_endpoint_turns_down_is_sent_in_smaller_parts_and_holds_up_nothing_else() {
    let (embedder, server) = start_with_embedder().await;
    let long = format!("Has a dog{}", ", you know".repeat(100));
    for text in [&long, "A forbidden word.", "Likes tea."] {
        add(&server, text).await;
    }
    let site = server.kill();
    embedder.configure(&site, "second");
    embedder.turn(Mood::Fussy);
    let server = site.serve().await;
    assert_eq!(best(&server, "pet").await, long);
    assert_warns(&search(&server, "forbidden").await, "refused");
    embedder.take_texts();
    assert_eq!(best(&server, "drink").await, "Likes tea.");
    assert_eq!(embedder.take_texts(), ["drink"]);
}

#[tokio::test]
async fn check_tries_an_endpoint_and_names_a_config_that_contradicts_itself() {
    let (embedder, site) = (Embedder::start().await, Site::empty().await);
    assert!(!site.run(&["check", "--live"]).await.stdout.contains("embeddings"));
    embedder.configure(&site, "first");
    assert!(site.run(&["check", "--live"]).await.stdout.contains("ok    embeddings: its vectors have 20 dimensions"));
    embedder.turn(Mood::Down);
    let failed = site.run(&["check", "--live"]).await;
    assert!(failed.code == Some(1) && failed.stdout.contains("503") && !failed.stdout.contains(KEY), "{failed:?}");

    for (table, cause) in [
        ("base_url = 'http://example.com'", "`model` is missing"),
        ("model = 'some-model'", "need a `base_url`"),
        ("folder = 'model'\nkeywords_only = true", "only one of"),
    ] {
        site.write("dalsegno.toml", &format!("[embeddings]\n{table}"));
        site.run(&["check"]).await.assert_failed("invalid_config", cause);
    }
}

#[tokio::test]
async fn a_recall_that_stores_vectors_beside_other_reads_blocks_no_write() {
    let embedder = Embedder::start().await;
    let config = |model| format!("agents.test.tools = ['recall', 'look']\n{}", embedder.config(model));
    let (mock, server) = start(&config("first"), |ask| {
        let call = |at: usize| match at {
            0 => ("recall", json!({ "query": "pet" })),
            _ => ("look", json!({ "id": "a", "hold": at.to_string() })),
        };
        if ask.step == 1 { calls::<32>(std::array::from_fn(call)) } else { answer("done") }
    })
    .await;
    for number in 0..100 {
        add(&server, &format!("Has dog number {number}.")).await;
    }
    // Under another model, the recall must store a new vector for each note.
    let site = server.kill();
    site.configure(&config("second"));
    let server = site.serve().await;
    let id = server.submit_as(json!({ "agent": "test", "input": "go", "user": USER })).await;
    let mut events = server.events(&id).await;
    // Each result is saved by itself, so one of those commits meets the recall's transaction.
    for hold in 1..32 {
        mock.open(&hold.to_string());
        events.until("tool.completed").await;
    }
    assert_eq!(server.ended(&id).await["output"], "done");
}
