//! `find_tools`: searches the tools that an agent has but is not shown, and has the best of them shown from then on.

use dalsegno_core::{CallError, FIND_TOOLS, json::excerpt};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{BuiltIn, Properties, ToolCall};

const TOOLS_PER_SEARCH: usize = 5;
const SUMMARY_CHARS: usize = 120;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// What you need to do, in a few words.
    #[schemars(length(min = 1, max = 1000))]
    query: String,
}

pub struct FindTools;

impl BuiltIn for FindTools {
    const NAME: &str = FIND_TOOLS;
    const DESCRIPTION: &str = "You have many more tools than those shown. Use this to find them whenever none of these \
        fits, before you say that you cannot help. Returns the best matches, which you can then call.";
    const PROPERTIES: Properties = Properties { timeout_seconds: 60, ..Properties::HARMLESS };

    type Arguments = Arguments;

    async fn run(&self, Arguments { query }: Arguments, call: &ToolCall<'_>) -> Result<Value, CallError> {
        let catalog = call.caller.catalog.clone().unwrap_or_default();
        let ranked = call.search.rank(call.tenant_store(), &catalog.searchable, &query).await?;
        let found: Vec<_> = ranked.tools.into_iter().take(TOOLS_PER_SEARCH).cloned().collect();
        let summary = |description: &str| excerpt(description.lines().next().unwrap_or_default(), SUMMARY_CHARS);
        let tools: Vec<_> =
            found.iter().map(|tool| json!({ "name": tool.name, "description": summary(&tool.description) })).collect();
        call.gathered().extras.tools = found;
        Ok(json!({ "tools": tools }))
    }
}
