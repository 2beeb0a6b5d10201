//! Agents made through the API, and the versions of any agent that tasks have pinned.

use std::collections::BTreeMap;

use dalsegno_core::{AgentSpec, Time, json};

use super::{Result, StoreError, TenantStore, on_db, parse, sql};
use crate::config::AgentConfig;

impl TenantStore<'_> {
    pub async fn agent(self, name: &str) -> Result<Option<AgentConfig>> {
        let definition: Option<String> = on_db!(&self.store.read, |pool| {
            sqlx::query_scalar("SELECT definition FROM agents WHERE tenant = $1 AND name = $2")
                .bind(self.tenant)
                .bind(name)
                .fetch_optional(pool)
                .await
        })?;
        definition.as_deref().map(parse).transpose()
    }

    pub async fn agents(self) -> Result<BTreeMap<String, AgentConfig>> {
        let rows: Vec<(String, String)> = on_db!(&self.store.read, |pool| {
            sqlx::query_as("SELECT name, definition FROM agents WHERE tenant = $1")
                .bind(self.tenant)
                .fetch_all(pool)
                .await
        })?;
        let readable = rows.into_iter().filter_map(|(name, definition)| {
            let passed_over = |error: &_| tracing::error!(self.tenant, agent = name, %error, "an agent is passed over");
            let definition = parse(&definition).inspect_err(passed_over).ok()?;
            Some((name, definition))
        });
        Ok(readable.collect())
    }

    /// `false` if the name is taken, or the tenant has `most` agents already.
    pub async fn add_agent(self, name: &str, definition: &AgentConfig, most: usize) -> Result<bool> {
        on_db!(&self.store.write, |pool| {
            let insert = sqlx::query(
                "INSERT INTO agents (tenant, name, definition) SELECT $1, $2, $3
                 WHERE (SELECT count(*) FROM agents WHERE tenant = $1) < $4 ON CONFLICT DO NOTHING",
            );
            let insert = insert.bind(self.tenant).bind(name).bind(json::text(definition)).bind(most as i64);
            Ok(insert.execute(pool).await?.rows_affected() == 1)
        })
    }

    /// `false` if there is no such agent.
    pub async fn replace_agent(self, name: &str, definition: &AgentConfig) -> Result<bool> {
        on_db!(&self.store.write, |pool| {
            let update = sqlx::query("UPDATE agents SET definition = $3 WHERE tenant = $1 AND name = $2");
            Ok(update.bind(self.tenant).bind(name).bind(json::text(definition)).execute(pool).await?.rows_affected()
                == 1)
        })
    }

    /// `false` if there is no such agent.
    pub async fn delete_agent(self, name: &str) -> Result<bool> {
        on_db!(&self.store.write, |pool| {
            let delete = sqlx::query("DELETE FROM agents WHERE tenant = $1 AND name = $2");
            Ok(delete.bind(self.tenant).bind(name).execute(pool).await?.rows_affected() == 1)
        })
    }

    /// Definitions that differ only in what no task pins share a version, which keeps the latest.
    pub async fn save_agent_spec(
        self,
        version: &str,
        agent_spec: &AgentSpec,
        definition: Option<&AgentConfig>,
    ) -> Result<()> {
        on_db!(&self.store.write, |pool| {
            sqlx::query(sql!(
                "INSERT INTO snapshots (tenant, version, agent, body, definition, created_at) VALUES ($1, $2, $3, $4, $5, " now ")
                 ON CONFLICT (tenant, version) DO UPDATE SET definition = excluded.definition
                 WHERE excluded.definition <> coalesce(snapshots.definition, '')"
            ))
            .bind(self.tenant)
            .bind(version)
            .bind(&agent_spec.name)
            .bind(json::text(agent_spec))
            .bind(definition.map(json::text))
            .execute(pool)
            .await
            .map(drop)
        })?;
        Ok(())
    }

    /// The versions of an agent that tasks have pinned, newest first, each with when the first did.
    pub async fn versions(self, agent: &str, limit: usize) -> Result<Vec<(String, Time, AgentSpec)>> {
        let rows: Vec<(String, i64, String)> = on_db!(&self.store.read, |pool| {
            sqlx::query_as(
                "SELECT version, created_at, body FROM snapshots WHERE tenant = $1 AND agent = $2
                 ORDER BY created_at DESC LIMIT $3",
            )
            .bind(self.tenant)
            .bind(agent)
            .bind(limit as i64)
            .fetch_all(pool)
            .await
        })?;
        rows.into_iter().map(|(version, at, body)| Ok((version, Time(at), parse(&body)?))).collect()
    }

    /// One of this agent's versions, with its definition if that was kept.
    pub async fn version(self, agent: &str, version: &str) -> Result<Option<(AgentSpec, Option<AgentConfig>)>> {
        let row: Option<(String, Option<String>)> = on_db!(&self.store.read, |pool| {
            let select = sqlx::query_as(
                "SELECT body, definition FROM snapshots WHERE tenant = $1 AND agent = $2 AND version = $3",
            );
            select.bind(self.tenant).bind(agent).bind(version).fetch_optional(pool).await
        })?;
        row.map(|(body, definition)| Ok((parse(&body)?, definition.as_deref().map(parse).transpose()?))).transpose()
    }

    pub async fn agent_spec(self, version: &str) -> Result<AgentSpec> {
        let body: Option<String> = on_db!(&self.store.read, |pool| {
            sqlx::query_scalar("SELECT body FROM snapshots WHERE tenant = $1 AND version = $2")
                .bind(self.tenant)
                .bind(version)
                .fetch_optional(pool)
                .await
        })?;
        parse(&body.ok_or_else(|| StoreError::Unreadable(format!("agent version {version} is missing")))?)
    }
}
