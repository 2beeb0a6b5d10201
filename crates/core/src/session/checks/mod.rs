//! Cheap checks of a reply, for the mistakes that small models make.
//!
//! A reply that fails one is withdrawn: none of its calls runs, the model is no longer shown it, and a notice says what
//! to do instead. No check objects to the same thing twice, so a model that insists has its way. A false alarm costs a
//! step, so every doubt is settled in the model's favour.

mod answer;
mod calls;
mod evidence;
mod numbers;
mod phrases;
#[cfg(test)]
mod tests;

use self::evidence::Evidence;
pub use self::phrases::{names_replacement, sets_condition};
use crate::{Call, Command, Expected, Guard, Message, TaskSession, ToolSpec, text::language::Language};

const MAX_DOUBTS: usize = 3;

#[derive(Default)]
pub(crate) struct Checks {
    spent: Vec<Guard>,
    /// Those that were withdrawn for an invented value since the latest results. Only a repeat at once is insistence.
    pub doubted_calls: Vec<Call>,
    /// The notice for a withdrawn reply whose calls are still being closed.
    pub pending_notice: Option<String>,
    pub expected: Expected,
}

/// A reply's circumstances.
struct Review<'a> {
    /// What the user said last.
    request: &'a str,
    tools: &'a [ToolSpec],
    evidence: Evidence<'a>,
    /// Whether the task has written, or follows a turn that may have.
    has_past_writes: bool,
    checks: &'a Checks,
}

struct Withdrawal {
    guard: Guard,
    notice: String,
}

impl Review<'_> {
    fn tool_of(&self, call: &Call) -> Option<&ToolSpec> {
        self.tools.iter().find(|tool| tool.name == call.name)
    }

    /// In a dry run a write has a result although it never ran.
    fn may_have_acted(&self) -> bool {
        self.has_past_writes || self.evidence.calls().filter_map(|call| self.tool_of(call)).any(ToolSpec::acts_outside)
    }

    /// `None` if the check has had its turn. The notice is in the request's language, or the answer would not be.
    fn object(&self, guard: Guard, english: &str, chinese: &str) -> Option<Withdrawal> {
        let notice = Language::of(self.request).pick(english, chinese).to_owned();
        // A model that was stopped from inventing one value is apt to invent another.
        let turns = if guard == Guard::UngroundedArgument { MAX_DOUBTS } else { 1 };
        (self.checks.spent.iter().filter(|&&spent| spent == guard).count() < turns)
            .then_some(Withdrawal { guard, notice })
    }
}

impl TaskSession {
    /// What to do in place of taking this text for the answer.
    pub(crate) fn check_answer(&self, answer: &str) -> Option<Command> {
        self.review(|review| review.answer(answer))
    }

    /// What to do in place of the step's calls, if one of them is premature.
    pub(crate) fn check_calls(&self) -> Option<Command> {
        if self.checks.pending_notice.is_some() {
            return self.abandon_call("withdrawn", "a check took the reply back");
        }
        let calls = self.fresh_calls()?;
        self.review(|review| review.calls(calls))
    }

    fn review(&self, check: impl FnOnce(&Review<'_>) -> Option<Withdrawal>) -> Option<Command> {
        // Another step must be possible, and worth more than this reply.
        let may_ask_again = !self.must_answer && self.unshown.is_empty() && self.check_budget().is_none();
        let is_checked = self.agent.check_replies && self.spec.recorded_replies().is_none();
        if !may_ask_again || !is_checked || self.agent.tools.is_empty() {
            return None;
        }
        let (_, earlier) = self.context.messages().split_last()?;
        let Withdrawal { guard, notice } = check(&Review {
            request: &self.context.inputs().last()?.text(),
            tools: &self.agent.tools,
            evidence: Evidence::new([&self.agent.system_prompt, &self.spec.instructions], earlier),
            has_past_writes: self.has_written || self.context.inherited().next().is_some(),
            checks: &self.checks,
        })?;
        Some(Command::Record(self.guard(guard, notice)))
    }

    /// A write is left open only where the model has itself spoken of making a call.
    fn expected_after(&self, guard: Guard) -> Expected {
        let evidence = Evidence::new(["", ""], self.context.messages());
        match guard {
            Guard::AnnouncedCall | Guard::UntriedRemedy => Expected::Call,
            Guard::MissingCall if evidence.has_results() => Expected::Anything,
            Guard::UngroundedNumber if evidence.has_operands() => Expected::Read,
            Guard::MissingCall | Guard::UncheckedCondition | Guard::UngroundedNumber => Expected::Lookup,
            Guard::UngroundedArgument => Expected::ReadOrAnswer,
            _ => Expected::Answer,
        }
    }

    pub(crate) fn on_reply_withdrawn(&mut self, guard: Guard, notice: &str) {
        self.checks.spent.push(guard);
        if guard == Guard::UngroundedArgument {
            self.checks.doubted_calls.extend(self.fresh_calls().unwrap_or_default().to_vec());
        }
        self.checks.expected = self.expected_after(guard);
        // The loop asked for this step, so it is not one of the agent's `max_steps`.
        self.extra_steps += 1;
        self.step.said = None;
        self.context.withdraw_reply();
        if self.calls.is_empty() {
            self.context.add_work(Message::Notice(notice.to_owned()));
        } else {
            self.checks.pending_notice = Some(notice.to_owned());
        }
    }
}
