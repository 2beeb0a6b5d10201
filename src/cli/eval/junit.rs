//! A report, as JUnit XML.

use std::time::Duration;

use dalsegno_core::{ErrorCode, json};
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::table;
use crate::{
    cli::{CliError, render},
    eval::suite::{
        report::{CaseRuns, Report},
        score::Metric,
    },
};

pub fn text(report: &Report) -> Result<String, CliError> {
    let mut suite = TestSuite::new(clean(&report.suite));
    suite.add_property(("mode".to_owned(), json::name(&report.mode))).set_system_out(clean(&table::mode(report)));
    suite.add_properties(report.metrics.iter().map(|(metric, it)| (json::name(metric), it.mean.to_string())));
    let skipped = report.skipped.iter().map(|name| TestCase::new(clean(name), TestCaseStatus::skipped()));
    let compared = report.comparison.iter().map(|it| TestCase::new("no regression", status(&it.regressions)));
    for mut case in report.cases.iter().map(test_case).chain(skipped).chain(compared) {
        case.set_classname(clean(&report.suite));
        suite.add_test_case(case);
    }
    let mut document = quick_junit::Report::new("dalsegno eval");
    document.add_test_suite(suite).to_string().map_err(|error| CliError::new(ErrorCode::Io, error.to_string()))
}

fn test_case(case: &CaseRuns) -> TestCase {
    let mut test = TestCase::new(clean(&case.name), status(&table::failure(case)));
    test.set_time(Duration::try_from_secs_f64(case.mean(Metric::Seconds).unwrap_or_default()).unwrap_or_default());
    test.add_properties(case.runs.iter().map(|run| ("task_id", run.task_id.as_str())));
    test
}

fn status(faults: &[String]) -> TestCaseStatus {
    let Some(first) = faults.first() else { return TestCaseStatus::success() };
    let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
    status.set_message(clean(first)).set_description(clean(&faults.join("\n")));
    status
}

/// The writer escapes markup, but lets through two characters that XML forbids.
fn clean(text: &str) -> String {
    render::plain(text).replace(['\u{fffe}', '\u{ffff}'], "")
}
