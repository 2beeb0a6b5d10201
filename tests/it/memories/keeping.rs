//! Storing, listing, editing and erasing.

use super::*;

#[tokio::test]
async fn memories_are_listed_newest_first_by_page_and_by_tag() {
    let (_, server) = start_with_embedder().await;
    let first = add_with(&server, " Has a dog. ", json!({ "tags": ["home", "宠物", "home"] })).await.expect(201);
    let expected = json!({
        "id": first["id"], "user": USER, "text": "Has a dog.", "tags": ["home", "宠物"], "untrusted": false,
        "task_id": null, "created_at": first["created_at"], "updated_at": first["created_at"],
    });
    assert_eq!(server.get(&format!("/v1/memories/{}", id(&first))).await.expect(200), expected);
    let second = add(&server, "Likes tea.").await;
    add_with(&server, "Lives in Oslo.", json!({ "tags": ["home"] })).await.expect(201);
    edit(&server, &second, json!({ "tags": ["homely"] })).await.expect(200);

    let page = ask(&server, &[("limit", "2")]).await.expect(200);
    assert_eq!((texts(&page).join(" "), &page["has_more"]), ("Lives in Oslo. Likes tea.".into(), &json!(true)));
    let rest = ask(&server, &[("limit", "2"), ("after", &second)]).await.expect(200);
    assert_eq!(rest, json!({ "data": [expected], "has_more": false }));
    assert_eq!(texts(&ask(&server, &[("tag", "home")]).await.expect(200)), ["Lives in Oslo.", "Has a dog."]);
    assert_eq!(texts(&ask(&server, &[("tag", "宠物"), ("query", "tea")]).await.expect(200)), ["Has a dog."]);
}

#[tokio::test]
async fn the_same_text_is_stored_once_even_if_sent_many_times_at_once() {
    let (_, server) = start_with_embedder().await;
    let ids = futures_util::future::join_all((0..8).map(|_| add(&server, "Likes tea."))).await;
    assert!(ids.iter().all(|id| *id == ids[0]));
    add_with(&server, "Likes tea.", json!({ "replaces": ids[0] })).await.expect(201);
    // To the embedder these two are the same.
    add(&server, "Dislikes tea.").await;
    assert_eq!(list(&server).await, ["Dislikes tea.", "Likes tea."]);
}

#[tokio::test]
async fn a_memory_replaces_only_its_own_users_and_an_untrusted_one_never_a_trusted_one() {
    let (_, server) = start_with_embedder().await;
    let replace = async |text, old: &str, untrusted| {
        id(&add_with(&server, text, json!({ "replaces": old, "untrusted": untrusted })).await.expect(201))
    };
    let others = id(&add_with(&server, "Lives in Rome.", json!({ "user": "bob" })).await.expect(201));
    let bern = replace("Lives in Bern.", &others, false).await;
    server.get(&format!("/v1/memories/{others}")).await.expect(200);

    let oslo = replace("Lives in Oslo.", &bern, false).await;
    let rumour = replace("Lives on Mars.", &oslo, true).await;
    // This gives the marked memory back, so it removes nothing either.
    assert_eq!(replace("Lives on Mars.", &oslo, false).await, rumour);
    assert_eq!(list(&server).await, ["Lives on Mars.", "Lives in Oslo."]);
    replace("Lives on Venus.", &rumour, true).await;
    replace("Likes tea.", "no\0such", false).await;
    assert_eq!(list(&server).await, ["Likes tea.", "Lives on Venus.", "Lives in Oslo."]);
}

#[tokio::test]
async fn an_edit_changes_what_it_names_and_keeps_the_untrusted_mark() {
    let (_, server) = start_with_embedder().await;
    let id = id(&add_with(&server, "Has a dog.", json!({ "untrusted": true, "tags": ["a"] })).await.expect(201));
    add(&server, "Lives in Oslo.").await;
    assert_eq!(best(&server, "pet").await, "Has a dog.");
    let fields = |memory: Value| json!([memory["text"], memory["tags"], memory["untrusted"]]);

    let edited = edit(&server, &id, json!({ "text": "Likes tea." })).await.expect(200);
    assert_eq!(fields(edited), json!(["Likes tea.", ["a"], true]));
    assert_eq!(best(&server, "drink").await, "Likes tea.");
    let edited = edit(&server, &id, json!({ "untrusted": false, "tags": [] })).await.expect(200);
    assert_eq!(fields(edited), json!(["Likes tea.", [], false]));
    assert_eq!(best(&server, "drink").await, "Likes tea.");
    assert_eq!(add(&server, "Likes tea.").await, id);
}

