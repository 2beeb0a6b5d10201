//! The driver's requests to a model: what they wait for, and what is recorded of them.

use dalsegno_core::{Event, Failure, FailureScope, Guard, ModelRequest, ModelSpec, TaskSession};
use dalsegno_llm::Preparation;

use super::{
    driver::Driver,
    leased_task::{LeasedTask, WorkerError},
};
use crate::{
    clock,
    runtime::queue::admission::{Admission, ModelPermit},
};

/// What came of waiting for a model.
pub(super) enum ModelTurn {
    Given(ModelPermit),
    Down(Failure),
    /// The task was interrupted, or may spend no more.
    Missed,
}

impl Driver {
    pub(super) async fn call_model(&mut self, ask: ModelRequest) -> Result<(), WorkerError> {
        let agent_spec = self.task.session.agent().clone();
        let model_spec = &*self.task.session.spec().tune(agent_spec.model_named(&ask.model));
        if let Some(reply) = self.task.session.recorded_reply(&ask) {
            self.task.record(
                self.task
                    .session
                    .model_started(&ask, &dalsegno_llm::request_body(model_spec, self.task.session.prompt())),
            );
            self.task.record(Event::ModelCompleted(self.task.session.model_replied(&ask, reply, clock::now())));
            return self.task.flush().await;
        }
        if !self.pause(ask.not_before.since(clock::now())).await? {
            return Ok(());
        }
        let mut permit = match self.await_turn(model_spec, TaskSession::estimate_prompt).await? {
            ModelTurn::Given(permit) => permit,
            ModelTurn::Down(error) => return Box::pin(self.on_model_down(&ask, error)).await,
            ModelTurn::Missed => return Ok(()),
        };
        self.offload_if_costly(0).await;
        let request = dalsegno_llm::request_body(model_spec, self.task.session.prompt());
        if !self.task.commit(self.task.session.model_started(&ask, &request)).await? {
            return Ok(());
        }
        let LeasedTask { session, channel, lease, .. } = &self.task;
        let (mut said, mut defuser) = (String::new(), session.defuser());
        let mut on_text = |text: &str| {
            said.push_str(text);
            let defused = defuser.as_mut().map(|defuser| defuser.push(text));
            channel.add_text(session.seq(), defused.as_deref().unwrap_or(text));
        };
        let reply = Box::pin(self.task.registry.models.generate(
            &lease.queue.tenant,
            model_spec,
            session.prompt(),
            request,
            &mut on_text,
        ));
        match self.in_time(reply).await {
            Ok(Ok(reply)) => {
                permit.report(None);
                self.offload_if_costly(
                    reply.calls.iter().map(|call| call.arguments.len()).sum::<usize>() + reply.content.len(),
                )
                .await;
                let reply = session.model_replied(&ask, reply, clock::now());
                permit.settle(&reply.usage);
                self.task.record(Event::ModelCompleted(reply));
            }
            Ok(Err(error)) => {
                // A reply that broke off has been paid for, so it is not asked for again and again.
                let must_count = !said.is_empty() || self.task.registry.models.counts_every_failure(&ask.model);
                let reported = permit.report(Some(&error));
                let scope = if must_count { FailureScope::Request } else { reported };
                self.task.commit(session.model_failed(&ask, error, scope, clock::now())).await?;
            }
            Err(cause) => {
                self.task.record(session.model_interrupted(&ask, &said, clock::now()));
                self.on_aborted(cause);
            }
        }
        Ok(())
    }

    async fn on_model_down(&mut self, ask: &ModelRequest, error: Failure) -> Result<(), WorkerError> {
        let LeasedTask { session, registry, lease, .. } = &self.task;
        let is_down =
            |model: &str| registry.models.breaker(model).is_none_or(|it| it.hold(&lease.queue.tenant).is_some());
        match session.model_is_down(ask, error, is_down, clock::now()) {
            waiting @ Event::ModelWaiting { .. } => self.task.wait_for_model(waiting).await,
            event => self.task.commit(event).await.map(drop),
        }
    }

    /// Waits until the model is there, and its breaker and the limits on it and on spending allow a request.
    pub(super) async fn await_turn(
        &mut self,
        model_spec: &ModelSpec,
        prompt_tokens: impl FnOnce(&TaskSession) -> u64,
    ) -> Result<ModelTurn, WorkerError> {
        let runtime = self.runtime.clone();
        if let Some(preparation) = self.task.registry.models.prepare(model_spec)
            && !Box::pin(self.await_download(&model_spec.name, preparation)).await?
        {
            return Ok(ModelTurn::Missed);
        }
        if let Some(permit) = self.task.applicant().try_admit(&model_spec.name) {
            return Ok(ModelTurn::Given(permit));
        }
        // The wait may be long, and what the last step cost must be counted before this one is allowed.
        self.task.flush().await?;
        let applicant = self.task.applicant();
        let admission = Box::pin(runtime.admit(&applicant, model_spec, prompt_tokens(&self.task.session)));
        let admission = self.task.unless_interrupted(runtime.draining.run_until_cancelled(admission)).await;
        Ok(match admission.flatten().transpose()? {
            Some(Admission::Granted(permit)) => ModelTurn::Given(permit),
            Some(Admission::Held(error)) => ModelTurn::Down(error),
            Some(Admission::Refused(why)) => {
                self.task.record(self.task.session.guard(Guard::SpendLimit, why));
                ModelTurn::Missed
            }
            None => ModelTurn::Missed,
        })
    }

    /// Tells the task's readers how a local model's download goes. `false` if the task was interrupted meanwhile.
    async fn await_download(&mut self, model: &str, mut preparation: Preparation) -> Result<bool, WorkerError> {
        loop {
            self.task.flush().await?;
            match self.in_time(self.runtime.draining.run_until_cancelled(preparation.next())).await {
                Ok(Some(Some(progress))) => self.task.record(Event::ModelLoading { model: model.into(), progress }),
                Ok(ended) => return Ok(ended.is_some()),
                Err(cause) => {
                    self.on_aborted(cause);
                    return Ok(false);
                }
            }
        }
    }
}
