//! Deciding an action at the terminal.

use std::io::IsTerminal;

use dalsegno_core::{Action, ActionType, ErrorCode};
use serde_json::{Value, json};

use crate::cli::{CliError, client::Client, render};

/// `false` leaves the action open: nobody is at the terminal, or they put it off.
pub async fn at_terminal(client: &Client, task_path: &str, action: &Action) -> Result<bool, CliError> {
    while let Some(decision) = ask(action).await {
        match client.post::<Value>(&format!("{task_path}/actions/{}", action.id), &decision).await {
            Err(CliError(error)) if error.code == ErrorCode::InvalidRequest => {
                eprintln!("  {}", render::plain(&error.message))
            }
            // Someone else was first, and the task goes on.
            Err(CliError(error)) if error.code == ErrorCode::ActionClosed => return Ok(true),
            decided => return decided.map(|_| true),
        }
    }
    Ok(false)
}

async fn ask(action: &Action) -> Option<Value> {
    let kind = action.r#type;
    let (question, yes) = match kind {
        ActionType::Approval => ("Run it? [y / n REASON / e to edit]", "approve"),
        ActionType::InDoubt => ("Send it again? [y / n]", "retry"),
        ActionType::Question => {
            let answer = match action.details.schema {
                Some(_) => read_value("Your answer, as JSON:").await?,
                None => read_line("Your answer:").await?.into(),
            };
            return Some(json!({ "decision": "result", "result": answer }));
        }
        // The sign-in itself decides it.
        ActionType::Credential if action.details.url.is_some() => ("Give up on it? [n]", "retry"),
        ActionType::Credential => return Some(json!({ "decision": "retry", "value": read_line("Its value:").await? })),
        ActionType::ClientTool => {
            return Some(json!({ "decision": "result", "result": read_value("Its result:").await? }));
        }
    };
    loop {
        let line = read_line(question).await?;
        let (word, reason) =
            line.split_once(char::is_whitespace).map_or((&*line, None), |(word, rest)| (word, Some(rest)));
        match word.to_lowercase().as_str() {
            "y" | "yes" | "是" if reason.is_none() => return Some(json!({ "decision": yes })),
            "n" | "no" | "否" => return Some(json!({ "decision": "deny", "reason": reason })),
            "e" | "edit" if kind == ActionType::Approval => {
                return Some(json!({ "decision": yes, "arguments": read_value("All its arguments, as JSON:").await? }));
            }
            _ => {}
        }
    }
}

async fn read_value(question: &str) -> Option<Value> {
    let line = read_line(question).await?;
    Some(serde_json::from_str(&line).ok().filter(|value: &Value| !value.is_null()).unwrap_or_else(|| line.into()))
}

async fn read_line(question: &str) -> Option<String> {
    if !std::io::stdin().is_terminal() {
        return None;
    }
    eprint!("  {question} (Enter to decide later) ");
    let line = tokio::task::spawn_blocking(|| std::io::stdin().lines().next()).await.ok()??.ok()?;
    Some(line.trim().to_owned()).filter(|line| !line.is_empty())
}
