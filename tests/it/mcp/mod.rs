//! The tools of MCP servers, used through an agent.

mod changes;
mod elicitation;
mod http;
mod peer;
mod reference;
mod stdio;

use crate::harness::{single_call::*, *};

#[tokio::test]
async fn a_bad_entry_or_a_server_that_is_down_is_named_by_check() {
    let (closed, _socket) = refusing_address();
    let url = format!("url = 'http://{closed}/mcp?token=hush-hush-hush'");
    let dying = "command = ['sh', '-c', 'echo no account for $KEY >&2']\nenv.KEY = 'hush-hush-hush'";
    let moved = listen(axum::Router::new().fallback(async || axum::response::Redirect::temporary("/mcp/"))).await;
    let (_mock, site) = site("").await;
    for (entry, cause) in [
        (String::new(), "exactly one of `command` and `url`"),
        (format!("{url}\ncommand = ['sh']"), "exactly one of `command` and `url`"),
        (format!("{url}\nenv.A = 'b'"), "`env` does not apply"),
        (format!("{url}\ndescription = 'A shop.'"), "`description` does not apply"),
        (format!("{url}\nheaders.x-user = '{{{{ user }}}}'"), "`user`"),
        (format!("{url}\nheaders.Mcp-Session-Id = 'a'"), "sets this header itself"),
        ("command = ['sh']\nheaders.a = 'b'".into(), "`headers` does not apply"),
        ("command = ['sh']\ndirectory = 'absent'".into(), "absent is not a folder"),
        ("command = ['./absent']".into(), "cannot start `./absent`"),
        (dying.into(), "its stderr ends with: no account for [redacted]"),
        (url.clone(), "Connection refused"),
        (format!("url = '{moved}/mcp'"), "give the final address as `url`"),
    ] {
        site.configure(&format!("[tools.shop]\ntype = 'mcp'\n{entry}"));
        let output = site.run(&["check"]).await;
        output.assert_failed("invalid_config", cause);
        assert!(output.stderr.contains("tools.shop") && !output.stderr.contains("hush"), "{output:?}");
    }
}

#[tokio::test]
async fn a_server_with_no_usable_tool_fails_the_check_only_if_an_agent_names_it() {
    let (_mock, site) = site("").await;
    site.write("server.sh", include_str!("server.sh"));
    let entry =
        |kind| format!("tools.sh = {{ type = 'mcp', command = ['sh', 'server.sh', '{kind}'], directory = '.' }}");
    let left_out = "`sh_echo` is left out: its schema is not that of an object";
    for (kind, why) in [("empty", String::new()), ("unfit", format!("; {left_out}"))] {
        site.configure(&format!("agents.test.tools = ['sh']\n{}", entry(kind)));
        site.run(&["check"]).await.assert_failed("invalid_config", &format!("`sh` has no tool that can be used{why}"));
    }

    site.configure(&entry("unfit"));
    let output = site.run(&["check"]).await;
    assert!(output.code == Some(0) && output.stdout.contains(left_out), "{output:?}");
}
