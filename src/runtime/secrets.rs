//! Taking secrets in, and waking the tasks that wait for them.

use std::{collections::BTreeMap, sync::Arc};

use dalsegno_core::{ActionType, Decision, Resolution, Time};
use secrecy::{ExposeSecret, SecretString};

use super::{Runtime, SubmitError};
use crate::{
    credentials::{TaskCredentials, Vault},
    registry::Registry,
    store::{ActionFilter, OpenAction, Owner, QueueKey},
    tools::CallIdentity,
};

const MAX_WAITING_ACTIONS: usize = 10_000;

/// By name.
pub type GivenSecrets = BTreeMap<String, SecretString>;

impl Runtime {
    pub fn vault<'a>(&'a self, registry: &'a Registry) -> Vault<'a> {
        Vault { keys: &registry.keys, store: &self.store }
    }

    /// Where a browser reaches this server.
    pub fn public_url<'a>(&'a self, registry: &'a Registry) -> &'a str {
        let configured = registry.config.server.public_url.as_ref().map(|url| url.expose());
        configured.or(self.listening_url.get().map(String::as_str)).unwrap_or_default()
    }

    pub(super) fn credentials<'a>(&'a self, registry: &'a Registry, caller: &'a CallIdentity) -> TaskCredentials<'a> {
        TaskCredentials {
            vault: self.vault(registry),
            http: &self.settings.http,
            public_url: self.public_url(registry),
            tenant: &caller.tenant,
            task_id: &caller.task_id,
            user: caller.user.as_deref(),
            is_in_fork: caller.is_in_fork,
        }
    }

    pub async fn put_secret(
        self: &Arc<Self>,
        tenant: &Arc<str>,
        owner: &Owner,
        name: &str,
        value: &SecretString,
        expires_at: Option<Time>,
    ) -> Result<(), SubmitError> {
        self.vault(&self.registry()).put(tenant, owner, name, value.expose_secret(), expires_at).await?;
        self.answer_waits(tenant, owner, name, Decision::Retry).await
    }

    /// Decides each of the owner's requests for this secret.
    pub async fn answer_waits(
        self: &Arc<Self>,
        tenant: &Arc<str>,
        owner: &Owner,
        name: &str,
        decision: Decision,
    ) -> Result<(), SubmitError> {
        let waits = self.credential_waits(tenant, owner).await?;
        for OpenAction { action, task_id, agent, .. } in
            waits.into_iter().filter(|it| it.action.details.secret.as_deref() == Some(name))
        {
            let queue = QueueKey { tenant: tenant.clone(), agent: agent.into() };
            self.decide(vec![super::TaskDecision {
                queue,
                task_id,
                resolution: Resolution::by_server(&action, decision),
            }])
            .await?;
        }
        Ok(())
    }

    pub async fn credential_waits(&self, tenant: &str, owner: &Owner) -> Result<Vec<OpenAction>, SubmitError> {
        let all = ActionFilter { kind: Some(ActionType::Credential), ..ActionFilter::default() };
        let filter = match owner {
            Owner::User(user) => ActionFilter { user: Some(user), ..all },
            Owner::Task(task_id) => ActionFilter { within_task: Some(task_id), ..all },
            Owner::Tenant => return Ok(Vec::new()),
        };
        Ok(self.store.of(tenant).open_actions(&filter, MAX_WAITING_ACTIONS).await?)
    }

    pub async fn rotate_keys(&self) {
        match self.vault(&self.registry()).rotate().await {
            Ok(0) => {}
            Ok(secrets) => tracing::info!(secrets, "secrets were encrypted again with the first of the keys"),
            Err(error) => tracing::error!(%error, "cannot encrypt the secrets with the first of the keys"),
        }
    }
}
