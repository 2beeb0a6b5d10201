//! Picks the next token from the model's scores.

use crate::ChatRequest;

/// Tokens that are less likely than the best by this factor are never picked, which saves sorting them.
const MIN_WEIGHT: f32 = 1e-6;

pub struct Sampler {
    temperature: f32,
    top_p: f32,
    random: fastrand::Rng,
}

impl Sampler {
    pub fn new(request: &ChatRequest) -> Self {
        let random = request.seed.map_or_else(fastrand::Rng::new, fastrand::Rng::with_seed);
        Self { temperature: request.temperature, top_p: request.top_p.unwrap_or(1.0), random }
    }

    pub fn likeliest(logits: &[f32]) -> Option<u32> {
        (0..).zip(logits).max_by(|(_, one), (_, other)| one.total_cmp(other)).map(|(token, _)| token)
    }

    /// `None` if no token is allowed.
    pub fn sample(&mut self, logits: &[f32], is_allowed: impl Fn(u32) -> bool) -> Option<u32> {
        let candidates = || (0..).zip(logits.iter().copied()).filter(|&(token, _)| is_allowed(token));
        let (best, top) = candidates().max_by(|(_, one), (_, other)| one.total_cmp(other))?;
        if self.temperature <= 0.0 {
            return Some(best);
        }
        let weights = candidates().map(|(token, logit)| (token, ((logit - top) / self.temperature).exp()));
        let mut weights: Vec<_> = weights.filter(|&(_, weight)| weight > MIN_WEIGHT).collect();
        weights.sort_by(|(_, one), (_, other)| other.total_cmp(one));
        let mut total = 0.0;
        for (_, weight) in &mut weights {
            total += *weight;
            *weight = total;
        }
        let reaching = |mass: f32| weights.iter().find(|&&(_, cumulative)| cumulative >= mass);
        let nucleus = reaching(total * self.top_p).map_or(total, |&(_, cumulative)| cumulative);
        Some(reaching(nucleus * self.random.f32()).map_or(best, |&(token, _)| token))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counts(temperature: f32, top_p: f32, is_allowed: impl Fn(u32) -> bool) -> [usize; 3] {
        let request = ChatRequest { temperature, top_p: Some(top_p), seed: Some(1), ..ChatRequest::default() };
        let (mut sampler, logits, mut counts) = (Sampler::new(&request), [0.1f32, 0.6, 0.3].map(f32::ln), [0; 3]);
        for _ in 0..10_000 {
            counts[sampler.sample(&logits, &is_allowed).unwrap() as usize] += 1;
        }
        counts.map(|count| (count + 500) / 1000)
    }

    #[test]
    fn tokens_are_picked_as_often_as_they_are_likely() {
        assert_eq!(counts(0.0, 1.0, |_| true), [0, 10, 0]);
        assert_eq!(counts(0.0, 1.0, |token| token != 1), [0, 0, 10]);
        assert_eq!(counts(1.0, 1.0, |_| true), [1, 6, 3]);
        assert_eq!(counts(1.0, 0.8, |_| true), [0, 7, 3]);
    }
}
