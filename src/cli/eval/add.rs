//! `dalsegno eval add`.

use std::{collections::BTreeMap, path::PathBuf, process::ExitCode};

use clap::{ArgGroup, Args};
use dalsegno_core::{ErrorCode, files::File};
use serde_json::json;

use crate::{
    api::{Page, Trace},
    cli::{
        CliError, Options,
        client::{Client, segment},
        files::{folder_of, read_text, unwritable, write_file, write_suite},
        render, say,
    },
    eval::{
        TaskExport,
        suite::{
            Suite,
            example::{Example, MAX_EARLIER_TASKS, Stated, check_task, place_of},
        },
    },
    store::{Purpose, Task, Verdict},
};

const DEFAULT_LIMIT: &str = "100";
const MAX_SHOWN_LINE_CHARS: usize = 200;

#[derive(Args)]
#[command(group = ArgGroup::new("tasks").required(true), group = ArgGroup::new("verdict"))]
pub struct Add {
    /// The suite, which is made if it does not exist
    suite: PathBuf,
    /// A task that has ended
    #[arg(group = "tasks")]
    task_id: Option<String>,
    /// The tasks that GET /v1/tasks lists, such as "agent=support&feedback=bad"; those in the suite are passed over
    #[arg(long, value_name = "QUERY", group = "tasks", conflicts_with = "name")]
    filter: Option<String>,
    /// The agent should do this again [default: as the task's feedback says]
    #[arg(long, group = "verdict")]
    good: bool,
    /// The agent should not do this again
    #[arg(long, group = "verdict")]
    bad: bool,
    /// The case's name [default: the task's id]
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    stated: Stated,
}

impl Add {
    pub async fn execute(self, options: &Options) -> Result<ExitCode, CliError> {
        let client = Client::connect(options, Purpose::Inspect).await?;
        let add = async |client: &Client| match (&self.task_id, &self.filter) {
            (Some(task_id), _) => self.add_one(client, options, task_id).await,
            (None, filter) => self.add_all(client, options, filter.as_deref().unwrap_or_default()).await,
        };
        client.run(add).await
    }

    async fn add_one(&self, client: &Client, options: &Options, task_id: &str) -> Result<ExitCode, CliError> {
        let (name, text) = (self.name.as_deref().unwrap_or(task_id), self.append(client, task_id).await?);
        if options.json {
            say!("{}", json!({ "suite": self.suite.display().to_string(), "name": name, "case": text }))?;
        } else {
            let lines = text.lines().map(|line| dalsegno_core::json::excerpt(line, MAX_SHOWN_LINE_CHARS));
            let shown = render::plain(&lines.collect::<Vec<_>>().join("\n"));
            say!("Added to {}:\n{shown}", self.suite.display())?;
            if text.contains("\nbad_example.answer = ") && self.stated == Stated::default() {
                say!(
                    "\nThe same mistake in other words would pass. To catch it, give the case an `answer` or a `path`."
                )?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }

    /// One task that cannot become a case holds up no other.
    async fn add_all(&self, client: &Client, options: &Options, filter: &str) -> Result<ExitCode, CliError> {
        let mut query = url::form_urlencoded::Serializer::new(String::new());
        query.extend_pairs(url::form_urlencoded::parse(filter.as_bytes()));
        query.extend_pairs((!filter.contains("limit=")).then_some(("limit", DEFAULT_LIMIT)));
        let page: Page<Task> = client.get(&format!("/v1/tasks?{}", query.finish())).await?;
        let known = Suite::parse(&self.suite, &self.suite_text()?)?.cases;
        let (mut added, mut refused) = (Vec::new(), BTreeMap::new());
        for Task { id, .. } in page.data.iter().rev().filter(|task| known.iter().all(|case| case.name != task.id)) {
            match self.append(client, id).await {
                Ok(_) => added.push(id),
                Err(CliError(error)) => _ = refused.insert(id, error.message),
            }
        }
        if options.json {
            say!("{}", json!({ "added": added, "refused": refused, "has_more": page.has_more }))?;
        } else {
            refused.iter().for_each(|(id, why)| eprintln!("{id}: {}", render::plain(why)));
            let more = if page.has_more { " More match; a `limit` in the filter takes up to 1000." } else { "" };
            say!("Added {} of {} tasks to {}.{more}", added.len(), page.data.len(), self.suite.display())?;
        }
        Ok(if refused.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    fn suite_text(&self) -> Result<String, CliError> {
        if self.suite.exists() { read_text(&self.suite) } else { Ok(String::new()) }
    }

    fn is_good(&self, task: &Task) -> Result<bool, CliError> {
        let rated = Verdict::of(&task.feedback).map(|verdict| verdict == Verdict::Good);
        let unrated = || CliError::new(ErrorCode::Usage, "the task has no feedback, so say --good or --bad");
        (self.good || self.bad).then_some(self.good).or(rated).ok_or_else(unrated)
    }

    async fn append(&self, client: &Client, task_id: &str) -> Result<String, CliError> {
        let path = format!("/v1/tasks/{}", segment(task_id));
        let Trace { task, mut steps, .. } = client.get(&format!("{path}/trace")).await?;
        steps.retain(|step| step.withdrawn.is_none());
        check_task(&task)?;
        // It holds more of what was asked than the task shows, and each shortened result whole.
        let export: TaskExport = client.get(&format!("{path}/export")).await?;
        let goal =
            export.spec().ok_or_else(|| CliError::new(ErrorCode::InvalidExport, "the task has no `task.created`"))?;
        let example = Example {
            name: self.name.as_ref().unwrap_or(&task.id),
            is_good: self.is_good(&task)?,
            stated: &self.stated,
            earlier: &earlier_tasks(client, &task).await?,
            task: &task,
            goal,
            steps: &steps,
            export: &export,
        };
        let suite = self.suite_text()?;
        let text = example.append_to(&self.suite, &suite)?;
        for file in &goal.files {
            let content = attachment(client, &task, file).await?;
            let place = folder_of(&self.suite).join(place_of(&self.suite, &task, file));
            std::fs::create_dir_all(folder_of(&place)).map_err(|cause| unwritable(&place, cause))?;
            write_file(&place, content)?;
        }
        write_suite(&self.suite, &(suite + &text))?;
        Ok(text)
    }
}

async fn earlier_tasks(client: &Client, task: &Task) -> Result<Vec<Task>, CliError> {
    let Some(thread) = &task.thread_id else { return Ok(Vec::new()) };
    let query = format!("thread_id={}&after={}&limit={MAX_EARLIER_TASKS}", segment(thread), task.id);
    Ok(client.get::<Page<Task>>(&format!("/v1/tasks?{query}")).await?.data)
}

async fn attachment(client: &Client, task: &Task, file: &File) -> Result<Vec<u8>, CliError> {
    let mut content = Vec::new();
    client.download(&format!("/v1/tasks/{}/files/{}", task.id, segment(&file.name)), &mut content).await?;
    if content.len() as i64 != file.bytes {
        let message = format!("cannot copy `{}` as it was attached: the task wrote over it", file.name);
        return Err(CliError::new(ErrorCode::FileUnavailable, message));
    }
    Ok(content)
}
