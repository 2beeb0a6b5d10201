//! Tools that come with a request. The server never runs one, whatever its name.

use std::sync::Arc;

use dalsegno_core::{AgentSpec, Schema, ToolSpec, check_name};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::registry::Agent;

#[derive(Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = ClientFunction)]
pub struct Function {
    pub name: String,
    description: Option<String>,
    #[schema(value_type = Option<Object>)]
    parameters: Option<Schema>,
}

impl Function {
    fn tool(self, trusted: bool) -> Result<ToolSpec, String> {
        let Self { name, description, parameters } = self;
        check_name(&name).map_err(|rule| format!("`{name}`: {rule}"))?;
        let parameters = parameters.filter(|schema| *schema.json() != json!({}));
        let parameters = parameters.unwrap_or_else(|| Schema::new(json!({ "type": "object", "properties": {} })));
        parameters.compile().map_err(|error| format!("the `parameters` of `{name}` are not a JSON Schema: {error}"))?;
        if parameters.json()["type"] != "object" {
            return Err(format!("the `parameters` of `{name}` must have the type `object`"));
        }
        let tool = ToolSpec::harmless(name, description.unwrap_or_default(), parameters);
        Ok(ToolSpec { client: true, from_request: true, trusted, ..tool })
    }
}

/// Makes `agent` a version with these functions after `kept`, in place of its own tools.
pub fn set_tools(
    agent: &mut Agent,
    kept: Vec<ToolSpec>,
    functions: Vec<Function>,
    trusted: bool,
) -> Result<(), String> {
    let mut tools = kept;
    for function in functions {
        if tools.len() == AgentSpec::MAX_TOOLS || tools.iter().any(|earlier| earlier.name == function.name) {
            let most = AgentSpec::MAX_TOOLS;
            return Err(format!("`{}`: an agent may have {most} tools, each with a name of its own", function.name));
        }
        tools.push(function.tool(trusted)?);
    }
    let agent_spec = Arc::make_mut(&mut agent.agent_spec);
    agent_spec.tools = tools;
    agent_spec.set_instructions(&agent.definition.instructions);
    agent.revise();
    Ok(())
}
