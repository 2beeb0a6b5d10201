//! Where a task stands in its life, and in its journal.

use super::calls::Calls;
use crate::{Event, EventRecord, Permission, Time};

/// How often a task may be taken up without progress before it is taken to be what kills workers.
pub const MAX_FRUITLESS_RESUMES: u32 = 20;

#[derive(Default)]
pub struct Lifecycle {
    created_at: Time,
    seq: i64,
    /// Roughly, the bytes of its events.
    size: usize,
    now: Time,
    has_started: bool,
    is_cancelled: bool,
    has_ended: bool,
    has_answered: bool,
    fruitless_resumes: u32,
    /// It stays set while the task winds down, although that counts as getting further.
    is_stalled: bool,
    /// The permissions that the journal last told of.
    tightened: Vec<Permission>,
}

impl Lifecycle {
    pub fn new(created_at: Time, size: usize) -> Self {
        Self { created_at, seq: 1, size, now: created_at, ..Self::default() }
    }

    pub fn apply(&mut self, record: &EventRecord, calls: &Calls) {
        (self.seq, self.now) = (record.seq, record.at);
        self.size += record.event.size();
        match &record.event {
            Event::TaskStarted => self.has_started = true,
            // A task that waits for others is woken by every signal, even by a repeat that brings nothing.
            Event::TaskResumed if !calls.wait_for_others() => {
                self.fruitless_resumes += 1;
                self.is_stalled |= self.fruitless_resumes > MAX_FRUITLESS_RESUMES;
            }
            Event::ActionRequired { action } if action.child_id.is_some() => self.fruitless_resumes = 0,
            Event::ModelCompleted(_)
            | Event::ModelRetrying { .. }
            | Event::ModelWaiting { .. }
            | Event::ToolWaiting { .. }
            | Event::ToolCompleted(_)
            | Event::ActionResolved(_)
            | Event::MessageAdded(_)
            | Event::MessageAnswered(_) => self.fruitless_resumes = 0,
            Event::PermissionsTightened { tools } => self.tightened.clone_from(tools),
            Event::TaskRetried { .. } => (self.has_ended, self.is_stalled, self.fruitless_resumes) = (false, false, 0),
            Event::CancelRequested => self.is_cancelled = true,
            Event::TaskCompleted(_) => (self.has_ended, self.has_answered) = (true, true),
            Event::TaskFailed(_) | Event::TaskCancelled(_) => self.has_ended = true,
            _ => {}
        }
    }

    /// What a worker records when it takes the task up, given what the operator has restricted by now.
    pub fn resume(&self, tightened: &[Permission]) -> impl Iterator<Item = Event> + use<> {
        let is_news = *tightened != self.tightened && !self.has_ended;
        let news = is_news.then(|| Event::PermissionsTightened { tools: tightened.to_vec() });
        let start = if self.has_started { Event::TaskResumed } else { Event::TaskStarted };
        // All that is left of a cancelled task is to close it.
        (!self.is_cancelled && !self.has_ended).then_some(start).into_iter().chain(news)
    }

    pub fn created_at(&self) -> Time {
        self.created_at
    }

    pub fn seq(&self) -> i64 {
        self.seq
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// The time of the latest event, which is the only clock a session has.
    pub fn now(&self) -> Time {
        self.now
    }

    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled
    }

    pub fn is_stalled(&self) -> bool {
        self.is_stalled
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    pub fn has_answered(&self) -> bool {
        self.has_answered
    }
}
