//! Schedules, each with the time of its next tick.

use std::time::Duration;

use dalsegno_core::{Failure, Time, json};
use serde::Serialize;
use utoipa::ToSchema;

use super::{Result, Store, TenantStore, on_db, parse, sql};
use crate::config::{ScheduleConfig, Source};

/// Another release wrote such a row, and a node of that release may yet be able to read it.
const AFTER_UNREADABLE: Duration = Duration::from_secs(60);

#[derive(Serialize, ToSchema)]
pub struct Schedule {
    #[serde(skip)]
    pub tenant: String,
    pub id: String,
    pub source: Source,
    #[serde(flatten)]
    pub definition: ScheduleConfig,
    /// `null` if it is paused, has had its last tick, or its key has been revoked.
    pub next_run_at: Option<Time>,
    /// Its latest tick.
    pub last_run_at: Option<Time>,
    /// The latest task that it made.
    pub last_task_id: Option<String>,
    /// Why its latest tick made no task.
    pub last_error: Option<Failure>,
    pub created_at: Time,
    /// The key that last wrote it, unless it comes from the config.
    #[serde(skip)]
    pub key_id: Option<String>,
}

#[derive(sqlx::FromRow)]
struct Row {
    tenant: String,
    id: String,
    source: String,
    definition: String,
    next_run_at: Option<i64>,
    last_run_at: Option<i64>,
    last_task_id: Option<String>,
    last_error: Option<String>,
    created_at: i64,
    key_id: Option<String>,
}

macro_rules! select_schedules {
    () => {
        "SELECT tenant, id, source, definition, next_run_at, last_run_at, last_task_id, last_error, created_at, key_id
         FROM schedules"
    };
}

fn schedule(row: Row) -> Result<Schedule> {
    Ok(Schedule {
        tenant: row.tenant,
        id: row.id,
        source: parse(&json::text(&row.source))?,
        definition: parse(&row.definition)?,
        next_run_at: row.next_run_at.map(Time),
        last_run_at: row.last_run_at.map(Time),
        last_task_id: row.last_task_id,
        last_error: row.last_error.as_deref().map(parse).transpose()?,
        created_at: Time(row.created_at),
        key_id: row.key_id,
    })
}

/// A schedule as it is to be stored.
pub struct NewSchedule<'a> {
    pub tenant: &'a str,
    pub id: &'a str,
    pub definition: &'a ScheduleConfig,
    pub next_run_at: Option<Time>,
    pub key_id: Option<&'a str>,
}

impl TenantStore<'_> {
    pub async fn schedule(self, id: &str) -> Result<Option<Schedule>> {
        let row = on_db!(&self.store.read, |pool| {
            let select = sqlx::query_as(sql!("" select_schedules " WHERE tenant = $1 AND id = $2"));
            select.bind(self.tenant).bind(id).fetch_optional(pool).await
        })?;
        row.map(schedule).transpose()
    }

    pub async fn schedules(self, after: &str, limit: usize) -> Result<Vec<Schedule>> {
        let rows = on_db!(&self.store.read, |pool| {
            let select =
                sqlx::query_as(sql!("" select_schedules " WHERE tenant = $1 AND id > $2 ORDER BY id LIMIT $3"));
            select.bind(self.tenant).bind(after).bind(limit as i64).fetch_all(pool).await
        })?;
        rows.into_iter().map(schedule).collect()
    }

    pub async fn delete_schedule(self, id: &str) -> Result<()> {
        on_db!(&self.store.write, |pool| {
            let delete = sqlx::query("DELETE FROM schedules WHERE tenant = $1 AND id = $2");
            delete.bind(self.tenant).bind(id).execute(pool).await.map(drop)
        })?;
        Ok(())
    }
}

impl Store {
    /// `false` if the id is taken, or the tenant has `most` schedules already.
    pub async fn add_schedule(&self, new: &NewSchedule<'_>, most: usize) -> Result<bool> {
        on_db!(&self.write, |pool| {
            let insert = sqlx::query(sql!(
                "INSERT INTO schedules (tenant, id, definition, next_run_at, source, created_at, key_id)
                 SELECT $1, $2, $3, $4, 'api', " now ", $6
                 WHERE (SELECT count(*) FROM schedules WHERE tenant = $1) < $5 ON CONFLICT DO NOTHING"
            ));
            let insert = insert.bind(new.tenant).bind(new.id).bind(json::text(new.definition));
            let insert = insert.bind(new.next_run_at.map(|at| at.0)).bind(most as i64).bind(new.key_id);
            Ok(insert.execute(pool).await?.rows_affected() == 1)
        })
    }

