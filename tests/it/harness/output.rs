//! What a command printed.

use std::{process::Command, time::Duration};

use serde_json::Value;

use super::PATIENCE;

#[derive(Debug)]
pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }

    #[track_caller]
    pub fn assert_failed(&self, code: &str, cause: &str) {
        let is_named = self.stderr.contains(&format!("error[{code}]")) && self.stderr.contains(cause);
        assert!(self.code == Some(1) && is_named, "expected {code} about `{cause}`, got {self:?}");
    }
}

pub async fn output(command: Command) -> Output {
    output_within(command, PATIENCE).await
}

/// A command that hangs is killed, so that its test fails instead of hanging too.
pub(super) async fn output_within(command: Command, patience: Duration) -> Output {
    let output = tokio::time::timeout(patience, tokio::process::Command::from(command).kill_on_drop(true).output());
    let output = output.await.expect("gave up waiting for a command").unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Output { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}
