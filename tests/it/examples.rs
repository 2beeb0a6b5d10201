//! The examples, and the README's first request.

use std::{
    path::Path,
    process::{Command, Stdio},
};

use crate::harness::*;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[tokio::test]
async fn every_example_config_is_valid() {
    let entries = std::fs::read_dir(Path::new(ROOT).join("examples")).unwrap().map(|entry| entry.unwrap().path());
    let entries = entries.filter(|path| !path.ends_with("tutorial"));
    let configs: Vec<_> = entries.map(|path| if path.is_dir() { path.join("dalsegno.toml") } else { path }).collect();
    assert!(configs.len() >= 3);
    for config in configs {
        let text = std::fs::read_to_string(&config).unwrap();
        let variables = text.split("${").skip(1).map(|rest| rest.split('}').next().unwrap());
        let site = variables.fold(Site::empty().await, |site, name| site.with(name, "http://127.0.0.1:1"));
        let checked = site.run(&["check", "--strict", "--config", config.to_str().unwrap()]).await;
        assert_eq!(checked.code, Some(0), "{config:?}: {checked:?}");
    }
}

#[tokio::test]
async fn the_approval_example_asks_and_then_answers() {
    let server =
        Site::empty().await.with("DALSEGNO_CONFIG", &format!("{ROOT}/examples/approval/dalsegno.toml")).serve().await;
    let request = json!({ "agent": "splitter", "input": "Split 120 between 4", "wait": true });
    let task = server.post("/v1/tasks", request).await.expect(200);
    let id = task["id"].as_str().unwrap();
    server.approve(id, &task["required_actions"][0]).await.expect(200);
    assert_eq!(server.ended(id).await["output"], "Each pays 30.");
}

