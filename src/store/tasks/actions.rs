//! The actions that can still be decided, over all of a tenant's tasks.

use dalsegno_core::{Action, ActionType, Time, json};
use serde::Serialize;
use sqlx::QueryBuilder;
use utoipa::ToSchema;

use crate::{
    clock,
    store::{Result, TenantStore, on_db, parse, sql},
};

#[derive(Serialize, ToSchema)]
pub struct OpenAction {
    #[serde(flatten)]
    pub action: Action,
    pub task_id: String,
    pub agent: String,
    user: Option<String>,
    thread_id: Option<String>,
    created_at: Time,
    age_seconds: u64,
}

#[derive(Default)]
pub struct ActionFilter<'a> {
    pub kind: Option<ActionType>,
    pub agent: Option<&'a str>,
    pub user: Option<&'a str>,
    /// Those of this task and its descendants.
    pub within_task: Option<&'a str>,
    /// The id that the previous page ended with.
    pub after: Option<&'a str>,
}

type ActionRow = (String, String, String, Option<String>, Option<String>, i64);

impl TenantStore<'_> {
    /// Those of these that the task or one of its descendants waits on.
    pub async fn actions_named(self, task_id: &str, ids: &[&String]) -> Result<Vec<Action>> {
        let bodies: Vec<String> = on_db!(&self.store.read, |pool| {
            let select = sql!("SELECT body FROM actions WHERE task_id = $1 AND tenant = $2 AND id IN (SELECT value ->> 0 FROM " rows("$3") ")");
            let ids = json::text(&Vec::from_iter(ids.iter().map(|id| [id])));
            sqlx::query_scalar(select).bind(task_id).bind(self.tenant).bind(ids).fetch_all(pool).await
        })?;
        bodies.iter().map(|body| parse(body)).collect()
    }

    /// Those of the oldest task first, each under the task that asks.
    pub async fn open_actions(self, filter: &ActionFilter<'_>, limit: usize) -> Result<Vec<OpenAction>> {
        let kind = filter.kind.as_ref().map(json::name);
        // SQLite reads a cross join in the order given, and a user has fewer tasks than a tenant may have actions.
        let tables =
            if filter.user.is_some() { "tasks t CROSS JOIN actions a" } else { "actions a CROSS JOIN tasks t" };
        let conditions = [
            ("t.tenant =", Some(self.tenant)),
            ("a.tenant =", Some(self.tenant)),
            ("a.id >", filter.after),
            ("a.type =", kind.as_deref()),
            ("t.agent =", filter.agent),
            ("t.end_user =", filter.user),
        ];
        let rows: Vec<ActionRow> = on_db!(&self.store.read, |pool| {
            let mut query = QueryBuilder::<Engine>::new(sql!(
                "SELECT a.body, t.id, t.agent, t.end_user, (
                     WITH RECURSIVE lineage (parent, thread) AS (
                         SELECT t.parent_id, t.thread_id UNION ALL SELECT parent_id, thread_id FROM lineage JOIN tasks ON id = parent)
                     SELECT max(thread) FROM lineage
                 ), coalesce((SELECT at FROM events WHERE task_id = t.id AND seq = a.seq), t.updated_at) FROM "
            ));
            query.push(tables).push(sql!(" WHERE t.id = a.task_id AND child_id IS NULL AND expires_at > " now));
            for (condition, value) in conditions.iter().filter_map(|(condition, value)| Some((condition, (*value)?))) {
                query.push(format!(" AND {condition} ")).push_bind(value);
            }
            if let Some(task_id) = filter.within_task {
                query.push(" AND a.id IN (SELECT id FROM actions WHERE task_id = ").push_bind(task_id).push(")");
            }
            query.push(" ORDER BY a.id LIMIT ").push_bind(limit as i64).build_query_as().fetch_all(pool).await
        })?;
        let open_action = |(body, task_id, agent, user, thread_id, at): ActionRow| {
            let (created_at, age_seconds) = (Time(at), clock::now().since(Time(at)).as_secs());
            Ok(OpenAction { action: parse(&body)?, task_id, agent, user, thread_id, created_at, age_seconds })
        };
        rows.into_iter().map(open_action).collect()
    }
}
