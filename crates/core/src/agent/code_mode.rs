//! Code mode: the model is shown `run_code`, whose description declares the tools that its scripts can call.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::declaration::declaration;
use crate::{AgentSpec, FIND_TOOLS, READ_KNOWLEDGE, SEARCH_KNOWLEDGE, Schema, ToolSpec, json::is_default};

pub const RUN_CODE: &str = "run_code";
pub const MAX_CODE_BYTES: usize = 256 << 10;

const DESCRIPTION: &str = "Use to call tools from JavaScript, and to work on their results. `await tools.NAME({…})` \
    gives a call's result, and throws if it fails. Do as much as you can in one script, with loops or `Promise.all`. \
    You see only what it returns or logs, so `return` just what you need. If you do not know a result's fields, return \
    a sample first. There are no imports or timers, and nothing is kept between scripts.";
/// Their results are for the model to read, so it goes on seeing them as tools. A script can call them too.
const FOR_THE_MODEL: [&str; 5] = [FIND_TOOLS, SEARCH_KNOWLEDGE, READ_KNOWLEDGE, "read_result", "update_plan"];

/// Marks a tool whose every call is a script, which the session runs and which makes calls of its own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ScriptSpec {
    /// The script of a workflow's stage. Without it, the script is the call's `code`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub text: Option<String>,
    /// All that a stage's script may call.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tools: Vec<String>,
}

impl ScriptSpec {
    pub(crate) fn may_call(&self, tool: &ToolSpec) -> bool {
        tool.script.is_none() && (self.text.is_none() || self.tools.contains(&tool.name))
    }
}

impl AgentSpec {
    /// `run_code` is the built-in tool, with the operator's settings.
    pub fn in_code_mode(mut self, run_code: &ToolSpec) -> Self {
        let code = json!({ "type": "string", "description": "The script." });
        let run_code = ToolSpec {
            description: DESCRIPTION.into(),
            parameters: Schema::new(json!({ "type": "object", "properties": { "code": code }, "required": ["code"] })),
            script: Some(ScriptSpec::default()),
            ..run_code.clone()
        };
        let others = std::mem::replace(&mut self.tools, vec![run_code]);
        let others: Vec<_> = others.into_iter().filter(|it| it.name != RUN_CODE).map(|it| self.declared(it)).collect();
        self.tools.extend(others);
        self
    }

    pub(crate) fn has_code_mode(&self) -> bool {
        self.tools.first().is_some_and(|tool| tool.name == RUN_CODE && tool.script.is_some())
    }

    /// A tool as this agent comes to have it.
    pub fn declared(&self, tool: ToolSpec) -> ToolSpec {
        let is_declared = self.has_code_mode() && !FOR_THE_MODEL.contains(&&*tool.name);
        ToolSpec { declaration: is_declared.then(|| declaration(&tool)), ..tool }
    }

    /// What the model is shown in place of `tools`, in code mode. Its wording is part of the stored format.
    pub fn tools_in_code_mode(&self) -> Option<Vec<ToolSpec>> {
        let (run_code, others) = self.tools.split_first().filter(|_| self.has_code_mode())?;
        let declarations: String = others.iter().filter_map(|tool| tool.declaration.as_deref()).collect();
        let description = format!("{}\ndeclare const tools: {{\n{declarations}}};", run_code.description);
        // A model that is told to look something up must be free to do so with a script.
        let run_code = ToolSpec { description, local: false, ..run_code.clone() };
        Some([run_code].into_iter().chain(others.iter().filter(|it| it.declaration.is_none()).cloned()).collect())
    }
}
