//! One run of one case, scored on four things apart.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use dalsegno_core::{Call, ErrorCode, StopReason, TaskStatus, json, trace::Step};
use serde::{Deserialize, Serialize};

use super::{Case, case::Mistake, path::ActualCall, text::folded};
use crate::store::Task;

const MAX_FAULTS_OF_A_KIND: usize = 8;
const MAX_FAULT_CHARS: usize = 500;
const MAX_SHOWN_ANSWER_CHARS: usize = 160;

/// In the order of the report: each of the four scores, and then its details.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    Passed,
    Completion,
    ToolAccuracy,
    PathMet,
    PathMetUnrepaired,
    LoopHealth,
    Steps,
    LoopRate,
    CostControl,
    Tokens,
    Cost,
    Seconds,
}

impl Metric {
    pub const SCORES: [Self; 4] = [Self::Completion, Self::ToolAccuracy, Self::LoopHealth, Self::CostControl];

    /// The others are shares, from 0 to 1.
    pub fn is_amount(self) -> bool {
        matches!(self, Self::Steps | Self::Tokens | Self::Cost | Self::Seconds)
    }

    pub fn is_better_low(self) -> bool {
        self.is_amount() || self == Self::LoopRate
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CaseRun {
    pub task_id: String,
    #[serde(skip)]
    pub(super) models: BTreeSet<String>,
    /// What a case does not ask about is left out.
    pub metrics: BTreeMap<Metric, f64>,
    pub faults: Vec<Fault>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fault {
    pub score: Metric,
    pub message: String,
}

impl CaseRun {
    /// `objection` is the judge's, if the case has a rubric and the answer missed it.
    pub fn of(case: &Case, task: &Task, steps: &[Step], objection: Option<String>) -> Self {
        let models = steps.iter().map(|step| step.model.clone()).collect();
        let mut run = Self { task_id: task.id.clone(), models, metrics: BTreeMap::new(), faults: Vec::new() };
        let kept = steps.iter().filter(|step| step.withdrawn.is_none());
        let calls: Vec<_> = kept.flat_map(Step::calls).map(|(call, _)| call).collect();
        if steps.is_empty() {
            // A model that never replied has not kept off a forbidden tool, nor been thrifty.
            run.score(Metric::Completion, 0.0, vec![ending(task)]);
            if case.path.is_some() {
                run.metrics
                    .extend([Metric::ToolAccuracy, Metric::PathMet, Metric::PathMetUnrepaired].map(|it| (it, 0.0)));
            }
        } else {
            if !case.first_step_only {
                run.score_completion(case, task, &calls, objection);
                run.score_loop(case, task, steps);
            }
            run.score_calls(case, &calls, steps);
            run.score_cost(case, task);
        }
        run.metrics.insert(Metric::Passed, run.has_passed().into());
        run
    }

    pub fn has_passed(&self) -> bool {
        self.faults.is_empty()
    }

    fn score(&mut self, score: Metric, share: f64, faults: Vec<String>) {
        self.metrics.insert(score, share);
        let faults = faults.iter().take(MAX_FAULTS_OF_A_KIND);
        self.faults.extend(faults.map(|message| Fault { score, message: json::excerpt(message, MAX_FAULT_CHARS) }));
    }

    fn score_completion(&mut self, case: &Case, task: &Task, calls: &[&Call], objection: Option<String>) {
        if task.status != TaskStatus::Completed {
            return self.score(Metric::Completion, 0.0, vec![ending(task)]);
        }
        let (answer, misses) = (task.output.plain(), case.answer.misses(&task.output.parse()));
        let shown = json::excerpt(&answer, MAX_SHOWN_ANSWER_CHARS);
        let missed = (!misses.is_empty()).then(|| format!("the answer {}: {shown}", misses.join(", ")));
        let is_repeated = |mistake: &Mistake| {
            let mut pairs = mistake.calls.iter().zip(calls);
            mistake.calls.len() == calls.len()
                && pairs.all(|(old, new)| old.difference(&ActualCall::repaired(new), &case.tools).is_none())
                && folded(&mistake.answer) == folded(&answer)
        };
        let repeated = case.bad_example.as_ref().is_some_and(is_repeated);
        let repeated = repeated.then(|| "it made the calls and gave the answer of the bad example".into());
        let uncited = case.citations.iter().flat_map(|expected| super::citations::misses(expected, task));
        let faults: Vec<_> = [missed, repeated, objection].into_iter().flatten().chain(uncited).collect();
        self.score(Metric::Completion, faults.is_empty().into(), faults);
    }

    fn score_calls(&mut self, case: &Case, calls: &[&Call], steps: &[Step]) {
        let Some(path) = &case.path else { return };
        let refused: HashSet<_> = [ErrorCode::UnknownTool, ErrorCode::DeniedByRule]
            .into_iter()
            .flat_map(|code| failed_with(steps, code))
            .collect();
        let [repaired, as_written] = [ActualCall::repaired, ActualCall::as_written].map(|read| {
            calls.iter().map(|call| read(call).refused_if(refused.contains(&*call.id))).collect::<Vec<_>>()
        });
        let (share, faults) = path.score(&repaired, &case.tools);
        let needs_no_repair = path.score(&as_written, &case.tools).1.is_empty();
        self.metrics.insert(Metric::PathMet, faults.is_empty().into());
        self.metrics.insert(Metric::PathMetUnrepaired, needs_no_repair.into());
        self.score(Metric::ToolAccuracy, share, faults);
    }

    fn score_loop(&mut self, case: &Case, task: &Task, steps: &[Step]) {
        let was_stopped =
            task.stop_reason == Some(StopReason::Loop) || failed_with(steps, ErrorCode::Loop).next().is_some();
        let has_looped = was_stopped || has_fruitless_repeat(steps);
        let count = f64::from(task.usage.steps);
        self.metrics.extend([(Metric::Steps, count), (Metric::LoopRate, has_looped.into())]);
        let (share, fault) = match case.limits.steps {
            _ if was_stopped => (0.0, Some("it went round in circles, and the loop guard stopped it".into())),
            _ if has_looped => (0.0, Some("it went round in circles: it repeated a step, and learnt nothing".into())),
            _ if task.stop_reason == Some(StopReason::MaxSteps) => (0.0, Some("it ran out of steps".into())),
            Some(limit) => within(limit, count, "steps"),
            None => (1.0, None),
        };
        self.score(Metric::LoopHealth, share, fault.into_iter().collect());
    }

    fn score_cost(&mut self, case: &Case, task: &Task) {
        let tokens = task.usage.total.tokens.total() as f64;
        let cost = task.usage.total.cost_micros.map(|micros| micros as f64 / 1e6);
        let seconds = task.updated_at.millis_since(task.created_at) as f64 / 1e3;
        self.metrics.extend([(Metric::Tokens, tokens), (Metric::Seconds, seconds)]);
        self.metrics.extend(cost.map(|cost| (Metric::Cost, cost)));
        let unpriced = || (0.0, Some("a limit on `cost` needs a `price` on the model".into()));
        let held = [
            case.limits.tokens.map(|limit| within(limit, tokens, "tokens")),
            case.limits.cost.map(|limit| cost.map_or_else(unpriced, |cost| within(limit, cost, "in cost"))),
            case.limits.seconds.map(|limit| within(limit, seconds, "seconds")),
        ];
        let (shares, faults): (Vec<_>, Vec<_>) = held.into_iter().flatten().unzip();
        if let Some(least) = shares.into_iter().reduce(f64::min) {
            self.score(Metric::CostControl, least, faults.into_iter().flatten().collect());
        }
    }
}

/// The loop guard lets a read be repeated, since it may be a poll. Afterwards it is known whether that was worth it.
fn has_fruitless_repeat(steps: &[Step]) -> bool {
    fn calls(step: &Step) -> impl Iterator<Item = (&String, &serde_json::Value)> {
        step.model_response.tool_calls.iter().map(|call| (&call.name, &call.arguments))
    }
    let is_seen = |step: &Step| !step.tool_results.is_empty() && step.tool_results.iter().all(|it| it.envelope.seen);
    let mut runs = steps.chunk_by(|step, next| calls(step).eq(calls(next)));
    runs.any(|run| run.len() > 1 && run[1..].iter().all(is_seen))
}

/// The ids of the calls whose result has this error.
fn failed_with(steps: &[Step], code: ErrorCode) -> impl Iterator<Item = &str> {
    let results = steps.iter().flat_map(Step::calls).filter_map(|(_, result)| result);
    results.filter(move |it| it.envelope.error.iter().any(|error| error.code == code)).map(|it| &*it.call_id)
}

/// Twice the limit scores a half.
fn within(limit: f64, used: f64, unit: &str) -> (f64, Option<String>) {
    if used <= limit {
        (1.0, None)
    } else {
        (limit / used, Some(format!("it took {used} {unit}; the limit is {limit}")))
    }
}

/// Why a task has no answer.
pub(super) fn ending(task: &Task) -> String {
    match (task.required_actions.first(), &task.error) {
        (Some(action), _) => {
            format!("it was cancelled as it waited for a person ({} of `{}`)", json::name(&action.r#type), action.tool)
        }
        (None, Some(error)) => format!("it failed with `{}`: {}", error.code, error.message),
        (None, None) => format!("it is {}", json::name(&task.status)),
    }
}
