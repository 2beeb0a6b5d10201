//! A worker's hold on one task: its session, the events not yet durable, and its inbox.
//!
//! Facts are recorded at once and ride along with the next commit. A step that cannot be taken back
//! is applied only after the store has accepted it, which it does only while no letter is unread.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::{Runtime, live::Channel};
use crate::{
    clock,
    session::{Event, Letter, Record, TaskSession},
    store::{self, Append, Hold, Lease, NewTask, StoreError, Turn},
};

const FIRST_RETRY: Duration = Duration::from_millis(50);
const SLOWEST_RETRY: Duration = Duration::from_secs(2);
/// About five seconds' worth, in case the refusal comes from a change that is still under way.
const MAX_REFUSALS: u32 = 7;

/// Why a worker stopped short.
pub(super) enum Halt {
    /// The lease is void.
    Lost,
    Store(StoreError),
}

impl From<StoreError> for Halt {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

/// How the rest of the node gets a worker's attention. Only a hint: the store has the last word.
pub(super) struct Doorbell {
    pub epoch: i64,
    has_mail: AtomicBool,
    rung: Notify,
    /// Drop whatever can be repeated, and give the task up.
    pub leave: CancellationToken,
}

impl Doorbell {
    pub fn ring(&self) {
        self.has_mail.store(true, Ordering::Release);
        self.rung.notify_one();
    }
}

/// Lists a doorbell for as long as its worker lives.
struct Listing {
    runtime: Arc<Runtime>,
    task_id: Arc<str>,
    doorbell: Arc<Doorbell>,
}

impl Drop for Listing {
    fn drop(&mut self) {
        // The task may have been claimed again already.
        self.runtime.doorbells.remove_if(&self.task_id, |_, listed| Arc::ptr_eq(listed, &self.doorbell));
    }
}

pub(super) struct Owner {
    pub session: Box<TaskSession>,
    pub channel: Channel,
    runtime: Arc<Runtime>,
    pub lease: Lease,
    listing: Listing,
    unsaved: Vec<Arc<Record>>,
    /// Tasks to create with the next commit.
    pub children: Vec<NewTask>,
    saved_seq: i64,
    mail_read: i64,
    has_read_letters: bool,
    is_held: bool,
    /// When the latest append that passed the fence was sent.
    confirmed: Option<Instant>,
}

impl Owner {
    pub async fn new(runtime: Arc<Runtime>, lease: Lease, fresh: Option<Box<TaskSession>>) -> Result<Self, Halt> {
        let Lease { task_id, lane, .. } = &lease;
        let doorbell = Arc::new(Doorbell {
            epoch: lease.epoch,
            has_mail: AtomicBool::new(fresh.is_none()),
            rung: Notify::new(),
            leave: runtime.stop_repeatable_work.child_token(),
        });
        runtime.doorbells.insert(task_id.clone(), doorbell.clone());
        let listing = Listing { runtime: runtime.clone(), task_id: task_id.clone(), doorbell };
        let load = || async {
            let journal = runtime.store.of(&lane.tenant).journal(task_id).await?;
            runtime.session(&lane.tenant, task_id.clone(), &journal).await.map(Box::new)
        };
        let session = match fresh {
            Some(session) => session,
            None => Box::pin(persist(&runtime, load)).await?,
        };
        let mut owner = Self {
            channel: runtime.hub.channel(task_id),
            saved_seq: session.seq(),
            session,
            runtime,
            lease,
            listing,
            unsaved: Vec::new(),
            children: Vec::new(),
            mail_read: 0,
            has_read_letters: false,
            is_held: true,
            confirmed: None,
        };
        owner.read_inbox().await?;
        owner.session.take_up().for_each(|event| owner.record(event));
        Ok(owner)
    }

    pub fn is_held(&self) -> bool {
        self.is_held
    }

    pub fn must_leave(&self) -> bool {
        self.runtime.is_draining() || self.listing.doorbell.leave.is_cancelled()
    }

    pub fn record(&mut self, event: Event) {
        let record = self.number(event);
        self.session.apply(&record);
        self.unsaved.push(record);
    }

    /// Makes `event`, and all before it, durable. `false` if a letter came first: decide again.
    pub async fn commit(&mut self, event: Event) -> Result<bool, Halt> {
        let hold = event.ending().map_or(Hold::Keep, |(status, _)| Hold::End(status));
        let record = self.number(event);
        let is_saved = self.save(Some(record.clone()), hold, true).await?;
        if is_saved {
            self.session.apply(&record);
        }
        Ok(is_saved)
    }

    /// Makes what has been recorded durable.
    pub async fn flush(&mut self) -> Result<(), Halt> {
        if !self.unsaved.is_empty() {
            self.save(None, Hold::Keep, false).await?;
        }
        Ok(())
    }

    /// The same if that holds a result, so that a crash in the next call cannot undo a call that has ended.
    pub async fn flush_results(&mut self) -> Result<(), Halt> {
        let has_result = self.unsaved.iter().any(|record| matches!(record.event, Event::ToolCompleted(_)));
        if has_result { self.flush().await } else { Ok(()) }
    }

    /// A node that has been frozen or cut off must start nothing, since the task may be another's by now.
    /// An append leaves at least half a lease, so a recent one is proof enough.
    pub async fn confirm_lease(&mut self) -> Result<(), Halt> {
        if let Some(lease) = self.runtime.store.lease()
            && self.confirmed.is_none_or(|confirmed| confirmed.elapsed() > lease / 3)
        {
            self.save(None, Hold::Keep, false).await?;
        }
        Ok(())
    }

