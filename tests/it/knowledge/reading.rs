//! The one reader, through `read_file`, `fetch_url`, `query_table` and a base.

use super::*;
use crate::harness::single_call::{input, outcome, outcome_of};

async fn serve() -> (Mock, Server) {
    let config = "server.allow_hosts = ['127.0.0.1']\nagents.test.tools = ['read_file', 'fetch_url', 'query_table']";
    let (mock, site) = single_call::site(config).await;
    (mock, site.serve().await)
}

/// Its name says nothing of its format.
async fn use_on(server: &Server, content: Vec<u8>, tool: &str, arguments: Value) -> Value {
    let request = json!({ "input": input(tool, merged(json!({ "path": "a.bin" }), arguments)), "files": [server.upload("a.bin", content).await] });
    outcome_of(server, &server.run_with(request).await.0).await
}

#[track_caller]
fn assert_in_order(text: &Value, pieces: &[&str]) {
    let mut rest = text.as_str().unwrap_or_else(|| panic!("{text}"));
    for piece in pieces {
        rest = rest.split_once(piece).unwrap_or_else(|| panic!("`{piece}` is missing or out of order in {text}")).1;
    }
}

#[tokio::test]
async fn each_format_keeps_its_pages_headings_order_and_tables() {
    let (_mock, server) = serve().await;
    for (name, pieces) in [
        (
            "returns.pdf",
            &["[Page 1]", "# Returns and refunds", "30 days", "[Page 2]", "# Electronics", "| Bank transfer | 3 |"][..],
        ),
        // Its font is not embedded.
        ("保修条款.pdf", &["[Page 1]", "# 保修条款", "电池和充电器属于易耗品", "[Page 2]", "检测费为五十元"]),
        ("会员规则.docx", &["# 会员规则", "## 积分", "一百积分", "| 金卡 | 8000 元 | 九五折 |"]),
        ("plan.pptx", &["[Page 1]", "Open a second shop", "[Page 2]", "预算", "三十万元"]),
        ("sales.xls", &["销售", "| 华东 | 2026-03-01 | 10.5 |"]),
        ("part-scan.pdf", &["Page 2 was not read: a scan", "[Page 1]", "was typed"]),
    ] {
        assert_in_order(&use_on(&server, file(name), "read_file", json!({})).await, pieces);
    }
}

#[tokio::test]
async fn a_scan_a_password_and_damage_are_named_and_never_taken_for_an_empty_document() {
    let (_mock, server) = serve().await;
    server.put(BASE, json!({})).await.expect(200);
    for (content, cause) in [
        (file("scan.pdf"), "Page 1 was not read: a scan"),
        (file("locked.pdf"), "It has a password"),
        (file("returns.pdf")[..200].into(), "damaged"),
        (file("delivery.docx")[..3000].into(), "damaged"),
    ] {
        assert_in_order(
            &use_on(&server, content.clone(), "read_file", json!({})).await,
            &["unreadable_document", "`a.bin`", cause],
        );
        let document =
            server.get(&add(&server, json!({ "file": server.upload("a.pdf", content).await })).await).await.expect(200);
        assert_eq!((&document["status"], &document["passages"]), (&json!("failed"), &json!(0)));
        assert_in_order(&document["error"], &[cause]);
    }
    let partly = server.get(&add_file(&server, "part-scan.pdf").await).await.expect(200);
    assert_in_order(&partly["problems"][0], &["Page 2 was not read"]);
    assert_eq!(server.get(BASE).await.expect(200)["documents"], json!({ "queued": 0, "ready": 1, "failed": 1 }));
}

#[tokio::test]
async fn a_document_at_a_url_is_read_whatever_its_server_calls_it() {
    let ((_mock, server), site) = (serve().await, Recorder::start().await);
    for media_type in ["application/pdf", "application/octet-stream", "application/x-download"] {
        site.reply("/terms", media_type, file("保修条款.pdf"));
        let fetched = outcome(&server, "fetch_url", json!({ "url": format!("{}/terms", site.url) })).await;
        assert_in_order(&fetched["content"], &["[Page 2]", "检测费为五十元"]);
    }
}

#[tokio::test]
async fn an_xls_file_is_a_table_like_any_other() {
    let (_mock, server) = serve().await;
    let sql = "SELECT max(日期), sum(金额) FROM data";
    assert_eq!(
        use_on(&server, file("sales.xls"), "query_table", json!({ "sql": sql })).await["rows"],
        json!([["2026-03-02", 14.5]])
    );
}

#[tokio::test]
async fn text_in_any_encoding_and_a_web_page_give_the_same_passage() {
    let (_mock, server) = serve().await;
    server.put(BASE, json!({})).await.expect(200);
    let words = "拆封的电子产品可以在十四天内退货，运费由买家承担。";
    let (text, page) = (
        format!("# 退货政策\r\n\r\n{words}"),
        format!("<html><body><nav>首页</nav><h1>退货政策</h1><p>{words}</p></body></html>"),
    );
    let wide: Vec<_> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for content in [text.clone().into_bytes(), encoding_rs::GBK.encode(&text).0.into(), wide, page.into_bytes()] {
        add(&server, json!({ "file": server.upload("a", content).await })).await;
        assert_eq!(
            [found(&server, "退货", "section").await, found(&server, "退货", "text").await],
            [["退货政策"], [words]]
        );
    }
}