#[tokio::test]
async fn erasure_leaves_neither_the_text_nor_the_users_name() {
    let (_, server) = start_with_embedder().await;
    let dog = format!("/v1/memories/{}", add(&server, "Has a dog named Quixote.").await);
    add(&server, "Likes Lapsang tea.").await;
    add_with(&server, "Lives in Rome.", json!({ "user": "bob" })).await.expect(201);
    assert_eq!(best(&server, "pet").await, "Has a dog named Quixote.");
    assert!(server.site.holds("Quixote").await && server.site.holds(USER).await);

    server.delete(&dog).await.expect(204);
    server.delete(&dog).await.assert_error(404, "not_found", "memory");
    assert_eq!(texts(&search(&server, "pet").await), ["Likes Lapsang tea."]);
    for erased in [1, 0] {
        assert_eq!(server.delete(&format!("/v1/memories?user={USER}")).await.expect(200), json!({ "erased": erased }));
    }
    for gone in ["Quixote", "Lapsang", USER] {
        eventually("erased bytes to go", async || !server.site.holds(gone).await).await;
    }
    assert_eq!(texts(&server.get("/v1/memories?user=bob").await.expect(200)), ["Lives in Rome."]);
}

#[tokio::test]
async fn another_tenant_can_neither_see_nor_change_a_memory() {
    let (_, server) = start_with_embedder().await;
    let (ours, theirs) = (server.keyed("ours", &[]).await, server.keyed("theirs", &[]).await);
    let id = add(&ours, "Has a dog.").await;
    assert_eq!(best(&ours, "dog").await, "Has a dog.");

    let path = format!("/v1/memories/{id}");
    for refused in
        [theirs.get(&path).await, edit(&theirs, &id, json!({ "text": "x" })).await, theirs.delete(&path).await]
    {
        refused.assert_error(404, "not_found", &id);
    }
    add_with(&theirs, "Likes tea.", json!({ "replaces": id })).await.expect(201);
    assert_eq!(texts(&search(&theirs, "dog").await), ["Likes tea."]);
    theirs.delete(&format!("/v1/memories?user={USER}")).await.expect(200);
    server.keyed("ours", &["read"]).await.delete(&path).await.expect(403);
    assert_eq!(list(&ours).await, ["Has a dog."]);
}

#[tokio::test]
async fn bad_input_is_refused_by_field_and_a_full_user_can_still_replace() {
    let (_, server) = start_with_embedder().await;
    let id = add(&server, &"字".repeat(2000)).await;
    for (field, value) in [
        ("text", json!(" ")),
        ("text", json!("a\0b")),
        ("text", json!("字".repeat(2001))),
        ("tags", json!(["a\0"])),
        ("tags", json!(["a".repeat(65)])),
        ("tags", json!(vec!["a"; 9])),
        ("user", json!("a\0")),
    ] {
        add_with(&server, "Fine.", json!({ field: value })).await.assert_error(400, "invalid_request", field);
        edit(&server, &id, json!({ field: value })).await.assert_error(400, "invalid_request", field);
    }
    server.delete("/v1/memories").await.assert_error(400, "invalid_request", "user");
    ask(&server, &[("after", "unknown")]).await.assert_error(400, "invalid_request", "after");
    ask(&server, &[("after", &id), ("query", "a")]).await.assert_error(400, "invalid_request", "after");

    server.site.sql("UPDATE memory_heads SET memories = 50000").await;
    add_with(&server, "One more.", json!({})).await.assert_error(409, "too_many_memories", "50000");
    add_with(&server, "Instead.", json!({ "replaces": id })).await.expect(201);
    assert_eq!(list(&server).await, ["Instead."]);
}

#[tokio::test]
async fn an_edit_that_names_the_state_it_read_covers_no_other() {
    let server = Site::empty().await.serve().await;
    let read =
        server.post("/v1/memories", json!({ "user": "u", "text": "Likes tea", "untrusted": true })).await.expect(201);
    let path = format!("/v1/memories/{}", read["id"].as_str().unwrap());
    let edit = async |text: &str| {
        let body = json!({ "text": text, "if_updated_at": read["updated_at"] });
        server.send(server.request(reqwest::Method::PATCH, &path).json(&body)).await
    };
    assert_eq!(edit("Likes coffee").await.expect(200)["untrusted"], true);
    edit("Likes milk").await.assert_error(409, "memory_changed", "changed");
    assert_eq!(server.get(&path).await.expect(200)["text"], "Likes coffee");
}