    /// Gives the task up, unless a letter came first.
    pub async fn let_go(&mut self, hold: Hold) -> Result<(), Halt> {
        if self.save(None, hold, true).await? {
            self.runtime.note_own(&self.lease.task_id);
            match hold {
                Hold::Requeue(_) => self.runtime.queued(&self.lease.lane),
                // The dispatcher has a new time to wake at.
                Hold::Park(_) | Hold::Keep | Hold::AwaitTurn | Hold::End(_) => self.runtime.pool.wake.notify_one(),
            }
        }
        Ok(())
    }

    pub async fn read_inbox(&mut self) -> Result<(), Halt> {
        if self.listing.doorbell.has_mail.swap(false, Ordering::AcqRel) {
            let (mail, letters) = self.unread_letters().await?;
            self.mail_read = mail;
            for letter in letters {
                self.has_read_letters = true;
                if let Some(event) = self.session.receive(letter) {
                    self.record(event);
                }
            }
        }
        Ok(())
    }

    /// Awaits `work`, unless the task is cancelled or must be given up first.
    pub async fn unless_interrupted<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let doorbell = &self.listing.doorbell;
        let cancelled = async {
            loop {
                doorbell.rung.notified().await;
                if self.unread_letters().await.is_ok_and(|(_, letters)| letters.contains(&Letter::Cancel)) {
                    break;
                }
            }
        };
        tokio::select! {
            biased;
            done = work => Some(done),
            () = cancelled => None,
            () = doorbell.leave.cancelled() => None,
        }
    }

    async fn unread_letters(&self) -> store::Result<(i64, Vec<Letter>)> {
        Box::pin(persist(&self.runtime, || self.runtime.store.letters(&self.lease, self.mail_read))).await
    }

    fn number(&self, event: Event) -> Arc<Record> {
        Arc::new(Record { seq: self.session.seq() + 1, at: clock::now(), event })
    }

    async fn save(&mut self, last: Option<Arc<Record>>, hold: Hold, unless_mail: bool) -> Result<bool, Halt> {
        // Any append but the one that starts a model call comes after that call.
        let starts_call = last.as_ref().is_some_and(|last| matches!(last.event, Event::ModelStarted(_)));
        let records: Vec<_> = self.unsaved.iter().cloned().chain(last).collect();
        let append = Arc::new(Append {
            letters: records.iter().filter_map(|record| self.session.letter_for(&record.event)).collect(),
            exchange_key: records.last().and_then(|last| self.session.exchange_key(&last.event)),
            webhook: self.session.goal().webhook.clone(),
            drops_reservation: !starts_call && self.runtime.spend_limits(&self.lease.lane).next().is_some(),
            lease: self.lease.clone(),
            after_seq: self.saved_seq,
            records,
            mail_read: self.mail_read,
            clears_inbox: self.has_read_letters,
            unless_mail,
            tally: self.session.tally().clone(),
            user: self.session.goal().user.clone(),
            last_unpaid_seq: self.session.goal().last_unpaid_seq(),
            turn: Turn::of(self.session.goal()),
            hold,
            children: std::mem::take(&mut self.children),
        });
        let sent = Instant::now();
        let is_accepted = persist(&self.runtime, || self.runtime.store.append(append.clone())).await?;
        if !is_accepted && !Box::pin(self.landed_earlier(&append)).await? {
            self.listing.doorbell.ring();
            return Ok(false);
        }
        self.confirmed = Some(sent);
        self.unsaved.clear();
        self.saved_seq = append.last_seq();
        self.has_read_letters = false;
        self.is_held = hold == Hold::Keep;
        self.runtime.publish(&self.lease, self.session.created_at(), &self.channel, &append.records);
        self.runtime.announce(&append).await;
        Ok(true)
    }

    /// Why was an append refused? An attempt that seemed to fail may have landed after all.
    async fn landed_earlier(&self, append: &Append) -> Result<bool, Halt> {
        let Lease { task_id, lane, epoch } = &self.lease;
        let head = persist(&self.runtime, || self.runtime.store.of(&lane.tenant).head(task_id)).await?;
        let head = head.filter(|head| head.epoch == *epoch).ok_or(Halt::Lost)?;
        let is_untouched = head.seq == append.after_seq && head.status == Hold::Keep.status();
        Ok(!is_untouched)
    }
}

/// Tries until the database is back, because a worker may hold the only record of what a tool did.
pub(super) async fn persist<T, F>(runtime: &Runtime, attempt: impl Fn() -> F) -> store::Result<T>
where
    F: Future<Output = store::Result<T>>,
{
    let (mut delay, mut refusals) = (FIRST_RETRY, 0);
    loop {
        match attempt().await {
            Err(error @ StoreError::Database(_)) if !runtime.stopped.is_cancelled() && refusals < MAX_REFUSALS => {
                refusals += u32::from(!error.is_outage());
                if delay == FIRST_RETRY {
                    tracing::warn!(%error, "the task waits for the database");
                }
                tokio::time::sleep(delay).await;
                delay = (delay * 2).min(SLOWEST_RETRY);
            }
            done => return done,
        }
    }
}
