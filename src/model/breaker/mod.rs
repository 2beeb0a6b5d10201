//! What a node knows of one model's health, so that its tasks need not each find an outage out.
//!
//! While the model is down, only a probe goes out now and then. After an outage or a 429 few requests run at once,
//! and each success lets more through.

use std::{sync::Arc, time::Duration};

use dalsegno_core::{Failure, FailureScope, ModelError, ModelErrorKind};
use tokio::{sync::watch, time::Instant};

use crate::cost::{FairSemaphore, Turn};

/// Fewer than the default `max_attempts`, so that even a lone task finds the outage before it gives up.
const FAILURES_FOR_OUTAGE: u32 = 4;
/// Until this many have failed, another tenant is not held, since one tenant's requests may be what the model fails on.
const TENANTS_FOR_OUTAGE: usize = 3;
const FIRST_PROBE: Duration = Duration::from_millis(500);
const SLOWEST_PROBE: Duration = Duration::from_secs(5);
const LONGEST_NAMED_WAIT: Duration = Duration::from_secs(60);
const LIMIT_AFTER_OUTAGE: f64 = 4.0;
/// What a success adds to the limit. So it doubles with each round after an outage, and gains a tenth after a 429.
const GROWTH_AFTER_OUTAGE: f64 = 1.0;
const GROWTH_AFTER_RATE_LIMIT: f64 = 0.1;
/// A limit that has gone unused for this long says nothing about the model any more.
const LIMIT_LASTS: Duration = Duration::from_secs(120);

pub struct Breaker(watch::Sender<State>);

struct State {
    turns: FairSemaphore,
    limit: f64,
    growth: f64,
    /// When the limit last had a request wait, or was lowered.
    needed_at: Instant,
    /// What comes of a request that began before this is old news.
    changed_at: Instant,
    failures_in_a_row: u32,
    failed_tenants: Vec<Arc<str>>,
    outage: Option<Outage>,
}

struct Outage {
    error: Failure,
    next_probe: Instant,
    between_probes: Duration,
}

/// The right to send one request.
pub struct Ticket {
    breaker: Arc<Breaker>,
    tenant: Arc<str>,
    began: Instant,
    /// A probe has none.
    _turn: Option<Turn>,
}

/// How many of the tasks that wait for the model it could take now.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Readiness {
    None,
    Probe,
    Many,
}

#[derive(Clone, Copy, PartialEq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum BreakerState {
    Closed,
    /// Only so many requests run at once, after an outage or a 429.
    Limited,
    Open,
}

impl BreakerState {
    pub const ALL: [Self; 3] = [Self::Closed, Self::Limited, Self::Open];
}

impl Breaker {
    pub fn new() -> Arc<Self> {
        Arc::new(Self(watch::Sender::new(State {
            turns: FairSemaphore::new(usize::MAX, usize::MAX),
            limit: f64::INFINITY,
            growth: 0.0,
            needed_at: Instant::now(),
            changed_at: Instant::now(),
            failures_in_a_row: 0,
            failed_tenants: Vec::new(),
            outage: None,
        })))
    }

    /// The latest error, if the tenant's requests are held for now.
    pub fn hold(&self, tenant: &Arc<str>) -> Option<Failure> {
        self.0.borrow().hold(tenant)
    }

    pub async fn until_held(&self, tenant: &Arc<str>) -> Failure {
        let mut states = self.0.subscribe();
        loop {
            if let Some(error) = states.borrow_and_update().hold(tenant) {
                return error;
            }
            _ = states.changed().await;
        }
    }

    /// `None` if the request would have to wait.
    pub fn try_enter(self: &Arc<Self>, tenant: &Arc<str>) -> Option<Ticket> {
        let mut entered = None;
        self.0.send_if_modified(|state| {
            if state.outage_for(tenant).is_none() {
                entered = state.take_turn(tenant).map(Some);
            } else if let Some(outage) = state.outage.as_mut().filter(|outage| outage.next_probe <= Instant::now()) {
                outage.between_probes = (outage.between_probes * 2).min(SLOWEST_PROBE);
                (outage.next_probe, entered) = (Instant::now() + outage.between_probes, Some(None));
            }
            // Whoever else hoped to be the probe is held again.
            matches!(entered, Some(None))
        });
        entered.map(|turn| self.ticket(tenant, turn))
    }

    /// Race it against [`Self::until_held`].
    pub async fn enter(self: &Arc<Self>, tenant: &Arc<str>) -> Ticket {
        let mut states = self.0.subscribe();
        loop {
            if let Some(ticket) = self.try_enter(tenant) {
                return ticket;
            }
            let turns = states.borrow_and_update().turns.clone();
            tokio::select! {
                biased;
                _ = states.changed() => {}
                turn = turns.acquire_for(tenant.clone()) => {
                    self.0.send_if_modified(|state| {
                        state.needed_at = Instant::now();
                        false
                    });
                    return self.ticket(tenant, Some(turn));
                }
            }
        }
    }

