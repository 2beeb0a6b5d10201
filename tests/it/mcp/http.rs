//! Servers behind HTTP, and all that is the same for any server.

use futures_util::future::join_all;

use super::{
    input, offered, outcome, outcome_of,
    peer::{NEW, OLD, Peer},
    site, task,
};
use crate::harness::*;

/// `find` reads, and every other tool writes without asking.
pub async fn serve(peer: &Peer, extra: &str) -> (Mock, Server) {
    let rest = "approval = 'never'\n[agents.test]\ntools = ['shop']\n[tools.shop_find]\neffect = 'read'";
    let (mock, site) = site(&format!("{}\n{rest}\n{extra}", peer.entry())).await;
    (mock, site.serve().await)
}

#[tokio::test]
async fn a_servers_name_stands_for_all_its_usable_tools_in_either_revision() {
    for revision in [OLD, NEW] {
        let (peer, _listening) = Peer::start(revision).await;
        let (mock, server) = serve(&peer, "").await;
        assert_eq!(outcome(&server, "shop_cart_add", json!({})).await, "ran cart.add");
        let long = format!("shop_{}lo_5aa1dce7", "long".repeat(12));
        assert_eq!(offered(&mock), ["shop_a_b", "shop_a_b_2e7336dc", "shop_buy", "shop_cart_add", "shop_find", &long]);
        assert_eq!(mock.asks()[0].body["tools"][2]["function"]["description"], "The tool `buy` of the server `shop`.");
        eventually("a warning", async || server.site.log().contains("shop_broken")).await;
    }
}

#[tokio::test]
async fn an_agent_has_only_the_tools_it_names_and_each_asks_unless_its_entry_says_otherwise() {
    let (peer, _listening) = Peer::start(NEW).await;
    let rest = "[agents.test]\ntools = ['shop_buy', 'shop_find']\n[tools.shop_find]\neffect = 'read'";
    let (mock, site) = site(&format!("{}\n{rest}", peer.entry())).await;
    let server = site.serve().await;
    assert!(outcome(&server, "shop_cart_add", json!({})).await.as_str().unwrap().starts_with("unknown_tool"));
    assert_eq!(offered(&mock), ["shop_buy", "shop_find"]);

    let waiting = task(&server, "shop_buy", json!({})).await;
    let (id, action) = (waiting["id"].as_str().unwrap(), &waiting["required_actions"][0]);
    assert_eq!((&action["type"], peer.calls().len()), (&json!("approval"), 0));
    server.approve(id, action).await.expect(200);
    server.ended(id).await;
    assert_eq!(peer.calls()[0]["_meta"]["dalsegno/idempotency-key"], action["call_id"].as_str().unwrap());
    assert_eq!(outcome(&server, "shop_find", json!({})).await, "ran find");
}

#[tokio::test]
async fn each_kind_of_reply_becomes_a_result_or_a_coded_error() {
    let text = |text: &str| json!({ "type": "text", "text": text });
    let image = json!({ "type": "image", "mimeType": "image/png", "data": "AAAAAAA=" });
    let described = json!({ "file": "shop_find-8855508a.png", "media_type": "image/png", "bytes": 5 });
    let error = |code: i32| json!({ "code": code, "message": "No." });
    let too_large = json!("reply_too_large, change_arguments: The reply is over 4194304 bytes. Ask for less.");
    let cases = [
        (
            json!({ "result": { "content": [text("a")], "structuredContent": { "n": 1 } } }),
            json!({ "content": "a", "structured": { "n": 1 } }),
        ),
        (json!({ "result": { "content": [text("{\"n\": 1}")], "structuredContent": { "n": 1 } } }), json!({ "n": 1 })),
        (json!({ "result": { "content": [text("a")], "structuredContent": { "it": "a" } } }), json!({ "it": "a" })),
        (json!({ "result": { "content": [text("[1]")] }, "stream": "whole" }), json!([1])),
        (json!({ "result": { "content": [text("a"), image] } }), json!(["a", described])),
        (json!({ "result": { "content": [image], "structuredContent": { "all": [image] } } }), described),
        (json!({ "result": { "content": [text("key shop-secret")] } }), json!("key [redacted]")),
        (
            json!({ "result": { "content": [text("Sold out.")], "isError": true } }),
            json!("tool_error, change_arguments: Sold out."),
        ),
        (
            json!({ "error": error(-32602), "status": 400 }),
            json!("invalid_arguments, change_arguments: The server answered with error -32602: No."),
        ),
        (
            json!({ "error": { "code": -32602, "message": "Unknown tool: find" } }),
            json!("unknown_tool, give_up: The server answered with error -32602: Unknown tool: find"),
        ),
        (json!({ "error": error(7) }), json!("mcp_error, give_up: The server answered with error 7: No.")),
        (json!({ "bytes": 5 << 20 }), too_large.clone()),
        (json!({ "stream": "endless" }), too_large),
    ];
    for revision in [OLD, NEW] {
        let (peer, _listening) = Peer::start(revision).await;
        let (_mock, server) = serve(&peer, "").await;
        for (arguments, expected) in &cases {
            assert_eq!(&outcome(&server, "shop_find", arguments.clone()).await, expected, "{revision} {arguments}");
        }
        for (status, start) in
            [(307, "http_redirect, give_up"), (403, "http_denied, give_up"), (429, "http_busy, retry")]
        {
            let refusal = outcome(&server, "shop_buy", json!({ "status": status })).await;
            assert!(refusal.as_str().unwrap().starts_with(start), "{refusal}");
        }
        assert_eq!(peer.calls().len(), cases.len() + 3);
    }
}

