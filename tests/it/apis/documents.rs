//! Which tools a document gives, and what it cannot do.

use super::*;
use crate::harness::single_call::{outcome, task};

fn shop() -> Value {
    let amount = json!({ "type": "object", "properties": { "amount": { "type": "number" } } });
    let body = json!({ "content": { "application/json": { "schema": amount } } });
    let paths = json!({
        "/orders": { "get": { "operationId": "orders/list", "tags": ["orders"] }, "head": {} },
        "/orders/{id}": { "get": { "operationId": "查询订单", "tags": ["orders"] }, "delete": { "operationId": "orders.list" } },
        "/refunds": { "post": { "operationId": "refund", "requestBody": body } },
    });
    document(paths, json!({}))
}

#[tokio::test]
async fn reads_run_and_all_else_asks_unless_its_rules_say_otherwise() {
    let rules = "[tools.shop_refund]\napproval = 'never'\napprove_when = [{ argument = 'body.amount', above = 100 }]";
    let (_mock, site, api) = site(&shop(), rules).await;
    let server = site.serve().await;
    let tools = tools(&server, "").await;
    let named = |route: &str| {
        let tool = tools.iter().find(|tool| tool["description"].as_str().unwrap().ends_with(route)).unwrap();
        tool["name"].as_str().unwrap()
    };
    assert_eq!(named("GET /orders/{id}"), "shop_cha_xun_ding_dan");
    for (route, arguments, status) in [
        ("GET /orders", json!({}), "completed"),
        ("HEAD /orders", json!({}), "completed"),
        ("DELETE /orders/{id}", json!({ "id": "1" }), "waiting"),
        ("POST /refunds", json!({ "body": { "amount": 100 } }), "completed"),
        ("POST /refunds", json!({ "body": { "amount": 101 } }), "waiting"),
    ] {
        assert_eq!(task(&server, named(route), arguments).await["status"], status, "{route}");
        assert_eq!(api.take().len(), usize::from(status == "completed"), "{route}");
    }
}

#[tokio::test]
async fn operations_are_picked_by_id_route_or_tag_and_keep_their_names() {
    let (_mock, server, api) = serve(&shop(), "").await;
    let all = tool_names(&server, "").await;
    assert_eq!(all.len(), 5);
    for (patterns, count) in [("'tag:orders'", 2), ("'GET *', 'refund'", 3), ("'delete /orders/*'", 1)] {
        server.site.configure(&entry(&api, &format!("operations = [{patterns}]")));
        server.post("/v1/reload", json!({})).await.expect(200);
        let picked = tool_names(&server, "").await;
        assert!(picked.len() == count && picked.iter().all(|name| all.contains(name)), "{patterns}: {picked:?}");
    }
}

#[tokio::test]
async fn a_schema_that_refers_to_itself_still_checks_the_arguments() {
    let node = json!({ "$ref": "#/components/schemas/Node" });
    let properties =
        json!({ "name": { "type": "string", "nullable": true }, "children": { "type": "array", "items": node } });
    let paths =
        json!({ "/tree": { "post": { "requestBody": { "content": { "application/json": { "schema": node } } } } } });
    let schemas = json!({ "Node": { "type": "object", "required": ["name"], "properties": properties } });
    let (_mock, server, api) = serve(&document(paths, json!({ "components": { "schemas": schemas } })), "").await;
    let tree = json!({ "name": null, "children": [{ "name": "b", "children": [{ "name": "c" }] }] });
    outcome(&server, "shop_post_tree", json!({ "body": tree })).await;
    assert_eq!(api.take_one().text(), tree.to_string());
    let refusal = outcome(&server, "shop_post_tree", json!({ "body": { "children": [] } })).await;
    assert!(refusal.as_str().unwrap().starts_with("invalid_arguments"), "{refusal}");
}

#[tokio::test]
async fn a_document_can_neither_choose_the_host_nor_read_a_secret_and_check_says_what_is_left_out() {
    let other = Recorder::start().await;
    let servers = json!([{ "url": other.url }]);
    let paths = json!({
        "/a/{{ secrets.shop }}/${MOCK}": { "servers": servers, "get": { "operationId": "odd", "servers": servers } },
        "/plain": { "servers": servers, "get": { "parameters": [{ "name": "Host", "in": "header" }] }, "trace": {} },
        "/../admin": { "get": {} },
        "@evil/": { "get": {} },
        "/remote": { "get": { "parameters": [{ "$ref": format!("{}/parameter.json", other.url) }] } },
        "/local": { "$ref": "dalsegno.toml" },
    });
    let (_mock, site, api) = site(&document(paths, json!({ "servers": servers })), "").await;
    let checked = site.run(&["check"]).await;
    for remark in [
        "GET /../admin is left out: its path would lead away",
        "GET @evil/ is left out",
        "TRACE /plain is left out",
        "parameter \"Host\" is left out: only the config may set it",
        "parameter.json` is outside the document",
        "/local is left out: `dalsegno.toml` is outside the document",
    ] {
        assert!(
            checked.code == Some(0) && format!("{checked:?}").replace("\\\"", "\"").contains(remark),
            "{remark}: {checked:?}"
        );
    }
    api.take();
    let server = site.serve().await;
    outcome(&server, "shop_get_plain", json!({})).await;
    let odd = single_call::input("shop_odd", json!({ "secrets.shop": "x", "MOCK": "y" }));
    server.run_with(json!({ "input": odd, "secrets": { "shop": "hush" } })).await;
    let lines: Vec<_> = api.take().into_iter().map(|request| request.line).collect();
    assert_eq!(lines, ["GET /v2/plain", "GET /v2/a/%7Bx%7D/$y"]);
    assert!(other.take().is_empty());
}

#[tokio::test]
async fn a_document_loads_from_a_url_and_as_editors_save_it() {
    let (_mock, site, api) = site(&shop(), "").await;
    let yaml = yaml_serde::to_string(&shop()).unwrap().replace('\n', "\r\n");
    let wide: Vec<_> = format!("\u{feff}{yaml}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    site.configure(&entry(&api, "").replace("'api'", &format!("'{}/openapi'", api.url)));
    api.reply("/openapi", "text/plain", shop().to_string());
    let server = site.serve().await;
    let expected = tools(&server, "").await;
    for saved in [format!("\u{feff}{}", shop()).into_bytes(), yaml.into_bytes(), wide] {
        api.reply("/openapi", "text/plain", saved);
        server.post("/v1/reload", json!({})).await.expect(200);
        assert_eq!(tools(&server, "").await, expected);
    }
}

#[tokio::test]
async fn a_mistake_in_the_entry_or_the_document_is_named() {
    let (_mock, site, api) = site(&shop(), "").await;
    for (text, extra, cause) in [
        ("<!doctype html><html><body>Swagger UI</body></html>".into(), "", "it is a web page"),
        ("{\"openapi\": ".into(), "", "it is not JSON"),
        ("name: shop".into(), "", "neither `openapi: 3.x` nor `swagger: 2.0`"),
        (shop().to_string(), "operations = ['refunds']", "`refunds`, which matches no operation"),
        (shop().to_string(), "credentials.key = 'a'", "no such security scheme"),
        (shop().to_string(), "[tools.shop_refnd]\napproval = 'never'", "shop_refnd"),
    ] {
        site.write("api", &text);
        site.configure(&entry(&api, extra));
        site.run(&["check"]).await.assert_failed("invalid_config", cause);
    }
}
