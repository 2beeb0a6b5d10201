//! Notifications between nodes: there is work, there is a signal, a task has moved on, here is its reply so far.
//!
//! Any notification may be lost. Dispatchers, workers and readers also poll, so a loss only costs time.
//! Progress is sent only for tasks that a reader on another node has asked to watch.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use dalsegno_core::json;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use super::live::{Channel, LiveReply};
use crate::{
    runtime::Runtime,
    store::{self, Notifications},
};

const BATCH_EVERY: Duration = Duration::from_millis(25);
/// Readers repeat their request more often than this.
const WATCH_LASTS: Duration = Duration::from_secs(3);
const AFTER_ERROR: Duration = Duration::from_secs(1);
/// Escaping can make six bytes of one, and a piece must still fit in a payload.
const PIECE_BYTES: usize = 1024;

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(in crate::runtime) enum Notification {
    Work,
    Signal(Arc<str>),
    /// `from_start` if the reader's node lacks the current reply so far.
    Watch {
        task_id: Arc<str>,
        from_start: bool,
    },
    Stored {
        task_id: Arc<str>,
        seq: i64,
    },
    Text {
        task_id: Arc<str>,
        offset: usize,
        piece: LiveReply,
    },
}

#[derive(Default)]
pub(in crate::runtime) struct ClusterBus {
    outbox: Mutex<Vec<Notification>>,
    watches: Mutex<HashMap<Arc<str>, Watch>>,
    wake: Notify,
}

struct Watch {
    channel: Channel,
    renewed: Instant,
    sent_seq: i64,
    sent_bytes: usize,
}

impl Runtime {
    pub(in crate::runtime) fn broadcast(&self, notification: Notification) {
        if self.store.lease().is_some() {
            let mut outbox = self.cluster_bus.outbox.lock().unwrap_or_else(PoisonError::into_inner);
            if outbox.last() != Some(&notification) {
                outbox.push(notification);
            }
            self.cluster_bus.wake.notify_one();
        }
    }

    pub(in crate::runtime) async fn send_notifications(self: Arc<Self>) {
        loop {
            if !self.flush_notifications().await {
                self.cluster_bus.wake.notified().await;
            }
            tokio::time::sleep(BATCH_EVERY).await;
        }
    }

    /// Returns whether any task is still being watched.
    pub(in crate::runtime) async fn flush_notifications(&self) -> bool {
        let mut notifications =
            std::mem::take(&mut *self.cluster_bus.outbox.lock().unwrap_or_else(PoisonError::into_inner));
        let is_watched = {
            let mut watches = self.cluster_bus.watches.lock().unwrap_or_else(PoisonError::into_inner);
            watches.retain(|_, watch| watch.renewed.elapsed() < WATCH_LASTS);
            watches.iter_mut().for_each(|(task_id, watch)| watch.add_news(task_id, &mut notifications));
            !watches.is_empty()
        };
        if !notifications.is_empty()
            && let Err(error) = self.store.send_notifications(&self.payloads(&notifications)).await
        {
            tracing::debug!(%error, "notifications were lost");
        }
        is_watched
    }

    /// Each payload is this node's id, and then one notification a line.
    fn payloads(&self, notifications: &[Notification]) -> Vec<String> {
        let mut payloads = Vec::<String>::new();
        for line in notifications.iter().map(json::text) {
            match payloads.last_mut() {
                Some(payload) if payload.len() + line.len() < Notifications::MAX_BYTES => payload.extend(["\n", &line]),
                _ => payloads.push(format!("{}\n{line}", self.node_id)),
            }
        }
        payloads
    }

    pub(in crate::runtime) async fn receive_notifications(self: Arc<Self>) {
        while let Err(error) = self.listen().await {
            tracing::debug!(%error, "cannot listen for notifications");
            tokio::time::sleep(AFTER_ERROR).await;
        }
    }

    async fn listen(&self) -> store::Result<()> {
        let Some(mut notifications) = self.store.notifications().await? else { return Ok(()) };
        loop {
            let payload = notifications.next().await?;
            let mut lines = payload.lines();
            if lines.next() != Some(&self.node_id) {
                // A node of a later release may send notifications that this one does not know.
                lines
                    .filter_map(|line| serde_json::from_str(line).ok())
                    .for_each(|notification| self.take_notification(notification));
            }
        }
    }

    fn take_notification(&self, notification: Notification) {
        match notification {
            Notification::Work => self.pool.wake.notify_one(),
            Notification::Signal(task_id) => self.workers.get(&task_id).iter().for_each(|handle| handle.notify()),
            Notification::Stored { task_id, seq } => self.events.channel(&task_id).heard_of(seq),
            Notification::Text { task_id, offset, piece } => self.events.channel(&task_id).heard_text(offset, piece),
            Notification::Watch { task_id, from_start } => {
                // Every node notes the request, since any of them may claim the task next.
                let mut watches = self.cluster_bus.watches.lock().unwrap_or_else(PoisonError::into_inner);
                let watch = watches.entry(task_id).or_insert_with_key(|task_id| Watch {
                    channel: self.events.channel(task_id),
                    renewed: Instant::now(),
                    sent_seq: 0,
                    sent_bytes: 0,
                });
                watch.renewed = Instant::now();
                watch.sent_bytes = if from_start { 0 } else { watch.sent_bytes };
                self.cluster_bus.wake.notify_one();
            }
        }
    }
}

impl Watch {
    fn add_news(&mut self, task_id: &Arc<str>, notifications: &mut Vec<Notification>) {
        let live = self.channel.peek();
        if !live.is_first_hand {
            return;
        }
        if live.seq > self.sent_seq {
            (self.sent_seq, self.sent_bytes) = (live.seq, 0);
            notifications.push(Notification::Stored { task_id: task_id.clone(), seq: live.seq });
        }
        let Some(draft) = &live.draft else { return };
        while let Some(unsent) = draft.text.get(self.sent_bytes..).filter(|unsent| !unsent.is_empty()) {
            let text = &unsent[..unsent.floor_char_boundary(PIECE_BYTES)];
            let piece = LiveReply { text: text.to_owned(), ..*draft };
            notifications.push(Notification::Text { task_id: task_id.clone(), offset: self.sent_bytes, piece });
            self.sent_bytes += text.len();
        }
    }
}
