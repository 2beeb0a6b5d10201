//! What is happening to each task right now, for those who watch it.
//!
//! Nothing is queued per reader. Each reader pulls from a shared state at its own pace, and one that
//! falls behind reads the journal instead, so it loses nothing and slows nobody.

use std::{collections::VecDeque, sync::Arc};

use dalsegno_core::{Event, EventRecord};
use dashmap::DashMap;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

const RECENT_RECORDS: usize = 16;

#[derive(Default)]
pub(in crate::runtime) struct EventBus(DashMap<Arc<str>, Entry>);

#[derive(Default)]
struct Entry {
    state: watch::Sender<Live>,
    events: watch::Sender<()>,
    holders: usize,
}

#[derive(Default)]
pub(in crate::runtime) struct Live {
    /// The latest durable event that this node knows of.
    pub seq: i64,
    pub recent: VecDeque<Arc<EventRecord>>,
    pub draft: Option<LiveReply>,
    /// Whether the latest event was written by this node, and not just heard of.
    pub is_first_hand: bool,
}

/// A reply that is still arriving. It is never stored.
#[derive(PartialEq, Serialize, Deserialize)]
pub(in crate::runtime) struct LiveReply {
    /// The `model.started` that it follows.
    pub seq: i64,
    pub step: u32,
    pub attempt: u32,
    pub text: String,
}

/// Keeps a task's live state in memory while a worker or a reader holds it.
pub(in crate::runtime) struct Channel {
    bus: Arc<EventBus>,
    task_id: Arc<str>,
    state: watch::Sender<Live>,
    /// Changes with each event, but not with a reply's text.
    events: watch::Sender<()>,
}

impl EventBus {
    pub fn channel(self: &Arc<Self>, task_id: &Arc<str>) -> Channel {
        let mut entry = self.0.entry(task_id.clone()).or_default();
        entry.holders += 1;
        Channel {
            bus: self.clone(),
            task_id: task_id.clone(),
            state: entry.state.clone(),
            events: entry.events.clone(),
        }
    }
}

impl Channel {
    /// To every change, and to events alone.
    pub fn subscribe(&self) -> (watch::Receiver<Live>, watch::Receiver<()>) {
        (self.state.subscribe(), self.events.subscribe())
    }

    pub fn peek(&self) -> watch::Ref<'_, Live> {
        self.state.borrow()
    }

    /// Extends the reply that follows event `seq`, unless another worker has moved on from it.
    pub fn add_text(&self, seq: i64, text: &str) {
        self.state.send_modify(|live| {
            if let Some(draft) = live.draft.as_mut().filter(|draft| draft.seq == seq) {
                draft.text.push_str(text);
            }
        });
    }

    /// Another node has stored events up to `seq`.
    pub fn heard_of(&self, seq: i64) {
        let is_news = self.state.send_if_modified(|live| {
            let is_news = seq > live.seq;
            if is_news {
                (live.seq, live.draft, live.is_first_hand) = (seq, None, false);
            }
            is_news
        });
        self.events.send_if_modified(|()| is_news);
    }

    /// Another node has sent part of a reply. After a gap the draft is dropped, so that it is asked for anew.
    pub fn heard_text(&self, offset: usize, piece: LiveReply) {
        self.heard_of(piece.seq);
        self.state.send_modify(|live| {
            if live.seq == piece.seq {
                let draft = live.draft.get_or_insert(LiveReply { text: String::new(), ..piece });
                match draft.text.len().checked_sub(offset) {
                    Some(known) => draft.text.push_str(piece.text.get(known..).unwrap_or_default()),
                    None => live.draft = None,
                }
            }
        });
    }

    pub fn add_records(&self, records: &[Arc<EventRecord>]) {
        let Some(last) = records.last() else { return };
        let is_watched = self.state.receiver_count() > 0;
        self.state.send_modify(|live| {
            live.seq = live.seq.max(last.seq);
            live.is_first_hand = true;
            live.draft = match &last.event {
                Event::ModelStarted(it) => {
                    Some(LiveReply { seq: last.seq, step: it.step, attempt: it.attempt, text: String::new() })
                }
                _ => None,
            };
            live.recent.extend(records.iter().filter(|_| is_watched).cloned());
            live.recent.drain(..live.recent.len().saturating_sub(RECENT_RECORDS));
        });
        self.events.send_replace(());
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        self.bus.0.remove_if_mut(&self.task_id, |_, entry| {
            entry.holders -= 1;
            entry.holders == 0
        });
    }
}
