//! `POST /v1/tasks/{id}/case`.

use axum::{Json, extract::State};
use dalsegno_core::{Failure, trace};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::replay;
use crate::{
    api::{
        ApiError, Shared,
        http::{
            auth::{Auth, Read},
            extract::{Body, Path},
        },
        tasks,
    },
    eval::suite::example::{Example, MAX_EARLIER_TASKS, Stated, check_task, place_of},
    store::{TaskFilter, Verdict},
};

const SUITE: &str = "suite.toml";

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct DraftCase {
    /// Whether the agent should do this again. The default is what the task's feedback says.
    #[schema(inline)]
    verdict: Option<Verdict>,
    /// The default is the task's id.
    name: Option<String>,
    #[serde(default)]
    expect: Stated,
}

#[derive(Serialize, ToSchema)]
pub struct CaseDraft {
    /// TOML, which is a suite by itself and can be appended to another.
    text: String,
    /// Where the case expects the task's attachments, from the suite's folder.
    files: Vec<String>,
}

/// Write a task as a test case
///
/// As `dalsegno eval add` does, but nothing is stored. 409 if a good task would fail its case, or a bad one pass it.
#[utoipa::path(post, path = "/v1/tasks/{id}/case", tag = "debugging", security(("key" = ["read"])), request_body = DraftCase,
    params(("id" = String, Path)), responses((status = 200, description = "The case", body = CaseDraft)))]
pub async fn draft_case(
    State(app): Shared,
    principal: Auth<Read>,
    Path(id): Path<String>,
    Body(DraftCase { verdict, name, expect }): Body<DraftCase>,
) -> Result<Json<CaseDraft>, ApiError> {
    let refused = |Failure { code, message, .. }| ApiError::conflict(code, message);
    let task = tasks::find(&app, &principal.tenant, &id).await?;
    check_task(&task).map_err(refused)?;
    let verdict = verdict.or(Verdict::of(&task.feedback));
    let verdict = verdict.ok_or_else(|| ApiError::invalid("verdict", "is needed, since the task has no feedback"))?;
    let before = TaskFilter { thread_id: task.thread_id.clone(), after: Some(id.clone()), ..TaskFilter::default() };
    let earlier = match task.thread_id {
        Some(_) => app.runtime.store.of(&principal.tenant).tasks(&before, MAX_EARLIER_TASKS).await?.0,
        None => Vec::new(),
    };
    let export = replay::export(&app, &principal.tenant, &id).await?;
    let goal = export.spec().ok_or_else(|| ApiError::not_found("task", &id))?;
    let mut steps = trace::steps(&id, &export.events);
    steps.retain(|step| step.withdrawn.is_none());
    let example = Example {
        name: name.as_ref().unwrap_or(&id),
        is_good: verdict == Verdict::Good,
        stated: &expect,
        task: &task,
        goal,
        steps: &steps,
        earlier: &earlier,
        export: &export,
    };
    let text = example.append_to(SUITE.as_ref(), "").map_err(refused)?;
    Ok(Json(CaseDraft { text, files: goal.files.iter().map(|file| place_of(SUITE.as_ref(), &task, file)).collect() }))
}
