//! A `[workflows.NAME]` table and its stages.

use std::{collections::BTreeSet, path::PathBuf};

use dalsegno_core::{
    Budget, MAX_CODE_BYTES, Schema, StageSpec, Workflow, check_name,
    json::{self, Object},
    template,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::AgentConfig;
use crate::config::{Tenants, check_range};

const MAX_STAGES: usize = 128;
const DEFAULT_CONCURRENCY: usize = 8;
const TASK_FIELDS: [&str; 3] = ["id", "user", "metadata"];
const STAGE_FIELDS: [&str; 3] = ["result", "status", "error"];

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WorkflowConfig {
    description: String,
    parameters: Option<Schema>,
    pub stages: Vec<StageConfig>,
    output: Option<Value>,
    budget: Budget,
    action_timeout_seconds: Option<u64>,
    tenants: Option<Tenants>,
    max_running: Option<usize>,
    pub workspace: Option<PathBuf>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StageConfig {
    pub id: String,
    /// `None` for the stage before.
    needs: Option<Vec<String>>,
    when: Option<String>,
    for_each: Option<String>,
    concurrency: Option<usize>,
    retries: u32,
    tolerate_failure: bool,

    pub tool: Option<String>,
    arguments: Option<Object>,

    pub script: Option<String>,
    /// All that the script may call.
    pub tools: Vec<String>,

    pub agent: Option<String>,
    pub model: Option<String>,
    input: Option<Value>,
    pub instructions: Option<String>,
    pub output_schema: Option<Schema>,
}

impl WorkflowConfig {
    /// What it has in common with an agent.
    pub fn as_agent(&self) -> AgentConfig {
        let tools: BTreeSet<_> =
            self.stages.iter().flat_map(|stage| stage.tool.iter().chain(&stage.tools)).cloned().collect();
        let defaults = AgentConfig::with_model(String::new());
        AgentConfig {
            description: self.description.clone(),
            tools: tools.into_iter().collect(),
            budget: self.budget,
            action_timeout_seconds: self.action_timeout_seconds.unwrap_or(defaults.action_timeout_seconds),
            // Tools that page their results give a workflow as much as they can.
            max_result_chars: AgentConfig::MAX_RESULT_CHARS,
            tenants: self.tenants.clone(),
            max_running: self.max_running,
            workspace: self.workspace.clone(),
            ..defaults
        }
    }

    /// The part that tasks pin. It refuses whatever can be known to fail.
    pub fn spec(&self) -> Result<Workflow, String> {
        self.as_agent().validate()?;
        check_range("the number of stages", self.stages.len(), 1, MAX_STAGES)?;
        if let Some(Err(error)) = self.parameters.as_ref().map(Schema::compile) {
            return Err(format!("`parameters` is not a JSON Schema: {error}"));
        }
        let spec = |(position, stage): (usize, &StageConfig)| {
            self.stage_spec(position).map_err(|problem| format!("stage `{}`: {problem}", stage.id))
        };
        let stages = self.stages.iter().enumerate().map(spec).collect::<Result<Vec<_>, _>>()?;
        if let Some(output) = &self.output {
            let all: Vec<_> = stages.iter().map(|stage| stage.id.clone()).collect();
            self.check_references("output", template::references(output), &all, false)?;
        }
        Ok(Workflow { stages, output: self.output.clone(), parameters: self.parameters.clone() })
    }

    fn stage_spec(&self, position: usize) -> Result<StageSpec, String> {
        let stage = &self.stages[position];
        stage.validate()?;
        if self.stages[..position].iter().any(|earlier| earlier.id == stage.id) {
            return Err("an earlier stage has this `id`".into());
        }
        let needs = self.all_needs(position)?;
        for (key, expression) in [("when", &stage.when), ("for_each", &stage.for_each)] {
            let references = expression.as_deref().map(template::expression_references);
            references.into_iter().try_for_each(|references| self.check_references(key, references, &needs, false))?;
        }
        let (key, arguments) = match &stage.input {
            Some(input) => ("input", json!({ "input": input })),
            None => ("arguments", stage.arguments.clone().unwrap_or_default().into()),
        };
        self.check_references(key, template::references(&arguments), &needs, stage.for_each.is_some())?;
        Ok(StageSpec {
            id: stage.id.clone(),
            needs,
            tool: stage.tool_name(),
            arguments,
            when: stage.when.clone(),
            for_each: stage.for_each.clone(),
            concurrency: stage.concurrency.unwrap_or(DEFAULT_CONCURRENCY),
            retries: stage.retries,
            tolerate_failure: stage.tolerate_failure,
        })
    }

    /// Every stage that comes before this one, directly or not.
    fn all_needs(&self, position: usize) -> Result<Vec<String>, String> {
        let (mut found, mut unvisited) = (BTreeSet::new(), vec![position]);
        while let Some(later) = unvisited.pop() {
            let StageConfig { id, needs, .. } = &self.stages[later];
            let place = |id: &String| self.stages.iter().position(|stage| stage.id == *id);
            if let Some(unknown) = needs.iter().flatten().find(|id| later == position && place(id).is_none()) {
                return Err(format!("`needs` names `{unknown}`, which is not a stage"));
            }
            let direct: Vec<_> = match needs {
                Some(needs) => needs.iter().filter_map(place).collect(),
                None => later.checked_sub(1).into_iter().collect(),
            };
            if direct.contains(&position) {
                let hint =
                    if needs.is_none() { ", since a stage without `needs` follows the one before it" } else { "" };
                return Err(format!("it is in a cycle: it waits for `{id}`, which waits for it{hint}"));
            }
            unvisited.extend(direct.into_iter().filter(|earlier| found.insert(*earlier)));
        }
        Ok(found.into_iter().map(|earlier| self.stages[earlier].id.clone()).collect())
    }

    fn check_references(
        &self,
        key: &str,
        references: Result<BTreeSet<String>, String>,
        needs: &[String],
        has_item: bool,
    ) -> Result<(), String> {
        let inputs = self.parameters.as_ref().and_then(|schema| schema.json()["properties"].as_object());
        for path in references.map_err(|problem| format!("`{key}`: {problem}"))? {
            let problem = match *path.split('.').collect::<Vec<_>>() {
                ["stages", id, ..] if self.stages.iter().all(|stage| stage.id != id) => "there is no such stage".into(),
                ["stages", id, ..] if needs.iter().all(|need| need != id) => {
                    "that stage does not come before this one; add it to `needs`".into()
                }
                ["stages", _, field, ..] if !STAGE_FIELDS.contains(&field) => only(&STAGE_FIELDS),
                ["task", field, ..] if !TASK_FIELDS.contains(&field) => only(&TASK_FIELDS),
                ["input", field, ..] if inputs.is_some_and(|inputs| !inputs.contains_key(field)) => {
                    "that is not among the workflow's `parameters`".into()
                }
                ["item" | "index", ..] if !has_item => "only the calls of a stage with `for_each` have that".into(),
                ["stages" | "task" | "input" | "item" | "index", ..] => continue,
                _ => only(&["input", "stages", "task", "item", "index"]),
            };
            return Err(format!("`{key}` reads `{path}`, but {problem}"));
        }
        Ok(())
    }
}

fn only(names: &[&str]) -> String {
    format!("the names there are {}", names.join(", "))
}

impl StageConfig {
    /// A stage that needs a model or runs a script calls a tool of its own, whose name no other can have.
    pub fn tool_name(&self) -> String {
        self.tool.clone().unwrap_or_else(|| format!("stage.{}", self.id))
    }

    fn validate(&self) -> Result<(), String> {
        check_name(&self.id).map_err(|rule| format!("`id`: {rule}"))?;
        if [&self.tool, &self.script, &self.agent, &self.model].into_iter().flatten().count() != 1 {
            return Err("give one of `tool`, `agent`, `model` and `script`".into());
        }
        let (is_tool, has_model) = (self.tool.is_some(), self.agent.is_some() || self.model.is_some());
        let misplaced = [
            (self.arguments.is_some() && !is_tool, "`arguments` needs `tool`"),
            (self.input.is_some() && is_tool, "a tool takes `arguments`, not `input`"),
            (!self.tools.is_empty() && self.script.is_none(), "`tools` needs `script`"),
            (self.input.is_none() && has_model, "`input` is missing"),
            (self.output_schema.is_some() && !has_model, "`output_schema` needs `agent` or `model`"),
            (self.instructions.is_some() && self.model.is_none(), "`instructions` needs `model`"),
            (self.concurrency.is_some() && self.for_each.is_none(), "`concurrency` needs `for_each`"),
            (
                self.arguments.iter().flat_map(Object::values).chain(&self.input).any(json::too_deep),
                "it nests too deeply",
            ),
        ];
        if let Some((_, problem)) = misplaced.into_iter().find(|(is_so, _)| *is_so) {
            return Err(problem.into());
        }
        if let Some(Err(error)) = self.output_schema.as_ref().map(Schema::compile) {
            return Err(format!("`output_schema` is not a JSON Schema: {error}"));
        }
        check_range("the length of script", self.script.as_ref().map_or(1, String::len), 1, MAX_CODE_BYTES)?;
        check_range("concurrency", self.concurrency.unwrap_or(1), 1, 128)?;
        check_range("retries", self.retries, 0, 20)
    }
}
