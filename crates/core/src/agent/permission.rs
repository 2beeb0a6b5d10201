//! Holds an old version of an agent to the stricter of its own permissions and today's.
//!
//! What the model is shown stays as pinned, so its requests can still be rebuilt. The journal tells of any
//! difference, so its decisions can still be replayed.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{AgentSpec, Approval, Effect, Rule, ToolSpec};

/// What a task may do with one tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Permission {
    tool: String,
    withdrawn: bool,
    effect: Effect,
    approval: Approval,
    trusted: bool,
    deny: Vec<Rule>,
    approve_when: Vec<Rule>,
}

impl Permission {
    fn of(tool: &ToolSpec) -> Self {
        let ToolSpec { name, withdrawn, effect, approval, trusted, deny, approve_when, .. } = tool.clone();
        Self { tool: name, withdrawn, effect, approval, trusted, deny, approve_when }
    }

    fn stricter(pinned: &ToolSpec, current: Option<&ToolSpec>) -> Self {
        let Some(current) = current else { return Self { withdrawn: true, ..Self::of(pinned) } };
        let both = |pinned: &[Rule], current: &[Rule]| {
            pinned.iter().chain(current.iter().filter(|rule| !pinned.contains(rule))).cloned().collect()
        };
        Self {
            effect: pinned.effect.max(current.effect),
            approval: pinned.approval.max(current.approval),
            trusted: pinned.trusted && current.trusted,
            deny: both(&pinned.deny, &current.deny),
            approve_when: both(&pinned.approve_when, &current.approve_when),
            ..Self::of(pinned)
        }
    }
}

impl AgentSpec {
    pub fn restrict<'a>(&mut self, current: impl Fn(&str) -> Option<&'a ToolSpec>, has_model: impl Fn(&str) -> bool) {
        for model in [&mut self.model].into_iter().chain(&mut self.fallback_models).chain(&mut self.routine_model) {
            model.withdrawn = !has_model(&model.name);
        }
        let changed = |tool: &ToolSpec| {
            Some(Permission::stricter(tool, current(&tool.name))).filter(|stricter| *stricter != Permission::of(tool))
        };
        self.tighten(self.tools.iter().filter(|tool| !tool.from_request).filter_map(changed).collect());
    }

    pub fn tighten(&mut self, permissions: Vec<Permission>) {
        for tool in &mut self.tools {
            if let Some(permission) = permissions.iter().find(|permission| permission.tool == tool.name) {
                let Permission { withdrawn, effect, approval, trusted, deny, approve_when, .. } = permission.clone();
                *tool = ToolSpec { withdrawn, effect, approval, trusted, deny, approve_when, ..tool.clone() };
            }
        }
        self.tightened = permissions;
    }
}
