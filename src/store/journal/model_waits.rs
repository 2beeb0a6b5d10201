//! The tasks that wait for a model that is down.

use std::{collections::BTreeSet, sync::Arc};

use crate::store::{Result, Store, on_db, sql};

/// What some of a tenant's tasks wait for. Any one of the models will do.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ModelWait {
    pub tenant: Arc<str>,
    pub models: BTreeSet<String>,
}

impl ModelWait {
    /// The `awaits` column. No name holds a slash or a comma.
    pub(super) fn column(&self) -> String {
        format!("{}/{}", self.tenant, Vec::from_iter(self.models.iter().cloned()).join(","))
    }

    fn parse(column: &str) -> Option<Self> {
        let (tenant, models) = column.split_once('/')?;
        Some(Self { tenant: tenant.into(), models: models.split(',').map(String::from).collect() })
    }
}

impl Store {
    /// It hops from one to the next along the index, as [`Self::queues`] does.
    pub async fn model_waits(&self) -> Result<Vec<ModelWait>> {
        let columns: Vec<String> = on_db!(&self.read, |pool| {
            let select = sqlx::query_scalar(
                "WITH RECURSIVE waits (name) AS (
                     SELECT min(awaits) FROM tasks WHERE awaits IS NOT NULL
                     UNION ALL
                     SELECT (SELECT min(awaits) FROM tasks WHERE awaits > name) FROM waits WHERE name IS NOT NULL)
                 SELECT name FROM waits WHERE name IS NOT NULL",
            );
            select.fetch_all(pool).await
        })?;
        Ok(columns.iter().filter_map(|column| ModelWait::parse(column)).collect())
    }

    /// Queues up to `count` of them, beginning with those that would give up first.
    pub async fn wake_from(&self, wait: &ModelWait, count: usize) -> Result<()> {
        Ok(on_db!(&self.write, |pool| {
            let update = sqlx::query(sql!(
                "UPDATE tasks SET awaits = NULL, status = 'queued', due_at = " now "
                 WHERE id IN (SELECT id FROM tasks WHERE awaits = $1 ORDER BY due_at LIMIT $2 " skip_locked ")"
            ));
            update.bind(wait.column()).bind(count as i64).execute(pool).await.map(drop)
        })?)
    }
}
