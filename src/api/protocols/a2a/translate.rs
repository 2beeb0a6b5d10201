//! Between A2A's messages and tasks, and ours.

use a2a::{A2AError, Message, Part, PartContent, Role, TaskState};
use base64::{Engine, prelude::BASE64_STANDARD};
use dalsegno_core::{Action, ActionType, Decision, Input, TaskStatus, Time, json::request_hash};
use serde_json::{Value, json};

use crate::{
    api::{protocols::transcript, tasks::actions::DecideAction},
    runtime::a2a_context,
    store::Task,
};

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
pub fn decisions(message: &Message, open: &[Action]) -> Result<Vec<(String, DecideAction)>, A2AError> {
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
            PartContent::Data(result) if is_call => DecideAction::result(result.clone()),
            PartContent::Text(result) if is_call => DecideAction::result(result.as_str().into()),
            PartContent::Text(word) => {
                DecideAction::plain(serde_json::from_value::<Decision>(word.trim().to_lowercase().into()).ok()?)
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

pub fn context(task: &Task) -> String {
    a2a_context(&task.id, task.thread_id.as_deref(), &task.metadata)
}

pub fn status(task_id: &str, context_id: &str, status: TaskStatus, at: Time, parts: Vec<Part>) -> a2a::TaskStatus {
    let state = STATES.into_iter().find_map(|(ours, theirs)| (ours == status).then_some(theirs)).unwrap_or_default();
    let message = (!parts.is_empty()).then(|| Message {
        // The same message has the same id for every reader.
        message_id: request_hash(&(task_id, at, &parts)),
        task_id: Some(task_id.into()),
        context_id: Some(context_id.into()),
        ..Message::new(Role::Agent, parts)
    });
    a2a::TaskStatus { state, message, timestamp: at.to_string().parse().ok() }
}

pub fn question(actions: &[Action]) -> Vec<Part> {
    let line = |it: &Action| {
        format!("`{}` {}: {}. Decisions: {}", it.tool, it.arguments, it.reason, json!(it.r#type.decisions()))
    };
    vec![
        Part::text(Vec::from_iter(actions.iter().map(line)).join("\n")),
        Part::data(json!({ "required_actions": actions })),
    ]
}

pub fn failure(error: Option<&dalsegno_core::Failure>) -> Vec<Part> {
    Vec::from_iter(error.map(|error| Part::text(format!("{}: {}", error.code, error.message))))
}

/// Without its artifacts.
pub fn task(task: &Task) -> a2a::Task {
    let parts = if task.status == TaskStatus::Waiting {
        question(&task.required_actions)
    } else {
        failure(task.error.as_ref())
    };
    let (id, context_id) = (task.id.clone(), context(task));
    let status = status(&id, &context_id, task.status, task.updated_at, parts);
    a2a::Task { id, context_id, status, artifacts: None, history: None, metadata: None }
}
