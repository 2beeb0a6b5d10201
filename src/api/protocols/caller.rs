//! What every protocol does with a request: start a task, or go on with one that waits.

use std::sync::Arc;

use axum::{
    extract::FromRequestParts,
    http::{HeaderMap, request::Parts},
};
use percent_encoding::percent_decode;
use serde_json::Value;

use super::leg::Leg;
use crate::{
    api::{
        ApiError, App,
        actions::{self, Decide},
        auth::{Any, Auth, Principal},
        create,
        functions::{self, Function},
        tasks,
    },
    runtime::{Agent, OnBusy, Submission},
    session::{Action, ActionType, Event, Goal, Record, json},
    store::{Scope, Task},
};

/// For protocols that have no field for the end user, or only ones that a model or a browser fills.
const USER_HEADER: &str = "dalsegno-user";
const TASK_ID_CHARS: usize = 36;

#[derive(Clone)]
pub struct Caller {
    pub app: Arc<App>,
    pub principal: Principal,
    pub headers: HeaderMap,
}

/// A key, and a hash of what was asked under it.
pub type Idempotency = Option<(String, String)>;

impl FromRequestParts<Arc<App>> for Caller {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, app: &Arc<App>) -> Result<Self, ApiError> {
        let principal = Principal::clone(&*Auth::<Any>::from_request_parts(request, app).await?);
        Ok(Self { app: app.clone(), principal, headers: request.headers.clone() })
    }
}

impl Caller {
    pub fn idempotency(&self, asked: &impl serde::Serialize) -> Result<Idempotency, ApiError> {
        Ok(create::idempotency_key(&self.headers)?.map(|key| (key, json::fingerprint(json::text(asked)))))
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

    pub async fn start(&self, goal: Goal, functions: Vec<Function>, idempotency: Idempotency) -> Result<Leg, ApiError> {
        self.principal.require(&[Scope::Run])?;
        let (runtime, tenant) = (&self.app.runtime, self.principal.tenant.clone());
        let named =
            self.headers.get(USER_HEADER).map(|user| percent_decode(user.as_bytes()).decode_utf8_lossy().into());
        let trace_context = create::trace_context(&self.app, &self.headers);
        let (mut agent, goal) =
            runtime.prepare(&tenant, Goal { user: named.or(goal.user), trace_context, ..goal }).await?;
        allow(&mut agent, functions).map_err(|problem| ApiError::invalid("tools", problem))?;
        let (goal, snapshot) = (Goal { agent_version: agent.version, ..goal }, agent.snapshot);
        let submission =
            Submission { tenant, snapshot, goal, copied: Vec::new(), on_busy: OnBusy::Enqueue, idempotency };
        let (task, _) = runtime.submit(submission).await?;
        Leg::follow(self, &task.id, 0).await
    }

    /// Goes on with the task that made these calls, each given with its result. `None` if they are not a task's.
    pub async fn give_results(&self, results: &[(String, Value)]) -> Result<Option<Leg>, ApiError> {
        let Some((task, journal)) = self.asker(results.iter().map(|(call_id, _)| call_id)).await? else {
            return Ok(None);
        };
        let is_for =
            |call_id: &str, action: &Action| action.r#type == ActionType::ClientTool && action.call_id == call_id;
        let open = task.required_actions.iter().filter(|action| action.r#type == ActionType::ClientTool);
        let answer = |(call_id, result): &(String, Value)| {
            Some((asked(&journal, |action| is_for(call_id, action))?, Decide::result(result.clone())))
        };
        let answers: Vec<_> = results.iter().filter_map(answer).collect();
        let is_answered = |action: &Action| answers.iter().any(|((_, answered), _)| answered.id == action.id);
        if open.clone().any(is_answered)
            && let Some(left) = open.clone().find(|action| !is_answered(action))
        {
            return Err(ApiError::invalid("body", format!("the call `{}` has no result", left.call_id)));
        }
        if answers.is_empty() { Ok(None) } else { self.decide(&task.id, &journal, answers).await.map(Some) }
    }

    /// Goes on with the task that waits on these actions, each given by its id.
    pub async fn give_decisions(&self, decisions: Vec<(String, Decide)>) -> Result<Leg, ApiError> {
        let unknown = |id: &str| ApiError::not_found("action", id);
        let asker = self.asker(decisions.iter().map(|(id, _)| id)).await?;
        let (task, journal) = asker.ok_or_else(|| unknown(decisions.first().map_or("", |(id, _)| id)))?;
        let answer = |(id, decision): (String, Decide)| {
            Ok((asked(&journal, |action| action.id == id).ok_or_else(|| unknown(&id))?, decision))
        };
        self.decide(&task.id, &journal, decisions.into_iter().map(answer).collect::<Result<_, ApiError>>()?).await
    }

    /// A decision that is sent again joins the task, so that a client's retry never runs anything twice.
    async fn decide(&self, task_id: &str, journal: &[Record], answers: Answers<'_>) -> Result<Leg, ApiError> {
        self.principal.require(&[Scope::Run, Scope::Approve])?;
        let after = answers.iter().map(|((seq, _), _)| *seq).max().unwrap_or(0);
        for ((_, action), decision) in answers {
            let is_repeat = |record: &Record| matches!(&record.event, Event::ActionResolved(it) if it.action_id == action.id && decision.is_as(it));
            if !journal.iter().any(is_repeat) {
                actions::decide(&self.app, &self.principal, task_id, action.id.clone(), decision).await?;
            }
        }
        Leg::follow(self, task_id, after).await
    }

    /// The id of a call or an action begins with that of its task. A child's are answered through its first ancestor.
    async fn asker(&self, ids: impl Iterator<Item = &String>) -> Result<Option<(Task, Vec<Record>)>, ApiError> {
        let (store, tenant) = (&self.app.runtime.store, &self.principal.tenant);
        let task_id = ids.filter_map(|id| id.get(..TASK_ID_CHARS)?.parse::<uuid::Uuid>().ok()).last();
        let mut task_id = task_id.map(|id| id.to_string());
        while let Some(id) = task_id
            && let Some(task) = store.task(tenant, &id).await?
        {
            if task.parent_id.is_none() {
                return Ok(Some((task, store.journal(tenant, &id).await?)));
            }
            task_id = task.parent_id;
        }
        Ok(None)
    }
}

/// Each action, with the `seq` of its event, and what is decided of it.
type Answers<'a> = Vec<((i64, &'a Action), Decide)>;

fn asked(journal: &[Record], is_wanted: impl Fn(&Action) -> bool) -> Option<(i64, &Action)> {
    journal.iter().find_map(|record| match &record.event {
        Event::ActionRequired { action } if is_wanted(action) => Some((record.seq, action)),
        _ => None,
    })
}

/// A function that the agent already has as a client tool needs no leave, and the agent's description of it stands.
fn allow(agent: &mut Agent, mut functions: Vec<Function>) -> Result<(), String> {
    functions.retain(|function| !agent.snapshot.tool(&function.name).is_some_and(|tool| tool.client));
    match functions.first() {
        None => Ok(()),
        Some(_) if agent.definition.client_tools => {
            let kept = agent.snapshot.tools.clone();
            functions::equip(agent, kept, functions, false)
        }
        Some(Function { name, .. }) => {
            Err(format!("`{name}` is not one of this agent's client tools; `client_tools = true` lets it take any"))
        }
    }
}
