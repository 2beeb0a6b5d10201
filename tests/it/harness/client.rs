//! The API as a user's program sees it.

use reqwest::{Method, RequestBuilder, header::HeaderMap};
use serde_json::{Value, json};

use super::{Events, Frame, merged, patiently};

#[derive(Clone)]
pub struct Api {
    pub url: String,
    http: reqwest::Client,
    headers: Vec<(String, String)>,
}

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    /// JSON if it parses, and otherwise a string.
    pub body: Value,
}

impl Response {
    #[track_caller]
    pub fn expect(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        self.body
    }

    #[track_caller]
    pub fn assert_error(&self, status: u16, code: &str, cause: &str) {
        let error = &self.body["error"];
        assert_eq!((self.status, error["code"].as_str()), (status, Some(code)), "{}", self.body);
        assert!(error["message"].as_str().unwrap().contains(cause), "`{cause}` is not named in {error}");
    }
}

impl Api {
    pub fn new(url: &str) -> Self {
        // Plain HTTP needs no roots, and loading them is slow in a debug build.
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        Self { url: url.into(), http, headers: Vec::new() }
    }

    pub fn with(&self, header: &str, value: &str) -> Self {
        let mut api = self.clone();
        api.headers.push((header.into(), value.into()));
        api
    }

    pub fn with_key(&self, key: &str) -> Self {
        self.with("authorization", &format!("Bearer {key}"))
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, format!("{}{path}", self.url));
        self.headers.iter().fold(request, |request, (name, value)| request.header(name, value))
    }

    pub async fn send(&self, request: RequestBuilder) -> Response {
        let response = patiently("a response", request.send()).await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = patiently("a body", response.text()).await.unwrap();
        Response { status, headers, body: serde_json::from_str(&text).unwrap_or(Value::String(text)) }
    }

    pub async fn get(&self, path: &str) -> Response {
        self.send(self.request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Response {
        self.send(self.request(Method::POST, path).json(&body)).await
    }

    pub async fn put(&self, path: &str, body: Value) -> Response {
        self.send(self.request(Method::PUT, path).json(&body)).await
    }

    pub async fn delete(&self, path: &str) -> Response {
        self.send(self.request(Method::DELETE, path)).await
    }

    /// Returns the upload's id.
    pub async fn upload(&self, name: &str, content: impl Into<Vec<u8>>) -> String {
        let request = self.request(Method::POST, "/v1/files").query(&[("name", name)]).body(content.into());
        self.send(request).await.expect(201)["id"].as_str().unwrap().to_owned()
    }

    /// Starts a task of the agent `test`, and returns its id.
    pub async fn submit(&self, input: &str) -> String {
        self.submit_as(json!({ "agent": "test", "input": input })).await
    }

    pub async fn submit_as(&self, request: Value) -> String {
        self.post("/v1/tasks", request).await.expect(202)["id"].as_str().unwrap().to_owned()
    }

    /// Runs a task of the agent `test` until it ends or waits.
    pub async fn run(&self, input: &str) -> (String, Value) {
        self.run_with(json!({ "input": input })).await
    }

    /// The same, with these fields in the request.
    pub async fn run_with(&self, fields: Value) -> (String, Value) {
        self.settle(merged(json!({ "agent": "test", "input": "go" }), fields)).await
    }

    /// The same for the workflow `flow`.
    pub async fn run_flow(&self, input: Value) -> (String, Value) {
        self.settle(json!({ "workflow": "flow", "input": input })).await
    }

    async fn settle(&self, request: Value) -> (String, Value) {
        let request = merged(request, json!({ "wait": true }));
        let task = self.post("/v1/tasks", request).await.expect(200);
        (task["id"].as_str().unwrap().to_owned(), task)
    }

    pub async fn task(&self, id: &str) -> Value {
        self.get(&format!("/v1/tasks/{id}")).await.expect(200)
    }

    /// The inputs of the tasks that a query lists.
    pub async fn listed(&self, query: &str) -> Vec<String> {
        let page = self.get(&format!("/v1/tasks?{query}")).await.expect(200);
        page["data"].as_array().unwrap().iter().map(|task| task["input"].as_str().unwrap().to_owned()).collect()
    }

    pub async fn children(&self, id: &str) -> Vec<Value> {
        self.get(&format!("/v1/tasks?parent_id={id}")).await.expect(200)["data"].as_array().unwrap().clone()
    }

    pub async fn trace(&self, id: &str) -> Value {
        self.get(&format!("/v1/tasks/{id}/trace")).await.expect(200)
    }

    /// The task, once it has ended.
    pub async fn ended(&self, id: &str) -> Value {
        self.journal(id).await;
        self.task(id).await
    }

    /// Every stored event, once the task has ended.
    pub async fn journal(&self, id: &str) -> Vec<Frame> {
        self.events(id).await.rest().await
    }

    /// The status and error code of each result of a step, in call order.
    pub async fn outcomes(&self, id: &str, step: usize) -> Vec<String> {
        let trace = self.trace(id).await;
        let outcome = |result: &Value| {
            let words = [&result["status"], &result["error"]["code"]].map(Value::as_str);
            words.into_iter().flatten().collect::<Vec<_>>().join(" ")
        };
        trace["steps"][step - 1]["tool_results"].as_array().unwrap().iter().map(outcome).collect()
    }

    pub async fn cancel(&self, id: &str) {
        self.post(&format!("/v1/tasks/{id}/cancel"), json!({})).await.expect(202);
    }

    pub async fn decide(&self, id: &str, action: &Value, decision: Value) -> Response {
        self.post(&format!("/v1/tasks/{id}/actions/{}", action["id"].as_str().unwrap()), decision).await
    }

    pub async fn approve(&self, id: &str, action: &Value) -> Response {
        self.decide(id, action, json!({ "decision": "approve" })).await
    }

    /// The first that the task asks for, once it has.
    pub async fn action(&self, id: &str) -> Value {
        self.events(id).await.until("action.required").await.data["action"].take()
    }

    pub async fn events(&self, id: &str) -> Events {
        Events::open(self.request(Method::GET, &format!("/v1/tasks/{id}/events"))).await
    }

    pub async fn stream(&self, input: &str) -> Events {
        let request = json!({ "agent": "test", "input": input, "stream": true });
        Events::open(self.request(Method::POST, "/v1/tasks").json(&request)).await
    }
}
