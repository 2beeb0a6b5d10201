//! The protocol's own reference servers, which `.ci/mcp/setup` installs.

use super::{offered, outcome, site, task};
use crate::harness::*;

fn program(name: &str) -> String {
    let folder = std::env::var("DALSEGNO_TEST_MCP").expect("DALSEGNO_TEST_MCP names the folder of .ci/mcp/setup");
    format!("{folder}/node_modules/.bin/mcp-server-{name}")
}

#[tokio::test]
#[ignore = "needs the reference MCP servers"]
async fn the_reference_server_everything_echoes_and_adds() {
    // Its other tools print the environment or reach outside.
    let (mock, site) = site(&format!(
        "agents.test.tools = ['all_echo', 'all_get-sum']
         tools.all = {{ type = 'mcp', command = ['{}', 'stdio'], effect = 'read' }}",
        program("everything")
    ))
    .await;
    let server = site.serve().await;
    assert_eq!(outcome(&server, "all_echo", json!({ "message": "你好" })).await, "Echo: 你好");
    assert_eq!(outcome(&server, "all_get-sum", json!({ "a": 2, "b": 40 })).await, "The sum of 2 and 40 is 42.");
    assert_eq!(offered(&mock), ["all_echo", "all_get-sum"]);
}

#[tokio::test]
#[ignore = "needs the reference MCP servers"]
async fn the_reference_file_server_writes_after_approval_and_reads() {
    let (mock, site) = site(&format!(
        "agents.test.tools = ['disk']
         tools.disk = {{ type = 'mcp', command = ['{}', '.'], directory = 'shared' }}
         tools.disk_read_text_file.effect = 'read'
         tools.disk_read_media_file.effect = 'read'",
        program("filesystem")
    ))
    .await;
    std::fs::create_dir(site.path("shared")).unwrap();
    site.write("shared/dot.png", "12345");
    let (server, note) = (site.serve().await, site.path("shared/note.txt"));

    let waiting = task(&server, "disk_write_file", json!({ "path": note, "content": "hello" })).await;
    assert_eq!((offered(&mock).len(), note.exists()), (14, false));
    let id = waiting["id"].as_str().unwrap();
    server.approve(id, &waiting["required_actions"][0]).await.expect(200);
    server.ended(id).await;
    assert_eq!(outcome(&server, "disk_read_text_file", json!({ "path": note })).await, json!({ "content": "hello" }));
    assert_eq!(
        outcome(&server, "disk_read_media_file", json!({ "path": site.path("shared/dot.png") })).await,
        json!({ "file": "disk_read_media_file-5994471a.png", "media_type": "image/png", "bytes": 5 })
    );
    let refusal = outcome(&server, "disk_read_text_file", json!({ "path": site.path("dalsegno.toml") })).await;
    assert!(refusal.as_str().unwrap().starts_with("tool_error, change_arguments: Access denied"), "{refusal}");
}
