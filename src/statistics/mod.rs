//! Intervals, all at 95%. Draws have a fixed seed, so the same runs always give the same report.

pub mod sequential;

const Z: f64 = 1.96;
const DRAWS: usize = 2000;
const SEED: u64 = 1;

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// Wilson's interval for the mean of shares. Unlike a bootstrap it stays wide when a few cases all agree.
pub fn wilson(shares: &[f64]) -> [f64; 2] {
    let (share, count) = (mean(shares), shares.len() as f64);
    let centre = share + Z * Z / (2.0 * count);
    let spread = Z * (share * (1.0 - share) / count + Z * Z / (4.0 * count * count)).sqrt();
    [centre - spread, centre + spread].map(|end| (end / (1.0 + Z * Z / count)).clamp(0.0, 1.0))
}

/// The percentile bootstrap's interval for the mean. There must be a value.
pub fn bootstrap(values: &[f64]) -> [f64; 2] {
    let means = sorted_draws(|random| {
        values.iter().map(|_| values[random.usize(..values.len())]).sum::<f64>() / values.len() as f64
    });
    [means[DRAWS / 40], means[DRAWS - 1 - DRAWS / 40]]
}

/// The interval for the mean of many amounts, where resampling them would take too long.
pub fn normal(values: &[f64]) -> [f64; 2] {
    let (centre, count) = (mean(values), values.len() as f64);
    let variance = values.iter().map(|value| (value - centre).powi(2)).sum::<f64>() / (count - 1.0).max(1.0);
    let margin = Z * (variance / count).sqrt();
    [(centre - margin).max(0.0), centre + margin]
}

/// One case's values in the baseline and now. Neither is empty.
pub struct Pair {
    pub before: Vec<f64>,
    pub after: Vec<f64>,
}

/// How far chance alone moves the mean over cases. If nothing has changed, it does not matter which of a case's runs
/// are called the baseline, so they are dealt out again and again: a permutation test within each case.
pub fn noise(pairs: &[Pair]) -> f64 {
    let mut pools: Vec<_> = pairs.iter().map(|it| ([&it.before[..], &it.after].concat(), it.before.len())).collect();
    pools.retain(|(pool, _)| pool.iter().any(|value| *value != pool[0]));
    let changes = sorted_draws(|random| {
        let changes = pools.iter_mut().map(|(pool, cut)| {
            random.shuffle(pool);
            mean(&pool[*cut..]) - mean(&pool[..*cut])
        });
        (changes.sum::<f64>() / pairs.len() as f64).abs()
    });
    changes[DRAWS - 1 - DRAWS / 20]
}

fn sorted_draws(mut draw: impl FnMut(&mut fastrand::Rng) -> f64) -> Vec<f64> {
    let mut random = fastrand::Rng::with_seed(SEED);
    let mut draws: Vec<_> = (0..DRAWS).map(|_| draw(&mut random)).collect();
    draws.sort_by(f64::total_cmp);
    draws
}
