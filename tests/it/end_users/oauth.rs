//! Signing users in, against oidc-provider and a server on the official MCP SDK.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use reqwest::{Method, redirect::Policy};

use super::*;
use crate::harness::single_call::{input, outcome_of};

/// Follows a link as a browser would, and returns the path and query that it is sent back to.
async fn sign_in(action: &Value, who: &str) -> String {
    let browser = reqwest::Client::builder().no_proxy().tls_certs_only([]).redirect(Policy::none()).build().unwrap();
    let mut url: url::Url = action["url"].as_str().unwrap().parse().unwrap();
    let mut cookies = BTreeMap::from([("who".to_owned(), who.to_owned())]);
    while url.path() != "/v1/oauth/callback" {
        let header = Vec::from_iter(cookies.iter().map(|(name, value)| format!("{name}={value}"))).join("; ");
        let response = browser.get(url.clone()).header("cookie", header).send().await.unwrap();
        for cookie in response.headers().get_all("set-cookie") {
            let (name, value) = cookie.to_str().unwrap().split(';').next().unwrap().split_once('=').unwrap();
            cookies.insert(name.into(), value.into());
        }
        let Some(next) = response.headers().get("location") else { panic!("{url}: {:?}", response.text().await) };
        url = url.join(next.to_str().unwrap()).unwrap();
    }
    url[url::Position::BeforePath..].into()
}

async fn ask(api: &Api, tool: &str, user: &str) -> String {
    api.submit_as(json!({ "agent": "test", "input": input(tool, json!({})), "user": user })).await
}

async fn tell(authority: &Service, path: &str) -> Value {
    let api = Api::new(&authority.url);
    api.send(api.request(Method::GET, path)).await.expect(200)
}

#[tokio::test]
#[ignore = "needs the outside clients that .ci/clients/setup installs"]
async fn an_mcp_servers_url_is_all_that_it_takes_for_each_user_to_sign_in_and_stay_so() {
    let authority = Service::of_clients("authorization_server.mjs", &[]);
    let shop = Service::of_clients("mcp_server.py", &[&authority.url]);
    let (_mock, site) = single_call::site(&format!(
        "server.public_url = 'https://agents.example'
         agents.test.tools = ['shop']
         tools.shop = {{ type = 'mcp', url = '{}', effect = 'read' }}",
        shop.url
    ))
    .await;
    let server = site.serve().await;
    let (anns, bobs) = (ask(&server, "shop_whoami", "ann").await, ask(&server, "shop_whoami", "bob").await);
    let (anns_link, bobs_link) = (server.action(&anns).await, server.action(&bobs).await);
    let callbacks = [sign_in(&anns_link, "ann").await, sign_in(&bobs_link, "bob").await];

    let server = server.kill().serve().await;
    let second = if site.postgres_url().is_some() { Some(site.serve().await) } else { None };
    let other = second.as_ref().unwrap_or(&server);
    for callback in &callbacks {
        other.get(callback).await.expect(200);
    }
    assert_eq!(
        [outcome_of(&server, &anns).await["result"].take(), outcome_of(&server, &bobs).await["result"].take()],
        ["ann", "bob"]
    );
    // Whoever reads the link in the journal cannot put their own account in the user's place.
    other.get(&sign_in(&anns_link, "eve").await).await.assert_error(400, "oauth_failed", "has been used");

    tell(&authority, "/void/access").await;
    let ids = join_all([&server, other].repeat(3).into_iter().map(|node| ask(node, "shop_whoami", "ann"))).await;
    for id in ids {
        assert_eq!(outcome_of(&server, &id).await["result"], "ann");
    }
    let seen = tell(&authority, "/seen").await;
    assert_eq!((&seen["counts"]["authorization_code"], &seen["counts"]["refresh_token"]), (&json!(2), &json!(1)));
    for token in seen["tokens"].as_array().unwrap() {
        assert!(!site.holds(token.as_str().unwrap()).await);
    }

    tell(&authority, "/void/access").await;
    tell(&authority, "/void/refresh").await;
    let again = ask(&server, "shop_whoami", "ann").await;
    server.get(&sign_in(&server.action(&again).await, "ann").await).await.expect(200);
    assert_eq!(outcome_of(&server, &again).await["result"], "ann");
}

#[tokio::test]
#[ignore = "needs the outside clients that .ci/clients/setup installs"]
async fn an_apis_user_signs_in_where_its_document_says_or_declines() {
    let authority = Service::of_clients("authorization_server.mjs", &[]);
    let (_mock, site) = single_call::site(&format!(
        "agents.test.tools = ['shop']
         [tools.shop]
         type = 'openapi'
         spec = 'api.json'
         base_url = '{}'
         oauth = {{ client_id = 'by-hand', client_secret = 'hush-client-secret' }}",
        authority.url
    ))
    .await;
    let flow = json!({ "authorizationUrl": "/auth", "tokenUrl": "/token", "scopes": { "orders": "" } });
    let document = json!({
        "openapi": "3.1.0", "paths": { "/orders": { "get": { "security": [{ "login": ["orders"] }] } } },
        "components": { "securitySchemes": { "login": { "type": "oauth2", "flows": { "authorizationCode": flow } } } },
    });
    site.write("api.json", &document.to_string());
    let server = site.serve().await;
    for (user, who, expected) in [("ann", "ann", "ann"), ("bob", "", "denied")] {
        let browser = super::user(&server, &server, user).await;
        let id = ask(&browser, "shop_get_orders", user).await;
        server.get(&sign_in(&browser.action(&id).await, who).await).await.expect(200);
        let outcome = outcome_of(&server, &id).await;
        assert!(outcome.as_str().unwrap().starts_with(expected), "{outcome}");
    }
    server.get("/v1/oauth/callback?state=forged&code=a").await.assert_error(400, "oauth_failed", "link");
    assert!(!site.holds("hush-client-secret").await);
}
