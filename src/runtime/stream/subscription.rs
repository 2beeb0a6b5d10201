//! One reader's way through a task: every event exactly once and in order, with reply text in between.

use std::{sync::Arc, time::Duration};

use dalsegno_core::{Event, EventRecord, json::is_default};
use futures_util::future::OptionFuture;
use serde::{Deserialize, Serialize};
use tokio::{sync::watch, time::Instant};
use utoipa::ToSchema;

use super::{
    cluster_bus::Notification,
    live::{Channel, Live},
};
use crate::{
    runtime::Runtime,
    store::{self, Head, StoreError},
};

/// A reader that has stopped reading holds one page, and an event can have megabytes.
const PAGE: i64 = 16;
/// How often to look for what another node has stored, in case its notification was lost.
const POLL: Duration = Duration::from_secs(1);
/// Text that comes faster than this is sent together. A screen shows no more, and each send costs a system call.
const TEXT_EVERY: Duration = Duration::from_millis(15);

pub enum StreamItem {
    Record(Arc<EventRecord>),
    Delta(Delta),
}

/// Text of a reply that is still arriving.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Delta {
    pub step: u32,
    pub attempt: u32,
    pub text: String,
    /// Drop the text shown so far for this step: `text` is all of it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub replace: bool,
}

pub struct Subscription {
    runtime: Arc<Runtime>,
    tenant: Arc<str>,
    task_id: Arc<str>,
    pub(in crate::runtime) channel: Channel,
    live: watch::Receiver<Live>,
    events: watch::Receiver<()>,
    /// Set while the latest thing that it gave out is text.
    next_text: Option<Instant>,
    /// The latest event known to be stored.
    stored: i64,
    position: Position,
    /// `None` where there are no other nodes.
    next_poll: Option<Instant>,
}

/// What a reader has been given.
#[derive(Default)]
struct Position {
    seq: i64,
    /// The latest event when it joined. Replies up to there are history, and get no deltas.
    joined_at: i64,
    reply: Option<ShownReply>,
    is_at_end: bool,
}

struct ShownReply {
    seq: i64,
    step: u32,
    attempt: u32,
    text: String,
}

impl Runtime {
    /// Follows a task from after event `after`. `None` if the tenant has no such task.
    pub async fn follow(
        self: &Arc<Self>,
        tenant: &Arc<str>,
        task_id: &str,
        after: i64,
    ) -> store::Result<Option<(Head, Subscription)>> {
        // Subscribing before reading leaves no gap for an event to fall into.
        let mut subscription = Subscription::new(self.clone(), tenant.clone(), task_id.into());
        let Some(head) = self.store.of(tenant).head(task_id).await? else { return Ok(None) };
        subscription.stored = head.seq;
        if !head.status.is_ended() {
            subscription.ask_other_nodes();
        }
        subscription.position = Position { seq: after, joined_at: head.seq, ..Position::default() };
        Ok(Some((head, subscription)))
    }
}

impl Subscription {
    pub(in crate::runtime) fn new(runtime: Arc<Runtime>, tenant: Arc<str>, task_id: Arc<str>) -> Self {
        let channel = runtime.events.channel(&task_id);
        let next_poll = runtime.store.lease().map(|_| Instant::now() + POLL);
        let (live, events) = channel.subscribe();
        Self {
            live,
            events,
            next_text: None,
            channel,
            runtime,
            tenant,
            task_id,
            stored: 0,
            position: Position::default(),
            next_poll,
        }
    }

    pub fn tenant(&self) -> &Arc<str> {
        &self.tenant
    }

    pub fn task_id(&self) -> &Arc<str> {
        &self.task_id
    }