#[tokio::test]
async fn a_write_without_a_verdict_is_in_doubt_and_was_sent_once() {
    for revision in [OLD, NEW] {
        let (peer, _listening) = Peer::start(revision).await;
        let (_mock, server) = serve(&peer, "").await;
        let cases = [
            json!({ "stream": "cut" }),
            json!({ "status": 502 }),
            json!({ "status": 500, "error": { "code": -32000, "message": "Oops." } }),
            json!({ "error": { "code": -32603, "message": "Oops." } }),
            json!({ "bytes": 5 << 20 }),
        ];
        for (earlier, arguments) in cases.into_iter().enumerate() {
            let waiting = task(&server, "shop_buy", arguments).await;
            assert_eq!(waiting["required_actions"][0]["type"], "in_doubt", "{waiting}");
            assert_eq!(peer.calls().len(), earlier + 1);
        }
    }
}

#[tokio::test]
async fn calls_at_once_share_one_new_session_when_the_old_one_is_gone() {
    for status in [404, 400] {
        let (peer, _listening) = Peer::start(OLD).await;
        let (_mock, server) = serve(&peer, "").await;
        peer.forget_session(status);
        let outcomes = join_all((0..5).map(|_| outcome(&server, "shop_buy", json!({ "await_calls": 5 })))).await;
        assert_eq!(outcomes, ["ran buy"; 5]);
        assert_eq!((peer.calls().len(), peer.seen.borrow().sessions), (5, 3));
    }
}

#[tokio::test]
async fn an_image_is_shown_to_the_model_and_kept_as_a_file() {
    let (peer, _listening) = Peer::start(NEW).await;
    let (mock, server) = serve(&peer, "").await;
    let image = json!({ "type": "image", "mimeType": "image/png", "data": "cGl4ZWxz" });
    let id = server.submit(&input("shop_find", json!({ "result": { "content": [image] } }))).await;
    let name = outcome_of(&server, &id).await["file"].take();
    assert_eq!(server.get(&format!("/v1/tasks/{id}/files/{}", name.as_str().unwrap())).await.expect(200), "pixels");
    let last = mock.asks()[1].sent["messages"].as_array().unwrap().last().unwrap().to_string();
    assert!(last.contains(r#""url":"data:image/png;base64,cGl4ZWxz""#), "{last}");
}

#[tokio::test]
async fn a_server_that_answers_the_probe_with_500_connects() {
    let (peer, _listening) = Peer::start(OLD).await;
    peer.seen.send_modify(|seen| seen.fails_probe = true);
    let (_mock, server) = serve(&peer, "").await;
    assert_eq!(outcome(&server, "shop_find", json!({})).await, "ran find");
}

#[tokio::test]
async fn the_server_is_told_of_a_call_that_timed_out() {
    let (peer, _listening) = Peer::start(OLD).await;
    let (_mock, server) = serve(&peer, "[tools.shop_buy]\ntimeout_seconds = 1").await;
    let waiting = task(&server, "shop_buy", json!({ "await_calls": 2 })).await;
    assert_eq!(waiting["required_actions"][0]["type"], "in_doubt");
    peer.until(|seen| seen.cancelled == 1).await;
}