    /// One that is as it was keeps its next tick, even if that has passed.
    pub async fn put_schedule(&self, new: &NewSchedule<'_>, source: Source) -> Result<()> {
        on_db!(&self.write, |pool| {
            let upsert = sqlx::query(sql!(
                "INSERT INTO schedules (tenant, id, definition, next_run_at, source, created_at, key_id)
                 VALUES ($1, $2, $3, $4, $5, " now ", $6)
                 ON CONFLICT (tenant, id) DO UPDATE SET definition = $3, source = $5, key_id = $6,
                     next_run_at = CASE WHEN schedules.definition = $3 THEN coalesce(schedules.next_run_at, $4) ELSE $4 END"
            ));
            let upsert = upsert.bind(new.tenant).bind(new.id).bind(json::text(new.definition));
            let upsert = upsert.bind(new.next_run_at.map(|at| at.0)).bind(json::name(&source)).bind(new.key_id);
            upsert.execute(pool).await.map(drop)
        })?;
        Ok(())
    }

    /// The tenant and id of each schedule that came from a config file.
    pub async fn configured_schedules(&self) -> Result<Vec<(String, String)>> {
        Ok(on_db!(&self.read, |pool| {
            sqlx::query_as("SELECT tenant, id FROM schedules WHERE source = 'config'").fetch_all(pool).await
        })?)
    }

    /// Those that are due at `now`, or else the first that will be. Each tenant's soonest comes before any's second.
    pub async fn next_schedules(&self, now: Time, limit: usize) -> Result<Vec<Schedule>> {
        let rows: Vec<Row> = on_db!(&self.read, |pool| {
            let select = sqlx::query_as(sql!(
                "" select_schedules " WHERE next_run_at <= (
                     SELECT CASE WHEN min(next_run_at) > $1 THEN min(next_run_at) ELSE $1 END
                     FROM schedules WHERE next_run_at IS NOT NULL)
                 ORDER BY row_number() OVER (PARTITION BY tenant ORDER BY next_run_at), next_run_at LIMIT $2"
            ));
            select.bind(now.0).bind(limit as i64).fetch_all(pool).await
        })?;
        let mut schedules = Vec::new();
        for row in rows {
            let (tenant, id) = (row.tenant.clone(), row.id.clone());
            match schedule(row) {
                Ok(schedule) => schedules.push(schedule),
                Err(error) => {
                    tracing::error!(tenant, schedule = id, %error, "a schedule is passed over");
                    self.postpone_schedule(&tenant, &id, now + AFTER_UNREADABLE).await?;
                }
            }
        }
        Ok(schedules)
    }

    async fn postpone_schedule(&self, tenant: &str, id: &str, until: Time) -> Result<()> {
        on_db!(&self.write, |pool| {
            let update =
                sqlx::query("UPDATE schedules SET next_run_at = $3 WHERE tenant = $1 AND id = $2 AND next_run_at < $3");
            update.bind(tenant).bind(id).bind(until.0).execute(pool).await.map(drop)
        })?;
        Ok(())
    }

    /// Moves a schedule past a tick. Of several nodes the first wins, unless a later one has the tick's task.
    pub async fn note_tick(
        &self,
        seen: &Schedule,
        tick: Time,
        outcome: Result<&str, &Failure>,
        next_run_at: Option<Time>,
    ) -> Result<()> {
        on_db!(&self.write, |pool| {
            sqlx::query(
                "UPDATE schedules SET next_run_at = CASE WHEN next_run_at = $3 THEN $4 ELSE next_run_at END,
                        last_run_at = $5, last_task_id = coalesce($6, last_task_id), last_error = $7
                 WHERE tenant = $1 AND id = $2
                   AND (next_run_at = $3 OR $6 IS NOT NULL AND coalesce(last_run_at, 0) <= $5)",
            )
            .bind(&seen.tenant)
            .bind(&seen.id)
            .bind(seen.next_run_at.map(|at| at.0))
            .bind(next_run_at.map(|at| at.0))
            .bind(tick.0)
            .bind(outcome.ok())
            .bind(outcome.err().map(json::text))
            .execute(pool)
            .await
            .map(drop)
        })?;
        Ok(())
    }
}
