//! Runs cases as real tasks, a few at a time.

use std::path::Path;

use dalsegno_core::{ErrorCode, TaskStatus};
use futures_util::{StreamExt, TryStreamExt, stream};
use indicatif::ProgressBar;
use serde_json::{Value, json};

use super::Eval;
use crate::{
    api::Trace,
    cli::{
        CliError,
        client::Client,
        files::{folder_of, write_file},
        listen, render,
    },
    eval::suite::{Attachment, Case, baseline::Baseline, judge, report::CaseRuns, score::CaseRun},
    store::Task,
};

pub struct Runner<'a> {
    client: &'a Client,
    eval: &'a Eval,
    judge: Option<String>,
    /// Labels every task, so that they can be listed and cancelled together.
    id: String,
    progress: ProgressBar,
}

impl<'a> Runner<'a> {
    pub fn new(client: &'a Client, eval: &'a Eval, judge: Option<String>, is_quiet: bool) -> Self {
        let progress = render::progress_bar("{bar:40} {pos}/{len} runs, {eta} left", is_quiet);
        Self { client, eval, judge, id: uuid::Uuid::now_v7().to_string(), progress }
    }

    pub async fn run(self, cases: &[Case], baseline: Option<&Baseline>) -> Result<Vec<CaseRuns>, CliError> {
        let interrupted = listen::stop_signal()?;
        let outcome = tokio::select! {
            outcome = self.run_all(cases, baseline) => outcome,
            () = interrupted => Err(CliError::new(ErrorCode::Interrupted, "the run was stopped, so there is no report")),
        };
        self.progress.finish_and_clear();
        if outcome.is_err() {
            // A disconnect cancels nothing. If this fails too, the first error is the one to tell.
            _ = self.client.post::<Value>("/v1/tasks/cancel", &json!({ "metadata": { "eval": self.id } })).await;
        }
        outcome
    }

    async fn run_all(&self, cases: &[Case], baseline: Option<&Baseline>) -> Result<Vec<CaseRuns>, CliError> {
        let blank = |case: &Case| CaseRuns { name: case.name.clone(), runs: Vec::new(), retries: Vec::new() };
        let mut all: Vec<_> = cases.iter().map(blank).collect();
        let rounds = (0..self.eval.repeat).flat_map(|_| 0..cases.len());
        for (index, run) in self.run_each(cases, rounds.collect()).await? {
            all[index].runs.push(run);
        }
        loop {
            let to_retry = (0..all.len()).filter(|&index| baseline.is_some_and(|it| it.wants_retry(&all[index])));
            let retries = self.run_each(cases, to_retry.collect()).await?;
            if retries.is_empty() {
                return Ok(all);
            }
            retries.into_iter().for_each(|(index, run)| all[index].retries.push(run));
        }
    }

    async fn run_each(&self, cases: &[Case], indexes: Vec<usize>) -> Result<Vec<(usize, CaseRun)>, CliError> {
        self.progress.inc_length(indexes.len() as u64);
        let runs = stream::iter(indexes).map(async |index| {
            let case = &cases[index];
            let run = self.run_one(case).await;
            self.progress.inc(1);
            let named = |CliError(it)| CliError::new(it.code, format!("case `{}`: {}", case.name, it.message));
            run.map(|run| (index, run)).map_err(named)
        });
        runs.buffer_unordered(self.eval.concurrency.into()).try_collect().await
    }

    async fn run_one(&self, case: &Case) -> Result<CaseRun, CliError> {
        let mut request = case.request(self.eval.mode);
        request["files"] =
            stream::iter(&case.files).then(|file| self.upload(file)).try_collect::<Vec<_>>().await?.into();
        let task = self.settle(case, request).await?;
        let trace: Trace = self.client.get(&format!("/v1/tasks/{}/trace", task.id)).await?;
        let objection = match (case.rubric(self.eval.mode), &self.judge) {
            (Some(rubric), Some(agent)) if task.status == TaskStatus::Completed => {
                judge::objection(&self.settle(case, judge::request(agent, rubric, case, &task.output.parse())).await?)
            }
            _ => None,
        };
        Ok(CaseRun::of(case, &task, &trace.steps, objection))
    }

    /// The task as it ended, or as it stood when it began to wait. Nobody is there to decide, so that one is cancelled.
    async fn settle(&self, case: &Case, mut request: Value) -> Result<Task, CliError> {
        request["wait"] = true.into();
        // The case's own metadata stays, since tools may read it.
        request["metadata"]["eval"] = json!(self.id);
        request["metadata"]["case"] = json!(case.name);
        let task: Task = self.client.post("/v1/tasks", &request).await?;
        if task.status == TaskStatus::Waiting {
            self.client.post::<Value>(&format!("/v1/tasks/{}/cancel", task.id), &json!({})).await?;
            // Its events close once it has ended, and a server of our own must last until then.
            self.client.text(&format!("/v1/tasks/{}/events", task.id)).await?;
        } else if !task.status.is_ended() {
            return Err(CliError::new(ErrorCode::ShuttingDown, "the server stopped before the task ended"));
        }
        Ok(task)
    }

    async fn upload(&self, file: &Attachment) -> Result<String, CliError> {
        let file = match file {
            Attachment::Path(path) => {
                self.client.upload(&folder_of(self.eval.suite.as_deref().unwrap_or(Path::new(""))).join(path)).await?
            }
            Attachment::Inline { name, text } => {
                let folder = tempfile::tempdir()?;
                write_file(&folder.path().join(name), text)?;
                self.client.upload(&folder.path().join(name)).await?
            }
        };
        Ok(file.id)
    }
}
