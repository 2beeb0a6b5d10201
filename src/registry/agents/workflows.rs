//! From a workflow in the config to a version that tasks can pin.

use std::sync::Arc;

use dalsegno_core::{AgentSpec, ModelSpec, ResultOrigin, Schema, ScriptSpec, SubAgent, ToolSpec};
use serde_json::json;

use super::{Agent, AgentRegistry};
use crate::config::{AgentConfig, StageConfig, WorkflowConfig};

const DEFAULT_INSTRUCTIONS: &str = "Do what the message asks. A program reads your reply, so give only the result.";
/// One reply, and two more if it is empty, cut off or does not match `output_schema`.
const MODEL_STAGE_STEPS: u32 = 3;

impl AgentRegistry {
    pub(super) fn assemble_workflow(&self, name: &str, config: &WorkflowConfig) -> Result<Agent, String> {
        let (definition, workflow) = (config.as_agent(), config.spec()?);
        let mut tools: Vec<ToolSpec> = Vec::new();
        for stage in &config.stages {
            let needed = match &stage.script {
                Some(script) => self.script_tools(stage, script),
                None => self.stage_tool(name, stage, &definition).map(|tool| vec![tool]),
            };
            for tool in needed.map_err(|problem| format!("stage `{}`: {problem}", stage.id))? {
                if tools.iter().all(|earlier| earlier.name != tool.name) {
                    tools.push(tool);
                }
            }
        }
        let agent_spec = definition.agent_spec(name, ModelSpec::none(), tools);
        Agent::new(
            definition,
            AgentSpec { system_prompt: String::new(), workflow: Some(workflow), ..agent_spec },
            Default::default(),
        )
    }

    fn listed_tool(&self, name: &str) -> Result<ToolSpec, String> {
        let listed = self.tools.require("tool", None, name).cloned();
        listed.or_else(|problem| self.tool_registry.stand_in(name, None).ok_or(problem))
    }

    /// The tools that the script calls, and then its own.
    fn script_tools(&self, stage: &StageConfig, text: &str) -> Result<Vec<ToolSpec>, String> {
        // Its time-out is that of `run_code`.
        self.run_code(None)?;
        let script = Some(ScriptSpec { text: Some(text.into()), tools: stage.tools.clone() });
        let own = ToolSpec::harmless(stage.tool_name(), String::new(), Schema::new(json!({ "type": "object" })));
        let own = ToolSpec { script, local: true, result_origin: ResultOrigin::Model, ..own };
        stage.tools.iter().map(|name| self.listed_tool(name)).chain([Ok(own)]).collect()
    }

    fn stage_tool(&self, workflow: &str, stage: &StageConfig, definition: &AgentConfig) -> Result<ToolSpec, String> {
        let (agent, agent_spec) = match (&stage.tool, &stage.model) {
            (Some(tool), _) => return self.listed_tool(tool),
            (None, Some(model)) => {
                let agent_spec = AgentSpec {
                    system_prompt: stage.instructions.clone().unwrap_or_else(|| DEFAULT_INSTRUCTIONS.into()),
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
