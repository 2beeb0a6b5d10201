//! From a call's arguments to its request, and from the reply to its result.

use super::*;
use crate::harness::single_call::{input, outcome, outcome_of};

fn operation(method: &str, path: &str, fields: Value) -> Value {
    json!({ path: { method: merged(json!({ "operationId": "op" }), fields) } })
}

/// The specification's own table of examples.
#[tokio::test]
async fn each_style_is_written_as_the_specification_shows() {
    let cases = [
        ("path", "simple", false, ["/blue", "/blue,black", "/R,100,G,200"]),
        ("path", "simple", true, ["/blue", "/blue,black", "/R=100,G=200"]),
        ("path", "label", false, ["/.blue", "/.blue,black", "/.R,100,G,200"]),
        ("path", "label", true, ["/.blue", "/.blue.black", "/.R=100.G=200"]),
        ("path", "matrix", false, ["/;color=blue", "/;color=blue,black", "/;color=R,100,G,200"]),
        ("path", "matrix", true, ["/;color=blue", "/;color=blue;color=black", "/;R=100;G=200"]),
        ("query", "form", false, ["?color=blue", "?color=blue,black", "?color=R,100,G,200"]),
        ("query", "form", true, ["?color=blue", "?color=blue&color=black", "?R=100&G=200"]),
        ("query", "spaceDelimited", false, ["?color=blue", "?color=blue%20black", "?color=R%20100%20G%20200"]),
        ("query", "pipeDelimited", false, ["?color=blue", "?color=blue%7Cblack", "?color=R%7C100%7CG%7C200"]),
    ];
    let paths = cases.iter().enumerate().map(|(number, (place, style, explode, _))| {
        let color = json!({ "name": "color", "in": place, "style": style, "explode": explode, "schema": {} });
        let path = format!("/{number}{}", if *place == "path" { "/{color}" } else { "" });
        (path, json!({ "get": { "operationId": number.to_string(), "parameters": [color] } }))
    });
    let (_mock, server, api) = serve(&document(paths.collect(), json!({})), "").await;
    for (number, (.., expected)) in cases.iter().enumerate() {
        let values = [json!("blue"), json!(["blue", "black"]), json!({ "R": 100, "G": 200 })];
        for (value, expected) in values.into_iter().zip(expected) {
            outcome(&server, &format!("shop_{number}"), json!({ "color": value })).await;
            assert_eq!(api.take_one().line, format!("GET /v2/{number}{expected}"));
        }
    }
}

