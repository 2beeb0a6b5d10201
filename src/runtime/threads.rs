//! Adding a task to a thread, and what happens if the thread is busy.

use std::{
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

use dalsegno_core::{Steering, TaskSpec, json};
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, MutexGuard};
use utoipa::ToSchema;

use super::{Runtime, Submission, SubmitError, Subscription};
use crate::store::{Owner, Task, TaskFilter};

const MAX_UNFINISHED: usize = 256;
/// Each lost race means that another node has added a task.
const MAX_RACES: usize = 64;
const LOCKS: usize = 1024;

/// What to do if the thread has a task that has not ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum OnBusy {
    /// Run after it.
    #[default]
    Enqueue,
    /// Answer 409.
    Reject,
    /// Cancel it, and then run.
    Interrupt,
    /// Give it the input as a message, and answer with that task.
    Steer,
}

/// Takes this node's requests for one thread one by one, so that they race only with other nodes.
pub(super) struct ThreadLocks(Vec<Mutex<()>>, RandomState);

impl Default for ThreadLocks {
    fn default() -> Self {
        Self((0..LOCKS).map(|_| Mutex::new(())).collect(), RandomState::new())
    }
}

impl ThreadLocks {
    async fn lock(&self, tenant: &str, thread_id: &str) -> MutexGuard<'_, ()> {
        self.0[self.1.hash_one((tenant, thread_id)) as usize % LOCKS].lock().await
    }
}

impl Runtime {
    pub(super) async fn join(
        self: &Arc<Self>,
        thread_id: &str,
        mut new: Submission,
    ) -> Result<(Task, Subscription), SubmitError> {
        let tenant = new.tenant.clone();
        let _lock = self.thread_locks.lock(&tenant, thread_id).await;
        for _ in 0..MAX_RACES {
            // In this order: a task that slips in between takes the turn, and we try again.
            let thread = self.store.of(&tenant).thread(thread_id).await?;
            if thread.as_ref().is_some_and(|thread| thread.user != new.spec.user) {
                return Err(SubmitError::OthersThread);
            }
            let unfinished = self.store.of(&tenant).unfinished_in_thread(thread_id).await?;
            // A repeat must not be taken for a rival of the task that it made.
            if let Some(earlier) = self.submitted_earlier(&tenant, new.idempotency.as_ref()).await? {
                return Ok(earlier);
            }
            if let Some(steered) = self.steered_earlier(thread_id, &new).await? {
                return Ok(steered);
            }
            match (new.on_busy, unfinished.last()) {
                (OnBusy::Reject, Some((task_id, _))) => return Err(SubmitError::ThreadBusy(task_id.clone())),
                (OnBusy::Steer, Some((task_id, queue)))
                    if *queue.agent == new.spec.agent && is_only_words(&new.spec) =>
                {
                    match self.steer_instead(task_id, &new).await? {
                        Some(steered) => return Ok(steered),
                        None => continue,
                    }
                }
                _ if unfinished.len() >= MAX_UNFINISHED => break,
                _ => {}
            }
            new.spec.turn = thread.map_or(1, |thread| thread.turns + 1);
            let Some(created) = self.create(new.clone(), !unfinished.is_empty()).await? else { continue };
            if new.on_busy == OnBusy::Interrupt && !unfinished.is_empty() {
                self.cancel(tenant, unfinished.into_iter().map(|(task_id, _)| task_id).collect()).await?;
            }
            return Ok(created);
        }
        Err(SubmitError::ThreadFull(MAX_UNFINISHED))
    }

    /// `None` if the task has ended meanwhile.
    async fn steer_instead(
        self: &Arc<Self>,
        task_id: &str,
        new: &Submission,
    ) -> Result<Option<(Task, Subscription)>, SubmitError> {
        for (name, value) in &new.secrets {
            self.put_secret(&new.tenant, &Owner::Task(task_id.into()), name, value, None).await?;
        }
        let steering = Steering::new(new.spec.input.clone(), new.spec.untrusted, steering_key(new));
        if !self.steer(new.tenant.clone(), task_id.to_owned(), steering).await? {
            return Ok(None);
        }
        self.rejoin(&new.tenant, task_id).await
    }

    async fn steered_earlier(
        self: &Arc<Self>,
        thread_id: &str,
        new: &Submission,
    ) -> Result<Option<(Task, Subscription)>, SubmitError> {
        let Some(key) = steering_key(new) else { return Ok(None) };
        let thread = TaskFilter { thread_id: Some(thread_id.into()), ..TaskFilter::default() };
        match self.store.of(&new.tenant).steered_task(thread, &key).await? {
            Some(task_id) => self.rejoin(&new.tenant, &task_id).await,
            None => Ok(None),
        }
    }
}

fn steering_key(new: &Submission) -> Option<String> {
    new.idempotency.as_ref().filter(|_| new.on_busy == OnBusy::Steer).map(json::request_hash)
}

/// A message cannot carry the rest, so such a request gets a task of its own.
fn is_only_words(spec: &TaskSpec) -> bool {
    spec.files.is_empty() && spec.output_schema.is_none() && json::is_default(&spec.budget)
}
