//! Whether a rollout's candidate is worse beyond noise, in failures, feedback or cost.

use std::collections::HashSet;

use crate::{
    statistics::sequential::{ENOUGH, Tally, evidence},
    store::{TaskOutcome, Verdict},
};

/// A prompt that is a word longer is certain to cost more, and is no regression.
const COST_ALLOWANCE: f64 = 1.25;
/// Costs are compared at each power of the square root of two.
const COST_LEVELS: usize = 64;
/// Each measure's part of the 5% chance of a false alarm, and what is said if it tips the scale.
const MEASURES: [(f64, &str); 3] = [
    (0.8, "its tasks fail more often"),
    (0.15, "its answers get bad feedback more often"),
    (0.05, "its answers cost over a quarter more"),
];

pub fn reason_to_roll_back(outcomes: &[TaskOutcome], share: f64) -> Option<&'static str> {
    let tally = |is_bad: fn(&TaskOutcome) -> Option<bool>| {
        let mut sides = [Tally::default(); 2];
        for outcome in first_of_each_user(outcomes, |it| is_bad(it).is_some()) {
            sides[usize::from(outcome.is_candidate)].add(is_bad(outcome) == Some(true));
        }
        sides
    };
    let (failures, feedback) = (tally(|it| Some(it.has_failed)), tally(|it| Some(it.verdict? == Verdict::Bad)));
    let answers = first_of_each_user(outcomes, |it| !it.has_failed);
    let all = [evidence(failures, share), evidence(feedback, share), cost_evidence(&answers, share)];
    let weighed = all.iter().zip(MEASURES).map(|(evidence, (weight, reason))| (evidence * weight, reason));
    let is_enough = weighed.clone().map(|(evidence, _)| evidence).sum::<f64>() >= ENOUGH;
    weighed.max_by(|one, other| one.0.total_cmp(&other.0)).filter(|_| is_enough).map(|(_, reason)| reason)
}

/// A user stays on one side, so their later tasks were not dealt out by chance.
fn first_of_each_user(outcomes: &[TaskOutcome], counts: impl Fn(&TaskOutcome) -> bool) -> Vec<&TaskOutcome> {
    let mut users = HashSet::new();
    outcomes.iter().filter(|it| counts(it) && it.user.as_ref().is_none_or(|user| users.insert(user))).collect()
}

/// Only answers count, since a task that fails early is cheap. Without prices it goes by tokens.
fn cost_evidence(answers: &[&TaskOutcome], share: f64) -> f64 {
    let is_priced =
        answers.iter().all(|it| it.cost_micros.is_some()) && answers.iter().any(|it| it.cost_micros > Some(0));
    let mut costs = [Vec::new(), Vec::new()];
    for answer in answers {
        let cost = answer.cost_micros.filter(|_| is_priced).unwrap_or(answer.tokens) as f64;
        costs[usize::from(answer.is_candidate)].push(if answer.is_candidate { cost / COST_ALLOWANCE } else { cost });
    }
    let [baseline, candidate] = costs.each_ref().map(|costs| costs.iter().sum::<f64>() / costs.len().max(1) as f64);
    if candidate <= baseline || baseline == 0.0 {
        return 0.0;
    }
    let at_level = |level: usize| {
        let tally = |costs: &Vec<f64>| {
            let bad = costs.iter().filter(|cost| **cost > 2_f64.powf(level as f64 / 2.0)).count() as u32;
            Tally { bad, good: costs.len() as u32 - bad }
        };
        Some(costs.each_ref().map(tally))
            .filter(|sides| sides.iter().any(|it| it.bad > 0) && sides.iter().any(|it| it.good > 0))
    };
    (0..COST_LEVELS).filter_map(at_level).map(|sides| evidence(sides, share)).sum::<f64>() / COST_LEVELS as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Clone, Copy)]
    struct Version {
        failures: f64,
        bad_feedback: f64,
        cost: f64,
    }

    const USUAL: Version = Version { failures: 0.05, bad_feedback: 0.2, cost: 1000.0 };

    /// The share of runs that are rolled back within this many of the candidate's tasks, with a look after every task.
    fn rolled_back(runs: u64, candidate: Version, share: f64, candidate_tasks: usize, tasks_per_user: usize) -> f64 {
        let run = |seed: &u64| {
            let (mut random, mut outcomes, mut seen) = (fastrand::Rng::with_seed(*seed), Vec::new(), 0);
            while seen < candidate_tasks {
                let (is_candidate, user) =
                    (random.f64() < share, (tasks_per_user > 1).then(|| outcomes.len().to_string()));
                // Where users come back, some fail twice as often as the mean and others never.
                let (version, luck) =
                    (if is_candidate { candidate } else { USUAL }, user.as_ref().map_or(1.0, |_| 2.0 * random.f64()));
                for _ in 0..tasks_per_user {
                    let verdict = if random.f64() < version.bad_feedback { Verdict::Bad } else { Verdict::Good };
                    let (has_failed, tokens) =
                        (random.f64() < version.failures * luck, (version.cost * (0.5 + random.f64())) as u64);
                    let verdict = (random.f64() < 0.3).then_some(verdict);
                    outcomes.push(TaskOutcome {
                        user: user.clone(),
                        is_candidate,
                        has_failed,
                        verdict,
                        tokens,
                        cost_micros: None,
                    });
                    seen += usize::from(is_candidate);
                    if reason_to_roll_back(&outcomes, share).is_some() {
                        return true;
                    }
                }
            }
            false
        };
        (0..runs).filter(run).count() as f64 / runs as f64
    }

    #[test]
    fn equal_versions_are_seldom_rolled_back() {
        for (share, tasks, tasks_per_user) in [(0.5, 200, 1), (0.1, 50, 1), (0.5, 300, 5)] {
            let rate = rolled_back(200, USUAL, share, tasks, tasks_per_user);
            println!("equal, share {share}, {tasks} tasks, {tasks_per_user} for each user: {rate}");
            assert!(rate < 0.05);
        }
    }

    #[test]
    fn a_candidate_whose_tasks_end_later_is_not_taken_to_fail() {
        let outcome = |number| TaskOutcome {
            user: None,
            is_candidate: number % 10 == 0,
            has_failed: false,
            verdict: Some(Verdict::Good),
            tokens: 100,
            cost_micros: None,
        };
        assert_eq!(reason_to_roll_back(&Vec::from_iter((0..200).map(outcome)), 0.5), None);
    }

    #[test]
    fn a_worse_candidate_is_caught() {
        for (what, candidate, share, tasks) in [
            ("failures", Version { failures: 0.3, ..USUAL }, 0.5, 100),
            ("failures", Version { failures: 0.3, ..USUAL }, 0.1, 100),
            ("feedback", Version { bad_feedback: 0.6, ..USUAL }, 0.5, 300),
            ("cost", Version { cost: 2500.0, ..USUAL }, 0.5, 100),
        ] {
            let rate = rolled_back(400, candidate, share, tasks, 1);
            println!("{what}, share {share}, {tasks} tasks: {rate}");
            assert!(rate >= 0.95);
        }
    }
}
