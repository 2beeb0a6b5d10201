//! Servers that are programs.

use std::process::Command;

use super::{outcome, site, task};
use crate::harness::*;

pub const GREETING: &str = "given=yes inherited= in=home";

pub async fn serve(kind: &str, extra: &str) -> (Mock, Server) {
    let (mock, site) = site(&format!(
        "agents.test.tools = ['sh']
         tools.sh_read.effect = 'read'
         [tools.sh]
         type = 'mcp'
         command = ['sh', '../server.sh', '{kind}']
         env.GIVEN = 'yes'
         directory = 'home'
         approval = 'never'
         {extra}"
    ))
    .await;
    site.write("server.sh", include_str!("server.sh"));
    std::fs::create_dir(site.path("home")).unwrap();
    (mock, site.serve().await)
}

pub fn noted(server: &Server, file: &str) -> Vec<String> {
    std::fs::read_to_string(server.site.path("home").join(file)).unwrap().lines().map(str::to_owned).collect()
}

#[tokio::test]
async fn a_program_of_either_revision_runs_in_its_folder_with_a_clean_environment() {
    for kind in ["old", "new", "brittle"] {
        let (_mock, server) = serve(kind, "").await;
        assert_eq!(outcome(&server, "sh_read", json!({})).await, GREETING, "{kind}");
    }
}

#[tokio::test]
async fn a_write_that_kills_the_program_is_in_doubt_and_the_next_call_starts_it_again() {
    let (_mock, server) = serve("old", "").await;
    let waiting = task(&server, "sh_write", json!({ "do": "die" })).await;
    assert_eq!(waiting["required_actions"][0]["type"], "in_doubt");
    assert_eq!((noted(&server, "calls").len(), noted(&server, "starts").len()), (1, 1));
    assert_eq!(outcome(&server, "sh_write", json!({})).await, GREETING);
    assert_eq!((noted(&server, "calls").len(), noted(&server, "starts").len()), (2, 2));
}

#[tokio::test]
#[cfg_attr(not(target_os = "linux"), ignore = "reads /proc")]
async fn a_program_that_died_while_idle_costs_no_call() {
    let (_mock, server) = serve("new", "").await;
    let process = &noted(&server, "starts")[0];
    assert!(Command::new("sh").args(["-c", &format!("kill {process}")]).status().unwrap().success());
    process_ended(process).await;
    assert_eq!(outcome(&server, "sh_write", json!({})).await, GREETING);
}

#[tokio::test]
#[cfg_attr(not(target_os = "linux"), ignore = "reads /proc")]
async fn a_huge_reply_fails_its_call_and_an_endless_one_ends_the_program() {
    let (_mock, server) = serve("old", "").await;
    assert_eq!(
        outcome(&server, "sh_read", json!({ "do": "flood" })).await,
        "reply_too_large, change_arguments: The reply is over 4194304 bytes. Ask for less."
    );
    let waiting = task(&server, "sh_write", json!({ "do": "never end" })).await;
    assert!(waiting["required_actions"][0].to_string().contains("a line of over 33554432 bytes"), "{waiting}");
    assert_eq!(noted(&server, "starts").len(), 1);
    assert_eq!(outcome(&server, "sh_read", json!({})).await, GREETING);
    process_ended(&noted(&server, "starts")[0]).await;
}

#[tokio::test]
#[cfg_attr(not(target_os = "linux"), ignore = "reads /proc")]
async fn a_program_ends_with_the_server() {
    for (signal, action) in [("KILL", "nothing"), ("TERM", "linger")] {
        let (_mock, server) = serve("old", "").await;
        outcome(&server, "sh_read", json!({ "do": action })).await;
        server.signal(signal);
        process_ended(&noted(&server, "starts")[0]).await;
    }
}
