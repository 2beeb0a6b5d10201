//! `dalsegno knowledge sync`. It keeps no state, so running it again goes on from where it stopped.

use std::{
    collections::BTreeMap,
    io::IsTerminal,
    path::{Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

use clap::Args;
use dalsegno_core::{ErrorCode, json};
use indicatif::ProgressBar;
use reqwest::Method;
use serde::Serialize;
use serde_json::json;
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use crate::{
    api::{BaseView, Page},
    cli::{
        CliError, Options,
        client::{Client, segment},
        files::read_file,
        render, say,
    },
    store::{Document, DocumentStatus},
};

const EXTENSIONS: [&str; 14] =
    ["pdf", "docx", "doc", "pptx", "ppt", "xlsx", "xls", "html", "htm", "md", "markdown", "txt", "csv", "tsv"];
/// The label by which it knows its own documents, which are the only ones that it deletes.
const FOLDER_LABEL: &str = "folder";
const POLL: Duration = Duration::from_millis(200);
const PAGE: usize = 1000;

#[derive(Args)]
pub struct Sync {
    /// It is made if it does not exist
    base: String,
    folder: PathBuf,
    /// Who may read these documents, as user:NAME or group:NAME; may be given several times [default: all, or as before]
    #[arg(long = "reader", value_name = "READER")]
    readers: Vec<String>,
}

#[derive(Default, Serialize)]
struct Report {
    added: usize,
    unchanged: usize,
    deleted: usize,
    /// By name, with the cause.
    failed: BTreeMap<String, String>,
    partly_read: BTreeMap<String, String>,
    /// The files of other kinds.
    skipped: Vec<String>,
}

impl Sync {
    pub(super) async fn execute(mut self, client: &Client, options: &Options) -> Result<ExitCode, CliError> {
        self.readers.sort();
        let (base, mut report) = (format!("/v1/knowledge/{}", segment(&self.base)), Report::default());
        let folder = self.folder.canonicalize().map_err(|cause| unreadable(&self.folder, cause))?;
        let files = documents_in(&folder, &mut report.skipped)?;
        match client.get::<BaseView>(&base).await {
            Err(CliError(error)) if error.code == ErrorCode::NotFound => {
                client.call(Method::PUT, &base, Some(&json!({}))).await?
            }
            found => found?,
        };
        let (stored, label) = (stored_documents(client, &base).await?, json!(folder.to_string_lossy()));

        let bar = progress("sending", files.len(), options);
        for (name, path) in &files {
            match self.send(client, &base, (name, path), stored.get(name), &label).await {
                Ok(true) => report.added += 1,
                Ok(false) => report.unchanged += 1,
                // These are faults of one file, and any other would meet the next file too.
                Err(CliError(error)) if [ErrorCode::Io, ErrorCode::BodyTooLarge].contains(&error.code) => {
                    report.failed.insert(name.clone(), error.message);
                }
                Err(error) => return Err(error),
            }
            bar.inc(1);
        }
        bar.finish_and_clear();
        for gone in
            stored.values().filter(|it| it.metadata.get(FOLDER_LABEL) == Some(&label) && !files.contains_key(&it.name))
        {
            client.delete(&format!("{base}/documents/{}", gone.id)).await?;
            report.deleted += 1;
        }
        await_reading(client, &base, report.added, options).await?;

        for document in stored_documents(client, &base).await?.into_values().filter(|it| files.contains_key(&it.name)) {
            if let Some(error) = document.error {
                // One that could not be sent was not counted as added.
                let was_sent = report.failed.insert(document.name, error).is_none();
                report.added = report.added.saturating_sub(was_sent.into());
            } else if !document.problems.is_empty() {
                report.partly_read.insert(document.name, document.problems.join(" "));
            }
        }
        report.print(options)?;
        Ok(if report.failed.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    /// Returns whether its content had to be sent.
    async fn send(
        &self,
        client: &Client,
        base: &str,
        (name, path): (&str, &Path),
        stored: Option<&Document>,
        label: &serde_json::Value,
    ) -> Result<bool, CliError> {
        let mut body = json!({ "metadata": stored.map(|it| it.metadata.clone()).unwrap_or_default() });
        body["metadata"][FOLDER_LABEL] = label.clone();
        if !self.readers.is_empty() {
            body["readers"] = json!(self.readers);
        }
        let sha256 = hex::encode(Sha256::digest(read_file(path)?));
        if let Some(same) = stored.filter(|it| it.sha256 == sha256 && it.status != DocumentStatus::Failed) {
            if same.metadata.get(FOLDER_LABEL) != Some(label)
                || !self.readers.is_empty() && same.readers.as_ref() != Some(&self.readers)
            {
                client.call::<Document>(Method::PATCH, &format!("{base}/documents/{}", same.id), Some(&body)).await?;
            }
            return Ok(false);
        }
        (body["name"], body["file"], body["delete_file"]) =
            (name.into(), client.upload(path).await?.id.into(), true.into());
        loop {
            match client.post::<Document>(&format!("{base}/documents"), &body).await {
                Err(CliError(error)) if [ErrorCode::QueueFull, ErrorCode::MemoryShort].contains(&error.code) => {
                    tokio::time::sleep(POLL * 10).await
                }
                added => return added.map(|_| true),
            }
        }
    }
}

/// The folder's documents, by their paths within it. Hidden files, the lock files of Office and links are passed over.
fn documents_in(folder: &Path, skipped: &mut Vec<String>) -> Result<BTreeMap<String, PathBuf>, CliError> {
    let is_shown = |name: &str| !name.starts_with('.') && !name.starts_with("~$") && name != "__MACOSX";
    let mut files = BTreeMap::new();
    for entry in
        WalkDir::new(folder).min_depth(1).into_iter().filter_entry(|it| is_shown(&it.file_name().to_string_lossy()))
    {
        let entry = entry.map_err(|cause| unreadable(folder, cause))?;
        let name = entry.path().strip_prefix(folder).unwrap_or(entry.path()).to_string_lossy().into_owned();
        let extension = entry.path().extension().unwrap_or_default().to_string_lossy().to_lowercase();
        if entry.file_type().is_file() && EXTENSIONS.contains(&&*extension) {
            files.insert(name, entry.into_path());
        } else if !entry.file_type().is_dir() {
            skipped.push(name);
        }
    }
    // A drive that is not mounted must not empty the base.
    let empty = || unreadable(folder, format!("it has no file that ends in {}", EXTENSIONS.join(", ")));
    Some(files).filter(|files| !files.is_empty()).ok_or_else(empty)
}

fn unreadable(folder: &Path, cause: impl std::fmt::Display) -> CliError {
    CliError::new(ErrorCode::Io, format!("cannot sync {}: {cause}", folder.display()))
}

async fn stored_documents(client: &Client, base: &str) -> Result<BTreeMap<String, Document>, CliError> {
    let (mut documents, mut after) = (BTreeMap::new(), String::new());
    loop {
        let page: Page<Document> = client.get(&format!("{base}/documents?limit={PAGE}{after}")).await?;
        after = page.data.last().map(|last| format!("&after={}", segment(&last.name))).unwrap_or_default();
        documents.extend(page.data.into_iter().map(|document| (document.name.clone(), document)));
        if !page.has_more {
            return Ok(documents);
        }
    }
}

async fn await_reading(client: &Client, base: &str, sent: usize, options: &Options) -> Result<(), CliError> {
    let bar = progress("reading", sent, options);
    while let BaseView { indexing: true, documents, .. } = client.get(base).await? {
        let total = bar.length().unwrap_or_default().max(documents.queued as u64);
        bar.set_length(total);
        bar.set_position(total - documents.queued as u64);
        tokio::time::sleep(POLL).await;
    }
    bar.finish_and_clear();
    Ok(())
}

fn progress(doing: &'static str, count: usize, options: &Options) -> ProgressBar {
    if !std::io::stderr().is_terminal() && !options.json && count > 0 {
        eprintln!("{doing} {count} documents");
    }
    let bar = render::progress_bar("{msg} {bar:30} {pos}/{len}, {eta} left", false);
    bar.set_length(count as u64);
    bar.with_message(doing)
}

impl Report {
    fn print(&self, options: &Options) -> Result<(), CliError> {
        if options.json {
            return Ok(say!("{}", json::text(self))?);
        }
        let failed = self.failed.iter().map(|(name, cause)| format!("failed   {name}: {cause}"));
        let partly = self.partly_read.iter().map(|(name, cause)| format!("in part  {name}: {cause}"));
        let skipped = self.skipped.iter().map(|name| format!("skipped  {name}"));
        skipped.chain(partly).chain(failed).try_for_each(|line| say!("{}", render::plain(&line)))?;
        let Self { added, unchanged, deleted, failed, .. } = self;
        Ok(say!("{added} added or replaced, {unchanged} unchanged, {deleted} deleted, {} failed", failed.len())?)
    }
}
