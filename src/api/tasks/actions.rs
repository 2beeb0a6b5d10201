//! Listing and deciding what tasks wait for.

use std::{
    collections::{BTreeMap, HashMap, hash_map::Entry},
    sync::Arc,
    time::Duration,
};

use axum::{Json, extract::State};
use dalsegno_core::{
    Action, ActionType, AgentSpec, Decision, ErrorCode, Event, EventRecord, Resolution, Schema, TaskSpec, ToolSpec,
    json,
    request::{MAX_LABEL_CHARS, check_label},
};
use secrecy::ExposeSecret;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};
use utoipa::{IntoParams, ToSchema};

use crate::{
    api::{
        ApiError, App, Shared,
        audit::Change,
        http::{
            auth::{self, Auth, OrUser, Principal, Read},
            extract::{Body, Path, Query, SecretText},
            page::{self, Page},
        },
        tasks,
    },
    cost,
    credentials::checked_secret,
    runtime::{SubmitError, TaskDecision},
    store::{ActionFilter, AuditAction, OpenAction, Owner, QueueKey, Scope, Task},
};

const MAX_DECISIONS: usize = 1000;
const MAX_MESSAGE_WAIT: Duration = Duration::from_secs(60);
const MESSAGE_POLL: Duration = Duration::from_millis(100);

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct ActionQuery {
    /// From 1 to 1000. The default is 20.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    /// The id that the previous page ended with.
    after: Option<String>,
    r#type: Option<ActionType>,
    agent: Option<String>,
    user: Option<String>,
}

/// List the actions that wait
///
/// Those of the oldest task first.
#[utoipa::path(get, path = "/v1/actions", tag = "actions", security(("key" = ["read"])), params(ActionQuery),
    responses((status = 200, description = "A page of actions", body = Page<OpenAction>)))]
pub async fn list_actions(
    State(app): Shared,
    principal: Auth<Read>,
    Query(query): Query<ActionQuery>,
) -> Result<Json<Page<OpenAction>>, ApiError> {
    let ActionQuery { limit, after, r#type: kind, agent, user } = &query;
    let filter = ActionFilter {
        kind: *kind,
        agent: agent.as_deref(),
        user: user.as_deref(),
        after: after.as_deref(),
        within_task: None,
    };
    let limit = page::limit(*limit)?;
    let actions = app.runtime.store.of(&principal.tenant).open_actions(&filter, limit + 1).await?;
    Ok(Json(Page::of(actions, limit)))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = DecideAction)]
pub struct Decide {
    /// For an approval, `approve` or `deny`. For a client tool or a question, `result` or `deny`. For a doubtful write,
    /// `result`, `retry` or `deny`. For a credential, `retry` or `deny`.
    decision: Decision,
    /// With `approve`, arguments to run with instead of the model's.
    #[schema(value_type = Option<Object>)]
    arguments: Option<Value>,
    /// With `result`, the answer to the question, or what the call returned, which may be `null`.
    #[serde(default, deserialize_with = "even_if_null")]
    result: Option<Value>,
    /// With `deny`, the model is told this.
    reason: Option<String>,
    /// With `retry` on a credential, the secret. It is kept for this task alone, and no route returns it.
    #[schema(value_type = Option<String>, write_only)]
    value: Option<SecretText>,
    /// The person who decided, to be recorded. The default is the key's name.
    by: Option<String>,
    #[serde(skip)]
    pub(in crate::api) key: Option<String>,
}

fn even_if_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}

