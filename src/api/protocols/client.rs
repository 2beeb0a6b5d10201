//! What every protocol does with a request: start a task, or go on with one that waits.

use std::sync::Arc;

use axum::{
    extract::FromRequestParts,
    http::{HeaderMap, request::Parts},
};
use dalsegno_core::{Action, ActionType, Event, EventRecord, Resolution, Steering, TaskSpec, json};
use percent_encoding::percent_decode;
use serde_json::Value;

use super::{run::TaskRun, transcript::Transcript};
use crate::{
    api::{
        ApiError, App,
        http::{
            auth::{Any, Auth, Principal},
            headers::{Idempotency, idempotency_key, trace_context},
        },
        tasks::{
            self,
            actions::{self, DecideAction, asked},
            create::functions::{self, Function},
        },
    },
    cost,
    registry::Agent,
    runtime::Submission,
    store::{Scope, Task},
};

/// For protocols that have no field for the end user, or only ones that a model or a browser fills.
const USER_HEADER: &str = "dalsegno-user";
const TASK_ID_CHARS: usize = 36;

#[derive(Clone)]
pub struct ProtocolClient {
    pub app: Arc<App>,
    pub principal: Principal,
    pub headers: HeaderMap,
}

impl FromRequestParts<Arc<App>> for ProtocolClient {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, app: &Arc<App>) -> Result<Self, ApiError> {
        let principal = Principal::clone(&*Auth::<Any>::from_request_parts(request, app).await?);
        Ok(Self { app: app.clone(), principal, headers: request.headers.clone() })
    }
}

impl ProtocolClient {
    pub fn idempotency(&self, asked: &impl serde::Serialize) -> Result<Option<Idempotency>, ApiError> {
        Ok(idempotency_key(&self.headers)?.map(|key| (key, json::request_hash(&(asked, self.user())))))
    }

    pub fn user(&self) -> Option<String> {
        self.headers.get(USER_HEADER).map(|user| percent_decode(user.as_bytes()).decode_utf8_lossy().into())
    }

    /// An agent or a workflow.
    pub async fn find(&self, name: &str) -> Result<Agent, ApiError> {
        Ok(self.app.runtime.find(&self.principal.tenant, "agent", name).await?)
    }

    pub async fn task(&self, id: &str) -> Result<Task, ApiError> {
        tasks::find(&self.app, &self.principal.tenant, id).await
    }

    pub async fn cancel(&self, task_id: &str) -> Result<(), ApiError> {
        self.principal.require(&[Scope::Run])?;
        self.app.runtime.cancel(self.principal.tenant.clone(), vec![task_id.to_owned()]).await?;
        Ok(())
    }

    pub async fn start(
        &self,
        spec: TaskSpec,
        functions: Vec<Function>,
        idempotency: Option<Idempotency>,
    ) -> Result<TaskRun, ApiError> {
        let (task, _) = self.app.runtime.submit(self.submission(spec, functions, idempotency).await?).await?;
        TaskRun::follow(self, &task.id, 0).await
    }

    /// Checks all that `start` would, and starts nothing.
    pub async fn submission(
        &self,
        spec: TaskSpec,
        functions: Vec<Function>,
        idempotency: Option<Idempotency>,
    ) -> Result<Submission, ApiError> {
        self.principal.require(&[Scope::Run])?;
        let (runtime, tenant) = (&self.app.runtime, self.principal.tenant.clone());
        let trace_context = trace_context(&self.app, &self.headers);
        let outage_seconds = spec.outage_seconds.or(Some(TaskSpec::OUTAGE_SECONDS_IF_AWAITED));
        let spec = TaskSpec { user: self.user().or(spec.user), trace_context, outage_seconds, ..spec };
        let (mut agent, spec) = runtime.prepare(&tenant, spec).await?;
        if !functions.is_empty() {
            cost::offload().await;
        }
        add_functions(&mut agent, functions).map_err(|problem| ApiError::invalid("tools", problem))?;
        Ok(Submission::new(tenant, agent.agent_spec, TaskSpec { agent_version: agent.version, ..spec }, idempotency))
    }

    /// Goes on with the task whose calls the conversation has just answered. `None` if they are not a task's.
    pub async fn go_on(&self, transcript: &Transcript, asked_for: &TaskSpec) -> Result<Option<TaskRun>, ApiError> {
        let (results, messages) = transcript.since_last_reply();
        let Some((task, journal)) = self.asker(results.iter().map(|(call_id, _)| call_id)).await? else {
            return Ok(None);
        };
        let answer = |(call_id, result): (String, Value)| {
            let is_its = |action: &Action| action.r#type == ActionType::ClientTool && action.call_id == call_id;
            Some((asked(&journal, is_its)?, DecideAction::result(result)))
        };
        let answers: Answers<'_> = results.into_iter().filter_map(answer).collect();
        let is_awaited = answers.iter().any(|(action, _)| task.required_actions.contains(action));
        if answers.is_empty() || !is_awaited && !messages.is_empty() {
            return Ok(None);
        }
        self.principal.require(&[Scope::Run])?;
        check_unchanged(&journal, asked_for)?;
        for input in messages {
            input.check()?;
            let key = json::fingerprint(json::text(&(&input, &answers[0].0.id)));
            let steering = Steering::new(input, false, Some(key));
            self.app.runtime.steer(self.principal.tenant.clone(), task.id.clone(), steering).await?;
        }
        self.decide(&task.id, &journal, answers).await.map(Some)
    }

