//! Whether a task has read outside text, and which URLs it may use all the same.

use super::links::Links;
use crate::{AgentSpec, Event, TaskSpec, ToolCompleted};

#[derive(Default)]
pub struct Trust {
    is_tainted: bool,
    links: Links,
}

impl Trust {
    pub fn begin_task(&mut self, spec: &TaskSpec, agent: &AgentSpec) {
        self.is_tainted |= spec.untrusted;
        self.links.learn_from_spec(spec, agent);
    }

    pub fn apply(&mut self, event: &Event, agent: &AgentSpec) {
        match event {
            Event::ModelCompleted(reply) => {
                reply.tool_calls.iter().for_each(|call| self.links.learn_from_call(call, agent));
            }
            Event::StageCalled(called) => self.links.learn_from_call(&called.call, agent),
            Event::ScriptAdvanced(advanced) => {
                advanced.calls.iter().for_each(|call| self.links.learn_from_call(call, agent));
            }
            Event::ToolCompleted(done) => {
                self.is_tainted |= done.envelope.untrusted;
                if may_give_links(done, agent) {
                    self.links.learn_from_result(&done.envelope, agent);
                }
            }
            Event::MemoryRecalled(recalled) => {
                self.is_tainted |= recalled.memories.iter().any(|note| note.untrusted);
                let trusted = recalled.memories.iter().filter(|note| !note.untrusted);
                trusted.for_each(|note| self.links.learn_from_user(&note.text));
            }
            Event::MessageAdded(steering) => {
                self.is_tainted |= steering.untrusted;
                self.links.learn_from_user(&steering.input.text());
            }
            Event::ContextCompacted(compacted) => self.is_tainted |= compacted.tainted,
            _ => {}
        }
    }

    pub fn is_tainted(&self) -> bool {
        self.is_tainted
    }

    pub fn links(&self) -> &Links {
        &self.links
    }
}

/// A child's text has been defused, but a misled child could have written any link into its data.
fn may_give_links(done: &ToolCompleted, agent: &AgentSpec) -> bool {
    let sub_agent = agent.tool(&done.tool).and_then(|tool| tool.sub_agent.as_ref());
    let is_defused = sub_agent.is_some_and(|sub_agent| sub_agent.output_schema.is_none());
    done.child_id.is_none() || !done.envelope.untrusted || is_defused && done.envelope.succeeded()
}
