//! The messages that a model is shown: a task's own, after those that its thread hands on.

mod compaction;
mod digest;
mod refusal;
mod size;
#[cfg(test)]
mod tests;

pub use self::{
    compaction::{Compaction, ContextCompacted, Trigger},
    digest::Digest,
    size::PromptSize,
};
use super::calls::{Calls, Results};
use crate::{Event, Input, LeftOut, Message, ModelCompleted, json};

#[derive(Default)]
pub(crate) struct Context {
    messages: Vec<Message>,
    /// One for each message.
    origins: Vec<Origin>,
    /// The current task's place in its thread.
    turn: u32,
    /// What the latest compaction left of older messages.
    digest: Digest,
    /// What the next task must not be handed.
    refused: Option<LeftOut>,
}

#[derive(Clone, Copy)]
struct Origin {
    turn: u32,
    part: Part,
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    /// What a task was asked and given. It stays until that task has ended.
    Goal,
    Work,
    Digest,
}

impl Context {
    pub fn apply(&mut self, event: &Event, calls: &Calls, results: &Results) {
        match event {
            Event::ModelRetrying { error, .. } => error.left_out.into_iter().for_each(|it| self.leave_out(it)),
            // Providers refuse an assistant message with nothing in it.
            Event::ModelCompleted(reply) if !reply.tool_calls.is_empty() || !reply.content.trim().is_empty() => {
                self.add_work(Message::Assistant(reply.clone()));
            }
            Event::GuardTriggered { guard, notice, .. } if guard.asks_again() => {
                if guard.withdraws_reply() {
                    self.withdraw_reply();
                }
                // Otherwise it follows once the calls are closed.
                if calls.is_empty() {
                    self.add_work(Message::Notice(notice.clone()));
                }
            }
            Event::ResultSummarised(summarised) => {
                if let Some((cut, envelope)) = results.cut_text(&summarised.call_id).zip(summarised.envelope.as_ref()) {
                    self.replace_result(&cut.call.model_call_id, json::text(envelope));
                }
            }
            Event::ContextCompacted(compacted) => self.compact(compacted),
            Event::MemoryRecalled(recalled) => {
                recalled.notice.iter().for_each(|notice| self.add_goal(Message::Notice(notice.clone())));
            }
            // Its own trace still shows what was sent, so a refused input goes only when the conversation is handed on.
            Event::TaskFailed(ending) => self.refused = ending.error.as_ref().and_then(|error| error.left_out),
            Event::TaskRetried { notice, .. } => {
                self.refused = None;
                notice.iter().for_each(|notice| self.add_work(Message::Notice(notice.clone())));
            }
            _ => {}
        }
    }

    pub fn leave_out_refused(&mut self) {
        self.refused.take().into_iter().for_each(|left_out| self.leave_out(left_out));
    }

    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// `history` counts as the turn before.
    pub fn begin_turn(&mut self, turn: u32, history: &[Message]) {
        for message in history {
            self.add(if matches!(message, Message::User(_)) { Part::Goal } else { Part::Work }, message.clone());
        }
        self.turn = turn.max(1);
    }

    pub fn inherited(&self) -> impl Iterator<Item = &Message> {
        self.messages
            .iter()
            .zip(&self.origins)
            .filter(|(_, origin)| origin.turn != self.turn)
            .map(|(message, _)| message)
    }

    pub fn add_goal(&mut self, message: Message) {
        self.add(Part::Goal, message);
    }

    pub fn add_work(&mut self, message: Message) {
        self.add(Part::Work, message);
    }

    fn add(&mut self, part: Part, message: Message) {
        self.messages.push(message);
        self.origins.push(Origin { turn: self.turn, part });
    }

    /// Takes back the latest message, if it is a reply.
    pub fn withdraw_reply(&mut self) {
        if self.messages.pop_if(|message| matches!(message, Message::Assistant(_))).is_some() {
            self.origins.pop();
        }
    }