/// Decide an action
///
/// The first decision wins, and later ones get 409. The scope `run` is enough for a client tool, a question or a
/// credential, and an end user may decide the last two.
/// A child's action can be decided through any of its ancestors.
#[utoipa::path(
    post, path = "/v1/tasks/{id}/actions/{action_id}", tag = "actions", security(("key" = ["approve"]), ("key" = ["run"]), ("user" = [])), request_body = Decide,
    params(("id" = String, Path), ("action_id" = String, Path)),
    responses((status = 200, description = "The task, with the decision durable", body = Task))
)]
pub async fn decide_action(
    State(app): Shared,
    principal: Auth<OrUser<auth::Decide>>,
    Path((id, action_id)): Path<(String, String)>,
    Body(request): Body<Decide>,
) -> Result<Json<Task>, ApiError> {
    tasks::check_own(&app, &principal, &id).await?;
    decide(&app, &principal, &id, [(action_id, request)].into()).await?;
    Ok(Json(principal.view_of(tasks::find(&app, &principal.tenant, &id).await?)))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct DecideActions {
    /// By action id, from 1 to 1000 of them.
    decisions: BTreeMap<String, Decide>,
}

/// Decide several actions
///
/// All are decided or none is, so if one is no longer open the answer is 409.
#[utoipa::path(
    post, path = "/v1/tasks/{id}/actions", tag = "actions", security(("key" = ["approve"]), ("key" = ["run"]), ("user" = [])), request_body = DecideActions,
    params(("id" = String, Path)),
    responses((status = 200, description = "The task, with the decisions durable", body = Task))
)]
pub async fn decide_actions(
    State(app): Shared,
    principal: Auth<OrUser<auth::Decide>>,
    Path(id): Path<String>,
    Body(DecideActions { decisions }): Body<DecideActions>,
) -> Result<Json<Task>, ApiError> {
    tasks::check_own(&app, &principal, &id).await?;
    if !(1..=MAX_DECISIONS).contains(&decisions.len()) {
        return Err(ApiError::invalid("decisions", format!("must have 1 to {MAX_DECISIONS} entries")));
    }
    decide(&app, &principal, &id, decisions).await?;
    Ok(Json(principal.view_of(tasks::find(&app, &principal.tenant, &id).await?)))
}

/// `task_id` is the task that asks, or one of its ancestors.
pub(in crate::api) async fn decide(
    app: &App,
    principal: &Principal,
    task_id: &str,
    requests: BTreeMap<String, Decide>,
) -> Result<(), ApiError> {
    let ids = Vec::from_iter(requests.keys());
    let open = app.runtime.store.of(&principal.tenant).actions_named(task_id, &ids).await?;
    let are_all_open = open.len() == ids.len();
    // The journal is read only for an action that is closed, since a script's may be long and is asked about often.
    let actions = if are_all_open { open } else { ever_asked(app, &principal.tenant, task_id).await? };
    let mut actions: HashMap<_, _> = actions.into_iter().map(|action| (action.id.clone(), action)).collect();
    let (mut askers, mut checked) = (HashMap::new(), Vec::new());
    for (id, request) in requests {
        let action = actions.remove(&id).ok_or_else(|| ApiError::not_found("action", &id))?;
        match (action.r#type, &principal.user) {
            (kind, Some(_)) if !kind.is_for_user() => return Err(ApiError::forbidden("this is for staff to decide")),
            (ActionType::Approval | ActionType::InDoubt, _) => principal.require(&[Scope::Approve])?,
            (ActionType::ClientTool | ActionType::Question | ActionType::Credential, _) => {}
        }
        let asker = match askers.entry(action.child_id.clone().unwrap_or_else(|| task_id.to_owned())) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let asker = Asker::find(app, &principal.tenant, new.key()).await?;
                new.insert(asker)
            }
        };
        asker.check(app, &action, &request).await?;
        let (queue, task_id) = (asker.queue(), asker.task_id.clone());
        checked.push((queue, task_id, action, request));
    }
    for Asker { tenant, spec, .. } in askers.values().filter(|asker| asker.is_cleared_to_act) {
        let busy =
            |_| ApiError::conflict(ErrorCode::MessagePending, "a message to its parent may call this off; try again");
        tokio::time::timeout(MAX_MESSAGE_WAIT, await_messages(app, tenant, spec)).await.map_err(busy)??;
    }

    let closed = || ApiError::conflict(ErrorCode::ActionClosed, "the action was decided, expired or cancelled already");
    let (mut decisions, mut by_staff) = (Vec::new(), Vec::new());
    for (queue, asker_id, action, request) in checked {
        if matches!(action.r#type, ActionType::Approval | ActionType::InDoubt) {
            let (decision, edited) = (request.decision, request.arguments.is_some());
            by_staff.push(serde_json::json!({ "action_id": action.id, "tool": action.tool, "decision": decision, "edited": edited, "by": request.by }));
        }
        if let Some((name, SecretText(value))) = action.details.secret.as_ref().zip(request.value.as_ref()) {
            // It is stored before the decision is made, so one that comes too late would replace the first.
            if !are_all_open {
                return Err(closed());
            }
            let (value, registry) = (checked_secret("value", name, value)?, app.runtime.registry());
            let (vault, owner) = (app.runtime.vault(&registry), Owner::Task(task_id.into()));
            vault.put(&principal.tenant, &owner, name, value.expose_secret(), None).await.map_err(SubmitError::from)?;
        }
        decisions.push(TaskDecision { queue, task_id: asker_id, resolution: request.resolve(action.id, principal) });
    }
    let decide = async { app.runtime.decide(decisions).await?.then_some(()).ok_or_else(closed) };
    if by_staff.is_empty() {
        return decide.await;
    }
    Change::new(app, principal, AuditAction::ActionsDecided, task_id)
        .with(serde_json::json!({ "decisions": by_staff }))
        .make(decide)
        .await
}

