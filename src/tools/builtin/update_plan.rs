//! `update_plan`: the model's own list of what is done and what is left. The session takes it from the arguments.

use dalsegno_core::{CallError, ResultOrigin};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{BuiltIn, Properties, ToolCall};

const MAX_ITEMS: usize = 50;
const MAX_ITEM_CHARS: usize = 300;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Arguments {
    /// What is finished.
    #[schemars(length(max = MAX_ITEMS), inner(length(max = MAX_ITEM_CHARS)))]
    done: Vec<String>,
    /// What you are working on.
    #[schemars(length(max = MAX_ITEMS), inner(length(max = MAX_ITEM_CHARS)))]
    doing: Vec<String>,
    /// What is left.
    #[schemars(length(max = MAX_ITEMS), inner(length(max = MAX_ITEM_CHARS)))]
    todo: Vec<String>,
    /// Numbers, names and ids that you will need later.
    #[schemars(length(max = MAX_ITEMS), inner(length(max = MAX_ITEM_CHARS)))]
    facts: Vec<String>,
}

pub struct UpdatePlan;

impl BuiltIn for UpdatePlan {
    const NAME: &str = "update_plan";
    const DESCRIPTION: &str = "Use in a task of many steps to keep your plan, which stays in view when older messages \
        are removed. Send all of it each time, beside your other calls. Returns a confirmation.";
    const PROPERTIES: Properties = Properties { result_origin: ResultOrigin::Model, ..Properties::HARMLESS };

    type Arguments = Arguments;

    async fn run(&self, _: Arguments, _: &ToolCall<'_>) -> Result<Value, CallError> {
        Ok("The plan is saved.".into())
    }
}
