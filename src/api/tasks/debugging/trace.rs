//! `GET /v1/tasks/{id}/trace`.

use axum::{Json, extract::State};
use dalsegno_core::trace::{self, Stage, Step, TraceMessage};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    api::{
        ApiError, Shared,
        http::{
            auth::{Auth, Read},
            extract::Path,
        },
        tasks,
    },
    eval::{Diagnosis, diagnose},
    store::Task,
};

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Trace {
    pub task: Task,
    pub steps: Vec<Step>,
    /// Of a workflow, which has no steps.
    #[serde(default)]
    pub stages: Vec<Stage>,
    /// The conversation as the model last saw it.
    pub messages: Vec<TraceMessage>,
    /// Rules of thumb, which may change between releases.
    pub diagnosis: Vec<Diagnosis>,
}

/// Read a task's trace
#[utoipa::path(get, path = "/v1/tasks/{id}/trace", tag = "tasks", security(("key" = ["read"])), params(("id" = String, Path)),
    responses((status = 200, description = "Every step so far", body = Trace)))]
pub async fn get_trace(
    State(app): Shared,
    principal: Auth<Read>,
    Path(id): Path<String>,
) -> Result<Json<Trace>, ApiError> {
    let task = tasks::find(&app, &principal.tenant, &id).await?;
    let (journal, session) = tasks::history(&app, &principal.tenant, &id).await?;
    let steps = trace::steps(&id, &journal);
    let diagnosis = diagnose(session.agent(), &journal, &steps);
    let messages = if task.workflow.is_some() { Vec::new() } else { trace::messages(session.prompt()) };
    Ok(Json(Trace { task, steps, stages: trace::stages(&journal), messages, diagnosis }))
}
