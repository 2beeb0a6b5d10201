//! `POST /v1/tasks`.

pub mod dry_run;
pub mod functions;

use std::{collections::BTreeMap, time::Duration};

use axum::{
    Json,
    extract::State,
    http::{HeaderMap, StatusCode, header::LOCATION},
    response::{IntoResponse, Response},
};
use dalsegno_core::{
    Budget, ErrorCode, Event, Input, Schema, TaskSpec, TaskStatus, files,
    json::{self, is_default},
    request::{MAX_LABEL_CHARS, check_label},
};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;
use utoipa::ToSchema;

use self::dry_run::{DryRun, HistoryMessage};
use super::events::{
    self,
    view::{Include, View},
};
use crate::{
    api::{
        ApiError, App, Shared,
        http::{
            auth::{Auth, OrUser, Principal, Run, end_user::EndUser},
            extract::{Body, Query, SecretText, always},
            headers::{idempotency_key, trace_context},
        },
    },
    cost,
    credentials::{MAX_SECRETS, checked_secret},
    registry::Agent,
    runtime::{GivenSecrets, OnBusy, StreamItem, Submission, SubmitError, Subscription},
    store::{Task, TaskFilter},
};

/// A task with an open action may still be finishing reads, and records nothing when it then parks.
pub(in crate::api) const PARK_POLL: Duration = Duration::from_millis(250);

// Serialises to what was asked, leaving out how the caller wants to hear of it. That is hashed for idempotency.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CreateTask {
    /// `NAME`, or `NAME@VERSION`. Give this or `workflow`.
    #[serde(skip_serializing_if = "is_default")]
    agent: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    workflow: Option<String>,
    /// An agent needs one. A workflow takes any JSON, and `{}` by default.
    #[serde(skip_serializing_if = "is_default")]
    input: Option<Input>,
    /// Your own end user. Tools can be told who it is; the model cannot change it.
    #[serde(skip_serializing_if = "is_default")]
    user: Option<String>,
    /// A name of your choosing. Tasks that share one share a conversation, and run one at a time.
    #[serde(skip_serializing_if = "is_default")]
    thread_id: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    on_busy: OnBusy,
    /// The IANA zone in which the model is told the date, in place of the agent's.
    #[serde(skip_serializing_if = "is_default")]
    time_zone: Option<String>,
    /// Earlier turns, if you keep the conversation yourself.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    history: Vec<HistoryMessage>,
    #[serde(skip_serializing_if = "is_default")]
    recorded: Option<DryRun>,
    /// Your own labels, by which tasks can be listed and cancelled.
    #[serde(default, skip_serializing_if = "is_default")]
    metadata: BTreeMap<String, Value>,
    /// The ids of uploads. The task gets each under its name.
    #[serde(default, skip_serializing_if = "is_default")]
    files: Vec<String>,
    /// Says that the input holds outside text, such as an email, so that `if_tainted` tools ask.
    #[serde(default, skip_serializing_if = "is_default")]
    untrusted: bool,
    /// It can only lower the agent's budget.
    #[serde(default, skip_serializing_if = "is_default")]
    budget: Budget,
    /// How long the task waits for a model that is down. The default is 3600, or 60 with `wait` or `stream`.
    #[serde(skip_serializing_if = "is_default")]
    #[schema(maximum = 604800)]
    outage_seconds: Option<u32>,
    /// Makes `output` JSON that matches this schema.
    #[serde(skip_serializing_if = "is_default")]
    #[schema(value_type = Option<Object>)]
    output_schema: Option<Schema>,
    /// A webhook from the config, which is told when the task ends or needs an action.
    #[serde(skip_serializing_if = "is_default")]
    webhook: Option<String>,
    /// The groups of `user`, which say what documents the task may read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    groups: Vec<String>,
    /// By name, for `{{ secrets.NAME }}` in a tool's request. Each has up to 16384 bytes, and no route returns it.
    #[serde(default, skip_serializing_if = "always")]
    #[schema(value_type = BTreeMap<String, String>, write_only)]
    secrets: Secrets,
    /// Answer once the task ends or waits for an action.
    #[serde(default, skip_serializing_if = "always")]
    wait: bool,
    /// Answer with the task's events.
    #[serde(default, skip_serializing_if = "always")]
    stream: bool,
}

/// They are left out of the hash for idempotency, so that a repeat may bring a newer token.
#[derive(Default, Deserialize)]
#[serde(transparent)]
struct Secrets(BTreeMap<String, SecretText>);

