//! The bounded worker pool: who may run now, and who gets a worker when one comes free.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use tokio::sync::Notify;

use crate::{cost::memory, registry::Registry, store::QueueKey};

const PER_TENANT_WHILE_MEMORY_IS_SHORT: usize = 8;

pub(in crate::runtime) struct Pool {
    state: Mutex<State>,
    /// Notified when the dispatcher may have something to do.
    pub wake: Notify,
}

#[derive(Default)]
struct State {
    workers: usize,
    per_tenant: usize,
    per_agent: usize,
    /// The agents that the config gives a limit of their own.
    own_limits: HashMap<String, usize>,
    running: usize,
    by_tenant: HashMap<Arc<str>, usize>,
    by_queue: HashMap<QueueKey, usize>,
    /// The queues that are not empty. A newcomer to one of them must queue too.
    backlog: HashSet<QueueKey>,
}

impl State {
    /// How many tasks the queue's tenant is running, and how many the queue is.
    fn load(&self, queue: &QueueKey) -> (usize, usize) {
        (self.by_tenant.get(&queue.tenant).copied().unwrap_or(0), self.by_queue.get(queue).copied().unwrap_or(0))
    }
}

/// One worker, given back on drop.
pub(in crate::runtime) struct WorkerSlot {
    pool: Arc<Pool>,
    queue: QueueKey,
}

impl Pool {
    pub fn new(registry: &Registry, max_workers: usize) -> Self {
        let pool = Self { state: Mutex::default(), wake: Notify::new() };
        pool.set_limits(registry, max_workers);
        pool
    }

    /// Tasks that are running go on, even beyond the new limits.
    pub fn set_limits(&self, Registry { config, agents, .. }: &Registry, max_workers: usize) {
        let (mut server, mut state) = (config.server.clone(), self.state());
        server.workers = server.workers.min(max_workers);
        (state.workers, state.per_tenant, state.per_agent) =
            (server.workers, server.max_running_per_tenant(), server.max_running_per_agent());
        let all = agents.agents().chain(agents.workflows(None));
        state.own_limits = all.filter_map(|(name, agent)| Some((name.into(), agent.definition.max_running?))).collect();
        self.wake.notify_one();
    }

    pub fn workers(&self) -> usize {
        self.state().workers
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn busy(&self) -> usize {
        self.state().running
    }

    /// A worker for a task that has just arrived, if that takes nobody's turn.
    pub fn admit(self: &Arc<Self>, queue: &QueueKey) -> Option<WorkerSlot> {
        let mut state = self.state();
        (!state.backlog.contains(queue) && self.has_room(&state, queue)).then(|| self.take(&mut state, queue))
    }

    /// Notes that a task has been queued.
    pub fn queued(&self, queue: &QueueKey) {
        self.state().backlog.insert(queue.clone());
        self.wake.notify_one();
    }

    pub fn wake_if_backlog(&self) {
        if !self.state().backlog.is_empty() {
            self.wake.notify_one();
        }
    }

    /// Shares up to `most` free workers between the queues that have tasks due. Each goes to the tenant,
    /// and then the agent, that is running fewest, so a long batch cannot starve a chat.
    pub fn share(self: &Arc<Self>, due: Vec<QueueKey>, most: usize) -> HashMap<QueueKey, Vec<WorkerSlot>> {
        let mut state = self.state();
        let mut shares = HashMap::<_, Vec<_>>::new();
        for _ in 0..most {
            let open = due.iter().filter(|queue| self.has_room(&state, queue));
            let Some(queue) = open.min_by_key(|queue| state.load(queue)) else { break };
            shares.entry(queue.clone()).or_default().push(self.take(&mut state, queue));
        }
        state.backlog = due.into_iter().collect();
        shares
    }

    fn has_room(&self, state: &State, queue: &QueueKey) -> bool {
        let (of_tenant, of_agent) = state.load(queue);
        let per_agent = state.own_limits.get(&*queue.agent).copied().unwrap_or(state.per_agent);
        state.running < state.workers
            && of_tenant < state.per_tenant
            && of_agent < per_agent
            && (of_tenant < PER_TENANT_WHILE_MEMORY_IS_SHORT || !memory::is_short())
    }

    fn take(self: &Arc<Self>, state: &mut State, queue: &QueueKey) -> WorkerSlot {
        state.running += 1;
        *state.by_tenant.entry(queue.tenant.clone()).or_default() += 1;
        *state.by_queue.entry(queue.clone()).or_default() += 1;
        WorkerSlot { pool: self.clone(), queue: queue.clone() }
    }
}

impl Drop for WorkerSlot {
    fn drop(&mut self) {
        let mut state = self.pool.state();
        state.running -= 1;
        count_down(&mut state.by_tenant, &self.queue.tenant);
        count_down(&mut state.by_queue, &self.queue);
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
