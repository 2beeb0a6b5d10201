//! For tests of a tool: each task makes the one call that its input names.

use super::*;

pub fn model(ask: &Ask) -> Reply {
    let (tool, arguments): (String, Value) = serde_json::from_str(&ask.input).unwrap();
    if ask.step == 1 { calls([(&tool, arguments)]) } else { answer("done") }
}

pub async fn site(config: &str) -> (Mock, Site) {
    let mock = Mock::start(model).await;
    let site = Site::new(&mock, config).await.with("PATH", &std::env::var("PATH").unwrap());
    (mock, site)
}

pub fn input(tool: &str, arguments: Value) -> String {
    json!([tool, arguments]).to_string()
}

/// The task, once it has ended or waits.
pub async fn task(api: &Api, tool: &str, arguments: Value) -> Value {
    api.run(&input(tool, arguments)).await.1
}

pub async fn outcome(api: &Api, tool: &str, arguments: Value) -> Value {
    outcome_of(api, api.submit(&input(tool, arguments)).await.as_str()).await
}

/// The result, or else the error's code, remedy and message in one string.
pub async fn outcome_of(api: &Api, id: &str) -> Value {
    let task = api.ended(id).await;
    assert_eq!(task["status"], "completed", "{task}");
    let trace = api.trace(id).await;
    let envelope = &trace["steps"][0]["tool_results"][0];
    match [&envelope["error"]["code"], &envelope["next"], &envelope["error"]["message"]].map(Value::as_str) {
        [Some(code), next, Some(message)] => format!("{code}, {}: {message}", next.unwrap()).into(),
        _ => envelope["result"].clone(),
    }
}

/// The tools of the model's first request.
pub fn offered(mock: &Mock) -> Vec<String> {
    mock.asks()[0].tools()
}
