//! From what a caller or a schedule asks for to a spec that can run.

use dalsegno_core::{AgentSpec, TaskSpec, request::ValidationError};

use super::{Runtime, SubmitError};
use crate::{config::Config, cost, registry::Agent, store::StoreError};

pub(super) fn check_spec(
    config: &Config,
    tenant: &str,
    agent_spec: &AgentSpec,
    spec: &TaskSpec,
) -> Result<(), ValidationError> {
    let webhooks = || config.webhooks.iter().filter(|(_, webhook)| webhook.tenants.include(tenant));
    if let Some(name) = spec.webhook.as_ref().filter(|name| webhooks().all(|(known, _)| known != *name)) {
        let names = webhooks().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ");
        return Err(ValidationError::new(
            "webhook",
            format!("the config has no webhook `{name}`; the webhooks are: {names}"),
        ));
    }
    spec.check(agent_spec)
}

impl Runtime {
    /// Finds the spec's agent or workflow, checks the spec against it, and gives it that version.
    pub async fn prepare(&self, tenant: &str, spec: TaskSpec) -> Result<(Agent, TaskSpec), SubmitError> {
        let agent = self.find(tenant, spec.kind(), &spec.agent).await?;
        if spec.output_schema.is_some() {
            cost::offload().await;
        }
        check_spec(&self.config(), tenant, &agent.agent_spec, &spec)?;
        let agent_version = agent.version.clone();
        Ok((agent, TaskSpec { agent_version, ..Box::pin(self.recognise(tenant, spec)).await? }))
    }

    /// A conversation that the caller keeps must stay tainted, and keep its sums, as a thread does.
    async fn recognise(&self, tenant: &str, spec: TaskSpec) -> Result<TaskSpec, SubmitError> {
        let Some(key) = spec.earlier_exchange_key() else { return Ok(spec) };
        let store = self.store.of(tenant);
        let Some(task_id) = store.task_with_exchange(&key).await? else { return Ok(spec) };
        let journal = store.journal(&task_id).await?;
        match self.session(&tenant.into(), task_id.into(), &journal).await {
            Ok(earlier) => Ok(earlier.pass_state_to(spec)),
            Err(StoreError::Unreadable(_)) => Ok(TaskSpec { untrusted: true, ..spec }),
            Err(error) => Err(error.into()),
        }
    }

    /// An agent or a workflow as it is now. `kind` says which of them the caller meant.
    pub async fn find(&self, tenant: &str, kind: &'static str, name: &str) -> Result<Agent, SubmitError> {
        let agents = &self.registry().agents;
        match agents.current(&self.store, tenant, name).await? {
            Some(Ok(agent)) => Ok(agent),
            Some(Err(problem)) => Err(SubmitError::Unusable { name: name.into(), problem }),
            None => {
                let known: Vec<_> = match kind {
                    "workflow" => agents.workflows(Some(tenant)).map(|(name, _)| name.to_owned()).collect(),
                    _ => agents.definitions(&self.store, tenant).await?.into_keys().collect(),
                };
                Err(SubmitError::Unknown { kind, name: name.into(), known: known.join(", ") })
            }
        }
    }
}
