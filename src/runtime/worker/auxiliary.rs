//! The driver's work between steps: model calls and searches that serve the loop itself.

use dalsegno_core::{AuxReply, AuxRequest, Compaction, ModelSpec, RecallRequest, RecalledMemory};

use super::{
    driver::Driver,
    leased_task::{WorkerError, retry_db},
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

    /// Under the same limits as a step. `None` if the task was interrupted, or may spend no more.
    async fn ask_aux(&mut self, request: &AuxRequest) -> Result<Option<AuxReply>, WorkerError> {
        let agent_spec = self.task.session.agent().clone();
        let model_spec = agent_spec.model_named(&request.model);
        self.task.flush().await?;
        let Some(permit) = self.await_turn(model_spec, |_| request.prompt().estimate()).await? else { return Ok(None) };
        let answered = self.in_time(self.runtime.run_aux(&self.task.lease.queue.tenant, model_spec, request)).await;
        Ok(answered.map_err(|cause| self.on_aborted(cause)).ok().inspect(|answered| permit.settle(&answered.aux.usage)))
    }
}

impl crate::runtime::Runtime {
    pub(in crate::runtime) async fn run_aux(
        &self,
        tenant: &str,
        model_spec: &ModelSpec,
        request: &AuxRequest,
    ) -> AuxReply {
        let (began, body) = (clock::now(), dalsegno_llm::request_body(model_spec, request.prompt()));
        let reply = self.registry().models.generate(tenant, model_spec, request.prompt(), body, &mut |_| {}).await;
        request.conclude(model_spec, reply, clock::now().millis_since(began))
    }
}
