//! Listing and deciding what tasks wait for.

mod decision;

use std::{
    collections::{BTreeMap, HashMap, hash_map::Entry},
    sync::Arc,
    time::Duration,
};

use axum::{Json, extract::State};
use dalsegno_core::{Action, ActionType, AgentSpec, Decision, ErrorCode, Event, EventRecord, TaskSpec};
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::json;
use utoipa::{IntoParams, ToSchema};

pub use self::decision::DecideAction;
use crate::{
    api::{
        ApiError, App, Shared,
        audit::Change,
        http::{
            auth::{Auth, Decide, OrUser, Principal, Read},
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

pub const MAX_DECISIONS: usize = 1000;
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

/// Decide an action
///
/// The first decision wins, and later ones get 409. The scope `run` is enough for a client tool, a question or a
/// credential, and an end user may decide the last two.
/// A child's action can be decided through any of its ancestors.
#[utoipa::path(
    post, path = "/v1/tasks/{id}/actions/{action_id}", tag = "actions", security(("key" = ["approve"]), ("key" = ["run"]), ("user" = [])), request_body = DecideAction,
    params(("id" = String, Path), ("action_id" = String, Path)),
    responses((status = 200, description = "The task, with the decision durable", body = Task))
)]
pub async fn decide_action(
    State(app): Shared,
    principal: Auth<OrUser<Decide>>,
    Path((id, action_id)): Path<(String, String)>,
    Body(request): Body<DecideAction>,
) -> Result<Json<Task>, ApiError> {
    tasks::check_own(&app, &principal, &id).await?;
    decide(&app, &principal, &id, [(action_id, request)].into()).await?;
    Ok(Json(principal.view_of(tasks::find(&app, &principal.tenant, &id).await?)))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct DecideActions {
    /// By action id, from 1 to 1000 of them.
    decisions: BTreeMap<String, DecideAction>,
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
    principal: Auth<OrUser<Decide>>,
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
    requests: BTreeMap<String, DecideAction>,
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
            by_staff.push(json!({ "action_id": action.id, "tool": action.tool, "decision": decision, "edited": edited, "by": request.by }));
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
        .with(json!({ "decisions": by_staff }))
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

    async fn check(&mut self, app: &App, action: &Action, request: &DecideAction) -> Result<(), ApiError> {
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
