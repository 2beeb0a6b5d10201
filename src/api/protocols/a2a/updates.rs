//! A run as a stream of updates. They follow from the journal, so every reader gets the same.

use a2a::{Artifact, JsonRpcId, JsonRpcResponse, Part, StreamResponse, TaskArtifactUpdateEvent, TaskStatusUpdateEvent};
use axum::response::{Response, sse};
use dalsegno_core::{Action, Ending, Event, TaskStatus, Time};
use serde_json::json;

use super::{Endpoint, artifacts, translate};
use crate::{
    api::protocols::{
        client::ProtocolClient,
        run::{RunEnd, RunEvent, TaskRun, Translate},
    },
    store::Task,
};

pub struct Updates {
    client: ProtocolClient,
    request_id: JsonRpcId,
    task_id: String,
    context_id: String,
    /// What the client has of the answer.
    shown: String,
    /// The actions that a subscriber knows to be open.
    open: Vec<Action>,
}

impl Translate for Updates {
    async fn translate(&mut self, run: &mut TaskRun, event: RunEvent) -> Vec<sse::Event> {
        let at = run.latest_at;
        let updates = match event {
            RunEvent::Text { .. } if run.spec.workflow.is_some() => Vec::new(),
            RunEvent::Text { text, is_first } => {
                self.shown = if is_first { String::new() } else { std::mem::take(&mut self.shown) } + &text;
                vec![self.artifact(artifacts::answer(&text.into()), !is_first, false)]
            }
            RunEvent::Event(record) => Vec::from_iter(self.pass(&record.event, record.at, run.outlasts_waits)),
            RunEvent::Stop(RunEnd::Ended(TaskStatus::Completed, ending)) => self.complete(&ending, at).await,
            RunEvent::Stop(RunEnd::Ended(status, ending)) => {
                vec![self.status(status, at, translate::failure(ending.error.as_ref()))]
            }
            RunEvent::Stop(RunEnd::Calls(actions) | RunEnd::Waiting(actions)) => {
                vec![self.status(TaskStatus::Waiting, at, translate::question(&actions))]
            }
            // The client may subscribe again.
            RunEvent::Stop(RunEnd::Unfinished) => Vec::new(),
        };
        updates.iter().map(|update| self.frame(update)).collect()
    }
}

impl Updates {
    /// It opens with `task`.
    pub(super) fn stream(endpoint: &Endpoint, run: TaskRun, task: &Task) -> Response {
        let updates = Self {
            client: endpoint.client.clone(),
            request_id: endpoint.id.clone(),
            task_id: task.id.clone(),
            context_id: translate::context(task),
            shown: String::new(),
            open: task.required_actions.clone(),
        };
        run.stream(vec![updates.frame(&StreamResponse::Task(translate::task(task)))], updates)
    }

    /// A run that stops at a wait tells of it then.
    fn pass(&mut self, event: &Event, at: Time, tells_of_waits: bool) -> Option<StreamResponse> {
        let open_before = self.open.len();
        match event {
            Event::TaskStarted => return Some(self.status(TaskStatus::Running, at, Vec::new())),
            Event::ToolStarted { tool, .. } if self.open.is_empty() => {
                return Some(self.status(TaskStatus::Running, at, vec![Part::text(format!("Calling {tool}"))]));
            }
            Event::ActionRequired { action } if tells_of_waits && self.open.iter().all(|open| open.id != action.id) => {
                self.open.push(action.clone());
            }
            Event::ActionResolved(resolution) => self.open.retain(|open| open.id != resolution.action_id),
            _ => {}
        }
        match &self.open[..] {
            open if open.len() == open_before => None,
            [] => Some(self.status(TaskStatus::Running, at, Vec::new())),
            // Only the new one, or a script's thousand calls would be listed a thousand times.
            [.., new] if self.open.len() > open_before => {
                Some(self.status(TaskStatus::Waiting, at, translate::question(std::slice::from_ref(new))))
            }
            _ => None,
        }
    }

    async fn complete(&self, ending: &Ending, at: Time) -> Vec<StreamResponse> {
        let files = match artifacts::files(&self.client, &self.task_id, artifacts::INLINE_BYTES).await {
            Ok(files) => files,
            // A stream that ends early makes the client ask for the task, and one without its files would not.
            Err(error) => {
                tracing::error!(%error, "cannot read a task's files");
                return Vec::new();
            }
        };
        let output = ending.output.parse();
        let is_shown = !self.shown.is_empty() && output == self.shown;
        let last = self.artifact(artifacts::answer(&if is_shown { "".into() } else { output }), is_shown, true);
        let others =
            artifacts::sources(&ending.citations).into_iter().chain(files).map(|it| self.artifact(it, false, true));
        [last].into_iter().chain(others).chain([self.status(TaskStatus::Completed, at, Vec::new())]).collect()
    }

    fn status(&self, ours: TaskStatus, at: Time, parts: Vec<Part>) -> StreamResponse {
        let (task_id, context_id) = (self.task_id.clone(), self.context_id.clone());
        let status = translate::status(&task_id, &context_id, ours, at, parts);
        StreamResponse::StatusUpdate(TaskStatusUpdateEvent { task_id, context_id, status, metadata: None })
    }

    /// Without `append` it replaces what came before.
    fn artifact(&self, artifact: Artifact, append: bool, is_last: bool) -> StreamResponse {
        StreamResponse::ArtifactUpdate(TaskArtifactUpdateEvent {
            task_id: self.task_id.clone(),
            context_id: self.context_id.clone(),
            artifact,
            append: Some(append),
            last_chunk: Some(is_last),
            metadata: None,
        })
    }

    fn frame(&self, update: &StreamResponse) -> sse::Event {
        sse::Event::default().data(json!(JsonRpcResponse::success(self.request_id.clone(), json!(update))).to_string())
    }
}
