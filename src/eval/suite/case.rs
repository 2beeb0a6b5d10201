//! One case: what is asked, what is recorded for it, and what is expected of it.

use std::{collections::BTreeMap, path::PathBuf};

use dalsegno_core::{Advice, Failure, Input, Schema, files, json::is_default};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Mode,
    check::AnswerCheck,
    citations::ExpectedCitation,
    literal::Literal,
    path::{ExpectedCall, ExpectedPath},
};

const MAX_NAME_CHARS: usize = 128;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub name: String,
    pub agent: Option<String>,
    pub(super) goal: Input,
    user: Option<String>,
    #[serde(default)]
    groups: Vec<String>,
    metadata: Option<Literal>,
    #[serde(default)]
    history: Vec<Turn>,
    #[serde(default)]
    pub files: Vec<Attachment>,
    #[serde(default)]
    untrusted: bool,
    output_schema: Option<Literal>,
    /// In place of the agent's own.
    #[serde(default)]
    pub(super) tools: Vec<CaseTool>,
    /// Stops after the first reply, and scores only its calls.
    #[serde(default)]
    pub(super) first_step_only: bool,

    pub(super) path: Option<ExpectedPath>,
    #[serde(default)]
    pub(super) answer: AnswerCheck,
    /// An empty list expects none.
    pub(super) citations: Option<Vec<ExpectedCitation>>,
    /// The answer that would have been right, as someone's feedback gave it.
    correction: Option<String>,
    pub(super) bad_example: Option<Mistake>,
    #[serde(default)]
    pub(super) limits: Limits,

    #[serde(default)]
    results: Vec<CaseResult>,
    #[serde(default)]
    shared: Vec<String>,
    #[serde(default)]
    replies: Vec<Literal>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "snake_case", deny_unknown_fields)]
enum Turn {
    User { content: String },
    Assistant { content: String },
}

#[derive(Debug, Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = "expected a path, or a table with `name` and `text`")]
pub enum Attachment {
    /// From the suite's folder.
    Path(PathBuf),
    Inline {
        name: String,
        text: String,
    },
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct CaseTool {
    pub name: String,
    pub description: String,
    pub parameters: Literal,
}

/// What a bad example did. A run that does all of it again fails.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Mistake {
    #[serde(default)]
    pub calls: Vec<ExpectedCall>,
    pub answer: String,
}

/// They are scored and not enforced, so that the report can say how far a run went past one.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Limits {
    pub steps: Option<f64>,
    pub tokens: Option<f64>,
    pub cost: Option<f64>,
    pub seconds: Option<f64>,
}

impl Limits {
    pub fn or(self, other: Self) -> Self {
        Self {
            steps: self.steps.or(other.steps),
            tokens: self.tokens.or(other.tokens),
            cost: self.cost.or(other.cost),
            seconds: self.seconds.or(other.seconds),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct CaseResult {
    tool: String,
    #[serde(default, skip_serializing_if = "is_default")]
    arguments: BTreeMap<String, Literal>,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<Literal>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Failure>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<Advice>,
}

impl Case {
    pub fn can_run(&self, mode: Mode) -> bool {
        mode != Mode::Recorded || !self.replies.is_empty()
    }

    /// A recorded run calls no model, and so no judge.
    pub fn rubric(&self, mode: Mode) -> Option<&str> {
        self.answer.rubric.as_deref().filter(|_| mode != Mode::Recorded)
    }

    /// Makes the case's correction its rubric, unless it has one. Only a run with a judge may do so.
    pub fn judge_by_correction(&mut self) {
        let rubric = self.correction.as_ref().map(|right| format!("The answer agrees with this right one: {right}"));
        self.answer.rubric = self.answer.rubric.take().or(rubric);
    }

    /// The body of `POST /v1/tasks`, apart from its uploads.
    pub fn request(&self, mode: Mode) -> Value {
        let mut request = json!({
            "agent": self.agent, "input": self.goal, "user": self.user, "groups": self.groups, "history": self.history,
            "untrusted": self.untrusted, "output_schema": self.output_schema,
        });
        self.metadata.iter().for_each(|metadata| request["metadata"] = metadata.0.clone());
        // Tools that exist only in the suite have no live form, and a first step alone runs no call.
        if mode != Mode::Live || !self.tools.is_empty() || self.first_step_only {
            request["recorded"] = json!({
                "results": self.results,
                "replies": (mode == Mode::Recorded).then_some(&self.replies),
                "tools": (!self.tools.is_empty()).then_some(&self.tools),
                "max_steps": self.first_step_only.then_some(1),
            });
        }
        request
    }

    pub(super) fn add_shared_results(&mut self, shared: &BTreeMap<String, Vec<CaseResult>>) -> Result<(), String> {
        for name in &self.shared {
            self.results.extend_from_slice(shared.get(name).ok_or_else(|| format!("`[shared]` has no `{name}`"))?);
        }
        Ok(())
    }

    pub(super) fn validate(&self) -> Result<(), String> {
        let Limits { steps, tokens, cost, seconds } = self.limits;
        let is_plain_name = |name: &str| !name.contains('/') && files::clean_path(name).is_ok_and(|it| it == name);
        let has_path = |file: &Attachment| matches!(file, Attachment::Inline { name, .. } if !is_plain_name(name));
        if !(1..=MAX_NAME_CHARS).contains(&self.name.chars().count()) || self.name.contains(char::is_control) {
            return Err(format!("`name` must have 1 to {MAX_NAME_CHARS} characters, and no control character"));
        } else if self.goal.text().trim().is_empty() && self.goal.images().next().is_none() {
            return Err("`goal` is empty".into());
        } else if self.metadata.as_ref().is_some_and(|metadata| !metadata.0.is_object()) {
            return Err("`metadata` must be a table".into());
        } else if ![steps, tokens, cost, seconds].into_iter().flatten().all(|limit| limit > 0.0) {
            return Err("a limit must be above 0".into());
        } else if self.first_step_only && (self.path.is_none() || !self.answer.is_empty()) {
            return Err("`first_step_only` scores only calls, so it needs a `path` and takes no `answer`".into());
        } else if self.files.iter().any(has_path) {
            return Err("a file's `name` must be a plain name, with no folder".into());
        } else if let Some(it) = self.results.iter().find(|it| it.result.is_none() && it.error.is_none()) {
            return Err(format!("a result of `{}` has neither `result` nor `error`", it.tool));
        }
        for CaseTool { name, parameters, .. } in &self.tools {
            let checked =
                dalsegno_core::check_name(name).and_then(|()| Schema::new(parameters.0.clone()).compile().map(drop));
            checked.map_err(|problem| format!("the tool `{name}`: {problem}"))?;
        }
        self.answer.validate().map_err(|problem| format!("`answer`: {problem}"))?;
        self.path.iter().try_for_each(|path| path.validate(&self.tools))
    }
}
