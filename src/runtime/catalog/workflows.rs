//! From a workflow in the config to a version that tasks can pin.

use std::sync::Arc;

use serde_json::json;

use super::{Agent, Catalog};
use crate::{
    config::{AgentConfig, StageConfig, WorkflowConfig},
    session::{ModelSpec, Schema, Snapshot, SubAgent, ToolSpec},
};

const USUAL_INSTRUCTIONS: &str = "Do what the message asks. A program reads your reply, so give only the result.";
/// One reply, and two more if it is empty, cut off or does not match `output_schema`.
const MODEL_STAGE_STEPS: u32 = 3;

impl Catalog {
    pub(super) fn assemble_workflow(&self, name: &str, config: &WorkflowConfig) -> Result<Agent, String> {
        let (definition, workflow) = (config.as_agent(), config.spec()?);
        let mut tools: Vec<ToolSpec> = Vec::new();
        for stage in &config.stages {
            let tool = self.stage_tool(name, stage, &definition);
            let tool = tool.map_err(|problem| format!("stage `{}`: {problem}", stage.id))?;
            if tools.iter().all(|earlier| earlier.name != tool.name) {
                tools.push(tool);
            }
        }
        let snapshot = definition.snapshot(name, ModelSpec::none(), tools);
        Agent::new(definition, Snapshot { system_prompt: String::new(), workflow: Some(workflow), ..snapshot })
    }

    fn stage_tool(&self, workflow: &str, stage: &StageConfig, definition: &AgentConfig) -> Result<ToolSpec, String> {
        let (agent, snapshot) = match (&stage.tool, &stage.model) {
            (Some(tool), _) => return self.tools.require("tool", None, tool).cloned(),
            (None, Some(model)) => {
                let snapshot = Snapshot {
                    system_prompt: stage.instructions.clone().unwrap_or_else(|| USUAL_INSTRUCTIONS.into()),
                    max_steps: MODEL_STAGE_STEPS,
                    derived: true,
                    ..definition.snapshot(workflow, self.models.require("model", None, model)?.clone(), Vec::new())
                };
                snapshot.check_budget(&definition.budget)?;
                (workflow.to_owned(), Some(Arc::new(snapshot)))
            }
            (None, None) => {
                let agent = self.agents.require("agent", None, stage.agent.as_deref().unwrap_or_default())?;
                agent.snapshot.check_budget(&definition.budget)?;
                (agent.snapshot.agent.clone(), None)
            }
        };
        let input = json!({ "minLength": 1, "not": { "type": "null" } });
        let parameters = Schema::new(json!({ "type": "object", "properties": { "input": input } }));
        // A workflow is nobody's child, so its own are one level down.
        let sub_agent = Some(SubAgent { agent, max_depth: 1, output_schema: stage.output_schema.clone(), snapshot });
        Ok(ToolSpec { sub_agent, ..ToolSpec::harmless(stage.tool_name(), String::new(), parameters) })
    }
}
