//! An agent's `review`: checks of a sample of its live answers.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const MAX_BYTES: usize = 16 << 10;

/// All that is given must hold of an answer.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ReviewConfig {
    /// Of the tasks that complete, from 0 to 1.
    pub share: f64,
    pub contains: Vec<String>,
    pub excludes: Vec<String>,
    pub pattern: Option<String>,
    /// What `judge`, another agent, is to ask of the answer.
    pub rubric: Option<String>,
    pub judge: Option<String>,
    /// Once the judge has used these, it is not asked again that day.
    pub tokens_per_day: u64,
}

impl Default for ReviewConfig {
    fn default() -> Self {
        let (contains, excludes, pattern, rubric, judge) = Default::default();
        Self { share: 0.1, contains, excludes, pattern, rubric, judge, tokens_per_day: 200_000 }
    }
}

impl ReviewConfig {
    pub(super) fn validate(&self) -> Result<(), String> {
        let texts = || self.contains.iter().chain(&self.excludes).chain(&self.pattern).chain(&self.rubric);
        let problem = match () {
            () if !(0.0..=1.0).contains(&self.share) => "`share` must be from 0 to 1".into(),
            () if self.rubric.is_some() != self.judge.is_some() => "`rubric` and `judge` go together".into(),
            () if texts().count() == 0 || texts().any(|text| text.trim().is_empty()) => "it checks nothing".into(),
            () if texts().map(String::len).sum::<usize>() > MAX_BYTES => {
                format!("its texts may have {MAX_BYTES} bytes")
            }
            () if let Some(Err(error)) = self.pattern.as_deref().map(regex::Regex::new) => error.to_string(),
            () => return Ok(()),
        };
        Err(format!("`review`: {problem}"))
    }
}
