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
    /// The task with which it all began. It is `task_id`, unless a child asks.
    root_task_id: String,
    /// The first 500 characters of that task's input.
    asked: String,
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

type ActionRow = (String, String, String, Option<String>, Option<String>, String, i64);

/// The id of the first of the ancestors of the task `t`, or its own.
macro_rules! root_id {
    () => {
        "(WITH RECURSIVE lineage (member, parent) AS (
              SELECT t.id, t.parent_id UNION ALL SELECT id, parent_id FROM lineage JOIN tasks ON id = parent)
          SELECT coalesce(max(member), t.id) FROM lineage WHERE parent IS NULL)"
    };
}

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
                "SELECT a.body, t.id, t.agent, t.end_user, (SELECT thread_id FROM tasks WHERE id = " root_id "), " root_id ",
                        coalesce((SELECT at FROM events WHERE task_id = t.id AND seq = a.seq), t.updated_at) FROM "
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
        let openings = self.openings(rows.iter().map(|(.., root_task_id, _)| root_task_id)).await?;
        let open_action = |(body, task_id, agent, user, thread_id, root_task_id, at): ActionRow| {
            let (created_at, age_seconds) = (Time(at), clock::now().since(Time(at)).as_secs());
            let asked = openings.get(&root_task_id).map(|opening| opening.excerpt.clone()).unwrap_or_default();
            let action = parse(&body)?;
            Ok(OpenAction { action, task_id, agent, user, thread_id, created_at, age_seconds, root_task_id, asked })
        };
        rows.into_iter().map(open_action).collect()
    }
}
