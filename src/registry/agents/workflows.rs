//! From a workflow in the config to a version that tasks can pin.

use std::sync::Arc;

use dalsegno_core::{AgentSpec, ModelSpec, Schema, SubAgent, ToolSpec};
use serde_json::json;

use super::{Agent, AgentRegistry};
use crate::config::{AgentConfig, StageConfig, WorkflowConfig};

const USUAL_INSTRUCTIONS: &str = "Do what the message asks. A program reads your reply, so give only the result.";
/// One reply, and two more if it is empty, cut off or does not match `output_schema`.
const MODEL_STAGE_STEPS: u32 = 3;

impl AgentRegistry {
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
        let agent_spec = definition.agent_spec(name, ModelSpec::none(), tools);
        Agent::new(
            definition,
            AgentSpec { system_prompt: String::new(), workflow: Some(workflow), ..agent_spec },
            Default::default(),
        )
    }

    fn stage_tool(&self, workflow: &str, stage: &StageConfig, definition: &AgentConfig) -> Result<ToolSpec, String> {
        let (agent, agent_spec) = match (&stage.tool, &stage.model) {
            (Some(tool), _) => {
                let listed = self.tools.require("tool", None, tool).cloned();
                return listed.or_else(|problem| self.tool_registry.stand_in(tool, None).ok_or(problem));
            }
            (None, Some(model)) => {
                let agent_spec = AgentSpec {
                    system_prompt: stage.instructions.clone().unwrap_or_else(|| USUAL_INSTRUCTIONS.into()),
                    max_steps: MODEL_STAGE_STEPS,
                    derived: true,
                    ..definition.agent_spec(workflow, self.models.require("model", None, model)?.clone(), Vec::new())
                };
                agent_spec.check_budget(&definition.budget)?;
                (workflow.to_owned(), Some(Arc::new(agent_spec)))
            }
            (None, None) => {
                let agent = self.agents.require("agent", None, stage.agent.as_deref().unwrap_or_default())?;
                agent.agent_spec.check_budget(&definition.budget)?;
                (agent.agent_spec.name.clone(), None)
            }
        };
        let input = json!({ "minLength": 1, "not": { "type": "null" } });
        let parameters = Schema::new(json!({ "type": "object", "properties": { "input": input } }));
        // A workflow is nobody's child, so its own are one level down.
        let sub_agent =
            Some(SubAgent { agent, max_depth: 1, output_schema: stage.output_schema.clone(), own_spec: agent_spec });
        Ok(ToolSpec { sub_agent, ..ToolSpec::harmless(stage.tool_name(), String::new(), parameters) })
    }
}