    /// All that the user has said in the current task.
    pub fn inputs(&self) -> impl Iterator<Item = &Input> {
        self.messages.iter().enumerate().filter_map(|(position, message)| match message {
            Message::User(input) if self.is_goal(position) => Some(input),
            _ => None,
        })
    }

    pub fn has_call(&self, model_call_id: &str) -> bool {
        self.messages
            .iter()
            .any(|message| matches!(message, Message::Tool(result) if result.model_call_id == model_call_id))
    }

    pub fn mentions(&self, text: &str) -> bool {
        self.messages.iter().any(|message| matches!(message, Message::Notice(notice) if notice.contains(text)))
    }

    /// Only for a result that no model has been shown yet.
    fn replace_result(&mut self, model_call_id: &str, content: String) {
        let result = self.messages.iter_mut().rev().find_map(|message| match message {
            Message::Tool(result) if result.model_call_id == model_call_id => Some(result),
            _ => None,
        });
        if let Some(result) = result {
            result.content = content.into();
        }
    }

    /// Makes every reply count as another model's, so that its reasoning and signatures are not sent back.
    pub fn disown_replies(&mut self) {
        self.replies().for_each(|reply| reply.model.clear());
    }

    /// A provider's signature on a reply covers all that stood before it, and is refused once that has changed.
    pub fn forget_signatures(&mut self) {
        self.replies().for_each(|reply| reply.has_lost_its_past = true);
    }

    fn replies(&mut self) -> impl Iterator<Item = &mut ModelCompleted> {
        self.messages.iter_mut().filter_map(|message| match message {
            Message::Assistant(reply) => Some(&mut **reply),
            _ => None,
        })
    }

    fn is_goal(&self, position: usize) -> bool {
        self.origins[position].part == Part::Goal && self.origins[position].turn == self.turn
    }

    /// The messages that a cut at this position takes away.
    fn before(&self, cut: usize) -> impl Iterator<Item = &Message> {
        let goes = |&position: &usize| !self.is_goal(position) && self.origins[position].part != Part::Digest;
        (0..cut).filter(goes).map(|position| &self.messages[position])
    }

    /// Where to cut so that the last `steps` steps stay, each with all its results. `None` if nothing would go.
    fn cut_keeping(&self, steps: usize) -> Option<usize> {
        let is_step = |position: usize| matches!(self.messages[position], Message::Assistant(_) | Message::Tool(_));
        let positions = (0..self.messages.len()).rev();
        let cut = match steps.checked_sub(1) {
            Some(skipped) => {
                let reply = positions.filter(|&at| matches!(self.messages[at], Message::Assistant(_))).nth(skipped)?;
                // An answer stays with its question.
                let is_asked = |&at: &usize| self.origins[at].part == Part::Goal && !self.is_goal(at);
                reply - (0..reply).rev().take_while(is_asked).count()
            }
            None => 1 + positions.into_iter().find(|&at| is_step(at) || self.origins[at].turn != self.turn)?,
        };
        let old_digest = self.origins.iter().position(|origin| origin.part == Part::Digest);
        (old_digest.is_none_or(|digest| digest < cut) && self.before(cut).next().is_some()).then_some(cut)
    }

    /// It counts from the end, so it gives the same messages whether or not older tasks were folded first.
    fn compact(&mut self, compacted: &ContextCompacted) {
        let cut = self.messages.len().saturating_sub(compacted.kept_messages);
        let spec: Vec<_> = (0..cut).filter(|&at| self.is_goal(at)).map(|at| self.messages[at].clone()).collect();
        let parts = std::iter::repeat_n(Part::Goal, spec.len()).chain([Part::Digest]);
        self.origins.splice(..cut, parts.map(|part| Origin { turn: self.turn, part }));
        self.messages.splice(..cut, spec.into_iter().chain([Message::Notice(compacted.notice.clone())]));
        self.digest = compacted.digest.clone();
        self.forget_signatures();
    }
}
