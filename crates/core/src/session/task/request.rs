//! What a spec must be like to be accepted, whoever asks. A refusal names the field at fault.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{AgentSpec, Input, Schema, TaskSpec, json, prompt::OUTPUT_INSTRUCTIONS, time_zone_named};

pub const MAX_LABEL_CHARS: usize = 256;
const MAX_OUTAGE_SECONDS: u32 = 7 * 86_400;
pub const MAX_GROUPS: usize = 1000;
pub const MAX_METADATA_ENTRIES: usize = 32;
pub const MAX_METADATA_NAME_CHARS: usize = 64;
pub const MAX_METADATA_VALUE_CHARS: usize = 512;

#[derive(Debug, thiserror::Error)]
#[error("{field}: {problem}")]
pub struct ValidationError {
    pub field: String,
    pub problem: String,
}

impl ValidationError {
    pub fn new(field: impl Into<String>, problem: impl Into<String>) -> Self {
        Self { field: field.into(), problem: problem.into() }
    }
}

impl TaskSpec {
    /// It has no version yet.
    pub fn asking(
        agent: Option<String>,
        workflow: Option<String>,
        input: Option<Input>,
    ) -> Result<Self, ValidationError> {
        let (agent, input) = match (agent, workflow.clone(), input) {
            (Some(_), None, None) => return Err(ValidationError::new("input", "is missing")),
            (Some(name), None, Some(input)) | (None, Some(name), Some(input)) => (name, input),
            (None, Some(name), None) => (name, json!({}).into()),
            _ => return Err(ValidationError::new("agent", "give either `agent` or `workflow`")),
        };
        Ok(Self { agent, workflow, input, ..Self::default() })
    }

    /// For a protocol in which one name may be an agent's or a workflow's.
    pub fn for_either(agent: &AgentSpec, input: Option<Input>) -> Result<Self, ValidationError> {
        let name = Some(agent.name.clone());
        if agent.workflow.is_some() { Self::asking(None, name, input) } else { Self::asking(name, None, input) }
    }

    pub fn with_output_schema(self, output_schema: Option<Schema>) -> Self {
        let output_instructions = if output_schema.is_some() { OUTPUT_INSTRUCTIONS.into() } else { String::new() };
        Self { output_schema, output_instructions, ..self }
    }

    pub fn kind(&self) -> &'static str {
        if self.workflow.is_some() { "workflow" } else { "agent" }
    }

    pub fn check(&self, agent: &AgentSpec) -> Result<(), ValidationError> {
        if agent.kind() != self.kind() {
            return Err(ValidationError::new(self.kind(), format!("`{}` goes under `{}`", self.agent, agent.kind())));
        }
        match &agent.workflow {
            Some(workflow) => {
                self.check_for_workflow()?;
                let checked = workflow.parameters.as_ref().map(|schema| schema.validate(&json!(self.input)));
                checked.unwrap_or(Ok(())).map_err(|problem| ValidationError::new("input", problem))?;
            }
            None => self.input.check()?,
        }
        if let Some(Err(problem)) = self.output_schema.as_ref().map(Schema::compile) {
            return Err(ValidationError::new("output_schema", format!("is not a usable JSON Schema: {problem}")));
        }
        self.user.iter().try_for_each(|user| check_label("user", user, MAX_LABEL_CHARS))?;
        self.thread_id.iter().try_for_each(|id| check_label("thread_id", id, MAX_LABEL_CHARS))?;
        self.time_zone.iter().try_for_each(|name| time_zone_named(name).map(drop))?;
        if self.outage_seconds > Some(MAX_OUTAGE_SECONDS) {
            return Err(ValidationError::new("outage_seconds", format!("may be {MAX_OUTAGE_SECONDS} at most")));
        }
        check_groups(&self.groups)?;
        check_metadata(&self.metadata)?;
        agent.check_budget(&self.budget).map_err(|problem| ValidationError::new("budget", problem))
    }

    fn check_for_workflow(&self) -> Result<(), ValidationError> {
        let given = [
            ("thread_id", self.thread_id.is_some()),
            ("history", !self.history.is_empty()),
            ("output_schema", self.output_schema.is_some()),
        ];
        let stray = given.into_iter().find(|(_, is_given)| *is_given);
        stray.map_or(Ok(()), |(field, _)| Err(ValidationError::new(field, "does not apply to a workflow")))
    }
}

impl Input {
    /// Whether a model can be shown it.
    pub fn check(&self) -> Result<(), ValidationError> {
        let is_image = |url: &str| {
            let head = url.split_once(',').map_or("", |(head, _)| head);
            head.starts_with("data:image/") && head.ends_with(";base64") || url.starts_with("https://")
        };
        let problem = if matches!(self, Self::Data(_)) {
            "expected a string, or a list of text and image parts"
        } else if self.images().next().is_none() && self.text().trim().is_empty() {
            "must not be empty"
        } else if !self.images().all(is_image) {
            "an image's `url` must start with https:// or data:image/TYPE;base64,"
        } else {
            return Ok(());
        };
        Err(ValidationError::new("input", problem))
    }
}

/// Checks a short text that will be stored in a column of its own.
pub fn check_label(field: &str, text: &str, max_chars: usize) -> Result<(), ValidationError> {
    if text.is_empty() || text.chars().count() > max_chars || text.contains(char::is_control) {
        return Err(ValidationError::new(
            field,
            format!("must have 1 to {max_chars} characters, and no control character"),
        ));
    }
    Ok(())
}

pub fn check_groups(groups: &[String]) -> Result<(), ValidationError> {
    if groups.len() > MAX_GROUPS {
        return Err(ValidationError::new("groups", format!("may have {MAX_GROUPS} entries")));
    }
    groups.iter().try_for_each(|group| check_label("groups", group, MAX_LABEL_CHARS))
}

pub fn check_metadata(metadata: &BTreeMap<String, Value>) -> Result<(), ValidationError> {
    if metadata.len() > MAX_METADATA_ENTRIES {
        return Err(ValidationError::new("metadata", format!("may have {MAX_METADATA_ENTRIES} entries")));
    }
    for (name, value) in metadata {
        check_label("metadata", name, MAX_METADATA_NAME_CHARS)
            .map_err(|it| ValidationError::new(it.field, format!("each name {}", it.problem)))?;
        let value = json::plain(value);
        if value.chars().count() > MAX_METADATA_VALUE_CHARS || value.contains('\0') {
            let problem = format!("may have {MAX_METADATA_VALUE_CHARS} characters, and no NUL");
            return Err(ValidationError::new(format!("metadata.{name}"), problem));
        }
    }
    Ok(())
}
