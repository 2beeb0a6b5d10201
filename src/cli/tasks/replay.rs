//! `dalsegno replay` and `dalsegno export`.

use std::{path::Path, process::ExitCode};

use clap::Args;
use dalsegno_core::{ErrorCode, json};
use serde_json::{Value, json};

use crate::{
    cli::{
        CliError, Options,
        client::{Client, segment},
        files::read_file,
        render, say,
    },
    eval::{Divergence, Replay, TaskExport},
    registry::Agent,
    store::Purpose,
};

#[derive(Args)]
pub struct ReplayTask {
    /// The task's id, or a file that `dalsegno export` wrote
    #[arg(value_name = "ID_OR_FILE")]
    task: String,
    /// Replay it under this agent as the config has it now
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
}

impl ReplayTask {
    pub async fn execute(self, options: &Options) -> Result<ExitCode, CliError> {
        let is_id = uuid::Uuid::try_parse(&self.task).is_ok() && !Path::new(&self.task).exists();
        let replay = if is_id { self.of_stored(options).await? } else { self.of_file(options).await? };
        let text = match (&replay.divergence, &replay.later_decision) {
            _ if options.json => json::text(&replay),
            (None, _) => "identical".into(),
            (Some(first), None) => format!("Diverges {}", describe(first)),
            (Some(first), Some(later)) => {
                format!(
                    "Diverges {}\nIf the model replied as before, it would next differ {}",
                    describe(first),
                    describe(later)
                )
            }
        };
        say!("{}", render::plain(text.trim_end()))?;
        Ok(if replay.identical { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    async fn of_stored(&self, options: &Options) -> Result<Replay, CliError> {
        let client = Client::inspect(options, self.agent.is_some()).await?;
        let (path, request) = (format!("/v1/tasks/{}/replay", self.task), json!({ "agent": self.agent }));
        client.run(async |client| client.post(&path, &request).await).await
    }

    async fn of_file(&self, options: &Options) -> Result<Replay, CliError> {
        let invalid = |why: String| CliError::new(ErrorCode::InvalidExport, format!("{}: {why}", self.task));
        let export = TaskExport::parse(&read_file(Path::new(&self.task))?).map_err(invalid)?;
        let other = match &self.agent {
            Some(name) => Some(configured_agent(options, name).await?),
            None => None,
        };
        let export = other.iter().fold(export, TaskExport::with_tools_of);
        export
            .replay(other.as_ref().map(|agent| &agent.agent_spec))
            .ok_or_else(|| invalid("its events are not a whole journal".into()))
    }
}

async fn configured_agent(options: &Options, name: &str) -> Result<Agent, CliError> {
    let (_, registry) = options.load().await?;
    let mut all = registry.agents.agents().chain(registry.agents.workflows(None));
    let agent = all.find(|(known, _)| *known == name).map(|(_, agent)| agent.clone());
    agent.ok_or_else(|| CliError::new(ErrorCode::UnknownAgent, format!("the config has no agent `{name}`")))
}

fn describe(Divergence { step, seq, recorded, replayed, diff, .. }: &Divergence) -> String {
    format!("in step {step} (event {seq}).\n  recorded: {recorded}\n  replayed: {replayed}\n\n{diff}")
}

#[derive(Args)]
pub struct Export {
    /// The task's id
    id: String,
    /// Mask `email`, `number`, `user` or a regular expression; may be given several times
    #[arg(long, value_name = "WHAT")]
    redact: Vec<String>,
}

impl Export {
    pub async fn execute(self, options: &Options) -> Result<ExitCode, CliError> {
        let query: Vec<_> = self.redact.iter().map(|what| format!("redact={}", segment(what))).collect();
        let client = Client::connect(options, Purpose::Inspect).await?;
        let path = format!("/v1/tasks/{}/export?{}", segment(&self.id), query.join("&"));
        let export = client.run(async |client| client.get::<Value>(&path).await).await?;
        say!("{export:#}")?;
        Ok(ExitCode::SUCCESS)
    }
}
