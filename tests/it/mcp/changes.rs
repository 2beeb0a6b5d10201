//! Servers that are down, hang or change.

use super::{
    peer::{NEW, OLD, Peer},
    *,
};

#[tokio::test]
async fn a_server_that_is_down_at_start_holds_up_only_its_own_agents_tasks() {
    let (peer, listening) = Peer::start(NEW).await;
    listening.abort();
    listening.await.unwrap_err();
    let agents = "agents.shopper = { model = 'main', tools = ['shop'] }";
    let (_mock, site) = site(&format!("{agents}\n{}\neffect = 'read'", peer.entry())).await;
    let server = site.serve().await;
    let id = server.submit_as(json!({ "agent": "shopper", "input": input("shop_find", json!({})) })).await;
    server.events(&id).await.until("tool.waiting").await;
    assert_eq!(outcome(&server, "calculator", json!({ "expression": "1+1" })).await, "2");

    let server = server.kill().serve().await;
    let _listening = peer.restart().await;
    assert_eq!(outcome_of(&server, &id).await, "ran find");
}

#[tokio::test]
async fn a_task_fails_without_asking_the_model_if_its_server_stays_down() {
    let (closed, _socket) = refusing_address();
    let (mock, site) = site(&format!(
        "agents.test.tools = ['shop']
         tools.shop = {{ type = 'mcp', url = 'http://{closed}' }}"
    ))
    .await;
    let server = site.serve().await;
    let task =
        server.ended(&server.submit_as(json!({ "agent": "test", "input": "go", "outage_seconds": 1 })).await).await;
    assert_eq!((&task["stop_reason"], mock.asks().len()), (&json!("tools_unavailable"), 0), "{task}");
}

#[tokio::test]
async fn a_write_waits_while_the_server_is_down_and_runs_once() {
    for revision in [OLD, NEW] {
        let (peer, listening) = Peer::start(revision).await;
        let (_mock, server) = http::serve(&peer, "").await;
        listening.abort();
        listening.await.unwrap_err();
        let id = server.submit(&input("shop_buy", json!({}))).await;
        server.events(&id).await.until("tool.waiting").await;
        let _listening = peer.restart().await;
        assert_eq!((outcome_of(&server, &id).await, peer.calls().len()), (json!("ran buy"), 1));
    }
}

#[tokio::test]
async fn a_tool_that_a_program_announces_reaches_the_next_task() {
    let (_mock, server) = stdio::serve("old", "").await;
    outcome(&server, "sh_read", json!({ "do": "grow" })).await;
    let has_it = async || server.get("/v1/agents/test/tools").await.body.to_string().contains("sh_cha_xun_ding_dan");
    eventually("the new tool", has_it).await;
    assert_eq!(outcome(&server, "sh_cha_xun_ding_dan", json!({})).await, stdio::GREETING);
}

#[tokio::test]
#[cfg_attr(not(target_os = "linux"), ignore = "reads /proc")]
async fn a_program_that_hangs_is_replaced() {
    let (_mock, server) = stdio::serve("old", "timeout_seconds = 1").await;
    outcome(&server, "sh_read", json!({ "do": "linger" })).await;
    eventually("an answer", async || outcome(&server, "sh_read", json!({})).await == stdio::GREETING).await;
    process_ended(&stdio::noted(&server, "starts")[0]).await;
}
