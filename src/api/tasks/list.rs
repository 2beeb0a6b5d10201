//! Finding tasks, and counting what went wrong with them.

use std::collections::BTreeMap;

use axum::{Json, extract::State};
use dalsegno_core::{ErrorCode, Time, json};
use serde::Deserialize;
use utoipa::IntoParams;

use super::labels;
use crate::{
    api::{
        ApiError, App, Shared,
        http::{
            auth::{Auth, OrUser, Principal, Read},
            extract::{Query, label_filters, parse_list},
            page::{self, Page},
        },
    },
    clock,
    cost::memory,
    eval::live,
    store::{BATCH_LABEL, DIAGNOSIS_LABEL, DiagnosisCount, FEEDBACK_LABEL, TOOL_LABEL, Task, TaskFilter, Verdict},
};

pub const MAX_QUERY_CHARS: usize = 200;
const WEEK_MS: i64 = 7 * 24 * 3600 * 1000;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ListQuery {
    /// From 1 to 1000. The default is 20.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    /// The id that the previous page ended with.
    after: Option<String>,
    /// The name of an agent or a workflow.
    agent: Option<String>,
    thread_id: Option<String>,
    /// Lists the tasks that this one started, which are otherwise left out.
    parent_id: Option<String>,
    /// Lists the tasks that another started too.
    #[param(value_type = Option<bool>)]
    children: Option<String>,
    /// One status, or several with commas between.
    status: Option<String>,
    /// Inclusive.
    #[param(value_type = Option<String>, format = DateTime)]
    created_after: Option<Time>,
    /// Exclusive.
    #[param(value_type = Option<String>, format = DateTime)]
    created_before: Option<Time>,
    user: Option<String>,
    agent_version: Option<String>,
    /// The id of a batch.
    batch: Option<String>,
    #[param(inline)]
    feedback: Option<Verdict>,
    /// Words that its input, messages and answer have between them, in up to 200 characters.
    q: Option<String>,
    /// A tool that it called. This and `diagnosis` find only tasks that have ended.
    tool: Option<String>,
    /// The code of a problem in its trace's diagnosis.
    diagnosis: Option<String>,
    #[serde(flatten)]
    #[param(ignore)]
    others: BTreeMap<String, String>,
}

/// List tasks
///
/// Newest first. `metadata.NAME=VALUE` keeps the tasks with that label.
#[utoipa::path(get, path = "/v1/tasks", tag = "tasks", security(("key" = ["read"]), ("user" = [])), params(ListQuery),
    responses((status = 200, description = "A page of tasks", body = Page<Task>)))]
pub async fn list_tasks(
    State(app): Shared,
    principal: Auth<OrUser<Read>>,
    Query(query): Query<ListQuery>,
) -> Result<Json<Page<Task>>, ApiError> {
    let limit = page::limit(query.limit)?;
    let needs_index = query.q.is_some() || query.tool.is_some() || query.diagnosis.is_some();
    let filter = query.into_filter()?;
    if principal.user.is_some() && (!filter.metadata.is_empty() || needs_index) {
        return Err(ApiError::forbidden("an end user cannot see labels, nor filter by them or by text"));
    }
    if needs_index {
        await_index(&app, &principal.tenant).await?;
    }
    let page = page_of(&app, &principal, filter, limit).await?;
    memory::check(json::size(&page.data))?;
    Ok(Json(page))
}

impl ListQuery {
    fn into_filter(self) -> Result<TaskFilter, ApiError> {
        let given = label_filters::<Self>(self.others).map(|label| label.map(|(name, value)| (name, value.into())));
        let mut metadata = labels(given.collect::<Result<_, _>>()?)?;
        metadata.extend(self.batch.map(|id| (BATCH_LABEL.into(), id)));
        metadata.extend(self.feedback.map(|verdict| (FEEDBACK_LABEL.into(), json::name(&verdict))));
        metadata.extend(self.tool.map(|name| (format!("{TOOL_LABEL}{name}"), String::new())));
        metadata.extend(self.diagnosis.map(|code| (format!("{DIAGNOSIS_LABEL}{code}"), String::new())));
        let terms = self.q.as_deref().map(search_terms).transpose()?;
        let with_children = self.children.map_or(Ok(false), |flag| flag.parse());
        Ok(TaskFilter {
            with_children: with_children.map_err(|_| ApiError::invalid("children", "must be `true` or `false`"))?,
            agent: self.agent,
            thread_id: self.thread_id,
            parent_id: self.parent_id,
            user: self.user,
            agent_version: self.agent_version,
            terms,
            statuses: parse_list("status", self.status.as_deref().unwrap_or_default())?,
            created_after: self.created_after,
            created_before: self.created_before,
            metadata,
            after: self.after,
            ..TaskFilter::default()
        })
    }
}

fn search_terms(text: &str) -> Result<String, ApiError> {
    let terms = (text.chars().count() <= MAX_QUERY_CHARS).then(|| live::terms(text)).filter(|terms| !terms.is_empty());
    terms.ok_or_else(|| ApiError::invalid("q", format!("must have a word, and at most {MAX_QUERY_CHARS} characters")))
}

/// An end user's page has only their own tasks, and so may be short.
pub(in crate::api) async fn page_of(
    app: &App,
    principal: &Principal,
    filter: TaskFilter,
    limit: usize,
) -> Result<Page<Task>, ApiError> {
    let mut filter = TaskFilter { user: principal.user_id().map(String::from).or(filter.user), ..filter };
    loop {
        let (tasks, has_more) = app.runtime.store.of(&principal.tenant).tasks(&filter, limit).await?;
        filter.after = tasks.last().map(|task| task.id.clone());
        let own = tasks.into_iter().filter(|task| principal.user.as_ref().is_none_or(|user| user.owns(task)));
        let data: Vec<_> = own.map(|task| principal.view_of_own(task)).collect();
        if !data.is_empty() || !has_more {
            return Ok(Page { data, has_more });
        }
    }
}

async fn await_index(app: &App, tenant: &str) -> Result<(), ApiError> {
    let is_current = live::catch_up(&app.runtime, tenant).await?;
    is_current
        .then_some(())
        .ok_or_else(|| ApiError::too_many(ErrorCode::Indexing, "the tasks are still being indexed", 10))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct DiagnosisQuery {
    agent: Option<String>,
    /// The default is a week ago.
    #[param(value_type = Option<String>, format = DateTime)]
    created_after: Option<Time>,
}

/// Count diagnoses
///
/// One line for each agent and problem, the commonest first. `GET /v1/tasks?diagnosis=` lists the tasks.
#[utoipa::path(get, path = "/v1/diagnoses", tag = "tasks", security(("key" = ["read"])), params(DiagnosisQuery),
    responses((status = 200, description = "The lines, in one page", body = Page<DiagnosisCount>)))]
pub async fn count_diagnoses(
    State(app): Shared,
    principal: Auth<Read>,
    Query(DiagnosisQuery { agent, created_after }): Query<DiagnosisQuery>,
) -> Result<Json<Page<DiagnosisCount>>, ApiError> {
    await_index(&app, &principal.tenant).await?;
    let since = created_after.unwrap_or(Time(clock::now().0 - WEEK_MS));
    let data = app.runtime.store.of(&principal.tenant).count_diagnoses(agent.as_deref(), since).await?;
    Ok(Json(Page { data, has_more: false }))
}
