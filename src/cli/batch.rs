//! `dalsegno batch`. It keeps no state: the same file, agent and template name the same batch, so running it again goes on.

use std::{path::PathBuf, pin::pin, process::ExitCode, time::Duration};

use clap::{ArgGroup, Args};
use dalsegno_core::{ErrorCode, json};
use reqwest::Method;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::{
    CliError, EXIT_UNFINISHED, Options,
    client::{Client, segment},
    files::{folder_of, read_file, unwritable},
    listen, render, say,
};
use crate::store::{BatchStatus, BatchView, Purpose};

const POLL: Duration = Duration::from_millis(200);

#[derive(Args)]
#[command(group = ArgGroup::new("runner").required(true))]
pub struct RunBatch {
    /// A CSV, Excel or JSONL file
    file: PathBuf,
    #[arg(long, value_name = "NAME", group = "runner")]
    agent: Option<String>,
    #[arg(long, value_name = "NAME", group = "runner")]
    workflow: Option<String>,
    /// Each row's input, such as "Label this: {{ text }}" [default: the column `input`]
    #[arg(long, value_name = "TEMPLATE", allow_hyphen_values = true)]
    input: Option<String>,
    /// Where the results go: a .xlsx, .csv or .jsonl file
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// A JSON Schema for each output, whose fields become columns
    #[arg(long, value_name = "FILE")]
    output_schema: Option<PathBuf>,
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// Stop after this many rows
    #[arg(long, value_name = "ROWS")]
    sample: Option<u64>,
    /// Stop once all rows together have used this many tokens
    #[arg(long, value_name = "TOKENS")]
    max_tokens: Option<u64>,
    /// Stop once all rows together have cost this much
    #[arg(long, value_name = "AMOUNT")]
    max_cost: Option<f64>,
    /// Rows at a time, up to 1000 [default: 32]
    #[arg(long, value_name = "N")]
    concurrency: Option<u64>,
    /// Run the rows that failed again
    #[arg(long)]
    retry: bool,
    /// Erase the earlier results and start again
    #[arg(long, conflicts_with = "keep")]
    restart: bool,
    /// Keep the earlier results although the agent has changed
    #[arg(long)]
    keep: bool,
}

impl RunBatch {
    pub async fn execute(self, options: &Options) -> Result<ExitCode, CliError> {
        // Found out now, and not after the rows have been paid for.
        let (format, draft) = (self.format()?, self.draft()?);
        let client = Client::connect(options, Purpose::RunTasks).await?;
        client.run(async |client| self.run(client, options, format, draft).await).await
    }

    fn format(&self) -> Result<String, CliError> {
        let extension = self.out.extension().map(|it| it.to_string_lossy().to_lowercase());
        let usage = |message: &str| CliError::new(ErrorCode::Usage, message);
        if self.out.canonicalize().is_ok_and(|out| self.file.canonicalize().is_ok_and(|file| file == out)) {
            return Err(usage("--out must be another file than the input"));
        }
        extension
            .filter(|it| ["xlsx", "csv", "jsonl"].contains(&&**it))
            .ok_or_else(|| usage("--out must end in .xlsx, .csv or .jsonl"))
    }

    /// It takes the place of the output only once it is whole.
    fn draft(&self) -> Result<NamedTempFile, CliError> {
        NamedTempFile::new_in(folder_of(&self.out)).map_err(|cause| unwritable(&self.out, cause.kind()))
    }

    async fn run(
        &self,
        client: &Client,
        options: &Options,
        format: String,
        mut draft: NamedTempFile,
    ) -> Result<ExitCode, CliError> {
        let mut interrupted = pin!(listen::stop_signal()?);
        let batch = self.start(client).await?;
        let path = format!("/v1/batches/{}", batch.id);
        batch.notes.iter().for_each(|note| eprintln!("note: {}", render::plain(note)));
        let batch = tokio::select! {
            batch = watch(client, &path, options) => batch?,
            () = &mut interrupted => client.post(&format!("{path}/pause"), &json!({})).await?,
        };
        client.download(&format!("{path}/results?format={format}"), &mut draft).await?;
        draft.persist(&self.out).map_err(|failure| unwritable(&self.out, failure.error.kind()))?;
        say!("{}", if options.json { json::text(&batch) } else { render::plain(&self.report(&batch)) })?;
        let is_done = batch.status == BatchStatus::Completed
            || batch.pause_reason.is_some_and(|it| it.code == ErrorCode::SampleDone);
        Ok(if is_done { ExitCode::from(u8::from(batch.counts.failed > 0)) } else { EXIT_UNFINISHED.into() })
    }

