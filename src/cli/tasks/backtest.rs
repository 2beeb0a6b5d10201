//! `dalsegno backtest`.

use std::{collections::BTreeMap, process::ExitCode};

use clap::Args;
use dalsegno_core::{Time, json};
use serde_json::json;

use crate::{
    cli::{CliError, Options, client::Client, render, say},
    eval::{Backtest, BacktestOutcome},
};

#[derive(Args)]
pub struct BacktestTasks {
    /// Only this agent's tasks
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Only tasks with one of these statuses, with commas between
    #[arg(long, value_delimiter = ',')]
    status: Vec<String>,
    /// Only tasks made from this day (UTC) or RFC 3339 time on
    #[arg(long, value_name = "TIME", value_parser = time)]
    created_after: Option<Time>,
    /// Only tasks made before it
    #[arg(long, value_name = "TIME", value_parser = time)]
    created_before: Option<Time>,
    /// Only tasks with this label; may be given several times
    #[arg(long, value_name = "NAME=VALUE", value_parser = label)]
    metadata: Vec<(String, String)>,
    /// Replay them all under this agent [default: each one's own, as the config has it now]
    #[arg(long, value_name = "NAME")]
    against: Option<String>,
    /// Replay each under the version that it ran with, as after an upgrade
    #[arg(long, conflicts_with = "against")]
    as_recorded: bool,
}

fn time(text: &str) -> Result<Time, String> {
    let moment = text.parse::<jiff::Timestamp>().or_else(|_| format!("{text}T00:00Z").parse());
    moment
        .map(|moment| Time(moment.as_millisecond()))
        .map_err(|_| "write it like 2026-05-01 or 2026-05-01T08:00:00+08:00".into())
}

fn label(text: &str) -> Result<(String, String), String> {
    text.split_once('=')
        .map(|(name, value)| (name.into(), value.into()))
        .ok_or_else(|| "write it like batch=may".into())
}

impl BacktestTasks {
    pub async fn execute(self, options: &Options) -> Result<ExitCode, CliError> {
        let client = Client::inspect(options, !self.as_recorded).await?;
        let backtest = client.run(async |client| self.all_pages(client).await).await?;
        say!("{}", if options.json { json::text(&backtest) } else { render::plain(&lines(&backtest).join("\n")) })?;
        let is_same = backtest.data.is_empty() && backtest.changed_requests == 0;
        Ok(if is_same { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    async fn all_pages(&self, client: &Client) -> Result<Backtest, CliError> {
        let mut all = Backtest { has_more: true, ..Backtest::default() };
        while all.has_more {
            let request = json!({
                "agent": self.agent, "status": self.status,
                "created_after": self.created_after, "created_before": self.created_before,
                "metadata": BTreeMap::from_iter(self.metadata.clone()), "against": self.against,
                "as_recorded": self.as_recorded, "after": all.last_id,
            });
            all.append(client.post("/v1/backtests", &request).await?);
        }
        Ok(all)
    }
}

fn lines(Backtest { replayed, changed_requests, skipped, data, .. }: &Backtest) -> Vec<String> {
    let tasks = data.iter().map(|it| {
        format!(
            "{}  {} in step {}: {}",
            it.task_id,
            json::name(&it.outcome),
            it.divergence.step,
            it.divergence.replayed
        )
    });
    let stopped = data.iter().filter(|it| it.outcome == BacktestOutcome::Stopped).count();
    let notes = [
        Some(format!("{replayed} replayed: {stopped} stopped, {} altered.", data.len() - stopped)),
        (*changed_requests > 0).then(|| {
            format!("In {changed_requests} the model would be sent something else; `dalsegno eval` can judge that.")
        }),
        (*skipped > 0).then(|| format!("{skipped} skipped, such as dry runs and tasks whose agent is gone.")),
    ];
    tasks.chain(notes.into_iter().flatten()).collect()
}
