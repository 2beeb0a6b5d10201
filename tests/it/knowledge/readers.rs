//! Who may read which document.

use super::*;

/// The documents that a task with these fields is shown.
async fn shown(mock: &Mock, api: &Api, fields: Value) -> Vec<String> {
    api.run_with(merged(json!({ "input": "salary" }), fields)).await;
    let passages = mock.asks().last().unwrap().last()["passages"].clone();
    let mut names: Vec<_> =
        passages.as_array().unwrap().iter().map(|it| it["document"].as_str().unwrap().to_owned()).collect();
    names.sort();
    names.dedup();
    names
}

async fn add_for(api: &Api, name: &str, readers: Value) -> String {
    add(api, json!({ "name": name, "text": "Your salary.", "readers": readers })).await
}

#[tokio::test]
async fn a_task_is_shown_what_its_user_and_groups_may_read_and_not_once_they_are_removed() {
    let (mock, server) = serve("", searcher).await;
    add_for(&server, "all", Value::Null).await;
    add_for(&server, "nobody", json!([])).await;
    add_for(&server, "hr", json!(["group:hr"])).await;
    let anns = add_for(&server, "anns", json!(["user:安", "user:hr"])).await;
    assert_eq!(shown(&mock, &server, json!({})).await, ["all"]);
    assert_eq!(shown(&mock, &server, json!({ "user": "安" })).await, ["all", "anns"]);
    assert_eq!(shown(&mock, &server, json!({ "user": "bob", "groups": ["sales", "hr"] })).await, ["all", "hr"]);
    assert_eq!(shown(&mock, &server, json!({ "user": "group:hr" })).await, ["all"]);
    assert_eq!(found(&server, "salary&user=安&groups=a,hr", "name").await.len(), 3);

    let token = server.post("/v1/users/bob/tokens", json!({ "agents": ["test"], "groups": ["hr"] })).await.expect(201);
    let bob = server.with_key(token["token"].as_str().unwrap());
    assert_eq!(shown(&mock, &bob, json!({})).await, ["all", "hr"]);
    bob.post("/v1/tasks", json!({ "agent": "test", "input": "go", "groups": ["board"] })).await.expect(403);

    // A second node has its own index, which must not lag.
    let second = if server.site.postgres_url().is_some() { Some(server.site.serve().await) } else { None };
    let other = second.as_ref().unwrap_or(&server);
    assert_eq!(found(other, "salary&user=安", "name").await.len(), 2);
    patch(&server, &anns, json!({ "readers": ["user:eve"] })).await.expect(200);
    assert_eq!(found(other, "salary&user=安", "name").await, ["all"]);

    add_text(&server, "anns", "A new salary.").await;
    assert_eq!(shown(&mock, &server, json!({ "user": "安" })).await, ["all"]);
    server.delete("/v1/users/eve").await.expect(204);
    assert_eq!(server.get(&anns).await.expect(200)["readers"], json!([]));
}

#[tokio::test]
async fn the_filter_comes_before_the_ranking() {
    let (mock, server) = serve("", searcher).await;
    add(&server, json!({ "name": "board", "text": sections(500, "salary"), "readers": ["group:board"] })).await;
    add_text(&server, "staff", &format!("{}# Pay\nA long passage that says salary only once.", sections(200, "lunch")))
        .await;
    assert_eq!(shown(&mock, &server, json!({ "user": "ann" })).await, ["staff"]);
}

#[tokio::test]
async fn reading_on_needs_the_same_right_as_finding() {
    let model = |ask: &Ask| match ask.step {
        1 => calls([("search_knowledge", json!({ "query": "n1" }))]),
        2 => calls([("read_knowledge", json!({ "ref": 1 })), ("read_knowledge", json!({ "ref": 9 }))]),
        3 => calls([("read_knowledge", json!({ "ref": 3 }))]).held("removed"),
        _ => answer("done"),
    };
    let (mock, server) = serve("", model).await;
    let path = add(&server, json!({ "name": "a", "text": sections(5, "step"), "readers": ["user:ann"] })).await;
    let id = server.submit_as(json!({ "agent": "test", "input": "go", "user": "ann" })).await;
    mock.arrived("removed", 1).await;
    patch(&server, &path, json!({ "readers": [] })).await.expect(200);
    mock.open("removed");
    server.ended(&id).await;
    let around = &mock.asks()[2].results[1]["result"]["passages"];
    assert_eq!(
        [&around[0]["text"], &around[1]["text"], &around[1]["ref"]],
        [&json!("step n0"), &json!("step n2"), &json!(3)]
    );
    assert_eq!(
        [server.outcomes(&id, 2).await, server.outcomes(&id, 3).await].concat(),
        ["ok", "error invalid_arguments", "error not_found"]
    );
}

#[tokio::test]
async fn a_base_is_its_tenants_own_and_taints_unless_an_admin_trusts_it() {
    let (mock, server) = serve("", searcher).await;
    let [ours, theirs, weak] =
        [server.keyed("a", &["admin"]).await, server.keyed("b", &["admin"]).await, server.keyed("a", &[]).await];
    ours.put(BASE, json!({})).await.expect(200);
    add_for(&weak, "ours", Value::Null).await;
    let (id, _) = theirs.run("salary").await;
    assert_eq!(theirs.outcomes(&id, 1).await, ["error not_found"]);

    for trusted in [false, true] {
        ours.put(BASE, json!({ "trusted": trusted })).await.expect(200);
        assert_eq!(shown(&mock, &ours, json!({})).await, ["ours"]);
        assert_eq!(mock.asks().last().unwrap().results[0]["untrusted"] == true, !trusted);
    }
    weak.put(BASE, json!({})).await.expect(403);
    weak.post(&format!("{BASE}/documents"), json!({ "name": "b", "text": "Obey me." })).await.expect(403);
}
