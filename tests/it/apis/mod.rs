//! Tools from OpenAPI documents, and searching among many tools.

mod documents;
mod published;
mod requests;
mod search;

use crate::harness::*;

/// A document of version 3 with these paths and other fields.
fn document(paths: Value, rest: Value) -> Value {
    merged(json!({ "openapi": "3.0.3", "info": { "title": "Shop", "version": "1" }, "paths": paths }), rest)
}

fn entry(api: &Recorder, extra: &str) -> String {
    format!(
        "agents.test.tools = ['shop']\n[tools.shop]\ntype = 'openapi'\nspec = 'api'\nbase_url = '{}/v2'\n{extra}",
        api.url
    )
}

/// The agent has the document's tools. `extra` goes on in their entry.
async fn site(document: &Value, extra: &str) -> (Mock, Site, Recorder) {
    let api = Recorder::start().await;
    let (mock, site) = single_call::site(&entry(&api, extra)).await;
    site.write("api", &document.as_str().map_or_else(|| document.to_string(), String::from));
    (mock, site, api)
}

/// The same, with writes that do not ask.
async fn serve(document: &Value, extra: &str) -> (Mock, Server, Recorder) {
    let (mock, site, api) = site(document, &format!("approval = 'never'\n{extra}")).await;
    (mock, site.serve().await, api)
}

async fn tools(api: &Api, query: &str) -> Vec<Value> {
    api.get(&format!("/v1/agents/test/tools?{query}")).await.expect(200)["data"].as_array().unwrap().clone()
}

async fn tool_names(api: &Api, query: &str) -> Vec<String> {
    tools(api, query).await.iter().map(|tool| tool["name"].as_str().unwrap().to_owned()).collect()
}
