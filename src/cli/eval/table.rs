//! A report, for a terminal.

use comfy_table::{CellAlignment, Table, presets};
use dalsegno_core::json;

use crate::eval::suite::{
    Mode,
    baseline::{Change, Comparison, Verdict},
    report::{CaseRuns, Report},
    score::Metric,
};

/// The JSON has them all.
const MAX_SHOWN_CASES: usize = 50;

/// `database` is the one that `dalsegno trace` has to be told.
pub fn lines(report: &Report, database: Option<&str>) -> Vec<String> {
    let failed: Vec<_> = report.cases.iter().filter(|case| case.first_failure().is_some()).collect();
    let mut lines: Vec<_> = failed.iter().take(MAX_SHOWN_CASES).flat_map(|case| failure(case)).collect();
    if failed.len() > MAX_SHOWN_CASES {
        lines.push(format!("… and {} more, which --json and --save list", failed.len() - MAX_SHOWN_CASES));
    }
    if !failed.is_empty() {
        let database = database.map(|url| format!(" --database {url}")).unwrap_or_default();
        lines.push(format!("See a task with: dalsegno trace{database} ID\n"));
    }
    lines.extend([format!("{}, {}", report.suite, mode(report)), String::new(), scores(report), String::new()]);
    lines.extend(names("Skipped, with no replies to play", &report.skipped));
    lines.extend(report.comparison.iter().flat_map(comparison));
    let (count, repeat) = (report.cases.len(), report.cases.first().map_or(1, |case| case.runs.len()));
    let runs = if repeat == 1 { String::new() } else { format!(" all {repeat} runs") };
    lines.push(format!(
        "{}: {} of {count} cases passed{runs}",
        if report.ok { "OK" } else { "FAILED" },
        count - failed.len()
    ));
    lines
}

pub fn mode(report: &Report) -> String {
    let models = Vec::from_iter(report.models.iter().map(|name| format!("`{name}`"))).join(", ");
    let models = if models.is_empty() { "no model replied".into() } else { format!("replies from {models}") };
    match report.mode {
        Mode::Recorded => "mode recorded: no model or judge ran, so this says nothing of a model's quality".into(),
        Mode::Model => format!("mode model: {models}; recorded tools"),
        Mode::Live => format!("mode live: {models}; live tools"),
    }
}

/// A case's first failing run. Each fault is one line, so that an answer cannot pass for a line of the report.
pub fn failure(case: &CaseRuns) -> Vec<String> {
    let Some(run) = case.first_failure() else { return Vec::new() };
    let head = format!("✗ {} ({} of {} passed), task {}", case.name, case.passes(), case.runs.len(), run.task_id);
    let faults = run.faults.iter().map(|it| format!("    {}: {}", label(it.score), it.message.replace('\n', " ")));
    [head].into_iter().chain(faults).collect()
}

fn scores(report: &Report) -> String {
    let changes = report.comparison.as_ref().map(|it| &it.changes);
    let header = ["", "Mean", "95% interval", "Cases", "Baseline", "Change", ""];
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(&header[..if changes.is_some() { 7 } else { 4 }]);
    for (&metric, estimate) in &report.metrics {
        let indent = if metric == Metric::Passed || Metric::SCORES.contains(&metric) { "" } else { "  " };
        let [low, high] = estimate.interval.map(|end| figure(metric, end));
        let mut row = vec![format!("{indent}{}", label(metric)), figure(metric, estimate.mean)];
        row.extend([format!("{low} to {high}"), estimate.cases.to_string()]);
        row.extend(changes.and_then(|it| it.get(&metric)).into_iter().flat_map(|it| change(metric, it)));
        table.add_row(row);
    }
    table.column_iter_mut().skip(1).take(5).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    table.trim_fmt()
}

fn change(metric: Metric, Change { before, change, interval, verdict }: &Change) -> [String; 3] {
    let (size, noise) = (figure(metric, change.abs()), figure(metric, interval[1] - change));
    let sign = if *change < 0.0 && *verdict != Verdict::Same { '-' } else { '+' };
    [figure(metric, *before), format!("{sign}{size} ± {noise}"), json::name(verdict)]
}

fn comparison(Comparison { better, worse, broken, new, regressions, .. }: &Comparison) -> Vec<String> {
    let others: Vec<_> = worse.iter().filter(|name| !broken.contains(name)).cloned().collect();
    let lists = [
        names("Better", better),
        names("Worse, and broken", broken),
        names("Worse", &others),
        names("Not in the baseline", new),
        names("Regression", regressions).or_else(|| Some("No regression".into())),
    ];
    lists.into_iter().flatten().collect()
}

fn names(title: &str, names: &[String]) -> Option<String> {
    let more = names.len().saturating_sub(MAX_SHOWN_CASES);
    let rest = if more == 0 { String::new() } else { format!(" and {more} more") };
    (!names.is_empty()).then(|| format!("{title}: {}{rest}", names[..names.len() - more].join(", ")))
}

fn label(metric: Metric) -> &'static str {
    match metric {
        Metric::Passed => "Passed",
        Metric::Completion => "Task completion",
        Metric::ToolAccuracy => "Tool-call accuracy",
        Metric::PathMet => "whole path met",
        Metric::PathMetUnrepaired => "met before repair",
        Metric::LoopHealth => "Loop health",
        Metric::Steps => "steps",
        Metric::LoopRate => "loop rate",
        Metric::CostControl => "Cost within limits",
        Metric::Tokens => "tokens",
        Metric::Cost => "cost",
        Metric::Seconds => "seconds",
    }
}

fn figure(metric: Metric, value: f64) -> String {
    match metric {
        Metric::Tokens => format!("{value:.0}"),
        Metric::Cost => format!("{value:.6}"),
        Metric::Steps | Metric::Seconds => format!("{value:.2}"),
        _ => format!("{:.1}%", value * 100.0),
    }
}
