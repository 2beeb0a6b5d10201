//! The amounts that have run unasked, so that a limit cannot be passed by splitting a call.
//!
//! Children that run side by side cannot see each other, so they share what is left. A child that is one of three
//! counts each of its amounts three times.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{CallState, Calls, OpenCall};
use crate::{AgentSpec, Effect, Event, ResultStatus, Rule, TaskSession, TaskSpec, ToolSpec, micros};

/// Millionths, by `tool.argument`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sums(BTreeMap<String, u64>);

impl Sums {
    /// What one call adds.
    fn of(tool: &ToolSpec, arguments: &Value) -> Self {
        let amounts = summed_rules(tool).map(|(key, rule)| (key, rule.amount(arguments)));
        Self(amounts.filter(|(_, amount)| *amount > 0).collect())
    }

    fn add(&mut self, other: &Self, times: u64) {
        for (key, amount) in &other.0 {
            let total = self.0.entry(key.clone()).or_default();
            *total = total.saturating_add(amount.saturating_mul(times));
        }
    }

    fn raise_to(&mut self, other: &Self) {
        for (key, &amount) in &other.0 {
            let total = self.0.entry(key.clone()).or_default();
            *total = amount.max(*total);
        }
    }
}

pub(crate) struct Unasked {
    total: Sums,
    own: Sums,
    /// How many times each amount counts towards the total.
    sharers: u64,
}

impl Unasked {
    pub fn new(mut total: Sums, spec: &TaskSpec) -> Self {
        total.raise_to(&spec.unasked);
        Self { total, own: Sums::default(), sharers: spec.parent_call.as_ref().map_or(1, |call| call.sharers.max(1)) }
    }

    pub fn apply(&mut self, event: &Event, calls: &Calls, agent: &AgentSpec) {
        match event {
            Event::ToolCompleted(done) if done.envelope.status != ResultStatus::Error => {
                calls.get(&done.call_id).into_iter().for_each(|open| self.count(&unasked_amounts(open, agent)));
            }
            Event::ChildEnded(ended) => self.count(&ended.unasked),
            Event::ContextCompacted(compacted) => self.total.raise_to(&compacted.unasked),
            _ => {}
        }
    }

    fn count(&mut self, amounts: &Sums) {
        self.total.add(amounts, self.sharers);
        self.own.add(amounts, 1);
    }

    /// What counts against the limits: with the thread's earlier tasks, or what the parent had counted.
    pub fn total(&self) -> &Sums {
        &self.total
    }

    /// What this task and its children ran.
    pub fn own(&self) -> &Sums {
        &self.own
    }
}

/// Nothing unless it was sent without anyone being asked.
fn unasked_amounts(open: &OpenCall, agent: &AgentSpec) -> Sums {
    let tool = open.is_unasked.then(|| agent.tool(&open.call.name)).flatten();
    tool.map(|tool| Sums::of(tool, open.arguments())).unwrap_or_default()
}

fn summed_rules(tool: &ToolSpec) -> impl Iterator<Item = (String, &Rule)> {
    let rules = tool.approve_when.iter().filter(|_| tool.effect != Effect::Read);
    rules.filter_map(|rule| Some((format!("{}.{}", tool.name, rule.bound_on_sum()?.0), rule)))
}

impl TaskSession {
    /// Why this call must ask although it is under every limit by itself, if it must.
    pub(super) fn sum_over_limit(&self, tool: &ToolSpec, arguments: &Value) -> Option<String> {
        let amounts = Some(Sums::of(tool, arguments)).filter(|amounts| !amounts.0.is_empty())?;
        let mut total = self.total_with_open_calls();
        // The calls of a workflow or a script run beside its children, which hold all that is left.
        total.add(&amounts, if self.has_child_holding_all() { u64::MAX } else { self.unasked.sharers });
        summed_rules(tool).filter(|(key, _)| amounts.0.contains_key(key)).find_map(|(key, rule)| {
            let (argument, above) = rule.bound_on_sum()?;
            (*total.0.get(&key)? > micros(above))
                .then(|| format!("with the calls that ran unasked or may yet, `{argument}` is above {above}"))
        })
    }

    /// What a child that starts now begins with, and how many times it must count its amounts.
    pub(super) fn share_of_sums(&self) -> (Sums, u64) {
        let sharers = match self.may_add_calls() {
            // How many more will start beside it is not known, so the first takes all.
            true if self.has_child_holding_all() => u64::MAX,
            true => 1,
            false => self.calls.iter().filter(|open| !open.is_done() && self.sub_agent(open).is_some()).count() as u64,
        };
        (self.total_with_open_calls(), sharers.saturating_mul(self.unasked.sharers))
    }

    fn total_with_open_calls(&self) -> Sums {
        let mut total = self.unasked.total.clone();
        for open in self.calls.iter().filter(|open| !matches!(open.state, CallState::Done(..))) {
            total.add(&unasked_amounts(open, &self.agent), self.unasked.sharers);
        }
        total
    }

    /// Whether new calls can begin while others are open.
    fn may_add_calls(&self) -> bool {
        self.agent.workflow.is_some() || self.has_scripts()
    }

    /// A stage that only asks a model has no tools, and so does not count.
    fn has_child_holding_all(&self) -> bool {
        let has_tools = |open: &OpenCall| self.sub_agent(open).is_some_and(|agent| agent.own_spec.is_none());
        self.may_add_calls() && self.calls.iter().any(|open| open.child.is_some() && has_tools(open))
    }
}
