//! `POST /v1/tasks/{id}/fork`.

use std::sync::Arc;

use axum::{
    Json,
    extract::State,
    http::{HeaderMap, StatusCode},
};
use dalsegno_core::{AgentSpec, Event, Input, json};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::replay;
use crate::{
    api::{
        ApiError, Shared,
        http::{
            auth::{Auth, Run},
            extract::{Body, Path},
            headers::idempotency_key,
        },
    },
    runtime::Submission,
    store::{Scope, Task},
};

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ForkRequest {
    /// The last step to keep. With 0 it starts again from the input.
    after_step: u32,
    /// Go on under this agent as it is now, in place of the version that the task ran with.
    agent: Option<String>,
    /// A message to add after that step.
    input: Option<Input>,
    /// In place of the agent's, for this fork alone. Its tools and permissions stay as they are.
    #[serde(skip_serializing_if = "Option::is_none")]
    instructions: Option<String>,
}

/// Fork a task
///
/// The new task has a copy of the steps so far, belongs to no thread, and asks before every write.
#[utoipa::path(post, path = "/v1/tasks/{id}/fork", tag = "debugging", security(("key" = ["run", "read"])), request_body = ForkRequest,
    params(("id" = String, Path), ("Idempotency-Key" = Option<String>, Header, description = "A repeat returns the first fork")),
    responses((status = 202, description = "The new task", body = Task)))]
pub async fn fork_task(
    State(app): Shared,
    principal: Auth<Run>,
    Path(id): Path<String>,
    headers: HeaderMap,
    Body(request): Body<ForkRequest>,
) -> Result<(StatusCode, Json<Task>), ApiError> {
    // The fork shows what the task has seen.
    principal.require(&[Scope::Read])?;
    request.input.iter().try_for_each(Input::check)?;
    let (runtime, tenant) = (&app.runtime, principal.tenant.clone());
    let idempotency = idempotency_key(&headers)?.map(|key| (key, json::request_hash(&(&id, &request))));
    let origin = replay::export(&app, &tenant, &id).await?;
    let ForkRequest { after_step, agent: name, input, instructions } = request;
    if origin.agent.workflow.is_some() && (after_step > 0 || input.is_some() || instructions.is_some()) {
        return Err(ApiError::invalid(
            "body",
            "a workflow has no steps, so it forks only with `after_step` 0 and no `input` or `instructions`",
        ));
    }
    let forked =
        origin.session(&origin.agent, 1).and_then(|session| session.fork(&origin.events[1..], after_step, input));
    let unfinished = || ApiError::invalid("after_step", format!("the task has not finished a step {after_step}"));
    let (mut spec, mut copied) = forked.ok_or_else(unfinished)?;

    // Even for the old version, since an agent that is gone must not run again.
    let agent = runtime.find(&tenant, spec.kind(), name.as_ref().unwrap_or(&spec.agent)).await?;
    let mut agent_spec = origin.agent.clone();
    if let Some(name) = name {
        if agent.agent_spec.kind() != spec.kind() {
            return Err(ApiError::invalid(
                "agent",
                "an agent's task cannot go on as a workflow, nor the other way round",
            ));
        }
        agent.agent_spec.check_budget(&spec.budget).map_err(|problem| ApiError::invalid("agent", problem))?;
        spec.workflow = spec.workflow.and(Some(name.clone()));
        (spec.agent, spec.agent_version, agent_spec) = (name, agent.version, agent.agent_spec);
    }
    if let Some(instructions) = instructions {
        let mut derived = AgentSpec { derived: true, ..AgentSpec::clone(&agent_spec) };
        derived.set_instructions(&instructions);
        agent_spec = Arc::new(derived);
        spec.agent_version = agent_spec.version();
    }
    spec.files = runtime.store.of(&tenant).task_files(&id).await?;
    for record in &mut copied {
        if let Event::ToolCompleted(done) = &mut record.event {
            done.whole = origin.results.get(&done.envelope.fingerprint).cloned();
        }
    }
    let (task, _) =
        runtime.submit(Submission { copied, ..Submission::new(tenant, agent_spec, spec, idempotency) }).await?;
    Ok((StatusCode::ACCEPTED, Json(task)))
}
