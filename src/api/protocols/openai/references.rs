//! `item_reference`: an item of an earlier response, which a client names in place of sending it back.

use dalsegno_core::{Event, EventRecord};
use serde_json::{Value, json};

use super::responses::{answer, find, function_call};
use crate::{
    api::{
        ApiError,
        http::extract,
        protocols::{
            client::ProtocolClient,
            run::{RunEvent, final_calls},
        },
    },
    store::Scope,
};

/// Each is read from a journal.
const MAX_REFERENCES: usize = 1000;

/// `input`, with the items in place of their references.
pub async fn resolve(client: &ProtocolClient, mut input: Value) -> Result<Value, ApiError> {
    let references = input.as_array_mut().into_iter().flatten().filter(|item| item["type"] == "item_reference");
    let references: Vec<_> = references.collect();
    if references.len() > MAX_REFERENCES {
        return Err(ApiError::invalid("input", format!("may have {MAX_REFERENCES} references to items")));
    }
    let (limit, mut bytes) = (client.app.runtime.config().server.max_body_bytes, 0);
    for reference in references {
        client.principal.require(&[Scope::Read])?;
        let id = reference["id"].as_str().unwrap_or_default().to_owned();
        let item = match id.split_once('_') {
            Some(("msg", place)) => Some(message(client, place).await?),
            Some(("fc", action_id)) => call(client, action_id.to_owned()).await?,
            _ => None,
        };
        *reference = item.ok_or_else(|| ApiError::not_found("item", &id))?;
        bytes += reference.to_string().len();
        if bytes > limit {
            return Err(extract::too_large(limit));
        }
    }
    Ok(input)
}

async fn message(client: &ProtocolClient, place: &str) -> Result<Value, ApiError> {
    let (mut run, mut said) = (find(client, &format!("resp_{place}")).await?.so_far(), String::new());
    loop {
        match run.next().await {
            RunEvent::Text { text, is_first } => {
                said.extend([if is_first && !said.is_empty() { "\n\n" } else { "" }, &text])
            }
            RunEvent::Event(_) => {}
            RunEvent::Stop(stop) => {
                return Ok(json!({ "role": "assistant", "content": answer(&run, &stop).unwrap_or(said) }));
            }
        }
    }
}

async fn call(client: &ProtocolClient, id: String) -> Result<Option<Value>, ApiError> {
    let Some((_, journal)) = client.asker([&id].into_iter()).await? else { return Ok(None) };
    let mut calls = journal.into_iter().flat_map(|EventRecord { at, event, .. }| match event {
        Event::ActionRequired { action } => vec![action],
        Event::TaskCompleted(ending) => final_calls(&ending, at),
        _ => Vec::new(),
    });
    Ok(calls.find(|call| call.id == id).as_ref().map(function_call))
}
