//! How much of each prompt repeats the start of the one before it, which is what a provider can cache.

use std::collections::HashMap;

#[derive(Default)]
pub struct PrefixCache {
    /// Each thread's latest prompt.
    latest: HashMap<usize, String>,
    pub reuse: Reuse,
}

#[derive(Default)]
pub struct Reuse {
    pub between_steps: Pairs,
    pub between_turns: Pairs,
}

/// Sums over pairs of prompts that follow each other.
#[derive(Default)]
pub struct Pairs {
    earlier_bytes: usize,
    pub later_bytes: usize,
    common_bytes: usize,
}

impl PrefixCache {
    pub fn add(&mut self, thread: usize, prompt: String, opens_turn: bool) {
        if let Some(earlier) = self.latest.get(&thread) {
            let pairs = if opens_turn { &mut self.reuse.between_turns } else { &mut self.reuse.between_steps };
            pairs.earlier_bytes += earlier.len();
            pairs.later_bytes += prompt.len();
            pairs.common_bytes += earlier.bytes().zip(prompt.bytes()).take_while(|(one, other)| one == other).count();
        }
        self.latest.insert(thread, prompt);
    }
}

impl Pairs {
    pub fn kept_percent(&self) -> f64 {
        100.0 * self.common_bytes as f64 / self.earlier_bytes as f64
    }
}

impl Reuse {
    /// New results and questions count against this, although no server could have sent them before.
    pub fn cached_percent(&self) -> f64 {
        let (steps, turns) = (&self.between_steps, &self.between_turns);
        100.0 * (steps.common_bytes + turns.common_bytes) as f64 / (steps.later_bytes + turns.later_bytes) as f64
    }
}
