//! What a task has used and left in doubt so far.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Plan, Usage, json::is_default};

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
    /// The part of `usage` that its children spent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub childrens_cost_micros: u64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unknown_calls: Vec<UnknownCall>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<Plan>,
}
