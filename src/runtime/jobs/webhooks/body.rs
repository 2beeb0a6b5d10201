//! What a webhook is told of a task. It is built from events alone, so every attempt has the same.

use std::collections::BTreeMap;

use dalsegno_core::{Action, Ending, Event, EventRecord, Failure, RawJson, StopReason, TaskSpec, TaskStatus, json};
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use crate::store::{Delivery, WebhookBody};

#[derive(Serialize, ToSchema)]
pub struct TaskNews {
    task_id: String,
    /// The event's, by which a task's deliveries can be put in order.
    seq: i64,
    tenant: String,
    agent: String,
    workflow: Option<String>,
    user: Option<String>,
    thread_id: Option<String>,
    metadata: BTreeMap<String, Value>,
    status: TaskStatus,
}

#[derive(Serialize, ToSchema)]
pub struct ActionNews {
    #[serde(flatten)]
    task: TaskNews,
    action: Action,
}

#[derive(Serialize, ToSchema)]
pub struct EndingNews {
    #[serde(flatten)]
    task: TaskNews,
    stop_reason: StopReason,
    #[schema(value_type = Value)]
    output: RawJson,
    error: Option<Failure>,
}

pub(super) fn of_task(
    delivery: &Delivery,
    spec: TaskSpec,
    EventRecord { seq, at, event }: EventRecord,
) -> Option<String> {
    let TaskSpec { agent, workflow, user, thread_id, metadata, .. } = spec;
    let (task_id, tenant, r#type) = (delivery.task_id.clone(), delivery.tenant.clone(), event.name().to_owned());
    let task = |status| TaskNews { task_id, seq, tenant, agent, workflow, user, thread_id, metadata, status };
    if let Event::ActionRequired { action } = event {
        let data = ActionNews { task: task(TaskStatus::Waiting), action };
        return Some(json::text(&WebhookBody { r#type, timestamp: at, data }));
    }
    let (status, ending) = event.ending()?;
    let Ending { stop_reason, output, error, .. } = ending.clone();
    Some(json::text(&WebhookBody {
        r#type,
        timestamp: at,
        data: EndingNews { task: task(status), stop_reason, output, error },
    }))
}
