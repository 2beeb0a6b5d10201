//! `run_command`.

use crate::harness::*;

/// A server whose model takes each task's input as the arguments of a call.
async fn operator(settings: &str) -> (Mock, Server) {
    let mock = Mock::start(passing_input_to("run_command")).await;
    let config = format!(
        "agents.test.tools = ['run_command']
        [tools.run_command]
        programs = ['cat', 'echo', 'env', 'head', 'sh', 'touch']
        {settings}"
    );
    let site = Site::new(&mock, &config).await.with("PATH", "/usr/bin:/bin").with("PRIVATE", "the server's own");
    let server = site.with("TOKEN", "given-to-the-tool").serve().await;
    (mock, server)
}

/// What the model is shown of the call.
async fn run(server: &Server, arguments: Value) -> Value {
    let (id, _) = server.run(&arguments.to_string()).await;
    server.trace(&id).await["steps"][0]["tool_results"][0].clone()
}

fn shell(script: &str) -> Value {
    json!({ "program": "sh", "args": ["-c", script] })
}

/// The process whose id a script wrote to the file `pid`.
async fn assert_killed(server: &Server) {
    process_ended(&std::fs::read_to_string(server.site.path("pid")).unwrap()).await;
}

#[tokio::test]
async fn a_command_runs_only_once_it_is_approved() {
    let (_mock, server) = operator("directory = '.'").await;
    let (id, task) = server.run(r#"{"program": "touch", "args": ["made"]}"#).await;
    let action = &task["required_actions"][0];
    assert_eq!([&task["status"], &action["type"]], ["waiting", "approval"]);
    assert!(!server.site.path("made").exists());
    server.approve(&id, action).await.expect(200);
    server.ended(&id).await;
    assert!(server.site.path("made").exists());
}

#[tokio::test]
async fn a_program_gets_its_arguments_as_text_and_nothing_of_the_servers() {
    let (_mock, server) = operator("approval = 'never'\nenv = { KEY = '${TOKEN}' }").await;
    for (arguments, stdout) in [
        (json!({ "program": "echo", "args": ["a; b", "$(id)", "|", "*", "$PATH"] }), "a; b $(id) | * $PATH\n"),
        (json!({ "program": "env" }), "KEY=[redacted]\nPATH=/usr/bin:/bin\n"),
        (json!({ "program": "cat", "stdin": "北京" }), "北京"),
        (json!({ "program": "cat" }), ""),
        (shell("touch left; ls -A"), "left\n"),
        (shell("ls -A"), ""),
    ] {
        let shown = run(&server, arguments).await;
        assert_eq!(shown["result"], json!({ "exit_code": 0, "stdout": stdout, "stderr": "" }));
        assert_eq!(shown["status"], "ok");
    }
}

#[tokio::test]
async fn a_command_that_fails_or_cannot_start_is_no_success() {
    let (_mock, server) = operator("approval = 'never'").await;
    let failed = |code: Value, stderr| json!({ "exit_code": code, "stdout": "", "stderr": stderr });
    for (arguments, outcome, result) in [
        (shell("echo why >&2; exit 3"), ["partial", "command_failed"], failed(json!(3), "why\n")),
        (shell("kill -9 $$"), ["partial", "command_failed"], failed(Value::Null, "")),
        (json!({ "program": "/bin/echo" }), ["error", "invalid_arguments"], Value::Null),
        (json!({ "program": "echo", "args": ["a\0"] }), ["error", "invalid_arguments"], Value::Null),
    ] {
        let shown = run(&server, arguments).await;
        assert_eq!([&shown["status"], &shown["error"]["code"]], outcome);
        assert_eq!(shown["result"], result);
    }
}

#[tokio::test]
async fn long_output_is_cut_and_the_program_still_finishes() {
    let (_mock, server) = operator("approval = 'never'").await;
    let shown = run(&server, shell("yes | head -c 3000000")).await;
    assert_eq!(shown["error"], Value::Null);
    // The result may be shortened once more for the model, which changes its shape.
    let result = shown["result"].to_string();
    assert!(result.contains("stdout_bytes_dropped") && result.contains("1951424"), "{result}");
}

#[tokio::test]
#[cfg_attr(not(target_os = "linux"), ignore = "reads /proc")]
async fn nothing_that_a_command_started_outlives_its_end_or_its_time() {
    let (_mock, server) = operator("approval = 'never'\ndirectory = '.'\ntimeout_seconds = 4").await;
    assert_eq!(run(&server, shell("sleep 100 & echo $! > pid")).await["status"], "ok");
    assert_killed(&server).await;

    let (_, task) = server.run(&shell("sleep 100 & echo $! > pid; wait").to_string()).await;
    assert_eq!([&task["status"], &task["required_actions"][0]["type"]], ["waiting", "in_doubt"]);
    assert_killed(&server).await;
}

#[tokio::test]
async fn a_list_of_programs_that_cannot_run_is_refused_at_start() {
    let mock = Mock::start(|_| answer("done")).await;
    for (settings, cause) in [
        ("programs = []", "must list the programs"),
        ("programs = ['no-such-program']", "`no-such-program`, which is neither on PATH"),
        ("programs = ['./echo']", "`./echo`, which is neither on PATH"),
        ("programs = ['echo']\ndirectory = 'nowhere'", "not a folder"),
    ] {
        let site = Site::new(&mock, &format!("[tools.run_command]\n{settings}")).await;
        site.run(&["check"]).await.assert_failed("invalid_config", cause);
    }
}
