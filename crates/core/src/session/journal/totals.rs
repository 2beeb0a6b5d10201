//! What a task has used and left in doubt so far.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Event, Plan, ResultStatus, StepUsage, Usage, json::is_default};

/// A call that may or may not have taken effect.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct UnknownCall {
    pub call_id: String,
    pub tool: String,
}

/// The running totals that a task's row shows without reading its journal.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TaskTotals {
    pub usage: Usage,
    #[serde(default, skip_serializing_if = "is_default")]
    pub calls: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub failed_calls: u32,
    /// How often the loop guard has stepped in.
    #[serde(default, skip_serializing_if = "is_default")]
    pub loops: u32,
    /// The part of `usage` that other tasks spent: its children, and the origin of a fork.
    #[serde(default, skip_serializing_if = "is_default", rename = "childrens_cost_micros")]
    pub others_cost_micros: u64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unknown_calls: Vec<UnknownCall>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<Plan>,
}

impl TaskTotals {
    pub(crate) fn apply(&mut self, event: &Event) {
        match event {
            Event::ModelCompleted(reply) => self.usage.add(&reply.usage),
            Event::ModelInterrupted { usage, .. } => self.usage.spend(usage),
            Event::ResultSummarised(summarised) => self.usage.spend(&summarised.aux.usage),
            Event::ContextCompacted(compacted) => {
                compacted.summariser.iter().for_each(|aux| self.usage.spend(&aux.usage))
            }
            Event::MessageAnswered(answered) => self.usage.spend(&answered.aux.usage),
            Event::GuardTriggered { guard, .. } => self.loops += u32::from(guard.is_loop()),
            Event::PlanUpdated { plan, .. } => self.plan = Some(plan.clone()),
            Event::ToolCompleted(done) => {
                self.calls += 1;
                self.failed_calls += u32::from(!done.envelope.succeeded());
                if done.envelope.status == ResultStatus::Unknown {
                    self.unknown_calls.push(UnknownCall { call_id: done.call_id.clone(), tool: done.tool.clone() });
                }
            }
            Event::ChildEnded(ended) => {
                if ended.usage != StepUsage::default() {
                    self.usage.spend(&ended.usage);
                    self.others_cost_micros += ended.usage.cost_micros.unwrap_or(0);
                }
                self.unknown_calls.extend(ended.unknown_calls.iter().cloned());
            }
            _ => {}
        }
    }
}
