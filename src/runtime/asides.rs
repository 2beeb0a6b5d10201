//! The driver's work between steps: model calls and searches that serve the loop itself.

use super::{
    driver::Driver,
    owner::{Halt, persist},
};
use crate::{
    clock, model,
    session::{Answered, Compaction, Errand, ModelSpec, Note, Recall},
    store::Lease,
};

impl Driver {
    pub(super) async fn summarise(&mut self, fingerprint: &str) -> Result<(), Halt> {
        self.task.flush().await?;
        let (store, Lease { task_id, lane, .. }) = (&self.runtime.store, &self.task.lease);
        let whole = persist(&self.runtime, || store.of(&lane.tenant).whole_result(task_id, fingerprint)).await?;
        let whole = whole.unwrap_or_default();
        let answered = self.ask_aside(&self.task.session.summary_errand(&whole)).await?;
        if let Some(event) = answered.and_then(|answered| self.task.session.result_summarised(&whole, answered)) {
            self.task.record(event);
        }
        Ok(())
    }

    pub(super) async fn compact(&mut self, compaction: Compaction) -> Result<(), Halt> {
        if let Some(answered) = self.ask_aside(&self.task.session.compaction_errand(&compaction)).await? {
            self.task.record(self.task.session.compacted(&compaction, Some(answered)));
        }
        Ok(())
    }

    pub(super) async fn answer_messages(&mut self) -> Result<(), Halt> {
        if let Some(answered) = self.ask_aside(&self.task.session.messages_errand()).await? {
            self.task.record(self.task.session.messages_answered(answered));
        }
        Ok(())
    }

    pub(super) async fn recall(&mut self, Recall { user, query, limit }: Recall) -> Result<(), Halt> {
        let (runtime, tenant) = (self.runtime.clone(), self.task.lease.lane.tenant.clone());
        let search = || runtime.setup.memories.search(&runtime.store, &tenant, &user, &query, limit);
        match self.in_time(persist(&runtime, search)).await {
            Ok(found) => {
                let found = found?;
                let notes = found.memories.into_iter().map(Note::from).collect();
                self.task.record(self.task.session.recalled(notes, found.warning));
            }
            Err(cause) => self.broke_off(cause),
        }
        Ok(())
    }

    /// Under the same limits as a step. `None` if the task was interrupted, or may spend no more.
    async fn ask_aside(&mut self, errand: &Errand) -> Result<Option<Answered>, Halt> {
        let snapshot = self.task.session.snapshot().clone();
        let spec = snapshot.model_named(&errand.model);
        self.task.flush().await?;
        let Some(turn) = self.await_turn(spec, |_| errand.prompt().estimate()).await? else { return Ok(None) };
        let answered = self.in_time(self.runtime.run_errand(&self.task.lease.lane.tenant, spec, errand)).await;
        Ok(answered.map_err(|cause| self.broke_off(cause)).ok().inspect(|answered| turn.settle(&answered.aside.usage)))
    }
}

impl super::Runtime {
    pub(super) async fn run_errand(&self, tenant: &str, spec: &ModelSpec, errand: &Errand) -> Answered {
        let (began, request) = (clock::now(), model::request_body(spec, errand.prompt()));
        let reply = self.setup.models.ask(tenant, spec, errand.prompt(), request, &mut |_| {}).await;
        errand.conclude(spec, reply, clock::now().millis_since(began))
    }
}
