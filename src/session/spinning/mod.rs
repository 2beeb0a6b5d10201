//! Notices that a task is going round in circles.
//!
//! A false alarm ends honest work, while a miss only costs steps that the budget bounds. So every doubt
//! is settled in the model's favour.

#[cfg(test)]
mod tests;
mod wording;

use std::{
    collections::{BTreeSet, VecDeque},
    hash::{DefaultHasher, Hash, Hasher},
};

use self::wording::Wording;
use super::{Call, Effect, Envelope, Remedy, ToolSpec};

const MAX_PERIOD: usize = 4;
/// Two rounds of the longest cycle.
const MAX_STEPS: usize = 2 * MAX_PERIOD;
/// A step with more calls than this is never taken for part of a spin.
const MAX_CALLS: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spin {
    /// The same calls as in the previous step.
    Repeat,
    /// The last of two equal rounds of two to four steps.
    Cycle,
    /// The third step in a row that asks one tool nearly the same thing.
    Rephrasing,
}

/// The last few steps, in a size that does not grow with the task.
#[derive(Clone, Debug, Default)]
pub struct History {
    /// Newest first.
    steps: VecDeque<Step>,
}

#[derive(Clone, Debug)]
struct Step {
    calls: u64,
    results: u64,
    tools: BTreeSet<String>,
    wording: Option<Wording>,
}

impl History {
    /// Judges a new step's calls before they run.
    pub fn detect(&self, calls: &[Call], tools: &[ToolSpec]) -> Option<Spin> {
        let previous = self.steps.front()?;
        if calls.iter().any(|call| tools.iter().any(|tool| tool.repeatable && tool.name == call.name)) {
            return None;
        }
        let signature = hash_set(calls.iter().map(identity));
        if signature == previous.calls {
            Some(Spin::Repeat)
        } else if (2..=MAX_PERIOD).any(|period| self.closes_cycle(signature, period, tools)) {
            Some(Spin::Cycle)
        } else {
            // A write that is nearly the same, as in turning a light on and off, still changes something.
            let is_read = |call: &Call| tools.iter().all(|tool| tool.name != call.name || tool.effect == Effect::Read);
            matches!(calls, [call] if is_read(call) && self.is_rephrased(call)).then_some(Spin::Rephrasing)
        }
    }

    /// Folds in a finished step: each call with its envelope.
    pub fn push(&mut self, step: &[(&Call, &Envelope)]) {
        // After a transient error, the model has reason to do any of its recent work again.
        let invites_retry = step.iter().any(|(_, envelope)| envelope.next == Some(Remedy::Retry));
        if invites_retry || !(1..=MAX_CALLS).contains(&step.len()) {
            return self.steps.clear();
        }
        self.steps.truncate(MAX_STEPS - 1);
        self.steps.push_front(Step {
            calls: hash_set(step.iter().map(|(call, _)| identity(call))),
            results: hash_set(step.iter().map(|(call, envelope)| hash((identity(call), &envelope.fingerprint)))),
            tools: step.iter().map(|(call, _)| call.name.clone()).collect(),
            wording: if let [(call, _)] = step { Wording::of(call) } else { None },
        });
    }

    fn closes_cycle(&self, signature: u64, period: usize, tools: &[ToolSpec]) -> bool {
        let pairs = || self.steps.iter().zip(self.steps.iter().skip(period)).take(period);
        let comes_round = self.steps.len() >= 2 * period - 1
            && self.steps[period - 1].calls == signature
            && pairs().take(period - 1).all(|(later, earlier)| later.calls == earlier.calls);
        if !comes_round {
            return false;
        }
        let used =
            || tools.iter().filter(|tool| self.steps.range(..period).any(|step| step.tools.contains(&tool.name)));
        // Turning a page and reading it are the same two calls each time. Only two whole rounds with the same results
        // show that they get nowhere.
        let makes_progress = used().any(|tool| tool.effect != Effect::Read)
            && pairs().filter(|(later, earlier)| later.results == earlier.results).count() < period;
        !makes_progress && !used().any(|tool| tool.repeatable)
    }

    fn is_rephrased(&self, call: &Call) -> bool {
        let earlier = |age: usize| self.steps.get(age)?.wording.as_ref();
        let (Some(first), Some(second)) = (earlier(1), earlier(0)) else { return false };
        first.is_near(second) && Wording::of(call).is_some_and(|third| third.is_near(first) && third.is_near(second))
    }
}

/// Equal for calls that ask the same thing. An object's hash does not depend on the order of its keys.
fn identity(call: &Call) -> u64 {
    match call.problem {
        Some(_) => hash((&call.name, &call.raw_arguments)),
        None => hash((&call.name, &call.arguments)),
    }
}

fn hash_set(members: impl Iterator<Item = u64>) -> u64 {
    hash(members.collect::<BTreeSet<_>>())
}

/// Has fixed keys, so a replay decides the same. No hash is stored.
fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
