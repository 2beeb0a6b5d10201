//! A workflow as its config defines it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Schema;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Workflow {
    pub stages: Vec<StageSpec>,
    /// A template, in place of the last stage's result.
    pub output: Option<Value>,
    /// What the task's input must match.
    pub parameters: Option<Schema>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StageSpec {
    pub id: String,
    /// Every stage that must end first, directly or not. Its templates see these and no others.
    pub needs: Vec<String>,
    pub tool: String,
    pub arguments: Value,
    pub when: Option<String>,
    pub for_each: Option<String>,
    pub concurrency: usize,
    pub retries: u32,
    pub tolerate_failure: bool,
}
