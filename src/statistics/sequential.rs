//! Whether a candidate is worse than its baseline, by a test that may be looked at after every task.
//!
//! If the candidate is no worse, a task's outcome gives no edge in guessing that it was the candidate's. Each guess at how
//! much worse it is makes a bet on that, and the evidence is the mean of their winnings. Fair bets ever reach 20 times their
//! stake with a chance of 5% at most, however often one looks (Ville's inequality).

/// The evidence at which a candidate is taken to be worse.
pub const ENOUGH: f64 = 20.0;

/// The guesses: the baseline's rate, and the factor by which the candidate's odds are higher.
const RATES: [f64; 4] = [0.01, 0.05, 0.15, 0.4];
const ODDS_RATIOS: [f64; 4] = [1.5, 4.0, 8.0, 20.0];

/// The outcomes of the baseline, or of the candidate.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub bad: u32,
    pub good: u32,
}

impl Tally {
    pub fn add(&mut self, is_bad: bool) {
        *(if is_bad { &mut self.bad } else { &mut self.good }) += 1;
    }
}

/// `share` is the chance with which each task went to the candidate.
pub fn evidence([baseline, candidate]: [Tally; 2], share: f64) -> f64 {
    // A side whose tasks end later, or are rated less often, has fewer than its share. That alone must not count.
    if u64::from(candidate.bad) * u64::from(baseline.good) <= u64::from(baseline.bad) * u64::from(candidate.good) {
        return 0.0;
    }
    let winnings = |rate: f64, odds_ratio: f64| {
        let worse = odds_ratio * rate / (odds_ratio * rate + 1.0 - rate);
        let mixed = share * worse + (1.0 - share) * rate;
        let log = |Tally { bad, good }, own: f64| {
            f64::from(bad) * (own / mixed).ln() + f64::from(good) * ((1.0 - own) / (1.0 - mixed)).ln()
        };
        (log(baseline, rate) + log(candidate, worse)).exp()
    };
    let all = RATES.iter().flat_map(|&rate| ODDS_RATIOS.map(|ratio| winnings(rate, ratio)));
    all.sum::<f64>() / (RATES.len() * ODDS_RATIOS.len()) as f64
}
