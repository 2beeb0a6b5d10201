//! Notices that a task is going round in circles.
//!
//! A read is judged by what it brings, so a repeat runs until repeats have stopped bringing anything. A write is
//! judged before it runs, because running it twice is the harm.

mod facts;
mod guard;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeSet, HashSet, VecDeque},
    hash::{DefaultHasher, Hash, Hasher},
    sync::{Arc, OnceLock},
    time::Duration,
};

use self::facts::Question;
pub use self::guard::LoopGuard;
use super::plan::UPDATE_PLAN;
use crate::{Advice, Call, Effect, Envelope, ResultStatus, ToolSpec};

const MAX_PERIOD: usize = 4;
/// Two rounds of the longest cycle.
const MAX_STEPS: usize = 2 * MAX_PERIOD;
/// What a loop may cost, with the first call on each of its subjects.
const MAX_LOOP_CALLS: usize = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const MAX_PAUSE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoopKind {
    /// A write of the previous step, or all its reads.
    Repeat,
    /// Calls of the last few steps.
    Cycle,
    /// The same subject in other words.
    Rephrasing,
}

/// The last few steps, in a size that does not grow with the task.
#[derive(Clone, Debug, Default)]
pub struct LoopDetector {
    /// Newest first.
    steps: VecDeque<Step>,
}

#[derive(Clone, Debug, Default)]
struct Step {
    calls: BTreeSet<u64>,
    /// Those of the calls that must not be made again at once.
    writes: BTreeSet<u64>,
    results: BTreeSet<u64>,
    subjects: BTreeSet<u64>,
    facts: Arc<Facts>,
    /// Those of the steps that were in view before it.
    earlier_facts: Vec<Arc<Facts>>,
    has_acted: bool,
    has_repeatable_call: bool,
    has_learnt: OnceLock<bool>,
}

/// Most tasks repeat nothing, so results are read only once a repeat makes that necessary.
#[derive(Debug, Default)]
struct Facts {
    /// Each call, with whether it can be put in other words, and its result.
    sources: Vec<(Call, bool, Envelope)>,
    hashes: OnceLock<HashSet<u64>>,
}

impl Facts {
    fn hashes(&self) -> &HashSet<u64> {
        let facts = |(call, has_wording, envelope): &(_, _, _)| question(call, *has_wording).facts(envelope);
        self.hashes.get_or_init(|| self.sources.iter().flat_map(facts).collect())
    }
}

impl Step {
    /// Whether it acted or learnt something new.
    fn has_progressed(&self) -> bool {
        let is_new = |fact: &u64| self.earlier_facts.iter().all(|earlier| !earlier.hashes().contains(fact));
        self.has_acted
            || self.has_repeatable_call
            || *self.has_learnt.get_or_init(|| self.facts.hashes().iter().any(is_new))
    }
}

impl LoopDetector {
    /// Judges a new step's calls before they run.
    pub fn detect(&self, calls: &[Call], tools: &[ToolSpec]) -> Option<LoopKind> {
        let previous = self.steps.front()?;
        let calls = || calls.iter().filter(|call| is_judged(call, calls.len()));
        let identities: BTreeSet<_> = calls().map(identity).collect();
        if !identities.is_disjoint(&previous.writes) {
            return Some(LoopKind::Repeat);
        }
        if calls().any(|call| is_repeatable(call, tools)) {
            return None;
        }
        if (2..=MAX_PERIOD).any(|period| self.closes_idle_cycle(&identities, period)) {
            return Some(LoopKind::Cycle);
        }
        let is_old = |subject: u64| self.steps.iter().any(|step| step.subjects.contains(&subject));
        let are_old = calls().all(|call| is_old(question(call, has_wording(call, tools)).subject));
        if !are_old || self.cost_of_loop() < MAX_LOOP_CALLS {
            return None;
        }
        let was_made = |identity: &u64| self.steps.iter().any(|step| step.calls.contains(identity));
        Some(if identities == previous.calls {
            LoopKind::Repeat
        } else if identities.iter().all(was_made) {
            LoopKind::Cycle
        } else {
            LoopKind::Rephrasing
        })
    }