    fn ticket(self: &Arc<Self>, tenant: &Arc<str>, turn: Option<Turn>) -> Ticket {
        Ticket { breaker: self.clone(), tenant: tenant.clone(), began: Instant::now(), _turn: turn }
    }

    pub fn state(&self) -> BreakerState {
        let state = self.0.borrow();
        match state.outage {
            Some(_) => BreakerState::Open,
            None if state.limit.is_finite() && state.needed_at.elapsed() <= LIMIT_LASTS => BreakerState::Limited,
            None => BreakerState::Closed,
        }
    }

    pub fn readiness(&self, tenant: &Arc<str>) -> Readiness {
        let state = self.0.borrow();
        match state.outage {
            _ if state.hold(tenant).is_some() => Readiness::None,
            Some(_) => Readiness::Probe,
            None => Readiness::Many,
        }
    }
}

impl Ticket {
    /// Takes note of what came of the request, and says whom a failure is to be laid on.
    pub fn settle(self, error: Option<&ModelError>) -> FailureScope {
        let mut scope = FailureScope::Request;
        self.breaker.0.send_if_modified(|state| {
            let was_down = state.outage.is_some();
            match error {
                Some(error) if error.kind.is_transient() => scope = state.on_failure(&self, error),
                // Even a refusal shows that the model is there.
                _ => state.on_answer(),
            }
            was_down || state.outage.is_some()
        });
        scope
    }
}

impl State {
    fn outage_for(&self, tenant: &Arc<str>) -> Option<&Outage> {
        let is_affected = self.failed_tenants.len() >= TENANTS_FOR_OUTAGE || self.failed_tenants.contains(tenant);
        self.outage.as_ref().filter(|_| is_affected)
    }

    fn hold(&self, tenant: &Arc<str>) -> Option<Failure> {
        self.outage_for(tenant).filter(|outage| Instant::now() < outage.next_probe).map(|outage| outage.error.clone())
    }

    fn take_turn(&mut self, tenant: &Arc<str>) -> Option<Turn> {
        if self.limit.is_finite() && self.needed_at.elapsed() > LIMIT_LASTS && self.turns.held() == 0 {
            self.set_limit(f64::INFINITY);
        }
        self.turns.try_acquire_for(tenant)
    }

    fn set_limit(&mut self, limit: f64) {
        self.limit = limit;
        self.turns.set_capacity(limit as usize);
    }

    fn lower_limit(&mut self, limit: f64, growth: f64) {
        (self.growth, self.needed_at, self.changed_at) = (growth, Instant::now(), Instant::now());
        self.set_limit(limit.max(1.0));
    }

    fn on_answer(&mut self) {
        if self.outage.take().is_some() {
            self.changed_at = Instant::now();
        }
        self.failures_in_a_row = 0;
        self.failed_tenants.clear();
        self.set_limit(self.limit + self.growth);
    }

    fn on_failure(&mut self, ticket: &Ticket, error: &ModelError) -> FailureScope {
        if ticket.began < self.changed_at && self.outage.is_none() {
            return FailureScope::Model;
        }
        let is_rate_limit = error.kind == ModelErrorKind::RateLimited;
        self.failures_in_a_row += 1;
        if self.failed_tenants.len() < TENANTS_FOR_OUTAGE && !self.failed_tenants.contains(&ticket.tenant) {
            self.failed_tenants.push(ticket.tenant.clone());
        }
        if self.failures_in_a_row >= FAILURES_FOR_OUTAGE {
            self.on_outage(error);
        } else if is_rate_limit {
            self.lower_limit(self.limit.min(self.turns.held() as f64) / 2.0, GROWTH_AFTER_RATE_LIMIT);
        }
        if is_rate_limit || self.outage.is_some() { FailureScope::Model } else { FailureScope::Request }
    }

    fn on_outage(&mut self, error: &ModelError) {
        if self.outage.is_none() {
            // Requests that hang must not hold the few turns that there will be.
            let held = std::mem::replace(&mut self.turns, FairSemaphore::new(0, usize::MAX)).held() as f64;
            match error.kind {
                ModelErrorKind::RateLimited => self.lower_limit(self.limit.min(held) / 2.0, GROWTH_AFTER_RATE_LIMIT),
                _ => self.lower_limit(LIMIT_AFTER_OUTAGE, GROWTH_AFTER_OUTAGE),
            }
        }
        let (next_probe, between_probes) = match &self.outage {
            Some(outage) => (outage.next_probe, outage.between_probes),
            None => (Instant::now() + FIRST_PROBE, FIRST_PROBE),
        };
        let named = Instant::now() + error.retry_after.unwrap_or_default().min(LONGEST_NAMED_WAIT);
        // The provider's own words may quote a request, and other tenants' tasks will be told this.
        let error = Failure::new(error.kind.code(), "its latest requests have failed");
        self.outage = Some(Outage { error, next_probe: next_probe.max(named), between_probes });
    }
}

#[cfg(test)]
mod tests;
