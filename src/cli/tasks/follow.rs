//! Shows a task as it runs. Steps go to standard error and the answer to standard output, so that it can be piped.

use std::{
    io::{IsTerminal, Write},
    pin::pin,
    process::ExitCode,
};

use dalsegno_core::{Event, TaskStatus, json, workflow::StageStatus};
use futures_util::StreamExt;
use serde_json::{Value, json};

use super::decide;
use crate::{
    cli::{
        CliError, EXIT_UNFINISHED, Options,
        client::{Client, Events},
        listen, render, say,
    },
    runtime::Delta,
    store::Task,
};

pub async fn follow(client: &Client, mut events: Events<'_>, options: &Options) -> Result<ExitCode, CliError> {
    let mut interrupted = pin!(listen::stop_signal()?);
    let mut screen = Screen { is_quiet: options.json, is_mid_line: false };
    let (mut path, mut is_cancelled) = (String::new(), false);
    loop {
        let frame = tokio::select! {
            frame = events.next() => frame.transpose()?,
            () = &mut interrupted, if !is_cancelled && !path.is_empty() => {
                is_cancelled = true;
                client.post::<Value>(&format!("{path}/cancel"), &json!({})).await?;
                continue;
            }
        };
        let Some(frame) = frame else { break };
        let data = frame.data.unwrap_or_default();
        if frame.id.is_none() {
            serde_json::from_str(&data).iter().for_each(|delta| screen.delta(delta));
            continue;
        }
        // An event that this release does not know comes from a later server, and is passed over.
        let Ok(Framed { task_id, event }) = serde_json::from_str(&data) else { continue };
        path = format!("/v1/tasks/{task_id}");
        screen.event(&task_id, &event);
        if let Event::ActionRequired { action } = &event {
            let is_decided = tokio::select! {
                is_decided = decide::at_terminal(client, &path, action) => is_decided?,
                () = &mut interrupted, if !is_cancelled => {
                    is_cancelled = true;
                    client.post::<Value>(&format!("{path}/cancel"), &json!({})).await?;
                    true
                }
            };
            if !is_decided {
                break;
            }
        }
    }
    conclude(client.get(&path).await?, &mut screen, options.json)
}

#[derive(serde::Deserialize)]
struct Framed {
    task_id: String,
    #[serde(flatten)]
    event: Event,
}

fn conclude(task: Task, screen: &mut Screen, as_json: bool) -> Result<ExitCode, CliError> {
    screen.line(&render::totals(&task));
    if as_json {
        say!("{}", json::text(&task))?;
    } else if task.status == TaskStatus::Completed
        && let Some(answer) =
            printed_answer(&task.output.plain(), std::io::stdout().is_terminal(), std::io::stderr().is_terminal())
    {
        say!("{answer}")?;
    }
    task.citations.iter().for_each(|citation| screen.line(&render::citation(citation)));
    task.dropped_citations.iter().for_each(|mark| screen.line(&format!("The model made up the citation {mark}.")));
    for action in &task.required_actions {
        screen.line(&format!("To decide it, POST to /v1/tasks/{}/actions/{} on a running server.", task.id, action.id));
    }
    match (task.status, task.error) {
        (_, Some(error)) => Err(error.into()),
        (TaskStatus::Completed, _) => Ok(ExitCode::SUCCESS),
        (TaskStatus::Failed | TaskStatus::Cancelled, _) => Ok(ExitCode::FAILURE),
        (TaskStatus::Queued | TaskStatus::Running | TaskStatus::Waiting, _) => Ok(EXIT_UNFINISHED.into()),
    }
}

/// A pipe gets the answer exactly. A terminal gets it without control characters, unless it has just streamed past.
fn printed_answer(answer: &str, stdout_is_terminal: bool, stderr_is_terminal: bool) -> Option<String> {
    match (stdout_is_terminal, stderr_is_terminal) {
        (false, _) => Some(answer.into()),
        (true, false) => Some(render::plain(answer)),
        (true, true) => None,
    }
}

