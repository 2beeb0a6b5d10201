//! An end user who comes with a token of their own, and how little they may see.
//!
//! Such a caller holds no scope, so a route refuses them unless it says otherwise.

use dalsegno_core::{Action, ActionDetails, Failure, Plan, TaskSpec, Time};
use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;

use crate::store::{FeedbackSource, Task};

#[derive(Clone, Serialize, ToSchema)]
pub struct EndUser {
    pub id: String,
    pub groups: Vec<String>,
    /// The agents and workflows that they may start, and whose tasks they may see.
    pub agents: Vec<String>,
    pub expires_at: Time,
}

impl EndUser {
    /// Staff may run other agents on a user's behalf, or fork their tasks, and none of that is for the user to see.
    pub fn owns(&self, task: &Task) -> bool {
        task.user.as_ref() == Some(&self.id)
            && self.agents.contains(&task.agent)
            && task.parent_id.is_none()
            && task.forked_from.is_none()
    }
}

/// Without what tools were given or gave, and without labels, costs and causes. Naming what stays keeps a field that
/// is added later private.
pub fn public_task(task: Task) -> Task {
    let Task { id, agent, workflow, input, user, thread_id, status, created_at, .. } = task;
    Task {
        stop_reason: task.stop_reason,
        output: task.output,
        citations: task.citations,
        error: task.error.map(|error| Failure::new(error.code, "The task failed.")),
        required_actions: task.required_actions.into_iter().map(public_action).collect(),
        plan: task.plan.map(|plan| Plan { facts: Vec::new(), ..plan }),
        feedback: task.feedback.into_iter().filter(|it| it.source == FeedbackSource::User).collect(),
        pending: task.pending,
        updated_at: task.updated_at,
        ..Task::new(id, TaskSpec { agent, workflow, input, user, thread_id, ..TaskSpec::default() }, status, created_at)
    }
}

fn public_action(action: Action) -> Action {
    let ActionDetails { question, options, schema, secret, url, .. } = *action.details;
    let details = ActionDetails { question, options, schema, secret, url, ..ActionDetails::default() }.into();
    Action { arguments: json!({}), reason: String::new(), child_id: None, details, ..action }
}
