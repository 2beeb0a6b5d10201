//! An agent with more tools than it can be shown.

use super::*;

fn large() -> Value {
    let mut paths: Value = (0..200)
        .map(|n| (format!("/filler{n}"), json!({ "get": { "summary": format!("Reads gauge {n}.") } })))
        .collect();
    paths["/parcels"] = json!({ "get": { "operationId": "trackParcel", "summary": "Says where a shipment is." } });
    paths["/invoices"] = json!({ "get": { "operationId": "invoice", "summary": "为订单开具发票。" } });
    paths["/returns"] =
        json!({ "get": { "operationId": "returns", "summary": "Lists each shipment that has come back to us." } });
    document(paths, json!({}))
}

/// The input is a query and a tool: it searches, and then calls that tool.
fn searcher(ask: &Ask) -> Reply {
    let (query, tool) = ask.input.split_once('>').unwrap();
    match ask.step {
        1 => calls([("find_tools", json!({ "query": query }))]),
        2 => calls([(tool, json!({}))]),
        _ => answer("done"),
    }
}

async fn serve(extra: &str, model: fn(&Ask) -> Reply) -> (Mock, Server, Recorder) {
    let (mock, api) = (Mock::start(model).await, Recorder::start().await);
    let agent = "agents.test.tenants = ['*']\nagents.test.tools = ['shop', 'calculator']";
    let site = Site::new(&mock, &entry(&api, extra).replace("agents.test.tools = ['shop']", agent)).await;
    site.write("api", &large().to_string());
    (mock, site.serve().await, api)
}

#[tokio::test]
async fn what_is_found_is_added_after_the_pinned_tools_and_stays_through_a_crash_and_in_the_thread() {
    let (mock, server, api) =
        serve("", |ask| if ask.serial == 1 { searcher(ask).held("never") } else { searcher(ask) }).await;
    let id = server.submit_as(json!({ "agent": "test", "input": "开发票>shop_invoice", "thread_id": "t" })).await;
    mock.arrived("never", 1).await;
    let server = server.kill().serve().await;
    assert_eq!(server.ended(&id).await["output"], "done");
    assert_eq!(api.take_one().line, "GET /v2/invoices");
    server.run_with(json!({ "input": "again", "thread_id": "t" })).await;
    server.run("track parcel>shop_trackParcel").await;

    let shown: Vec<_> = mock.asks().iter().map(|ask| ask.tools().join(" ")).collect();
    let (pinned, found) = ("calculator find_tools", "calculator find_tools shop_invoice");
    assert_eq!(shown[..6], [pinned, found, found, found, found, pinned]);
    assert_eq!(shown[6], "calculator find_tools shop_trackParcel");
}

#[tokio::test]
async fn a_search_stays_within_the_agents_tools_and_what_it_finds_keeps_its_rules() {
    let (mock, server, api) = serve("[tools.shop_invoice]\napproval = 'always'", searcher).await;
    let (id, _) = server.run("pay>pay").await;
    assert_eq!((server.outcomes(&id, 2).await, mock.tools_run().len()), (vec!["error unknown_tool".into()], 0));

    let (id, task) = server.run("shop_invoice>shop_invoice").await;
    assert!(task["status"] == "waiting" && api.take().is_empty(), "{task}");
    server.approve(&id, &task["required_actions"][0]).await.expect(200);
    server.ended(&id).await;
    assert_eq!(api.take_one().line, "GET /v2/invoices");
}

#[tokio::test]
async fn ranking_learns_from_successful_calls_within_a_tenant_and_forgets_with_the_user() {
    let (_mock, server, _api) = serve("", searcher).await;
    let (ours, theirs) = (server.keyed("a", &["admin"]).await, server.keyed("b", &["admin"]).await);
    ours.run_with(json!({ "input": "shipment boomerang>shop_returns", "user": "ann" })).await;
    assert_eq!(tool_names(&ours, "query=boomerang").await, ["shop_returns"]);
    assert!(tool_names(&theirs, "query=boomerang").await.is_empty());
    ours.delete("/v1/users/ann").await.expect(204);
    assert!(tool_names(&ours, "query=boomerang").await.is_empty());
}

#[tokio::test]
async fn a_tainted_task_teaches_nothing() {
    let (_mock, server, api) = serve("trusted = false", |ask| match ask.step {
        1 => calls([("find_tools", json!({ "query": "parcel" }))]),
        2 => calls([("shop_trackParcel", json!({})), ("find_tools", json!({ "query": "shipment boomerang" }))]),
        3 => calls([("shop_returns", json!({}))]),
        _ => answer("done"),
    })
    .await;
    assert_eq!(server.run("go").await.1["output"], "done");
    assert_eq!(api.take()[1].line, "GET /v2/returns");
    assert!(tool_names(&server, "query=boomerang").await.is_empty());
}
