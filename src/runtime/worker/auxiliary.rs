//! The driver's work between steps: model calls and searches that serve the loop itself.

use dalsegno_core::{AuxReply, AuxRequest, Compaction, ModelError, ModelErrorKind, RecallRequest, RecalledMemory};

use super::{
    driver::Driver,
    leased_task::{WorkerError, retry_db},
    model_call::ModelTurn,
};
use crate::{clock, store::Lease};

impl Driver {
    pub(in crate::runtime) async fn summarise(&mut self, fingerprint: &str) -> Result<(), WorkerError> {
        self.task.flush().await?;
        let (store, Lease { task_id, queue, .. }) = (&self.runtime.store, &self.task.lease);
        let whole = retry_db(&self.runtime, || store.of(&queue.tenant).whole_result(task_id, fingerprint)).await?;
        let whole = whole.unwrap_or_default();
        let answered = self.ask_aux(&self.task.session.summary_request(&whole)).await?;
        if let Some(event) = answered.and_then(|answered| self.task.session.result_summarised(&whole, answered)) {
            self.task.record(event);
        }
        Ok(())
    }

    pub(in crate::runtime) async fn compact(&mut self, compaction: Compaction) -> Result<(), WorkerError> {
        if let Some(answered) = self.ask_aux(&self.task.session.compaction_request(&compaction)).await? {
            self.task.record(self.task.session.compacted(&compaction, Some(answered)));
        }
        Ok(())
    }

    pub(in crate::runtime) async fn answer_messages(&mut self) -> Result<(), WorkerError> {
        if let Some(answered) = self.ask_aux(&self.task.session.messages_request()).await? {
            self.task.record(self.task.session.messages_answered(answered));
        }
        Ok(())
    }

    pub(in crate::runtime) async fn recall(
        &mut self,
        RecallRequest { user, query, limit }: RecallRequest,
    ) -> Result<(), WorkerError> {
        let (runtime, tenant) = (self.runtime.clone(), self.task.lease.queue.tenant.clone());
        let search = || runtime.settings.memories.search(&runtime.store, &tenant, &user, &query, limit);
        match self.in_time(retry_db(&runtime, search)).await {
            Ok(found) => {
                let found = found?;
                let notes = found.memories.into_iter().map(RecalledMemory::from).collect();
                self.task.record(self.task.session.recalled(notes, found.warning));
            }
            Err(cause) => self.on_aborted(cause),
        }
        Ok(())
    }

    /// Under the same limits as a step. `None` if the task was interrupted, waits for the model, or may spend no more.
    async fn ask_aux(&mut self, request: &AuxRequest) -> Result<Option<AuxReply>, WorkerError> {
        let agent_spec = self.task.session.agent().clone();
        let model_spec = agent_spec.model_named(&request.model);
        self.task.flush().await?;
        let mut permit = match self.await_turn(model_spec, |_| request.prompt().estimate()).await? {
            ModelTurn::Given(permit) => permit,
            // With another model to turn to, or no time left to wait, the task goes on without this.
            ModelTurn::Down(error) => match self.task.session.model_waiting(&request.model, error, clock::now()) {
                Some(waiting) if agent_spec.fallback_models.is_empty() && agent_spec.routine_model.is_none() => {
                    return self.task.wait_for_model(waiting).await.map(|()| None);
                }
                _ => {
                    let error = ModelError::new(ModelErrorKind::Unavailable, "the model is down");
                    return Ok(Some(request.conclude(model_spec, Err(error), 0)));
                }
            },
            ModelTurn::Missed => return Ok(None),
        };
        let asking = async {
            let (began, body) = (clock::now(), dalsegno_llm::request_body(model_spec, request.prompt()));
            let (models, tenant) = (&self.task.registry.models, &self.task.lease.queue.tenant);
            let reply = models.generate(tenant, model_spec, request.prompt(), body, &mut |_| {}).await;
            permit.report(reply.as_ref().err());
            request.conclude(model_spec, reply, clock::now().millis_since(began))
        };
        let answered = self.in_time(asking).await;
        Ok(answered.map_err(|cause| self.on_aborted(cause)).ok().inspect(|answered| permit.settle(&answered.aux.usage)))
    }
}
