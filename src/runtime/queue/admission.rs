//! What a model call waits for before it starts: the spend limits, the model's own limits, and its breaker.

use std::{sync::Arc, time::Duration};

use dalsegno_core::{Failure, FailureScope, ModelError, ModelSpec, StepUsage, Tokens, json, micros};
use dashmap::DashMap;
use futures_util::future::OptionFuture;
use tokio::sync::Mutex;

use crate::{
    clock,
    config::SpendLimit,
    model::{Breaker, ModelRegistry, Permit, Ticket},
    runtime::{Runtime, worker::leased_task::retry_db},
    store::{self, Allowance, Amount, Lease, QueueKey, Reservation},
};

/// Set aside for the reply of a model that has no `max_output_tokens`.
const ASSUMED_OUTPUT_TOKENS: u32 = 8192;
const WHILE_CONTENDED: Duration = Duration::from_millis(50);

/// Only one task of a queue waits for a model at a time, so queues take turns and a batch cannot bury a chat.
pub(in crate::runtime) type AdmissionLocks = DashMap<(QueueKey, String), Arc<Mutex<()>>>;

pub(in crate::runtime) enum Admission {
    Granted(ModelPermit),
    /// Says which spend limit has been reached.
    Refused(String),
    /// The model is down, with this error.
    Held(Failure),
}

/// The right to make one call.
#[derive(Default)]
pub(in crate::runtime) struct ModelPermit {
    /// If the model has limits.
    permit: Option<Permit>,
    ticket: Option<Ticket>,
}

impl ModelPermit {
    /// Tells the breaker how the request went, and says whom a failure is laid on.
    pub fn report(&mut self, error: Option<&ModelError>) -> FailureScope {
        self.ticket.take().map(|ticket| ticket.settle(error)).unwrap_or_default()
    }

    pub fn settle(self, usage: &StepUsage) {
        if let Some(permit) = self.permit {
            permit.settle(usage.tokens.total());
        }
    }
}

impl Runtime {
    pub(in crate::runtime) fn spend_limits(&self, queue: &QueueKey) -> impl Iterator<Item = &SpendLimit> {
        self.settings.spend_limits.iter().filter(|limit| limit.covers(&queue.tenant, &queue.agent))
    }

    /// `None` if the call may have to wait.
    pub(in crate::runtime) fn try_admit(
        &self,
        models: &ModelRegistry,
        queue: &QueueKey,
        model: &str,
    ) -> Option<ModelPermit> {
        let has_limits = models.throttle(model).is_some() || self.spend_limits(queue).next().is_some();
        let ticket = models.breaker(model).filter(|_| !has_limits)?.try_enter(&queue.tenant);
        ticket.map(|ticket| ModelPermit { permit: None, ticket: Some(ticket) })
    }

    pub(in crate::runtime) async fn admit(
        &self,
        models: &ModelRegistry,
        lease: &Lease,
        model: &ModelSpec,
        prompt_tokens: u64,
    ) -> store::Result<Admission> {
        // Without the model in the config, the call fails by itself.
        let Some(breaker) = models.breaker(&model.name) else { return Ok(Admission::Granted(ModelPermit::default())) };
        tokio::select! {
            biased;
            error = breaker.until_held(&lease.queue.tenant) => {
                let message = format!("model `{}`: {}", model.name, error.message);
                Ok(Admission::Held(Failure { message, ..error }))
            }
            admission = self.pass_limits(models, breaker, lease, model, prompt_tokens) => admission,
        }
    }

    async fn pass_limits(
        &self,
        models: &ModelRegistry,
        breaker: &Arc<Breaker>,
        lease: &Lease,
        model: &ModelSpec,
        prompt_tokens: u64,
    ) -> store::Result<Admission> {
        let lock = self.admission_locks.entry((lease.queue.clone(), model.name.clone())).or_default().clone();
        let _turn = lock.lock().await;
        if let Some(limit) = self.reserve(lease, worst_case(model, prompt_tokens)).await? {
            let whose =
                limit.agent.as_ref().map_or_else(|| "the tenant".into(), |agent| format!("the agent `{agent}`"));
            return Ok(Admission::Refused(format!(
                "{whose} has reached its spend limit for this {}",
                json::name(&limit.period)
            )));
        }
        let tokens = prompt_tokens + u64::from(model.max_output_tokens.unwrap_or(0));
        let permit = OptionFuture::from(models.throttle(&model.name).map(|throttle| throttle.admit(tokens))).await;
        Ok(Admission::Granted(ModelPermit { permit, ticket: Some(breaker.enter(&lease.queue.tenant).await) }))
    }

    /// Returns the limit that has been reached, if one has.
    async fn reserve(&self, lease: &Lease, call: Amount) -> store::Result<Option<&SpendLimit>> {
        let limits: Vec<_> = self.spend_limits(&lease.queue).collect();
        if limits.is_empty() {
            return Ok(None);
        }
        loop {
            let allowances: Vec<_> = limits.iter().copied().map(allowance).collect();
            match retry_db(self, || self.store.reserve(lease, &allowances, call)).await? {
                Reservation::Made => return Ok(None),
                Reservation::Refused(position) => return Ok(limits.get(position).copied()),
                Reservation::Contended => tokio::time::sleep(WHILE_CONTENDED).await,
            }
        }
    }
}

fn allowance(limit: &SpendLimit) -> Allowance<'_> {
    let most = Amount { tokens: limit.tokens.unwrap_or(u64::MAX), cost_micros: limit.cost.map_or(u64::MAX, micros) };
    Allowance { agent: limit.agent.as_deref(), since: limit.period.first_day(clock::now().day()), most }
}

/// The prompt's size is an estimate, so half as much again is allowed for.
fn worst_case(model: &ModelSpec, prompt_tokens: u64) -> Amount {
    let tokens = Tokens {
        prompt_tokens: prompt_tokens + prompt_tokens / 2,
        completion_tokens: model.max_output_tokens.unwrap_or(ASSUMED_OUTPUT_TOKENS).into(),
        ..Tokens::default()
    };
    Amount { tokens: tokens.total(), cost_micros: model.price.map_or(0, |price| tokens.cost_micros(&price)) }
}
