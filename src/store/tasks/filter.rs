//! Which tasks a caller means, as SQL that keeps to the indexes.

use dalsegno_core::{TaskStatus, Time, json};

use crate::store::QueueKey;

#[derive(Clone, Default)]
pub struct TaskFilter {
    pub id: Option<String>,
    pub agent: Option<String>,
    pub thread_id: Option<String>,
    pub parent_id: Option<String>,
    pub user: Option<String>,
    /// Tasks that another task started are left out, unless they are asked for by this, their id or their parent.
    pub with_children: bool,
    /// Any of these; all if empty.
    pub statuses: Vec<TaskStatus>,
    pub created_after: Option<Time>,
    pub created_before: Option<Time>,
    pub metadata: Vec<(String, String)>,
    /// The id that the previous page ended with.
    pub after: Option<String>,
}

/// A task that has given up its worker only for its children or a timer needs nothing from anyone, and so is running.
macro_rules! shown_status {
    () => {
        "CASE WHEN t.status = 'waiting' AND NOT EXISTS (SELECT 1 FROM actions WHERE task_id = t.id)
              THEN 'running' ELSE t.status END"
    };
}
pub(in crate::store) use shown_status;

/// Runs `$select` over the tasks that match a filter, newest first.
macro_rules! select_filtered {
    ($db:expr, $select:expr, $tenant:expr, $filter:expr, $limit:expr, $collect:expr) => {
        on_db!($db, |pool| {
            let mut query = QueryBuilder::<Engine>::new($select);
            query.push(" WHERE t.tenant = ").push_bind($tenant);
            for (condition, value) in $filter.conditions($tenant) {
                query.push(condition).push_bind(value);
            }
            query.push($filter.status_condition());
            if $filter.id.is_none() && $filter.parent_id.is_none() && !$filter.with_children {
                query.push(" AND t.parent_id IS NULL");
            }
            for (name, value) in &$filter.metadata {
                query.push(" AND t.id IN (SELECT task_id FROM labels WHERE tenant = ").push_bind($tenant);
                query.push(" AND name = ").push_bind(name).push(" AND value = ").push_bind(value).push(")");
            }
            query.push($filter.order()).push(" LIMIT ").push_bind($limit as i64);
            $collect(query.build_query_as().fetch(pool)).await
        })
    };
}
pub(in crate::store) use select_filtered;

impl TaskFilter {
    pub(in crate::store) fn conditions(&self, tenant: &str) -> impl Iterator<Item = (&'static str, String)> + use<> {
        let queue =
            self.agent.as_deref().map(|agent| QueueKey { tenant: tenant.into(), agent: agent.into() }.to_string());
        let conditions = [
            (" AND t.id = ", self.id.clone()),
            (" AND t.lane = ", queue),
            (" AND t.thread_id = ", self.thread_id.clone()),
            (" AND t.parent_id = ", self.parent_id.clone()),
            (" AND t.end_user = ", self.user.clone()),
            (" AND t.id < ", self.after.clone()),
            (" AND t.id >= ", self.created_after.map(first_id_at)),
            (" AND t.id < ", self.created_before.map(first_id_at)),
        ];
        conditions.into_iter().filter_map(|(condition, value)| Some((condition, value?)))
    }

    /// Each is the order of the index that fits the filter.
    pub(in crate::store) fn order(&self) -> &'static str {
        if self.thread_id.is_some() { " ORDER BY t.turn DESC" } else { " ORDER BY t.id DESC" }
    }

    /// Spelt out rather than bound, or the planner would not know that the partial index applies.
    pub(in crate::store) fn status_condition(&self) -> String {
        let has = |status| self.statuses.contains(&status);
        let list =
            |statuses: &[TaskStatus]| statuses.iter().map(|it| format!("'{}'", json::name(it))).collect::<Vec<_>>();
        let (shown, mut stored) = (list(&self.statuses), list(&self.statuses));
        stored.extend(has(TaskStatus::Running).then(|| "'waiting'".into()));
        let conditions = [
            (!shown.is_empty(), format!(" AND t.status IN ({})", stored.join(", "))),
            (!shown.is_empty() && !has(TaskStatus::Completed), " AND t.status <> 'completed'".into()),
            (
                has(TaskStatus::Running) != has(TaskStatus::Waiting),
                format!(" AND {} IN ({})", shown_status!(), shown.join(", ")),
            ),
        ];
        conditions.into_iter().filter_map(|(applies, condition)| applies.then_some(condition)).collect()
    }
}

/// A task's id is a UUIDv7, which begins with its creation time, so a time range is a range of ids.
pub(in crate::store) fn first_id_at(time: Time) -> String {
    let millis = time.0.clamp(0, (1 << 48) - 1);
    format!("{:08x}-{:04x}", millis >> 16, millis & 0xffff)
}
