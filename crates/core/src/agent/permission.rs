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
    /// `found` has the tools that the task has come by since, and `current` gives a tool as it is today.
    pub fn restrict(
        &mut self,
        found: &[&ToolSpec],
        current: impl Fn(&ToolSpec) -> Option<ToolSpec>,
        has_model: impl Fn(&str) -> bool,
    ) {
        for model in [&mut self.model].into_iter().chain(&mut self.fallback_models).chain(&mut self.routine_model) {
            model.withdrawn = !has_model(&model.name);
        }
        let changed = |tool: &ToolSpec| {
            Some(Permission::stricter(tool, current(tool).as_ref()))
                .filter(|stricter| *stricter != Permission::of(tool))
        };
        let tools = self.tools.iter().filter(|tool| !tool.from_request).chain(found.iter().copied());
        self.tighten(tools.filter_map(changed).collect());
    }

    pub fn tighten(&mut self, permissions: Vec<Permission>) {
        for tool in &mut self.tools {
            if let Some(permission) = permissions.iter().rfind(|permission| permission.tool == tool.name) {
                let Permission { withdrawn, effect, approval, trusted, deny, approve_when, .. } = permission.clone();
                *tool = ToolSpec { withdrawn, effect, approval, trusted, deny, approve_when, ..tool.clone() };
            }
        }
        self.tightened = permissions;
    }

    /// The tools and models that it names, and that are no longer there for it.
    pub fn withdrawn(&self) -> impl Iterator<Item = &str> {
        let tools = self.tools.iter().filter(|tool| tool.withdrawn).map(|tool| &*tool.name);
        tools.chain(self.models().filter(|model| model.withdrawn).map(|model| &*model.name))
    }
}
