//! A delivery as an A2A push notification. It names the task and its state, and the receiver then asks for the rest.

use std::collections::BTreeMap;

use a2a::{StreamResponse, TaskState, TaskStatusUpdateEvent};
use dalsegno_core::{EventRecord, TaskSpec, TaskStatus, json};
use reqwest::RequestBuilder;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Webhook;
use crate::{runtime::Runtime, store::PushConfig};

/// A workflow has no thread, so its context is a label.
pub const CONTEXT_LABEL: &str = "a2a_context";

/// What the receiver wants to be shown.
#[derive(Default, Serialize, Deserialize)]
pub struct PushCredentials {
    pub token: Option<String>,
    pub authorization: Option<String>,
}

pub fn a2a_context(task_id: &str, thread_id: Option<&str>, metadata: &BTreeMap<String, Value>) -> String {
    thread_id.or(metadata.get(CONTEXT_LABEL).and_then(Value::as_str)).unwrap_or(task_id).to_owned()
}

impl Webhook {
    pub(super) fn push_request(&self, runtime: &Runtime, config: &PushConfig) -> Result<RequestBuilder, String> {
        let url = config.url.parse().ok().filter(|url| self.config.takes_pushes_to(url));
        let request = self.http.post(url.ok_or("the config no longer allows its URL")?);
        let PushCredentials { token, authorization } = match &config.credentials {
            Some(sealed) => runtime
                .vault(&runtime.registry())
                .open_ticket(sealed)
                .ok_or("the key that encrypted its credentials is gone")?,
            None => PushCredentials::default(),
        };
        let headers = [("x-a2a-notification-token", token), ("authorization", authorization)];
        let given = headers.into_iter().filter_map(|(name, value)| Some((name, value?)));
        Ok(given.fold(request, |request, (name, value)| request.header(name, value)))
    }
}

pub(super) fn body(task_id: &str, spec: &TaskSpec, EventRecord { at, event, .. }: &EventRecord) -> String {
    let state = match event.ending() {
        Some((TaskStatus::Completed, _)) => TaskState::Completed,
        Some((TaskStatus::Cancelled, _)) => TaskState::Canceled,
        Some(_) => TaskState::Failed,
        None => TaskState::InputRequired,
    };
    json::text(&StreamResponse::StatusUpdate(TaskStatusUpdateEvent {
        task_id: task_id.to_owned(),
        context_id: a2a_context(task_id, spec.thread_id.as_deref(), &spec.metadata),
        status: a2a::TaskStatus { state, message: None, timestamp: at.to_string().parse().ok() },
        metadata: None,
    }))
}
