//! `search_knowledge` and `read_knowledge`. Which bases they reach, and as whom, never comes from the model.

use std::collections::BTreeMap;

use dalsegno_core::{
    Advice, CallError, ErrorCode, Passage, PassageSource, Passages, READ_KNOWLEDGE, SEARCH_KNOWLEDGE, ToolError, json,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{BuiltIn, Properties, Reach, ToolCall};
use crate::knowledge::{Filter, Hit};

const PASSAGES_PER_SEARCH: usize = 5;
const CITE: &str = "Answer from the passages that apply, and put the ref of each after what it supports, like [1]. \
    If none applies, say that the documents do not cover it.";
/// The session decides from each passage's base whether a result is trusted.
const READ: Properties =
    Properties { reach: Reach::Fixed, trusted: false, timeout_seconds: 60, ..Properties::HARMLESS };

#[derive(Deserialize, JsonSchema)]
pub struct SearchArguments {
    /// What you want to know.
    #[schemars(length(min = 1))]
    query: String,
    // An agent's `knowledge_filters` add these to the schema.
    #[serde(flatten)]
    #[schemars(skip)]
    metadata: BTreeMap<String, Value>,
}

pub struct SearchKnowledge;

impl BuiltIn for SearchKnowledge {
    const NAME: &str = SEARCH_KNOWLEDGE;
    const DESCRIPTION: &str = "Use to search our documents, before you answer any question that they may cover. Returns \
        the closest passages.";
    const PROPERTIES: Properties = READ;

    type Arguments = SearchArguments;

    /// A label that the model made up would match no document.
    fn refine(&self, parameters: &mut Value) {
        parameters["additionalProperties"] = false.into();
    }

    async fn run(
        &self,
        SearchArguments { query, metadata }: SearchArguments,
        call: &ToolCall<'_>,
    ) -> Result<Value, CallError> {
        let (store, bases) = (call.tenant_store(), &call.caller.knowledge);
        for name in bases {
            // Finding nothing would pass for an answer.
            let missing =
                || ToolError::new(ErrorCode::NotFound, format!("There is no knowledge base `{name}`."), Advice::GiveUp);
            store.base(name).await?.ok_or_else(missing)?;
        }
        let given = metadata.into_iter().filter(|(_, value)| !value.is_null() && value != "");
        let filter = filter(call, given.map(|(name, value)| (name, json::plain(&value).into_owned())).collect());
        let found = call.knowledge.search(store, bases, &query, &filter, PASSAGES_PER_SEARCH).await?;
        let note = match (&found.hits[..], &found.warnings[..]) {
            ([], []) => "There is no document to search.",
            ([], _) => "No passage has these words. Try those that a document would use.",
            _ => CITE,
        };
        Ok(result(call, found.hits, note))
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct ReadArguments {
    /// That of a passage which you were shown.
    r#ref: u32,
}

pub struct ReadKnowledge;

impl BuiltIn for ReadKnowledge {
    const NAME: &str = READ_KNOWLEDGE;
    const DESCRIPTION: &str =
        "Use when a passage breaks off. Returns the passages before and after it in its document.";
    const PROPERTIES: Properties = READ;

    type Arguments = ReadArguments;

    async fn run(
        &self,
        ReadArguments { r#ref: number }: ReadArguments,
        call: &ToolCall<'_>,
    ) -> Result<Value, CallError> {
        let unknown = || ToolError::invalid_arguments(format!("You were shown no passage with the ref {number}."));
        let (chunk, filter) = (call.invocation.chunk.ok_or_else(unknown)?, filter(call, BTreeMap::new()));
        let hits = call.knowledge.around(call.tenant_store(), &call.caller.knowledge, chunk, &filter).await?;
        let gone =
            || ToolError::new(ErrorCode::NotFound, "That passage is no longer there. Search again.", Advice::GiveUp);
        let hits = hits.ok_or_else(gone)?;
        let note = if hits.is_empty() { "That passage is the whole document." } else { CITE };
        Ok(result(call, hits, note))
    }
}

fn filter(call: &ToolCall<'_>, metadata: BTreeMap<String, String>) -> Filter {
    Filter::new(call.caller.user.as_deref(), &call.caller.groups, metadata)
}

fn result(call: &ToolCall<'_>, hits: Vec<Hit>, note: &str) -> Value {
    let parts = hits.into_iter().map(|Hit { passage: it, trusted, .. }| {
        let page = it.page.and_then(|page| page.try_into().ok());
        let passage = Passage { r#ref: 0, document: it.name, page, section: it.section, text: it.text };
        (passage, PassageSource { chunk: it.chunk, document_id: it.document_id, trusted })
    });
    let passages;
    (passages, call.gathered().extras.sources) = parts.unzip();
    json!(Passages { passages, note: note.into() })
}