    async fn start(&self, client: &Client) -> Result<BatchView, CliError> {
        let parse = |path: &PathBuf| {
            let schema = serde_json::from_str::<Value>(&dalsegno_sandbox::text::decode(&read_file(path)?, None));
            schema.map_err(|cause| CliError::new(ErrorCode::InvalidJson, format!("{}: {cause}", path.display())))
        };
        // A workflow takes any JSON, so its template may be an object.
        let as_json = self
            .input
            .as_ref()
            .and_then(|it| serde_json::from_str::<Value>(it).ok())
            .filter(|_| self.workflow.is_some());
        let mut request = json!({
            "agent": self.agent, "workflow": self.workflow, "input": as_json.unwrap_or_else(|| json!(self.input)),
            "sheet": self.sheet, "output_schema": self.output_schema.as_ref().map(parse).transpose()?,
        });
        let key = json::request_hash(&(&request, json::fingerprint(read_file(&self.file)?)));
        let budget = json!({ "tokens": self.max_tokens, "cost": self.max_cost });
        let limits = json!({ "budget": budget, "sample": self.sample.unwrap_or(0), "concurrency": self.concurrency });
        limits.as_object().into_iter().flatten().for_each(|(name, value)| request[name] = value.clone());
        request["file"] = client.upload(&self.file).await?.id.into();

        let batch: BatchView = client.post_once("/v1/batches", &key, &request).await?;
        let path = format!("/v1/batches/{}", batch.id);
        let is_begun = batch.counts.queued < batch.counts.total;
        if self.restart && is_begun {
            erase(client, &path).await?;
            return client.post_once("/v1/batches", &key, &request).await;
        }
        if batch.status == BatchStatus::Cancelled {
            return Err(CliError::new(ErrorCode::BatchEnded, "this batch was cancelled; --restart runs it anew"));
        }
        if is_begun && !self.keep && !self.retry && self.has_agent_changed(client, &batch).await? {
            let message =
                "the agent has changed since these rows were begun; --restart runs them all anew, and --keep goes on";
            return Err(CliError::new(ErrorCode::Usage, message));
        }
        if is_begun {
            eprintln!("Going on with the batch {}, of which {} rows are done.", batch.id, batch.counts.completed);
        }
        if self.retry {
            client.post::<Value>(&format!("{path}/retry"), &json!({})).await?;
        }
        let batch: BatchView = client.call(Method::PATCH, &path, Some(&limits)).await?;
        let is_at_limit =
            batch.pause_reason.as_ref().is_some_and(|it| matches!(it.code, ErrorCode::Budget | ErrorCode::SampleDone));
        if batch.status == BatchStatus::Paused && !is_at_limit {
            client.post(&format!("{path}/resume"), &json!({})).await
        } else {
            Ok(batch)
        }
    }

    async fn has_agent_changed(&self, client: &Client, batch: &BatchView) -> Result<bool, CliError> {
        let Some(agent) = self.agent.as_ref().filter(|name| !name.contains('@')) else { return Ok(false) };
        Ok(client.get::<Value>(&format!("/v1/agents/{}", segment(agent))).await?["version"] != batch.agent_version)
    }

    fn report(&self, BatchView { counts, usage, estimate, pause_reason, status, .. }: &BatchView) -> String {
        let amounts = |tokens: u64, cost: Option<u64>| {
            format!(
                "{tokens} tokens{}",
                cost.map(|micros| format!(" and {} in cost", micros as f64 / 1e6)).unwrap_or_default()
            )
        };
        let (completed, total, out) = (counts.completed, counts.total, self.out.display());
        let lines = [
            Some(format!(
                "{completed} of {total} rows completed, for {}. The results are in {out}.",
                amounts(usage.tokens, usage.cost_micros)
            )),
            (counts.failed > 0).then(|| format!("{} failed; --retry runs them again.", counts.failed)),
            (counts.waiting > 0).then(|| {
                format!("{} wait for a decision, which the console of `dalsegno serve` can give.", counts.waiting)
            }),
            estimate.as_ref().map(|it| {
                format!(
                    "The rest will take about {} s, {}.",
                    it.seconds,
                    amounts(it.amounts.tokens, it.amounts.cost_micros)
                )
            }),
            match pause_reason {
                Some(reason) if reason.code == ErrorCode::SampleDone => Some("Leave out --sample to run them.".into()),
                Some(reason) => Some(format!("It has paused: {}.", reason.message)),
                None => (*status == BatchStatus::Paused).then(|| "It has paused; the same command goes on.".into()),
            },
        ];
        Vec::from_iter(lines.into_iter().flatten()).join("\n")
    }
}

/// Shows its progress until nothing more can happen without a person.
async fn watch(client: &Client, path: &str, options: &Options) -> Result<BatchView, CliError> {
    let bar = render::progress_bar("{bar:30} {pos}/{len} {msg}", options.json);
    let mut last = None;
    loop {
        let batch: BatchView = client.get(path).await?;
        let counts = &batch.counts;
        bar.set_length(counts.total);
        bar.set_position(counts.completed + counts.failed + counts.cancelled);
        let left = batch.estimate.as_ref().map(|it| format!(", {} s left", it.seconds)).unwrap_or_default();
        bar.set_message(format!("{} failed, {} tokens{left}", counts.failed, batch.usage.tokens));
        // Others start as soon as a row waits, so if none has by the next look then none can.
        let only_waits = counts.waiting > 0 && last.as_ref() == Some(&batch);
        if counts.running == 0 && (batch.status != BatchStatus::Running || only_waits) {
            bar.finish_and_clear();
            return Ok(batch);
        }
        last = Some(batch);
        tokio::time::sleep(POLL).await;
    }
}

async fn erase(client: &Client, path: &str) -> Result<(), CliError> {
    client.post::<Value>(&format!("{path}/cancel"), &json!({})).await?;
    loop {
        match client.delete(path).await {
            Err(CliError(error)) if error.code == ErrorCode::BatchUnfinished => tokio::time::sleep(POLL).await,
            erased => return erased,
        }
    }
}
