//! The words, tools and diagnoses by which tasks can be found. They are added afterwards, so running a task costs no more.

use dalsegno_core::{Time, json};
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    filter::first_id_at,
    labels::{DIAGNOSIS_LABEL, INDEXED_LABEL, TOOL_LABEL},
};
use crate::{
    clock,
    store::{Result, TenantStore, journal::effects::Rows, on_db, on_pool, sql},
};

/// A task is stored a moment after its id is made, and perhaps by a node whose clock is behind.
const SETTLING_MS: i64 = 120_000;

#[derive(Default)]
pub struct IndexEntry {
    pub task_id: String,
    /// That of the last event which it has seen.
    pub seq: i64,
    pub terms: String,
    pub tools: Vec<String>,
    pub diagnoses: Vec<String>,
}

#[derive(Serialize, ToSchema, sqlx::FromRow)]
pub struct DiagnosisCount {
    agent: String,
    code: String,
    tasks: i64,
    latest_task_id: String,
}

impl TenantStore<'_> {
    /// Tasks that have ended since they were indexed, and then those that never were, oldest first.
    pub async fn unindexed_tasks(self, limit: usize) -> Result<Vec<String>> {
        let (mut stale, new): (Vec<String>, Vec<String>) = on_db!(&self.store.read, |pool| {
            let stale = sqlx::query_scalar(
                "SELECT task_id FROM labels CROSS JOIN tasks WHERE labels.tenant = $1 AND name = $2 AND value = 'open'
                 AND id = task_id AND status || '' IN ('completed', 'failed', 'cancelled') LIMIT $3",
            );
            let new = sqlx::query_scalar(
                "SELECT id FROM tasks t WHERE tenant = $1 AND id >= coalesce((SELECT through FROM index_cursors WHERE tenant = $1), '')
                 AND NOT EXISTS (SELECT 1 FROM labels WHERE task_id = t.id AND name = $2) ORDER BY id LIMIT $3",
            );
            let [stale, new] =
                [stale, new].map(|select| select.bind(self.tenant).bind(INDEXED_LABEL).bind(limit as i64));
            (stale.fetch_all(pool).await?, new.fetch_all(pool).await?)
        });
        if let Some(first) = new.first() {
            self.move_cursor(first.clone().min(first_id_at(Time(clock::now().0 - SETTLING_MS)))).await?;
        }
        stale.extend(new);
        Ok(stale)
    }

    async fn move_cursor(self, through: String) -> Result<()> {
        Ok(on_db!(&self.store.write, |pool| {
            let put = "INSERT INTO index_cursors (tenant, through) VALUES ($1, $2) ON CONFLICT (tenant) DO UPDATE SET through = excluded.through";
            sqlx::query(put).bind(self.tenant).bind(through).execute(pool).await.map(drop)
        })?)
    }

    /// A task that has been erased meanwhile is left out, and one that has gone on stays open.
    pub async fn index_tasks(self, entries: &[IndexEntry]) -> Result<()> {
        let number = |id: &str| u64::from_str_radix(&json::fingerprint(id), 16).unwrap_or_default() >> 1;
        let mut texts: Vec<_> =
            entries.iter().map(|it| (&it.task_id, number(&it.task_id), &it.terms, it.seq)).collect();
        // SQLite's full-text index starts a new segment whenever a number is lower than the last.
        texts.sort_by_key(|(_, number, ..)| *number);
        let labels = entries.iter().flat_map(|IndexEntry { task_id, tools, diagnoses, .. }| {
            let names = tools.iter().map(|tool| TOOL_LABEL.to_owned() + tool);
            names.chain(diagnoses.iter().map(|code| DIAGNOSIS_LABEL.to_owned() + code)).map(move |name| (task_id, name))
        });
        let (texts, labels) = (Rows::of(texts), Rows::of(labels));
        on_db!(&self.store.write, |pool| {
            let mut transaction = pool.begin_with(BEGIN).await?;
            let lock = LOCK_TASKS.map(|lock| (lock, texts.clone()));
            let statements = lock.into_iter().chain([
                (sql!("DELETE FROM task_texts WHERE task_id IN (SELECT value ->> 0 FROM " rows("$1") ")"), texts.clone()),
                (
                    sql!("DELETE FROM labels WHERE task_id IN (SELECT value ->> 0 FROM " rows("$1") ")
                          AND (name LIKE 'diagnosis\t%' OR name = 'indexed\t')"),
                    texts.clone(),
                ),
                (
                    sql!("INSERT INTO task_texts (task_id, number, terms) SELECT id, CAST(value ->> 1 AS BIGINT), value ->> 2
                          FROM (SELECT value FROM " rows("$1") ") AS texts CROSS JOIN tasks WHERE id = value ->> 0 ON CONFLICT DO NOTHING"),
                    texts.clone(),
                ),
                (
                    sql!("INSERT INTO labels (task_id, tenant, name, value) SELECT id, tenant, 'indexed\t', CASE
                              WHEN seq = CAST(value ->> 3 AS BIGINT) AND status IN ('completed', 'failed', 'cancelled') THEN 'ended' ELSE 'open' END
                          FROM (SELECT value FROM " rows("$1") ") AS texts CROSS JOIN tasks WHERE id = value ->> 0"),
                    texts,
                ),
                (
                    sql!("INSERT INTO labels (task_id, tenant, name, value) SELECT id, tenant, value ->> 1, ''
                          FROM (SELECT value FROM " rows("$1") ") AS names CROSS JOIN tasks WHERE id = value ->> 0 ON CONFLICT DO NOTHING"),
                    labels,
                ),
            ]);
            for (statement, values) in Vec::from_iter(statements).into_iter().flat_map(|one| Rows::filled([one])) {
                sqlx::query(statement).bind(values).execute(&mut *transaction).await?;
            }
            Ok(transaction.commit().await?)
        })
    }

    /// The commonest first.
    pub async fn count_diagnoses(self, agent: Option<&str>, since: Time) -> Result<Vec<DiagnosisCount>> {
        const SELECT: &str = "
            SELECT agent, substr(name, length($2) + 1) AS code, count(*) AS tasks, max(id) AS latest_task_id
            FROM tasks t CROSS JOIN labels WHERE t.tenant = $1 AND id >= $3 AND agent = coalesce($4, agent)
            AND task_id = id AND name LIKE $2 || '%' GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2";
        let counts = self.store.report(async |pool| {
            on_pool!(pool, |pool| {
                let select = sqlx::query_as(SELECT).bind(self.tenant).bind(DIAGNOSIS_LABEL);
                select.bind(first_id_at(since)).bind(agent).fetch_all(pool).await
            })
        });
        counts.await
    }
}