    /// Goes on with the task that waits on these actions, each given by its id.
    pub async fn give_decisions(
        &self,
        decisions: Vec<(String, DecideAction)>,
        asked_for: &TaskSpec,
    ) -> Result<TaskRun, ApiError> {
        let unknown = |id: &str| ApiError::not_found("action", id);
        let asker = self.asker(decisions.iter().map(|(id, _)| id)).await?;
        let (task, journal) = asker.ok_or_else(|| unknown(decisions.first().map_or("", |(id, _)| id)))?;
        check_unchanged(&journal, asked_for)?;
        let answer = |(id, decision): (String, DecideAction)| {
            Ok((asked(&journal, |action| action.id == id).ok_or_else(|| unknown(&id))?, decision))
        };
        self.decide(&task.id, &journal, decisions.into_iter().map(answer).collect::<Result<_, ApiError>>()?).await
    }

    /// A decision that is sent again joins the task, so that a client's retry never runs anything twice.
    async fn decide(&self, task_id: &str, journal: &[EventRecord], answers: Answers<'_>) -> Result<TaskRun, ApiError> {
        self.principal.require(&[Scope::Run])?;
        // The new run follows the last thing that was asked before these were answered.
        let is_answered = |id: &String| answers.iter().any(|(action, _)| action.id == *id);
        let before = journal
            .iter()
            .take_while(|record| !matches!(&record.event, Event::ActionResolved(it) if is_answered(&it.action_id)));
        let after = before
            .filter(|record| matches!(record.event, Event::ActionRequired { .. }))
            .last()
            .map_or(0, |record| record.seq);
        for (action, decision) in answers {
            let is_repeat = |made: &Resolution| made.action_id == action.id && decision.repeats(made);
            if !journal.iter().any(|record| matches!(&record.event, Event::ActionResolved(it) if is_repeat(it))) {
                actions::decide(&self.app, &self.principal, task_id, [(action.id.clone(), decision)].into()).await?;
            }
        }
        TaskRun::follow(self, task_id, after).await
    }

    /// The id of a call or an action begins with that of its task. A child's are answered through its first ancestor.
    pub async fn asker(
        &self,
        ids: impl Iterator<Item = &String>,
    ) -> Result<Option<(Task, Vec<EventRecord>)>, ApiError> {
        let (store, tenant) = (&self.app.runtime.store, &self.principal.tenant);
        let task_id = ids.filter_map(|id| id.get(..TASK_ID_CHARS)?.parse::<uuid::Uuid>().ok()).last();
        let mut task_id = task_id.map(|id| id.to_string());
        while let Some(id) = task_id
            && let Some(task) = store.of(tenant).task(&id).await?
        {
            if task.parent_id.is_none() {
                return Ok(Some((task, store.of(tenant).journal(&id).await?)));
            }
            task_id = task.parent_id;
        }
        Ok(None)
    }
}

type Answers<'a> = Vec<(&'a Action, DecideAction)>;

/// A task goes on as it began, so a request that needs it to do otherwise is refused.
fn check_unchanged(journal: &[EventRecord], asked_for: &TaskSpec) -> Result<(), ApiError> {
    let Some(EventRecord { event: Event::TaskCreated(began), .. }) = journal.first() else { return Ok(()) };
    let changes = [
        ("model", asked_for.agent != began.agent),
        ("response_format", asked_for.output_schema.is_some() && asked_for.output_schema != began.output_schema),
        ("user", asked_for.user.is_some() && asked_for.user != began.user),
    ];
    let changed = changes.into_iter().find(|(_, is_changed)| *is_changed);
    changed.map_or(Ok(()), |(name, _)| Err(ApiError::invalid(name, "cannot change between a call and its result")))
}

/// A function that the agent already has as a client tool needs no permission, and the agent's description of it stands.
fn add_functions(agent: &mut Agent, mut functions: Vec<Function>) -> Result<(), String> {
    functions.retain(|function| !agent.agent_spec.tool(&function.name).is_some_and(|tool| tool.client));
    match functions.first() {
        None => Ok(()),
        Some(_) if agent.definition.client_tools => {
            let kept = agent.agent_spec.tools.clone();
            functions::set_tools(agent, kept, functions, false)
        }
        Some(Function { name, .. }) => {
            Err(format!("`{name}` is not one of this agent's client tools; `client_tools = true` lets it take any"))
        }
    }
}