    /// Waits for more. Empty after the task's last event, and at shutdown. Safe to cancel.
    pub async fn next(&mut self) -> store::Result<Vec<StreamItem>> {
        let mut items = Vec::new();
        if let Some(due) = self.next_text {
            _ = tokio::time::timeout_at(due, self.events.changed()).await;
        }
        while !self.position.is_at_end {
            if self.next_poll.is_some_and(|due| due <= Instant::now()) {
                self.poll().await?;
            }
            self.take_live(&mut items);
            if items.is_empty() && self.stored > self.position.seq {
                let records =
                    self.runtime.store.of(&self.tenant).records(&self.task_id, self.position.seq, PAGE).await?;
                // An empty page means that the task has been erased.
                self.position.is_at_end = records.is_empty();
                records.into_iter().for_each(|record| self.position.pass(Arc::new(record), &mut items));
            }
            if !items.is_empty() || self.position.is_at_end {
                break;
            }
            tokio::select! {
                biased;
                _ = self.live.changed() => {}
                () = self.runtime.stopped.cancelled() => break,
                Some(()) = OptionFuture::from(self.next_poll.map(tokio::time::sleep_until)) => {}
            }
        }
        self.next_text = matches!(items.last(), Some(StreamItem::Delta(_))).then(|| Instant::now() + TEXT_EVERY);
        Ok(items)
    }

    async fn poll(&mut self) -> store::Result<()> {
        self.next_poll = Some(Instant::now() + POLL);
        if self.ask_other_nodes() {
            match self.runtime.store.of(&self.tenant).head(&self.task_id).await {
                Ok(Some(head)) => self.stored = self.stored.max(head.seq),
                Ok(None) => self.position.is_at_end = true,
                // A reader who only waits can sit out a restart of the database.
                Err(StoreError::Database(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Asks for the task's progress, unless it runs here. Returns whether it asked.
    pub(in crate::runtime) fn ask_other_nodes(&self) -> bool {
        let is_elsewhere = !self.runtime.workers.contains_key(&self.task_id);
        if is_elsewhere {
            let from_start = self.channel.peek().draft.is_none();
            self.runtime.broadcast(Notification::Watch { task_id: self.task_id.clone(), from_start });
        }
        is_elsewhere
    }

    fn take_live(&mut self, items: &mut Vec<StreamItem>) {
        self.events.mark_unchanged();
        let (live, position) = (self.live.borrow_and_update(), &mut self.position);
        self.stored = self.stored.max(live.seq);
        for record in &live.recent {
            if record.seq == position.seq + 1 {
                position.pass(record.clone(), items);
            }
        }
        if let Some(draft) = live.draft.as_ref().filter(|draft| draft.seq == position.seq) {
            let (seq, step, attempt) = (draft.seq, draft.step, draft.attempt);
            position.reply.get_or_insert(ShownReply { seq, step, attempt, text: String::new() });
            position.show(&draft.text, items);
        }
    }
}

impl Position {
    fn pass(&mut self, record: Arc<EventRecord>, items: &mut Vec<StreamItem>) {
        // The end of a reply may overtake its last deltas. They must still add up to the whole.
        if let (Event::ModelCompleted(reply), true) = (&record.event, record.seq > self.joined_at) {
            self.show(reply.shown_content(), items);
        }
        self.reply = match &record.event {
            Event::ModelStarted(it) => {
                Some(ShownReply { seq: record.seq, step: it.step, attempt: it.attempt, text: String::new() })
            }
            _ => None,
        };
        self.seq = record.seq;
        // An ending that was not the latest event when the reader joined is followed by a retry.
        self.is_at_end = record.event.ending().is_some() && record.seq >= self.joined_at;
        items.push(StreamItem::Record(record));
    }

    /// Brings the reader's copy of the current reply up to `whole`.
    fn show(&mut self, whole: &str, items: &mut Vec<StreamItem>) {
        let Some(shown) = self.reply.as_mut().filter(|shown| shown.text != whole) else { return };
        let starts_over = shown.text.is_empty() && (shown.seq <= self.joined_at || shown.attempt > 1);
        let rest = whole.strip_prefix(&shown.text).filter(|_| !starts_over);
        let (text, replace) = (rest.unwrap_or(whole).to_owned(), rest.is_none());
        whole.clone_into(&mut shown.text);
        items.push(StreamItem::Delta(Delta { step: shown.step, attempt: shown.attempt, text, replace }));
    }
}
