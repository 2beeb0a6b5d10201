//! `remember`, `recall` and `forget`. Whose memories they reach is the task's to say, never the model's.

use dalsegno_core::{Advice, CallError, Invocation, RecalledMemory, ToolError};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{ToolContext, built_in::ToolDefinition};
use crate::{
    memory::{MAX_TAG_CHARS, MAX_TAGS, MAX_TEXT_CHARS, MemoryError},
    store::NewMemory,
};

const RECALL_COUNT: usize = 5;

#[derive(Deserialize)]
pub struct Remember {
    text: String,
    #[serde(default)]
    tags: Vec<String>,
    replaces: Option<String>,
}

#[derive(Deserialize)]
pub struct Recall {
    query: String,
}

#[derive(Deserialize)]
pub struct Forget {
    id: String,
}

pub fn remember_manual() -> ToolDefinition {
    ToolDefinition::new(
        "Use to note a lasting fact or preference of the user's for later tasks, never a passing matter or a secret. \
         Returns the note's id.",
        &["text"],
        json!({
            "text": { "type": "string", "maxLength": MAX_TEXT_CHARS, "description": "One short statement that stands alone." },
            "tags": {
                "type": "array",
                "items": { "type": "string", "maxLength": MAX_TAG_CHARS },
                "maxItems": MAX_TAGS,
                "description": "Its topics, such as diet.",
            },
            "replaces": { "type": "string", "description": "The id of a note that this one contradicts." },
        }),
    )
}

pub fn recall_manual() -> ToolDefinition {
    ToolDefinition::new(
        "Use to search your notes on the user from earlier tasks. Returns the closest ones, which may not all apply.",
        &["query"],
        json!({ "query": { "type": "string", "description": "What you want to know." }}),
    )
}

pub fn forget_manual() -> ToolDefinition {
    ToolDefinition::new(
        "Use when the user asks you to forget something. Erases one of your notes for good. Returns its id.",
        &["id"],
        json!({ "id": { "type": "string", "description": "The note's id, as it stands in your notes." }}),
    )
}

pub async fn remember(scope: &ToolContext<'_>, call: &Invocation, note: Remember) -> Result<Value, CallError> {
    let Remember { text, tags, replaces } = note;
    let memory = NewMemory {
        id: call.call_id.clone(),
        user: user(scope)?.to_owned(),
        text,
        tags,
        untrusted: call.is_tainted,
        task_id: Some(scope.caller.task_id.to_string()),
        replaces,
    };
    match scope.memories.add(scope.store, &scope.caller.tenant, memory).await {
        Ok(memory) => Ok(json!({ "id": memory.id })),
        Err(MemoryError::Store(error)) => Err(error.into()),
        Err(full @ MemoryError::Full(_)) => {
            Err(ToolError::new("too_many_memories", full.to_string(), Advice::GiveUp).into())
        }
        Err(invalid) => Err(ToolError::invalid_arguments(invalid.to_string()).into()),
    }
}

pub async fn recall(scope: &ToolContext<'_>, Recall { query }: Recall) -> Result<Value, CallError> {
    let found = scope.memories.search(scope.store, &scope.caller.tenant, user(scope)?, &query, RECALL_COUNT).await?;
    let mut result = json!({ "memories": found.memories.into_iter().map(RecalledMemory::from).collect::<Vec<_>>() });
    if found.warning.is_some() {
        result["note"] = "The search went by exact words, so try the words that a note would use.".into();
    }
    Ok(result)
}

pub async fn forget(scope: &ToolContext<'_>, Forget { id }: Forget) -> Result<Value, CallError> {
    // PostgreSQL cannot hold a NUL, so no id has one.
    if id.contains('\0') || scope.store.of(&scope.caller.tenant).erase_memories(user(scope)?, Some(&id)).await? == 0 {
        let message = "The user has no note with this id, or no longer. Look the id up in your notes.";
        return Err(ToolError::new("not_found", message, Advice::ChangeArguments).into());
    }
    Ok(json!({ "forgotten": id }))
}

fn user<'a>(scope: &ToolContext<'a>) -> Result<&'a str, ToolError> {
    let missing = || ToolError::new("missing_user", "This task names no user, so it has no notes.", Advice::GiveUp);
    scope.caller.user.as_deref().ok_or_else(missing)
}

impl From<crate::store::Memory> for RecalledMemory {
    fn from(memory: crate::store::Memory) -> Self {
        Self { id: memory.id, text: memory.text, day: memory.updated_at.day().to_string(), untrusted: memory.untrusted }
    }
}