impl Secrets {
    fn checked(&self) -> Result<GivenSecrets, ApiError> {
        if self.0.len() > MAX_SECRETS {
            return Err(ApiError::invalid("secrets", format!("may have {MAX_SECRETS} entries")));
        }
        self.0.iter().map(|(name, value)| Ok((name.clone(), checked_secret("secrets", name, &value.0)?))).collect()
    }
}

impl Serialize for Secrets {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_unit()
    }
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct StreamQuery {
    /// With `stream`, `thinking` adds the model's reasoning to `model.completed`.
    #[param(inline)]
    include: Option<Include>,
}

/// Start a task
///
/// The task is durable before the reply begins, and a disconnect never cancels it.
#[utoipa::path(
    post, path = "/v1/tasks", tag = "tasks", security(("key" = ["run"]), ("user" = [])), request_body = CreateTask,
    params(StreamQuery, ("Idempotency-Key" = Option<String>, Header, description = "A repeat returns the first task")),
    responses(
        (status = 202, description = "The task, accepted", body = Task),
        (status = 200, description = "With `wait`, the task; with `stream`, its events",
         content((Task = "application/json"), (events::ServerSentEvent = "text/event-stream"))),
    )
)]
pub async fn create_task(
    State(app): Shared,
    principal: Auth<OrUser<Run>>,
    Query(query): Query<StreamQuery>,
    headers: HeaderMap,
    Body(mut request): Body<CreateTask>,
) -> Result<Response, ApiError> {
    request.check()?;
    let (secrets, mut key) = (request.secrets.checked()?, idempotency_key(&headers)?);
    if let Some(user) = &principal.user {
        request.restrict_to(user)?;
        // No key of a backend's has a tab, so no user can take or guess another caller's.
        key = key.map(|key| format!("{}\t{key}", user.id));
    }
    let idempotency = key.map(|key| (key, json::request_hash(&request)));
    let CreateTask { wait, stream, on_busy, .. } = request;
    // First, since the agent or the files may be gone by the time of a repeat.
    let (task, subscription) = match app.runtime.submitted_earlier(&principal.tenant, idempotency.as_ref()).await? {
        Some(earlier) => earlier,
        None => {
            if let Some(user) = &principal.user {
                Box::pin(request.admit_user(&app, &principal.tenant, user)).await?;
            }
            let (agent, spec) = request.into_spec(&app, &principal, &headers).await?;
            let submission = Submission::new(principal.tenant.clone(), agent.agent_spec, spec, idempotency);
            app.runtime.submit(Submission { on_busy, secrets, ..submission }).await?
        }
    };

    let location = [(LOCATION, format!("/v1/tasks/{}", task.id))];
    if stream {
        let view = if principal.user.is_some() { View::Public } else { View::from(query.include) };
        return Ok((location, events::respond(&app, &principal.key_id, subscription, view, principal.time_left()))
            .into_response());
    }
    let task = match wait {
        true => {
            let revocation = app.revocation(&principal.key_id);
            let settled = revocation.run_until_cancelled(settled(&app, &principal.tenant, subscription)).await;
            settled.ok_or_else(|| ApiError::unauthorized("the key has been revoked"))??
        }
        false => task,
    };
    let status = if wait && is_settled(&task) { StatusCode::OK } else { StatusCode::ACCEPTED };
    Ok((status, location, Json(principal.view_of_own(task))).into_response())
}

fn is_settled(task: &Task) -> bool {
    task.status.is_ended() || task.status == TaskStatus::Waiting
}

/// The task once it ends or waits; or as it stands, if the server shuts down first.
async fn settled(app: &App, tenant: &str, mut subscription: Subscription) -> Result<Task, ApiError> {
    let asks = |item: &StreamItem| matches!(item, StreamItem::Record(record) if matches!(record.event, Event::ActionRequired { .. }));
    let mut may_park = false;
    loop {
        let timeout = if may_park { PARK_POLL } else { Duration::MAX };
        let items = tokio::time::timeout(timeout, subscription.next()).await.ok().transpose()?;
        let is_over = items.as_ref().is_some_and(Vec::is_empty);
        if is_over || items.is_none_or(|items| items.iter().any(asks)) {
            let task = super::find(app, tenant, subscription.task_id()).await?;
            if is_over || is_settled(&task) {
                return Ok(task);
            }
            may_park = !task.required_actions.is_empty();
        }
    }
}

