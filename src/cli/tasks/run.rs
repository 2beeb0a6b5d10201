//! `dalsegno run` and `dalsegno fork`.

use std::{path::PathBuf, process::ExitCode};

use clap::Args;
use dalsegno_core::ErrorCode;
use serde_json::{Value, json};

use super::follow::follow;
use crate::{
    api::{AgentView, Page},
    cli::{
        CliError, Options,
        client::{Client, segment},
    },
    config::DEMO,
    store::{Purpose, Task},
};

#[derive(Args)]
pub struct Run {
    /// The agent to ask [default: the only one besides `demo`, or else `demo`]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// A workflow to run instead, whose input is JSON or plain text
    #[arg(long, value_name = "NAME", conflicts_with_all = ["agent", "thread"])]
    workflow: Option<String>,
    /// The end user on whose behalf the task runs
    #[arg(long)]
    user: Option<String>,
    /// One of that user's groups; may be given several times
    #[arg(long = "group", value_name = "GROUP")]
    groups: Vec<String>,
    /// A conversation to begin or go on with
    #[arg(long, value_name = "ID")]
    thread: Option<String>,
    /// A file to attach; may be given several times
    #[arg(long = "file", value_name = "FILE")]
    files: Vec<PathBuf>,
    /// What the agent should do
    #[arg(allow_hyphen_values = true, required_unless_present = "workflow")]
    input: Option<String>,
}

impl Run {
    pub async fn execute(self, options: &Options) -> Result<ExitCode, CliError> {
        let client = Client::connect(options, Purpose::RunTasks).await?;
        client.run(async |client| self.start(client, options).await).await
    }

    async fn start(self, client: &Client, options: &Options) -> Result<ExitCode, CliError> {
        let (agent, input) = match (self.agent, &self.workflow) {
            (_, Some(_)) => (None, self.input.map(workflow_input).transpose()?),
            (Some(agent), None) => (Some(agent), self.input.map(Value::from)),
            (None, None) => (Some(default_agent(client).await?), self.input.map(Value::from)),
        };
        let mut files = Vec::new();
        for path in &self.files {
            files.push(client.upload(path).await?.id);
        }
        let request = json!({
            "agent": agent, "workflow": self.workflow, "input": input, "user": self.user, "files": files, "stream": true,
            "groups": self.groups,
            "thread_id": self.thread, "on_busy": if self.thread.is_some() { "reject" } else { "enqueue" },
        });
        follow(client, client.stream("/v1/tasks", &request).await?, options).await
    }
}

fn workflow_input(text: String) -> Result<Value, CliError> {
    if !text.trim_start().starts_with(['{', '[']) {
        return Ok(text.into());
    }
    serde_json::from_str(&text)
        .map_err(|error| CliError::new(ErrorCode::InvalidJson, format!("the input is not JSON: {error}")))
}

async fn default_agent(client: &Client) -> Result<String, CliError> {
    let agents: Page<AgentView> = client.get("/v1/agents").await?;
    match agents.data.iter().map(|agent| agent.name.as_str()).filter(|name| *name != DEMO).collect::<Vec<_>>()[..] {
        [] => Ok(DEMO.into()),
        [only] => Ok(only.into()),
        ref several => {
            Err(CliError::new(ErrorCode::AgentNeeded, format!("choose one with --agent: {}", several.join(", "))))
        }
    }
}

#[derive(Args)]
pub struct ForkTask {
    /// The task's id
    id: String,
    /// The last step to keep; 0 starts again from the input
    #[arg(long, value_name = "N")]
    after_step: u32,
    /// Go on under this agent as it is now [default: the version that the task ran with]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// A message to add after that step
    #[arg(allow_hyphen_values = true)]
    input: Option<String>,
}

impl ForkTask {
    pub async fn execute(self, options: &Options) -> Result<ExitCode, CliError> {
        let client = Client::connect(options, Purpose::RunTasks).await?;
        client.run(async |client| self.start(client, options).await).await
    }

    async fn start(self, client: &Client, options: &Options) -> Result<ExitCode, CliError> {
        let request = json!({ "after_step": self.after_step, "agent": self.agent, "input": self.input });
        let task: Task = client.post(&format!("/v1/tasks/{}/fork", segment(&self.id)), &request).await?;
        if !options.json {
            eprintln!("Task {}, agent {}, a fork after step {}", task.id, task.agent, self.after_step);
        }
        let copied = task.forked_from.map_or(0, |fork| fork.copied_seq);
        follow(client, client.events(&task.id, copied).await?, options).await
    }
}
