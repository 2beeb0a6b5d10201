//! Collects a reply's reasoning fields, and gives them back under the names that they came with.
//!
//! The stored form is the fields themselves, with `true` in place of any text that equals the
//! reply's thinking, so that the journal holds that text once.

use dalsegno_core::json::Object;
use serde_json::Value;

use super::chunk::ChunkDelta;

const DETAILS: &str = "reasoning_details";
/// The members of a block of details that arrive in pieces.
const DETAIL_TEXTS: [&str; 2] = ["text", "summary"];
/// How far back to look for the block that a piece belongs to.
const MAX_OPEN_BLOCKS: usize = 16;

#[derive(Default)]
pub struct Reasoning {
    field: Option<&'static str>,
    text: String,
    details: Vec<Value>,
    extra_content: Option<Box<Value>>,
}

impl Reasoning {
    pub fn add(&mut self, delta: &ChunkDelta<'_>) {
        if let Some((field, text)) = delta.thought() {
            self.field.get_or_insert(field);
            self.text.push_str(text);
        }
        if let Some(Value::Array(pieces)) = delta.reasoning_details.json() {
            pieces.into_iter().for_each(|piece| self.add_detail(piece));
        }
        if let Some(extra) = delta.extra_content.json() {
            self.extra_content = Some(extra.into());
        }
    }

    /// Thinking that came as a part of the content.
    pub fn add_part(&mut self, text: &str) {
        self.text.push_str(text);
    }

    fn add_detail(&mut self, piece: Value) {
        let agree = |block: &Value, key: &str| block[key].is_null() || piece[key].is_null() || block[key] == piece[key];
        // Encrypted blocks come whole.
        let continues =
            |block: &&mut Value| piece["data"].is_null() && ["type", "index", "id"].iter().all(|key| agree(block, key));
        let block = self.details.iter_mut().rev().take(MAX_OPEN_BLOCKS).find(continues);
        match (block, piece) {
            (Some(Value::Object(block)), Value::Object(piece)) => {
                piece.into_iter().for_each(|(key, value)| join(block, key, value))
            }
            (_, piece @ Value::Object(_)) => self.details.push(piece),
            _ => {}
        }
    }

    pub fn text(&self) -> String {
        if !self.text.is_empty() {
            return self.text.clone();
        }
        self.details.iter().flat_map(|block| DETAIL_TEXTS.map(|key| block[key].as_str())).flatten().collect()
    }

    pub fn into_native(self, thinking: &str) -> Option<Value> {
        let mut fields = Object::new();
        fields.extend(self.field.map(|field| (field.to_owned(), self.text.into())));
        fields.extend((!self.details.is_empty()).then(|| (DETAILS.to_owned(), self.details.into())));
        fields.extend(self.extra_content.map(|extra| ("extra_content".to_owned(), *extra)));
        swap_texts(&mut fields, &thinking.into(), &true.into());
        (!fields.is_empty()).then(|| fields.into())
    }
}

/// The fields to put on a past assistant message.
pub fn restore(native: &Object, thinking: &str) -> Object {
    let mut fields = native.clone();
    swap_texts(&mut fields, &true.into(), &thinking.into());
    fields
}

fn join(block: &mut Object, key: String, value: Value) {
    let is_text = DETAIL_TEXTS.contains(&key.as_str());
    match (block.entry(key).or_insert(Value::Null), value) {
        (Value::String(text), Value::String(more)) if is_text || more.is_empty() => text.push_str(&more),
        (_, Value::Null) => {}
        (slot, value) => *slot = value,
    }
}

fn swap_texts(fields: &mut Object, from: &Value, to: &Value) {
    let swap = |slot: &mut Value| {
        if slot == from {
            slot.clone_from(to);
        }
    };
    fields.values_mut().for_each(swap);
    for block in fields.get_mut(DETAILS).and_then(Value::as_array_mut).into_iter().flatten() {
        DETAIL_TEXTS.iter().for_each(|key| block.get_mut(key).into_iter().for_each(swap));
    }
}