/// Every action in the task's journal, open or closed.
async fn ever_asked(app: &App, tenant: &Arc<str>, task_id: &str) -> Result<Vec<Action>, ApiError> {
    let (journal, _) = tasks::history(app, tenant, task_id).await?;
    let asked =
        |record: EventRecord| if let Event::ActionRequired { action } = record.event { Some(action) } else { None };
    Ok(journal.into_iter().filter_map(asked).collect())
}

/// A task whose actions are being decided.
struct Asker {
    tenant: Arc<str>,
    task_id: String,
    spec: TaskSpec,
    /// With the tools that it has found. It is loaded only to check arguments that were edited.
    agent: Option<Arc<AgentSpec>>,
    is_cleared_to_act: bool,
}

impl Asker {
    async fn find(app: &App, tenant: &Arc<str>, task_id: &str) -> Result<Self, ApiError> {
        match app.runtime.store.of(tenant).records(task_id, 0, 1).await?.pop().map(|record| record.event) {
            Some(Event::TaskCreated(spec)) => Ok(Self {
                tenant: tenant.clone(),
                task_id: task_id.into(),
                spec: *spec,
                agent: None,
                is_cleared_to_act: false,
            }),
            _ => Err(ApiError::not_found("task", task_id)),
        }
    }

    fn queue(&self) -> QueueKey {
        QueueKey { tenant: self.tenant.clone(), agent: self.spec.agent.as_str().into() }
    }

    async fn check(&mut self, app: &App, action: &Action, request: &Decide) -> Result<(), ApiError> {
        if request.arguments.is_some() && self.agent.is_none() {
            self.agent = Some(tasks::history(app, &self.tenant, &self.task_id).await?.1.agent().clone());
        }
        if request.arguments.is_some() || action.details.schema.is_some() {
            cost::offload().await;
        }
        self.is_cleared_to_act |=
            matches!(request.decision, Decision::Approve | Decision::Retry) && action.r#type != ActionType::Credential;
        request.check(action, self.agent.as_ref().and_then(|agent| agent.tool(&action.tool)))
    }
}

/// A child runs on its own, so a call of its would start over a message that only an ancestor has been sent.
async fn await_messages(app: &App, tenant: &Arc<str>, asker: &TaskSpec) -> Result<(), ApiError> {
    let parent_of = |spec: &TaskSpec| spec.parent_id.clone().filter(|_| spec.parent_call.is_some());
    let mut ancestor = parent_of(asker);
    while let Some(id) = &ancestor {
        // In this order, since a message leaves the inbox as it enters the journal.
        let is_unread = app.runtime.store.of(tenant).has_unread_message(id).await?;
        let (_, session) = tasks::history(app, tenant, id).await?;
        if is_unread || session.is_interrupted() {
            tokio::time::sleep(MESSAGE_POLL).await;
        } else {
            ancestor = parent_of(session.spec());
        }
    }
    Ok(())
}