    /// How long a read waits. It grows with each repeat, and faster while nothing changes.
    pub fn pause(&self, call: &Call) -> Duration {
        let identity = identity(call);
        let since_write = self.steps.iter().take_while(|step| !step.has_acted);
        let repeats = since_write.filter(|step| step.calls.contains(&identity)).count() as u32;
        if repeats == 0 {
            return Duration::ZERO;
        }
        (FIRST_PAUSE * repeats * 3_u32.pow(self.idle_steps().count() as u32)).min(MAX_PAUSE)
    }

    /// Folds in a finished step: each call with its envelope.
    pub fn push(&mut self, done: &[(&Call, &Envelope)], tools: &[ToolSpec]) {
        let (mut step, mut facts) = (Step::default(), Facts::default());
        for &(call, envelope) in done.iter().filter(|(call, _)| is_judged(call, done.len())) {
            let (identity, has_wording) = (identity(call), has_wording(call, tools));
            step.calls.insert(identity);
            step.results.insert(hash((identity, &envelope.fingerprint)));
            step.subjects.insert(question(call, has_wording).subject);
            facts.sources.push((call.clone(), has_wording, envelope.clone()));
            step.has_repeatable_call |= is_repeatable(call, tools);
            if !is_read(call, tools) {
                step.has_acted |= envelope.status != ResultStatus::Error;
                let may_be_repeated = is_repeatable(call, tools) || envelope.next == Some(Advice::Retry);
                step.writes.extend((!may_be_repeated).then_some(identity));
            }
        }
        step.facts = Arc::new(facts);
        step.earlier_facts = self.steps.iter().map(|earlier| earlier.facts.clone()).collect();
        self.steps.truncate(MAX_STEPS - 1);
        self.steps.push_front(step);
    }

    /// The latest steps, as far back as they brought nothing.
    fn idle_steps(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().take_while(|step| !step.has_progressed())
    }

    fn cost_of_loop(&self) -> usize {
        let subjects: BTreeSet<_> = self.idle_steps().flat_map(|step| &step.subjects).collect();
        subjects.len() + self.idle_steps().map(|step| step.calls.len()).sum::<usize>()
    }

    /// Turning a page and reading it are the same two calls each time. Only two whole rounds with the same results
    /// show that they get nowhere.
    fn closes_idle_cycle(&self, calls: &BTreeSet<u64>, period: usize) -> bool {
        let round = || self.steps.iter().take(period);
        self.steps.len() >= 2 * period
            && self.steps[period - 1].calls == *calls
            && round().zip(self.steps.iter().skip(period)).all(|(later, earlier)| later.results == earlier.results)
            && round().any(|step| step.has_acted)
            && !round().any(|step| step.has_repeatable_call)
    }
}

/// A model is asked to send its plan beside its other calls, so there it shows neither progress nor a loop.
fn is_judged(call: &Call, calls_in_step: usize) -> bool {
    call.name != UPDATE_PLAN || calls_in_step == 1
}

fn is_read(call: &Call, tools: &[ToolSpec]) -> bool {
    tools.iter().all(|tool| tool.name != call.name || tool.effect == Effect::Read)
}

fn is_repeatable(call: &Call, tools: &[ToolSpec]) -> bool {
    tools.iter().any(|tool| tool.name == call.name && tool.repeatable)
}

/// A write in other words does something else, and a refused call was meant to be changed.
fn has_wording(call: &Call, tools: &[ToolSpec]) -> bool {
    is_read(call, tools) && call.problem.is_none()
}

fn question(call: &Call, has_wording: bool) -> Question<'_> {
    if has_wording { Question::of(call) } else { Question::exact(identity(call)) }
}

/// Equal for calls that ask the same thing. An object's hash does not depend on the order of its keys.
fn identity(call: &Call) -> u64 {
    match call.problem {
        Some(_) => hash((&call.name, &call.raw_arguments)),
        None => hash((&call.name, &call.arguments)),
    }
}

/// Has fixed keys, so a replay decides the same. No hash is stored.
fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
