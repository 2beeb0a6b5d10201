//! Working memory: the model's own list of what is done and what is left.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub const UPDATE_PLAN: &str = "update_plan";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Plan {
    pub done: Vec<String>,
    pub doing: Vec<String>,
    pub todo: Vec<String>,
    /// Figures and names that the model wants to keep word for word.
    pub facts: Vec<String>,
}
