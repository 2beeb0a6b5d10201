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
    config.check_webhook(tenant, spec.webhook.as_deref())?;
    spec.check(agent_spec)
}

impl Config {
    pub fn check_webhook(&self, tenant: &str, name: Option<&str>) -> Result<(), ValidationError> {
        let names = || self.webhooks.iter().filter(|(_, it)| it.tenants.include(tenant)).map(|(name, _)| name.as_str());
        match name.filter(|name| names().all(|known| known != *name)) {
            Some(name) => {
                let names = Vec::from_iter(names()).join(", ");
                Err(ValidationError::new(
                    "webhook",
                    format!("the config has no webhook `{name}`; the webhooks are: {names}"),
                ))
            }
            None => Ok(()),
        }
    }
}

impl Runtime {
    /// Finds the spec's agent or workflow, checks the spec against it, and gives it that version.
    pub async fn prepare(&self, tenant: &str, spec: TaskSpec) -> Result<(Agent, TaskSpec), SubmitError> {
        let (agent, rollout_id) = self.assign(tenant, &spec).await?;
        if spec.output_schema.is_some() {
            cost::offload().await;
        }
        check_spec(&self.config(), tenant, &agent.agent_spec, &spec)?;
        let (name, agent_version) = (agent.agent_spec.name.clone(), agent.version.clone());
        self.registry()
            .agents
            .pin(&self.store, &tenant.into(), &agent_version, &agent.agent_spec, Some(&agent.definition))
            .await?;
        let review = agent.definition.review.as_ref().filter(|_| spec.recorded.is_none() && spec.batch_id.is_none());
        let is_sampled = review.is_some_and(|review| fastrand::f64() < review.share);
        let spec = Box::pin(self.recognise(tenant, spec)).await?;
        let workflow = spec.workflow.as_ref().map(|_| name.clone());
        Ok((agent, TaskSpec { agent: name, workflow, agent_version, rollout_id, is_sampled, ..spec }))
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

    /// An agent or a workflow as the config or the API has it now.
    pub async fn find_as_written(&self, tenant: &str, kind: &'static str, name: &str) -> Result<Agent, SubmitError> {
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
