//! From what a caller or a schedule asks for to a goal that can run.

use super::{Agent, Refusal, Runtime, Setup};
use crate::{
    session::{Goal, Snapshot, request::Objection},
    store::StoreError,
};

impl Setup {
    pub(super) fn check(&self, tenant: &str, snapshot: &Snapshot, goal: &Goal) -> Result<(), Objection> {
        let webhooks = || self.webhooks.iter().filter(|(_, webhook)| webhook.tenants.include(tenant));
        if let Some(name) = goal.webhook.as_ref().filter(|name| webhooks().all(|(known, _)| known != *name)) {
            let names = webhooks().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ");
            return Err(Objection::new(
                "webhook",
                format!("the config has no webhook `{name}`; the webhooks are: {names}"),
            ));
        }
        goal.check(snapshot)
    }
}

impl Runtime {
    /// Finds the goal's agent or workflow, checks the goal against it, and gives it that version.
    pub async fn prepare(&self, tenant: &str, goal: Goal) -> Result<(Agent, Goal), Refusal> {
        let agent = self.find(tenant, goal.kind(), &goal.agent).await?;
        self.setup.check(tenant, &agent.snapshot, &goal)?;
        let agent_version = agent.version.clone();
        Ok((agent, Goal { agent_version, ..Box::pin(self.recognise(tenant, goal)).await? }))
    }

    /// A conversation that the caller keeps must stay tainted, and keep its sums, as a thread does.
    async fn recognise(&self, tenant: &str, goal: Goal) -> Result<Goal, Refusal> {
        let Some(key) = goal.earlier_exchange_key() else { return Ok(goal) };
        let store = self.store.of(tenant);
        let Some(task_id) = store.task_with_exchange(&key).await? else { return Ok(goal) };
        let journal = store.journal(&task_id).await?;
        match self.session(&tenant.into(), task_id.into(), &journal).await {
            Ok(earlier) => Ok(earlier.pass_state_to(goal)),
            Err(StoreError::Unreadable(_)) => Ok(Goal { untrusted: true, ..goal }),
            Err(error) => Err(error.into()),
        }
    }

    /// An agent or a workflow as it is now. `kind` says which of them the caller meant.
    pub async fn find(&self, tenant: &str, kind: &'static str, name: &str) -> Result<Agent, Refusal> {
        let catalog = &self.setup.catalog;
        match catalog.current(&self.store, tenant, name).await? {
            Some(Ok(agent)) => Ok(agent),
            Some(Err(problem)) => Err(Refusal::Unusable { name: name.into(), problem }),
            None => {
                let known: Vec<_> = match kind {
                    "workflow" => catalog.workflows(Some(tenant)).map(|(name, _)| name.to_owned()).collect(),
                    _ => catalog.definitions(&self.store, tenant).await?.into_keys().collect(),
                };
                Err(Refusal::Unknown { kind, name: name.into(), known: known.join(", ") })
            }
        }
    }
}