#[tokio::test]
async fn path_query_header_and_body_are_kept_apart_and_no_value_leaves_its_place() {
    let id = |place: &str| json!({ "name": "id", "in": place, "schema": { "type": "string" } });
    let filter = json!({ "name": "filter", "in": "query", "style": "deepObject", "schema": { "type": "object" } });
    let fields = json!({
        "parameters": [id("query"), id("path"), id("header"), id("cookie"), filter],
        "requestBody": { "content": { "application/json": { "schema": { "properties": { "id": { "type": "integer" } } } } } },
    });
    let (_mock, server, api) = serve(&document(operation("put", "/orders/{id}", fields), json!({})), "").await;
    let arguments = json!({
        "id": "a?b#c 单", "query_id": "x&admin=1", "header_id": "h", "cookie_id": "c; admin=1",
        "filter": { "size": 2 }, "body": { "id": 7 },
    });
    outcome(&server, "shop_op", arguments).await;
    let request = api.take_one();
    assert_eq!(request.line, "PUT /v2/orders/a%3Fb%23c%20%E5%8D%95?id=x%26admin%3D1&filter%5Bsize%5D=2");
    assert_eq!([request.header("id"), request.header("cookie")], ["h", "id=c%3B%20admin%3D1"]);
    assert_eq!((request.header("content-type"), &*request.text()), ("application/json", r#"{"id":7}"#));

    for arguments in [json!({ "id": ".." }), json!({ "id": "" }), json!({ "id": "a", "header_id": "a\r\nb: c" })] {
        let refusal = outcome(&server, "shop_op", arguments).await;
        assert!(refusal.as_str().unwrap().starts_with("invalid_arguments"), "{refusal}");
    }
    assert!(api.take().is_empty());
}

#[tokio::test]
async fn a_version_2_document_gives_its_lists_forms_and_files() {
    let yaml = "
swagger: 2.0
paths:
  /pets:
    get:
      parameters:
        - { name: tag, in: query, type: array, items: { type: string }, collectionFormat: multi }
        - { name: size, in: query, type: array, items: { type: integer } }
      responses: { 200: { description: Pets } }
    put:
      parameters: [{ name: name, in: formData, type: string, required: true }]
    post:
      parameters: [{ name: name, in: formData, type: string }, { name: photo, in: formData, type: file }]
";
    let (_mock, server, api) = serve(&yaml.into(), "").await;
    outcome(&server, "shop_get_pets", json!({ "tag": ["a", "b"], "size": [1, 2] })).await;
    assert_eq!(api.take_one().line, "GET /v2/pets?tag=a&tag=b&size=1,2");
    outcome(&server, "shop_put_pets", json!({ "body": { "name": "a&b=猫" } })).await;
    assert_eq!(api.take_one().text(), "name=a%26b%3D%E7%8C%AB");

    let upload = async |photo: &str| {
        let input = input("shop_post_pets", json!({ "body": { "name": "猫", "photo": photo } }));
        let files = [server.upload("cat.png", "purr").await];
        outcome_of(&server, &server.run_with(json!({ "input": input, "files": files })).await.0).await
    };
    upload("cat.png").await;
    let form = api.take_one().text();
    assert!(form.contains("name=\"name\"\r\n\r\n猫\r\n"), "{form}");
    assert!(form.contains("name=\"photo\"; filename=\"cat.png\"\r\nContent-Type: image/png\r\n\r\npurr\r\n"), "{form}");
    assert!(upload("dalsegno.toml").await.as_str().unwrap().starts_with("file_not_found"));
    assert!(api.take().is_empty());
}

#[tokio::test]
async fn each_operation_gets_the_credentials_that_it_asks_for_and_no_others() {
    let get =
        |security: Value| json!({ "get": { "security": security, "parameters": [{ "name": "key", "in": "query" }] } });
    let paths = json!({
        "/open": get(json!([])), "/key": get(json!([{ "absent": [] }, { "key": [] }])),
        "/basic": get(json!([{ "basic": [] }])), "/user": { "get": {} },
    });
    let schemes = json!({
        "key": { "type": "apiKey", "in": "query", "name": "key" },
        "basic": { "type": "http", "scheme": "basic" }, "user": { "type": "http", "scheme": "Bearer" },
    });
    let rest = json!({ "security": [{ "user": [] }], "components": { "securitySchemes": schemes } });
    let given = "credentials = { key = 'hush-key', basic = 'ann:hush', user = '{{ secrets.shop }}' }";
    let (mock, server, api) = serve(&document(paths, rest), given).await;
    let cases = [
        ("open", "GET /v2/open", ""),
        ("key", "GET /v2/key?key=hush-key", ""),
        ("basic", "GET /v2/basic", "Basic YW5uOmh1c2g="),
        ("user", "GET /v2/user", "Bearer hush-token"),
    ];
    for (name, line, authorization) in cases {
        let input = input(&format!("shop_get_{name}"), json!({}));
        server.run_with(json!({ "input": input, "secrets": { "shop": "hush-token" } })).await;
        let request = api.take_one();
        assert_eq!((&*request.line, request.header("authorization")), (line, authorization));
    }
    assert_eq!(mock.asks()[0].body["tools"][1]["function"]["parameters"]["properties"], json!({}));
    assert!(!server.site.holds("hush").await && !server.site.holds("YW5uOmh1c2g").await);
}

#[tokio::test]
async fn select_cuts_a_large_reply_down_and_a_binary_one_becomes_a_file() {
    let paths = json!({ "/orders": { "get": {} }, "/invoice": { "get": {} }, "/nothing": { "delete": {} } });
    let (_mock, server, api) =
        serve(&document(paths, json!({})), "[tools.shop_get_orders]\nselect = ['items.id']").await;
    let orders = json!({ "items": [{ "id": 1, "photo": "x".repeat(5 << 20) }], "links": {} });
    api.reply("/v2/orders", "application/json", orders.to_string());
    api.reply("/v2/invoice", "application/pdf", "%PDF-1.7");
    api.reply("/v2/nothing", "application/json", "");
    assert_eq!(outcome(&server, "shop_get_orders", json!({})).await, json!({ "items": [{ "id": 1 }] }));
    assert_eq!(outcome(&server, "shop_delete_nothing", json!({})).await, json!({ "status": 200 }));

    let id = server.submit(&input("shop_get_invoice", json!({}))).await;
    let name = outcome_of(&server, &id).await["file"].as_str().unwrap().to_owned();
    assert!(name.ends_with(".pdf"), "{name}");
    assert_eq!(server.get(&format!("/v1/tasks/{id}/files/{name}")).await.expect(200), "%PDF-1.7");
}

#[tokio::test]
async fn a_model_is_told_which_value_selects_each_variant() {
    let variant = |name: &str| json!({ "$ref": format!("#/components/schemas/{name}") });
    let discriminator = json!({ "propertyName": "kind", "mapping": { "card": "#/components/schemas/Card" } });
    let schema = json!({ "oneOf": [variant("Card"), variant("Cash")], "discriminator": discriminator });
    let paths = operation(
        "post",
        "/pay",
        json!({ "requestBody": { "content": { "application/json": { "schema": schema } } } }),
    );
    let kind = json!({ "properties": { "kind": { "type": "string" } } });
    let (_mock, server, _api) =
        serve(&document(paths, json!({ "components": { "schemas": { "Card": kind, "Cash": kind } } })), "").await;
    let variants = tools(&server, "").await[0]["parameters"]["properties"]["body"]["anyOf"].take();
    assert_eq!([0, 1].map(|at| &variants[at]["properties"]["kind"]["enum"]), [&json!(["card"]), &json!(["Cash"])]);
}
