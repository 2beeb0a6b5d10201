//! The bounded worker pool: who may run now, and who gets a worker when one comes free.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use tokio::sync::Notify;

use super::Setup;
use crate::store::Lane;

pub(super) struct Pool {
    workers: usize,
    per_tenant: usize,
    per_agent: usize,
    /// The agents that the config gives a limit of their own.
    own_limits: HashMap<String, usize>,
    state: Mutex<State>,
    /// Rung when the dispatcher may have something to do.
    pub wake: Notify,
}

#[derive(Default)]
struct State {
    running: usize,
    by_tenant: HashMap<Arc<str>, usize>,
    by_lane: HashMap<Lane, usize>,
    /// Lanes whose queue is not empty. A newcomer to one of them must queue too.
    backlog: HashSet<Lane>,
}

impl State {
    /// How many tasks the lane's tenant is running, and how many the lane is.
    fn load(&self, lane: &Lane) -> (usize, usize) {
        (self.by_tenant.get(&lane.tenant).copied().unwrap_or(0), self.by_lane.get(lane).copied().unwrap_or(0))
    }
}

/// One worker, given back on drop.
pub(super) struct Slot {
    pool: Arc<Pool>,
    lane: Lane,
}

impl Pool {
    pub fn new(Setup { server, catalog, .. }: &Setup) -> Self {
        let own_limits = catalog
            .agents()
            .chain(catalog.workflows(None))
            .filter_map(|(name, agent)| Some((name.into(), agent.definition.max_running?)));
        Self {
            workers: server.workers,
            per_tenant: server.max_running_per_tenant(),
            per_agent: server.max_running_per_agent(),
            own_limits: own_limits.collect(),
            state: Mutex::default(),
            wake: Notify::new(),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn busy(&self) -> usize {
        self.state().running
    }

    /// A worker for a task that has just arrived, if that takes nobody's turn.
    pub fn admit(self: &Arc<Self>, lane: &Lane) -> Option<Slot> {
        let mut state = self.state();
        (!state.backlog.contains(lane) && self.has_room(&state, lane)).then(|| self.take(&mut state, lane))
    }

    /// Notes that a task has been queued.
    pub fn queued(&self, lane: &Lane) {
        self.state().backlog.insert(lane.clone());
        self.wake.notify_one();
    }

    /// Shares up to `most` free workers between the lanes that have tasks due. Each goes to the tenant,
    /// and then the agent, that is running fewest, so a long batch cannot starve a chat.
    pub fn share(self: &Arc<Self>, due: Vec<Lane>, most: usize) -> HashMap<Lane, Vec<Slot>> {
        let mut state = self.state();
        let mut shares = HashMap::<_, Vec<_>>::new();
        for _ in 0..most {
            let open = due.iter().filter(|lane| self.has_room(&state, lane));
            let Some(lane) = open.min_by_key(|lane| state.load(lane)) else { break };
            shares.entry(lane.clone()).or_default().push(self.take(&mut state, lane));
        }
        state.backlog = due.into_iter().collect();
        shares
    }

    fn has_room(&self, state: &State, lane: &Lane) -> bool {
        let (of_tenant, of_agent) = state.load(lane);
        let per_agent = self.own_limits.get(&*lane.agent).copied().unwrap_or(self.per_agent);
        state.running < self.workers && of_tenant < self.per_tenant && of_agent < per_agent
    }

    fn take(self: &Arc<Self>, state: &mut State, lane: &Lane) -> Slot {
        state.running += 1;
        *state.by_tenant.entry(lane.tenant.clone()).or_default() += 1;
        *state.by_lane.entry(lane.clone()).or_default() += 1;
        Slot { pool: self.clone(), lane: lane.clone() }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut state = self.pool.state();
        state.running -= 1;
        count_down(&mut state.by_tenant, &self.lane.tenant);
        count_down(&mut state.by_lane, &self.lane);
        if !state.backlog.is_empty() {
            self.pool.wake.notify_one();
        }
    }
}

fn count_down<K: Eq + std::hash::Hash>(counts: &mut HashMap<K, usize>, key: &K) {
    match counts.get_mut(key) {
        Some(count) if *count > 1 => *count -= 1,
        _ => _ = counts.remove(key),
    }
}