impl CreateTask {
    async fn into_spec(
        self,
        app: &App,
        principal: &Principal,
        headers: &HeaderMap,
    ) -> Result<(Agent, TaskSpec), ApiError> {
        let files = super::files::find_uploads(app, principal, &self.files).await?;
        let spec = TaskSpec {
            user: self.user,
            groups: self.groups,
            by_user: principal.user.is_some(),
            thread_id: self.thread_id,
            time_zone: self.time_zone,
            history: dry_run::history(self.history)?,
            metadata: self.metadata,
            files_notice: files::notice(&files),
            files,
            untrusted: self.untrusted,
            budget: self.budget,
            outage_seconds: self
                .outage_seconds
                .or((self.wait || self.stream).then_some(TaskSpec::OUTAGE_SECONDS_IF_AWAITED)),
            // A dry run takes no part in a rollout or a review.
            recorded: self.recorded.as_ref().map(|_| Default::default()),
            webhook: self.webhook,
            trace_context: trace_context(app, headers),
            ..TaskSpec::asking(self.agent, self.workflow, self.input)?.with_output_schema(self.output_schema)
        };
        let (mut agent, spec) = app.runtime.prepare(&principal.tenant, spec).await?;
        if self.recorded.is_some() {
            cost::offload().await;
        }
        let recorded = self.recorded.map(|dry_run| dry_run.apply_to(&mut agent)).transpose()?;
        let agent_version = agent.version.clone();
        Ok((agent, TaskSpec { recorded, agent_version, ..spec }))
    }

    /// Tools and staff trust these fields to come from a backend.
    fn restrict_to(&mut self, user: &EndUser) -> Result<(), ApiError> {
        let backends_own = [
            ("user", self.user.as_ref().is_some_and(|named| *named != user.id)),
            ("groups", !self.groups.is_empty()),
            ("metadata", !self.metadata.is_empty()),
            ("history", !self.history.is_empty()),
            ("recorded", self.recorded.is_some()),
            ("output_schema", self.output_schema.is_some()),
            ("webhook", self.webhook.is_some()),
        ];
        if let Some((field, _)) = backends_own.into_iter().find(|(_, is_set)| *is_set) {
            return Err(ApiError::forbidden(format!("an end user cannot set `{field}`")));
        }
        if self.agent.iter().chain(&self.workflow).any(|name| !user.agents.contains(name)) {
            return Err(ApiError::forbidden(format!("this token is only for: {}", user.agents.join(", "))));
        }
        (self.user, self.groups) = (Some(user.id.clone()), user.groups.clone());
        Ok(())
    }

    async fn admit_user(&self, app: &App, tenant: &str, user: &EndUser) -> Result<(), ApiError> {
        let (store, registry) = (app.runtime.store.of(tenant), app.runtime.registry());
        for name in self.agent.iter().chain(&self.workflow) {
            // The usual refusal names the tenant's other agents.
            let agent = registry.agents.current(&app.runtime.store, tenant, name).await?.and_then(Result::ok);
            agent.ok_or_else(|| ApiError::not_found("agent", name))?;
        }
        if let Some(id) = &self.thread_id {
            check_label("thread_id", id, MAX_LABEL_CHARS)?;
            if store.has_other_agents(id, &user.agents).await? {
                return Err(SubmitError::OthersThread.into());
            }
        }
        let most = registry.config.auth.users.max_unfinished_tasks;
        let unfinished = TaskFilter {
            user: Some(user.id.clone()),
            statuses: TaskStatus::UNFINISHED.into(),
            ..TaskFilter::default()
        };
        if store.task_ids(&unfinished, most).await?.len() == most {
            return Err(ApiError::too_many(
                ErrorCode::TooManyTasks,
                &format!("a user may have {most} tasks that have not ended"),
                5,
            ));
        }
        Ok(())
    }

    fn check(&self) -> Result<(), ApiError> {
        if self.wait && self.stream {
            return Err(ApiError::invalid("stream", "cannot be combined with `wait`"));
        }
        if self.thread_id.is_none() && self.on_busy != OnBusy::Enqueue {
            return Err(ApiError::invalid("on_busy", "needs a `thread_id`"));
        }
        if self.thread_id.is_some() && (!self.history.is_empty() || self.recorded.is_some()) {
            return Err(ApiError::invalid("thread_id", "cannot be combined with `history` or `recorded`"));
        }
        Ok(())
    }
}