#[tokio::test]
async fn the_readmes_demo_request_gives_the_answer_it_shows() {
    let readme = std::fs::read_to_string(Path::new(ROOT).join("README.md")).unwrap();
    let body = readme.split('\'').find(|quoted| quoted.starts_with(r#"{"agent": "demo""#)).unwrap();
    let server = Site::empty().await.serve().await;
    let events =
        Events::open(server.request(reqwest::Method::POST, "/v1/tasks").body(body.to_owned())).await.rest().await;
    let output = events.last().unwrap().data["output"].as_str().unwrap();
    assert!(output.contains("78.8") && readme.contains(output.rsplit(": ").next().unwrap()), "{output}");
}

async fn example(name: &str, mock: &Mock) -> Site {
    let site = Site::empty().await.with("DALSEGNO_CONFIG", &format!("{ROOT}/examples/{name}/dalsegno.toml"));
    site.with("OPENAI_BASE_URL", &format!("{}/v1", mock.url)).with("OPENAI_API_KEY", "sk-example")
}

#[tokio::test]
async fn the_digest_example_takes_one_model_call_as_a_workflow_and_two_as_an_agent() {
    let mock = Mock::start(|ask| match ask.step {
        1 if !ask.has_no_tools() => calls([("get_weather", json!({ "city": "北京" }))]),
        _ => answer(if ask.body.to_string().contains("26.0") { "带伞" } else { "no forecast" }),
    })
    .await;
    let site = example("digest", &mock).await;
    let config = std::fs::read_to_string(format!("{ROOT}/examples/digest/dalsegno.toml")).unwrap();
    site.write(
        "digest.toml",
        &format!("{config}[tools.get_weather]\ngeocoding_url = '{0}'\nforecast_url = '{0}'", mock.url),
    );
    let run = async |kind, name, input| site.run(&["run", "--config", "digest.toml", kind, name, input]).await.stdout;
    assert_eq!(run("--workflow", "trip", r#"{"cities": ["北京", "Nowhere"]}"#).await, "带伞\n");
    assert_eq!(mock.asks().len(), 1);
    assert_eq!(run("--agent", "traveller", "我去北京").await, "带伞\n");
    assert_eq!(mock.asks().len(), 1 + 2);
}

/// One of the examples' own.
fn service(script: &str, mock: &Mock) -> Service {
    let mut command = Command::new("python3");
    command.args([&format!("{ROOT}/examples/{script}"), "0"]).stderr(Stdio::null());
    command.env("OPENAI_BASE_URL", format!("{}/v1", mock.url)).env("OPENAI_API_KEY", "sk-example");
    Service::start(command.env("DALSEGNO_MODEL", "m"))
}

#[tokio::test]
async fn the_analyst_queries_its_workspace() {
    let sql = "SELECT region, sum(amount) FROM data WHERE date LIKE '2026-03%' GROUP BY 1 ORDER BY 2 DESC LIMIT 1";
    let mock = Mock::start(one_step(calls([("query_table", json!({ "path": "sales.csv", "sql": sql }))]))).await;
    let server = example("analyst", &mock).await.serve().await;
    server.run_with(json!({ "agent": "analyst" })).await;
    assert_eq!(mock.asks()[1].last()["rows"][0][0], "South");
}

#[tokio::test]
#[ignore = "needs Chromium, and the outside clients that .ci/clients/setup installs"]
async fn a_customer_chats_is_asked_back_and_gets_a_refund_that_a_manager_approves_after_the_token_has_expired() {
    let asked = Site::empty().await.client("support_chat.mjs", &[env!("CARGO_BIN_EXE_dalsegno")]).await;
    assert_eq!(asked.trim(), "approval credential");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs python3"]
async fn the_researcher_summarises_and_translates() {
    let mock = Mock::start(|ask| match ask.step {
        _ if ask.input == "passage" => {
            let body = json!({ "choices": [{ "message": { "content": ask.body["messages"][0]["content"] } }] });
            Reply::raw(200, "application/json", [body.to_string().into()])
        }
        1 => calls([
            ("summarise_text", json!({ "text": "passage", "sentences": 2 })),
            ("translate_text", json!({ "text": "passage", "language": "中文" })),
        ]),
        _ => answer(&ask.results.iter().map(|it| it["result"]["text"].as_str().unwrap()).collect::<String>()),
    })
    .await;
    let language = service("researcher/language.py", &mock);
    let site = example("researcher", &mock).await.with("LANGUAGE_URL", &language.url).with("SEARXNG_URL", &mock.url);
    let (_, task) = site.serve().await.run_with(json!({ "agent": "researcher" })).await;
    let output = task["output"].as_str().unwrap();
    assert!(output.contains("in 2 sentences") && output.contains("into 中文"), "{output}");
}

/// Runs each `$` line of the page in one shell, and looks for the lines under it in what it prints.
#[tokio::test]
async fn the_debugging_guide_works_as_written() {
    let site = Site::empty().await;
    for name in ["dalsegno.toml", "script.toml"] {
        std::fs::copy(format!("{ROOT}/examples/debugging/{name}"), site.path(name)).unwrap();
    }
    let page = std::fs::read_to_string(format!("{ROOT}/docs/debugging.md")).unwrap();
    let blocks: String = page.split("```console").skip(1).map(|rest| rest.split("\n```").next().unwrap()).collect();
    let commands: Vec<_> =
        blocks.split("\n$ ").skip(1).map(|step| step.split_once('\n').unwrap_or((step, ""))).collect();
    let script: String = commands.iter().map(|(command, _)| format!("{command}\necho \"=== $? ===\"\n")).collect();
    let printed = site.shell(&script).await;
    let printed: Vec<_> = printed.stdout.split("===").collect();
    assert_eq!(printed.len(), 2 * commands.len() + 1);
    for ((command, expected), pair) in commands.iter().zip(printed.chunks(2)) {
        assert_eq!(pair[1].trim(), if command.ends_with("# exits 1") { "1" } else { "0" }, "{command}: {}", pair[0]);
        for piece in expected.split(['\n', '…']) {
            assert!(pair[0].contains(piece), "{command} does not print `{piece}`: {}", pair[0]);
        }
    }
}
