use serde_json::json;

use crate::{
    eval::suite::{
        Mode,
        baseline::{Baseline, Verdict},
        report::{CaseRuns, Report},
        score::{CaseRun, Metric},
    },
    statistics::{bootstrap, wilson},
};

fn run(has_passed: bool, tokens: f64) -> CaseRun {
    let faults = if has_passed { json!([]) } else { json!([{ "score": "completion", "message": "wrong" }]) };
    let metrics = json!({ "passed": f64::from(has_passed), "tokens": tokens });
    serde_json::from_value(json!({ "task_id": "", "metrics": metrics, "faults": faults })).unwrap()
}

/// As the command does it, with `play` in place of a task.
fn report(
    mode: Mode,
    [cases, repeat]: [usize; 2],
    before: Option<&Report>,
    mut play: impl FnMut(usize) -> CaseRun,
) -> Report {
    let baseline = before.map(|before| Baseline::parse(&json!(before).to_string()).unwrap());
    let cases = (0..cases).map(|index| {
        let runs = (0..repeat).map(|_| play(index)).collect();
        let mut case = CaseRuns { name: index.to_string(), runs, retries: Vec::new() };
        while baseline.as_ref().is_some_and(|it| it.wants_retry(&case)) {
            case.retries.push(play(index));
        }
        case
    });
    Report::new(String::new(), mode, cases.collect(), baseline.as_ref())
}

#[test]
fn intervals_agree_with_known_values() {
    let rounded = |ends: [f64; 2]| ends.map(|end| (end * 1000.0).round());
    assert_eq!(rounded(wilson(&[1.0; 10])), [722.0, 1000.0]);
    assert_eq!(rounded(wilson(&[[1.0; 50], [0.0; 50]].concat())), [404.0, 596.0]);
    // The mean is 50.5, with a standard error of 2.89.
    let [low, high] = bootstrap(&(1..=100).map(f64::from).collect::<Vec<_>>());
    assert!((low - 44.8).abs() < 0.5 && (high - 56.2).abs() < 0.5, "{low} to {high}");
}

#[test]
fn chance_is_seldom_read_as_a_regression_and_a_real_drop_mostly_is() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut alarms = |repeat, rate_now: f64| {
        let trials = (0..100).filter(|_| {
            let before = report(Mode::Model, [50, repeat], None, |_| run(random.f64() < 0.8, 100.0));
            !report(Mode::Model, [50, repeat], Some(&before), |_| run(random.f64() < rate_now, 100.0)).ok
        });
        trials.count()
    };
    let counts = [alarms(1, 0.8), alarms(3, 0.8), alarms(1, 0.6), alarms(3, 0.6)];
    println!("alarms in 100 trials: {counts:?}");
    assert!(counts[0] <= 8 && counts[1] <= 8 && counts[3] >= 90, "{counts:?}");
}

#[test]
fn one_failure_is_certain_only_when_the_replies_are_recorded() {
    for (mode, is_ok) in [(Mode::Recorded, false), (Mode::Live, true)] {
        let before = report(mode, [20, 1], None, |_| run(true, 100.0));
        let now = report(mode, [20, 1], Some(&before), |index| run(index != 3, 100.0));
        assert_eq!((now.ok, now.cases[3].retries.len()), (is_ok, 0));
        assert_eq!(now.comparison.unwrap().worse, ["3"]);
    }
}

#[test]
fn an_amount_may_grow_by_a_tenth() {
    let before = report(Mode::Model, [20, 1], None, |_| run(true, 100.0));
    let verdicts = [100.0, 109.0, 111.0, 80.0].map(|tokens| {
        let now = report(Mode::Model, [20, 1], Some(&before), |_| run(true, tokens));
        (now.comparison.unwrap().changes[&Metric::Tokens].verdict, now.ok)
    });
    assert_eq!(
        verdicts,
        [(Verdict::Same, true), (Verdict::Slight, true), (Verdict::Worse, false), (Verdict::Better, true)]
    );
}
