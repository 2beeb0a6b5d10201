//! Which tasks a caller means, as SQL that keeps to the indexes.

use dalsegno_core::{TaskStatus, Time, json};

use crate::store::{QueueKey, Result, TenantStore, on_db};

const COMMON_LABEL_TASKS: i64 = 10_000;

#[derive(Clone, Default)]
pub struct TaskFilter {
    pub id: Option<String>,
    pub agent: Option<String>,
    pub thread_id: Option<String>,
    pub parent_id: Option<String>,
    pub user: Option<String>,
    pub agent_version: Option<String>,
    /// Terms with spaces between, all of which its text must have.
    pub terms: Option<String>,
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

/// Runs `$select`, which ends in `FROM`, over the tasks `t` that match a filter, newest first.
macro_rules! select_filtered {
    ($store:expr, $select:expr, $joins:expr, $filter:expr, $limit:expr, $collect:expr) => {{
        let (tenant, leading) = ($store.tenant, $store.leading_label($filter).await?);
        on_db!(&$store.store.read, |pool| {
            let mut query = QueryBuilder::<Engine>::new($select);
            query.push(if leading.is_some() { "labels l CROSS JOIN tasks t" } else { "tasks t" }).push($joins);
            query.push(" WHERE t.tenant = ").push_bind(tenant);
            if let Some((name, value)) = leading {
                query.push(" AND t.id = l.task_id AND l.tenant = ").push_bind(tenant);
                query.push(" AND l.name = ").push_bind(name).push(" AND l.value = ").push_bind(value);
            }
            let id = if leading.is_some() { "l.task_id" } else { "t.id" };
            for (condition, value) in $filter.conditions(tenant, id) {
                query.push(condition).push_bind(value);
            }
            query.push($filter.status_condition());
            if let Some(terms) = &$filter.terms {
                query
                    .push(" AND t.id IN (")
                    .push(TASKS_WITH_TERMS[0])
                    .push_bind(terms)
                    .push(TASKS_WITH_TERMS[1])
                    .push(")");
            }
            if $filter.id.is_none() && $filter.parent_id.is_none() && !$filter.with_children {
                query.push(" AND t.parent_id IS NULL");
            }
            for (name, value) in $filter.metadata.iter().filter(|label| Some(*label) != leading) {
                query.push(" AND (SELECT value FROM labels WHERE task_id = t.id AND name = ").push_bind(name);
                query.push(") = ").push_bind(value);
            }
            // Each is the order of the index that fits the filter.
            query.push(format!(" ORDER BY {} DESC LIMIT ", if $filter.thread_id.is_some() { "t.turn" } else { id }));
            $collect(query.push_bind($limit as i64).build_query_as().fetch(pool)).await
        })
    }};
}
pub(in crate::store) use select_filtered;

impl TenantStore<'_> {
    /// The label whose index a page is to be read along: the rarest, unless another filter is likely to be narrower.
    pub(super) async fn leading_label(self, filter: &TaskFilter) -> Result<Option<&(String, String)>> {
        let is_narrow = filter.id.is_some() || filter.thread_id.is_some() || filter.parent_id.is_some();
        let has_other_index =
            filter.user.is_some() || !filter.statuses.is_empty() && !filter.statuses.contains(&TaskStatus::Completed);
        if is_narrow || filter.metadata.len() <= usize::from(!has_other_index) {
            return Ok(filter.metadata.first().filter(|_| !is_narrow));
        }
        let mut counted = Vec::new();
        for label @ (name, value) in &filter.metadata {
            let count: i64 = on_db!(&self.store.read, |pool| {
                let count = sqlx::query_scalar(
                    "SELECT count(*) FROM (SELECT 1 FROM labels WHERE tenant = $1 AND name = $2 AND value = $3 LIMIT $4) AS few",
                );
                count.bind(self.tenant).bind(name).bind(value).bind(COMMON_LABEL_TASKS).fetch_one(pool).await
            })?;
            counted.push((count, label));
        }
        let rarest = counted.into_iter().min().filter(|(count, _)| *count < COMMON_LABEL_TASKS || !has_other_index);
        Ok(rarest.map(|(_, label)| label))
    }
}

impl TaskFilter {
    /// `id` is the column by which the page is ordered.
    pub(in crate::store) fn conditions(&self, tenant: &str, id: &str) -> impl Iterator<Item = (String, String)> {
        let queue =
            self.agent.as_deref().map(|agent| QueueKey { tenant: tenant.into(), agent: agent.into() }.to_string());
        let conditions = [
            ("t.id", "=", self.id.clone()),
            ("t.lane", "=", queue),
            ("t.thread_id", "=", self.thread_id.clone()),
            ("t.parent_id", "=", self.parent_id.clone()),
            ("t.end_user", "=", self.user.clone()),
            ("t.agent_version", "=", self.agent_version.clone()),
            (id, "<", self.after.clone()),
            (id, ">=", self.created_after.map(first_id_at)),
            (id, "<", self.created_before.map(first_id_at)),
        ];
        conditions
            .into_iter()
            .filter_map(|(column, relation, value)| Some((format!(" AND {column} {relation} "), value?)))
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
