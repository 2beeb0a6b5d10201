//! The tools of MCP servers, used through an agent.

mod http;
mod peer;
mod reference;
mod stdio;

use crate::harness::*;

/// A model that makes the one call in its input, and then answers "done".
fn one_call(ask: &Ask) -> Reply {
    let (tool, arguments): (String, Value) = serde_json::from_str(&ask.input).unwrap();
    if ask.step == 1 { calls([(&tool, arguments)]) } else { answer("done") }
}

async fn site(config: &str) -> (Mock, Site) {
    let mock = Mock::start(one_call).await;
    let site = Site::new(&mock, config).await.with("PATH", &std::env::var("PATH").unwrap());
    (mock, site)
}

/// The task, once it has ended or waits.
async fn task(server: &Server, tool: &str, arguments: Value) -> Value {
    server.run(&json!([tool, arguments]).to_string()).await.1
}

/// The result, or else the error's code, remedy and message in one string.
async fn outcome(server: &Server, tool: &str, arguments: Value) -> Value {
    let task = task(server, tool, arguments).await;
    assert_eq!(task["status"], "completed", "{task}");
    let trace = server.trace(task["id"].as_str().unwrap()).await;
    let envelope = &trace["steps"][0]["tool_results"][0];
    match [&envelope["error"]["code"], &envelope["next"], &envelope["error"]["message"]].map(Value::as_str) {
        [Some(code), next, Some(message)] => format!("{code}, {}: {message}", next.unwrap()).into(),
        _ => envelope["result"].clone(),
    }
}

fn offered(mock: &Mock) -> Vec<String> {
    let tools = mock.asks()[0].body["tools"].as_array().unwrap().clone();
    tools.iter().map(|tool| tool["function"]["name"].as_str().unwrap().to_owned()).collect()
}

#[tokio::test]
async fn a_bad_entry_or_a_server_that_is_down_is_named_at_start() {
    let (closed, _socket) = refusing_address();
    let url = format!("url = 'http://{closed}/mcp?token=hush-hush-hush'");
    let dying = "command = ['sh', '-c', 'echo no account for $KEY >&2']\nenv.KEY = 'hush-hush-hush'";
    let (_mock, site) = site("").await;
    for (entry, cause) in [
        (String::new(), "exactly one of `command` and `url`"),
        (format!("{url}\ncommand = ['sh']"), "exactly one of `command` and `url`"),
        (format!("{url}\nenv.A = 'b'"), "`env` does not apply"),
        (format!("{url}\ndescription = 'A shop.'"), "`description` does not apply"),
        (format!("{url}\nheaders.x-user = '{{{{ user }}}}'"), "all users share one connection"),
        (format!("{url}\nheaders.Mcp-Session-Id = 'a'"), "sets this header itself"),
        ("command = ['sh']\nheaders.a = 'b'".into(), "`headers` does not apply"),
        ("command = ['sh']\ndirectory = 'absent'".into(), "absent is not a folder"),
        ("command = ['./absent']".into(), "cannot start `./absent`"),
        (dying.into(), "its stderr ends with: no account for [redacted]"),
        (url.clone(), "Connection refused"),
    ] {
        site.configure(&format!("[tools.shop]\ntype = 'mcp'\n{entry}"));
        let output = site.run(&["check"]).await;
        output.assert_failed("invalid_config", cause);
        assert!(output.stderr.contains("tools.shop") && !output.stderr.contains("hush"), "{output:?}");
    }
}