struct Screen {
    is_quiet: bool,
    is_mid_line: bool,
}

impl Screen {
    fn write(&mut self, text: &str) {
        if !self.is_quiet && !text.is_empty() {
            _ = std::io::stderr().write_all(render::plain(text).as_bytes());
            self.is_mid_line = !text.ends_with('\n');
        }
    }

    fn line(&mut self, line: &str) {
        self.write(&format!("{}{line}\n", if self.is_mid_line { "\n" } else { "" }));
    }

    fn delta(&mut self, delta: &Delta) {
        if delta.replace && self.is_mid_line {
            self.write("\n");
        }
        self.write(&delta.text);
    }

    fn event(&mut self, task_id: &str, event: &Event) {
        let indent = |script: &Option<String>| "  ".repeat(script.iter().count());
        self.line(&match event {
            Event::TaskCreated(spec) => format!("Task {task_id}, {} {}", spec.kind(), spec.agent),
            Event::StageStarted { stage, .. } => format!("Stage {stage}"),
            Event::StageCompleted { stage, status: StageStatus::Skipped, .. } => format!("Stage {stage} is skipped"),
            Event::StageCompleted { stage, error: Some(error), .. } => format!("  ! {stage} failed: {}", error.message),
            Event::ModelLoading { model, progress } => format!("  ~ model {model}: {progress}"),
            Event::ModelStarted(started) if started.attempt == 1 => format!("Step {}", started.step),
            Event::ModelRetrying { error, fallback: Some(model), .. } => {
                format!("  ! {}; turning to `{model}`", error.message)
            }
            Event::ModelRetrying { error, delay_ms, .. } => {
                format!("  ! {}; trying again in {delay_ms} ms", error.message)
            }
            Event::ModelWaiting { error, until, .. } => format!("  ! {}; waiting for it until {until}", error.message),
            Event::ToolStarted { tool, arguments, parent_call_id, .. } => {
                indent(parent_call_id) + &render::call(tool, arguments)
            }
            Event::ToolRetrying { tool, reason, .. } => format!("  ! {tool}: {reason}; trying again"),
            Event::ToolCompleted(done) => {
                indent(&done.parent_call_id) + &render::result(&done.envelope, done.duration_ms)
            }
            Event::ToolWaiting { tool, reason, until, .. } => {
                format!("  ! {tool}: {reason}; waiting for it until {until}")
            }
            Event::ActionRequired { action } => {
                let detail = action.details.url.clone().or(action.details.schema.as_ref().map(ToString::to_string));
                let origins =
                    action.details.origins.iter().map(|(path, origin)| format!("{path}: {}", json::name(origin)));
                let origins = Some(Vec::from_iter(origins).join(", ")).filter(|it| !it.is_empty());
                let detail = detail.or(origins.map(|origins| format!("(origins: {origins})")));
                format!("  ? {} {}: {} {}", action.tool, action.arguments, action.reason, detail.unwrap_or_default())
                    .trim_end()
                    .into()
            }
            Event::GuardTriggered { notice, .. } => format!("  ! {notice}"),
            Event::PlanUpdated { plan, .. } => render::plan(plan),
            Event::ContextCompacted(it) => format!("  ~ {} older messages left the context", it.dropped_messages),
            Event::MemoryRecalled(it) if it.warning.is_some() || !it.memories.is_empty() => {
                let notes = it.memories.iter().map(|note| format!("  ~ remembers: {}", note.text));
                notes.chain(it.warning.iter().map(|warning| format!("  ! {warning}"))).collect::<Vec<_>>().join("\n")
            }
            Event::CancelRequested => "Cancelling".into(),
            _ => return,
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_pipe_gets_an_answers_control_characters() {
        let answer = "Done\u{1b}[2J";
        assert_eq!(printed_answer(answer, false, true).as_deref(), Some(answer));
        assert_eq!(printed_answer(answer, true, false).as_deref(), Some("Done[2J"));
        assert_eq!(printed_answer(answer, true, true), None);
    }
}
