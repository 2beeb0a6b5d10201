//! The runs of a suite, added up. As JSON it is also the baseline of a later report.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{
    Mode,
    baseline::{Baseline, Comparison},
    score::{CaseRun, Metric},
};
use crate::statistics::{bootstrap, mean, wilson};

#[derive(Debug, Serialize)]
pub struct Report {
    pub suite: String,
    pub mode: Mode,
    /// The name in the config of each model that replied. Empty if the replies were recorded.
    pub models: BTreeSet<String>,
    /// Whether the command exits with 0.
    pub ok: bool,
    pub metrics: BTreeMap<Metric, Estimate>,
    pub comparison: Option<Comparison>,
    pub cases: Vec<CaseRuns>,
    /// Cases that have no replies to play.
    pub skipped: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CaseRuns {
    pub name: String,
    pub runs: Vec<CaseRun>,
    /// Further runs that tell a broken case from an unlucky one. Only failures get them, so no score counts them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub retries: Vec<CaseRun>,
}

#[derive(Debug, Serialize)]
pub struct Estimate {
    pub mean: f64,
    pub interval: [f64; 2],
    /// How many cases it rests on.
    pub cases: usize,
}

impl CaseRuns {
    pub fn passes(&self) -> usize {
        self.runs.iter().filter(|run| run.has_passed()).count()
    }

    pub fn first_failure(&self) -> Option<&CaseRun> {
        self.runs.iter().find(|run| !run.has_passed())
    }

    pub(super) fn values(&self, metric: Metric, counts: impl Fn(&&CaseRun) -> bool) -> Option<Vec<f64>> {
        let values: Vec<_> =
            self.runs.iter().filter(counts).filter_map(|run| run.metrics.get(&metric).copied()).collect();
        (!values.is_empty()).then_some(values)
    }

    pub fn mean(&self, metric: Metric) -> Option<f64> {
        self.values(metric, |_| true).map(|values| mean(&values))
    }
}

impl Report {
    pub fn new(suite: String, mode: Mode, cases: Vec<CaseRuns>, baseline: Option<&Baseline>) -> Self {
        let runs = || cases.iter().flat_map(|case| &case.runs);
        let measured: BTreeSet<_> = runs().flat_map(|run| run.metrics.keys().copied()).collect();
        // Runs of one case are alike, so a case counts once however often it ran.
        let estimate = |metric: Metric| {
            let means: Vec<_> = cases.iter().filter_map(|case| case.mean(metric)).collect();
            let interval = if metric.is_amount() { bootstrap(&means) } else { wilson(&means) };
            (metric, Estimate { mean: mean(&means), interval, cases: means.len() })
        };
        let comparison = baseline.map(|baseline| baseline.compare(&cases, &measured));
        let is_excused = |case: &CaseRuns| baseline.is_some_and(|baseline| baseline.has(&case.name));
        let models = runs().filter(|_| mode != Mode::Recorded).flat_map(|run| run.models.iter().cloned());
        Self {
            suite,
            mode,
            models: models.collect(),
            ok: cases.iter().all(|case| case.first_failure().is_none() || is_excused(case))
                && comparison.as_ref().is_none_or(|it| it.regressions.is_empty()),
            metrics: measured.into_iter().map(estimate).collect(),
            comparison,
            cases,
            skipped: Vec::new(),
        }
    }
}
