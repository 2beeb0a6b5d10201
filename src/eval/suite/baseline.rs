//! What has changed since a saved report, and whether chance can explain it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use dalsegno_core::json;
use serde::{Deserialize, Serialize};

use super::{Mode, report::CaseRuns, score::Metric};
use crate::statistics::{Pair, mean, noise};

/// A case that always passed is broken once it has failed this many runs, and passed none.
const RUNS_TO_CONFIRM: usize = 5;
/// A prompt that is a word longer is certain to cost more, and is no regression.
const AMOUNT_ALLOWANCE: f64 = 0.1;
const ROUNDING: f64 = 1e-9;

pub struct Baseline {
    pub mode: Mode,
    /// The suite's choice of the figures that may not get worse.
    pub gates: Option<Vec<Metric>>,
    cases: HashMap<String, CaseRuns>,
}

#[derive(Debug, Default, Serialize)]
pub struct Comparison {
    /// Over the cases that both reports have.
    pub changes: BTreeMap<Metric, Change>,
    pub better: Vec<String>,
    pub worse: Vec<String>,
    /// Those of `worse` that chance does not explain.
    pub broken: Vec<String>,
    /// Cases that the baseline lacks.
    pub new: Vec<String>,
    pub regressions: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Change {
    pub before: f64,
    pub change: f64,
    /// The change, give or take the noise.
    pub interval: [f64; 2],
    pub verdict: Verdict,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Same,
    Noise,
    /// Real, but within the allowance for an amount.
    Slight,
    Better,
    Worse,
}

impl Baseline {
    pub fn parse(text: &str) -> Result<Self, serde_json::Error> {
        #[derive(Deserialize)]
        struct Saved {
            mode: Mode,
            cases: Vec<CaseRuns>,
        }
        let Saved { mode, cases } = serde_json::from_str(text)?;
        let cases = cases.into_iter().filter(|case| !case.runs.is_empty());
        Ok(Self { mode, gates: None, cases: cases.map(|case| (case.name.clone(), case)).collect() })
    }

    pub fn has(&self, name: &str) -> bool {
        self.cases.contains_key(name)
    }

    /// Whether another run would help to say if the case is broken. A live run is never added, since it may write.
    pub fn wants_retry(&self, case: &CaseRuns) -> bool {
        self.mode == Mode::Model && self.has_flipped(case) && !self.is_broken(case)
    }

    fn has_flipped(&self, case: &CaseRuns) -> bool {
        self.cases.get(&case.name).is_some_and(|before| before.first_failure().is_none())
            && !case.runs.iter().chain(&case.retries).any(|run| run.has_passed())
    }

    fn is_broken(&self, case: &CaseRuns) -> bool {
        let is_certain = self.mode == Mode::Recorded || case.runs.len() + case.retries.len() >= RUNS_TO_CONFIRM;
        is_certain && self.has_flipped(case)
    }

    pub(super) fn compare(&self, cases: &[CaseRuns], metrics: &BTreeSet<Metric>) -> Comparison {
        let changes = metrics.iter().filter_map(|&metric| Some((metric, self.change(metric, cases)?)));
        let mut comparison = Comparison { changes: changes.collect(), ..Comparison::default() };
        for (&metric, change) in &comparison.changes {
            if change.verdict == Verdict::Worse && self.is_gate(metric) {
                comparison.regressions.push(format!("`{}` is worse", json::name(&metric)));
            }
        }
        for case in cases {
            match self.cases.get(&case.name).map(|before| movement(before, case)) {
                None => comparison.new.push(case.name.clone()),
                Some(Some(gain)) if gain > 0.0 => comparison.better.push(case.name.clone()),
                Some(Some(_)) => comparison.worse.push(case.name.clone()),
                Some(None) => {}
            }
            if self.is_broken(case) {
                comparison.broken.push(case.name.clone());
                comparison.regressions.push(format!("the case `{}` is broken", case.name));
            }
        }
        comparison
    }

    fn is_gate(&self, metric: Metric) -> bool {
        // Time follows the load on the machine and the provider, and a repair is no fault.
        let usually = !matches!(metric, Metric::Seconds | Metric::PathMetUnrepaired);
        self.gates.as_ref().map_or(usually, |gates| gates.contains(&metric))
    }

    fn change(&self, metric: Metric, cases: &[CaseRuns]) -> Option<Change> {
        let pair = |case: &CaseRuns| {
            // A right answer may well cost more than a wrong one, so amounts are compared between runs that passed.
            let values = |case: &CaseRuns| case.values(metric, |run| !metric.is_amount() || run.has_passed());
            Some(Pair { before: values(self.cases.get(&case.name)?)?, after: values(case)? })
        };
        let pairs = Some(cases.iter().filter_map(pair).collect::<Vec<_>>()).filter(|pairs| !pairs.is_empty())?;
        let (before, after): (Vec<_>, Vec<_>) = pairs.iter().map(|it| (mean(&it.before), mean(&it.after))).unzip();
        let (before, change) = (mean(&before), mean(&after) - mean(&before));
        let noise = if self.mode == Mode::Recorded && metric != Metric::Seconds { 0.0 } else { noise(&pairs) };
        let verdict = match change.abs() {
            size if size <= ROUNDING => Verdict::Same,
            size if size <= noise + ROUNDING => Verdict::Noise,
            size if metric.is_amount() && size <= before * AMOUNT_ALLOWANCE => Verdict::Slight,
            _ if (change < 0.0) == metric.is_better_low() => Verdict::Better,
            _ => Verdict::Worse,
        };
        Some(Change { before, change, interval: [change - noise, change + noise], verdict })
    }
}

/// The gain in a case's pass rate, or else in the sum of its scores. `None` if neither moved.
fn movement(before: &CaseRuns, after: &CaseRuns) -> Option<f64> {
    let gain = |metric| after.mean(metric).zip(before.mean(metric)).map_or(0.0, |(after, before)| after - before);
    [gain(Metric::Passed), Metric::SCORES.into_iter().map(gain).sum()].into_iter().find(|gain| gain.abs() > ROUNDING)
}
