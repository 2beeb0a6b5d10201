//! Chooses between the writer's queues, so that a quiet tenant's write is not behind a busy tenant's.
//!
//! A tenant keeps to one queue while it has writes there, so a lone tenant's writes still share their commits.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

pub(super) struct Balance(Mutex<State>);

struct State {
    bytes_by_queue: Vec<usize>,
    tenants: HashMap<Arc<str>, Share>,
}

struct Share {
    queue: usize,
    writes: usize,
}

/// Counts a write against its queue until it is dropped.
pub(super) struct Choice<'a> {
    pub queue: usize,
    balance: &'a Balance,
    tenant: Arc<str>,
    bytes: usize,
}

impl Balance {
    pub fn new(queues: usize) -> Self {
        Self(Mutex::new(State { bytes_by_queue: vec![0; queues], tenants: HashMap::new() }))
    }

    pub fn choose(&self, tenant: Arc<str>, bytes: usize) -> Choice<'_> {
        let State { bytes_by_queue, tenants } = &mut *self.state();
        let shortest = (0..bytes_by_queue.len()).min_by_key(|queue| bytes_by_queue[*queue]).unwrap_or(0);
        let share = tenants.entry(tenant.clone()).or_insert(Share { queue: shortest, writes: 0 });
        share.writes += 1;
        bytes_by_queue[share.queue] += bytes;
        Choice { queue: share.queue, balance: self, tenant, bytes }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Choice<'_> {
    fn drop(&mut self) {
        let mut state = self.balance.state();
        state.bytes_by_queue[self.queue] -= self.bytes;
        match state.tenants.get_mut(&self.tenant) {
            Some(share) if share.writes > 1 => share.writes -= 1,
            _ => _ = state.tenants.remove(&self.tenant),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_busy_tenant_keeps_to_its_queue_and_the_others_take_the_shorter_one() {
        let balance = Balance::new(2);
        let writes = [("busy", 900), ("busy", 900), ("a", 10), ("b", 10), ("busy", 900)];
        let choices = writes.map(|(tenant, bytes)| balance.choose(tenant.into(), bytes));
        assert_eq!(choices.each_ref().map(|choice| choice.queue), [0, 0, 1, 1, 0]);
        drop(choices);
        assert_eq!(balance.choose("a".into(), 10).queue, 0);
    }
}
