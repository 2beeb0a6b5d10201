//! Suites of cases, and their scores. Nothing here does I/O: the command line runs the tasks and brings their traces.

pub mod baseline;
mod case;
mod check;
mod citations;
pub mod example;
pub mod import;
pub mod judge;
mod literal;
mod path;
pub mod report;
pub mod score;
#[cfg(test)]
mod tests;
mod text;

use std::{
    collections::{BTreeMap, HashSet},
    path::Path,
};

use dalsegno_core::{ErrorCode, Failure};
use serde::{Deserialize, Serialize};

use self::case::{CaseResult, Limits};
use crate::config;

pub use self::{
    case::{Attachment, Case},
    check::AnswerCheck,
};

const MAX_CASES: usize = 10_000;

/// How much of a run is real.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// Recorded replies and recorded tools; no model is called
    Recorded,
    /// The live model with recorded tools; an unrecorded write is refused
    Model,
    /// The live model and live tools, writes included
    Live,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Suite {
    pub agent: Option<String>,
    pub judge: Option<String>,
    /// The figures whose fall from a baseline fails the run, in place of the usual ones.
    pub gates: Option<Vec<score::Metric>>,
    /// For each limit that a case leaves out.
    #[serde(default)]
    limits: Limits,
    /// Lists of results that cases include by name.
    #[serde(default)]
    shared: BTreeMap<String, Vec<CaseResult>>,
    #[serde(default)]
    pub cases: Vec<Case>,
}

impl Suite {
    /// Each case comes back whole, with the suite's agent, limits and shared results.
    pub fn parse(path: &Path, text: &str) -> Result<Self, Failure> {
        let invalid = |message: String| Failure::new(ErrorCode::InvalidSuite, message);
        let mut suite: Self = config::parse_toml(path, text).map_err(|error| invalid(error.to_string()))?;
        if suite.cases.len() > MAX_CASES {
            return Err(invalid(format!("{} has over {MAX_CASES} cases", path.display())));
        }
        let mut names = HashSet::new();
        for case in &mut suite.cases {
            case.agent = case.agent.take().or_else(|| suite.agent.clone());
            case.limits = case.limits.or(suite.limits);
            let checked = if names.insert(case.name.clone()) {
                case.add_shared_results(&suite.shared).and_then(|()| case.validate())
            } else {
                Err("another case has that name".into())
            };
            checked.map_err(|problem| invalid(format!("{}, case `{}`: {problem}", path.display(), case.name)))?;
        }
        Ok(suite)
    }
}
