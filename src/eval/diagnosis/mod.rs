//! Plain findings on why a task went as it did. They are rules of thumb over its journal, not a model's opinion.

mod calls;
mod spending;

use dalsegno_core::{AgentSpec, EventRecord, json, trace::Step};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const MAX_EVIDENCE: usize = 5;
const MAX_EVIDENCE_CHARS: usize = 240;

/// One finding.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Diagnosis {
    pub code: String,
    pub message: String,
    pub evidence: Vec<String>,
    pub culprit: Culprit,
    pub remedy: String,
    /// Unset on the two findings that only say where the tokens and the time went.
    pub is_problem: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Culprit {
    Model,
    ToolDescription,
    LoopSettings,
    /// The tool's own server.
    Tool,
}

impl Diagnosis {
    /// `None` without evidence.
    fn of(
        code: &str,
        message: String,
        evidence: impl IntoIterator<Item = String>,
        (culprit, remedy): (Culprit, &str),
    ) -> Option<Self> {
        let evidence: Vec<_> =
            evidence.into_iter().take(MAX_EVIDENCE).map(|line| json::excerpt(&line, MAX_EVIDENCE_CHARS)).collect();
        (!evidence.is_empty()).then(|| Self {
            code: code.into(),
            message,
            evidence,
            culprit,
            remedy: remedy.into(),
            is_problem: true,
        })
    }
}

pub fn diagnose(agent: &AgentSpec, journal: &[EventRecord], steps: &[Step]) -> Vec<Diagnosis> {
    let findings = [
        calls::no_tool_used(agent, journal, steps),
        calls::repeats(agent, steps),
        calls::refused_arguments(steps),
        calls::repaired_arguments(steps),
        calls::unknown_tools(steps),
        calls::failing_tools(steps),
        spending::limit_reached(journal),
        spending::model_trouble(journal),
        spending::context_growth(journal, steps),
        spending::tokens(journal, steps),
        spending::time(journal),
    ];
    findings.into_iter().flatten().collect()
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
