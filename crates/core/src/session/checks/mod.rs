//! Cheap checks of a reply, for the mistakes that small models make.
//!
//! A reply that fails one is withdrawn: none of its calls runs, the model is no longer shown it, and a notice says what
//! to do instead. No check objects to the same thing twice, so a model that insists has its way. A false alarm costs a
//! step, so every doubt is settled in the model's favour.

mod answer;
mod calls;
mod evidence;
pub(super) mod numbers;
mod phrases;
#[cfg(test)]
mod tests;

use self::evidence::Evidence;
pub use self::phrases::{names_replacement, sets_condition};
use super::{calls::Calls, citations::CitedAnswer, context::Context};
use crate::{Call, Command, ErrorCode, Event, Expected, Guard, TaskSession, ToolSpec, text::language::Language};

const MAX_DOUBTS: usize = 3;

#[derive(Default)]
pub(crate) struct Checks {
    spent: Vec<Guard>,
    /// Those that were withdrawn for an invented value since the latest results. Only a repeat at once is insistence.
    doubted_calls: Vec<Call>,
    /// The notice for a withdrawn reply whose calls are still being closed.
    pending_notice: Option<String>,
    expected: Expected,
}

impl Checks {
    pub fn apply(&mut self, event: &Event, calls: &Calls, context: &Context) {
        match event {
            Event::ModelCompleted(_) => self.expected = Expected::Anything,
            Event::GuardTriggered { guard, notice, .. } if guard.withdraws_reply() => {
                self.spent.push(*guard);
                if *guard == Guard::UngroundedArgument {
                    self.doubted_calls.extend_from_slice(calls.fresh(context).unwrap_or_default());
                }
                self.expected = expected_after(*guard, context);
                self.pending_notice = (!calls.is_empty()).then(|| notice.clone());
            }
            _ => {}
        }
    }

    /// Returns the notice that takes the place of the step's results, if its reply was withdrawn.
    pub fn on_step_closed(&mut self) -> Option<String> {
        if self.pending_notice.is_none() {
            self.doubted_calls.clear();
        }
        self.pending_notice.take()
    }

    pub fn on_message_shown(&mut self) {
        self.expected = Expected::Anything;
    }

    pub fn expected(&self) -> Expected {
        self.expected
    }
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
            return self.abandon_call(ErrorCode::Withdrawn, "a check took the reply back");
        }
        let calls = self.calls.fresh(&self.context)?;
        self.review(|review| review.calls(calls))
    }

    /// Unlike the others, this check holds whatever `check_replies` says, since it is no guess.
    pub(crate) fn check_citations(&self, cited: &CitedAnswer) -> Option<Command> {
        if cited.dropped.is_empty() || !self.may_ask_again() || self.checks.spent.contains(&Guard::FalseCitation) {
            return None;
        }
        let language = Language::of(&self.context.inputs().last()?.text());
        Some(Command::Record(self.guard(Guard::FalseCitation, cited.objection(language))))
    }

    /// Another step must be possible, and worth more than this reply.
    fn may_ask_again(&self) -> bool {
        let is_possible = self.spec.recorded_replies().is_none() && self.check_budget().is_none();
        is_possible && !self.loop_guard.must_answer() && self.messages.is_empty()
    }

    fn review(&self, check: impl FnOnce(&Review<'_>) -> Option<Withdrawal>) -> Option<Command> {
        if !self.agent.check_replies || self.agent.tools.is_empty() || !self.may_ask_again() {
            return None;
        }
        let (_, earlier) = self.context.messages().split_last()?;
        let Withdrawal { guard, notice } = check(&Review {
            request: &self.context.inputs().last()?.text(),
            tools: &self.agent.tools,
            evidence: Evidence::new([&self.agent.system_prompt, &self.spec.instructions], earlier),
            has_past_writes: self.calls.has_written() || self.context.inherited().next().is_some(),
            checks: &self.checks,
        })?;
        Some(Command::Record(self.guard(guard, notice)))
    }
}

/// A write is left open only where the model has itself spoken of making a call.
fn expected_after(guard: Guard, context: &Context) -> Expected {
    let evidence = Evidence::new(["", ""], context.messages());
    match guard {
        Guard::AnnouncedCall | Guard::UntriedRemedy => Expected::Call,
        Guard::MissingCall if evidence.has_results() => Expected::Anything,
        Guard::UngroundedNumber if evidence.has_operands() => Expected::Read,
        Guard::MissingCall | Guard::UncheckedCondition | Guard::UngroundedNumber => Expected::Lookup,
        Guard::UngroundedArgument => Expected::ReadOrAnswer,
        _ => Expected::Answer,
    }
}