/// The first such action, whether or not it is still open.
pub(in crate::api) fn asked(journal: &[EventRecord], is_wanted: impl Fn(&Action) -> bool) -> Option<&Action> {
    journal.iter().find_map(|record| match &record.event {
        Event::ActionRequired { action } if is_wanted(action) => Some(action),
        _ => None,
    })
}

impl Decide {
    pub(in crate::api) fn plain(decision: Decision) -> Self {
        Self { decision, arguments: None, result: None, reason: None, value: None, by: None, key: None }
    }

    pub(in crate::api) fn approval(arguments: Option<Value>) -> Self {
        Self { arguments, ..Self::plain(Decision::Approve) }
    }

    pub(in crate::api) fn result(result: Value) -> Self {
        Self { result: Some(result), ..Self::plain(Decision::Result) }
    }

    pub(in crate::api) fn is_as(&self, made: &Resolution) -> bool {
        (self.decision, &self.arguments, self.content()) == (made.decision, &made.arguments, made.result.as_ref())
    }

    fn resolve(self, action_id: String, principal: &Principal) -> Resolution {
        let result = self.content().cloned();
        let Self { decision, arguments, reason, key, by, .. } = self;
        let decided_by_name = principal.user_id().map(String::from).or(by).or_else(|| principal.key_name.clone());
        let decided_by = Some(principal.key_id.clone());
        Resolution { action_id, decision, arguments, result, reason, key, decided_by, decided_by_name }
    }

    /// The result as the journal keeps it, which is without a `null`.
    fn content(&self) -> Option<&Value> {
        self.result.as_ref().filter(|result| !result.is_null())
    }

    /// A decision is final, so one that cannot work is refused before it uses the action up.
    fn check(&self, action: &Action, tool: Option<&ToolSpec>) -> Result<(), ApiError> {
        let allowed = action.r#type.decisions();
        if !allowed.contains(&self.decision) {
            let message =
                format!("an action of type {} takes one of {}", json::text(&action.r#type), json::text(&allowed));
            return Err(ApiError::invalid("decision", message));
        }
        let is_fitting =
            if self.decision == Decision::Result { self.result.is_some() } else { self.content().is_none() };
        if !is_fitting {
            return Err(ApiError::invalid("result", "must be given with the decision `result`, and only with it"));
        }
        self.by.iter().try_for_each(|name| check_label("by", name, MAX_LABEL_CHARS))?;
        let takes_value =
            self.decision == Decision::Retry && action.details.secret.is_some() && action.details.url.is_none();
        if self.value.is_some() && !takes_value {
            return Err(ApiError::invalid(
                "value",
                "can be given only with `retry`, for a credential that has no `url`",
            ));
        }
        if let (ActionType::Question, Some(answer)) = (action.r#type, &self.result) {
            let schema = action.details.schema.clone().unwrap_or_else(|| json!({ "type": "string", "minLength": 1 }));
            Schema::new(schema).validate(answer).map_err(|problem| ApiError::invalid("result", problem))?;
        }
        match (&self.arguments, tool) {
            (Some(_), _) if self.decision != Decision::Approve => {
                Err(ApiError::invalid("arguments", "can be given only with the decision `approve`"))
            }
            (Some(arguments), Some(tool)) => {
                tool.parameters.validate(arguments).map_err(|problem| ApiError::invalid("arguments", problem))?;
                let denied = |why| Err(ApiError::invalid("arguments", format!("a deny rule refuses them: {why}")));
                tool.denial(arguments).map_or(Ok(()), denied)
            }
            _ => Ok(()),
        }
    }
}
