//! Between A2A's messages, tasks and updates, and ours.

use a2a::{
    A2AError, Artifact, Message, Part, PartContent, Role, StreamResponse, TaskArtifactUpdateEvent, TaskState,
    TaskStatusUpdateEvent,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use dalsegno_core::{self, Action, ActionType, Decision, Event, Input, TaskStatus, Time};
use serde_json::{Value, json};

use crate::{
    api::{
        protocols::{
            run::{RunEnd, RunEvent, TaskRun},
            transcript,
        },
        tasks::actions::Decide,
    },
    clock,
    store::Task,
};

/// A workflow has no thread, so its context is a label.
pub const CONTEXT_LABEL: &str = "a2a_context";

const STATES: [(TaskStatus, TaskState); 6] = [
    (TaskStatus::Queued, TaskState::Submitted),
    (TaskStatus::Running, TaskState::Working),
    (TaskStatus::Waiting, TaskState::InputRequired),
    (TaskStatus::Completed, TaskState::Completed),
    (TaskStatus::Failed, TaskState::Failed),
    (TaskStatus::Cancelled, TaskState::Canceled),
];

pub fn statuses(state: TaskState) -> Result<Vec<TaskStatus>, A2AError> {
    match STATES.into_iter().find(|(_, theirs)| *theirs == state) {
        Some((ours, _)) => Ok(vec![ours]),
        None if state == TaskState::Unspecified => Ok(Vec::new()),
        None => Err(A2AError::invalid_params("no task here ever has that `status`")),
    }
}

/// The SDKs hold data as Protocol Buffers, where every number is a float.
pub fn with_integers(value: Value) -> Value {
    const EXACT: f64 = (1u64 << 53) as f64;
    match value {
        Value::Array(items) => items.into_iter().map(with_integers).collect(),
        Value::Object(fields) => fields.into_iter().map(|(name, field)| (name, with_integers(field))).collect(),
        _ => value.as_f64().filter(|it| it.fract() == 0.0 && it.abs() < EXACT).map_or(value, |it| (it as i64).into()),
    }
}

pub fn input(message: &Message, is_for_workflow: bool) -> Result<Input, A2AError> {
    if let ([Part { content: PartContent::Data(data), .. }], true) = (&message.parts[..], is_for_workflow) {
        return Ok(data.clone().into());
    }
    let part = |Part { content, media_type, .. }: &Part| {
        let image = media_type.as_ref().filter(|media_type| media_type.starts_with("image/"));
        Ok(match (content, image) {
            (PartContent::Text(text), _) => dalsegno_core::Part::Text { text: text.clone() },
            (PartContent::Data(data), _) => dalsegno_core::Part::Text { text: data.to_string() },
            (PartContent::Url(url), Some(_)) => dalsegno_core::Part::Image { url: url.clone() },
            (PartContent::Raw(bytes), Some(media_type)) => dalsegno_core::Part::Image {
                url: format!("data:{media_type};base64,{}", BASE64_STANDARD.encode(bytes)),
            },
            _ => return Err(A2AError::content_type_not_supported()),
        })
    };
    Ok(transcript::input(message.parts.iter().map(part).collect::<Result<_, _>>()?))
}

/// Each part decides the action that it names, or else the one in its own place, if there is a part for each.
pub fn decisions(message: &Message, open: &[Action]) -> Result<Vec<(String, Decide)>, A2AError> {
    let decide = |(position, part): (usize, &Part)| {
        let action = open.get(position).filter(|_| message.parts.len() == open.len());
        let is_call =
            action.is_some_and(|action| matches!(action.r#type, ActionType::ClientTool | ActionType::Question));
        let decision = match &part.content {
            PartContent::Data(Value::Object(fields)) if fields.contains_key("decision") => {
                let mut fields = fields.clone();
                let named = fields.remove("action_id").and_then(|id| id.as_str().map(str::to_owned));
                return Some((named.or(action.map(|it| it.id.clone()))?, serde_json::from_value(fields.into()).ok()?));
            }
            PartContent::Data(result) if is_call => Decide::result(result.clone()),
            PartContent::Text(result) if is_call => Decide::result(result.as_str().into()),
            PartContent::Text(word) => {
                Decide::plain(serde_json::from_value::<Decision>(word.trim().to_lowercase().into()).ok()?)
            }
            _ => return None,
        };
        Some((action?.id.clone(), decision))
    };
    let decisions: Option<Vec<_>> = message.parts.iter().enumerate().map(decide).collect();
    decisions.filter(|decisions| !decisions.is_empty()).ok_or_else(|| {
        A2AError::invalid_params(
            r#"the task waits: send `approve` or `deny` for each action, or data like {"action_id": "…", "decision": "approve"}"#,
        )
    })
}

fn context(task: &Task) -> String {
    let label = task.metadata.get(CONTEXT_LABEL).and_then(Value::as_str);
    task.thread_id.as_deref().or(label).unwrap_or(&task.id).to_owned()
}

fn status(status: TaskStatus, at: Time, parts: Vec<Part>) -> a2a::TaskStatus {
    let state = STATES.into_iter().find_map(|(ours, theirs)| (ours == status).then_some(theirs)).unwrap_or_default();
    let message = (!parts.is_empty()).then(|| Message::new(Role::Agent, parts));
    a2a::TaskStatus { state, message, timestamp: at.to_string().parse().ok() }
}

fn question(actions: &[Action]) -> Vec<Part> {
    let line = |it: &Action| {
        format!("`{}` {}: {}. Decisions: {}", it.tool, it.arguments, it.reason, json!(it.r#type.decisions()))
    };
    vec![
        Part::text(Vec::from_iter(actions.iter().map(line)).join("\n")),
        Part::data(json!({ "required_actions": actions })),
    ]
}

fn failure(error: Option<&dalsegno_core::Failure>) -> Vec<Part> {
    Vec::from_iter(error.map(|error| Part::text(format!("{}: {}", error.code, error.message))))
}

fn answer(output: &Value) -> Artifact {
    let parts = vec![output.as_str().map_or_else(|| Part::data(output.clone()), Part::text)];
    Artifact { artifact_id: "answer".into(), name: None, description: None, parts, metadata: None, extensions: None }
}

fn sources(citations: &[dalsegno_core::Citation]) -> Option<Artifact> {
    let artifact = || Artifact { artifact_id: "citations".into(), ..answer(&json!({ "citations": citations })) };
    (!citations.is_empty()).then(artifact)
}

pub fn task(task: &Task, with_answer: bool) -> a2a::Task {
    let parts = if task.status == TaskStatus::Waiting {
        question(&task.required_actions)
    } else {
        failure(task.error.as_ref())
    };
    a2a::Task {
        id: task.id.clone(),
        context_id: context(task),
        status: status(task.status, task.updated_at, parts),
        artifacts: (with_answer && task.status == TaskStatus::Completed)
            .then(|| [answer(&task.output.parse())].into_iter().chain(sources(&task.citations)).collect()),
        history: None,
        metadata: None,
    }
}

/// A run as a stream of updates.
pub struct Updates {
    task_id: String,
    context_id: String,
    /// What the client has of the answer.
    shown: String,
}

impl Updates {
    /// Also gives the stream's first item. The run tells of all that follows, so that shows the task as under way.
    pub fn begin(task: Task, is_new: bool) -> (Value, Self) {
        let status = if is_new { TaskStatus::Queued } else { TaskStatus::Running };
        let first = self::task(&Task { status, error: None, ..task }, false);
        let updates = Self { task_id: first.id.clone(), context_id: first.context_id.clone(), shown: String::new() };
        (json!(StreamResponse::Task(first)), updates)
    }

    pub fn of(&mut self, run: &TaskRun, event: RunEvent) -> Vec<Value> {
        match event {
            RunEvent::Text { .. } if run.spec.workflow.is_some() => Vec::new(),
            RunEvent::Text { text, is_first } => {
                self.shown = if is_first { String::new() } else { std::mem::take(&mut self.shown) } + &text;
                vec![self.artifact(&text.into(), !is_first, false)]
            }
            RunEvent::Event(record) => match &record.event {
                Event::TaskStarted => vec![self.status(TaskStatus::Running, Vec::new())],
                Event::ToolStarted { tool, .. } => {
                    vec![self.status(TaskStatus::Running, vec![Part::text(format!("Calling {tool}"))])]
                }
                _ => Vec::new(),
            },
            RunEvent::Stop(RunEnd::Ended(TaskStatus::Completed, ending)) => {
                let is_shown = !self.shown.is_empty() && ending.output.parse() == self.shown;
                let last = if is_shown {
                    self.artifact(&"".into(), true, true)
                } else {
                    self.artifact(&ending.output.parse(), false, true)
                };
                let sources = sources(&ending.citations).map(|artifact| self.update(artifact, false, true));
                [last].into_iter().chain(sources).chain([self.status(TaskStatus::Completed, Vec::new())]).collect()
            }
            RunEvent::Stop(RunEnd::Ended(status, ending)) => vec![self.status(status, failure(ending.error.as_ref()))],
            RunEvent::Stop(RunEnd::Calls(actions) | RunEnd::Waiting(actions)) => {
                vec![self.status(TaskStatus::Waiting, question(&actions))]
            }
            // The client may subscribe again.
            RunEvent::Stop(RunEnd::Unfinished) => Vec::new(),
        }
    }

    fn status(&self, ours: TaskStatus, parts: Vec<Part>) -> Value {
        let (task_id, context_id, status) =
            (self.task_id.clone(), self.context_id.clone(), status(ours, clock::now(), parts));
        json!(StreamResponse::StatusUpdate(TaskStatusUpdateEvent { task_id, context_id, status, metadata: None }))
    }

    fn artifact(&self, content: &Value, append: bool, is_last: bool) -> Value {
        self.update(answer(content), append, is_last)
    }

    /// Without `append` it replaces what came before.
    fn update(&self, artifact: Artifact, append: bool, is_last: bool) -> Value {
        json!(StreamResponse::ArtifactUpdate(TaskArtifactUpdateEvent {
            task_id: self.task_id.clone(),
            context_id: self.context_id.clone(),
            artifact,
            append: Some(append),
            last_chunk: Some(is_last),
            metadata: None,
        }))
    }
}
