//! Signals to a task from anyone but its owner.
//!
//! Sending raises the task's `mail` count under its row lock. An append can insist on the count that
//! its writer knows, so a task never suspends, ends or starts a write over an unread signal.

use dalsegno_core::{Signal, TaskStatus, json};
use futures_util::TryStreamExt;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::queue::id_rows;
use crate::{
    cost,
    store::{Lease, Result, Store, TenantStore, on_db, parse, sql, tasks::openings::EXCERPT_CHARS},
};

const MAX_PENDING: i64 = 100;

/// What a person has sent to a task, and it has not yet taken up.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum PendingSignal {
    Cancel,
    Message {
        /// Its first 500 characters.
        text: String,
    },
}

/// A task that has been sent a signal.
pub struct SignalledTask {
    pub task_id: String,
    /// Whether a worker has it. If not, it is now queued.
    pub is_running: bool,
}

impl TenantStore<'_> {
    /// Sends to those of the tasks that have not ended.
    pub async fn send_signal(self, task_ids: &[String], signal: &Signal) -> Result<Vec<SignalledTask>> {
        self.send_signals(&[(task_ids, signal)]).await
    }

    /// Sends nothing at all unless each decision is the first for an action that is still open.
    pub async fn send_signals(self, signals: &[(&[String], &Signal)]) -> Result<Vec<SignalledTask>> {
        let (mut signalled, running) = (Vec::new(), json::name(&TaskStatus::Running));
        on_db!(&self.store.write, |pool| {
            let mut transaction = pool.begin_with(BEGIN).await?;
            for &(task_ids, signal) in signals {
                let action_id = if let Signal::Decision(it) = signal { Some(&it.action_id) } else { None };
                // Only a cancel may have a task taken up before its turn.
                let is_cancel = *signal == Signal::Cancel;
                let open: Vec<(String, i64, String)> = sqlx::query_as(sql!(
                    "UPDATE tasks SET mail = mail + 1,
                            due_at = CASE WHEN status <> 'running' AND coalesce(due_at > " now ", $3 OR status = 'waiting')
                                          THEN " now " ELSE due_at END,
                            status = CASE status WHEN 'waiting' THEN 'queued' ELSE status END
                     WHERE id IN (SELECT value ->> 0 FROM " rows("$1") ") AND tenant || '' = $2
                       AND status IN ('queued', 'running', 'waiting')
                     RETURNING id, mail, status"
                ))
                .bind(id_rows(task_ids))
                .bind(self.tenant)
                .bind(is_cancel)
                .fetch_all(&mut *transaction)
                .await?;
                let rows = json::text(&open);
                let closed = sqlx::query(sql!(
                    "DELETE FROM actions WHERE task_id IN (SELECT value ->> 0 FROM " rows("$1") ")
                     AND ($3 OR id = $2 AND expires_at > " now ")"
                ))
                .bind(&rows)
                .bind(action_id)
                .bind(is_cancel)
                .execute(&mut *transaction)
                .await?;
                if action_id.is_some() && closed.rows_affected() == 0 {
                    transaction.rollback().await?;
                    return Ok(Vec::new());
                }
                if let Some(action_id) = action_id {
                    // Its ancestors stop showing it at once, and journal that when they hear of it.
                    let copies = sqlx::query("DELETE FROM actions WHERE tenant = $1 AND id = $2");
                    copies.bind(self.tenant).bind(action_id).execute(&mut *transaction).await?;
                }
                sqlx::query(sql!(
                    "INSERT INTO inbox (task_id, number, tenant, body)
                     SELECT value ->> 0, CAST(value ->> 1 AS BIGINT), $2, $3 FROM " rows("$1")
                ))
                .bind(&rows)
                .bind(self.tenant)
                .bind(json::text(signal))
                .execute(&mut *transaction)
                .await?;
                signalled.extend(
                    open.into_iter()
                        .map(|(task_id, _, status)| SignalledTask { task_id, is_running: status == running }),
                );
            }
            transaction.commit().await?;
            Ok(signalled)
        })
    }

    pub async fn has_unread_message(self, task_id: &str) -> Result<bool> {
        const SELECT: &str =
            r#"SELECT 1 FROM inbox WHERE task_id = $1 AND tenant = $2 AND body LIKE '{"type":"message"%'"#;
        Ok(on_db!(&self.store.read, |pool| {
            sqlx::query(SELECT).bind(task_id).bind(self.tenant).fetch_optional(pool).await?.is_some()
        }))
    }

    /// The latest 100, in the order in which they were sent.
    pub async fn pending_signals(self, task_id: &str) -> Result<Vec<PendingSignal>> {
        const SELECT: &str = r#"SELECT body FROM inbox WHERE task_id = $1 AND tenant = $2
            AND (body LIKE '{"type":"message"%' OR body LIKE '{"type":"cancel"%') ORDER BY number DESC LIMIT $3"#;
        let mut pending = Vec::new();
        on_db!(&self.store.read, |pool| {
            let select = sqlx::query_scalar::<_, String>(SELECT).bind(task_id).bind(self.tenant).bind(MAX_PENDING);
            let mut bodies = select.fetch(pool);
            while let Some(body) = bodies.try_next().await? {
                pending.push(match cost::process(body.len(), || parse(&body))? {
                    Signal::Message(it) => {
                        PendingSignal::Message { text: json::excerpt(&it.input.text(), EXCERPT_CHARS) }
                    }
                    _ => PendingSignal::Cancel,
                });
            }
        });
        pending.reverse();
        Ok(pending)
    }

    /// Those that have not ended, of tasks that have not either.
    pub async fn unfinished_descendants(self, task_ids: &[String]) -> Result<Vec<String>> {
        Ok(on_db!(&self.store.read, |pool| {
            sqlx::query_scalar(sql!(
                "WITH RECURSIVE family (member, depth) AS (
                     SELECT id, 0 FROM tasks WHERE id IN (SELECT value ->> 0 FROM " rows("$1") ") AND tenant || '' = $2
                       AND status || '' IN ('queued', 'running', 'waiting')
                     UNION ALL SELECT id, depth + 1 FROM family JOIN tasks ON parent_id = member
                     WHERE status || '' IN ('queued', 'running', 'waiting'))
                 SELECT member FROM family WHERE depth > 0"
            ))
            .bind(id_rows(task_ids))
            .bind(self.tenant)
            .fetch_all(pool)
            .await
        })?)
    }
}

impl Store {
    /// The task's count of signals, and the signals after number `after` that are not journalled yet.
    pub async fn signals(&self, lease: &Lease, after: i64) -> Result<(i64, Vec<Signal>)> {
        let rows: Vec<(i64, Option<String>)> = on_db!(&self.read, |pool| {
            sqlx::query_as(
                "SELECT mail, body FROM tasks LEFT JOIN inbox ON task_id = id AND number > $2 WHERE id = $1 ORDER BY number",
            )
            .bind(&*lease.task_id)
            .bind(after)
            .fetch_all(pool)
            .await
        })?;
        let signals = rows.iter().filter_map(|(_, body)| body.as_deref()).map(parse).collect::<Result<_>>()?;
        Ok((rows.first().map_or(after, |(inbox_seq, _)| *inbox_seq), signals))
    }
}
