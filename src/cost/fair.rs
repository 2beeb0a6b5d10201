//! A semaphore at which tenants take turns, however many waiters each of them has.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use tokio::sync::oneshot;

use super::Meter;

#[derive(Clone)]
pub struct FairSemaphore(Arc<Mutex<State>>);

struct State {
    capacity: usize,
    per_tenant: usize,
    held: usize,
    shares: HashMap<Arc<str>, Share>,
    /// The tenants that have a waiter, in the order in which they are served.
    rotation: VecDeque<Arc<str>>,
}

#[derive(Default)]
struct Share {
    held: usize,
    waiters: VecDeque<oneshot::Sender<Turn>>,
}

/// One place, given back on drop.
pub struct Turn {
    semaphore: FairSemaphore,
    tenant: Arc<str>,
}

impl FairSemaphore {
    /// Whatever `per_tenant` leaves of `capacity` is free for a newcomer, even while one tenant takes all that it can.
    pub fn new(capacity: usize, per_tenant: usize) -> Self {
        let (shares, rotation) = Default::default();
        Self(Arc::new(Mutex::new(State { capacity, per_tenant, held: 0, shares, rotation })))
    }

    /// For the tenant whose work this is.
    pub async fn acquire(&self) -> Turn {
        self.acquire_for(Meter::current_tenant()).await
    }

    pub async fn acquire_for(&self, tenant: Arc<str>) -> Turn {
        loop {
            let granted = {
                let mut state = self.state();
                if state.take(&tenant) {
                    return Turn { semaphore: self.clone(), tenant };
                }
                state.enqueue(&tenant)
            };
            if let Ok(turn) = granted.await {
                return turn;
            }
        }
    }

    pub fn try_acquire_for(&self, tenant: &Arc<str>) -> Option<Turn> {
        let is_taken = self.state().take(tenant);
        is_taken.then(|| Turn { semaphore: self.clone(), tenant: tenant.clone() })
    }

    /// Turns that are held stay valid.
    pub fn set_capacity(&self, capacity: usize) {
        let mut state = self.state();
        state.capacity = capacity;
        self.grant(state);
    }

    pub fn held(&self) -> usize {
        self.state().held
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn grant(&self, mut state: MutexGuard<'_, State>) {
        let granted: Vec<_> = std::iter::from_fn(|| state.next_waiter()).collect();
        // A turn whose waiter has just left is dropped here, and that takes the lock.
        drop(state);
        for (tenant, waiter) in granted {
            _ = waiter.send(Turn { semaphore: self.clone(), tenant });
        }
    }
}

impl State {
    /// There is room only if nobody who could use it is waiting, so this overtakes no one.
    fn take(&mut self, tenant: &Arc<str>) -> bool {
        let has_room = self.held < self.capacity && self.shares.get(tenant).is_none_or(|it| it.held < self.per_tenant);
        if has_room {
            self.held += 1;
            self.shares.entry(tenant.clone()).or_default().held += 1;
        }
        has_room
    }

    fn enqueue(&mut self, tenant: &Arc<str>) -> oneshot::Receiver<Turn> {
        let (waiter, granted) = oneshot::channel();
        let waiters = &mut self.shares.entry(tenant.clone()).or_default().waiters;
        if waiters.is_empty() {
            self.rotation.push_back(tenant.clone());
        }
        waiters.push_back(waiter);
        granted
    }

    fn next_waiter(&mut self) -> Option<(Arc<str>, oneshot::Sender<Turn>)> {
        while self.held < self.capacity {
            let may_go = |tenant: &Arc<str>| self.shares.get(tenant).is_some_and(|it| it.held < self.per_tenant);
            let tenant = self.rotation.remove(self.rotation.iter().position(may_go)?)?;
            let waiters = &mut self.shares.get_mut(&tenant)?.waiters;
            let waiter = std::iter::from_fn(|| waiters.pop_front()).find(|waiter| !waiter.is_closed());
            self.rotation.extend((!waiters.is_empty()).then(|| tenant.clone()));
            match waiter {
                Some(waiter) if self.take(&tenant) => return Some((tenant, waiter)),
                _ => self.forget_if_idle(&tenant),
            }
        }
        None
    }

    fn release(&mut self, tenant: &Arc<str>) {
        self.held -= 1;
        self.shares.entry(tenant.clone()).and_modify(|share| share.held -= 1);
        self.forget_if_idle(tenant);
        // It has just had a turn, so whoever came meanwhile goes first.
        if self.rotation.front() == Some(tenant) {
            self.rotation.rotate_left(1);
        }
    }

    fn forget_if_idle(&mut self, tenant: &str) {
        if self.shares.get(tenant).is_some_and(|share| share.held == 0 && share.waiters.is_empty()) {
            self.shares.remove(tenant);
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let mut state = self.semaphore.state();
        state.release(&self.tenant);
        self.semaphore.grant(state);
    }
}

#[cfg(test)]
mod tests {
    use futures_util::{FutureExt, future::join_all};

    use super::*;

    #[tokio::test]
    async fn tenants_alternate_however_many_waiters_each_has() {
        let (semaphore, order) = (FairSemaphore::new(1, 1), Mutex::new(String::new()));
        let work = async |tenant: char| {
            let _turn = semaphore.acquire_for(tenant.to_string().into()).await;
            order.lock().unwrap().push(tenant);
            tokio::task::yield_now().await;
        };
        join_all("aaaaabbc".chars().map(work)).await;
        assert_eq!(*order.lock().unwrap(), "abcabaaa");
        assert!(semaphore.state().shares.is_empty());
    }

    #[tokio::test]
    async fn one_tenant_leaves_room_and_a_waiter_that_has_left_takes_none() {
        let (semaphore, [a, b]) = (FairSemaphore::new(2, 1), ["a", "b"].map(Arc::from));
        let first = semaphore.acquire_for(Arc::clone(&a)).await;
        assert!(semaphore.acquire_for(a.clone()).now_or_never().is_none());
        assert!(semaphore.try_acquire_for(&b).is_some());
        drop(first);
        assert_eq!(semaphore.held(), 0);

        semaphore.set_capacity(0);
        let mut waiter = Box::pin(semaphore.acquire_for(a));
        assert!(waiter.as_mut().now_or_never().is_none());
        semaphore.set_capacity(1);
        assert!(waiter.now_or_never().is_some());
    }
}
