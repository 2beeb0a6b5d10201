//! What a model call waits for before it starts: the spend limits, the model's own limits, and its breaker.

use std::{sync::Arc, time::Duration};

use dalsegno_core::{Failure, FailureScope, ModelError, ModelSpec, StepUsage, TaskSpec, Tokens, json, micros};
use dashmap::DashMap;
use futures_util::future::OptionFuture;
use tokio::sync::Mutex;

use crate::{
    clock,
    config::SpendLimit,
    model::{Breaker, Permit, Ticket},
    registry::Registry,
    runtime::{Runtime, worker::leased_task::retry_db},
    store::{self, Allowance, Amount, Lease, QueueKey, Reservation},
};

/// Set aside for the reply of a model that has no `max_output_tokens`.
const ASSUMED_OUTPUT_TOKENS: u32 = 8192;
const WHILE_CONTENDED: Duration = Duration::from_millis(50);

/// Only one task of a queue waits for a model at a time, so queues take turns and a batch cannot bury a chat.
pub(in crate::runtime) type AdmissionLocks = DashMap<(QueueKey, String), Arc<Mutex<()>>>;

/// Who asks for a model.
pub(in crate::runtime) struct Applicant<'a> {
    pub registry: &'a Registry,
    pub lease: &'a Lease,
    pub spec: &'a TaskSpec,
}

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

impl Applicant<'_> {
    /// `None` if the call may have to wait.
    pub fn try_admit(&self, model: &str) -> Option<ModelPermit> {
        let (models, tenant) = (&self.registry.models, &self.lease.queue.tenant);
        let has_limits = models.throttle(model).is_some() || !self.spend_limits().is_empty();
        let ticket = models.breaker(model).filter(|_| !has_limits)?.try_enter(tenant);
        ticket.map(|ticket| ModelPermit { permit: None, ticket: Some(ticket) })
    }

    pub fn spend_limits(&self) -> Vec<SpendLimit> {
        let config = &self.registry.config;
        let configured = config.spend_limits.iter().filter(|limit| limit.covers(&self.lease.queue.tenant, self.spec));
        configured.cloned().chain(self.spec.by_user.then(|| config.auth.users.spend_limit())).collect()
    }
}

impl Runtime {
    pub(in crate::runtime) async fn admit(
        &self,
        task: &Applicant<'_>,
        model: &ModelSpec,
        prompt_tokens: u64,
    ) -> store::Result<Admission> {
        // Without the model in the config, the call fails by itself.
        let Some(breaker) = task.registry.models.breaker(&model.name) else {
            return Ok(Admission::Granted(ModelPermit::default()));
        };
        tokio::select! {
            biased;
            error = breaker.until_held(&task.lease.queue.tenant) => {
                let message = format!("model `{}`: {}", model.name, error.message);
                Ok(Admission::Held(Failure { message, ..error }))
            }
            admission = self.pass_limits(task, breaker, model, prompt_tokens) => admission,
        }
    }

    async fn pass_limits(
        &self,
        task: &Applicant<'_>,
        breaker: &Arc<Breaker>,
        model: &ModelSpec,
        prompt_tokens: u64,
    ) -> store::Result<Admission> {
        let (queue, limits) = (&task.lease.queue, task.spend_limits());
        let allowances: Vec<_> = limits.iter().map(|limit| allowance(limit, task.spec.user.as_deref())).collect();
        let lock = self.admission_locks.entry((queue.clone(), model.name.clone())).or_default().clone();
        let mut turn = lock.lock().await;
        while !limits.is_empty() {
            match retry_db(self, || self.store.reserve(task.lease, &allowances, worst_case(model, prompt_tokens)))
                .await?
            {
                Reservation::Made => break,
                Reservation::Refused(position) => return Ok(Admission::Refused(refusal(&limits[position]))),
                // One user's wait for their own calls to end must not hold up the others.
                Reservation::Contended(position) if limits[position].per_user => {
                    drop(turn);
                    tokio::time::sleep(WHILE_CONTENDED).await;
                    turn = lock.lock().await;
                }
                Reservation::Contended(_) => tokio::time::sleep(WHILE_CONTENDED).await,
            }
        }
        let tokens = prompt_tokens + u64::from(model.max_output_tokens.unwrap_or(0));
        let permit =
            OptionFuture::from(task.registry.models.throttle(&model.name).map(|throttle| throttle.admit(tokens))).await;
        Ok(Admission::Granted(ModelPermit { permit, ticket: Some(breaker.enter(&queue.tenant).await) }))
    }
}

fn refusal(limit: &SpendLimit) -> String {
    let whose = match &limit.agent {
        _ if limit.per_user => "the user".into(),
        Some(agent) => format!("the agent `{agent}`"),
        None => "the tenant".into(),
    };
    format!("{whose} has reached its spend limit for this {}", json::name(&limit.period))
}

pub(in crate::runtime) fn allowance<'a>(limit: &'a SpendLimit, user: Option<&'a str>) -> Allowance<'a> {
    let user = user.filter(|_| limit.per_user);
    let most = Amount { tokens: limit.tokens.unwrap_or(u64::MAX), cost_micros: limit.cost.map_or(u64::MAX, micros) };
    Allowance { agent: limit.agent.as_deref(), user, since: limit.period.first_day(clock::now().day()), most }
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
